"""Integer weights from real ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.palette import Palette, distinct_rows
from hls4ml_q.ir.steps import Number
from hls4ml_q.ir.types import IntType, Precision
from hls4ml_q.lowering.chains import MULTIPLIER_BITS, gcd
from hls4ml_q.passes.accuracy import extra_bits
from hls4ml_q.passes.precisions import cast_constants

AUTOMATIC_WIDTH = 18  # the narrow port of a DSP multiplier
MAX_UNMARKED_WIDTH = 16  # weights without a quantizer that lie on a grid this coarse were quantized all the same
_SMALL_OUTPUT_BITS = 6  # an output whose weights are smaller than the largest by more than this gets its own step
_MAX_GUESSED_SHIFT, _MAX_SHIFT = 30, 50
_CHUNK = 1 << 18
_LIMB_BITS = 16


@dataclass(frozen=True, eq=False)
class Weights:
    codes: np.ndarray  # [group, output, input]
    scale: Palette[Fraction]  # [group, output]
    approximation: str | None = None
    unquantized: bool = False
    bits: int | None = None  # of their quantizer or type


def compact(codes: np.ndarray) -> np.ndarray:
    """In the smallest signed type that also holds their negatives."""
    return codes.astype(np.min_scalar_type(-IntType.of(codes).magnitude - 1), copy=False)


def integer_weights(op: ops.Dense, settings: Settings, reloadable: bool = False) -> Weights:
    if forced := settings.forced(op.node, "weight"):
        return _cast(op, forced, f"weights forced to {forced}", unquantized=op.weight_bits is None)
    if exact := on_grid(op, reloadable):
        return exact
    if op.weight_bits:
        precision = Precision.holding(float(np.abs(op.weights).max()), MULTIPLIER_BITS)
        return _cast(op, precision, "weight scales rounded to 32 bits", False)
    if default := settings.default("weight"):
        return _cast(op, default, f"unquantized weights, as {default}", unquantized=True)
    precision = _automatic(op, settings)
    if "maximum" in settings.model.get("Precision", {}) or not _has_small_output(op.weights):
        return _cast(op, precision, f"unquantized weights, as {precision}", unquantized=True)
    codes, exponents = rounded_by_row(op.weights, precision.width, _MAX_GUESSED_SHIFT)
    reason = f"unquantized weights, as {precision.width} bits with a step for each output"
    return Weights(compact(codes), Palette.of(np.ldexp(1.0, exponents)), reason, True, precision.width)


def _automatic(op: ops.Dense, settings: Settings) -> Precision:
    integer = math.frexp(float(np.abs(op.weights).max()))[1] + 1
    return settings.choose(op.node, "weight", settings.automatic(AUTOMATIC_WIDTH + extra_bits(settings), integer))


def _has_small_output(weights: np.ndarray) -> bool:
    peaks = np.abs(weights).max(axis=-1)
    shares = peaks / peaks.max()
    return bool(((shares < 2.0**-_SMALL_OUTPUT_BITS) & (shares > 2.0**-_MAX_GUESSED_SHIFT)).any())


def rounded_by_row(weights: np.ndarray, width: int, most_shift: int = _MAX_SHIFT) -> tuple[np.ndarray, np.ndarray]:
    """Codes that fill `width` bits in each row, and the exponent of each row's step. Far smaller rows are dead."""
    peaks = np.abs(weights).max(axis=-1)
    alive = peaks > peaks.max() * 2.0**-most_shift
    exponents = np.frexp(np.where(alive, peaks, peaks.max()))[1] - (width - 1)
    codes = np.minimum(np.rint(np.ldexp(weights, -exponents[..., None])), 2 ** (width - 1) - 1)
    return codes.astype(np.int64), exponents


def width_to_equalize(op: ops.Dense, settings: Settings, uneven_inputs: bool) -> int | None:
    """The weights' width, if they are to take in their inputs' scales. The compiler's own do where those differ."""
    given = settings.forced(op.node, "weight")
    if settings.get("EqualizeWeights", op.node):
        given = given or settings.default("weight")
        return (given or settings.automatic(AUTOMATIC_WIDTH, 1)).width
    if given or op.weight_bits or not uneven_inputs or on_grid(op) or settings.default("weight"):
        return None
    return _automatic(op, settings).width


def _cast(op: ops.Dense, precision: Precision, reason: str, unquantized: bool) -> Weights:
    codes = cast_constants(op.weights, precision, f"The weights of layer {op.node!r}")
    return Weights(compact(codes), Palette.uniform(precision.step), reason, unquantized, precision.width)


def on_grid(op: ops.Dense, reloadable: bool = False) -> Weights | None:
    """A quantizer's codes times its float32 scale are exact in float64, so a common divisor brings both back."""
    rows = op.weights.reshape(-1, op.weights.shape[-1])
    limit = min(op.weight_bits + MULTIPLIER_BITS + 2, 62) if op.weight_bits else MAX_UNMARKED_WIDTH
    parts, units = [], []
    for start in range(0, len(rows), count := max(_CHUNK // rows.shape[1], 1)):
        chunk = np.ascontiguousarray(rows[start : start + count], np.float64)
        exponents = np.frexp(np.abs(chunk).max(axis=1))[1] - 62
        scaled = np.ldexp(chunk, -exponents[:, None])
        if ((whole := scaled.astype(np.int64)) != scaled).any():
            return None
        divisors = np.abs(np.gcd.reduce(whole, axis=1))
        parts.append(compact(whole // np.maximum(divisors, 1)[:, None]))
        units += [divisor * Fraction(2) ** exponent for divisor, exponent in zip(divisors.tolist(), exponents.tolist())]
        if IntType.of(parts[-1]).width > limit:
            return None
    codes = np.concatenate(parts)

    # One scale for the whole tensor keeps the next requantizer uniform, so it is preferred unless it costs bits.
    shared, peaks = gcd(units), np.abs(codes).max(axis=1).tolist()
    factors = [int(unit / shared) for unit in units]
    width = max(peak * factor for peak, factor in zip(peaks, factors)).bit_length()
    if set(factors) == {1} or width + reloadable <= (op.weight_bits or MAX_UNMARKED_WIDTH):
        if set(factors) != {1}:
            codes = compact(codes * np.array(factors)[:, None])
        return Weights(codes.reshape(op.weights.shape), Palette.uniform(shared), bits=op.weight_bits)
    if not op.weight_bits and rows.shape[1] < 4:
        return None  # so few numbers share a divisor by chance
    scales = Palette.build([unit or shared for unit in units], np.arange(len(units)).reshape(op.weights.shape[:2]))
    return Weights(codes.reshape(op.weights.shape), scales, bits=op.weight_bits)


def weighted_sums(weights: np.ndarray, values: Palette[Number]) -> Palette[Number]:
    """Exactly `weights[g] @ values[v, g]`, as `[v, g, output]`, computed once for each distinct `v`."""
    if values.entries == (0,):
        return values
    denominator = math.lcm(*(value.denominator for value in values.entries))
    numerators = np.array([int(value * denominator) for value in values.entries], object)
    # Long numerators are cut into limbs, so that the product itself runs on machine integers.
    shifts = np.arange(0, IntType.of(numerators).magnitude.bit_length(), _LIMB_BITS).astype(object)
    limbs = ((np.abs(numerators)[:, None] >> shifts) & (2**_LIMB_BITS - 1)) * np.sign(numerators)[:, None]
    groups, _, inputs = weights.shape
    dtype = (IntType.of(weights) * IntType.of_width(_LIMB_BITS + 1, True) * inputs).dtype
    rows, numbers = distinct_rows(values.aligned(3))
    sums = np.stack([weights.astype(dtype) @ limbs.astype(dtype)[np.broadcast_to(r, (groups, inputs))] for r in rows])
    totals = (sums.astype(object) << shifts).sum(axis=-1)
    entries: list[Number] = [Fraction(total, denominator) for total in totals.ravel()]
    return Palette.build(entries, np.arange(totals.size).reshape(totals.shape)[numbers])
