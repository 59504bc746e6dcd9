"""The candidate `engine`: one pipeline on which the layers take turns, with dataflow stages for the rest."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields, replace
from typing import Any

from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.engine.bus import buses
from hls4ml_q.engine.cycles import Timeline
from hls4ml_q.engine.fusion import fuse
from hls4ml_q.engine.layers import NAME, EngineLayer, EngineOutput, with_engine
from hls4ml_q.engine.operations import Network, Task
from hls4ml_q.engine.plan import Plan
from hls4ml_q.engine.search import Search, Wishes
from hls4ml_q.errors import ConfigError, Remedy
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Input, Output
from hls4ml_q.lowering.narrow_sums import narrow_sums
from hls4ml_q.schedule.assembly import with_fifos
from hls4ml_q.schedule.candidate import Proposal, Rank, Reason
from hls4ml_q.schedule.dataflow import Dataflow
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.legality import has_weights
from hls4ml_q.schedule.stages import Schedule
from hls4ml_q.technology.resources import TYPICAL_DEVICE, Resources

_SIZE_KEYS = ("PE", "SIMD", "Pixels")
_ROUTABLE_LUTS = 0.82  # of a large part. A small one is routed by a tool that can fill it
_SMALL_PART_LUTS = 10_000
_DEFAULT_SHARE = 0.5  # of the part, for an engine that nobody asked to be fast
_NEARLY_AS_FAST = 1.25
_MARGIN = 1.005  # for the cycle model's error
_STREAMING_SHARE = 0.04  # of a frame's cycles, that the stages before and behind the engine may add
_TRIES = 4
_USE_VERILOG = Remedy("For the engine, convert with {}.", backend="Verilog")


@dataclass(frozen=True, eq=False)
class _Beside(Goal):
    """For the stages beside the engine, which must be much faster than a frame, as the engine waits for them."""

    cycles: int = 1

    @property
    def fps(self) -> float | None:
        return 1e9 / self.clock_period / self.cycles


class SharedEngine:
    style = "engine"

    def rank(self, goal: Goal) -> Rank:
        if not goal.catalog.builds(NAME):
            return Rank.NEVER
        if NAME in goal.hints and not goal.has_hints:
            return Rank.PREFERRED
        return Rank.FALLBACK if goal.device.capacity and goal.io_type != "io_parallel" else Rank.NEVER

    def plan(self, goal: Goal) -> Proposal | Reason:
        if not goal.catalog.builds(NAME):
            raise ConfigError("PipelineStyle is engine, which only the Verilog backend builds.", _USE_VERILOG)
        if not (wishes := _wishes(goal)).buses:
            return Reason("an engine reads its program from a flash or from DDR, and the board has neither")
        graph = narrow_sums(goal.graph, as_one_product=True)
        if not (network := fuse(graph)).operations:
            return Reason(f"the engine would have no layer to run{_refusal(network)}")
        if not (schedule := _designed(replace(goal, graph=graph), network, wishes)):
            return _why_none(goal)
        assert schedule.engine
        array = schedule.engine.engine.array
        if (sizes := dict(zip(_SIZE_KEYS, (array.pe, array.simd, array.pixels)))) != wishes.sizes:
            # A stored design has these sizes as a hint, and must come out the same.
            schedule = _designed(replace(goal, graph=graph), network, replace(wishes, sizes=sizes)) or schedule
        if schedule.fetches:
            return Reason(f"the layers that the engine cannot run need external weights too{_refusal(network)}")
        return Proposal(replace(schedule, graph=goal.graph), _rate_limit(schedule))


def check_engine_is_not_needed(goal: Goal, schedule: Schedule) -> None:
    """For a backend without the engine: raise an error if only that could hold the model."""
    if schedule.fits is not False or goal.style or goal.has_hints or goal.catalog.builds(NAME):
        return
    network, wishes = fuse(goal.graph), _wishes(goal)
    runs_all = network.operations and not any(has_weights(each) for each in set(goal.graph.layers) - network.inside)
    if runs_all and wishes.buses and Search(network, wishes).smallest(math.inf):
        raise ConfigError(
            f"with a stage for each layer, the model does not fit {goal.device.part}: it lacks "
            f"{' and '.join(goal.device.lacks(schedule.resources))}. It fits on the engine, which the layers share, "
            "but only the Verilog backend builds that. To emulate or estimate the design that does not fit, set "
            "PipelineStyle to dataflow.",
            _USE_VERILOG,
        )


def with_values(schedule: Schedule, graph: LayerGraph) -> Schedule:
    """The same engine, with the program for a graph that differs only in the values that are loaded."""
    assert schedule.engine
    plan = schedule.engine.with_network(fuse(narrow_sums(graph, as_one_product=True)))
    reloaded, stages = schedule.with_layers_of(graph), []
    for old, new in zip(schedule.stages, reloaded.stages):
        if isinstance(old.layer, EngineLayer):
            stages.append(replace(old, layer=replace(old.layer, plan=plan)))
        else:
            stages.append(old if isinstance(old.layer, EngineOutput) else new)
    return replace(reloaded, stages=stages)


def _wishes(goal: Goal) -> Wishes:
    model, family = goal.settings.model, goal.device.family
    sizes = {key: value for key in _SIZE_KEYS if (value := model.get(f"Engine{key}"))}
    if hint := goal.hints.get(NAME):
        sizes = {"Pixels": 1, **hint} | sizes
    fabric = Fabric(family, family.delays.usable(goal.clock_period), streamed=True)
    return Wishes(fabric, buses(goal.device, goal.clock_period), _room(goal), sizes, model.get("EngineMemory"))


def _why_none(goal: Goal) -> Reason:
    keys = [f"Engine{key}" for key in (*_SIZE_KEYS, "Memory")]
    if given := [f"{key} {goal.settings.model[key]}" for key in keys if key in goal.settings.model]:
        raise ConfigError(
            f"no engine with {' and '.join(given)} can run this model on {goal.device.part}. Its memory must hold the "
            "rows that one row of any layer needs, its array must fit the part, and EnginePixels above 1 needs strides "
            "that agree where branches join. Remove these settings to let the planner choose."
        )
    return Reason(f"no engine for this model fits {goal.device.part}")


def _refusal(network: Network) -> str:
    return "".join(f" (of layer {name!r}, {why})" for name, why in list(network.refused.items())[:1])


def _room(goal: Goal) -> Resources:
    capacity = goal.device.capacity or TYPICAL_DEVICE
    if goal.device.capacity is None and not goal.device.family.large_ram:
        capacity = replace(capacity, uram=0)
    return replace(capacity, lut=capacity.lut * (_ROUTABLE_LUTS if capacity.lut > _SMALL_PART_LUTS else 1))


def _designed(goal: Goal, network: Network, wishes: Wishes) -> Schedule | None:
    """What the other stages take, in cycles and in resources, is known only once they are folded for an engine."""
    whole, best = wishes.room, None
    search, waits = Search(network, wishes), 0.0
    for _ in range(_TRIES):
        if not (plan := _chosen(goal, search, wishes, waits)):
            break
        schedule = _around(goal, plan)
        best = min(filter(None, (best, schedule)), key=goal.distance)
        beside = schedule.resources + plan.resources * -1
        crowded = schedule.resources.utilization(whole) > 1
        slow = bool(goal.fps) and schedule.interval > goal.interval >= plan.cycles
        if not (crowded or slow):
            return schedule
        if crowded:
            wishes = replace(wishes, room=Resources(*(max(each, 0) for each in whole + beside * -1)))
            search = Search(network, wishes)
        waits = max(waits, schedule.interval - plan.cycles)
    return best


def _chosen(goal: Goal, search: Search, wishes: Wishes, waits: float) -> Plan | None:
    if goal.fps:
        return search.smallest(goal.interval / _MARGIN - waits) or search.fastest()
    fastest = search.fastest(
        lambda used: used.utilization(wishes.room) <= _DEFAULT_SHARE and used.dsp <= TYPICAL_DEVICE.dsp / 2
    )
    return fastest and (search.smallest(_NEARLY_AS_FAST * fastest.cycles) or fastest)


def _around(goal: Goal, plan: Plan) -> Schedule:
    """The engine waits for fast stages beside it. Or they take a frame's time each, and FIFOs hold whole tensors."""
    designs = [_folded(goal, plan, round(_STREAMING_SHARE * plan.cycles), waits=True)]
    has_layers = any(
        layer not in plan.engine.network.inside and not isinstance(layer, Input | Output) for layer in goal.graph.layers
    )
    if has_layers and (not goal.is_met_by(designs[0]) or designs[0].share > 1.1 * plan.resources.share(_room(goal))):
        designs.append(_folded(goal, plan, plan.cycles, waits=False))
    return min(designs, key=lambda design: (goal.distance(design), design.share))


def _folded(goal: Goal, plan: Plan, cycles: int, waits: bool) -> Schedule:
    graph = with_engine(goal.graph, plan, only_streams=True)
    (probe,) = (layer for layer in graph.layers if isinstance(layer, EngineLayer))
    own: dict[str, Any] = {each.name: getattr(goal, each.name) for each in fields(Goal)}
    own |= {"graph": graph, "io_type": "io_stream", "hints": {}}
    # Any stage can be narrow at no cost in time, as long as it keeps up with the engine's streams.
    streams = [probe.words(each) for each in plan.engine.network.transfers]
    has_layers = any(not isinstance(layer, Input | Output | EngineLayer | EngineOutput) for layer in graph.layers)
    beside = _Beside(**own, cycles=max(cycles if has_layers else 1, *streams))
    layout = Dataflow().plan(beside).schedule
    paces = _paces(layout, probe) if waits else {}
    engine = replace(probe, plan=replace(plan, timeline=Timeline(plan.engine, paces)), only_streams=False)
    stages = [replace(stage, layer=engine, in_core=False) if stage.layer is probe else stage for stage in layout.stages]
    interface = replace(layout.interface, loads=layout.interface.loads or bool(plan.engine.bus.ports))
    return with_fifos(beside, replace(layout, graph=goal.graph, stages=stages, interface=interface))


def _paces(layout: Schedule, engine: EngineLayer) -> dict[Task, float]:
    """For each of the engine's streams, the cycles that the slowest stage on its side takes for a word."""
    stages = {stage.name: stage for stage in layout.stages}
    own = stages[engine.name]
    paces: dict[Task, float] = {}
    for transfer in engine.plan.engine.network.transfers:
        link = (own.inputs if transfer.enters else own.outputs)[transfer.port]
        unvisited, slowest = [link.writer if transfer.enters else link.reader], 0
        seen = set(unvisited)
        while unvisited:
            stage = stages[unvisited.pop()]
            further = (
                [each.writer for each in stage.inputs] if transfer.enters else [each.reader for each in stage.outputs]
            )
            slowest = max(slowest, stage.cycles if further else 0)  # the AXI ends count all ports
            unvisited += set(further) - seen
            seen.update(further)
        paces[transfer] = slowest / engine.words(transfer)
    return paces


def _rate_limit(schedule: Schedule) -> str:
    assert schedule.engine
    spans = schedule.engine.timeline.spans
    bounds: dict[str, float] = {}
    for span in spans.values():
        bounds[span.bound] = bounds.get(span.bound, 0) + span.busy[span.bound]
    limit = {
        "multipliers": f"its {schedule.engine.engine.array.multipliers:,} multipliers",
        "requantizer": "its requantizer",
        "bandwidth": "the bandwidth of the external memory",
        "stream": "its input and output streams",
    }[max(bounds, key=bounds.__getitem__)]
    return f"the engine is bound mostly by {limit}. estimate() has each layer's cycles"
