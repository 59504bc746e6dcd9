"""Gives each power its accuracy, and each norm the range that interval arithmetic cannot see."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, replace

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import Power, Trim
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import HALF, Affine
from hls4ml_q.passes.accuracy import function_bits, only_quantized, resolved_bits

_GUARD_BITS = 7
_UNQUANTIZED_BITS = 16


def size_powers(graph: OpGraph, settings: Settings) -> OpGraph:
    needed, quantized, originals = resolved_bits(graph), only_quantized(graph), iter(graph.ops)

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        resolved = needed[original := next(originals)]
        if not isinstance(op, Power):
            return None
        bits = max(resolved, 4) + _GUARD_BITS if resolved else _UNQUANTIZED_BITS + function_bits(settings)
        reason = f"{op.approximation}, within a share of 2^-{bits - 1}"
        return replace(op, bits=bits, quantized=original in quantized, approximation=reason)

    return graph.rewrite(rule)


@dataclass(frozen=True)
class _Norm:
    """`x / sqrt(line(sum(x * x)))`, where `x` is the input of `square`."""

    square: Op
    line: Affine
    root: Power


def narrow_norms(graph: OpGraph, settings: Settings) -> OpGraph:
    """A norm is at most 1 / sqrt(gain), and magnifies an error in x by about 1 / sqrt(bias) at most."""
    products = {op: norm for op in graph.ops if (norm := _norm_ending_in(op))}
    squares, originals = {norm.square: norm for norm in products.values()}, iter(graph.ops)
    roots = {norm.root for norm in products.values() if norm.line.bias}
    trimmed: dict[Op, Op] = {}

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        original = next(originals)
        if original in roots:
            return replace(op, in_domain=True)  # type: ignore[call-arg]
        if (norm := squares.get(original)) and norm.line.bias:
            resolution = math.sqrt(norm.line.bias) * 2.0 ** (_GUARD_BITS - 3 - norm.root.bits)
            x = Composer(op.node, "trim", "norm").make(Trim, op.inputs[:1], op.shape, resolution=resolution)
            trimmed[op.inputs[0]] = x
            return replace(op, inputs=(x, x))
        if norm := products.get(original):
            product = replace(op, inputs=tuple(trimmed.get(x, x) for x in op.inputs), role="product")
            sizes = {"resolution": 2.0**-norm.root.bits, "limit": 1 / math.sqrt(norm.line.gain)}
            return Composer(op.node, op.role, "norm").make(Trim, [product], op.shape, **sizes)
        return None

    return graph.rewrite(rule)


def _norm_ending_in(product: Op) -> _Norm | None:
    if not (isinstance(product, ops.Binary) and product.kind == "mul"):
        return None
    for x, factor in (product.inputs, product.inputs[::-1]):
        root = factor.inputs[0] if isinstance(factor, ops.Gather) and factor.role == "broadcast" else factor
        if isinstance(root, Power) and root.exponent == -HALF:
            total, line = _before_lines(root.inputs[0])
            match total:
                case ops.Reduce(kind="sum", inputs=[ops.Binary(kind="mul", inputs=[a, b]) as square]) if a is b is x:
                    return _Norm(square, line, root) if line.gain > 0 and line.bias >= 0 else None
    return None


def _before_lines(op: Op) -> tuple[Op, Affine]:
    """The tensor of which `op` is one line, and that line."""
    line = Affine()
    while True:
        match op:
            case ops.Elementwise(stages=[Palette(entries=[Affine() as step])]):
                op, line = op.inputs[0], step.then(line)
            case _:
                return op, line
