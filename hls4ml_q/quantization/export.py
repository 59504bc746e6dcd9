"""From a source graph back to an ONNX file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hls4ml_q._version import __version__
from hls4ml_q.frontend.control.scope import renamed
from hls4ml_q.ir.source import QONNX_DOMAINS, LoopStep, SourceGraph, SourceNode, with_bodies
from hls4ml_q.reference import Reference
from hls4ml_q.reference.fallback import onnx_node


def as_onnx(source: SourceGraph, original: onnx.ModelProto) -> onnx.ModelProto:
    """For one sample, and with the shape of every tensor, as qonnx's tools want it."""
    made = [tensor for node in source.nodes for tensor in node.outputs if tensor]
    examples = Reference(source, np.float32).run([np.zeros(port.shape) for port in source.inputs], made)

    def described(tensor: str) -> onnx.ValueInfoProto:
        x = examples[tensor]
        return helper.make_tensor_value_info(tensor, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)

    types = {port.name: port.type.tensor_type.elem_type for port in original.graph.input}
    graph = helper.make_graph(
        _protos(source.nodes),
        original.graph.name or "model",
        [helper.make_tensor_value_info(port.tensor, types[port.tensor], port.shape) for port in source.inputs],
        list(map(described, source.outputs)),
        [numpy_helper.from_array(x, name) for name, x in source.constants.items()],
        value_info=[described(tensor) for tensor in made if tensor not in source.outputs],
    )
    ports = {port.tensor for port in source.inputs}
    graph.quantization_annotation.extend(
        each for each in original.graph.quantization_annotation if each.tensor_name in ports
    )
    versions = (
        {QONNX_DOMAINS[0]: 1} | {each.domain: each.version for each in original.opset_import} | {"": source.opset}
    )
    opsets = [
        helper.make_opsetid(domain, versions.get(domain, 1))
        for domain in sorted({"", *(n.domain for n in with_bodies(source.nodes))})
    ]
    model = helper.make_model(
        graph,
        opset_imports=opsets,
        ir_version=max(original.ir_version, 4),  # before it, constants had to be inputs too
        producer_name="hls4ml_q",
        producer_version=__version__,
    )
    model.metadata_props.extend(original.metadata_props)
    return model


def _protos(nodes: Sequence[SourceNode]) -> list[onnx.NodeProto]:
    return [proto for node in nodes for proto in (_as_loop(node, node.step) if node.step else [onnx_node(node)])]


def _as_loop(node: SourceNode, step: LoopStep) -> list[onnx.NodeProto]:
    """Its trip count, and a Loop whose body indexes the sequences and reads what is shared from the graph around."""
    body, prefix = step.body, f"{node.name}:body:"
    count, iteration, condition, goes_on = (f"{node.name}:{name}" for name in ("count", "step", "running", "goes_on"))
    tensors = [*body.inputs, *body.constants, *(tensor for inner in body.nodes for tensor in inner.outputs if tensor)]
    names = {tensor: prefix + tensor for tensor in tensors}
    names |= {name: outer for place, (name, outer) in enumerate(zip(body.inputs, node.inputs)) if step.is_shared(place)}
    sequences = list(zip(node.inputs, body.inputs))[step.states :][: step.sequences]
    results = [f"{node.name}:result:{number}" for number in range(len(body.outputs))]
    nodes = [
        helper.make_node("Identity", [condition], [goes_on]),
        *(helper.make_node("Gather", [outer, iteration], [names[item]]) for outer, item in sequences),
        *_protos([replace(renamed(inner, names), onnx_name="") for inner in body.nodes]),
        *(helper.make_node("Identity", [names[tensor]], [result]) for tensor, result in zip(body.outputs, results)),
    ]
    inputs = [
        helper.make_tensor_value_info(iteration, TensorProto.INT64, []),
        helper.make_tensor_value_info(condition, TensorProto.BOOL, []),
        *(helper.make_empty_tensor_value_info(names[state]) for state in body.inputs[: step.states]),
    ]
    outputs = list(map(helper.make_empty_tensor_value_info, [goes_on, *results]))
    constants = [numpy_helper.from_array(value, names[name]) for name, value in body.constants.items()]
    graph = helper.make_graph(nodes, f"{node.name}_body", inputs, outputs, constants)
    operands = [count, "", *node.inputs[: step.states]]
    return [
        helper.make_node("Constant", [], [count], value=numpy_helper.from_array(np.array(step.count, np.int64))),
        helper.make_node("Loop", operands, node.outputs, node.onnx_name or node.name, body=graph),
    ]
