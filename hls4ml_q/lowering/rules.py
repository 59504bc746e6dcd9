"""One rule for each op: from its inputs' values to its own."""

from __future__ import annotations

import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import singledispatch

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import layers, ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import above
from hls4ml_q.ir.layer_graph import LayerGraph, Probe
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import EXPONENTIAL, LOGARITHM, Affine, Chain, Quantizer, Round, Step, exact
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.builder import Builder, TooWide
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.guesses import guessed_nodes
from hls4ml_q.lowering.losers import near_the_best
from hls4ml_q.lowering.ports import lower_input, lower_output
from hls4ml_q.lowering.values import Value
from hls4ml_q.lowering.weights import weighted_sums
from hls4ml_q.passes.accuracy import needing_small_values
from hls4ml_q.passes.precisions import forced_type
from hls4ml_q.system.memory import collecting_rarely

_MAX_WAITING = 64  # steps in a meaning; each further one costs time for all before it


@collecting_rarely()
def lower(graph: OpGraph, settings: Settings, built: LayerGraph | None = None) -> LayerGraph:
    builder, fine = Builder(settings, graph, built.sizes if built else {}), needing_small_values(graph)
    tensors = defaultdict(list)
    for name, placed in graph.tensors.items():
        if not placed.marked:
            tensors[placed.op].append((name, placed.view))
    values: dict[Op, Value] = {}
    probed_by: dict[str, str] = {}
    for op in graph.ops:
        value = _within_the_widest(op, builder, [values[source] for source in op.inputs])
        value = value if value.fine == (op in fine) else replace(value, fine=op in fine)
        values[op] = builder.remember(value)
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
        builder.sizing.sizes,
    )
    lowered = replace(lowered, guessed=guessed_nodes(graph, settings, builder.guesses))
    notes = {builder.homes[node]: reason for node, reason in builder.notes.items()}

    def noted(layer: layers.Layer, _: object) -> layers.Layer | None:
        return replace(layer, approximation=layer.approximation or notes[layer.name]) if layer.name in notes else None

    return lowered.rewrite(noted)


def _within_the_widest(op: Op, builder: Builder, inputs: list[Value]) -> Value:
    """Where exact arithmetic on unquantized tensors gets too wide, they are cast: each by itself, or else together."""
    if not any(x.unquantized for x in inputs):
        return lower_op(op, builder, *inputs)
    with suppress(TooWide):
        return lower_op(op, builder, *inputs)
    with suppress(TooWide):
        return lower_op(op, builder, *(builder.rounded(x) if x.unquantized else x for x in inputs))
    coarse = [replace(x, fine=False) for x in inputs]
    if isinstance(op, ops.Binary) and op.kind != "mul":
        return lower_op(op, builder, *builder.inexact(coarse))
    return lower_op(op, builder, *(builder.rounded(x) if x.unquantized or x.grown else x for x in coarse))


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
    if op.role == "mask" and x.type.high - x.type.low == 1 and not x.variable_scale:
        return _of_a_flag(op, x)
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
            if first == LOGARITHM:
                _watch_exponential(builder, x, op.node)
            x = replace(x.then(stage), trained=x.trained or trained)
    if op.approximation and not rounds:
        builder.notes[op.node] = op.approximation
    return x


def _of_a_flag(op: ops.Elementwise, x: Value) -> Value:
    """Every function of two codes is a line, which needs no layer."""

    def line(chain: Chain, *steps: Step) -> Affine:
        low, high = (exact((*chain, *steps), code) for code in (x.type.low, x.type.high))
        return Affine(high - low, low - (high - low) * x.type.low)

    return x.meaning_lines(Palette.combine(line, x.meaning, *op.stages), grown=False, nominal=None)


def _watch_exponential(builder: Builder, x: Value, node: str) -> None:
    """Before a logarithm, the limit of an exponential that waits in `x` is not lost in any saturation."""
    if any(EXPONENTIAL in chain for chain in x.meaning.entries):
        fault = "it takes the logarithm of an exponential that is infinite in float32. Check the data."
        builder.forbid(x, (Affine(Fraction(1, 2**127)), *above(1)), node, fault)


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
        nearest = round(line.inverse().exact(real))
        fits = (x.type | IntType(nearest, nearest)).width <= x.type.width + 1
        if fits and all(line.exact(nearest) == real for line in x.lines.entries):
            return nearest, None
    return code, x.lines.map(lambda line: (Affine(line.gain, real - line.gain * code),))


def by_group(x: Value, groups: int, taps: int, interleaved: bool) -> Palette[Affine]:
    """The meaning as `[vector, group, tap]`."""
    vectors = x.layer.size // (groups * taps)
    lines = x.reshape((vectors, taps, groups) if interleaved else (vectors, groups, taps)).lines
    return Palette(lines.entries, lines.aligned(3).swapaxes(1, 2) if interleaved else lines.aligned(3))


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
    biases = by_group(x, channels, taps, interleaved=True).map(lambda line: line.bias)
    offsets = weighted_sums(np.ones((channels, 1, taps), np.int8), biases)
    offsets = Palette(offsets.entries, offsets.aligned(3).swapaxes(1, 2))
    lines = Palette.combine(Affine, x.lines.map(lambda line: line.gain), offsets)
    return Value(layer, op.shape, unquantized=x.unquantized, grown=True).meaning_lines(lines)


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
