"""What the Verilog backend offers the planner."""

from __future__ import annotations

from hls4ml_q.backends.units import UnitCatalog
from hls4ml_q.backends.verilog.costs import logic
from hls4ml_q.backends.verilog.fifo import Fifo
from hls4ml_q.backends.verilog.parts import levels
from hls4ml_q.backends.verilog.units.base import RtlUnit, UsersUnit
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.host.port import Interface
from hls4ml_q.ir.layers import Layer
from hls4ml_q.schedule.limits import Limits
from hls4ml_q.technology.resources import Resources


class VerilogCatalog(UnitCatalog[RtlUnit[Layer]]):
    # The standard lets a tool stop at vectors of 65,536 bits, and Verilator does for literals.
    limits = Limits(word_bits=1 << 15, lanes=4096, layer_operations=1 << 16, design_operations=None, least_fifo_depth=1)
    places_registers = True
    package = "hls4ml_q.backends.verilog.units"
    users_unit = UsersUnit

    @property
    def fabric(self) -> Fabric:
        """Of an unrolled design."""
        family = self.target.family
        return Fabric(family, family.delays.usable(self.target.clock_period, unrolled=True))

    def fifo(self, bits: int, depth: int) -> Resources:
        return Fifo(bits, depth, self.target.family).resources

    def wrapper(self, interface: Interface, interval: int) -> tuple[int, Resources]:
        """Registers gather a frame's beats, and a FIFO of two frames holds the results until their beats have left."""
        assert interface.beat_bits
        sides = (interface.inputs, interface.outputs)
        beats_in, beats_out = (interface.frame_bytes(ports) * 8 // interface.beat_bits for ports in sides)
        bits_in, bits_out = (sum(port.size * port.width for port in ports) for ports in sides)
        picking = self.target.family.lut.multiplexer(beats_out) * bits_out / beats_out
        control = logic(6 + beats_in + 2 * levels(beats_out) + 2 * levels(interval))
        return beats_in + beats_out, self.fifo(bits_out + 1, 2) + control + Resources(lut=picking, ff=bits_in)
