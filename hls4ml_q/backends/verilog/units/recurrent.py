"""A recurrent layer: its cell's modules in one pipeline, with the states' memories around it."""

from __future__ import annotations

import math
from functools import cached_property

from hls4ml_q.backends.cells import Cell
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.costs import delay_cost, ram_cost
from hls4ml_q.backends.verilog.parts import Memory
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import Layer, MatVec, Recurrent
from hls4ml_q.ir.layers.recurrent import Sweep
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.technology.resources import Resources

_CONTROL = Resources(lut=30, ff=24)


class RecurrentUnit(Cell, RtlUnit[Recurrent]):
    kinds = ("recurrent",)
    first_start = 1  # memories and FIFOs are slow to read

    def __init__(self, layer: Recurrent, implementation: Implementation, target: Target) -> None:
        super().__init__(layer, implementation, target)
        self.pace(self.registers)

    def is_wired(self, layer: Layer) -> bool:
        """That saves it a cycle, if it has nothing to count."""
        return self.groups == 1 and (self.turns == 1 or not isinstance(layer, MatVec))

    def cycles_of(self, layer: Layer) -> int:
        return self.units[layer].registers

    @property
    def registers(self) -> int:
        return max(self.depth, 1)

    def lanes_of(self, kind: str) -> int:
        return self.folding.simd if kind == "vectors" else self.folding.pe

    def row_of(self, kind: str) -> int:
        """The codes that a memory reads at once."""
        return math.lcm(self.folding.pe, self.lanes_of(kind))

    def waits(self, sweep: Sweep) -> list[tuple[Layer, int, int]]:
        """Each tensor that is wanted at some time, that time, and the cycles for which it must wait."""
        starts, ready = self.times(sweep)
        wanted = [(x, time) for layer, time in starts.items() if not isinstance(layer, MatVec) for x in layer.inputs]
        ends = [*sweep.stores.values(), *(self.layer.results if sweep is self.layer.sweeps[-1] else ())]
        return [
            (x, time, time - ready[x]) for x, time in dict.fromkeys([*wanted, *((x, self.registers) for x in ends)])
        ]

    @cached_property
    def datapath(self) -> Resources:
        pe, total = self.folding.pe, sum((unit.resources for unit in self.units.values()), _CONTROL)
        for x, kind in self.memories:
            lanes, row, bits = self.lanes_of(kind), self.row_of(kind), x.type.width
            bank = ram_cost(Memory(self.family, pe * bits, x.size // row)) if x.size > row else Resources(ff=pe * bits)
            total += bank * (row // pe) + Resources(lut=lanes * bits * max(math.ceil((row // lanes - 1) / 3), 1))
        for sweep in self.layer.sweeps:
            total += Resources(ff=self.registers)
            for x, _, wait in self.waits(sweep):
                total += delay_cost(pe * x.type.width, wait, self.family, feeds_logic=True)
        return total

    @property
    def paths(self) -> dict[str, int]:
        inner = {f"{what} in {x.name}": time for x, unit in self.units.items() for what, time in unit.paths.items()}
        return super().paths | inner
