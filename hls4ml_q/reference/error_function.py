"""erf and erfc for arrays, which NumPy lacks."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from hls4ml_q.reference.call import Array

_STEPS = 2048  # of a table, for each unit of the argument
_END = 11  # beyond it, float32 holds only the functions' limits


def erf(x: Array) -> Array:
    return _evaluate(math.erf, 1, x)


def erfc(x: Array) -> Array:
    return _evaluate(math.erfc, -1, x)


def _evaluate(function: Callable[[float], float], direction: int, x: Array) -> Array:
    """Calling `math` for each value would take most of a transformer's time. Two Taylor terms suffice for float32."""
    if x.dtype != np.float32:
        return np.vectorize(function, otypes=[x.dtype])(x)
    values, slopes = _tables(function, direction)
    x = np.clip(x, -_END, _END, dtype=np.float32)
    with np.errstate(invalid="ignore"):  # NaN gets any entry, and its distance from that stays NaN
        steps = np.rint(x * np.float32(_STEPS))
        places = steps.astype(np.intp) + _END * _STEPS
    nearest = steps / np.float32(_STEPS)
    rest = x - nearest
    return values.take(places, mode="clip") + slopes.take(places, mode="clip") * (rest - nearest * rest * rest)


@cache
def _tables(function: Callable[[float], float], direction: int) -> tuple[Array, Array]:
    points = np.arange(-_END * _STEPS, _END * _STEPS + 1) / _STEPS
    slopes = direction * 2 / math.sqrt(math.pi) * np.exp(-np.square(points))
    return np.array(list(map(function, points)), np.float32), slopes.astype(np.float32)
