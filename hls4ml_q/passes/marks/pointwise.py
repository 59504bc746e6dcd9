"""What becomes of marks in the ops that move elements or work on each by itself."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import MINUS_INFINITY
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import POSITIVE, ZERO, below
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.mask_ops import GIANT, NonFinite
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.steps import Affine, Quantizer, Smooth, Step
from hls4ml_q.passes.marks.split import Flag, Mark, Split, any_of, as_op, both, chosen, constant, few
from hls4ml_q.passes.precisions import forced_type

INFINITE = -MINUS_INFINITY / 1e50  # what stands for infinity is above this, even after some scaling
_ALIKE = 2.0**-60


def level_of(value: float | Fraction) -> float:
    return math.copysign(math.inf, value) if abs(float(value)) >= INFINITE else float(value)


def flags_of(op: Op) -> Composer:
    return Composer(op.node, "mask")


def moved(op: Op, x: Split) -> Split:
    """`op` is a Reshape, a Transpose, a Gather or a Window."""
    fill = getattr(op, "fill", 0)
    of_flags = replace(op, fill=Fraction(0)) if fill else op  # type: ignore[call-arg]

    def move(flag: Flag) -> Flag:
        return replace(of_flags, role="mask", inputs=(flag,)) if isinstance(flag, Op) else of_flags.evaluate(flag) > 0

    marks = [replace(mark, flag=move(mark.flag)) for mark in x.marks]
    if abs(fill) >= GIANT:
        marks.append(Mark(op.evaluate(np.zeros(op.inputs[0].shape)) != 0, level_of(fill)))
        op, fill = of_flags, 0
    return Split(replace(op, inputs=(x.value,)), tuple(marks), x.is_zero and not fill)


def joined(op: ops.Concat, a: Split, b: Split) -> Split:
    build, start = flags_of(op), 0
    marks: list[Mark] = []
    for part in (a, b):
        places = np.arange(op.shape[op.axis]) - start
        start += (length := part.value.shape[op.axis])
        padding = {op.axis: np.where((places >= 0) & (places < length), places, FILL)}
        marks += moved(build.gather(part.value, padding), part).marks
    return Split(replace(op, inputs=(a.value, b.value)), few(build, marks))


def takes(op: ops.Elementwise, mark: Mark) -> bool:
    """Whether the op's steps say what becomes of this mark."""

    def is_defined(step: Step) -> bool:
        if isinstance(step, Smooth):
            return not step.is_periodic and step.name not in ("log", "power")
        return not (isinstance(step, Quantizer) and math.isnan(mark.level))

    return bool(forced_type(op)) or all(is_defined(stage.entries[0]) for stage in op.stages)


def mapped(op: ops.Elementwise, x: Split, y: Split) -> Split:
    """`y` is `op` of the values. A mark that it turns into an ordinary number, as exp does, goes into them."""
    build, value, is_zero, marks = flags_of(op), y.value, y.is_zero, list(y.marks)
    for mark in x.marks:
        results, stand_ins = _at(op, mark.level), None if mark.stand_in is None else _at(op, mark.stand_in)
        stand_in = float(stand_ins.flat[0]) if stand_ins is not None and np.ptp(stand_ins) == 0 else None
        for places in (results <= -GIANT, results >= GIANT, np.isnan(results)):
            if places.any():
                level = level_of(results[places][np.abs(results[places]).argmin()])
                marks.append(replace(mark, flag=both(build, mark.flag, places), level=level, stand_in=stand_in))
        ordinary = np.abs(results) < GIANT
        if stand_ins is not None:
            ordinary &= np.abs(results - stand_ins) > _ALIKE
        if ordinary.any():
            then = constant(build, value, np.where(ordinary, results, 0))
            value, is_zero = chosen(build, both(build, mark.flag, ordinary), then, value), False
    return Split(value, few(build, marks), is_zero)


def _at(op: ops.Elementwise, level: float) -> np.ndarray:
    """Where a constant takes its input's place, even NaN is gone. A cast to a `Precision` keeps every mark."""
    if forced_type(op) and not abs(level) < GIANT:
        return np.full(op.shape, level)
    with np.errstate(all="ignore"):
        results = op.evaluate(np.full(op.shape, np.clip(level, MINUS_INFINITY, -MINUS_INFINITY)))
        if math.isnan(level) and isinstance(op.stages[0].entries[0], Affine):
            replaced = op.stages[0].array(lambda line: line.gain == 0, bool)  # type: ignore[attr-defined]
            return np.where(replaced, op.evaluate(np.zeros(op.shape)), results)
    return results


def tested(op: NonFinite, x: Split) -> Split:
    """The values can have marks that only a later pass finds."""
    build, rest = flags_of(op), replace(op, inputs=(x.value,))
    if found := [mark for mark in x.marks if np.isclose(mark.level, op.levels, equal_nan=True).any()]:
        return Split(Composer(op.node).binary("max", as_op(build, any_of(build, found), x.value), rest))
    return Split(rest)


def summed(op: ops.Binary, a: Split, b: Split) -> Split:
    sign = -1 if op.kind == "sub" else 1
    marks = [replace(mark, level=s * mark.level, stand_in=None) for s, x in ((1, a), (sign, b)) for mark in x.marks]
    if b.is_zero or (a.is_zero and sign > 0):
        kept = a if b.is_zero else b
        return Split(kept.value, few(flags_of(op), marks), kept.is_zero)
    return Split(replace(op, inputs=(a.value, b.value)), few(flags_of(op), marks))


def is_choice(op: Op) -> bool:
    """Whether it is one side of a Where: the condition times the tensor that it then picks."""
    return isinstance(op, ops.Binary) and op.kind == "mul" and op.role in ("then", "else")


def multiplied(op: ops.Binary, a: Split, b: Split) -> Split:
    build = flags_of(op)
    if is_choice(op):
        marks = [*a.marks, *(replace(mark, flag=both(build, mark.flag, a.value)) for mark in b.marks)]
    else:
        marks = [each for x, other in ((a, b), (b, a)) for mark in x.marks for each in _times(build, mark, other.value)]
    marks = [replace(mark, stand_in=None) for mark in marks]
    return Split(replace(op, inputs=(a.value, b.value)), few(build, marks), a.is_zero or b.is_zero)


def _times(build: Composer, mark: Mark, factor: Op) -> Iterator[Mark]:
    if math.isnan(mark.level):
        yield mark
        return
    cases = [((POSITIVE,), mark.level), (below(0), -mark.level)]
    if math.isinf(mark.level):
        cases.append((ZERO, math.nan))
    for test, level in cases:
        yield replace(mark, flag=both(build, mark.flag, build.elementwise(factor, *test)), level=level)


def compared(op: ops.Binary, a: Split, b: Split) -> Split:
    """The maximum or the minimum. Where one side loses for sure, it takes the other's value."""
    build, largest, values, losers, marks = flags_of(op), op.kind == "max", [], [], []
    for x, other in ((a, b), (b, a)):
        losing = [mark for mark in x.marks if mark.loses(largest)]
        marks += [replace(mark, stand_in=None) for mark in x.marks if mark not in losing]
        if losing:
            losers.append(replace(losing[0], flag=any_of(build, losing), stand_in=None))
        values.append(chosen(build, losers[-1].flag, other.value, x.value) if losing else x.value)
    if len(losers) == 2:
        marks.append(replace(losers[0], flag=both(build, losers[0].flag, losers[1].flag)))
    return Split(replace(op, inputs=tuple(values)), few(build, marks))
