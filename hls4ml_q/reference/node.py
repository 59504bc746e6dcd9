"""Evaluate one node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hls4ml_q.errors import ModelError
from hls4ml_q.ir.source import CHANNELS_LAST_DOMAIN, KNOWN_DOMAINS, SourceNode
from hls4ml_q.reference import (  # noqa: F401 (they register)
    boxes,
    elementwise,
    forests,
    indexing,
    layout,
    norms,
    pools,
    products,
    recurrent,
    reductions,
    resize,
    spectra,
)
from hls4ml_q.reference.call import (
    QONNX_OPS,
    STANDARD_OPS,
    TIE_WIDTH,
    USER_OPS,
    Array,
    Call,
    UnhandledFormError,
    as_float,
)
from hls4ml_q.reference.fallback import run_with_onnx
from hls4ml_q.reference.quantizers import TAKE_STORED_INPUTS

_WITH_CHANNELS = ("Conv", "MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool", "BatchNormalization")


def run_node(
    node: SourceNode,
    inputs: Sequence[Array | None],
    opset: int,
    *,
    constant: bool = False,
    dtype: DTypeLike = np.float64,
    tie_width: float = TIE_WIDTH,
) -> list[Array]:
    """The node's outputs, which may be views of its inputs. Absent optional inputs are None.

    Float tensors are computed in `dtype`, and integer tensors keep their type. In float64, ties round as in exact
    arithmetic; in float32, as in an ordinary executor. With `constant`, a quantizer's codes are those that float32
    gives, as in training, and only their product with the scale is taken in `dtype`.
    """
    call = Call(node, opset, constant, np.dtype(dtype), tie_width)
    arrays = [None if x is None else np.asarray(x) for x in inputs]
    while arrays and arrays[-1] is None:
        arrays.pop()
    if node.op not in TAKE_STORED_INPUTS:
        arrays = [None if x is None else as_float(x, call.dtype) for x in arrays]
    try:
        with np.errstate(all="ignore"):  # infinities and NaNs are values, as in any executor
            result = _dispatch(call, arrays)
    except MemoryError:
        raise
    except Exception as problem:  # a malformed node can fail in NumPy or ONNX in any way
        shapes = ", ".join("none" if x is None else str(x.shape) for x in arrays)
        raise ModelError(
            f"node {node.name!r} ({node.op}) cannot be evaluated on inputs of shape [{shapes}]: {problem}"
        ) from problem
    outputs = result if isinstance(result, list) else [result]
    return [as_float(np.asarray(y), call.dtype) for y in outputs[: len(node.outputs)]]


def _dispatch(call: Call, inputs: list[Any]) -> Any:
    op, domain = call.node.op, call.node.domain
    if op in USER_OPS:
        return USER_OPS[op](call, *inputs)
    if domain == CHANNELS_LAST_DOMAIN and op in _WITH_CHANNELS:
        moved = 2 if op == "Conv" else 1  # qonnx stores the weights channels-last too
        inputs = [np.moveaxis(x, -1, 1) for x in inputs[:moved]] + inputs[moved:]
        return np.moveaxis(STANDARD_OPS[op](call, *inputs), 1, -1)
    if domain not in (*KNOWN_DOMAINS, "ai.onnx"):
        raise ValueError(f"the domain {domain!r} has no such op that is known here")
    if op in QONNX_OPS:
        return QONNX_OPS[op](call, *inputs)
    try:
        return STANDARD_OPS.get(op, run_with_onnx)(call, *inputs)
    except UnhandledFormError:
        return run_with_onnx(call, *inputs)
