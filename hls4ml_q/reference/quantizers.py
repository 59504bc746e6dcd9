"""QONNX's and ONNX's quantizers. They get their inputs as stored, so that large weights are not widened twice."""

from __future__ import annotations

import re

import numpy as np
from onnx import helper

from hls4ml_q.reference.call import QONNX_OPS, Array, Call, UnhandledFormError, along, op
from hls4ml_q.reference.rounding import slack, snap_to_zero, to_float, to_integer

TAKE_STORED_INPUTS = {"Quant", "IntQuant", "BipolarQuant", "FloatQuant", "Trunc", "QuantizeLinear", "DequantizeLinear"}


def _working(call: Call, x: Array) -> Array:
    """In the type that decides the codes: for weights that is float32, as it was in training."""
    return np.asarray(x, np.float32 if call.constant else call.dtype)


def _in_steps(call: Call, x: Array, scale: Array, zero_point: Array) -> Array:
    return _working(call, x) / _working(call, scale) + _working(call, zero_point)


def _code_range(bits: Array, signed: bool, narrow: bool) -> tuple[Array, Array]:
    count = 2.0 ** np.asarray(bits, np.float64)
    return (narrow - count / 2, count / 2 - 1) if signed else (0 * count, count - 1 - narrow)


def _rounded_range(call: Call, mode: str, bits: Array, signed: bool, narrow: bool) -> tuple[Array, Array]:
    """The ends of a width that is zero or has a fraction are no whole numbers. If they cross, the lower one counts."""
    low, high = _code_range(bits, signed, narrow)
    return to_integer(call, low, mode), to_integer(call, np.maximum(low, high), mode)


def _saturated(call: Call, codes: Array, low: Array | int, high: Array | int) -> Array:
    """Widens first, because float32 cannot hold the ends of a wide range."""
    wide = np.asarray(codes, call.dtype)
    return np.clip(wide, np.asarray(low, call.dtype), np.asarray(high, call.dtype), out=wide)


def _bipolar(call: Call, x: Array) -> Array:
    one = np.ones((), call.dtype)
    return np.where(snap_to_zero(call, x) >= 0, one, -one)


def _real_value(call: Call, codes: Array, scale: Array, zero_point: Array) -> Array:
    """(codes - zero_point) * scale, in the memory of `codes`."""
    codes -= np.asarray(zero_point, call.dtype)
    codes *= np.asarray(scale, call.dtype)
    return codes


@op("Quant", "IntQuant", table=QONNX_OPS)
def quant(call: Call, x: Array, scale: Array, zero_point: Array, bits: Array) -> Array:
    signed, narrow = bool(call.get("signed", 1)), bool(call.get("narrow", 1))
    steps = _in_steps(call, x, scale, zero_point)
    if signed and np.all(bits == 1):
        return _real_value(call, _bipolar(call, steps), scale, zero_point)
    mode = call.get("rounding_mode", "ROUND")
    signs = _bipolar(call, steps.copy()) if signed and np.any(bits == 1) else None
    steps = to_integer(call, steps, mode)
    codes = _saturated(call, steps, *_rounded_range(call, mode, bits, signed, narrow))
    return _real_value(call, codes if signs is None else np.where(bits == 1, signs, codes), scale, zero_point)


@op("BipolarQuant", table=QONNX_OPS)
def bipolar_quant(call: Call, x: Array, scale: Array) -> Array:
    return _bipolar(call, x) * np.asarray(scale, call.dtype)


@op("FloatQuant", table=QONNX_OPS)
def float_quant(
    call: Call, x: Array, scale: Array, exponent: Array, mantissa: Array, bias: Array, limit: Array
) -> Array:
    exponent, mantissa, bias = (np.asarray(each, np.float64) for each in (exponent, mantissa, bias))
    y = to_float(call, _working(call, x) / _working(call, scale), mantissa, bias, call.get("rounding_mode", "ROUND"))
    limit = np.minimum((2 - 2**-mantissa) * 2 ** (2**exponent - 1 - bias), limit)
    return _saturated(call, y, -limit, limit) * np.asarray(scale, call.dtype)


@op("Trunc", table=QONNX_OPS)
def trunc(call: Call, x: Array, scale: Array, zero_point: Array, input_bits: Array, *output: Array) -> Array:
    codes = to_integer(call, _in_steps(call, x, scale, zero_point), "ROUND")
    mode = call.get("rounding_mode", "FLOOR")
    if len(output) == 1:  # the first definition drops low bits, keeps the scale and does not saturate
        divisor = 2 ** _working(call, input_bits - output[0])
        return _real_value(call, np.asarray(to_integer(call, codes / divisor, mode), call.dtype), scale, zero_point)
    output_scale, output_bits = output
    divisor = 2 ** np.rint(np.log2(_working(call, output_scale) / _working(call, scale)))
    limits = _rounded_range(call, mode, output_bits, bool(call.get("signed", 1)), bool(call.get("narrow", 0)))
    codes = _saturated(call, to_integer(call, codes / divisor, mode), *limits)
    return _real_value(call, codes, output_scale, zero_point / divisor)


@op("MultiThreshold", table=QONNX_OPS)
def multi_threshold(call: Call, x: Array, thresholds: Array) -> Array:
    layout = call.get("data_layout") or ("NWC" if x.ndim == 3 else "NC")
    axis = min(layout.index("C") if "C" in layout else 1, x.ndim - 1)
    if call.snaps:
        x = x + slack(call, np.abs(x).max())
    channels = np.moveaxis(_working(call, x), axis, 0)
    rows = np.broadcast_to(np.sort(thresholds, axis=1), (len(channels), thresholds.shape[1]))
    counts = np.stack([np.searchsorted(row, channel, side="right") for row, channel in zip(rows, channels)])
    return np.moveaxis(counts, 0, axis).astype(call.dtype) * call.real("out_scale", 1) + call.real("out_bias", 0)


def _spread(call: Call, parameter: Array, x: Array) -> Array:
    """Make a scale or zero point, given per tensor, axis or block, broadcast against `x`."""
    axis = call.get("axis", 1)
    if parameter.size == 1:
        return parameter.reshape(())
    if block := call.get("block_size", 0):
        return np.take(parameter, np.arange(x.shape[axis]) // block, axis)
    return along(parameter, axis, x.ndim)


@op("QuantizeLinear")
def quantize_linear(call: Call, x: Array, scale: Array, zero_point: Array | None = None) -> Array:
    if zero_point is None:
        declared = call.get("output_dtype", 0)
        zero_point = np.zeros((), helper.tensor_dtype_to_np_dtype(declared) if declared else np.uint8)
    # By name, because np.iinfo does not know the 4-bit types.
    integer_type = re.fullmatch(r"(u?)int(\d+)", zero_point.dtype.name)
    if integer_type is None:
        raise UnhandledFormError
    codes = to_integer(call, _working(call, x) / _working(call, _spread(call, scale, x)), "ROUND")
    codes = codes + _working(call, _spread(call, zero_point, x))
    low, high = _code_range(np.array(int(integer_type[2])), signed=not integer_type[1], narrow=False)
    return _saturated(call, codes, low, high).astype(zero_point.dtype)


@op("DequantizeLinear")
def dequantize_linear(call: Call, x: Array, scale: Array, zero_point: Array | None = None) -> Array:
    zero_point = np.zeros(()) if zero_point is None else _spread(call, zero_point, x)
    return _real_value(call, np.array(x, call.dtype), _spread(call, scale, x), zero_point)
