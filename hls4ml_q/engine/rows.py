"""A call as the same layers for each of its rows, such as a norm's tokens. A vector unit is built for one row.

So one unit serves tensors of any length, and the engine can hand it a part of a tensor while it makes the next.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hls4ml_q.engine.broadcasts import is_uniform
from hls4ml_q.engine.heads import places_in_source
from hls4ml_q.engine.partition import Call
from hls4ml_q.host.port import Port
from hls4ml_q.ir.geometry import FILL, Geometry, divisors
from hls4ml_q.ir.layers import Binary, Concat, Input, Layer, Lookup, Reduce, Requantize, Thresholds, Window
from hls4ml_q.ir.palette import collapse
from hls4ml_q.ir.types import IntType

_MOST_LISTED = 1 << 26  # elements of a window whose places are compared one by one
_MOST_TABLED_FLAGS = 1 << 12  # a larger causal mask is computed from the row and the column
_ONE_CLASS = np.zeros(1, int)


@dataclass(frozen=True, eq=False)
class Rows:
    call: Call  # of the first row. Its layers keep their names
    count: int
    classes: Mapping[str, np.ndarray]  # for each requantizer, its `row_class` through all rows


def in_rows(call: Call) -> Rows:
    """As many as it has. A call whose layers mix all of their input is one row."""
    for count in reversed(divisors(_most_rows(call))[1:]):
        if rows := _cut(call, count):
            return rows
    return Rows(call, 1, {layer.name: layer.row_class for layer in call.layers if isinstance(layer, Requantize)})


def _most_rows(call: Call) -> int:
    sizes, groups = [layer.size for layer in (*call.inputs, *call.layers)], []
    for layer in call.layers:
        if isinstance(layer, Reduce):
            groups.append(layer.size // layer.channels)
        elif isinstance(layer, Concat):
            groups.append(layer.size // sum(layer.runs))
        elif not isinstance(layer, Binary | Window | Requantize) or layer.size > _MOST_LISTED:
            return 1
    return math.gcd(*sizes, *(groups or [layer.size // layer.shape[-1] for layer in call.outputs]))


def stand_in(name: str, size: int, codes: IntType) -> Input:
    port = replace(Port.of_shape(name, (size,)), width=codes.width, signed=codes.signed)
    return Input(name=name, shape=(size,), range=codes, port=port)


def _cut(call: Call, count: int) -> Rows | None:
    new: dict[Layer, Layer] = {each: stand_in(each.name, each.size // count, each.type) for each in call.inputs}
    layers, classes = list[Layer](), dict[str, np.ndarray]()
    for layer in call.layers:
        fields: dict[str, Any] | None = {}
        if isinstance(layer, Window):
            fields = _window_row(layer, count)
        elif isinstance(layer, Requantize):
            fields = _requantizer_row(layer, count)
        if fields is None:
            return None
        row = replace(layer, inputs=tuple(new[each] for each in layer.inputs), shape=(layer.size // count,), **fields)
        sources = row.inputs
        for each in _as_comparison(row) if isinstance(row, Lookup) else [row]:
            first: dict[str, Any] = {}
            if isinstance(each, Requantize):
                classes[each.name], first["row_class"] = each.row_class, each.row_class[:1]
            layers.append(replace(each, inputs=sources, **first))
            sources = (layers[-1],)
        new[layer] = layers[-1]
    inputs, outputs = (tuple(new[each] for each in side) for side in (call.inputs, call.outputs))
    return Rows(Call(tuple(layers), inputs, outputs), count, classes)


def _window_row(layer: Window, count: int) -> dict[str, Any] | None:
    places, length = places_in_source(layer).reshape(count, -1), layer.inputs[0].size // count
    first, starts = places[0], np.arange(count, dtype=np.int32)[:, None] * length
    if first.max() >= length or not np.array_equal(places, np.where(first == FILL, FILL, first + starts)):
        return None
    return {"geometry": Geometry.of_moves(first.astype(int), (length,))}


def _requantizer_row(layer: Requantize, count: int) -> dict[str, Any] | None:
    """With `row_class` for all rows. Where a row is a part of a pixel, each part has classes of its own."""
    tables, length = layer.tables, layer.size // count
    if is_uniform(layer):
        return {"row_class": np.zeros(count, int), "column_class": _ONE_CLASS, "lines": ()}
    classes = (layer.row_class[:, None] + layer.column_class).ravel()
    if not length % layer.channels:
        grid = classes.reshape(count, -1)
        rows = grid.min(axis=1)
        columns = grid[0] - rows[0]
        return {"row_class": rows, "column_class": columns} if (grid == rows[:, None] + columns).all() else None
    parts, rest = divmod(layer.channels, length)
    if rest:
        return None
    most, cut = max(len(table) for table in tables.values()), {}
    for name, table in tables.items():
        whole = np.broadcast_to(table, (most, table.shape[1], layer.channels))
        split = whole.reshape(most, -1, parts, length).swapaxes(1, 2).reshape(most * parts, -1, length)
        cut[name] = table if table.shape[::2] == (1, 1) else split
    cut, numbers = distinct_classes(cut)
    rows = numbers[((classes * (most > 1))[:, None] * parts + np.arange(parts)).ravel()]
    return {"row_class": rows, "column_class": _ONE_CLASS, "lines": (), **cut}


def distinct_classes(tables: Mapping[str, np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A requantizer's tables without repeated classes, and the new number of each class."""
    count = max(len(table) for table in tables.values())
    varying = [table.reshape(count, -1) for table in tables.values() if len(table) > 1]
    seen: dict[tuple[Any, ...], int] = {}
    keys = (tuple(_as_key(table[number]) for table in varying) for number in range(count))
    numbers = np.array([seen.setdefault(key, len(seen)) for key in keys])
    firsts = np.unique(numbers, return_index=True)[1]
    return {name: _collapsed(table[firsts] if len(table) > 1 else table) for name, table in tables.items()}, numbers


def _as_key(values: np.ndarray) -> Any:
    return tuple(values.tolist()) if values.dtype == object else values.tobytes()


def _collapsed(table: np.ndarray) -> np.ndarray:
    """It keeps its entries."""
    classes, _, channels = collapse(table).shape
    return table[:classes, :, :channels]


def _as_comparison(layer: Lookup) -> list[Layer]:
    """A table that shows the first keys of each row grows with the square of the sequence. A limit by row does not."""
    flags = layer.values[:, 0]
    if layer.values.shape[1] > 1 or flags.size <= _MOST_TABLED_FLAGS or len(layer.column_class) > 1:
        return [layer]
    limits, columns = flags.sum(axis=1), np.arange(layer.size)
    if not np.array_equal(flags, columns < limits[:, None]):
        return [layer]
    counter = replace(
        layer,
        name=f"{layer.name}_key",
        values=columns.reshape(1, 1, -1),
        range=IntType(0, layer.size),
        row_class=np.zeros_like(layer.row_class),
    )
    shown = Thresholds(
        name=layer.name,
        node=layer.node,
        inputs=(counter,),
        shape=layer.shape,
        row_class=layer.row_class,
        column_class=layer.column_class,
        range=IntType(0, 1),
        thresholds=limits.reshape(-1, 1, 1),
        falling=np.ones((1, 1, 1), bool),
    )
    return [counter, shown]
