"""How long signals take in each family of parts. docs/benchmarks.md has the model's measured error."""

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
    lut_inputs: int = 6

    def logic(self, inputs: int) -> int:
        """Of a tree of LUTs that gathers so many signals."""
        levels = 1
        while self.lut_inputs**levels < inputs:
            levels += 1
        return levels * (self.lut + self.net)

    def adder(self, bits: int) -> int:
        return self.lut + self.net + self.chain + self.carry * bits


DELAYS = {
    "xc7": Delays(lut=250, net=600, chain=480, carry=18, dsp=3900, register=450),
    "xcu": Delays(lut=150, net=430, chain=350, carry=7, dsp=3300, register=250),
    "xcup": Delays(lut=120, net=350, chain=280, carry=5, dsp=2600, register=200),
}
