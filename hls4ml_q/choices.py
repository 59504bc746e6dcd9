"""What the compiler chose, kept apart from what the user asked for, so that a later compiler can honour both.

A configuration's section `Chosen` holds it. Foldings are hints. Precisions and ports are pinned.
"""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hls4ml_q.config.settings import Settings
from hls4ml_q.engine.layers import NAME as ENGINE
from hls4ml_q.engine.layers import EngineLayer
from hls4ml_q.host.port import Port
from hls4ml_q.ir.graph import SHORT_NAME_LENGTH
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Output
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule import Schedule
from hls4ml_q.schedule.hints import hint_for

log = logging.getLogger(__name__)

Section = dict[str, Any]

_HINTS = ("IOType", "AxiWidth", "Layers")
_PINS = ("Precisions", "Ports")
_TARGET_KEYS = ("Backend", "Part", "Board", "ClockPeriod", "IOType", "AxiStream", "AxiWidth")
# These never change a result, so the pins outlast an edit of them.
_SPEED_KEYS = {
    *("PE", "SIMD", "Pixels", "ReuseFactor", "ParallelizationFactor", "TargetFPS", "MaxWeightWidth", "Strategy"),
    *("PipelineStyle", "FifoDepth", "Multiplier", "WeightMemory", "Trace", "TargetLatency", "Handshake"),
    *("EnginePE", "EngineSIMD", "EnginePixels", "EngineMemory"),
}


def fingerprints(keys: Mapping[str, Any], onnx: bytes) -> Section:
    """Of all that the user asked for, and of the part that decides the numbers."""
    model = [hashlib.sha256(onnx).hexdigest(), keys.get("InputShape")]
    asked = {
        "Numbers": [*model, _pruned(keys["HLSConfig"], _SPEED_KEYS)],
        "Design": [*model, _pruned(keys["HLSConfig"], set()), *map(keys.get, _TARGET_KEYS)],
    }
    texts = {name: json.dumps(content, sort_keys=True, default=str) for name, content in asked.items()}
    return {name: f"h{hashlib.sha256(text.encode()).hexdigest()[:16]}" for name, text in texts.items()}


def _pruned(section: Any, unwanted: set[str]) -> Any:
    if not isinstance(section, Mapping):
        return section
    kept = {key: _pruned(value, unwanted) for key, value in section.items() if key not in unwanted}
    return {key: value for key, value in kept.items() if value != {}}


def made_for_same_design(chosen: Section, asked: Section) -> bool:
    return bool(chosen.get("For", {}).get("Design") == asked["Design"])


def still_valid(chosen: Section, asked: Section) -> Section:
    """Without the choices that were made for another model or other settings."""
    made_for = {**asked, **chosen.get("For", {})}
    stale = [*(_HINTS if made_for["Design"] != asked["Design"] else ())]
    stale += _PINS if made_for["Numbers"] != asked["Numbers"] else ()
    if dropped := [key for key in stale if key in chosen]:
        log.info("The model or its settings have changed, so these are chosen again: %s.", ", ".join(dropped))
    return {key: value for key, value in chosen.items() if key not in stale}


def record(schedule: Schedule, settings: Settings, keys: Mapping[str, Any], asked: Section) -> Section:
    """`settings` and `keys` hold only what the user asked for."""
    unasked = {"IOType": schedule.io_type, "AxiWidth": schedule.interface.beat_bits}
    foldings = {} if schedule.pipelined else {stage.name: hint_for(stage) for stage in schedule.stages}
    if schedule.engine:  # the stages beside it follow from its shape
        foldings = {ENGINE: next(hint_for(each) for each in schedule.stages if isinstance(each.layer, EngineLayer))}
    ports = (*schedule.interface.inputs, *schedule.interface.outputs)
    chosen = {
        "For": asked,
        **{key: value for key, value in unasked.items() if key not in keys},
        "Layers": {
            name: {key: value for key, value in hint.items() if settings.of_layer(name)(key) is None}
            for name, hint in foldings.items()
        },
        "LongNames": settings.longest_name > SHORT_NAME_LENGTH,
        "Precisions": settings.usage.precisions,
        "Ports": {port.name: _pin(port) for port in ports},
    }
    return {key: value for key, value in _pruned(chosen, set()).items() if value}


def _pin(port: Port) -> Section:
    meaning = json.dumps([port.shape, port.order, port.scale, port.offset], default=lambda array: array.tolist())
    return {
        "Width": port.width,
        "Signed": port.signed,
        "Meaning": f"h{hashlib.sha256(meaning.encode()).hexdigest()[:16]}",
    }


def with_pinned_ports(graph: LayerGraph, pins: Mapping[str, Section]) -> LayerGraph:
    """An output keeps its type as long as that holds its codes. An input's follows from the pinned precisions."""

    def kept(layer: Output) -> Output:
        pin = pins.get(layer.name)
        if not pin or pin["Meaning"] != _pin(layer.port)["Meaning"]:
            return layer
        codes = IntType.of_width(pin["Width"], pin["Signed"])
        holds = codes.low <= layer.type.low and layer.type.high <= codes.high
        return replace(layer, port=replace(layer.port, width=pin["Width"], signed=pin["Signed"])) if holds else layer

    if not pins:
        return graph
    graph = replace(graph, outputs=tuple(map(kept, graph.outputs)))
    if changed := [end.name for end in (*graph.inputs, *graph.outputs) if pins.get(end.name) != _pin(end.port)]:
        log.warning(
            "The stored format of the port %s cannot be kept. Whatever drives the hardware needs the new ports.json.",
            " and ".join(map(repr, changed)),
        )
    return graph
