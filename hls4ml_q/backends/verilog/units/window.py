"""Windows: a ring of words, a line buffer, or plain wires."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from hls4ml_q.backends.verilog.costs import delay_cost, ram_cost, reading_cost
from hls4ml_q.backends.verilog.factors import factors_for
from hls4ml_q.backends.verilog.parts import Memory, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.backends.verilog.walk_tables import WalkTable
from hls4ml_q.backends.walks import Walk, first_address, line_walks, ring_walks
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.layers import Window
from hls4ml_q.ir.line_buffer import LineBuffer
from hls4ml_q.ir.palette import distinct_rows
from hls4ml_q.ir.ring import Ring
from hls4ml_q.technology.resources import Resources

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
    @property
    @abstractmethod
    def walks(self) -> dict[str, Walk]: ...

    @property
    @abstractmethod
    def word_time(self) -> int:
        """The cycle in which an iteration's words lie before the multiplexers of its output."""

    @property
    @abstractmethod
    def _picking_time(self) -> int:
        """Picoseconds into that cycle at which its output is there."""

    @property
    def registers(self) -> int:
        """The FIFO behind it has a multiplexer too."""
        delays = self.fabric.delays
        too_slow = delays.register + self._picking_time + delays.logic(1) > self.fabric.period
        return self.word_time + (too_slow and self._picking_time > 0)

    @cached_property
    def choices(self) -> dict[str, list[Lane]]:
        return {name: _lanes(walk) for name, walk in self.walks.items() if "pick" in walk.tables}

    @cached_property
    def steering(self) -> dict[str, WalkTable]:
        jump_bits = levels(self.rams[0].depth) if self.rams else 0
        return {name: WalkTable(name, walk, jump_bits, self.family) for name, walk in self.walks.items()}

    @cached_property
    def resources(self) -> Resources:
        output = Resources(ff=self.lanes.outputs[0] * self.layer.type.width * (self.registers - self.word_time))
        return sum((each.resources for each in self.steering.values()), self.datapath + output + self.control_cost(4))

    @property
    def paths(self) -> dict[str, int]:
        return super().paths | {"picking its taps": self.fabric.delays.register + self._picking_time}


def _lanes(walk: Walk) -> list[Lane]:
    picks, outside = walk.tables["pick"], walk.tables["outside"].max(axis=(0, 1))
    firsts, counts = picks.min(axis=(0, 1)).tolist(), (np.ptp(picks, axis=(0, 1)) + 1).tolist()
    bits = max(levels(max(counts)), 1)
    alike = distinct_rows(np.where(walk.tables["outside"], FILL, picks).reshape(-1, len(firsts)).T)[1].tolist()
    return [
        Lane(first, counts[i], i * bits, bool(outside[i]), len(np.unique(picks[..., i])), alike.index(alike[i]) < i)
        for i, first in enumerate(firsts)
    ]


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
        """Rounded up to a power of two where that is cheaper or the clock needs it, as addresses then wrap for free."""
        ((bits, depth),) = self.buffers
        if self.is_ultra(bits, depth):
            return [self.buffer(bits, depth)]
        depth += Memory(self.family, bits, 1 << levels(depth)).block or Memory(self.family, bits, depth).block
        options = [Memory(self.family, bits, 1 << levels(depth))]
        if self._address_time(depth) <= self.fabric.period:
            options.append(Memory(self.family, bits, depth))
        costs = {ram: _ring_cost(ram) for ram in options}
        return [min(costs, key=lambda ram: costs[ram].lut + _LUTS_PER_BLOCK * costs[ram].bram)]

    def _address_time(self, depth: int) -> int:
        """Of a sum round the ring, from a register to the next. Two carry chains in a row overlap."""
        delays = self.fabric.delays
        wrapping = 0 if depth.bit_count() == 1 else delays.adder(0) + delays.logic(1)
        return delays.register + delays.adder(levels(depth)) + wrapping

    @property
    def staged(self) -> bool:
        """Whether the multiplexers of its jumps need a cycle of their own."""
        return self._address_time(self.rams[0].depth) + 2 * self.fabric.delays.logic(1) > self.fabric.period

    @property
    def word_time(self) -> int:
        return 1 + self.staged + self.read_cycles(self.rams[0])

    @property
    def _picking_time(self) -> int:
        ways = max(lane.count for lane in self.choices["column"]) + self.layer.geometry.fills
        return self.data_time(self.rams[0]) + self.fabric.delays.multiplexer(ways)

    @property
    def paths(self) -> dict[str, int]:
        return super().paths | {"its buffer's address": self._address_time(self.rams[0].depth)}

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
        ram, waiting = self.rams[0], self.folding.pixels * self.layer.geometry.fills + 1
        registers = reading_cost(ram, self.read_cycles(ram)) + delay_cost(waiting, self.word_time, self.family)
        registers += Resources(ff=(ram.bits + 2 * levels(ram.depth)) * self.staged)
        steering = self.control_cost(self.factors.counter * counters) + Resources(
            lut=self.factors.window_taps * picks * pixel
        )
        return _ring_cost(ram) + registers + steering


def _ring_cost(ram: Memory) -> Resources:
    address = levels(ram.depth)
    factors = factors_for(ram.family)
    adders = factors.wrapping_address if ram.depth == 1 << address else factors.tested_address
    return ram_cost(ram) + Resources(lut=adders * address, ff=3 * address)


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
    def line_time(self) -> int:
        """The cycle in which a column of the lines is there."""
        return max(map(self.read_cycles, self.rams), default=1)

    @property
    def word_time(self) -> int:
        return self.line_time + 1

    @property
    def _picking_time(self) -> int:
        ways = max(lane.count for lane in self.choices["column"]) + self.layer.geometry.fills
        return self.fabric.delays.multiplexer(ways * self.plan.turns)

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
        long = (lengths >= _SHIFT_REGISTER.start) & bool(self.family.shift_register)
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
        picking = self.factors.window_taps * ((entering + leaving) * pixel + in_turn)
        cost = Resources(lut=picking, ff=self._word_bits * self.line_time)
        cost += self.control_cost(6 + 3 * levels(plan.turns))
        for ram in self.rams:
            cost += ram_cost(ram) + reading_cost(ram, self.line_time)
            cost += Resources(lut=self.factors.counter * levels(ram.depth), ff=(1 + self.line_time) * levels(ram.depth))
        return cost + self._registers * (pixel * len(rows))
