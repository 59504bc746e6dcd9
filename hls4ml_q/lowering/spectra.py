"""The rule for a stage of an FFT. It is unscaled: no type in it is a guess, and none can overflow."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.ir import ops
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.signal_ops import Butterflies
from hls4ml_q.ir.steps import Affine, Round
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value

_LEAST_WIDTH = 20  # so that the spectrum of a coarse input is not rounded as coarsely


def _finest_step(x: Value) -> Fraction:
    return min((abs(Fraction(line.gain)) for line in x.lines.entries if line.gain), default=Fraction(1))


@lower_op.register
def _butterflies(op: Butterflies, builder: Builder, x: Value) -> Value:
    x = builder.sized(x)
    y = lower_op.dispatch(ops.Dense)(op, builder, x)
    # A stage's gain keeps the noise of this rounding below that of its input.
    input_step = _finest_step(x) * Fraction(float(np.abs(op.weights).max()))
    shift = max(min(math.frexp(input_step / _finest_step(y))[1] - 1, y.type.width - _LEAST_WIDTH), 0)
    grid = Palette.uniform(Affine(_finest_step(y) * 2**shift))
    return replace(builder.regrid(y, grid, origin_of(op).helper("round"), Round("half_ceil")), unquantized=True)
