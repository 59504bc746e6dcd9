"""The rows of a constant table that a stream of indices picks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.layers.requantize import Lookup
from hls4ml_q.ir.moves import Paced
from hls4ml_q.ir.types import IntType

LEAST_ROW_CYCLES = 8  # for a read from external memory, however short its burst is


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedding(Lookup):
    """On the chip, an embedding is a lookup table for each channel. Its input repeats each index for all channels."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExternalTable(Layer):
    """An embedding in external memory. It takes each index once, and gives that row of `values`."""

    kind = "external_table"
    can_be_wired = False

    values: np.ndarray  # [row, column]
    first: int  # the index of row 0. No index lies outside the table
    range: IntType

    @property
    def type(self) -> IntType:
        return self.range

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def columns(self) -> int:
        return self.values.shape[1]

    @property
    def accesses(self) -> int:
        return self.size // self.columns

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        return self.values[codes[0].astype(np.intp) - self.first].reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        return [Folding(pe) for pe in divisors(self.columns)]

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((1,), (folding.pe,))

    def row_cycles(self, folding: Folding) -> int:
        return max(self.columns // folding.pe, LEAST_ROW_CYCLES)

    def cycles(self, folding: Folding) -> int:
        return self.accesses * self.row_cycles(folding)

    def timing(self, folding: Folding) -> Timing:
        words, cycles = self.columns // folding.pe, self.row_cycles(folding)
        return Timing((Paced(self.accesses, 0, cycles),), (Paced(self.accesses * words, 0, cycles, words),))
