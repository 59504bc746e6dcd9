"""Sums, maxima and minima over taps: pooling, reductions and depthwise convolution."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing, in_pieces, several_pixels
from hls4ml_q.ir.layers.matvec import dot_range
from hls4ml_q.ir.moves import Paced, Repeated
from hls4ml_q.ir.ops import REDUCTIONS
from hls4ml_q.ir.types import ZERO, IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reduce(Layer):
    """From `(..., taps, channels)` to `(..., channels)`. It takes PE channels of SIMD taps at once."""

    kind = "reduce"
    takes_narrow_codes = True
    knobs = ("PE", "SIMD")
    operation: str  # sum, max or min
    taps: int
    channels: int
    weights: np.ndarray | None = None  # [tap, channel], for a weighted sum

    @property
    def operand(self) -> IntType:
        return self.inputs[0].type

    def _range(self, x: IntType) -> IntType:
        if self.weights is not None:
            return dot_range(self.weights.T, x, self.declared.get("weights"))
        return x * self.taps if self.operation == "sum" else x

    @cached_property
    def type(self) -> IntType:
        return self._range(self.inputs[0].type)

    @cached_property
    def accumulator(self) -> IntType:
        return self._range(self.inputs[0].type | ZERO)

    @cached_property
    def weight_type(self) -> IntType:
        return IntType(1, 1) if self.weights is None else self.constants["weights"].type

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        def reduced(rows: np.ndarray) -> np.ndarray:
            x = rows.astype(self.accumulator.dtype, copy=False)
            if self.weights is not None:
                return np.einsum("ptc,tc->pc", x, self.weights.astype(x.dtype))
            return REDUCTIONS[self.operation](x, axis=1)

        return in_pieces(reduced, codes[0].reshape(-1, self.taps, self.channels), self.type).reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        # Channels come first in the stream, so a word holds several taps only if it holds all channels.
        one = [Folding(pe) for pe in divisors(self.channels)]
        one += [Folding(self.channels, simd) for simd in divisors(self.taps)[1:]]
        return one + several_pixels(one[-1], self.size // self.channels)

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((folding.parallelism,), (folding.pe * folding.pixels,))

    def cycles(self, folding: Folding) -> int:
        return self.size * self.taps // folding.parallelism

    def timing(self, folding: Folding) -> Timing:
        cycles, turns, groups = self.cycles(folding), self.taps // folding.simd, self.channels // folding.pe
        last_tap = Paced(groups, (turns - 1) * groups)
        return Timing((Paced(cycles),), (Repeated(last_tap, cycles // (turns * groups), turns * groups),))

    def multipliers(self, folding: Folding) -> int:
        return 0 if self.weights is None else folding.parallelism
