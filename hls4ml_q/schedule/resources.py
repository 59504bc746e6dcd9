"""Amounts of FPGA resources."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any


def _kind(name: str) -> Any:
    """`name` is its name in reports and device files."""
    return field(default=0, metadata={"name": name})


@dataclass(frozen=True)
class Resources:
    lut: float = _kind("LUT")
    ff: float = _kind("FF")
    bram: float = _kind("BRAM_18K")
    dsp: float = _kind("DSP")
    uram: float = _kind("URAM")

    @classmethod
    def named(cls, amounts: Mapping[str, Any]) -> Resources:
        return cls(*(amounts.get(kind) or 0 for kind in KINDS))

    def __iter__(self) -> Iterator[float]:
        return iter(vars(self).values())

    def __add__(self, other: Resources) -> Resources:
        return Resources(*(a + b for a, b in zip(self, other)))

    def __mul__(self, count: float) -> Resources:
        return Resources(*(amount * count for amount in self))

    def as_dict(self) -> dict[str, int]:
        return dict(zip(KINDS, map(round, self)))

    def beyond(self, capacity: Resources) -> list[str]:
        """The kinds of which there is too little."""
        available = capacity.as_dict()
        return [kind for kind, amount in self.as_dict().items() if amount > available[kind]]

    def shares(self, capacity: Resources) -> list[float]:
        """Of each kind. One of a kind that the part lacks counts as twice the part."""
        return [used / max(has, 0.5) for used, has in zip(self, capacity)]

    def share(self, capacity: Resources) -> float:
        """One price: the sum of the shares that it takes of each kind."""
        return sum(self.shares(capacity))

    def utilization(self, capacity: Resources) -> float:
        """The share that it takes of the scarcest kind."""
        return max(self.shares(capacity))


KINDS: tuple[str, ...] = tuple(each.metadata["name"] for each in fields(Resources))

_BLOCK_SHAPES = ((36, 512), (18, 1024), (9, 2048), (4, 4096), (2, 8192), (1, 16384))


def block_rams(bits: int, depth: int) -> int:
    """18 Kb blocks for a memory, in the best of their shapes."""
    return min(-(-bits // width) * -(-depth // words) for width, words in _BLOCK_SHAPES)


ULTRA_BITS, ULTRA_DEPTH = 72, 4096
_BLOCKS_WORTH_AN_ULTRA = 6


def ultra_rams(bits: int, depth: int) -> int:
    return -(-bits // ULTRA_BITS) * -(-depth // ULTRA_DEPTH)


def suits_ultra(bits: int, depth: int) -> bool:
    """Whether a buffer would fill enough of its UltraRAMs to be offered in them."""
    return block_rams(bits, depth) >= _BLOCKS_WORTH_AN_ULTRA * ultra_rams(bits, depth)
