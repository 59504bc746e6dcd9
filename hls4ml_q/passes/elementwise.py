"""Passes that tidy elementwise ops, so that more of them stay exact."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from fractions import Fraction

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import IDENTITY, Affine, Chain, Polyline, Product, Quantizer, Round, Smooth

_MAX_GATE_OPS = 32
_ROOT_BITS = 96  # far past any accumulator's width; a perfect square's root is exact


def _root(value: Fraction) -> Fraction:
    scale = value.denominator << max(_ROOT_BITS - value.numerator.bit_length() // 2, 0)
    return Fraction(math.isqrt(value.numerator * scale * scale // value.denominator), scale)


def batch_norm_to_affine(graph: OpGraph, settings: Settings) -> OpGraph:
    """(x - mean) / sqrt(variance + epsilon) * gamma + beta = gain * x + bias."""

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if not isinstance(op, ops.BatchNorm):
            return None
        epsilon = Fraction(op.epsilon)

        def line(gamma: Fraction, beta: Fraction, mean: Fraction, variance: Fraction) -> Affine:
            gain = gamma / _root(variance + epsilon)
            return Affine(gain, beta - mean * gain)

        lines = Palette.combine(line, *map(Palette.of, (op.gamma, op.beta, op.mean, op.variance)))
        return Composer(op.node).elementwise(op.inputs[0], lines)

    return graph.rewrite(rule)


def merge_duplicates(graph: OpGraph, settings: Settings) -> OpGraph:
    """Equal functions of one tensor are computed once. Exporters repeat a quantizer for each of its readers."""
    earlier: dict[Hashable, Op] = {}

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if not isinstance(op, ops.Elementwise):
            return None
        content = tuple((stage.entries, stage.index.shape, stage.index.tobytes()) for stage in op.stages)
        return earlier.setdefault((op.inputs[0], content), op)

    return graph.rewrite(rule)


def _functions_of(op: Op) -> dict[Op, Chain]:
    """Each earlier tensor of which `op` is one unrounded function, the same for all elements."""
    found: dict[Op, Chain] = {op: ()}
    while isinstance(op, ops.Elementwise) and len(found) <= _MAX_GATE_OPS:
        if not all(stage.is_uniform and not isinstance(stage.entries[0], Quantizer) for stage in op.stages):
            break
        found[op.inputs[0]] = (*(stage.entries[0] for stage in op.stages), *found[op])
        op = op.inputs[0]
    return found


def fuse_gates(graph: OpGraph, settings: Settings) -> OpGraph:
    """f(x) * g(x) is one function of x. SiLU, HardSwish and Gelu are often exported so."""

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if not (isinstance(op, ops.Binary) and op.kind == "mul"):
            return None
        left, right = map(_functions_of, op.inputs)
        shared = [tensor for tensor in left if tensor in right]
        x = next((each for each in shared if any(isinstance(s, Smooth) for s in left[each] + right[each])), None)
        x = x or next(iter(shared), None)
        if x is None or all(isinstance(step, Affine) for step in left[x] + right[x]):
            return None  # a plain product is exact as it is
        if any(isinstance(step, Smooth) and step.spans_octaves for step in left[x] + right[x]):
            return None
        return Composer(op.node, op.role).elementwise(x, Product(left[x], right[x]))

    return graph.rewrite(rule)


def tighten_quantizers(graph: OpGraph, settings: Settings) -> OpGraph:
    """Clipping a quantizer's codes to whole bounds is a quantizer with those bounds: QuantizeLinear, then Clip."""

    def rule(op: Op, readers: Counter[Op]) -> Op | None:
        match op:
            case ops.Elementwise(
                stages=[Palette(entries=[Polyline() as clip])],
                inputs=[ops.Elementwise(stages=[*scaling, Palette(entries=[Round(overflow="clip") as old])]) as first],
            ) if readers[first] == 1 and old.low is not None and old.high is not None:
                low, high = clip.exact(old.low), clip.exact(old.high)
                only_clips = all(line == IDENTITY or line.gain == 0 for line in clip.lines)
                if only_clips and low == int(low) and high == int(high):
                    return replace(
                        first, stages=(*scaling, Palette.uniform(replace(old, low=int(low), high=int(high))))
                    )
        return None

    return graph.rewrite(rule)
