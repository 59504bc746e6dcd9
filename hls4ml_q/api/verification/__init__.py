"""Checks compiled firmware, layer by layer, against the layer graph and against the source graph."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hls4ml_q.api.verification.comparison import Comparison, Firmware
from hls4ml_q.config.values import number
from hls4ml_q.errors import ConfigError, DataError
from hls4ml_q.host.stages import values_of_ranks
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Input
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.project.bench import draw_inputs
from hls4ml_q.samples.batches import as_batches, require_finite

__all__ = ["Verification", "verify"]

DRAWN_SAMPLES = 16
DEFAULT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is true if `ok`, and prints as a short report."""

    ok: bool
    max_error: float  # the largest difference between an output and the source graph's
    first_mismatch: str | None  # a layer's name; None also if the samples can prove nothing
    cause: str | None  # what is most likely wrong there
    samples: int
    exact: bool  # no layer is approximate, so `ok` means equal
    float32_ties: Mapping[int, str]  # samples that float32 executors get wrong, and the layer where they first do
    relative_error: float = 0.0  # the largest that was judged, as a share of its channel's spread

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        measured = f"on {self.samples} samples; the largest error of an output is {self.max_error:.3g}"
        if not self.ok and self.first_mismatch is None:
            text = f"UNDECIDED {measured}.\n{self.cause}"
        elif not self.ok:
            text = f"MISMATCH {measured}.\nLayer {self.first_mismatch!r} differs first: {self.cause}"
        elif self.exact:
            text = f"OK: the firmware equals the model on {self.samples} samples."
        else:
            text = f"OK: the firmware is within the tolerance {measured}."
        if self.float32_ties:
            sample, layer = next(iter(self.float32_ties.items()))
            text += (
                f"\nA float32 executor departs from the exact result on {len(self.float32_ties)} of them, as its own "
                f"rounding crosses a quantizer's step or breaks a tie (in sample {sample}, at layer {layer!r}). "
                "This is not a hardware error."
            )
        return text


def verify(
    source: SourceGraph,
    graph: LayerGraph,
    firmware: Firmware | None = None,
    x: Any = None,
    tolerance: float | None = None,
) -> Verification:
    """`tolerance` is a share of each output channel's spread, and holds only behind approximate layers."""
    if (tolerance := DEFAULT_TOLERANCE if tolerance is None else number(tolerance, "tolerance")) < 0:
        raise ConfigError(f"tolerance={tolerance} is negative. Give a fraction of an output's spread, such as 0.01.")
    ports = [layer.port for layer in graph.inputs]
    drawn = x is None and list(map(_as_users_input, graph.inputs, draw_inputs(graph, DRAWN_SAMPLES)))
    batches = drawn or as_batches(x, ports)
    if not (samples := len(batches[0])):
        raise DataError("verify got no samples. Give at least one, or none at all to use random samples.")
    for port, batch in zip(ports, batches):
        require_finite(port, batch)

    comparison = Comparison(source, graph, firmware, batches, tolerance)
    layer, cause = comparison.finding() or (None, _why_undecided(graph) if drawn else None)
    return Verification(
        ok=not cause,
        max_error=comparison.max_error,
        first_mismatch=layer,
        cause=cause,
        samples=samples,
        exact=not comparison.inexact,
        float32_ties=comparison.float32_ties,
        relative_error=comparison.relative_error,
    )


def _why_undecided(graph: LayerGraph) -> str | None:
    for layer in graph.inputs:
        if layer.approximation and not layer.port.quantizes and (graph.checks or layer.node in graph.unquantized):
            return (
                f"The range of input {layer.name!r} is unknown, so random values from -1 to 1 were used, which cannot "
                "show an overflow. Give verify real data."
            )
    return None


def _as_users_input(layer: Input, values: np.ndarray) -> np.ndarray:
    """From the real values of drawn codes to inputs that give those codes, or that a float model can be asked for."""
    port = layer.port
    if port.takes_ranks:
        return values_of_ranks(port.encoding[-1], values)
    if not port.quantizes:
        # The range of an unquantized input says nothing about the data, and would overflow any float model.
        return port.decode(port.encode(values / max(np.abs(values).max(), 1))) if layer.approximation else values
    *before, quantizer = port.encoding
    x = (values - port.offset) / np.where(port.scale == 0, 1, port.scale)
    if quantizer["op"] == "count":
        steps = np.asarray(quantizer["thresholds"])
        edges = np.concatenate([steps[..., :1] - 1, steps, steps[..., -1:] + 1], axis=-1)
        levels = (edges[..., :-1] + edges[..., 1:]) / 2
        levels = np.broadcast_to(levels, (*x.shape, levels.shape[-1]))
        x = np.take_along_axis(levels, np.rint(x).astype(int)[..., None], -1)[..., 0]
    else:
        x = x - quantizer.get("zero", 0)
    for stage in reversed(before):
        if stage["op"] == "affine":
            x = (x * stage["divisor"] - stage["bias"]) / np.where(stage["gain"] == 0, 1, stage["gain"])
    return x.astype(np.float32)
