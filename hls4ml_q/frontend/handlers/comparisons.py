"""Comparisons, logic, and the choices that follow them. HGQ2 spells saturation so."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.elementwise import apply, float32, operand_of
from hls4ml_q.frontend.registry import NodeContext, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir import ops
from hls4ml_q.ir.conditions import NONNEGATIVE, NONZERO
from hls4ml_q.ir.mask_ops import NonFinite
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Polyline, Round


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Beyond(ops.Elementwise):
    """1 where its input is above the bound, or with `side` -1 below it. Else 0."""

    bound: np.ndarray
    side: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Limited(_Beyond):
    """Its input, or the bound where it is beyond that."""


def _beyond(context: NodeContext, x: Op, bound: np.ndarray, side: int) -> Op:
    x = context.build.broadcast(x, np.broadcast_shapes(x.shape, bound.shape))
    sign = side if context.node.op.endswith("OrEqual") else -side  # x > c is: not c - x >= 0
    stages = (Palette.of(bound).map(lambda c: Affine(sign, -sign * c)), Palette.uniform(NONNEGATIVE))
    opposite = (Palette.uniform(Affine(-1, 1)),) * (sign != side)
    return context.build.make(_Beyond, [x], x.shape, stages=(*stages, *opposite), bound=bound, side=side)


def _tensor_and_constant(context: NodeContext) -> tuple[Op, np.ndarray]:
    """Which compare as the node's inputs do. Of two tensors, that is their difference and zero."""
    a, b = operand_of(context, 0), operand_of(context, 1)
    if isinstance(a, Op):
        return (context.build.helper("difference").binary("sub", a, b), np.zeros(())) if isinstance(b, Op) else (a, b)
    return context.tensor(1), a


@converts("Greater", "GreaterOrEqual", "Less", "LessOrEqual", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def compare(context: NodeContext) -> Op:
    """With a constant or another tensor, broadcasting. The result is 0 or 1."""
    side = 1 if context.node.op.startswith("Greater") == isinstance(context.operand(0), Op) else -1
    return _beyond(context, *_tensor_and_constant(context), side)


@converts("Equal", "Xor", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def equal(context: NodeContext) -> Op:
    """With a constant or another tensor, broadcasting. The result is 0 or 1."""
    x, value = _tensor_and_constant(context)
    x = context.build.broadcast(x, np.broadcast_shapes(x.shape, value.shape))
    result = Affine(-1, 1) if context.node.op == "Equal" else Affine()
    return context.build.elementwise(x, Palette.of(value).map(lambda c: Affine(1, -c)), *NONZERO, result)


@converts("And", "Or", "Not", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def logic(context: NodeContext) -> Op:
    if context.node.op == "Not":
        return context.build.elementwise(context.tensor(), Affine(-1, 1))
    return apply(context, "min" if context.node.op == "And" else "max", operand_of(context, 0), operand_of(context, 1))


@converts("IsNaN", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
@converts("IsInf", attributes="detect_negative detect_positive", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def non_finite(context: NodeContext) -> Op:
    """They detect masks, divisions by zero and wholly masked softmax rows. The model's inputs must be finite."""
    x, levels = context.tensor(), [math.nan]
    if context.node.op == "IsInf":
        sides = {"detect_negative": -math.inf, "detect_positive": math.inf}
        levels = [level for name, level in sides.items() if context.attribute(name, 1)]
    return context.build.make(NonFinite, [x], x.shape, levels=tuple(levels))


@converts("Trilu", attributes="upper", axes=axis_rules.matrices)
def triangle(context: NodeContext) -> Op:
    """With a constant diagonal."""
    x, diagonal = context.tensor(), 0 if context.operand(1) is None else int(context.constant(1).item())
    rows, columns = x.shape[-2:]
    above = np.arange(columns) - np.arange(rows)[:, None]
    kept = above >= diagonal if context.attribute("upper", 1) else above <= diagonal
    return context.build.elementwise(x, Palette.of(kept).map(Affine))


@converts("ThresholdedRelu", attributes="alpha", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def thresholded_relu(context: NodeContext) -> Op:
    x, build = context.tensor(), context.build
    above = build.helper("test").elementwise(x, Affine(1, -float32(context, "alpha", 1)), Round("ceil", 0, 1))
    return build.binary("mul", x, above)


@converts("Where", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def where(context: NodeContext) -> Op:
    """With a constant condition, such as a mask, or a computed one. It is exact."""
    if isinstance(context.operand(0), Op):
        return _select(context)
    build, chosen = context.build, context.constant(0).astype(bool)
    sides = [(operand_of(context, 1, masks=True), chosen), (operand_of(context, 2, masks=True), ~chosen)]
    shape = np.broadcast_shapes(chosen.shape, *(x.shape for x, _ in sides))
    (x, kept), (other, _) = sorted(sides, key=lambda side: not isinstance(side[0], Op))
    assert isinstance(x, Op)
    if isinstance(other, Op):
        a, b = (
            build.helper("part").elementwise(build.broadcast(each, shape), Palette.of(own).map(Affine))
            for each, own in ((x, kept), (other, ~kept))
        )
        return build.binary("add", a, b)
    lines = Palette.combine(Affine, Palette.of(kept), Palette.of(np.where(kept, 0, other)))
    return build.elementwise(build.broadcast(x, shape), lines)


def _select(context: NodeContext) -> Op:
    condition, (chosen, other) = context.tensor(), (operand_of(context, position, masks=True) for position in (1, 2))
    if limited := _as_limit(context, condition, chosen, other):
        return limited
    unless = context.build.helper("not").elementwise(condition, Affine(-1, 1))
    parts = apply(context, "mul", condition, chosen, "then"), apply(context, "mul", unless, other, "else")
    return context.build.binary("add", *parts)


def _as_limit(context: NodeContext, test: Op, chosen: Op | np.ndarray, other: Op | np.ndarray) -> Op | None:
    if type(test) is not _Beyond or isinstance(chosen, Op) or not isinstance(other, Op):
        return None
    (x,), build = test.inputs, context.build
    if np.broadcast_shapes(x.shape, chosen.shape) != x.shape or (chosen != test.bound).any():
        return None
    bounds = Palette.of(test.bound)
    if other is x:
        limits = bounds.map(lambda c: Polyline.clip(*(None, c)[:: test.side]))
        return build.make(_Limited, [x], x.shape, stages=(limits,), bound=test.bound, side=test.side)
    if not (isinstance(other, _Limited) and other.inputs[0] is x and other.side == -test.side):
        return None
    earlier = Palette.of(other.bound)
    clips = Palette.combine(lambda a, b: Polyline.clip(*(a, b)[:: test.side]), earlier, bounds)
    # Where the bounds cross, as those of a width below zero do, the result is the one or the other.
    gaps = Palette.combine(lambda a, b: max((a - b) * test.side, 0), earlier, bounds)
    if gaps.entries == (0,):
        return build.elementwise(x, clips)
    lift = gaps.map(lambda gap: Affine(-gap, gap) if test.side > 0 else Affine(gap))
    return build.binary(
        "add", build.helper("clip").elementwise(x, clips), build.helper("crossed").elementwise(test, lift)
    )
