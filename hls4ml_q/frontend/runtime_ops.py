"""The ops of the domain `com.microsoft` for packed weights and fused activations, defined by standard ones."""

from __future__ import annotations

import math

import numpy as np

from hls4ml_q.frontend.composites import Definition, defines


def _stored(own: Definition, position: int) -> np.ndarray:
    if own.inputs[position] not in own.constants:
        raise ValueError(f"its input {position} is not stored in the file")
    return own.constants[own.inputs[position]]


def _unpacked(rows: np.ndarray, bits: int, count: int) -> np.ndarray:
    """The first `count` numbers in each row of bytes. The first of a byte lies in its low bits."""
    numbers = (rows[..., None] >> np.arange(0, 8, bits)) & (2**bits - 1)
    return numbers.reshape(len(rows), -1)[:, :count]


@defines("MatMulNBits")
def _packed_product(own: Definition) -> str:
    """As a MatMul with the dequantized weights."""
    attributes = own.node.attributes
    inputs, outputs, bits, block = attributes["K"], attributes["N"], attributes.get("bits", 4), attributes["block_size"]
    if bits not in (2, 4, 8) or own.inputs[4]:
        raise ValueError("its weights must have 2, 4 or 8 bits, in blocks that are not reordered")
    blocks, scales = math.ceil(inputs / block), _stored(own, 2).reshape(outputs, -1).astype(np.float32)
    zeros = _stored(own, 3).reshape(outputs, -1) if own.inputs[3] else np.full(scales.shape, 2 ** (bits - 1))
    if zeros.dtype == np.uint8:
        zeros = _unpacked(zeros, bits, blocks)
    codes = _unpacked(_stored(own, 1).reshape(outputs, -1), bits, blocks * block).reshape(outputs, blocks, block)
    weights = ((codes - zeros[..., None]) * scales[..., None]).reshape(outputs, -1)[:, :inputs]
    y = own.add("MatMul", own.inputs[0], weights.T.astype(np.float32))
    return own.add("Add", y, own.inputs[5], role="bias") if own.inputs[5] else y


@defines("GatherBlockQuantized")
def _packed_table(own: Definition) -> str:
    """Of a table of 4-bit integers."""
    data, indices, scales, zeros = own.inputs[:4]
    if _stored(own, 0).dtype == np.uint8:
        raise ValueError("its table must have the type int4 or uint4")
    attributes = own.node.attributes
    blocks = {"axis": attributes.get("quantize_axis", 1), "block_size": attributes.get("block_size", 128)}
    table = own.add("DequantizeLinear", data, scales, zeros, role="table", **blocks)
    return own.add("Gather", table, indices, axis=attributes.get("gather_axis", 0))


@defines("BiasGelu", "FastGelu", "QuickGelu")
def _fused_gelu(own: Definition) -> str:
    """Exact when a quantizer follows."""
    x, bias = own.inputs[:2]
    if own.node.op == "QuickGelu":
        scaled = own.add("Mul", x, own.numbers("alpha", 1.702), role="scaled")
        return own.add("Mul", x, own.add("Sigmoid", scaled, role="gate"))
    x = own.add("Add", x, bias, role="bias") if bias else x
    return own.add("Gelu", x, approximate="tanh" if own.node.op == "FastGelu" else "none")
