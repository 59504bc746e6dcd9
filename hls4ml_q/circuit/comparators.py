"""Comparisons of one word with many constants, as lookup tables that share the work on the high and the low bits."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word
from hls4ml_q.circuit.netlist import Circuit


class _Split(NamedTuple):
    """A constant's last LUT reads the word's bits from `low` up to `high`.

    Of the bits below, it reads whether they reach the constant's. Of those above, whether they reach and exceed them.
    """

    low: int
    high: int

    def below(self, constants: Iterable[int]) -> frozenset[int]:
        return frozenset(constant % (1 << self.low) for constant in constants)

    def above(self, constants: Iterable[int]) -> frozenset[int]:
        return frozenset((constant >> self.high) + more for constant in constants for more in (0, 1))


def _open(width: int, constants: Iterable[int]) -> frozenset[int]:
    """Those that a word can both reach and miss."""
    return frozenset(constant for constant in constants if 0 < constant < 1 << width)


@lru_cache(maxsize=1 << 14)
def _best_split(width: int, constants: frozenset[int], inputs: int) -> tuple[int, int, _Split]:
    """The fewest LUTs with so many inputs, their levels, and the split that gives those."""
    if not constants:
        return 0, 0, _Split(0, width)
    if width <= inputs:
        return len(constants) if width > 1 else 0, 1, _Split(0, width)
    splits = [_Split(width - inputs + 1, width), _Split(0, inputs - 2)]
    splits += [_Split(low, low + inputs - 3) for low in range(inputs, width - inputs + 3, inputs - 1)]
    options = []
    for split in splits:
        parts = (split.low, split.below(constants)), (width - split.high, split.above(constants))
        luts, levels, _ = zip(*(_best_split(bits, _open(bits, own), inputs) for bits, own in parts))
        options.append((len(constants) + sum(luts), 1 + max(levels), split))
    return min(options)


def reaches(circuit: Circuit, word: Word, constants: Iterable[int]) -> dict[int, Bit]:
    """For each constant, whether the unsigned word is at least that."""
    results = {constant: HIGH if constant <= 0 else LOW for constant in constants}
    if not (own := _open(len(word), results)):
        return results
    split = _best_split(len(word), own, circuit.fabric.family.lut.inputs)[2]
    below = reaches(circuit, word[: split.low], split.below(own))
    above = reaches(circuit, word[split.high :], split.above(own))
    for constant in sorted(own):
        middle, top = (constant >> split.low) % (1 << split.high - split.low), constant >> split.high
        result = Function.of(below[constant % (1 << split.low)])
        for place, bit in enumerate(word[split.low : split.high]):
            ways = (Function.of(LOW), result) if middle >> place & 1 else (result, Function.of(HIGH))
            result = Function.choice(bit, *ways)
        result = Function.choice(above[top], Function.of(LOW), result)
        results[constant] = Function.choice(above[top + 1], result, Function.of(HIGH)).built(circuit)
    return results


class Function(NamedTuple):
    """Logic that is not built yet, so that more can join it in one LUT."""

    inputs: Word  # none is constant or inverted
    entries: tuple[int, ...]

    @classmethod
    def of(cls, bit: Bit) -> Function:
        return cls((), (bit,)) if bit <= HIGH else cls((bit & ~1,), (bit & 1, ~bit & 1))

    @classmethod
    def choice(cls, select: Bit, low: Function, high: Function) -> Function:
        if select <= HIGH or low == high:
            return high if select == HIGH else low
        inputs = cls.inputs_of_choice(select, low, high)
        columns = (each._over(inputs) for each in (cls.of(select), low, high))
        return cls(inputs, tuple(b if chosen else a for chosen, a, b in zip(*columns)))

    @classmethod
    def inputs_of_choice(cls, select: Bit, low: Function, high: Function) -> Word:
        return tuple(sorted({*cls.of(select).inputs, *low.inputs, *high.inputs}))

    def _over(self, inputs: Word) -> list[int]:
        """Its entries for these inputs, among which are its own."""
        addresses = [0]
        for bit in inputs:
            weight = 1 << self.inputs.index(bit) if bit in self.inputs else 0
            addresses += [address + weight for address in addresses]
        return [self.entries[address] for address in addresses]

    def built(self, circuit: Circuit) -> Bit:
        return circuit.table(self.inputs, self.entries, 1)[0]
