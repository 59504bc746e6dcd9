"""A range for each element. A layer's one type can be far too wide for some, as behind a Concat of unlike tensors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layers import Binary, Concat, Input, Layer, Lookup, MatVec, Reduce, Rescale, Thresholds, Window
from hls4ml_q.ir.steps import Number
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.values import Value

_MAX_CANDIDATES = 256


class Ranges:
    def __init__(self) -> None:
        self._ends: dict[Layer, np.ndarray] = {}

    def ends(self, last: Layer) -> np.ndarray:
        """The lowest and the highest code of each element, as two samples."""
        for layer in topological([last]):
            if layer not in self._ends:
                reached = _extremes(layer, [self._ends[source] for source in layer.inputs])
                self._ends[layer] = np.stack([reached.min(axis=0), reached.max(axis=0)]).astype(layer.type.dtype)
        return self._ends[last]

    def real_ends(self, value: Value) -> list[Number]:
        """Numbers between which all of the tensor's real values lie."""
        codes, numbers = self.ends(value.layer), np.broadcast_to(value.meaning.index, value.shape).ravel()
        chains = enumerate(value.meaning.entries)
        return [end for number, chain in chains for end in bounds(chain, IntType.of(codes[:, numbers == number]))]


def _extremes(layer: Layer, inputs: list[np.ndarray]) -> np.ndarray:
    """Samples of codes that enclose each of the layer's results."""
    match layer:
        case _ if layer.declared:  # its values may change
            pass
        case MatVec(weights=np.ndarray() as weights) | Reduce(weights=np.ndarray() as weights):
            rising, falling = (replace(layer, weights=part(weights, 0)) for part in (np.maximum, np.minimum))
            return rising.evaluate(inputs[0]).astype(layer.type.dtype) + falling.evaluate(inputs[0][::-1])
        case Input():
            return layer.ends
        case Binary():
            return layer.evaluate(inputs[0][[0, 0, 1, 1]], inputs[1][[0, 1, 0, 1]])
        case Window() | Concat() | Reduce() | Thresholds():
            return layer.evaluate(*inputs)
        case Lookup() if layer.values.shape[1] <= _MAX_CANDIDATES:
            return _at(layer, [layer.first + entry for entry in range(layer.values.shape[1])], inputs[0])
        case Rescale(wraps=False) if len(starts := np.unique(layer.starts[:, 1:]).tolist()) <= _MAX_CANDIDATES:
            return _at(layer, [start - before for start in starts for before in (0, 1)], inputs[0])
    return np.array([[layer.type.low], [layer.type.high]], layer.type.dtype).repeat(layer.size, axis=1)


def _at(layer: Layer, codes: list[int], ends: np.ndarray) -> np.ndarray:
    """For a function that is monotonic between these codes."""
    inner = np.array(codes, ends.dtype).reshape(-1, 1)
    return layer.evaluate(np.concatenate([ends, np.minimum(np.maximum(inner, ends[0]), ends[1])]))
