"""How long signals take in a family of parts. docs/benchmarks.md has the model's measured error."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class TimedPath(NamedTuple):
    """The longest path between two registers."""

    period: float  # the shortest clock period that it allows, in ns, with the margin for wires
    description: str


@dataclass(frozen=True)
class Delays:
    """In picoseconds."""

    lut: int
    net: int  # from one cell to the next
    chain: int  # into a carry chain and out of it
    carry: int  # for each bit along it
    dsp: int  # a product and a sum, with no register
    register: int  # clock to output, and setup
    block_read: int  # from a block RAM's clock to its data, beyond what a register takes
    shift_read: int  # what a shift register's output takes beyond a LUT RAM's
    cascade: int  # through a DSP's adder to the next DSP's
    dsp_stage: int  # the longest step within a DSP that has all its registers
    wire_margin: int  # percent, for the nets that a router makes longer than `net`
    unrolled_margin: int  # percent more in an unrolled design, where a value is wired to all of the next layer
    lut_inputs: int

    def margin(self, unrolled: bool) -> int:
        return self.wire_margin + self.unrolled_margin if unrolled else self.wire_margin

    def usable(self, clock_period: float, unrolled: bool = False) -> int:
        """The picoseconds that a path may take at a clock period in ns."""
        return int(1000 * clock_period * 100 / (100 + self.margin(unrolled)))

    def timed(self, picoseconds: int, description: str) -> TimedPath:
        return TimedPath(picoseconds * (100 + self.wire_margin) / 100 / 1000, description)

    def logic(self, inputs: int) -> int:
        """Of a tree of LUTs that gathers so many signals."""
        levels = 1
        while self.lut_inputs**levels < inputs:
            levels += 1
        return levels * (self.lut + self.net)

    def multiplexer(self, inputs: int) -> int:
        return self.logic(inputs + (inputs - 1).bit_length()) if inputs > 1 else 0

    def adder(self, bits: int) -> int:
        return self.lut + self.net + self.chain + self.carry * bits

    def table(self, address_bits: int) -> int:
        """Of a ROM in LUTs. The multiplexers inside a slice take two more bits, and each further LUT two again."""
        beyond = max(address_bits - self.lut_inputs, 0)
        return self.logic(1) * max((beyond + 1) // 2, 1) + self.lut * min(beyond, 2)

    @property
    def fifo_read(self) -> int:
        """Through a LUT RAM or a shift register, and the multiplexer behind it."""
        return self.shift_read + 2 * self.logic(1)
