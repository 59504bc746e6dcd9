"""Constant weights times values. A weight of zero is never built, and a power of two is a wire."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from hls4ml_q.circuit.arithmetic import accumulated, extreme, words_in_turns
from hls4ml_q.circuit.multipliers import fits_one_dsp, multiplied, product, product_bits
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.circuit.shift_add import Digit, SparseRows, signed_digits, solve
from hls4ml_q.circuit.trees import total
from hls4ml_q.circuit.values import Value, low_bits, settled, signed_bits, summands_of
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.family import Dsp

_SUMMED_BITS_PER_DSP = 80  # a product that has more of them is the smaller in a DSP
_DIGITS_WORTH_A_DSP = 4
_DSP_ADDER_BITS = 48


def sparse_rows(matrix: np.ndarray) -> SparseRows:
    return tuple(tuple((column, weight) for column, weight in enumerate(row) if weight) for row in matrix.tolist())


def is_shift(weight: int) -> bool:
    return weight.bit_count() <= 1


def is_wiring(weights: np.ndarray) -> bool:
    """Whether it only picks and adds its inputs, as the matrices of a graph network do."""
    return bool(weights.min() >= 0 and weights.max() <= 1)


def suits_adders(weights: np.ndarray, x: IntType) -> bool:
    """Whether shifts and additions are smaller than multipliers."""
    values, counts = np.unique(weights[weights != 0], return_counts=True)
    digits = [len(list(signed_digits(int(value)))) for value in values]
    return int(np.dot(digits, counts)) * x.width <= _SUMMED_BITS_PER_DSP * counts.sum()


def _range_of(row: Sequence[tuple[int, int]], x: Sequence[Value]) -> IntType:
    return sum((x[column].range * weight for column, weight in row), IntType(0, 0))


def by_adders(circuit: Circuit, rows: SparseRows, x: Sequence[Value]) -> list[Value]:
    """Each value of `x` has at most one term."""
    factors = [value.terms[0].factor if value.terms else 0 for value in x]
    nodes = [
        Value.above(0, value.terms[0].word, IntType(0, value.terms[0].high)) if value.terms else value for value in x
    ]
    scaled = tuple(tuple((i, weight * factors[i]) for i, weight in row if factors[i]) for row in rows)
    graph = solve(scaled, tuple(node.range.width for node in nodes), circuit.fabric.nesting)

    def summed(digits: Sequence[Digit]) -> Value:
        return Value.sum(nodes[node] * (sign << shift) for node, shift, sign in digits)

    for pair in graph.pairs:
        nodes.append(settled(circuit, summed(pair)))
    return [
        (summed(digits) + sum(x[i].offset * weight for i, weight in row)).within(_range_of(row, x))
        for digits, row in zip(graph.outputs, rows)
    ]


def times(circuit: Circuit, value: Value, weight: int, dsp: bool) -> Value:
    if is_shift(weight):
        return value * weight
    value = settled(circuit, value)
    if not (dsp and value.terms):
        return by_adders(circuit, (((0, weight),),), [value])[0]
    ((word, high, factor),) = value.terms
    zeros = (weight & -weight).bit_length() - 1
    # Between streams, a signed input keeps its sign bit, which a DSP's port has room for anyway.
    base = -1 << len(word) - 1 if circuit.fabric.streamed and value.range.signed else 0
    x = Value.above(base, word, IntType(base, base + high))
    whole = multiplied(circuit, x, Value.constant(abs(weight >> zeros))) * (factor * (1 if weight > 0 else -1) << zeros)
    return (whole + (value.offset - base * factor) * weight).within(value.range * weight)


def suits_dsp(dsp: Dsp, x: IntType, factor: IntType) -> bool:
    """For a lone product. A constant factor with few digits is better made of adders."""
    if factor.low == factor.high and len(list(signed_digits(factor.low))) < _DIGITS_WORTH_A_DSP:
        return False
    return dsp.is_worthwhile(x.width, factor.width)


def combined(circuit: Circuit, operation: str, a: Value, b: Value) -> Value:
    """Their `add`, `mul`, `max` or `min`."""
    if operation == "mul":
        return product(circuit, a, b)
    return Value.sum([a, b]) if operation == "add" else extreme(circuit, operation, [a, b])


def multiply_add(circuit: Circuit, x: Value, factor: Value, addend: Callable[[int], Value], codes: IntType) -> Value:
    """`x * factor + addend(0)`, which lies within `codes`.

    `addend(n)` is `n` more than that. A table can hold this sum, so the product's own constant takes no adder.
    """
    width = codes.width
    if circuit.takes_dsps and circuit.fabric.family.dsp.adds and x.terms:
        a, b = signed_bits(circuit, x), signed_bits(circuit, factor)
        if fits_one_dsp(circuit, a, b) and width <= _DSP_ADDER_BITS:
            return Value.of(product_bits(circuit, a, b, width, low_bits(circuit, addend(0), width)), codes)
    scaled = product(circuit, x, factor) if factor.terms else times(circuit, x, factor.offset, circuit.takes_dsps)
    return added_to(circuit, scaled, addend, codes)


def added_to(circuit: Circuit, value: Value, addend: Callable[[int], Value], codes: IntType) -> Value:
    """As `multiply_add`, for a product that is there already."""
    width, (summands, constant) = codes.width, summands_of(value)
    rest = low_bits(circuit, addend(constant), width)
    return Value.of(total(circuit, [*summands, (rest, (1 << width) - 1)], width), codes)


def by_multipliers(circuit: Circuit, rows: SparseRows, x: Sequence[Value]) -> list[Value]:
    return [Value.sum(times(circuit, x[column], weight, dsp=True) for column, weight in row) for row in rows]


def by_shared_multipliers(
    circuit: Circuit, row: Sequence[tuple[int, int]], vectors: Sequence[Sequence[Value]], reuse: int
) -> list[Value]:
    """One output for each of the vectors in turn. A multiplier takes `reuse` weights for each of them."""
    wired = [entry for entry in row if is_shift(entry[1])]
    rest = [entry for entry in row if not is_shift(entry[1])]
    while len(rest) % reuse and wired and rest:  # a multiplier's idle turn is free
        rest.append(wired.pop())
    products = []
    for start in range(0, len(rest), reuse):
        columns, weights = zip(*rest[start : start + reuse])
        idle = reuse - len(columns)
        a = _each_in_turn(circuit, [x[column] for x in vectors for column in columns + columns[-1:] * idle])
        b = _each_in_turn(circuit, list(map(Value.constant, weights + (0,) * idle)) * len(vectors))
        products.append(product(circuit, a, b))
    sums = accumulated(circuit, Value.sum(products), reuse, len(vectors))
    return [
        Value.sum([sums.later(turn * reuse), *(x[i] * weight for i, weight in wired)]).within(_range_of(row, x))
        for turn, x in enumerate(vectors)
    ]


def _each_in_turn(circuit: Circuit, values: Sequence[Value]) -> Value:
    codes = IntType(min(value.range.low for value in values), max(value.range.high for value in values))
    return Value.of(words_in_turns(circuit, [low_bits(circuit, value, codes.width) for value in values]), codes)
