"""Gives an export's nodes the names of the framework's layers, by which users configure them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

import onnx

from hls4ml_q.ir.graph import Names

WITH_WEIGHTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN")
_PLUMBING = ("Cast", "CastLike", "Identity", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Dropout")


def name_nodes(graph: onnx.GraphProto, owners: Mapping[str, str], varying: Collection[str]) -> set[str]:
    """A layer's main node gets its name, and the others that name and their op's, as `fc1` and `fc1_relu`.

    `owners` has the layers by tensor, and `varying` the tensors that depend on the inputs. It returns the names of
    the nodes that are worth an entry in a configuration.
    """
    layers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
    constant = []
    for node in graph.node:
        if any(tensor in varying for tensor in node.output):
            layers[owners.get(node.output[0], "")].append(node)
        else:
            constant.append(node)
    names = Names(port.name for port in graph.input)
    mains = {layer: _main_node(nodes) for layer, nodes in layers.items() if layer}
    for layer, node in mains.items():
        node.name = names.unique(layer)
    notable = {node.name for node in mains.values()}
    for layer, nodes in layers.items():
        for node in nodes:
            if node is not mains.get(layer):
                node.name = names.unique(f"{layer}_{node.op_type.lower()}" if layer else node.op_type.lower())
                notable |= set() if node.op_type in _PLUMBING else {node.name}
    for node in constant:
        node.name = names.unique(f"constant_{node.op_type.lower()}")
    return notable


def _main_node(nodes: list[onnx.NodeProto]) -> onnx.NodeProto:
    """The first with weights, else the last that computes anything."""
    with_weights = [node for node in nodes if node.op_type in WITH_WEIGHTS]
    computing = [node for node in nodes if node.op_type not in _PLUMBING]
    return with_weights[0] if with_weights else (computing or nodes)[-1]


def name_outputs(graph: onnx.GraphProto) -> None:
    """Exporters number them by their place in a trace, which changes with the model."""
    tensors = Names([*(port.name for port in graph.input), *(tensor for node in graph.node for tensor in node.output)])
    for port in graph.output:
        name = tensors.unique("result")
        graph.node.append(onnx.helper.make_node("Identity", [port.name], [name]))
        port.name = name
