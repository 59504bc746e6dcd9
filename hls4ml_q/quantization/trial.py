"""One design of a search, as its worker builds, estimates and runs it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

from hls4ml_q.config.settings import Settings
from hls4ml_q.engine.bus import buses
from hls4ml_q.errors import Error
from hls4ml_q.exploration.point import captured_warnings, converter_modules, import_converters
from hls4ml_q.frontend.reader import read_configured
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.frontend.surgery import apply_settings
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.pipeline import make_design
from hls4ml_q.quantization.data import first_of
from hls4ml_q.quantization.designs import Plan, Quantized
from hls4ml_q.quantization.export import as_onnx
from hls4ml_q.quantization.network import Network, Values
from hls4ml_q.reference import Reference
from hls4ml_q.schedule import Schedule
from hls4ml_q.technology.resources import Resources

_CHUNK_VALUES = 1 << 22
_MOST_EXACT_VALUES = 1 << 28  # in all tensors of all judged samples: beyond it, only the result is run on integers


@dataclass(frozen=True)
class Trial:
    config: Mapping[str, Any]  # with the float model
    network: Network
    fitted: Values
    judged: list[np.ndarray]
    scores: str | None  # the tensor whose values the judge needs beside the outputs
    at_once: int  # samples
    plan: Plan | None = None  # None for the float model itself, which is only estimated
    is_estimated: bool = True  # if not, it is only run, in floats
    modules: set[str] = field(default_factory=converter_modules)

    def config_for(self, quantized: Any, states: Mapping[str, str]) -> dict[str, Any]:
        """A quantized model has its shapes fixed, and is cut already. ONNX has no place for its `states`' types."""
        sections, cut_away = dict(self.config["HLSConfig"]), self.network.source.cut_away
        if "Model" in sections:
            sections["Model"] = {
                key: x for key, x in sections["Model"].items() if key not in ("Outputs", "FixedInputs")
            }
        if "LayerName" in sections:
            sections["LayerName"] = {name: x for name, x in sections["LayerName"].items() if name not in cut_away}
        for node, precision in states.items():
            entry = sections.setdefault("LayerName", {}).get(node, {})
            sections["LayerName"][node] = entry | {"Precision": entry.get("Precision", {}) | {"state": precision}}
        return {**self.config, "OnnxModel": quantized, "InputShape": None, "HLSConfig": sections}


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, Any]  # plain data
    model: bytes = b""
    outputs: list[np.ndarray] = field(default_factory=list)
    scores: np.ndarray | None = None


def area_of(used: Resources, capacity: Resources) -> float:
    """The summed shares of the part's LUTs, DSPs and RAMs. Flip-flops come with the LUTs."""
    return used.share(capacity) - used.ff / capacity.ff


def run_trial(trial: Trial) -> Outcome:
    import_converters(trial.modules)
    with captured_warnings():  # whoever converts the result gets them
        try:
            return _outcome(trial)
        except Error as problem:
            return Outcome({"Error": str(problem)})


def _outcome(trial: Trial) -> Outcome:
    if trial.plan is None:
        return Outcome(_figures(make_design(trial.config).schedule, trial.config))
    quantized = Quantized(trial.network, trial.plan, trial.fitted)
    model = as_onnx(quantized.graph, onnx.load_from_string(trial.config["OnnxModel"])).SerializeToString()
    figures = {"Distortion": quantized.distortion, "Zeros": quantized.zeros, "States": quantized.states, "Error": None}
    config = trial.config_for(model, quantized.states)
    if not trial.is_estimated:
        return _in_floats(figures, b"", _configured_source(config), trial)
    design = make_design(config)
    figures |= _figures(design.schedule, trial.config) | {"Areas": _areas(design.schedule, trial.network)}
    if trial.network.values_per_sample * len(trial.judged[0]) > _MOST_EXACT_VALUES and not quantized.states:
        return _in_floats(figures, model, design.source, trial)
    return Outcome(figures, model, _outputs(design.graph, trial.judged), scores_of(design.source, trial))


def _configured_source(config: dict[str, Any]) -> SourceGraph:
    source = read_configured(config)[0]
    return apply_settings(source, Settings(config["HLSConfig"], source, CONVERTERS))


def _in_floats(figures: dict[str, Any], model: bytes, source: SourceGraph, trial: Trial) -> Outcome:
    *outputs, scores = _simulated(source, trial, [*source.outputs, trial.network.logits])
    return Outcome(figures, model, outputs, scores if trial.scores else None)


def scores_of(source: SourceGraph, trial: Trial) -> np.ndarray | None:
    """From the quantized model, as the firmware may never hold them."""
    return None if trial.scores is None else _simulated(source, trial, [trial.scores])[0]


def _simulated(source: SourceGraph, trial: Trial, tensors: list[str]) -> list[np.ndarray]:
    """In float32, which is quick, and differs from the firmware only at ties and in approximate layers."""
    reference, parts = Reference(source, np.float32), []
    for first in range(0, len(trial.judged[0]), trial.at_once):
        stacks = [x[first : first + trial.at_once].reshape(-1, *p.shape) for x, p in zip(trial.judged, source.inputs)]
        parts.append(first_of(reference.stream(stacks, tensors), tensors))
    return [np.concatenate(each) for each in zip(*parts)]


def _figures(schedule: Schedule, config: Mapping[str, Any]) -> dict[str, Any]:
    assert schedule.device.capacity
    asked, slack = config["HLSConfig"].get("Model", {}), 1 + 1e-9
    fast = schedule.own_fps * slack >= asked.get("TargetFPS", 0)
    prompt = schedule.latency * schedule.clock_period <= asked.get("TargetLatency", np.inf) * slack
    return {
        "Area": area_of(schedule.resources, schedule.device.capacity),
        "Resources": list(schedule.device.family.kinds),
        **schedule.resources.as_dict(schedule.device.family.kinds),
        "FPS": schedule.own_fps,
        "LatencyCycles": schedule.latency,
        "Engine": schedule.engine is not None,
        "BusRate": _bus_rate(schedule),
        "Fits": bool(schedule.fits),
        "MeetsTarget": bool(fast and prompt),
        "Error": None,
    }


def _bus_rate(schedule: Schedule) -> float:
    """The bits a second that an engine's weights can arrive at."""
    rates = (bus.beat_bits / bus.cycles_per_beat for bus in buses(schedule.device, schedule.clock_period))
    return max(rates, default=0) / schedule.clock_period * 1e9


def _areas(schedule: Schedule, network: Network) -> dict[str, float]:
    """By owner. Windows and converters hold codes, so they belong to the activation before them."""
    assert schedule.device.capacity
    feeds, weights = network.feeds(), defaultdict(list, {name: [name] for name in network.matrices})
    for name, node in (*((name, node) for name, (node, _) in network.other_weights.items()), *network.states.items()):
        weights[node].append(name)
    owners: dict[str, list[str]] = {}
    areas: dict[str, float] = defaultdict(float)
    for stage in schedule.stages:
        node, upstream = stage.layer.node, [name for link in stage.inputs for name in owners.get(link.writer, ())]
        own = weights[node] if node in weights and not stage.layer.only_moves else feeds.get(node) or upstream
        owners[stage.name] = list(dict.fromkeys(own))
        for owner in owners[stage.name]:
            areas[owner] += area_of(stage.resources_with_fifos, schedule.device.capacity) / len(owners[stage.name])
    return dict(areas)


def _outputs(graph: LayerGraph, batches: list[np.ndarray]) -> list[np.ndarray]:
    """The firmware's, without a compiler."""
    count, parts = len(batches[0]), []
    step = count if graph.continuous else max(_CHUNK_VALUES // max(layer.size for layer in graph.layers), 1)
    for first in range(0, count, step):
        codes = graph.evaluate([layer.port.encode(x[first : first + step]) for layer, x in zip(graph.inputs, batches)])
        parts.append([layer.port.decode(codes[layer.name]) for layer in graph.outputs])
    return [np.concatenate(each) for each in zip(*parts)]
