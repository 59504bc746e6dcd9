"""The frames that the test bench runs, and what it must get."""

from __future__ import annotations

import logging

import numpy as np

from hls4ml_q.backends.base import Design
from hls4ml_q.errors import ConfigError, DataError
from hls4ml_q.host.port import Port
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import ExternalTable, Input
from hls4ml_q.samples.batches import encode
from hls4ml_q.samples.data_files import read_samples, rows_text

log = logging.getLogger(__name__)

GENERATED_FRAMES = 4  # or 2 of a large model
_VALUES_AT_ONCE = 1 << 22  # of one layer, in NumPy
MAX_FRAMES = 100  # of the user's: each takes seconds in co-simulation
_FLOAT32_ERROR = 1e-5  # of the largest output, as is the next
_APPROXIMATION_ERROR = 1e-2


def draw_codes(layer: Input, count: int, random: np.random.Generator) -> np.ndarray:
    """Frames of random codes; the second holds only the two extremes, and the fifth and sixth one each."""
    usual = layer.usual or layer.type
    low, high = usual.low, usual.high
    codes = random.integers(low, high, (count, layer.size), endpoint=True)
    extremes = random.choice([low, high], codes.shape)
    codes[1:2], codes[4:5], codes[5:6] = extremes[1:2], low, high
    return codes.clip(*layer.ends, out=codes)


def draw_inputs(graph: LayerGraph, count: int, seed: int = 0) -> list[np.ndarray]:
    """The real values of drawn codes."""
    random = np.random.default_rng(seed)
    return [layer.port.decode(draw_codes(layer, count, random)) for layer in graph.inputs]


def users_data(design: Design) -> dict[str, list[np.ndarray]]:
    """The first frames of InputData and OutputPredictions, by key, as far as they are given."""
    config, interface = design.config.config, design.schedule.interface
    sides = {"InputData": (interface.inputs, "input"), "OutputPredictions": (interface.outputs, "output")}
    data = {key: read_samples(config[key], *side) for key, side in sides.items() if key in config}
    if "OutputPredictions" in data:
        if "InputData" not in data:
            raise ConfigError("OutputPredictions is given without InputData. Give the inputs that they belong to.")
        if (inputs := len(data["InputData"][0])) != (outputs := len(data["OutputPredictions"][0])):
            raise DataError(f"InputData has {inputs} samples and OutputPredictions {outputs}. Give as many of each.")
    return {key: [batch[:MAX_FRAMES] for batch in batches] for key, batches in data.items()}


def bench_data_files(design: Design) -> dict[str, str]:
    graph, data = design.graph, users_data(design)
    at_once = max(_VALUES_AT_ONCE // max(layer.size for layer in graph.layers), 1)
    if "InputData" in data:
        inputs = [encode(layer.port, batch) for layer, batch in zip(graph.inputs, data["InputData"])]
    else:
        random = np.random.default_rng(0)
        inputs = [draw_codes(layer, min(max(at_once, 2), GENERATED_FRAMES), random) for layer in graph.inputs]
    inputs = [x.astype(layer.type.narrowest) for layer, x in zip(graph.inputs, inputs)]
    computed = (graph.compute([x[at : at + at_once] for x in inputs]) for at in range(0, len(inputs[0]), at_once))
    indices = [layer.inputs[0] for layer in graph.layers if isinstance(layer, ExternalTable)]
    parts = [{layer: codes for layer, codes in each if layer in (*graph.outputs, *indices)} for each in computed]
    expected = [np.concatenate([part[layer] for part in parts]) for layer in graph.outputs]
    if "OutputPredictions" in data:
        exact = not any(layer.approximation for layer in graph.layers)
        sides = zip(design.schedule.interface.outputs, data["OutputPredictions"], expected)
        expected = [_users_codes(*side, _FLOAT32_ERROR if exact else _APPROXIMATION_ERROR) for side in sides]
    files = {"tb_data/input_codes.dat": rows_text(inputs), "tb_data/expected_codes.dat": rows_text(expected)}
    if indices and design.config.config["Backend"] == "Vitis":
        asked = [np.concatenate([part[layer] for part in parts]) for layer in indices]
        files["tb_data/index_codes.dat"] = rows_text(asked)
    return files


def _users_codes(port: Port, values: np.ndarray, graphs_codes: np.ndarray, tolerance: float) -> np.ndarray:
    """The codes of the user's predictions. Those are floats, so one within `tolerance` means the graph's own code."""
    if not np.isfinite(values).all():
        raise DataError(f"OutputPredictions of {port.name!r} hold a NaN or an infinity. Give finite numbers.")
    error = np.abs(port.decode(graphs_codes) - values)
    differs = port.to_hardware_order(error > tolerance * np.abs(values).max())
    if differs.any():
        log.warning(
            "OutputPredictions differ from the model's %r in %d values, by up to %.3g. The test bench will fail.",
            *(port.name, differs.sum(), error.max()),
        )
    # Rounded away from the graph's code, so that a difference of less than a step fails too.
    steps = port.to_hardware_order((values - port.decode(graphs_codes)) / np.where(port.scale == 0, 1, port.scale))
    steps = (np.sign(steps) * np.maximum(np.rint(np.abs(steps)), 1)).clip(-(2**61), 2**61).astype(np.int64)
    return graphs_codes + np.where(differs, steps, 0)
