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
    image,
    restore_layout,
    spans,
    split_padding,
    vector_order,
    window,
)
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir import ops
from hls4ml_q.ir.geometry import FILL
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
    y = _dense(context, windows, weights.reshape(groups, outputs, -1), depthwise=depthwise)
    return restore_layout(context, _add_bias(context, y), context.channels_last)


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
    return _convolve(context, x, taps, weights.reshape(context.attribute("group", 1), -1, *weights.shape[1:]))


@converts(
    "ConvTranspose",
    attributes=f"{WINDOW_ATTRIBUTES} group output_padding output_shape",
    axes=axis_rules.first_axis,
    weights=(0, 1),
)
def conv_transpose(context: NodeContext) -> Op:
    """Of any rank, with any stride, dilation, groups and padding."""
    x, weights = image(context, channels_last=False), context.constant(1)
    kernel, auto_pad = _check_kernel(context, weights.shape[2:]), context.attribute("auto_pad", "NOTSET")
    extras = context.attribute("output_padding") or [0] * len(kernel)
    wanted = (context.attribute("output_shape") or [None] * len(kernel))[-len(kernel) :]
    taps: list[np.ndarray] = []
    for span, extra, size in zip(spans(context, x.shape[1:-1], kernel), extras, wanted, strict=True):
        full = span.stride * (span.size - 1) + span.extent + extra
        size = min(span.size * span.stride, full) if size is None and auto_pad.startswith("SAME") else size
        before = span.before if size is None else split_padding(max(full - size, 0), auto_pad)[0]
        size = full - span.before - span.after if size is None else size
        check_length(size * span.kernel * math.prod(axis.size for axis in taps))
        outputs = np.arange(size)
        place, between = np.divmod(outputs[:, None] + before - np.arange(span.kernel) * span.dilation, span.stride)
        taps.append(np.where((between == 0) & (place >= 0) & (place < span.size), place, FILL))
    grouped = weights.reshape(context.attribute("group", 1), -1, *weights.shape[1:])
    return _convolve(context, x, taps, np.moveaxis(grouped, 1, -1))
