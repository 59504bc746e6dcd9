"""Operations on values that are more than sums."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from hls4ml_q.circuit.bits import HIGH, Bit, Word, constant, fields, first_phase, inverted, later, resized
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.circuit.operations import Accumulate, TakeTurns
from hls4ml_q.circuit.trees import total
from hls4ml_q.circuit.values import Value, aligned, is_negative, low_bits, settled
from hls4ml_q.ir.types import IntType


def _hull(values: Sequence[Value]) -> IntType:
    return IntType(min(value.range.low for value in values), max(value.range.high for value in values))


def word_exceeds(circuit: Circuit, a: Word, b: Word) -> Bit:
    """For unsigned words of one width: `a > b`, which is the carry of `a + ~b`."""
    most = (1 << len(a)) - 1
    return total(circuit, [(a, most), (inverted(b), most)], len(a) + 1)[-1]


def exceeds(circuit: Circuit, a: Value, b: Value) -> Bit:
    if not (a.terms and b.terms):
        return is_negative(circuit, Value.sum([b, a * -1]))
    codes = a.range | b.range
    words = (low_bits(circuit, value, codes.width) for value in (a, b))
    return word_exceeds(circuit, *((*word[:-1], word[-1] ^ codes.signed) for word in words))


def extreme(circuit: Circuit, operation: str, values: Sequence[Value], at_once: int = 2) -> Value:
    """Their `max` or their `min`."""
    sign = 1 if operation == "max" else -1
    return largest(circuit, [value * sign for value in values], at_once) * sign


def largest(circuit: Circuit, values: Sequence[Value], at_once: int = 2) -> Value:
    """Within each group of `at_once`, all pairs are compared at the same time."""
    least = max(value.range.low for value in values)
    values = [value for value in values if value.range.high > least] + [Value.constant(least)] * all(
        value.range.low < least or value.range.high == least for value in values
    )
    if len(values) == 1:
        return values[0]
    if len(values) > at_once:
        groups = (values[start : start + at_once] for start in range(0, len(values), at_once))
        return largest(circuit, [largest(circuit, group, at_once) for group in groups], at_once)
    words, base, step = aligned(circuit, values)
    codes = IntType(least, _hull(values).high)
    wins: list[list[Word]] = [[] for _ in values]
    for i, j in combinations(range(len(values)), 2):
        less = word_exceeds(circuit, words[j], words[i])
        wins[i].append((less ^ 1,))
        wins[j].append((less,))
    chosen = [circuit.logic(conditions) for conditions in wins]
    return Value.above(base, circuit.logic(*zip(chosen, words)), codes, step)


def wrapped(circuit: Circuit, value: Value, codes: IntType) -> Value:
    """Moved into `codes`, which number a power of two, by dropping high bits."""
    if codes.low <= value.range.low and value.range.high <= codes.high:
        return value
    return Value.above(codes.low, low_bits(circuit, value + -codes.low, (codes.high - codes.low).bit_length()), codes)


def clamped_bits(circuit: Circuit, word: Word, codes: IntType, most: int) -> Word:
    """A word that holds `codes`, kept from 0 to `most`."""
    width = most.bit_length()
    positive, word = ((word[-1] ^ 1,), word[:-1]) if codes.signed else ((HIGH,), word)
    kept = resized(word, min(width, len(word)))
    if codes.high <= most:
        return circuit.logic([kept, positive]) if kept else ()
    if most + 1 == 1 << width:
        return circuit.logic([kept, positive], *([(bit,), positive] for bit in word[width : codes.high.bit_length()]))
    fits = is_negative(circuit, Value.above(0, word, IntType.of_width(len(word), False)) + (-most - 1))
    return circuit.logic([kept, (fits,), positive], [constant(most, width), (fits ^ 1,), positive])


def in_turns(circuit: Circuit, values: Sequence[Value]) -> Value:
    """A value that is `values[t]` when it is taken `t` phases later."""
    first = values[0]
    if all(value == first.later(turn) for turn, value in enumerate(values)):
        return first
    words, base, step = aligned(circuit, values)
    return Value.above(base, words_in_turns(circuit, words), _hull(values), step)


def words_in_turns(circuit: Circuit, words: Sequence[Word]) -> Word:
    columns = list(zip(*words))
    varying = list(dict.fromkeys(each for each in columns if max(each) > HIGH or len(set(each)) > 1))
    made = dict(zip(varying, circuit.add(TakeTurns(), list(zip(*varying)), len(varying)))) if varying else {}
    return tuple(made.get(column, column[0]) for column in columns)


def accumulated(circuit: Circuit, value: Value, turns: int, rounds: int = 1) -> Value:
    """The sum of the value in phases 0 to `turns - 1`. Taken `turns` phases later, it is the sum of the next round."""
    value = settled(circuit, value)
    if not value.terms:
        return value * turns
    ((word, high, factor),) = value.terms
    width = (high * turns).bit_length()
    running = circuit.add(Accumulate(turns, rounds), [resized(word, width)], width)
    whole = Value.above(0, later(running, turns - 1), IntType(0, high * turns))
    return (whole * factor + value.offset * turns).within(value.range * turns)


def sum_over_turns(circuit: Circuit, value: Value) -> Value:
    """The same sum, in which terms that one node gives phase after phase meet in an accumulator."""
    phases: dict[tuple[Word, int, int], list[int]] = {}
    for word, high, factor in value.terms:
        phase = first_phase([word])
        phases.setdefault((later(word, -phase), high, factor), []).append(phase)
    turns = max(map(len, phases.values()), default=0)
    if turns < 3:  # an adder and a register are all that two turns take
        return value
    each_turn, rest = [], [Value.constant(value.offset)]
    for (word, high, factor), taken in phases.items():
        term = Value.above(0, word, IntType(0, high)) * factor
        if sorted(taken) == list(range(turns)) and all(phase == 0 for _, phase in fields(word)):
            each_turn.append(term)
        else:
            rest += map(term.later, taken)
    return Value.sum([accumulated(circuit, Value.sum(each_turn), turns), *rest]).within(value.range)
