"""How far each channel of a tensor varies over the samples. Its error is judged as a share of that."""

from __future__ import annotations

import numpy as np

ENOUGH_SAMPLES = 8  # fewer can lie close together by chance
_FLOAT64_NOISE = 1e-12  # of a tensor's largest value
_FLOAT32_SPREAD = 2.0**-17  # of a channel's largest value: 1% of this is float32's own rounding


def other_axes(axis: int, rank: int) -> tuple[int, ...]:
    return tuple(other for other in range(rank) if other != axis)


class Spread:
    """Gathers arrays `(N, ...)`, whose channels lie along `axis`."""

    def __init__(self, axis: int) -> None:
        self.axis = axis
        self._low, self._high, self._count = np.array(np.inf), np.array(-np.inf), 0

    def add(self, x: np.ndarray, masked: np.ndarray) -> None:
        axes, real = other_axes(self.axis, x.ndim), np.isfinite(x) & ~masked
        self._low = np.minimum(self._low, x.min(axes, where=real, initial=np.inf, keepdims=True))
        self._high = np.maximum(self._high, x.max(axes, where=real, initial=-np.inf, keepdims=True))
        self._count += x.size // x.shape[self.axis]

    def widths(self) -> np.ndarray:
        """Positive, and shaped to broadcast against the tensor. A constant channel is measured by its value."""
        seen = self._low <= self._high
        low, high = np.where(seen, self._low, 0), np.where(seen, self._high, 0)
        peaks = np.maximum(-low, high)
        varies = high - low > _FLOAT64_NOISE * peaks
        widths = np.where(varies, np.maximum(high - low, _FLOAT32_SPREAD * peaks), peaks)
        alive = peaks > _FLOAT64_NOISE * peaks.max()
        return np.where(alive, widths, widths[alive].min() if alive.any() else 1.0)

    @property
    def has_constant_channel(self) -> bool:
        return bool((self._low == self._high).any())

    def widths_or_whole(self) -> np.ndarray:
        """As `widths`, but while the values are too few to tell, the range of all channels together."""
        if self._count >= ENOUGH_SAMPLES:
            return self.widths()
        return np.maximum(self.widths(), self._high.max() - self._low.min())


def of_one_tensor(x: np.ndarray, axis: int) -> np.ndarray:
    spread = Spread(axis)
    spread.add(x, np.zeros((), bool))
    return spread.widths()


def channel_axis(rank: int) -> int:
    """Of a stack of runs of a tensor inside a model. Images have their channels behind the batch axis."""
    return 2 if rank > 4 else rank - 1
