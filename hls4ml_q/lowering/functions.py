"""A chain that ends in a quantizer, as an exact function from codes to codes."""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from hls4ml_q.host.stages import apply_stages
from hls4ml_q.ir.steps import MANY_TURNS, Chain, Quantizer, Round, Smooth, describe, exact
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.chains import Piece, bounds
from hls4ml_q.lowering.segments import Segment, rounded, settle_ties

_MAX_TRIED_CODES = 1 << 16


@dataclass(frozen=True)
class Staircase:
    """`values[i]` from the code `starts[i]` on."""

    starts: list[int]
    values: list[int]

    @classmethod
    def of(cls, starts: list[int], values: list[int]) -> Staircase:
        """From rising `starts`, without those at which nothing changes."""
        changes = [True, *map(operator.ne, values, values[1:])]
        return cls(list(compress(starts, changes)), list(compress(values, changes)))

    def __call__(self, code: int) -> int:
        return self.values[bisect_right(self.starts, code) - 1]

    @property
    def falls(self) -> bool:
        return self.values[-1] < self.values[0]

    @property
    def monotonic(self) -> bool:
        return self.values == sorted(self.values, reverse=self.falls)


@dataclass(frozen=True)
class Ramps:
    """Segments whose values are kept from `floor` to `ceiling`, both of which they reach."""

    segments: list[Segment]
    floor: int
    ceiling: int

    @classmethod
    def of(cls, pieces: list[Piece], rounding: Round) -> Ramps:
        """With wrapping overflow, the values before they wrap."""
        segments = [segment for piece in pieces for segment in rounded(piece, rounding)]
        if rounding.overflow == "zero":
            segments = [part for segment in segments for part in _zero_beyond(segment, rounding)]
        ends = [segment(code) for segment in segments for code in (segment.low, segment.high)]
        if rounding.overflow == "clip":
            ends = [rounding.limit(value) for value in ends]
        return cls(segments, min(ends), max(ends))

    def value(self, segment: Segment, code: int) -> int:
        return min(max(segment(code), self.floor), self.ceiling)

    def staircase(self) -> Staircase:
        starts, values = [], []
        for segment in self.segments:
            code, last = segment.low, self.value(segment, segment.high)
            while True:
                starts.append(code)
                values.append(value := self.value(segment, code))
                if value == last:
                    break
                code = segment.first_past(value)
        return Staircase.of(starts, values)

    def fewest_segments(self) -> list[tuple[int, Segment]]:
        """Each segment's first code, and the part of it that a fit must match. Clipping replaces flat ends."""
        merged: list[Segment] = []
        for segment in self.segments:
            if (level := self.value(segment, segment.low)) == self.value(segment, segment.high):
                segment = Segment(segment.low, segment.high, 0, level)
            while merged and (joined := self._joined(merged[-1], segment)):
                segment = joined
                merged.pop()
            merged.append(segment)
        return [(segment.low, settle_ties(self._unclipped(segment))) for segment in merged]

    def _joined(self, left: Segment, right: Segment) -> Segment | None:
        for flat, other in ((left, right), (right, left)):
            if flat.p == 0 and self.value(other, flat.low) == self.value(other, flat.high) == flat.q:
                return other.between(left.low, right.high)
        return None

    def _unclipped(self, segment: Segment) -> Segment:
        """Beyond the first code at either limit a line only goes further, so those codes need no proof."""
        if segment.p == 0:
            return segment
        first, last = segment.within(self.floor + 1, self.ceiling - 1)
        return segment.between(max(first - 1, segment.low), min(last + 1, segment.high))


def _zero_beyond(segment: Segment, rounding: Round) -> list[Segment]:
    assert rounding.low is not None and rounding.high is not None
    first, last = segment.within(rounding.low, rounding.high)
    parts = [
        Segment(segment.low, first - 1, 0, 0),
        segment.between(first, last),
        Segment(last + 1, segment.high, 0, 0),
    ]
    return [part for part in parts if part.low <= part.high]


def _turning_points(chain: Chain, codes: IntType) -> tuple[list[Sequence[float]], bool]:
    """Those of each step, and whether a periodic one has more within its range."""
    turns, oscillates = [], False
    for place, step in enumerate(chain):
        low, high = bounds(chain[:place], codes) if isinstance(step, Smooth) and step.is_periodic else (0, 0)
        turns.append(points := step.turning_points(low))
        oscillates |= low < high and len(points) == MANY_TURNS and points[-1] < high
    return turns, oscillates


def search_staircase(chain: Chain, quantizer: Quantizer, codes: IntType, limit: int) -> Staircase | None:
    """The steps of any chain, by halving every interval that may hold one. None if there are more than `limit`."""
    rising = quantizer
    if isinstance(quantizer, Round) and quantizer.overflow != "clip":
        rising = replace(quantizer, low=None, high=None, overflow="clip")
    stages, final = describe(chain), [rising.describe()]
    turns, oscillates = _turning_points(chain, codes)
    if oscillates and codes.high - codes.low > _MAX_TRIED_CODES:
        return None

    def sample(x: np.ndarray) -> np.ndarray:
        """A row for each code: its result, then on which side of each turning point it passes."""
        value, sides = x.astype(np.float64), []
        for points, stage in zip(turns, stages):
            sides += [value >= point for point in points]
            value = apply_stages([stage], value)
        error = 1e-11 + 1e-13 * np.abs(value)
        result = apply_stages(final, value + error)
        for doubtful in np.flatnonzero(result != apply_stages(final, value - error)):
            result[doubtful] = rising.exact(exact(chain, int(x[doubtful])))
        return np.stack([result, *sides], axis=1)

    ends = np.array(range(codes.low, codes.high + 1) if oscillates else [codes.low, codes.high], codes.dtype)
    low, high = ends[:-1], ends[1:]
    at_low, at_high = sample(low), sample(high)
    starts, values = [low[:1]], [at_low[:1, 0]]
    while len(low):
        differ = (at_low != at_high).any(axis=1)
        adjacent = high - low == 1
        found, again = np.flatnonzero(differ & adjacent), np.flatnonzero(differ & ~adjacent)
        starts.append(high[found])
        values.append(at_high[found, 0])
        if sum(map(len, starts)) + len(again) > limit + 8:
            return None
        low, high, at_low, at_high = (part.take(again, 0) for part in (low, high, at_low, at_high))
        at_centre = sample(centre := (low + high) // 2)
        low, high = np.concatenate([low, centre]), np.concatenate([centre, high])
        at_low, at_high = np.concatenate([at_low, at_centre]), np.concatenate([at_centre, at_high])
    order = np.argsort(every_start := np.concatenate(starts))
    results = list(map(int, np.concatenate(values)[order].tolist()))
    if isinstance(quantizer, Round) and quantizer.overflow != "clip":
        results = list(map(quantizer.limit, results))
    return Staircase.of(every_start[order].tolist(), results)
