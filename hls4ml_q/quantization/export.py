"""From a source graph back to an ONNX file."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hls4ml_q._version import __version__
from hls4ml_q.ir.source import QONNX_DOMAINS, SourceGraph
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
        [onnx_node(node) for node in source.nodes],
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
        for domain in sorted({"", *(n.domain for n in source.nodes)})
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
