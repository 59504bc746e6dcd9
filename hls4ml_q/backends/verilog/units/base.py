"""What the templates and the planner know of any layer's module."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property

from hls4ml_q.backends.units import UNCOUNTED, AnyLayer, Unit
from hls4ml_q.backends.verilog.costs import multiplier_cost, rom_cost
from hls4ml_q.backends.verilog.parts import Memory, Multiplier, Rom
from hls4ml_q.backends.verilog.sums import adders_per_cycle
from hls4ml_q.ir.layers import Layer
from hls4ml_q.technology.resources import Resources

_HANDSHAKE = Resources(lut=4, ff=3)


class RtlUnit(Unit[AnyLayer]):
    """The defaults describe logic, and then one register."""

    @property
    def template(self) -> str:
        """Its name in templates/verilog/layers."""
        return self.layer.kind

    def submodules(self, name_for: Callable[[str], str]) -> dict[str, tuple[str, str]]:
        """Generated modules inside its own, by role: the name and the text. The template sees the name as the role."""
        return {}

    @property
    def adders_per_cycle(self) -> int:
        return adders_per_cycle(self.target.family, self.target.clock_period)

    @property
    def registers(self) -> int:
        """Enabled cycles from an iteration's inputs to its outputs."""
        return 1

    @property
    def latency(self) -> int:
        """With the cycle that the FIFO behind it takes."""
        return self.registers + (not self.wired)

    @property
    def fetch(self) -> int:
        """Cycles before any arithmetic: a FIFO's output is slow, and tables are read meanwhile."""
        return 0 if self.wired else 1

    @property
    def tables(self) -> Sequence[Rom]:
        return ()

    def buffer(self, bits: int, depth: int) -> Memory:
        """For one of `buffers`."""
        return Memory(self.family, bits, depth, style="ultra" if self.is_ultra(bits, depth) else None)

    @property
    def rams(self) -> Sequence[Memory]:
        return ()

    @property
    def multipliers(self) -> Sequence[Multiplier]:
        return ()

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        """Lone multipliers that would take DSPs can be asked to stay in LUTs."""
        return (None, "lut") if any(each.dsp for each in self.multipliers) else (None,)

    @property
    @abstractmethod
    def datapath(self) -> Resources:
        """The cost of all but its tables, its multipliers and its handshake."""

    @cached_property
    def resources(self) -> Resources:
        products = (multiplier_cost(each) * each.count for each in self.multipliers)
        handshake = Resources() if self.wired else _HANDSHAKE
        return sum([*(rom_cost(table) for table in self.tables), *products], self.datapath + handshake)


class UsersUnit(RtlUnit[Layer]):
    datapath = Resources()
    note = UNCOUNTED
