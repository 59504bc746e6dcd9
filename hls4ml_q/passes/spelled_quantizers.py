"""Quantizers that an exporter spelled out in arithmetic, as Keras does with HGQ2's, become quantizers again.

No sequence of nodes is matched. Sums are multiplied out, element by element, and what is left is recognised.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from typing import Any, TypeGuard

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import IDENTITY, Affine, Polyline, Round, Step

_Lines = Palette[Affine]
_Sum = dict[Op, _Lines]  # the sum of a line of each op

_FLOOR = Round("floor")


def _is_affine(stages: Sequence[Palette[Any]]) -> bool:
    return all(isinstance(step, Affine) for stage in stages for step in stage.entries)


def _composed(*stages: Palette[Any]) -> _Lines:
    return Palette.combine(lambda *lines: reduce(Affine.then, lines), Palette.uniform(IDENTITY), *stages)


def _line_of(op: Op) -> tuple[Op, _Lines]:
    """The earliest op of which this one is a line."""
    stages: list[Palette[Step]] = []
    while isinstance(op, ops.Elementwise) and _is_affine(op.stages) and not op.approximation:
        stages, op = [*op.stages, *stages], op.inputs[0]
    return op, _composed(*stages)


def _is_sum(op: Op) -> TypeGuard[ops.Binary]:
    return isinstance(op, ops.Binary) and op.kind in ("add", "sub") and {each.shape for each in op.inputs} == {op.shape}


def _multiplied_out(op: Op, outer: _Lines, depth: int = 2) -> _Sum:
    op, lines = _line_of(op)
    if not (depth and _is_sum(op)):
        return {op: _composed(lines, outer)}
    outer = _composed(lines, outer)
    sign = 1 if op.kind == "add" else -1
    terms = _multiplied_out(op.inputs[0], outer, depth - 1)
    for source, line in _multiplied_out(op.inputs[1], outer.map(lambda a: Affine(sign * a.gain)), depth - 1).items():
        if source in terms:
            line = Palette.combine(lambda a, b: Affine(a.gain + b.gain, a.bias + b.bias), terms[source], line)
        terms[source] = line
    return terms


def _is_plain_rounding(op: Op) -> TypeGuard[ops.Elementwise]:
    if not (isinstance(op, ops.Elementwise) and len(op.stages) == 1 and op.stages[0].is_uniform):
        return False
    (step,) = op.stages[0].entries
    return isinstance(step, Round) and step == Round(step.mode) and not op.approximation


def _unread(graph: OpGraph) -> dict[Op, np.ndarray]:
    """The elements that, after elementwise ops only, are multiplied by zero. Ops that have none are left out."""
    unread: dict[Op, Any] = {}
    for op in reversed(graph.ops):
        own = unread.get(op, np.False_) if isinstance(op, ops.Elementwise) or _is_sum(op) else np.False_
        for stage in op.stages if isinstance(op, ops.Elementwise) else ():
            own = own | stage.array(lambda step: isinstance(step, Affine) and step.gain == 0, bool)
        for source in op.inputs:
            unread[source] = unread.get(source, np.True_) & own
    return {op: mask for op, mask in unread.items() if mask.any()}


def _remainder(whole: Affine, inner: Affine, outer: Affine) -> tuple[int, int, Affine] | None:
    """`whole(u) + outer(floor(inner(u)))` as a line of the integer `u`, wrapped to a range: its ends, and the line."""
    if inner.gain <= 0 or whole.gain + outer.gain * inner.gain != 0:
        return None
    span, bias = 1 / Fraction(inner.gain), whole.bias + outer.bias
    if inner.gain == int(inner.gain):  # there are no bits to keep
        return 0, 0, Affine(0, bias + outer.gain * math.floor(inner.bias))
    if span.denominator > 1 or span.numerator.bit_count() > 1:
        return None
    low = -math.floor(inner.bias * span)
    return low, low + span.numerator - 1, Affine(whole.gain, bias)


def _wrapping(mode: str, remainder: tuple[int, int, Affine]) -> Round:
    return Round(mode, remainder[0], remainder[1], overflow="wrap")


def _as_wrap(op: Op, terms: _Sum) -> Op | None:
    for codes, quotient in (terms, reversed(terms)):
        if not (_is_plain_rounding(codes) and _is_plain_rounding(quotient)) or quotient.stages[0].entries != (_FLOOR,):
            continue
        source, inner = _line_of(quotient.inputs[0])
        found = Palette.combine(_remainder, terms[codes], inner, terms[quotient])
        if source is codes and None not in found.entries:
            rounding: Any = codes.stages[0].entries[0]
            wraps: Palette[Any] = found
            stages = wraps.map(partial(_wrapping, rounding.mode)), wraps.map(lambda w: w[2])
            return Composer(op.node, op.role).elementwise(codes.inputs[0], *stages)
    return None


def _simplified_sum(op: Op, unread: np.ndarray) -> Op | None:
    """Terms that cancel go, as in a straight-through estimator. `x - m * floor(x / m)` wraps."""
    terms = _multiplied_out(op, Palette.uniform(IDENTITY))
    idle = [source for source, lines in terms.items() if (unread | lines.array(lambda a: a.gain == 0, bool)).all()]
    if len(idle) == len(terms):
        return None
    for source in idle:
        constant, kept = terms.pop(source), next(each for each in terms if each not in idle)
        terms[kept] = Palette.combine(lambda a, b: Affine(a.gain, a.bias + b.bias), terms[kept], constant)
    if len(terms) == 2:
        return _as_wrap(op, terms)
    if len(terms) > 1 or not idle:
        return None
    ((source, lines),) = terms.items()
    return source if lines.entries == (IDENTITY,) else Composer(op.node, op.role).elementwise(source, lines)


def _saturating(op: ops.Elementwise) -> Op | None:
    """Clipping and then rounding is rounding to clipped codes."""
    clipped, lines = _line_of(op.inputs[0])
    if not (isinstance(clipped, ops.Elementwise) and len(clipped.stages) == 1) or clipped.approximation:
        return None
    rounding: Any = op.stages[0].entries[0]

    def bounded(clip: Step, line: Affine) -> Round | None:
        if not (isinstance(clip, Polyline) and len(clip.knots) == 2 and clip == Polyline.clip(*clip.knots)):
            return None
        low, high = sorted(rounding.exact(line.exact(end)) for end in clip.knots)
        return Round(rounding.mode, low, high)

    roundings: Palette[Any] = Palette.combine(bounded, clipped.stages[0], lines)
    return None if None in roundings.entries else replace(op, inputs=clipped.inputs, stages=(lines, roundings))


def recognise_quantizers(graph: OpGraph, settings: Settings) -> OpGraph:
    if not any(map(_is_plain_rounding, graph.ops)):
        return graph
    unread, originals = _unread(graph), iter(graph.ops)

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        original = next(originals)
        if _is_sum(op):
            return _simplified_sum(op, unread.get(original, np.zeros((), bool)))
        return _saturating(op) if _is_plain_rounding(op) else None

    # Unread elements may change, so their tensors are no longer the source graph's.
    graph = replace(graph, tensors={name: at for name, at in graph.tensors.items() if at.op not in unread}).rewrite(
        rule
    )
    remaining = set(graph.ops)
    return replace(graph, tensors={name: at for name, at in graph.tensors.items() if at.op in remaining})


def align_wraps(graph: OpGraph, settings: Settings) -> OpGraph:
    """A layer wraps all its codes at one width. So narrower ones move up to that width, and their scale down."""

    def aligned(stage: Palette[Any]) -> tuple[Palette[Any], ...]:
        first = stage.entries[0]
        if stage.is_uniform or not (isinstance(first, Round) and first.overflow == "wrap"):
            return (stage,)
        span = max(each.high - each.low + 1 for each in stage.entries)

        def up(each: Any) -> Affine:
            factor = span // (each.high - each.low + 1)
            return Affine(factor, -factor * each.low)

        unbounded = stage.map(lambda each: Round(each.mode, zero=each.zero))
        wrap = Palette.uniform(Round("floor", 0, span - 1, overflow="wrap"))
        return unbounded, stage.map(up), wrap, stage.map(lambda each: up(each).inverse())

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if not isinstance(op, ops.Elementwise):
            return None
        stages = tuple(part for stage in op.stages for part in aligned(stage))
        return replace(op, stages=stages) if len(stages) > len(op.stages) else None

    return graph.rewrite(rule)
