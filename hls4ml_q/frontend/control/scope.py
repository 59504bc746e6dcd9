"""What is known of a graph's tensors while its control flow is being replaced."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.composites import Definition
from hls4ml_q.frontend.importer import NodeConverter, import_graph
from hls4ml_q.frontend.loading import MAX_NODES
from hls4ml_q.frontend.registry import Constant
from hls4ml_q.frontend.stand_ins import stand_in
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Shape
from hls4ml_q.ir.source import Body, SourceGraph, SourceNode


@dataclass(frozen=True)
class TensorList:
    """An ONNX sequence, whose length is known at conversion."""

    items: tuple[str, ...]
    stacked: str = ""  # a tensor that holds all items along its first axis, if there is one already


def refusal(node: SourceNode, reason: str) -> ModelError:
    return ModelError(f"node {node.name!r} ({node.op}): {reason}.")


def renamed(node: SourceNode, names: Mapping[str, str]) -> SourceNode:
    inputs, outputs = (tuple(names.get(tensor, tensor) for tensor in side) for side in (node.inputs, node.outputs))
    return replace(node, inputs=inputs, outputs=outputs)


class Scope(ABC):
    def __init__(self, source: SourceGraph) -> None:
        self.source, self.converter = source, NodeConverter(source.opset)
        self.names = Names(each.name for each in (*source.inputs, *source.nodes))  # type: ignore[attr-defined]
        self.values: dict[str, Op | Constant] = {name: Constant(value) for name, value in source.constants.items()}
        self.values |= {port.tensor: stand_in(port.name, port.tensor, port.shape) for port in source.inputs}
        self.lists: dict[str, TensorList] = {}
        self.read = set(source.outputs)  # the tensors that something needs
        self.nodes: list[SourceNode] = []  # the result, so far
        self.single_steps = list(source.single_steps)
        self._constants = dict(source.constants)
        self._copied_nodes = 0

    @abstractmethod
    def visit(self, node: SourceNode) -> None:
        """Adds the node, or those that stand for it."""

    @abstractmethod
    def accepts(self, node: SourceNode) -> bool:
        """Adds the node only if it can be converted."""

    @abstractmethod
    def without_control_flow(self, graph: SourceGraph) -> SourceGraph:
        """Another graph, such as a loop's body, with its control flow and its Shape nodes replaced."""

    def visit_all(self, nodes: Sequence[SourceNode]) -> None:
        self.read.update(tensor for node in nodes for tensor in node.inputs)
        for node in nodes:
            self.visit(node)

    def shape(self, tensor: str) -> Shape:
        """In the file as saved."""
        value = self.values[tensor]
        return value.shape if isinstance(value, Op) else value.value.shape

    def constant(self, tensor: str) -> np.ndarray | None:
        value = self.values.get(tensor)
        return value.value if isinstance(value, Constant) else None

    def unused_name(self, name: str) -> str:
        """For a new tensor. A file that `quantize` wrote has the names that were made when its original was read."""
        while name in self.read or name in self.values or any(name in node.outputs for node in self.source.nodes):
            name += "'"
        return name

    def add_constant(self, name: str, value: np.ndarray) -> str:
        self._constants[name], self.values[name] = value, Constant(value)
        return name

    def require(self, node: SourceNode, tensors: Iterable[str]) -> None:
        """A tensor is unknown only behind a node that cannot be converted, and the importer knows why."""
        for tensor in tensors:
            if tensor and tensor not in self.values and tensor not in self.lists:
                import_graph(replace(self.source, nodes=tuple(self.nodes), constants=self._constants, outputs=()))
                raise refusal(node, f"the shape of its input {tensor!r} is unknown. Export the model again")

    def definition(self, node: SourceNode) -> Definition:
        """Collects helper nodes in the name of this one. `take` adds them."""
        return Definition(node, {}, self.names)

    def take_constants(self, own: Definition) -> None:
        for name, value in own.constants.items():
            self.add_constant(name, value)
        own.constants.clear()

    def take(self, own: Definition) -> None:
        self.take_constants(own)
        nodes, own.nodes = own.nodes, []
        self.visit_all(nodes)

    def bind(self, node: SourceNode, tensor: str, output: str) -> None:
        """Makes a tensor or a sequence the value of one of the node's outputs."""
        if tensor in self.lists:
            self.lists[output] = self.lists[tensor]
        elif output in self.read and output:
            self.visit(SourceNode(self.names.unique(f"{node.name}_result"), "Identity", (tensor,), (output,), {}))

    def copy(self, node: SourceNode, body: Body, arguments: Sequence[str]) -> tuple[list[SourceNode], list[str]]:
        """The nodes of a body of `node` under new names, and the tensors that are its outputs."""
        if len(arguments) != len(body.inputs):
            raise refusal(node, "its body has the wrong number of inputs. Export the model again")
        self._copied_nodes += len(body.nodes)
        if self._copied_nodes > MAX_NODES:
            raise refusal(node, f"unrolled, the model has more than {MAX_NODES:,} nodes. Use fewer steps")
        prefix = self.names.unique(f"{node.name}_body")
        names = dict(zip(body.inputs, arguments))
        names |= {name: self.add_constant(f"{prefix}:{name}", value) for name, value in body.constants.items()}
        nodes = []
        for inner in body.nodes:
            name = self.names.unique(inner.name)
            names |= {tensor: f"{name}:{place}" for place, tensor in enumerate(inner.outputs) if tensor}
            nodes.append(replace(renamed(inner, names), name=name))
        return nodes, [names.get(tensor, tensor) for tensor in body.outputs]

    def inline(self, node: SourceNode, body: Body, arguments: Sequence[str]) -> list[str]:
        """Adds a copy of a body, and gives its outputs."""
        nodes, outputs = self.copy(node, body, arguments)
        self.read.update(outputs)
        self.visit_all(nodes)
        return outputs


def body_of(node: SourceNode, attribute: str) -> Body:
    if not isinstance(body := node.attributes.get(attribute), Body):
        raise refusal(node, f"it lacks the graph {attribute!r}. Export the model again")
    return body


def scalar(own: Definition, tensor: str, role: str) -> str:
    """A tensor of one element, without its axes."""
    return own.add("Reshape", tensor, np.zeros(0, np.int64), role=role)


def moved_axis(own: Definition, tensor: str, rank: int, source: int, destination: int) -> str:
    order = list(range(rank))
    order.insert(destination % rank, order.pop(source))
    return own.add("Transpose", tensor, role="order", perm=order)
