"""Finds what a node has of the wrong type, which tells a damaged model from a fault in its converter."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import onnx

from hls4ml_q.frontend.registry import Constant, NodeContext

_NUMBER = (int, float)
_PYTHON_TYPES: dict[str, type | tuple[type, ...]] = {"INT": int, "FLOAT": _NUMBER, "STRING": str, "TENSOR": np.ndarray}
_QONNX_TEXTS = ("rounding_mode", "data_layout", "out_dtype", "export_debug_name")  # its other attributes are numbers


def type_faults(context: NodeContext) -> Iterator[str]:
    node = context.node
    try:
        schema = onnx.defs.get_schema(node.op.removesuffix("NHWC"), max(context.opset, 1), "")
    except onnx.defs.SchemaError:
        schema = None
    for name, value in node.attributes.items():
        kind = _attribute_type(schema, name)
        if kind and not _is_of_type(value, kind):
            yield f"its attribute {name!r} is {value!r:.40}, but must have the type {kind}"
    for position, operand in enumerate(context.operands):
        if fault := _input_fault(schema, position, operand):
            yield f"its input {position} {fault}"
    if schema and len(context.operands) < schema.min_input:
        yield f"it lacks input {len(context.operands)}"


def _attribute_type(schema: onnx.defs.OpSchema | None, name: str) -> str | None:
    if schema is None:
        return "STRING" if name.endswith(_QONNX_TEXTS) else "FLOAT"
    attributes = onnx.defs.get_schema(schema.name, "").attributes | schema.attributes  # converters take newer ones too
    return str(attributes[name].type).removeprefix("AttrType.") if name in attributes else None


def _is_of_type(value: object, kind: str) -> bool:
    if kind.endswith("S"):
        return isinstance(value, list | tuple) and all(_is_of_type(each, kind[:-1]) for each in value)
    return isinstance(value, _PYTHON_TYPES.get(kind, object))


def _input_fault(schema: onnx.defs.OpSchema | None, position: int, operand: object) -> str | None:
    if isinstance(operand, Constant) and operand.value.dtype.kind in "OSUc":
        return "does not hold real numbers"
    if schema is None or position >= len(schema.inputs):
        return None
    formal = schema.inputs[position]
    if operand is None and formal.option != onnx.defs.OpSchema.FormalParameterOption.Optional:
        return "is absent"
    takes_integers = all("int" in name for name in formal.types)
    if isinstance(operand, Constant) and takes_integers and operand.value.dtype.kind not in "iu":
        return f"holds {operand.value.dtype.name}, but must hold integers"
    return None
