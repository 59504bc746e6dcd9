"""Evaluate a whole source graph."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from hls4ml_q.errors import DataError, ModelError
from hls4ml_q.ir.source import CONTINUOUS_DOMAIN, SourceGraph, SourceNode
from hls4ml_q.reference.call import TIE_WIDTH, Array, as_float
from hls4ml_q.reference.loops import RunBody, run_loop
from hls4ml_q.reference.node import run_node
from hls4ml_q.reference.signals import run_in_turn
from hls4ml_q.reference.stacks import run_stacked


class Reference:
    """The graph's function: as in exact arithmetic with float64, and as in an ordinary executor with float32."""

    def __init__(self, graph: SourceGraph, dtype: DTypeLike = np.float64) -> None:
        self.graph = graph
        self.dtype = np.dtype(dtype)
        self._constant_nodes: list[SourceNode] = []
        self._nodes: list[SourceNode] = []
        known = set(graph.constants)
        for node in graph.nodes:
            if all(name in known for name in node.inputs if name):
                known.update(node.outputs)
                self._constant_nodes.append(node)
            else:
                self._nodes.append(node)
        self._constants = self._fold(known & {*graph.outputs, *(name for n in self._nodes for name in n.inputs)})

    def run(
        self, inputs: Sequence[Array], keep: Collection[str] = (), tie_width: float = TIE_WIDTH
    ) -> dict[str, Array]:
        """The graph's outputs and the `keep` tensors, by name, for one sample."""
        if len(inputs) != len(self.graph.inputs):
            raise DataError(f"the model takes {len(self.graph.inputs)} inputs, but got {len(inputs)}.")
        for port, x in zip(self.graph.inputs, inputs):
            if np.shape(x) != port.shape:
                raise DataError(f"one sample of input {port.name!r} has shape {port.shape}, but got {np.shape(x)}.")
        return {name: stack[0] for name, stack in self.stream([np.asarray(x)[None] for x in inputs], keep, tie_width)}

    def stream(
        self,
        stacks: Sequence[Array],
        keep: Collection[str] = (),
        tie_width: float = TIE_WIDTH,
        given: Mapping[str, Array] | None = None,
    ) -> Iterator[tuple[str, Array]]:
        """As `run`, for independent runs along a first axis. It gives each tensor as it is made, and holds none.

        The tensors that are `given` stand in for those that the graph computes.
        """
        wanted, count, given = dict.fromkeys([*self.graph.outputs, *keep]), len(stacks[0]), given or {}
        ports = zip(self.graph.inputs, stacks)
        values = {port.tensor: given.get(port.tensor, _as_input(x, port.dtype, self.dtype)) for port, x in ports}
        yield from ((name, x) for name, x in values.items() if name in wanted)
        stacked = set(values)
        values |= self._constants
        for name, x in self._evaluate(self._nodes, values, stacked, tie_width):
            if name in given:
                x = values[name] = given[name].reshape(x.shape).astype(x.dtype)
            if name in wanted:
                yield name, x
        for name, x in self._fold(wanted.keys() - stacked).items():
            yield name, np.broadcast_to(x, (count, *x.shape))

    def is_constant(self, operand: str) -> bool:
        """Of a tensor that a node with a varying input reads."""
        return operand in self._constants

    def constant(self, operand: str) -> Array:
        return self._constants[operand]

    def apply(self, node: SourceNode, stacks: Mapping[str, Array]) -> list[Array]:
        """One node's outputs, from stacks of all its operands that are not constant."""
        results = self._evaluate([node], {**self._constants, **stacks}, set(stacks), TIE_WIDTH)
        return [x for _, x in results]

    def _fold(self, wanted: Collection[str]) -> dict[str, Array]:
        values = dict(self.graph.constants)
        found = {name: values[name] for name in wanted if name in values}
        if len(found) < len(wanted):
            results = self._evaluate(self._constant_nodes, values, set(), TIE_WIDTH)
            found |= {name: x for name, x in results if name in wanted}
        if unknown := [name for name in wanted if name and name not in found]:
            raise ModelError(f"the model has no tensor named {unknown[0]!r}.")
        return {name: as_float(found[name], self.dtype) for name in wanted if name}

    def _results(
        self, node: SourceNode, values: Mapping[str, Array], stacked: list[bool], tie_width: float
    ) -> Sequence[Array]:
        inputs = [values[name] if name else None for name in node.inputs]
        # Arithmetic on shapes has to wait for a sample, but must round as that on constants does.
        constant = not self.graph.varies(node)
        continues = node.domain == CONTINUOUS_DOMAIN
        plain = replace(node, domain="", outputs=("y", "h", "c")) if continues else node
        run = partial(run_node, plain, opset=self.graph.opset, constant=constant, dtype=self.dtype, tie_width=tie_width)
        if not any(stacked):
            return run(inputs)
        if node.step:
            return run_reused_body(node, inputs, stacked, self.graph.opset, self.dtype, tie_width)
        return (run_in_turn if continues else run_stacked)(node, inputs, stacked, run)

    def _evaluate(
        self, nodes: list[SourceNode], values: dict[str, Array], stacked: set[str], tie_width: float
    ) -> Iterator[tuple[str, Array]]:
        """Runs the nodes on `values`, gives each result, and drops it after its last use."""
        last_use = {name: node for node in nodes for name in (*node.inputs, *node.outputs)}
        for node in nodes:
            if missing := [name for name in node.inputs if name and name not in values]:
                raise ModelError(f"node {node.name!r} ({node.op}) reads {missing[0]!r}, which nothing before it makes.")
            flags = [name in stacked for name in node.inputs]
            values.update(zip(node.outputs, self._results(node, values, flags, tie_width)))
            if any(flags):
                stacked.update(filter(None, node.outputs))
            yield from ((name, values[name]) for name in node.outputs if name in values)
            for name in (*node.inputs, *node.outputs):
                if last_use[name] is node:
                    values.pop(name, None)


def run_reused_body(
    node: SourceNode,
    inputs: Sequence[Array | None],
    stacked: Sequence[bool],
    opset: int,
    dtype: DTypeLike,
    tie_width: float = TIE_WIDTH,
) -> list[Array]:
    """As `run_stacked`, for a loop that is still one node."""

    def prepare(body: SourceGraph) -> RunBody:
        return partial(Reference(body, dtype).stream, tie_width=tie_width)

    assert node.step
    return run_loop(node.step, inputs, stacked, opset, prepare, node.domain == CONTINUOUS_DOMAIN)


def _as_input(x: Array, declared: str, floats: np.dtype) -> Array:
    """Integer tensors keep their type. Data that it cannot hold stays as it is, and so shows as a mismatch."""
    if re.fullmatch(r"bool|u?int(8|16|32|64)", declared):
        with np.errstate(invalid="ignore"):
            if ((whole := x.astype(declared)) == x).all():
                return whole
    return x.astype(floats, copy=False)
