"""Functions of one number, with exact parameters. Every elementwise op is a chain of these steps."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from hls4ml_q.host.stages import Stage, apply_stages
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.types import OVERFLOW_MODES, ROUNDING_MODES, Precision

Number = Fraction | int
HALF = Fraction(1, 2)
MANY_TURNS = 32


def peak(values: Iterable[Number]) -> Fraction:
    """The largest magnitude."""
    largest = max(-value if value.numerator < 0 else value for value in values)
    return largest if isinstance(largest, Fraction) else Fraction(largest)


class Step(ABC):
    @abstractmethod
    def exact(self, value: Number) -> Number:
        """The result in rational arithmetic; transcendental functions contribute their float64 value."""

    @abstractmethod
    def describe(self) -> Stage:
        """The same function as plain data, for `host.stages`."""

    def turning_points(self, start: Number) -> Sequence[float]:
        """Where the function changes between rising and falling. A periodic one gives MANY_TURNS from `start` on."""
        return ()


Chain = tuple[Step, ...]


@dataclass(frozen=True)
class Affine(Step):
    """A tensor can have one for each element, so its methods avoid the slow operators of `Fraction`."""

    gain: Number = 1
    bias: Number = 0

    def __hash__(self) -> int:
        return hash((self.gain.numerator, self.gain.denominator, self.bias.numerator, self.bias.denominator))

    def exact(self, value: Number) -> Number:
        gain, bias = self.gain, self.bias
        if type(gain) is type(bias) is type(value) is int:
            return gain * value + bias
        below, of_bias = gain.denominator * value.denominator, bias.denominator
        return Fraction(gain.numerator * value.numerator * of_bias + bias.numerator * below, below * of_bias)

    def then(self, other: Affine) -> Affine:
        gain = self.gain if other.gain == 1 else other.gain * self.gain
        return Affine(gain, other.exact(self.bias) if self.bias else other.bias)

    def inverse(self) -> Affine:
        above, below = self.gain.numerator, self.gain.denominator
        return Affine(Fraction(below, above), Fraction(-self.bias.numerator * below, self.bias.denominator * above))

    def describe(self) -> Stage:
        common = math.lcm(self.gain.denominator, self.bias.denominator)
        odd = common // (common & -common)
        divisor = odd if odd < 2**53 else 1
        gain, bias = float(self.gain * divisor), float(self.bias * divisor)
        return {"op": "affine", "gain": gain, "bias": bias, "divisor": float(divisor)}


IDENTITY = Affine()


@dataclass(frozen=True)
class Polyline(Step):
    """A continuous function that is `lines[i]` from `knots[i - 1]` up to `knots[i]`."""

    knots: tuple[Number, ...]
    lines: tuple[Affine, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """It can have thousands of fractions, and every channel of a tensor hashes it."""
        return hash((self.knots, self.lines))

    @classmethod
    def clip(cls, low: Number | None, high: Number | None) -> Polyline:
        if low is not None and high is not None:
            low = min(low, high)
        below, above = ([] if end is None else [end] for end in (low, high))
        lines = [*(Affine(0, end) for end in below), IDENTITY, *(Affine(0, end) for end in above)]
        return cls((*below, *above), tuple(lines))

    @classmethod
    def leaky(cls, slope: Number) -> Polyline:
        return cls((0,), (Affine(slope), IDENTITY))

    @classmethod
    def through(cls, points: Sequence[tuple[Fraction, Fraction]]) -> Polyline:
        """Straight between the points, and flat beyond them."""
        lines = [Affine(0, points[0][1])]
        for (x0, y0), (x1, y1) in pairwise(points):
            slope = (y1 - y0) / (x1 - x0)
            lines.append(Affine(slope, y0 - slope * x0))
        return cls(tuple(x for x, _ in points), (*lines, Affine(0, points[-1][1])))

    def exact(self, value: Number) -> Number:
        return self.lines[bisect_right(self.knots, value)].exact(value)

    def describe(self) -> Stage:
        return {
            "op": "polyline",
            "knots": [float(knot) for knot in self.knots],
            "gains": [float(line.gain) for line in self.lines],
            "biases": [float(line.bias) for line in self.lines],
        }

    def turning_points(self, start: Number) -> Sequence[float]:
        sloped = [(knot, line.gain > 0) for knot, line in zip((0, *self.knots), self.lines) if line.gain]
        return [float(knot) for (_, rose), (knot, rises) in pairwise(sloped) if rose != rises]


class Curve(Step):
    """A step that is not piecewise linear."""

    def turning_points(self, start: Number) -> Sequence[float]:
        return _search_turning_points(self)


@dataclass(frozen=True)
class Smooth(Curve):
    """One of `host.stages.FUNCTIONS`."""

    name: str
    alpha: float = 1.0

    def exact(self, value: Number) -> Number:
        if self.name == "elu" and value >= 0:
            return value
        if self.name == "power" and value and self.alpha == int(self.alpha):
            return Fraction(value) ** int(self.alpha)
        if self.name == "softsign":
            return value / (1 + abs(Fraction(value)))
        return Fraction(float(apply_stages([self.describe()], np.array(float(value)))))

    def describe(self) -> Stage:
        return {"op": "smooth", "name": self.name, "alpha": self.alpha}

    @property
    def is_periodic(self) -> bool:
        return self.name in ("sin", "cos")

    @property
    def spans_octaves(self) -> bool:
        """Whether straight segments follow it only once its argument's range is reduced."""
        return self.name in ("exp", "log") or self.is_periodic

    def turning_points(self, start: Number) -> Sequence[float]:
        if self.is_periodic:
            phase = (self.name == "sin") / 2
            return ((math.floor(start / math.pi - phase) + phase + np.arange(MANY_TURNS)) * math.pi).tolist()
        # A power is used on one side of zero only.
        return () if self.name in ("exp", "log", "power") else super().turning_points(start)


EXPONENTIAL, LOGARITHM = Smooth("exp"), Smooth("log")


@dataclass(frozen=True)
class Product(Curve):
    """left(x) * right(x), such as HardSwish or SiLU."""

    left: Chain
    right: Chain

    def exact(self, value: Number) -> Number:
        return exact(self.left, value) * exact(self.right, value)

    def describe(self) -> Stage:
        return {"op": "product", "left": describe(self.left), "right": describe(self.right)}


class Quantizer(Step):
    """A step whose results are integers, and so become a tensor's codes."""


@dataclass(frozen=True)
class Round(Quantizer):
    """Round by `mode`, add `zero`, and keep the result from `low` to `high` by `overflow`: clip, wrap or zero."""

    mode: str
    low: int | None = None
    high: int | None = None
    zero: int = 0
    overflow: str = "clip"

    def mode_for(self, negative: bool) -> str:
        """The rounding on one side of zero, where the symmetric modes are plain floors and ceilings."""
        down, up = ("ceil", "floor") if negative else ("floor", "ceil")
        return self.mode.replace("to_zero", down).replace("from_zero", up)

    def exact(self, value: Number) -> int:
        mode = self.mode_for(value < 0)
        if mode == "half_even":
            code = round(value)
        elif mode.startswith("half"):
            code = math.floor(value + HALF) if mode == "half_ceil" else math.ceil(value - HALF)
        else:
            code = math.floor(value) if mode == "floor" else math.ceil(value)
        return self.limit(code + self.zero)

    def limit(self, code: int) -> int:
        if self.low is None or self.high is None or self.low <= code <= self.high:
            return code
        if self.overflow == "wrap":
            return (code - self.low) % (self.high - self.low + 1) + self.low
        return 0 if self.overflow == "zero" else min(max(code, self.low), self.high)

    def describe(self) -> Stage:
        low, high = (-math.inf, math.inf) if self.low is None or self.high is None else (self.low, self.high)
        return {"op": "round", **vars(self), "low": low, "high": high}


@dataclass(frozen=True)
class Minifloat(Quantizer):
    """Round to `mantissa` bits behind the leading one, and saturate. The smallest subnormal number is 1."""

    mode: str
    mantissa: int
    largest: int

    @property
    def octaves(self) -> int:
        """How many different steps it has."""
        return max(self.largest.bit_length() - self.mantissa, 1)

    def exact(self, value: Number) -> int:
        shift = max(abs(int(value)).bit_length() - 1 - self.mantissa, 0)
        return min(max(Round(self.mode).exact(Fraction(value) / 2**shift) << shift, -self.largest), self.largest)

    def describe(self) -> Stage:
        return {"op": "minifloat", **vars(self)}


@dataclass(frozen=True)
class Count(Quantizer):
    """How many of the sorted `thresholds` the value reaches."""

    thresholds: tuple[float, ...]

    def exact(self, value: Number) -> int:
        return bisect_right(self.thresholds, value)

    def describe(self) -> Stage:
        return {"op": "count", "thresholds": list(self.thresholds)}


def cast_steps(precision: Precision) -> tuple[Affine, Round, Affine]:
    """What assigning a value to a variable of this type does."""
    codes, overflow = precision.codes, OVERFLOW_MODES[precision.overflow]
    rounding = Round(ROUNDING_MODES[precision.rounding], codes.low, codes.high, overflow=overflow)
    return Affine(1 / precision.step), rounding, Affine(precision.step)


def extend(chain: Chain, step: Step) -> Chain:
    """`chain`, then `step`. Neighbouring affine steps merge."""
    if isinstance(step, Affine) and chain and isinstance(last := chain[-1], Affine):
        return (*chain[:-1], last.then(step))
    return (*chain, step)


def preceded(line: Affine, chain: Chain) -> Chain:
    """`line`, then `chain`."""
    return (*extend((line,), chain[0]), *chain[1:])


def exact(chain: Iterable[Step], value: Number) -> Number:
    for step in chain:
        value = step.exact(value)
    return value


def describe(chain: Iterable[Step]) -> list[Stage]:
    return [step.describe() for step in chain]


def describe_all(steps: Palette[Step]) -> Stage:
    """One stage with array parameters, for a tensor of steps of one kind."""
    stages = describe(steps.entries)
    if steps.is_uniform:
        return stages[0]

    def spread(key: str, first: Any) -> Any:
        return first if isinstance(first, str) else np.array([stage[key] for stage in stages])[steps.index]

    return {key: spread(key, first) for key, first in stages[0].items()}


@cache
def _search_turning_points(curve: Curve) -> tuple[float, ...]:
    def sample(x: np.ndarray) -> np.ndarray:
        return apply_stages([curve.describe()], x)

    grid = np.sinh(np.linspace(-12, 12, 24001))
    values = sample(grid)
    change = np.diff(values)
    moving = np.flatnonzero(np.abs(change) > 1e-13 * np.maximum(1, np.abs(values[1:])))  # the rest is rounding noise
    points = []
    for turn in np.flatnonzero(np.diff(np.sign(change[moving]))):
        low, high, sign = grid[moving[turn]], grid[moving[turn + 1] + 1], np.sign(change[moving[turn]])
        for _ in range(8):
            near = np.linspace(low, high, 65)
            best = int(np.argmax(sign * sample(near)))
            low, high = near[max(best - 1, 0)], near[min(best + 1, 64)]
        points.append(float(low + high) / 2)
    return tuple(points)
