"""The op that selects among boxes."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hls4ml_q.ir.ops import Op

NO_BOX = -1


def selected_boxes(
    lows: np.ndarray, highs: np.ndarray, scores: np.ndarray, eligible: np.ndarray, overlap: Fraction, count: int
) -> np.ndarray:
    """`(sets, count)` indices, from corners `(sets, boxes, 2)` and the others as `(sets, boxes)`."""
    sets, areas, alive = np.arange(len(scores)), (highs - lows).prod(axis=2), eligible.astype(bool)
    picks, lowest = np.full((len(scores), count), NO_BOX), scores.min() - 1
    for turn in range(count):
        if not alive.any():
            break
        best = np.where(alive, scores, lowest).argmax(axis=1)
        picks[:, turn] = np.where(alive.any(axis=1), best, NO_BOX)
        sides = np.minimum(highs, highs[sets, best, None]) - np.maximum(lows, lows[sets, best, None])
        shared = np.maximum(sides, 0).prod(axis=2)
        union = areas + areas[sets, best, None] - shared
        alive &= shared * overlap.denominator <= union * overlap.numerator
        alive[sets, best] = False
    return picks


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SelectBoxes(Op):
    """Greedy non-maximum suppression, as `selected_boxes`. Behind the last box that is left, it gives NO_BOX."""

    reserves_name = True
    overlap: Fraction  # a box goes if its intersection over union with a selected one is above this

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        lows, highs, scores, eligible = inputs
        return selected_boxes(lows, highs, scores, eligible, self.overlap, self.shape[1]).astype(float)
