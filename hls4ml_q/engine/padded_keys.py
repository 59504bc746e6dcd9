"""Pads attention's keys to a number that its stages can be folded by. A ViT has a prime number of tokens."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from hls4ml_q.engine.broadcasts import is_uniform
from hls4ml_q.engine.vector_units import VECTOR_LANES
from hls4ml_q.ir.geometry import FILL, Axis, Geometry
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Binary, Layer, MatMul, Reduce, Requantize, Rescale, Window
from hls4ml_q.ir.types import IntType

_MOST_PADDING = 1 / 6  # of the keys
_FEWEST_KEYS = 32  # fewer gain little from being folded


def with_padded_keys(graph: LayerGraph) -> LayerGraph:
    """The further keys take no part in a row's maximum and sum, and meet values of 0, so the results stay the same."""
    readers: dict[Layer, list[Layer]] = {layer: [] for layer in graph.layers}
    for layer in graph.layers:
        for source in layer.inputs:
            readers[source].append(layer)
    first_of: dict[str, MatMul] = {}
    for first in graph.layers:
        # In a chain of products, one that ends an attention does not also begin one.
        if isinstance(first, MatMul) and first.name not in first_of and _is_worth_padding(first.n_out):
            first_of |= {layer.name: first for layer in _attention(first, readers)}
    names = Names([*(layer.name for layer in graph.layers), *graph.homes])

    def rule(layer: Layer, _: Counter[Layer]) -> Layer | None:
        return _padded(layer, first_of[layer.name], names) if layer.name in first_of else None

    return graph.rewrite(rule) if first_of else graph


def _is_worth_padding(keys: int) -> bool:
    return keys > _FEWEST_KEYS and _padded_count(keys) > keys


def _padded_count(keys: int) -> int:
    """A multiple of the highest power of two that a stream's word can have, and that takes little padding."""
    multiples = (keys + -keys % (VECTOR_LANES >> halvings) for halvings in range(VECTOR_LANES.bit_length()))
    return next(count for count in multiples if count - keys <= _MOST_PADDING * keys)


def _is_broadcast(layer: Layer, rows: int, keys: int) -> bool:
    if not isinstance(layer, Window) or layer.geometry.shape != (rows, keys, 1, 1, 1):
        return False
    return layer.inputs[0].size == rows and np.array_equal(layer.geometry.rows.taps[:, 0], np.arange(rows))


def _attention(first: MatMul, readers: dict[Layer, list[Layer]]) -> list[Layer]:
    """From the scores to the product with the values, if every layer between treats all rows and keys alike."""
    rows, keys = first.size // first.n_out, first.n_out
    found: dict[Layer, None] = {first: None}
    unvisited, ends = list(readers[first]), set[Layer]()
    while unvisited:
        match layer := unvisited.pop():
            case MatMul(by_columns=True) if layer.n_in == keys and layer.inputs[0].size == first.size:
                ends.add(layer)
                continue
            case Requantize() if is_uniform(layer):
                pass
            case Reduce(operation="sum" | "max", channels=1, weights=None) if (layer.taps, layer.size) == (keys, rows):
                pass
            case _ if not (isinstance(layer, Binary) or _is_broadcast(layer, rows, keys)):
                return []
        if layer not in found:
            found[layer] = None
            unvisited += readers[layer]
    is_closed = all(source in found for layer in found if layer is not first for source in layer.inputs)
    return [*found, *ends] if is_closed and all(end.inputs[1] not in found for end in ends) else []


def _padded(layer: Layer, first: MatMul, names: Names) -> Layer:
    """`layer` already reads padded inputs."""
    keys, rows = first.n_out, first.size // first.n_out
    padded, one = _padded_count(keys), np.zeros(1, int)
    if isinstance(layer, MatMul):
        x, matrix = layer.inputs
        is_first = layer.name == first.name
        outer = layer.matrices * (first.n_in if is_first and layer.by_columns else 1)
        taps = np.where(np.arange(padded) < keys, np.arange(padded), FILL)[:, None]
        geometry = Geometry(Axis.identity(outer), Axis(keys, taps), matrix.size // (outer * keys))
        shape = (outer, padded, geometry.channels)
        longer = Window(name=names.unique(f"{layer.name}_pad"), inputs=(matrix,), shape=shape, geometry=geometry)
        return replace(layer, inputs=(x, longer), shape=(*layer.shape[:2], padded) if is_first else layer.shape)
    if isinstance(layer, Reduce):
        neutral = 0 if layer.operation == "sum" else layer.inputs[0].type.low
        masked = _masked(layer.inputs[0], keys, padded, neutral, names.unique(f"{layer.name}_mask"))
        return replace(layer, inputs=(masked,), taps=padded)
    if layer.size == rows:
        return layer
    if isinstance(layer, Window):
        geometry = Geometry(Axis.identity(rows), Axis(1, np.zeros((padded, 1), int)), 1)
        return replace(layer, shape=(rows, padded), geometry=geometry)
    if isinstance(layer, Requantize):
        return replace(layer, shape=(rows, padded), row_class=one, column_class=one)
    return replace(layer, shape=(rows, padded))


def _masked(source: Layer, keys: int, padded: int, neutral: int, name: str) -> Rescale:
    """The further keys' values become `neutral`."""
    codes, is_key = source.type | IntType(neutral, neutral), np.arange(padded).reshape(1, 1, -1) < keys

    def table(value: int) -> np.ndarray:
        return np.full((1, 1, 1), value, codes.dtype)

    return Rescale(
        name=name,
        inputs=(source,),
        shape=source.shape,
        row_class=np.zeros(source.size // padded, int),
        column_class=np.zeros(1, int),
        range=codes,
        multiplier=is_key.astype(int),
        bias=np.where(is_key, 0, neutral),
        shift=0,
        starts=table(source.type.low),
        tie=table(0),
        floor=table(codes.low),
        ceiling=table(codes.high),
    )
