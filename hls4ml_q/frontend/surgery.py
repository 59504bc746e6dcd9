"""Edits that the configuration asks of the source graph. The reference sees them too."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ConfigError
from hls4ml_q.frontend.dtypes import FLOAT
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.signals import as_streaming
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.source import CHANNELS_LAST_DOMAIN, SourceGraph, SourceInput, SourceNode

_SOFTMAXES = ("Softmax", "LogSoftmax")
_PASSING_ON = ("Identity", "Quant", "IntQuant", "QuantizeLinear", "Clip", "DequantizeLinear")


def apply_settings(source: SourceGraph, settings: Settings) -> SourceGraph:
    names = Names([*(node.name for node in source.nodes), *(port.name for port in source.inputs)])
    source = _skip_softmax(source, settings)
    preprocessing, inputs = settings.model.get("Preprocessing"), []
    for port in source.inputs:
        datatype = settings.get("InputType", port.name)
        # A type in the file is that of the values after preprocessing.
        inputs.append(replace(port, datatype=datatype) if datatype or preprocessing else port)
    source = replace(source, inputs=tuple(inputs))
    if preprocessing:
        source = replace(source, inputs=tuple(replace(port, dtype=FLOAT) for port in source.inputs))
        for port in source.inputs:
            source = _preprocess(source, port, preprocessing, names)
    if settings.model.get("Continuous"):
        source = as_streaming(source, names, settings.model.get("TimeAxis"))
    elif "TimeAxis" in settings.model:
        raise ConfigError("HLSConfig.Model.TimeAxis is set without Continuous. Set Continuous: true, or remove it.")
    if k := settings.model.get("TopK"):
        source = _top_k(source, k, names)
    return source


def _without_softmax(source: SourceGraph, softmax: SourceNode) -> SourceGraph:
    """Its quantizer goes with it: made for probabilities, that would clip the logits."""
    nodes, probabilities = [], set()
    for node in source.nodes:
        if node is softmax or (node.op in _PASSING_ON and node.inputs[0] in probabilities):
            probabilities.add(node.outputs[0])
            node = replace(node, op="Identity", domain="", inputs=node.inputs[:1], attributes={})
        nodes.append(node)
    return replace(source, nodes=tuple(nodes))


def _skip_softmax(source: SourceGraph, settings: Settings) -> SourceGraph:
    for node in [node for node in source.nodes if settings.get("Skip", node.name)]:
        if node.op not in _SOFTMAXES:
            raise ConfigError(f"layer {node.name!r} is a {node.op}. Only a Softmax can be dropped with Skip.")
        source = _without_softmax(source, node)
    return source


def _channel_axis(source: SourceGraph, port: SourceInput, channels: int, key: str) -> int:
    axes = [axis for axis in {min(1, len(port.shape) - 1), len(port.shape) - 1} if port.shape[axis] == channels]
    if not axes:
        raise ConfigError(
            f"Preprocessing.{key} has {channels} values, but input {port.name!r} has the shape {port.shape}. "
            "Give one value, or one for each channel."
        )
    first = next((node for node in source.nodes if node.op in ("Conv", "Transpose") and source.varies(node)), None)
    channels_last = first is not None and (first.op == "Transpose" or first.domain == CHANNELS_LAST_DOMAIN)
    return max(axes) if channels_last else min(axes)


def _simplest(value: float) -> Fraction:
    """What the user meant: 1/255 and 0.229, not their nearest floats. Short ratios also keep multipliers exact."""
    simple = Fraction(value).limit_denominator(10**7)
    return simple if float(simple) == value else Fraction(value)


def _whole_line(scale: float, mean: float, std: float) -> tuple[float, float, float]:
    """The same `(x * scale - mean) / std` in whole numbers, if floats can hold them."""
    gain, offset = _simplest(scale) / _simplest(std), _simplest(mean) / _simplest(std)
    divisor = math.lcm(gain.denominator, offset.denominator)
    if divisor * max(Fraction(1), abs(gain), abs(offset)) > 2**53:
        return scale, mean, std
    return float(gain * divisor), float(offset * divisor), float(divisor)


def _preprocess(source: SourceGraph, port: SourceInput, values: dict[str, list[float]], names: Names) -> SourceGraph:
    """The model sees `(x * Scale - Mean) / Std`."""
    given = {"Scale": [1.0], "Mean": [0.0], "Std": [1.0]} | values
    if 0 in given["Std"] or 0 in given["Scale"]:
        raise ConfigError("Preprocessing: Scale and Std must not be zero.")
    if len({len(numbers) for numbers in given.values()} - {1}) > 1:
        counts = ", ".join(f"{key} has {len(numbers)}" for key, numbers in values.items())
        raise ConfigError(f"Preprocessing: {counts} values. Give each one value, or one for each channel.")
    shape = [1] * len(port.shape)
    if len(given[longest := max(given, key=lambda key: len(given[key]))]) > 1:
        shape[_channel_axis(source, port, len(given[longest]), longest)] = -1

    constants, added, tensor = dict(source.constants), [], port.tensor
    for key, op, numbers in zip(given, ("Mul", "Sub", "Div"), np.vectorize(_whole_line)(*given.values())):
        name = names.unique(f"{port.name}_{key.lower()}")
        constants[f"{name}:value"] = numbers.reshape(shape)
        added.append(SourceNode(name, op, (tensor, f"{name}:value"), (tensor := f"{name}:result",), {}))

    def redirected(tensors: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(tensor if name == port.tensor else name for name in tensors)

    nodes = (*added, *(replace(node, inputs=redirected(node.inputs)) for node in source.nodes))
    batch = source.batch and source.batch.with_tensors(port.tensor, *(node.outputs[0] for node in added))
    return replace(source, nodes=nodes, constants=constants, outputs=redirected(source.outputs), batch=batch)


def _final_node(source: SourceGraph) -> tuple[SourceNode | None, bool]:
    """The node that computes the first output, quantizers aside, and whether that output alone depends on it."""
    producers = {tensor: node for node in source.nodes for tensor in node.outputs}
    readers = Counter([*source.outputs, *(tensor for node in source.nodes for tensor in node.inputs)])
    tensor, alone = source.outputs[0], True
    while True:
        node, alone = producers.get(tensor), alone and readers[tensor] == 1
        if node is None or node.op not in _PASSING_ON:
            return node, alone
        tensor = node.inputs[0]


def _top_k(source: SourceGraph, k: int, names: Names) -> SourceGraph:
    """The first output becomes the indices of its `k` best classes. A softmax cannot change those, so it goes."""
    (last, alone), axis = _final_node(source), 1
    if last and last.op in ("TopK", "ArgMax", "ArgMin"):
        raise ConfigError(f"TopK: the model already ends in the {last.op} node {last.name!r}. Remove the setting.")
    if last and last.op in _SOFTMAXES:
        axis = last.attributes.get("axis", -1 if source.opset >= 13 else 1)
        if alone:
            source = _without_softmax(source, last)
    shape = import_graph(source).outputs[0].shape
    if len(long_axes := [place for place, size in enumerate(shape) if size > 1]) == 1:
        axis = long_axes[0]
    if not long_axes or not k <= shape[axis] > 1:
        raise ConfigError(f"TopK is {k}, but the output of shape {shape} has too few classes. Lower or remove it.")

    scores, name = source.outputs[0], names.unique("TopK")
    inputs = (scores, f"{name}:k") if source.opset >= 10 else (scores,)
    attributes = {"axis": axis} if source.opset >= 10 else {"axis": axis, "k": k}
    nodes = (*source.nodes, SourceNode(name, "TopK", inputs, (f"{name}:values", f"{name}:indices"), attributes))
    constants = {**source.constants, f"{name}:k": np.array([k])}
    outputs, batch = (f"{name}:indices", *source.outputs[1:]), source.batch
    if batch and batch.places[scores].axis == axis % len(shape):
        batch = None  # the file has its classes and its samples on one axis, so it cannot run with this node
    batch = batch and batch.with_tensors(scores, *nodes[-1].outputs)
    return replace(source, nodes=nodes, constants=constants, outputs=outputs, batch=batch)
