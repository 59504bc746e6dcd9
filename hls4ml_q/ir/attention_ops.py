"""The ops that attention and norms need: products of two tensors, embeddings, masks and powers."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hls4ml_q.ir.ops import Elementwise, Op

MINUS_INFINITY = -1e200  # stands for it in a mask, whose constants must be finite
LARGE_EMBEDDING = 1 << 16  # values


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MatMul(Op):
    """`(batch, vectors, inputs)` times `(batch, outputs, inputs)`, or `(batch, inputs, outputs)` if `by_columns`."""

    by_columns: bool = False

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0] @ (inputs[1] if self.by_columns else inputs[1].swapaxes(1, 2))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedding(Op):
    """`table[index, channel]`, for whole indices from zero that are repeated along the last axis."""

    table: np.ndarray
    weight_bits: int | None = None  # of the quantizer that made the table, if one did

    @property
    def is_large(self) -> bool:
        """Whether the table is likely to decide the size of the design."""
        return self.table.size >= LARGE_EMBEDDING

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return self.table[inputs[0].astype(int), np.arange(self.shape[-1])]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Masked(Elementwise):
    """One stage of lines before a softmax, whose biases hide some scores. Those need only lie far below the rest."""

    hides_from: Fraction  # a bias this low or lower hides its score


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Power(Op):
    """`x ** exponent`, with a relative error of about `2 ** -bits`. It is 0 where that has no real, finite value."""

    exponent: Fraction
    bits: int = 16
    quantized: bool = False  # it meets only a narrow quantizer, so it can be exact
    in_domain: bool = False  # its argument is known to be above zero, or the model gives 0 there too

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num(inputs[0] ** float(self.exponent), nan=0, posinf=0, neginf=0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trim(Op):
    """The same values, without the bits below `resolution`, or above `limit`, which they are known to keep."""

    resolution: float
    limit: float | None = None

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0]
