"""A tensor as its values and its marks, and the logic on the marks' flags."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine

Flag = Op | np.ndarray  # 0 or 1, in the tensor's shape; an array if it never changes
_MOST_MARKS = 4  # beyond them, those of one kind merge


@dataclass(frozen=True, eq=False)
class Mark:
    """Where `flag` is 1, the tensor is `level`: a mask's huge number, an infinity or NaN."""

    flag: Flag
    level: float
    node: str = ""  # at fault if it reaches an op that cannot take it; by default, that op's
    fault: str = ""  # and what has then gone wrong
    stand_in: float | None = None  # what the values hold there, if that is known

    @property
    def varies(self) -> bool:
        return isinstance(self.flag, Op)

    def loses(self, largest: bool) -> bool:
        """Whether every real value beats it in a maximum, or in a minimum."""
        return self.level < 0 if largest else self.level > 0


@dataclass(frozen=True, eq=False)
class Split:
    value: Op
    marks: tuple[Mark, ...] = ()
    is_zero: bool = False  # it is a mask alone
    whole: Op | None = None  # the same tensor as one op, if all its marks are constant

    @property
    def varies(self) -> bool:
        return any(mark.varies for mark in self.marks)


def constant(build: Composer, like: Op, values: np.ndarray | float) -> Op:
    """Lowering folds it into its reader."""
    return build.elementwise(like, Palette.of(np.asarray(values, float)).map(lambda value: Affine(0, value)))


def as_op(build: Composer, flag: Flag, like: Op) -> Op:
    return flag if isinstance(flag, Op) else constant(build, like, flag)


def both(build: Composer, a: Flag, b: Flag) -> Flag:
    if isinstance(a, Op):
        if isinstance(b, Op):
            return build.binary("min", a, b)
        return a if b.all() else build.elementwise(a, Palette.of(b).map(Affine))
    return both(build, b, a) if isinstance(b, Op) else a & b


def negated(build: Composer, flag: Flag) -> Flag:
    return build.elementwise(flag, Affine(-1, 1)) if isinstance(flag, Op) else ~flag


def either(build: Composer, a: Flag, b: Flag) -> Flag:
    if isinstance(a, Op):
        if isinstance(b, Op):
            return build.binary("max", a, b)
        return build.elementwise(a, Palette.of(b).map(lambda on: Affine(1 - on, on))) if b.any() else a
    return either(build, b, a) if isinstance(b, Op) else a | b


def any_of(build: Composer, marks: Sequence[Mark]) -> Flag:
    return reduce(lambda a, b: either(build, a, b), (mark.flag for mark in marks))


def chosen(build: Composer, flag: Flag, then: Op, otherwise: Op) -> Op:
    on = as_op(build, flag, otherwise)
    off = build.elementwise(on, Affine(-1, 1))
    return build.binary("add", build.binary("mul", on, then), build.binary("mul", off, otherwise))


def few(build: Composer, marks: Sequence[Mark]) -> tuple[Mark, ...]:
    """Without those that are never set, and not many."""
    marks = [mark for mark in marks if isinstance(mark.flag, Op) or mark.flag.any()]
    if len(marks) <= _MOST_MARKS:
        return tuple(marks)
    kinds: dict[tuple[bool, ...], list[Mark]] = {}
    for mark in marks:
        kinds.setdefault((mark.level < 0, mark.level > 0, math.isinf(mark.level)), []).append(mark)
    return tuple(replace(same[0], flag=any_of(build, same), stand_in=None) for same in kinds.values())
