"""Judges one output behind an approximate layer: each of its channels against that channel's own spread."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hls4ml_q.api.verification.spread import Spread, other_axes
from hls4ml_q.reference.masks import stays_masked


@dataclass(frozen=True)
class Deviation:
    """One value that is off."""

    sample: int
    place: tuple[int, ...]  # in the sample's tensor
    ours: float
    theirs: float
    share: float = np.inf  # of its channel's spread

    @property
    def error(self) -> float:
        return abs(self.ours - self.theirs)


class _Worst:
    """For each channel along an axis, the value that is farthest off."""

    def __init__(self, axis: int, shape: tuple[int, ...]) -> None:
        self.axis, self._shape = axis, shape
        self.errors = np.full(shape[axis - 1], -1.0)
        self._places = np.zeros(len(self.errors), np.int64)  # in all samples, flattened
        self._values = np.zeros((2, len(self.errors)))

    def add(self, first: int, ours: np.ndarray, theirs: np.ndarray, errors: np.ndarray) -> None:
        by_channel = np.moveaxis(errors, self.axis, 0)
        others = np.unravel_index(by_channel.reshape(len(by_channel), -1).argmax(axis=1), by_channel.shape[1:])
        index = (*others[: self.axis], np.arange(len(by_channel)), *others[self.axis :])
        worse = errors[index] > self.errors
        self.errors[worse] = errors[index][worse]
        self._places[worse] = (np.ravel_multi_index(index, errors.shape) + first * errors[0].size)[worse]
        self._values[:, worse] = np.stack([ours[index], theirs[index]])[:, worse]

    def deviation(self, widths: np.ndarray) -> Deviation:
        shares = self.errors / widths.ravel()
        channel = int(shares.argmax())
        sample, within = divmod(int(self._places[channel]), int(np.prod(self._shape)))
        place = tuple(map(int, np.unravel_index(within, self._shape)))
        ours, theirs = self._values[:, channel].tolist()
        return Deviation(sample, place, ours, theirs, float(shares[channel]))


class OutputErrors:
    """Arrays are `(N, *shape)`. Every place along each of the `axes` is a channel."""

    def __init__(self, shape: tuple[int, ...], axes: Iterable[int]) -> None:
        self._shape = shape or (1,)
        self._spreads = {axis: Spread(axis) for axis in axes}
        self._worst = [_Worst(axis, self._shape) for axis in self._spreads]
        self._floors = np.zeros((1, *[1] * len(self._shape)))
        self.largest = 0.0

    def add(self, first: int, ours: np.ndarray, theirs: np.ndarray, masked: np.ndarray) -> None:
        ours, theirs, masked = map(self._shaped, (ours, theirs, masked))
        with np.errstate(invalid="ignore"):
            errors = np.nan_to_num(np.abs(ours - theirs), copy=False, nan=np.inf, posinf=np.inf)
        if masked.any():
            errors[masked] = np.inf
            errors[stays_masked(ours, theirs, masked)] = 0
        self.largest = max(self.largest, float(errors.max()))
        self.widen(theirs, masked)
        for worst in self._worst:
            worst.add(first, ours, theirs, errors)

    def widen(self, theirs: np.ndarray, masked: np.ndarray) -> None:
        """Count these values in the spreads."""
        for spread in self._spreads.values():
            spread.add(self._shaped(theirs).astype(np.float64, copy=False), self._shaped(masked))

    def raise_floors(self, floors: np.ndarray) -> None:
        """No channel is judged by a spread below its largest value in `floors`."""
        self._floors = np.maximum(self._floors, self._shaped(floors).max(axis=0, keepdims=True))

    @property
    def has_constant_channel(self) -> bool:
        return any(spread.has_constant_channel for spread in self._spreads.values())

    def worst(self) -> Deviation:
        def deviation(worst: _Worst) -> Deviation:
            floors = self._floors.max(other_axes(worst.axis, self._floors.ndim), keepdims=True)
            return worst.deviation(np.maximum(self._spreads[worst.axis].widths(), floors))

        return max(map(deviation, self._worst), key=lambda each: each.share)

    def _shaped(self, x: np.ndarray) -> np.ndarray:
        return x.reshape(len(x), *self._shape)
