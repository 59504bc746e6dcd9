"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
from onnx import TensorProto, helper

from hls4ml_q.reference.call import Array, Call, UnhandledFormError, along, is_float, op
from hls4ml_q.reference.error_function import erf, erfc
from hls4ml_q.reference.rounding import slack, snap_to_zero, to_float, to_integer


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _power(a: Array, b: Array) -> Array:
    if is_float(a) and not b.ndim and b == 2:  # as in every norm: the same result, many times sooner
        return np.square(a)
    return np.float_power(a, b).astype(a.dtype)


def _divide(a: Array, b: Array) -> Array:
    if is_float(a) or is_float(b):
        return a / b
    return (a - np.fmod(a, b)) // b  # ONNX rounds integer quotients toward zero


UNARY: dict[str, Callable[[Array], Array]] = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "BitwiseNot": np.invert,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Erf": erf,
    "Exp": np.exp,
    "HardSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "IsNaN": np.isnan,
    "Log": np.log,
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Neg": np.negative,
    "Not": np.logical_not,
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": _sigmoid,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Tan": np.tan,
    "Tanh": np.tanh,
}
BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "Add": np.add,
    "And": np.logical_and,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Div": _divide,
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Mul": np.multiply,
    "Or": np.logical_or,
    "Pow": _power,
    "Sub": np.subtract,
    "Xor": np.logical_xor,
}
VARIADIC: dict[str, Callable[[Array, Array], Array]] = {"Max": np.maximum, "Min": np.minimum, "Sum": np.add}
ROUNDINGS = {"Floor": "FLOOR", "Ceil": "CEIL", "Round": "ROUND"}


@op(*UNARY)
def unary(call: Call, x: Array) -> Array:
    return UNARY[call.node.op](x)


@op(*BINARY)
def binary(call: Call, a: Array, b: Array) -> Array:
    if call.get("broadcast") and call.get("axis") is not None:  # before opset 7, `b` starts at this axis of `a`
        b = b.reshape(b.shape + (1,) * (a.ndim - b.ndim - call.get("axis") % a.ndim))
    if call.node.op.startswith(("Equal", "Greater", "Less")) and call.snaps and is_float(a) and is_float(b):
        a = np.where(np.abs(a - b) <= slack(call, np.minimum(np.abs(a), np.abs(b))), b, a)
    return BINARY[call.node.op](a, b)


@op(*VARIADIC)
def variadic(call: Call, *inputs: Array) -> Array:
    return reduce(VARIADIC[call.node.op], inputs)


@op("Mean")
def mean(call: Call, *inputs: Array) -> Array:
    return reduce(np.add, inputs) / len(inputs)


@op("Mod")
def mod(call: Call, a: Array, b: Array) -> Array:
    return np.fmod(a, b) if call.get("fmod", 0) else np.mod(a, b)


@op("BitShift")
def shift(call: Call, x: Array, amounts: Array) -> Array:
    return np.left_shift(x, amounts) if call.get("direction") == "LEFT" else np.right_shift(x, amounts)


@op("IsInf")
def is_infinite(call: Call, x: Array) -> Array:
    negative, positive = (bool(call.get(f"detect_{side}", 1)) for side in ("negative", "positive"))
    return (np.isneginf(x) & negative) | (np.isposinf(x) & positive)


@op("Trilu")
def triangle(call: Call, x: Array, diagonal: Array | None = None) -> Array:
    return (np.triu if call.get("upper", 1) else np.tril)(x, 0 if diagonal is None else int(diagonal.item()))


@op("Where")
def where(call: Call, condition: Array, a: Array, b: Array) -> Array:
    return np.where(condition, a, b)


def _whole(call: Call, x: Array, mode: str) -> Array:
    # A size such as floor(10 * 0.7) is 7 only in the float32 that the exporter counted on.
    return to_integer(call, x.astype(np.float32) if call.constant else x, mode)


@op(*ROUNDINGS)
def rounding(call: Call, x: Array) -> Array:
    return _whole(call, x, ROUNDINGS[call.node.op])


@op("Cast", "CastLike")
def cast(call: Call, x: Array, like: Array | None = None) -> Array:
    if like is None and call.get("to") in (TensorProto.FLOAT, TensorProto.DOUBLE):
        return x.astype(call.dtype, copy=False)
    target = np.dtype(helper.tensor_dtype_to_np_dtype(call.get("to")) if like is None else like.dtype)
    if target.kind not in "biuf":
        raise UnhandledFormError
    if is_float(x) and target == np.float16:
        x = to_float(call, x, 10, 15)
    if is_float(x) and target.kind in "iu":
        x = _whole(call, x, "DOWN").astype(np.int64)
    return x.astype(target)


@op("Sign")
def sign(call: Call, x: Array) -> Array:
    return np.sign(snap_to_zero(call, x))


@op("Clip")
def clip(call: Call, x: Array, low: Array | None = None, high: Array | None = None) -> Array:
    for limit, bound in ((call.get("min", low), np.maximum), (call.get("max", high), np.minimum)):
        if limit is not None:
            x = bound(x, limit)
    return x


@op("LeakyRelu")
def leaky_relu(call: Call, x: Array) -> Array:
    return np.where(x < 0, call.real("alpha", 0.01) * x, x)


@op("PRelu")
def prelu(call: Call, x: Array, slope: Array) -> Array:
    if call.opset < 7 and slope.ndim == 1 and x.ndim > 1:
        slope = along(slope, 1, x.ndim)
    return np.where(x < 0, slope * x, x)


@op("ThresholdedRelu")
def thresholded_relu(call: Call, x: Array) -> Array:
    return np.where(snap_to_zero(call, x - call.real("alpha", 1)) > 0, x, 0)


@op("HardSigmoid")
def hard_sigmoid(call: Call, x: Array) -> Array:
    return np.clip(call.real("alpha", 0.2) * x + call.real("beta", 0.5), 0, 1)


@op("Elu")
def elu(call: Call, x: Array) -> Array:
    return np.where(x < 0, call.real("alpha", 1) * np.expm1(x), x)


@op("Celu")
def celu(call: Call, x: Array) -> Array:
    alpha = call.real("alpha", 1)
    return np.where(x < 0, alpha * np.expm1(x / alpha), x)


@op("Selu")
def selu(call: Call, x: Array) -> Array:
    alpha, gamma = call.real("alpha", 1.6732632423543772), call.real("gamma", 1.0507009873554805)
    return gamma * np.where(x < 0, alpha * np.expm1(x), x)


@op("Gelu")
def gelu(call: Call, x: Array) -> Array:
    # Both forms avoid 1 + erf and 1 + tanh, which cancel for negative inputs.
    if call.get("approximate", "none") == "tanh":
        return x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))
    return x * erfc(-x / math.sqrt(2)) / 2


@op("Swish")
def swish(call: Call, x: Array) -> Array:
    return x * _sigmoid(call.real("alpha", 1) * x)


@op("SwiGLU", "GeGLU")
def gated(call: Call, gate: Array, x: Array) -> Array:
    return (swish if call.node.op == "SwiGLU" else gelu)(call, gate) * x


@op("Shrink")
def shrink(call: Call, x: Array) -> Array:
    is_beyond = snap_to_zero(call, np.abs(x) - call.real("lambd", 0.5)) > 0
    return np.where(is_beyond, x - np.sign(x) * call.real("bias", 0), 0).astype(x.dtype)


@op("BatchNormalization")
def batch_normalization(call: Call, x: Array, *parameters: Array) -> Array:
    if call.get("training_mode", 0):
        raise UnhandledFormError
    # With the old `spatial=0` the parameters have a sample's whole shape.
    gain, bias, average, variance = (along(p, min(1, x.ndim - 1), x.ndim) if p.ndim == 1 else p for p in parameters)
    return (x - average) / np.sqrt(variance + call.real("epsilon", 1e-5)) * gain + bias
