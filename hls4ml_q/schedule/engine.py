"""The candidate `engine`: one pipeline on which the layers take turns, with dataflow stages for the rest."""

from __future__ import annotations

import math
from dataclasses import replace

from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.engine.broadcasts import with_late_broadcasts
from hls4ml_q.engine.bus import buses
from hls4ml_q.engine.fusion import fuse
from hls4ml_q.engine.layers import NAME, EngineLayer, EngineOutput
from hls4ml_q.engine.operations import Network
from hls4ml_q.engine.padded_keys import with_padded_keys
from hls4ml_q.engine.plan import Plan
from hls4ml_q.engine.search import Search, Wishes
from hls4ml_q.errors import ConfigError, Remedy
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Embedding, Layer
from hls4ml_q.lowering.narrow_sums import narrow_sums
from hls4ml_q.schedule.candidate import Proposal, Rank, Reason
from hls4ml_q.schedule.engine_stages import Surroundings
from hls4ml_q.schedule.fetching import RowFetch
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.legality import has_weights
from hls4ml_q.schedule.stages import Schedule
from hls4ml_q.technology.resources import TYPICAL_DEVICE, Resources

_SIZE_KEYS = ("PE", "SIMD", "Pixels")
_ROUTABLE_LUTS = 0.82  # of a large part. A small one is routed by a tool that can fill it
_SMALL_PART_LUTS = 10_000
_DEFAULT_SHARE = 0.5  # of the part, for an engine that nobody asked to be fast
_DEFAULT_SLOWDOWN = 4  # of such a design's frame, against the fastest that the part allows
_NEARLY_AS_FAST = 1.25
_MARGIN = 1.005  # for the cycle model's error
_LARGE_TABLE = 1 << 16  # values
_TRIES = 4
_SLACKS = (1, 1.5, 2, 3, 4, 8)  # by which the vector units may be slower than their share of a frame
_USE_VERILOG = Remedy("For the engine, convert with {}.", backend="Verilog")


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
        sides = {wishes.sizes[key] for key in ("PE", "SIMD") if key in wishes.sizes}
        if not (network := fuse(_prepared(goal.graph), with_products=len(sides) < 2)).operations:
            return Reason(f"the engine would have no layer to run{_refusal(network)}")
        graph = network.graph
        outside = (layer for layer in graph.layers if layer not in network.inside)
        shares_port = wishes.buses[0].is_writable  # with embeddings. A flash or a stream serves only the program
        outside = (layer for layer in outside if not (shares_port and isinstance(layer, Embedding)))
        if large := next((layer for layer in outside if _is_too_large(goal, layer)), None):
            return Reason(f"it cannot run layer {large.name!r}, whose tables alone do not fit {goal.device.part}")
        search = Search(network, wishes)
        # The vector units' share must not depend on a stored design's hints.
        unhinted = Search(network, _wishes(replace(goal, hints={}))) if goal.hints else search
        surroundings = _balanced(replace(goal, graph=graph), network, unhinted, wishes.room)
        if not (schedule := _designed(surroundings, search, wishes.room)):
            return _why_none(goal, network)
        assert schedule.engine
        array = schedule.engine.engine.array
        if (sizes := dict(zip(_SIZE_KEYS, (array.pe, array.simd, array.pixels)))) != wishes.sizes:
            # A stored design has these sizes as a hint, and must come out the same.
            schedule = _designed(surroundings, Search(network, replace(wishes, sizes=sizes)), wishes.room) or schedule
        if any(not (shares_port and isinstance(fetch, RowFetch)) for fetch in schedule.fetches):
            return Reason(f"the layers that the engine cannot run need external weights too{_refusal(network)}")
        return Proposal(replace(schedule, graph=goal.graph), _rate_limit(schedule))


def _is_too_large(goal: Goal, layer: Layer) -> bool:
    """As a stage of its own, at its slowest and in any memory on the chip."""
    capacity = goal.device.capacity
    if not capacity or all(table.values.size < _LARGE_TABLE for table in layer.constants.values()):
        return False
    offers = goal.catalog.offers(layer, min(layer.foldings()), memories=(None, "lut", "ultra"))
    return all(offer.resources.utilization(capacity) > 1 for offer in offers)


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
    network = fuse(_prepared(graph), schedule.engine.engine.network.has_matrices)
    plan = schedule.engine.with_network(network)
    # The stages were built from the engine's forms of the layers.
    reloaded, stages = schedule.with_layers_of(network.graph), []
    for old, new in zip(schedule.stages, reloaded.stages):
        if isinstance(old.layer, EngineLayer):
            stages.append(replace(old, layer=replace(old.layer, plan=plan)))
        else:
            stages.append(old if isinstance(old.layer, EngineOutput) else new)
    return replace(reloaded, graph=graph, stages=stages)


def _prepared(graph: LayerGraph) -> LayerGraph:
    """With the same results, in a form that takes less hardware here."""
    return with_padded_keys(with_late_broadcasts(narrow_sums(graph, as_one_product=True)))


def _wishes(goal: Goal) -> Wishes:
    model, family = goal.settings.model, goal.device.family
    sizes = {key: value for key in _SIZE_KEYS if (value := model.get(f"Engine{key}"))}
    if hint := goal.hints.get(NAME):
        sizes = {"Pixels": 1, **hint} | sizes
    fabric = Fabric(family, family.delays.usable(goal.clock_period), streamed=True)
    return Wishes(fabric, buses(goal.device, goal.clock_period), _room(goal), sizes, model.get("EngineMemory"))


def _why_none(goal: Goal, network: Network) -> Reason:
    keys = [f"Engine{key}" for key in (*_SIZE_KEYS, "Memory")]
    if given := [f"{key} {goal.settings.model[key]}" for key in keys if key in goal.settings.model]:
        attention = " and all queries, keys and values of one attention" if network.has_matrices else ""
        raise ConfigError(
            f"no engine with {' and '.join(given)} can run this model on {goal.device.part}. Its memory must hold the "
            f"rows that one row of any layer needs{attention}, its array must fit the part, and EnginePixels above 1 "
            "needs strides that agree where branches join. Remove these settings to let the planner choose."
        )
    return Reason(f"no engine for this model fits {goal.device.part}")


def _refusal(network: Network) -> str:
    return "".join(f" (of layer {name!r}, {why})" for name, why in list(network.refused.items())[:1])


def _room(goal: Goal) -> Resources:
    capacity = goal.device.capacity or TYPICAL_DEVICE
    if goal.device.capacity is None and not goal.device.family.large_ram:
        capacity = replace(capacity, uram=0)
    return replace(capacity, lut=capacity.lut * (_ROUTABLE_LUTS if capacity.lut > _SMALL_PART_LUTS else 1))


def _less(room: Resources, taken: Resources) -> Resources:
    return Resources(*(max(each, 0) for each in room + taken * -1))


def _balanced(goal: Goal, network: Network, search: Search, room: Resources) -> Surroundings:
    """Where the part is too small for the target, slower vector units leave more of it to the array."""
    frame = goal.interval if goal.fps or not network.units else _DEFAULT_SLOWDOWN * search.rough_cycles
    best, fewest = Surroundings(goal, network, frame), math.inf
    for slack in _SLACKS if network.units else ():
        option = Surroundings(goal, network, frame, slack) if slack > 1 else best
        taken, units = option.foreseen
        cycles = search.within(_less(room, taken), units).rough_cycles if taken.utilization(room) < 1 else math.inf
        if cycles > fewest:
            break
        best, fewest = option, cycles
        if cycles <= frame:
            break
    return best


def _designed(surroundings: Surroundings, search: Search, whole: Resources) -> Schedule | None:
    """What the other stages take, in cycles and in resources, is known only once they are folded for an engine."""
    goal, best = surroundings.goal, None
    (taken, units), waits = surroundings.foreseen, 0
    search = search.within(room := _less(whole, taken), units)
    for _ in range(_TRIES):
        if not (plan := _chosen(goal, search, room, waits)):
            break
        schedule = surroundings.around(plan)
        best = min(filter(None, (best, schedule)), key=goal.distance)
        crowded = schedule.resources.utilization(whole) > 1
        slow = bool(goal.fps) and schedule.interval > goal.interval >= plan.cycles + waits
        if not (crowded or slow):
            return schedule
        if crowded:
            taken = Resources(*map(max, taken, schedule.resources + plan.resources * -1))
            search = search.within(room := _less(whole, taken), units)
        waits = max(waits, schedule.interval - plan.cycles)
    return best


def _chosen(goal: Goal, search: Search, room: Resources, waits: float) -> Plan | None:
    if goal.fps:
        return search.smallest(goal.interval / _MARGIN - waits) or search.fastest()
    fastest = search.fastest(
        lambda used: used.utilization(room) <= _DEFAULT_SHARE and used.dsp <= TYPICAL_DEVICE.dsp / 2
    )
    return fastest and (search.smallest(_NEARLY_AS_FAST * fastest.cycles) or fastest)


def _rate_limit(schedule: Schedule) -> str:
    assert schedule.engine
    spans = schedule.engine.timeline.spans
    bounds: dict[str, float] = {}
    for span in spans.values():
        bounds[span.bound] = bounds.get(span.bound, 0) + span.busy[span.bound]
    limit = {
        "multipliers": f"its {schedule.engine.engine.array.multipliers:,} multipliers",
        "requantizer": "its requantizer",
        "gatherer": "the loading of attention's keys and values",
        "bandwidth": "the bandwidth of the external memory",
        "vector unit": "its vector units",
        "stream": "its input and output streams",
    }[max(bounds, key=bounds.__getitem__)]
    return f"the engine is bound mostly by {limit}. estimate() has each layer's cycles"
