"""Gathers and scatters by computed indices, unrolled into multiplexers."""

from __future__ import annotations

from collections.abc import Sequence

from hls4ml_q.circuit.arithmetic import largest
from hls4ml_q.circuit.bits import HIGH, LOW, Bit
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.circuit.values import Value, aligned, low_bits
from hls4ml_q.ir.layers import Indexed
from hls4ml_q.ir.types import IntType


def _decoded(circuit: Circuit, index: Value, rows: int) -> list[Bit]:
    """For each row, whether the index names it."""
    bits = low_bits(circuit, index, (rows - 1).bit_length()) if rows > 1 else (LOW,)

    def names(row: int) -> Bit:
        if not index.range.low <= row <= index.range.high:
            return LOW
        return circuit.logic([(bit ^ (~row >> place & 1),) for place, bit in enumerate(bits)])[0]

    return [names(row) for row in range(rows)]


def _one_of(circuit: Circuit, selects: Sequence[Bit], values: Sequence[Value]) -> Value:
    """Exactly one of `selects` is set."""
    selects, values = zip(*((bit, value) for bit, value in zip(selects, values) if bit != LOW))
    if HIGH in selects:
        return values[selects.index(HIGH)]
    words, base, step = aligned(circuit, values)
    codes = IntType(min(value.range.low for value in values), max(value.range.high for value in values))
    return Value.above(base, circuit.logic(*(((bit,), word) for bit, word in zip(selects, words))), codes, step)


def _updated(circuit: Circuit, operation: str, old: Value, hits: Sequence[Bit], updates: Sequence[Value]) -> Value:
    """One element of the table, after those of the updates that hit it."""
    if operation == "set":
        last = [circuit.logic([(hit,), *((later ^ 1,) for later in hits[at + 1 :])])[0] for at, hit in enumerate(hits)]
        return _one_of(circuit, [circuit.any_of(hits) ^ 1, *last], [old, *updates])
    neutral = {"add": 0, "max": old.range.low, "min": old.range.high}[operation]
    terms = [_one_of(circuit, (hit, hit ^ 1), (x, Value.constant(neutral))) for hit, x in zip(hits, updates)]
    if operation == "add":
        return Value.sum([old, *terms])
    sign = 1 if operation == "max" else -1
    return largest(circuit, [value * sign for value in (old, *terms)]) * sign


def accessed(circuit: Circuit, layer: Indexed, indices: Sequence[Value], *tensors: Sequence[Value]) -> list[Value]:
    """The layer's result, from its inputs."""
    rows, accesses, columns = layer.rows, layer.accesses, layer.columns
    decoded = [_decoded(circuit, index, rows) for index in indices]
    if not layer.by_element:
        decoded = [selects for selects in decoded for _ in range(columns)]
    tables = tensors[-1] if layer.fill is None else [Value.constant(layer.fill)] * layer.size

    def column_of(table: int, column: int, length: int) -> slice:
        return slice(table * length * columns + column, (table + 1) * length * columns, columns)

    result = [Value.constant(0)] * layer.size
    for table in range(layer.tables):
        for column in range(columns):
            stored, taken = column_of(table, column, rows), column_of(table, column, accesses)
            if layer.scatters:
                by_row = zip(tables[stored], zip(*decoded[taken]))
                result[stored] = [_updated(circuit, layer.operation, *each, tensors[0][taken]) for each in by_row]
            else:
                result[taken] = [_one_of(circuit, selects, tables[stored]) for selects in decoded[taken]]
    return result
