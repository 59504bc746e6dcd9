"""The logarithm of a sum of exponentials, in the form that cannot overflow."""

from __future__ import annotations

from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.steps import EXPONENTIAL, LOGARITHM, Polyline


def log_sum_exp(build: Composer, x: Op, axes: list[int]) -> Op:
    """Of the distances from the maximum, whose exponentials sum to 1 or more."""
    largest = build.helper("max").reduce("max", x, axes)
    powers = build.helper("exp").elementwise(
        build.helper("shift").binary("sub", x, largest), Polyline.clip(None, 0), EXPONENTIAL
    )
    total = build.helper("sum").reduce("sum", powers, axes)
    at_least_one = build.helper("log").elementwise(total, Polyline.clip(1, None))
    return build.binary("add", largest, build.helper("log").elementwise(at_least_one, LOGARITHM))
