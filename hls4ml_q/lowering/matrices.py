"""The rule for constant matrices."""

from __future__ import annotations

import numpy as np

from hls4ml_q.ir import layers, ops
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.builder import MAX_WIDTH_FOR_ROUNDED_FACTORS, Builder, whole_factors
from hls4ml_q.lowering.chains import MULTIPLIER_BITS, unit_of
from hls4ml_q.lowering.equalized import equalized_weights
from hls4ml_q.lowering.reloadable import filling
from hls4ml_q.lowering.rules import by_group, lower_op, origin_of
from hls4ml_q.lowering.values import Value
from hls4ml_q.lowering.weights import Weights, compact, integer_weights, weighted_sums, width_to_equalize


@lower_op.register
def _dense(op: ops.Dense, builder: Builder, x: Value) -> Value:
    groups, outputs, taps = op.weights.shape
    vectors = op.size // (groups * outputs)
    x = builder.one_scale(builder.sized(x).reshape((vectors, groups * taps)), 0)
    lines = by_group(x, groups, taps, op.depthwise)
    reloads = builder.reloads(op.node)
    uneven = lines.map(lambda line: line.gain).varies(-1) and not reloads and not _holds_an_input(x.layer)
    if width := width_to_equalize(op, builder.settings, uneven):
        weights, results = equalized_weights(op, lines, _ends_by_group(op, builder, x), width)
    elif scaled := _with_input_scales(integer_weights(op, builder.settings, reloads), lines, x.type, reloads):
        weights, results = scaled
    else:
        return _dense(op, builder, builder.inexact([x])[0])

    origin, codes = origin_of(op, weights.approximation), weights.codes
    common = {
        "shape": op.shape,
        "declared": {"weights": builder.sizing.weight_type(codes, weights.bits)} if reloads else {},
    }
    layer: layers.Layer
    if op.depthwise:
        fields = {"operation": "sum", "taps": taps, "channels": groups, "weights": codes[:, 0].T}
        layer = builder.add(layers.Reduce, origin, [x], **common, **fields)
    else:
        layer = builder.add(layers.MatVec, origin, [x], **common, weights=codes)
    y = Value(layer, (vectors, groups, outputs), unquantized=x.unquantized or weights.unquantized, grown=True)
    return y.meaning_lines(results).reshape(op.shape)


def _holds_an_input(layer: layers.Layer) -> bool:
    """Nothing says that an input's features fill its type, so their scales do not tell which of them count."""
    if isinstance(layer, layers.Window | layers.Concat):
        return any(map(_holds_an_input, layer.inputs))
    return isinstance(layer, layers.Input)


def _ends_by_group(op: ops.Dense, builder: Builder, x: Value) -> np.ndarray:
    """The lowest and the highest code that each weight meets, as `[2, group, tap]`."""
    groups, _, taps = op.weights.shape
    lowest, highest = builder.ranges.ends(x.layer).reshape(2, -1, groups * taps)
    ends = np.stack([lowest.min(axis=0), highest.max(axis=0)]).astype(float)
    return ends.reshape(2, taps, groups).swapaxes(1, 2) if op.depthwise else ends.reshape(2, groups, taps)


def _with_input_scales(
    weights: Weights, lines: Palette[Affine], inputs: IntType, reloads: bool
) -> tuple[Weights, Palette[Affine]] | None:
    """Inputs of different scales meet through integer multipliers, which go into the weights.

    Also gives what the sums mean. None if those multipliers would be too coarse.
    """
    gains, own_width = lines.map(lambda line: line.gain), IntType.of(weights.codes).width
    room = min(MULTIPLIER_BITS, 62 - own_width)
    units = gains.gathered([2], 3).map(lambda group: unit_of(group, max(room, 1)))
    if reloads and gains.varies(-1):
        units = Palette.combine(lambda unit, group: filling(unit, group, room), units, gains.gathered([2], 3))
    factors, rounded = whole_factors(gains, units)
    if rounded and inputs.width > MAX_WIDTH_FOR_ROUNDED_FACTORS:
        return None
    offsets = weighted_sums(weights.codes, lines.map(lambda line: line.bias))
    results = Palette.combine(lambda w, unit, offset: Affine(w * unit, w * offset), weights.scale, units, offsets)
    codes, bits = weights.codes, weights.bits
    if factors.entries != (1,):
        codes = compact(codes * np.array(factors.entries, np.int64)[factors.aligned(3)[0]][:, None, :])
        bits = own_width + room + 1
    return Weights(codes, weights.scale, weights.approximation or rounded, weights.unquantized, bits), results
