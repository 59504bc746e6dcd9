"""Proves which keys a constant mask hides from each query, so that the array can skip their products."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hls4ml_q.engine.broadcasts import is_uniform
from hls4ml_q.engine.rows import Rows
from hls4ml_q.ir.layers import Binary, Concat, Layer, Lookup, Reduce, Requantize, Rescale, Thresholds, Window
from hls4ml_q.ir.palette import distinct_rows

_WIDEST = 52  # bits, as pairs of bounds are sorted as complex numbers

Bounds = np.ndarray  # the lowest and the highest value of each element: `[2, row, element]`


def reach_of(rows: Rows, scores: int) -> np.ndarray | None:
    """For each row, the keys beyond which the input of this number does not matter, and the result is always 0."""
    call, source = rows.call, rows.call.inputs[scores]
    if not any(classes.any() for classes in rows.classes.values()) or rows.count == 1:
        return None
    if len(call.outputs) > 1 or call.outputs[0].size != source.size:
        return None
    if any(layer.type.width > _WIDEST for layer in (*call.inputs, *call.layers)):
        return None
    kinds, numbers = distinct_rows(np.stack(list(rows.classes.values()), axis=1))
    classes = dict(zip(rows.classes, kinds.T))
    bounds = {each: _any_value(each, len(kinds)) for each in call.inputs}
    # Where an element of a layer may change with the score in its own place.
    follows = {source: np.ones((len(kinds), source.size), bool)}
    matters = np.zeros_like(follows[source])
    for layer in call.layers:
        operands = [bounds[each] for each in layer.inputs]
        if isinstance(layer, Requantize):
            whole = replace(layer, row_class=classes[layer.name], shape=(len(kinds), layer.size))
            bounds[layer], ignores = _requantized(whole, operands[0]), _ignores_input(whole)
        else:
            bounds[layer] = _combined(layer, operands)
            is_product = isinstance(layer, Binary) and layer.operation == "mul"
            not_zero = [bounds[each].any(axis=0) | follows.get(each, False) for each in layer.inputs]
            ignores = ~np.all(not_zero, axis=0) if is_product else np.array(False)
        if own := [follows[each] for each in layer.inputs if each in follows]:
            if isinstance(layer, Requantize | Binary):
                follows[layer] = np.any(own, axis=0) & ~ignores
            else:
                matters |= np.any(own, axis=0)
    matters |= follows.get(call.outputs[0], False) | bounds[call.outputs[0]].any(axis=0)
    reach = source.size - matters[:, ::-1].argmax(axis=1)
    return reach[numbers] if reach.min() < source.size else None


def _any_value(layer: Layer, rows: int) -> Bounds:
    return np.broadcast_to(np.reshape([layer.type.low, layer.type.high], (2, 1, 1)), (2, rows, layer.size))


def _combined(layer: Layer, operands: list[Bounds]) -> Bounds:
    rows = operands[0].shape[1]
    if isinstance(layer, Binary):
        corners = np.array([layer.evaluate(a, b) for a in operands[0] for b in operands[1]], np.int64)
        is_square = layer.inputs[0] is layer.inputs[1]
        return _any_value(layer, rows) if is_square else np.stack([corners.min(axis=0), corners.max(axis=0)])
    if isinstance(layer, Window | Concat) or (isinstance(layer, Reduce) and layer.weights is None):  # these only rise
        return layer.evaluate(*(each.reshape(2 * rows, -1) for each in operands)).reshape(2, rows, -1).astype(np.int64)
    return _any_value(layer, rows)


def _turning_points(layer: Requantize) -> np.ndarray:
    """Between these codes it only rises or only falls."""
    if isinstance(layer, Lookup):
        return layer.first + np.arange(layer.values.shape[1])
    starts = np.unique(layer.starts[:, 1:]) if isinstance(layer, Rescale) else np.zeros(0, int)
    return np.concatenate([starts - 1, starts])


def _requantized(layer: Requantize, x: Bounds) -> Bounds:
    """`layer` has all rows of `x`."""
    if not isinstance(layer, Lookup | Thresholds | Rescale) or (isinstance(layer, Rescale) and layer.wraps):
        return _any_value(layer, 1).reshape(x.shape).copy()
    ends, places = x.reshape(2, -1), np.arange(x[0].size)
    if is_uniform(layer):
        pairs, places = np.unique(ends[0] + 1j * ends[1], return_inverse=True)
        firsts = np.zeros(len(pairs), int)
        firsts[places] = np.arange(ends.shape[1])
        ends, one_class = ends[:, firsts], np.zeros(1, int)
        layer = replace(layer, row_class=one_class, column_class=one_class, shape=(len(firsts),))
    codes = np.concatenate([ends, np.clip(_turning_points(layer)[:, None], *ends)])
    results = layer.evaluate(codes).astype(np.int64)
    return np.stack([results.min(axis=0), results.max(axis=0)])[:, places].reshape(x.shape)


def _ignores_input(layer: Requantize) -> np.ndarray:
    """Even an input beyond its range, as the scores that were skipped may be."""
    if isinstance(layer, Rescale) and layer.segments == 1:
        gains = replace(layer, floor=layer.multiplier, ceiling=layer.multiplier).limits()[0]
        return np.asarray(gains == 0).reshape(layer.shape)
    return np.array(isinstance(layer, Lookup) and layer.values.shape[1] == 1)
