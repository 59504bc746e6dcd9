"""Lowers inputs and outputs, and describes their ports."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from hls4ml_q.host.port import Port
from hls4ml_q.ir import layers, ops
from hls4ml_q.ir.attention_ops import MINUS_INFINITY
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.graph import short_identifier
from hls4ml_q.ir.layer_graph import Probe, sample_shape
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.steps import IDENTITY, Affine, Number, Polyline, peak
from hls4ml_q.ir.types import IntType
from hls4ml_q.ir.view import View
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.values import Value

MAX_REAL_PORT_WIDTH = 63  # beyond it, codes with an offset are the lesser evil


def _fraction_bits(gain: Number) -> int | None:
    """n, if the gain is 2^-n."""
    gain = Fraction(gain)
    if gain <= 0 or gain.numerator.bit_count() > 1 or gain.denominator.bit_count() > 1:
        return None
    return gain.denominator.bit_length() - gain.numerator.bit_length()


def _port(
    name: str, op: ops.Input | ops.Output, lines: Palette[Affine], codes: IntType, variable: bool, **fields: Any
) -> Port:
    """`lines` is in the model's layout. If they are `variable`, no type in the sources may tell of them."""
    shape: Shape = tuple(op.shape[axis] for axis in np.argsort(op.order))
    batch = 0 if isinstance(op, ops.Output) and op.whole else len(shape) - len(sample_shape(shape))
    if not lines.is_uniform:
        lines = Palette(lines.entries, lines.aligned(len(shape))[(0,) * batch])
    real = not variable and lines.is_uniform and lines.entries[0].bias == 0
    return Port(
        name=name,
        tensor=op.tensor,
        shape=shape[batch:],
        order=tuple(axis - batch for axis in op.order[batch:]),
        width=codes.width,
        signed=codes.signed,
        scale=lines.map(lambda line: line.gain).array(float),
        offset=lines.map(lambda line: line.bias).array(float),
        fraction_bits=_fraction_bits(lines.entries[0].gain) if real else None,
        **fields,
    )


def lower_input(op: ops.Input, builder: Builder) -> Value:
    assert op.entry
    entry, name = op.entry, builder.name(Composer(op.node))
    origins = {"quantizes": entry.quantizes, "guessed": entry.guessed, "forced": entry.forced}
    variable = any(map(builder.reloads, (op.node, *op.absorbed)))
    port = _port(
        name, op, entry.meaning, entry.type, variable, encoding=entry.encoding, integers=entry.integers, **origins
    )
    ranges: dict[str, Any] = {"range": entry.type, "usual": entry.usual, "variable_scale": variable}
    layer = layers.Input(name=name, node=op.node, shape=op.shape, approximation=op.approximation, port=port, **ranges)
    builder.homes |= dict.fromkeys(op.absorbed, name)
    if unquantized := bool(op.approximation):
        builder.unquantized[op.node] = None
    lines = Palette(entry.meaning.entries, entry.meaning.aligned(len(op.shape)).transpose(op.order))
    return Value(layer, op.shape, unquantized=unquantized, nominal=entry.type).meaning_lines(lines)


def lower_output(op: ops.Output, builder: Builder, x: Value) -> Value:
    mask = None if x.mask_bound is None else (float(x.mask_bound), repr(op.mask_level))
    x = builder.for_port(x)
    variable = x.variable_scale
    x = x if variable else _plainest(x, builder)
    name = short_identifier(op.tensor, builder.settings.longest_name)
    name = builder.name(Composer("", name if name[:1].isalpha() else f"output_{name}"))
    lines = Palette(x.lines.entries, x.lines.aligned(len(op.shape)).transpose(np.argsort(op.order)))
    port = _port(name, op, lines, x.type | x.nominal if x.nominal else x.type, variable, mask=mask)
    layer = layers.Output(name=name, node=x.node, inputs=(x.layer,), shape=op.shape, port=port)
    view = View.in_order(op.shape, range(len(op.shape))).transpose(np.argsort(op.order).tolist())
    meaning = x.then(Palette.uniform(_unmasking(*port.mask))).meaning if port.mask else x.meaning
    builder.probes[name] = Probe(meaning, x.shape, op.tensor, view)
    return replace(x, layer=layer)


def _unmasking(bound: float, value: str) -> Polyline:
    masked = Affine(0, Fraction(np.clip(float(value), MINUS_INFINITY, -MINUS_INFINITY)))
    return Polyline((Fraction(bound),), (masked, IDENTITY) if masked.bias < 0 else (IDENTITY, masked))


def _plainest(x: Value, builder: Builder) -> Value:
    """The real value where the scales are powers of two; else at least one meaning for all pixels, if that is exact."""
    lines, axes = x.lines.entries, range(len(x.shape))
    if len(lines) == 1 and lines[0].bias == 0 and lines[0].gain > 0:
        return x
    binary_scales = x.type.width > 1 and all(_fraction_bits(peak([line.gain])) is not None for line in lines)
    if binary_scales and (grids := builder.grids([x], axes, through_zero=True)):
        step = grids.entries[0].gain
        largest = peak(end for line in lines for end in bounds((line,), x.type))
        if _fraction_bits(step) is not None and largest < step * 2 ** (MAX_REAL_PORT_WIDTH - 1):
            return builder.regrid(x, grids, Composer(x.node))
    if any(x.meaning.varies(axis - len(axes)) for axis in axes[:-1]):
        return (builder.exactly_on_grid([x], axes[:-1], through_zero=False) or [x])[0]
    return x
