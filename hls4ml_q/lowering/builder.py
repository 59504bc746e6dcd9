"""Adds layers to the graph, and brings values into the form that the next layer needs."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ModelError
from hls4ml_q.host.stages import apply_stages
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layer_graph import Probe
from hls4ml_q.ir.layers import Binary, Concat, Layer, Reduce, Requantize, Window
from hls4ml_q.ir.ops import OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import (
    Affine,
    Chain,
    Minifloat,
    Quantizer,
    Round,
    cast_steps,
    describe,
    preceded,
)
from hls4ml_q.ir.types import MAX_WIDTH, IntType, Precision
from hls4ml_q.ir.view import View
from hls4ml_q.lowering.chains import MULTIPLIER_BITS, common_grid, direction, ranking_keys, unit_of
from hls4ml_q.lowering.curves import straightened
from hls4ml_q.lowering.guesses import FRACTION_BITS, WIDEST, WIDTH, Guess, Guesses
from hls4ml_q.lowering.octaves import rounded_by_octave
from hls4ml_q.lowering.overflows import Overflows
from hls4ml_q.lowering.ranges import Ranges
from hls4ml_q.lowering.reloadable import ReloadableTransfer, filling
from hls4ml_q.lowering.reloading import Sizing
from hls4ml_q.lowering.requantizers import MAX_STEPS, Functions, Transfer, choose_form, fill, unsaturated_codes
from hls4ml_q.lowering.values import CODES, L, Value

MAX_FACTOR_WIDTH = 48  # of a tensor that gets multiplied
MAX_WIDTH_FOR_ROUNDED_FACTORS = 16  # wider codes can make much of a small factor, and so of its rounding
ROUNDED_MULTIPLIERS = f"multipliers rounded to {MULTIPLIER_BITS} bits"
_TOO_MANY_STEPS = "a smooth function with too many steps to store"
_STEPS_WORTH_STORING = 256  # for a cast, which is approximate anyway
_SHORTENED_WIDTH = 72  # of an unquantized tensor that is too wide for a multiplier
_BOUNDED_INTEGER_BITS = 2  # of a sigmoid or a tanh
_WIDEST_ARGUMENT = 80
_MAX_RANKED_VALUES = 1 << 20
_NEAREST: Palette[Quantizer] = Palette.uniform(Round("half_even"))


class TooWide(ModelError):
    """A layer would need more bits than any backend has."""


class Builder:
    def __init__(self, settings: Settings, graph: OpGraph, built_sizes: Mapping[str, Sequence[Any]]) -> None:
        self.settings, self.sizing = settings, Sizing(built_sizes)
        self.probes: dict[str, Probe] = {}
        self.homes: dict[str, str] = {}
        self.unquantized: dict[str, None] = {}
        self.reordered: dict[Layer, str] = {}  # named after its reader, such a layer holds this node's result
        self.notes: dict[str, str] = {}  # approximations that have no layer of their own, by source node
        self.tensors: dict[Value, tuple[str, View | None]] = {}  # the source tensor that a value is, and its view
        self._unused_names = {op.node for op in graph.ops if op.node}
        self._names = Names(self._unused_names)
        self._unused_names -= {op.node for op in graph.ops if op.reserves_name}
        self._sized: dict[Value, Value] = {}
        self._rounded: dict[Value, Value] = {}
        self.ranges, self.guesses = Ranges(), Guesses(graph, settings)
        self.overflows = Overflows(self.ranges, self._names.unique)

    def reloads(self, node: str) -> bool:
        return bool(self.settings.get("ReloadableWeights", node))

    def name(self, origin: Composer, fallback: str = "result") -> str:
        """A node's main layer takes the node's name, and its other layers a suffix."""
        if not origin.role and origin.node in self._unused_names:
            self._unused_names.remove(origin.node)
            return origin.node
        return self._names.unique(f"{origin.node}_{origin.role or fallback}".strip("_"))

    def producer(self, value: Value) -> str:
        """The node on which a `Precision` would cast this value."""
        return value.node if value.waiting else self.reordered.get(value.layer, value.node)

    def add(self, kind: type[L], origin: Composer, inputs: Sequence[Value], **fields: Any) -> L:
        layers = tuple(value.layer for value in inputs)
        if not issubclass(kind, Requantize):
            fields["variable_scale"] = bool(fields.get("declared")) or any(value.variable_scale for value in inputs)
        layer = kind(
            name=self.name(origin), node=origin.node, inputs=layers, approximation=origin.approximation, **fields
        )
        if (width := getattr(layer, "accumulator", layer.type).width) > MAX_WIDTH:
            self._unused_names |= {layer.name} & {origin.node}
            raise TooWide(
                f"layer {layer.name!r} needs {width} bits, and the limit is {MAX_WIDTH}. "
                "Check the model for extreme scales, or set a Precision on the layer before it."
            )
        return layer

    def remember(self, value: Value) -> Value:
        self.probes.setdefault(value.layer.name, Probe(value.meaning, value.shape))
        return value

    def quantize(
        self, value: Value, quantizers: Palette[Quantizer], origin: Composer, factors: IntType | None = None
    ) -> Value:
        """The quantizers' results as codes. All the work that waits in `value` is done by one layer."""
        if isinstance(kind := quantizers.entries[0], Minifloat) and _has_many_steps(value, kind):
            return rounded_by_octave(self, value, kind, origin)
        functions = Palette.combine(lambda chain, quantizer: (chain, quantizer), value.meaning, quantizers)
        steps = _STEPS_WORTH_STORING if origin.approximation else MAX_STEPS
        follows_sum = isinstance(value.layer, Binary) and functions.is_uniform  # narrow_sums can then shorten both
        transfer = Transfer(functions, value.shape, value.type, steps, follows_sum)
        if value.variable_scale:
            by_channel = value.grown or _is_joined(value.layer)
            transfer = ReloadableTransfer(functions, value.shape, value.type, steps, follows_sum, by_channel, factors)
            filled = self.sizing.requantizer(transfer, origin.node)
        else:
            filled = fill(form, transfer) if (form := choose_form(transfer)) else None
        if filled is None:
            origin = replace(origin, approximation=origin.approximation or _TOO_MANY_STEPS)
            return self.quantize(straightened(self, value, quantizers, origin), quantizers, origin)
        if filled.too_wide:
            return self.quantize(self._narrower(value, functions, origin), quantizers, origin)
        if transfer.is_identity:
            return replace(value, meaning=CODES, grown=False, nominal=None)
        reason = filled.approximation or (None if transfer.is_lossless else origin.approximation)
        variable = value.variable_scale and quantizers is _NEAREST  # its grid is the compiler's choice
        fields = {**filled.fields, "shape": value.shape, "variable_scale": variable, "lines": transfer.channel_lines}
        layer = self.add(filled.layer, replace(origin, approximation=reason), [value], **fields)
        self.homes |= dict.fromkeys(value.waiting, layer.name)
        return Value(layer, value.shape, unquantized=value.unquantized)

    def forbid(self, value: Value, test: Chain, node: str, fault: str) -> None:
        """Sets the overflow flag where `test`, one of `ir.conditions`, holds. That is free if it provably never does.

        `fault` says what has then gone wrong, and what would work.
        """
        *steps, quantizer = test
        assert isinstance(quantizer, Quantizer)
        tested = replace(value, waiting=())
        for step in steps:
            tested = tested.then(Palette.uniform(step))
        if self.ranges.may_be_nonzero(tested.then(Palette.uniform(quantizer))):
            failed = self.quantize(tested, Palette.uniform(quantizer), Composer(node, "test"))
            self.overflows.alarm(failed.layer, value.layer, node, fault=fault)

    def _narrower(self, value: Value, functions: Functions, origin: Composer) -> Value:
        """Narrower codes leave more bits to the multipliers of channels with very different scales."""
        value = replace(value, trained=value.variable_scale)
        plain, codes = replace(value, meaning=CODES, waiting=()), unsaturated_codes(functions, value.type)
        if codes.width < value.type.width:
            limits = Palette.uniform(Round("floor", codes.low, codes.high))
            return replace(value, layer=self.quantize(plain, limits, Composer(origin.node, "limit")).layer)
        if not value.unquantized or value.type.width <= MULTIPLIER_BITS:
            raise TooWide(
                f"node {origin.node!r} needs more than {MAX_WIDTH} bits to rescale its input. "
                "Check the model for extreme scales, or set a Precision on the layer before it."
            )
        step = Affine(2 ** max(value.type.width - _SHORTENED_WIDTH, 12))
        short = self.regrid(plain, Palette.uniform(step), Composer(origin.node, "trim", "unquantized activation"))
        return replace(value, layer=short.layer, meaning=value.meaning.map(lambda chain: preceded(step, chain)))

    def regrid(self, value: Value, grids: Palette[Affine], origin: Composer, rounding: Round | None = None) -> Value:
        """The same values, as near as may be, with `grids` as their meaning."""
        quantizers = Palette.uniform(rounding) if rounding else _NEAREST
        codes = self.quantize(value.then(grids.map(Affine.inverse)), quantizers, origin)
        return self.remember(codes.meaning_lines(grids, grown=value.grown and not origin.approximation))

    def cast(self, value: Value, precision: Precision, reason: str, guess: Guess | None = None) -> Value:
        shifts, fine = (guess.shifts, guess.is_faint) if guess else (0, False)
        grids = Palette.of(2.0**-shifts).map(lambda factor: Affine(precision.step * factor))
        origin = Composer(value.node, approximation=f"{reason}, as {precision}")
        result = self.regrid(replace(value, fine=value.fine or fine), grids, origin, cast_steps(precision)[1])
        if result.layer is not value.layer and value in self.tensors:
            self.probes[result.layer.name] = Probe(result.meaning, result.shape, *self.tensors[value])
        return replace(result, nominal=precision.codes, trained=value.variable_scale)

    def multiply(self, value: Value, factors: Palette[int], origin: Composer, bits: int = MULTIPLIER_BITS) -> Value:
        """The codes times whole `factors` of `bits` bits and a sign. The caller gives the result its meaning."""
        codes = replace(value, waiting=()).meaning_lines(factors.map(Affine))
        bits = max(bits, max(map(abs, factors.entries)).bit_length())
        product = self.quantize(codes, _NEAREST, origin, IntType.of_width(bits + 1, True))
        if origin.approximation and product.layer is not value.layer:
            product = replace(product, layer=replace(product.layer, approximation=origin.approximation))
        return replace(product, grown=value.grown, waiting=value.waiting)

    def affine(self, value: Value) -> Value:
        """With a meaning of `scale * code + offset`: exact if multipliers of 32 bits allow it."""
        if value.is_affine:
            return value
        if value.unquantized and value.grown:
            return self.sized(value)
        # Lines behind a curve, such as a detection head's grid and anchors, need no table of their own.
        curves = value.meaning.map(lambda chain: chain[:-1] if _last_line(chain) else chain)
        if value.is_smooth and len(curves.entries) < len(value.meaning.entries):
            lines = value.meaning.map(lambda chain: _last_line(chain) or Affine())
            return self.affine(replace(value, meaning=curves)).then(lines)
        return self.on_grid([value], ())[0]

    def sized(self, value: Value) -> Value:
        """Affine, and no wider than it should be when multiplied: unquantized tensors get their precision here."""
        if value not in self._sized:
            exact = None if value.unquantized and value.grown else self.affine(value)
            fits = exact and not (exact.grown and exact.type.width > MAX_FACTOR_WIDTH)
            self._sized[value] = exact if exact and fits else self.rounded(value)
        return self._sized[value]

    def unrounded(self, value: Value, most_bits: int = _WIDEST_ARGUMENT) -> Value:
        """Affine, for a logarithm or a power: with all its small values, and with no guess of its largest."""
        if value.is_affine and value.type.width <= most_bits:
            return value
        if value.is_smooth:
            return self.unrounded(self.affine(replace(value, fine=True)), most_bits)
        grids = self.grids([value], (), through_zero=False)
        largest = Fraction(np.abs(self.ranges.real_ends(value)).max())
        if grids and largest < min(grid.gain for grid in grids.entries) * 2 ** (most_bits - 1):
            return self.regrid(value, grids, Composer(value.node))
        if value.is_affine and not value.unquantized:
            return value
        if (step := Fraction(2) ** (math.frexp(largest)[1] + 1 - most_bits)) > Fraction(1, 2 ** (FRACTION_BITS + 8)):
            return self.rounded(replace(value, fine=True))
        origin = Composer(value.node, approximation=f"rounded to {most_bits} bits")
        return self.regrid(value, Palette.uniform(Affine(step)), origin)

    def for_port(self, value: Value) -> Value:
        """Affine. An output keeps all its bits, unless the user gave a default precision."""
        return self.sized(value) if value.unquantized and self.settings.default("result") else self.affine(value)

    def rounded(self, value: Value) -> Value:
        """Cast, once for all its readers."""
        if value not in self._rounded:
            (self._rounded[value],) = self.inexact([value], by_channel=True)
        return self._rounded[value]

    def on_grid(self, values: Sequence[Value], axes: Sequence[int], through_zero: bool = False) -> list[Value]:
        """Tensors of one shape with one rising affine meaning, which does not change along `axes`."""
        return self.exactly_on_grid(values, axes, through_zero) or self.inexact(values)

    def grids(self, values: Sequence[Value], axes: Sequence[int], through_zero: bool) -> Palette[Affine] | None:
        def grid(*chains: tuple[Chain, ...]) -> Affine | None:
            return common_grid(((c, value.type) for value, own in zip(values, chains) for c in own), through_zero)

        rank = len(values[0].shape)
        grids = Palette.combine(
            grid, *(v.meaning.gathered(axes, rank) if axes else v.meaning.map(_alone) for v in values)
        )
        return None if None in grids.entries else grids  # type: ignore[return-value]

    def exactly_on_grid(self, values: Sequence[Value], axes: Sequence[int], through_zero: bool) -> list[Value] | None:
        grids = self.grids(values, axes, through_zero)
        if grids and any(value.variable_scale for value in values):
            # Other scales may have no common grid, so only one that the tensors are on already will do.
            on_it = all(v.is_affine and Palette.combine(operator.eq, v.lines, grids).entries == (True,) for v in values)
            return list(values) if on_it and not (axes and values[0].grown) else None
        return grids and [self.regrid(value, grids, Composer(value.node)) for value in values]  # type: ignore[return-value]

    def inexact(self, values: Sequence[Value], by_channel: bool = False) -> list[Value]:
        """Cast to one type. Only an unquantized activation's can be too small for the proven range."""
        if variable := any(value.variable_scale for value in values):
            values = [value if value.variable_scale else replace(value, trained=True) for value in values]
        proven = self._proven_peaks(values)
        fitting, smooth = Precision.holding(proven.max(), MULTIPLIER_BITS), any(value.is_smooth for value in values)
        # The proven range of an exponential or a quotient can be of no use.
        useless = fitting.integer > (FRACTION_BITS if smooth else WIDEST - FRACTION_BITS)
        unquantized = useless or any(value.unquantized for value in values)
        if not unquantized and not smooth:
            width = fitting.width if fitting.integer <= WIDTH else fitting.integer + FRACTION_BITS
            return [self.cast(value, replace(fitting, width=width), ROUNDED_MULTIPLIERS) for value in values]

        self.unquantized |= dict.fromkeys(map(self.producer, values))
        reason = "smooth function without a quantizer" if smooth else "unquantized activation"
        if precision := self.settings.default("result"):
            return [self._cast_to_users_type(value, precision, reason) for value in values]

        precision, guess = self._own_type(values, proven, unquantized, by_channel)
        is_bounded = smooth and fitting.integer <= _BOUNDED_INTEGER_BITS
        may_grow = variable and unquantized and not is_bounded  # so it is watched even if its present range fits
        may_overflow = may_grow or (proven >= 2.0 ** (precision.integer - 1 - guess.shifts)).any()
        return [self._cast_to_own_type(value, precision, reason, guess, bool(may_overflow)) for value in values]

    def _proven_peaks(self, values: Sequence[Value]) -> np.ndarray:
        """Each channel's largest possible magnitude in any of them."""
        ends = [np.abs(self.ranges.real_ends(value)).reshape(-1, values[0].channels).max(axis=0) for value in values]
        return np.max(ends, axis=0)

    def _own_type(
        self, values: Sequence[Value], proven: np.ndarray, unquantized: bool, by_channel: bool
    ) -> tuple[Precision, Guess]:
        """The compiler's choice, or the one that stored or built hardware has."""
        variable = any(value.variable_scale for value in values)
        if unquantized:
            guess = self.guesses.likely(values, proven, by_channel and not variable)
        else:
            guess = self.guesses.holding(values, proven)
        precision = self.settings.choose(values[0].node, "result", self.settings.automatic(guess.width, guess.integer))
        if variable:  # a reload moves the binary point
            return replace(precision, width=self.sizing.keep("activation widths", precision.width)), guess
        if unquantized:  # its tables are not reloaded, though the weights before it may be
            return self.sizing.keep(f"types of {len(proven)} channels", (precision, guess))
        return precision, guess

    def _cast_to_own_type(self, value: Value, precision: Precision, reason: str, guess: Guess, watched: bool) -> Value:
        result = self.cast(value, precision, reason, guess)
        if watched and result.layer is not value.layer:
            self.overflows.guard(result.layer, self.producer(value), precision)
        return replace(result, unquantized=True)

    def _cast_to_users_type(self, value: Value, precision: Precision, reason: str) -> Value:
        result, (scaling, rounding, _) = self.cast(value, precision, reason), cast_steps(precision)
        scaled = value.then(Palette.uniform(scaling))
        self.overflows.watch(scaled, Palette.uniform(rounding), result.layer, self.producer(value), str(precision))
        return replace(result, unquantized=True)

    def one_scale(self, value: Value, axis: int) -> Value:
        """An affine `value` whose scale does not change along `axis`. Its offsets stay as they are."""
        gains = value.lines.map(lambda line: line.gain)
        if not gains.varies(axis - len(value.shape)):
            return value
        units = gains.gathered([axis], len(value.shape)).map(
            lambda group: filling(unit_of(group), group) if value.variable_scale else unit_of(group)
        )
        factors, reason = whole_factors(gains, units)
        if reason and value.type.width > MAX_WIDTH_FOR_ROUNDED_FACTORS:
            return self.inexact([value])[0]
        product = self.multiply(value, factors, Composer(value.node, "gain", reason))
        return self.remember(
            product.meaning_lines(Palette.combine(lambda u, line: Affine(u, line.bias), units, value.lines))
        )

    def ordered(self, value: Value, axis: int, ranks: bool = False) -> Value:
        """With codes that compare along `axis` as the values do. With `ranks`, equal values have equal codes too."""
        if not value.meaning.varies(axis - len(value.shape)):
            signs = value.meaning.map(lambda chain: direction(chain, value.type, strict=ranks) or 0)
            if signs.entries == (1,) and not (value.grown and value.variable_scale):
                return value
            if 0 not in signs.entries:
                flipped = self.multiply(value, signs, Composer(value.node, "sign"), bits=1)
                meaning = Palette.combine(lambda sign, chain: preceded(Affine(sign), chain), signs, value.meaning)
                return self.remember(replace(flipped, meaning=meaning))
        if exact := self.exactly_on_grid([value], [axis], through_zero=False):
            return exact[0]
        ranks = ranks and not value.variable_scale
        if ranks and (step := _finest_gap(value)):
            return self.regrid(value, Palette.uniform(Affine(step)), Composer(value.node, "ranks"))
        if ranks and value.is_affine and (keys := ranking_keys(value.lines.entries, value.type)):
            lines = Palette(keys, value.lines.index)
            codes = self.quantize(value.meaning_lines(lines), _NEAREST, Composer(value.node, "ranks"))
            real = Palette.combine(lambda key, line: key.inverse().then(line), lines, value.lines)
            return self.remember(codes.meaning_lines(real))
        return self.inexact([value])[0]


def _has_many_steps(value: Value, kind: Minifloat) -> bool:
    steps = min(kind.octaves << kind.mantissa, value.type.high - value.type.low)
    return steps > _STEPS_WORTH_STORING and not value.is_smooth


def _last_line(chain: Chain) -> Affine | None:
    return last if isinstance(last := chain[-1], Affine) and len(chain) > 1 else None


def _alone(chain: Chain) -> tuple[Chain, ...]:
    return (chain,)


def whole_factors(gains: Palette[Any], units: Palette[Fraction]) -> tuple[Palette[int], str | None]:
    """`gains / units` as integers, and the reason to call that approximate if it is."""
    ratios = Palette.combine(operator.truediv, gains, units)
    return ratios.map(round), None if all(ratio.denominator == 1 for ratio in ratios.entries) else ROUNDED_MULTIPLIERS


def _finest_gap(value: Value) -> Fraction | None:
    """A grid on which no two different values of this tensor meet, if they are few enough to list."""
    codes: IntType = value.type
    if (codes.high - codes.low + 1) * len(value.meaning.entries) > _MAX_RANKED_VALUES:
        return None
    every = np.arange(codes.low, codes.high + 1)
    values = np.unique([apply_stages(describe(chain), every) for chain in value.meaning.entries])
    gap = np.diff(values).min(initial=1)
    return Fraction(2) ** (math.frexp(gap)[1] - 2) if gap > np.abs(values).max() * 2.0**-44 else None


def _is_joined(layer: Layer) -> bool:
    """Whether its channels come from several tensors, whose scales may part even if they are equal now."""
    return _is_joined(layer.inputs[0]) if isinstance(layer, Window | Reduce) else isinstance(layer, Concat)
