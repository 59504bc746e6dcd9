"""All that the compiler knows of a family of FPGAs. families.yml has the built-in ones; see docs/families.md."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from hls4ml_q.technology.delays import Delays
from hls4ml_q.technology.resources import Resources

_DEEPEST_IN_FLIP_FLOPS = 4


@dataclass(frozen=True)
class Lut:
    inputs: int
    mux_inputs: int  # of the widest multiplexer that one LUT holds
    ternary_adders: bool  # a LUT on the carry chain can add three operands
    lone_flip_flops: int  # percent of the flip-flops that follow no LUT, if each of those takes up a LUT's cell

    @property
    def depth(self) -> int:
        """The entries of a one-bit table that it holds."""
        return 1 << self.inputs

    def multiplexer(self, inputs: int) -> int:
        """LUTs for each bit. The slice's own multiplexers join most of them."""
        if inputs <= 1:
            return 0
        return math.ceil(inputs / self.mux_inputs) + (inputs > self.mux_inputs)


@dataclass(frozen=True)
class Dsp:
    """A hard multiplier. The widths of its ports include the sign."""

    wide_bits: int
    narrow_bits: int
    adds: bool  # synthesis moves the adder and the registers around a product into it
    least_product_bits: int  # synthesis builds a narrower product from LUTs, whatever is asked
    least_factor_bits: int  # and one with a narrower factor
    worthwhile_factor_bits: int
    worthwhile_product_bits: int
    worth_luts: int

    def is_worthwhile(self, a_bits: int, b_bits: int) -> bool:
        """Whether a product of such factors goes to a DSP, unless something else is asked."""
        return min(a_bits, b_bits) >= self.worthwhile_factor_bits and a_bits + b_bits >= self.worthwhile_product_bits

    @property
    def piece_bits(self) -> int:
        """The bits of a factor that each further DSP takes."""
        return self.narrow_bits - 1

    def pieces(self, a_bits: int, b_bits: int) -> tuple[range, range]:
        """The bits at which the wider and the narrower of two signed factors are cut. Each pair takes a DSP."""
        narrow, wide = sorted((a_bits, b_bits))
        return self._cuts(wide, self.wide_bits), self._cuts(narrow, self.narrow_bits)

    def _cuts(self, bits: int, port_bits: int) -> range:
        return range(0, max(bits - port_bits, 0) + self.piece_bits, self.piece_bits)

    def count(self, a_bits: int, b_bits: int) -> int:
        """For one whole product of signed factors."""
        return math.prod(map(len, self.pieces(a_bits, b_bits)))


@dataclass(frozen=True)
class LutRam:
    """A group of `luts` LUTs that holds `depth` words."""

    luts: int
    depth: int
    bits: int  # of a word, if reads and writes have an address each
    single_port_bits: int  # if they share one
    splits: bool  # at half the depth, its words are twice as wide
    deepest: int  # memory that is built from such groups


@dataclass(frozen=True)
class ShiftRegister:
    """A LUT as a shift register with an addressed output."""

    depth: int
    slice_depth: int  # that a slice's own multiplexers join
    deepest: int


@dataclass(frozen=True)
class Ram:
    """A kind of hard memory."""

    name: str  # in estimates and device files
    shapes: tuple[tuple[int, int], ...]  # each a width and a depth
    byte_bits: int  # that one write enable covers
    ports: int  # 2 if it can be read and written in the same cycle
    pairs: bool  # two make one of twice the size, with no logic
    rounds_depth: bool  # the vendor's synthesis rounds the depth of an inferred memory up to a power of two
    worth_luts: int  # a memory goes here once each block saves so many

    @cached_property
    def bits(self) -> int:
        return max(width * depth for width, depth in self.shapes)

    @cached_property
    def deepest(self) -> int:
        return max(depth for _, depth in self.shapes)

    def count(self, bits: int, depth: int) -> int:
        """The blocks that a memory takes, in the best of their shapes."""
        return min(-(-bits // width) * -(-depth // words) for width, words in self.shapes)

    def built_depth(self, depth: int) -> int:
        return 1 << (depth - 1).bit_length() if self.rounds_depth else depth


@dataclass(frozen=True)
class Synthesis:
    """How Yosys maps to the family."""

    command: str
    lut_costs: str | None  # if given, LUTs are mapped by `abc -luts` with these
    cells: Mapping[str, Mapping[str, int]]  # by resource: patterns of cells, and how much each takes
    logic_cells: tuple[str, ...]  # patterns of those that count towards a path's depth
    cell_delays: str | None = None  # the file of Yosys's own that has them, if one does

    def count(self, cells: Mapping[str, int], kind: str) -> int:
        """How much of one resource these cells take."""
        amounts = self.cells.get(kind, {}).items()
        return sum(each * cells[cell] for pattern, each in amounts for cell in cells if fnmatchcase(cell, pattern))


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    vendor: str
    part_names: tuple[str, ...]  # patterns, in lower case
    lut: Lut
    dsp: Dsp
    lut_ram: LutRam | None
    shift_register: ShiftRegister | None
    block_ram: Ram
    large_ram: Ram | None  # it has no initial contents, so weights there are loaded
    delays: Delays
    attributes: Mapping[str, str]  # for the RTL, by what they ask for
    synthesis: Synthesis

    @property
    def is_amd(self) -> bool:
        return self.vendor == "AMD"

    @property
    def is_ecp5(self) -> bool:
        return self.synthesis.command.split()[0] == "synth_ecp5"

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The names of its resources, in the order of the fields of `Resources`."""
        common = ("LUT", "FF", self.block_ram.name, "DSP")
        if self.large_ram:
            return (*common, self.large_ram.name)
        return (*common, "URAM") if self.is_amd else common  # AMD's reports list it for every part

    @property
    def deepest_lut_ram(self) -> int:
        """Of a writable memory outside block RAM. Without LUT RAM, it is built from flip-flops."""
        return self.lut_ram.deepest if self.lut_ram else _DEEPEST_IN_FLIP_FLOPS

    def has_part(self, part: str) -> bool:
        return any(fnmatchcase(part.lower(), pattern) for pattern in self.part_names)

    def worth_in_luts(self, used: Resources) -> float:
        """One price, for choosing between two forms of a part where the device's capacity is not at hand."""
        large = used.uram * self.large_ram.worth_luts if self.large_ram else 0
        return used.lut + used.dsp * self.dsp.worth_luts + used.bram * self.block_ram.worth_luts + large

    def placed(self, used: Resources) -> Resources:
        """With the LUTs that placing adds, where a flip-flop can be reached only through its cell's LUT."""
        return replace(used, lut=used.lut + used.ff * self.lut.lone_flip_flops / 100)

    def large_rams(self, bits: int, depth: int) -> int:
        assert self.large_ram
        return self.large_ram.count(bits, depth)

    def suits_large_ram(self, bits: int, depth: int) -> bool:
        """Whether a buffer, which is read while it is written, would fill enough of its large RAMs to go there."""
        if not self.large_ram or self.large_ram.ports < 2:
            return False
        in_blocks = self.block_ram.count(bits, depth) * self.block_ram.worth_luts
        return in_blocks >= self.large_ram.count(bits, depth) * self.large_ram.worth_luts
