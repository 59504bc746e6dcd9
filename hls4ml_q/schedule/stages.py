"""The schedule: processes, and the streams between them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from hls4ml_q.circuit.pipeline import Pipeline
from hls4ml_q.circuit.products import is_wiring
from hls4ml_q.config.settings import Given
from hls4ml_q.engine.layers import EngineLayer, EngineOutput
from hls4ml_q.engine.operations import Operation
from hls4ml_q.engine.plan import Plan, Share
from hls4ml_q.host.port import Interface, Port
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Folding, Layer, MatVec, Reduce, Timing
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule.board_limits import Feed
from hls4ml_q.schedule.external_layers import holding
from hls4ml_q.schedule.fetching import (
    MOST_PORTS,
    Fetch,
    arrange,
    loader_cost,
    most_frames,
    most_frames_from_flash,
    port_bits,
)
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.schedule.plumbing import Format
from hls4ml_q.technology.delays import TimedPath
from hls4ml_q.technology.devices import Device
from hls4ml_q.technology.resources import TYPICAL_DEVICE, Resources

FULL_RATE_DEPTH = 2  # the shallowest FIFO that passes a word in every cycle


@dataclass(frozen=True, eq=False)
class Link:
    """A stream with one writer and one reader. A word holds `lanes` codes, the first in the low bits."""

    name: str
    type: IntType
    size: int  # codes in a frame
    lanes: int
    writer: str
    reader: str = ""
    port: Port | None = None  # set on a link outside the core, whose codes have that port's type
    depth: int = FULL_RATE_DEPTH
    needed: int = FULL_RATE_DEPTH  # the computed depth, which FifoDepth may have overridden
    ultra: bool = False  # its FIFO lies in UltraRAM
    resources: Resources = field(default_factory=Resources)
    row: int | None = None  # as in `Format`

    @property
    def format(self) -> Format:
        return Format(self.lanes, self.row)

    @property
    def words(self) -> int:
        row = self.row or self.size
        return self.size // row * -(-row // self.lanes)

    @property
    def bits(self) -> int:
        return self.lanes * self.type.width


@dataclass(frozen=True, eq=False)
class Stage:
    """A layer as it is built, with its links. Without an AXI top, Input has no input link and Output no output link."""

    layer: Layer
    implementation: Implementation
    inputs: list[Link]
    outputs: list[Link]
    latency: int
    resources: Resources  # without its FIFOs
    in_core: bool = True  # else it belongs to the AXI top around the core
    note: str | None = None  # what its figures leave out
    longest_path: TimedPath | None = None

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def folding(self) -> Folding:
        return self.implementation.folding

    @property
    def wired(self) -> bool:
        return self.implementation.wired

    @cached_property
    def cycles(self) -> int:
        return self.implementation.cycles(self.layer)

    @property
    def resources_with_fifos(self) -> Resources:
        """Each FIFO counts for the layer that reads it."""
        return sum((link.resources for link in self.inputs), self.resources)

    @property
    def multipliers(self) -> int:
        count = self.layer.multipliers(self.folding)
        if not (self.wired and isinstance(self.layer, MatVec | Reduce) and (weights := self.layer.weights) is not None):
            return count
        used = 0 if is_wiring(weights) else int(np.count_nonzero(weights))
        return math.ceil(count * used / weights.size / self.implementation.reuse)

    def with_layer(self, layer: Layer) -> Stage:
        padding = self.implementation.padding
        return replace(self, layer=padding.of(layer) if padding else layer)

    def timing(self) -> Timing:
        """With one entry for each of its links."""
        if self.wired:
            once = np.zeros(1, int)
            return Timing((once,) * len(self.inputs), (once,) * len(self.outputs))
        timing = self.layer.timing(self.folding)
        return Timing(timing.reads[: len(self.inputs)], timing.writes[: len(self.outputs)])


@dataclass(frozen=True, eq=False)
class SharedStage(Stage):
    """A layer that the engine runs. It has no hardware of its own, and no cycles if it rides on another layer.

    So is a layer that takes its turn on another's stage in a vector unit.
    """

    share: Share | None = None

    @cached_property
    def cycles(self) -> int:
        return self.share.cycles if self.share else 0

    @property
    def multipliers(self) -> int:
        return 0


def relinked(stages: Iterable[Stage], links: Mapping[Link, Link]) -> list[Stage]:
    """With each of these links replaced."""

    def swapped(own: list[Link]) -> list[Link]:
        return [links.get(link, link) for link in own]

    return [replace(stage, inputs=swapped(stage.inputs), outputs=swapped(stage.outputs)) for stage in stages]


@dataclass(frozen=True, eq=False)
class Layout:
    """A design whose FIFOs are not sized yet. Its resources are a lower bound."""

    graph: LayerGraph  # in which layers with external weights have taken in their windows
    stages: list[Stage]  # each after those that feed it
    interface: Interface
    io_type: str
    pipeline: Pipeline | None  # if the core is one datapath, whose links are wires
    device: Device
    clock_period: float
    pipeline_path: TimedPath | None = field(default=None, kw_only=True)

    @property
    def pipelined(self) -> bool:
        return self.pipeline is not None

    @property
    def links(self) -> list[Link]:
        return [link for stage in self.stages for link in stage.outputs]

    @property
    def bottleneck(self) -> Stage:
        return max(self.stages, key=lambda stage: (stage.cycles, stage.multipliers))

    @property
    def interval(self) -> int:
        return self.bottleneck.cycles

    @property
    def longest_path(self) -> TimedPath | None:
        """None if the backend leaves timing to another compiler."""
        paths = [self.pipeline_path] if self.pipeline_path else []
        for stage in self.stages:
            if path := stage.longest_path:
                paths.append(TimedPath(path.period, f"layer {stage.name!r}: {path.description}"))
        return max(paths, key=lambda path: path.period, default=None)

    @property
    def feed(self) -> Feed | None:
        return Feed.of(self.device.board, self.interface, self.clock_period, self.external_bytes)

    @cached_property
    def fetches(self) -> list[Fetch]:
        """Beside an engine, they go through its first master."""
        fetches = (Fetch.of(stage.layer, stage.folding, port_bits(self.device)) for stage in self.stages)
        return arrange(filter(None, fetches), 1 if self.device.serial or self.engine else MOST_PORTS)

    @property
    def engine_offset(self) -> int:
        """The byte at which an engine's part of the buffer starts."""
        return max((fetch.end for fetch in self.fetches), default=0)

    @property
    def weight_ports(self) -> list[int]:
        """The width of each AXI4 master."""
        if self.engine:
            return self.engine.engine.bus.port_widths
        return list({fetch.port: fetch.beat_bits for fetch in self.fetches}.values())

    @cached_property
    def engine(self) -> Plan | None:
        return next((stage.layer.plan for stage in self.stages if isinstance(stage.layer, EngineLayer)), None)

    @property
    def style(self) -> str:
        """Its value of `PipelineStyle`."""
        return "engine" if self.engine else "pipeline" if self.pipelined else "dataflow"

    @cached_property
    def listed_stages(self) -> list[Stage]:
        """As reports show them: behind the engine come the layers that it runs."""
        listed: list[Stage] = []
        exits = [stage for stage in self.stages if isinstance(stage.layer, EngineOutput)]
        for stage in self.stages:
            if isinstance(layer := stage.layer, EngineLayer):
                listed.append(replace(stage, resources=sum((e.resources_with_fifos for e in exits), stage.resources)))
                network = layer.plan.engine.network
                later = [each for unit in network.units for call in unit.calls[1:] for each in call.layers]
                inside = {each.name for each in (*network.inside, *later)}
                # Those that only reorder or repeat values may have become addresses.
                inside |= {each.name for each in self.graph.layers} - {each.name for each in network.graph.layers}
                shares = {each.task.name: each for each in layer.plan.shares if isinstance(each.task, Operation)}
                listed += [
                    SharedStage(each, stage.implementation, [], [], 0, Resources(), share=shares.get(each.name))
                    for each in self.graph.layers
                    if each.name in inside
                ]
            elif stage not in exits:
                listed.append(stage)
        return listed

    @property
    def external_bytes(self) -> int:
        """Of weights, tables and tiles, for each frame."""
        spans = self.engine.timeline.spans.values() if self.engine else ()
        return sum(span.bytes for span in spans) + sum(fetch.bytes for fetch in self.fetches)

    @property
    def limits(self) -> dict[str, float]:
        """The frames a second that what lies outside the IP allows."""
        limits, bandwidth = self.feed.limits if self.feed else {}, self.device.board and self.device.board.ddr_bandwidth
        if self.fetches and (serial := self.device.serial) and serial.flash:
            limits["Flash"] = most_frames_from_flash(self.fetches, serial.flash, self.clock_period)
        elif self.fetches:
            limits["WeightPorts"] = most_frames(self.fetches, self.clock_period)
            limits |= {"DDR": bandwidth / self.external_bytes} if bandwidth and not self.feed else {}
        return limits

    @property
    def own_fps(self) -> float:
        """If its frames came as fast as it takes them."""
        return 1e9 / (self.clock_period * self.interval)

    @property
    def fps(self) -> float:
        return min([self.own_fps, *self.limits.values()])

    @cached_property
    def resources(self) -> Resources:
        loader = loader_cost(self.fetches, self.device.family, bool(self.engine)) * self.interface.loads
        return sum([stage.resources for stage in self.stages] + [link.resources for link in self.links], loader)

    @property
    def operations(self) -> int:
        """That a tool must unroll, in all."""
        return sum(stage.layer.unrolled(stage.folding) for stage in self.stages)

    @property
    def fits(self) -> bool | None:
        return None if self.device.capacity is None else not self.device.lacks(self.resources)

    @property
    def utilization(self) -> float:
        """The share that it takes of the part's scarcest resource."""
        return self.resources.utilization(self.device.capacity or TYPICAL_DEVICE)

    @property
    def share(self) -> float:
        """One price for comparing designs: the sum of its shares of the part's resources."""
        return self.resources.share(self.device.capacity or TYPICAL_DEVICE)


@dataclass(frozen=True, eq=False)
class Schedule(Layout):
    latency: int  # cycles from a lone frame's first word in to its last word out
    drain: int = 0  # cycles between frames, if the tool does not overlap a process's loop over one with the next
    verdicts: Mapping[Given, str | None] = field(default_factory=dict)  # why a setting is not followed, or None

    @classmethod
    def of(cls, layout: Layout, latency: int) -> Schedule:
        return cls(**{each.name: getattr(layout, each.name) for each in fields(Layout)}, latency=latency)

    def with_layers_of(self, graph: LayerGraph) -> Schedule:
        """For a graph that differs only in the values that are loaded."""
        built = holding(graph, [fetch.layer.name for fetch in self.fetches])
        layers = {layer.name: layer for layer in built.layers}
        stages = [stage.with_layer(layers[stage.name]) if stage.name in layers else stage for stage in self.stages]
        inputs, outputs = (
            tuple(replace(end.port, lanes=port.lanes) for end, port in zip(ends, ports))
            for ends, ports in ((graph.inputs, self.interface.inputs), (graph.outputs, self.interface.outputs))
        )
        interface = replace(self.interface, inputs=inputs, outputs=outputs, checks=graph.checks)
        return replace(self, graph=graph if self.engine else built, stages=stages, interface=interface)
