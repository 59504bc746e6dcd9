"""What a design should cost and how fast it should run, from its schedule alone."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from hls4ml_q.engine.operations import Network
from hls4ml_q.engine.plan import Plan, Share
from hls4ml_q.host.image import IMAGE_FILE
from hls4ml_q.schedule.board_limits import link_fps
from hls4ml_q.schedule.findings import number_text, outer_limit
from hls4ml_q.schedule.stages import Schedule, SharedStage, Stage

_NOTABLE_DRAIN = 0.01  # of the interval


def estimate(schedule: Schedule) -> dict[str, Any]:
    available, kinds = schedule.device.available, schedule.device.family.kinds
    path = schedule.longest_path
    return {
        "PipelineStyle": schedule.style,
        "IntervalCycles": schedule.interval,
        "LatencyCycles": schedule.latency,
        "DrainCycles": schedule.drain,
        "FPS": schedule.fps,
        "LinkFPS": link_fps(schedule.device.board, schedule.interface, schedule.clock_period),
        "BoardLimits": schedule.limits or None,
        "Multipliers": sum(stage.multipliers for stage in schedule.stages),
        "Resources": list(kinds),
        **schedule.resources.as_dict(kinds),
        "ExternalBytesPerFrame": schedule.external_bytes,
        "Fits": schedule.fits,
        "Bottleneck": schedule.bottleneck.name,
        "Part": schedule.device.part,
        "ClockPeriod": schedule.clock_period,
        "LongestPath": path and {"Period": round(path.period, 3), "Through": path.description},
        "Available": available and available.as_dict(kinds),
        "Reserved": schedule.device.reserved.as_dict(kinds),
        "Notes": list(_notes(schedule)),
        "Layers": [_layer(stage, kinds) for stage in schedule.listed_stages],
        **({"Engine": _engine(schedule.engine)} if schedule.engine else {}),
    }


def _engine(plan: Plan) -> dict[str, Any]:
    engine, array = plan.engine, plan.engine.array
    return {
        "Pixels": array.pixels,
        "PE": array.pe,
        "SIMD": array.simd,
        "RequantizerLanes": array.pixels * array.drain,
        "MemoryBytes": engine.store.depth * engine.word_bits // 8,
        "Ports": engine.bus.ports,
        "ProgramBytes": engine.program_beats * engine.bus.beat_bits // 8,
        "Utilization": engine.network.products / array.multipliers / plan.cycles,
        "Timeline": [{"Name": each.task.name, "Kind": each.task.kind, **_share(each)} for each in plan.shares],
    }


def _share(share: Share) -> dict[str, Any]:
    return {
        "StartCycle": share.start,
        "Cycles": share.cycles,
        "Utilization": share.utilization,
        "Bytes": share.bytes,
        "Bound": share.bound,
        "Tiles": share.tiles,
    }


def _engine_notes(network: Network, stages: Collection[str]) -> Iterator[str]:
    for name, reason in network.refused.items():
        if name in stages:
            yield f"Layer {name!r} is a dataflow stage beside the engine, because {reason}."
    for unit in network.units:
        if len(unit.calls) > 1:
            first, last = unit.calls[0].layers[0].name, unit.calls[0].layers[-1].name
            yield f"The stages from {first!r} to {last!r} are a vector unit, which {len(unit.calls)} calls share."


def _notes(schedule: Schedule) -> Iterator[str]:
    yield from (f"Layer {stage.name!r}: {stage.note}." for stage in schedule.stages if stage.note)
    if schedule.engine:
        yield from _engine_notes(schedule.engine.engine.network, {stage.name for stage in schedule.stages})
    if schedule.fps < schedule.own_fps * (1 - 1e-9):
        yield f"The IP could do {schedule.own_fps:,.0f} frames a second, but {outer_limit(schedule)}."
    if (
        (pipeline := schedule.pipeline)
        and not schedule.pipeline_path
        and pipeline.period > pipeline.timing.fabric.period
    ):
        yield f"By the delay model, one operation takes {pipeline.period / 1000:.2f} ns, too long for the clock."
    if link := link_fps(schedule.device.board, schedule.interface, schedule.clock_period):
        yield f"The board's UART carries at most {number_text(link)} frames a second."
    if schedule.interface.loads:
        memory = "the flash" if schedule.device.serial else "DDR"
        reading = f" Each frame reads {schedule.external_bytes:,} bytes of it from {memory}." * bool(
            schedule.weight_ports
        )
        yield f"It takes no input until {IMAGE_FILE} has been loaded through its AXI4-Lite port.{reading}"
    if schedule.drain > _NOTABLE_DRAIN * schedule.interval:
        interval = schedule.interval + schedule.drain
        yield (
            f"A release of Vitis that does not rewind loops, such as 2023.2, drains each process after a frame: "
            f"{interval:,} cycles a frame, or {1e9 / (schedule.clock_period * interval):,.0f} frames a second. "
            "Built-in layers with stream ports (io_stream) have no such loops."
        )


def _layer(stage: Stage, kinds: Sequence[str]) -> dict[str, Any]:
    """A layer's resources include the FIFOs before it."""
    return {
        "Name": stage.name,
        "Kind": stage.layer.kind,
        "PE": stage.folding.pe,
        "SIMD": stage.folding.simd,
        "Pixels": stage.folding.pixels,
        "Multiplier": stage.implementation.multiplier,
        "WeightMemory": stage.implementation.memory,
        "Cycles": stage.cycles,
        "Multipliers": stage.multipliers,
        "FifoDepths": [link.depth for link in stage.inputs],
        "LongestPath": stage.longest_path and round(stage.longest_path.period, 3),
        **(_share(stage.share) if isinstance(stage, SharedStage) and stage.share else {}),
        **stage.resources_with_fifos.as_dict(kinds),
    }
