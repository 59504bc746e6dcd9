"""The rarer functions of one number, and the gated activations."""

from __future__ import annotations

import math
from fractions import Fraction

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.elementwise import apply, float32, operand_of, raised
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.conditions import above, below
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.steps import HALF, Affine, Chain, Polyline, Product, Smooth

_CHAINS: dict[str, Chain] = {
    "Asin": (Smooth("asin"),),
    "Acos": (Smooth("asin"), Affine(-1, Fraction(math.pi / 2))),
    "Atan": (Smooth("atan"),),
    "Asinh": (Smooth("asinh"),),
}


@converts(*_CHAINS, axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def one_curve(context: NodeContext) -> Op:
    """Exact when a quantizer follows."""
    return context.build.elementwise(context.tensor(), *_CHAINS[context.node.op])


@converts("Sinh", "Cosh", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def hyperbolic(context: NodeContext) -> Op:
    """From two exponentials."""
    x, build = context.tensor(), context.build
    rising = build.helper("rising").elementwise(x, Smooth("exp"), Affine(HALF))
    falling = build.helper("falling").elementwise(x, Affine(-1), Smooth("exp"), Affine(HALF))
    return build.binary("sub" if context.node.op == "Sinh" else "add", rising, falling)


@converts("Tan", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def tangent(context: NodeContext) -> Op:
    """As a sine over a cosine."""
    sine, cosine = (context.build.helper(name).elementwise(context.tensor(), Smooth(name)) for name in ("sin", "cos"))
    return apply(context, "div", sine, cosine)


@converts("Atanh", "Acosh", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def area_function(context: NodeContext) -> Op:
    """From logarithms."""
    x, build = context.tensor(), context.build
    if context.node.op == "Atanh":
        a, b = (build.helper("log").elementwise(x, Affine(sign, 1), Smooth("log"), Affine(HALF)) for sign in (1, -1))
        return build.binary("sub", a, b)
    square = build.helper("square").binary("mul", x, x)
    root = raised(build.helper("root"), build.helper("square").elementwise(square, Affine(1, -1)), HALF)
    return build.elementwise(build.helper("sum").binary("add", x, root), Smooth("log"))


@converts("Shrink", attributes="lambd bias", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def shrink(context: NodeContext) -> Op:
    x, build = context.tensor(), context.build
    limit, bias = float32(context, "lambd", 0.5), float32(context, "bias", 0)
    if limit < 0:
        raise Unsupported(f"lambd is {float(limit):g}. It must be zero or more")
    knots, lines = (-limit, limit), (Affine(1, limit), Affine(0), Affine(1, -limit))
    soft = build.elementwise(x, Polyline(knots, lines))
    if bias == limit:
        return soft
    jump = build.helper("jump")
    side = jump.binary("sub", jump.elementwise(x, *above(limit)), jump.elementwise(x, *below(-limit)))
    return build.binary("add", soft, jump.elementwise(side, Affine(limit - bias)))


@converts("Swish", "SwiGLU", attributes="alpha", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def swish(context: NodeContext) -> Op:
    """Swish is exact when a quantizer follows."""
    return _gated(context, Product((), (Affine(float32(context, "alpha", 1)), Smooth("sigmoid"))))


@converts("GeGLU", attributes="approximate", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def gated_gelu(context: NodeContext) -> Op:
    return _gated(context, Smooth("gelu" if context.option("approximate", "none", "tanh") == "none" else "gelu_tanh"))


def _gated(context: NodeContext, activation: Product | Smooth) -> Op:
    """The activation of the first input, times the second if there is one."""
    if context.operand(1) is None:
        return context.build.elementwise(context.tensor(), activation)
    gate = context.build.helper("gate").elementwise(context.tensor(), activation)
    return apply(context, "mul", gate, operand_of(context, 1))
