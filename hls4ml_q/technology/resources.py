"""Amounts of FPGA resources."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

AMD_KINDS = ("LUT", "FF", "BRAM_18K", "DSP", "URAM")


@dataclass(frozen=True)
class Resources:
    """Methods that take `kinds` want the family's names for these fields, in this order: `Family.kinds`."""

    lut: float = 0
    ff: float = 0
    bram: float = 0  # block RAMs
    dsp: float = 0
    uram: float = 0  # large RAMs, such as UltraRAM or SPRAM

    @classmethod
    def named(cls, amounts: Mapping[str, Any], kinds: Sequence[str]) -> Resources:
        return cls(*(amounts.get(kind) or 0 for kind in kinds))

    def __iter__(self) -> Iterator[float]:
        return iter((self.lut, self.ff, self.bram, self.dsp, self.uram))

    def __add__(self, other: Resources) -> Resources:
        return Resources(
            self.lut + other.lut,
            self.ff + other.ff,
            self.bram + other.bram,
            self.dsp + other.dsp,
            self.uram + other.uram,
        )

    def __mul__(self, count: float) -> Resources:
        return Resources(self.lut * count, self.ff * count, self.bram * count, self.dsp * count, self.uram * count)

    def less(self, other: Resources) -> Resources:
        """What is left, which is never below zero."""
        return Resources(*(max(has - taken, 0) for has, taken in zip(self, other)))

    def as_dict(self, kinds: Sequence[str]) -> dict[str, int]:
        return dict(zip(kinds, map(round, self)))

    def beyond(self, capacity: Resources, kinds: Sequence[str]) -> list[str]:
        """The kinds of which there is too little."""
        return [kind for kind, used, has in zip(kinds, self, capacity) if round(used) > round(has)]

    def shares(self, capacity: Resources) -> list[float]:
        """Of each kind. One of a kind that the part lacks counts as twice the part."""
        return [used / max(has, 0.5) for used, has in zip(self, capacity)]

    def share(self, capacity: Resources) -> float:
        """One price: the sum of the shares that it takes of each kind."""
        return sum(self.shares(capacity))

    def utilization(self, capacity: Resources) -> float:
        """The share that it takes of the scarcest kind."""
        return max(self.shares(capacity))


TYPICAL_DEVICE = Resources(lut=230_000, ff=460_000, bram=620, dsp=1700)  # stands in for an unknown capacity


def kinds_in(estimate: Mapping[str, Any]) -> Sequence[str]:
    """The names of the resources that an estimate counts. One that does not list them is for an AMD part."""
    kinds: Sequence[str] = estimate.get("Resources") or AMD_KINDS
    return kinds
