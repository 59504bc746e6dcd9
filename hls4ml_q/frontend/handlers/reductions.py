"""Ops that look along whole axes."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.elementwise import raised
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.exponentials import log_sum_exp
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.steps import HALF, Affine, Polyline, Round, Smooth

_KINDS = ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
_LONGEST_MATRIX = 64  # of a CumSum; the work and the memory of one matrix grow with the square of its length
_BLOCK_SIZES = (*range(16, 33), *range(15, 7, -1))  # the first that divides the length needs no padding


def _dropping(context: NodeContext, y: Op, axes: list[int]) -> Op:
    if context.attribute("keepdims", 1):
        return y
    return context.build.reshape(y, [size for axis, size in enumerate(y.shape) if axis not in axes])


def product(context: NodeContext, x: Op, axes: list[int]) -> Op:
    """Over `axes`, which stay with size 1. One half of the factors meets the other, until one is left."""
    build = context.build.helper("factors")
    for axis in axes:
        while (count := x.shape[axis]) > 1:
            first, second = np.append(np.arange(count), [FILL] * (count % 2)).astype(int).reshape(2, -1)
            x = build.binary("mul", *(build.gather(x, {axis: half}, Fraction(1)) for half in (first, second)))
            if (codes := context.integers(0)) and codes.width < 64:
                x = build.helper("wrap").elementwise(x, Round("to_zero", codes.low, codes.high, overflow="wrap"))
    return x


def _reduced(context: NodeContext, kind: str, x: Op, axes: list[int]) -> Op:
    build = context.build
    match kind:
        case "Prod":
            return product(context, x, axes)
        case "LogSumExp":
            return log_sum_exp(build, x, axes)
        case "L1":
            return build.reduce("sum", build.helper("abs").elementwise(x, Polyline.leaky(-1)), axes)
        case "SumSquare":
            return build.reduce("sum", build.helper("square").binary("mul", x, x), axes)
        case "L2":
            return raised(build.helper("root"), _reduced(context, "SumSquare", x, axes), HALF)
        case "Mean" | "LogSum":
            y = build.reduce("sum", x, axes)
            return build.elementwise(y, Affine(Fraction(y.size, x.size)) if kind == "Mean" else Smooth("log"))
    return build.reduce(kind.lower(), x, axes)


@converts(
    *(f"Reduce{kind}" for kind in _KINDS), attributes="axes keepdims noop_with_empty_axes", axes=axis_rules.reduction
)
def reduce(context: NodeContext) -> Op:
    """Over any axes."""
    x, given = context.tensor(), context.optional(1, "axes")
    every = () if context.attribute("noop_with_empty_axes") else range(len(x.shape))
    axes = [context.axis(axis) for axis in (every if given is None else given.ravel())]
    return _dropping(context, _reduced(context, context.node.op.removeprefix("Reduce"), x, axes), axes)


@converts("CumSum", attributes="exclusive reverse", axes=axis_rules.running_sum)
def running_sum(context: NodeContext) -> Op:
    """As a matrix of ones and zeros. A long axis is summed in blocks."""
    build, axis = context.build, context.axis(context.constant(1).item())
    x = build.move_axis(context.tensor(), axis, -1)
    y = prefix_sums(build, x, bool(context.option("exclusive", 0, 1)), bool(context.attribute("reverse")))
    return build.move_axis(y, -1, axis)


def prefix_sums(build: Composer, x: Op, exclusive: bool, reverse: bool) -> Op:
    """Along the last axis. To the sums within each block come the totals of the blocks before it."""
    *outer, length = x.shape
    if length <= _LONGEST_MATRIX:
        ones = np.tri(length, k=-int(exclusive), dtype=np.int8)
        return build.make(ops.Dense, [x], x.shape, weights=(ones.T if reverse else ones)[None], weight_bits=2)

    block = next((size for size in _BLOCK_SIZES if length % size == 0), _BLOCK_SIZES[0])
    count, last = math.ceil(length / block), len(outer)
    padded = build.helper("pad").gather(x, {last: np.append(np.arange(length), [FILL] * (-length % block)).astype(int)})
    blocks = build.helper("blocks").reshape(padded, (*outer, count, block))
    within = prefix_sums(build.helper("block"), blocks, exclusive, reverse)
    carry = build.helper("carry")
    totals = carry.reshape(build.helper("totals").reduce("sum", blocks, [last + 1]), (*outer, count))
    earlier = carry.reshape(prefix_sums(carry, totals, True, reverse), (*outer, count, 1))
    y = build.reshape(build.binary("add", within, earlier), (*outer, count * block))
    return build.helper("crop").gather(y, {last: np.arange(length)})


@converts("Softmax", "LogSoftmax", attributes="axis", axes=axis_rules.softmax, traits=Trait.PROBABILITY)
def softmax(context: NodeContext) -> Op:
    """Within 2^-8 of the true value, and never reversing two classes. `Skip` drops it."""
    x = context.tensor()
    axis = context.axis(context.attribute("axis", -1 if context.opset >= 13 else 1))
    axes = (axis,) if context.opset >= 13 else tuple(range(axis, len(x.shape)))
    return context.build.make(ops.Softmax, [x], x.shape, axes=axes, logarithm=context.node.op == "LogSoftmax")


def _best(context: NodeContext, x: Op, axis: int, k: int, largest: bool, role: str = "") -> Op:
    shape = (*x.shape[:axis], k, *x.shape[axis + 1 :])
    return context.build.helper(role).make(ops.TopK, [x], shape, axis=axis, largest=largest, indices=not role)


@converts("TopK", attributes="axis k largest sorted", axes=axis_rules.along_the_last_axis, traits=Trait.RANKING)
def top_k(context: NodeContext) -> list[Op]:
    """Values and indices, always sorted. The lowest index wins a tie."""
    x, axis = context.tensor(), context.axis(context.attribute("axis", -1))
    k, largest = int(context.constant(1, "k").item()), bool(context.attribute("largest", 1))
    if not 1 <= k <= x.shape[axis]:
        raise Unsupported(f"it asks for the top {k} of {x.shape[axis]}. Ask for 1 to {x.shape[axis]}")
    return [_best(context, x, axis, k, largest, role) for role in ("values", "")]


@converts("ArgMax", "ArgMin", attributes="axis keepdims select_last_index", axes=axis_rules.best, traits=Trait.RANKING)
def arg_best(context: NodeContext) -> Op:
    """The lowest index wins a tie, or with `select_last_index` the highest."""
    x, axis, build = context.tensor(), context.axis(context.attribute("axis", 0)), context.build
    if last := context.attribute("select_last_index"):
        x = build.helper("reverse").gather(x, {axis: np.arange(x.shape[axis])[::-1]})
    y = _best(context, x, axis, 1, context.node.op == "ArgMax")
    return _dropping(context, build.elementwise(y, Affine(-1, x.shape[axis] - 1)) if last else y, [axis])
