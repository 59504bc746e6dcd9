"""The engine's memories on the chip, and what each takes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

from hls4ml_q.technology.family import Family, Ram
from hls4ml_q.technology.resources import Resources

_MOST_BANKS = 6
_LEAST_WORDS = 16


@dataclass(frozen=True)
class Buffer:
    """For weights or constants."""

    family: Family
    bits: int
    depth: int

    @cached_property
    def _luts(self) -> float:
        if not (ram := self.family.lut_ram) or self.depth > ram.deepest:
            return math.inf
        bits = 2 * ram.bits if ram.splits and 2 * self.depth <= ram.depth else ram.bits
        stacked = math.ceil(self.depth / ram.depth)
        return math.ceil(self.bits / bits) * stacked * ram.luts + self.bits * self.family.lut.multiplexer(stacked)

    @property
    def _blocks(self) -> int:
        return self.family.block_ram.count(self.bits, self.depth)

    @property
    def block(self) -> bool:
        return self._luts > self._blocks * self.family.block_ram.worth_luts

    @property
    def resources(self) -> Resources:
        """With its output register."""
        held = Resources(bram=self._blocks) if self.block else Resources(lut=self._luts)
        return held + Resources(ff=self.bits)


@dataclass(frozen=True)
class Store:
    """The memory for activations. It is built from banks that need no multiplexer inside, for the clock's sake."""

    family: Family
    slices: int  # of a word, which are written apart
    slice_bits: int
    bank_depth: int
    bank_count: int
    large: bool

    @classmethod
    def holding(cls, family: Family, slices: int, slice_bits: int, words: int, large: bool) -> Store:
        """The smallest with so many words."""
        if large:
            assert family.large_ram
            depths = [family.large_ram.deepest]
        else:
            whole = 1 << (max(words, _LEAST_WORDS) - 1).bit_length()
            depths = [depth for depth in (whole, whole // 2, whole // 4, whole // 8) if depth * _MOST_BANKS >= words]
            depths = sorted({min(depth, family.block_ram.deepest) for depth in depths}, reverse=True)
        stores = (cls(family, slices, slice_bits, depth, -(-words // depth), large) for depth in depths)
        return min(stores, key=lambda store: family.worth_in_luts(store.resources))

    @property
    def _ram(self) -> Ram:
        return self.family.large_ram if self.large and self.family.large_ram else self.family.block_ram

    @property
    def depth(self) -> int:
        return self.bank_depth * self.bank_count

    @property
    def banks(self) -> list[int]:
        return [self.bank_depth] * self.bank_count

    @property
    def bank_bits(self) -> int:
        """Of an address within a bank."""
        return (self.bank_depth - 1).bit_length()

    @property
    def single_port(self) -> bool:
        return self._ram.ports < 2

    @property
    def latency(self) -> int:
        return 3 + (self.bank_count > 1)

    @property
    def _padded_bits(self) -> int:
        return -(-self.slice_bits // self._ram.byte_bits) * self._ram.byte_bits

    @property
    def column_slices(self) -> int:
        """That one array of the RTL holds. A large RAM is wide, so its byte enables must keep slices apart."""
        if not self.large:
            return 1
        width = max(width for width, _ in self._ram.shapes)
        fitting = range(1, min(self.slices, max(4 * width // self._padded_bits, 1)) + 1)
        return min(fitting, key=self._large_rams)

    def _large_rams(self, column_slices: int) -> int:
        whole, rest = divmod(self.slices, column_slices)
        counts = [column_slices] * whole + [rest] * bool(rest)
        return sum(self._ram.count(count * self._padded_bits, self.bank_depth) for count in counts)

    @cached_property
    def resources(self) -> Resources:
        bits = self.slices * self.slice_bits
        if self.large:
            bank = Resources(uram=self._large_rams(self.column_slices))
        else:
            bank = Resources(bram=self.slices * self._ram.count(self.slice_bits, self.bank_depth))
        joining = Resources(lut=self.family.lut.multiplexer(self.bank_count), ff=self.bank_count > 1) * bits
        return (bank + Resources(lut=self.slices, ff=bits + self.slices)) * self.bank_count + joining
