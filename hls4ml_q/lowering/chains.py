"""What can be proven about a chain of steps over a range of codes."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from hls4ml_q.ir.steps import IDENTITY, Affine, Chain, Number, Polyline, Smooth, Step, peak
from hls4ml_q.ir.types import IntType

MULTIPLIER_BITS = 32
MAX_GRID_WIDTH = 100
_MASK_GAIN = 2**13
_NEGLIGIBLE_BESIDE_A_MASK = Fraction(1, 2**24)


@dataclass(frozen=True)
class Piece:
    """From code `low` to code `high`, the chain is this line."""

    low: int
    high: int
    line: Affine


def split(piece: Piece, knots: Sequence[Number]) -> list[Piece]:
    """Cut where the line crosses a knot."""
    ends = sorted(piece.line.exact(code) for code in (piece.low, piece.high))
    crossed = knots[bisect_right(knots, ends[0]) : bisect_left(knots, ends[1])]
    cuts = {math.ceil(Fraction(knot - piece.line.bias) / piece.line.gain) for knot in crossed}
    return [Piece(low, high - 1, piece.line) for low, high in pairwise(sorted({piece.low, *cuts, piece.high + 1}))]


def middle(piece: Piece) -> Number:
    return piece.line.exact(Fraction(piece.low + piece.high, 2))


def pieces_of(chain: Chain, codes: IntType) -> list[Piece] | None:
    """None if the chain is not piecewise linear."""
    pieces = [Piece(codes.low, codes.high, IDENTITY)]
    for step in chain:
        if isinstance(step, Affine):
            pieces = [Piece(p.low, p.high, step if p.line is IDENTITY else p.line.then(step)) for p in pieces]
        elif isinstance(step, Polyline):
            parts = [part for piece in pieces for part in split(piece, step.knots)]
            pieces = [Piece(p.low, p.high, p.line.then(step.lines[bisect_right(step.knots, middle(p))])) for p in parts]
        else:
            return None
    return pieces


def _turns(step: Step, ends: Sequence[Number]) -> list[Fraction]:
    return [Fraction(point) for point in step.turning_points(min(ends)) if min(ends) < point < max(ends)]


def bounds(chain: Chain, codes: IntType) -> tuple[Number, Number]:
    ends: list[Number] = [codes.low, codes.high]
    for step in chain:
        values = [step.exact(value) for value in (*ends, *_turns(step, ends))]
        ends = [min(values), max(values)]
    return ends[0], ends[1]


def direction(chain: Chain, codes: IntType, strict: bool) -> int | None:
    """1 if the chain never falls, -1 if it never rises, else None. With `strict` it must not be flat either."""
    ends: list[Number] = [codes.low, codes.high]
    for step in chain:
        sloped = isinstance(step, Affine) or (isinstance(step, Smooth) and step.alpha != 0 and step.name != "log")
        if _turns(step, ends) or (strict and not sloped):
            return None
        ends = [step.exact(value) for value in ends]
    if ends[0] == ends[1] and strict and codes.low != codes.high:
        return None
    return 1 if ends[0] <= ends[1] else -1


def gcd(values: Iterable[Number]) -> Fraction:
    """The largest rational of which all `values` are whole multiples; 1 if they are all zero."""
    values = list(values)
    numerator = math.gcd(*(value.numerator for value in values))
    return Fraction(numerator or 1, math.lcm(*(value.denominator for value in values)))


def unit_of(gains: Iterable[Number], bits: int = MULTIPLIER_BITS) -> Fraction:
    """A scale of which the gains are multiples of at most `bits` bits: exactly if possible, else nearly."""
    gains = list(gains)
    denominator = math.lcm(*(gain.denominator for gain in gains))
    numerators = [abs(gain.numerator) * (denominator // gain.denominator) for gain in gains]
    unit, largest = math.gcd(*numerators) or 1, max(numerators)
    return Fraction(unit, denominator) if largest < unit << bits else Fraction(largest, denominator << bits - 1)


def unit_of_sum(*terms: tuple[Number, IntType]) -> Fraction:
    """As `unit_of`, for two gains and their codes. A small gain can belong to a wide accumulator, so it stays exact."""
    unit = unit_of(gain for gain, _ in terms)
    (small, codes), (large, _) = sorted(((peak([gain]), codes) for gain, codes in terms), key=lambda term: term[0])
    # Beside a mask, which is mostly zero, no term is negligible.
    negligible = min(unit, _NEGLIGIBLE_BESIDE_A_MASK) if large >= _MASK_GAIN else unit
    if small * codes.magnitude < negligible:
        return unit
    steps = -(-small.numerator * unit.denominator // (small.denominator * unit.numerator))
    return Fraction(small.numerator, small.denominator * steps)


def is_power_of_two(gain: Number) -> bool:
    """With either sign. Zero counts too."""
    return gain.numerator.bit_count() <= 1 and gain.denominator.bit_count() == 1


def common_grid(tensors: Iterable[tuple[Chain, IntType]], through_zero: bool = False) -> Affine | None:
    """A meaning whose codes hold all these values exactly, if multipliers of 32 bits reach it."""
    lines, ends = [], []
    for chain, codes in tensors:
        if (pieces := pieces_of(chain, codes)) is None:
            return None
        lines += [p.line if p.low < p.high else Affine(0, p.line.exact(p.low)) for p in pieces]
        ends += [p.line.exact(code) for p in pieces for code in (p.low, p.high)]
    offset = 0 if through_zero or any(line.bias == 0 for line in lines) else lines[0].bias
    unit = gcd(value for line in lines for value in (line.gain, line.bias - offset))
    largest = peak(end - offset for end in ends)
    if peak(line.gain for line in lines) >= unit * 2**MULTIPLIER_BITS or largest >= unit * 2**MAX_GRID_WIDTH:
        return None
    return Affine(unit, offset)


def ranking_keys(lines: Sequence[Affine], codes: IntType) -> tuple[Affine, ...] | None:
    """Whole lines whose results compare as those of `lines` do, if multipliers of 32 bits reach them.

    In units of the gains' divisor only the biases have fractions. Those merely break ties, so their ranks will do.
    """
    gains = [line.gain for line in lines]
    unit, largest = gcd(gains), peak(line.exact(code) for line in lines for code in (codes.low, codes.high))
    if 0 in gains or peak(gains) >= unit * 2**MULTIPLIER_BITS or largest * len(lines) >= unit * 2**MAX_GRID_WIDTH:
        return None
    ranks = {fraction: rank for rank, fraction in enumerate(sorted({line.bias % unit for line in lines}))}
    room = 1 << (len(ranks) - 1).bit_length()
    return tuple(Affine(line.gain // unit * room, line.bias // unit * room + ranks[line.bias % unit]) for line in lines)
