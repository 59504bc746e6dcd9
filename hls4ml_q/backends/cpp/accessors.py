"""A layer's constants, laid out so that one iteration of its kernel reads them in one cycle."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.backends.cpp.costs import ULTRA_READ_CYCLES, Cells, memory, memory_cells
from hls4ml_q.backends.cpp.literals import integer_type, literal
from hls4ml_q.backends.cpp.packing import Packing, initializer
from hls4ml_q.ir.constants import Constants
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources

_CELLS: dict[str | None, Cells] = {"lut": "luts", "block": "blocks", "ultra": "ultras"}
_IMPLEMENTATIONS = {"luts": "lutram", "blocks": "bram", "ultras": "uram"}


@dataclass(frozen=True, eq=False)
class Accessor(Constants):
    """A member function of a config struct, and the packed table behind it, if it needs one.

    `values` has an axis for each index, of size 1 where that index does not matter. The indices that are neither of
    `banks` nor of `fields` make up the address.
    """

    indices: tuple[str, ...] = ()
    banks: tuple[str, ...] = ()  # unrolled indices whose reads have addresses of their own
    fields: tuple[str, ...] = ()  # unrolled indices whose reads share an address
    many_readers: bool = False  # a bank may be read at several addresses in one cycle
    bipolar: bool = False
    zeros: int = 0  # low bits of every value, which are not stored
    formula: str | None = None  # of the indices, in place of a table
    wired: bool = False  # in such a datapath an address is a constant, unless there are `many_readers`
    meaning: str = ""  # a comment above it
    stem: str = ""  # of its names in the firmware
    place: int = 0  # in the weight image, if it is loaded

    @property
    def is_table(self) -> bool:
        return self.loaded or bool(self.axes)

    @property
    def is_external(self) -> bool:
        return self.storage == "external"

    @cached_property
    def axes(self) -> list[int]:
        """Those that matter."""
        if self.formula or self.type.low == self.type.high:
            return []
        return [axis for axis, size in enumerate(self.values.shape) if size > 1]

    @cached_property
    def _roles(self) -> tuple[list[int], list[int], list[int]]:
        """The axes that choose the bank, the address and the field."""
        axes = self.axes
        banks, fields = ([axis for axis in axes if self.indices[axis] in role] for role in (self.banks, self.fields))
        return banks, [axis for axis in axes if axis not in banks + fields], fields

    @property
    def _stored(self) -> IntType:
        return IntType(0, 1) if self.bipolar else IntType(self.type.low >> self.zeros, self.type.high >> self.zeros)

    @cached_property
    def packing(self) -> Packing:
        return Packing(self._stored.width, *(self._count(axes) for axes in self._roles))

    def _count(self, axes: list[int]) -> int:
        return math.prod(self.values.shape[axis] for axis in axes)

    @property
    def cells(self) -> Cells | None:
        """None if its reads are constants."""
        if self.loaded and self.packing.depth == 1:
            return "registers"
        if not self.axes or self.is_external or self.packing.depth == 1 or (self.wired and not self.many_readers):
            return None
        return _CELLS.get(self.storage) or memory_cells(self.packing.word_bits, self.packing.words)

    def resources(self, family: Family) -> Resources:
        """With one reader for each bank."""
        if not self.cells:
            return Resources()
        packing = self.packing
        row_choice = Resources(lut=packing.word_bits / 3 if packing.rows > 1 else 0)
        if self.loaded:  # each piece is a memory
            piece = memory(family, min(packing.word_bits, packing.piece_bits), packing.words, self.cells)
            piece += Resources(lut=4, ff=packing.piece_bits * (self.cells == "registers"))
            return (piece * packing.pieces + row_choice) * packing.memories
        return (memory(family, packing.word_bits, packing.words, self.cells) + row_choice) * packing.memories

    @property
    def file(self) -> str:
        return f"{self.stem}.inc"

    @property
    def codes(self) -> np.ndarray:
        """`[bank, address, field]`, as they are stored."""
        order = [axis for axes in self._roles for axis in axes]
        values = self.values >> self.zeros if self.zeros else self.values
        codes = np.moveaxis((values > 0).view(np.int8) if self.bipolar else values, order, range(len(order)))
        return codes.reshape(self.packing.banks, self.packing.depth, -1)

    def text(self) -> bytes:
        return initializer(self.packing.pack(self.codes))

    @property
    def bits(self) -> np.ndarray:
        """`[word, bit]`, with the pieces of all memories side by side."""
        pieces = np.ascontiguousarray(self.packing.pack(self.codes).swapaxes(0, 1))
        return np.unpackbits(pieces.reshape(self.packing.words, -1).view(np.uint8), axis=1, bitorder="little")

    @property
    def element(self) -> str:
        if self.formula:
            return "int"
        return "nnet::bipolar" if self.bipolar else integer_type(self.type)

    @property
    def declaration(self) -> str:
        return f"std::uint{self.packing.piece_bits}_t {self.stem}_table{_brackets(self.packing.shape)}"

    @property
    def packing_type(self) -> str:
        packing, stored = self.packing, self._stored
        signed, layout = str(stored.signed).lower(), f"/*slice_fields=*/{packing.slice_fields}, /*rows=*/{packing.rows}"
        fields = f"{integer_type(stored)}, /*bits=*/{packing.bits}, /*signed=*/{signed}"
        return f"nnet::packing<{fields}, /*slices=*/{packing.slices}, {layout}>"

    @property
    def parameters(self) -> str:
        used = re.findall(r"\w+", self.formula) if self.formula else [self.indices[axis] for axis in self.axes]
        return ", ".join(f"int {index}" if index in used else "int" for index in self.indices)

    @property
    def expression(self) -> str:
        if not self.is_table:
            return self.formula or literal(self.type.low)
        banks, address, fields = self._roles
        place = f"{self._position(banks)}, {self._position(address, varies=True)}, {self._position(fields)}"
        code = f"{self.stem}_packing::read({self.stem}_table, {place})"
        if self.zeros:
            return f"{self.element}({code}) << {self.zeros}"
        return f"{code} != 0 ? 1 : -1" if self.bipolar else code

    def _position(self, axes: list[int], varies: bool = False) -> str:
        def term(index: str, stride: int) -> str:
            if varies and stride.bit_count() > 1:
                return f"nnet::times<{stride}>({index})"
            return index if stride == 1 else f"{index} * {stride}"

        return " + ".join(term(self.indices[axis], self._count(axes[n + 1 :])) for n, axis in enumerate(axes)) or "0"

    @property
    def pragmas(self) -> list[str]:
        packing, variable, lines = self.packing, f"variable={self.stem}_table", []
        if packing.memories > 1:
            lines.append(f"array_partition {variable} type=complete dim=1")
        if self.loaded:
            lines.append(f"array_partition {variable} type=complete dim=3")
            if self.cells == "registers":
                return [*lines, f"array_partition {variable} type=complete dim=2"]
            ports = "1wnr" if self.many_readers else "s2p"
            binding = f"bind_storage {variable} type=ram_{ports} impl={_IMPLEMENTATIONS[str(self.cells)]}"
            return [*lines, f"{binding} latency={ULTRA_READ_CYCLES}" if self.cells == "ultras" else binding]
        if packing.pieces > 1:
            lines.append(f"array_reshape {variable} type=complete dim=3")
        if self.cells in ("luts", "blocks") or (self.cells and self.many_readers):
            # A word of several pieces takes one port only once the tool has merged their reads.
            ports = "np" if self.many_readers or packing.pieces > 1 else "1p"
            cells = _IMPLEMENTATIONS.get(self.cells, "lutram")
            lines.append(f"bind_storage {variable} type=rom_{ports} impl={cells}")
        elif self.cells or packing.words == 1:
            lines.append(f"array_partition {variable} type=complete dim=2")
        return lines


def _brackets(items: Iterable[object]) -> str:
    return "".join(f"[{item}]" for item in items)
