"""Types and numbers, spelled in C++."""

from __future__ import annotations

from hls4ml_q.host.port import Port
from hls4ml_q.ir.geometry import Axis
from hls4ml_q.ir.types import IntType

_LOW_BITS = 62  # of a constant in two parts; nnet::wide joins them


def integer_type(codes: IntType) -> str:
    return f"ap_{'' if codes.signed else 'u'}int<{codes.width}>"


def port_type(port: Port) -> str:
    if port.fraction_bits:
        return f"ap_{'' if port.signed else 'u'}fixed<{port.width}, {port.width - port.fraction_bits}>"
    return integer_type(IntType.of_width(port.width, port.signed))


def literal(value: int) -> str:
    value = int(value)
    if abs(value) < 1 << 63:
        return f"{value}{'' if abs(value) < 1 << 31 else 'LL'}"
    high, low = divmod(value, 1 << _LOW_BITS)
    return f"nnet::wide<ap_int<127>>({literal(high)}, {literal(low)})"


def tap_formula(axis: Axis) -> str | None:
    """The place that `tap` of `output` reads, unless that takes a table or is a constant."""
    if not (rule := axis.sliding) or axis.taps.min() == axis.taps.max():
        return None
    steps = {"output": rule.stride, "tap": rule.dilation}
    terms = [index if step == 1 else f"{index} * {step}" for index, step in steps.items() if step]
    formula = " + ".join(terms) + (f" {'-' if rule.pad > 0 else '+'} {abs(rule.pad)}" if rule.pad else "")
    if rule.clamp or axis.taps.min() < 0:
        return f"nnet::{'nearest_inside' if rule.clamp else 'inside_or_fill'}<{axis.size}>({formula})"
    return formula
