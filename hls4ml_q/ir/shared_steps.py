"""Step functions that differ by channel, as a multiply-add by channel and one set of steps for all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from hls4ml_q.ir.layers import Lookup, Requantize, Rescale, Thresholds
from hls4ml_q.ir.steps import Affine
from hls4ml_q.ir.types import IntType

_MOST_TRIED_CODES = 1 << 16
_MOST_EXTRA_BITS = 24  # that the shared steps resolve below one code of the input
_GUARD_BITS = 3


class Stairs(NamedTuple):
    """`values[i]` from the code `starts[i]` on. Neighbouring values differ."""

    starts: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray, values: np.ndarray) -> Stairs:
        """From rising `starts`, without those at which nothing changes."""
        changes = np.concatenate([[True], values[1:] != values[:-1]])
        return cls(starts[changes], values[changes])


@dataclass(frozen=True, eq=False)
class Shared:
    """A channel's function is `stairs` of `(multiplier * code + bias) >> shift`, kept from `floor` to `ceiling`."""

    multiplier: np.ndarray
    bias: np.ndarray
    shift: int
    floor: np.ndarray
    ceiling: np.ndarray
    stairs: Stairs


def stairs_of(layer: Requantize, most: int) -> list[Stairs] | None:
    """Each channel's function, for a layer that is the same at every position. None if one has over `most` steps."""
    codes, channels = layer.inputs[0].type, max(table.shape[2] for table in layer.tables.values())
    if codes.width > 62 or layer.type.width > 62:
        return None
    one = np.zeros(1, int)
    pixel = replace(layer, row_class=one, column_class=one, shape=(channels,))
    known = np.concatenate([np.full((1, channels), end) for end in (codes.low, codes.high)] + _corners(layer, channels))
    tried = np.sort(known.clip(codes.low, codes.high).astype(np.int64), axis=0)
    values = pixel.evaluate(tried).astype(np.int64)
    # Between corners a function is monotonic, so halving finds every step.
    while (gaps := (values[1:] != values[:-1]) & (tried[1:] - tried[:-1] > 1)).any():
        if (count := int(gaps.sum(axis=0).max())) > most:
            return None
        places = np.argsort(~gaps, axis=0, kind="stable")[:count]
        middles = (np.take_along_axis(tried, places, 0) + np.take_along_axis(tried, places + 1, 0)) // 2
        tried, values = np.concatenate([tried, middles]), np.concatenate([values, pixel.evaluate(middles)])
        order = np.argsort(tried, axis=0, kind="stable")
        tried, values = (np.take_along_axis(each, order, 0).astype(np.int64) for each in (tried, values))
    stairs = [Stairs.of(tried[:, channel], values[:, channel]) for channel in range(channels)]
    too_many = isinstance(layer, Rescale) and layer.wraps and codes.high - codes.low >= _MOST_TRIED_CODES
    return None if too_many or max(len(each.starts) for each in stairs) > most else stairs


def _corners(layer: Requantize, channels: int) -> list[np.ndarray]:
    """Codes `[any, channel]` between which the function is monotonic."""
    codes = layer.inputs[0].type
    if isinstance(layer, Lookup):
        table = np.arange(layer.first, layer.first + layer.values.shape[1])[:, None]
    elif isinstance(layer, Thresholds):
        table = layer.thresholds[0]
    elif isinstance(layer, Rescale) and not layer.wraps:
        table = layer.starts[0]
    else:
        table = np.arange(codes.low, min(codes.high, codes.low + _MOST_TRIED_CODES) + 1)[:, None]
    table = np.broadcast_to(table, (len(table), channels))
    return [table, table - 1]


def side_by_side(stairs: Sequence[Stairs], codes: IntType) -> Shared:
    """For any functions: each channel gets a stretch of the shared steps to itself."""
    firsts = np.array([int(each.starts[1]) - 1 if len(each.starts) > 1 else codes.low for each in stairs], object)
    lengths = np.array([int(each.starts[-1]) for each in stairs], object) - firsts + 1
    floor = np.cumsum(lengths) - lengths
    starts = [np.maximum(each.starts, first) + (low - first) for each, first, low in zip(stairs, firsts, floor)]
    joined = Stairs.of(np.concatenate(starts), np.concatenate([each.values for each in stairs]))
    return Shared(firsts * 0 + 1, floor - firsts, 0, floor, floor + lengths - 1, joined)


def through_lines(stairs: Sequence[Stairs], lines: Sequence[Affine], codes: IntType) -> Shared | None:
    """For channels whose functions are `f(lines[channel](code))` with one `f`, in the fewest bits that are exact."""
    gains = [abs(Fraction(line.gain)) for line in lines]
    if len(lines) != len(stairs) or not max(gains):
        return None
    changing = [(each.starts[1] - 1, each.starts[-1]) for each in stairs if len(each.starts) > 1]
    reach = max((abs(int(code)) for ends in changing for code in ends), default=1)
    shift = reach.bit_length() + _GUARD_BITS
    coarsest = -math.frexp(max(gains))[1]
    for exponent in range(coarsest, coarsest + _MOST_EXTRA_BITS):
        scale = Fraction(2) ** (exponent + shift)
        multiplier = np.array([round(line.gain * scale) for line in lines], object)
        bias = np.array([round(line.bias * scale) + (1 << shift - 1) for line in lines], object)
        if shared := _common_stairs(stairs, multiplier, bias, shift, codes):
            low, high = int(shared.starts[min(1, len(shared.starts) - 1)]) - 1, int(shared.starts[-1])
            starts = np.concatenate([[low], shared.starts[1:]]).astype(np.int64)
            return Shared(multiplier, bias, shift, bias * 0 + low, bias * 0 + high, Stairs(starts, shared.values))
    return None


def _common_stairs(
    stairs: Sequence[Stairs], multiplier: np.ndarray, bias: np.ndarray, shift: int, codes: IntType
) -> Stairs | None:
    """Each run of equal results becomes an interval. The proof is that no two with different results overlap."""
    counts = [len(each.starts) for each in stairs]
    dtype = (codes * IntType.of(multiplier) + IntType.of(bias)).dtype
    gain, offset = (np.repeat(each.astype(dtype), counts) for each in (multiplier, bias))
    firsts = np.concatenate([each.starts for each in stairs])
    lasts = np.concatenate([np.append(each.starts[1:] - 1, codes.high) for each in stairs])
    ends = np.stack([(gain * code.astype(dtype) + offset) >> shift for code in (firsts, lasts)])
    if IntType.of(ends).width > 62:
        return None
    low, high = ends.astype(np.int64).min(axis=0), ends.astype(np.int64).max(axis=0)
    order = np.argsort(low, kind="stable")
    low, reached = low[order], np.maximum.accumulate(high[order])
    values = np.concatenate([each.values for each in stairs])[order]
    if ((values[1:] != values[:-1]) & (low[1:] <= reached[:-1])).any():
        return None
    return Stairs.of(low, values)
