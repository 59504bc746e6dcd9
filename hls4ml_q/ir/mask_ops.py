"""The ops for values that fixed point cannot hold: masks, infinities, and results that are no number."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hls4ml_q.ir.ops import Binary, Op
from hls4ml_q.ir.steps import Chain

GIANT = 2**64  # from this magnitude on, a constant is a mask, and is carried as a flag
MASK_MARGIN = 64  # a masked value is built this far from the real ones: exp(-64) is less than any step of a softmax


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Checked(Op):
    """Its input. Where `test`, one of `ir.conditions`, holds, that is an error at run time."""

    test: Chain
    fault: str  # what has then gone wrong, and what would work

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NonFinite(Op):
    """1 where its input is one of `levels`: NaN or an infinity. Passes find those, and leave it only numbers."""

    levels: tuple[float, ...]

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.zeros(self.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HasCode(Op):
    """1 where a model's input has the code that is so far above the lowest of its type. That stands for a mask."""

    above_lowest: int

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.zeros(self.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hide(Binary):
    """The first input, but `level` where the second is 1. That is built as a value just beyond all the others."""

    kind: str = "hide"
    level: float
    margin: int = 0  # the least distance from them
    at_output: bool = False

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.where(inputs[1] > 0, np.clip(self.level, -GIANT, GIANT), inputs[0])
