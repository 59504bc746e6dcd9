"""The shared engine, as a stage between streams."""

from __future__ import annotations

from hls4ml_q.backends.verilog import buses
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.engine.hardware import Engine
from hls4ml_q.engine.layers import EngineLayer, EngineOutput
from hls4ml_q.technology.resources import Resources


class EngineUnit(RtlUnit[EngineLayer]):
    kinds = ("engine",)
    registers = 0

    @property
    def engine(self) -> Engine:
        return self.layer.plan.engine

    @property
    def datapath(self) -> Resources:
        return self.layer.plan.resources

    @property
    def paths(self) -> dict[str, int]:
        engine, delays = self.engine, self.fabric.delays
        lanes = (engine.dot_lane, engine.address_lane, *engine.scaling_lanes)
        return super().paths | {
            "reading block RAM": delays.register + delays.block_read,
            "its arithmetic": max(lane.pipeline.period for lane in lanes),
            "an accumulator": delays.register + delays.adder(engine.requantizer.sums.width),
        }

    @property
    def buses(self) -> list[buses.Bus]:
        return buses.to_memory(self.engine.bus.port_widths, self.engine.external_memory)


class EngineOutputUnit(RtlUnit[EngineOutput]):
    kinds = ("engine_output",)
    registers = 0
    template = "input"
    datapath = Resources()
