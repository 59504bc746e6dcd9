"""Runs a file on whole batches, as it was saved, so that a check does not rest on the compiler's view of a sample."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.reference.call import TIE_WIDTH, Array
from hls4ml_q.reference.graph import Reference

log = logging.getLogger(__name__)

MAX_BATCH_VALUES = 1 << 22  # in one tensor; a convolution's windows are ten times that


class SavedReference:
    def __init__(self, graph: SourceGraph, dtype: DTypeLike = np.float64) -> None:
        self._batch = graph.batch
        self.samples_per_run = _samples_per_run(graph)
        if self._batch and self.samples_per_run > 1:
            inputs = tuple(replace(port, shape=(self.samples_per_run, *port.shape[1:])) for port in graph.inputs)
            graph = replace(graph, inputs=inputs, nodes=tuple(map(self._batch.as_saved, graph.nodes)))
        self._reference = Reference(graph, dtype)

    def reference_of(self, graph: SourceGraph) -> Reference | None:
        """Its own, if that runs this very graph. A second would hold all the weights again."""
        return self._reference if self._reference.graph is graph else None

    def stream(
        self, batches: Sequence[Array], keep: Collection[str] = (), tie_width: float = TIE_WIDTH
    ) -> Iterator[tuple[str, Array]]:
        """As `Reference.stream`, for the samples of the arrays `(N, ...)`."""
        size, count = self.samples_per_run, len(batches[0])
        rows = np.arange(-(-count // size) * size) % count  # the last run is filled up
        stacks = [x[rows].reshape(-1, *port.shape) for x, port in zip(batches, self._reference.graph.inputs)]
        for name, runs in self._reference.stream(stacks, keep, tie_width):
            if self._batch and (place := self._batch.places.get(name)):
                samples = replace(place, axis=place.axis + 1).split(runs, size).swapaxes(0, 1)
            else:
                samples = np.broadcast_to(runs[:, None], (len(runs), size, *runs.shape[1:]))
            yield name, samples.reshape(len(rows), *samples.shape[2:])[:count]


def _samples_per_run(graph: SourceGraph) -> int:
    if (batch := graph.batch) is None:
        return 1
    if batch.size * batch.largest <= MAX_BATCH_VALUES:
        return batch.size
    if not batch.originals:  # nothing in the file names the batch's size, so it runs on fewer samples too
        return min(max(MAX_BATCH_VALUES // batch.largest, 2), batch.size, 16)
    log.info("The file's batch of %d is too large to run whole, so the reference runs one sample.", batch.size)
    return 1
