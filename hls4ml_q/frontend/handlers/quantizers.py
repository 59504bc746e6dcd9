"""Quantizers. Each is a scaling, a rounding to integer codes, and the codes' meaning."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from onnx import TensorProto

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.dtypes import dtype_name, integer_range
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.conditions import NONNEGATIVE, NONZERO, outside
from hls4ml_q.ir.mask_ops import Checked
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import IDENTITY, Affine, Count, Minifloat, Round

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
TO_BIPOLAR = Affine(2, -1)
# The bits of each type's mantissa, its exponent's bias, and its largest value.
_FLOAT_TYPES = {
    "float16": (10, 15, 65504),
    "float8_e4m3fn": (3, 7, 448),
    "float8_e4m3fnuz": (3, 8, 240),
    "float8_e5m2": (2, 15, 57344),
    "float8_e5m2fnuz": (2, 16, 57344),
    "float4_e2m1fn": (1, 1, 6),
}
_WIDEST_FLOAT_CODES = 48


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


@converts(
    "Quant",
    "IntQuant",
    attributes="signed narrow rounding_mode",
    axes=axis_rules.elementwise,
    traits=Trait.POINTWISE | Trait.QUANTIZER,
)
def quant(context: NodeContext) -> Op:
    """Any scale and zero point, and 0 to 32 bits (also with a fraction), for the tensor or each element."""
    meaning, mode, signed = _meaning(context), _mode(context, "ROUND"), context.attribute("signed", 1)
    bits = _bits(context, 3)
    rounding = bits.map(lambda width: NONNEGATIVE if signed and width == 1 else _clipping(context, mode, width))
    levels = bits.map(lambda width: TO_BIPOLAR if signed and width == 1 else IDENTITY)
    stages = (meaning.map(Affine.inverse), rounding, Palette.combine(Affine.then, levels, meaning))
    return context.build.elementwise(context.tensor(), *stages)


@converts("BipolarQuant", axes=axis_rules.elementwise, traits=Trait.POINTWISE | Trait.QUANTIZER)
def bipolar_quant(context: NodeContext) -> Op:
    """Zero counts as positive."""
    scale = _parameter(context, check_scale(context.constant(1)))
    return context.build.elementwise(context.tensor(), NONNEGATIVE, TO_BIPOLAR, scale.map(Affine))


@converts(
    "Trunc",
    attributes="signed narrow rounding_mode",
    axes=axis_rules.elementwise,
    traits=Trait.POINTWISE | Trait.QUANTIZER,
)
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


def _float_steps(mantissa: int, bias: int, largest: float, mode: str = "half_even") -> tuple[Affine, Minifloat, Affine]:
    """From a real value to the nearest float, by way of codes in its finest steps."""
    step = Fraction(2) ** (1 - bias - mantissa)
    if (codes := Fraction(largest) / step).denominator > 1 or not 0 < codes < 2**_WIDEST_FLOAT_CODES:
        raise Unsupported(
            f"its largest value, {largest:g}, must be a multiple of its smallest step, and below "
            f"2^{_WIDEST_FLOAT_CODES} such steps. Use at most 5 bits for the exponent"
        )
    return Affine(1 / step), Minifloat(mode, mantissa, int(codes)), Affine(step)


def float_quant_steps(context: NodeContext) -> tuple[Affine, Minifloat, Affine]:
    """Of a FloatQuant, without its scale."""
    parameters = [context.constant(position) for position in range(2, 6)]
    if any(np.ptp(each) for each in parameters) or any(each.flat[0] % 1 for each in parameters[:3]):
        raise Unsupported("its format differs between elements, or has fractional widths. Give the tensor one format")
    exponent, mantissa, bias = (int(each.flat[0]) for each in parameters[:3])
    if not (0 < exponent <= 8 and 0 <= mantissa <= 23 and abs(bias) <= 128):
        raise Unsupported(
            f"its format E{exponent}M{mantissa} with a bias of {bias} is beyond float32. Use a smaller one"
        )
    largest = min((2 - 2.0**-mantissa) * 2.0 ** (2**exponent - 1 - bias), parameters[3].flat[0].item())
    return _float_steps(mantissa, bias, largest, _mode(context, "ROUND"))


@converts(
    "FloatQuant",
    attributes="has_inf has_nan has_subnormal rounding_mode saturation",
    axes=axis_rules.elementwise,
    traits=Trait.POINTWISE | Trait.QUANTIZER,
)
def float_quant(context: NodeContext) -> Op:
    """Saturating formats with up to 5 bits of exponent, such as FP8, FP6 and FP4, exactly."""
    context.option("saturation", 1)
    scale, (to_codes, rounding, meaning) = (
        _parameter(context, check_scale(context.constant(1))),
        float_quant_steps(context),
    )
    stages = scale.map(lambda s: Affine(to_codes.gain / s)), rounding, scale.map(lambda s: Affine(meaning.gain * s))
    return context.build.elementwise(context.tensor(), *stages)


def _linear_parameters(context: NodeContext) -> tuple[Palette[Fraction], Palette[Fraction]]:
    zero, block = context.optional(2), context.attribute("block_size")

    def spread(values: np.ndarray) -> Palette[Fraction]:
        if values.size == 1:
            return Palette.of(values.astype(float))
        axis = context.axis(context.attribute("axis", 1))
        if block:
            return _parameter(context, values.astype(float).take(np.arange(context.shape(0)[axis]) // block, axis))
        return Palette.of(context.spread(values.astype(float), axis))

    return spread(check_scale(context.constant(1))), spread(np.zeros(()) if zero is None else zero)


@converts(
    "QuantizeLinear",
    attributes="axis saturate output_dtype block_size precision",
    axes=axis_rules.linear_quantizer,
    traits=Trait.POINTWISE,
)
def quantize_linear(context: NodeContext) -> Op:
    """To integers of 2 to 16 bits, FP8 or FP4, per tensor, axis or block. A Clip after it narrows the quantizer."""
    (scale, zero), given, x = _linear_parameters(context), context.optional(2), context.tensor()
    dtype = dtype_name(context.attribute("output_dtype") or TensorProto.UINT8) if given is None else given.dtype.name
    scaling = scale.map(lambda s: Affine(1 / s))
    if dtype in _FLOAT_TYPES:
        context.option("saturate", 1)
        return context.build.elementwise(x, scaling, *_float_steps(*_FLOAT_TYPES[dtype]))
    if (codes := integer_range(dtype)) is None:
        raise Unsupported(f"it quantizes to {dtype}. Use an integer type, or one of {', '.join(_FLOAT_TYPES)}")
    if zero.is_uniform:
        return context.build.elementwise(x, scaling, Round("half_even", codes.low, codes.high, int(zero.entries[0])))
    rounding = zero.map(lambda z: Round("half_even", codes.low - int(z), codes.high - int(z)))
    return context.build.elementwise(x, scaling, rounding, zero.map(lambda z: Affine(1, z)))


@converts(
    "DequantizeLinear",
    attributes="axis block_size output_dtype",
    axes=axis_rules.linear_quantizer,
    traits=Trait.POINTWISE | Trait.QUANTIZER,
)
def dequantize_linear(context: NodeContext) -> Op:
    """Per tensor, axis or block."""
    meaning = Palette.combine(lambda s, z: Affine(s, -z * s), *_linear_parameters(context))
    return context.build.helper("dequantize").elementwise(context.tensor(), meaning)


@converts(
    "MultiThreshold",
    attributes="out_dtype out_scale out_bias data_layout",
    axes=axis_rules.multi_threshold,
    traits=Trait.POINTWISE | Trait.QUANTIZER,
)
def multi_threshold(context: NodeContext) -> Op:
    """FINN's quantizer, with shared or per-channel thresholds."""
    x, thresholds = context.tensor(), np.sort(context.constant(1), axis=-1)
    layout = context.attribute("data_layout") or ("NWC" if len(x.shape) == 3 else "NC")
    axis = -1 if layout.endswith("C") and layout != "NC" else 1
    index = context.spread(np.arange(len(thresholds)), axis)
    counts = Palette.build([Count(tuple(row)) for row in thresholds.tolist()], index)
    meaning = Affine(Fraction(context.attribute("out_scale", 1)), Fraction(context.attribute("out_bias", 0)))
    return context.build.elementwise(x, counts, meaning)


@converts("Sign", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def sign(context: NodeContext) -> Op:
    """Zero stays zero, as ONNX defines it."""
    return context.build.elementwise(context.tensor(), Round("from_zero", -1, 1))


@converts("Round", "Floor", "Ceil", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def to_integer(context: NodeContext) -> Op:
    mode = {"Round": "half_even", "Floor": "floor", "Ceil": "ceil"}[context.node.op]
    return context.build.elementwise(context.tensor(), Round(mode))


@converts("Cast", attributes="to saturate round_mode", axes=axis_rules.elementwise, traits=Trait.POINTWISE)
def cast(context: NodeContext) -> Op:
    """To float16, FP8 or FP4 it rounds; to an integer type it rounds toward zero, and wraps."""
    to = dtype_name(context.required("to"))
    if context.required("to") in (TensorProto.FLOAT, TensorProto.DOUBLE) or to == context.dtype(0) == "bool":
        return context.tensor()
    if to == "bool":
        return context.build.elementwise(context.tensor(), *NONZERO)
    if to in _FLOAT_TYPES:
        return context.build.elementwise(_within_float_type(context, to), *_float_steps(*_FLOAT_TYPES[to]))
    if (codes := integer_range(to)) is None:
        raise Unsupported(
            f"it casts to {to}. Cast to float32, float64, bool, an integer type or {', '.join(_FLOAT_TYPES)}"
        )
    return context.build.elementwise(context.tensor(), Round("to_zero", codes.low, codes.high, overflow="wrap"))


def _within_float_type(context: NodeContext, to: str) -> Op:
    """The input of a Cast. Unless that saturates, a value beyond the type is infinite or NaN."""
    x, (mantissa, _, largest) = context.tensor(), _FLOAT_TYPES[to]
    if to.startswith("float4") or (to != "float16" and context.attribute("saturate", 1)):
        return x
    limit = largest + 2 ** (largest.bit_length() - mantissa - 2)  # half a step more
    fault = f"its values do not fit {to}, whose largest is {largest}. Check the data."
    return context.build.helper("range").make(Checked, [x], x.shape, test=outside(-limit, limit), fault=fault)
