"""Remainders, shifts and bitwise logic."""

from __future__ import annotations

from fractions import Fraction
from functools import reduce

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.division import integer_quotient
from hls4ml_q.frontend.handlers.elementwise import apply, operand_of
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import below
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Round
from hls4ml_q.ir.types import IntType


def _integer_type(context: NodeContext) -> IntType:
    if (codes := context.integers(0)) is None:
        raise Unsupported(f"its input has the type {context.dtype(0)}. Cast it to an integer type")
    return codes


def _tensor_against(context: NodeContext, x: Op, constant: np.ndarray) -> Op:
    return context.build.broadcast(x, np.broadcast_shapes(x.shape, constant.shape))


def _wrapping(codes: IntType) -> Round:
    return Round("floor", codes.low, codes.high, overflow="wrap")


@converts("Mod", attributes="fmod", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def remainder(context: NodeContext) -> Op:
    """Exactly, by a constant, or of integers by a tensor."""
    a, b, truncates = operand_of(context, 0), operand_of(context, 1), bool(context.attribute("fmod"))
    if isinstance(b, Op):
        return _remainder_by_tensor(context, a, b, truncates)
    if not b.all():
        raise Unsupported("it divides by zero. Divide by a nonzero constant")
    x, divisors = _tensor_against(context, context.tensor(), b), Palette.of(b).map(Affine)
    rounding = Round("to_zero" if truncates else "floor")
    multiple = context.build.helper("multiple").elementwise(x, divisors.map(Affine.inverse), rounding, divisors)
    return context.build.binary("sub", x, multiple)


def _remainder_by_tensor(context: NodeContext, a: Op | np.ndarray, b: Op, truncates: bool) -> Op:
    if (codes := context.integers(0)) is None:
        raise Unsupported("it divides floats by a tensor, which cannot be exact. Use a constant divisor, or integers")
    part = context.build.helper("part")
    multiple = part.binary("mul", integer_quotient(context.build.helper("quotient"), a, b, codes), b)
    if truncates or not codes.signed:
        return apply(context, "sub", a, multiple)
    rest = apply(context, "sub", a, multiple, "truncated")
    opposed = part.elementwise(part.binary("mul", rest, part.elementwise(b, Round("from_zero", -1, 1))), *below(0))
    return context.build.binary("add", rest, part.binary("mul", opposed, b))


@converts("BitShift", attributes="direction", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def shift(context: NodeContext) -> Op:
    """By constant amounts."""
    codes, amounts = _integer_type(context), context.constant(1)
    sign = 1 if context.option("direction", "LEFT", "RIGHT") == "LEFT" else -1
    bits = np.where((amounts < 0) | (amounts > codes.width), codes.width, amounts)
    gains = Palette.of(bits).map(lambda count: Affine(Fraction(2) ** (sign * int(count))))
    return context.build.elementwise(_tensor_against(context, context.tensor(), amounts), gains, _wrapping(codes))


@converts("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def bitwise(context: NodeContext) -> Op:
    """With a constant or another tensor, broadcasting."""
    codes, build = _integer_type(context), context.build
    if context.node.op == "BitwiseNot":
        return build.elementwise(context.tensor(), Affine(-1, codes.low + codes.high))
    a, b = sorted((operand_of(context, 0), operand_of(context, 1)), key=lambda x: not isinstance(x, Op))
    assert isinstance(a, Op)
    part = build.helper("bit")
    if isinstance(b, Op):
        terms = [_shared_bit(part, a, b, place) for place in range(codes.width)]
    else:
        terms = _masked_fields(part, _tensor_against(context, a, b), b, codes)
    common = reduce(lambda total, term: part.binary("add", total, term), terms)
    if context.node.op != "BitwiseAnd":  # a sum counts the bits that both have twice
        surplus = part.elementwise(common, Affine(1 if context.node.op == "BitwiseOr" else 2))
        common = part.binary("sub", apply(context, "add", a, b, "sum"), surplus)
    return build.elementwise(common, _wrapping(codes))


def _field(build: Composer, x: Op, first: int, stop: int) -> Op:
    """The bits of `x` from `first` up to `stop`, as an unsigned number."""
    return build.elementwise(x, Affine(Fraction(1, 2**first)), _wrapping(IntType.of_width(stop - first, False)))


def _shared_bit(build: Composer, a: Op, b: Op, place: int) -> Op:
    both = build.binary("min", _field(build, a, place, place + 1), _field(build, b, place, place + 1))
    return build.elementwise(both, Affine(2**place))


def _masked_fields(build: Composer, x: Op, masks: np.ndarray, codes: IntType) -> list[Op]:
    """Terms that sum to `x & masks`. Neighbouring bits that every mask treats alike are one field."""
    bits = [(masks >> masks.dtype.type(place)) & 1 for place in range(codes.width)]
    starts = [place for place in range(codes.width) if place == 0 or (bits[place] != bits[place - 1]).any()]
    fields = [(first, stop) for first, stop in zip(starts, [*starts[1:], codes.width]) if bits[first].any()]
    terms = []
    for first, stop in fields or [(0, 1)]:
        weights = Palette.of(bits[first] * 2.0**first).map(Affine)
        terms.append(build.elementwise(_field(build, x, first, stop), weights))
    return terms
