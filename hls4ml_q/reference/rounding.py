"""The discontinuous steps of a graph, taken in float64 as exact arithmetic would take them.

A sum that is exactly on a tie comes out of float64 a few units in the last place to either side. So a value
within 2^-40 of a tie counts as on it: far more than those errors, and far less than float32's resolution.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hls4ml_q.reference.call import TIE_WIDTH, Array, Call

# Without a limit, one in 250 values of a 32-bit quantizer would pass for a tie.
LARGEST_MAGNITUDE = 2.0**20


def _half_up(x: Array) -> Array:
    # Not floor(|x| + 0.5): that sum itself rounds.
    whole = np.trunc(x)
    return whole + np.sign(x) * (np.abs(x - whole) >= 0.5)


def _half_down(x: Array) -> Array:
    whole = np.trunc(x)
    return whole + np.sign(x) * (np.abs(x - whole) > 0.5)


ROUNDING_MODES: dict[str, Callable[[Array], Array]] = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "DOWN": np.trunc,
    "ROUND_TO_ZERO": np.trunc,
    "UP": lambda x: np.copysign(np.ceil(np.abs(x)), x),
    "HALF_UP": _half_up,
    "HALF_DOWN": _half_down,
}


def slack(call: Call, x: Array) -> Array:
    """How far rounding errors may have moved a value of this size."""
    return call.tie_width * np.clip(np.abs(x), 1.0, LARGEST_MAGNITUDE)


def to_integer(call: Call, x: Array, mode: str) -> Array:
    """Round to whole numbers, which stay floats."""
    if mode.upper() not in ROUNDING_MODES:
        raise ValueError(f"the rounding mode {mode!r} is none of {', '.join(ROUNDING_MODES)}")
    if call.snaps:
        nearest_half = np.rint(2 * x) / 2
        x = np.where(np.abs(x - nearest_half) <= slack(call, x), nearest_half, x)
    return ROUNDING_MODES[mode.upper()](x)


def to_float(call: Call, x: Array, mantissa: Array | int, bias: Array | int, mode: str = "ROUND") -> Array:
    """Round to a float with these bits of mantissa and this bias, which has subnormal numbers and no largest one."""
    step = np.exp2(np.maximum(np.frexp(x)[1] - 1, 1 - bias) - mantissa).astype(x.dtype)
    return to_integer(call, x / step, mode) * step


def snap_to_zero(call: Call, x: Array) -> Array:
    """Clear what is left of sums that cancel. The tensor's largest value stands for the size of their terms."""
    if not call.snaps or x.dtype.kind != "f":
        return x
    return np.where(np.abs(x) <= slack(call, np.abs(x).max(initial=0.0)), 0.0, x)


def ranking(call: Call, x: Array, axis: int, largest: bool) -> Array:
    """The indices along `axis` from best to worst, the lowest index first among equals."""
    x = np.moveaxis(x, axis, -1)
    key = (-x if x.dtype.kind == "f" else ~x) if largest else x
    order = np.argsort(key, axis=-1, kind="stable")
    if call.snaps and x.dtype.kind == "f":
        ordered = np.take_along_axis(key, order, -1)
        # A softmax's tiny values are accurate, and not the remains of a sum that cancels.
        probabilities = (x >= 0).all(-1, keepdims=True) & (np.abs(x.sum(-1, keepdims=True) - 1) <= TIE_WIDTH)
        allowed = np.where(probabilities, call.tie_width * np.abs(ordered), slack(call, ordered))
        tie_group = np.cumsum(np.diff(ordered, prepend=ordered[..., :1]) > allowed, axis=-1)
        order = np.take_along_axis(order, np.lexsort((order, tie_group)), -1)
    return np.moveaxis(order, -1, axis).astype(np.int64)
