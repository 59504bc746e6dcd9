"""How accurate an approximate op must be, for what follows it."""

from __future__ import annotations

import math
from collections import defaultdict
from fractions import Fraction

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import Power
from hls4ml_q.ir.mask_ops import Checked
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.steps import Affine, Count, Minifloat, Polyline, Quantizer, Round, Smooth, Step, peak

USUAL_WIDTH = 24  # with an 18-bit weight it fills one DSP
_MOST_BITS = 16
_MOST_EXTRA_BITS = 32
_NOT_SMALL = Fraction(1, 64)
_PASSING = ops.Reshape | ops.Transpose | ops.Gather | ops.Concat | ops.Binary | Power


def extra_bits(settings: Settings) -> int:
    """By how many bits the compiler's own types are wider than usual."""
    return min(max((settings.get("InternalWidth") or 0) - USUAL_WIDTH, 0), _MOST_EXTRA_BITS)


def function_bits(settings: Settings) -> int:
    """By how many bits functions are then more accurate. Every two double their tables."""
    return extra_bits(settings) // 4


def needing_small_values(graph: OpGraph) -> set[Op]:
    """The ops whose results reach a logarithm, a root or a division with their relative errors."""
    found: set[Op] = set()
    for op in reversed(graph.ops):
        if isinstance(op, Power) or _passes_on_need(op, op in found):
            found.update(op.inputs)
    return found


def _passes_on_need(op: Op, needed: bool) -> bool:
    match op:
        case ops.Elementwise():
            for stage in reversed(op.stages):
                needed = any(_needs_small_values(step, needed, bool(op.approximation)) for step in stage.entries)
            return needed
        case ops.Dense():  # where terms cancel, only absolute errors count
            return needed and bool((op.weights >= 0).all())
        case ops.Binary():  # a square is exact, and its root would undo what it does to small values
            return needed and op.kind != "sub" and op.inputs[0] is not op.inputs[1]
        case ops.TopK():
            return needed and not op.indices
    return needed and isinstance(op, _PASSING | ops.Window | ops.Reduce | ops.BatchNorm | Checked)


def _needs_small_values(step: Step, needed: bool, approximate: bool) -> bool:
    match step:
        case Smooth(name="log" | "power"):
            return True
        case Affine():
            return needed and step.gain != 0 and not (step.gain > 0 and step.bias >= _NOT_SMALL)
        case Polyline():
            return needed and abs(Fraction(step.exact(0))) < _NOT_SMALL
    return needed and approximate and isinstance(step, Quantizer)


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
