"""Runs a node on a stack of independent runs of the file, in one call where the op plainly allows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from hls4ml_q.ir.source import SourceNode
from hls4ml_q.reference.call import USER_OPS, Array
from hls4ml_q.reference.elementwise import BINARY, ROUNDINGS, UNARY, VARIADIC

Run = Callable[[Sequence[Array | None]], list[Array]]

_BROADCASTING = {*UNARY, *BINARY, *VARIADIC, *ROUNDINGS, "Where", "Cast", "Clip", "LeakyRelu", "PRelu", "Elu", "Gelu"}
_BROADCASTING |= {"HardSigmoid", "Quant", "IntQuant", "BipolarQuant", "FloatQuant", "Trunc"}
_BY_IMAGE = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}
_BY_IMAGE |= {"BatchNormalization", "MultiThreshold"}
_ALONG_AXIS = {"Softmax": -1, "ArgMax": 0, "ArgMin": 0, "TopK": -1, "QuantizeLinear": 1, "DequantizeLinear": 1}
_RESHAPES = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}


def run_stacked(node: SourceNode, inputs: Sequence[Array | None], stacked: Sequence[bool], run: Run) -> list[Array]:
    """The results, with the runs along a first axis, as the inputs that are `stacked` have them."""
    stacks = [x for x, flag in zip(inputs, stacked) if flag and x is not None]
    shared = [x for x, flag in zip(inputs, stacked) if not flag and x is not None]
    count, first = len(stacks[0]), stacks[0]

    def taken(pick: Callable[[Array], Array]) -> list[Array]:
        return run([pick(x) if flag and x is not None else x for x, flag in zip(inputs, stacked)])

    if count == 1:
        return [y[None] for y in taken(lambda x: x[0])]
    only_first = stacked[0] and len(stacks) == 1 and node.op not in USER_OPS
    if node.op in _BROADCASTING - USER_OPS.keys():
        rank = max([x.ndim - 1 for x in stacks] + [x.ndim for x in shared])
        return taken(lambda x: x.reshape(count, *[1] * (rank + 1 - x.ndim), *x.shape[1:]))
    if only_first and node.op in _RESHAPES:
        return [first.reshape(count, *taken(lambda x: x[0])[0].shape)]
    if only_first and node.op == "Transpose":
        return [first.transpose(0, *(1 + axis % (first.ndim - 1) for axis in _order(node, first.ndim - 1)))]
    if node.op == "MatMul" and len(stacks) == 2 and first.ndim == stacks[1].ndim > 2 and node.op not in USER_OPS:
        return run(inputs)
    if only_first and first.ndim > 2 and _keeps_rows_apart(node, first.ndim - 1, shared):
        return [y.reshape(count, -1, *y.shape[1:]) for y in taken(lambda x: x.reshape(-1, *x.shape[2:]))]
    return [np.stack(results) for results in zip(*(taken(lambda x, at=at: x[at]) for at in range(count)))]  # type: ignore[misc]


def _order(node: SourceNode, rank: int) -> Sequence[int]:
    return node.attributes.get("perm") or range(rank)[::-1]


def _keeps_rows_apart(node: SourceNode, rank: int, constants: Sequence[Array]) -> bool:
    """Whether more rows on axis 0 of the first input just give more rows of the result."""
    if node.op in _ALONG_AXIS:
        return node.attributes.get("axis", _ALONG_AXIS[node.op]) % rank > 0
    if node.op in ("LayerNormalization", "RMSNormalization"):
        return node.attributes.get("axis", -1) % rank > 0 and all(c.ndim < rank for c in constants)
    if node.op.startswith("Reduce"):
        axes = np.ravel(constants[0] if constants else node.attributes.get("axes", 0))
        return bool(axes.size and (axes % rank).all())
    if node.op == "MatMul":
        return constants[0].ndim == 2
    if node.op == "Gemm":
        return not node.attributes.get("transA") and all(c.ndim < 2 or len(c) == 1 for c in constants[1:])
    return node.op in _BY_IMAGE and len(node.outputs) == 1
