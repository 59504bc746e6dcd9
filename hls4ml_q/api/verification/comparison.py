"""Runs the firmware, the layer graph and the source graph side by side. Exact layers must be equal in all three."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from hls4ml_q.api.verification.accuracy import Accuracy, Batches, Codes
from hls4ml_q.api.verification.blame import OUR_FAULT, Finding, tensor_of
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Input, Layer, Requantize
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.reference import SavedReference
from hls4ml_q.reference.call import TIE_WIDTH
from hls4ml_q.reference.masks import stays_masked

Firmware = Callable[[Batches, list[str]], Codes]

CHUNK_VALUES = 1 << 22
_TRACED_VALUES = 1 << 23  # in one run of the firmware
_FLOAT64_ERROR = 1e-10  # of a tensor's range: less than a step of 32 bits
_DECODING_ERROR = 1e-13  # of a code times its scale, which an offset may cancel
_FLOAT32_ERROR = 1e-4  # of a tensor's largest value
_TIE_WIDTHS = (TIE_WIDTH, 2.0**-46, 0.0)


@dataclass(frozen=True)
class _Distance:
    """Of one layer from its tensor. Each array has a value for each sample."""

    error: np.ndarray
    peak: np.ndarray  # of the tensor, without its masked values
    ours: np.ndarray  # where they are farthest apart
    theirs: np.ndarray

    @staticmethod
    def between(ours: np.ndarray, theirs: np.ndarray, masked: np.ndarray) -> _Distance:
        ours, theirs, masked = (x.reshape(len(ours), -1) for x in (ours, theirs, masked))
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(np.abs(ours - theirs), copy=False, nan=np.inf, posinf=np.inf)
        if masked.any():
            errors[stays_masked(ours, theirs, masked)] = 0
        worst = np.arange(len(ours)), errors.argmax(axis=1)
        peak = np.abs(theirs).max(axis=1, where=~masked & np.isfinite(theirs), initial=0)
        return _Distance(errors[worst], peak, ours[worst], theirs[worst])


class Comparison:
    """Of all the samples in `batches`. Without `firmware`, the layer graph stands for it."""

    def __init__(
        self, source: SourceGraph, graph: LayerGraph, firmware: Firmware | None, batches: Batches, tolerance: float
    ) -> None:
        self._source, self._graph, self._firmware, self._tolerance = source, graph, firmware, tolerance
        samples = len(batches[0])
        step = samples if graph.continuous else max(CHUNK_VALUES // sum(layer.size for layer in graph.layers), 1)
        self._exact = SavedReference(source)
        self._accuracy = Accuracy(source, graph, batches, step, tolerance, self._exact.reference_of(source))
        self.inexact, self._masks = self._accuracy.inexact, self._accuracy.masks
        self._tensors = {layer: tensor for layer in graph.layers if (tensor := tensor_of(graph, layer))}
        self._exact_layers = [layer for layer in self._tensors if layer not in self.inexact]
        self._casts = [each for each in self._tensors if each.approximation and isinstance(each, Requantize | Input)]
        self._held = cache(self._find_held)
        self._faults: dict[Layer, str] = {}
        self._overflows: dict[str, str] = {}
        self._reached: dict[str, tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))
        self._exact_error = 0.0
        self.float32_ties: dict[int, str] = {}
        for first in range(0, samples, step):
            self._add(first, [batch[first : first + step].astype(np.float64) for batch in batches])
        self.relative_error, self._failure = self._accuracy.judge()

    @property
    def max_error(self) -> float:
        return max(self._exact_error, self._accuracy.max_error)

    @cached_property
    def _float32(self) -> SavedReference:
        return SavedReference(self._source, np.float32)

    def _add(self, first: int, batches: Batches) -> None:
        """`first` is the number of the first sample."""
        codes = self._codes(first, batches)
        self._find_overflows(first, batches, codes)
        needed: dict[str, np.ndarray] = {}
        distances = self._measure(self._run_reference(batches, needed), codes, self._exact_layers)
        for row in np.flatnonzero(np.any([self._unequal(*each) for each in distances.items()], axis=0)).tolist():
            if self._faults or not self._look_closer(row, batches, codes, distances):
                layer = next(layer for layer in self._exact_layers if self._unequal(layer, distances[layer])[row])
                self._faults.setdefault(layer, _inequality(layer, first + row, distances[layer], row))
                break
        if errors := [distances[layer].error.max() for layer in self._graph.outputs if layer in distances]:
            self._exact_error = max(self._exact_error, float(max(errors)))
            if not self._faults:
                self._find_float32_ties(first, batches, codes)
        self._accuracy.add(first, batches, codes, needed)
        if self._accuracy.discrete:
            self._compare_behind_discrete_ops(first, batches, codes)

    def _run_reference(self, batches: Batches, needed: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
        """Gives the exact layers' tensors. Those that `Accuracy` takes go into `needed`."""
        wanted, casts = self._accuracy.needed, self._kept(self._casts)
        for tensor, x in self._exact.stream(batches, wanted | casts | self._kept(self._exact_layers), TIE_WIDTH):
            if tensor in wanted:
                needed[tensor] = x
            if tensor in casts:
                (low, high), real = self._reached[tensor], np.isfinite(x) & ~self._masks.suspected(x)
                values = x.astype(np.float64, copy=False)
                self._reached[tensor] = values.min(where=real, initial=low), values.max(where=real, initial=high)
            yield tensor, x

    def _compare_behind_discrete_ops(self, first: int, batches: Batches, codes: Codes) -> None:
        accuracy = self._accuracy
        layers = [each for each in self._tensors if each in accuracy.exact_after_those]
        tensors = accuracy.follow(first, batches, codes, self._kept(layers))
        for layer, distance in self._measure(tensors, codes, layers).items():
            if (rows := np.flatnonzero(self._unequal(layer, distance))).size:
                self._faults.setdefault(layer, _inequality(layer, first + rows[0], distance, rows[0]))
        for layer, op in accuracy.discrete.items():
            if (off := op.deviation) and layer in accuracy.exact_after_those:
                self._faults.setdefault(layer, _should_be_exact(off.sample, off.ours, off.theirs))

    def _kept(self, layers: Iterable[Layer]) -> set[str]:
        return {self._tensors[layer] for layer in layers}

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
            if layer in self.inexact and (finding := layer.port.overflow(batch, first)):
                self._overflows.setdefault(layer.name, finding)
        for check in self._graph.checks:
            x = codes[check.tensor].reshape(len(batches[0]), -1, len(check.low)).astype(np.float64)
            if (beyond := ((x < check.low) | (x > check.high)).any(axis=(1, 2))).any():
                finding = check.finding(f" in sample {first + beyond.argmax()}")
                self._overflows.setdefault(check.layer, finding)

    def _measure(
        self, tensors: Iterable[tuple[str, np.ndarray]], codes: Codes, layers: Collection[Layer]
    ) -> dict[Layer, _Distance]:
        holders, distances = defaultdict(list), {}
        for layer in layers:
            holders[self._tensors[layer]].append(layer)
        for tensor, x in tensors:
            for layer in holders[tensor]:
                ours, theirs = self._graph.probes[layer.name].decode(codes[layer.name]), x.astype(float, copy=False)
                distances[layer] = _Distance.between(ours, theirs, self._masks.suspected(theirs))
        return distances

    def _find_held(self, layer: Layer) -> tuple[float, float, float]:
        """The least and the greatest value of the layer's type, and how far float64 may be off in decoding one."""
        decode = self._graph.probes[layer.name].decode
        ends = np.array([[layer.type.low], [layer.type.high]], float).repeat(layer.size, axis=1)
        values = decode(ends)
        noise = 2 * float(np.abs(decode(ends * (1 + _DECODING_ERROR)) - values).max())
        return float(values.min()), float(values.max()), noise

    def _unequal(self, layer: Layer, distance: _Distance) -> np.ndarray:
        unequal = distance.error > _FLOAT64_ERROR * distance.peak
        if not unequal.any():
            return unequal
        low, high, noise = self._held(layer)  # sums cancel, so float64's error goes with the type's range
        allowed = _FLOAT64_ERROR * max(-low, high) + noise
        if self._masks and self._masks.suspected(np.array(low)):  # that range is the mask's, and would hide any fault
            return distance.error > np.minimum(allowed, _FLOAT32_ERROR * np.maximum(distance.peak, 1e-3))
        return distance.error > allowed

    def _look_closer(self, row: int, batches: Batches, codes: Codes, distances: Mapping[Layer, _Distance]) -> bool:
        """The reference takes what is very near a step for a tie. Rarely it is none, and a narrower view agrees."""
        size = self._exact.samples_per_run
        start = 0 if self._graph.continuous else row - row % size
        run = slice(start, row - row % size + size)  # with its neighbours, as the file computes it
        batches, codes = [batch[run] for batch in batches], {name: x[run] for name, x in codes.items()}
        layers = self._exact_layers
        for width in _TIE_WIDTHS:
            closer = self._measure(self._exact.stream(batches, self._kept(layers), width), codes, layers)
            if not any(self._unequal(*each)[row - start] for each in closer.items()):
                for layer, distance in closer.items():
                    distances[layer].error[row] = distance.error[row - start]
                return True
        return False

    def _find_float32_ties(self, first: int, batches: Batches, codes: Codes) -> None:
        layers = self._exact_layers
        distances = self._measure(self._float32.stream(batches, self._kept(layers)), codes, layers)
        differs = {
            layer: distances[layer].error > _FLOAT32_ERROR * np.maximum(distances[layer].peak, 1e-3) for layer in layers
        }
        for row in np.flatnonzero(np.any([differs[each] for each in self._graph.outputs if each in differs], axis=0)):
            self.float32_ties[first + int(row)] = next(layer.name for layer, rows in differs.items() if rows[row])

    def finding(self) -> Finding | None:
        """The first layer that should be equal and is not, else the first overflow, else what is too coarse."""
        if faulty := next((layer for layer in self._graph.layers if layer in self._faults), None):
            return faulty.name, self._faults[faulty]
        for layer in self._graph.layers:
            if layer.name in self._overflows:
                return layer.name, self._overflow(layer, 0) or self._overflows[layer.name]
        if self._failure is None:
            return None
        for layer in topological([self._failure[0]]):
            if overflow := self._overflow(layer, self._tolerance):
                return layer.name, overflow
        return self._accuracy.blame(*self._failure)

    def _overflow(self, layer: Layer, tolerance: float) -> str | None:
        if layer not in self._casts:
            return None
        (low, high), (floor, ceiling, _) = self._reached[self._tensors[layer]], self._held(layer)
        largest, step = max(-low, high), (ceiling - floor) / max(layer.type.high - layer.type.low, 1)
        if max(min(floor, 0) - low, high - max(ceiling, 0)) <= max(tolerance * largest, step):
            return None
        return (
            f"it overflows ({layer.approximation}). The model's values reach from {low:.4g} to {high:.4g}, and it "
            f"holds {floor:.4g} to {ceiling:.4g}. Give {layer.node!r} a Precision with {math.frexp(largest)[1] + 1} "
            "integer bits, or use calibration_data."
        )


def _inequality(layer: Layer, sample: int, distance: _Distance, row: int) -> str:
    ours, theirs = distance.ours[row], distance.theirs[row]
    if isinstance(layer, Input) and not layer.port.quantizes:
        advice = "Check the data, or set InputType."
        return f"{_differs(sample, ours, theirs)} The data does not fit its declared type, {layer.type}. {advice}"
    return _should_be_exact(sample, ours, theirs)


def _should_be_exact(sample: int, ours: float, theirs: float) -> str:
    return f"{_differs(sample, ours, theirs)} The layer should be exact, so {OUR_FAULT}"


def _differs(sample: int, ours: float, theirs: float) -> str:
    return f"in sample {sample} it gives {ours:.9g} where the model has {theirs:.9g}."
