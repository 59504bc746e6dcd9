"""Several pixels in a cycle, where their number does not divide the row.

The layer is then built for slightly longer rows, and each row of its streams starts a new word. The places that fill a
row's last word hold copies of that word's first pixels, so they stay within every range that was proven.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hls4ml_q.ir.geometry import Axis, Geometry
from hls4ml_q.ir.layers import Binary, Concat, Folding, Layer, MatVec, Reduce, Requantize, Window
from hls4ml_q.ir.layers.base import MAX_PIXELS
from hls4ml_q.schedule.plumbing import Fork


@dataclass(frozen=True, eq=False)
class Padding:
    """A layer's longer form at one folding."""

    original: Layer
    changes: Mapping[str, Any]  # to its fields
    folding: Folding
    rows_in: tuple[int | None, ...]  # the real values in a row of each input, or None if no row is padded
    row_out: int | None

    def of(self, layer: Layer) -> Layer:
        return replace(layer, **self.changes)

    @cached_property
    def layer(self) -> Layer:
        return self.of(self.original)


def image_rows(layers: list[Layer]) -> dict[Layer, int]:
    """The number of rows in each layer's result, as the windows before or behind it tell."""
    rows: dict[Layer, int] = {}
    for layer in layers:
        if isinstance(layer, Window):
            rows[layer] = layer.streamed.rows.outputs
        elif known := [rows[source] for source in layer.inputs if source in rows]:
            rows[layer] = known[0]
    for layer in filter(rows.__contains__, reversed(layers)):
        for source in layer.inputs:
            rows.setdefault(source, layer.streamed.rows.size if isinstance(layer, Window) else rows[layer])
    return rows | {
        layer: rows[layer.inputs[0]] for layer in layers if isinstance(layer, Fork) and layer.inputs[0] in rows
    }


def _ignores_channels(layer: Layer) -> bool:
    """It treats all values alike, so its PE alone says how many it takes."""
    if isinstance(layer, Requantize):
        return layer.pixels == 1 and all(table.shape[2] == 1 for table in layer.tables.values())
    return isinstance(layer, Binary | Fork)


def pixel_count(layer: Layer) -> int | None:
    """Of a frame of its results. None for a layer that cannot be padded."""
    match layer:
        case Window():
            return layer.streamed.rows.outputs * layer.streamed.columns.outputs
        case MatVec() if type(layer) is MatVec and len(layer.weights) == 1:
            return layer.vectors
        case _ if _ignores_channels(layer):
            return layer.size // layer.shape[-1] if layer.shape else None
        case Reduce() | Requantize():
            return layer.size // layer.channels
        case Concat():
            return layer.size // sum(layer.runs)
    return None


def with_padded_rows(layer: Layer, rows: int, pixels: int) -> Padding | None:
    """None if it needs no padding for so many pixels, or cannot have it."""
    count = pixel_count(layer)
    if count is None or count % rows or not 1 < pixels <= min(MAX_PIXELS, count // rows):
        return None
    if isinstance(layer, Window):
        return _padded_window(layer, pixels)
    if (width := count // rows) % pixels == 0:
        return None
    columns, channels = _columns(width, pixels), layer.size // count
    changes: dict[str, Any] = {"shape": (rows, len(columns), channels)}
    folding = replace(layer.widest, pixels=pixels)
    if _ignores_channels(layer):
        folding = Folding(pixels * channels)
    elif isinstance(layer, Requantize):
        changes["row_class"], changes["column_class"] = _padded_classes(layer, rows, columns)
    return Padding(layer, changes, folding, tuple(source.size // rows for source in layer.inputs), layer.size // rows)


def with_padded_frame(port: Layer, lanes: int) -> Padding | None:
    """A port that takes the words of the AXI stream as they are. Its last one is partly filled, as a beat may be."""
    if port.size % lanes == 0 or port.size < lanes:
        return None
    return Padding(port, {"shape": (_rounded_up(port.size, lanes),)}, Folding(lanes), (None,) * len(port.inputs), None)


def _padded_classes(layer: Requantize, rows: int, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not (layer.row_class.any() or layer.column_class.any()):
        return np.zeros(rows, int), np.zeros(len(columns), int)
    if len(layer.row_class) == rows:
        return layer.row_class, layer.column_class[columns]
    of_pixels = np.add.outer(layer.row_class, layer.column_class).reshape(rows, -1)
    return np.zeros(1, int), of_pixels[:, columns].ravel()


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _columns(width: int, pixels: int) -> np.ndarray:
    """The real column that each column of a padded row holds."""
    rest = width % pixels or pixels
    return np.concatenate([np.arange(width), width - rest + np.arange(pixels - rest) % rest])


def _padded_window(layer: Window, pixels: int) -> Padding | None:
    geometry = layer.streamed
    columns, folding = geometry.columns, Folding(simd=geometry.taps * geometry.channels, pixels=pixels)
    if folding in layer.foldings_up_to(pixels):
        return None
    size = _rounded_up(columns.size, max(math.ceil(pixels * columns.pace), 1))
    padded = Axis(size, columns.taps[_columns(columns.outputs, pixels)], columns.pace)
    longer = Geometry(geometry.rows, padded, geometry.channels)
    row_in = columns.size * geometry.channels if size > columns.size else None
    row_out = layer.size // geometry.rows.outputs if padded.outputs > columns.outputs else None
    padding = Padding(layer, {"geometry": longer, "shape": longer.shape}, folding, (row_in,), row_out)
    if folding not in padding.layer.foldings_up_to(pixels):
        return None
    whole_word_is_padding = (size - columns.size) * geometry.channels >= padding.layer.lanes(folding).inputs[0]
    return None if whole_word_is_padding else padding
