"""The samples of a search: checked, run through the float model, and split into those to fit and those to judge."""

from __future__ import annotations

import math
import os
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from hls4ml_q.errors import ConfigError, DataError
from hls4ml_q.host.port import Port
from hls4ml_q.ir.layer_graph import sample_shape
from hls4ml_q.ir.source import CONTINUOUS_DOMAIN, SourceGraph, SourceInput
from hls4ml_q.reference import Reference
from hls4ml_q.samples.batches import require_finite
from hls4ml_q.samples.data_files import read_labels, read_samples

_FEWEST = 8
_FITTED_SHARE = 0.3
_MOST_FITTED = 1024
_MOST_VALUES = 1 << 25  # of one tensor in all the samples that are run at once


class Samples:
    """`configured` is `source` with the configuration's pre- and post-processing."""

    batches: list[np.ndarray]  # all samples, for each input
    labels: np.ndarray | None
    floats: list[np.ndarray]  # the float model's outputs for them
    judged_rows: np.ndarray
    judged: list[np.ndarray]
    fitted: dict[str, np.ndarray]  # by tensor, after any preprocessing
    _reference: Reference
    _inputs: tuple[SourceInput, ...]

    def __init__(self, source: SourceGraph, configured: SourceGraph, data: Any, labels: Any, seed: int) -> None:
        if not isinstance(seed, Integral) or seed < 0:
            raise ConfigError(f"seed={seed!r} is not an integer of 0 or more.")
        ports = [Port.of_shape(port.name, sample_shape(port.shape), port.tensor) for port in source.inputs]
        self.batches = read_samples(data, ports)
        for port, batch in zip(ports, self.batches):
            require_finite(port, batch)
        if (count := len(self.batches[0])) < _FEWEST:
            raise DataError(f"the data has {count} samples. Give at least {_FEWEST}, and preferably a thousand.")
        self._reference, self._inputs = Reference(configured, np.float32), configured.inputs
        every = [tensor for node in configured.nodes if configured.varies(node) for tensor in node.outputs if tensor]
        examples = self._run(np.arange(1), every)
        most = max(_MOST_VALUES // max(x.size for x in examples.values()), 1)
        shape = sample_shape(examples[configured.outputs[0]].shape[1:])
        self.labels = None if labels is None else _checked_labels(labels, count, shape)

        # A signal is cut in two, and each piece starts from zeros, as it does in the firmware.
        is_signal = any(node.domain == CONTINUOUS_DOMAIN for node in configured.nodes)
        order = np.arange(count) if is_signal else np.random.default_rng(seed).permutation(count)
        fitted, rest = np.split(order, [min(round(count * _FITTED_SHARE), _MOST_FITTED, most)])
        pieces = [fitted, rest] if is_signal else np.array_split(np.arange(count), math.ceil(count / most))
        parts = [self._run(rows, ()) for rows in pieces]
        stacks = [np.concatenate([part[tensor] for part in parts]) for tensor in configured.outputs]
        self.floats = [y.reshape(count, *sample_shape(y.shape[1:])) for y in stacks]
        for tensor, y in zip(configured.outputs, self.floats):
            if len(places := np.argwhere(~np.isfinite(y))):
                raise DataError(
                    f"the float model's output {tensor!r} is {y[tuple(places[0])]} for sample {places[0, 0]}."
                )

        self.judged_rows = np.sort(rest)
        self.judged = [batch[self.judged_rows] for batch in self.batches]
        entries = _entries(source, configured)
        values = self._run(np.sort(fitted), list(entries.values()))
        self.fitted = {tensor: values[entry] for tensor, entry in entries.items()}

    def _run(self, rows: np.ndarray, keep: Any) -> dict[str, np.ndarray]:
        stacks = [batch[rows].reshape(-1, *port.shape) for batch, port in zip(self.batches, self._inputs)]
        return dict(self._reference.stream(stacks, keep))


def _entries(source: SourceGraph, configured: SourceGraph) -> dict[str, str]:
    """For each input, the tensor that the model's own nodes get for it: the last of its preprocessing."""
    own, entries = {node.name for node in source.nodes}, {port.tensor: port.tensor for port in source.inputs}
    for node in configured.nodes:
        if node.name not in own and node.op in ("Mul", "Sub", "Div"):
            entries = {tensor: node.outputs[0] if last == node.inputs[0] else last for tensor, last in entries.items()}
    return entries


def _checked_labels(given: Any, count: int, shape: tuple[int, ...]) -> np.ndarray:
    try:
        labels = read_labels(Path(given), shape) if isinstance(given, str | os.PathLike) else np.asarray(given)
    except ValueError as problem:
        raise DataError(f"the labels are not one array of numbers, for the first output: {problem}") from None
    if labels.dtype.kind not in "biuf":
        raise DataError(
            f"the labels are {labels.dtype} values. Give class indices, in the order of the model's outputs."
        )
    if labels.shape[:1] != (count,):
        raise DataError(
            f"the labels have the shape {labels.shape}, but the data has {count} samples. Give one for each."
        )
    if len(places := np.argwhere(~np.isfinite(labels))):
        raise DataError(f"the label of sample {places[0, 0]} is {labels[tuple(places[0])]}. Leave that sample out.")
    return labels.astype(np.uint8) if labels.dtype.kind == "b" else labels
