"""Range analysis of a recurrent cell: how far its states can get, from the ranges of its feeds."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from hls4ml_q.host.stages import apply_stages
from hls4ml_q.ir import ops
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.recurrent_ops import Recurrence
from hls4ml_q.ir.steps import Round, Step, describe_all

Interval = tuple[float, float]

_HOPELESS = 2.0**64


def state_magnitudes(op: Recurrence, given: Mapping[Op, Interval]) -> dict[Op, float]:
    """For each previous state, a bound of its magnitude in any step, or infinity.

    `given` has the range of each feed, and of each previous state before the first step.
    """
    ranges, cell = dict(given), op.cell
    seen: dict[Op, list[Interval]] = {}  # most ranges settle within a few steps, and are then not computed again
    step = 0
    while op.continuous or step < op.shape[1]:
        for inner in cell:
            if seen.get(inner) != (inputs := [ranges[source] for source in inner.inputs]):
                seen[inner], ranges[inner] = inputs, _capped(_range_of(inner, ranges))
        reached = {state.previous: _hull(ranges[state.previous], ranges[state.next]) for state in op.states}
        grown = {state: ends for state, ends in reached.items() if ends != ranges[state]}
        if not grown:
            break
        # A stream has no last step, so its ranges are widened until they hold or are hopeless.
        ranges |= {state: _widened(ends) if op.continuous else ends for state, ends in grown.items()}
        step += 1
    magnitudes = {state.previous: max(map(abs, ranges[state.previous])) for state in op.states}
    return {state: value if value < _HOPELESS else math.inf for state, value in magnitudes.items()}


def _capped(ends: Interval) -> Interval:
    low, high = np.clip(np.nan_to_num(ends, nan=_HOPELESS), -_HOPELESS, _HOPELESS).tolist()
    return low, high


def _hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def _widened(ends: Interval) -> Interval:
    low, high = (math.copysign(2.0 ** math.frexp(end)[1], end) if end else 0.0 for end in ends)
    return min(low, 0), max(high, 0)


def _range_of(op: Op, ranges: Mapping[Op, Interval]) -> Interval:
    ends = ranges[op.inputs[0]]
    match op:
        case ops.Elementwise():
            for stage in op.stages:
                ends = _through(stage, ends)
            return ends
        case ops.Dense():
            products = np.multiply.outer(ends, op.weights[0])
            return products.min(0).sum(-1).min(), products.max(0).sum(-1).max()
        case ops.Binary(
            kind="add", inputs=[y, ops.Binary(kind="mul", inputs=[gate, ops.Binary(kind="sub") as change])]
        ):
            if change.inputs[1] is y and 0 <= ranges[gate][0] <= ranges[gate][1] <= 1:  # y + gate * (x - y)
                return _hull(ranges[change.inputs[0]], ends)
    assert isinstance(op, ops.Binary)
    corners = ops.ARITHMETIC[op.kind].outer(ends, ranges[op.inputs[1]])
    return corners.min(), corners.max()


def _through(stage: Palette[Step], ends: Interval) -> Interval:
    points = list(ends)
    wrapping = [step for step in stage.entries if isinstance(step, Round) and step.overflow != "clip"]
    if limits := [limit for step in wrapping for limit in (step.low, step.high) if limit is not None]:
        return min(*limits, 0), max(*limits, 0)
    for step in stage.entries:
        points += [point for point in step.turning_points(Fraction(ends[0])) if ends[0] < point < ends[1]]
    with np.errstate(all="ignore"):
        values = apply_stages([describe_all(stage)], np.reshape(points, (-1, 1, 1)))
    return values.min(), values.max()
