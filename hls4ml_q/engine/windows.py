"""Finds the strided sweeps in a `Window`'s tables, so that counters can address what the tables list."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, pairwise, product

import numpy as np

from hls4ml_q.engine.operations import Pass, Refusal, Sweep, Tensor
from hls4ml_q.ir.geometry import FILL, Axis, Geometry, Sliding

_MOST_PHASES = 16  # along an axis
_MOST_PARTS = 64
_MOST_MOVED = 1 << 25  # elements of a tensor whose moves are listed one by one

Shape3 = tuple[int, int, int]


@dataclass(frozen=True)
class Phase:
    """Every `sweep.period`-th output of an axis, with the taps of the window that it uses, in the sweep's order."""

    sweep: Sweep
    taps: tuple[int, ...]


def _line(places: np.ndarray, size: int) -> tuple[int, int] | None:
    """The start and the stride of places that are FILL exactly where they leave the input."""
    inside = np.flatnonzero(places != FILL)
    if not len(inside):
        return -len(places), 1
    stride = int(places[inside[1]] - places[inside[0]]) if len(inside) > 1 else 1 if len(places) == 1 else size
    start = int(places[inside[0]] - stride * inside[0])
    line = start + stride * np.arange(len(places))
    fits = stride >= 0 and np.array_equal(np.where((line >= 0) & (line < size), line, FILL), places)
    return (start, stride) if fits else None


def _sweep(axis: Axis) -> Sweep:
    assert axis.sliding
    stride = axis.sliding.stride if axis.outputs > 1 else 1
    dilation = axis.sliding.dilation if axis.kernel > 1 else 1
    return Sweep(axis.outputs, -axis.sliding.pad, stride, axis.kernel, dilation)


def _phase(axis: Axis, first: int, period: int) -> Phase | None:
    table = axis.taps[first::period]
    used = np.flatnonzero((table != FILL).any(axis=0))
    if not len(used):
        return Phase(Sweep(len(table), -len(table), first=first, period=period), (0,))
    for taps in (used, used[::-1]):
        part = Axis(axis.size, table[:, taps])
        if (sliding := part.sliding) and not sliding.clamp:
            return Phase(replace(_sweep(part), first=first, period=period), tuple(taps.tolist()))
    if len(used) == 1 and (line := _line(table[:, used[0]], axis.size)):
        return Phase(Sweep(len(table), *line, first=first, period=period), (int(used[0]),))
    return None


def phases(axis: Axis) -> list[Phase]:
    """A convolution has one. A transposed one, or a resize, has one for each step of its stride."""
    for period in range(1, min(axis.outputs, _MOST_PHASES) + 1):
        found = [_phase(axis, first, period) for first in range(period)]
        if all(found):
            return [phase for phase in found if phase]
    raise Refusal("its window does not slide by a fixed stride")


def over(geometry: Geometry, tensor: Tensor, groups: int = 1) -> Geometry | None:
    """The same windows in terms of the tensor's own rows, columns and channels, if they have such a form."""
    rows, columns, channels = geometry.rows, geometry.columns, geometry.channels
    if groups > 1:
        if columns.size % groups or columns.outputs % groups:
            return None
        taps = columns.taps[::groups]
        plain = Geometry(
            rows, Axis(columns.size // groups, np.where(taps == FILL, FILL, taps // groups)), channels * groups
        )
        return over(plain, tensor) if np.array_equal(plain.grouped(groups).columns.taps, columns.taps) else None
    if geometry.input_shape == tensor.shape:
        return geometry
    is_line = any(axis.size == 1 and axis.taps.tolist() == [[0]] for axis in (rows, columns))
    return (
        Geometry(columns, rows, channels) if is_line and (columns.size, rows.size, channels) == tensor.shape else None
    )


def without_repeats(geometry: Geometry) -> Geometry:
    """For a maximum, whose windows repeat an inner tap where they leave the input: the same with FILL there."""

    def padded(axis: Axis) -> Axis:
        if axis.sliding and not axis.sliding.clamp:
            return axis
        stride = max(int(np.diff(axis.taps, axis=0).max(initial=1)), 1)
        dilation = max(int(np.diff(axis.taps, axis=1).max(initial=1)), 1)
        for longer, pad in product(range(axis.kernel), range(axis.kernel * dilation)):
            taps = Sliding(stride + longer, dilation, pad).taps(axis.size, *axis.taps.shape)
            same = axis.taps[:, :, None] == taps[:, None, :]
            if same.any(axis=2).all() and (same.any(axis=1) | (taps == FILL)).all():
                return Axis(axis.size, taps)
        return axis

    return Geometry(padded(geometry.rows), padded(geometry.columns), geometry.channels)


def of_neighbours(tensor: Tensor, values: int) -> Geometry:
    """Windows that each hold the next `values` of the tensor, as after a Flatten."""
    pixels, rest = divmod(values, tensor.channels)
    columns = min(pixels, tensor.width)
    if rest or not pixels or tensor.width % columns or pixels % columns or tensor.height % (pixels // columns):
        raise Refusal("its input is reshaped across pixels and channels")
    kernels = ((tensor.height, pixels // columns), (tensor.width, columns))
    down, across = (Axis(size, np.arange(size).reshape(-1, kernel)) for size, kernel in kernels)
    return Geometry(down, across, tensor.channels)


def copy_of(source: Tensor, channels: np.ndarray, rows: Sweep, columns: Sweep, part: int = 0, fill: int = 0) -> Pass:
    return Pass(source, rows, columns, np.ones((len(channels), 1, 1, 1), np.int8), channels[:, None], part, fill)


def convolutions(whole: Pass, geometry: Geometry) -> list[Pass]:
    """A pass for each phase of the geometry, with the rest as in `whole`, whose weights are those of every tap."""
    passes = []
    for rows, columns in product(phases(geometry.rows), phases(geometry.columns)):
        each = replace(whole, rows=rows.sweep, columns=columns.sweep)
        every_tap = [tuple(range(axis.kernel)) for axis in (geometry.rows, geometry.columns)]
        if [rows.taps, columns.taps] != every_tap and whole.stored_taps > 1:
            each = replace(each, weights=whole.weights[:, list(rows.taps)][:, :, list(columns.taps)])
        if each.taps < geometry.taps and whole.maximum and whole.fill > whole.source.type.low:
            raise Refusal("its window has taps that only ever see padding")
        if each.taps < geometry.taps and whole.fill and not whole.maximum:
            of_all = whole.weights.sum(axis=(1, 2, 3), dtype=np.int64) * (geometry.taps // whole.stored_taps)
            each = replace(each, skipped=whole.fill * (of_all - np.add(*each.weight_sums)))
        passes.append(each)
    return passes


def shapes_of(shape: Sequence[int]) -> Iterator[Shape3]:
    """The ways to read a tensor as rows, columns and channels, the likeliest first."""
    cuts = combinations_with_replacement(range(len(shape) + 1), 2)
    for rows, columns in sorted(cuts, key=lambda pair: (abs(len(shape) - 1 - pair[1]), pair[1] - pair[0] != 1)):
        yield math.prod(shape[:rows]), math.prod(shape[rows:columns]), math.prod(shape[columns:])


def moves(source: Tensor, geometry: Geometry, fill: int, shapes: Sequence[Shape3]) -> tuple[Shape3, list[Pass]]:
    """Copies that give a window's result, in the first of these shapes in which they can."""
    plain = over(geometry, source)
    own = (plain.rows.outputs, plain.columns.outputs, source.channels) if plain and plain.taps == 1 else None
    # A single row or column may stand for all pixels of an image, as in a broadcast.
    if own != shapes[0] and (not own or 1 in own[:2]) and (found := _listed_moves(source, geometry, fill, shapes)):
        return found
    if not (plain and own):
        raise Refusal("it reorders values in a way that is not a slice, resize or pixel shuffle")
    return own, convolutions(copy_of(source, np.arange(source.channels), Sweep(1), Sweep(1), fill=fill), plain)


def _listed_moves(
    source: Tensor, geometry: Geometry, fill: int, shapes: Sequence[Shape3]
) -> tuple[Shape3, list[Pass]] | None:
    if max(math.prod(geometry.shape), source.size) > _MOST_MOVED:
        return None
    places = geometry.gather(np.arange(source.size, dtype=np.int32).reshape(geometry.input_shape), FILL)
    for shape in dict.fromkeys(shapes):
        grid = places.reshape(shape)
        for periods in sorted(
            product(*({*range(1, min(size, 4) + 1), size if size <= _MOST_PHASES else 1} for size in shape[:2])),
            key=math.prod,
        ):
            if passes := _copies(source, grid, periods, fill):
                return shape, passes
    return None


def _copies(source: Tensor, grid: np.ndarray, periods: tuple[int, ...], fill: int) -> list[Pass] | None:
    """Channels that come from the same pixels form a part, and every phase must have the same parts."""
    passes, cuts = [], None
    for row, column in product(*map(range, periods)):
        places = grid[row :: periods[0], column :: periods[1]]
        channels = np.where(places == FILL, FILL, places % source.channels).max(axis=(0, 1))
        pixels = np.where(places == FILL, FILL, places // source.channels)
        own = [0, *(np.flatnonzero((pixels[..., 1:] != pixels[..., :-1]).any(axis=(0, 1))) + 1), grid.shape[2]]
        if len(own) > _MOST_PARTS or (cuts := cuts or own) != own:
            return None
        if not ((places == FILL) | (places % source.channels == channels)).all():
            return None
        for part, (start, stop) in enumerate(pairwise(own)):
            lines = _separated(pixels[..., start], source)
            if not lines:
                return None
            rows, columns = (
                Sweep(count, *line, first=first, period=period)
                for count, line, first, period in zip(places.shape, lines, (row, column), periods)
            )
            passes.append(copy_of(source, channels[start:stop].clip(min=0), rows, columns, part, fill))
    return passes


def _separated(pixels: np.ndarray, source: Tensor) -> tuple[tuple[int, int], tuple[int, int]] | None:
    """The lines along which the source's row follows the row alone, and its column the column."""
    rows = np.where(pixels == FILL, FILL, pixels // source.width).max(axis=1)
    columns = np.where(pixels == FILL, FILL, pixels % source.width).max(axis=0)
    outside = (rows == FILL)[:, None] | (columns == FILL)
    if not np.array_equal(pixels, np.where(outside, FILL, rows[:, None] * source.width + columns)):
        return None
    down, across = _line(rows, source.height), _line(columns, source.width)
    return (down, across) if down and across else None


def with_joined_pixels(each: Pass, source: Tensor) -> list[Pass]:
    """The same pass on a source that holds several neighbouring pixels as one, and so fills the array's inputs."""
    factor, old = source.channels // each.source.channels, each.columns
    weights = np.broadcast_to(each.weights, (len(each.weights), each.rows.kernel, old.kernel, each.weights.shape[3]))
    channels = np.concatenate([each.channels + place * each.source.channels for place in range(factor)], axis=1)
    count, passes = factor // math.gcd(factor, old.stride), []
    for phase in range(min(count, old.count)):
        pixels, places = np.divmod(old.start + phase * old.stride + np.arange(old.kernel) * old.dilation, factor)
        kernel = int(pixels[-1] - pixels[0]) + 1
        spread = np.zeros((*weights.shape[:2], kernel, factor, weights.shape[3]), weights.dtype)
        spread[:, :, pixels - pixels[0], places] = weights
        columns = Sweep(
            count=-(-(old.count - phase) // count),
            start=int(pixels[0]),
            stride=old.stride * count // factor,
            kernel=kernel,
            first=old.first + phase * old.period,
            period=old.period * count,
        )
        joined = spread.reshape(*spread.shape[:3], -1)
        passes.append(replace(each, source=source, columns=columns, weights=joined, channels=channels))
    return passes
