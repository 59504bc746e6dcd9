"""Outside its domain, a logarithm, a root or a quotient is an error at run time, unless a later op discards it."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import groupby

from hls4ml_q.config.settings import Settings
from hls4ml_q.host.stages import LEAST_LOGARITHM_ARGUMENT
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import Power
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import NONNEGATIVE, ZERO, below, outside
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import LOGARITHM, Affine, Chain, Polyline, Smooth, Step
from hls4ml_q.passes.marks import Mark, Split, carry_marks

_ARCSINE = Smooth("asin")
_ROUNDING = Fraction(1, 2**12)  # by which an argument that is zero in the model may fall below it
_NEGATIVE = below(-_ROUNDING)
_BELOW_FLOAT32: Chain = (Affine(-1 / Fraction(LEAST_LOGARITHM_ARGUMENT), 1), NONNEGATIVE)
_REMEDY = "Check the data. If the model's own value is only small there, calibrate the model on its data."


def watch_domains(graph: OpGraph, settings: Settings) -> OpGraph:
    """Lowering builds only the tests that the proven ranges leave open."""
    return carry_marks(graph.rewrite(_with_functions_apart), _outside_its_domain, outputs_take_them=False)


def _with_functions_apart(op: Op, _: Counter[Op]) -> Op | None:
    """A function that has a domain becomes an op of its own, so that its argument can be tested."""
    if type(op) is not ops.Elementwise or len(op.stages) == 1 or not any(map(_has_domain, op.stages)):
        return None
    (y,) = op.inputs
    for _has_one, stages in groupby(op.stages, _has_domain):
        y = replace(op, inputs=(y,), stages=tuple(stages))
    return y


def _has_domain(stage: Palette[Step]) -> bool:
    return stage.entries[0] in (LOGARITHM, _ARCSINE)


def _outside_its_domain(op: Op) -> Split | None:
    if isinstance(op, Power) and not op.in_domain:
        cases = []
        if op.exponent < 0:
            cases.append((ZERO, math.inf, "it divides by zero"))
        if op.exponent.denominator > 1:
            cases.append((_NEGATIVE, math.nan, "it takes the root of a negative value"))
        return _marked(op, cases, stand_in=0.0)
    if isinstance(op, ops.Elementwise) and op.stages[0].entries == (LOGARITHM,):
        cases = [
            (_NEGATIVE, math.nan, "it takes the logarithm of a negative value"),
            ((Polyline.clip(0, None), *_BELOW_FLOAT32), -math.inf, "it takes the logarithm of zero"),
        ]
        return _marked(op, cases, stand_in=math.log(LEAST_LOGARITHM_ARGUMENT))
    if isinstance(op, ops.Elementwise) and op.stages[0].entries == (_ARCSINE,):
        beyond_one = outside(-1 - _ROUNDING, 1 + _ROUNDING)
        return _marked(op, [(beyond_one, math.nan, "it gets a value outside -1 to 1")], stand_in=None)
    return None


def _marked(op: Op, cases: list[tuple[Chain, float, str]], stand_in: float | None) -> Split:
    build = Composer(op.node, "domain")
    marks = (
        Mark(build.elementwise(op.inputs[0], *test), level, op.node, f"{what}. {_REMEDY}", stand_in)
        for test, level, what in cases
    )
    return Split(op, tuple(marks))
