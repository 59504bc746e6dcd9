"""How long signals take in a family of parts. docs/benchmarks.md has the model's measured error."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Delays:
    """In picoseconds."""

    lut: int
    net: int  # from one cell to the next
    chain: int  # into a carry chain and out of it
    carry: int  # for each bit along it
    dsp: int  # a product and a sum, with no register
    register: int  # clock to output, and setup
    enabled_adder: int  # an adder of a streamed stage with its routing, under the stage's clock enable
    lut_inputs: int

    def logic(self, inputs: int) -> int:
        """Of a tree of LUTs that gathers so many signals."""
        levels = 1
        while self.lut_inputs**levels < inputs:
            levels += 1
        return levels * (self.lut + self.net)

    def adder(self, bits: int) -> int:
        return self.lut + self.net + self.chain + self.carry * bits
