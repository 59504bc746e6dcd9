"""Watches what can go wrong at run time: a user's type in emulation, and all else in the hardware too."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

import numpy as np

from hls4ml_q.host.checks import Check
from hls4ml_q.ir.layers import Binary, Flag, Layer, Reduce, Rescale
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import HALF, Affine, Chain, Count, Round, peak
from hls4ml_q.ir.types import IntType, Precision
from hls4ml_q.lowering.chains import Piece, bounds, pieces_of
from hls4ml_q.lowering.functions import search_staircase
from hls4ml_q.lowering.ranges import Ranges
from hls4ml_q.lowering.values import Value

_MAX_LIMITS = 1 << 16  # of one check. Beyond it, each channel keeps the widest limits of its pixels
_SEARCHED_WIDTH = 16  # the limits of narrower codes are exact, and those of wider ones within one code
_MAX_CROSSINGS = 64
_REACH = {"floor": (0, 1), "ceil": (1, 0)}  # how far below and above a code the values lie that round to it


class Overflows:
    def __init__(self, ranges: Ranges, unique_name: Callable[[str], str]) -> None:
        self._ranges, self._name = ranges, unique_name
        self._checks: list[Check] = []
        self._alarms: dict[str, Layer] = {}  # for each check in the hardware, 1 in a frame that fails it

    def watch(self, value: Value, roundings: Palette[Round], cast: Layer, node: str, type_name: str) -> None:
        """`cast` rounds `value` to the codes of a user's type. That costs no hardware."""
        is_shared = value.is_smooth and len(value.meaning.entries) > 1 and value.type.width > _SEARCHED_WIDTH
        fitting = _SharedCurves(value).fitting_codes if is_shared else partial(_fitting_codes, codes=value.type)
        runs = Palette.combine(fitting, value.meaning, roundings)
        if runs.entries == ((value.type.low, value.type.high),):
            return
        varying = next((axis for axis, size in enumerate(runs.aligned(len(value.shape)).shape) if size > 1), None)
        period = (1,) if varying is None else value.shape[varying:]
        index = np.broadcast_to(runs.index, value.shape).ravel()[: math.prod(period)]
        low, high = np.array(runs.entries, float)[index].T
        lowest, highest = self._ranges.ends(value.layer).astype(float).reshape(2, -1, len(index))
        if (low <= lowest).all() and (highest <= high).all():
            return
        if len(index) > _MAX_LIMITS:
            low, high = low.reshape(-1, period[-1]).min(axis=0), high.reshape(-1, period[-1]).max(axis=0)
        self._checks.append(Check(cast.name, node, type_name, value.layer.name, low.tolist(), high.tolist()))

    def guard(self, cast: Layer, node: str, precision: Precision) -> None:
        """`cast` saturates to a guessed type, so a code at an end of that type stands for an overflow."""
        codes, ends = cast.type, precision.codes
        levels = {codes.low: int(codes.low <= ends.low), codes.low + 1: 0}
        levels |= {codes.high: 1} if codes.high >= ends.high else {}
        if not any(levels.values()):
            return
        self.alarm(_steps(self._name(f"{node}_saturates"), cast, levels), cast, node, type_name=str(precision))

    def alarm(self, failed: Layer, tested: Layer, node: str, *, type_name: str = "", fault: str = "") -> None:
        """Sets the overflow flag in a frame in which any code of `failed` is 1. The others are 0."""
        alarm = Reduce(
            name=self._name(f"{node}_overflows"),
            inputs=(failed,),
            shape=(1,),
            operation="max",
            taps=failed.size,
            channels=1,
        )
        self._alarms[alarm.name] = alarm
        self._checks.append(Check(tested.name, node, type_name, alarm.name, [0], [0], fault=fault))

    def finish(self) -> tuple[tuple[Check, ...], Flag | None]:
        """Alarms are numbered backwards, so that the largest number in a frame is the first overflow, its cause."""
        numbers = {name: len(self._alarms) - place for place, name in enumerate(self._alarms)}
        checks = tuple(replace(check, number=numbers.get(check.tensor, 0)) for check in self._checks)
        if not numbers:
            return checks, None
        (first, largest), *later = self._alarms.items()
        gain = numbers[first]
        for name, alarm in later:
            fields = {"inputs": (largest, alarm), "gains": (gain, numbers[name]), "operation": "max", "shape": (1,)}
            largest, gain = Binary(name=self._name("first_overflow"), **fields), 1  # type: ignore[arg-type]
        return checks, Flag(name=self._name("overflow_flag"), inputs=(largest,), shape=(1,))


def _steps(name: str, source: Layer, levels: dict[int, int]) -> Rescale:
    """`levels[start]`, 0 or 1, from the code `start` on."""

    def table(*entries: int) -> np.ndarray:
        return np.array(entries).reshape(1, -1, 1)

    return Rescale(
        name=name,
        inputs=(source,),
        shape=source.shape,
        row_class=np.zeros(1, int),
        column_class=np.zeros(1, int),
        range=IntType(0, 1),
        starts=table(*levels),
        bias=table(*levels.values()),
        multiplier=table(0),
        tie=table(0),
        floor=table(0),
        ceiling=table(1),
        shift=0,
    )


class _SharedCurves:
    """Channels mostly differ only in the line before their curve, so the curve's argument is searched once for all."""

    def __init__(self, value: Value) -> None:
        self._codes = value.type
        lines = [line for line, *_ in value.meaning.entries if isinstance(line, Affine)]
        self._step = Fraction(2) ** (math.frexp(min(peak([line.gain]) or 1 for line in lines))[1] - 1)
        ends = [line.exact(code) / self._step for line in lines for code in (value.type.low, value.type.high)]
        arguments = IntType(math.floor(min(ends)), math.ceil(max(ends)))
        self._arguments = cache(lambda rest, rounding: _fitting_runs((Affine(self._step), *rest), rounding, arguments))

    def fitting_codes(self, chain: Chain, rounding: Round) -> tuple[int, int]:
        line = chain[0]
        assert isinstance(line, Affine)
        runs = self._arguments(chain[1:], rounding)
        if not runs or not line.gain:
            return _fitting_codes(chain, rounding, self._codes)
        ends = (sorted(line.inverse().exact(end * self._step) for end in run) for run in runs)
        return _likeliest([(max(math.ceil(a), self._codes.low), min(math.floor(b), self._codes.high)) for a, b in ends])


def _fitting_codes(chain: Chain, rounding: Round, codes: IntType) -> tuple[int, int]:
    """The first and the last of one run of codes whose values do not overflow."""
    return _likeliest(_fitting_runs(chain, rounding, codes))


def _likeliest(runs: list[tuple[int, int]]) -> tuple[int, int]:
    """A dip that overflows, as Gelu's can, parts two runs. Sums gather around zero, however long the other run is."""
    return max(runs, key=lambda run: (run[0] <= 0 <= run[1], run[1] - run[0]), default=(1, 0))


def _fitting_runs(chain: Chain, rounding: Round, codes: IntType) -> list[tuple[int, int]]:
    assert rounding.low is not None and rounding.high is not None
    fits, unbounded = IntType(rounding.low, rounding.high), replace(rounding, low=None, high=None, overflow="clip")
    if (pieces := pieces_of(chain, codes)) is not None:
        runs = [_fitting_part(piece, unbounded, fits) for piece in pieces]
    else:
        stairs = search_staircase((*chain, unbounded), Count((fits.low - 0.5, fits.high + 0.5)), codes, _MAX_CROSSINGS)
        if stairs is None:  # it oscillates, so its codes fit all or only by chance
            all_fit = all(fits.low <= unbounded.exact(end) <= fits.high for end in bounds(chain, codes))
            return [(codes.low, codes.high)] if all_fit else []
        ends = [*stairs.starts[1:], codes.high + 1]
        runs = [(start, end - 1) for start, end, level in zip(stairs.starts, ends, stairs.values) if level == 1]
    joined: list[tuple[int, int]] = []
    for low, high in (run for run in runs if run[0] <= run[1]):
        joined.append((joined.pop()[0] if joined and joined[-1][1] + 1 == low else low, high))
    return joined


def _fitting_part(piece: Piece, rounding: Round, fits: IntType) -> tuple[int, int]:
    def overflows(code: int) -> bool:
        return not fits.low <= rounding.exact(piece.line.exact(code)) <= fits.high

    if not piece.line.gain:
        return (1, 0) if overflows(piece.low) else (piece.low, piece.high)
    below, _ = _REACH.get(rounding.mode_for(negative=True), (HALF, HALF))
    _, above = _REACH.get(rounding.mode_for(negative=False), (HALF, HALF))
    first, last = sorted(map(piece.line.inverse().exact, (fits.low - below, fits.high + above)))
    low, high = math.ceil(first), math.floor(last)
    return max(low + overflows(low), piece.low), min(high - overflows(high), piece.high)
