"""What a circuit's nodes do, and what each takes in time and area."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word, is_inverted
from hls4ml_q.ir.layers import Layer
from hls4ml_q.technology.delays import Delays
from hls4ml_q.technology.family import Family

Operands = Sequence[Word]
Cost = Counter[str]  # of lut, ff and dsp


def _luts_to_gather(inputs: int, family: Family) -> int:
    return -(-(inputs - 1) // (family.lut.inputs - 1)) if inputs > 1 else 0


def _variables(bits: Sequence[Bit]) -> set[Bit]:
    return {bit | 1 for bit in bits if bit > HIGH}


@dataclass(frozen=True)
class Operation:
    timeless: ClassVar[bool] = True  # it does the same in every cycle, so one node serves operands of any phase
    low_to_high: ClassVar[bool] = False  # no bit of its result depends on a higher bit of an operand
    reads_registers: ClassVar[bool] = True  # if it has registers inside, no logic may come before it in its cycle

    @property
    def latency(self) -> int:
        """The registers inside it."""
        return 0

    @property
    def settling(self) -> int:
        """Picoseconds from the last of those registers to its result."""
        return 0

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        """Picoseconds to its result or, if it has registers inside, the longest way to one of them."""
        return 0

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        return Cost()

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        """The inverted bits that no LUT of its own absorbs. Nodes share these."""
        return (bit for word in operands for bit in word if is_inverted(bit))


@dataclass(frozen=True)
class Receive(Operation):
    """One code of an input port. A lane's ports count their elements in bits."""

    timeless = False
    port: str
    element: int
    ready: int = 0  # picoseconds into the first cycle

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return self.ready


@dataclass(frozen=True)
class ReadTable(Operation):
    """A word of a memory that lies outside the circuit. Its operand, if it has one, is the low part of the address."""

    timeless = False
    reads_registers = False
    table: str
    registers: int
    offset: int = 0  # that the memory must add to each of the table's values
    address_time: int = 0
    data_time: int = 0

    @property
    def latency(self) -> int:
        return self.registers

    @property
    def settling(self) -> int:
        return self.data_time

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return self.address_time


# Functions of a column of bits, as expressions that Verilog and C++ both read. Lanes have `booth` too: see BoothRow.
GATES = {
    "xor": "{0} ^ {1}",
    "parity": "{0} ^ {1} ^ {2}",
    "majority": "{0} & {1} | ({0} | {1}) & {2}",
    # Of three pairs: the two bits of the number of pairs that differ.
    "pair_parity": "{0} ^ {1} ^ {2} ^ {3} ^ {4} ^ {5}",
    "pair_majority": "({0} ^ {1}) & ({2} ^ {3}) | ({0} ^ {1} | {2} ^ {3}) & ({4} ^ {5})",
}


def gated(gate: str, bits: Sequence[Bit]) -> Bit | None:
    """The gate's result for one column, if that takes no logic."""
    if gate not in ("parity", "majority"):
        return None if any(bits) else LOW
    low, middle, high = sorted(bits)
    if middle > HIGH:
        return middle if gate == "majority" and middle == high else None
    if gate == "parity":
        return high ^ low ^ middle
    return low if low == middle else high


@dataclass(frozen=True)
class Gate(Operation):
    """One of `GATES`, bit by bit."""

    low_to_high = True
    name: str

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.logic(len(operands))

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        return Cost(lut=sum(_luts_to_gather(len(_variables(column)), family) for column in zip(*operands)))

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        return iter(())


@dataclass(frozen=True)
class Add(Operation):
    """`a + b + carry` on a carry chain, whose LUTs have room to spare for the logic that makes `b`.

    With a `gate`, `b` is that function of several words. A parity and a majority adder take five words and give two.
    """

    low_to_high = True
    gate: str | None = None
    carry: int = 0
    carries_in: bool = False  # the carry is its last operand, of one bit

    def columns(self, operands: Operands) -> Iterator[tuple[Bit, Bit | None]]:
        """The bits of `a` and of `b`, or None for one that is logic."""
        words = operands[:-1] if self.carries_in else operands
        if not self.gate:
            return zip(*words)
        return zip(words[0], map(partial(gated, self.gate), zip(*words[1:])))

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.adder(width)

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        if not family.lut.ternary_adders:  # each bit of such a carry chain takes its LUT
            return Cost(lut=width + 1)
        return Cost(lut=sum(b is None or (a > HIGH and b > HIGH) for a, b in self.columns(operands)))

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        for a, b in self.columns(operands):
            bit = a if b is None or (a > HIGH and b > HIGH) else a ^ b
            if is_inverted(bit):
                yield bit


@dataclass(frozen=True)
class Logic(Operation):
    """The OR of ANDs, each of the next `sizes[i]` operands. An operand of one bit applies to every bit."""

    low_to_high = True
    sizes: tuple[int, ...]

    def _inputs(self, operands: Operands, width: int) -> tuple[int, list[int]]:
        """How many signals all bits read, and how many more each does."""
        common = _variables([word[0] for word in operands if len(word) == 1])
        own = [word for word in operands if len(word) > 1]
        return len(common), [len(_variables([word[place] for word in own]) - common) for place in range(width)]

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        common, own = self._inputs(operands, width)
        return delays.logic(common + max(own))

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        common, own = self._inputs(operands, width)
        if max(own) == 1 and common >= family.lut.inputs:  # the common signals then come down to two: set and clear
            return Cost(lut=width + _luts_to_gather(common - 1, family))
        return Cost(lut=sum(_luts_to_gather(common + count, family) for count in own))

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        return iter(())


@dataclass(frozen=True)
class Table(Operation):
    """Bit `i` of the result is the bit of `planes[i]` that the operand addresses."""

    planes: tuple[int, ...]

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.table(len(operands[0]))

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        size, full = family.lut.depth, (1 << family.lut.depth) - 1
        if len(operands[0]) <= family.lut.inputs:
            return Cost(lut=width)
        starts = range(0, 1 << len(operands[0]), size)
        leaves = [len({plane >> start & full for start in starts} - {0, full}) for plane in self.planes[:width]]
        return Cost(lut=sum(max(count + count // 3, 1) for count in leaves))

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        return iter(())


@dataclass(frozen=True)
class Multiply(Operation):
    """`a * b` of signed words that fit one DSP, plus a third if there is one."""

    low_to_high = True
    registers: int = 0

    @property
    def latency(self) -> int:
        return self.registers

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return max(delays.dsp // max(self.registers, 1), delays.dsp_stage) + delays.net

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        if family.dsp.adds:
            return Cost(dsp=1)
        return Cost(dsp=1, lut=width * len(operands[2:]), ff=width * self.registers)


@dataclass(frozen=True)
class RegisteredProduct(Operation):
    """`a * b` of signed words, from the output register of an ECP5's multiplier.

    Multipliers lie in a few rows of the part, so the routes to one and back are long. Each gets its own cycle.
    """

    low_to_high = True
    reads_registers = False
    way_back: int  # picoseconds, beyond those of a usual net

    @property
    def latency(self) -> int:
        return 1

    @property
    def settling(self) -> int:
        return self.way_back

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.dsp + delays.net

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        return Cost(dsp=1)


@dataclass(frozen=True)
class MultiplyChain(Operation):
    """The sum of the products of its pairs of operands, through the DSPs' own adders.

    The products take a cycle, and their sum another. A lone product leaves its DSP's adder to what follows.
    """

    products: int
    adder_time: int

    @property
    def latency(self) -> int:
        return 1 if self.products == 1 else 2

    @property
    def settling(self) -> int:
        return self.adder_time if self.products == 1 else 0

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return max(delays.dsp_stage + delays.net, self.products * self.adder_time)

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        return Cost(dsp=self.products)


@dataclass(frozen=True)
class TakeTurns(Operation):
    """Operand `t` in phase `t`."""

    timeless = False
    low_to_high = True

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.logic(len(operands) + (len(operands) - 1).bit_length())

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        counter = (len(operands) - 1).bit_length()
        choices = [len(_variables(column)) for column in zip(*operands)]
        spare = family.lut.inputs - counter
        few = sum(0 < count <= spare or (count == 0 and counter > 2) for count in choices)
        return Cost(lut=few + sum(-(-count // 3) if count > 4 else 1 for count in choices if count > spare))

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        return iter(())


@dataclass(frozen=True)
class Accumulate(Operation):
    """The running sum of its operand from phase 0 on. It starts anew every `turns` phases, `rounds` times."""

    timeless = False
    low_to_high = True
    turns: int
    rounds: int = 1

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.adder(width)

    def cost(self, operands: Operands, width: int, family: Family) -> Cost:
        return Cost(lut=width, ff=width)


@dataclass(frozen=True)
class Instance(Operation):
    """A layer that its backend builds as a whole. Its operands and its result are whole tensors."""

    layer: Layer
    registers: int

    @property
    def latency(self) -> int:
        return self.registers

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.adder(self.layer.type.width)
