"""Scales that minimize the error, and rounding in which later weights make up for the errors of earlier ones."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from hls4ml_q.ir.types import Precision

_SAMPLED_VALUES = 1 << 15
_STATE_ERROR = 1.5  # steps: the gates are rounded too, and each step inherits some error from the one before
_BLOCK = 64  # inputs
_SHARES = 2 ** -np.arange(0, 3.5, 0.2)  # of the largest value, tried as the end of the range
_SPARE_RANGE = 1.5  # for wide activations, as later data goes beyond the samples and a bit more costs little
_SCALE_DIGITS = 3  # binary ones, of a scale that has few
_AMPLE_BITS = 10  # beyond them, a scale that fits more closely is not worth a multiplier
_LOPSIDED = 1 / 8  # a tensor's least value against its greatest
_DIP_MARGIN = 0.25  # steps: the samples may have missed the very bottom


class Scales(str, Enum):
    """Which scales a design has, and so what follows its sums."""

    ANY = "any"  # for each channel: a multiplier, or thresholds
    SHIFTS = "powers of two"  # for each channel: a choice among shifts, which is wires where a layer is unrolled
    ONE_SHIFT = "one power of two"  # for each tensor: wires
    ENGINE = "any, with zero points"  # for each channel: the engine's requantizer takes all


class Freedom(Enum):
    """What one quantizer may choose."""

    SHIFT = auto()  # a power of two as its scale
    FEW_DIGITS = auto()  # a small whole multiple of one
    SCALE = auto()
    ZERO_POINT = auto()  # and any scale


@dataclass(frozen=True)
class Grid:
    """The parameters of a Quant node."""

    scale: np.ndarray
    bits: int
    signed: bool
    narrow: bool = False
    zero: int = 0

    @property
    def ends(self) -> tuple[int, int]:
        """The least and the greatest multiple of the scale."""
        half = 2 ** (self.bits - 1)
        low, high = (self.narrow - half, half - 1) if self.signed else (0, 2 * half - 1)
        return low - self.zero, high - self.zero

    def nearest(self, x: np.ndarray) -> np.ndarray:
        return np.clip(np.rint(x / self.scale), *self.ends) * self.scale


def _scales_to_try(largest: np.ndarray, freedom: Freedom) -> list[np.ndarray]:
    """At the scale `largest`, nothing is clipped."""
    if freedom is Freedom.SHIFT:
        return [2 ** (np.ceil(np.log2(largest)) - n) for n in range(4)]
    if freedom is Freedom.FEW_DIGITS:
        fractions, exponents = np.frexp([largest * share for share in _SHARES])
        return list(np.ldexp(np.ceil(fractions * 2**_SCALE_DIGITS), exponents - _SCALE_DIGITS))
    return [largest * share for share in _SHARES]


def _best_scales(
    x: np.ndarray, importance: np.ndarray | float, top: np.ndarray, unit: Grid, freedom: Freedom
) -> np.ndarray:
    """For each place of `top`, the largest magnitudes, the scale that leaves the least weighted error in `x`."""
    tried = _scales_to_try(np.where(top > 0, top, top.max() or 1) / unit.ends[1], freedom)
    axes = tuple(axis for axis, size in enumerate(top.shape) if size == 1)
    errors = [
        (np.square(replace(unit, scale=scale).nearest(x) - x) * importance).sum(axes, keepdims=True) for scale in tried
    ]
    return np.take_along_axis(np.stack(tried), np.argmin(errors, 0)[None], 0)[0].astype(np.float32)


def sampled(x: np.ndarray) -> np.ndarray:
    """Some of its values, with its extremes first."""
    some = x.ravel() if x.size <= _SAMPLED_VALUES else np.random.default_rng(0).choice(x.ravel(), _SAMPLED_VALUES)
    return np.concatenate([[x.min(), x.max()], some]).astype(float)


def activation_grid(values: np.ndarray, size: int, bits: int, freedom: Freedom) -> Grid:
    """`values` are `sampled` from so many. One value in as many is expected beyond their extremes."""
    low, high = values[:2]
    unit, spare = Grid(np.ones(()), bits, bool(low < 0)), _SPARE_RANGE if bits > 6 else 1
    x, importance = np.concatenate([spare * values[:2], values]), np.ones(len(values) + 2)
    importance[:2] = min(_SAMPLED_VALUES / size, 1)
    importance[2:4] = 1 - importance[0]
    top = np.abs(x).max(keepdims=True)
    if freedom is Freedom.FEW_DIGITS and bits > _AMPLE_BITS:
        freedom = Freedom.SHIFT
    if freedom is Freedom.ZERO_POINT and 0 < -low < _LOPSIDED * high:
        return _with_zero_point(x, importance, top, unit, -low)
    return replace(unit, scale=_best_scales(x, importance, top, unit, freedom)[0])


def _with_zero_point(x: np.ndarray, importance: np.ndarray, top: np.ndarray, unit: Grid, depth: float) -> Grid:
    """For the results of a function such as GELU, which dips to `-depth` and so would leave half of the codes unused.

    It passes the dip's codes twice. As many stay unused, so that the function has no more steps than there are codes.
    """
    codes = 2**unit.bits
    grids = []
    for scale in _scales_to_try((top[0] + 2 * depth) / (codes - 1), Freedom.SCALE):
        negative = min(2 * round(depth / scale + _DIP_MARGIN), codes // 2)
        grids.append(replace(unit, scale=np.asarray(scale, np.float32), zero=negative - codes // 2))
    return min(grids, key=lambda grid: np.square(grid.nearest(x) - x) @ importance)


def weight_grid(weights: np.ndarray, importance: np.ndarray | float, bits: int, scales: Scales) -> Grid:
    """For `[group, output, input]`. Two bits are ternary, which needs no multiplier at all."""
    unit = Grid(np.ones(()), bits, True, narrow=bits == 2)
    top = np.abs(weights).max(None if scales is Scales.ONE_SHIFT else -1, keepdims=True)
    freedom = Freedom.SCALE if scales in (Scales.ANY, Scales.ENGINE) else Freedom.SHIFT
    return replace(unit, scale=_best_scales(weights, importance, top, unit, freedom))


class Inputs:
    """What a matrix's inputs `[group, row, input]` tell of the cost of an error in its weights."""

    def __init__(self, rows: np.ndarray) -> None:
        _, count, inputs = rows.shape
        self.mean = rows.mean(1, keepdims=True)
        self._centred = rows - self.mean
        covariance = self._centred.swapaxes(1, 2) @ self._centred / count
        variances = np.einsum("gii->gi", covariance)
        # Few rows leave directions unseen, in which an error would seem to cost nothing.
        damping = (0.01 + 0.1 * inputs / count) * (variances.mean() or 1)
        self.covariance = covariance + damping * np.eye(inputs)
        self.importance = variances[:, None] + damping
        self._order = np.argsort(-variances.mean(0), kind="stable")
        # Factored from the last input back, row k says how input k makes up for the errors of those before it.
        backwards = self._order[::-1]
        factor = np.linalg.cholesky(self.covariance[:, backwards[:, None], backwards])[:, ::-1, ::-1]
        self._pivots = np.einsum("gii->gi", factor)
        self._feedback = np.ascontiguousarray(factor.swapaxes(1, 2)) / self._pivots[..., None]

    def refitted(self, weights: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """The weights near these that best give `wanted`, `[group, row, output]`, despite earlier errors.

        With many inputs, a fit explains much by chance, and that does harm on other data. So it leaves out the last
        samples, and only as much of the change is made as those bear out.
        """
        count = wanted.shape[1]
        missing = wanted - wanted.mean(1, keepdims=True) - self._centred @ weights.swapaxes(1, 2)
        (fitted, unseen), errors = (np.split(x, [count - count // 4], 1) for x in (self._centred, missing))
        covariance = self.covariance - unseen.swapaxes(1, 2) @ unseen / count
        change = np.linalg.solve(covariance, fitted.swapaxes(1, 2) @ errors[0] / count)
        foreseen = unseen @ change
        trust = (foreseen * errors[1]).sum(1) / (np.square(foreseen).sum(1) + np.finfo(float).tiny)
        return weights + change.swapaxes(1, 2) * trust.clip(0, 1)[..., None]

    def rounded(self, weights: np.ndarray, grid: Grid, pruned: float = 0) -> np.ndarray:
        """An input at a time, as in GPTQ. The share `pruned` of the weights, those that matter least, become zero."""
        columns = weights.swapaxes(1, 2)[:, self._order]
        least = (np.quantile(np.abs(columns) * self._pivots[..., None], pruned) if pruned else 0) / self._pivots
        errors, result = np.zeros(columns.shape), np.empty_like(weights)
        for first in range(0, len(self._order), _BLOCK):
            block = slice(first, first + _BLOCK)
            targets = columns[:, block] + self._feedback[:, block, :first] @ errors[:, :first]
            for turn, column in enumerate(self._order[block], first):
                made_up = self._feedback[:, turn, None, first:turn] @ errors[:, first:turn]
                wanted = (targets[:, turn - first, None] + made_up).swapaxes(1, 2)
                chosen = np.where(np.abs(wanted) < least[:, turn, None, None], 0, grid.nearest(wanted))[..., 0]
                result[..., column], errors[:, turn] = chosen, columns[:, turn] - chosen
        return result

    def error(self, change: np.ndarray) -> float:
        """The mean square that a change of the weights leaves in an output."""
        return float(((change @ self.covariance) * change).sum(-1).mean())


def state_precision(results: list[np.ndarray], bits: int) -> Precision:
    """For a recurrent layer with this output and last hidden state. Only its step counts."""
    peak = max(float(np.abs(x).max()) for x in results[:2])
    return Precision(bits, 1 if peak <= 1 else math.frexp(peak)[1] + 1)


def with_state_error(x: np.ndarray, precision: Precision) -> np.ndarray:
    """The reference cannot round inside a cell, so its results are rounded, as coarsely as that about comes to."""
    step = _STATE_ERROR * float(precision.step)
    return (np.rint(x / step) * step).astype(x.dtype)
