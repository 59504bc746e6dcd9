"""Warns of each setting that a finished design does not follow, so that none is ignored in silence."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hls4ml_q.backends.base import Design
from hls4ml_q.config.project import DEFAULTS
from hls4ml_q.config.settings import Given
from hls4ml_q.ir.layers import MatVec
from hls4ml_q.schedule import Stage
from hls4ml_q.schedule.legality import Setting, has_weights

log = logging.getLogger(__name__)

_NAMES_SHOWN = 4
# What hls4ml writes into every configuration that it generates.
_PREFILLED = {
    ("Model", "ReuseFactor", 1),
    ("Model", "Strategy", "Latency"),
    ("Model", "Precision.default", "fixed<16,6,TRN,SAT>"),
}
# Generators and scripts set these on every layer, and mean the layers that can follow them.
_SET_ON_ALL = ("ReuseFactor", "Strategy", "Trace")


@dataclass(frozen=True)
class _Scope:
    """The layers that can follow a key which the planner looks up for all of them."""

    holds: Callable[[Stage, Setting], bool]
    reason: str


def _has_weights(stage: Stage, _: Setting) -> bool:
    return has_weights(stage.layer)


def _follows_reuse(stage: Stage, setting: Setting) -> bool:
    if not has_weights(stage.layer):
        return False
    built = stage.layer.widest.parallelism // (stage.folding.pe * stage.folding.simd)
    return not (setting("PE") or setting("SIMD")) or built == setting("ReuseFactor")


def _follows_strategy(stage: Stage, setting: Setting) -> bool:
    return (
        isinstance(stage.layer, MatVec) if setting("Strategy") == "distributed_arithmetic" else has_weights(stage.layer)
    )


def _follows_multiplier(stage: Stage, setting: Setting) -> bool:
    built = stage.implementation.multiplier
    return ("lut" if built == "adders" else built) == setting("Multiplier")


_SCOPES = {
    "ReuseFactor": _Scope(_follows_reuse, "it folds layers with weights, where PE and SIMD beat it"),
    "Strategy": _Scope(_follows_strategy, "it is for layers with weights, and distributed_arithmetic for matrices"),
    "Multiplier": _Scope(_follows_multiplier, "no such layer can be built with that kind of multiplier"),
    "WeightMemory": _Scope(
        lambda stage, setting: stage.implementation.memory == setting("WeightMemory"),
        "it is for folded layers with weights, and external for those with one matrix",
    ),
    "ReloadableWeights": _Scope(
        lambda stage, _: bool(stage.layer.declared), "it is for weights and quantizers outside recurrent cells"
    ),
    "ParallelizationFactor": _Scope(_has_weights, "it is for layers with weights"),
    "MaxWeightWidth": _Scope(
        lambda stage, setting: has_weights(stage.layer) and not setting("SIMD"),
        "it bounds only a SIMD that the compiler chooses",
    ),
    "FifoDepth": _Scope(lambda stage, _: bool(stage.layer.inputs), "it sizes the FIFOs at a layer's inputs"),
}


def warn_of_unheeded(design: Design) -> None:
    for place, reason in (*_top_level(design), *_target(design), *_hls_config(design)):
        log.warning("%s has no effect: %s.", place, reason)
    for stage, _, setting in _settings_by_stage(design):
        built, asked = stage.implementation, setting("ReuseFactor") or 1
        if 1 < built.reuse < asked:
            cause = "no output has more weights that are not zero"
            log.warning(
                "Layer %r cannot have ReuseFactor %d, as %s, so %d is used.", stage.name, asked, cause, built.reuse
            )


def _top_level(design: Design) -> Iterator[tuple[str, str]]:
    keys, has_axi = design.config.config, bool(design.interface.beat_bits)
    if keys.get("AxiStream") is False and has_axi:
        yield "AxiStream", f"the {keys['Backend']} backend always has an AXI4-Stream top, with its core inside"
    if "AxiWidth" in keys and not has_axi:
        yield "AxiWidth", "the design has no AXI top"
    if keys["Backend"] != "Vitis" and keys["ClockUncertainty"] != DEFAULTS["ClockUncertainty"]:
        yield "ClockUncertainty", "only Vitis HLS keeps such a margin. Shorten ClockPeriod instead"
    if any(map(int, keys["Version"].split(".")[2:])):
        yield "The third number of Version", "an IP in Vivado's catalog has two"


def _settings_by_stage(design: Design) -> Iterator[tuple[Stage, list[str], Setting]]:
    """With the names under which each layer is set: its own, and those of the nodes that it does the work of."""
    names = {layer.name: [layer.name] for layer in design.graph.layers}
    for node, home in design.graph.homes.items():
        if node not in names and home in names:
            names[home].append(node)
    for stage in design.schedule.stages:
        if known := names.get(stage.name):
            yield stage, known, lambda key, known=known: design.settings.get(key, *known)  # type: ignore[misc]


def _target(design: Design) -> Iterator[tuple[str, str]]:
    if not (target := design.settings.model.get("TargetFPS")):
        return
    weighted = [setting for stage, _, setting in _settings_by_stage(design) if has_weights(stage.layer)]
    spare = 1e9 / design.schedule.clock_period / design.schedule.interval / target
    if weighted and spare >= 1 and all(setting("ReuseFactor") for setting in weighted):
        yield "On the layers with weights, HLSConfig.Model.TargetFPS", "their ReuseFactor beats it. Set that to auto"


def _followed(design: Design) -> set[Given]:
    settings = design.settings
    followed = set()
    for stage, names, setting in _settings_by_stage(design):
        setting("Trace")  # only trace() reads it
        for key, scope in _SCOPES.items():
            if (candidates := settings.candidates(key, *names)) and scope.holds(stage, setting):
                followed |= {given for given in candidates if given.value == candidates[0].value}
    for given in settings.given:
        whole_model = given.level == "Model" and not given.key.startswith("Precision.")
        if given.key not in _SCOPES and (given.read or whole_model):
            followed.add(given)
    return followed


def _hls_config(design: Design) -> Iterator[tuple[str, str]]:
    followed, model = _followed(design), design.settings.model
    meant_for_others = [(given.key, given.value) for given in followed if given.key in _SET_ON_ALL]
    owners: Mapping[tuple[str, str], list[str]] = defaultdict(list)
    for given in design.settings.given:
        if given in followed or given.value is False or _is_prefilled(given, model):
            continue
        if (given.key, given.value) not in meant_for_others:
            owners[given.level, given.key].append(given.owner)
    for (level, key), names in owners.items():
        more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
        under = f"HLSConfig.{level}: {key} of {', '.join(names[:_NAMES_SHOWN])}{more}"
        yield f"HLSConfig.Model.{key}" if level == "Model" else under, _reason(level, key)


def _is_prefilled(given: Given, model: Mapping[str, Any]) -> bool:
    if given.level != "Model" and given.key in _SET_ON_ALL:
        return bool(given.value == model.get(given.key))
    return any((given.level, given.key, given.value) == each for each in _PREFILLED)


def _reason(level: str, key: str) -> str:
    if level == "Model" and key.startswith("Precision."):
        return "no unquantized tensor is left for it. To cast a quantized one, set Precision on its layer"
    beaten = "a layer's own setting beats it" if level == "Model" else "another setting beats it"
    if key in _SCOPES:
        return f"{_SCOPES[key].reason}; or {beaten}"
    role = key.removeprefix("Precision.")
    lacking = f"it names no ONNX node with {'a tensor' if role == 'default' else f'such a {role}'} to cast"
    return f"{lacking if role != key else 'it names no layer that is built'}; or {beaten}"
