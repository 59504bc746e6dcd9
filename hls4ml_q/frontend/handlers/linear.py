"""Ops with weights."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.contraction import matrix_product
from hls4ml_q.frontend.handlers.movement import check_length
from hls4ml_q.frontend.handlers.windows import (
    WINDOW_ATTRIBUTES,
    Span,
    image,
    restore_layout,
    spans,
    time_axis,
    transposed_spans,
    vector_order,
    window,
)
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir import ops
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine


def _dense(context: NodeContext, x: Op, weights: np.ndarray, position: int = 1, depthwise: bool = False) -> Op:
    groups, outputs, inputs = weights.shape
    if x.shape[-1] != groups * inputs:
        raise Unsupported(f"its weights take {groups * inputs} values, but get {x.shape[-1]}. Check the input's shape")
    constant = context.operand(position)
    assert isinstance(constant, Constant)
    fields = {"weights": weights, "weight_bits": constant.exact_bits, "depthwise": depthwise}
    return context.build.make(ops.Dense, [x], (*x.shape[:-1], groups * outputs), **fields)


def _add_bias(context: NodeContext, y: Op, gain: Fraction = Fraction(1), bias_gain: Fraction = Fraction(1)) -> Op:
    bias = np.zeros(()) if context.optional(2) is None else context.constant(2)
    np.broadcast_to(bias, y.shape)
    return context.build.helper("bias").elementwise(y, Palette.of(bias).map(lambda b: Affine(gain, b * bias_gain)))


def _product(context: NodeContext, transposed: tuple[bool, bool]) -> Op:
    build = context.build
    position = int(isinstance(context.operand(0), Op))
    if isinstance(context.operand(position), Op) or math.prod(context.constant(position).shape[:-2]) > 1:
        return matrix_product(context, transposed)
    x, weights = context.tensor(1 - position), context.constant(position)
    extra_axes = (1,) * (weights.ndim - max(len(x.shape), 2))
    matrix = weights.reshape(weights.shape[-2:])
    if transposed[1 - position]:
        x = build.move_axis(x, -1, -2)
    swap = position == 0 and len(x.shape) > 1  # W @ x is (x.T @ W.T).T
    x = build.move_axis(x, -1, -2) if swap else x
    y = _dense(context, x, np.atleast_2d(matrix.T if position != transposed[position] else matrix)[None], position)
    if matrix.ndim == 1:
        return build.reshape(y, y.shape[:-1])
    y = build.move_axis(y, -1, -2) if swap else y
    return build.reshape(y, extra_axes + y.shape)


@converts("MatMul", axes=axis_rules.matmul, weights=(0, 1))
def matmul(context: NodeContext) -> Op:
    """Of any ranks, broadcasting. Either side may be constant, also with a matrix for each element of a batch."""
    return _product(context, (False, False))


@converts("Gemm", attributes="alpha beta transA transB broadcast", axes=axis_rules.gemm, weights=(0, 1))
def gemm(context: NodeContext) -> Op:
    """A or B may be constant, and so may C."""
    y = _product(context, (bool(context.attribute("transA")), bool(context.attribute("transB"))))
    alpha, beta = (Fraction(context.attribute(name, 1)) for name in ("alpha", "beta"))
    if not isinstance(addend := context.operand(2), Op):
        return _add_bias(context, y, alpha, beta)
    build = context.build.helper("sum")
    return build.binary("add", build.elementwise(y, Affine(alpha)), build.elementwise(addend, Affine(beta)))


def _convolve(context: NodeContext, x: Op, taps: list[np.ndarray], weights: np.ndarray) -> Op:
    """`weights` is `[group, output, *kernel, input]`."""
    groups, outputs, *_, inputs = weights.shape
    if groups * inputs != x.shape[-1]:
        raise Unsupported(f"its weights take {groups * inputs} channels, but get {x.shape[-1]}. Check the input")
    depthwise = groups > 1 and outputs == inputs == 1
    windows = window(context, x, taps, None if depthwise else groups)
    weights = weights.transpose(0, 1, *(2 + axis for axis in vector_order(context, len(taps), depthwise)))
    return _dense(context, windows, weights.reshape(groups, outputs, -1), depthwise=depthwise)


def _check_kernel(context: NodeContext, kernel: tuple[int, ...]) -> tuple[int, ...]:
    if tuple(context.attribute("kernel_shape", kernel)) != kernel:
        raise Unsupported(f"its kernel_shape differs from its weights', {kernel}. Export the model again")
    return kernel


@converts(
    "Conv", attributes=f"{WINDOW_ATTRIBUTES} group", axes=axis_rules.first_axis, traits=Trait.WINDOW, weights=(0, 1)
)
def conv(context: NodeContext) -> Op:
    """Of any rank, with any stride, dilation, groups and padding."""
    x, weights = image(context, context.channels_last), context.constant(1)
    weights = weights if context.channels_last else np.moveaxis(weights, 1, -1)
    taps = [span.taps() for span in spans(context, x.shape[1:-1], _check_kernel(context, weights.shape[1:-1]))]
    y = _convolve(context, x, taps, weights.reshape(context.attribute("group", 1), -1, *weights.shape[1:]))
    return restore_layout(context, _add_bias(context, y), context.channels_last)


@converts(
    "ConvTranspose",
    attributes=f"{WINDOW_ATTRIBUTES} group output_padding output_shape",
    axes=axis_rules.first_axis,
    traits=Trait.TRANSPOSED_WINDOW,
    weights=(0, 1),
)
def conv_transpose(context: NodeContext) -> Op:
    """Of any rank, with any stride, dilation, groups and padding."""
    x, weights = image(context, channels_last=False), context.constant(1)
    every = transposed_spans(context, x.shape[1:-1], _check_kernel(context, weights.shape[2:]))
    check_length(math.prod(each.outputs * each.span.kernel for each in every))
    taps = [each.taps() for each in every]
    grouped = np.moveaxis(weights.reshape(context.attribute("group", 1), -1, *weights.shape[1:]), 1, -1)
    if (time := time_axis(context)) is None:
        y = _convolve(context, x, taps, grouped)
    else:
        y = _polyphase(context, x, taps, grouped, time, every[time].span)
    return restore_layout(context, _add_bias(context, y), channels_last=False)


def _polyphase(context: NodeContext, x: Op, taps: list[np.ndarray], weights: np.ndarray, time: int, span: Span) -> Op:
    """Along time, an ordinary causal convolution, with the `stride` results of a sample as channels."""
    lags, phases = np.divmod(np.arange(span.kernel) * span.dilation, span.stride)
    past, spacing = int(lags[-1]), int(np.gcd.reduce(lags))
    sliding = np.arange(span.size - past)[:, None] + np.arange(0, past + 1, spacing)
    by_tap = np.moveaxis(weights, 2 + time, 0)
    by_phase = np.zeros((span.stride, sliding.shape[1], *by_tap.shape[1:]), weights.dtype)
    by_phase[phases, (past - lags) // spacing] = by_tap
    by_phase = np.moveaxis(by_phase, (0, 1), (2, 3 + time))  # [group, output, phase, *kernel, input]
    matrices = by_phase.reshape(len(weights), -1, *by_phase.shape[3:])

    build = context.build.helper("phases")
    y = _convolve(context, x, [*taps[:time], sliding, *taps[time + 1 :]], matrices)
    y = build.move_axis(build.reshape(y, (*y.shape[:-1], y.shape[-1] // span.stride, span.stride)), -1, time + 2)
    return build.reshape(y, (*y.shape[: time + 1], len(sliding) * span.stride, *y.shape[time + 3 :]))
