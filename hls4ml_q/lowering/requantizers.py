"""Requantizers in two steps: `choose_form` picks the cheapest exact hardware, and `fill` computes its tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers import Lookup, Requantize, Rescale, Thresholds
from hls4ml_q.ir.layers.requantize import LARGE_TABLE
from hls4ml_q.ir.palette import Palette, Shape, collapse, distinct_rows
from hls4ml_q.ir.steps import IDENTITY, Affine, Chain, Quantizer, Round, peak
from hls4ml_q.ir.types import MAX_WIDTH, IntType
from hls4ml_q.lowering.chains import Piece, is_power_of_two, pieces_of
from hls4ml_q.lowering.functions import Ramps, Staircase, search_staircase
from hls4ml_q.lowering.offsets import coarse_fits
from hls4ml_q.lowering.segments import Segment, fit, nearest_fit

ALWAYS_THRESHOLDS = 3  # steps; so few comparisons beat any arithmetic
THRESHOLDS_BEAT_MULTIPLIER = 7
MAX_THRESHOLDS = 15
LOOKUP_BEATS_MULTIPLIER = 256  # entries over all channels
_MAX_PIXELS_AS_CHANNELS = 16
MAX_STEPS = 1 << 17  # of one function
MAX_TABLE_ENTRIES = 1 << 22

Functions = Palette[tuple[Chain, Quantizer]]


class Kind(Enum):
    THRESHOLDS = auto()  # a comparison for each result
    LOOKUP = auto()  # a result for each code
    STEPS = auto()  # a binary search for the code's step
    RAMPS = auto()  # a multiply-add-shift for each linear segment


@dataclass(frozen=True)
class Form:
    """The hardware of a requantizer, without the contents of its tables."""

    kind: Kind
    range: IntType
    wraps: bool = False
    largest_shift: int = MAX_WIDTH  # a multiplier that needs more fraction bits is rounded


@dataclass(frozen=True)
class Filled:
    layer: type[Requantize]
    fields: dict[str, Any]
    approximation: str | None = None
    too_wide: bool = False  # its multipliers were rounded by more than its results can bear


@dataclass(frozen=True, eq=False)
class Transfer:
    """The transfer functions of a tensor's elements, from its codes to a quantizer's, and what is known of them."""

    functions: Functions
    shape: Shape
    codes: IntType
    max_steps: int = MAX_STEPS  # of a smooth function
    prefers_multiplier: bool = False

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.functions.index, self.shape)

    @property
    def fills_memories(self) -> bool:
        """Whether its tables are so large that their bits cost more than its arithmetic does."""
        return self.tables.slots >= LARGE_TABLE and not self.tables.channel_functions and self._has_one_range

    @property
    def _has_one_range(self) -> bool:
        return len({(rounding.low, rounding.high) for rounding in self.roundings}) == 1

    @cached_property
    def roundings(self) -> list[Round]:
        return [quantizer for _, quantizer in self.functions.entries if isinstance(quantizer, Round)]

    @cached_property
    def _lines(self) -> list[list[Piece]]:
        pieces = pieces_before_rounding(self.functions, self.codes)
        return [] if None in pieces else [part for part in pieces if part is not None]

    @cached_property
    def channel_lines(self) -> tuple[Affine, ...]:
        """Each channel's first step, if that is a line and all that tells the functions apart."""
        entries, channels = self.functions.entries, self.tables.channel_functions
        if len(channels) < 2 or not all(chain and isinstance(chain[0], Affine) for chain, _ in entries):
            return ()
        rests = {(chain[1:], quantizer) for chain, quantizer in entries}
        return tuple(entries[number][0][0] for number in channels) if len(rests) == 1 else ()  # type: ignore[misc]

    @cached_property
    def ramps(self) -> list[Ramps]:
        """Empty unless every function is piecewise linear."""
        return list(map(Ramps.of, self._lines, self.roundings))

    @cached_property
    def stairs(self) -> list[Staircase]:
        """Empty if a smooth function has too many steps to store."""
        if self.ramps:
            return [ramp.staircase() for ramp in self.ramps]
        return staircases(self.functions, self.codes, self.max_steps) or []

    @cached_property
    def reached(self) -> IntType:
        """The results of these functions. Those of ramps have not wrapped yet."""
        if self.ramps:
            return IntType(min(ramp.floor for ramp in self.ramps), max(ramp.ceiling for ramp in self.ramps))
        return IntType(min(min(s.values) for s in self.stairs), max(max(s.values) for s in self.stairs))

    @cached_property
    def changing(self) -> IntType:
        """The codes beyond which no result changes."""
        changes = [start for s in self.stairs for start in s.starts[1:]] or [self.codes.low + 1]
        return IntType(min(changes) - 1, min(max(changes), self.codes.high))

    @property
    def results(self) -> IntType:
        return IntType(self.roundings[0].low or 0, self.roundings[0].high or 0) if self.wraps else self.reached

    @property
    def wraps(self) -> bool:
        if not self.ramps or self.roundings[0].overflow != "wrap":
            return False
        return any(self.roundings[0].limit(end) != end for end in (self.reached.low, self.reached.high))

    def result_bits(self, reached: int) -> int:
        """The bits to build for a result before it is clipped, if these functions need `reached`."""
        return reached

    @cached_property
    def is_lossless(self) -> bool:
        """Whether nothing is rounded or clipped."""
        return bool(self._lines) and all(map(_is_lossless, self._lines, self.roundings))

    @property
    def is_identity(self) -> bool:
        if not self.is_lossless or any(rounding.zero for rounding in self.roundings):
            return False
        return all(piece.line == IDENTITY for part in self._lines for piece in part)

    @property
    def table_beats_multiplier(self) -> bool:
        only_shifts = all(is_power_of_two(piece.line.gain) for part in self._lines for piece in part)
        few = ALWAYS_THRESHOLDS if only_shifts or self.prefers_multiplier else THRESHOLDS_BEAT_MULTIPLIER
        entries = (self.codes.high - self.codes.low + 1) * self.tables.slots
        is_small = not only_shifts and entries <= LOOKUP_BEATS_MULTIPLIER
        return not self.wraps and (self.reached.high - self.reached.low <= few or is_small)

    @property
    def suits_thresholds(self) -> bool:
        most = min(MAX_THRESHOLDS, (self.changing.high - self.changing.low) // 2 + 3)
        return 0 < self.reached.high - self.reached.low <= most and all(s.monotonic for s in self.stairs)

    @property
    def suits_lookup(self) -> bool:
        most = max(4 * max(len(s.starts) for s in self.stairs), LOOKUP_BEATS_MULTIPLIER // self.tables.slots)
        return self.changing.high - self.changing.low < most


def choose_form(transfer: Transfer) -> Form | None:
    """None if a chain holds a smooth function whose exact steps are too many to store."""
    if transfer.ramps and not transfer.table_beats_multiplier:
        return Form(Kind.RAMPS, transfer.results, transfer.wraps)
    if not transfer.stairs:
        return None
    if transfer.suits_thresholds:
        return Form(Kind.THRESHOLDS, transfer.results)
    return Form(Kind.LOOKUP if transfer.suits_lookup else Kind.STEPS, transfer.results)


def fill(form: Form, transfer: Transfer) -> Filled:
    """The smallest tables with which `form` computes these functions."""
    fillers = {Kind.THRESHOLDS: _thresholds, Kind.LOOKUP: _lookup, Kind.STEPS: _steps, Kind.RAMPS: _ramps}
    return fillers[form.kind](form, transfer)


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

    @property
    def channel_functions(self) -> list[int]:
        """The number of each channel's function. Empty if that depends on the position too."""
        return self._functions[0].tolist() if len(self._functions) == 1 else []

    def of(self, rows: Sequence[Sequence[int]], keep_entries: bool = False) -> np.ndarray:
        """`[class, entry, channel]`, from each function's entries. Short rows repeat their last."""
        length = max(map(len, rows))
        padded = [row if len(row) == length else [*row, *[row[-1]] * (length - len(row))] for row in rows]
        values = np.array(padded, object)
        table = collapse(values.astype(IntType.of(values).dtype)[self._functions].transpose(0, 2, 1))
        return np.broadcast_to(table, (len(table), length, table.shape[2])) if keep_entries else table

    def filled(self, layer: type[Requantize], form: Form, **fields: Any) -> Filled:
        return Filled(layer, {"row_class": self.rows, "column_class": self.columns, "range": form.range, **fields})


def _thresholds(form: Form, transfer: Transfer) -> Filled:
    tables, stairs, never = transfer.tables, transfer.stairs, transfer.codes.high + 1

    def threshold(s: Staircase, level: int) -> int:
        return next((x for x, y in zip(s.starts, s.values) if (y >= level) != s.falls), never)

    rows = [[threshold(s, level) for level in range(form.range.low + 1, form.range.high + 1)] for s in stairs]
    falling = tables.of([[int(s.falls)] for s in stairs])
    return tables.filled(Thresholds, form, thresholds=tables.of(rows, True), falling=falling)


def _lookup(form: Form, transfer: Transfer) -> Filled:
    codes = range(transfer.changing.low, transfer.changing.high + 1)
    values = transfer.tables.of([[s(code) for code in codes] for s in transfer.stairs], True)
    return transfer.tables.filled(Lookup, form, first=codes.start, values=values)


def _steps(form: Form, transfer: Transfer) -> Filled:
    tables, stairs = transfer.tables, transfer.stairs
    zero, floor, ceiling = (tables.of([[value]] * len(stairs)) for value in (0, form.range.low, form.range.high))
    starts, values = tables.of([s.starts for s in stairs], True), tables.of([s.values for s in stairs])
    fields = {"multiplier": zero, "tie": zero, "floor": floor, "ceiling": ceiling, "shift": 0}
    return tables.filled(Rescale, form, starts=starts, bias=values, **fields)


_Fits = dict[Segment, tuple[int, tuple[int, int, int]]]  # each one's shift, and its multiplier, bias and tie


def _shortest_fits(segments: list[Segment], largest_shift: int) -> tuple[_Fits, bool]:
    """Also tells whether all are exact."""
    shift, exact = 0, True
    fits: _Fits = {}
    for segment in segments:
        while (found := fit(segment, shift)) is None and shift < largest_shift:
            shift += 1
        exact &= found is not None
        fits[segment] = shift, found or nearest_fit(segment, shift)
    return fits, exact


def _ramps(form: Form, transfer: Transfer) -> Filled:
    tables, ramps = transfer.tables, transfer.ramps
    if saves_memory := transfer.fills_memories and not form.wraps and all(len(ramp.segments) == 1 for ramp in ramps):
        ramps = [Ramps(ramp.segments, form.range.low, form.range.high) for ramp in ramps]
    functions = [ramp.fewest_segments() for ramp in ramps]
    segments = [segment for function in functions for _, segment in function]
    widest_result = transfer.result_bits(_reach(segments, transfer.codes).bit_length())
    largest_shift = min(max(MAX_WIDTH - 3 - widest_result, 0), form.largest_shift)

    if saves_memory and (coarse := coarse_fits(segments, largest_shift)):
        fits, exact = {segment: (coarse[0], found) for segment, found in zip(segments, coarse[1])}, True
    else:
        fits, exact = _shortest_fits(segments, largest_shift)
    shift = max(at for at, _ in fits.values())
    fitted = [[fits[segment] for _, segment in function] for function in functions]

    def parameter(which: int) -> np.ndarray:
        return tables.of([[found[which] << shift - at for at, found in function] for function in fitted])

    filled = tables.filled(
        Rescale,
        form,
        starts=tables.of([[start for start, _ in function] for function in functions], True),
        multiplier=parameter(0),
        bias=parameter(1),
        tie=parameter(2),
        floor=tables.of([[ramp.floor] for ramp in ramps]),
        ceiling=tables.of([[ramp.ceiling] for ramp in ramps]),
        shift=shift,
        tie_parity=next((s.tie_parity for s in segments if s.tie_parity is not None), 0),
        wraps=form.wraps,
    )
    if exact:
        return filled
    errors = (((m * x + b) >> at) - s(x) for s, (at, (m, b, _)) in fits.items() for x in (s.low, s.high))
    too_wide = peak(errors) > max(form.range.magnitude >> 16, 2)
    return replace(filled, approximation=f"multiplier rounded to fit {MAX_WIDTH} bits", too_wide=too_wide)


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
