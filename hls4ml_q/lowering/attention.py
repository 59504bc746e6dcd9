"""The rules for matrix products of two tensors, and for embeddings."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from hls4ml_q.ir import attention_ops, layers, ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value
from hls4ml_q.lowering.weights import Weights, compact, integer_weights


def _factor(builder: Builder, x: Value, summed: int) -> Value:
    """With no offset, and one scale along the axis that gets summed."""
    x = builder.sized(x)
    if any(line.bias for line in x.lines.entries):
        return builder.on_grid([x], [summed], through_zero=True)[0]
    return builder.one_scale(x, summed)


@lower_op.register
def _matmul(op: attention_ops.MatMul, builder: Builder, x: Value, matrices: Value) -> Value:
    x, matrices = _factor(builder, x, 2), _factor(builder, matrices, 1 if op.by_columns else 2)
    layer = builder.add(layers.MatMul, origin_of(op), [x, matrices], shape=op.shape, by_columns=op.by_columns)
    by_output = matrices.lines
    if not op.by_columns:
        by_output = Palette(by_output.entries, by_output.aligned(3).swapaxes(1, 2))
    lines = Palette.combine(lambda a, b: Affine(a.gain * b.gain), x.lines, by_output)
    return Value(layer, op.shape, unquantized=x.unquantized or matrices.unquantized, grown=True).meaning_lines(lines)


def _integer_table(op: attention_ops.Embedding, builder: Builder, reloads: bool) -> Weights:
    """A channel is a row of weights, which has a scale of its own."""
    if op.is_large and op.table.dtype.kind in "iu" and not builder.settings.forced(op.node, "weight"):
        return Weights(compact(op.table).T[None], Palette.uniform(Fraction(1)), bits=op.weight_bits)
    as_matrix = ops.Dense(node=op.node, shape=op.shape, weights=op.table.T[None], weight_bits=op.weight_bits)
    return integer_weights(as_matrix, builder.settings, reloads)


@lower_op.register
def _embedding(op: attention_ops.Embedding, builder: Builder, index: Value) -> Value:
    index = builder.regrid(index, Palette.uniform(Affine()), Composer(op.node, "index"))
    is_external = builder.settings.of_layer(op.node)("WeightMemory") == "external"
    reloads = (op.is_large or is_external) and builder.reloads(op.node)
    weights, one_class = _integer_table(op, builder, reloads), np.zeros(1, int)
    values = np.ascontiguousarray(weights.codes.swapaxes(1, 2)[:, index.type.low : index.type.high + 1])
    codes = builder.sizing.weight_type(values, weights.bits) if reloads else IntType.of(values)
    layer = builder.add(
        layers.Embedding,
        origin_of(op, weights.approximation),
        [index],
        shape=op.shape,
        first=index.type.low,
        values=values,
        range=codes,
        declared={"values": codes} if reloads else {},
        variable_scale=reloads,
        row_class=one_class,
        column_class=one_class.repeat(op.size // op.shape[-1]),
    )
    lines = weights.scale.map(Affine)
    y = Value(layer, op.shape, unquantized=weights.unquantized)
    return y.meaning_lines(Palette(lines.entries, lines.aligned(2)[0]))
