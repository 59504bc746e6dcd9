"""Folds the dataflow stages around an engine: those before and behind it, and the vector units that it calls."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Any

from hls4ml_q.config.settings import LayerSettings
from hls4ml_q.engine.cycles import Timeline, UnitPace
from hls4ml_q.engine.layers import EngineLayer, EngineOutput, with_engine
from hls4ml_q.engine.layout import stream_lanes
from hls4ml_q.engine.operations import Network, Task
from hls4ml_q.engine.overlap import values_under_way
from hls4ml_q.engine.plan import Plan
from hls4ml_q.engine.reshaping import with_rows_of
from hls4ml_q.engine.vector_units import VECTOR_LANES, VectorUnit
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Input, Output
from hls4ml_q.schedule.assembly import with_fifos
from hls4ml_q.schedule.dataflow import Dataflow
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.stages import Link, Schedule, Stage, relinked
from hls4ml_q.technology.resources import Resources

_STREAMING_SHARE = 0.04  # of a frame's cycles, which the engine may wait for the stages before and behind it
_VECTOR_SHARE = 0.25  # in which its vector units work
_WORTH_A_SECOND_TRY = 1.1  # times the engine's own size


@dataclass(frozen=True, eq=False)
class _Part(Goal):
    """For some of the design's stages, at a rate of their own."""

    cycles: int = 1
    known_settings: Mapping[str, LayerSettings] = field(default_factory=dict)

    @classmethod
    def of(cls, goal: Goal, graph: LayerGraph, cycles: int, **changes: Any) -> _Part:
        own = {each.name: getattr(goal, each.name) for each in fields(Goal)}
        own |= {"graph": graph, "io_type": "io_stream", "hints": {}, **changes}
        wires = {layer.name for layer in graph.layers if isinstance(layer, EngineOutput)}
        known = {name: settings for name, settings in goal.layer_settings.items() if name not in wires}
        return cls(**own, cycles=cycles, known_settings=known)

    @property
    def fps(self) -> float | None:
        return 1e9 / self.clock_period / self.cycles

    @property
    def layer_settings(self) -> Mapping[str, LayerSettings]:
        return self.known_settings


@dataclass(frozen=True)
class _Unit:
    """A vector unit's stages. The links at its ends have no stage on their other side yet."""

    stages: list[Stage]
    sent: list[Link]
    returned: list[Link]
    pace: UnitPace

    @property
    def resources(self) -> Resources:
        links = [*self.sent, *(link for stage in self.stages for link in stage.outputs)]
        return sum([stage.resources for stage in self.stages] + [link.resources for link in links], Resources())


class Surroundings:
    def __init__(self, goal: Goal, network: Network, frame: float, slack: float = 1) -> None:
        """The vector units get `slack` times their usual share of a frame of so many cycles."""
        self.goal, self._network, self._frame, self._slack = goal, network, frame, slack
        self._unit = cache(self._folded_unit)

    @cached_property
    def foreseen(self) -> tuple[Resources, tuple[UnitPace, ...]]:
        """Before there is an engine: about what its vector units take, and how fast they are."""
        network = with_rows_of(self._network, 1) if self._network.units else self._network
        units = self._units(network, 1, VECTOR_LANES, self.goal.device.has_ultra_rams)
        return sum((unit.resources for unit in units), Resources()), tuple(unit.pace for unit in units)

    def around(self, plan: Plan) -> Schedule:
        """The engine waits for fast stages beside it. Or they take a frame's time, and FIFOs hold whole tensors."""
        goal, units = self.goal, self._units_beside(plan)
        designs = [self._design(plan, units, round(_STREAMING_SHARE * plan.cycles), waits=True)]
        own = {stage.name for unit in units for stage in unit.stages}
        beside = [stage for stage in designs[0].stages if stage.name in goal.layer_settings and stage.name not in own]
        if any(not isinstance(stage.layer, Input | Output | EngineOutput) for stage in beside):
            used = sum((stage.resources for stage in beside), plan.resources)
            worth = goal.device.family.worth_in_luts
            if not goal.is_met_by(designs[0]) or worth(used) > _WORTH_A_SECOND_TRY * worth(plan.resources):
                designs.append(self._design(plan, units, plan.cycles, waits=False))
        return min(designs, key=lambda design: (goal.distance(design), design.share))

    def _design(self, plan: Plan, units: list[_Unit], cycles: int, waits: bool) -> Schedule:
        graph = with_engine(self.goal.graph, plan, only_streams=True)
        (probe,) = (layer for layer in graph.layers if isinstance(layer, EngineLayer))
        # A stage can be narrow at no cost in time, as long as it keeps up with the engine's streams.
        has_layers = any(not isinstance(layer, Input | Output | EngineLayer | EngineOutput) for layer in graph.layers)
        part = _Part.of(self.goal, graph, max(cycles if has_layers else 1, *map(probe.words, probe.transfers)))
        layout = Dataflow().plan(part).schedule
        (probe,) = (each.layer for each in layout.stages if isinstance(each.layer, EngineLayer))  # behind its tables
        timeline = Timeline(plan.engine, _paces(layout, probe) if waits else {}, [unit.pace for unit in units])
        engine = replace(probe, plan=replace(plan, timeline=timeline), only_streams=False)
        stages = [replace(each, layer=engine, in_core=False) if each.layer is probe else each for each in layout.stages]
        interface = replace(layout.interface, loads=layout.interface.loads or bool(plan.engine.bus.ports))
        schedule = with_fifos(part, replace(layout, graph=self.goal.graph, stages=stages, interface=interface))
        return _with_units(schedule, units) if units else schedule

    def _units_beside(self, plan: Plan) -> list[_Unit]:
        """Their FIFOs leave the UltraRAM to an engine that needs it, if there is block RAM for them."""
        device, array = self.goal.device, plan.engine.array
        options = [
            self._units(plan.engine.network, array.pixels, array.simd, ultra)
            for ultra in (device.has_ultra_rams, False)
        ]
        for units in options:
            used = sum((unit.resources for unit in units), plan.resources)
            if device.capacity and used.uram <= device.capacity.uram and used.bram <= device.capacity.bram:
                return units
        return options[0]

    def _units(self, network: Network, pixels: int, simd: int, ultra: bool) -> list[_Unit]:
        """A unit's area falls with the cycles of a row, so the least in all gives each the root of its work."""
        units, under_way = [], values_under_way(network, pixels, simd) if network.units else {}
        roots = [math.sqrt(unit.row_count * unit.operations) for unit in network.units]
        for number, unit in enumerate(network.units):
            sides = [[each for _, each in network.streams(way) if each.unit == number] for way in (False, True)]
            lanes = [tuple(stream_lanes(each.tensor, simd) for each in side) for side in sides]
            # It gains nothing from being faster than the mover.
            ends = zip((*unit.row.inputs, *unit.row.outputs), (*sides[0], *sides[1]))
            words = sum(end.size // stream_lanes(each.tensor, VECTOR_LANES) for end, each in ends)
            cycles = _VECTOR_SHARE * self._frame * roots[number] / sum(roots) / unit.row_count
            folded = self._unit(unit, *lanes, round(self._slack * max(cycles, words)))
            links = zip((*folded.sent, *folded.returned), (*sides[0], *sides[1]))
            deep = {link: self._holding(link, under_way[each.enters, each.port], ultra) for link, each in links}
            sent, returned = ([deep[link] for link in side] for side in (folded.sent, folded.returned))
            units.append(_Unit(relinked(folded.stages, deep), sent, returned, folded.pace))
        return units

    def _folded_unit(self, unit: VectorUnit, sent: tuple[int, ...], returned: tuple[int, ...], cycles: int) -> _Unit:
        graph, catalog = unit.graph(sent, returned), self.goal.catalog
        schedule = Dataflow().plan(_Part.of(self.goal, graph, cycles, axi=False, beat_bits=None)).schedule
        ends = {stage.name: stage for stage in schedule.stages if isinstance(stage.layer, Input | Output)}
        stages = []
        for stage in (each for each in schedule.stages if each.name not in ends):
            layer = unit.for_all_rows(stage.layer)
            offers = catalog.offers(layer, stage.folding, memories=[stage.implementation.memory])
            own = [each for each in offers if layer is not stage.layer and each.implementation == stage.implementation]
            stages.append(
                replace(stage, layer=layer, resources=own[0].resources) if own else replace(stage, layer=layer)
            )
        inputs = [ends[layer.name].outputs[0] for layer in graph.inputs]
        outputs = [ends[layer.name].inputs[0] for layer in graph.outputs]
        return _Unit(stages, inputs, outputs, UnitPace(schedule.interval, schedule.latency))

    def _holding(self, link: Link, values: int, may_be_ultra: bool) -> Link:
        """The mover does one thing at a time, so it must never wait to send, and the unit never to answer."""
        device, depth = self.goal.device, max(-(-values // link.lanes), link.depth)
        cost, ultra = self.goal.catalog.fifo(link.bits, depth), False
        if may_be_ultra and cost.bram and device.family.suits_large_ram(link.bits, depth):
            cost, ultra = replace(cost, bram=0) + Resources(uram=device.family.large_rams(link.bits, depth)), True
        return replace(link, depth=depth, needed=depth, ultra=ultra, resources=cost)


def _with_units(schedule: Schedule, units: list[_Unit]) -> Schedule:
    place, engine = next(each for each in enumerate(schedule.stages) if isinstance(each[1].layer, EngineLayer))
    sent = {link: replace(link, writer=engine.name) for unit in units for link in unit.sent}
    returned = {link: replace(link, reader=engine.name) for unit in units for link in unit.returned}
    joined = replace(engine, inputs=[*engine.inputs, *returned.values()], outputs=[*engine.outputs, *sent.values()])
    own = relinked((stage for unit in units for stage in unit.stages), sent | returned)
    return replace(schedule, stages=[*schedule.stages[:place], joined, *own, *schedule.stages[place + 1 :]])


def _paces(layout: Schedule, engine: EngineLayer) -> dict[Task, float]:
    """For each of the engine's streams, the cycles that the slowest stage on its side takes for a word."""
    stages = {stage.name: stage for stage in layout.stages}
    own = stages[engine.name]
    paces: dict[Task, float] = {}
    for transfer in engine.transfers:
        link = (own.inputs if transfer.enters else own.outputs)[transfer.port]
        unvisited, slowest = [link.writer if transfer.enters else link.reader], 0
        seen = set(unvisited)
        while unvisited:
            stage = stages[unvisited.pop()]
            further = {each.writer for each in stage.inputs} if transfer.enters else {e.reader for e in stage.outputs}
            slowest = max(slowest, stage.cycles if further else 0)  # the AXI ends count all ports
            unvisited += further - seen
            seen |= further
        paces[transfer] = slowest / engine.words(transfer)
    return paces
