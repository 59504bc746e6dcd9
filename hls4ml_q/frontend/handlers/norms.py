"""Norms whose statistics come from the data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.elementwise import apply, float32, operand_of, raised
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.steps import HALF, Affine, Polyline

_ABSOLUTE = Polyline.leaky(-1)


def _normalized(context: NodeContext, x: Op, axes: Sequence[int], centred: bool = True) -> tuple[Op, Op, Op]:
    """The result without its scale and bias, the mean, and one over the standard deviation."""
    build, share = context.build, Fraction(1, math.prod(x.shape[axis] for axis in axes))
    if (epsilon := float32(context, "epsilon", 1e-5)) < 0:
        raise Unsupported("its epsilon is negative. Export the model again")
    mean = build.helper("mean").elementwise(build.helper("mean").reduce("sum", x, axes), Affine(share))
    x = build.helper("centre").binary("sub", x, mean) if centred else x
    total = build.helper("variance").reduce("sum", build.helper("square").binary("mul", x, x), axes)
    variance = build.helper("variance").elementwise(total, Affine(share, epsilon))
    factor = replace(raised(build.helper("root"), variance, -HALF), approximation="norm")
    return build.binary("mul", x, factor), mean, factor


def _scaled(context: NodeContext, y: Op, parameters: Sequence[Op | np.ndarray]) -> Op:
    for kind, parameter in zip(("mul", "add"), parameters):
        if np.broadcast_shapes(parameter.shape, y.shape) != y.shape:
            raise Unsupported(f"its parameters {parameter.shape} do not fit its input {y.shape}. Check the shapes")
        y = apply(context, kind, y, parameter, "scale" if kind == "mul" else "bias")
    return y


@converts(
    "LayerNormalization", "RMSNormalization", attributes="axis epsilon stash_type", axes=axis_rules.layer_normalization
)
def layer_norm(context: NodeContext) -> list[Op]:
    """Approximate. The scale and bias need not be constants."""
    x, first = context.tensor(), context.axis(context.attribute("axis", -1))
    y, mean, factor = _normalized(context, x, range(first, len(x.shape)), context.node.op == "LayerNormalization")
    parameters = [operand_of(context, position) for position in (1, 2) if context.operand(position) is not None]
    return [_scaled(context, y, parameters), mean, factor]


@converts(
    "GroupNormalization",
    "InstanceNormalization",
    attributes="num_groups epsilon stash_type consumed_inputs",
    axes=axis_rules.first_axis,
)
def group_norm(context: NodeContext) -> Op:
    """Approximate."""
    x, build = context.tensor(), context.build
    batch, channels, *image = x.shape
    groups = context.required("num_groups") if context.node.op == "GroupNormalization" else channels
    if groups < 1 or channels % groups:
        raise Unsupported(f"its {groups} groups do not divide its {channels} channels. Check the input's shape")
    grouped = build.reshape(x, (batch, groups, channels // groups, *image))
    y = build.reshape(_normalized(context, grouped, range(2, len(grouped.shape)))[0], x.shape)
    parameters = [context.constant(position) for position in (1, 2)]  # before opset 21, one for each group
    by_channel = [each.repeat(channels // groups) if each.size == groups else each for each in parameters]
    return _scaled(context, y, [context.spread(each, 1) for each in by_channel])


@converts("LpNormalization", attributes="axis p", axes=axis_rules.along_the_last_axis)
def unit_vectors(context: NodeContext) -> Op:
    """Approximate. A vector of zeros gives zeros."""
    x, build, order = context.tensor(), context.build, context.option("p", 2, 1)
    sizes = build.helper("square").binary("mul", x, x) if order == 2 else build.helper("abs").elementwise(x, _ABSOLUTE)
    total = build.helper("sum").reduce("sum", sizes, [context.axis(context.attribute("axis", -1))])
    factor = replace(raised(build.helper("root"), total, Fraction(-1, order)), approximation="norm", in_domain=True)  # type: ignore[call-arg]
    return build.binary("mul", x, factor)
