"""Vectors times matrices that arrive on a stream too."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.products import exact_matmul
from hls4ml_q.ir.types import ZERO, IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MatMul(Layer):
    """Gives `(matrices, vectors, outputs)`. It stores a matrix of its second input, then multiplies that one's vectors.

    A matrix arrives row by row, where a row makes one output, or else `by_columns`.
    """

    kind = "matmul"
    knobs = ("PE", "SIMD")
    by_columns: bool = False

    @property
    def matrices(self) -> int:
        return self.shape[0]

    @property
    def vectors(self) -> int:
        """That meet each matrix."""
        return self.shape[1]

    @property
    def n_out(self) -> int:
        return self.shape[2]

    @property
    def n_in(self) -> int:
        return self.inputs[0].size // (self.matrices * self.vectors)

    @cached_property
    def type(self) -> IntType:
        return self.inputs[0].type * self.inputs[1].type * self.n_in

    @cached_property
    def accumulator(self) -> IntType:
        return self.type | ZERO | self.inputs[0].type | self.inputs[1].type

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        x, stored = codes
        if self.by_columns:
            matrices = stored.reshape(-1, self.n_in, self.n_out)
        else:
            matrices = stored.reshape(-1, self.n_out, self.n_in).swapaxes(1, 2)
        types = [source.type for source in self.inputs]
        sums = exact_matmul(x.reshape(-1, self.vectors, self.n_in), matrices, types[0], types[1], self.accumulator)
        return sums.astype(self.type.dtype).reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        return [Folding(pe, simd) for pe in divisors(self.n_out) for simd in divisors(self.n_in)]

    @property
    def whole_frame(self) -> Folding:
        return replace(self.widest, pixels=self.matrices * self.vectors)

    def banks(self, folding: Folding) -> int:
        """The words of a matrix in a block of PE x SIMD codes: one if the block arrives in one run."""
        if self.by_columns:
            return 1 if folding.pe == self.n_out else folding.simd
        return 1 if folding.simd == self.n_in else folding.pe

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((folding.simd, folding.pe * folding.simd // self.banks(folding)), (folding.pe,))

    def _loads(self, folding: Folding) -> int:
        return self.n_in * self.n_out // self.lanes(folding).inputs[1]

    def cycles(self, folding: Folding) -> int:
        return self.matrices * self._loads(folding) + self.operations // (folding.pe * folding.simd)

    def timing(self, folding: Folding) -> Timing:
        words, groups, loads = self.n_in // folding.simd, self.n_out // folding.pe, self._loads(folding)
        starts = np.arange(self.matrices)[:, None, None] * (self.cycles(folding) // self.matrices)
        vectors = starts + loads + np.arange(self.vectors)[:, None] * words * groups
        reads = (vectors + np.arange(words)).ravel(), (starts + np.arange(loads)).ravel()
        return Timing(reads, ((vectors + np.arange(words - 1, words * groups, words)).ravel(),))

    def multipliers(self, folding: Folding) -> int:
        return folding.parallelism

    @property
    def operations(self) -> int:
        return self.size * self.n_in
