"""A function of one code per channel, in one of three exact forms."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers.base import Folding, Layer, in_pieces, several_pixels
from hls4ml_q.ir.palette import distinct_rows
from hls4ml_q.ir.steps import Affine
from hls4ml_q.ir.types import PIECE_VALUES, IntType

LARGE_TABLE = 4096  # entries by position and channel


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Requantize(Layer):
    """Its tables are `[class, entry, channel]`, with 1 for an axis along which nothing changes.

    The pixel in row `y` and column `x` has the class `row_class[y] + column_class[x]`; classes differ at borders.
    """

    takes_narrow_codes = True

    row_class: np.ndarray
    column_class: np.ndarray
    range: IntType
    lines: tuple[Affine, ...] = ()  # by channel, where all channels apply one function to their line's value

    @property
    def type(self) -> IntType:
        return self.range

    @property
    def tables(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray) and value.ndim == 3}

    @property
    def pixels(self) -> int:
        return len(self.row_class) * len(self.column_class)

    @property
    def channels(self) -> int:
        return self.size // self.pixels

    def foldings(self) -> Iterable[Folding]:
        """Where classes differ, a word stays within one row."""
        classed = self.row_class.any() or self.column_class.any()
        one = [Folding(pe) for pe in divisors(self.channels)]
        return one + several_pixels(one[-1], len(self.column_class) if classed else self.pixels)

    def with_wide_pixels(self, folding: Folding) -> tuple[Layer, Folding]:
        if (pixels := folding.pixels) == 1:
            return self, folding
        rows, columns = self.row_class, self.column_class
        if not (rows.any() or columns.any()):
            rows, columns = np.zeros(1, int), np.zeros(self.pixels, np.int8)
        (firsts, rows), (words, columns) = (
            np.unique(rows, return_inverse=True),
            distinct_rows(columns.reshape(-1, pixels)),
        )
        classes = (firsts[:, None, None] + words).reshape(-1, pixels)

        def widened(table: np.ndarray) -> np.ndarray:
            if len(table) == 1:
                return np.tile(table, pixels if table.shape[2] > 1 else 1)
            whole = np.broadcast_to(table, (*table.shape[:2], self.channels))
            return whole[classes].swapaxes(1, 2).reshape(len(classes), table.shape[1], -1)

        tables: dict[str, Any] = {name: widened(table) for name, table in self.tables.items()}
        return replace(self, row_class=rows * len(words), column_class=columns, **tables), Folding(folding.pe * pixels)

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        if codes[0].size > PIECE_VALUES and not (self.row_class.any() or self.column_class.any()):
            one, period = np.zeros(1, int), max(table.shape[2] for table in self.tables.values())
            pixel = replace(self, row_class=one, column_class=one, shape=(period,))
            return in_pieces(pixel._convert, codes[0].reshape(-1, period), self.type).reshape(-1, self.size)
        rows = codes[0].reshape(len(codes[0]), len(self.row_class), self.size // len(self.row_class))
        if (count := min(rows.size // PIECE_VALUES, len(self.row_class))) < 2:
            return self._convert(codes[0])
        bands = []
        for classes, x in zip(np.array_split(self.row_class, count), np.array_split(rows, count, axis=1)):
            bands.append(replace(self, row_class=classes, shape=x.shape[1:])._convert(x).astype(self.type.narrowest))
        return np.concatenate(bands, axis=1)

    @abstractmethod
    def _convert(self, codes: np.ndarray) -> np.ndarray: ...

    def _pixels_of(self, codes: np.ndarray, within: IntType) -> np.ndarray:
        return codes.reshape(-1, self.pixels, self.channels).astype(within.dtype)

    def _read(self, table: np.ndarray, entry: np.ndarray | int = 0) -> np.ndarray:
        if table.shape[:2] == (1, 1):
            return table[0, 0]
        classes = (self.row_class[:, None] + self.column_class).reshape(-1, 1)
        places = (classes, entry, np.arange(self.channels))
        return table[tuple(place if size > 1 else 0 for place, size in zip(places, table.shape))]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Thresholds(Requantize):
    """`range.low`, plus one for each threshold that the code reaches or, in a falling channel, does not."""

    kind = "thresholds"
    thresholds: np.ndarray
    falling: np.ndarray

    @property
    def steps(self) -> int:
        return self.thresholds.shape[1]

    def unrolled(self, folding: Folding) -> int:
        return folding.parallelism * self.steps

    def _convert(self, codes: np.ndarray) -> np.ndarray:
        x, falling = self._pixels_of(codes, self.inputs[0].type), self._read(self.falling)
        passed = [(x >= self._read(self.thresholds, step)) != falling for step in range(self.steps)]
        return (np.sum(passed, axis=0).astype(self.range.dtype) + self.range.low).reshape(-1, self.size)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Lookup(Requantize):
    """`values[code - first]`, where codes beyond the table take its ends."""

    kind = "lookup"
    first: int
    values: np.ndarray

    def _convert(self, codes: np.ndarray) -> np.ndarray:
        x = self._pixels_of(codes, self.inputs[0].type)
        entry = np.clip(x - self.first, 0, self.values.shape[1] - 1).astype(np.int64)
        return np.broadcast_to(self._read(self.values, entry), x.shape).reshape(-1, self.size)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Rescale(Requantize):
    """`(multiplier * code + bias) >> shift` with the parameters of the code's segment, kept from `floor` to `ceiling`.

    A half-even tie lands less than `tie` above a step. Subtracting `tie` wherever the result's low bit is not
    `tie_parity` therefore moves such ties, and nothing else. With `wraps`, the result's high bits are then dropped.
    """

    kind = "rescale"
    starts: np.ndarray  # the first code of each segment, rising; entry 0 is the lowest code
    multiplier: np.ndarray
    bias: np.ndarray
    tie: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    shift: int
    tie_parity: int = 0
    wraps: bool = False

    @cached_property
    def only_shifts(self) -> bool:
        """Whether each multiplier is zero or a power of two, with either sign."""
        return not self.declared and all(int(value).bit_count() <= 1 for value in np.unique(self.multiplier))

    @cached_property
    def bias_zeros(self) -> int:
        """The low bits that are zero throughout a large table of biases, and that no memory need hold."""
        if self.declared or self.has_ties or self.segments > 1 or self.bias.size < LARGE_TABLE:
            return 0
        used = int(np.bitwise_or.reduce(self.bias, axis=None))
        return max((used & -used).bit_length() - 1, 0)

    @property
    def has_ties(self) -> bool:
        return self.constants["tie"].type.high > 0

    @property
    def segments(self) -> int:
        return self.starts.shape[1]

    @cached_property
    def accumulator(self) -> IntType:
        """Holds every operand and intermediate value."""
        types = {name: table.type for name, table in self.constants.items()}
        x, multiplier, bias = self.inputs[0].type, types["multiplier"], types["bias"]
        total = x * multiplier + bias + IntType(-types["tie"].high, 0)
        limits = types["floor"] | types["ceiling"] | IntType(-1, 1 << self.shift)
        return total | x * multiplier | x | multiplier | bias | limits

    def limits(self) -> np.ndarray:
        """Each element's floor and ceiling, as two samples."""
        spread = (self.pixels, self.channels)
        return np.stack([np.broadcast_to(self._read(table), spread).ravel() for table in (self.floor, self.ceiling)])

    def _segments_of(self, x: np.ndarray) -> np.ndarray:
        if self.starts.size == self.segments:
            return np.searchsorted(self.starts.ravel()[1:], x, side="right")
        segment = np.zeros(x.shape, np.int64)
        for bit in reversed(range((self.segments - 1).bit_length())):
            probe = np.minimum(segment + (1 << bit), self.segments - 1)
            segment = np.where(x >= self._read(self.starts, probe), probe, segment)
        return segment

    def _convert(self, codes: np.ndarray) -> np.ndarray:
        x = self._pixels_of(codes, self.accumulator)
        segment = self._segments_of(self._pixels_of(codes, self.inputs[0].type)) if self.segments > 1 else 0
        total = x * self._read(self.multiplier, segment) + self._read(self.bias, segment)
        if self.tie.any():
            total = total - (((total >> self.shift) & 1) ^ self.tie_parity) * self._read(self.tie, segment)
        y = np.minimum(np.maximum(total >> self.shift, self._read(self.floor)), self._read(self.ceiling))
        if self.wraps:
            y = (y.astype(object) - self.range.low) % (1 << self.range.width) + self.range.low
        return y.astype(self.range.dtype).reshape(-1, self.size)
