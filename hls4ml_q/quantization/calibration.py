"""Chooses the types of unquantized tensors from sample data, and checks them on it."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from hls4ml_q import lowering, passes
from hls4ml_q.api.verification import DEFAULT_TOLERANCE, Verification, verify
from hls4ml_q.config.schema import MAX_SHIFT, parse_hls_config
from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import DataError
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.ir import ops
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.ops import OpGraph
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.ir.types import MAX_PRECISION_WIDTH, Precision
from hls4ml_q.lowering import lower, optimize
from hls4ml_q.lowering.guesses import WIDEST_FINE
from hls4ml_q.lowering.weights import on_grid
from hls4ml_q.passes import run_passes
from hls4ml_q.passes.accuracy import USUAL_WIDTH, needing_small_values
from hls4ml_q.quantization.peaks import Peaks
from hls4ml_q.reference.masks import Masks
from hls4ml_q.samples.batches import require_finite
from hls4ml_q.samples.data_files import read_samples

__all__ = ["calibrate"]

log = logging.getLogger(__name__)

WIDTHS = (16, 20, 24, 32, 40, 48)  # tried in turn, unless the user gives one
HEADROOM = 2  # later data will go beyond the samples
_CHANNEL_HEADROOM_BITS = 2  # more, as a single channel's peak says less
_RECTIFIED_HEADROOM_BITS = 5
_NARROW_FACTOR_BITS = 8
_AIM = DEFAULT_TOLERANCE / 2  # later data will be further off than the samples
_CHUNK_VALUES = 1 << 22
_CHECKED_VALUES = 1 << 25

LayerSettings = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _Candidate:
    layers: LayerSettings
    model: dict[str, Any]  # the settings under `Model`


def calibrate(source: SourceGraph, hls_config: dict[str, Any], data: Any) -> None:
    """Give each unquantized input, activation and weight tensor a `Precision` under `LayerName`.

    `hls_config` is as `config_from_onnx_model` generates it. The first candidate that keeps the outputs well within
    `verify`'s tolerance on the data is taken: one step for each tensor, then one for each channel, then more bits.
    No setting reaches the values inside a node, such as a norm. Where the model's default type spoils those, it goes.
    """
    given = parse_hls_config(hls_config, "HLSConfig").get("Model", {}).get("Precision", {})
    result, best = _Calibration(source, given, data).search()
    if not result.ok:
        found = f"inaccurate on the calibration data, at layer {result.first_mismatch!r}: {result.cause}"
        if not given:
            raise DataError(f"with every width up to {WIDTHS[-1]} bits, the calibrated model is {found}")
        log.warning("With the precision that was given, the calibrated model is %s", found)
    dropped = dict.fromkeys(given.keys() - best.model["Precision"].keys(), "auto")
    hls_config["Model"] |= {**best.model, "Precision": hls_config["Model"]["Precision"] | dropped}
    for name, settings in best.layers.items():
        own = hls_config.setdefault("LayerName", {}).setdefault(name, {})
        own |= {**settings, "Precision": {**own.get("Precision", {}), **settings["Precision"]}}


class _Calibration:
    def __init__(self, source: SourceGraph, precisions: dict[str, str], data: Any) -> None:
        self._source, self._precisions = source, precisions
        prepared, graph = self._first_lowering()
        ports = [layer.port for layer in graph.inputs]
        self._batches = read_samples(data, ports, "input")
        for port, batch in zip(ports, self._batches):
            require_finite(port, batch)
        self._flags = self._inputs_that_are_flags(graph)
        if self._flags:
            inputs = (replace(port, datatype="BINARY") if port.name in self._flags else port for port in source.inputs)
            self._source = source = replace(source, inputs=tuple(inputs))
            prepared, graph = self._first_lowering()
        self._values = sum(layer.size for layer in graph.layers)
        self._fine = {op.node for op in needing_small_values(self._ops)}
        self._uneven = _with_scales_in_their_weights(graph, self._width("weight", WIDTHS[0]))
        marked = {tensor for tensor, placed in prepared.tensors.items() if placed.marked}
        self._peaks = Peaks(source, self._batches, max(_CHUNK_VALUES // self._values, 1), marked)
        self._peaks.measure(graph.unquantized)
        self._casts = {by_channel: list(graph.unquantized) for by_channel in (False, True)}

    def _first_lowering(self) -> tuple[OpGraph, LayerGraph]:
        """It shows which tensors get cast. With a default type, outputs do too."""
        self._ops = import_graph(self._source)
        precisions = {"default": f"fixed<{WIDTHS[0]},6>", **self._precisions}
        settings = self._settings(_Candidate({}, {"Precision": precisions}))
        with _without_warnings():
            prepared = run_passes(self._ops, settings)
            return prepared, lower(prepared, settings)

    def _inputs_that_are_flags(self, graph: LayerGraph) -> list[str]:
        """In a model with masks, a float input of zeros and ones beside others says what to mask."""
        if len(self._batches) == 1 or not Masks(self._source):
            return []
        inputs = zip(self._source.inputs, self._batches)
        return [port.name for port, x in inputs if port.name in graph.unquantized and np.isin(x, (0, 1)).all()]

    def search(self) -> tuple[Verification, _Candidate]:
        """The cheapest that is right, or else the closest."""
        widths = WIDTHS[:1] if "default" in self._precisions else WIDTHS
        tried: list[tuple[Verification, _Candidate]] = []
        least_widths = {False: 0.0, True: 0.0}  # that can do, with one step for a tensor and with one for each channel
        for width, by_channel in product(widths, (False, True)):
            if width != widths[-1] and width < max(least_widths[by_channel], least_widths[True]):
                continue
            if not by_channel and self._loses_a_feature(width):
                continue
            for graph, candidate in self._candidates(width, by_channel):
                tried.append((result := self._check(graph), candidate))
                if result.ok and result.relative_error <= _AIM:
                    return tried[-1]
                # Each bit halves the error, give or take.
                excess = min(result.relative_error, 1) / _AIM
                least_widths[by_channel] = width + math.log2(max(excess, 1)) - 1
        return min(tried, key=lambda each: (not each[0].ok, each[0].relative_error))

    def _candidates(self, width: int, by_channel: bool) -> Iterator[tuple[LayerGraph, _Candidate]]:
        model = {"Precision": self._precisions} | ({"InternalWidth": width} if width > USUAL_WIDTH else {})
        graph = self._lower(candidate := _Candidate(self._layers(width, by_channel), model))
        while further := [name for name in graph.unquantized if name not in self._casts[by_channel]]:
            self._casts[by_channel] += further  # other types can call for other casts
            self._peaks.measure(further)
            graph = self._lower(candidate := _Candidate(self._layers(width, by_channel), model))
        yield graph, candidate
        if "default" in self._precisions and set(graph.unquantized) - {port.name for port in self._source.inputs}:
            others = {role: text for role, text in self._precisions.items() if role != "default"}
            candidate = replace(candidate, model={**model, "Precision": others})
            yield self._lower(candidate), candidate

    def _loses_a_feature(self, width: int) -> bool:
        """Whether one step for a whole input would leave one of its channels fewer than half of the bits."""
        peaks = self._peaks.by_channel
        inputs = [peaks[port.name] for port in self._source.inputs if port.name in peaks]
        return any(_shifts(own).max() + _CHANNEL_HEADROOM_BITS > self._width("result", width) / 2 for own in inputs)

    def _layers(self, width: int, by_channel: bool) -> LayerSettings:
        layers: LayerSettings = defaultdict(lambda: {"Precision": {}})
        for name in self._flags:
            layers[name]["InputType"] = "BINARY"
        automatic = self._settings(_Candidate({}, {"Precision": self._precisions})).automatic
        nonnegative = {node.name for node in self._source.nodes if node.op == "Relu"}
        for name in self._casts[by_channel]:
            peaks = self._peaks.by_channel[name]
            bits = self._width("result", min(2 * width, WIDEST_FINE) if name in self._fine else width)
            signed = name not in nonnegative
            integer = math.frexp(peaks.max() * HEADROOM)[1] + signed
            headroom = _RECTIFIED_HEADROOM_BITS if self._peaks.is_rectified(name) else _CHANNEL_HEADROOM_BITS
            shifts = _shifts(peaks, headroom) if by_channel else np.zeros(1, int)
            # A mask takes bits above those of the values, and none of theirs.
            if deepest := self._peaks.of_masks.get(name):
                more = max(math.frexp(deepest * HEADROOM)[1] + 1 - integer, 0)
                bits, integer = min(bits + more + int(shifts.max()), MAX_PRECISION_WIDTH), integer + more
                shifts = np.zeros(1, int)
            layers[name]["Precision"]["result"] = str(replace(automatic(bits, integer), signed=signed))
            layers[name] |= {"Shifts": shifts.tolist()} if shifts.any() else {}
        for op in self._ops.ops:
            if isinstance(op, ops.Dense) and not op.weight_bits and (by_channel or not on_grid(op)):
                integer = math.frexp(np.abs(op.weights).max())[1] + 1
                layers[op.node]["Precision"]["weight"] = str(automatic(self._width("weight", width), integer))
                layers[op.node] |= {"EqualizeWeights": True} if by_channel or op.node in self._uneven else {}
        return dict(layers)

    def _check(self, graph: LayerGraph) -> Verification:
        stride = -(-len(self._batches[0]) * self._values // _CHECKED_VALUES)
        return verify(self._source, graph, x=[batch[::stride] for batch in self._batches])

    def _width(self, role: str, otherwise: int) -> int:
        given = self._precisions.get(role, self._precisions.get("default"))
        return Precision.parse(given).width if given else otherwise

    def _settings(self, candidate: _Candidate) -> Settings:
        return Settings({"Model": candidate.model, "LayerName": candidate.layers}, self._source, CONVERTERS)

    def _lower(self, candidate: _Candidate) -> LayerGraph:
        with _without_warnings():  # they are about the very precisions that get replaced
            return optimize(self._ops, self._settings(candidate))


def _with_scales_in_their_weights(graph: LayerGraph, width: int) -> set[str]:
    """The nodes whose weights are wider than their type, as they hold their inputs' scales exactly."""
    matrices = ((layer, layer.constants.get("weights")) for layer in graph.layers)
    return {layer.node for layer, weights in matrices if weights and weights.type.width > width + _NARROW_FACTOR_BITS}


def _shifts(peaks: np.ndarray, headroom: int = _CHANNEL_HEADROOM_BITS) -> np.ndarray:
    """By how many bits each channel's step can be finer than the largest one's. A silent channel tells nothing."""
    spare = np.frexp(peaks.max())[1] - np.frexp(peaks)[1] - headroom
    return np.where(peaks > 0, np.clip(spare, 0, MAX_SHIFT), 0)


@contextmanager
def _without_warnings() -> Iterator[None]:
    logs = [logging.getLogger(package.__name__) for package in (passes, lowering)]
    levels = [log.level for log in logs]
    for log in logs:
        log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        for log, level in zip(logs, levels):
            log.setLevel(level)
