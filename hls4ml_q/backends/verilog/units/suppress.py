"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.costs import ram_cost
from hls4ml_q.backends.verilog.parts import Memory, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.circuit.boxes import overlap_lane
from hls4ml_q.circuit.lane import Lane
from hls4ml_q.ir.layers import Suppress
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.technology.resources import Resources

_SHIFT_REGISTER_DEPTH = 32  # of one LUT


class SuppressUnit(RtlUnit[Suppress]):
    kinds = ("suppress",)

    def __init__(self, layer: Suppress, implementation: Implementation, target: Target) -> None:
        super().__init__(layer, implementation, target)
        ranking = levels(self.folding.simd) + 2  # of nnet_topk
        self.pace(self.fetch_cycles + self.lane.latency + ranking)

    @cached_property
    def lane(self) -> Lane:
        takes_dsps = self.implementation.multiplier != "lut"
        return overlap_lane(self.fabric, 0, self.layer.coordinate, self.layer.overlap, takes_dsps)

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        return (None, "lut") if self.lane.resources.dsp else (None,)

    @property
    def words(self) -> int:
        return self.layer.boxes // self.folding.simd

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        return [(self.folding.simd * self.layer.entry_bits, max(self.words, 2))]

    @property
    def rams(self) -> Sequence[Memory]:
        """The boxes, and a bit for each that is left."""
        return [self.buffer(*self.buffers[0]), Memory(self.family, self.folding.simd, max(self.words, 2))]

    @property
    def fetch_cycles(self) -> int:
        """From an iteration's start until its boxes are in a register."""
        return max(map(self.read_cycles, self.rams)) + 1

    @property
    def paths(self) -> dict[str, int]:
        delays, key = self.fabric.delays, self.layer.inputs[2].type.width + 2
        return super().paths | {"ranking its scores": delays.register + delays.adder(key) + delays.multiplexer(2)}

    @property
    def datapath(self) -> Resources:
        layer, simd, index = self.layer, self.folding.simd, self.layer.type.width
        entries, ranked = simd * layer.entry_bits, simd * (layer.inputs[2].type.width + 1 + index)
        fetching = Resources(lut=entries, ff=entries * self.fetch_cycles + layer.entry_bits)
        waiting = Resources(lut=ranked * -(-self.lane.latency // _SHIFT_REGISTER_DEPTH), ff=ranked)
        ranking = Resources(lut=2 * ranked + 6 * index, ff=2 * ranked + 4 * index)
        return sum(map(ram_cost, self.rams), self.lane.resources * simd + fetching + waiting + ranking)
