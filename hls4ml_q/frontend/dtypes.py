"""The element type of each tensor. Arithmetic on integers truncates and wraps, as it does in ONNX."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, helper

from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.ir.steps import Round
from hls4ml_q.ir.types import IntType

FLOAT = "float32"
_ARITHMETIC = [
    "Abs",
    "Add",
    "CumSum",
    "Div",
    "Einsum",
    "Gemm",
    "MatMul",
    "Mean",
    "Mul",
    "Neg",
    "Pow",
    "PRelu",
    "ReduceL1",
    "ReduceL2",
    "ReduceLogSum",
    "ReduceLogSumExp",
    "ReduceMean",
    "ReduceProd",
    "ReduceSum",
    "ReduceSumSquare",
    "Shrink",
    "Sub",
    "Sum",
]
_SCATTERS = ("ScatterElements", "ScatterND")


def dtype_name(onnx_type: int) -> str:
    """NumPy's name for one of TensorProto's types."""
    if onnx_type not in helper.get_all_tensor_dtypes():
        return FLOAT
    name = TensorProto.DataType.Name(onnx_type).lower()
    return name if integer_range(name) else np.dtype(helper.tensor_dtype_to_np_dtype(onnx_type)).name


def integer_range(dtype: str) -> IntType | None:
    match = re.fullmatch(r"(u?)int(\d+)", dtype)
    return IntType.of_width(int(match[2]), signed=not match[1]) if match else None


def result_dtypes(node: SourceNode, dtypes: Mapping[str, str], opset: int) -> list[str]:
    inputs = [dtypes.get(tensor) for tensor in node.inputs]
    if step := node.step:
        inner = {name: value.dtype.name for name, value in step.body.constants.items()}
        inner |= {name: dtype or FLOAT for name, dtype in zip(step.body.inputs, inputs)}
        for each in step.body.nodes:
            inner.update(zip(each.outputs, result_dtypes(each, inner, opset)))
        return [inner[name] for name in (*step.body.inputs[: step.states], *step.body.outputs[step.states :])]
    if node.op == "Cast":
        return [dtype_name(node.attributes["to"])]
    if node.op == "QuantizeLinear" and not any(inputs[2:]):
        return [dtype_name(node.attributes.get("output_dtype") or TensorProto.UINT8)]
    sources = _type_sources(node.op, opset, len(inputs))
    results = []
    for position in range(len(node.outputs)):
        source = sources[min(position, len(sources) - 1)]
        alike = [source] if isinstance(source, str) else [dtype for i in source if (dtype := inputs[i])]
        results.append(alike[0] if len(set(alike)) == 1 else FLOAT)
    return results


@cache
def _type_sources(op: str, opset: int, count: int) -> Sequence[str | list[int]]:
    """For each output, its one possible type, or else the positions of the inputs that have its type."""
    try:
        schema = onnx.defs.get_schema(op, max(opset, 1), "")
    except onnx.defs.SchemaError:
        return [[0]] if op == "DebugMarker" else [FLOAT]
    allowed = {constraint.type_param_str: constraint.allowed_type_strs for constraint in schema.type_constraints}
    formal = [schema.inputs[min(position, len(schema.inputs) - 1)].type_str for position in range(count)]
    sources: list[str | list[int]] = []
    for output in schema.outputs:
        choices = allowed.get(output.type_str, [output.type_str])
        like = [position for position, name in enumerate(formal) if name == output.type_str]
        sources.append(choices[0].removeprefix("tensor(").removesuffix(")") if len(choices) == 1 else like)
    return sources


def as_integers(node: SourceNode, result: Op, dtype: str) -> Op:
    """The node's real result, as a tensor of this type holds it."""
    computes = node.op in _ARITHMETIC or (node.op in _SCATTERS and node.attributes.get("reduction") in ("add", "mul"))
    if not computes or (codes := integer_range(dtype)) is None:
        return result
    return Composer(node.name, "wrap").elementwise(result, Round("to_zero", codes.low, codes.high, overflow="wrap"))
