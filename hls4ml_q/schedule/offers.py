"""What a backend tells the planner: the ways in which it can build a layer, and what each costs."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Protocol

from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.host.port import Interface
from hls4ml_q.ir.layers import Folding, Lanes, Layer
from hls4ml_q.schedule.limits import Limits
from hls4ml_q.schedule.padding import Padding
from hls4ml_q.schedule.plumbing import Format
from hls4ml_q.technology.delays import TimedPath
from hls4ml_q.technology.resources import Resources


@dataclass(frozen=True)
class Implementation:
    """One way to build a layer."""

    folding: Folding
    multiplier: str | None = None  # dsp, lut, or adders (a shared graph of them); None if its size decides
    memory: str | None = None  # of its constants: lut, block, ultra or external; None if their size decides
    ultra_buffers: bool = False  # the codes that it keeps lie in UltraRAM
    wired: bool = False  # a part of one datapath, which has no streams inside
    turns: int = 1  # of a wired layer: the vectors that one copy of it takes, one after another,
    reuse: int = 1  # and the weights that a multiplier takes for each
    padding: Padding | None = None  # if its folding does not divide the layer's rows

    def formats(self, layer: Layer) -> tuple[list[Format], list[Format]]:
        """Of its inputs, and of its outputs."""
        lanes, padding = self.lanes(layer), self.padding
        rows_in, row_out = (padding.rows_in, padding.row_out) if padding else ((None,) * len(lanes.inputs), None)
        return list(map(Format, lanes.inputs, rows_in)), [Format(count, row_out) for count in lanes.outputs]

    def lanes(self, layer: Layer) -> Lanes:
        if not self.wired:
            return (self.padding.layer if self.padding else layer).lanes(self.folding)
        outputs = len(layer.lanes(layer.widest).outputs)
        return Lanes(tuple(source.size for source in layer.inputs), (layer.size,) * outputs)

    def loads(self, layer: Layer) -> bool:
        """Whether the weight image holds any of the layer's constants."""
        return bool(layer.declared) or self.memory in ("ultra", "external")

    def cycles(self, layer: Layer) -> int:
        if self.wired:
            return self.turns * self.reuse
        return (self.padding.layer if self.padding else layer).cycles(self.folding)


class Offer(Protocol):
    """An implementation with its figures, which are worked out when they are first read."""

    @property
    def implementation(self) -> Implementation: ...

    @property
    def resources(self) -> Resources:
        """Without its FIFOs."""

    @property
    def latency(self) -> int:
        """Cycles from an iteration to the first in which the next stage can use its result."""

    @property
    def longest_path(self) -> TimedPath | None:
        """None if the backend leaves timing to another compiler."""

    @property
    def obstacle(self) -> str | None:
        """What it would need that its kernel cannot give, beyond the backend's `Limits`."""

    @property
    def note(self) -> str | None:
        """What its figures leave out."""


class Catalog(Protocol):
    """A backend's offers for one part at one clock."""

    @property
    def limits(self) -> Limits: ...

    @property
    def places_registers(self) -> bool:
        """Else another compiler decides what happens in each cycle."""

    def at_clock(self, period: float) -> Catalog:
        """The same backend's offers at another clock period."""

    def offers(
        self,
        layer: Layer,
        folding: Folding,
        wired: bool = False,
        memories: Collection[str | None] = (None,),
        padding: Padding | None = None,
    ) -> Iterable[Offer]:
        """At least one. Its weights lie in one of `memories`, if they can."""

    def builds(self, kind: str) -> bool:
        """Whether it has a unit for the layers of this kind."""

    def fifo(self, bits: int, depth: int) -> Resources: ...

    @property
    def fabric(self) -> Fabric:
        """What it builds a datapath from."""

    def wrapper(self, interface: Interface, interval: int) -> tuple[int, Resources] | None:
        """The cycles and the cost that an AXI top adds to a datapath, if it has one of its own for that."""
