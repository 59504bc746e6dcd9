"""Weights and requantizers whose form and widths follow from the quantizers, so that other values can be loaded."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from hls4ml_q.ir.layers import Thresholds
from hls4ml_q.ir.layers.matvec import BIPOLAR
from hls4ml_q.ir.palette import Shape
from hls4ml_q.ir.steps import Chain, Count, Minifloat, Number, Polyline, Quantizer, Round, peak
from hls4ml_q.ir.types import MAX_WIDTH, IntType
from hls4ml_q.lowering.chains import MULTIPLIER_BITS
from hls4ml_q.lowering.functions import Ramps
from hls4ml_q.lowering.requantizers import (
    MAX_THRESHOLDS,
    Form,
    Functions,
    Tables,
    pieces_before_rounding,
    rescale_form,
    staircases,
    step_form,
    threshold_form,
)

GAIN_ROOM = 6  # bits by which the largest gain of a requantizer may grow
RANGE_ROOM = 12  # bits by which a tensor that no quantizer bounds may grow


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


def _turns(chain: Chain) -> int:
    return sum(len(step.turning_points(0)) for step in chain)


def _most_ramps(chain: Chain, rounding: Round) -> int:
    """A flat end costs none, as the limits make it."""
    ramps = math.prod(
        len(step.lines) - (not step.lines[0].gain) - (not step.lines[-1].gain) if step.knots else 1
        for step in chain
        if isinstance(step, Polyline)
    )
    return max(ramps, 1) * (1 + ("zero" in rounding.mode)) + 2 * (rounding.overflow == "zero")


def reloadable_form(
    functions: Functions,
    shape: Shape,
    codes: IntType,
    max_steps: int,
    by_channel: bool,
    factors: IntType | None,
    pinned: Callable[[IntType], IntType],
) -> Form | None:
    """As `choose_form`. `factors` is set if the functions only multiply by whole numbers, and is their range.

    A range that no quantizer gives goes through `pinned`, which has the one that was built, if there is one.
    """
    tables, (chain, quantizer) = Tables(functions.index, shape), functions.entries[0]
    if by_channel and functions.is_uniform:
        columns, channels = (1, *shape)[-2:]
        tables.rows, tables.columns = np.zeros(math.prod(shape) // (columns * channels), int), np.zeros(columns, int)
    limits = [each for _, own in functions.entries if (each := _limits(own))]
    results = IntType(min(each.low for each in limits), max(each.high for each in limits)) if limits else None
    clips, pieces = getattr(quantizer, "overflow", "clip") == "clip", pieces_before_rounding(functions, codes)
    turns = max(_turns(chain) for chain, _ in functions.entries)
    counted = results and clips and 0 < results.high - results.low <= MAX_THRESHOLDS and not turns
    roundings = [own for _, own in functions.entries if isinstance(own, Round)]
    ramps = None if None in pieces else [Ramps.of(part or [], own) for part, own in zip(pieces, roundings)]

    if ramps and not counted:
        reached = IntType(min(ramp.floor for ramp in ramps), max(ramp.ceiling for ramp in ramps))
        results = results or (codes * factors if factors else pinned(_with_room(reached, RANGE_ROOM)))
        form = rescale_form(ramps, tables, codes, range=results, wraps=roundings[0].overflow == "wrap")
        form = replace(_roomy(form, codes, roundings[0], factors), lossless=bool(factors))
        entries = _most_ramps(chain, roundings[0])
    elif stairs := [ramp.staircase() for ramp in ramps] if ramps else staircases(functions, codes, max_steps):
        reached = IntType(min(min(s.values) for s in stairs), max(max(s.values) for s in stairs))
        results = results or pinned(_with_room(reached, 1))
        form = threshold_form(stairs, tables, codes, results) if counted else step_form(stairs, tables, results)
        starts = IntType(codes.low, codes.high + 1)
        declared = {"thresholds": starts, "falling": IntType(0, 1)} if counted else {"starts": starts, "bias": results}
        form = replace(form, fields={**form.fields, "declared": declared})
        entries = min((results.high - results.low + 1) * (turns + 1), codes.high - codes.low + 1, max_steps)
    else:
        return None
    return replace(form, fields=_spelled_out(form, entries, shape[-1] if by_channel else 1))


def _with_room(values: IntType, bits: int) -> IntType:
    return IntType.of_width((values | BIPOLAR).width + bits, True)


def _roomy(form: Form, codes: IntType, rounding: Round, factors: IntType | None) -> Form:
    """Any line on `n` codes has an exact multiplier with `2 log n` bits behind the point."""
    fields, results = dict(form.fields), form.fields["range"]
    gains = IntType.of(fields["multiplier"])
    whole_bits = gains.width - fields["shift"] + GAIN_ROOM
    widest = MAX_WIDTH - 4 - max(codes.width + whole_bits, results.width)
    shift = 0 if factors else max(fields["shift"], min(2 * codes.width + 2, widest))
    for name in ("multiplier", "bias", "tie"):
        values = fields[name].astype(object) << shift - fields["shift"]
        fields[name] = values.astype(IntType.of(values).dtype)
    multiplier = factors or IntType.of_width(max(shift + whole_bits, 2), True)
    bias = _with_room(codes * multiplier + results * (2 << shift) | IntType.of(fields["bias"]), 0)
    reached = _with_room(codes * multiplier + bias, -shift) if fields["wraps"] else results
    declared = {
        "multiplier": multiplier,
        "starts": codes + IntType(0, 1),
        "bias": bias,
        "floor": reached,
        "ceiling": reached,
    }
    if factors:
        fields |= {"floor": np.full((1, 1, 1), results.low), "ceiling": np.full((1, 1, 1), results.high)}
        declared = {"multiplier": multiplier}
    elif rounding.mode == "half_even":
        declared["tie"] = IntType(0, 1 << shift)
        fields["tie_parity"] = rounding.zero % 2
    return replace(form, fields={**fields, "shift": shift, "declared": declared})


def _spelled_out(form: Form, entries: int, channels: int) -> dict[str, Any]:
    """Each table that can be loaded gets a place for every class, segment and channel that other values may need."""
    fields = dict(form.fields)
    declared = fields["declared"] = dict(fields["declared"])
    classes, longest, found = np.max([fields[name].shape for name in declared], axis=0).tolist()
    classes = max(classes, int(fields["row_class"].max() + fields["column_class"].max()) + 1)
    entries = max(entries, longest) if "starts" in declared else longest
    if entries == 1:
        declared.pop("starts", None)
    if channels > 1:
        found = max(found, channels)
    for name in declared:
        count = 1 if name in ("floor", "ceiling", "falling") else longest if form.layer is Thresholds else entries
        table = fields[name].take(np.arange(count), axis=1, mode="clip")
        fields[name] = np.ascontiguousarray(np.broadcast_to(table, (classes, count, found)))
    return fields
