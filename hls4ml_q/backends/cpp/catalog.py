"""What the C++ kernels offer the planner, as Vitis HLS builds them."""

from __future__ import annotations

from hls4ml_q.backends.cpp import costs
from hls4ml_q.backends.cpp.units.base import USABLE_CLOCK, HlsUnit, UsersUnit
from hls4ml_q.backends.units import UnitCatalog
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.ir.layers import Layer
from hls4ml_q.schedule.limits import MODEST
from hls4ml_q.technology.resources import Resources


class HlsCatalog(UnitCatalog[HlsUnit[Layer]]):
    limits = MODEST
    places_registers = False
    package = "hls4ml_q.backends.cpp.units"
    users_unit = UsersUnit

    @property
    def fabric(self) -> Fabric:
        return self.target.fabric(USABLE_CLOCK)

    def fifo(self, bits: int, depth: int) -> Resources:
        return costs.fifo(self.target.family, bits, depth)
