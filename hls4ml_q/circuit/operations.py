"""What a circuit's nodes do, and what each takes in time and area."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from hls4ml_q.circuit.bits import HIGH, Bit, Word, is_inverted
from hls4ml_q.ir.layers import Layer
from hls4ml_q.technology.delays import Delays
from hls4ml_q.technology.family import Dsp

Operands = Sequence[Word]
Cost = Counter[str]  # of lut, ff and dsp

_LUT_INPUTS = 6


def _luts_to_gather(inputs: int) -> int:
    return -(-(inputs - 1) // (_LUT_INPUTS - 1)) if inputs > 1 else 0


def _variables(bits: Sequence[Bit]) -> set[Bit]:
    return {bit | 1 for bit in bits if bit > HIGH}


@dataclass(frozen=True)
class Operation:
    timeless: ClassVar[bool] = True  # it does the same in every cycle, so one node serves operands of any phase
    low_to_high: ClassVar[bool] = False  # no bit of its result depends on a higher bit of an operand

    @property
    def latency(self) -> int:
        """The registers inside it. With any, it reads registers and its result comes from one."""
        return 0

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return 0

    def cost(self, operands: Operands, width: int) -> Cost:
        return Cost()

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        """The inverted bits that no LUT of its own absorbs. Nodes share these."""
        return (bit for word in operands for bit in word if is_inverted(bit))


@dataclass(frozen=True)
class Receive(Operation):
    """One code of an input port."""

    timeless = False
    port: str
    element: int


def gated(gate: str, bits: Sequence[Bit]) -> Bit | None:
    """The `parity` or `majority` of three bits, if that takes no logic."""
    low, middle, high = sorted(bits)
    if middle > HIGH:
        return middle if gate == "majority" and middle == high else None
    if gate == "parity":
        return high ^ low ^ middle
    return low if low == middle else high


@dataclass(frozen=True)
class Add(Operation):
    """`a + b + carry` on a carry chain, whose LUTs have room to spare for the logic that makes `b`.

    With a `gate`, `b` is that function of three words. Two such adders take five words and give two.
    """

    low_to_high = True
    gate: str | None = None
    carry: int = 0

    def columns(self, operands: Operands) -> Iterator[tuple[Bit, Bit | None]]:
        """The bits of `a` and of `b`, or None for one that is logic."""
        if not self.gate:
            return zip(*operands)
        return ((a, gated(self.gate, rest)) for a, *rest in zip(*operands))

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.adder(width)

    def cost(self, operands: Operands, width: int) -> Cost:
        return Cost(lut=sum(b is None or min(a, b) > HIGH for a, b in self.columns(operands)))

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        for a, b in self.columns(operands):
            bit = a if b is None or min(a, b) > HIGH else max(a, b) ^ min(a, b)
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

    def cost(self, operands: Operands, width: int) -> Cost:
        common, own = self._inputs(operands, width)
        if max(own) == 1 and common >= _LUT_INPUTS:  # the common signals then come down to two: set and clear
            return Cost(lut=width + _luts_to_gather(common - 1))
        return Cost(lut=sum(_luts_to_gather(common + count) for count in own))

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        return iter(())


@dataclass(frozen=True)
class Table(Operation):
    """Bit `i` of the result is the bit of `planes[i]` that the operand addresses."""

    planes: tuple[int, ...]

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        # The multiplexers inside a slice take two more bits, and each further LUT two again.
        beyond = max(len(operands[0]) - delays.lut_inputs, 0)
        return delays.logic(1) * max((beyond + 1) // 2, 1) + delays.lut * min(beyond, 2)

    def cost(self, operands: Operands, width: int) -> Cost:
        size, full = 1 << _LUT_INPUTS, (1 << (1 << _LUT_INPUTS)) - 1
        if len(operands[0]) <= _LUT_INPUTS:
            return Cost(lut=width)
        starts = range(0, 1 << len(operands[0]), size)
        leaves = [len({plane >> start & full for start in starts} - {0, full}) for plane in self.planes[:width]]
        return Cost(lut=sum(max(count + count // 3, 1) for count in leaves))

    def inverters(self, operands: Operands) -> Iterator[Bit]:
        return iter(())


@dataclass(frozen=True)
class Multiply(Operation):
    """`a * b` of signed words, plus a third if there is one."""

    dsp: Dsp
    registers: int = 0

    @property
    def latency(self) -> int:
        return self.registers

    def _blocks(self, operands: Operands, width: int) -> int:
        return self.dsp.count(len(operands[0]), len(operands[1]))

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        joins = max(self._blocks(operands, width) - 1, 0).bit_length()
        return (delays.dsp + joins * delays.adder(width)) // max(self.registers, 1) + delays.net

    def cost(self, operands: Operands, width: int) -> Cost:
        blocks = self._blocks(operands, width)
        joining = (blocks - 1) * max(width - self.dsp.narrow_bits, 0)
        return Cost(dsp=blocks, lut=joining + width * len(operands[2:]), ff=width * self.registers)


@dataclass(frozen=True)
class TakeTurns(Operation):
    """Operand `t` in phase `t`."""

    timeless = False
    low_to_high = True

    def delay(self, operands: Operands, width: int, delays: Delays) -> int:
        return delays.logic(len(operands) + (len(operands) - 1).bit_length())

    def cost(self, operands: Operands, width: int) -> Cost:
        counter = (len(operands) - 1).bit_length()
        choices = [len(_variables(column)) for column in zip(*operands)]
        few = sum(0 < count <= _LUT_INPUTS - counter or (count == 0 and counter > 2) for count in choices)
        return Cost(lut=few + sum(-(-count // 3) if count > 4 else 1 for count in choices if count > 6 - counter))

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

    def cost(self, operands: Operands, width: int) -> Cost:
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
