"""How accurate an approximate op must be, for the quantizers behind it to be a step off only rarely."""

from __future__ import annotations

import math
from collections import defaultdict

from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import Power
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.steps import Affine, Count, Minifloat, Quantizer, Round, peak

_MOST_BITS = 16
_PASSING = ops.Reshape | ops.Transpose | ops.Gather | ops.Concat | ops.Binary | Power


def resolved_bits(graph: OpGraph) -> dict[Op, int]:
    """For each op, the bits of its result that a quantizer behind it tells apart; 0 if there is none."""
    gains: dict[Op, float] = defaultdict(float)  # of the finest: its steps in a unit
    levels: dict[Op, int] = defaultdict(int)
    for op in reversed(graph.ops):
        gain, count = gains[op], levels[op]
        if isinstance(op, ops.Elementwise):
            gain, count = _before(op, gain, count)
        elif not isinstance(op, _PASSING):
            continue
        for source in op.inputs:
            gains[source], levels[source] = max(gains[source], gain), max(levels[source], count)
    return {op: math.ceil(math.log2(min(max(gains[op], levels[op], 1), 2**_MOST_BITS))) for op in graph.ops}


def only_quantized(graph: OpGraph) -> set[Op]:
    """The ops whose results go nowhere but through elementwise steps into quantizers with few enough levels."""
    others: set[Op] = set()
    for op in reversed(graph.ops):
        passes = isinstance(op, ops.Reshape | ops.Transpose) and op not in others
        if isinstance(op, ops.Elementwise):
            rounds = any(isinstance(stage.entries[0], Quantizer) for stage in op.stages)
            passes = 1 < _before(op, 0, 0)[1] + _is_test(op) < 2**_MOST_BITS if rounds else op not in others
        others.update(() if passes else op.inputs)
    return set(graph.ops) - others


def _is_test(op: ops.Elementwise) -> bool:
    """A comparison has one step, as has a rounding without limits for `_before`."""
    return any(isinstance(step := stage.entries[0], Round) and step.low is not None for stage in op.stages)


def _before(op: ops.Elementwise, gain: float, levels: int) -> tuple[float, int]:
    for stage in reversed(op.stages):
        match stage.entries[0]:
            case Round(low=low, high=high) if not op.approximation:
                gain, levels = 1, 1 if low is None or high is None else high - low
            case Count(thresholds=thresholds):
                gain, levels = 0, len(thresholds)
            case Minifloat() as kind:
                gain, levels = 0, kind.octaves << kind.mantissa + 1
            case Affine():
                gain *= float(peak(line.gain for line in stage.entries if isinstance(line, Affine)))
    return gain, levels
