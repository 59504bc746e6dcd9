"""Judges the approximate part of a design: its outputs, and the model's own discrete ops on the way to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from hls4ml_q.api.verification import saturation
from hls4ml_q.api.verification.blame import Finding, blame, tensor_of
from hls4ml_q.api.verification.discrete import DiscreteOp, FirmwareTensors, discrete_result, scores_at
from hls4ml_q.api.verification.outputs import Deviation, OutputErrors
from hls4ml_q.api.verification.spread import ENOUGH_SAMPLES
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Layer, Output
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.reference import Reference
from hls4ml_q.reference.masks import Masks

Batches = Sequence[np.ndarray]
Codes = Mapping[str, np.ndarray]  # `(N, size)`, by layer

_TIE = 1e-9  # of its spread, an exact operand is off by less than this
_SAMPLES_FOR_SATURATION = 64


def behind_approximations(graph: LayerGraph, followed: Collection[Layer] = ()) -> set[Layer]:
    """The layers that are approximate, or read such a one other than through the `followed` ones."""
    found: set[Layer] = set()
    for layer in graph.layers:
        if layer.approximation or any(source in found and source not in followed for source in layer.inputs):
            found.add(layer)
    return found


class Accuracy:
    """Gathers over `batches`, of which `step` samples are run at a time."""

    def __init__(
        self,
        source: SourceGraph,
        graph: LayerGraph,
        batches: Batches,
        step: int,
        tolerance: float,
        reference: Reference | None = None,
    ) -> None:
        """`reference` is one of `source`, if the caller has it already."""
        self._given_reference = reference
        self._source, self._graph, self._batches, self._step, self._tolerance = source, graph, batches, step, tolerance
        self.masks, self.inexact = Masks(source), behind_approximations(graph)
        self.outputs = {layer: layer.port.tensor for layer in graph.outputs if layer in self.inexact}
        results = {tensor: node for node in source.nodes if (tensor := discrete_result(node))}
        holders = {tensor_of(graph, layer): layer for layer in reversed(graph.layers)}  # the first of each tensor
        followed = {holders[tensor]: tensor for tensor in results if holders.get(tensor) in self.inexact}
        # These are exact once the reference goes on from the firmware's discrete results.
        self.exact_after_those = self.inexact - behind_approximations(graph, followed)
        self.discrete = {
            layer: DiscreteOp(results[tensor], self._reference, self.masks, self._tolerance_of(layer))
            for layer, tensor in followed.items()
        }
        self._rankings = {followed[layer]: op.node for layer, op in self.discrete.items() if op.ranks}
        self._are_few = saturation.are_few(batches)
        self._overall = {layer: self._errors_of(layer) for layer in self.outputs}
        self._local = {layer: self._errors_of(layer) for layer in self.outputs} if self.discrete else self._overall
        self._score_errors: dict[Layer, float] = {}

    @cached_property
    def _reference(self) -> Reference:
        return self._given_reference or Reference(self._source)

    def _tolerance_of(self, layer: Layer) -> float:
        return _TIE if layer in self.exact_after_those else self._tolerance

    def _errors_of(self, layer: Output) -> OutputErrors:
        """The channels are those of the port and of a last Concat. With enough samples, so are the outer axes."""
        shape = layer.port.shape
        rank = max(len(shape), 1)
        axes = {layer.port.order[-1] + 1 if len(shape) > 1 else 1}
        last = next((node for node in self._source.nodes if layer.port.tensor in node.outputs), None)
        if last and last.op == "Concat" and (axis := last.attributes["axis"]) and rank > 1:
            axes.add(min(axis, rank) if axis > 0 else max(axis + rank + 1, 1))
        if not self._are_few:
            axes |= {1, rank}
        return OutputErrors(shape, sorted(axes))

    @property
    def needed(self) -> set[str]:
        """The tensors that `add` takes."""
        outputs = set(self.outputs.values())
        return outputs | {node.inputs[0] for tensor, node in self._rankings.items() if tensor in outputs}

    def add(self, first: int, batches: Batches, codes: Codes, tensors: Mapping[str, np.ndarray]) -> None:
        """`tensors` are the reference's, from the model's inputs."""
        self._add(self._overall, first, batches, codes, tensors, None)
        for layer, tensor in self.outputs.items():
            if node := self._rankings.get(tensor):  # classes that score alike may change places
                scores, ours = tensors[node.inputs[0]], self._decoded(layer, codes)
                with np.errstate(invalid="ignore"):
                    apart = np.abs(scores_at(node, scores, ours) - scores_at(node, scores, tensors[tensor]))
                self._score_errors[layer] = max(self._score_errors.get(layer, 0), float(np.nan_to_num(apart).max()))

    def follow(
        self, first: int, batches: Batches, codes: Codes, keep: Collection[str]
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Runs the reference on from the firmware's discrete results, judges those, and gives the `keep` tensors."""
        probes = self._graph.probes
        ops = {probes[layer.name].tensor or "": (layer, op) for layer, op in self.discrete.items()}
        given = FirmwareTensors({tensor: (probes[layer.name], codes[layer.name]) for tensor, (layer, _) in ops.items()})
        readers = Counter(tensor for op in self.discrete.values() for tensor in op.operands)
        held: dict[str, np.ndarray] = {}
        outputs = {}
        for tensor, x in self._reference.stream(self._stacks(batches), {*keep, *readers, *ops}, given=given):
            if tensor in readers:
                held[tensor] = x
            if tensor in ops:
                op = ops[tensor][1]
                op.add(first, {name: held[name] for name in op.operands}, given[tensor])
                readers.subtract(op.operands)
                held = {name: values for name, values in held.items() if readers[name]}
            if tensor in self.outputs.values():
                outputs[tensor] = x
            if tensor in keep:
                yield tensor, x
        self._add(self._local, first, batches, codes, outputs, given)

    def _add(
        self,
        errors: Mapping[Output, OutputErrors],
        first: int,
        batches: Batches,
        codes: Codes,
        tensors: Mapping[str, np.ndarray],
        given: Mapping[str, np.ndarray] | None,
    ) -> None:
        theirs = {tensor: tensors[tensor].astype(np.float64, copy=False) for tensor in self.outputs.values()}
        masked = self.masks.find(self._stacks(batches), theirs, given)
        for layer, tensor in self.outputs.items():
            errors[layer].add(first, self._decoded(layer, codes), theirs[tensor], masked[tensor])

    def _decoded(self, layer: Layer, codes: Codes) -> np.ndarray:
        return self._graph.probes[layer.name].decode(codes[layer.name])

    def _stacks(self, batches: Batches) -> list[np.ndarray]:
        ports = zip(batches, self._source.inputs)
        return [x.astype(np.float64, copy=False).reshape(-1, *port.shape) for x, port in ports]

    @property
    def max_error(self) -> float:
        return max((self._score_errors.get(layer, each.largest) for layer, each in self._overall.items()), default=0.0)

    def judge(self) -> tuple[float, tuple[Layer, Deviation] | None]:
        """The largest error of an output as a share of its spread, and the first deviation beyond the tolerance."""
        shares, failures = [0.0], []
        for layer in self.outputs:
            # One sample shows no spread, and its value may be mostly an offset.
            if self._failure(layer) or (self._are_few and self._overall[layer].has_constant_channel):
                self._look_for_spreads(layer)
            failure = self._failure(layer)
            failures += [failure] if failure else []
            overall, local = self._overall[layer].worst().share, self._local[layer].worst().share
            shares.append(overall if failure else min(overall, local))
        return max(shares), failures[0] if failures else None

    def _failure(self, output: Output) -> tuple[Layer, Deviation] | None:
        ops = [(layer, op) for layer in topological([output]) if (op := self.discrete.get(layer))]
        is_near = self._overall[output].worst().share <= self._tolerance
        for layer, op in ops:
            # An index that is wrong can be near the right one.
            if op.deviation and (op.ranks or not is_near):
                return layer, op.deviation
        worst = self._local[output].worst()
        return None if is_near or worst.share <= self._tolerance else (output, worst)

    def _look_for_spreads(self, output: Output) -> None:
        """It takes more runs of the reference, so it is done only for an output that needs it."""
        tensor, judges = self.outputs[output], {self._overall[output], self._local[output]}
        if self._are_few:
            batches = saturation.variations(self._source, self._batches, bool(self.masks))
        else:
            batches = [x[: max(min(self._step, _SAMPLES_FOR_SATURATION), ENOUGH_SAMPLES)] for x in self._batches]
        activations = saturation.last_activations(self._source, tensor)
        for first in range(0, len(batches[0]), self._step):
            stacks = self._stacks([x[first : first + self._step] for x in batches])
            if self._are_few:
                values = {tensor: dict(self._reference.stream(stacks))[tensor].astype(np.float64)}
                masked = self.masks.find(stacks, values)[tensor]
                for errors in judges:
                    errors.widen(values[tensor], masked)
            if activations:
                floors = saturation.least_spreads(self._reference, stacks, tensor, activations)
                for errors in judges:
                    errors.raise_floors(floors)

    def blame(self, layer: Layer, deviation: Deviation) -> Finding:
        return blame(self._reference, self._graph, self._batches, layer, deviation, self.discrete)
