"""Standard ops that have no function here run on ONNX's own evaluator, which is complete but slow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import AttributeProto, NodeProto, defs, helper, numpy_helper

from hls4ml_q.ir.source import SourceNode
from hls4ml_q.reference.call import Array, Call

_RENAMED = {"Scatter": "ScatterElements"}


def onnx_node(node: SourceNode) -> NodeProto:
    proto = helper.make_node(node.op, node.inputs, node.outputs, node.onnx_name or node.name, domain=node.domain)
    for name, value in node.attributes.items():
        if isinstance(value, np.ndarray):
            value = numpy_helper.from_array(value)
        empty = isinstance(value, (list, tuple)) and not value
        proto.attribute.append(helper.make_attribute(name, value, attr_type=AttributeProto.INTS if empty else None))
    return proto


def run_with_onnx(call: Call, *inputs: Array | None) -> Sequence[Array]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and rarely needed

    feeds = {f"x{index}": x for index, x in enumerate(inputs) if x is not None}
    input_names = ["" if x is None else f"x{index}" for index, x in enumerate(inputs)]
    output_names = [f"y{index}" for index in range(len(call.node.outputs))]
    op = _RENAMED.get(call.node.op, call.node.op)
    node = onnx_node(replace(call.node, op=op, inputs=tuple(input_names), outputs=tuple(output_names), domain=""))
    # Ops that ONNX defines through other ops need their inputs' types.
    typed = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    graph = helper.make_graph([node], "node", typed, [helper.make_empty_tensor_value_info(n) for n in output_names])
    return list(map(np.asarray, ReferenceEvaluator(graph, opsets={"": _opset_with(op, call.opset)}).run(None, feeds)))


def _opset_with(op: str, opset: int) -> int:
    """An op converts even if the file's opset is older than the op, as that of a contributed op can be."""
    versions = range(opset, defs.onnx_opset_version() + 1)
    return next((version for version in versions if defs.has(op, version)), opset)
