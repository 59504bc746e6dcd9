"""Pools: a window, then a reduction over its taps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.windows import WINDOW_ATTRIBUTES, Span, image, restore_layout, spans, window
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Round

_MAX_ATTRIBUTES = f"{WINDOW_ATTRIBUTES} ceil_mode storage_order"


def _pool(context: NodeContext, kind: str, x: Op, taps: Sequence[np.ndarray]) -> Op:
    build, windows = context.build, window(context, x, taps, feeds_sum=kind == "sum")
    pixels, channels = windows.shape[:-1], x.shape[-1]
    by_tap = build.reshape(windows, (*pixels, windows.shape[-1] // channels, channels))
    return build.reshape(build.reduce(kind, by_tap, [len(pixels)]), (*pixels, channels))


def _inside(taps: np.ndarray) -> np.ndarray:
    inside = taps != FILL
    if not inside.any(axis=1).all():
        raise Unsupported("one of its windows lies wholly in the padding. Make the pads smaller than the kernel")
    return inside


@converts("MaxPool", attributes=_MAX_ATTRIBUTES, axes=axis_rules.first_axis, traits=Trait.WINDOW | Trait.MOVE)
@converts("MaxPoolNHWC", attributes=_MAX_ATTRIBUTES, axes=axis_rules.first_axis)
def max_pool(context: NodeContext) -> Op:
    """Of any rank, without the Indices output."""
    channels_last = context.channels_last or context.node.op == "MaxPoolNHWC"
    x, all_taps = image(context, channels_last), []
    for span in spans(context, x.shape[1:-1], context.required("kernel_shape")):
        # A tap in the padding repeats the nearest real one, which cannot change a maximum.
        taps = span.taps(bool(context.attribute("ceil_mode")))
        inside = _inside(taps)
        first = inside.argmax(axis=1, keepdims=True)
        nearest = np.clip(np.arange(span.kernel), first, first + inside.sum(axis=1, keepdims=True) - 1)
        all_taps.append(np.take_along_axis(taps, nearest, axis=1))
    return restore_layout(context, _pool(context, "max", x, all_taps), channels_last)


@converts(
    "AveragePool",
    attributes=f"{WINDOW_ATTRIBUTES} ceil_mode count_include_pad",
    axes=axis_rules.first_axis,
    traits=Trait.WINDOW,
)
def average_pool(context: NodeContext) -> Op:
    """Of any rank. The divisor is exact at the borders too."""
    x, ceil_mode = image(context, context.channels_last), bool(context.attribute("ceil_mode"))
    axes = spans(context, x.shape[1:-1], context.required("kernel_shape"))

    def counted(span: Span) -> np.ndarray:
        if not context.attribute("count_include_pad"):
            return _inside(span.taps(ceil_mode)).sum(axis=1)
        if len(axes) > 2 and span.dilation > 1 and span.outputs(ceil_mode) > span.outputs():
            raise Unsupported("ONNX and its runtime divide its last, dilated windows differently. Set ceil_mode to 0")
        padded = replace(span, size=span.before + span.size + span.after, before=0, after=0)
        return (padded.taps(ceil_mode) != FILL).sum(axis=1)[: span.outputs(ceil_mode)]

    divisors = reduce(np.multiply.outer, map(counted, axes))[..., None]
    sums = _pool(context, "sum", x, [span.taps(ceil_mode) for span in axes])
    y = context.build.elementwise(sums, Palette.of(divisors).map(lambda count: Affine(1 / count)))
    return restore_layout(context, y, context.channels_last)


@converts("GlobalAveragePool", axes=axis_rules.first_axis)
@converts("GlobalMaxPool", axes=axis_rules.first_axis, traits=Trait.MOVE)
def global_pool(context: NodeContext) -> Op:
    x, build = context.tensor(), context.build
    space = [axis - context.channels_last for axis in range(2, len(x.shape))]
    if context.node.op == "GlobalMaxPool":
        return build.reduce("max", x, space)
    return build.elementwise(build.reduce("sum", x, space), Affine(Fraction(1, math.prod(x.shape[a] for a in space))))


@converts("QuantAvgPool2d", attributes="kernel stride ibits obits signed data_layout", axes=axis_rules.first_axis)
def quant_avg_pool(context: NodeContext) -> Op:
    """FINN's pool: a sum of integers, shifted right to `obits`."""
    channels_last = context.option("data_layout", "NCHW", "NHWC") == "NHWC"
    x, kernel = image(context, channels_last), context.required("kernel")
    taps = [Span(size, kernel, context.required("stride"), 1, 0, 0).taps() for size in x.shape[1:-1]]
    sum_bits = ((2 ** context.required("ibits") - 1) * kernel**2).bit_length()
    shift = Affine(Fraction(1, 2 ** max(sum_bits - context.required("obits"), 0)))
    sums = _pool(context, "sum", x, taps)
    y = context.build.helper("shift").elementwise(sums, Round("half_even"), shift, Round("floor"))
    return restore_layout(context, y, channels_last)
