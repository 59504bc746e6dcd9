"""The compiler from end to end: ONNX, source graph, op graph, layer graph, schedule."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hls4ml_q import choices
from hls4ml_q.backends.base import Design
from hls4ml_q.backends.registry import get_backend
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.vhdl import check_vhdl_name
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.config.settings import Settings, Usage
from hls4ml_q.errors import ConfigError, Remedy
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.reader import read_configured
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.frontend.signals import AmbiguousTimeError
from hls4ml_q.frontend.surgery import apply_settings
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.lowering import optimize
from hls4ml_q.lowering.reloading import with_values_of
from hls4ml_q.schedule import Goal, plan
from hls4ml_q.schedule.board_limits import built_clock_period, default_clock_period
from hls4ml_q.schedule.candidate import Candidate
from hls4ml_q.schedule.dataflow import Dataflow
from hls4ml_q.schedule.engine import SharedEngine, check_engine_is_not_needed, with_values
from hls4ml_q.schedule.unrolled import Unrolled
from hls4ml_q.system.memory import collecting_rarely, needing_memory
from hls4ml_q.system.progress import working
from hls4ml_q.technology.devices import Device, find_device

CANDIDATES: tuple[Candidate, ...] = (Dataflow(), Unrolled(), SharedEngine())


@needing_memory("converting")
@collecting_rarely()
def make_design(top_level: Mapping[str, Any], stored: bool = False, is_final: bool = False) -> Design:
    """`stored` tells that the configuration is that of a project or a saved model, which must keep opening.

    `is_final` tells that the design is for a user to build, and no trial of a search.
    """
    config = ProjectConfig(top_level)
    keys = config.config
    if "OnnxModel" not in keys:
        raise ConfigError("the configuration names no model. Set OnnxModel to the path of an ONNX file.")
    device = find_device(config)
    backend = get_backend(keys.setdefault("Backend", "Vitis" if device.family.is_amd else "Verilog"))
    keys["Part"] = device.part
    axi = _wants_axi(keys, device, backend.always_axi)
    feeding_board = device.board if axi else None
    clock_period = built_clock_period(
        feeding_board, keys.setdefault("ClockPeriod", default_clock_period(feeding_board))
    )

    with working("Reading the model (step 1 of 3)", only_if_long=True):
        original, onnx = read_configured(keys)
    asked = choices.fingerprints(keys, onnx)
    if not (stored or choices.made_for_same_design(keys.get("Chosen", {}), asked)):
        backend.check_device(device)
    earlier = choices.still_valid(keys.pop("Chosen", {}), asked)
    if "Ports" in earlier and (axis := _stored_time_axis(original, keys["HLSConfig"])) is not None:
        keys["HLSConfig"]["Model"]["TimeAxis"] = axis
        asked = choices.fingerprints(keys, onnx)
    usage, pinned = Usage(), earlier.get("Precisions", {})
    source = apply_settings(original, Settings(keys["HLSConfig"], original, CONVERTERS, usage))
    settings = Settings(keys["HLSConfig"], source, CONVERTERS, usage, pinned)  # now with the nodes that were added
    with working(f"Lowering {len(source.nodes):,} nodes (step 2 of 3)", only_if_long=True):
        graph = choices.with_pinned_ports(optimize(import_graph(source), settings), earlier.get("Ports", {}))
    settings = settings.with_layer_names(layer.name for layer in graph.layers)

    catalog = backend.catalog(Target.of(device, clock_period))
    ports = (earlier | keys).get("IOType"), axi, (earlier | keys).get("AxiWidth")
    goal = Goal(graph, settings, catalog, device, clock_period, *ports, earlier.get("Layers", {}))
    with working(f"Folding {len(graph.layers):,} layers (step 3 of 3)", only_if_long=True):
        schedule = plan(goal, CANDIDATES)
        if is_final:
            check_engine_is_not_needed(goal, schedule)
        schedule = replace(schedule, drain=backend.drain_cycles(schedule))
    chosen = choices.record(schedule, settings, keys, asked)
    keys["IOType"] = schedule.io_type
    design = Design(config, schedule, source, settings, onnx, chosen, graph)
    return with_weights(design, keys["WeightsModel"]) if "WeightsModel" in keys else design


def _stored_time_axis(original: SourceGraph, hls_config: Mapping[str, Any]) -> int | None:
    """Where several axes could be time, a design that was stored without TimeAxis was built for the first."""
    if hls_config.get("Model", {}).get("Continuous"):
        try:
            apply_settings(original, Settings(hls_config, original, CONVERTERS))
        except AmbiguousTimeError as ambiguity:
            return ambiguity.first_with_state
    return None


def _wants_axi(keys: Mapping[str, Any], device: Device, always: bool) -> bool:
    """Weights are loaded through the AXI top."""
    sections = keys["HLSConfig"]
    entries = [
        sections.get("Model", {}),
        *sections.get("LayerType", {}).values(),
        *sections.get("LayerName", {}).values(),
    ]
    loads = any(each.get("ReloadableWeights") or each.get("WeightMemory") in ("ultra", "external") for each in entries)
    if entries[0].get("Handshake") is False:
        if loads or keys.get("AxiStream"):
            wanted = "AxiStream" if keys.get("AxiStream") else "loading weights"
            raise ConfigError(f"Handshake is false, which gives a fixed-latency interface, but {wanted} needs AXI.")
        check_vhdl_name(keys["ProjectName"])
        return False
    if loads and not always and keys.get("AxiStream") is False:
        raise ConfigError("weights that are reloadable, in UltraRAM or external need the AXI top. Remove AxiStream.")
    return always or bool(keys.get("AxiStream", loads or device.board or keys.get("AxiWidth")))


@needing_memory("converting")
def with_weights(design: Design, model: Any) -> Design:
    """The same hardware, loaded with the values of another export of its model."""
    if not any(layer.declared for layer in design.built.layers):
        remedy = Remedy("Convert with {} under HLSConfig.Model, and build that.", ReloadableWeights=True)
        raise ConfigError("this design's weights are part of its hardware.", remedy)
    keys = design.config.config
    original, onnx = read_configured({**keys, "Chosen": design.chosen}, model)
    source = apply_settings(original, Settings(keys["HLSConfig"], original, CONVERTERS))
    graph = with_values_of(
        design.built, optimize(import_graph(source), Settings(keys["HLSConfig"], source, CONVERTERS), design.built)
    )
    schedule = with_values(design.schedule, graph) if design.schedule.engine else design.schedule.with_layers_of(graph)
    config = design.config
    if model is not keys.get("WeightsModel"):  # the outputs that the user gave are those of the earlier weights
        config = ProjectConfig(
            {key: value for key, value in keys.items() if key != "OutputPredictions"} | {"WeightsModel": onnx}
        )
    return replace(design, config=config, schedule=schedule, source=source, weights_onnx=onnx)
