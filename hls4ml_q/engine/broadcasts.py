"""Moves work on a broadcast tensor to before the broadcast, so that a mask of the keys stays a single row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import fields, replace

import numpy as np

from hls4ml_q.ir.geometry import FILL, Axis, Geometry
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Layer, Reduce, Requantize, Window

_LABELS = ("name", "node", "approximation", "declared")


def with_late_broadcasts(graph: LayerGraph) -> LayerGraph:
    """Blocks that then do the same to the same row share one layer."""
    names = Names([*(layer.name for layer in graph.layers), *graph.homes])
    known: dict[Hashable, Layer] = {}

    def on_row(layer: Requantize) -> Layer:
        values = (getattr(layer, field.name) for field in fields(layer) if field.name not in _LABELS)
        key = type(layer), *(tuple(each.flat) if isinstance(each, np.ndarray) else each for each in values)
        if key not in known:
            known[key] = replace(layer, name=names.unique(f"{layer.name}_row"))
        return known[key]

    def rule(layer: Layer, _: Counter[Layer]) -> Layer | None:
        if isinstance(layer, Window):
            return _in_one_step(layer)
        if not isinstance(layer, Requantize | Reduce) or layer.declared:
            return None
        if not repeats_its_input(window := layer.inputs[0]):
            return None
        (row,) = window.inputs
        if isinstance(layer, Reduce):
            is_extreme = layer.size == 1 and layer.operation != "sum" and layer.weights is None
            return replace(layer, inputs=(row,), taps=row.size) if is_extreme else None
        if not is_uniform(layer):
            return None
        return replace(window, name=layer.name, inputs=(on_row(applied_to(layer, row)),), shape=layer.shape)

    return graph.rewrite(rule)


def _in_one_step(layer: Window) -> Window | None:
    """In place of two windows that together only repeat a row, as PyTorch's do with a padding mask."""
    if not isinstance(first := layer.inputs[0], Window):
        return None
    (row,) = first.inputs
    if not row.size == layer.shape[-1] < layer.size:
        return None
    places = np.arange(row.size, dtype=np.int32)
    for window in (first, layer):
        places = window.geometry.gather(places.reshape(window.geometry.input_shape), FILL)
    if (places.reshape(-1, row.size) != np.arange(row.size)).any():
        return None
    repeats = Axis(1, np.zeros((layer.size // row.size, 1), int))
    return replace(layer, inputs=(row,), geometry=Geometry(Axis.identity(1), repeats, row.size))


def is_uniform(layer: Requantize) -> bool:
    """Whether all its elements have the same function."""
    return all(table.shape[::2] == (1, 1) for table in layer.tables.values())


def applied_to(uniform: Requantize, source: Layer) -> Requantize:
    one_class = np.zeros(1, int)
    return replace(uniform, inputs=(source,), shape=source.shape, row_class=one_class, column_class=one_class, lines=())


def repeats_its_input(layer: Layer) -> bool:
    if not isinstance(layer, Window) or layer.geometry.input_shape[:2] != (1, 1) or layer.geometry.fills:
        return False
    return layer.size > layer.inputs[0].size
