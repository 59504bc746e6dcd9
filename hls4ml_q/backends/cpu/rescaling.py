"""Tables with which a processor rescales sooner than the hardware's own steps would, to the same results."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hls4ml_q.ir.layers import Rescale
from hls4ml_q.ir.types import IntType

_MOST_BUCKETS = 4096  # their table stays in the first-level cache
_BUCKETS_PER_SEGMENT = 16
_FACTOR_BITS = 30  # so that a product, a bias and an error add up within 64 bits
_SUM_BITS = 61
_LEAST_MARGIN_BITS = 12  # of a result's step over the error, or too many values would be in doubt


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


@dataclass(frozen=True, eq=False)
class Buckets:
    """`segments[(x >> shift) - first]`, clamped, is the segment of `x`, or less than `2 ** levels` before it."""

    segments: np.ndarray
    levels: int
    shift: int = 0
    first: int = 0

    @classmethod
    def of(cls, table: np.ndarray) -> Buckets:
        classes, count, channels = table.shape
        if classes * channels > 1:
            return cls(np.zeros(1, int), (count - 1).bit_length())
        steps = table.ravel()[1:].astype(object)  # every value is in the first segment or above it
        buckets = min(_BUCKETS_PER_SEGMENT * power_of_two(count), _MOST_BUCKETS)
        shift = max((steps[-1] - steps[0]) // (buckets - 3), 1).bit_length()
        first = (steps[0] - 1) >> shift
        lowest = (np.arange(buckets).astype(object) + first) << shift
        segments, last = (np.searchsorted(steps, x, side="right") for x in (lowest, lowest + (1 << shift) - 1))
        return cls(segments, int((last - segments).max()).bit_length(), shift, first)


@dataclass(frozen=True, eq=False)
class Estimate:
    """`(x >> dropped_bits) * multiplier + bias` is within `most_error` of a sum of `shift` fraction bits."""

    multiplier: np.ndarray
    bias: np.ndarray
    dropped_bits: int
    shift: int
    most_error: int

    @classmethod
    def of(cls, layer: Rescale) -> Estimate | None:
        """None if the layer needs none, or if 64 bits would say too little."""
        x, multiplier = layer.inputs[0].type, IntType.of(layer.multiplier)
        if layer.accumulator.width < 64 or x.width >= 64 or layer.type.width >= 64 or layer.segments > 1 or layer.wraps:
            return None
        of_x, of_multiplier = (max(each.magnitude.bit_length() - _FACTOR_BITS, 0) for each in (x, multiplier))
        dropped = of_x + of_multiplier
        bias, shift = layer.bias.astype(object) >> dropped, layer.shift - dropped
        # Each truncation loses less than one, which the other factor multiplies.
        error = (x.magnitude >> of_x) + (multiplier.magnitude >> of_multiplier) + (int(layer.tie.max()) >> dropped) + 5
        limits = IntType.of(layer.floor) | IntType.of(layer.ceiling) | IntType.of(bias)
        if limits.width > _SUM_BITS or not error.bit_length() + _LEAST_MARGIN_BITS <= shift <= _SUM_BITS:
            return None
        return cls(layer.multiplier.astype(object) >> of_multiplier, bias, of_x, shift, error)
