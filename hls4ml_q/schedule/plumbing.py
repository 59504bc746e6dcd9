"""The layers that scheduling adds. They change how codes travel, never their values."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from hls4ml_q.host.port import Port
from hls4ml_q.ir.layers import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.moves import Chained, Paced
from hls4ml_q.ir.types import IntType


class Format(NamedTuple):
    """How a stream's values lie in its words."""

    lanes: int
    row: int | None = None  # if given, a new word starts after each so many values


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Plumbing(Layer):
    range: IntType

    @property
    def type(self) -> IntType:
        return self.range

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        return codes[0]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fork(Plumbing):
    """A stream has one reader, so a tensor with several is copied."""

    kind = "fork"
    copies: int

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((folding.pe,), (folding.pe,) * self.copies)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Convert(Plumbing):
    """Joins any two widths. A frame's last word may be partly filled, on either side.

    An iteration reads a word if fewer than `lanes_out` codes are held and the frame has more. It then writes one if
    enough are held, or if the frame has no more.
    """

    kind = "convert"
    knobs = ()
    lanes_in: int
    lanes_out: int

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((self.lanes_in,), (self.lanes_out,))

    def cycles(self, folding: Folding) -> int:
        _, whole, rest = self._moves
        last = rest or whole
        return last.at(len(last) - 1) + 1

    def timing(self, folding: Folding) -> Timing:
        reads, *writes = self._moves
        return Timing((reads,), (Chained.of_parts(*writes),))

    @cached_property
    def _moves(self) -> tuple[Paced, Paced, Paced]:
        """The reads, the writes that they fill, and the one that ends the frame unfilled, if any."""
        reads, writes = (-(-self.size // lanes) for lanes in (self.lanes_in, self.lanes_out))
        if self.lanes_in >= self.lanes_out:
            return Paced(reads, 0, self.lanes_in, self.lanes_out), Paced(writes), Paced(0)
        filled = min(reads * self.lanes_in // self.lanes_out, writes)
        whole = Paced(filled, 0, self.lanes_out, self.lanes_in, self.lanes_out - 1)
        return Paced(reads), whole, Paced(writes - filled, max(reads - 1, whole.at(filled - 1) + 1))


class RowWords(NamedTuple):
    """The words of one row."""

    lanes: int
    words: int
    rest: int  # the values in the last

    @classmethod
    def of(cls, row: int, lanes: int) -> RowWords:
        return cls(lanes, -(-row // lanes), row % lanes or lanes)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConvertRows(Convert):
    """A width converter with padded rows on either side, or on both. A side without them has the frame as its row.

    An iteration reads a word if too few values are held for the next output word. It then writes one if enough are.
    """

    kind = "convert_rows"
    row_in: int | None
    row_out: int | None

    @property
    def sides(self) -> tuple[RowWords, RowWords]:
        return RowWords.of(self.row_in or self.size, self.lanes_in), RowWords.of(
            self.row_out or self.size, self.lanes_out
        )

    @property
    def granule(self) -> int:
        """Values that always stay together."""
        return math.gcd(*(count for side in self.sides for count in (side.lanes, side.rest)))

    def cycles(self, folding: Folding) -> int:
        return int(self._iterations[1][-1]) + 1

    def timing(self, folding: Folding) -> Timing:
        reads, writes = self._iterations
        return Timing((reads,), (writes,))

    @property
    def most_cycles(self) -> int:
        """A quick bound. The narrower side moves a word in each cycle, but around a short word of the wider."""
        narrow, wide = sorted([(self.lanes_in, self.row_in), (self.lanes_out, self.row_out)], key=lambda side: side[0])
        if self.row_in == self.row_out:
            return self.size // (row := narrow[1] or self.size) * replace(self, shape=(row,)).cycles(Folding())
        rows, other_rows = (self.size // (row or self.size) for _, row in (narrow, wide))
        return rows * RowWords.of(self.size // rows, narrow[0]).words + other_rows

    @cached_property
    def _iterations(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the reads, and of the writes."""

        def totals(side: RowWords, row: int) -> np.ndarray:
            return np.tile(np.append(np.full(side.words - 1, side.lanes), side.rest), self.size // row).cumsum()

        arrived, left = map(totals, self.sides, (self.row_in or self.size, self.row_out or self.size))
        needed = arrived.searchsorted(left) + 1  # the reads before each write
        fresh = np.diff(needed, prepend=0)
        writes = np.maximum(fresh, 1).cumsum() - 1
        return np.arange(len(arrived)) + (writes + 1 - needed).repeat(fresh), writes


def converter(name: str, size: int, codes: IntType, sent: Format, taken: Format) -> Convert:
    common: dict[str, Any] = {
        "name": name,
        "shape": (size,),
        "range": codes,
        "lanes_in": sent.lanes,
        "lanes_out": taken.lanes,
    }
    return ConvertRows(**common, row_in=sent.row, row_out=taken.row) if sent.row or taken.row else Convert(**common)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AxiEnd(Plumbing):
    """One beat an iteration, port after port. Its last link carries each frame's TLAST from input to output."""

    knobs = ()
    ports: tuple[Port, ...]
    beat_bits: int

    @property
    def port_lanes(self) -> tuple[int, ...]:
        return tuple(self.beat_bits // port.slot_bits for port in self.ports)

    @property
    def port_beats(self) -> tuple[int, ...]:
        return tuple(port.beats(self.beat_bits) for port in self.ports)

    def cycles(self, folding: Folding) -> int:
        return sum(self.port_beats)

    def _iterations(self) -> tuple[Paced, ...]:
        *firsts, end = accumulate(self.port_beats, initial=0)
        return (*map(Paced, self.port_beats, firsts), Paced(1, end - 1))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Unpack(AxiEnd):
    kind = "unpack"

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((), (*self.port_lanes, 1))

    def timing(self, folding: Folding) -> Timing:
        return Timing((), self._iterations())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pack(AxiEnd):
    kind = "pack"

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((*self.port_lanes, 1), ())

    def timing(self, folding: Folding) -> Timing:
        return Timing(self._iterations(), ())
