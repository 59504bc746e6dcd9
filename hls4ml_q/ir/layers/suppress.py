"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from hls4ml_q.ir.box_ops import NO_BOX, selected_boxes
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.layers.recurrent import PacedFolding
from hls4ml_q.ir.moves import Paced, Repeated
from hls4ml_q.ir.types import IntType

_SIMDS = (1, 2, 4, 8, 16)  # powers of two, so that a box's word and lane are bits of its index


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Suppress(Layer):
    """For each of several sets of boxes, the indices of the best `shape[1]` that overlap no better one, or NO_BOX.

    Its inputs are each box's lower corner, its upper corner, its score, and 1 if it may be selected. It stores them
    in the first round. Each further round drops the boxes that overlap the last selection, and finds the next.
    """

    kind = "suppress"
    knobs = ("SIMD",)
    can_be_wired = False
    overlap: Fraction

    @property
    def sets(self) -> int:
        return self.shape[0]

    @property
    def rounds(self) -> int:
        return self.shape[1]

    @property
    def boxes(self) -> int:
        return self.inputs[2].size // self.sets

    @cached_property
    def type(self) -> IntType:
        return IntType(NO_BOX, self.boxes - 1)

    @property
    def coordinate(self) -> IntType:
        return self.inputs[0].type | self.inputs[1].type

    @property
    def side(self) -> IntType:
        return IntType(0, self.coordinate.high - self.coordinate.low)

    @property
    def area(self) -> IntType:
        return self.side * self.side

    @cached_property
    def accumulator(self) -> IntType:
        """Holds every coordinate, their differences, and both sides of the test for overlap."""
        return self.coordinate | self.side * -1 | self.area * (2 * self.overlap.denominator)

    @property
    def entry_bits(self) -> int:
        """Of a stored box with its score."""
        return 4 * self.coordinate.width + self.inputs[2].type.width

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        lows, highs = (x.astype(self.accumulator.dtype).reshape(-1, self.boxes, 2) for x in codes[:2])
        scores, eligible = (x.reshape(-1, self.boxes) for x in codes[2:])
        return selected_boxes(lows, highs, scores, eligible, self.overlap, self.rounds).reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        return [Folding(simd=simd) for simd in _SIMDS if self.boxes % simd == 0]

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((2 * folding.simd, 2 * folding.simd, folding.simd, folding.simd), (1,))

    def round_cycles(self, folding: Folding) -> int:
        """It ends with a pause, in which the selection passes through the pipeline."""
        return self.boxes // folding.simd + (folding.pause if isinstance(folding, PacedFolding) else 0)

    def cycles(self, folding: Folding) -> int:
        return self.size * self.round_cycles(folding)

    def timing(self, folding: Folding) -> Timing:
        length = self.round_cycles(folding)
        loading = Repeated(Paced(self.boxes // folding.simd), self.sets, self.rounds * length)
        return Timing((loading,) * len(self.inputs), (Paced(self.size, length - 1, length),))

    @property
    def operations(self) -> int:
        return self.size * self.boxes
