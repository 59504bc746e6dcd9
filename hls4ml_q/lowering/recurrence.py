"""The rules for ops with a state. A cell is lowered once, by the ordinary rules, on states of a fixed type."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from hls4ml_q.ir import layers
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.layers.recurrent import CellInput, State
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.recurrent_ops import Bound, Delays, Grid, Recurrence
from hls4ml_q.ir.steps import Affine, Round, peak
from hls4ml_q.ir.types import IntType, Precision
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.chains import bounds
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value

_FRACTION_BITS = 16  # of a state or a gate without a quantizer
_GUESSED_INTEGER_BITS = 16


class _CellBuilder(Builder):
    """The states bound all that a cell computes, so no type in it is a guess. Its layers show as one."""

    def __init__(self, outer: Builder, step: Fraction) -> None:
        vars(self).update(vars(outer), probes={}, homes={}, movable=set(), _step=step)

    _step: Fraction

    def reloads(self, node: str) -> bool:
        return False

    def inexact(self, values: Sequence[Value], by_channel: bool = False) -> list[Value]:
        integer = math.frexp(max(map(_magnitude, values)))[1] + 1
        precision = Precision(max(integer - round(math.log2(self._step)), 2), integer, True, "RND", "SAT")
        return [replace(self.cast(value, precision, "unquantized gate"), unquantized=True) for value in values]


def _magnitude(x: Value) -> Fraction:
    return peak(end for chain in x.meaning.entries for end in bounds(chain, x.type))


@dataclass(frozen=True)
class _StateType:
    grid: Grid
    quantized: bool
    reason: str  # why it is approximate to round a value to the grid

    def hold(self, builder: Builder, x: Value, origin: Composer) -> Value:
        rounding = Round("half_even" if self.quantized else "half_ceil", self.grid.codes.low, self.grid.codes.high)
        held = builder.regrid(x, self.meaning, replace(origin, approximation=self.reason), rounding)
        return replace(held, unquantized=not self.quantized)

    @property
    def meaning(self) -> Palette[Affine]:
        return Palette.uniform(Affine(self.grid.scale))


def _step(builder: Builder) -> Fraction:
    """A smooth function is not followed more finely than the automatic step, so a finer one would only cost."""
    default, automatic = builder.settings.default("result"), Fraction(1, 2**_FRACTION_BITS)
    return max(default.step, automatic) if default else automatic


def _state_type(op: Recurrence, values: Grid | Bound | None, initial: Value | None, builder: Builder) -> _StateType:
    if isinstance(values, Grid):
        return _StateType(values, True, "initial state rounded by its quantizer")
    default, step = builder.settings.default("result"), _step(builder)
    if values is None or (values.growth and op.continuous):
        largest = Fraction(2) ** ((default.integer if default else _GUESSED_INTEGER_BITS) - 1) - step
        reason = f"unquantized state, which saturates at {float(largest):.4g}"
    else:
        start = _magnitude(initial) if initial else 0
        largest = max(Fraction(values.limit), start) + Fraction(values.growth) * op.shape[1]
        reason = f"unquantized state, in steps of 2^{math.log2(step):.0f}"
    builder.unquantized[op.node] = None
    return _StateType(Grid(step, IntType(-(top := math.ceil(largest / step)), top)), False, reason)


def _cell_input(op: Op, builder: Builder, codes: IntType) -> CellInput:
    return CellInput(name=builder.name(origin_of(op)), node=op.node, shape=op.shape, range=codes)


def _same_in_every_step(builder: Builder, x: Value) -> Value:
    x = builder.sized(x)
    return builder.on_grid([x], [0, 1])[0] if x.meaning.varies(-2) or x.meaning.varies(-3) else x


@lower_op.register
def _recurrence(op: Recurrence, builder: Builder, *inputs: Value) -> Value:
    name, values = builder.name(origin_of(op)), dict[Op, Value]()
    outer = [_same_in_every_step(builder, x) for x in inputs[: len(op.feeds)]]
    for feed, x in zip(op.feeds, outer):
        meaning = Palette(x.meaning.entries, x.meaning.aligned(3)[0])
        values[feed] = Value(_cell_input(feed, builder, x.type), feed.shape, meaning, unquantized=x.unquantized)

    given, types = iter(inputs[len(op.feeds) :]), {}
    for state in op.states:
        initial = next(given) if state.given else None
        kind = types[state.next] = _state_type(op, state.values, initial, builder)
        if initial:
            outer.append(kind.hold(builder, initial, Composer(op.node, f"initial_{state.previous.role}")))
        layer = _cell_input(state.previous, builder, kind.grid.codes)
        values[state.previous] = Value(layer, layer.shape, unquantized=not kind.quantized).meaning_lines(kind.meaning)

    cell = _CellBuilder(builder, _step(builder))
    for inner in op.cell:
        values[inner] = lower_op(inner, cell, *(values[source] for source in inner.inputs))
        if inner in types:
            values[inner] = types[inner].hold(cell, values[inner], Composer(op.node, f"{inner.role}_next"))

    results = [values[result].reshape((op.shape[2], 1)) for result in op.results]
    recurrent = layers.Recurrent(
        name=name,
        node=op.node,
        inputs=tuple(x.layer for x in outer),
        shape=op.shape,
        feeds=tuple(values[feed].layer for feed in op.feeds),
        states=tuple(State(values[s.previous].layer, values[s.next].layer, s.given) for s in op.states),
        results=tuple(result.layer for result in results),
        continuous=op.continuous,
    )
    reason = next((layer.approximation for layer in reversed(recurrent.cell) if layer.approximation), None)
    meaning = Palette.concatenate([result.meaning for result in results], [result.shape for result in results], 1)
    unquantized = any(result.unquantized for result in results)
    return Value(replace(recurrent, approximation=reason), op.shape, meaning, unquantized=unquantized)


@lower_op.register
def _delays(op: Delays, builder: Builder, x: Value) -> Value:
    x = builder.sized(x)
    if any(line.bias for line in x.lines.entries) or x.meaning.varies(1 - len(x.shape)):  # code 0 must be the real 0
        x = builder.on_grid([x], [1], through_zero=True)[0]
    fields = {"taps": op.shape[-1], "distance": op.dilation * math.prod(x.shape[2:])}
    layer = builder.add(layers.Delays, origin_of(op), [x], shape=op.shape, **fields)
    meaning = Palette(x.meaning.entries, x.meaning.index[..., None])
    return replace(x, layer=layer, shape=op.shape, meaning=meaning, nominal=None)
