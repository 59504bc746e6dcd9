"""Straight-line approximations of smooth functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache

import numpy as np

from hls4ml_q.ir.steps import Polyline

_SHORTEST_SEGMENT = 2.0**-12
_MOST_SEGMENTS = 1 << 13
_SHARES = np.linspace(0, 1, 33)  # of a segment, at which it is tested

Function = Callable[[np.ndarray], np.ndarray]
Tolerance = Callable[[np.ndarray], np.ndarray]  # of each of the function's values


@lru_cache(maxsize=64)  # each block of a transformer asks for the same curves
def approximate(function: Function, low: float, high: float, absolute: float, relative: float = 0) -> Polyline:
    """Within `absolute + relative * |y|` from `low` to `high`, and monotonic where the function is."""
    knots = [knot for knot, _ in _knots(function, low, high, lambda y: absolute * 0.75 + relative * np.abs(y))]
    return _through(function, knots, lambda y: np.full(y.shape, absolute))


def approximate_within(function: Function, low: float, high: float, tolerance: Tolerance) -> Polyline | None:
    """None if that would take too many segments, as it does near a pole."""
    knots: list[float] = []
    for knot, is_close in _knots(function, low, high, lambda y: tolerance(y) * 0.75, _SHORTEST_SEGMENT**3):
        if not is_close or len(knots) > _MOST_SEGMENTS:
            return None
        knots.append(knot)
    return _through(function, knots, tolerance)


def _knots(
    function: Function, low: float, high: float, tolerance: Tolerance, shortest: float = _SHORTEST_SEGMENT
) -> Iterator[tuple[float, bool]]:
    """Each with whether the segment before it is close enough.

    Intervals are halved from a power of two, so that slopes are short binary fractions.
    """
    reach = 2.0 ** math.frexp(max(abs(low), abs(high), 0.5))[1]
    pending, is_first = [(0.0, reach), (-reach, 0.0)], True
    while pending:
        start, end = pending.pop()
        if end <= low < high or start >= high > low or end < low or start > high:
            continue
        with np.errstate(all="ignore"):
            y = function(start + (end - start) * _SHARES)
            close = bool((np.abs(y - (y[0] + (y[-1] - y[0]) * _SHARES)) <= tolerance(y)).all())
        # What happens near zero would slip between the samples of a long interval.
        sampled = end - start <= 1 or (start != 0 and end != 0)
        if (close and sampled) or end - start <= max(shortest, abs(end) * 2.0**-40):
            yield from [(start, True)] if is_first else []
            yield end, close
            is_first = False
        else:
            pending += [((start + end) / 2, end), (start, (start + end) / 2)]


def _through(function: Function, knots: list[float], tolerance: Tolerance) -> Polyline:
    values = function(np.array(knots))
    grains = 2.0 ** np.floor(np.log2(tolerance(values) / 4))
    points: list[tuple[Fraction, Fraction]] = []
    for knot, value in zip(knots, np.rint(values / grains) * grains):
        point = Fraction(knot), Fraction(value)
        if len(points) > 1 and _in_line(*points[-2:], point):
            points.pop()
        points.append(point)
    return Polyline.through(points)


def _in_line(*points: tuple[Fraction, Fraction]) -> bool:
    (x0, y0), (x1, y1), (x2, y2) = points
    return (y1 - y0) * (x2 - x1) == (y2 - y1) * (x1 - x0)
