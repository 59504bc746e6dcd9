"""Finds the norms and gates that an exporter spelled out in several nodes. Each is one function, and no quantizer
goes inside it: the compiler builds it whole, and a square or a variance would need twice the bits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.frontend.registry import has_trait
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.source import SourceNode

_MOST_NODES = 12
_SUMS = ("ReduceMean", "ReduceSum", "ReduceSumSquare", "ReduceL2")


@dataclass(frozen=True)
class Function:
    argument: str  # a tensor
    nodes: tuple[SourceNode, ...]  # from the last to the first
    is_norm: bool = False


def spelled_functions(
    nodes: Sequence[SourceNode], constants: Mapping[str, np.ndarray], outputs: Sequence[str]
) -> Iterator[Function]:
    """`nodes` are those that vary, in execution order."""
    graph = _Graph(nodes, constants, outputs)
    for node in nodes:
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
            return Function(centring.argument, (*norm.nodes, *centring.nodes), is_norm=True)
        return replace(norm, is_norm=True)

    def takes_a_root(self, node: SourceNode) -> bool:
        exponent = self._constants.get(node.inputs[1]) if node.op == "Pow" else None
        return node.op in ("Sqrt", "ReduceL2") or (exponent is not None and bool((np.abs(exponent) == 0.5).all()))

    def is_uniform_step(self, node: SourceNode) -> bool:
        """The same function of every element of one tensor."""
        parameters = [self._constants[tensor] for tensor in node.inputs if tensor in self._constants]
        is_elementwise = has_trait(node, Trait.POINTWISE) and len(self._operands(node)) == 1
        return is_elementwise and all(parameter.size == 1 for parameter in parameters)
