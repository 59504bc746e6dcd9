"""Tables with which a processor rescales sooner than the hardware's own steps would, to the same results."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from hls4ml_q.backends.cpu.natives import value_bytes
from hls4ml_q.ir.layers import Lookup, Rescale
from hls4ml_q.ir.types import IntType

SHUFFLED_LANES = 32  # the most in nnet_utils/emulator/shuffles.h
_MOST_SEARCHED_STEPS = 640
_MOST_ENTRIES = 1 << 19  # of which a softmax on 8-bit scores reads a few hundred
_ENTRIES_PER_VALUE = 8
_TRIED_CODES = 256
_MOST_BUCKETS = 4096  # their table stays in the first-level cache
_BUCKETS_PER_SEGMENT = 16
_WIDEST_ARGUMENT = 61  # so that a difference of two has 64 bits
_SINGLES_PER_REGISTER = 16
_LEAST_MARGIN_BITS = 10  # of a result's step over the error, or too many values would be in doubt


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
    """`x * gain + offset` in floating point, kept from `lowest` to `highest`, is the result with `fraction_bits`.

    It errs upwards only, by less than `doubtful`, so it is right wherever its fraction is at least that.
    """

    bits: int  # of the floats
    fraction_bits: int
    doubtful: int
    least_result: int  # which it counts from
    tables: dict[str, np.ndarray]  # those four, as the floats' bit patterns

    @classmethod
    def of(cls, layer: Rescale) -> Estimate | None:
        """None if integers are as quick, or if floats would say too little."""
        if layer.accumulator.width <= 32 or layer.inputs[0].type.width >= 64 or layer.segments > 1 or layer.wraps:
            return None
        # Exact ties, which shifts have too, would leave many values in doubt.
        suits_singles = not (layer.has_ties or layer.only_shifts) and layer.channels >= _SINGLES_PER_REGISTER
        in_singles = cls._in_floats(layer, 32) if suits_singles else None
        return in_singles or (cls._in_floats(layer, 64) if layer.accumulator.width >= 64 else None)

    @classmethod
    def _in_floats(cls, layer: Rescale, bits: int) -> Estimate | None:
        real, step = np.finfo(f"f{bits // 8}"), 1 << layer.shift
        least = int(layer.floor.min())
        results, bias = int(layer.ceiling.max()) - least + 2, layer.bias.astype(object) - least * step
        fraction_bits = bits - 1 - results.bit_length()
        exponent = fraction_bits - layer.shift
        if fraction_bits < _LEAST_MARGIN_BITS or IntType.of(layer.multiplier).width + exponent >= real.maxexp:
            return None
        # Near the results, a product is no larger than a result and a bias. It meets three roundings, and the offset
        # and the sum one each, of half a unit in the last place. The conversion to an integer loses less than one.
        biases = IntType.of(bias).magnitude // step + 2
        error = (4 * (results + biases) << fraction_bits >> real.nmant + 1) + 3
        doubtful = 2 * error + (int(layer.tie.max()) << fraction_bits) // step + 1
        if doubtful.bit_length() + _LEAST_MARGIN_BITS > fraction_bits:
            return None
        half = 2.0 ** (fraction_bits - 1)
        tables = {
            "gain": np.ldexp(layer.multiplier.astype(float), exponent),
            "offset": np.ldexp(((bias << fraction_bits) + error * step).astype(float), -layer.shift),
            "lowest": np.ldexp((layer.floor.astype(object) - least).astype(float), fraction_bits) + half,
            "highest": np.ldexp((layer.ceiling.astype(object) - least).astype(float), fraction_bits) + half,
        }
        patterns = {name: values.astype(real.dtype).view(f"i{bits // 8}") for name, values in tables.items()}
        return cls(bits, fraction_bits, doubtful, least, patterns)


@dataclass(frozen=True, eq=False)
class StepSearch:
    """A binary search among the steps' keys, `(start - origin) >> shift`, which have 16 bits. Tables are by class."""

    largest_key: ClassVar[int] = 2**15 - 2  # of a value, in magnitude. A missing step has the next

    keys: np.ndarray  # those that each level of the search tests, level after level
    results: np.ndarray  # of each segment
    origins: np.ndarray
    shift: int
    offsets: IntType  # of the values from the origins

    @classmethod
    def of(cls, layer: Rescale) -> StepSearch | None:
        """None unless the layer is a step function that is the same for a register of neighbouring values."""
        x, by_channel = layer.inputs[0].type, any(table.shape[2] > 1 for table in layer.tables.values())
        is_flat = not (layer.multiplier.any() or layer.tie.any() or layer.wraps)
        fits = x.width <= _WIDEST_ARGUMENT and value_bytes(layer.type) == 2 and layer.segments <= _MOST_SEARCHED_STEPS
        if by_channel or not is_flat or not fits or layer.channels < SHUFFLED_LANES:
            return None
        steps = layer.starts[:, 1:, 0].astype(np.int64)
        origins = (steps[:, 0] + steps[:, -1]) // 2
        shift = (int((steps[:, -1] - origins).max()) // (cls.largest_key - 1)).bit_length()
        levels = (layer.segments - 1).bit_length()
        keys = np.full((len(steps), 1 << levels), cls.largest_key + 1)
        keys[:, 1 : layer.segments] = (steps - origins[:, None]) >> shift
        tested = [keys[:, 1 << n :: 2 << n][:, : ((layer.segments - 1) >> n + 1) + 1] for n in reversed(range(levels))]
        results = np.minimum(np.maximum(layer.bias >> layer.shift, layer.floor), layer.ceiling)[..., 0]
        results = np.broadcast_to(results, (len(results), layer.segments)).astype(np.int64)
        offsets = (x + IntType.of(-origins)) | IntType.of(origins) | IntType.of_width(17, signed=True)
        return cls(np.hstack(tested), results, origins, shift, offsets)


def as_lookup(layer: Rescale) -> Lookup | None:
    """The result for each code at which one function for the whole tensor changes, if the tensor repays that table."""
    x, is_uniform = layer.inputs[0].type, all(table.shape[0] * table.shape[2] == 1 for table in layer.tables.values())
    if not is_uniform or layer.wraps or x.width > _WIDEST_ARGUMENT:
        return None
    one_class: dict[str, Any] = {"row_class": np.zeros(1, int), "column_class": np.zeros(1, int)}
    function, starts = replace(layer, shape=(1,), **one_class), layer.starts.ravel().clip(x.low + 1, x.high).tolist()
    first, last = _flat_up_to(function, x.low, starts[1] - 1), _flat_up_to(function, x.high, starts[-1])
    if not 0 < last - first < min(_MOST_ENTRIES, _ENTRIES_PER_VALUE * layer.size):
        return None
    values = function.evaluate(np.arange(first, last + 1)[:, None]).reshape(1, -1, 1)
    common = {"name": layer.name, "inputs": layer.inputs, "shape": layer.shape, "range": layer.range, **one_class}
    return Lookup(first=first, values=values, **common)


def _flat_up_to(function: Rescale, end: int, inner: int) -> int:
    """A code up to which the result is that at the `end` of the range. Its segment reaches to `inner`."""
    codes = np.array([end + (inner - end) * part // _TRIED_CODES for part in range(_TRIED_CODES + 1)])
    results = function.evaluate(codes[:, None]).ravel()
    return int(codes[results == results[0]][-1])
