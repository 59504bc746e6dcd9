"""The rules for computed indices, and for the gathers and scatters that take them."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

from hls4ml_q.ir import layers
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import outside
from hls4ml_q.ir.index_ops import GatherRows, Index, ScatterRows
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import IDENTITY, Affine, Chain, Number, Polyline, Round
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value

_ROW_AXIS = 1


@lower_op.register
def _index(op: Index, builder: Builder, x: Value) -> Value:
    limits = Round("floor", op.valid.low - 1, op.valid.high + 1)
    whole = builder.remember(builder.quantize(x, Palette.uniform(limits), Composer(op.node, "limit")))
    fault = f"it gets an index outside its table. Give indices from {op.valid.low} to {op.valid.high}."
    builder.forbid(whole, outside(op.valid.low, op.valid.high), op.node, fault)
    if op.from_end and whole.type.signed:
        whole = whole.then(Palette.uniform(Polyline((-1, 0), (Affine(1, op.rows), Affine(1 - op.rows), IDENTITY))))
    rows = builder.quantize(whole, Palette.uniform(Round("floor", 0, op.rows - 1)), origin_of(op))
    return replace(rows, unquantized=False)


def _as_addresses(builder: Builder, indices: Value, rows: int, node: str) -> Value:
    return builder.regrid(indices, Palette.uniform(IDENTITY), Composer(node, "address"), Round("floor", 0, rows - 1))


def _narrowed(builder: Builder, x: Value) -> Value:
    """An unquantized sum would be cast later anyway, and takes less memory afterwards."""
    return builder.sized(x) if x.unquantized and x.grown else x


@lower_op.register
def _gather(op: GatherRows, builder: Builder, indices: Value, table: Value) -> Value:
    rows = table.shape[_ROW_AXIS]
    if rows == 1 and table.shape == op.shape:
        return table
    table = _narrowed(builder, table)
    if table.meaning.varies(_ROW_AXIS - 3):
        (table,) = builder.on_grid([table], [_ROW_AXIS])
    inputs = [_as_addresses(builder, indices, rows, op.node), table]
    layer = builder.add(layers.Indexed, origin_of(op), inputs, shape=op.shape, operation="gather", rows=rows)
    return replace(table, layer=layer, shape=op.shape)


@lower_op.register
def _scatter(op: ScatterRows, builder: Builder, indices: Value, *tensors: Value) -> Value:
    rows, adds = op.shape[_ROW_AXIS], op.operation == "add"
    operands = [_narrowed(builder, x) for x in tensors]
    if len(operands) > 1 or op.operation != "set" or operands[0].meaning.varies(_ROW_AXIS - 3):
        operands = builder.on_grid(operands, [_ROW_AXIS], through_zero=adds)
    else:
        operands = [builder.affine(operands[0])]
    fill, meaning = (None, operands[0].meaning) if op.initial is None else _start(op, operands[0])
    inputs = [_as_addresses(builder, indices, rows, op.node), *operands]
    layer = builder.add(
        layers.Indexed, origin_of(op), inputs, shape=op.shape, operation=op.operation, rows=rows, fill=fill
    )
    unquantized, grown = any(x.unquantized for x in operands), adds or any(x.grown for x in operands)
    return Value(layer, op.shape, meaning, unquantized=unquantized, grown=grown)


def _start(op: ScatterRows, updates: Value) -> tuple[int, Palette[Chain]]:
    """For a constant table: the code that the memory starts with, and what the result's codes mean."""
    initial, lines, codes = Palette.of(op.initial), updates.lines, updates.type
    if op.operation == "add":
        return 0, Palette.combine(lambda line, value: (Affine(line.gain, value),), lines, initial)
    if all(line.gain for line in lines.entries):
        exact = Palette.combine(lambda line, value: Fraction(line.inverse().exact(value)), lines, initial).entries
        if len(exact) == 1 and exact[0].denominator == 1 and codes.low - 1 <= exact[0] <= codes.high + 1:
            return int(exact[0]), updates.meaning
    # Else a code beside the updates' own, which any update replaces, marks the elements that none has reached.
    mark, nearest = (codes.high + 1, codes.high) if op.operation == "min" else (codes.low - 1, codes.low)

    def chain(line: Affine, value: Number) -> Chain:
        slope = (line.exact(nearest) - value) * (nearest - mark)
        to_value = Affine(slope, value - slope * mark)
        marked = Polyline((nearest,), (to_value, line) if mark < nearest else (line, to_value))
        limits = {"set": (), "max": (Polyline.clip(value, None),), "min": (Polyline.clip(None, value),)}
        return IDENTITY, marked, *limits[op.operation]

    return mark, Palette.combine(chain, lines, initial)
