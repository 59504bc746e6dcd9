"""A range for each element. A layer's one type can be far too wide for some, as behind a Concat of unlike tensors."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hls4ml_q.ir.chains import chain_bounds
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layers import Binary, Concat, Forest, Input, Layer, Lookup, MatVec, Reduce, Rescale, Thresholds, Window
from hls4ml_q.lowering.values import Value

_MAX_CANDIDATES = 256  # codes at which a layer is evaluated
_MAX_VALUES = 1 << 18  # at all those codes, unless they are only a few
_FEW_CANDIDATES = 4


class Ranges:
    def __init__(self) -> None:
        self._ends: dict[Layer, np.ndarray] = {}

    def ends(self, last: Layer) -> np.ndarray:
        """The lowest and the highest code of each element, as two samples."""
        for layer in [] if last in self._ends else topological([last]):
            if layer not in self._ends:
                reached = _extremes(layer, [self.ends(source) for source in layer.inputs])
                ends = np.stack([reached.min(axis=0), reached.max(axis=0)]).astype(layer.type.dtype)
                ends = np.minimum(np.maximum(ends, layer.type.low), layer.type.high)
                self._ends[layer] = ends.astype(layer.type.narrowest)  # a deep model keeps millions
        return self._ends[last].astype(last.type.dtype)

    def real_ends(self, value: Value) -> np.ndarray:
        """The lowest and the highest real value of each element, as two samples."""
        return chain_bounds(value.meaning, value.shape, self.ends(value.layer))

    def may_be_nonzero(self, value: Value) -> bool:
        """The layer's type often rules that out, which spares the ranges of all the layers before it."""
        whole_type = _ends_of_type(value.layer)
        return bool(chain_bounds(value.meaning, value.shape, whole_type).any() and self.real_ends(value).any())


def _extremes(layer: Layer, inputs: list[np.ndarray]) -> np.ndarray:
    """Samples of codes that enclose each of the layer's results."""
    match layer:
        case _ if layer.declared:  # its values may change
            pass
        case MatVec(weights=np.ndarray() as weights) | Reduce(weights=np.ndarray() as weights):
            rising, falling = (replace(layer, weights=part(weights, 0)) for part in (np.maximum, np.minimum))
            return rising.evaluate(inputs[0]).astype(layer.type.dtype) + falling.evaluate(inputs[0][::-1])
        case Input() | Forest():
            return layer.ends
        case Binary():
            return layer.evaluate(inputs[0][[0, 0, 1, 1]], inputs[1][[0, 1, 0, 1]])
        case Window() | Concat() | Reduce() | Thresholds():
            return layer.evaluate(*inputs)
        case Lookup() if _is_affordable(layer, layer.values.shape[1]):
            return _at(layer, [layer.first + entry for entry in range(layer.values.shape[1])], inputs[0])
        case Rescale(wraps=False) if _is_affordable(layer, len(starts := np.unique(layer.starts[:, 1:]).tolist())):
            return _at(layer, [start - before for start in starts for before in (0, 1)], inputs[0])
        case Rescale(wraps=False):
            return layer.limits()
    return _ends_of_type(layer)


def _ends_of_type(layer: Layer) -> np.ndarray:
    return np.array([[layer.type.low], [layer.type.high]], layer.type.dtype).repeat(layer.size, axis=1)


def _is_affordable(layer: Layer, candidates: int) -> bool:
    return candidates <= _FEW_CANDIDATES or (candidates <= _MAX_CANDIDATES and candidates * layer.size <= _MAX_VALUES)


def _at(layer: Layer, codes: list[int], ends: np.ndarray) -> np.ndarray:
    """For a function that is monotonic between these codes."""
    inner = np.array(codes, ends.dtype).reshape(-1, 1)
    return layer.evaluate(np.concatenate([ends, np.minimum(np.maximum(inner, ends[0]), ends[1])]))
