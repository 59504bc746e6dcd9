"""A circuit while it is built: nodes with no registers between them yet."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word, constant, first_phase, later, result_of, sources
from hls4ml_q.circuit.operations import Gate, Logic, Operation, Table
from hls4ml_q.technology.delays import Delays
from hls4ml_q.technology.family import Family


class Node(NamedTuple):
    operation: Operation
    operands: tuple[Word, ...]
    width: int


@dataclass(frozen=True)
class Fabric:
    """What a circuit is built from, and for which clock."""

    family: Family
    period: int  # in picoseconds
    nesting: int = 3  # of the sums that outputs share: more saves area, and less saves time
    streamed: bool = False  # it is the datapath of a stage between streams, where area counts for more than latency

    @property
    def delays(self) -> Delays:
        return self.family.delays

    def holds(self, picoseconds: int) -> bool:
        """Whether logic that takes so long fits between two registers."""
        return self.delays.register + picoseconds <= self.period

    @property
    def registers_blocks(self) -> bool:
        """Whether block RAM needs its output register, as a multiplier would not fit the rest of its cycle."""
        delays = self.delays
        return not self.holds(delays.block_read + delays.dsp + delays.net)

    @property
    def registers_products(self) -> bool:
        """Whether an ECP5's multipliers need their output register, as one would take over half of a cycle."""
        delays = self.delays
        return self.family.is_ecp5 and not self.holds(2 * (delays.dsp + delays.net))


class Circuit:
    """Equal nodes are one node, even where their operands differ by a phase. That is all that sharing in time takes."""

    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self.nodes = [Node(Operation(), (), 0)]  # each after those that it reads
        self.owners = [""]  # by node: the layer that first needed it
        self.owner = ""
        self.takes_dsps = True  # for the owner's products of two signals
        self._numbers: dict[Node, int] = {}
        self._arrivals = [0]

    def add(self, operation: Operation, operands: Sequence[Word], width: int) -> Word:
        phase = first_phase(operands) if operation.timeless else 0
        node = Node(operation, tuple(later(word, -phase) for word in operands), width)
        if (number := self._numbers.setdefault(node, len(self.nodes))) == len(self.nodes):
            self.nodes.append(node)
            self.owners.append(self.owner)
            start = max(map(self.arrival, node.operands if operation.timeless else node.operands[:1]), default=0)
            self._arrivals.append(start + operation.delay(node.operands, width, self.fabric.delays))
        return later(result_of(number, width), phase)

    def arrival(self, word: Word) -> int:
        """Roughly when it is ready, so that late words can join a sum late."""
        return max((self._arrivals[node] + phase * self.fabric.period for node, phase in sources(word)), default=0)

    def logic(self, *products: Sequence[Word]) -> Word:
        """The OR of the products, each the AND of its words. A word of one bit applies to every bit."""
        width = max((len(word) for product in products for word in product), default=1)
        kept = [[word for word in each if set(word) != {HIGH}] for each in products if all(map(any, each))]
        if not kept or not all(kept):
            return (HIGH if kept else LOW,) * width
        if len(kept) == len(kept[0]) == 1:
            return kept[0][0] * (width // len(kept[0][0]))
        return self.add(Logic(tuple(map(len, kept))), [word for product in kept for word in product], width)

    def gate(self, name: str, *words: Word) -> Word:
        """One of `GATES`, bit by bit."""
        return self.add(Gate(name), words, len(words[0]))

    def any_of(self, bits: Sequence[Bit]) -> Bit:
        return self.logic(*([(bit,)] for bit in dict.fromkeys(bits)))[0]

    def table(self, address: Word, entries: Sequence[int], width: int) -> Word:
        """`entries[address]`, in two's complement. Addresses past the last entry must not occur."""
        if max(address, default=LOW) <= HIGH:
            return constant(entries[sum(bit << place for place, bit in enumerate(address))], width)
        size = 1 << len(address)
        padded = [*entries, *[entries[-1]] * (size - len(entries))]
        planes = [_plane(padded, place) for place in range(width)]
        known = {0: LOW} | {_plane(range(size), place): bit for place, bit in enumerate(address)}
        known |= {plane ^ (1 << size) - 1: bit ^ 1 for plane, bit in known.items()}
        if new := tuple(plane for plane in dict.fromkeys(planes) if plane not in known):
            known |= zip(new, self.add(Table(new), [address], len(new)))
        return tuple(known[plane] for plane in planes)


def _plane(entries: Sequence[int], place: int) -> int:
    return int("".join("01"[entry >> place & 1] for entry in reversed(entries)), 2)
