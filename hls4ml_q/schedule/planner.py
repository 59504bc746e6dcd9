"""From a layer graph and what the user asks, to a legal schedule."""

from __future__ import annotations

import logging
import math
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

from hls4ml_q.circuit.pipeline import Pipeline
from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ConfigError
from hls4ml_q.host.port import Interface
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Folding, HeldMatVec, Layer
from hls4ml_q.schedule import findings, legality
from hls4ml_q.schedule.datapath import DatapathPlanner, interval_of, share
from hls4ml_q.schedule.fetching import Fetch, holding, port_bits
from hls4ml_q.schedule.fifos import size_fifos
from hls4ml_q.schedule.hints import Hint, hinted_offers
from hls4ml_q.schedule.limits import MODEST, Limits
from hls4ml_q.schedule.memories import placements, spill_fifos
from hls4ml_q.schedule.offers import Catalog, Offer
from hls4ml_q.schedule.plumbing import Convert
from hls4ml_q.schedule.search import COMFORTABLE, OfferSearch
from hls4ml_q.schedule.stages import Link, Schedule, Stage
from hls4ml_q.schedule.wiring import Choices, Topology
from hls4ml_q.technology.devices import Device
from hls4ml_q.technology.resources import Resources

log = logging.getLogger(__name__)

_BEAT_WIDTHS = (32, 64, 128, 256, 512, 1024)
_LONGEST_DATAPATH_INTERVAL = 64
_SHORT_INTERVAL, _SMALL_CIRCUIT = 8, 2048  # in cycles, and in products
_STREAMED_WRAPPER_CYCLES = 8  # that the processes of an AXI top take at least
_SPEED_KEYS = (*legality.KNOBS, "ReuseFactor", "ParallelizationFactor")

Demand = Callable[[Schedule], bool]


@dataclass(frozen=True)
class Request:
    settings: Settings
    catalog: Catalog
    device: Device
    clock_period: float
    io_type: str | None = None
    axi: bool = False
    beat_bits: int | None = None  # else the board's, else the narrowest that keeps up
    hints: Mapping[str, Hint] = field(default_factory=dict)  # by layer name


def plan(graph: LayerGraph, request: Request) -> Schedule:
    planner = _roomy_planner(graph, request)
    schedule, tried = planner.schedule, list(planner.tried.values())
    held_back = findings.warn_of_board(schedule, planner.target)
    if planner.target and schedule.interval > planner.budget and not held_back:
        findings.warn_of_rate(schedule, planner.target, planner.fewest_cycles, planner.settings, tried)
    elif planner.target:
        findings.warn_of_bandwidth(schedule, planner.target)
    if latency := request.settings.model.get("TargetLatency"):
        findings.warn_of_latency(schedule, latency)
    findings.warn_of_area(schedule, planner.settings, tried)
    findings.warn_of_limits(schedule, request.catalog.limits)
    findings.warn_of_settings(schedule, planner.settings)
    return schedule


def _roomy_planner(graph: LayerGraph, request: Request) -> _Planner:
    """Weights leave the bitstream only if they must, as they then need loading, and they leave the chip last."""
    places, planners = placements(graph, request.settings, request.hints, request.device, request.axi), []
    for placement in places:
        planners.append(planner := _Planner(holding(graph, placement.external), request, placement.memories))
        if not planner.lacks:
            return planner
        if request.device.family.block_ram.name not in planners[0].lacks:
            break
    on_chip = [planner for planner in planners[:2] if _fits(planner.schedule)]
    others = (planner for planner in planners[2:] if _fits(planner.schedule))
    return min(on_chip, key=lambda each: each.schedule.interval) if on_chip else next(others, planners[0])


def _fits(schedule: Schedule) -> bool:
    return schedule.fits is not False


def _without_adder_graphs(offers: list[Offer]) -> list[Offer]:
    """Nor LUT products at their foldings, which take several times the area."""
    ways = [offer.implementation for offer in offers]
    unrolled = {way.folding for way in ways if way.multiplier == "adders"}
    return [offer for offer, way in zip(offers, ways) if way.multiplier == "dsp" or way.folding not in unrolled]


def _first(intervals: list[int], passes: Callable[[int], bool]) -> int | None:
    """Halve the rate until an interval passes, then look between the last two rates."""
    slow = fast = 0
    while not passes(intervals[slow]):
        if slow == len(intervals) - 1:
            return None
        fast, slow = slow, min(bisect_left(intervals, 2 * intervals[slow]), len(intervals) - 1)
    return intervals[bisect_left(intervals, True, fast, slow, key=passes)]


class _Planner:
    def __init__(self, graph: LayerGraph, request: Request, memories: Collection[str | None]) -> None:
        self.request, self.topology, self._memories = request, Topology(graph), memories
        self.target = request.settings.model.get("TargetFPS")
        self.budget = int(min(1e9 / request.clock_period / self.target * (1 + 1e-9), sys.maxsize)) if self.target else 1
        self.plain = request.settings.model.get("Handshake") is False
        self.needs_datapath = self.plain or "TargetLatency" in request.settings.model
        self.fewest_cycles: Mapping[Layer, int] = {}  # that the settings and the limits allow
        self.tried: dict[int, Schedule] = {}  # by interval
        layers = self.topology.layers
        request.settings.check_names(layer.name for layer in layers)
        names, nodes = {layer.name for layer in layers}, defaultdict(list)
        for node, home in graph.homes.items():
            if node not in names:
                nodes[home].append(node)
        self.settings: dict[Layer, legality.Setting] = {
            layer: cache(partial(self._setting, [layer.name, *nodes[layer.name]])) for layer in layers
        }
        limits = request.catalog.limits
        self.adder_graphs = {each for each in layers if legality.wants_adder_graph(each, self.settings[each], limits)}
        self._offers: dict[Limits, dict[Layer, list[Offer]]] = {}
        speed_is_asked = (
            self.target
            or names.intersection(request.hints)
            or self.adder_graphs
            or self.needs_datapath
            or any(setting(key) for setting in self.settings.values() for key in _SPEED_KEYS)
        )
        self.limits = limits if speed_is_asked or request.settings.model.get("PipelineStyle") else MODEST
        self._unrolled = sum(layer.unrolled(layer.widest) for layer in layers if legality.has_weights(layer))
        # Adder graphs take long to find and to compile, which nobody expects of a large model at its default speed.
        self._may_unroll = bool(speed_is_asked) or self._unrolled <= (MODEST.design_operations or 0)
        self.hinted = hinted_offers(self._allowed(limits), request.hints) if request.hints else {}
        # The design is the fastest that meets the first of these that any design meets.
        by_default = [] if speed_is_asked else [self._is_modest_and_fed, self._is_modest]
        self._demands: list[Demand] = [*by_default, self._is_buildable, _fits]

    def _allowed(self, limits: Limits) -> dict[Layer, list[Offer]]:
        if limits not in self._offers:
            self._offers[limits] = {layer: self._offers_for(layer, limits) for layer in self.settings}
        return self._offers[limits]

    def _offers_for(self, layer: Layer, limits: Limits) -> list[Offer]:
        request, pixels = self.request, self._most_pixels(layer)
        hinted = request.hints.get(layer.name, {}).get("WeightMemory")
        options = layer in self.adder_graphs, pixels, [hinted] if hinted else self._memories
        offers = legality.allowed_offers(layer, self.settings[layer], request.catalog, limits, *options)
        if not self._may_unroll:
            offers = _without_adder_graphs(offers) or offers
        if not isinstance(layer, HeldMatVec):
            return offers
        bits = port_bits(request.device)
        return [offer for offer in offers if Fetch(layer, offer.implementation.folding, bits).is_thrifty] or offers

    @cached_property
    def schedule(self) -> Schedule:
        return self._datapath or self.folded()

    @cached_property
    def lacks(self) -> list[str]:
        """The resources that run out at the target, or without one in every design."""
        if not (device := self.request.device).capacity:
            return []
        wanted = self._datapath or (self._at(self._intervals[0]) if self.target else self.schedule)
        return device.lacks(wanted.resources) or device.lacks(self._sized(wanted).resources)

    @cached_property
    def _interval_asked(self) -> int | None:
        """By the target, or by the layers that are told to take several pixels at once."""
        told = [(layer, setting("Pixels") or 1) for layer, setting in self.settings.items()]
        paces = [max(layer.cycles(layer.widest) // pixels, 1) for layer, pixels in told if pixels > 1]
        return self.budget if self.target else max(paces, default=None)

    def _most_pixels(self, layer: Layer) -> int:
        """One, unless a rate is asked that may need more. A neighbour's width can make twice the least cheaper."""
        needed = 2 * layer.cycles(layer.widest) / self._interval_asked if self._interval_asked else 1
        return max(
            2 * math.ceil(needed / 2) if needed > 1 else 1, self.request.hints.get(layer.name, {}).get("Pixels", 1)
        )

    def _setting(self, names: list[str], key: str) -> Any:
        return self.request.settings.get(key, *names)

    def _is_buildable(self, schedule: Schedule) -> bool:
        return _fits(schedule) and not legality.oversized_converters(schedule.stages, self.limits)

    def _is_modest(self, schedule: Schedule) -> bool:
        """Well within the device and the tool's limits, as a design should be that nobody asked to be fast."""
        used, capacity = schedule.resources, schedule.device.capacity
        if capacity and (used.lut > COMFORTABLE * capacity.lut or used.ff > COMFORTABLE * capacity.ff):
            return False
        least = sum(stage.layer.unrolled(Folding()) for stage in schedule.stages)
        return schedule.operations <= max(MODEST.design_operations or 0, 2 * least) and self._is_buildable(schedule)

    def _is_modest_and_fed(self, schedule: Schedule) -> bool:
        return (not schedule.feed or schedule.feed.keeps_up_with(schedule.interval)) and self._is_modest(schedule)

    def _meets(self, demand: Demand, schedule: Schedule) -> bool:
        """FIFOs take long to size, and only add to the cost."""
        return demand(schedule) and demand(self._sized(schedule))

    @cached_property
    def _datapath(self) -> Schedule | None:
        """The model as one circuit: if that is asked for, if it is small and fast, or if no streams keep the target."""
        model, layers = self.request.settings.model, self.topology.graph.layers
        style = "pipeline" if self.needs_datapath else model.get("PipelineStyle")
        if style == "dataflow" or (not style and (self.hinted or not self._may_unroll)):
            return None
        budget = min(max(self.budget, 1), _LONGEST_DATAPATH_INTERVAL)
        if obstacle := self._obstacle_to_pipelining():
            if self.plain:
                raise ConfigError(f"Handshake is false, which needs one fixed-latency circuit, but {obstacle}.")
            if style:
                key = "TargetLatency asks for one circuit" if self.needs_datapath else "PipelineStyle is pipeline"
                log.warning("%s, but the design is a dataflow, because %s.", key, obstacle)
            return None
        interval = interval_of(share(layers, self.settings, budget))
        must_be_smaller = not style and max(interval, self.budget) > 1 and not self._prefers_sharing(interval)
        if must_be_smaller and not self._may_beat_streams:
            return None
        wrapped = self._wrapper(self.topology.interface(self._ends, self._beat_bits(interval)), interval)
        spare = wrapped[0] if wrapped else _STREAMED_WRAPPER_CYCLES * self.request.axi
        most = (
            int(model["TargetLatency"] / self.request.clock_period + 1e-9) - spare if "TargetLatency" in model else None
        )
        datapath = DatapathPlanner(layers, self.settings, self.request.catalog).plan(budget, most)
        choices = {layer: datapath.offer(layer) for layer in self.topology.layers}
        schedule = self._assemble(choices, "io_parallel", datapath.pipeline)
        if must_be_smaller and self._share(schedule) >= self._share(self._sized(self.folded())):
            return None
        return self._sized(schedule) if style or self._meets(self._demands[0], schedule) else None

    @property
    def _may_beat_streams(self) -> bool:
        """At a short interval, a small model's counters and FIFOs can outweigh what folding saves."""
        small = self._unrolled <= _SMALL_CIRCUIT and self.request.device.capacity is not None
        return small and bool(self.target) and self.budget <= _SHORT_INTERVAL

    def _share(self, schedule: Schedule) -> float:
        assert schedule.device.capacity
        return schedule.resources.share(schedule.device.capacity)

    @property
    def _ends(self) -> Choices:
        ends = (*self.topology.graph.inputs, *self.topology.graph.outputs)
        return {end: next(iter(self.request.catalog.offers(end, end.whole_frame, wired=True))) for end in ends}

    def _wrapper(self, interface: Interface, interval: int) -> tuple[int, Resources] | None:
        return self.request.catalog.wrapper(interface, interval) if self.request.axi else None

    def _prefers_sharing(self, interval: int) -> bool:
        """To streams, which are mostly smaller at a long interval and always slower to answer."""
        if interval > _LONGEST_DATAPATH_INTERVAL:
            return False
        if self.request.io_type == "io_parallel" and (not self.target or interval * 2 > self.budget):
            return True
        return bool(self.target) and self._folding_search.intervals[0] > self.budget >= interval

    def _search(self, allowed: Mapping[Layer, list[Offer]]) -> OfferSearch:
        return OfferSearch(self.topology, allowed, self.request.catalog, self.request.device.capacity, self.limits)

    def _obstacle_to_pipelining(self) -> str | None:
        if self.request.io_type == "io_stream":
            return "IOType is io_stream"
        if self.request.settings.model.get("PipelineStyle") == "dataflow":
            return "PipelineStyle is dataflow"
        for layer in self.topology.layers:
            if not layer.can_be_wired:
                return f"layer {layer.name!r} keeps a state"
            if not self.limits.unfolds(layer, layer in self.adder_graphs):
                return f"layer {layer.name!r} is too large to unroll"
        for layer, setting in self.settings.items():
            if layer.declared:
                return f"layer {layer.name!r} has reloadable weights"
            if legality.asks_for_folding(layer, setting, self.needs_datapath):
                return f"the settings of layer {layer.name!r} fold it"
        for layer in (*self.topology.graph.inputs, *self.topology.graph.outputs) if self.request.axi else ():
            if layer.size * layer.port.width > self.limits.word_bits:
                return f"a frame of the port {layer.name!r} has more than {self.limits.word_bits} bits"
        return None

    @cached_property
    def _folding_search(self) -> OfferSearch:
        search = self._search(self._allowed(self.limits) | self.hinted)
        self.fewest_cycles = search.fewest_cycles
        return search

    @cached_property
    def _intervals(self) -> list[int]:
        """From the one that is wanted, up."""
        intervals, wanted = self._folding_search.intervals, max(self.budget, self._axi_cycles(self._beat_bits(1)))
        return intervals[max(bisect_right(intervals, wanted) - 1, 0) :]

    def _at(self, interval: int) -> Schedule:
        if interval not in self.tried:
            # A model that is small enough to unroll keeps its array ports when folded.
            small = all(MODEST.unfolds(layer, layer in self.adder_graphs) for layer in self.topology.layers)
            io_type = self.request.io_type or ("io_parallel" if small else "io_stream")
            choices = self._folding_search.cheapest(interval, self._beat_bits(interval))
            schedule = self.tried[interval] = self._assemble(choices, io_type)
            if (
                self.target and _fits(schedule) and not _fits(self._sized(schedule))
            ):  # once more, with room for such FIFOs
                fifos = sum((link.resources for link in schedule.links), Resources())
                choices = self._folding_search.cheapest(
                    interval, self._beat_bits(interval), replace(fifos, lut=0, ff=0)
                )
                if _fits(second := self._sized(self._assemble(choices, io_type))):
                    self.tried[interval] = second
        return self.tried[interval]

    def folded(self) -> Schedule:
        intervals, tried = self._intervals, self.tried

        def passes(demand: Demand, interval: int) -> bool:
            return self._meets(demand, self._at(interval))

        for demand in self._demands:
            if interval := _first(intervals, partial(passes, demand)):
                return tried[interval]

        # Nothing fits. A target is then kept; without one, the design is the fastest that is nearly the smallest.
        capacity = self.request.device.capacity
        assert capacity
        if self.target:
            return self._sized(tried[intervals[0]])
        shares = {interval: self._sized(tried[interval]).resources.utilization(capacity) for interval in tried}
        return tried[min(interval for interval, share in shares.items() if share <= 1.1 * min(shares.values()))]

    def _axi_cycles(self, beat_bits: int | None) -> int:
        sides = (self.topology.graph.inputs, self.topology.graph.outputs)
        return max(sum(layer.port.beats(beat_bits) for layer in side) for side in sides) if beat_bits else 1

    def _beat_bits(self, interval: int) -> int | None:
        request, graph = self.request, self.topology.graph
        if not request.axi:
            return None
        slot = max(layer.port.slot_bits for layer in (*graph.inputs, *graph.outputs))
        if request.beat_bits and request.beat_bits < slot:
            raise ConfigError(f"AxiWidth is {request.beat_bits}, but a port's values take {slot} bits. Raise it.")
        if fixed := request.beat_bits or (request.device.board and request.device.board.memory_port_bits):
            return max(fixed, slot)
        enough = (bits for bits in _BEAT_WIDTHS if bits >= slot and self._axi_cycles(bits) <= interval)
        return next(enough, _BEAT_WIDTHS[-1])

    def _assemble(self, choices: Choices, io_type: str, pipeline: Pipeline | None = None) -> Schedule:
        request, pipelined = self.request, pipeline is not None
        reached = max(offer.implementation.cycles(layer) for layer, offer in choices.items())
        interface = self.topology.interface(choices, self._beat_bits(reached))
        stages = self.topology.stages(choices, request.catalog, interface if request.axi else None, arrays=pipelined)
        interface = replace(interface, loads=any(stage.implementation.loads(stage.layer) for stage in stages))
        if pipeline and self.plain:
            interface = replace(interface, latency=pipeline.latency, interval=pipeline.interval)
        return Schedule(self.topology.graph, stages, interface, io_type, pipeline, request.device, request.clock_period)

    def _sized(self, schedule: Schedule) -> Schedule:
        if schedule.latency:
            return schedule
        depths, schedule.latency = size_fifos(schedule.stages)
        by_name = {stage.name: stage for stage in schedule.stages}
        forced: dict[Link, int] = {}
        for stage in schedule.stages:
            if stage.layer in self.settings and (depth := self.settings[stage.layer]("FifoDepth")):
                writers = (by_name[link.writer] for link in stage.inputs)
                converters = [writer for writer in writers if isinstance(writer.layer, Convert)]
                forced |= {link: depth for reader in (stage, *converters) for link in reader.inputs}
        for link, peak in depths.items():
            needed = max(peak, self.request.catalog.limits.least_fifo_depth)
            link.needed, link.depth = needed, forced.get(link, needed)
            wire = schedule.pipelined and by_name[link.writer].in_core and by_name[link.reader].in_core
            if not wire:
                link.resources = self.request.catalog.fifo(link.bits, link.depth)
        spill_fifos(schedule)
        if schedule.pipeline and self.plain:
            schedule.latency = schedule.pipeline.latency
        elif schedule.pipeline and (wrapper := self._wrapper(schedule.interface, schedule.pipeline.interval)):
            # The stages around the core are then those of the C++ alone.
            parts: list[Link | Stage] = [*schedule.links, *(stage for stage in schedule.stages if not stage.in_core)]
            for part in parts:
                part.resources = Resources()
            schedule.latency, schedule.stages[-1].resources = schedule.pipeline.latency + wrapper[0], wrapper[1]
        return schedule
