"""Fourier transforms, as a mixed-radix FFT by decimation in frequency.

A stage is a set of small matrices, one for each butterfly of a sub-transform, with the twiddle factors and the window
multiplied in. A short transform has one stage, which is the plain DFT matrix.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.windows import Span, window
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.geometry import FILL, divisors
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.recurrent_ops import Delays, EarlierSamples
from hls4ml_q.ir.signal_ops import Butterflies
from hls4ml_q.ir.steps import Affine

MAX_LENGTH = 2**16
_MAX_WEIGHTS = 2**24  # of a stage
_TWIDDLE_BITS = 18  # the narrow port of a DSP multiplier
# What a further stage costs, counted in stored weights: its control and multipliers, and the buffer before it.
_STAGE_COST, _BUFFER_COST_PER_POINT = 8192, 4


@dataclass(frozen=True)
class _Transform:
    length: int
    window: np.ndarray  # a factor for each point that is given; the points behind those are zero
    bins: int  # the first so many results are wanted
    inverse: bool = False
    real_result: bool = False


@cache
def _plan(length: int, points: int, is_real: bool) -> tuple[float, tuple[int, ...]]:
    """The cost and the radices of the cheapest stages for sub-transforms of `length`, which have `points` in all.

    The cost counts the stored weights and the multiplications alike.
    """
    options = []
    for radix in divisors(length)[1:] or [1]:
        rest, results = length // radix, radix // 2 + 1 if is_real else radix
        weights = length * results * (2 if is_real else 4)
        cost, radices = float(weights + weights * points // length), [radix]
        if rest > 1:
            later_cost, later = _plan(rest, points // radix * results, False)
            cost += later_cost + _STAGE_COST + _BUFFER_COST_PER_POINT * points
            radices += later
        options.append((cost if weights <= _MAX_WEIGHTS else math.inf, tuple(radices)))
    return min(options)


def _butterflies(length: int, radix: int, results: int, inverse: bool) -> np.ndarray:
    """Complex `[butterfly, result, input]`. Input `a` of butterfly `b` is the point `a * length / radix + b`."""
    points = np.arange(length).reshape(radix, -1).T
    turns = points[:, None, :] * np.arange(results)[:, None] % length / length
    return np.exp((2j if inverse else -2j) * np.pi * turns)


def _stage(build: Composer, x: Op, factors: np.ndarray, real_result: bool) -> Op:
    """From `(transforms, butterflies, inputs, parts)` to `(transforms, butterflies, results, parts)`."""
    transforms, butterflies, inputs, parts = x.shape
    blocks = np.array([[factors.real, -factors.imag], [factors.imag, factors.real]])[: 2 - real_result, :parts]
    weights = blocks.transpose(2, 3, 0, 4, 1).reshape(butterflies, -1, inputs * parts)
    step = 2.0 ** (math.ceil(math.log2(np.abs(weights).max() or 1)) + 2 - _TWIDDLE_BITS)  # a factor of 1 stays exact
    rounded = np.rint(weights / step) * step
    is_exact = np.abs(rounded - weights).max() < step * 1e-9
    if not is_exact:
        build = replace(build, approximation=f"twiddle factors rounded to {_TWIDDLE_BITS} bits")
    vectors, shape = build.reshape(x, (transforms, x.size // transforms)), (transforms, butterflies * weights.shape[1])
    y = build.make(ops.Dense if is_exact else Butterflies, [vectors], shape, weights=rounded, weight_bits=_TWIDDLE_BITS)
    return build.reshape(y, (transforms, butterflies, factors.shape[1], len(blocks)))


def _transformed(build: Composer, x: Op, transform: _Transform) -> Op:
    """From `(transforms, points, 1 or 2)` to `(transforms, bins, 2)`, or `(transforms, bins, 1)` for a real result."""
    (count, given, parts), length = x.shape, transform.length
    if not 1 <= length <= MAX_LENGTH or math.isinf((plan := _plan(length, length, parts == 1))[0]):
        raise Unsupported(f"it has {length:,} points. Use 1 to {MAX_LENGTH:,}, with small prime factors")
    radices, rest = plan[1], length // plan[1][0]
    # The first stage leaves out the inputs that are zero in all its butterflies.
    padded = math.ceil(given / rest) * rest
    x = build.helper("pad").gather(x, {1: np.append(np.arange(given), [FILL] * (padded - given)).astype(int)})
    gains = np.pad(transform.window, (0, padded - given)).reshape(-1, rest).T[:, None, :]
    order, stride = np.zeros(1, int), 1  # the bin at which each sub-transform starts, and that between its results
    for number, radix in enumerate(radices):
        is_last, sublength = number == len(radices) - 1, length // stride
        own = build if is_last else build.helper(f"stage{number}")
        # The spectrum of a real signal is symmetric, so half of the first stage's results tell all.
        results = radix // 2 + 1 if x.shape[-1] == 1 else radix
        results = min(results, math.ceil(transform.bins / stride)) if parts == 2 else results
        factors = _butterflies(sublength, radix, results, transform.inverse)
        factors = factors if number else factors[..., : gains.shape[-1]] * gains
        by_input = own.reshape(x, (x.shape[0], factors.shape[2], len(factors), x.shape[2]))
        by_butterfly = own.transpose(by_input, (0, 2, 1, 3))
        y = own.transpose(_stage(own, by_butterfly, factors, is_last and transform.real_result), (0, 2, 1, 3))
        x = own.reshape(y, (y.shape[0] * results, *y.shape[2:]))
        order, stride = (order[:, None] + stride * np.arange(results)).ravel(), stride * radix
    return _in_order(build.helper("bins"), build.reshape(x, (count, len(order), x.shape[2])), order, transform)


def _in_order(build: Composer, y: Op, order: np.ndarray, transform: _Transform) -> Op:
    """`y` has the bins `order`. Any other is the conjugate of its mirror image."""
    places, wanted = np.full(transform.length, FILL), np.arange(transform.bins)
    places[order] = np.arange(len(order))
    mirrored = places[wanted] == FILL
    y = build.gather(y, {1: places[np.where(mirrored, -wanted, wanted)]})
    gain = Fraction(1, transform.length if transform.inverse else 1)
    signs = np.where(mirrored[:, None], [1, -1][: y.shape[2]], 1)
    return build.elementwise(y, Palette.of(signs).map(lambda sign: Affine(sign * gain)))


def _signal(context: NodeContext) -> Op:
    x = context.tensor()
    if len(x.shape) < 2 or x.shape[-1] > 2:
        raise Unsupported(f"its input has the shape {x.shape}. Give it a last axis of 1 if real, or of 2 if complex")
    return x


@converts("DFT", attributes="axis inverse onesided", axes=axis_rules.fourier_transform)
def fourier_transform(context: NodeContext) -> Op:
    """Forward and inverse, real and complex, of any constant length. As an FFT where that is smaller."""
    x, build, axis = _signal(context), context.build, axis_rules.transformed_axis(context)
    inverse, onesided = bool(context.attribute("inverse")), bool(context.attribute("onesided"))
    if axis == len(x.shape) - 1:
        raise Unsupported("its axis is the last, which holds the real and imaginary parts. Export the model again")
    from_half = inverse and onesided  # the input is half of a real signal's spectrum
    given = context.optional(1)
    length = int(given.item()) if given is not None else 2 * (x.shape[axis] - 1) if from_half else x.shape[axis]
    points = np.arange(max(min(x.shape[axis], length // 2 + 1 if from_half else length), 1))
    factors = np.where(from_half & (points > 0) & (2 * points < length), 2.0, 1.0)  # for the missing mirror images
    bins = length // 2 + 1 if onesided and not inverse else length

    x = build.move_axis(build.helper("crop").gather(x, {axis: points}), axis, -2)
    signals = build.reshape(x, (math.prod(x.shape[:-2]), *x.shape[-2:]))
    y = _transformed(build, signals, _Transform(length, factors, bins, inverse, real_result=from_half))
    return build.move_axis(build.reshape(y, (*x.shape[:-2], *y.shape[1:])), -2, axis)


def frame_span(context: NodeContext) -> Span:
    """Of an STFT's frames along its signal."""
    samples, given = context.shape(0)[1], context.optional(3)
    length = int(given.item()) if given is not None else (context.shape(2) or (samples,))[0]
    if (hop := int(context.constant(1).item())) < 1 or length < 1:
        raise Unsupported(f"its frames have the length {length} and the step {hop}. Both must be 1 or more")
    return Span(samples, length, hop, 1, 0, 0)


@converts("STFT", attributes="onesided", axes=axis_rules.first_axis)
def short_time_transform(context: NodeContext) -> Op:
    """With a constant window. As a sliding window and a DFT."""
    x, build = context.tensor(), context.build
    signals, samples, parts = (*x.shape, 1)[:3]  # PyTorch leaves out the last axis of a real signal
    if len(x.shape) > 3 or parts > 2:
        raise Unsupported(f"its signal has the shape {x.shape}. It must be [batch, samples, 1], or 2 if complex")
    span = frame_span(context)
    factors = np.ones(span.kernel) if context.optional(2) is None else context.constant(2).astype(float)
    if factors.shape != (span.kernel,):
        raise Unsupported(f"its window has the shape {factors.shape}, and its frames {span.kernel} samples. Match them")
    if isinstance(x, EarlierSamples):
        frames = _streamed_frames(build, x, span, parts)
    else:
        frames = window(context, build.reshape(x, (signals, samples, parts)), [span.taps()], 1)
    bins = span.kernel // 2 + 1 if context.attribute("onesided", 1) else span.kernel
    frames = build.reshape(frames, (signals * span.outputs(), span.kernel, parts))
    y = _transformed(build, frames, _Transform(span.kernel, factors, bins))
    return build.reshape(y, (signals, span.outputs(), bins, 2))


def _streamed_frames(build: Composer, padded: EarlierSamples, span: Span, parts: int) -> Op:
    """Under `Continuous`. The delay line holds whole hops, so its work grows with the frames and not the samples."""
    (x,), build = padded.inputs, build.helper("past")
    (signals, samples), past = x.shape[:2], padded.shape[1] - x.shape[1]
    if signals > 1:
        raise Unsupported(f"it has {signals} signals on its first axis. With Continuous, export it for one")
    hops, taps = build.reshape(x, (1, samples // span.stride, span.stride * parts)), math.ceil(past / span.stride) + 1
    delayed = build.move_axis(build.make(Delays, [hops], (*hops.shape, taps), dilation=1), -1, -2)
    recent = build.reshape(delayed, (hops.shape[1], taps * span.stride, parts))
    return build.gather(recent, {1: np.arange(span.kernel) + (taps - 1) * span.stride - past})
