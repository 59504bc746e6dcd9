"""What convolutions and pools share: their attributes, and the way into and out of channels-last images."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hls4ml_q.frontend.loading import MAX_TENSOR_SIZE
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.geometry import FILL, Axis, Geometry, Sliding
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.recurrent_ops import Delays, EarlierSamples

WINDOW_ATTRIBUTES = "kernel_shape strides dilations pads auto_pad"

MAX_WINDOWS_SIZE = 2**31 - 1  # elements of all windows of a frame, which the kernels count in an int


@dataclass(frozen=True)
class Span:
    """A window along one axis."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def outputs(self, ceil_mode: bool = False) -> int:
        room = self.size + self.before + self.after - self.extent
        count = (room + (self.stride - 1) * ceil_mode) // self.stride + 1
        if ceil_mode and (count - 1) * self.stride >= self.size + self.before:
            count -= 1  # no window starts in the padding at the end
        if count < 1:
            raise Unsupported(f"its window of {self.extent} is larger than the padded input. Use a larger input")
        if count * self.kernel > MAX_TENSOR_SIZE:
            raise Unsupported(f"its windows are past the limit of {MAX_TENSOR_SIZE:,} elements. Use a smaller model")
        return count

    def taps(self, ceil_mode: bool = False) -> np.ndarray:
        return Sliding(self.stride, self.dilation, self.before).taps(self.size, self.outputs(ceil_mode), self.kernel)


@dataclass(frozen=True)
class TransposedSpan:
    """One axis of a transposed convolution. Of all the results that its inputs reach, it keeps a stretch."""

    span: Span
    cropped: int  # in front
    outputs: int

    @property
    def surplus(self) -> int:
        """The results after that stretch. It is negative if the stretch ends in places that no input reaches."""
        return self.span.stride * (self.span.size - 1) + self.span.extent - self.cropped - self.outputs

    def taps(self) -> np.ndarray:
        span = self.span
        reached = np.arange(self.outputs)[:, None] + self.cropped - np.arange(span.kernel) * span.dilation
        place, between = np.divmod(reached, span.stride)
        return np.where((between == 0) & (place >= 0) & (place < span.size), place, FILL)


def image(context: NodeContext, channels_last: bool) -> Op:
    """The first input as `(batch, *space, channels)`."""
    x = context.tensor()
    if len(x.shape) < 3:
        raise Unsupported(f"its input has the shape {x.shape}. Give it a batch, channels, and an axis to slide along")
    return x if channels_last else context.build.move_axis(x, 1, -1)


def restore_layout(context: NodeContext, y: Op, channels_last: bool) -> Op:
    return y if channels_last else context.build.move_axis(y, -1, 1)


def split_padding(total: int, auto_pad: str) -> tuple[int, int]:
    """SAME_UPPER puts the odd element at the end."""
    return (total // 2, total - total // 2) if auto_pad == "SAME_UPPER" else (total - total // 2, total // 2)


def spans(context: NodeContext, space: Sequence[int], kernel: Sequence[int]) -> list[Span]:
    rank = len(space)
    strides, dilations = (context.attribute(name) or [1] * rank for name in ("strides", "dilations"))
    pads = context.attribute("pads") or [0] * 2 * rank
    auto_pad = context.option("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    if {len(kernel), len(strides), len(dilations), len(pads) / 2} != {rank} or min(*kernel, *strides, *dilations) < 1:
        raise Unsupported(f"its kernel, strides, dilations or pads do not fit {rank} axes. Export the model again")
    result = []
    for axis, (size, taps, stride, dilation) in enumerate(zip(space, kernel, strides, dilations)):
        padding = (0, 0) if auto_pad == "VALID" else (pads[axis], pads[axis + rank])
        if auto_pad.startswith("SAME"):
            needed = (math.ceil(size / stride) - 1) * stride + (taps - 1) * dilation + 1
            padding = split_padding(max(needed - size, 0), auto_pad)
        result.append(Span(size, taps, stride, dilation, *padding))
    return result


def transposed_spans(context: NodeContext, space: Sequence[int], kernel: Sequence[int]) -> list[TransposedSpan]:
    auto_pad = context.attribute("auto_pad", "NOTSET")
    extras = context.attribute("output_padding") or [0] * len(kernel)
    wanted = (context.attribute("output_shape") or [None] * len(kernel))[-len(kernel) :]
    result = []
    for span, extra, size in zip(spans(context, space, kernel), extras, wanted, strict=True):
        full = span.stride * (span.size - 1) + span.extent + extra
        if size is None and auto_pad.startswith("SAME"):
            size = min(span.size * span.stride, full)
        if size is None:
            result.append(TransposedSpan(span, span.before, full - span.before - span.after))
        else:
            result.append(TransposedSpan(span, split_padding(max(full - size, 0), auto_pad)[0], size))
    return result


def time_axis(context: NodeContext) -> int | None:
    """The axis of space on which the window reaches back into earlier frames."""
    x = context.tensor()
    return x.axis - (1 if context.channels_last else 2) if isinstance(x, EarlierSamples) else None


def vector_order(context: NodeContext, rank: int, by_channel: bool) -> list[int]:
    """The axes of a window's vector, slowest first: those of the taps, and `rank` for the channels.

    Taps that are gathered first end up next to the channels. Those in time follow them, unless it is `by_channel`.
    """
    time = time_axis(context)
    others = [axis for axis in range(rank) if axis != time]
    last = [rank] if time is None else [time, rank] if by_channel else [rank, time]
    return [*others[-2:], *others[:-2][::-1], *last]


def window(
    context: NodeContext, x: Op, taps: Sequence[np.ndarray], groups: int | None = None, feeds_sum: bool = True
) -> Op:
    """`(batch, *outputs, vectors)`, given the taps along each axis of space.

    Each of `groups` has a vector. Without any, the channels stay apart, and are the last axis of one vector.
    """
    build, time = context.build, time_axis(context)
    if time is None:
        return _sliding(build, x, taps, groups or 1, feeds_sum)
    delayed = _delayed(context, time, taps[time], by_channel=groups is None)
    y = _sliding(build, delayed, [*taps[:time], *taps[time + 1 :]], groups or 1, feeds_sum) if taps[1:] else delayed
    return build.move_axis(build.reshape(y, (1, *y.shape)), 1, time + 1)


def _delayed(context: NodeContext, time: int, taps: np.ndarray, by_channel: bool) -> Op:
    """`(outputs in time, *other space, taps and channels)`, from the samples of the frame alone."""
    build, padded, count = context.build.helper("past"), context.tensor(), taps.shape[1]
    assert isinstance(padded, EarlierSamples)
    x = padded.inputs[0] if context.channels_last else build.move_axis(padded.inputs[0], 1, -1)
    if x.shape[0] > 1:
        raise Unsupported(f"it has {x.shape[0]} signals on its first axis. With Continuous, export it for one")
    x = build.move_axis(x, time + 1, 1)
    steps, *space, channels = x.shape[1:]
    y = build.make(Delays, [x], (*x.shape, count), dilation=int(taps[0, 1] - taps[0, 0]))
    y = build.gather(y, {1: taps[:, -1] - (padded.shape[padded.axis] - steps)})
    return build.reshape(build.move_axis(y, -1, -2) if by_channel else y, (len(taps), *space, channels * count))


def _sliding(build: Composer, x: Op, taps: Sequence[np.ndarray], groups: int, feeds_sum: bool) -> Op:
    """A kernel slides along two axes. Each axis before those is gathered on its own, and its taps join the channels."""
    if len(taps) <= 2:
        return _planar(build, x, taps, groups, feeds_sum)
    batch, depth, *space, channels = x.shape
    planes = build.reshape(x, (batch, depth, math.prod(space), channels))
    y = _planar(build, planes, [taps[0], np.arange(math.prod(space))[:, None]], groups, feeds_sum)
    y = _sliding(build, build.reshape(y, (batch * len(taps[0]), *space, y.shape[-1])), taps[1:], groups, feeds_sum)
    return build.reshape(y, (batch, len(taps[0]), *y.shape[1:]))


def _planar(build: Composer, x: Op, taps: Sequence[np.ndarray], groups: int, feeds_sum: bool) -> Op:
    batch, *space, channels = x.shape
    height, rows = (space[0], taps[0]) if len(space) == 2 else (1, np.zeros((1, 1), int))
    stacked = np.concatenate([np.where(rows == FILL, FILL, rows + sample * height) for sample in range(batch)])
    geometry = Geometry(Axis(batch * height, stacked), Axis(space[-1], taps[-1]), channels)
    shape = (batch, *(len(axis) for axis in taps), geometry.taps * channels)
    if math.prod(shape) > MAX_WINDOWS_SIZE:
        raise Unsupported(f"its windows are past the limit of {MAX_WINDOWS_SIZE:,} elements. Use a smaller model")
    if (geometry.taps == 1 or groups == 1) and geometry.is_identity:
        return build.reshape(x, shape)
    fields = {"geometry": geometry, "groups": groups, "feeds_sum": feeds_sum}
    return build.helper("window").make(ops.Window, [x], shape, **fields)


@converts("EarlierSamples", attributes="axis count")
def earlier_samples(context: NodeContext) -> Op:
    """`Continuous` inserts this delay line in place of a window's causal padding."""
    if not context.continuous:
        raise Unsupported("only the compiler adds this op. Pad with zeros, and set Continuous")
    x, axis = context.tensor(), context.required("axis")
    shape = [size + context.required("count") * (place == axis) for place, size in enumerate(x.shape)]
    return context.build.make(EarlierSamples, [x], shape, axis=axis)
