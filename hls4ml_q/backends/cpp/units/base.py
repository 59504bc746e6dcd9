"""What the templates and the planner know of any layer's C++."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.costs import ULTRA_READ_CYCLES, Cells, memory_cells
from hls4ml_q.backends.units import UNCOUNTED, AnyLayer, Unit
from hls4ml_q.ir.layers import Layer
from hls4ml_q.technology.resources import Resources

_CONTROL = Resources(lut=60, ff=50)  # a process's counters and handshakes
_FIFO_CYCLES = 1
_LOGIC_LEVEL_NS = 1.2  # an adder or comparator, with its routing
USABLE_CLOCK = 0.73  # Vitis HLS keeps the rest for routing


class HlsUnit(Unit[AnyLayer]):
    @property
    def template(self) -> str:
        """Its name in templates/cpp/layers."""
        return self.layer.kind

    @property
    def kernel(self) -> str:
        """`nnet::<kernel>`, in `nnet_<kernel>.h`."""
        return self.layer.kind

    @property
    def accessors(self) -> list[Accessor]:
        """By default each of the layer's constants, with an index for each axis."""
        return [
            Accessor(
                name, each.values, each.declared, tuple(f"i{a}" for a in range(each.values.ndim)), many_readers=True
            )
            for name, each in self.layer.constants.items()
        ]

    @property
    def cells(self) -> dict[str, Cells]:
        """What `datapath` takes its products and memories to be built of, by the names that its kernel binds."""
        return {}

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        """Lone multipliers that would take DSPs can be asked to stay in LUTs."""
        return (None, "lut") if "dsps" in self.cells.values() else (None,)

    def buffer_cells(self, bits: int, depth: int) -> Cells:
        """For one of `buffers`."""
        return "ultras" if self.is_ultra(bits, depth) else memory_cells(bits, depth)

    def _as_asked(self, cells: Cells) -> Cells:
        return "luts" if cells == "dsps" and self.implementation.multiplier == "lut" else cells

    @property
    def logic_levels(self) -> int:
        """Adders and comparators on its longest path."""
        return 0

    @property
    def latency(self) -> int:
        per_cycle = max(int(self.target.clock_period * USABLE_CLOCK / _LOGIC_LEVEL_NS), 1)
        logic_cycles = math.ceil(self.logic_levels / per_cycle)
        if self.wired:
            return logic_cycles
        reads_ultra_ram = self.implementation.memory == "ultra" or self.implementation.ultra_buffers
        return logic_cycles + (ULTRA_READ_CYCLES if reads_ultra_ram else 1) + _FIFO_CYCLES

    @property
    @abstractmethod
    def datapath(self) -> Resources:
        """The cost for one of the folding's pixels, without the process's control."""

    @cached_property
    def resources(self) -> Resources:
        return self.datapath * self.folding.pixels + (Resources() if self.wired else _CONTROL)


class UsersUnit(HlsUnit[Layer]):
    datapath = Resources()
    note = UNCOUNTED
