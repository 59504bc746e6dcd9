"""Comparisons with constants, as chains that give 1 where they hold and 0 elsewhere."""

from __future__ import annotations

from fractions import Fraction

from hls4ml_q.ir.steps import Affine, Chain, Number, Polyline, Round

POSITIVE = Round("ceil", 0, 1)
NONNEGATIVE = Round("floor", 0, 1, zero=1)
NONZERO: Chain = (Polyline.leaky(-1), POSITIVE)
ZERO: Chain = (Polyline.leaky(-1), Affine(-1), NONNEGATIVE)


def above(bound: Number) -> Chain:
    return (Affine(1, -bound), POSITIVE)


def below(bound: Number) -> Chain:
    return (Affine(-1, bound), POSITIVE)


def outside(low: Number, high: Number) -> Chain:
    """Below `low` or above `high`."""
    return (Affine(1, -Fraction(low + high, 2)), Polyline.leaky(-1), *above(Fraction(high - low, 2)))
