"""Scales that minimize the error, and rounding in which later weights make up for the errors of earlier ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from hls4ml_q.ir.types import Precision

_SAMPLED_VALUES = 1 << 15
_STATE_ERROR = 1.5  # steps: the gates are rounded too, and each step inherits some error from the one before
_BLOCK = 64  # inputs
_SHARES = 2 ** -np.arange(0, 3.5, 0.2)  # of the largest value, tried as the end of the range
_SPARE_RANGE = 1.5  # for wide activations, as later data goes beyond the samples and a bit more costs little


class Scales(str, Enum):
    """Which scales a design has, and so what follows its sums."""

    ANY = "any"  # for each channel: a multiplier, or thresholds
    SHIFTS = "powers of two"  # for each channel: a choice among shifts, which is wires where a layer is unrolled
    ONE_SHIFT = "one power of two"  # for each tensor: wires


@dataclass(frozen=True)
class Grid:
    """The parameters of a Quant node."""

    scale: np.ndarray
    bits: int
    signed: bool
    narrow: bool = False

    @property
    def ends(self) -> tuple[int, int]:
        half = 2 ** (self.bits - 1)
        return (self.narrow - half, half - 1) if self.signed else (0, 2 * half - 1)

    def nearest(self, x: np.ndarray) -> np.ndarray:
        return np.clip(np.rint(x / self.scale), *self.ends) * self.scale


def _best_scales(
    x: np.ndarray, importance: np.ndarray | float, top: np.ndarray, unit: Grid, any_scale: bool
) -> np.ndarray:
    """For each place of `top`, the largest magnitudes, the scale that leaves the least weighted error in `x`."""
    largest = np.where(top > 0, top, top.max() or 1) / unit.ends[1]
    tried = (
        [largest * share for share in _SHARES]
        if any_scale
        else [2 ** (np.ceil(np.log2(largest)) - n) for n in range(4)]
    )
    axes = tuple(axis for axis, size in enumerate(top.shape) if size == 1)
    errors = [
        (np.square(Grid(scale, unit.bits, unit.signed, unit.narrow).nearest(x) - x) * importance).sum(
            axes, keepdims=True
        )
        for scale in tried
    ]
    return np.take_along_axis(np.stack(tried), np.argmin(errors, 0)[None], 0)[0].astype(np.float32)


def sampled(x: np.ndarray) -> np.ndarray:
    """Some of its values, with its extremes first."""
    some = x.ravel() if x.size <= _SAMPLED_VALUES else np.random.default_rng(0).choice(x.ravel(), _SAMPLED_VALUES)
    return np.concatenate([[x.min(), x.max()], some]).astype(float)


def activation_grid(values: np.ndarray, bits: int, any_scale: bool) -> Grid:
    """`values` are `sampled`."""
    unit, spare = Grid(np.ones(()), bits, bool(values[0] < 0)), _SPARE_RANGE if bits > 6 else 1
    x = np.concatenate([spare * values[:2], values[2:]])
    return Grid(_best_scales(x, 1, np.abs(x).max(keepdims=True), unit, any_scale)[0], bits, unit.signed)


def weight_grid(weights: np.ndarray, importance: np.ndarray | float, bits: int, scales: Scales) -> Grid:
    """For `[group, output, input]`. Two bits are ternary, which needs no multiplier at all."""
    unit = Grid(np.ones(()), bits, True, narrow=bits == 2)
    top = np.abs(weights).max(None if scales is Scales.ONE_SHIFT else -1, keepdims=True)
    return Grid(_best_scales(weights, importance, top, unit, scales is Scales.ANY), bits, True, unit.narrow)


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
        """The weights near these that best give `wanted`, `[group, row, output]`, despite earlier errors."""
        missing = wanted - self._centred @ weights.swapaxes(1, 2)
        correlations = self._centred.swapaxes(1, 2) @ missing / wanted.shape[1]
        return weights + np.linalg.solve(self.covariance, correlations).swapaxes(1, 2)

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
