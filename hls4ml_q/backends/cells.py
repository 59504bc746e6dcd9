"""What both backends know of a recurrent layer: its cell's layers are their ordinary units, run in lockstep."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from hls4ml_q.backends.units import Target, Unit, offers_of
from hls4ml_q.ir.layers import Folding, Layer, MatVec, Recurrent
from hls4ml_q.ir.layers.recurrent import Sweep
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.schedule.stages import Link, Stage


class Cell:
    """A part of a backend's unit for `Recurrent`."""

    registry: ClassVar[dict[str, list[type[Any]]]]
    target: Target
    layer: Recurrent
    folding: Folding
    implementation: Implementation
    first_start = 0  # the earliest cycle for a layer that is no matrix

    @abstractmethod
    def is_wired(self, layer: Layer) -> bool: ...

    @abstractmethod
    def cycles_of(self, layer: Layer) -> int:
        """From its inputs to its results."""

    @property
    def groups(self) -> int:
        return self.layer.units // self.folding.pe

    @property
    def turns(self) -> int:
        """Iterations for each group of units."""
        return self.layer.units // self.folding.simd

    @cached_property
    def units(self) -> dict[Layer, Any]:
        def price(unit: Unit[Layer]) -> tuple[bool, float]:
            return bool(unit.obstacle), self.target.family.worth_in_luts(unit.resources)

        units = {}
        for layer in self.layer.cell:
            folding = Folding(self.folding.pe, self.folding.simd if isinstance(layer, MatVec) else 1)
            plain = Implementation(folding, wired=self.is_wired(layer))
            offers = offers_of(self.registry[layer.kind], layer, plain, self.target)
            units[layer] = min((unit for unit in offers if unit.implementation.multiplier != "adders"), key=price)
        return units

    @cached_property
    def inner(self) -> Sequence[Stage]:
        def link(layer: Layer, lanes: int) -> Link:
            return Link(layer.name, layer.type, layer.size, lanes, layer.name)

        return [
            Stage(
                layer,
                unit.implementation,
                list(map(link, layer.inputs, unit.lanes.inputs)),
                [link(layer, *unit.lanes.outputs)],
                unit.latency,
                unit.resources,
            )
            for layer, unit in self.units.items()
        ]

    def times(self, sweep: Sweep) -> tuple[dict[Layer, int], dict[Layer, int]]:
        """When each layer starts and when each tensor is there, in cycles from a group's last iteration."""
        starts, ready = {}, dict.fromkeys([*sweep.vectors, *sweep.operands, *self.layer.feeds], 0)
        for layer in (layer for layer in sweep.layers if layer in self.units):
            earliest = 0 if isinstance(layer, MatVec) else self.first_start
            starts[layer] = max(earliest, *(ready[source] for source in layer.inputs))
            ready[layer] = starts[layer] + self.cycles_of(layer)
        return starts, ready

    @cached_property
    def depth(self) -> int:
        """Cycles on the longest path through a sweep."""
        return max(time for sweep in self.layer.sweeps for time in self.times(sweep)[1].values())

    @cached_property
    def memories(self) -> list[tuple[Layer, str]]:
        """Each stored tensor, once for each kind of reader: "vectors" or "operands"."""
        kinds = ("vectors", "operands")
        return list({(x, kind): None for sweep in self.layer.sweeps for kind in kinds for x in getattr(sweep, kind)})
