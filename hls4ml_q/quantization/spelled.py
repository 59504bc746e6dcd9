"""Finds the norms, gates and rotations that an exporter spelled out in several nodes. Each is one function, and no
quantizer goes inside it: the compiler builds it whole, and a square or a variance would need twice the bits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from hls4ml_q.frontend.registry import has_trait
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.source import SourceNode

_MOST_NODES = 12
_SUMS = ("ReduceMean", "ReduceSum", "ReduceSumSquare", "ReduceL2")


class Kind(Enum):
    GATE = auto()  # an activation such as GELU
    NORM = auto()
    ROTATION = auto()  # of pairs of channels, by rotary positions


@dataclass(frozen=True)
class Function:
    argument: str  # a tensor
    nodes: tuple[SourceNode, ...]  # from the last to the first
    kind: Kind = Kind.GATE


def spelled_functions(
    nodes: Sequence[SourceNode], constants: Mapping[str, np.ndarray], outputs: Sequence[str]
) -> Iterator[Function]:
    """`nodes` are those that vary, in execution order."""
    graph = _Graph(nodes, constants, outputs)
    for node in nodes:
        if rotation := graph.rotation_ending_in(node):
            yield rotation
        if node.op not in ("Mul", "Div") or not (function := graph.ending_in(node)):
            continue
        if any(map(graph.takes_a_root, function.nodes)) and any(each.op in _SUMS for each in function.nodes):
            yield graph.with_centring(function)
        elif node.op == "Mul" and all(map(graph.is_uniform_step, function.nodes[1:])):
            yield function


class _Graph:
    def __init__(
        self, nodes: Sequence[SourceNode], constants: Mapping[str, np.ndarray], outputs: Sequence[str]
    ) -> None:
        self._constants = constants
        self._producers = {tensor: node for node in nodes for tensor in node.outputs}
        self._places = {tensor: place for place, node in enumerate(nodes) for tensor in node.outputs}
        self._readers: dict[str, set[SourceNode | None]] = defaultdict(set, {tensor: {None} for tensor in outputs})
        for node in nodes:
            for tensor in node.inputs:
                self._readers[tensor].add(node)

    def _operands(self, node: SourceNode) -> set[str]:
        return {tensor for tensor in node.inputs if tensor and tensor not in self._constants}

    def ending_in(self, last: SourceNode) -> Function | None:
        """If both its operands come from one tensor, by elementwise ops and sums that nothing else reads."""
        nodes, wanted = [last], self._operands(last)
        while len(wanted) > 1:
            latest = max(wanted, key=lambda tensor: self._places.get(tensor, -1))
            node = self._producers.get(latest)
            if not (node and self._can_be_inside(node) and self._readers[latest] <= {*nodes}) or nodes[_MOST_NODES:]:
                return None
            nodes.append(node)
            wanted = wanted - {latest} | self._operands(node)
        return Function(wanted.pop(), tuple(nodes)) if nodes[1:] else None

    def _can_be_inside(self, node: SourceNode) -> bool:
        return node.op in (*_SUMS, "Expand") or (
            has_trait(node, Trait.POINTWISE) and not has_trait(node, Trait.QUANTIZER)
        )

    def with_centring(self, norm: Function) -> Function:
        """A layer norm first subtracts the mean."""
        before = self._producers.get(norm.argument)
        is_its_own = before and before.op == "Sub" and self._readers[norm.argument] <= {*norm.nodes}
        centring = self.ending_in(before) if before and is_its_own else None
        if centring:
            return Function(centring.argument, (*norm.nodes, *centring.nodes), Kind.NORM)
        return replace(norm, kind=Kind.NORM)

    def rotation_ending_in(self, last: SourceNode) -> Function | None:
        """A sum of two products with constants, whose other factors are rearranged parts of one tensor."""
        terms = [self._producers.get(tensor) for tensor in self._operands(last)]
        products = [node for node in terms if node and node.op == "Mul" and self._is_line(node)]
        if last.op not in ("Add", "Sub") or len(products) != 2:
            return None
        origins = {origin for node in products for tensor in self._operands(node) for origin in self._origins(tensor)}
        return Function(origins.pop(), (last, *products), Kind.ROTATION) if len(origins) == 1 else None

    def _is_line(self, product: SourceNode) -> bool:
        return any(tensor in self._constants for tensor in product.inputs)

    def _origins(self, tensor: str) -> set[str]:
        """The tensors whose values it holds, in any order and with any signs."""
        node = self._producers.get(tensor)
        if not node or not (node.op == "Neg" or has_trait(node, Trait.MOVE | Trait.SELECTION | Trait.JOIN)):
            return {tensor}
        if node.inputs[0] in self._constants and not has_trait(node, Trait.JOIN):  # a table, and its indices
            return {tensor}
        return {origin for operand in self._operands(node) for origin in self._origins(operand)}

    def takes_a_root(self, node: SourceNode) -> bool:
        exponent = self._constants.get(node.inputs[1]) if node.op == "Pow" else None
        return node.op in ("Sqrt", "ReduceL2") or (exponent is not None and bool((np.abs(exponent) == 0.5).all()))

    def is_uniform_step(self, node: SourceNode) -> bool:
        """The same function of every element of one tensor."""
        parameters = [self._constants[tensor] for tensor in node.inputs if tensor in self._constants]
        is_elementwise = has_trait(node, Trait.POINTWISE) and len(self._operands(node)) == 1
        return is_elementwise and all(parameter.size == 1 for parameter in parameters)
