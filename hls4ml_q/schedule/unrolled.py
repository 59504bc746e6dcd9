"""The candidate `pipeline`: the whole model as one fully unrolled pipeline of fixed latency."""

from __future__ import annotations

from hls4ml_q.ir.layers import Layer
from hls4ml_q.schedule import findings, legality
from hls4ml_q.schedule.assembly import lay_out, with_fifos
from hls4ml_q.schedule.candidate import Proposal, Rank, Reason
from hls4ml_q.schedule.datapath import DatapathPlanner, dsps_by_types, interval_of, share
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.wiring import Choices

_LONGEST_INTERVAL = 64
# At a short interval, a small model's counters and FIFOs can outweigh what folding saves.
_SHORT_INTERVAL, _FEW_PRODUCTS = 8, 2048
_DSP_EXCESS = 2  # a circuit whose types ask for so many times the DSPs of the part is not worth building
_STREAMED_WRAPPER_CYCLES = 8  # that the processes of an AXI top take at least


class Unrolled:
    style = "pipeline"

    def rank(self, goal: Goal) -> Rank:
        """Dataflow designs are mostly smaller at a long interval, and always have the longer latency."""
        if goal.has_hints or not goal.may_unroll or _obstacle(goal) or _has_too_many_products(goal):
            return Rank.NEVER
        interval = _interval(goal)
        if interval == 1 and goal.interval <= 1:
            return Rank.PREFERRED
        uses_the_time = not goal.fps or 2 * interval > goal.interval
        if goal.io_type == "io_parallel" and interval <= _LONGEST_INTERVAL and uses_the_time:
            return Rank.PREFERRED
        if not goal.fps:
            return Rank.NEVER
        if goal.interval <= _SHORT_INTERVAL and goal.products <= _FEW_PRODUCTS and goal.device.capacity:
            return Rank.USUAL
        can_meet_target = max(interval, goal.axi_cycles(goal.beat_bits_at(1))) <= goal.interval
        return Rank.FALLBACK if can_meet_target and interval <= _LONGEST_INTERVAL else Rank.NEVER

    def plan(self, goal: Goal) -> Proposal | Reason:
        if obstacle := _obstacle(goal):
            return Reason(obstacle)
        layers = goal.topology.layers
        most_cycles = None if goal.latency_cycles is None else goal.latency_cycles - _wrapper_cycles(goal)
        datapath = DatapathPlanner(layers, _settings(goal), goal.catalog).plan(_budget(goal), most_cycles)
        choices = {layer: datapath.offer(layer) for layer in layers}
        schedule = with_fifos(goal, lay_out(goal, goal.topology, choices, "io_parallel", datapath.pipeline))
        if goal.style != self.style and not goal.is_acceptable(schedule):
            return Reason("it would be too large, or faster than the board can feed it")
        return Proposal(schedule, findings.rate_limit(goal, schedule))


def _settings(goal: Goal) -> dict[Layer, legality.Setting]:
    return {layer: goal.setting(layer) for layer in goal.topology.layers}


def _budget(goal: Goal) -> int:
    return min(max(goal.interval, 1), _LONGEST_INTERVAL)


def _interval(goal: Goal) -> int:
    return interval_of(share(goal.topology.layers, _settings(goal), _budget(goal)))


def _has_too_many_products(goal: Goal) -> bool:
    """For a design that nobody asked to be fast."""
    if goal.asks_for_speed or not (capacity := goal.device.capacity):
        return False
    sharing = share(goal.topology.layers, _settings(goal), _budget(goal))
    return dsps_by_types(sharing, goal.device.family.dsp) > _DSP_EXCESS * capacity.dsp


def _wrapper_cycles(goal: Goal) -> int:
    """The latency that the AXI top adds."""
    if not goal.axi:
        return 0
    interval, ends = _interval(goal), (*goal.graph.inputs, *goal.graph.outputs)
    choices: Choices = {end: next(iter(goal.catalog.offers(end, end.whole_frame, wired=True))) for end in ends}
    wrapper = goal.catalog.wrapper(goal.topology.interface(choices, goal.beat_bits_at(interval)), interval)
    return wrapper[0] if wrapper else _STREAMED_WRAPPER_CYCLES


def _obstacle(goal: Goal) -> str | None:
    if goal.io_type == "io_stream":
        return "IOType is io_stream"
    if (style := goal.settings.model.get("PipelineStyle")) not in (None, Unrolled.style):
        return f"PipelineStyle is {style}"
    return _layer_in_the_way(goal) or _port_in_the_way(goal)


def _layer_in_the_way(goal: Goal) -> str | None:
    for layer in goal.topology.layers:
        if not layer.can_be_wired:
            return f"layer {layer.name!r} keeps a state"
        if not goal.limits.unfolds(layer, layer.name in goal.adder_graphs):
            return f"layer {layer.name!r} is too large to unroll"
    for layer in goal.topology.layers:
        if layer.declared:
            return f"layer {layer.name!r} has reloadable weights"
        if legality.asks_for_folding(layer, goal.setting(layer), goal.needs_fixed_latency):
            return f"the settings of layer {layer.name!r} fold it"
    return None


def _port_in_the_way(goal: Goal) -> str | None:
    if not goal.axi:
        return None
    for end in (*goal.graph.inputs, *goal.graph.outputs):
        if end.size * end.port.width > goal.limits.word_bits:
            return f"a frame of the port {end.name!r} has more than {goal.limits.word_bits} bits"
    return None
