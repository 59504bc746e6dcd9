"""From an offer for each layer to a layout, and from a layout to a schedule."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from hls4ml_q.circuit.pipeline import Pipeline
from hls4ml_q.schedule.fifos import size_fifos
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.memories import fifos_for_large_ram
from hls4ml_q.schedule.plumbing import Convert
from hls4ml_q.schedule.stages import Layout, Link, Schedule, Stage, relinked
from hls4ml_q.schedule.wiring import Choices, Topology, widened
from hls4ml_q.technology.delays import TimedPath
from hls4ml_q.technology.resources import Resources


def lay_out(goal: Goal, topology: Topology, choices: Choices, io_type: str, pipeline: Pipeline | None = None) -> Layout:
    reached = max(offer.implementation.cycles(layer) for layer, offer in choices.items())
    interface = topology.interface(choices, goal.beat_bits_at(reached))
    stages = topology.stages(choices, goal.catalog, interface if goal.axi else None, arrays=pipeline is not None)
    interface = replace(interface, loads=any(stage.implementation.loads(stage.layer) for stage in stages))
    if pipeline and not goal.handshake:
        interface = replace(interface, latency=pipeline.latency, interval=pipeline.interval)
    layout = Layout(topology.graph, stages, interface, io_type, pipeline, goal.device, goal.clock_period)
    if pipeline and goal.catalog.places_registers:
        period = goal.clock_period * pipeline.period / pipeline.timing.fabric.period
        return replace(layout, pipeline_path=TimedPath(period, "the slowest step of the unrolled pipeline"))
    return layout


def with_fifos(goal: Goal, layout: Layout) -> Schedule:
    """With each FIFO's depth, memory and cost, and with the latency."""
    schedule = _sized(goal, layout)
    if pipeline := layout.pipeline:
        return _wrapped(goal, schedule, pipeline)
    moved = fifos_for_large_ram(schedule)
    if schedule.device.capacity and _bram_without(schedule, moved) > schedule.device.capacity.bram:
        forced = _forced_depths(goal, schedule.stages)
        free = {link for link in schedule.links if not (link.port or link.row or link in forced)}
        if narrow := {link: words for link, words in fifos_for_large_ram(schedule, free).items() if words > 1}:
            stages, narrowing = widened(schedule.stages, narrow, goal.catalog)
            schedule = _sized(goal, replace(schedule, stages=stages), narrowing)
            moved = fifos_for_large_ram(schedule)
    return _in_large_ram(schedule, moved) if moved else schedule


def _bram_without(schedule: Schedule, links: Collection[Link]) -> float:
    return schedule.resources.bram - sum(link.resources.bram for link in links)


def _in_large_ram(schedule: Schedule, moved: Collection[Link]) -> Schedule:
    links = {}
    for link in moved:
        large = Resources(uram=schedule.device.family.large_rams(link.bits, link.depth))
        links[link] = replace(link, ultra=True, resources=replace(link.resources, bram=0) + large)
    return replace(schedule, stages=relinked(schedule.stages, links))


def _forced_depths(goal: Goal, stages: list[Stage]) -> dict[Link, int]:
    """A layer's FifoDepth holds for its input FIFOs, and for those of the width converters before it."""
    by_name = {stage.name: stage for stage in stages}
    forced: dict[Link, int] = {}
    for stage in stages:
        if depth := goal.setting(stage.layer)("FifoDepth"):
            writers = (by_name[link.writer] for link in stage.inputs)
            converters = [writer for writer in writers if isinstance(writer.layer, Convert)]
            forced |= {link: depth for reader in (stage, *converters) for link in reader.inputs}
    return forced


def _sized(goal: Goal, layout: Layout, late: Collection[str] = ()) -> Schedule:
    peaks, latency = size_fifos(layout.stages, late=late)
    forced = _forced_depths(goal, layout.stages)
    wired = {stage.name for stage in layout.stages if layout.pipelined and stage.in_core}
    links = {}
    for link, peak in peaks.items():
        needed = max(peak, goal.catalog.limits.least_fifo_depth)
        depth = forced.get(link, needed)
        cost = Resources() if {link.writer, link.reader} <= wired else goal.catalog.fifo(link.bits, depth)
        links[link] = replace(link, needed=needed, depth=depth, resources=cost)
    return Schedule.of(replace(layout, stages=relinked(layout.stages, links)), latency)


def _wrapped(goal: Goal, schedule: Schedule, pipeline: Pipeline) -> Schedule:
    """A backend may have an AXI top of its own for an unrolled core. The stages around that are then only emulated."""
    if not goal.handshake:
        return replace(schedule, latency=pipeline.latency)
    if not (goal.axi and (wrapper := goal.catalog.wrapper(schedule.interface, pipeline.interval))):
        return schedule
    cycles, cost = wrapper
    stages = relinked(schedule.stages, {link: replace(link, resources=Resources()) for link in schedule.links})
    *others, last = (stage if stage.in_core else replace(stage, resources=Resources()) for stage in stages)
    return replace(schedule, stages=[*others, replace(last, resources=cost)], latency=pipeline.latency + cycles)
