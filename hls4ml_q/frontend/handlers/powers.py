"""Powers, roots and logarithms."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.elementwise import operand_of, raised
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import HALF, Affine, Round, Smooth
from hls4ml_q.ir.types import IntType

_WIDEST_POWER = 4  # of an exponent whose results fit 126 bits for any argument
_MOST_FACTORS = 64


@converts("Sqrt", "Reciprocal", attributes="consumed_inputs", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def root(context: NodeContext) -> Op:
    """Exact when a quantizer follows. A value outside its domain is an error at run time."""
    return raised(context.build, context.tensor(), HALF if context.node.op == "Sqrt" else Fraction(-1))


@converts("Log", attributes="consumed_inputs", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def logarithm(context: NodeContext) -> Op:
    """Exact when a quantizer follows. A value outside its domain is an error at run time."""
    return context.build.elementwise(context.tensor(), Smooth("log"))


@converts("Pow", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def power(context: NodeContext) -> Op:
    """With constant exponents, or a constant base above zero. Integer powers are products; others are like Sqrt."""
    build, base, exponent = context.build, operand_of(context, 0), operand_of(context, 1)
    shape = np.broadcast_shapes(base.shape, exponent.shape)
    if isinstance(exponent, Op):
        if isinstance(base, Op) or (base <= 0).any():
            raise Unsupported("its exponent varies, so its base must be a constant above zero. Use Exp(y * Log(x))")
        gains = Palette.of(np.log(base.astype(float))).map(Affine)
        return _whole_if_typed(context, build.elementwise(build.broadcast(exponent, shape), gains, Smooth("exp")))
    x, counts = build.broadcast(context.tensor(), shape), (exponent % 1 == 0) & (exponent >= 0)
    if np.ptp(exponent) == 0 and not (counts.all() and context.integers(0)):
        return _one_power(build, x, Fraction(exponent.flat[0].item()))
    if counts.all() and exponent.max() <= _MOST_FACTORS:
        return _factor_by_factor(build, x, exponent, context.integers(0))
    logarithms = build.helper("log").elementwise(x, Smooth("log"))
    return build.elementwise(logarithms, Palette.of(exponent).map(Affine), Smooth("exp"))


def _whole_if_typed(context: NodeContext, y: Op) -> Op:
    """A power of whole numbers is one, and must not be truncated from just below it."""
    return context.build.helper("whole").elementwise(y, Round("half_even")) if context.integers(0) else y


def _one_power(build: Composer, x: Op, exponent: Fraction) -> Op:
    part, whole = build.helper("part"), exponent.denominator == 1
    if exponent in (0, 1):
        return x if exponent else build.elementwise(x, Affine(0, 1))
    if abs(exponent) <= _WIDEST_POWER and not (whole and exponent > 0):
        return raised(build, x, exponent)
    if whole and exponent % 2:
        rest = Fraction(1 if exponent > 0 else -1)
        return build.binary("mul", _one_power(part, x, exponent - rest), _one_power(part, x, rest))
    half = _one_power(part, x, exponent / 2)
    return build.binary("mul", half, half)


def _factor_by_factor(build: Composer, x: Op, counts: np.ndarray, codes: IntType | None) -> Op:
    """Each element takes `x` as a factor `counts` times, and then ones. Integers wrap, so they stay narrow."""
    part = build.helper("part")
    factors = [
        part.elementwise(x, Palette.of(counts > done).map(lambda takes: Affine(takes, 1 - takes)))
        for done in range(max(int(counts.max()), 1))
    ]
    y = factors.pop()
    while factors:
        y = (part if factors[1:] else build).binary("mul", y, factors.pop())
        if codes and factors:
            y = build.helper("wrap").elementwise(y, Round("to_zero", codes.low, codes.high, overflow="wrap"))
    return y
