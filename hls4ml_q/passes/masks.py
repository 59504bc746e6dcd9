"""Masks hide values with minus infinity, or a number nearly as low. Neither gets built."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ModelError
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import Masked
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import POSITIVE
from hls4ml_q.ir.graph import with_inputs
from hls4ml_q.ir.mask_ops import GIANT
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Polyline, Round, peak
from hls4ml_q.passes.marks import Mark, Split, carry_marks
from hls4ml_q.passes.marks.pointwise import INFINITE, level_of, moved
from hls4ml_q.passes.marks.split import constant
from hls4ml_q.passes.marks.walk import is_line
from hls4ml_q.passes.mask_inputs import mask_inputs, with_masks

_LOW = Fraction(-1000)
_ABSORBING = Fraction(-(10**30))  # a float sum with it has lost the score
_NEVER = Affine(0)
_MOVES = ops.Reshape | ops.Transpose


def build_masks(graph: OpGraph, settings: Settings) -> OpGraph:
    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if not isinstance(op, ops.Softmax) or op.logarithm:
            return None
        rows = np.arange(op.size // np.prod([op.shape[axis] for axis in op.axes]))
        rows = rows.reshape([1 if axis in op.axes else size for axis, size in enumerate(op.shape)])
        return replace(op, inputs=(_masked(op.inputs[0], np.broadcast_to(rows, op.shape)),))

    ports = mask_inputs(graph, settings)
    graph = carry_marks(
        graph, lambda op: with_masks(op) if op in ports else _masks_in(op), outputs_take_them=True
    ).rewrite(rule)
    computed_with: set[Op] = set()  # as opposed to only moved and compared
    for op in reversed(graph.ops):
        moves = isinstance(op, _MOVES | ops.Gather | ops.Window | ops.Concat)
        compares = isinstance(op, ops.TopK) or getattr(op, "kind", "") == "max"
        if op in computed_with if moves else not compares:
            computed_with.update(op.inputs)
        lines = _lines(op) if type(op) is ops.Elementwise else []
        if op in computed_with and any(min(line.gain, line.bias) <= -INFINITE for line in lines):
            raise ModelError(
                f"node {op.node!r} gives minus infinity, which only a Softmax or a maximum right behind it can take. "
                "Mask with a finite number instead."
            )
    return graph


def _lines(op: ops.Elementwise) -> list[Affine]:
    return [step for stage in op.stages for step in stage.entries if isinstance(step, Affine)]


def _masked(op: Op, rows: np.ndarray) -> Op:
    """`rows` numbers the softmax that each score takes part in."""
    if isinstance(op, _MOVES):
        moved = rows.transpose(np.argsort(op.order)) if isinstance(op, ops.Transpose) else rows
        return with_inputs(op, [_masked(op.inputs[0], moved.reshape(op.inputs[0].shape))])
    if isinstance(op, ops.Binary) and op.kind == "add":
        return with_inputs(op, [_masked(x, rows) if is_line(x) else x for x in op.inputs])
    if not is_line(op):
        return op
    assert isinstance(op, ops.Elementwise)
    lines, source = op.stages[0], op.inputs[0]
    while is_line(source) and isinstance(source, ops.Elementwise):  # masks add up, and may be scaled afterwards
        lines, source = Palette.combine(Affine.then, source.stages[0], lines), source.inputs[0]
    shown = np.broadcast_to(lines.array(lambda line: line.bias > _LOW, bool), rows.shape)  # type: ignore[attr-defined]
    below = _masked(source, rows)
    if shown.all():
        return op if below is source else replace(op, inputs=(below,), stages=(lines,))
    hides_from = _LOW if len(np.unique(rows[shown])) > rows.max() else _ABSORBING
    return Composer(op.node, op.role).make(Masked, [below], op.shape, stages=(lines,), hides_from=hides_from)


def _masks_in(op: Op) -> Split | None:
    """A line with a huge bias masks its element, and one with a huge gain, as in `(1 - shown) * lowest`, may do so."""
    if type(op) is ops.Elementwise and len(op.stages) == 1 and isinstance(op.stages[0].entries[0], Polyline):
        return _limited_to_a_mask(op)
    if not isinstance(op, ops.Elementwise) or not is_line(op):
        return moved(op, Split(op.inputs[0])) if abs(getattr(op, "fill", 0)) >= GIANT else None
    if all(peak([line.gain, line.bias]) < GIANT for line in _lines(op)):
        # The other side of a Where whose one side is a mask alone.
        return Split(op, is_zero=True) if _lines(op) == [Affine(0)] else None
    build, (x,), parts = Composer(op.node, "mask"), op.inputs, op.stages[0].map(_parts_of)
    marks = [
        Mark(np.broadcast_to(parts.array(lambda part, level=level: part.level == level, bool), op.shape), level)  # type: ignore[misc]
        for level in sorted({part.level for part in parts.entries} - {0})
    ]
    if steepest := max(part.steepness for part in parts.entries):
        signs = build.elementwise(x, parts.map(lambda part: part.side), Round("from_zero", -1, 1))
        marks += [Mark(build.elementwise(signs, Affine(side), POSITIVE), side * steepest) for side in (-1, 1)]
    values = parts.map(lambda part: part.rest)
    return Split(replace(op, stages=(values,)), tuple(marks), is_zero=values.entries == (Affine(0),))


def _limited_to_a_mask(op: ops.Elementwise) -> Split | None:
    """The minimum of a tensor and a constant mask."""
    levels = op.stages[0].map(lambda limit: level_of(limit.exact(0)))
    if not (masks := [level for level in levels.entries if abs(level) >= GIANT]):
        return None
    build, (x,) = Composer(op.node, "mask"), op.inputs
    marks = tuple(Mark(constant(build, x, levels.array(level.__eq__, bool)), level) for level in masks)
    limits = op.stages[0].map(lambda limit: Polyline.clip(0, 0) if peak([limit.exact(0)]) >= GIANT else limit)
    return Split(replace(op, stages=(limits,)), marks)


@dataclass(frozen=True)
class _Parts:
    """Of one line."""

    rest: Affine  # its values where it does not mask
    level: float = 0  # of a mask that is always on
    steepness: float = 0  # the magnitude of one that varies
    side: Affine = _NEVER  # has that one's sign, and is 0 where it is off


def _parts_of(line: Any) -> _Parts:
    if abs(line.gain) >= GIANT:
        sign = 1 if line.gain > 0 else -1
        for off in (0, 1):
            if abs(line.exact(off)) < GIANT:
                return _Parts(Affine(0, line.exact(off)), 0, level_of(abs(line.gain)), Affine(sign, -sign * off))
    return _Parts(_NEVER, level_of(line.bias)) if abs(line.bias) >= GIANT else _Parts(line)
