"""Masks hide scores from a softmax by adding minus infinity, or a number nearly as low. Neither gets built."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ModelError
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import MINUS_INFINITY, Masked
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Round, peak

_LOW = Fraction(-1000)
_ABSORBING = Fraction(-(10**30))  # a float sum with it has lost the score
_INFINITE = MINUS_INFINITY / 1e50  # even after some scaling
_HUGE_GAIN = 2**40
_VARYING_FLOOR = 2**24  # a mask that varies is kept above minus this
_MOVES = ops.Reshape | ops.Transpose


def build_masks(graph: OpGraph, settings: Settings) -> OpGraph:
    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if not isinstance(op, ops.Softmax) or op.logarithm:
            return None
        rows = np.arange(op.size // np.prod([op.shape[axis] for axis in op.axes]))
        rows = rows.reshape([1 if axis in op.axes else size for axis, size in enumerate(op.shape)])
        return replace(op, inputs=(_masked(op.inputs[0], np.broadcast_to(rows, op.shape)),))

    graph = graph.rewrite(rule)
    computed_with: set[Op] = set()  # as opposed to only moved and compared
    for op in reversed(graph.ops):
        moves = isinstance(op, _MOVES | ops.Gather | ops.Window | ops.Concat)
        compares = isinstance(op, ops.TopK) or getattr(op, "kind", "") == "max"
        if op in computed_with if moves else not compares:
            computed_with.update(op.inputs)
        lines = _lines(op) if type(op) is ops.Elementwise else []
        if op in computed_with and any(min(line.gain, line.bias) <= _INFINITE for line in lines):
            raise ModelError(
                f"node {op.node!r} gives minus infinity, which only a Softmax or a maximum right behind it can take. "
                "Mask with a finite number instead."
            )
    return graph


def _lines(op: ops.Elementwise) -> list[Affine]:
    return [step for stage in op.stages for step in stage.entries if isinstance(step, Affine)]


def _is_line(op: Op) -> bool:
    return type(op) is ops.Elementwise and len(op.stages) == 1 and bool(_lines(op))


def _with_inputs(op: Op, *inputs: Op) -> Op:
    return op if inputs == op.inputs else replace(op, inputs=inputs)


def _masked(op: Op, rows: np.ndarray) -> Op:
    """`rows` numbers the softmax that each score takes part in."""
    if isinstance(op, _MOVES):
        moved = rows.transpose(np.argsort(op.order)) if isinstance(op, ops.Transpose) else rows
        return _with_inputs(op, _masked(op.inputs[0], moved.reshape(op.inputs[0].shape)))
    if isinstance(op, ops.Binary) and op.kind == "add":
        return _with_inputs(op, *(_masked(x, rows) if _is_line(x) else x for x in map(_floored, op.inputs)))
    if not _is_line(op):
        return op
    assert isinstance(op, ops.Elementwise)
    lines, source = op.stages[0], op.inputs[0]
    while _is_line(source) and isinstance(source, ops.Elementwise):  # masks add up, and may be scaled afterwards
        lines, source = Palette.combine(Affine.then, source.stages[0], lines), source.inputs[0]
    shown = np.broadcast_to(lines.array(lambda line: line.bias > _LOW, bool), rows.shape)  # type: ignore[attr-defined]
    below = _masked(source, rows)
    if shown.all():
        return op if below is source else replace(op, inputs=(below,), stages=(lines,))
    hides_from = _LOW if len(np.unique(rows[shown])) > rows.max() else _ABSORBING
    return Composer(op.node, op.role).make(Masked, [below], op.shape, stages=(lines,), hides_from=hides_from)


def _floored(op: Op) -> Op:
    """A mask that varies, such as `(1 - shown) * lowest`, with a lowest value that fixed point holds."""
    if isinstance(op, _MOVES | ops.Gather):
        return _with_inputs(op, _floored(op.inputs[0]))
    if isinstance(op, ops.Elementwise) and _is_line(op) and peak(line.gain for line in _lines(op)) > _HUGE_GAIN:
        signs = Round("from_zero", -1, 1)
        build = Composer(op.node, op.role, "mask, as 0 or -2^24")
        return build.elementwise(op.inputs[0], *op.stages, signs, Affine(_VARYING_FLOOR))
    return op
