"""Chooses the types of unquantized tensors from sample data, and checks them on it."""

from __future__ import annotations

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from hls4ml_q import lowering, passes
from hls4ml_q.api.verification import Verification, verify
from hls4ml_q.config.schema import MAX_SHIFT, parse_hls_config
from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import DataError
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.ir import ops
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.source import CHANNELS_LAST_DOMAIN, SourceGraph
from hls4ml_q.ir.types import Precision
from hls4ml_q.lowering import optimize
from hls4ml_q.lowering.weights import on_grid
from hls4ml_q.reference import Reference
from hls4ml_q.samples.batches import require_finite
from hls4ml_q.samples.data_files import read_samples

__all__ = ["calibrate"]

log = logging.getLogger(__name__)

WIDTHS = (16, 20, 24, 32)  # tried in turn, unless the user gives one
HEADROOM = 2  # later data will go beyond the samples
_CHANNEL_HEADROOM_BITS = 2  # more, as a single channel's peak says less
_CHUNK_VALUES = 1 << 22
_CHECKED_VALUES = 1 << 25

LayerSettings = dict[str, dict[str, Any]]


def calibrate(source: SourceGraph, hls_config: dict[str, Any], data: Any) -> None:
    """Give each unquantized input, activation and weight tensor a `Precision` under `LayerName`.

    `hls_config` is as `config_from_onnx_model` generates it. The first candidate that keeps the outputs within
    `verify`'s tolerance on the data is taken: one step for each tensor, then one for each channel, then more bits.
    No setting reaches the values inside a node, such as a norm. Where the model's default type spoils those, it goes.
    """
    given = parse_hls_config(hls_config, "HLSConfig").get("Model", {}).get("Precision", {})
    calibration = _Calibration(source, given, data)
    results = []
    for graph, layers, precisions in calibration.candidates():
        results.append((result := calibration.check(graph), layers, precisions))
        if result.ok:
            break
    else:
        result, layers, precisions = min(results, key=lambda tried: tried[0].max_error)
        log.warning("The calibrated model is off on its own data, at layer %r: %s", result.first_mismatch, result.cause)
    hls_config["Model"]["Precision"] |= dict.fromkeys(given.keys() - precisions.keys(), "auto")
    for name, settings in layers.items():
        own = hls_config.setdefault("LayerName", {}).setdefault(name, {})
        own |= {**settings, "Precision": {**own.get("Precision", {}), **settings["Precision"]}}


class _Calibration:
    def __init__(self, source: SourceGraph, precisions: dict[str, str], data: Any) -> None:
        self._source, self._precisions, self._ops = source, precisions, import_graph(source)
        self._with_default = {"default": str(Precision(WIDTHS[0], 6)), **precisions}  # so that outputs are cast too
        graph = self._lower({}, self._with_default)
        ports = [layer.port for layer in graph.inputs]
        self._batches = read_samples(data, ports, "input")
        for port, batch in zip(ports, self._batches):
            require_finite(port, batch)
        self._values = sum(layer.size for layer in graph.layers)
        self._peaks: dict[str, np.ndarray] = {}
        self._measure(graph.unquantized)

    def candidates(self) -> Iterator[tuple[LayerGraph, LayerSettings, dict[str, str]]]:
        """Each graph with its layers' settings and its model's precisions, from the cheapest on."""
        given = self._precisions
        for width, by_channel in product(WIDTHS[:1] if "default" in given else WIDTHS, (False, True)):
            if by_channel or not self._loses_a_feature(width):
                layers = self._candidate(width, by_channel)
                graph = self._lower(layers, given)
                yield graph, layers, given
                if "default" in given and set(graph.unquantized) - {port.name for port in self._source.inputs}:
                    others = {role: text for role, text in given.items() if role != "default"}
                    yield self._lower(layers, others), layers, others

    def _loses_a_feature(self, width: int) -> bool:
        """Whether one step for a whole input would leave one of its channels fewer than half of the bits."""
        inputs = [self._peaks[port.name] for port in self._source.inputs if port.name in self._peaks]
        return any(_shifts(peaks).max() + _CHANNEL_HEADROOM_BITS > self._width("result", width) / 2 for peaks in inputs)

    def _candidate(self, width: int, by_channel: bool) -> LayerSettings:
        layers: LayerSettings = defaultdict(lambda: {"Precision": {}})
        automatic = self._settings({}, self._precisions).automatic

        def choose(name: str, role: str, largest: float, signed: bool = True) -> None:
            chosen = automatic(self._width(role, width), math.frexp(largest)[1] + signed)
            layers[name]["Precision"][role] = str(replace(chosen, signed=signed))

        nonnegative = {node.name for node in self._source.nodes if node.op == "Relu"}
        for name, peaks in self._peaks.items():
            choose(name, "result", float(peaks.max()) * HEADROOM, signed=name not in nonnegative)
            if by_channel and (shifts := _shifts(peaks)).any():
                layers[name]["Shifts"] = shifts.tolist()
        for op in self._ops.ops:
            if isinstance(op, ops.Dense) and not op.weight_bits and (by_channel or not on_grid(op)):
                choose(op.node, "weight", float(np.abs(op.weights).max()))
                layers[op.node] |= {"EqualizeWeights": True} if by_channel else {}
        if by_channel and (further := set(self._lower(layers, self._with_default).unquantized) - self._peaks.keys()):
            self._measure(further)  # steps that differ can call for casts that one step did not
            return self._candidate(width, by_channel)
        return dict(layers)

    def check(self, graph: LayerGraph) -> Verification:
        stride = -(-len(self._batches[0]) * self._values // _CHECKED_VALUES)
        return verify(self._source, graph, x=[batch[::stride] for batch in self._batches])

    def _width(self, role: str, otherwise: int) -> int:
        given = self._precisions.get(role, self._precisions.get("default"))
        return Precision.parse(given).width if given else otherwise

    def _settings(self, layers: LayerSettings, precisions: dict[str, str]) -> Settings:
        return Settings({"Model": {"Precision": precisions}, "LayerName": dict(layers)}, self._source, CONVERTERS)

    def _lower(self, layers: LayerSettings, precisions: dict[str, str]) -> LayerGraph:
        with _without_warnings():  # they are about the very precisions that get replaced
            return optimize(self._ops, self._settings(layers, precisions))

    def _measure(self, names: Iterable[str]) -> None:
        """The largest magnitude in each channel of these nodes and inputs."""
        source = self._source
        results = {node.name: node.outputs for node in source.nodes} | {p.name: (p.tensor,) for p in source.inputs}
        owners = {tensor: name for name in names for tensor in results[name] if tensor}
        channels_last = any(node.domain == CHANNELS_LAST_DOMAIN for node in source.nodes)
        convolves = any(node.op in ("Conv", "ConvTranspose") for node in source.nodes)
        reference, step = Reference(source), max(_CHUNK_VALUES // self._values, 1)
        for first in range(0, len(self._batches[0]), step):
            stacks = [x[first : first + step].reshape(-1, *p.shape) for x, p in zip(self._batches, source.inputs)]
            for tensor, values in reference.stream(stacks, owners):
                if (name := owners.get(tensor)) is None:
                    continue
                sizes = np.abs(values.astype(np.float64))
                if len(wrong := np.argwhere(~(sizes <= 2.0**120))):
                    raise DataError(
                        f"layer {name!r} reaches {sizes[tuple(wrong[0])]:.3g} on calibration sample "
                        f"{first + wrong[0, 0]}. Check the data."
                    )
                axis = 2 if convolves and not channels_last and sizes.ndim > 3 else sizes.ndim - 1
                others = tuple(other for other in range(sizes.ndim) if other != axis or len(results[name]) > 1)
                peaks = sizes.max(others if axis else None).reshape(-1, *[1] * (sizes.ndim - 1 - axis))
                self._peaks[name] = np.maximum(self._peaks.get(name, 0), peaks)


def _shifts(peaks: np.ndarray) -> np.ndarray:
    """By how many bits each channel's step can be finer than the largest one's. A silent channel tells nothing."""
    spare = np.frexp(peaks.max())[1] - np.frexp(peaks)[1] - _CHANNEL_HEADROOM_BITS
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
