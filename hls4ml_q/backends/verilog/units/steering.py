"""The layers that only steer codes."""

from __future__ import annotations

import math

from hls4ml_q.backends.verilog.parts import levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import Concat, Layer
from hls4ml_q.schedule.plumbing import Convert, ConvertRows, Pack
from hls4ml_q.technology.resources import Resources


class SteeringUnit(RtlUnit[Layer]):
    kinds = ("fork", "input", "output", "unpack")
    registers = 0

    @property
    def datapath(self) -> Resources:
        return Resources()


class ConcatUnit(RtlUnit[Concat]):
    kinds = ("concat",)
    registers = 0

    @property
    def datapath(self) -> Resources:
        return Resources(lut=self.lanes.outputs[0] * self.layer.type.width)


class PackUnit(RtlUnit[Pack]):
    kinds = ("pack",)
    registers = 0

    @property
    def fifo_depth(self) -> int:
        """Behind it. One place is enough if every beat takes the core two words or more."""
        (port, *others), lanes = self.layer.ports, self.layer.port_lanes[0]
        return 2 if others or (port.size % lanes or lanes) <= port.lanes or lanes < 2 * port.lanes else 1

    @property
    def used_bits(self) -> int:
        """Of a beat. The FIFO holds no others, as synthesis does not always find that they are zero."""
        return min(max(port.size * port.slot_bits for port in self.layer.ports), self.layer.beat_bits)

    @property
    def datapath(self) -> Resources:
        """With the FIFO behind it, in which padding costs nothing."""
        used = [min(lanes, port.size) * port.width for port, lanes in zip(self.layer.ports, self.layer.port_lanes)]
        return Resources(lut=sum(used) * (self.fifo_depth - 1) + 8, ff=self.fifo_depth * max(used) + 4)


class ConvertUnit(RtlUnit[Convert]):
    kinds = ("convert",)
    registers = 0

    @property
    def granule(self) -> int:
        """Codes that always stay together."""
        return math.gcd(self.layer.lanes_in, self.layer.lanes_out)

    @property
    def datapath(self) -> Resources:
        layer, granule = self.layer, self.granule * self.layer.type.width
        granules_in, granules_out = layer.lanes_in // self.granule, layer.lanes_out // self.granule
        kept = max(granules_in, granules_out) - 1
        ragged = bool(layer.size % layer.lanes_in or layer.size % layer.lanes_out)
        if granules_in > 1:
            shifter = self.family.lut.multiplexer(kept + 1) + (granules_out - 1) * levels(kept + 1) / 2
        else:  # only a frame's last word can be out of line
            shifter = granules_out * (ragged and layer.size > layer.lanes_out)
        held = min(kept * granule, (layer.size - 1) * layer.type.width)
        return Resources(lut=self.factors.converter * shifter * granule, ff=held) + self.control_cost(
            levels(kept + 1) + 8 * ragged
        )


class ConvertRowsUnit(RtlUnit[ConvertRows]):
    kinds = ("convert_rows",)
    registers = 0

    @property
    def datapath(self) -> Resources:
        layer, (arriving, leaving) = self.layer, self.layer.sides
        granules_in, granules_out = arriving.lanes // layer.granule, leaving.lanes // layer.granule
        kept, bits = max(granules_in, granules_out) - 1, layer.granule * layer.type.width
        shifter = self.family.lut.multiplexer(kept + 1) + (granules_out - 1) * levels(kept + 1) / 2
        keeping = kept * (arriving.rest < arriving.lanes)
        padding = (leaving.lanes - leaving.rest) // layer.granule if layer.row_out else 0
        control = self.control_cost(3 * levels(kept + 1) + levels(arriving.words) + levels(leaving.words))
        return Resources(lut=(self.factors.converter * shifter + keeping + padding) * bits, ff=kept * bits) + control
