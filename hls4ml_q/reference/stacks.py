"""Runs a node on a stack of independent runs of the file, in one call where the op plainly allows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from hls4ml_q.ir.source import SourceNode
from hls4ml_q.reference.call import USER_OPS, Array
from hls4ml_q.reference.elementwise import BINARY, ROUNDINGS, UNARY, VARIADIC

Run = Callable[[Sequence[Array | None]], list[Array]]

_BROADCASTING = {*UNARY, *BINARY, *VARIADIC, *ROUNDINGS, "Where", "Cast", "Clip", "LeakyRelu", "PRelu", "Elu", "Gelu"}
_BROADCASTING |= {"HardSigmoid", "Quant", "IntQuant", "BipolarQuant", "FloatQuant", "Trunc"}
_BY_IMAGE = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"}
_BY_IMAGE |= {"BatchNormalization", "MultiThreshold", "TreeEnsembleRegressor"}
_ALONG_AXIS = {"Softmax": -1, "ArgMax": 0, "ArgMin": 0, "TopK": -1, "QuantizeLinear": 1, "DequantizeLinear": 1}
_RESHAPES = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}


@dataclass(frozen=True)
class _Call:
    """A node's inputs, of which those that are `stacked` have the runs along a first axis."""

    inputs: Sequence[Array | None]
    stacked: Sequence[bool]
    run: Run

    @property
    def stacks(self) -> list[Array]:
        return [x for x, flag in zip(self.inputs, self.stacked) if flag and x is not None]

    @property
    def shared(self) -> list[Array]:
        return [x for x, flag in zip(self.inputs, self.stacked) if not flag and x is not None]

    def on(self, pick: Callable[[Array], Array]) -> list[Array]:
        """The results, with what `pick` makes of each stack."""
        return self.run([pick(x) if flag and x is not None else x for x, flag in zip(self.inputs, self.stacked)])


def run_stacked(node: SourceNode, inputs: Sequence[Array | None], stacked: Sequence[bool], run: Run) -> list[Array]:
    """The results, with the runs along a first axis, as the inputs that are `stacked` have them."""
    call = _Call(inputs, stacked, run)
    if (count := len(call.stacks[0])) == 1:
        return [y[None] for y in call.on(itemgetter(0))]
    if node.op not in USER_OPS and (results := _in_one_call(node, call, count)) is not None:
        return results
    one_by_one = [call.on(itemgetter(place)) for place in range(count)]
    return [np.stack(results) for results in zip(*one_by_one)]


def _in_one_call(node: SourceNode, call: _Call, count: int) -> list[Array] | None:
    stacks = call.stacks
    if node.op in _BROADCASTING:
        rank = max([x.ndim - 1 for x in stacks] + [x.ndim for x in call.shared])
        return call.on(lambda x: np.expand_dims(x, tuple(range(1, rank + 2 - x.ndim))))
    if node.op == "MatMul" and len(stacks) == 2 and stacks[0].ndim == stacks[1].ndim > 2:
        return call.run(call.inputs)
    if call.stacked[0] and len(stacks) == 1:
        return _on_first_input(node, call, count)
    return None


def _on_first_input(node: SourceNode, call: _Call, count: int) -> list[Array] | None:
    """Where only that input is a stack."""
    (stack,) = call.stacks
    rank = stack.ndim - 1
    if node.op in _RESHAPES:
        return [stack.reshape(count, *call.on(itemgetter(0))[0].shape)]
    if node.op == "Transpose":
        return [stack.transpose(0, *(1 + axis % rank for axis in _order(node, rank)))]
    if rank > 1 and _keeps_rows_apart(node, rank, call.shared):
        as_more_rows = call.on(lambda x: x.reshape(-1, *x.shape[2:]))
        return [y.reshape(count, -1, *y.shape[1:]) for y in as_more_rows]
    return None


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
