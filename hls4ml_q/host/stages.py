"""Elementwise stages as plain data, evaluated in float64.

A stage is a dict with an "op" and its parameters, which broadcast against the tensor. Parameters that are lists by
nature (knots, thresholds) have one more axis, at the end.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

Stage = Mapping[str, Any]

LEAST_LOGARITHM_ARGUMENT = 2.0**-126  # float32's smallest normal number stands for zero and all below
_LARGEST_EXPONENT = 128 * math.log(2)  # beyond it, float32 is infinite

_erfc = np.vectorize(math.erfc, otypes=[float])


def _half_up(x: np.ndarray) -> np.ndarray:
    whole = np.floor(x)  # x + 0.5 could round up to the next integer
    return whole + (x - whole >= 0.5)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    decay = np.exp(-np.abs(x))
    return np.where(x >= 0, 1, decay) / (1 + decay)


def _power(x: np.ndarray, exponent: Any) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.nan_to_num(x**exponent, nan=0, posinf=0, neginf=0)


ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "to_zero": np.trunc,
    "from_zero": lambda x: np.sign(x) * np.ceil(np.abs(x)),
    "half_even": np.rint,
    "half_ceil": _half_up,
    "half_floor": lambda x: -_half_up(-x),
    "half_to_zero": lambda x: -np.sign(x) * _half_up(-np.abs(x)),
    "half_from_zero": lambda x: np.sign(x) * _half_up(np.abs(x)),
}

FUNCTIONS: dict[str, Callable[[np.ndarray, Any], np.ndarray]] = {
    "sigmoid": lambda x, _: _sigmoid(x),
    "tanh": lambda x, _: np.tanh(x),
    "elu": lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0))),
    "gelu": lambda x, _: 0.5 * x * _erfc(-x / math.sqrt(2)),
    "gelu_tanh": lambda x, _: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "softplus": lambda x, _: np.logaddexp(x, 0),
    "softsign": lambda x, _: x / (1 + np.abs(x)),
    "erf": lambda x, _: np.vectorize(math.erf, otypes=[float])(x),
    "exp": lambda x, _: np.exp(np.minimum(x, _LARGEST_EXPONENT)),
    "log": lambda x, _: np.log(np.maximum(x, LEAST_LOGARITHM_ARGUMENT)),
    "sin": lambda x, _: np.sin(x),
    "cos": lambda x, _: np.cos(x),
    "asin": lambda x, _: np.arcsin(np.clip(x, -1, 1)),
    "atan": lambda x, _: np.arctan(x),
    "asinh": lambda x, _: np.arcsinh(x),
    "power": _power,
}


def _affine(stage: Stage, x: np.ndarray) -> np.ndarray:
    # A separate divisor keeps ties exact for scales whose reciprocal is no float.
    return (x * np.asarray(stage["gain"]) + np.asarray(stage["bias"])) / np.asarray(stage["divisor"])


def _count(thresholds: Any, x: np.ndarray) -> np.ndarray:
    return (x[..., None] >= np.asarray(thresholds)).sum(-1)


def _polyline(stage: Stage, x: np.ndarray) -> np.ndarray:
    piece = _count(stage["knots"], x)[..., None]

    def select(values: Any) -> np.ndarray:
        spread = np.broadcast_to(values, (*piece.shape[:-1], np.shape(values)[-1]))
        return np.take_along_axis(spread, piece, -1)[..., 0]

    return x * select(stage["gains"]) + select(stage["biases"])


def unbounded_codes(stage: Stage, x: np.ndarray) -> np.ndarray:
    """What a "round" stage gives before it deals with overflow."""
    return ROUNDINGS[stage["mode"]](x) + np.asarray(stage["zero"])


def _round(stage: Stage, x: np.ndarray) -> np.ndarray:
    # As floats, since on a 32-bit board the span of two default integers can overflow.
    codes, low, high = unbounded_codes(stage, x), np.asarray(stage["low"], float), np.asarray(stage["high"], float)
    if stage["overflow"] == "wrap":
        span = high - low + 1
        return codes - np.floor((codes - low) / span) * span
    if stage["overflow"] == "zero":
        return np.where((codes < low) | (codes > high), 0, codes)
    return np.clip(codes, low, high)


def _masks(stage: Stage, x: np.ndarray) -> np.ndarray:
    return np.where(x <= stage["bound"], np.where(np.isinf(x), stage["infinite"], stage["finite"]), x)


def _minifloat(stage: Stage, x: np.ndarray) -> np.ndarray:
    step = np.exp2(np.maximum(np.frexp(x)[1] - 1 - np.asarray(stage["mantissa"]), 0))
    largest = np.asarray(stage["largest"], float)
    return np.clip(ROUNDINGS[stage["mode"]](x / step) * step, -largest, largest)


def _rank_tables(stage: Stage) -> Iterator[tuple[np.ndarray, int, int]]:
    """For each element of a frame: its thresholds, the code of a value below them all, and that of a NaN."""
    thresholds = np.asarray(stage["thresholds"], float)
    for start, least, high, missing in zip(*(stage[key] for key in ("start", "least", "high", "missing"))):
        yield thresholds[start : start + high - least], least, missing


def _rank(stage: Stage, x: np.ndarray) -> np.ndarray:
    columns = x.reshape(-1, len(stage["start"])).T
    ranks = [
        np.where(np.isnan(column), missing, least + np.searchsorted(thresholds, column, side="right"))
        for column, (thresholds, least, missing) in zip(columns, _rank_tables(stage))
    ]
    return np.stack(ranks, axis=-1).reshape(x.shape).astype(float)


def values_of_ranks(stage: Stage, ranks: np.ndarray) -> np.ndarray:
    """The least value of each rank, so that they test the ties. A "rank" stage gives these ranks back."""
    columns, values = ranks.reshape(-1, len(stage["start"])).T.astype(int), []
    for column, (thresholds, least, _) in zip(columns, _rank_tables(stage)):
        below = np.nextafter(thresholds[:1], -np.inf) if len(thresholds) else [0.0]
        values.append(np.concatenate([[np.nan] * least, below, thresholds]).take(column, mode="clip"))
    return np.stack(values, axis=-1).reshape(ranks.shape)


_OPS: dict[str, Callable[[Stage, np.ndarray], np.ndarray]] = {
    "affine": _affine,
    "polyline": _polyline,
    "smooth": lambda stage, x: FUNCTIONS[stage["name"]](x, np.asarray(stage["alpha"])),
    "product": lambda stage, x: apply_stages(stage["left"], x) * apply_stages(stage["right"], x),
    "round": _round,
    "masks": _masks,
    "minifloat": _minifloat,
    "rank": _rank,
    "count": lambda stage, x: _count(stage["thresholds"], x).astype(float),
}


def apply_stages(stages: Iterable[Stage], x: np.ndarray) -> np.ndarray:
    x = np.asarray(x, dtype=np.float64)
    for stage in stages:
        x = np.asarray(_OPS[stage["op"]](stage, x))
    return x
