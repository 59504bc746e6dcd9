"""Weights that take in the scales of their inputs before they are rounded, with a step for each output."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from hls4ml_q.ir import ops
from hls4ml_q.ir.palette import Palette, distinct_rows
from hls4ml_q.ir.steps import Affine
from hls4ml_q.lowering.weights import Weights, compact, rounded_by_row

_NARROWER_BITS = 8  # inputs whose codes have fewer bits than the others, by more than this, get wider weights
_WIDEST = 62


def equalized_weights(
    op: ops.Dense, lines: Palette[Affine], ends: np.ndarray, width: int
) -> tuple[Weights, Palette[Affine]]:
    """Also gives what the sums mean. `lines` is what the inputs mean, and `ends` has their lowest and highest codes."""
    gains = _by_tap(lines.array(lambda line: line.gain))[0]
    factors = _factors(ends, _WIDEST - width)
    codes, exponents = rounded_by_row(op.weights * (gains / factors)[:, None, :], width)
    codes = compact(codes * factors[:, None, :])
    steps = np.ldexp(1.0, exponents)
    bits = width + int(factors.max()).bit_length() - 1
    weights = Weights(codes, Palette.of(steps), f"weights equalized to {width} bits", op.weight_bits is None, bits)
    return weights, Palette.combine(Affine, weights.scale, _offsets(op, lines, ends, codes * steps[..., None]))


def _by_tap(values: np.ndarray) -> np.ndarray:
    """As `[vector, group, tap]`."""
    return values.reshape((1,) * (3 - values.ndim) + values.shape)


def _factors(ends: np.ndarray, most_bits: int) -> np.ndarray:
    """One step of a flag weighs far more than one of a wide input, and would leave that one's weights no bits."""
    bits = np.frexp(np.abs(ends).max(axis=0))[1]
    spare = bits.max(axis=-1, keepdims=True) - bits - _NARROWER_BITS
    return np.int64(1) << np.clip(spare, 0, max(most_bits, 0)).astype(np.int64)


def _offsets(op: ops.Dense, lines: Palette[Affine], ends: np.ndarray, rounded: np.ndarray) -> Palette[Fraction]:
    """With these, the sums are exact where the inputs are nearest to zero, so an offset magnifies no rounding."""
    if not any(line.bias for line in lines.entries):
        return Palette.uniform(Fraction(0))
    rows, numbers = distinct_rows(lines.aligned(3))
    gains, biases = np.array([(line.gain, line.bias) for line in lines.entries], float).T[:, rows]
    zeros = np.clip(np.divide(-biases, gains, out=np.zeros(gains.shape), where=gains != 0), *ends)
    exact = np.einsum("vgk,gok->vgo", gains * zeros + biases, op.weights)
    offsets = Palette.of(exact - np.einsum("vgk,gok->vgo", zeros, rounded))
    return Palette.build(offsets.entries, offsets.aligned(3)[numbers]) if len(offsets.aligned(3)) > 1 else offsets
