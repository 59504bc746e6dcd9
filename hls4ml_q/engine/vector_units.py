"""Calls of the same structure share one set of dataflow stages. Its tables have a class for each call."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np

from hls4ml_q.engine.partition import MAX_DATA_BITS, Call
from hls4ml_q.engine.rows import Rows, distinct_classes, stand_in
from hls4ml_q.ir.geometry import Geometry
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Embedding, Folding, Input, Layer, Lookup, Output, Requantize, Rescale
from hls4ml_q.ir.palette import collapse
from hls4ml_q.ir.types import IntType

_LABELS = ("name", "node", "inputs", "approximation", "lines", "variable_scale")
_MERGED = ("row_class", "range", "shift", "first", "tie_parity")  # beside a requantizer's tables

VECTOR_LANES = 32  # of the streams to and from a unit, at most: wider ones leave the RAMs of their FIFOs half empty


def _plain(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.shape, tuple(value.ravel().tolist())
    if isinstance(value, Geometry):
        return value.input_shape, _plain(value.rows.taps), _plain(value.columns.taps)
    if isinstance(value, dict):
        return tuple(value.items())
    return value if isinstance(value, int | str | tuple | IntType | None) else id(value)


def _form(layer: Layer) -> Hashable:
    """All that two layers must have in common to share a stage."""
    if layer.keeps_state or isinstance(layer, Embedding):
        return layer
    names = [field.name for field in fields(layer) if field.name not in _LABELS]
    if not isinstance(layer, Requantize):
        return type(layer), *(_plain(getattr(layer, name)) for name in names)
    own = [_plain(getattr(layer, name)) for name in names if name not in (*_MERGED, *layer.tables)]
    takes_any_range = isinstance(layer, Lookup) or (isinstance(layer, Rescale) and not layer.wraps)
    has_odd_ties = isinstance(layer, Rescale) and layer.has_ties and layer.tie_parity
    return type(layer), len(layer.row_class), None if takes_any_range else layer.range, has_odd_ties, *own


def structure(call: Call) -> Hashable:
    numbers = {layer: number for number, layer in enumerate((*call.inputs, *call.layers))}
    layers = tuple((_form(layer), *(numbers[source] for source in layer.inputs)) for layer in call.layers)
    return layers, tuple(source.size for source in call.inputs), tuple(numbers[layer] for layer in call.outputs)


def _hull(types: Iterable[IntType]) -> IntType:
    return reduce(or_, types)


def can_share_streams(calls: Sequence[Call]) -> bool:
    """Their tensors take the stream's type, and one that the engine stores whole must still fit its memory."""
    for ends in zip(*((*call.inputs, *call.outputs) for call in calls)):
        types = [layer.type for layer in ends]
        if min(codes.width for codes in types) <= MAX_DATA_BITS < _hull(types).width:
            return False
    return True


def _comparable(layer: Requantize, others: Sequence[Requantize]) -> dict[str, np.ndarray]:
    """Its tables at the shift, or from the first code, that all of them will have."""
    tables = layer.tables
    if isinstance(layer, Rescale):
        longer = max(each.shift for each in others if isinstance(each, Rescale)) - layer.shift
        tables |= {name: tables[name].astype(object) << longer for name in ("multiplier", "bias", "tie")}
    if isinstance(layer, Lookup):
        earlier = layer.first - min(each.first for each in others if isinstance(each, Lookup))
        tables["values"] = np.pad(layer.values, ((0, 0), (earlier, 0), (0, 0)), "edge")
    return tables


def _merged(layers: Sequence[Requantize], classes: Sequence[np.ndarray]) -> tuple[Requantize, np.ndarray]:
    """The first of them with the tables of all, and the row classes of all calls, one after another."""
    each_ones = [_comparable(layer, layers) for layer in layers]
    counts = [max(len(table) for table in tables.values()) for tables in each_ones]
    changes: dict[str, Any] = {"range": _hull(layer.range for layer in layers)}
    for name, pick in (("shift", max), ("first", min)):
        changes |= {name: pick(getattr(layer, name) for layer in layers)} if hasattr(layers[0], name) else {}
    if isinstance(layers[0], Rescale):
        changes["tie_parity"] = max(each.tie_parity * each.has_ties for each in layers if isinstance(each, Rescale))

    merged = {}
    for name in layers[0].tables:
        _, entries, channels = np.max([tables[name].shape for tables in each_ones], axis=0)
        padded = (np.pad(t[name], ((0, 0), (0, entries - t[name].shape[1]), (0, 0)), "edge") for t in each_ones)
        whole = np.concatenate([np.broadcast_to(table, (n, entries, channels)) for table, n in zip(padded, counts)])
        table = collapse(whole.astype(IntType.of(whole).dtype))
        keeps_entries = name in ("starts", "values", "thresholds")
        merged[name] = np.broadcast_to(table, (len(table), entries, table.shape[2])) if keeps_entries else table
    firsts = np.cumsum(counts) - counts
    rows = np.concatenate([own * (n > 1) + first for own, first, n in zip(classes, firsts, counts)])
    if all(len(table) == 1 for table in merged.values()):
        rows = np.zeros_like(rows)
    elif not layers[0].column_class.any():
        merged, numbers = distinct_classes(merged)
        rows = numbers[rows]
    own_rows = rows[-len(layers[0].row_class) :]
    changes.update(merged)
    return replace(layers[0], row_class=own_rows, lines=(), **changes), rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Sent(Input):
    width: int

    def foldings(self) -> Iterable[Folding]:
        return [Folding(self.width)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Returned(Output):
    width: int

    def foldings(self) -> Iterable[Folding]:
        return [Folding(self.width)]


@dataclass(frozen=True, eq=False)
class VectorUnit:
    calls: tuple[Call, ...]  # in the program's order
    rows: tuple[Rows, ...]  # of each

    @property
    def row(self) -> Call:
        return self.rows[0].call

    @property
    def row_count(self) -> int:
        """In a frame."""
        return sum(each.count for each in self.rows)

    @cached_property
    def input_types(self) -> list[IntType]:
        return [_hull(layer.type for layer in alike) for alike in zip(*(call.inputs for call in self.calls))]

    @cached_property
    def output_types(self) -> list[IntType]:
        return [layer.type for layer in self.graph([1] * len(self.row.inputs), [1] * len(self.row.outputs)).outputs]

    @cached_property
    def _requantizers(self) -> dict[str, tuple[Requantize, np.ndarray]]:
        if len(self.rows) == 1:
            own = (layer for layer in self.row.layers if isinstance(layer, Requantize))
            return {layer.name: (layer, self.rows[0].classes[layer.name]) for layer in own}
        return {
            layers[0].name: _merged(layers, [rows.classes[each.name] for rows, each in zip(self.rows, layers)])
            for layers in zip(*(rows.call.layers for rows in self.rows))
            if isinstance(layers[0], Requantize)
        }

    @property
    def operations(self) -> int:
        """Of one row, in its busiest layer."""
        return max(layer.operations for layer in self.row.layers)

    def graph(self, input_lanes: Sequence[int], output_lanes: Sequence[int]) -> LayerGraph:
        """One row, with types and tables that serve all. Its layers have the first call's names."""
        call = self.row
        new: dict[Layer, Layer] = {}
        inputs = []
        for number, (source, codes, width) in enumerate(zip(call.inputs, self.input_types, input_lanes)):
            end = stand_in(f"{call.layers[0].name}_sent{number}", source.size, codes)
            inputs.append(_Sent(name=end.name, shape=source.shape, range=codes, port=end.port, width=width))
            new[source] = inputs[-1]
        for layer in call.layers:
            shared = self._requantizers[layer.name][0] if layer.name in self._requantizers else layer
            new[layer] = replace(shared, inputs=tuple(new[source] for source in layer.inputs))
        outputs = []
        for layer, width in zip(call.outputs, output_lanes):
            end = stand_in(f"{layer.name}_returned", layer.size, new[layer].type)
            outputs.append(
                _Returned(name=end.name, inputs=(new[layer],), shape=layer.shape, port=end.port, width=width)
            )
        return LayerGraph(tuple(inputs), tuple(outputs), {}, {})

    def for_all_rows(self, layer: Layer) -> Layer:
        """A layer of `graph` as it is built. One whose tables differ counts its rows through all calls of a frame."""
        if not isinstance(layer, Requantize) or layer.name not in self._requantizers:
            return layer
        classes = self._requantizers[layer.name][1]
        if (classes.reshape(self.row_count, -1) == layer.row_class).all():
            return layer
        return replace(layer, row_class=classes, shape=(self.row_count, *layer.shape))
