"""Softmax from the ops that the hardware already has."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.steps import EXPONENTIAL, Affine, Polyline, Round, Step
from hls4ml_q.passes.accuracy import function_bits, needing_small_values, resolved_bits
from hls4ml_q.passes.approximation import approximate

# Some ten roundings of this relative size add up to less than the promised 2^-8.
_BITS = 12
_GUARD_BITS = 6  # beyond those of a quantizer behind it, which is then rarely a step off
_MOST_BITS = 20


def _to_grid(fraction_bits: int, high: int | None = None) -> tuple[Step, ...]:
    rounding = Round("half_ceil", 0, high << fraction_bits) if high else Round("half_ceil")
    return Affine(2**fraction_bits), rounding, Affine(Fraction(1, 2**fraction_bits))


def rank_logits(graph: OpGraph, settings: Settings) -> OpGraph:
    """A softmax keeps the order of its classes, so their ranks need none of its roundings."""

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        match op:
            case ops.TopK(indices=True, inputs=[ops.Softmax() as softmax]) if op.axis in softmax.axes:
                return replace(op, inputs=softmax.inputs)
        return None

    return graph.rewrite(rule)


def expand_softmax(graph: OpGraph, settings: Settings) -> OpGraph:
    """exp(x - max) / sum, or its logarithm. Each step is monotonic and alike for all classes, so none swap places."""

    resolved, fine_ops, originals = resolved_bits(graph), needing_small_values(graph), iter(graph.ops)

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        original = next(originals)
        if not isinstance(op, ops.Softmax):
            return None
        build = Composer(op.node, approximation="softmax, within 2^-8")
        bits = min(max(_BITS + function_bits(settings), resolved[original] + _GUARD_BITS), _MOST_BITS)
        if op.logarithm or original not in fine_ops:
            return _expanded(build, op, bits)
        # As an exponential, even a tiny probability is accurate for the logarithm or the quotient that follows.
        logarithms = _expanded(build.helper("logarithm"), replace(op, logarithm=True), bits)
        return build.elementwise(logarithms, Polyline.clip(None, 0), EXPONENTIAL)

    return graph.rewrite(rule)


def _expanded(build: Composer, op: ops.Softmax, bits: int) -> Op:
    classes = math.prod(op.shape[axis] for axis in op.axes)
    fine = bits + (classes - 1).bit_length()  # the small terms' errors add up over the classes
    exp = approximate(np.exp, -math.ceil((fine + 2) * math.log(2)), 0, 2.0**-fine, 2.0**-bits)

    logits = build.helper("logits").elementwise(op.inputs[0], *_to_grid(bits))
    below_max = build.helper("shift").binary("sub", logits, build.helper("max").reduce("max", logits, op.axes))
    powers = build.helper("exp").elementwise(below_max, exp, *_to_grid(fine, 1))
    total = build.helper("sum").reduce("sum", powers, op.axes)
    if op.logarithm:
        log = approximate(np.log, 1, classes + 1, 2.0**-bits)
        return build.binary("sub", below_max, build.helper("log").elementwise(total, log, *_to_grid(bits)))
    reciprocal = approximate(np.reciprocal, 1, classes + 1, 2.0**-fine, 2.0**-bits)
    share = build.helper("reciprocal").elementwise(total, reciprocal, *_to_grid(fine + 1, 1))
    result_bits = max(bits + 3, fine - 2)  # among many classes even the likeliest may be small
    return build.elementwise(build.helper("product").binary("mul", powers, share), *_to_grid(result_bits, 1))
