"""Warnings about a finished schedule: what was asked and not reached, and what a tool may refuse."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence

from hls4ml_q.circuit.elaboration import vectors_of
from hls4ml_q.ir.layers import Layer
from hls4ml_q.schedule import legality
from hls4ml_q.schedule.candidate import Proposal
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.limits import Limits
from hls4ml_q.schedule.plumbing import AxiEnd
from hls4ml_q.schedule.stages import Layout, Schedule
from hls4ml_q.technology.delays import TimedPath
from hls4ml_q.technology.resources import Resources

log = logging.getLogger(__name__)

_CROWDED_LOGIC = 0.9
_BINDING_KEYS = (*legality.KNOBS, "ReuseFactor", "Multiplier", "WeightMemory", "FifoDepth")


def number_text(value: float) -> str:
    """Whole from 100 up, else with three digits."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def warn_of_shortfalls(goal: Goal, proposal: Proposal) -> None:
    schedule, target = proposal.schedule, goal.fps
    held_back = _warn_of_board(schedule, target)
    if target and schedule.interval > goal.interval and not held_back:
        fitting = f" that fits {schedule.device.part}" if schedule.fits else ""
        log.warning(
            "TargetFPS %s is out of reach. The fastest legal design%s reaches %s frames a second: %s.",
            *(number_text(target), fitting, number_text(schedule.fps), proposal.rate_limit),
        )
    elif target:
        _warn_of_bandwidth(schedule, target)
    if goal.latency_ns:
        _warn_of_latency(schedule, goal.latency_ns)
    _warn_of_area(goal, proposal)
    _warn_of_limits(schedule, goal.catalog.limits)
    _warn_of_settings(goal, schedule)


def warn_of_clock(asked: float, period: float, path: TimedPath) -> None:
    log.warning(
        "ClockPeriod %.4g cannot be met: by the delay model, the longest path needs %.3g ns (%s). The design is "
        "planned, and its rates are given, for %.4g ns (%.4g MHz). To build for a faster clock, lower the family's "
        "Delays in a DeviceFile.",
        *(asked, path.period, path.description, period, 1000 / period),
    )


def rate_limit(
    goal: Goal, schedule: Schedule, fewest_cycles: Mapping[Layer, int] | None = None, tried: Sequence[Layout] = ()
) -> str:
    """Of the slowest stages, the one named is one that could not be faster, if there is any."""
    interval = schedule.interval
    slowest = [stage for stage in schedule.stages if stage.cycles == interval]
    ends = [stage for stage in slowest if isinstance(stage.layer, AxiEnd)]
    widest = [stage for stage in slowest if fewest_cycles and fewest_cycles.get(stage.layer) == stage.cycles]
    if interval == 1:
        limit, advice = schedule.bottleneck, "Only a shorter ClockPeriod gives more"
    elif ends:
        limit, advice = ends[0], f"The AXI stream carries {schedule.interface.beat_bits} bits a cycle (AxiWidth)"
    elif schedule.pipelined:
        limit, advice = schedule.bottleneck, "Lower its ReuseFactor, or raise its ParallelizationFactor"
    elif widest:
        limit = widest[0]
        keys = [*legality.KNOBS, *(["ReuseFactor", "MaxWeightWidth"] if legality.has_weights(limit.layer) else [])]
        bounds = ", ".join(["shape", *filter(goal.setting(limit.layer), keys)])
        advice = f"It is as parallel as its {bounds} and the tool's limits allow"
    else:
        limit, advice = schedule.bottleneck, "A larger part may allow more"
        if too_large := [each for each in tried if each.fits is False and each.interval < schedule.interval]:
            fastest = min(too_large, key=lambda each: each.interval)
            advice = f"At {number_text(fastest.fps)} frames a second {_excess(fastest)}. {advice}"
    cycles = f"{limit.cycles:,} {'cycles' if limit.cycles > 1 else 'cycle'}"
    return f"layer {limit.name!r} limits it, at {cycles} a frame. {advice}"


def _warn_of_board(schedule: Schedule, target: float | None) -> bool:
    """Returns whether the board holds the rate back. With weights in its DDR, `_warn_of_bandwidth` tells that."""
    if not (feed := schedule.feed):
        return False
    feed.warn_of_beat_width()
    return not schedule.fetches and feed.warn_of_rate(target or schedule.own_fps, schedule.own_fps)


def _warn_of_latency(schedule: Schedule, target: float) -> None:
    if (reached := schedule.latency * schedule.clock_period) <= target * (1 + 1e-9):
        return
    way = ""
    if pipeline := schedule.pipeline:
        steps = ", ".join(f"{name} {time / 1000:.1f}" for name, time in pipeline.timing.longest_path())
        around = schedule.latency - pipeline.latency
        way = f" The longest path, in ns: {steps}. The rest is register delay and slack in each cycle."
        way += f" AXI4-Stream adds {around} of the cycles; Handshake: false removes it." * bool(
            schedule.interface.beat_bits
        )
    log.warning(
        "TargetLatency %g ns is out of reach. The lowest latency is %d cycles, or %.4g ns.%s",
        *(target, schedule.latency, reached, way),
    )


def outer_limit(schedule: Schedule) -> str:
    """What holds the rate below the IP's own, as a clause."""
    if (feed := schedule.feed) and feed.most <= schedule.fps:
        return f"not on {feed.board.name}: {feed.bottleneck}"
    ways = {"DDR": "the DDR", "Flash": "the flash"}
    way = next((ways[name] for name in ways if schedule.limits.get(name) == schedule.fps), "the ports to the DDR")
    return f"{schedule.external_bytes:,} bytes of weights per frame are more than {way} can carry"


def _warn_of_bandwidth(schedule: Schedule, target: float) -> None:
    if schedule.fetches and schedule.fps < min(target, schedule.own_fps) * (1 - 1e-9):
        log.warning(
            "TargetFPS %s is out of reach. The IP could do %s frames a second, but %s. That allows %s.",
            *(number_text(target), number_text(schedule.own_fps), outer_limit(schedule), number_text(schedule.fps)),
        )


def _excess(schedule: Layout) -> str:
    """Which resources run out, and where."""
    capacity = schedule.device.capacity
    assert capacity
    names = schedule.device.family.kinds
    kinds, used = schedule.device.lacks(schedule.resources), schedule.device.placed(schedule.resources).as_dict(names)
    amounts = {stage.name: stage.resources_with_fifos.as_dict(names)[kinds[0]] for stage in schedule.stages}
    needs = " and ".join(f"{used[kind]:,} {kind} of {capacity.as_dict(names)[kind]:,}" for kind in kinds)
    largest = max(amounts, key=amounts.__getitem__)
    return f"it needs {needs}. Layer {largest!r} is the largest, with {amounts[largest]:,} {kinds[0]}"


def _way_to_fit(goal: Goal, proposal: Proposal) -> str:
    schedule, settings, capacity = proposal.schedule, goal.layer_settings, goal.device.capacity
    assert capacity
    binding = [key for key in _BINDING_KEYS if any(setting(key) not in (None, "auto") for setting in settings.values())]
    if binding := binding + ["PipelineStyle"] * schedule.pipelined:
        return f"Change or remove your {' and '.join(binding)}, or choose a larger part or a smaller model"
    least = proposal.least or Resources()
    amounts = goal.device.placed(least).as_dict(goal.device.family.kinds)
    lacking = [f"{amounts[kind]:,} {kind}" for kind in goal.device.lacks(least)]
    beyond_saving = f"No folding takes less than {' and '.join(lacking)}" if lacking else "No folding fits"
    in_memory = schedule.resources.bram > capacity.bram and not schedule.interface.beat_bits
    loaded = ". With AxiStream, weights can also be in UltraRAM or DDR" * in_memory
    return f"{beyond_saving}, so choose a larger part, or a model that is smaller or has fewer bits{loaded}"


def _warn_of_area(goal: Goal, proposal: Proposal) -> None:
    schedule = proposal.schedule
    if (capacity := schedule.device.capacity) is None:
        return
    used, part = schedule.device.placed(schedule.resources), schedule.device.part
    if schedule.device.lacks(schedule.resources):
        advice = _way_to_fit(goal, proposal)
        log.warning("By estimate, the design does not fit %s: %s. %s.", part, _excess(schedule), advice)
    elif used.lut > _CROWDED_LOGIC * capacity.lut:
        share = f"{used.lut / capacity.lut:.0%}"
        log.warning("By estimate, the design takes %s of the LUTs of %s, and may not route. Fold it more.", share, part)


def _warn_of_limits(schedule: Schedule, limits: Limits) -> None:
    """The limits that no single layer's folding breaks."""
    for stage in legality.oversized_converters(schedule.stages, limits):
        log.warning(
            "The width converter between %r and %r needs %s, which synthesis may refuse. Choose their PE and SIMD "
            "so that one width divides the other.",
            stage.inputs[0].writer,
            stage.outputs[0].reader,
            limits.passed_by(stage.layer, stage.folding),
        )
    if limits.design_operations and schedule.operations > limits.design_operations:
        log.warning(
            "The design unrolls %s operations, the most in layer %r. Above about %s, Vitis HLS warns of a "
            "design's size and may stall. Lower TargetFPS, raise ReuseFactor, or use the Verilog backend.",
            f"{schedule.operations:,}",
            max(schedule.stages, key=lambda stage: stage.layer.unrolled(stage.folding)).name,
            f"{limits.design_operations:,}",
        )


def _warn_of_settings(goal: Goal, schedule: Schedule) -> None:
    for link in schedule.links:
        if link.depth < link.needed:
            log.warning(
                "FifoDepth %d before layer %r is less than the %d needed. The design may be slower than estimated, "
                "or deadlock.",
                link.depth,
                link.reader,
                link.needed,
            )
    for stage in schedule.stages:
        layer = stage.layer
        if 1 < stage.implementation.reuse < (reuse := goal.setting(layer)("ReuseFactor") or 1):
            log.warning(
                "Layer %r cannot have ReuseFactor %d, as no output has more weights that are not zero, so %d is used.",
                *(layer.name, reuse, stage.implementation.reuse),
            )
        built = vectors_of(layer) // stage.implementation.turns if stage.wired else stage.folding.pixels
        if legality.has_weights(layer) and (asked := goal.setting(layer)("ParallelizationFactor")) not in (None, built):
            log.warning(
                "Layer %r: ParallelizationFactor %d is not legal, so %d is used. Legal values: 1, or in an io_parallel "
                "model that is small enough to unroll, a divisor of its %d pixels. In a dataflow design, set Pixels.",
                *(layer.name, asked, built, vectors_of(layer)),
            )
