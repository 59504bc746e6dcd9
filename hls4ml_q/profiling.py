"""Plots of a model's values against its types, and of its error layer by layer."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from hls4ml_q.api.model import ModelGraph
from hls4ml_q.backends.base import Design
from hls4ml_q.config import values
from hls4ml_q.errors import ConfigError, DataError
from hls4ml_q.frontend.loading import load_proto
from hls4ml_q.ir.layers import Layer, MatVec, Reduce
from hls4ml_q.reference import Reference
from hls4ml_q.report.charts import Series, error_chart, magnitude_chart
from hls4ml_q.report.plotting import design_of, matplotlib
from hls4ml_q.report.summary import type_name
from hls4ml_q.samples.batches import as_batches

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["compare", "numerical"]

log = logging.getLogger(__name__)

_STYLES = values.choice("boxplot", "violinplot", "histogram", FacetGrid="histogram")


def numerical(
    model: Any = None, hls_model: ModelGraph | None = None, X: Any = None, plot: str = "boxplot"
) -> tuple[Figure | None, Figure | None, Figure | None, Figure | None]:
    """Return four figures: the weights in the ONNX file and in hardware, and with `X` the activations in both.

    `hls_model` holds its ONNX model, so `model` may be None, or be the converted model itself. Activations are those
    that `trace` returns, and a grey band is the range of the layer's type. A figure with nothing to show is None.
    `plot` is "boxplot", "violinplot" or "histogram".
    """
    style, hls_model = _STYLES(plot, "plot"), _converted(model, hls_model)
    design = hls_model._design
    weighted = [x for x in design.graph.layers if isinstance(x, MatVec | Reduce) and x.weights is not None]
    codes = [Series(f"{x.name}  {_weight_type(x)}", np.asarray(x.weights), _weight_span(x)) for x in weighted]
    traced, expected = ({}, {}) if X is None else _both_traces(hls_model, X)

    def activations(arrays: dict[str, np.ndarray]) -> list[Series]:
        layers = (layer for layer in design.graph.layers if layer.name in arrays)
        return [Series(f"{x.name}  {type_name(x)}", arrays[x.name], _real_span(x, design)) for x in layers]

    return (
        magnitude_chart(_stored_weights(design, weighted), "Weights in the ONNX file", "value", style),
        magnitude_chart(codes, "Weights in hardware", "code", style),
        magnitude_chart(activations(expected), "Activations of the ONNX model", "value", style),
        magnitude_chart(activations(traced), "Activations in hardware", "value", style),
    )


def compare(
    model: Any = None, hls_model: ModelGraph | None = None, X: Any = None, plot_type: str = "dist_diff"
) -> Figure:
    """Plot each layer's error against the ONNX model, as a distribution ("dist_diff") or a norm ("norm_diff")."""
    as_norm = values.choice("dist_diff", "norm_diff")(plot_type, "plot_type") == "norm_diff"
    hls_model = _converted(model, hls_model)
    if X is None:
        raise DataError("compare needs inputs. Give some samples as X=.")
    traced, expected = _both_traces(hls_model, X)
    if not expected:
        raise ConfigError("no layer with Trace: True corresponds to a tensor of the ONNX model. Trace others, or none.")
    approximate = {layer.name for layer in hls_model._design.graph.layers if layer.approximation}
    return error_chart({name: (traced[name], wanted) for name, wanted in expected.items()}, approximate, as_norm)


def _converted(model: Any, hls_model: ModelGraph | None) -> ModelGraph:
    matplotlib("pyplot")  # say that it is missing before any work is done
    if hls_model is None and isinstance(model, ModelGraph):
        return model
    design = design_of(hls_model, "hls_model")
    if model is not None and load_proto(model).SerializeToString() != design.onnx:
        log.warning("`model` is ignored: it differs from the ONNX model that hls_model was converted from.")
    assert hls_model
    return hls_model


def _both_traces(model: ModelGraph, x: Any) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """By layer: the firmware's values, and those of the source tensor that the layer stands for, if any."""
    design = model._design
    batches = as_batches(x, design.schedule.interface.inputs)
    if not len(batches[0]):
        raise DataError("X holds no samples. Give at least one.")
    _, traced = model.trace(batches)
    tensors = {name: tensor for name in traced if (tensor := design.graph.probes[name].tensor)}
    reference, expected = Reference(design.source), {name: np.empty_like(traced[name]) for name in tensors}
    for number, sample in enumerate(zip(*batches)):
        found = reference.run(
            [x.reshape(port.shape) for x, port in zip(sample, design.source.inputs)], tensors.values()
        )
        for name, tensor in tensors.items():
            expected[name][number] = found[tensor].reshape(traced[name].shape[1:])
    return traced, expected


def _stored_weights(design: Design, layers: list[MatVec | Reduce]) -> list[Series]:
    """The constant behind each layer's weights, from before its quantizer."""
    source, series = design.source, {}
    nodes = {node.name: node for node in source.nodes}
    makers = {tensor: node for node in source.nodes for tensor in node.outputs}
    for node in (nodes[layer.node] for layer in layers if layer.node in nodes):
        tensor = next((name for name in node.inputs if name and name not in source.varying), "")
        while tensor and tensor not in source.constants:
            tensor = next(iter(makers[tensor].inputs), "")
        if tensor:
            series[node.name] = Series(node.name, source.constants[tensor])
    return list(series.values())


def _weight_type(layer: MatVec | Reduce) -> str:
    return "bipolar" if isinstance(layer, MatVec) and layer.bipolar else str(layer.weight_type)


def _weight_span(layer: MatVec | Reduce) -> tuple[float, float]:
    return 1, layer.weight_type.of_width(layer.weight_type.width, layer.weight_type.signed).magnitude


def _real_span(layer: Layer, design: Design) -> tuple[float, float] | None:
    """The finest step and the largest magnitude among the real values that its proven range of codes stands for."""
    codes = layer.type
    low, high = design.graph.probes[layer.name].decode(np.outer([float(codes.low), codes.high], np.ones(layer.size)))
    steps = np.abs(high - low)[np.isfinite(high - low) & (high != low)] / max(codes.high - codes.low, 1)
    largest = float(np.abs([low, high]).max())
    return (min(float(steps.min()), largest), largest) if steps.size and np.isfinite(largest) else None
