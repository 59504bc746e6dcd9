"""Activations, arithmetic and batch normalization."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.division import integer_quotient
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import MINUS_INFINITY, Power
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import HALF, Affine, Polyline, Product, Smooth, Step

_LEGACY = "consumed_inputs"  # a hint to old runtimes, without meaning
_UNIT = Polyline.clip(0, 1)
_PLAIN: dict[str, Step] = {
    "Relu": Polyline.clip(0, None),
    "Abs": Polyline.leaky(-1),
    "Neg": Affine(-1),
    "HardSwish": Product((), (Affine(Fraction(1, 6), HALF), _UNIT)),
    "Mish": Product((), (Smooth("softplus"), Smooth("tanh"))),
    **{op: Smooth(op.lower()) for op in ("Sigmoid", "Tanh", "Softplus", "Softsign", "Erf", "Exp", "Sin", "Cos")},
}


def float32(context: NodeContext, name: str, default: float) -> Fraction:
    if not math.isfinite(value := float(np.float32(context.attribute(name, default)))):
        raise Unsupported(f"{name} is {value}. It must be a finite number")
    return Fraction(value)


@converts("Sigmoid", attributes=_LEGACY, axes=axis_rules.elementwise, traits=Trait.POINTWISE | Trait.PROBABILITY)
@converts(
    *(op for op in _PLAIN if op != "Sigmoid"), attributes=_LEGACY, axes=axis_rules.elementwise, traits=Trait.POINTWISE
)
def plain_activation(context: NodeContext) -> Op:
    """Exact when a quantizer follows. Abs, Neg and Relu need none."""
    return context.build.elementwise(context.tensor(), _PLAIN[context.node.op])


@converts("LeakyRelu", attributes=f"alpha {_LEGACY}", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def leaky_relu(context: NodeContext) -> Op:
    return context.build.elementwise(context.tensor(), Polyline.leaky(float32(context, "alpha", 0.01)))


@converts("PRelu", attributes=_LEGACY, axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def prelu(context: NodeContext) -> Op:
    """With a constant slope, per tensor, channel or element."""
    x, slope = context.tensor(), context.constant(1)
    if context.opset < 7 and slope.ndim == 1:
        slope = context.spread(slope, 1)
    np.broadcast_to(slope, x.shape)
    return context.build.elementwise(x, Palette.of(slope).map(Polyline.leaky))


@converts("HardSigmoid", attributes=f"alpha beta {_LEGACY}", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def hard_sigmoid(context: NodeContext) -> Op:
    line = Affine(float32(context, "alpha", 0.2), float32(context, "beta", 0.5))
    return context.build.elementwise(context.tensor(), line, _UNIT)


@converts("Elu", attributes=f"alpha {_LEGACY}", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def elu(context: NodeContext) -> Op:
    """Exact when a quantizer follows."""
    return context.build.elementwise(context.tensor(), Smooth("elu", float(float32(context, "alpha", 1))))


@converts("Celu", attributes="alpha", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def celu(context: NodeContext) -> Op:
    """Exact when a quantizer follows."""
    if (alpha := float32(context, "alpha", 1)) <= 0:
        raise Unsupported(f"alpha is {float(alpha):g}. It must be above zero")
    return context.build.elementwise(context.tensor(), Affine(1 / alpha), Smooth("elu"), Affine(alpha))


@converts("Selu", attributes=f"alpha gamma {_LEGACY}", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def selu(context: NodeContext) -> Op:
    """Exact when a quantizer follows."""
    alpha, gamma = float32(context, "alpha", 1.6732632423543772), float32(context, "gamma", 1.0507009873554805)
    return context.build.elementwise(context.tensor(), Smooth("elu", float(alpha)), Affine(gamma))


@converts("Gelu", attributes="approximate", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def gelu(context: NodeContext) -> Op:
    """Both forms. Exact when a quantizer follows."""
    name = "gelu" if context.option("approximate", "none", "tanh") == "none" else "gelu_tanh"
    return context.build.elementwise(context.tensor(), Smooth(name))


@converts("Clip", attributes=f"min max {_LEGACY}", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def clip(context: NodeContext) -> Op:
    """With constant bounds."""
    bounds = [context.optional(position, name) for position, name in ((1, "min"), (2, "max"))]
    low, high = (None if b is None or abs(b.item()) > 1e38 else Fraction(b.item()) for b in bounds)
    return context.build.elementwise(context.tensor(), Polyline.clip(low, high))


# The step that applies a constant `c`, when it is the second operand and when it is the first.
_WITH_CONSTANT: dict[str, tuple[Callable[[Fraction], Step], Callable[[Fraction], Step]]] = {
    "add": (lambda c: Affine(1, c),) * 2,
    "sub": (lambda c: Affine(1, -c), lambda c: Affine(-1, c)),
    "mul": (Affine, Affine),
    "div": (lambda c: Affine(1 / c),) * 2,
    "max": (lambda c: Polyline.clip(c, None),) * 2,
    "min": (lambda c: Polyline.clip(None, c),) * 2,
}


def raised(build: Composer, x: Op, exponent: Fraction) -> Op:
    """A power of a root is one power."""
    if isinstance(x, Power) and x.exponent.denominator > 1 and (x.exponent * exponent).denominator > 1:
        return raised(build, x.inputs[0], x.exponent * exponent)
    return replace(build, approximation="power").make(Power, [x], x.shape, exponent=exponent)


def apply(context: NodeContext, kind: str, a: Op | np.ndarray, b: Op | np.ndarray, role: str = "") -> Op:
    build = context.build.helper(role)
    if kind == "div" and isinstance(b, Op):
        return apply(context, "mul", a, raised(build.helper("reciprocal"), b, Fraction(-1)), role)
    if kind == "div" and isinstance(b, np.ndarray) and not b.all():
        raise Unsupported("it divides by zero. Divide by a nonzero constant")
    if isinstance(a, Op) and isinstance(b, Op):
        return build.binary(kind, a, b)
    x, constant = (a, b) if isinstance(a, Op) else (b, a)
    assert isinstance(x, Op)
    x = build.broadcast(x, np.broadcast_shapes(x.shape, constant.shape))
    if kind == "mul" and isinstance(x, Power) and np.all(constant == 1):  # as in 1 / sqrt(x)
        return x
    return build.elementwise(x, Palette.of(constant).map(_WITH_CONSTANT[kind][not isinstance(a, Op)]))


def operand_of(context: NodeContext, position: int, masks: bool = False) -> Op | np.ndarray:
    """With `masks`, a constant may hold infinities."""
    operand = context.operand(position)
    if (
        masks
        and isinstance(operand, Constant)
        and operand.value.dtype.kind == "f"
        and not np.isnan(operand.value).any()
    ):
        return np.clip(operand.value.astype(float), MINUS_INFINITY, -MINUS_INFINITY)
    return operand if isinstance(operand, Op) else context.constant(position)


@converts(
    "Add",
    "Sub",
    "Mul",
    "Div",
    attributes=f"broadcast axis {_LEGACY}",
    axes=axis_rules.elementwise,
    traits=Trait.POINTWISE | Trait.AFFINE,
)
def arithmetic(context: NodeContext) -> Op:
    """With a constant or another tensor, broadcasting. A division by a tensor of floats is approximate."""
    a, b = (operand_of(context, position, masks=context.node.op in ("Add", "Sub")) for position in (0, 1))
    if context.attribute("broadcast") and (axis := context.attribute("axis")) is not None:
        shape = b.shape + (1,) * (len(a.shape) - context.axis(axis, len(a.shape)) - len(b.shape))
        b = context.build.reshape(b, shape) if isinstance(b, Op) else b.reshape(shape)
    if context.node.op == "Div" and isinstance(b, Op) and (codes := context.integers(0)) and context.integers(1):
        return integer_quotient(context.build, a, b, codes)
    return apply(context, context.node.op.lower(), a, b)


@converts("Sum", "Mean", "Max", "Min", attributes=_LEGACY, axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def variadic(context: NodeContext) -> Op:
    """Of any number of tensors and constants, broadcasting."""
    kind = {"Max": "max", "Min": "min"}.get(context.node.op, "add")
    operands = [operand_of(context, position, masks=True) for position in range(len(context.operands))]
    first, *others = sorted(operands, key=lambda operand: not isinstance(operand, Op))
    assert isinstance(first, Op)
    total = reduce(lambda a, b: apply(context, kind, a, b, "part"), others[:-1], first)
    total = apply(context, kind, total, others[-1]) if others else total
    mean = Affine(Fraction(1, len(context.operands)))
    return context.build.elementwise(total, mean) if context.node.op == "Mean" else total


@converts(
    "BatchNormalization",
    attributes=f"epsilon momentum training_mode is_test spatial {_LEGACY}",
    axes=axis_rules.batch_normalization,
    traits=Trait.POINTWISE | Trait.AFFINE,
)
def batch_normalization(context: NodeContext) -> Op:
    """In inference mode."""
    context.option("training_mode", 0)
    context.option("spatial", 1)
    x, axis = context.tensor(), -1 if context.channels_last else 1
    gamma, beta, mean, variance = (context.spread(context.constant(i).astype(float), axis) for i in range(1, 5))
    epsilon = float(float32(context, "epsilon", 1e-5))
    if (variance + epsilon <= 0).any():
        raise Unsupported("a variance plus epsilon is zero or negative. Check the training, and export again")
    parameters = {"gamma": gamma, "beta": beta, "mean": mean, "variance": variance, "epsilon": epsilon}
    return context.build.make(ops.BatchNorm, [x], x.shape, **parameters)
