"""A type that the compiler guessed can be too coarse for the data. Only the model's own results show that."""

from __future__ import annotations

import logging
from collections.abc import Collection

import numpy as np

from hls4ml_q.api.verification.accuracy import Accuracy, Batches
from hls4ml_q.api.verification.comparison import CHUNK_VALUES, Firmware
from hls4ml_q.errors import RangeError
from hls4ml_q.host.port import Port
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.mask_ops import GIANT
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.reference import Reference

log = logging.getLogger(__name__)


class Guard:
    """Judges the outputs as `verify` does, without the layers before them."""

    def __init__(self, source: SourceGraph, graph: LayerGraph, firmware: Firmware, tolerance: float) -> None:
        self._graph, self._firmware, self._tolerance = graph, firmware, tolerance
        self._reference = Reference(source)
        self._step = max(CHUNK_VALUES // sum(layer.size for layer in graph.layers), 1)

    def check(self, batches: Batches) -> None:
        graph, samples = self._graph, len(batches[0])
        batches = [_as_the_user_typed_it(layer.port, batch) for layer, batch in zip(graph.inputs, batches)]
        step = samples if graph.continuous else self._step
        accuracy = Accuracy(self._reference.graph, graph, batches, step, self._tolerance, self._reference)
        layers = [layer.name for layer in (*accuracy.outputs, *accuracy.discrete)]
        for first in range(0, samples, step):
            part = [batch[first : first + step].astype(np.float64) for batch in batches]
            codes = self._firmware(part, layers)
            accuracy.add(first, part, codes, self._tensors(part, accuracy.needed))
            if accuracy.discrete:
                list(accuracy.follow(first, part, codes, ()))
        if failure := accuracy.judge()[1]:
            self._report(*accuracy.blame(*failure))

    def _report(self, name: str, cause: str) -> None:
        if not any(layer.name == name and layer.node in self._graph.guessed for layer in self._graph.layers):
            log.warning("The types that you set do not suit this data, first at layer %r: %s", name, cause)
            return
        raise RangeError(
            f"the types that the compiler had to guess do not suit this data, first at layer {name!r}: {cause} "
            "Calibration chooses them from the data: give config_from_onnx_model its calibration_data."
        )

    def _tensors(self, batches: Batches, names: Collection[str]) -> dict[str, np.ndarray]:
        stacks = [x.reshape(-1, *port.shape) for x, port in zip(batches, self._reference.graph.inputs)]
        return dict(self._reference.stream(stacks, names))


def _as_the_user_typed_it(port: Port, batch: np.ndarray) -> np.ndarray:
    """What an input's own type rounds away is no fault of a guess."""
    if port.guessed or port.quantizes:
        return batch
    return np.where(batch <= -float(GIANT), batch, port.decode(port.encode(batch)))
