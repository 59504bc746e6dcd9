"""What the hardware gives where a function has no value. Each is said at conversion, unless it cannot happen."""

from __future__ import annotations

import logging
import math

from hls4ml_q.host.stages import LEAST_LOGARITHM_ARGUMENT
from hls4ml_q.ir.attention_ops import Power
from hls4ml_q.ir.steps import Smooth

log = logging.getLogger(__name__)

LOGARITHM = Smooth("log")


def warn_of_power(op: Power, zero: bool, negative: bool) -> None:
    """The flags tell what its argument may be."""
    outside = ["zero"] * (zero and op.exponent < 0) + ["negative"] * (negative and op.exponent.denominator > 1)
    if outside:
        log.warning(
            "Node %r takes the power %g of values that may be %s. The hardware gives 0 for those.",
            *(op.node, op.exponent, " or ".join(outside)),
        )


def warn_of_logarithm(node: str) -> None:
    log.warning(
        "Node %r takes the logarithm of values that may be zero or negative. The hardware gives %.1f for those.",
        *(node, math.log(LEAST_LOGARITHM_ARGUMENT)),
    )
