"""Constant matrices times a stream of vectors."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing, in_pieces, several_pixels
from hls4ml_q.ir.moves import Paced, Repeated
from hls4ml_q.ir.products import exact_matmul
from hls4ml_q.ir.types import ZERO, IntType


def exact_sums(values: np.ndarray) -> np.ndarray:
    """Sums along the last axis, as Python integers."""
    fits = (IntType.of(values) * values.shape[-1]).dtype is not object
    return values.sum(-1, dtype=np.int64 if fits else object).astype(object)


BIPOLAR = IntType(-1, 1)  # as a declared range, it stands for its two ends alone


def dot_range(rows: np.ndarray, x: IntType, declared: IntType | None = None) -> IntType:
    """The range of `rows @ x`, from the actual weights unless their range is declared."""
    if declared:
        return x * declared * rows.shape[-1]
    positive, negative = exact_sums(np.maximum(rows, 0)), exact_sums(np.minimum(rows, 0))
    return IntType.of(np.stack([positive * x.low + negative * x.high, positive * x.high + negative * x.low]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MatVec(Layer):
    """Successive vectors meet the matrices `weights[0]`, `weights[1]`, ... in turn."""

    kind = "matvec"
    takes_narrow_codes = True
    knobs = ("PE", "SIMD")
    weights: np.ndarray  # [matrix, output, input]

    @property
    def n_in(self) -> int:
        return self.weights.shape[2]

    @property
    def n_out(self) -> int:
        return self.weights.shape[1]

    @property
    def vectors(self) -> int:
        return self.size // self.n_out

    @property
    def operand(self) -> IntType:
        """Of the codes that meet the weights."""
        return self.inputs[0].type

    @cached_property
    def type(self) -> IntType:
        return dot_range(self.weights, self.operand, self.declared.get("weights"))

    @cached_property
    def accumulator(self) -> IntType:
        """Holds every product and partial sum."""
        return dot_range(self.weights, self.operand | ZERO, self.declared.get("weights"))

    @cached_property
    def bipolar(self) -> bool:
        """Every weight is -1 or +1, so one bit stores it."""
        return self.declared["weights"] == BIPOLAR if self.declared else bool((np.abs(self.weights) == 1).all())

    @cached_property
    def weight_type(self) -> IntType:
        """Of a weight as stored."""
        return IntType(0, 1) if self.bipolar else self.constants["weights"].type

    @cached_property
    def stored_weights(self) -> np.ndarray:
        """As codes of `weight_type`. The planner keeps many foldings of a layer, and all share this array."""
        return (self.weights > 0).astype(np.uint8) if self.bipolar else self.weights

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        matrices, weights = self.weights.swapaxes(1, 2), IntType.of(self.weights)
        if weights.width <= 32:
            matrices = matrices.astype(np.float64)  # once, for all pieces

        def products(rows: np.ndarray) -> np.ndarray:
            sums = exact_matmul(rows.swapaxes(0, 1), matrices, self.operand, weights, self.accumulator)
            return sums.swapaxes(0, 1).astype(self.type.dtype)

        return in_pieces(products, codes[0].reshape(-1, len(self.weights), self.n_in), self.type).reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        """With several matrices, `pixels` counts vectors, and a word has one for each matrix or a multiple."""
        one = [Folding(pe, simd) for pe in divisors(self.n_out) for simd in divisors(self.n_in)]
        return one + [each for each in several_pixels(one[-1], self.vectors) if each.pixels % len(self.weights) == 0]

    def is_one_matrix_at(self, folding: Folding) -> bool:
        """Whether each multiplier then has one weight, for good."""
        return self.weights.shape == (1, folding.pe, folding.simd) and not self.declared

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((folding.simd * folding.pixels,), (folding.pe * folding.pixels,))

    def cycles(self, folding: Folding) -> int:
        return self.operations // folding.parallelism

    def timing(self, folding: Folding) -> Timing:
        # The first group of outputs reads a vector and keeps it; later groups replay it.
        words, groups = self.n_in // folding.simd, self.n_out // folding.pe
        reads = Repeated(Paced(words), self.vectors // folding.pixels, words * groups)
        return Timing((reads,), (Paced(self.cycles(folding) // words, words - 1, words),))

    def multipliers(self, folding: Folding) -> int:
        return folding.parallelism

    @property
    def operations(self) -> int:
        return self.size * self.n_in
