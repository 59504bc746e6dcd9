"""The error of each channel of an output, as a fraction of that channel's standard deviation."""

from __future__ import annotations

import numpy as np

_FEWEST_VALUES = 8  # that tell a channel's deviation
_SPARSE = 0.1  # a channel that is zero in all but this fraction of its values, as behind a ReLU, tells little too
_HUGE = 1e30  # stands for an error that is no number
_FLOAT32_NOISE = 2.0**-20  # of a channel's mean


def by_channel(y: np.ndarray) -> np.ndarray:
    """`(N, ...)` as `[sample, position, channel]`. A sequence has its channels last, and an image on its short side."""
    if y.ndim > 3 and y.shape[1] <= y.shape[-1]:
        y = np.moveaxis(y, 1, -1)
    return y.reshape(len(y), -1, y.shape[-1] if y.ndim > 1 else 1)


def root_mean_square(errors: np.ndarray) -> np.ndarray:
    """Over the channels, which are on the last axis."""
    return np.sqrt(np.mean(np.square(errors), axis=-1))


class RelativeError:
    """Against `wanted`, of shape `(N, ...)`. The values that are `masked` take no part."""

    def __init__(self, wanted: np.ndarray, masked: np.ndarray) -> None:
        self._shown = ~by_channel(np.broadcast_to(masked, wanted.shape))
        self._wanted = np.where(self._shown, by_channel(wanted), 0).astype(float)
        self._counts = self._shown.sum(1)
        self._deviations = self._find_deviations()

    def _find_deviations(self) -> np.ndarray:
        """A constant channel is measured by its value, and a nearly empty one by at least a typical deviation."""
        wanted, counts = self._wanted, np.maximum(self._counts.sum(0), 1)
        means = wanted.sum((0, 1)) / counts
        deviations = np.sqrt(np.square(wanted - means).sum((0, 1), where=self._shown) / counts)
        deviations = np.where(deviations > _FLOAT32_NOISE * np.abs(means), deviations, np.abs(means))
        telling = np.count_nonzero(wanted, (0, 1)) >= np.maximum(_SPARSE * counts, _FEWEST_VALUES)
        typical = np.median(deviations[telling]) if telling.any() else deviations.max()
        return np.where(telling, deviations, np.maximum(deviations, typical or 1))

    def of(self, y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each channel. With `weights`, `[draw, sample]`, for each draw that takes the samples so many times."""
        errors = np.subtract(by_channel(y), self._wanted, out=np.zeros(self._wanted.shape), where=self._shown)
        np.nan_to_num(errors, copy=False, nan=_HUGE, posinf=_HUGE, neginf=_HUGE)
        weights = np.ones(len(y)) if weights is None else weights
        return np.sqrt(weights @ np.square(errors).sum(1) / np.maximum(weights @ self._counts, 1)) / self._deviations
