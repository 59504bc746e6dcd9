"""Several frames side by side, for models whose tensors are too short to fill a processor's vector registers.

Each value of a tensor is followed by the same value of the other frames. To most layers those are further channels.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hls4ml_q.ir.layers import Binary, Concat, Layer, MatMul, MatVec, Recurrent, Reduce, Requantize, Window

FRAMES = 32  # 16-bit values in the widest vector register
_KINDS = {"input", "output", "binary", "concat", "window", "reduce", "matvec", "matmul", "recurrent"}
_SMALL_TENSOR = 2048  # values, up to which all frames of a layer stay in the second-level cache
_SMALL_LAYER = 4096  # products, on average. Above that, a frame's own packed products are quicker
_RECURRENT_TENSOR = 1 << 18  # a cell's steps are short and wait for each other, so it gains until memory is the limit


def frames_at_once(layers: Sequence[Layer]) -> int:
    cells = [inner for layer in layers if isinstance(layer, Recurrent) for inner in layer.cell]
    for layer in (*layers, *cells):
        if layer.keeps_state or not (layer.kind in _KINDS or isinstance(layer, Requantize)):
            return 1
    largest = max(layer.size for layer in layers)
    if cells:
        return FRAMES if largest <= _RECURRENT_TENSOR else 1
    products = [layer.operations for layer in layers if isinstance(layer, MatVec | MatMul)]
    return FRAMES if largest <= _SMALL_TENSOR and sum(products) <= _SMALL_LAYER * len(products) else 1


def interleaved(layer: Layer, frames: int) -> Layer:
    """The layer that does this one's work for all frames. Products and cells have kernels of their own for that."""
    if frames == 1:
        return layer
    shape = (layer.size * frames,)
    match layer:
        case Binary():
            return replace(layer, shape=shape)
        case Concat(runs=(first, second)):
            return replace(layer, shape=shape, runs=(first * frames, second * frames))
        case Window(geometry=geometry):
            return replace(layer, shape=shape, geometry=replace(geometry, channels=geometry.channels * frames))
        case Reduce():
            weights = None if layer.weights is None else layer.weights.repeat(frames, axis=1)
            return replace(layer, shape=shape, channels=layer.channels * frames, weights=weights)
        case Requantize():
            return replace(layer, shape=shape, **_channels_as_classes(layer))
    return layer


def _channels_as_classes(layer: Requantize) -> dict[str, Any]:
    """The fields with which each pixel is a row and each channel a column, so that all frames share a table entry."""
    classes, _, channels = np.max([table.shape for table in layer.tables.values()], axis=0)
    if channels == 1:
        return {}
    pixel_classes = (layer.row_class[:, None].astype(int) + layer.column_class).ravel()
    fields = {"row_class": pixel_classes * (channels if classes > 1 else 0), "column_class": np.arange(channels)}
    for name, table in layer.tables.items():
        if table.shape[0] * table.shape[2] > 1:
            whole = np.broadcast_to(table, (classes, table.shape[1], channels))
            fields[name] = whole.swapaxes(1, 2).reshape(classes * channels, -1, 1)
    return fields
