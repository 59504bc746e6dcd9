"""Several narrow products in one DSP's multiplier.

Factors that share their other factor lie side by side in one wide number, and so do their products.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from hls4ml_q.ir.types import ZERO, IntType
from hls4ml_q.technology.family import Dsp

_BORROW = IntType(-1, 0)


def signed_width(codes: IntType) -> int:
    return (codes | _BORROW).width


@dataclass(frozen=True)
class Packing:
    """`lanes` factors of the type `packed` times one of the type `shared`. Each product has a signed field."""

    packed: IntType
    shared: IntType
    lanes: int = 1
    chain: int = 1  # how many products a field can add up
    overlaps: int = 0  # how many of the lowest fields share their top bit with the next

    @cached_property
    def field_bits(self) -> int:
        """A negative field borrows one from the field above it."""
        sums = (self.packed * self.shared | ZERO) * self.chain
        return signed_width(sums + _BORROW if self.lanes > 1 else sums)

    def place(self, lane: int) -> int:
        return lane * self.field_bits - min(lane, self.overlaps)

    @property
    def wraps(self) -> bool:
        """Whether a factor that lends one to the lane below can leave its width."""
        return self.lanes > 1 and self.packed.low == -1 << self.packed.width - 1

    @property
    def wide(self) -> IntType:
        """Holds the packed factors together."""
        return IntType.of_width(self.place(self.lanes - 1) + self.packed.width + self.wraps, self.packed.signed)

    @property
    def product_bits(self) -> int:
        return self.place(self.lanes - 1) + self.field_bits

    def fits(self, dsp: Dsp) -> bool:
        """Whether it takes only one."""
        narrow, wide = sorted((signed_width(self.wide), signed_width(self.shared)))
        apart = self.lanes == 1 or self.place(1) >= self.packed.width
        return apart and narrow <= dsp.narrow_bits and wide <= dsp.wide_bits

    def multipliers(self, products: int) -> int:
        """For so many products that share a factor."""
        return math.ceil(products / self.lanes)

    def chained(self, longest: int, dsp: Dsp) -> Packing:
        """With the bits that the port has left as guard bits."""
        options = (replace(self, chain=chain) for chain in range(1 if self.overlaps else longest, 1, -1))
        return next((each for each in options if each.fits(dsp)), self)

    def lending(self, factors: np.ndarray) -> np.ndarray:
        """`[..., product]`, each less the one that a negative lane below it borrows."""
        lent = factors.astype(IntType(self.packed.low - 1, self.packed.high).dtype)
        for product in range(factors.shape[-1]):
            if product % self.lanes:
                lent[..., product] -= lent[..., product - 1] < 0
        return lent


@cache
def densest(packed: IntType, shared: IntType, products: int, dsp: Dsp) -> Packing:
    """For so many products that share a factor: the fewest multipliers, and then the fewest lanes and overlaps."""
    best = Packing(packed, shared)
    for lanes in range(2, min(products, dsp.wide_bits) + 1):
        options = (Packing(packed, shared, lanes, overlaps=overlaps) for overlaps in range(lanes))
        if (found := next((each for each in options if each.fits(dsp)), None)) is None:
            break
        if found.multipliers(products) < best.multipliers(products):
            best = found
    return best


def unsigned(codes: IntType) -> IntType:
    """What signed codes become with their sign bit inverted."""
    lift = codes.signed << codes.width - 1
    return IntType(0, codes.high + lift) | IntType(0, lift)
