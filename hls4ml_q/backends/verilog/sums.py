"""Compressor trees (`nnet_sum`), and where a row of adders gets its registers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from hls4ml_q.backends.verilog.parts import levels
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources


def adders_per_cycle(family: Family, clock_period: float) -> int:
    """Between streams."""
    return max(int(1000 * clock_period / family.delays.enabled_adder), 1)


def radices(adders_per_cycle: int) -> list[int]:
    """The nodes that fit a cycle. Those of 2, 4 and 6 terms are 1, 2 and 3 adders deep."""
    return [2, 4, 6][:adders_per_cycle]


def registers_between(depths: Iterable[int], adders_per_cycle: int) -> list[bool]:
    """For steps that are so many adders deep: whether a register must follow each, the last apart."""
    follows, busy = [], 0
    for depth in depths:
        full = busy + depth > adders_per_cycle
        follows.append(full)
        busy = depth if full else busy + depth
    return follows[1:]


def mask(flags: Sequence[bool]) -> int:
    return sum(flag << bit for bit, flag in enumerate(flags))


@dataclass(frozen=True)
class Level:
    """The nodes of a tree that lie side by side."""

    depth: int  # in adders
    luts: int
    bits: int  # of all its results


@dataclass(frozen=True)
class Tree:
    """The low `y_bits` of the sum of unsigned terms, each `shift` bits above the one before."""

    terms: int
    x_bits: int
    y_bits: int
    radix: int = 2
    carries: bool = False  # each term comes with a bit that is added to it
    shift: int = 0

    def _bits_over(self, terms: int) -> int:
        growth = self.shift * (terms - 1) + 1 if self.shift else levels(terms)
        return min(self.x_bits + growth * (terms > 1), self.y_bits)

    def _node_luts(self, terms: int, covered: int) -> int:
        """A LUT for each bit of each adder, and for each carry that no adder's own carry input takes."""
        adders = levels(terms)
        columns = max(min(self._bits_over(covered), self.y_bits - self.shift * covered), 0)
        return adders * columns + self.carries * (terms - 1 - adders)

    @cached_property
    def levels(self) -> list[Level]:
        found, covered = [], 1
        while (sources := math.ceil(self.terms / covered)) > 1:
            full, rest = divmod(sources, self.radix)
            luts = full * self._node_luts(self.radix, covered) + (rest and self._node_luts(rest, covered))
            covered *= self.radix
            bits = math.ceil(sources / self.radix) * (self._bits_over(min(covered, self.terms)) + self.carries)
            found.append(Level(levels(min(sources, self.radix)), luts, bits))
        return found

    @property
    def bits(self) -> int:
        """Of its result that can be set."""
        return self._bits_over(self.terms)


def cost_of(steps: Sequence[Level], registers: Sequence[bool]) -> Resources:
    return Resources(
        lut=sum(step.luts for step in steps), ff=sum(step.bits for step, held in zip(steps, registers) if held)
    )
