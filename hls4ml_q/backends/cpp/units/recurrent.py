"""A recurrent layer, as one process whose pipeline drains after each sweep."""

from __future__ import annotations

import math

from hls4ml_q.backends.cells import Cell
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.backends.units import Target
from hls4ml_q.ir.layers import Binary, Layer, MatVec, Recurrent
from hls4ml_q.ir.layers.recurrent import Sweep
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.technology.resources import Resources

_LOOP_CYCLES = 3  # to leave a pipelined loop, hand the states on, and enter it again


class RecurrentUnit(Cell, HlsUnit[Recurrent]):
    kinds = ("recurrent",)

    def __init__(self, layer: Recurrent, implementation: Implementation, target: Target) -> None:
        super().__init__(layer, implementation, target)
        self.pace(self.depth + _LOOP_CYCLES)

    def is_wired(self, layer: Layer) -> bool:
        return False

    def cycles_of(self, layer: Layer) -> int:
        unit = self.units[layer]
        return type(unit)(layer, Implementation(unit.folding, wired=True), self.target).latency

    def code(self, layer: Layer, sweep: Sweep) -> str:
        """The expression for one unit's value of a tensor in a sweep."""
        name, config = layer.name, f"{layer.name}_config"
        inputs = ", ".join(f"{source.name}_code" for source in layer.inputs)
        if layer in sweep.operands:
            return f"{name}_operands[group][lane]"
        if layer in self.layer.feeds:
            return f"{name}_word.lane[lane]"
        if isinstance(layer, MatVec):
            return f"{name}_sums[lane]"
        if isinstance(layer, Binary):
            return f"nnet::combined<{config}>({inputs})"
        return f"{config}::form::apply<{config}>({inputs}, 0, group, lane)"

    @property
    def latency(self) -> int:
        return self.depth + 2

    @property
    def datapath(self) -> Resources:
        total = sum((unit.datapath for unit in self.units.values()), Resources())
        for x, kind in self.memories:
            words, bits = self.turns if kind == "vectors" else self.groups, x.size * x.type.width
            total += Resources(lut=bits / words * math.ceil((words - 1) / 3), ff=2 * bits)
        return total
