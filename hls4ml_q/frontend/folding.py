"""Evaluates the nodes whose results are known at compile time: all their inputs are constant, or they read a shape."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.handlers.quantizers import check_scale, float_quant_steps
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported
from hls4ml_q.frontend.stand_ins import infer_shapes
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.source import QONNX_DOMAINS, SourceNode
from hls4ml_q.reference import run_node

MAX_FOLDED_GROWTH = 2**26  # elements that a model's folded constants may have beyond those they are made from
_WIDTH_INPUT = {"Quant": 3, "IntQuant": 3, "Trunc": -1}
_SCALED = ("Quant", "IntQuant", "BipolarQuant", "DequantizeLinear", "QuantizeLinear")
_NEVER_GROWING = ("Cast", "DequantizeLinear", "Identity", "Reshape", "Shape", "Size", "Transpose", "Unsqueeze")


class ConstantFolder:
    def __init__(self, opset: int) -> None:
        self._opset, self._room = opset, MAX_FOLDED_GROWTH

    def fold(self, node: SourceNode, operands: Sequence[Op | Constant | None]) -> list[Constant]:
        context = NodeContext(node, operands, self._opset)
        arrays = [None if operand is None else _array(operand) for operand in operands]
        try:
            bits = _bits(context)
            self._reserve(context)
            with np.errstate(all="ignore"):  # whoever reads a NaN reports it
                return [Constant(np.asarray(y), bits) for y in run_node(node, arrays, self._opset, constant=True)]
        except (ModelError, ValueError, IndexError, KeyError, TypeError, ArithmeticError) as problem:
            remedy = "Store the result in the model as a constant"
            raise Unsupported(f"its constant result cannot be computed ({problem}). {remedy}") from None

    def _reserve(self, context: NodeContext) -> None:
        """Before the work, as a few bytes of a file can ask for terabytes."""
        if context.node.op in _NEVER_GROWING:
            return
        given = max((math.prod(context.shape(position)) for position in range(len(context.operands))), default=0)
        size = _result_size(context)
        if size - given > self._room:
            raise Unsupported(
                f"its constant result has {size:,} elements, and the limit is {MAX_FOLDED_GROWTH:,} for all that a "
                "model computes from smaller constants. Use a smaller model"
            )
        self._room -= max(size - given, 0)


def _array(operand: Op | Constant) -> np.ndarray:
    return np.broadcast_to(np.int8(0), operand.shape) if isinstance(operand, Op) else operand.value


def _bits(context: NodeContext) -> int | None:
    """The width of the quantizer that the result comes through, if any."""
    op, bits = (
        context.node.op,
        max((c.bits for c in context.operands if isinstance(c, Constant) and c.bits), default=None),
    )
    if op in _SCALED:
        check_scale(context.constant(1))
        stored = 8 * context.constant(0).itemsize
        bits = 1 if op == "BipolarQuant" else stored
    if op == "FloatQuant":
        check_scale(context.constant(1))
        bits = float_quant_steps(context)[1].largest.bit_length() + 1
    if op in _WIDTH_INPUT:
        bits = max(math.ceil(context.constant(_WIDTH_INPUT[op] % len(context.operands)).max()), 1)
    return bits


def _result_size(context: NodeContext) -> int:
    node, shapes = context.node, [context.shape(position) for position in range(len(context.operands))]
    if node.op == "Range":  # ONNX's own count overflows
        start, limit, delta = (context.constant(position).item() for position in range(3))
        return max(math.ceil((limit - start) / delta), 0)
    if node.op == "Tile":
        return math.prod(shapes[0]) * math.prod(context.constant(1).tolist()) if shapes[0] else 1
    if node.domain in QONNX_DOMAINS or node.op in _SCALED:
        broadcasts = "Quant" in node.op or node.op == "Trunc"
        return math.prod(np.broadcast_shapes(*shapes) if broadcasts and "Linear" not in node.op else shapes[0])
    operands = {name: operand for name, operand in zip(node.inputs, context.operands) if operand}
    return sum(math.prod(map(abs, shape)) for shape in infer_shapes(node, operands, context.opset).values())
