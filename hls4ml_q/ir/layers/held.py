"""A matrix layer whose weights pass by once a frame."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.ir.geometry import Geometry, divisors
from hls4ml_q.ir.layers.base import Folding, Timing
from hls4ml_q.ir.layers.matvec import MatVec
from hls4ml_q.ir.layers.window import Window
from hls4ml_q.ir.moves import Paced
from hls4ml_q.ir.types import IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HeldMatVec(MatVec):
    """One matrix times the windows of an image. A frame has three phases.

    It stores its input. Then each word of PE x SIMD weights meets every pixel, and adds to that pixel's sums, which it
    stores too. Then it gives out the sums.
    """

    kind = "held_matvec"
    can_be_wired = False

    geometry: Geometry
    fill: int = 0

    @cached_property
    def window(self) -> Window:
        """That it does the work of."""
        shape = (self.vectors, self.n_in)
        return Window(name=self.name, inputs=self.inputs, shape=shape, geometry=self.geometry, fill=self.fill)

    @property
    def operand(self) -> IntType:
        return self.window.type

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        return super().evaluate(self.window.evaluate(*codes))

    def foldings(self) -> Iterable[Folding]:
        return [Folding(pe, simd) for pe in divisors(self.n_out) for simd in divisors(self.geometry.channels)]

    def is_one_matrix_at(self, folding: Folding) -> bool:
        return False

    def phases(self, folding: Folding) -> tuple[int, int, int]:
        """The iterations of each."""
        return self.inputs[0].size // folding.simd, self.operations // folding.parallelism, self.size // folding.pe

    def cycles(self, folding: Folding) -> int:
        return sum(self.phases(folding))

    def timing(self, folding: Folding) -> Timing:
        storing, multiplying, giving = self.phases(folding)
        return Timing((Paced(storing),), (Paced(giving, storing + multiplying),))
