"""Quantizers. Each is a scaling, a rounding to integer codes, and the codes' meaning."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from onnx import TensorProto

from hls4ml_q.frontend.dtypes import dtype_name, integer_range
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import IDENTITY, Affine, Count, Polyline, Round
from hls4ml_q.ir.types import IntType

MAX_QUANTIZER_BITS = 32
_MODES = {
    "ROUND": "half_even",
    "HALF_EVEN": "half_even",
    "FLOOR": "floor",
    "CEIL": "ceil",
    "UP": "from_zero",
    "DOWN": "to_zero",
    "ROUND_TO_ZERO": "to_zero",
    "HALF_UP": "half_from_zero",
    "HALF_DOWN": "half_to_zero",
}
NONNEGATIVE = Round("floor", 0, 1, zero=1)  # 1 where the value is 0 or more
TO_BIPOLAR = Affine(2, -1)
_INTEGER_TYPES = {2: (8, False), 3: (8, True), 4: (16, False), 5: (16, True), 21: (4, False), 22: (4, True)}


def check_scale(scale: np.ndarray) -> np.ndarray:
    if (scale == 0).any():
        raise Unsupported("it has a scale of zero. Calibrate or train the model, or bound the scale from below")
    return scale


def _parameter(context: NodeContext, value: np.ndarray) -> Palette[Fraction]:
    shape = context.tensor().shape
    if value.size > 1 and np.broadcast_shapes(value.shape, shape) != shape:
        raise Unsupported(f"a parameter of shape {value.shape} does not fit its input, {shape}. Export it again")
    return Palette.of(value)


def _mode(context: NodeContext, default: str) -> str:
    if (name := str(context.attribute("rounding_mode", default)).upper()) not in _MODES:
        raise Unsupported(f"rounding_mode={name!r} is unknown. Use one of {', '.join(_MODES)}")
    return _MODES[name]


def _bits(context: NodeContext, position: int) -> Palette[Fraction]:
    bits = context.constant(position)
    if bits.min() < 0 or bits.max() > MAX_QUANTIZER_BITS:
        raise Unsupported(f"its bit width is {np.unique(bits)[:4]}. Use widths from 0 to {MAX_QUANTIZER_BITS}")
    return _parameter(context, bits)


def _clipping(context: NodeContext, mode: str, bits: Fraction) -> Round:
    """qonnx clips before it rounds, so the limits of a width with a fraction, or of none, get rounded too."""
    signed, narrow = bool(context.attribute("signed", 1)), bool(context.attribute("narrow", context.node.op != "Trunc"))
    count = Fraction(2**bits)
    low, high = (narrow - count / 2, count / 2 - 1) if signed else (Fraction(0), count - 1 - narrow)
    return Round(mode, Round(mode).exact(low), Round(mode).exact(max(low, high)))


def _meaning(context: NodeContext) -> Palette[Affine]:
    scale, zero = (_parameter(context, value) for value in (check_scale(context.constant(1)), context.constant(2)))
    return Palette.combine(lambda s, z: Affine(s, -z * s), scale, zero)


@converts("Quant", "IntQuant", attributes="signed narrow rounding_mode")
def quant(context: NodeContext) -> Op:
    """Any scale and zero point, and 0 to 32 bits (also with a fraction), for the tensor or each element."""
    meaning, mode, signed = _meaning(context), _mode(context, "ROUND"), context.attribute("signed", 1)
    bits = _bits(context, 3)
    rounding = bits.map(lambda width: NONNEGATIVE if signed and width == 1 else _clipping(context, mode, width))
    levels = bits.map(lambda width: TO_BIPOLAR if signed and width == 1 else IDENTITY)
    stages = (meaning.map(Affine.inverse), rounding, Palette.combine(Affine.then, levels, meaning))
    return context.build.elementwise(context.tensor(), *stages)


@converts("BipolarQuant")
def bipolar_quant(context: NodeContext) -> Op:
    """Zero counts as positive."""
    scale = _parameter(context, check_scale(context.constant(1)))
    return context.build.elementwise(context.tensor(), NONNEGATIVE, TO_BIPOLAR, scale.map(Affine))


@converts("Trunc", attributes="signed narrow rounding_mode")
def trunc(context: NodeContext) -> Op:
    """Both definitions: with five inputs, and with six."""
    meaning, mode = _meaning(context), _mode(context, "FLOOR")
    codes = context.build.helper("codes").elementwise(context.tensor(), meaning.map(Affine.inverse), Round("half_even"))
    if len(context.operands) == 5:
        dropped = Palette.combine(lambda a, b: Affine(Fraction(2 ** (b - a))), _bits(context, 3), _bits(context, 4))
        return context.build.elementwise(codes, dropped, Round(mode), meaning)

    def shift(old: Affine, scale: Fraction) -> Affine:
        return Affine(Fraction(2) ** -round(math.log2(scale / old.gain)))

    scale = _parameter(context, check_scale(context.constant(4)))
    dropped = Palette.combine(shift, meaning, scale)
    rounding = _bits(context, 5).map(lambda width: _clipping(context, mode, width))
    new = Palette.combine(lambda old, by, s: Affine(s, old.bias / old.gain * by.gain * s), meaning, dropped, scale)
    return context.build.elementwise(codes, dropped, rounding, new)


def _linear_parameters(context: NodeContext) -> tuple[Palette[Fraction], Palette[Fraction]]:
    context.option("block_size", 0)
    zero = context.optional(2)
    values = (check_scale(context.constant(1)), np.zeros(()) if zero is None else zero.astype(np.int64))
    axis = context.attribute("axis", 1)
    scale, zero_point = (Palette.of(v if v.size == 1 else context.spread(v, context.axis(axis))) for v in values)
    return scale, zero_point


@converts("QuantizeLinear", attributes="axis saturate output_dtype block_size precision")
def quantize_linear(context: NodeContext) -> Op:
    """To integers of 4, 8 or 16 bits, per tensor or axis, not by block. A Clip behind it narrows the quantizer."""
    scale, zero = _linear_parameters(context)
    if (given := context.optional(2)) is None:
        kind = _INTEGER_TYPES.get(context.attribute("output_dtype") or 2)
    else:
        kind = next((k for k in _INTEGER_TYPES.values() if given.dtype.name == f"{'' if k[1] else 'u'}int{k[0]}"), None)
    if kind is None:
        raise Unsupported("it quantizes to a floating-point type. Use an integer type")
    codes, x, scaling = IntType.of_width(*kind), context.tensor(), scale.map(lambda s: Affine(1 / s))
    if zero.is_uniform:
        return context.build.elementwise(x, scaling, Round("half_even", codes.low, codes.high, int(zero.entries[0])))
    rounding = zero.map(lambda z: Round("half_even", codes.low - int(z), codes.high - int(z)))
    return context.build.elementwise(x, scaling, rounding, zero.map(lambda z: Affine(1, z)))


@converts("DequantizeLinear", attributes="axis block_size output_dtype")
def dequantize_linear(context: NodeContext) -> Op:
    """Per tensor or axis, not by block."""
    meaning = Palette.combine(lambda s, z: Affine(s, -z * s), *_linear_parameters(context))
    return context.build.helper("dequantize").elementwise(context.tensor(), meaning)


@converts("MultiThreshold", attributes="out_dtype out_scale out_bias data_layout")
def multi_threshold(context: NodeContext) -> Op:
    """FINN's quantizer, with shared or per-channel thresholds."""
    x, thresholds = context.tensor(), np.sort(context.constant(1), axis=-1)
    layout = context.attribute("data_layout") or ("NWC" if len(x.shape) == 3 else "NC")
    axis = -1 if layout.endswith("C") and layout != "NC" else 1
    index = context.spread(np.arange(len(thresholds)), axis)
    counts = Palette.build([Count(tuple(row)) for row in thresholds.tolist()], index)
    meaning = Affine(Fraction(context.attribute("out_scale", 1)), Fraction(context.attribute("out_bias", 0)))
    return context.build.elementwise(x, counts, meaning)


@converts("Sign")
def sign(context: NodeContext) -> Op:
    """Zero stays zero, as ONNX defines it."""
    return context.build.elementwise(context.tensor(), Round("from_zero", -1, 1))


@converts("Round", "Floor", "Ceil")
def to_integer(context: NodeContext) -> Op:
    mode = {"Round": "half_even", "Floor": "floor", "Ceil": "ceil"}[context.node.op]
    return context.build.elementwise(context.tensor(), Round(mode))


@converts("Cast", attributes="to saturate round_mode")
def cast(context: NodeContext) -> Op:
    """To float32 or float64 it changes nothing; to an integer type it rounds toward zero, and wraps."""
    to = dtype_name(context.required("to"))
    if context.required("to") in (TensorProto.FLOAT, TensorProto.DOUBLE):
        return context.tensor()
    if to == "bool" and context.integers(0) == IntType(0, 1):
        return context.tensor()
    if to == "bool":
        return context.build.elementwise(context.tensor(), Polyline.leaky(-1), Round("ceil", 0, 1))
    if (codes := integer_range(to)) is None:
        raise Unsupported(f"it casts to {to}. Cast to float32, float64, bool or an integer type")
    return context.build.elementwise(context.tensor(), Round("to_zero", codes.low, codes.high, overflow="wrap"))
