"""A table in a memory, read or updated at indices that arrive on a stream."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.index_ops import scattered
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.moves import Moves, Paced, Repeated
from hls4ml_q.ir.types import ZERO, IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Indexed(Layer):
    """For each of several tables in turn, it stores `(rows, columns)` codes and then takes that table's indices.

    A gather reads the indices and the table, and returns the row of each index. A scatter reads the indices, the
    updates and, unless it starts as `fill`, the table, which it returns after the last update. There is an index
    for each row that is accessed, or for each of its elements, and none lies outside the table.
    """

    kind = "indexed"
    operation: str  # gather, or a scatter's set, add, max or min
    rows: int
    fill: int | None = None

    @property
    def scatters(self) -> bool:
        return self.operation != "gather"

    @property
    def tables(self) -> int:
        return self.shape[0]

    @property
    def columns(self) -> int:
        return self.shape[2]

    @property
    def accesses(self) -> int:
        """The rows that are read or updated in each table."""
        accessed = self.inputs[1].size if self.scatters else self.size
        return accessed // (self.tables * self.columns)

    @property
    def by_element(self) -> bool:
        """Whether each column has indices of its own."""
        return self.inputs[0].size > self.tables * self.accesses

    @cached_property
    def type(self) -> IntType:
        stored = self.inputs[-1].type if self.fill is None else IntType(self.fill, self.fill)
        if self.operation == "add":
            return stored + (self.inputs[1].type | ZERO) * self.accesses
        return stored | self.inputs[1].type

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        indices = codes[0].astype(np.intp).reshape(-1, self.accesses, self.columns if self.by_element else 1)
        shape = len(indices), self.rows, self.columns
        table = codes[-1].reshape(shape) if self.fill is None else np.full(shape, self.fill, self.type.dtype)
        if not self.scatters:
            return np.take_along_axis(table, indices, 1).reshape(-1, self.size)
        updates = codes[1].reshape(-1, self.accesses, self.columns)
        return scattered(table.astype(self.type.dtype), indices, updates, self.operation).reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        return [Folding(pe) for pe in divisors(self.columns)]

    @property
    def whole_frame(self) -> Folding:
        return Folding(self.columns, pixels=self.size // self.columns)

    def banks(self, folding: Folding) -> int:
        """The memories of the table: one for each index of an iteration."""
        return folding.pe if self.by_element else 1

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((self.banks(folding), *[folding.pe] * (len(self.inputs) - 1)), (folding.pe,))

    def cycles(self, folding: Folding) -> int:
        passes = 2 if self.scatters else 1
        return self.tables * (passes * self.rows + self.accesses) * (self.columns // folding.pe)

    def timing(self, folding: Folding) -> Timing:
        groups = self.columns // folding.pe
        stored, accessed = self.rows * groups, self.accesses * groups

        def for_each_table(moves: Moves) -> Moves:
            return Repeated(moves, self.tables, self.cycles(folding) // self.tables)

        loading, accessing = for_each_table(Paced(stored)), for_each_table(Paced(accessed, stored))
        indices = accessing if self.by_element else for_each_table(Paced(self.accesses, stored, groups))
        if not self.scatters:
            return Timing((indices, loading), (accessing,))
        reads = (indices, accessing, loading)[: len(self.inputs)]
        return Timing(reads, (for_each_table(Paced(stored, stored + accessed)),))

    @property
    def operations(self) -> int:
        """Unrolled, every access can reach every row."""
        return self.tables * self.accesses * self.rows * self.columns
