"""The rules for ops with a state. A cell is lowered once, by the ordinary rules, on states of a fixed type."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from hls4ml_q.ir import layers, ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import POSITIVE, outside
from hls4ml_q.ir.geometry import Geometry
from hls4ml_q.ir.layers import Layer
from hls4ml_q.ir.layers.recurrent import CellInput, State
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.recurrent_ops import Bound, Delays, Grid, Recurrence
from hls4ml_q.ir.steps import HALF, Affine, Round, peak
from hls4ml_q.ir.types import IntType, Precision
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.overflows import Overflows
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.state_ranges import Interval, state_magnitudes
from hls4ml_q.lowering.values import Value

_FRACTION_BITS = 16  # of a state or a gate without a quantizer
_GUESSED_INTEGER_BITS = 16
_LARGEST_PROVEN = 2**20  # a worst case beyond this says little about the values, and would make the cell wide


class _CellAlarms(Overflows):
    """A test in a cell runs in every step. Its result leaves the cell with the others, and is watched there."""

    def __init__(self, outer: Overflows) -> None:
        vars(self).update(vars(outer), tests={})

    tests: dict[Layer, dict[str, str]]  # 1 where a test fails, and what that means

    def alarm(self, failed: Layer, tested: Layer, node: str, **meaning: str) -> None:
        self.tests[failed] = meaning


class _CellBuilder(Builder):
    """The states bound all that a cell computes, so no type in it is a guess. Its layers show as one."""

    def __init__(self, outer: Builder, step: Fraction) -> None:
        vars(self).update(vars(outer), probes={}, homes={}, _step=step)
        self.overflows = self.alarms = _CellAlarms(outer.overflows)

    _step: Fraction

    def reloads(self, node: str) -> bool:
        return False

    def inexact(self, values: Sequence[Value], by_channel: bool = False) -> list[Value]:
        integer = math.frexp(max(map(_magnitude, values)))[1] + 1
        precision = Precision(max(integer - round(math.log2(self._step)), 2), integer, True, "RND", "SAT")
        return [replace(self.cast(value, precision, "unquantized gate"), unquantized=True) for value in values]


def _interval(x: Value) -> Interval:
    ends = [float(end) for chain in x.meaning.entries for end in bounds(chain, x.type)]
    return min(ends), max(ends)


def _magnitude(x: Value) -> Fraction:
    return peak(end for chain in x.meaning.entries for end in bounds(chain, x.type))


@dataclass(frozen=True)
class _StateType:
    grid: Grid
    quantized: bool
    reason: str  # why it is approximate to round a value to the grid
    guess: Precision | None = None  # set if its range is not proven, so that it must be watched

    def hold(self, builder: Builder, x: Value, origin: Composer) -> Value:
        rounding = Round("half_even" if self.quantized else "half_ceil", self.grid.codes.low, self.grid.codes.high)
        held = builder.regrid(x, self.meaning, replace(origin, approximation=self.reason), rounding)
        if self.guess:
            builder.overflows.guard(held.layer, origin.node, self.guess)
        return replace(held, unquantized=not self.quantized)

    def start(self, builder: Builder, x: Value, origin: Composer) -> Value:
        """The state before the first step. No quantizer of the model limits that."""
        if self.quantized:
            low, high = (self.grid.scale * end for end in (self.grid.codes.low - HALF, self.grid.codes.high + HALF))
            fault = "its initial state is beyond the range of the state's quantizer. Check that input's data."
            builder.forbid(x, outside(low, high), origin.node, fault)
        return self.hold(builder, x, origin)

    @property
    def meaning(self) -> Palette[Affine]:
        return Palette.uniform(Affine(self.grid.scale))


def _step(builder: Builder, node: str) -> Fraction:
    """A smooth function is not followed more finely than the automatic step, so a finer one would only cost."""
    default, automatic = builder.settings.default("result"), Fraction(1, 2**_FRACTION_BITS)
    if state := builder.settings.forced(node, "state", by_default=False):
        return max(state.step, automatic)
    if (own := builder.settings.forced(node, "result")) and own.integer < 0:  # its values are small
        return automatic / 2**-own.integer
    return max(default.step, automatic) if default else automatic


def _state_types(op: Recurrence, given: dict[Op, Value], builder: Builder) -> dict[Op, _StateType]:
    """By previous state. `given` has the feeds, and the initial values of the states that have one."""
    ranges = {state.previous: (0.0, 0.0) for state in op.states} | {x: _interval(value) for x, value in given.items()}
    magnitudes: dict[Op, float] = {}
    for state in op.states:
        if isinstance(bound := state.values, Bound) and not (bound.growth and op.continuous):
            magnitudes[state.previous] = (
                max(bound.limit, *map(abs, ranges[state.previous])) + bound.growth * op.shape[1]
            )
    if any(not isinstance(state.values, Grid) and state.previous not in magnitudes for state in op.states):
        for previous, magnitude in state_magnitudes(op, ranges).items():
            if magnitude < _LARGEST_PROVEN:
                magnitudes.setdefault(previous, magnitude)

    types = {}
    for state in op.states:
        if isinstance(state.values, Grid):
            types[state.previous] = _StateType(state.values, True, "initial state rounded by its quantizer")
        else:
            types[state.previous] = _unquantized_type(magnitudes.get(state.previous), builder, op.node)
            builder.unquantized[op.node] = None
    return types


def _unquantized_type(magnitude: float | None, builder: Builder, node: str) -> _StateType:
    default, step = builder.settings.default("result"), _step(builder, node)
    fraction_bits = -round(math.log2(step))
    if magnitude is not None:
        top = max(math.ceil(Fraction(magnitude) / step), 1)
        return _StateType(Grid(step, IntType(-top, top)), False, f"unquantized state, in steps of 2^{-fraction_bits}")
    integer = default.integer if default else _GUESSED_INTEGER_BITS
    if own := builder.settings.forced(node, "result"):
        integer = max(integer, own.integer)
    guess = Precision(max(integer + fraction_bits, 2), integer, True, "RND", "SAT")
    return _StateType(Grid(step, guess.codes), False, f"unquantized state, as {guess}", guess)


def _cell_input(op: Op, builder: Builder, codes: IntType) -> CellInput:
    return CellInput(name=builder.name(origin_of(op)), node=op.node, shape=op.shape, range=codes)


def _same_in_every_step(builder: Builder, x: Value) -> Value:
    x = builder.sized(x)
    return builder.on_grid([x], [0, 1])[0] if x.meaning.varies(-2) or x.meaning.varies(-3) else x


def _add_feeds(op: Recurrence, builder: Builder, sequences: Sequence[Value], values: dict[Op, Value]) -> list[Value]:
    """Puts a step of each sequence into the cell's `values`. Gives the sequences as the layer reads them."""
    outer = [_same_in_every_step(builder, x) for x in sequences]
    for feed, x in zip(op.feeds, outer):
        meaning = Palette(x.meaning.entries, x.meaning.aligned(3)[0])
        values[feed] = Value(_cell_input(feed, builder, x.type), feed.shape, meaning, unquantized=x.unquantized)
    return outer


def _add_states(
    op: Recurrence, builder: Builder, given: Sequence[Value], values: dict[Op, Value]
) -> tuple[list[Value], dict[Op, _StateType]]:
    """Puts each previous state into the cell's `values`. Gives the initial states, and each next state's type."""
    initial = dict(zip((state.previous for state in op.states if state.given), given))
    by_previous = _state_types(op, values | initial, builder)
    outer, types = [], {}
    for state in op.states:
        kind = types[state.next] = by_previous[state.previous]
        if state.given:
            origin = Composer(op.node, f"initial_{state.previous.role}")
            outer.append(kind.start(builder, initial[state.previous], origin))
        layer = _cell_input(state.previous, builder, kind.grid.codes)
        values[state.previous] = Value(layer, layer.shape, unquantized=not kind.quantized).meaning_lines(kind.meaning)
    return outer, types


def _value_of(recurrent: layers.Recurrent, results: Sequence[Value]) -> Value:
    reason = next((layer.approximation for layer in reversed(recurrent.cell) if layer.approximation), None)
    meaning = Palette.concatenate([result.meaning for result in results], [result.shape for result in results], 1)
    unquantized = any(result.unquantized for result in results)
    return Value(replace(recurrent, approximation=reason), recurrent.shape, meaning, unquantized=unquantized)


@lower_op.register
def _recurrence(op: Recurrence, builder: Builder, *inputs: Value) -> Value:
    name, values = builder.name(origin_of(op)), dict[Op, Value]()
    outer = _add_feeds(op, builder, inputs[: len(op.feeds)], values)
    initial, types = _add_states(op, builder, inputs[len(op.feeds) :], values)
    outer += initial

    cell = _CellBuilder(builder, _step(builder, op.node))
    for inner in op.cell:
        values[inner] = lower_op(inner, cell, *(values[source] for source in inner.inputs))
        if inner in types:
            values[inner] = types[inner].hold(cell, values[inner], Composer(op.node, f"{inner.role}_next"))

    results = [values[result].reshape((op.shape[2], 1)) for result in op.results]
    results += [Value(failed, (op.shape[2], 1)) for failed in cell.alarms.tests]
    shape = (*op.shape[:3], len(results))
    recurrent = layers.Recurrent(
        name=name,
        node=op.node,
        inputs=tuple(x.layer for x in outer),
        shape=shape,
        feeds=tuple(values[feed].layer for feed in op.feeds),
        states=tuple(State(values[s.previous].layer, values[s.next].layer, s.given) for s in op.states),
        results=tuple(result.layer for result in results),
        continuous=op.continuous,
    )
    y = builder.remember(_value_of(recurrent, results))
    for number, meaning_of_failure in enumerate(cell.alarms.tests.values(), len(op.results)):
        failed = _picked(op, builder, y, [number])
        failed = builder.quantize(failed, Palette.uniform(POSITIVE), Composer(op.node, "test"))
        builder.overflows.alarm(failed.layer, y.layer, op.node, **meaning_of_failure)
    return _picked(op, builder, y, list(range(len(op.results))))


def _picked(op: Recurrence, builder: Builder, y: Value, results: list[int]) -> Value:
    if len(results) == y.shape[-1]:
        return y
    moves = np.arange(y.layer.size).reshape(y.shape)[..., results]
    window = ops.Window(node=op.node, role="results", shape=moves.shape, geometry=Geometry.of_moves(moves, y.shape))
    return builder.remember(lower_op(window, builder, y))


@lower_op.register
def _delays(op: Delays, builder: Builder, x: Value) -> Value:
    x = builder.sized(x)
    if any(line.bias for line in x.lines.entries) or x.meaning.varies(1 - len(x.shape)):  # code 0 must be the real 0
        x = builder.on_grid([x], [1], through_zero=True)[0]
    fields = {"taps": op.shape[-1], "distance": op.dilation * math.prod(x.shape[2:])}
    layer = builder.add(layers.Delays, origin_of(op), [x], shape=op.shape, **fields)
    meaning = Palette(x.meaning.entries, x.meaning.index[..., None])
    return replace(x, layer=layer, shape=op.shape, meaning=meaning, nominal=None)
