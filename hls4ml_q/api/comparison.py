"""Measures how far a design's layers are from the source graph's tensors, and finds the layer at fault."""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Input, Layer, Output, Requantize
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.reference import Reference, SavedReference
from hls4ml_q.reference.call import TIE_WIDTH

Batches = Sequence[np.ndarray]
Codes = Mapping[str, np.ndarray]  # `(N, size)`, by layer
Firmware = Callable[[Batches, list[str]], Codes]
Finding = tuple[str, str]  # a layer's name, and what is wrong there

_TRACED_VALUES = 1 << 23  # in one run of the firmware
_FLOAT64_ERROR = 1e-10  # of a tensor's range: less than a step of 32 bits
_DECODING_ERROR = 1e-13  # of a code times its scale, which an offset may cancel
_FLOAT32_ERROR = 1e-4  # of a tensor's largest value
_TIE_WIDTHS = (TIE_WIDTH, 2.0**-46, 0.0)


@dataclass(frozen=True)
class _Distance:
    """Of one layer from its tensor. Each array has a value for each sample."""

    error: np.ndarray
    low: np.ndarray  # of the tensor
    high: np.ndarray
    ours: np.ndarray  # where they are farthest apart
    theirs: np.ndarray

    @staticmethod
    def between(ours: np.ndarray, theirs: np.ndarray) -> _Distance:
        ours, theirs = ours.reshape(len(ours), -1), theirs.reshape(len(ours), -1).astype(np.float64, copy=False)
        errors = np.nan_to_num(np.abs(ours - theirs), copy=False, nan=np.inf, posinf=np.inf)
        worst = np.arange(len(ours)), errors.argmax(axis=1)
        return _Distance(errors[worst], theirs.min(axis=1), theirs.max(axis=1), ours[worst], theirs[worst])

    @property
    def peak(self) -> np.ndarray:
        return np.maximum(np.abs(self.low), np.abs(self.high))


class Comparison:
    """Gathers over all samples. Without `firmware`, the layer graph stands for it."""

    def __init__(self, source: SourceGraph, graph: LayerGraph, firmware: Firmware | None = None) -> None:
        self._source, self._graph, self._firmware = source, graph, firmware
        self._exact, self._float32 = SavedReference(source), SavedReference(source, np.float32)
        self.inexact: set[Layer] = set()
        for layer in graph.layers:
            if layer.approximation or not self.inexact.isdisjoint(layer.inputs):
                self.inexact.add(layer)
        probes = {layer: graph.probes[layer.name] for layer in graph.layers if layer.name in graph.probes}
        self._tensors = {layer: probe.tensor for layer, probe in probes.items() if probe.tensor}
        self._held, self._noise = {}, {}
        for layer in self._tensors:
            ends = np.array([[layer.type.low], [layer.type.high]], float).repeat(layer.size, axis=1)
            values = probes[layer].decode(ends)
            self._held[layer] = float(values.min()), float(values.max())
            self._noise[layer] = 2 * float(np.abs(probes[layer].decode(ends * (1 + _DECODING_ERROR)) - values).max())
        self._rankings = {n.outputs[-1]: n for n in source.nodes if n.op in ("ArgMax", "ArgMin")}
        self._rankings |= {n.outputs[1]: n for n in source.nodes if n.op == "TopK" and len(n.outputs) > 1}
        self._faults: dict[Layer, str] = {}
        self._overflows: dict[str, str] = {}
        self._reached: dict[Layer, tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))
        self._worst_sample: dict[Layer, Batches] = {}
        self.errors: dict[Layer, float] = defaultdict(float)
        self.float32_ties: dict[int, str] = {}

    def add(self, first: int, batches: Batches) -> None:
        """`first` is the number of the first sample."""
        codes = self._codes(first, batches)
        self._find_overflows(first, batches, codes)
        distances = self._measure(self._exact.stream(batches, self._kept, TIE_WIDTH), codes)
        for row in np.flatnonzero(np.any([self._unequal(*each) for each in distances.items()], axis=0)).tolist():
            if self._faults or not self._look_closer(row, batches, codes, distances):
                layer = next(layer for layer in self._tensors if self._unequal(layer, distances[layer])[row])
                self._faults.setdefault(layer, _inequality(layer, first + row, distances[layer], row))
                break
        for layer, distance in distances.items():
            low, high = self._reached[layer]
            self._reached[layer] = min(low, float(distance.low.min())), max(high, float(distance.high.max()))
            if distance.error[worst := distance.error.argmax()] > self.errors[layer]:
                self.errors[layer] = float(distance.error[worst])
                self._worst_sample[layer] = [batch[worst : worst + 1] for batch in batches]
        if not self._faults and not self.inexact.issuperset(self._graph.outputs):
            self._find_float32_ties(first, batches, codes)

    @property
    def _kept(self) -> set[str]:
        return {*self._tensors.values(), *(node.inputs[0] for node in self._rankings.values())}

    def _codes(self, first: int, batches: Batches) -> Codes:
        """The firmware's. Approximate or not, they have to be the layer graph's."""
        graph = self._graph
        watched = {layer.name for layer in self._tensors} | {check.tensor for check in graph.checks}
        inputs = [layer.port.encode(x) for layer, x in zip(graph.inputs, batches)]
        layers = {
            layer: x
            for layer, x in graph.compute(inputs)
            if layer.name in watched or (layer.name in graph.probes and not layer.only_moves)
        }
        groups, values = defaultdict(list), 0
        for layer, x in layers.items():
            groups[(values := values + x.size) // _TRACED_VALUES].append(layer)
        for group in groups.values() if self._firmware else ():
            traced = self._firmware(batches, [layer.name for layer in group])  # type: ignore[misc]
            for layer in group:
                if (differs := (traced[layer.name] != layers[layer].astype(np.float64)).any(axis=1)).any():
                    layers[layer] = traced[layer.name]
                    self._faults[layer] = (
                        f"in sample {first + differs.argmax()} its firmware does not compute what was converted. Its "
                        "weights or its code in the project folder were most likely changed; write() restores them."
                    )
        return {layer.name: x for layer, x in layers.items()}

    def _find_overflows(self, first: int, batches: Batches, codes: Codes) -> None:
        for layer, batch in zip(self._graph.inputs, batches):
            if (layer in self.inexact or layer.port.fault) and (finding := layer.port.overflow(batch, first)):
                self._overflows.setdefault(layer.name, finding)
        for check in self._graph.checks:
            x = codes[check.tensor].reshape(len(batches[0]), -1, len(check.low)).astype(np.float64)
            if (beyond := ((x < check.low) | (x > check.high)).any(axis=(1, 2))).any():
                finding = check.finding(f" in sample {first + beyond.argmax()}")
                self._overflows.setdefault(check.layer, finding)

    def _measure(self, tensors: Iterable[tuple[str, np.ndarray]], codes: Codes) -> dict[Layer, _Distance]:
        holders, distances = defaultdict(list), {}
        for layer, tensor in self._tensors.items():
            holders[tensor].append(layer)
        scores = dict.fromkeys((node.inputs[0] for node in self._rankings.values()), np.empty(0))
        for tensor, theirs in tensors:
            if tensor in scores:
                scores[tensor] = theirs
            for layer in holders[tensor]:
                pair = [self._graph.probes[layer.name].decode(codes[layer.name]), theirs]
                if (node := self._rankings.get(tensor)) and layer in self.inexact:
                    # An approximate ranking may swap classes that score alike, so it is judged by their scores.
                    ranked, axis = scores[node.inputs[0]], node.attributes.get("axis", -1 if node.op == "TopK" else 0)
                    shape, axis = list(ranked.shape), axis % (ranked.ndim - 1) + 1
                    shape[axis] = -1
                    pair = [np.take_along_axis(ranked, each.astype(int).reshape(shape), axis) for each in pair]
                distances[layer] = _Distance.between(*pair)
        return distances

    def _unequal(self, layer: Layer, distance: _Distance) -> np.ndarray:
        allowed = _FLOAT64_ERROR * max(map(abs, self._held[layer])) + self._noise[layer]
        return (distance.error > allowed) & (layer not in self.inexact)

    def _look_closer(self, row: int, batches: Batches, codes: Codes, distances: Mapping[Layer, _Distance]) -> bool:
        """The reference takes what is very near a step for a tie. Rarely it is none, and a narrower view agrees."""
        size = self._exact.samples_per_run
        start = 0 if self._graph.continuous else row - row % size
        run = slice(start, row - row % size + size)  # with its neighbours, as the file computes it
        batches, codes = [batch[run] for batch in batches], {name: x[run] for name, x in codes.items()}
        for width in _TIE_WIDTHS:
            closer = self._measure(self._exact.stream(batches, self._kept, width), codes)
            if not any(self._unequal(*each)[row - start] for each in closer.items()):
                for layer, distance in closer.items():
                    distances[layer].error[row] = distance.error[row - start]
                return True
        return False

    def _find_float32_ties(self, first: int, batches: Batches, codes: Codes) -> None:
        distances = self._measure(self._float32.stream(batches, self._kept), codes)
        differs = {
            layer: distances[layer].error > _FLOAT32_ERROR * np.maximum(distances[layer].peak, 1e-3)
            for layer in self._tensors
            if layer not in self.inexact
        }
        for row in np.flatnonzero(np.any([differs[each] for each in self._graph.outputs if each in differs], axis=0)):
            self.float32_ties[first + int(row)] = next(layer.name for layer, rows in differs.items() if rows[row])

    def finding(self, tolerance: float) -> Finding | None:
        """The first layer that should be equal and is not, else the first overflow, else what is too coarse."""
        if faulty := next((layer for layer in self._graph.layers if layer in self._faults), None):
            return faulty.name, self._faults[faulty]
        for layer in self._graph.layers:
            if layer.name in self._overflows:
                return layer.name, self._overflow(layer, 0) or self._overflows[layer.name]
        return self._too_coarse(tolerance)

    def share(self, layer: Layer) -> float:
        """The layer's largest error, as a share of its largest value."""
        return self.errors[layer] / max(*map(abs, self._reached[layer]), 1e-12)

    def _too_coarse(self, tolerance: float) -> Finding | None:
        def too_far_off(outputs: list[Layer]) -> list[Layer]:
            return [layer for layer in topological(outputs) if layer in self.inexact and self.share(layer) > tolerance]

        failing: list[Layer] = [
            output
            for output in self._graph.outputs
            if output in (far := too_far_off([output])) and not all(map(self._only_crossed_a_step, far))
        ]
        if not (suspects := too_far_off(failing)):
            return None
        for layer in suspects:
            if overflow := self._overflow(layer, tolerance):
                return layer.name, overflow
        layer, origin = suspects[0], self._origin_of_error(suspects[0])
        found = f"off by {self.errors[layer]:.3g}, {self.share(layer):.1%} of its largest value"
        found = f"it is {found}" if origin is layer else f"it puts {layer.name!r} {found}"
        if origin.approximation:
            return origin.name, f"{found}, as it is approximate ({origin.approximation}). Give it more bits."
        earlier = [f"{other.name!r} ({other.approximation})" for other in topological([origin]) if other.approximation]
        return origin.name, f"{found}, from approximations before it: {', '.join(earlier[-3:])}. Give those more bits."

    def _origin_of_error(self, layer: Layer) -> Layer:
        """The first layer whose values, when the model goes on from them exactly, give half of this layer's error."""
        graph, sample, tensor = self._graph, self._worst_sample[layer], self._tensors[layer]
        codes = graph.evaluate([each.port.encode(x) for each, x in zip(graph.inputs, sample)], keep_all=True)
        reference = Reference(self._source)
        stacks = [x.reshape(1, *port.shape) for x, port in zip(sample, self._source.inputs)]
        shapes = {name: x.shape for name, x in reference.stream(stacks, self._kept)}
        wanted = dict(reference.stream(stacks, [tensor]))[tensor].astype(np.float64)
        earlier = [each for each in topological([layer]) if self._tensors.get(each, tensor) != tensor]

        def explains(last: int) -> bool:
            given = {
                self._tensors[each]: graph.probes[each.name].decode(codes[each.name]) for each in earlier[: last + 1]
            }
            given = {name: x.reshape(shapes[name]) for name, x in given.items()}
            found = dict(reference.stream(stacks, [tensor], given=given))[tensor]
            return bool(np.abs(found - wanted).max() >= self.errors[layer] / 2)

        if tensor in self._rankings:
            return layer
        return [*earlier, layer][bisect.bisect_left(range(len(earlier)), True, key=explains)]

    def _step(self, layer: Layer) -> float:
        floor, ceiling = self._held[layer]
        return (ceiling - floor) / max(layer.type.high - layer.type.low, 1)

    def _only_crossed_a_step(self, layer: Layer) -> bool:
        """The model's own quantizer makes a whole step of any error, however small, and no precision prevents it."""
        is_models_own = isinstance(layer, Requantize | Output) and not layer.approximation
        return is_models_own and self.errors[layer] < 1.5 * self._step(layer)

    def _overflow(self, layer: Layer, tolerance: float) -> str | None:
        if not (layer.approximation and isinstance(layer, Requantize | Input) and layer in self._held):
            return None
        (low, high), (floor, ceiling) = self._reached[layer], self._held[layer]
        largest = max(-low, high)
        if max(min(floor, 0) - low, high - max(ceiling, 0)) <= max(tolerance * largest, self._step(layer)):
            return None
        return (
            f"it overflows ({layer.approximation}). The model's values reach from {low:.4g} to {high:.4g}, and it "
            f"holds {floor:.4g} to {ceiling:.4g}. Give {layer.node!r} a Precision with {math.frexp(largest)[1] + 1} "
            "integer bits, or use calibration_data."
        )


def _inequality(layer: Layer, sample: int, distance: _Distance, row: int) -> str:
    found = f"in sample {sample} it gives {distance.ours[row]:.9g} where the model has {distance.theirs[row]:.9g}."
    if isinstance(layer, Input) and not layer.port.quantizes:
        return f"{found} The data does not fit its declared type, {layer.type}. Check the data, or set InputType."
    return f"{found} The layer should be exact, so this is a fault of hls4ml_q. Please report it with the model."
