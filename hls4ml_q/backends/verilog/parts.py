"""Memories. How each is built is decided here, for the templates and the cost model alike."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.ir.constants import Constants
from hls4ml_q.technology.family import Family

_BLOCK_PRICE = 256  # in inputs of a multiplexer, as Yosys weighs them
_CELL_PRICE = 2  # beyond that of its blocks, where a cell can be a pair of them
_SLICED_CYCLES = 3  # for a block, its output register, and the multiplexer of its slices
_ULTRA_RAMS_PER_REGISTER = 4  # along a cascade


def levels(count: int) -> int:
    """The bits that number `count` things, and the depth of a binary tree over them."""
    return (count - 1).bit_length()


def luts_for_a_bit(family: Family, depth: int) -> float:
    """Of a table. Past two, Yosys joins them with further LUTs as often as with a slice's own multiplexers."""
    luts = math.ceil(depth / family.lut.depth)
    return luts * (4 / 3 if luts > 2 else 1)


class Layout(NamedTuple):
    """A deep memory is cut into slices of `rows` words, which lie side by side in the blocks."""

    blocks: int
    slices: int
    rows: int


@cache
def _layout(family: Family, bits: int, depth: int, writable: bool) -> Layout:
    """As synthesis chooses it. A write takes whole bytes."""
    ram = family.block_ram
    shapes = [(1, width, words) for width, words in ram.shapes]
    if ram.pairs:
        shapes += [(2, width, 2 * words) for width, words in ram.shapes]
        shapes += [(2, 2 * width, words) for width, words in ram.shapes]
    options = []
    for size, width, words in shapes:
        slices, byte = math.ceil(depth / words), min(width, ram.byte_bits) if writable else 1
        cells = math.ceil(math.ceil(bits / byte) * byte * slices / width)
        price = cells * (size * _BLOCK_PRICE + _CELL_PRICE * ram.pairs) + bits * (slices - 1)
        options.append((price, Layout(size * cells, slices, words)))
    return min(options)[1]


@dataclass(frozen=True)
class Memory:
    family: Family
    bits: int
    depth: int
    copies: int = 1  # one for each read port
    writable: bool = True
    style: str | None = None  # lut, block or ultra; None if its size decides

    @property
    def ultra(self) -> bool:
        return self.style == "ultra"

    @property
    def block(self) -> bool:
        """Or UltraRAM, which is read alike."""
        family = self.family
        if self.style:
            return self.style != "lut" and self.depth > 1
        if self.writable and self.depth > family.deepest_lut_ram:
            return True
        luts, blocks = self.bits * luts_for_a_bit(family, self.depth), family.block_ram.count(self.bits, self.depth)
        return self.depth > family.lut.depth and luts >= family.block_ram.worth_luts * blocks

    @property
    def fold(self) -> int:
        """The words of a table that lie side by side in a row of UltraRAM, which has only one shape."""
        ram = self.family.large_ram
        if not (self.ultra and ram):
            return 1
        folds = [1 << power for power in range(levels(-(-self.depth // ram.deepest)) + 1)]
        return min(folds, key=lambda fold: ram.count(self.bits * fold, -(-self.depth // fold)))

    @property
    def layout(self) -> Layout:
        """The tightest, which has the most slices and so decides the timing."""
        return _layout(self.family, self.bits, self.depth, self.writable)

    @property
    def built_layout(self) -> Layout:
        """What the vendor's synthesis makes of it, which may round its depth up."""
        return _layout(self.family, self.bits, self.family.block_ram.built_depth(self.depth), self.writable)

    def read_time(self, cycles: int = 1) -> int:
        """Picoseconds from the clock to its word, beyond a register's, if it is read in so many cycles."""
        if not self.block:
            return 0
        hidden = 1 if self.ultra or self.slices(cycles) > 1 else self.layout.slices
        return self.family.delays.block_read + self.family.delays.multiplexer(hidden)

    def read_cycles(self, fabric: Fabric, fold: int = 1) -> int:
        """From an address to its word. Synthesis moves the registers behind UltraRAMs into their cascade."""
        cycles = 1 + (self.block and fabric.registers_blocks)
        if self.ultra and self.family.large_ram:
            cascade = (self.depth - 1) // (fold * self.family.large_ram.deepest * _ULTRA_RAMS_PER_REGISTER)
            return cycles + cascade + (fold > 1)
        too_slow = fabric.delays.register + self.read_time() > fabric.period
        return _SLICED_CYCLES if too_slow and self.slices(_SLICED_CYCLES) > 1 else cycles

    def slices(self, cycles: int) -> int:
        """Those that the RTL picks from, behind the blocks' output registers, if it is read in so many cycles."""
        if not self.block or self.ultra or cycles < _SLICED_CYCLES or self.layout.rows.bit_count() > 1:
            return 1
        return math.ceil(self.depth / self.layout.rows)

    def rows(self, cycles: int) -> int:
        return self.layout.rows if self.slices(cycles) > 1 else self.depth


@dataclass(frozen=True)
class Index:
    """A signal with which each of `lanes` lanes picks its own entry of a table, `time` cycles into an iteration."""

    signal: str
    lanes: int
    time: int


@dataclass(frozen=True, eq=False)
class Rom(Constants):
    """Constants that a kernel wants `time` cycles into an iteration. With nothing to address them, they are wires.

    `values` has an axis for each signal of `rows`, then one for the `index` if there is one, then the lanes of a word.
    An axis of size 1 ignores its signal. Lane `i` of the kernel takes lane `i % lanes` of the table.
    """

    time: int = 0
    rows: tuple[str, ...] = ()
    index: Index | None = None
    merged: int = 1  # how many axes the first signal counts through, so that large tables can stay views
    family: Family = field(kw_only=True)
    read_cycles: int = field(default=1, kw_only=True)  # that its memory may take, if there is time for them

    @property
    def reading(self) -> int:
        """The registers between its address and its word."""
        return min(self.read_cycles, self.time - (self.index.time if self.index else 0))

    @property
    def _sizes(self) -> tuple[int, ...]:
        shape = (math.prod(self.values.shape[: self.merged]), *self.values.shape[self.merged :])
        return shape[: len(self.rows) + bool(self.index)]

    @property
    def address(self) -> list[str]:
        """The signals of `rows` that matter, highest bits first."""
        return [signal for signal, size in zip(self.rows, self._sizes) if size > 1]

    @property
    def address_bits(self) -> int:
        return sum(map(levels, self._sizes[: len(self.rows)]))

    @property
    def index_bits(self) -> int:
        return levels(self._sizes[-1]) if self.index else 0

    @property
    def lanes(self) -> int:
        return self.values.size // math.prod(self._sizes)

    @cached_property
    def _padded_sizes(self) -> list[int]:
        """Signals are joined into an address, so all but the highest span a power of two."""
        sizes = [size for size in self._sizes if size > 1]
        return sizes[:1] + [1 << levels(size) for size in sizes[1:]]

    @cached_property
    def memory(self) -> Memory:
        depth = math.prod(self._padded_sizes)
        bits, copies = (
            (self.type.width, self.index.lanes) if self.index and self.index_bits else (self.type.width * self.lanes, 1)
        )
        return Memory(self.family, bits, depth, copies, self.loaded, self.storage)

    @property
    def fold(self) -> int:
        return self.memory.fold

    def in_rows(self, words: np.ndarray) -> np.ndarray:
        """Some lanes of `words`, with its memory's slices side by side."""
        slices, rows = self.memory.slices(self.reading), self.memory.rows(self.reading)
        padded = words.take(np.arange(slices * rows), axis=0, mode="clip") if slices > 1 else words
        return padded.reshape(slices, rows, -1).swapaxes(0, 1).reshape(rows, -1)

    @cached_property
    def words(self) -> np.ndarray:
        """`[address, lane]`. Padding repeats its neighbour, which logic minimizes well."""
        values = self.values.reshape(*(size for size in self._sizes if size > 1), self.lanes)
        for axis, size in enumerate(self._padded_sizes):
            values = values.take(np.arange(size), axis, mode="clip")
        return values.reshape(-1, self.lanes)
