"""Works out shapes and constants node by node, and puts the branch that an `If` on a constant takes in its place."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.importer import NodeConverter
from hls4ml_q.frontend.plugins import load_plugins
from hls4ml_q.frontend.registry import Constant, Unsupported
from hls4ml_q.frontend.stand_ins import stand_in, stand_ins
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.source import Branch, SourceGraph, SourceNode


def resolve_branches(source: SourceGraph) -> SourceGraph:
    return Walk(source).run() if any(node.op == "If" for node in source.nodes) else source


class Walk:
    """Nodes that cannot be converted are passed over: the importer reports them."""

    def __init__(self, source: SourceGraph) -> None:
        load_plugins(source.nodes)
        self.source, self._constants, self._converter = source, dict(source.constants), NodeConverter(source.opset)
        self.values: dict[str, Op | Constant] = {name: Constant(value) for name, value in source.constants.items()}
        self.values |= {port.tensor: stand_in(port.name, port.tensor, port.shape) for port in source.inputs}

    def run(self) -> SourceGraph:
        nodes, waiting = [], list(reversed(self.source.nodes))
        while waiting:
            node = waiting.pop()
            if branch := self._branch_taken(node):
                waiting += reversed(self._inlined(node, branch))
                continue
            if all(tensor in self.values for tensor in node.inputs if tensor):
                self._convert(node := self.adapt(node))
            nodes.append(node)
        return replace(self.source, nodes=tuple(nodes), constants=self._constants)

    def adapt(self, node: SourceNode) -> SourceNode:
        """The node to convert in the place of this one, whose inputs are all known."""
        return node

    def operands(self, node: SourceNode) -> list[Op | Constant | None]:
        return [self.values.get(tensor) for tensor in node.inputs]

    def add_constant(self, name: str, value: np.ndarray) -> None:
        self._constants[name], self.values[name] = value, Constant(value)

    def _convert(self, node: SourceNode) -> None:
        try:
            results = self._converter(node, self.operands(node))
        except Unsupported:
            self.values.update(stand_ins(node, self.values, self.source.opset))
        else:
            for tensor, result in zip(node.outputs, results):
                if tensor:
                    self.values[tensor] = (
                        stand_in(node.name, tensor, result.shape) if isinstance(result, Op) else result
                    )

    def _branch_taken(self, node: SourceNode) -> Branch | None:
        if node.op != "If" or not isinstance(condition := next(iter(self.operands(node)), None), Constant):
            return None
        branch = node.attributes.get("then_branch" if condition.value.all() else "else_branch")
        if condition.value.size != 1 or not isinstance(branch, Branch) or len(branch.outputs) != len(node.outputs):
            raise ModelError(f"node {node.name!r} (If) has a damaged condition or branch. Export the model again.")
        return branch

    def _inlined(self, node: SourceNode, branch: Branch) -> list[SourceNode]:
        for name, value in branch.constants.items():
            self.add_constant(name, value)
        results = zip(branch.outputs, node.outputs, branch.output_names)
        return [
            *branch.nodes,
            *(SourceNode(name, "Identity", (inner,), (outer,), {}) for inner, outer, name in results),
        ]
