"""Builds the quantized graph that a plan asks for, layer by layer, on what the layers before it really give."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hls4ml_q.frontend.order import execution_order
from hls4ml_q.ir.source import QONNX_DOMAINS, SourceGraph, SourceNode
from hls4ml_q.quantization.matrices import Matrix
from hls4ml_q.quantization.network import Network, Values
from hls4ml_q.quantization.roles import freedom_of
from hls4ml_q.quantization.rounding import (
    Grid,
    Inputs,
    Scales,
    activation_grid,
    sampled,
    state_precision,
    weight_grid,
    with_state_error,
)


class Choice(NamedTuple):
    bits: int
    pruned: float = 0  # of weights: the share that is set to zero


@dataclass(frozen=True)
class Plan:
    scales: Scales
    choices: Mapping[str, Choice]  # by the name of an activation, of weights or of a state

    @classmethod
    def uniform(cls, network: Network, scales: Scales, weights: Choice, activations: int) -> Plan:
        choices = dict.fromkeys(network.matrices, weights) | dict.fromkeys(network.other_weights, Choice(weights.bits))
        return cls(scales, choices | dict.fromkeys([*network.activations, *network.states], Choice(activations)))

    def as_data(self) -> dict[str, Any]:
        return {"Scales": self.scales.value, "Choices": {name: list(own) for name, own in sorted(self.choices.items())}}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Plan:
        return cls(Scales(data["Scales"]), {name: Choice(*own) for name, own in data["Choices"].items()})


def plain_grid(weights: np.ndarray, bits: int) -> Grid:
    """For weights that are no `Matrix`."""
    grid = weight_grid(sampled(weights).reshape(1, 1, -1), 1, bits, Scales.ONE_SHIFT)
    return replace(grid, scale=grid.scale.reshape(()))


class Quantized:
    """`graph` is the plan's. `distortion` is that of its scores on the samples that it was fitted to."""

    def __init__(self, network: Network, plan: Plan, inputs: Values) -> None:
        self._network, self._plan = network, plan
        self._nodes: list[SourceNode] = []
        self._constants: dict[str, np.ndarray] = {}  # the new ones
        self._folded: dict[str, np.ndarray] = {}  # those, and the quantized weights
        self.zeros: dict[str, float] = {}  # their share among each tensor of weights
        self.states: dict[str, str] = {}  # their precisions, by recurrent node
        exact, ours = dict(inputs), dict(inputs)
        for node in network.in_order(exact, ours):
            for part in self._quantized(node, exact, ours):
                self._nodes.append(part)
                ours |= network.step(part, ours, self._folded)
            if f"{node.name}_state" in network.states:
                ours |= self._with_state(node, ours)
            exact |= network.float_step(node, exact)
        self.distortion = network.distortion(*([run[tensor] for tensor in network.scores] for run in (ours, exact)))

    @property
    def graph(self) -> SourceGraph:
        source = self._network.source
        made = [node for node in source.nodes if not source.varies(node)]
        folded = {tensor for node in made for tensor in node.outputs}
        own = {name: x for name, x in self._network.constants.items() if name not in folded}
        constants = own | source.constants | self._constants
        nodes = execution_order([*made, *self._nodes], {*constants, *(p.tensor for p in source.inputs)}, source.outputs)
        used = {tensor for node in nodes for tensor in node.inputs}
        return replace(source, nodes=nodes, constants={k: x for k, x in constants.items() if k in used}, batch=None)

    def _quantized(self, node: SourceNode, exact: Values, ours: Values) -> list[SourceNode]:
        network, plan = self._network, self._plan
        if node.name in network.activations:
            x, freedom = ours[node.inputs[0]], freedom_of(network, node, plan.scales)
            grid = activation_grid(sampled(x), x.size, plan.choices[node.name].bits, freedom)
            return [self._quant(node.name, node.inputs[0], node.outputs[0], grid)]
        if matrix := network.matrices.get(node.name):
            return self._matrix(matrix, exact[node.inputs[0]], ours[node.inputs[0]])
        inputs = list(node.inputs)
        for name, (reader, place) in network.other_weights.items():
            if reader == node.name:
                grid = plain_grid(weights := network.constants[inputs[place]], plan.choices[name].bits)
                inputs[place] = self._weights(name, weights, grid)
        return [replace(node, inputs=tuple(inputs))]

    def _with_state(self, node: SourceNode, ours: Values) -> Values:
        results = {tensor: ours[tensor] for tensor in node.outputs if tensor}
        precision = state_precision(list(results.values()), self._plan.choices[f"{node.name}_state"].bits)
        self.states[node.name] = str(precision)
        return {tensor: with_state_error(x, precision) for tensor, x in results.items()}

    def _matrix(self, matrix: Matrix, exact: np.ndarray, ours: np.ndarray) -> list[SourceNode]:
        name = matrix.node.name
        choice, inputs = self._plan.choices[name], Inputs(matrix.rows(ours))
        wanted = matrix.rows(exact) @ matrix.weights.swapaxes(1, 2)
        weights = inputs.refitted(matrix.weights, wanted)
        grid = weight_grid(weights, inputs.importance, choice.bits, self._plan.scales)
        weights = inputs.rounded(weights, grid, choice.pruned)
        bias = matrix.bias + wanted.mean(1) - (inputs.mean * weights).sum(-1)  # the mean error is corrected
        scale = matrix.as_stored(grid.scale) if grid.scale.size > 1 else grid.scale.reshape(())
        stored = self._weights(name, matrix.as_stored(weights), replace(grid, scale=scale))
        return matrix.rewritten(stored, self._constant(f"{name}_own_bias", bias.ravel()))

    def _weights(self, owner: str, values: np.ndarray, grid: Grid) -> str:
        name = f"{owner}_weight_quant"
        self._nodes.append(self._quant(name, self._constant(f"{name}:float", values), f"{name}:result", grid))
        quantized = self._folded[f"{name}:result"] = grid.nearest(values).astype(np.float32)
        self.zeros[owner] = float(np.mean(quantized == 0))
        return f"{name}:result"

    def _constant(self, name: str, value: np.ndarray | float) -> str:
        self._constants[name] = self._folded[name] = np.asarray(value, np.float32)
        return name

    def _quant(self, name: str, x: str, result: str, grid: Grid) -> SourceNode:
        parameters = {"scale": grid.scale, "zero": grid.zero, "bits": grid.bits}
        inputs = [self._constant(f"{name}:{key}", value) for key, value in parameters.items()]  # type: ignore[arg-type]
        attributes = {"signed": int(grid.signed), "narrow": int(grid.narrow), "rounding_mode": "ROUND"}
        return SourceNode(name, "Quant", (x, *inputs), (result,), attributes, QONNX_DOMAINS[0])
