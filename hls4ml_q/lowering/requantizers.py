"""Picks the cheapest exact hardware form for a tensor of chains that end in quantizers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers import Lookup, Requantize, Rescale, Thresholds
from hls4ml_q.ir.palette import Palette, Shape, collapse, distinct_rows
from hls4ml_q.ir.steps import IDENTITY, Chain, Quantizer, Round, peak
from hls4ml_q.ir.types import MAX_WIDTH, IntType
from hls4ml_q.lowering.chains import Piece, is_power_of_two, pieces_of
from hls4ml_q.lowering.functions import Ramps, Staircase, search_staircase
from hls4ml_q.lowering.segments import Segment, fit, nearest_fit

ALWAYS_THRESHOLDS = 3  # steps; so few comparisons beat any arithmetic
THRESHOLDS_BEAT_MULTIPLIER = 7
MAX_THRESHOLDS = 15
LOOKUP_BEATS_MULTIPLIER = 256  # entries over all channels
_MAX_PIXELS_AS_CHANNELS = 16
MAX_STEPS = 1 << 17  # of one function
MAX_TABLE_ENTRIES = 1 << 22

Functions = Palette[tuple[Chain, Quantizer]]


@dataclass(frozen=True)
class Form:
    layer: type[Requantize]
    fields: dict[str, Any]
    lossless: bool = False  # nothing is rounded or clipped
    identity: bool = False
    approximation: str | None = None
    too_wide: bool = False  # its multipliers were rounded by more than its results can bear


def choose_form(
    functions: Functions, shape: Shape, codes: IntType, max_steps: int, prefer_rescale: bool
) -> Form | None:
    """None if a chain holds a smooth function whose exact steps are too many to store."""
    tables = Tables(functions.index, shape)
    pieces = pieces_before_rounding(functions, codes)
    if None in pieces:
        stairs = staircases(functions, codes, max_steps)
        return _from_staircases(stairs, tables, codes) if stairs else None

    roundings = [quantizer for _, quantizer in functions.entries if isinstance(quantizer, Round)]
    lines = [part for part in pieces if part is not None]
    ramps = [Ramps.of(part, rounding) for part, rounding in zip(lines, roundings)]
    results = IntType(min(ramp.floor for ramp in ramps), max(ramp.ceiling for ramp in ramps))
    lossless = all(map(_is_lossless, lines, roundings))
    identity = (
        lossless and all(p.line == IDENTITY for part in lines for p in part) and not any(r.zero for r in roundings)
    )
    wraps = roundings[0].overflow == "wrap" and any(roundings[0].limit(y) != y for y in (results.low, results.high))

    shifts = all(is_power_of_two(piece.line.gain) for part in lines for piece in part)
    few = ALWAYS_THRESHOLDS if shifts or prefer_rescale else THRESHOLDS_BEAT_MULTIPLIER
    small = not shifts and (codes.high - codes.low + 1) * tables.slots <= LOOKUP_BEATS_MULTIPLIER
    if not wraps and (results.high - results.low <= few or small):
        form = _from_staircases([ramp.staircase() for ramp in ramps], tables, codes)
    else:
        wrapped = IntType(roundings[0].low or 0, roundings[0].high or 0)
        form = rescale_form(ramps, tables, codes, range=wrapped if wraps else results, wraps=wraps)
    return replace(form, lossless=lossless, identity=identity)


def pieces_before_rounding(functions: Functions, codes: IntType) -> list[list[Piece] | None]:
    return [pieces_of(chain, codes) if isinstance(q, Round) else None for chain, q in functions.entries]


def staircases(functions: Functions, codes: IntType, max_steps: int) -> list[Staircase] | None:
    limit, stairs = min(max_steps, MAX_TABLE_ENTRIES // len(functions.entries)), []
    for chain, quantizer in functions.entries:
        if (found := search_staircase(chain, quantizer, codes, limit)) is None:
            return None
        stairs.append(found)
    return stairs


def _is_lossless(pieces: list[Piece], rounding: Round) -> bool:
    whole = all(p.line.gain.denominator == p.line.bias.denominator == 1 for p in pieces)
    ends = (int(p.line.exact(code)) + rounding.zero for p in pieces for code in (p.low, p.high))
    return whole and all(rounding.limit(value) == value for value in ends)


def _period(classes: np.ndarray) -> int:
    return next(length for length in divisors(len(classes)) if np.array_equal(classes[length:], classes[:-length]))


class Tables:
    """Lays out each function's parameters by position class and channel."""

    def __init__(self, index: np.ndarray, shape: Shape) -> None:
        if index.size == 1:
            grid, self.rows, self.columns = index.reshape(1, 1, 1), np.zeros(1, int), np.zeros(1, int)
        else:
            columns, channels = (1, *shape)[-2:]
            rows = math.prod(shape) // (columns * channels)
            grid = collapse(np.broadcast_to(index, shape).reshape(rows, columns, channels))
            grid, row_class = distinct_rows(grid)
            if 1 < (period := _period(row_class)) < rows:  # such as the weights of an interpolation
                grid = np.broadcast_to(grid[row_class[:period]], (period, columns, channels))
                rows, columns, row_class = rows // period, period * columns, np.zeros(1, int)
                if columns <= _MAX_PIXELS_AS_CHANNELS:
                    rows, columns, channels = 1, rows, columns * channels
                grid = collapse(grid.reshape(1, -1, channels))
            grid, column_class = distinct_rows(grid.swapaxes(0, 1))
            grid = grid.swapaxes(0, 1)
            self.rows = np.broadcast_to(row_class * grid.shape[1], rows)
            self.columns = np.broadcast_to(column_class, columns)
        self._functions = grid.reshape(-1, grid.shape[-1])
        self.slots = self._functions.size

    def of(self, rows: Sequence[Sequence[int]], keep_entries: bool = False) -> np.ndarray:
        """`[class, entry, channel]`, from each function's entries. Short rows repeat their last."""
        length = max(map(len, rows))
        values = np.array([[*row, *[row[-1]] * (length - len(row))] for row in rows], object)
        table = collapse(values.astype(IntType.of(values).dtype)[self._functions].transpose(0, 2, 1))
        return np.broadcast_to(table, (len(table), length, table.shape[2])) if keep_entries else table

    def form(self, layer: type[Requantize], **fields: Any) -> Form:
        return Form(layer, {"row_class": self.rows, "column_class": self.columns, **fields})


def _from_staircases(stairs: list[Staircase], tables: Tables, codes: IntType) -> Form:
    results = IntType(min(min(s.values) for s in stairs), max(max(s.values) for s in stairs))
    changes = [start for s in stairs for start in s.starts[1:]] or [codes.low + 1]
    first, last, longest = min(changes) - 1, min(max(changes), codes.high), max(len(s.starts) for s in stairs)
    few = 0 < results.high - results.low <= min(MAX_THRESHOLDS, (last - first) // 2 + 3)
    if few and all(s.monotonic for s in stairs):
        return threshold_form(stairs, tables, codes, results)
    if last - first < max(4 * longest, LOOKUP_BEATS_MULTIPLIER // tables.slots):
        values = tables.of([[s(code) for code in range(first, last + 1)] for s in stairs], True)
        return tables.form(Lookup, range=results, first=first, values=values)
    return step_form(stairs, tables, results)


def threshold_form(stairs: list[Staircase], tables: Tables, codes: IntType, results: IntType) -> Form:
    def threshold(s: Staircase, level: int) -> int:
        return next((x for x, y in zip(s.starts, s.values) if (y >= level) != s.falls), codes.high + 1)

    rows = [[threshold(s, level) for level in range(results.low + 1, results.high + 1)] for s in stairs]
    falling = tables.of([[int(s.falls)] for s in stairs])
    return tables.form(Thresholds, range=results, thresholds=tables.of(rows, True), falling=falling)


def step_form(stairs: list[Staircase], tables: Tables, results: IntType) -> Form:
    zero, floor, ceiling = (tables.of([[value]] * len(stairs)) for value in (0, results.low, results.high))
    starts, values = tables.of([s.starts for s in stairs], True), tables.of([s.values for s in stairs])
    fields = {"multiplier": zero, "tie": zero, "floor": floor, "ceiling": ceiling, "shift": 0}
    return tables.form(Rescale, range=results, starts=starts, bias=values, **fields)


def rescale_form(ramps: list[Ramps], tables: Tables, codes: IntType, **fields: Any) -> Form:
    functions = [ramp.fewest_segments() for ramp in ramps]
    segments = [segment for function in functions for _, segment in function]
    largest_shift = max(MAX_WIDTH - 3 - _reach(segments, codes).bit_length(), 0)

    shift, exact = 0, True
    fits: dict[Segment, tuple[int, tuple[int, int, int]]] = {}
    for segment in segments:
        while (found := fit(segment, shift)) is None and shift < largest_shift:
            shift += 1
        exact &= found is not None
        fits[segment] = shift, found or nearest_fit(segment, shift)

    def parameter(which: int) -> np.ndarray:
        return tables.of([[fits[s][1][which] << shift - fits[s][0] for _, s in function] for function in functions])

    form = tables.form(
        Rescale,
        starts=tables.of([[start for start, _ in function] for function in functions], True),
        multiplier=parameter(0),
        bias=parameter(1),
        tie=parameter(2),
        floor=tables.of([[ramp.floor] for ramp in ramps]),
        ceiling=tables.of([[ramp.ceiling] for ramp in ramps]),
        shift=shift,
        tie_parity=next((s.tie_parity for s in segments if s.tie_parity is not None), 0),
        **fields,
    )
    if exact:
        return form
    errors = (((m * x + b) >> at) - s(x) for s, (at, (m, b, _)) in fits.items() for x in (s.low, s.high))
    too_wide = peak(errors) > max(fields["range"].magnitude >> 16, 2)
    return replace(form, approximation=f"multiplier rounded to fit {MAX_WIDTH} bits", too_wide=too_wide)


def unsaturated_codes(functions: Functions, codes: IntType) -> IntType:
    """The codes beyond which no function's result changes."""
    ends = []
    for pieces, (_, rounding) in zip(pieces_before_rounding(functions, codes), functions.entries):
        if pieces is None or not isinstance(rounding, Round) or rounding.overflow != "clip":
            return codes
        parts = [part for _, part in Ramps.of(pieces, rounding).fewest_segments()]
        ends += [parts[0].low if parts[0].p else parts[0].high, parts[-1].high if parts[-1].p else parts[-1].low]
    return IntType(min(ends), max(ends))


def _reach(segments: list[Segment], codes: IntType) -> int:
    """A bound on every line's unclipped value."""
    return max((abs(s.p) * codes.magnitude + abs(s.q)) // s.d + 1 for s in segments)
