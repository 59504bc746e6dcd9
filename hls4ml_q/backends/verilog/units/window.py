"""Windows: a ring of words, a line buffer, or plain wires."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from hls4ml_q.backends.verilog.costs import logic, ram_cost, varying_bits
from hls4ml_q.backends.verilog.parts import Memory, Rom, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.backends.walks import Walk, first_address, line_walks, ring_walks
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.layers import Window
from hls4ml_q.ir.line_buffer import LineBuffer
from hls4ml_q.ir.palette import distinct_rows
from hls4ml_q.ir.ring import Ring
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources

_JUMPS = ("within", "onward", "back")
_LUTS_PER_BLOCK = 256
_SHIFT_REGISTER = range(3, 33)  # the lengths that one LUT holds


@dataclass(frozen=True)
class Lane:
    """It picks one of `count` words from `first` on, with the bits at `offset` of its walk's `pick`."""

    first: int
    count: int
    offset: int
    fills: bool
    distinct: int  # how many of them it ever picks
    repeats: bool  # an earlier lane picks the same, so it needs no logic of its own


class WalkingUnit(RtlUnit[Window]):
    registers = 2

    @property
    @abstractmethod
    def walks(self) -> dict[str, Walk]: ...

    @cached_property
    def choices(self) -> dict[str, list[Lane]]:
        return {name: _lanes(walk) for name, walk in self.walks.items() if "pick" in walk.tables}

    def _rom(self, walk: str, name: str, values: np.ndarray) -> Rom:
        values = values - values.min(axis=(0, 1)) if name == "pick" else values
        bits = levels(self.rams[0].depth) if name in _JUMPS else max(int(values.max()).bit_length(), 1)
        return Rom(
            f"{walk}_{name}",
            values,
            IntType.of_width(bits, False),
            rows=(f"{walk}_entry", f"{walk}_turn"),
            family=self.family,
        )

    @cached_property
    def tables(self) -> Sequence[Rom]:
        return [self._rom(name, *table) for name, walk in self.walks.items() for table in walk.tables.items()]

    @cached_property
    def resources(self) -> Resources:
        """Its tables are so small that most of their bits are constants or copies."""
        return sum(map(_walk_cost, self.walks.values()), self.datapath + logic(4))


def _lanes(walk: Walk) -> list[Lane]:
    picks, outside = walk.tables["pick"], walk.tables["outside"].max(axis=(0, 1))
    firsts, counts = picks.min(axis=(0, 1)).tolist(), (np.ptp(picks, axis=(0, 1)) + 1).tolist()
    bits = max(levels(max(counts)), 1)
    alike = distinct_rows(np.where(walk.tables["outside"], FILL, picks).reshape(-1, len(firsts)).T)[1].tolist()
    return [
        Lane(first, counts[i], i * bits, bool(outside[i]), len(np.unique(picks[..., i])), alike.index(alike[i]) < i)
        for i, first in enumerate(firsts)
    ]


def _walk_cost(walk: Walk) -> Resources:
    counted = walk.most_repeats.bit_length() + levels(walk.loops)
    cost = Resources(lut=1.5 * counted + 2 * levels(walk.entries), ff=counted + levels(walk.entries))
    for table in walk.tables.values():
        rows = table.reshape(-1, table.shape[2])
        varying = varying_bits(rows, int(table.max()).bit_length())
        cost += Resources(lut=varying * math.ceil(len(rows) / 64) * (len(rows) > 4))
    return cost


class RingUnit(WalkingUnit):
    kinds = ("window",)
    template = "ring"

    @property
    def applies(self) -> bool:
        return isinstance(self.layer.plan(self.folding), Ring)

    @property
    def ring(self) -> Ring:
        return cast("Ring", self.layer.plan(self.folding))

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        return [(self.lanes.inputs[0] * self.layer.inputs[0].type.width, self.ring.depth)]

    @cached_property
    def rams(self) -> Sequence[Memory]:
        """Rounded up to a power of two where that is cheaper, as addresses then wrap by themselves."""
        ((bits, depth),) = self.buffers
        if self.is_ultra(bits, depth):
            return [self.buffer(bits, depth)]
        costs = {
            ram: _ring_cost(ram)
            for ram in (Memory(self.family, bits, 1 << levels(depth)), Memory(self.family, bits, depth))
        }
        return [min(costs, key=lambda ram: costs[ram].lut + _LUTS_PER_BLOCK * costs[ram].bram)]

    @property
    def first_address(self) -> int:
        return first_address(self.ring, self.rams[0].depth)

    @cached_property
    def walks(self) -> dict[str, Walk]:
        return ring_walks(self.ring, self.rams[0].depth)

    @property
    def datapath(self) -> Resources:
        ring, pixel = self.ring, self.folding.simd * self.layer.type.width
        counters = sum(map(levels, (ring.parts, ring.rows.kernel, ring.columns.kernel, ring.pace.share.denominator)))
        picks = sum(
            self.family.lut.multiplexer(lane.distinct) or self.layer.geometry.fills for lane in self.choices["column"]
        )
        return _ring_cost(self.rams[0]) + logic(1.5 * counters) + Resources(lut=picks * pixel)


def _ring_cost(ram: Memory) -> Resources:
    address = levels(ram.depth)
    adders = 3.5 if ram.depth == 1 << address else 6.5
    return ram_cost(ram) + Resources(lut=adders * address, ff=3 * address + ram.bits * (not ram.block))


class LineBufferUnit(WalkingUnit):
    kinds = ("window",)
    template = "line_buffer"

    @property
    def applies(self) -> bool:
        return isinstance(self.layer.plan(self.folding), LineBuffer)

    @property
    def plan(self) -> LineBuffer:
        return cast("LineBuffer", self.layer.plan(self.folding))

    @property
    def _word_bits(self) -> int:
        return self.lanes.inputs[0] * self.layer.inputs[0].type.width

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        return [(self.plan.lines * self._word_bits, self.plan.columns.words)] if self.plan.lines else []

    @property
    def rams(self) -> Sequence[Memory]:
        return [self.buffer(*shape) for shape in self.buffers]

    @cached_property
    def walks(self) -> dict[str, Walk]:
        return line_walks(self.plan)

    @property
    def taps(self) -> list[tuple[int, int]]:
        """In the order of the output: each one's lane of the rows, and of the columns."""
        rows, columns = self.plan.rows.axis.kernel, self.plan.columns.axis.kernel
        places = np.ndindex(self.folding.pixels, rows, columns)
        return [(row, pixel * columns + column) for pixel, row, column in places]

    @property
    def _registers(self) -> Resources:
        """For one bit of one row. Those between two taps that lie far apart become shift registers in LUTs."""
        sweep = self.plan.columns
        tapped = {lane.first + i for lane in self.choices["column"] for i in range(lane.count)}
        chains = (np.array(sorted(at for at in tapped if at % sweep.taken == i)) for i in range(sweep.taken))
        lengths = (
            np.concatenate([np.diff(chain, append=sweep.span + sweep.taken - 1) for chain in chains]) // sweep.taken
        )
        long = lengths >= _SHIFT_REGISTER.start
        return Resources(lut=np.ceil(lengths[long] / _SHIFT_REGISTER[-1]).sum(), ff=lengths[~long].sum())

    @property
    def datapath(self) -> Resources:
        plan, rows, columns = self.plan, self.choices["row"], self.choices["column"]
        pixel = self.layer.geometry.channels * self.layer.type.width
        entering = sum(self.family.lut.multiplexer(lane.count) for lane in rows) * plan.pixels_in
        leaving = sum(
            self.family.lut.multiplexer(lane.count) or lane.fills for lane in columns if not lane.repeats
        ) * len(rows)
        in_turn = self.family.lut.multiplexer(plan.turns) * self.lanes.outputs[0] * self.layer.type.width
        cost = Resources(lut=(entering + leaving) * pixel + in_turn, ff=self._word_bits) + logic(
            6 + 3 * levels(plan.turns)
        )
        for ram in self.rams:
            cost += ram_cost(ram) + Resources(lut=1.5 * levels(ram.depth), ff=ram.bits * (not ram.block))
        return cost + self._registers * (pixel * len(rows))
