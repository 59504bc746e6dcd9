"""The exact quotient of two integer tensors, by long division."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import ZERO
from hls4ml_q.ir.mask_ops import Checked
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Polyline, Round
from hls4ml_q.ir.types import IntType

_SIGN = Round("from_zero", -1, 1)


def integer_quotient(build: Composer, a: Op | np.ndarray, b: Op, codes: IntType) -> Op:
    """Rounded toward zero, with a stage for each bit. A divisor of zero is an error at run time."""
    part = build.helper("part")
    b = part.make(Checked, [b], b.shape, test=ZERO, fault="it divides by zero. Check the data.")
    if isinstance(a, np.ndarray):
        b = part.broadcast(b, np.broadcast_shapes(a.shape, b.shape))
        codes, a = IntType.of(a), part.elementwise(b, Palette.of(a).map(lambda value: Affine(0, value)))
    rest, divisor = (part.elementwise(x, Polyline.leaky(-1), Round("floor")) for x in (a, b))
    bits = []
    for place in reversed(range(max(codes.magnitude.bit_length(), 1))):
        # The limits only state what holds anyway, and keep the ranges from growing.
        upper = part.elementwise(rest, Affine(Fraction(1, 2**place)), Round("floor", 0, codes.magnitude >> place))
        fits = part.elementwise(part.binary("sub", upper, divisor), Round("floor", 0, 1, zero=1))
        bits.append(part.elementwise(fits, Affine(2**place)))
        taken = part.elementwise(part.binary("mul", fits, divisor), Round("floor", 0, codes.magnitude >> place))
        rest = part.binary("sub", rest, part.elementwise(taken, Affine(2**place)))
    while len(bits) > 1:
        bits = [*bits[2:], part.binary("add", *bits[:2])]
    sign = part.binary("mul", part.elementwise(a, _SIGN), part.elementwise(b, _SIGN))
    return build.binary("mul", part.elementwise(bits[0], Round("floor")), sign)
