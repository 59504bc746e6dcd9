"""The past of an endless signal."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer
from hls4ml_q.ir.types import ZERO, IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Delays(Layer):
    """For each code, `taps` codes that lie `distance` apart in the stream and end with it. Zeros come first."""

    kind = "delays"
    can_be_wired = False

    taps: int
    distance: int

    @property
    def type(self) -> IntType:
        return self.inputs[0].type | ZERO

    @property
    def keeps_state(self) -> bool:
        return True

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        reach = (self.taps - 1) * self.distance
        signal = np.concatenate([np.zeros(reach, codes[0].dtype), codes[0].ravel()])
        taps = [signal[first:][: codes[0].size] for first in range(0, reach + 1, self.distance)]
        return np.stack(taps, -1).reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        return [Folding(pe) for pe in divisors(math.gcd(self.distance, self.inputs[0].size))]

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((folding.pe,), (folding.pe * self.taps,))

    def cycles(self, folding: Folding) -> int:
        return self.inputs[0].size // folding.pe

    def memory(self, folding: Folding) -> tuple[int, int]:
        """The width and the depth. A word has all but the latest taps of PE codes."""
        return folding.pe * (self.taps - 1) * self.type.width, self.distance // folding.pe
