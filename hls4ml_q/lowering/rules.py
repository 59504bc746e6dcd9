"""One rule for each op: from its inputs' values to its own."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from functools import singledispatch

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import layers, ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.layer_graph import LayerGraph, Probe
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Chain, Quantizer, Round, Step
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.builder import MAX_WIDTH_FOR_ROUNDED_FACTORS, Builder, whole_factors
from hls4ml_q.lowering.chains import MULTIPLIER_BITS, bounds, unit_of, unit_of_sum
from hls4ml_q.lowering.losers import near_each_other, near_the_best
from hls4ml_q.lowering.ports import lower_input, lower_output
from hls4ml_q.lowering.reloadable import declared_weights, filling
from hls4ml_q.lowering.values import Value
from hls4ml_q.lowering.weights import compact, equalized_weights, integer_weights, weighted_sums
from hls4ml_q.passes.domains import LOGARITHM, warn_of_logarithm
from hls4ml_q.passes.precisions import forced_type

_MAX_WAITING = 64  # steps in a meaning; each further one costs time for all before it


def lower(graph: OpGraph, settings: Settings, built: LayerGraph | None = None) -> LayerGraph:
    builder = Builder(settings, (op.node for op in graph.ops if op.node), built.rooms if built else {})
    tensors = defaultdict(list)
    for name, placed in graph.tensors.items():
        tensors[placed.op].append((name, placed.view))
    values: dict[Op, Value] = {}
    probed_by: dict[str, str] = {}
    for op in graph.ops:
        value = values[op] = builder.remember(lower_op(op, builder, *(values[source] for source in op.inputs)))
        layer = value.layer
        builder.homes.setdefault(op.node, layer.name)
        if op.role == "reorder" and layer is not values[op.inputs[0]].layer:
            builder.reordered[layer] = builder.producer(values[op.inputs[0]])
        if tensors[op]:
            builder.tensors[value] = tensors[op][0]
        elif isinstance(op, ops.Reshape) and (shown := builder.tensors.get(values[op.inputs[0]])):
            builder.tensors[value] = shown
        # A layer shows the first source tensor that its codes stand for, or the last of its own node's.
        if tensors[op] and (layer.name not in probed_by or probed_by[layer.name] == op.node == layer.node):
            builder.probes[layer.name] = Probe(value.meaning, value.shape, *tensors[op][0])
            probed_by[layer.name] = op.node
    inputs = tuple(layer for op in graph.inputs if isinstance(layer := values[op].layer, layers.Input))
    outputs = tuple(layer for op in graph.outputs if isinstance(layer := values[op].layer, layers.Output))
    lowered = LayerGraph(
        inputs,
        outputs,
        builder.probes,
        builder.homes,
        tuple(builder.unquantized),
        *builder.overflows.finish(),
        builder.rooms,
    )
    notes = {builder.homes[node]: reason for node, reason in builder.notes.items()}

    def noted(layer: layers.Layer, _: object) -> layers.Layer | None:
        return replace(layer, approximation=layer.approximation or notes[layer.name]) if layer.name in notes else None

    return lowered.rewrite(noted)


def origin_of(op: Op, approximation: str | None = None) -> Composer:
    return Composer(op.node, op.role, op.approximation or approximation)


@singledispatch
def lower_op(op: Op, builder: Builder, *inputs: Value) -> Value:
    raise AssertionError(f"a pass should have removed the {type(op).__name__} of node {op.node!r}")


lower_op.register(ops.Input, lower_input)
lower_op.register(ops.Output, lower_output)


@lower_op.register
def _reshape(op: ops.Reshape, builder: Builder, x: Value) -> Value:
    return x.reshape(op.shape)


@lower_op.register
def _elementwise(op: ops.Elementwise, builder: Builder, x: Value) -> Value:
    if len(x.meaning.entries[0]) > _MAX_WAITING:
        x = (builder.exactly_on_grid([x], (), through_zero=False) or [x])[0]
    x, rounds = replace(x, waiting=(*x.waiting[-_MAX_WAITING:], op.node)), False
    if op.role == "wrap" and _changes_nothing(op.stages[0].entries[0], x):
        return replace(x, grown=False)
    trained = not op.approximation and builder.reloads(op.node)
    for stage in op.stages:
        if isinstance(first := stage.entries[0], Quantizer):
            before, x, rounds = x, builder.quantize(x, stage, origin_of(op)), True  # type: ignore[arg-type]
            if forced := forced_type(op):
                builder.overflows.watch(before, stage, x.layer, op.node, forced)  # type: ignore[arg-type]
            x = replace(x, unquantized=x.unquantized and bool(op.approximation))
            if op.approximation and isinstance(first, Round) and first.low is not None and first.high is not None:
                x = replace(x, nominal=IntType(first.low, first.high))
        else:
            if first == LOGARITHM and any(bounds(chain, x.type)[0] <= 0 for chain in x.meaning.entries):
                warn_of_logarithm(op.node)
            x = x.then(stage)
            builder.movable |= {x.layer} if trained else set()
    if op.approximation and not rounds:
        builder.notes[op.node] = op.approximation
    return x


def _changes_nothing(rounding: Step, x: Value) -> bool:
    """Whether all values are whole and within its limits, so that integer arithmetic needs no layer to wrap."""
    if not x.is_affine or any(line.gain.denominator > 1 or line.bias.denominator > 1 for line in x.lines.entries):
        return False
    return all(rounding.exact(end) == end for chain in x.meaning.entries for end in bounds(chain, x.type))


@lower_op.register
def _window(op: ops.Window, builder: Builder, x: Value) -> Value:
    geometry = op.geometry
    if op.feeds_sum:
        x = builder.one_scale(builder.sized(x).reshape((x.layer.size // geometry.channels, geometry.channels)), 0)
    x = x.reshape(geometry.input_shape)
    code, filled = _fill(x, op.fill) if geometry.fills else (0, None)
    layer = builder.add(
        layers.Window, origin_of(op), [x], shape=op.shape, geometry=geometry.grouped(op.groups), fill=code
    )

    entries, index = x.meaning.entries, x.meaning.aligned(3)
    if filled or index.shape[:2] != (1, 1):
        index = geometry.gather(np.broadcast_to(index, (*x.shape[:2], index.shape[2])), 0)
    if filled:
        entries, index = entries + filled.entries, np.where(geometry.outside, filled.index + len(entries), index)
    rows, columns, *_, channels = geometry.shape
    by_group = (rows, columns, geometry.taps, op.groups, channels // op.groups)
    meaning = Palette.build(entries, index).reshape(geometry.shape, by_group)
    meaning = Palette(meaning.entries, meaning.aligned(5).swapaxes(2, 3))
    meaning = meaning.reshape((rows, columns, op.groups, geometry.taps, by_group[-1]), op.shape)
    return replace(x, layer=layer, shape=op.shape, meaning=meaning, nominal=None if geometry.fills else x.nominal)


def _fill(x: Value, real: Fraction) -> tuple[int, Palette[Chain] | None]:
    """The code to pad with and, unless it already stands for `real`, what it is to mean in the padding."""
    code = min(max(0, x.type.low), x.type.high)
    if not x.is_affine or x.lines.map(lambda line: line.gain).aligned(3).shape[:2] != (1, 1):
        return code, Palette.uniform((Affine(0, real),))
    if (line := x.lines.entries[0]).gain:
        exact = round(line.inverse().exact(real))
        fits = (x.type | IntType(exact, exact)).width <= x.type.width + 1
        if fits and all(line.exact(exact) == real for line in x.lines.entries):
            return exact, None
    return code, x.lines.map(lambda line: (Affine(line.gain, real - line.gain * code),))


def _by_group(x: Value, groups: int, taps: int, interleaved: bool) -> Palette[Affine]:
    """The meaning as `[vector, group, tap]`."""
    vectors = x.layer.size // (groups * taps)
    lines = x.reshape((vectors, taps, groups) if interleaved else (vectors, groups, taps)).lines
    return Palette(lines.entries, lines.aligned(3).swapaxes(1, 2) if interleaved else lines.aligned(3))


@lower_op.register
def _dense(op: ops.Dense, builder: Builder, x: Value) -> Value:
    groups, outputs, taps = op.weights.shape
    vectors = op.size // (groups * outputs)
    x = builder.one_scale(builder.sized(x).reshape((vectors, groups * taps)), 0)
    lines = _by_group(x, groups, taps, op.depthwise)
    reloads = builder.reloads(op.node)
    if builder.settings.get("EqualizeWeights", op.node):
        weights, lines = equalized_weights(op, lines, builder.settings)
    else:
        weights = integer_weights(op, builder.settings, reloads)

    # Inputs of different scales meet through integer multipliers, which go into the weights.
    gains, room = lines.map(lambda line: line.gain), min(MULTIPLIER_BITS, 62 - IntType.of(weights.codes).width)
    units = gains.gathered([2], 3).map(lambda group: unit_of(group, max(room, 1)))
    if reloads and gains.varies(-1):
        units = Palette.combine(lambda unit, group: filling(unit, group, room), units, gains.gathered([2], 3))
    factors, rounded = whole_factors(gains, units)
    if rounded and x.type.width > MAX_WIDTH_FOR_ROUNDED_FACTORS:
        return _dense(op, builder, builder.inexact([x])[0])
    codes = weights.codes
    if factors.entries != (1,):
        codes = compact(codes * np.array(factors.entries, np.int64)[factors.aligned(3)[0]][:, None, :])

    origin = origin_of(op, weights.approximation or rounded)
    bits = weights.bits if factors.entries == (1,) else IntType.of(weights.codes).width + room + 1
    common = {"shape": op.shape, "declared": {"weights": declared_weights(codes, bits)} if reloads else {}}
    layer: layers.Layer
    if op.depthwise:
        fields = {"operation": "sum", "taps": taps, "channels": groups, "weights": codes[:, 0].T}
        layer = builder.add(layers.Reduce, origin, [x], **common, **fields)
    else:
        layer = builder.add(layers.MatVec, origin, [x], **common, weights=codes)
    offsets = weighted_sums(weights.codes, lines.map(lambda line: line.bias))
    result = Palette.combine(lambda w, unit, offset: Affine(w * unit, w * offset), weights.scale, units, offsets)
    y = Value(layer, (vectors, groups, outputs), unquantized=x.unquantized or weights.unquantized, grown=True)
    return y.meaning_lines(result).reshape(op.shape)


@lower_op.register
def _reduce(op: ops.Reduce, builder: Builder, x: Value) -> Value:
    _, taps, channels = x.shape
    if op.kind == "sum":
        x = builder.one_scale(builder.affine(x), 1)
    else:
        x = builder.ordered(near_the_best(x, 1, op.kind == "max"), 1)
    layer = builder.add(
        layers.Reduce, origin_of(op), [x], shape=op.shape, operation=op.kind, taps=taps, channels=channels
    )
    if op.kind != "sum":
        return replace(x, layer=layer, shape=op.shape, waiting=x.waiting if not x.is_affine else ())
    biases = _by_group(x, channels, taps, interleaved=True).map(lambda line: line.bias)
    offsets = weighted_sums(np.ones((channels, 1, taps), np.int8), biases)
    offsets = Palette(offsets.entries, offsets.aligned(3).swapaxes(1, 2))
    lines = Palette.combine(Affine, x.lines.map(lambda line: line.gain), offsets)
    return Value(layer, op.shape, unquantized=x.unquantized, grown=True).meaning_lines(lines)


@lower_op.register
def _binary(op: ops.Binary, builder: Builder, a: Value, b: Value) -> Value:
    gains, origin, operation = [1, 1], origin_of(op), op.kind
    if op.kind in ("max", "min"):
        a, b = builder.on_grid(near_each_other(a, b, op.kind == "max"), ())
        lines = a.lines
    elif op.kind == "mul":
        centred = {x: _without_offset(builder, builder.sized(x)) for x in dict.fromkeys((a, b))}  # a square stays one
        a, b = centred[a], centred[b]
        lines = Palette.combine(lambda p, q: Affine(p.gain * q.gain), a.lines, b.lines)
    else:
        operation, operands = "add", [builder.affine(a), builder.affine(b)]
        operands[1] = operands[1].then(Palette.uniform(Affine(-1 if op.kind == "sub" else 1)))
        first, second = (x.type for x in operands)
        movable = bool(builder.movable.intersection(x.layer for x in operands))

        def line_of_sum(p: Affine, q: Affine) -> Affine:
            unit = unit_of_sum((p.gain, first), (q.gain, second))
            return Affine(filling(unit, [p.gain, q.gain]) if movable else unit, p.bias + q.bias)

        lines = Palette.combine(line_of_sum, *(x.lines for x in operands))
        builder.movable |= {x.layer for x in operands if movable}
        units = lines.map(lambda line: Fraction(line.gain))
        for side, x in enumerate(operands):
            factors, rounded = whole_factors(x.lines.map(lambda line: line.gain), units)
            origin = replace(origin, approximation=origin.approximation or rounded)
            if factors.is_uniform and not movable:
                gains[side] = factors.entries[0]
            else:
                scaled = builder.multiply(x, factors, Composer(op.node, "gain"))
                operands[side] = builder.remember(scaled.meaning_lines(units.map(Affine)))
        a, b = operands
    layer = builder.add(layers.Binary, origin, [a, b], shape=op.shape, operation=operation, gains=tuple(gains))
    grown = a.grown or b.grown or operation in ("add", "mul")
    return Value(layer, op.shape, unquantized=a.unquantized or b.unquantized, grown=grown).meaning_lines(lines)


def _without_offset(builder: Builder, x: Value) -> Value:
    return builder.on_grid([x], (), through_zero=True)[0] if any(line.bias for line in x.lines.entries) else x


@lower_op.register
def _concat(op: ops.Concat, builder: Builder, a: Value, b: Value) -> Value:
    # Activations that need a cast get it now, so that it does not touch the other input.
    a, b = (builder.sized(x) if x.unquantized and x.grown and not x.is_affine else x for x in (a, b))
    runs = tuple(math.prod(x.shape[op.axis :]) for x in (a, b))
    layer = builder.add(layers.Concat, origin_of(op), [a, b], shape=op.shape, runs=runs)
    meaning = Palette.concatenate([a.meaning, b.meaning], [a.shape, b.shape], op.axis)
    return Value(layer, op.shape, meaning, (), a.unquantized or b.unquantized, a.grown or b.grown)


@lower_op.register
def _top_k(op: ops.TopK, builder: Builder, x: Value) -> Value:
    x = builder.ordered(near_the_best(x, op.axis, op.largest, op.shape[op.axis], op.indices), op.axis, op.indices)
    fields = {"classes": x.shape[-1], "largest": op.largest, "indices": op.indices}
    layer = builder.add(layers.TopK, origin_of(op), [x], shape=op.shape, **fields)
    return Value(layer, op.shape) if op.indices else replace(x, layer=layer, shape=op.shape)
