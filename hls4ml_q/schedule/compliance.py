"""Compares what was asked of each layer with the stage that was built for it."""

from __future__ import annotations

from collections.abc import Iterator

from hls4ml_q.config.settings import Given, LayerSettings
from hls4ml_q.ir.layers import Layer, MatVec
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.hints import as_settings
from hls4ml_q.schedule.legality import KNOBS, has_weights
from hls4ml_q.schedule.stages import Schedule, Stage

_OF_WEIGHTS = ("ReuseFactor", "Strategy", "ParallelizationFactor", "MaxWeightWidth")
_OF_STAGES = (*KNOBS, *_OF_WEIGHTS, "Multiplier", "WeightMemory", "FifoDepth")
_KEYS = (*_OF_STAGES, "ReloadableWeights", "Trace")


def verdicts(goal: Goal, schedule: Schedule) -> dict[Given, str | None]:
    """For each setting that reaches a layer: None if any layer follows it, else why the most apt one does not."""
    stages = {stage.name: stage for stage in schedule.stages}
    found: dict[Given, str | None] = {}
    for layer in sorted(goal.topology.layers, key=lambda layer: not has_weights(layer)):
        for given, verdict in _of_layer(layer, stages.get(layer.name), goal.setting(layer)):
            if verdict is None or given not in found:
                found[given] = verdict
    return found | dict(_of_target(goal, schedule))


def _of_layer(layer: Layer, stage: Stage | None, setting: LayerSettings) -> Iterator[tuple[Given, str | None]]:
    for key in filter(setting.given.__contains__, _KEYS):
        holding, why_not = setting.given[key][0], _why_not(key, layer, stage, setting)
        for given in setting.given[key]:
            if given.value != holding.value:
                yield given, f"{holding.place} overrides it"
            else:
                yield given, why_not and f"layer {layer.name!r} {why_not}"


def _why_not(key: str, layer: Layer, stage: Stage | None, setting: LayerSettings) -> str | None:
    if key == "ReloadableWeights" and not layer.declared:
        return "has no weights or thresholds that can be reloaded"
    if key not in _OF_STAGES:
        return None
    if stage is None:
        return "is merged into another stage"
    if key in _OF_WEIGHTS and not has_weights(layer):
        return "has no weights"
    built = as_settings(stage.layer, stage.implementation).get(key)
    match key:
        case "Multiplier" | "WeightMemory" if built != setting(key):
            return f"can be built only with {key} {built}" if built else f"has no choice of {key}"
        case "ReuseFactor" if setting("PE") or setting("SIMD"):
            reuse = layer.widest.parallelism // (stage.folding.pe * stage.folding.simd)
            return None if reuse == setting(key) else "has a PE or SIMD, which overrides it"
        case "Strategy" if setting(key) == "distributed_arithmetic" and not isinstance(layer, MatVec):
            return "is not a matrix"
        case "MaxWeightWidth" if setting("SIMD"):
            return "has a SIMD, which overrides it"
        case "FifoDepth" if not layer.inputs:
            return "has no input FIFO"
    return None


def _of_target(goal: Goal, schedule: Schedule) -> Iterator[tuple[Given, str]]:
    weighted = [goal.setting(layer) for layer in goal.graph.layers if has_weights(layer)]
    if goal.fps and schedule.interval <= goal.interval and weighted and all(each("ReuseFactor") for each in weighted):
        yield (
            weighted[0].given["TargetFPS"][0],
            "ReuseFactor overrides it in every layer with weights. Set that to auto",
        )
