"""The samples of a search: checked, run through the float model, and split into those to fit and those to judge."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from hls4ml_q.errors import ConfigError, DataError
from hls4ml_q.host.port import Port
from hls4ml_q.ir.layer_graph import sample_shape
from hls4ml_q.ir.source import CONTINUOUS_DOMAIN, SourceGraph
from hls4ml_q.quantization.judging import Results
from hls4ml_q.quantization.labels import checked_labels
from hls4ml_q.reference import Reference
from hls4ml_q.reference.masks import Masks
from hls4ml_q.samples.batches import require_finite
from hls4ml_q.samples.data_files import read_samples

_FEWEST = 8
_FITTED_SHARE = 0.3
_MOST_FITTED = 1024
_MOST_VALUES = 1 << 25  # of one tensor in all the samples that are run at once


class Samples:
    """`configured` is `source` with the configuration's pre- and post-processing."""

    batches: list[np.ndarray]  # all samples, for each input
    labels: np.ndarray | None
    judged_rows: np.ndarray
    judged: list[np.ndarray]
    fitted: dict[str, np.ndarray]  # by tensor, after any preprocessing
    at_once: int  # how many samples may be run together
    _configured: SourceGraph
    _reference: Reference
    _pieces: list[np.ndarray]  # the rows that are run together

    def __init__(self, source: SourceGraph, configured: SourceGraph, data: Any, labels: Any, seed: int) -> None:
        if not isinstance(seed, Integral) or seed < 0:
            raise ConfigError(f"seed={seed!r} is not an integer of 0 or more.")
        ports = [Port.of_shape(port.name, sample_shape(port.shape), port.tensor) for port in source.inputs]
        self.batches = read_samples(data, ports)
        for port, batch in zip(ports, self.batches):
            require_finite(port, batch)
        if (count := len(self.batches[0])) < _FEWEST:
            raise DataError(f"the data has {count} samples. Give at least {_FEWEST}, and preferably a thousand.")
        self._configured = configured
        self._reference = Reference(configured, np.float32)
        every = [tensor for node in configured.nodes if configured.varies(node) for tensor in node.outputs if tensor]
        examples = dict(self._reference.stream(self._stacks(np.arange(1)), every))
        most = max(_MOST_VALUES // max(x.size for x in examples.values()), 1)
        shape = sample_shape(examples[configured.outputs[0]].shape[1:])
        self.labels = None if labels is None else checked_labels(labels, count, shape)

        # A signal is cut in two, and each piece starts from zeros, as it does in the firmware.
        is_signal = any(node.domain == CONTINUOUS_DOMAIN for node in configured.nodes)
        order = np.arange(count) if is_signal else np.random.default_rng(seed).permutation(count)
        fitted, rest = np.split(order, [min(round(count * _FITTED_SHARE), _MOST_FITTED, most)])
        self._pieces = [fitted, rest] if is_signal else np.array_split(np.arange(count), math.ceil(count / most))
        self.at_once = count if is_signal else most
        self.judged_rows = np.sort(rest)
        self.judged = [batch[self.judged_rows] for batch in self.batches]
        self.fitted = self._entering(source, np.sort(fitted))

    def _stacks(self, rows: np.ndarray) -> list[np.ndarray]:
        return [batch[rows].reshape(-1, *port.shape) for batch, port in zip(self.batches, self._configured.inputs)]

    def _entering(self, source: SourceGraph, rows: np.ndarray) -> dict[str, np.ndarray]:
        entries = _entries(source, self._configured)
        values = first_of(self._reference.stream(self._stacks(rows), entries.values()), list(entries.values()))
        return dict(zip(entries, values))

    def float_results(self, scores: str) -> tuple[Results, Results]:
        """For all samples, and which of them are masked. `scores` is a tensor of the model."""
        tensors, masks = [*self._configured.outputs, scores], Masks(self._configured)
        values, masked = [], []
        for stacks in map(self._stacks, self._pieces):
            values.append(dict(self._reference.stream(stacks, tensors)))
            masked.append(masks.find(stacks, values[-1]))

        def joined(parts: list[dict[str, np.ndarray]]) -> Results:
            stacks = [np.concatenate([part[tensor] for part in parts]) for tensor in tensors]
            *outputs, last = (y.reshape(len(y), *sample_shape(y.shape[1:])) for y in stacks)
            return Results(outputs, last)

        floats, hidden = joined(values), joined(masked)
        for tensor, y, is_masked in zip(tensors, floats.outputs, hidden.outputs):
            if len(places := np.argwhere(~np.isfinite(y) & ~is_masked)):
                raise DataError(
                    f"the float model's output {tensor!r} is {y[tuple(places[0])]} for sample {places[0, 0]}."
                )
        return floats, hidden


def first_of(stream: Iterator[tuple[str, np.ndarray]], tensors: Sequence[str]) -> list[np.ndarray]:
    """These tensors of a `Reference.stream`, which is left as soon as it has given them."""
    found = {}
    for tensor, x in stream:
        found[tensor] = x
        if all(each in found for each in tensors):
            break
    return [found[tensor] for tensor in tensors]


def _entries(source: SourceGraph, configured: SourceGraph) -> dict[str, str]:
    """For each input, the tensor that the model's own nodes get for it: the last of its preprocessing."""
    own, entries = {node.name for node in source.nodes}, {port.tensor: port.tensor for port in source.inputs}
    for node in configured.nodes:
        if node.name not in own and node.op in ("Mul", "Sub", "Div"):
            entries = {tensor: node.outputs[0] if last == node.inputs[0] else last for tensor, last in entries.items()}
    return entries
