"""Works out shapes and constants node by node, and replaces control flow on the way."""

from __future__ import annotations

from dataclasses import replace

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.control import expand, is_control_flow
from hls4ml_q.frontend.control.scope import Scope, refusal
from hls4ml_q.frontend.order import execution_order
from hls4ml_q.frontend.plugins import load_plugins
from hls4ml_q.frontend.registry import Constant, Unsupported
from hls4ml_q.frontend.stand_ins import stand_in, stand_ins
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.source import SourceGraph, SourceNode, with_bodies


class NotAdaptedError(Exception):
    """Raised by `Walk.adapt` for a node that defeats what the walk is to prove."""


def resolve_control_flow(source: SourceGraph) -> SourceGraph:
    return Walk(source).run() if any(map(is_control_flow, source.nodes)) else source


class Walk(Scope):
    """Nodes that cannot be converted are passed over: the importer reports them."""

    def __init__(self, source: SourceGraph) -> None:
        load_plugins(with_bodies(source.nodes))
        super().__init__(source)

    def run(self) -> SourceGraph:
        self.visit_all(self.source.nodes)
        if sequences := [tensor for tensor in self.source.outputs if tensor in self.lists]:
            raise ModelError(f"the output {sequences[0]!r} is a sequence. Make it a tensor, with ConcatFromSequence.")
        return replace(self.source, nodes=(*self.nodes,), constants=self._constants, single_steps=(*self.single_steps,))

    def adapt(self, node: SourceNode) -> SourceNode:
        """The node to convert in the place of this one, whose inputs are all known."""
        return node

    def operands(self, node: SourceNode) -> list[Op | Constant | None]:
        return [self.values.get(tensor) for tensor in node.inputs]

    def visit(self, node: SourceNode) -> None:
        if is_control_flow(node):
            expand(self, node)
        elif any(tensor in self.lists for tensor in node.inputs):
            if node.op != "Identity":
                raise refusal(node, "it reads a sequence, and takes only tensors. Export the model again")
            self.bind(node, node.inputs[0], node.outputs[0])
        else:
            if all(tensor in self.values for tensor in node.inputs if tensor):
                node = self.adapt(node)
                if not self._converts(node):
                    self.values.update(stand_ins(node, self.values, self.source.opset))
            self.nodes.append(node)

    def accepts(self, node: SourceNode) -> bool:
        try:
            node = self.adapt(node)
        except NotAdaptedError:
            return False
        if accepted := self._converts(node):
            self.nodes.append(node)
        return accepted

    def without_control_flow(self, graph: SourceGraph) -> SourceGraph:
        walk = Walk(graph)
        graph = walk.run()
        nodes, constants = [], dict(graph.constants)
        for node in graph.nodes:
            if node.op in ("Shape", "Size") and (value := walk.constant(node.outputs[0])) is not None:
                constants[node.outputs[0]] = value
            else:
                nodes.append(node)
        given = {*constants, *(port.tensor for port in graph.inputs)}
        return replace(graph, nodes=execution_order(nodes, given, graph.outputs), constants=constants)

    def _converts(self, node: SourceNode) -> bool:
        try:
            results = self.converter(node, self.operands(node))
        except Unsupported:
            return False
        for tensor, result in zip(node.outputs, results):
            if tensor:
                self.values[tensor] = stand_in(node.name, tensor, result.shape) if isinstance(result, Op) else result
        return True
