"""Ops that combine or compare the values along an axis."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from hls4ml_q.reference.call import Array, Call, op
from hls4ml_q.reference.rounding import ranking

REDUCTIONS: dict[str, Callable[..., Array]] = {
    "ReduceL1": lambda x, axes, keepdims: np.abs(x).sum(axes, keepdims=keepdims),
    "ReduceL2": lambda x, axes, keepdims: np.sqrt(np.square(x).sum(axes, keepdims=keepdims)),
    "ReduceLogSum": lambda x, axes, keepdims: np.log(x.sum(axes, keepdims=keepdims)),
    "ReduceLogSumExp": lambda x, axes, keepdims: np.logaddexp.reduce(x, axes, keepdims=keepdims),
    "ReduceSumSquare": lambda x, axes, keepdims: np.square(x).sum(axes, keepdims=keepdims),
    "ReduceMax": np.max,
    "ReduceMean": np.mean,
    "ReduceMin": np.min,
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
}


@op(*REDUCTIONS)
def reduction(call: Call, x: Array, axes: Array | None = None) -> Array:
    chosen = call.integers("axes", axes)
    every = () if call.get("noop_with_empty_axes", 0) else range(x.ndim)
    result = REDUCTIONS[call.node.op](x, tuple(chosen or every), keepdims=bool(call.get("keepdims", 1)))
    return result.astype(x.dtype)


@op("Softmax", "LogSoftmax")
def softmax(call: Call, x: Array) -> Array:
    if call.opset < 13:  # normalizes over all the axes from `axis` on
        rows, axis = x.reshape(math.prod(x.shape[: call.get("axis", 1)]), -1), 1
    else:
        rows, axis = x, call.get("axis", -1)
    shifted = rows - rows.max(axis, keepdims=True)
    powers = np.exp(shifted)
    total = powers.sum(axis, keepdims=True)
    return (powers / total if call.node.op == "Softmax" else shifted - np.log(total)).reshape(x.shape)


@op("TopK")
def top_k(call: Call, x: Array, k: Array | None = None) -> list[Array]:
    axis, (count,) = call.get("axis", -1), call.required("k", k)
    indices = np.take(ranking(call, x, axis, bool(call.get("largest", 1))), np.arange(count), axis)
    return [np.take_along_axis(x, indices, axis), indices]


@op("ArgMax", "ArgMin")
def arg_extreme(call: Call, x: Array) -> Array:
    axis, from_end = call.get("axis", 0), call.get("select_last_index", 0)
    order = ranking(call, np.flip(x, axis) if from_end else x, axis, call.node.op == "ArgMax")
    index = np.take(order, [0] if call.get("keepdims", 1) else 0, axis)
    return x.shape[axis] - 1 - index if from_end else index
