"""A few frames that a saved model keeps, to tell whether a later compiler still gives its numbers."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from hls4ml_q.errors import ProjectError
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Input

log = logging.getLogger(__name__)

_KEPT_VALUES = 509  # of a port, in a frame. A prime, so that a repeated input lines up with no axis
_LARGE_LAYER = 1 << 20  # a model with one keeps a single frame
_ROUNDING = 1e-9  # of the largest output, as is the next
_TOLERANCE = 0.01


def _magnitudes(layer: Input) -> list[float]:
    """The range of an unquantized input says nothing of the data. A quantizer may follow a scaling of bytes."""
    if layer.approximation and not layer.port.quantizes:
        return [1, 0.25, 2]
    reach = np.abs(layer.port.scale * np.array(max(-layer.type.low, layer.type.high), float) + layer.port.offset).max()
    return [float(reach), 1, 255] if layer.port.quantizes else [float(reach), reach / 2, reach / 8]


def draw_patterns(graph: LayerGraph) -> list[np.ndarray]:
    """For each input, the first values of each frame. The rest of a frame repeats them."""
    random, patterns = np.random.default_rng(0), []
    frames = 1 if max(layer.size for layer in graph.layers) > _LARGE_LAYER else 3
    for layer in graph.inputs:
        values = random.uniform(-(layer.type.low < 0), 1, (frames, min(layer.size, _KEPT_VALUES)))
        values *= np.array(_magnitudes(layer))[:frames, None]
        patterns.append(np.trunc(values) if layer.port.fraction_bits == 0 and not layer.port.quantizes else values)
    return patterns


def as_frames(graph: LayerGraph, patterns: Sequence[np.ndarray]) -> list[np.ndarray]:
    inputs = zip(graph.inputs, patterns, strict=True)
    return [np.stack([np.resize(row, layer.port.shape) for row in rows]) for layer, rows in inputs]


def _outputs(graph: LayerGraph, patterns: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Real values at evenly spaced places."""
    codes = graph.evaluate([layer.port.encode(x) for layer, x in zip(graph.inputs, as_frames(graph, patterns))])
    outputs = []
    for layer in graph.outputs:
        places = np.linspace(0, layer.size - 1, min(layer.size, _KEPT_VALUES)).round().astype(int)
        outputs.append(layer.port.decode(codes[layer.name]).reshape(-1, layer.size)[:, places])
    return outputs


def record_frames(graph: LayerGraph) -> dict[str, Any]:
    patterns = draw_patterns(graph)
    return {"inputs": [x.tolist() for x in patterns], "outputs": [y.tolist() for y in _outputs(graph, patterns)]}


def check_frames(graph: LayerGraph, stored: dict[str, Any]) -> None:
    """Approximate layers may move within `verify`'s tolerance, with a warning. Nothing else may move at all."""
    try:
        patterns, wanted = ([np.array(each, float) for each in stored[side]] for side in ("inputs", "outputs"))
        pairs = list(zip(_outputs(graph, patterns), wanted, strict=True))
        errors = [np.abs(got - old.reshape(got.shape)).max() / (np.abs(old).max() or 1) for got, old in pairs]
    except (KeyError, TypeError, ValueError):
        raise ProjectError("its stored frames do not fit its model. Save the model again.") from None
    if (error := max(errors)) <= _ROUNDING:
        return
    name = graph.outputs[errors.index(error)].port.tensor
    found = f"the output {name!r} differs from the stored frames by {100 * error:.2g}% of its largest value"
    if not (error <= _TOLERANCE and any(layer.approximation for layer in graph.layers)):
        raise ProjectError(
            f"{found}, so this is not the model that was saved. Load it with the hls4ml_q that wrote it, or to "
            "accept the new results, unzip it and convert its hls4ml_config.yml."
        )
    log.warning("This hls4ml_q approximates the saved model in another way: %s.", found)
