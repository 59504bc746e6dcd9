"""Which input pixels each output pixel reads. Every movement of data is one of these."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hls4ml_q.ir.palette import Shape

FILL = -1  # a tap that lies outside the input
_MANY_PIXELS = 1 << 20


def divisors(number: int) -> list[int]:
    small = [d for d in range(1, math.isqrt(number) + 1) if number % d == 0]
    return sorted({*small, *(number // d for d in small)})


@dataclass(frozen=True)
class Sliding:
    """Tap `k` of output `o` reads `o * stride + k * dilation - pad`; outside the input, the edge if `clamp`."""

    stride: int
    dilation: int
    pad: int
    clamp: bool = False

    def places(self, outputs: int, kernel: int) -> np.ndarray:
        return np.arange(outputs)[:, None] * self.stride + (np.arange(kernel) * self.dilation - self.pad)

    def taps(self, size: int, outputs: int, kernel: int) -> np.ndarray:
        places = self.places(outputs, kernel)
        return places.clip(0, size - 1) if self.clamp else np.where((places >= 0) & (places < size), places, FILL)


@dataclass(frozen=True, eq=False)
class Axis:
    size: int
    taps: np.ndarray  # [output, tap]: the place read, or FILL
    known_pace: float | None = None  # of an axis whose padding hides it

    @classmethod
    def identity(cls, size: int) -> Axis:
        return cls(size, np.arange(size)[:, None])

    @property
    def outputs(self) -> int:
        return self.taps.shape[0]

    @property
    def kernel(self) -> int:
        return self.taps.shape[1]

    @property
    def pace(self) -> float:
        """The input places from one output to the next."""
        return self.known_pace or (self.sliding.stride if self.sliding else self.size / self.outputs)

    @property
    def unpadded(self) -> np.ndarray:
        """The taps of a sliding window as if the input had no ends; else `taps`."""
        return self.sliding.places(*self.taps.shape) if self.sliding and not self.sliding.clamp else self.taps

    @cached_property
    def sliding(self) -> Sliding | None:
        """A formula for the taps, if they have one; hardware then needs no table."""

        def usual_step(before: np.ndarray, after: np.ndarray) -> int:
            steps = (after - before)[(before != FILL) & (after != FILL)]
            return int(steps[np.abs(steps).argmax()]) if steps.size else 0

        stride, dilation = usual_step(self.taps[:-1], self.taps[1:]), usual_step(self.taps[:, :-1], self.taps[:, 1:])
        inside = np.argwhere(self.taps != FILL)
        if len(inside) == 0 or stride < 0 or dilation < 0:
            return None
        output, tap = inside[len(inside) // 2].tolist()
        pad = output * stride + tap * dilation - int(self.taps[output, tap])
        for formula in (Sliding(stride, dilation, pad), Sliding(stride, dilation, pad, clamp=True)):
            if np.array_equal(formula.taps(self.size, *self.taps.shape), self.taps):
                return formula
        return None


@dataclass(frozen=True, eq=False)
class Geometry:
    """From `(rows, columns, channels)` to `(output rows, output columns, row taps, column taps, channels)`."""

    rows: Axis
    columns: Axis
    channels: int

    @property
    def input_shape(self) -> Shape:
        return self.rows.size, self.columns.size, self.channels

    @property
    def shape(self) -> Shape:
        return self.rows.outputs, self.columns.outputs, self.rows.kernel, self.columns.kernel, self.channels

    @property
    def taps(self) -> int:
        return self.rows.kernel * self.columns.kernel

    @cached_property
    def outside(self) -> np.ndarray:
        """Which taps take the fill value; broadcasts against `shape`."""
        return ((self.rows.taps == FILL)[:, None, :, None] | (self.columns.taps == FILL)[None, :, None, :])[..., None]

    @property
    def fills(self) -> bool:
        return bool((self.rows.taps == FILL).any() or (self.columns.taps == FILL).any())

    @property
    def is_identity(self) -> bool:
        pixels = self.rows.size * self.columns.size
        if self.fills or math.prod(self.shape[:-1]) != pixels:
            return False
        order = replace(self, channels=1).gather(np.arange(pixels).reshape(*self.input_shape[:2], 1), 0)
        return np.array_equal(order.ravel(), np.arange(pixels))

    def gather(self, x: np.ndarray, fill: object) -> np.ndarray:
        """`x` ends in the axes of `input_shape`, and the result in those of `shape`."""
        places = self.rows.taps[:, None, :, None] * self.columns.size + self.columns.taps[None, :, None, :]
        pixels = x.reshape(*x.shape[:-3], self.rows.size * self.columns.size, x.shape[-1])
        if self.fills:  # FILL is the index of one more pixel, at the end
            pixels = np.concatenate([pixels, np.full_like(pixels[..., :1, :], np.asarray(fill, x.dtype))], axis=-2)
        return pixels.take(np.where(self.outside[..., 0], FILL, places), axis=-2)

    def grouped(self, groups: int) -> Geometry:
        """The same windows, with all taps of one group of channels before those of the next."""
        taps = self.columns.taps[:, None, :]
        spread = np.where(taps == FILL, FILL, taps * groups + np.arange(groups)[:, None])
        columns = Axis(self.columns.size * groups, spread.reshape(-1, self.columns.kernel))
        return Geometry(self.rows, columns, self.channels // groups)

    @classmethod
    def of_moves(cls, moves: np.ndarray, source: Shape) -> Geometry:
        """The geometry with the smallest tables whose output element `i` is element `moves.flat[i]` of the input."""
        flat, size = moves.ravel(), math.prod(source)
        follows = np.where(flat[:-1] == FILL, flat[1:] == FILL, flat[1:] == flat[:-1] + 1)
        starts = np.concatenate([[0], np.flatnonzero(~follows) + 1])
        run = int(np.gcd.reduce(np.concatenate([[size, flat.size], starts, flat[starts].clip(min=0)])))
        pixels = np.where(flat[::run] == FILL, FILL, flat[::run] // run)

        def row_lengths(shape: Shape) -> set[int]:
            blocks = (math.prod(shape[axis:]) for axis in range(len(shape) + 1))
            return {block // run for block in blocks if block % run == 0} | {1}

        sizes = {
            (width, outputs)
            for width in row_lengths(source)
            for outputs in row_lengths(moves.shape) | {math.gcd(n, pixels.size) for n in (size // run // width, width)}
        }
        # Of a large frame, only the squarest grid that factors is worth its tables.
        large = pixels.size > _MANY_PIXELS
        options: list[Geometry] = []
        for width, outputs in sorted(sizes, key=lambda pair: (large * (pair[1] + pixels.size // pair[1]), pair)):
            options += cls._factor(pixels.reshape(-1, outputs), size // run // width, width, run)
            if large and options:
                break
        return min(options, key=lambda g: sum(0 if a.sliding else a.taps.size for a in (g.rows, g.columns)))

    @classmethod
    def _factor(cls, pixels: np.ndarray, height: int, width: int, channels: int) -> list[Geometry]:
        """The ways to write `pixels` as a row that follows one of its axes and a column that follows the other."""
        found = []
        for transposed, grid in enumerate((pixels, pixels.T)):
            rows = np.where(grid == FILL, FILL, grid // width).max(axis=1)[:, None]
            columns = np.where(grid == FILL, FILL, grid % width).max(axis=0)[:, None]
            if np.array_equal(grid, np.where((rows == FILL) | (columns.T == FILL), FILL, rows * width + columns.T)):
                found.append(cls(Axis(height, rows.T if transposed else rows), Axis(width, columns), channels))
        return found
