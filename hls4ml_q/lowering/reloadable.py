"""Sizes weights and requantizers for any values that their quantizers allow, and puts values into those sizes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

import numpy as np

from hls4ml_q.ir.layers.matvec import BIPOLAR
from hls4ml_q.ir.palette import Shape
from hls4ml_q.ir.steps import Chain, Count, Minifloat, Number, Polyline, Quantizer, Round, peak
from hls4ml_q.ir.types import MAX_WIDTH, IntType
from hls4ml_q.lowering.chains import MULTIPLIER_BITS
from hls4ml_q.lowering.requantizers import MAX_THRESHOLDS, Filled, Form, Kind, Tables, Transfer

GAIN_ROOM = 6  # bits by which the largest gain of a requantizer may grow
RANGE_ROOM = 12  # bits by which a tensor that no quantizer bounds may grow
_SIGN_AND_CARRY_BITS = 3
_SCALED = ("multiplier", "bias", "tie")  # the tables that a requantizer's shift applies to
_CLASSES = ("row_class", "column_class")


class MisfitError(Exception):
    """New values do not fit a layer that was built. The text follows the layer's name."""


def filling(unit: Fraction, gains: Iterable[Number], bits: int = MULTIPLIER_BITS) -> Fraction:
    """A finer unit, with which the largest factor takes all its bits. So a declared range stays tight."""
    return unit / 2 ** max(bits - int(peak(gains) / unit).bit_length(), 0)


def declared_weights(codes: np.ndarray, bits: int | None) -> IntType:
    """`bits` is their quantizer's width. Weights with no negative among them are taken to be unsigned."""
    found = IntType.of(codes)
    if bits == 1 and (np.abs(codes) == 1).all():
        return BIPOLAR
    return IntType.of_width(max((bits or 0) + (not found.signed), (found | BIPOLAR).width), True)


def _limits(quantizer: Quantizer) -> IntType | None:
    if isinstance(quantizer, Count):
        return IntType(0, len(quantizer.thresholds))
    if isinstance(quantizer, Minifloat):
        return IntType(-quantizer.largest, quantizer.largest)
    assert isinstance(quantizer, Round)
    return None if quantizer.low is None or quantizer.high is None else IntType(quantizer.low, quantizer.high)


def _most_ramps(chain: Chain, rounding: Round) -> int:
    """A flat end costs none, as the limits make it."""
    ramps = math.prod(
        len(step.lines) - (not step.lines[0].gain) - (not step.lines[-1].gain) if step.knots else 1
        for step in chain
        if isinstance(step, Polyline)
    )
    return max(ramps, 1) * (1 + ("zero" in rounding.mode)) + 2 * (rounding.overflow == "zero")


def _with_room(values: IntType, bits: int) -> IntType:
    return IntType.of_width((values | BIPOLAR).width + bits, True)


@dataclass(frozen=True, eq=False)
class ReloadableTransfer(Transfer):
    """Claims only what holds for any weights and scales, so the form that is chosen for it can be filled again."""

    by_channel: bool = False  # its channels may come to differ, even if they are equal now
    factors: IntType | None = None  # their range, if the functions only multiply by whole numbers

    @cached_property
    def tables(self) -> Tables:
        tables = Tables(self.functions.index, self.shape)
        if self.by_channel and self.functions.is_uniform:
            columns, channels = (1, *self.shape)[-2:]
            tables.rows = np.zeros(math.prod(self.shape) // (columns * channels), int)
            tables.columns = np.zeros(columns, int)
        return tables

    @property
    def fills_memories(self) -> bool:
        return False  # other values would not save the same bits

    @cached_property
    def limits(self) -> IntType | None:
        """The quantizers' range, if they have one."""
        limits = [each for _, quantizer in self.functions.entries if (each := _limits(quantizer))]
        return reduce(IntType.__or__, limits) if limits else None

    @cached_property
    def turns(self) -> int:
        """How often a function may change its direction."""
        return max(sum(len(step.turning_points(0)) for step in chain) for chain, _ in self.functions.entries)

    @property
    def results(self) -> IntType:
        if self.limits:
            return self.limits
        if self.factors:
            return self.codes * self.factors
        return _with_room(self.reached, RANGE_ROOM if self.ramps else 1)

    @property
    def wraps(self) -> bool:
        return bool(self.ramps) and self.roundings[0].overflow == "wrap"

    def result_bits(self, reached: int) -> int:
        return max(reached + GAIN_ROOM + _SIGN_AND_CARRY_BITS, self.results.width + 1)

    @cached_property
    def is_lossless(self) -> bool:
        return self.factors is not None

    @property
    def is_identity(self) -> bool:
        return False

    @property
    def table_beats_multiplier(self) -> bool:
        return self.suits_thresholds

    @property
    def suits_thresholds(self) -> bool:
        clips = all(rounding.overflow == "clip" for rounding in self.roundings)
        if not self.limits or not clips or self.turns:
            return False
        return 0 < self.limits.high - self.limits.low <= MAX_THRESHOLDS

    @property
    def suits_lookup(self) -> bool:
        return False  # the codes at which results change could be any


@dataclass(frozen=True, eq=False)
class Room:
    """A reloadable requantizer as it is built: its form, and the range and shape of each table that is loaded."""

    form: Form
    codes: IntType
    shape: Shape
    declared: Mapping[str, IntType]
    table_shape: tuple[int, int, int]  # classes, entries, channels
    fixed: Mapping[str, Any]  # the fields that stay as they are, whatever is loaded

    def takes(self, transfer: ReloadableTransfer) -> bool:
        """Whether it is the right kind of hardware for these functions. Their values may still not fit."""
        if (transfer.codes, transfer.shape) != (self.codes, self.shape):
            return False
        if self.form.kind is Kind.RAMPS:
            same_wrap = transfer.wraps == self.form.wraps and (not transfer.wraps or transfer.limits == self.form.range)
            return bool(transfer.ramps) and same_wrap and ("floor" in self.fixed) == transfer.is_lossless
        if self.form.kind is Kind.THRESHOLDS:
            return transfer.suits_thresholds and bool(transfer.stairs) and transfer.limits == self.form.range
        return not transfer.ramps and bool(transfer.stairs)

    def holding(self, filled: Filled, transfer: ReloadableTransfer) -> Filled:
        """The same functions, in tables of the sizes that are built."""
        fields = dict(filled.fields)
        if "shift" in self.fixed:
            fields |= _at_shift(fields, self.fixed["shift"])
        for name in _CLASSES:
            if any(fields[each].any() for each in _CLASSES) and not np.array_equal(fields[name], self.fixed[name]):
                raise MisfitError("has values that change from pixel to pixel in another pattern than was built")
        if "starts" in fields and fields["starts"].shape[1] > self.table_shape[1]:
            raise MisfitError(f"has {fields['starts'].shape[1]} segments, and {self.table_shape[1]} were built")
        if "tie" in self.declared:
            fields["tie_parity"] = transfer.roundings[0].zero % 2
        tables = {name: self._table(name, fields[name]) for name in self.declared}
        return replace(filled, fields={**fields, **self.fixed, **tables, "declared": dict(self.declared)})

    def _table(self, name: str, values: np.ndarray) -> np.ndarray:
        declared, found = self.declared[name], IntType.of(values)
        if declared | found != declared:
            what = "scales" if name in _SCALED else "results"
            raise MisfitError(f"has {what} beyond the range that was built: its {name} takes {found}, not {declared}")
        classes, entries, channels = self.table_shape
        shape = (classes, 1 if name in ("floor", "ceiling", "falling") else entries, channels)
        if values.shape[0] not in (1, classes) or values.shape[2] not in (1, channels):
            raise MisfitError(f"has {name} of the shape {list(values.shape)}, and {list(shape)} were built")
        padded = values.take(np.arange(shape[1]), axis=1, mode="clip")  # the last entry repeats
        return np.broadcast_to(padded, shape).astype(declared.dtype, order="C")


def _at_shift(fields: Mapping[str, Any], shift: int) -> dict[str, np.ndarray]:
    up, down = max(shift - fields["shift"], 0), max(fields["shift"] - shift, 0)
    tables = {name: fields[name].astype(object) << up for name in _SCALED}
    if any((table % (1 << down)).any() for table in tables.values()):
        raise MisfitError(f"needs scales with {fields['shift']} fraction bits, and {shift} were built")
    return {name: (table >> down).astype(IntType.of(table >> down).dtype) for name, table in tables.items()}


def room_for(form: Form, transfer: ReloadableTransfer, filled: Filled) -> Room:
    """Around the first values, `filled`: a place for every class, segment and channel that others may need."""
    fields, codes = filled.fields, transfer.codes
    fixed = {name: fields[name] for name in _CLASSES}
    starts = IntType(codes.low, codes.high + 1)
    if form.kind is Kind.THRESHOLDS:
        declared, entries = {"thresholds": starts, "falling": IntType(0, 1)}, 1
    elif form.kind is Kind.STEPS:
        declared = {"starts": starts, "bias": form.range}
        most_steps = (form.range.high - form.range.low + 1) * (transfer.turns + 1)
        entries = min(most_steps, codes.high - codes.low + 1, transfer.max_steps)
    elif transfer.factors:
        declared, entries = {"multiplier": transfer.factors}, 1
        fixed |= {"floor": np.full((1, 1, 1), form.range.low), "ceiling": np.full((1, 1, 1), form.range.high)}
        fixed["shift"] = 0
    else:
        rounding = transfer.roundings[0]
        fixed["shift"], declared = _ramp_types(form, codes, fields)
        if fixed["shift"] < _exact_shift(codes):
            form = replace(form, largest_shift=fixed["shift"])
        entries = _most_ramps(transfer.functions.entries[0][0], rounding)
        if rounding.mode == "half_even":
            declared["tie"] = IntType(0, 1 << fixed["shift"])

    classes, longest, channels = np.max([fields[name].shape for name in declared], axis=0).tolist()
    classes = max(classes, int(fields["row_class"].max() + fields["column_class"].max()) + 1)
    entries = max(entries, longest)
    if entries == 1:
        declared.pop("starts", None)
    if transfer.by_channel:
        channels = max(channels, transfer.shape[-1])
    return Room(form, codes, transfer.shape, declared, (classes, entries, channels), fixed)


def _exact_shift(codes: IntType) -> int:
    """Any line on `n` codes has an exact multiplier with `2 log n` fraction bits."""
    return 2 * codes.width + 2


def _ramp_types(form: Form, codes: IntType, fields: Mapping[str, Any]) -> tuple[int, dict[str, IntType]]:
    """The shift, and each table's range."""
    whole_bits = IntType.of(fields["multiplier"]).width - fields["shift"] + GAIN_ROOM
    widest = MAX_WIDTH - 4 - max(codes.width + whole_bits, form.range.width)
    shift = max(fields["shift"], min(_exact_shift(codes), widest))
    multiplier = IntType.of_width(max(shift + whole_bits, 2), True)
    first_biases = IntType.of(_at_shift(fields, shift)["bias"])
    bias = _with_room(codes * multiplier + form.range * (2 << shift) | first_biases, 0)
    limits = _with_room(codes * multiplier + bias, -shift) if form.wraps else form.range
    starts = codes + IntType(0, 1)
    return shift, {"multiplier": multiplier, "starts": starts, "bias": bias, "floor": limits, "ceiling": limits}
