"""The ops in which masked values lose: a softmax, a maximum, a TopK. Where all are masked, the result is too."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.mask_ops import MASK_MARGIN, Hide
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.steps import Affine
from hls4ml_q.passes.marks.pointwise import flags_of
from hls4ml_q.passes.marks.split import Flag, Mark, Split, any_of, as_op, both, few, negated

_NO_SCORE = "all scores of one of its rows are minus infinity, so the model gives NaN. Leave one score unmasked."


def hidden(op: Op, x: Split, flag: Flag, margin: int = 0) -> Op:
    """All marks of `x` lie on one side, and `flag` is set where any of them is."""
    build = Composer(op.node or x.value.node, "mask")
    fields = {"level": _nearest(x.marks).level, "margin": margin, "at_output": isinstance(op, ops.Output)}
    return build.make(Hide, [x.value, as_op(build, flag, x.value)], x.value.shape, **fields)


def _nearest(marks: Sequence[Mark]) -> Mark:
    return replace(min(marks, key=lambda mark: abs(mark.level)), stand_in=None)


def _all_along(build: Composer, flag: Flag, axes: Sequence[int]) -> Flag:
    if isinstance(flag, Op):
        return build.reduce("min", flag, axes)
    return np.asarray(flag.all(tuple(axes), keepdims=True))


def _whole_rows(build: Composer, flag: Flag, op: ops.Softmax) -> Flag:
    rows = _all_along(build, flag, op.axes)
    return build.broadcast(rows, op.shape) if isinstance(rows, Op) else np.broadcast_to(rows, op.shape)


def reduced(op: ops.Reduce, x: Split) -> Split:
    build = flags_of(op)
    flag = any_of(build, x.marks)
    everywhere = replace(_nearest(x.marks), flag=_all_along(build, flag, op.axes))
    return _cleared(replace(op, inputs=(hidden(op, x, flag),)), everywhere)


def _cleared(best: Op, mark: Mark) -> Split:
    """The far values that stood for masks would overflow a type that is sized for the real ones."""
    build = flags_of(best)
    if not (marks := few(build, [mark])):
        return Split(best)
    shown = as_op(build, negated(build, mark.flag), best)
    return Split(Composer(best.node, "shown").binary("mul", best, shown), marks)


def ranked(op: ops.TopK, x: Split) -> Split:
    build = flags_of(op)
    flag = as_op(build, any_of(build, x.marks), x.value)
    best = replace(op, inputs=(hidden(op, x, flag),))
    if op.indices:
        return Split(best)
    masks_last = replace(op, role="mask", inputs=(flag,), largest=False)
    return _cleared(best, replace(_nearest(x.marks), flag=masks_last))


def softmax(op: ops.Softmax, x: Split) -> Split:
    """A float sum with a huge mask has lost the score, so in a row that is wholly masked all are equal."""
    build = flags_of(op)
    flag = any_of(build, x.marks)
    scores = hidden(op, x, flag, MASK_MARGIN)
    infinite = [mark for mark in x.marks if math.isinf(mark.level)]
    if len(infinite) < len(x.marks) > 1:  # in such a row, two masks are lower than one
        for mark in x.marks:
            depth = Affine(-MASK_MARGIN * (len(x.marks) if mark in infinite else 1))
            scores = build.binary("add", scores, build.elementwise(as_op(build, mark.flag, x.value), depth))
    marks = []
    if op.logarithm:
        among_others = negated(build, _whole_rows(build, flag, op))
        marks.append(replace(_nearest(x.marks), flag=both(build, flag, among_others)))
    if infinite:
        marks.append(Mark(_whole_rows(build, any_of(build, infinite), op), math.nan, op.node, _NO_SCORE))
    return Split(replace(op, inputs=(scores,)), few(build, marks))


def has_row_without_a_score(op: ops.Softmax, x: Split) -> bool:
    """For marks that are constant."""
    infinite = [mark for mark in x.marks if mark.level == -math.inf]
    return bool(infinite and np.any(_all_along(flags_of(op), any_of(flags_of(op), infinite), op.axes)))  # type: ignore[arg-type]
