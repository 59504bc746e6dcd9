"""The best few of a vector, from comparisons that all happen at once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from hls4ml_q.circuit.arithmetic import word_exceeds
from hls4ml_q.circuit.bits import Bit
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.circuit.values import Value, aligned, low_bits
from hls4ml_q.ir.layers import TopK
from hls4ml_q.ir.types import IntType

_GROUP = 5  # of a tournament for the one best

Entry = tuple[Value, Value]  # a code, and its index


def best(circuit: Circuit, codes: Sequence[Value], layer: TopK) -> list[Value]:
    sign = 1 if layer.largest else -1
    entries = [(code * sign, Value.constant(index)) for index, code in enumerate(codes)]
    while layer.k == 1 and len(entries) > _GROUP:
        entries = [_ranked(circuit, entries[at : at + _GROUP], 1)[0] for at in range(0, len(entries), _GROUP)]
    return [index if layer.indices else code * sign for code, index in _ranked(circuit, entries, layer.k)]


def _ranked(circuit: Circuit, entries: Sequence[Entry], count: int) -> list[Entry]:
    """The largest first. The earlier entry wins a tie."""
    if len(entries) == 1:
        return list(entries)
    codes, indices = zip(*entries)
    words, _, _ = aligned(circuit, codes)
    defeats: list[list[Bit]] = [[] for _ in entries]
    for i, j in combinations(range(len(entries)), 2):
        less = word_exceeds(circuit, words[j], words[i])
        defeats[i].append(less)
        defeats[j].append(less ^ 1)
    places = zip(*(_has_place(circuit, own, count) for own in defeats))
    return [(_chosen(circuit, holders, codes), _chosen(circuit, holders, indices)) for holders in places]


def _has_place(circuit: Circuit, defeats: Sequence[Bit], count: int) -> list[Bit]:
    """For each of the first places, whether that many others are better."""
    if count == 1:
        return [circuit.logic([(bit ^ 1,) for bit in defeats])[0]]
    total = Value.sum(Value.above(0, (bit,), IntType(0, 1)) for bit in defeats)
    bits = low_bits(circuit, total, len(defeats).bit_length())
    return [circuit.logic([(bit ^ (~place >> at & 1),) for at, bit in enumerate(bits)])[0] for place in range(count)]


def _chosen(circuit: Circuit, holders: Sequence[Bit], values: Sequence[Value]) -> Value:
    words, base, step = aligned(circuit, values)
    codes = IntType(min(value.range.low for value in values), max(value.range.high for value in values))
    return Value.above(base, circuit.logic(*(((bit,), word) for bit, word in zip(holders, words))), codes, step)
