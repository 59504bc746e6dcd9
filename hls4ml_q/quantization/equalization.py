"""Evens out the ranges of an activation's channels, by factors that the weights on both sides take back."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hls4ml_q.frontend.registry import has_trait
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.quantization.matrices import Matrix
from hls4ml_q.quantization.network import Network, Values
from hls4ml_q.quantization.roles import follows_a_norm

_HOMOGENEOUS = ("Relu", "LeakyRelu", "PRelu", "MaxPool", "GlobalMaxPool")  # f(a * x) = a * f(x)
_USUAL_PEAK = 1.25  # times the median channel's: up to here, a channel behind a norm is left alone
_LEAST_OUTLIER = 2  # times that too: the peak that is worth a shift for each channel
_LARGEST_FACTOR = 8  # between a hidden channel and the usual one; a nearly silent channel tells little


def equalize(network: Network, inputs: Values) -> None:
    """The network computes the same function afterwards."""
    seen: dict[str, tuple[tuple[int, ...], np.ndarray]] = {}
    axes = {name: _channel_axis(network, name) for name in network.activations}

    def watch(node: SourceNode, values: Values) -> None:
        if (axis := axes.get(node.name)) is not None:
            x = values[node.inputs[0]]
            channels = np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])
            seen[node.name] = x.shape[1:], np.stack([channels.min(0), channels.mean(0), channels.max(0)]).astype(float)

    network.run(inputs, watch)
    for name, (shape, (low, mean, high)) in seen.items():
        node, axis = _node(network, name), axes[name] or -1
        numbers = np.broadcast_to(_along(np.arange(1, shape[axis] + 1, dtype=np.float32), axis), (1, *shape))
        if follows_a_norm(network, node):
            _move_outliers(network, node, numbers, axis, np.maximum(high, -low))
            continue
        if not (readers := _channels_read(network, {node.outputs[0]: numbers})):
            continue
        source = _source(network, node)
        # Features far from zero are centred, which padding would undo.
        centres = source is None and (low > 0).any() | (high < 0).any() and not any(each.kernel for each in readers)
        offset = mean * centres
        factors = _factors(np.maximum(high - offset, offset - low), readers, limited=source is not None)
        for reader, channels in readers.items():
            reader.bias = reader.bias + (reader.weights * offset[channels][:, None]).sum(-1)
            reader.weights = reader.weights / factors[channels][:, None]
        if source:
            gains = factors.reshape(source.bias.shape)
            source.weights, source.bias = source.weights * gains[..., None], source.bias * gains
        else:
            _scale_input(network, node, _along(offset, axis), _along(factors, axis))


def _move_outliers(network: Network, activation: SourceNode, numbers: np.ndarray, axis: int, peaks: np.ndarray) -> None:
    """A transformer's norms have a few huge channels. As in SmoothQuant, they shrink and their weights grow.

    The factors are powers of two, so that any other reader, such as a residual sum, undoes them with a shift.
    """
    tensor, matrices = activation.outputs[0], {}
    for node in filter(None, network.readers(tensor)):
        if (matrix := network.matrices.get(node.name)) and (channels := _channels_of(matrix, numbers)) is not None:
            matrices[matrix] = channels
    factors = 2.0 ** -np.floor(np.log2(np.maximum(peaks / (_USUAL_PEAK * np.median(peaks) or np.inf), 0.5) * 2))
    if not matrices or not 0 < _LEAST_OUTLIER * np.median(peaks) <= peaks.max():
        return
    inner = f"{activation.name}:equalized"
    for matrix, channels in matrices.items():
        matrix.weights = matrix.weights / factors[channels][:, None]
        network.exchange(matrix.node, replace(matrix.node, inputs=(inner, *matrix.node.inputs[1:])))
    network.exchange(activation, activation := replace(activation, outputs=(inner,)))
    if network.readers(tensor):
        name = network.names.unique(f"{activation.name}_restore")
        network.constants[f"{name}:value"] = _along(1 / factors, axis).astype(np.float32)
        network.exchange(activation, activation, SourceNode(name, "Mul", (inner, f"{name}:value"), (tensor,), {}))
    _scale_input(network, activation, np.zeros(1), _along(factors, axis))


def _along(values: np.ndarray, axis: int) -> np.ndarray:
    return values.reshape(-1, *[1] * (-1 - axis))


def _node(network: Network, name: str) -> SourceNode:
    return next(node for node in network.nodes if node.name == name)


def _source(network: Network, activation: SourceNode) -> Matrix | None:
    """The matrix whose outputs can scale the activation's channels."""
    tensor = activation.inputs[0]
    while (node := network.producer(tensor)) and len(network.readers(tensor)) == 1:
        if node.name in network.matrices or node.op not in _HOMOGENEOUS:
            return network.matrices.get(node.name)
        tensor = node.inputs[0]
    return None


def _channel_axis(network: Network, name: str) -> int | None:
    """None if its channels cannot be scaled for free. The host scales those of an input."""
    node = _node(network, name)
    if source := _source(network, node):
        return source.channel_axis
    if follows_a_norm(network, node):
        readers = (network.matrices.get(reader.name) for reader in filter(None, network.readers(node.outputs[0])))
        return next((matrix.channel_axis for matrix in readers if matrix), None)
    tensor = node.inputs[0]
    while (before := network.producer(tensor)) and network.is_pointwise(before):
        (tensor,) = network.varying_inputs(before)
    first = next(iter(network.readers(node.outputs[0])))
    return (
        network.matrices[first.name].channel_axis if not before and first and first.name in network.matrices else None
    )


def _channels_read(network: Network, numbers: Values) -> dict[Matrix, np.ndarray] | None:
    """For each matrix behind a tensor of channel numbers from 1, the channel of each `[group, input]`."""
    readers, waiting = {}, list(numbers)
    while waiting:
        for node in network.readers(tensor := waiting.pop()):
            if node and (matrix := network.matrices.get(node.name)):
                if (channels := _channels_of(matrix, numbers[tensor])) is None:
                    return None
                readers[matrix] = channels
            elif (
                node
                and has_trait(node, Trait.MOVE)
                and node.name not in network.activations
                and _keeps_channels(network, node, numbers)
            ):
                numbers |= network.step(node, numbers, {})
                waiting.append(node.outputs[0])
            else:
                return None
    return readers


def _channels_of(matrix: Matrix, numbers: np.ndarray) -> np.ndarray | None:
    """None if one of its inputs reads several."""
    rows = matrix.rows(numbers)
    if ((rows != rows.max(1, keepdims=True)) & (rows != 0)).any():
        return None
    return np.maximum(rows.max(1).astype(int) - 1, 0)


def _keeps_channels(network: Network, node: SourceNode, numbers: Values) -> bool:
    """A pool over several channels does not."""
    negated = {node.inputs[0]: -numbers[node.inputs[0]]}
    a, b = (network.step(node, each, {})[node.outputs[0]] for each in (numbers, negated))
    return np.array_equal(a, -b)


def _factors(ranges: np.ndarray, readers: dict[Matrix, np.ndarray], limited: bool) -> np.ndarray:
    """Half way between equal ranges for the channels and equal ones for the weights that read them."""
    weights = np.zeros(len(ranges))
    for reader, channels in readers.items():
        np.maximum.at(weights, channels, np.sqrt(np.square(reader.weights).mean(1)))
    if not (known := (ranges > 0) & (weights > 0)).any():
        return np.ones(len(ranges))
    factors = np.ones(len(ranges))
    factors[known] = np.sqrt(weights[known] / ranges[known])
    factors[known] /= np.median(factors[known])
    return (factors.clip(1 / _LARGEST_FACTOR, _LARGEST_FACTOR) if limited else factors).astype(np.float32).astype(float)


def _scale_input(network: Network, activation: SourceNode, offset: np.ndarray, factors: np.ndarray) -> None:
    tensor, nodes = activation.inputs[0], []
    for op, role, values in [("Sub", "offset", offset)] * bool(offset.any()) + [("Mul", "gain", factors)]:
        name = network.names.unique(f"{activation.name}_{role}")
        network.constants[f"{name}:value"] = values.astype(np.float32)
        nodes.append(SourceNode(name, op, (tensor, f"{name}:value"), (tensor := f"{name}:result",), {}))
    network.exchange(activation, *nodes, replace(activation, inputs=(tensor,)))
