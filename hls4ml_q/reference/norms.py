"""Norms whose statistics come from the data. ONNX's own evaluator would take those in float32."""

from __future__ import annotations

import numpy as np

from hls4ml_q.reference.call import Array, Call, along, op


def _inverse_deviation(call: Call, centred: Array, axes: tuple[int, ...]) -> Array:
    return 1 / np.sqrt(np.mean(centred * centred, axes, keepdims=True) + call.real("epsilon", 1e-5))


@op("LayerNormalization", "RMSNormalization")
def layer_norm(call: Call, x: Array, scale: Array, bias: Array | int = 0) -> list[Array]:
    axes = tuple(range(x.ndim))[call.get("axis", -1) :]
    mean = x.mean(axes, keepdims=True)
    centred = x - mean if call.node.op == "LayerNormalization" else x
    factor = _inverse_deviation(call, centred, axes)
    return [centred * factor * scale + bias, mean, factor]


@op("GroupNormalization", "InstanceNormalization")
def group_norm(call: Call, x: Array, scale: Array, bias: Array) -> Array:
    grouped = x.reshape(len(x), call.get("num_groups", x.shape[1]), -1)
    centred = grouped - grouped.mean(2, keepdims=True)
    y = (centred * _inverse_deviation(call, centred, (2,))).reshape(x.shape)
    scale, bias = (along(each.repeat(x.shape[1] // each.size), 1, x.ndim) for each in (scale, bias))
    return y * scale + bias


@op("LpNormalization")
def unit_vectors(call: Call, x: Array) -> Array:
    norms = np.linalg.norm(x, call.get("p", 2), call.get("axis", -1), keepdims=True)
    return np.where(norms == 0, 0, x / norms)
