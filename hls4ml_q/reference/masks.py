"""Tells masked values from real ones: they are those that follow when the model's masks are made deeper."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hls4ml_q.ir.source import SourceGraph, SourceNode
from hls4ml_q.reference.call import Array, is_float
from hls4ml_q.reference.graph import Reference

MASK_DEPTH = 9984  # 10,000, as bfloat16 rounds it
MARGIN = 20  # a masked value must stay this far below the others
_BOTTOMLESS = -1e30  # minus infinity or the lowest float, even after some scaling
_SHALLOWEST = -100  # of a masked value, after some scaling
_SUMS = ("Add", "Sub", "Sum")
_NEVER_MASKING = ("MatMul", "Gemm", "Conv", "ConvTranspose", "Div", "BatchNormalization")
# Their results hold no masked values.
_ABSORBING = {"Softmax", "Sigmoid", "Exp", "Relu", "Tanh", "Attention", "ReduceLogSumExp", "Shape", "Size"}
_ABSORBING |= {"ReduceMax", "MaxPool", "GlobalMaxPool", "ArgMax", "TopK"}
_ABSORBING |= {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsInf", "IsNaN"}


class Masks:
    """A mask is a constant of -10,000 or less that a Where, a Pad, a sum or a product with flags puts into a tensor."""

    def __init__(self, graph: SourceGraph) -> None:
        self._graph = graph
        readers = defaultdict(list)
        for node in graph.nodes:
            for tensor in node.inputs:
                readers[tensor].append(node)
        self._constants = {
            name: readers[name]
            for name, value in graph.constants.items()
            if readers[name] and all(_masks(node, value) for node in readers[name])
        }
        self._fills = {node for node in graph.nodes if _masks(node, np.asarray(node.attributes.get("value", 0)))}

    def __bool__(self) -> bool:
        return bool(self._constants or self._fills)

    def find(
        self, stacks: Sequence[Array], tensors: Mapping[str, Array], given: Mapping[str, Array] | None = None
    ) -> dict[str, Array]:
        """Which values of `tensors` are masked. They are what `Reference.stream` gives for `stacks` and `given`."""
        masked = {name: x <= _BOTTOMLESS for name, x in tensors.items()}
        doubtful = [name for name, x in tensors.items() if ((x < _SHALLOWEST) & ~masked[name]).any()]
        if not (self and doubtful):
            return masked
        deeper = self._run_deeper(stacks, doubtful, given)
        for name in doubtful:
            x = tensors[name]
            masked[name] |= (x < _SHALLOWEST) & (deeper[name].reshape(x.shape) < x + _SHALLOWEST / 2)
        return masked

    def carriers(self, stacks: Sequence[Array]) -> set[str]:
        """The tensors that may hold masked values, for any data. `stacks` tell masks from large gains."""
        if self._factors():
            self._run_deeper(stacks, [], None)
        tensors = set(self._constants)
        for node in self._graph.nodes:
            if node in self._fills or (node.op not in _ABSORBING and tensors.intersection(node.inputs)):
                tensors.update(filter(None, node.outputs))
        return tensors

    def _run_deeper(
        self, stacks: Sequence[Array], keep: Sequence[str], given: Mapping[str, Array] | None
    ) -> dict[str, Array]:
        factors = self._factors()
        deeper = dict(self._deeper.stream(stacks, [*keep, *factors], given=given))
        if gains := {name for flags, name in factors.items() if not np.isin(deeper[flags], (-1, 0, 1)).all()}:
            self._constants = {name: nodes for name, nodes in self._constants.items() if name not in gains}
            del self._deeper
            return self._run_deeper(stacks, keep, given)
        return deeper

    def suspected(self, x: Array) -> Array:
        """A quick guess, for a tensor inside the model."""
        return x <= (-MASK_DEPTH / 2 if self else _BOTTOMLESS)

    def _factors(self) -> dict[str, str]:
        """The tensors that a constant multiplies. It is a mask only if they are flags."""
        products = [(node, name) for name, nodes in self._constants.items() for node in nodes if node.op == "Mul"]
        return {other: name for node, name in products for other in node.inputs if other != name}

    @cached_property
    def _deeper(self) -> Reference:
        graph = self._graph
        constants = {name: graph.constants[name].astype(np.float64) * 2 for name in self._constants}
        nodes = tuple(_with_double_fill(node) if node in self._fills else node for node in graph.nodes)
        return Reference(replace(graph, nodes=nodes, constants=graph.constants | constants))


def _masks(node: SourceNode, value: Array) -> bool:
    if node.op in _NEVER_MASKING or not is_float(value) or not value.size:
        return False
    lowest = float(value.min())
    if node.op == "Mul":
        return abs(lowest) >= MASK_DEPTH and bool((value == lowest).all())
    if lowest > -MASK_DEPTH:
        return False
    hides = value == lowest
    if node.op in _SUMS:  # added to every value, it is an offset
        return bool((hides | (value == 0)).all() and not hides.all())
    return bool((hides | (value == 0)).all())


def _with_double_fill(node: SourceNode) -> SourceNode:
    value = node.attributes["value"]
    doubled = value.astype(np.float64) * 2 if isinstance(value, np.ndarray) else value * 2
    return replace(node, attributes={**node.attributes, "value": doubled})


def stays_masked(ours: Array, theirs: Array, masked: Array) -> Array:
    """Where `ours` is far below all real values of its sample, or at least as low as `theirs` nearly is."""
    axes = tuple(range(1, theirs.ndim))
    lowest = np.min(theirs, axes, where=~masked, initial=np.inf, keepdims=True)
    ceiling = np.where(np.isfinite(lowest), lowest, 0) - MARGIN
    return masked & (ours <= np.maximum(ceiling, theirs * 0.99))
