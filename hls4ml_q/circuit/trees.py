"""The sum of many unsigned words, in few LUTs and few levels.

Nothing is sign-extended, so an adder has LUTs only where its operands overlap. Wherever it pays, three words become
their parity and their majority inside the LUTs of two adders, which then do the work of three. Between
streams, summands of a single bit enter through the adders' carry inputs, where they cost nothing.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, permutations

from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word, inverted, is_inverted, resized
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.circuit.operations import Add, gated

_WORTH_OF_A_BIT = 0.75  # the LUTs that it takes later to remove a bit that is left now
_TYPICAL_BITS = 10
_SHORTEST_PIECE = 32  # of an adder: accumulators, which cannot be cut, are about as long


@dataclass(frozen=True)
class _Row:
    word: Word
    high: int  # its largest value
    level: int  # adders before it
    sources: frozenset[int]  # the summands that it holds a part of

    @cached_property
    def used(self) -> int:
        return sum(1 << place for place, bit in enumerate(self.word) if bit)

    @cached_property
    def inverted(self) -> int:
        return sum(1 << place for place, bit in enumerate(self.word) if is_inverted(bit))

    @property
    def position(self) -> int:
        """Neighbours in this order overlap the most."""
        return -(self.used & -self.used).bit_length() - len(self.word)


def total(circuit: Circuit, summands: Sequence[tuple[Word, int]], width: int) -> Word:
    """The low bits of the sum of words, each of which comes with its largest value."""
    summands = [(word[:width], high) for word, high in summands if any(word[:width])]
    arrivals = [circuit.arrival(word) for word, _ in summands]
    first = min((time for time, (word, _) in zip(arrivals, summands) if max(word) > HIGH), default=0)
    step = circuit.fabric.delays.adder(_TYPICAL_BITS)
    rows = [
        _Row(word, high, max(time - first + step // 2, 0) // step, frozenset([number]))
        for number, ((word, high), time) in enumerate(zip(summands, arrivals))
    ]
    tree = _Tree(circuit, [high for _, high in summands], width)
    rows = tree.without_single_bits(rows) if circuit.fabric.streamed else rows
    while len(rows) > 1:
        rows = tree.next_level(rows)
        if len(rows) == 1:
            rows += tree.leftovers()
    return resized(rows[0].word if rows else (), width)


def _levels_to_finish(levels: Sequence[int]) -> int:
    waiting, level, rows = Counter(levels), min(levels), 0
    while (rows := rows + waiting.pop(level, 0)) > 1 or waiting:
        rows, level = 2 * (rows // 5) + (rows % 5 + 1) // 2, level + 1
    return level


def _waste_of_pair(a: _Row, b: _Row) -> float:
    both = a.used & b.used
    above = -(both & -both)
    inverters = (a.inverted | b.inverted) & ~both & above
    return both.bit_count() * (1 - _WORTH_OF_A_BIT) + inverters.bit_count()


def _waste_of_gates(three: Sequence[_Row], first: _Row, second: _Row | None = None) -> float:
    """The LUTs of the two adders, less the worth of the bits that they remove."""
    x, y, z = (row.used for row in three)
    some, several, full = x | y | z, x & y | x & z | y & z, x & y & z
    carries = (several & -(full & -full)) << 1 | several & (full & -full) - 1
    other, other_inverted = (second.used, second.inverted) if second else (some | first.used, 0)
    luts = (several | some & first.used, carries, first.inverted, other_inverted)
    removed = (full, some & first.used, carries & other)
    return sum(map(int.bit_count, luts)) - _WORTH_OF_A_BIT * sum(map(int.bit_count, removed))


class _Tree:
    def __init__(self, circuit: Circuit, highs: list[int], width: int) -> None:
        self._circuit, self._highs, self._width = circuit, highs, width
        self._ternary = circuit.fabric.family.lut.ternary_adders
        self._single_bits: dict[int, list[_Row]] = defaultdict(list)  # by place; the earliest last

    def without_single_bits(self, rows: list[_Row]) -> list[_Row]:
        """It keeps back as many of those as the adders of the other rows can take."""
        singles = [row for row in rows if row.used.bit_count() == 1 and max(row.word) > HIGH]
        kept = sorted(singles, key=lambda row: -row.level)[: (len(rows) - 1) // 2]
        for row in kept:
            self._single_bits[row.used.bit_length() - 1].append(row)
        taken = {row.sources for row in kept}
        return [row for row in rows if row.sources not in taken]

    def leftovers(self) -> list[_Row]:
        """A row of single bits that no adder took, one from each place."""
        bits = {place: rows.pop() for place, rows in self._single_bits.items() if rows}
        if not bits:
            return []
        word = tuple(bits[place].word[place] if place in bits else LOW for place in range(max(bits) + 1))
        sources = frozenset[int]().union(*(row.sources for row in bits.values()))
        return [_Row(word, sum(1 << place for place in bits), max(row.level for row in bits.values()), sources)]

    def _single_bit(self, highest: int, lowest: int = 0) -> _Row | None:
        """Takes one from as high a place as it can."""
        places = (place for place in range(highest, lowest - 1, -1) if self._single_bits.get(place))
        return None if (place := next(places, None)) is None else self._single_bits[place].pop()

    def next_level(self, rows: list[_Row]) -> list[_Row]:
        level = sorted(row.level for row in rows)[1]
        ready = sorted((replace(row, level=level) for row in rows if row.level <= level), key=lambda row: row.position)
        result = [row for row in rows if row.level > level]
        if not self._ternary:
            pairs = (ready[start : start + 2] for start in range(0, len(ready), 2))
            return result + [replace(row, level=level + 1) for pair in pairs for row in self._pairs(pair)]
        while len(ready) >= 5:
            result += self._five(ready[:5])
            ready = ready[5:]

        # The rest waits for company, unless that makes the tree deeper.
        def finish(*rest: int) -> int:
            return _levels_to_finish([*(row.level for row in result), *rest])

        soonest = finish(*[level + 1] * ((len(ready) + 1) // 2))
        if result and finish(*[level + 1] * len(ready)) == soonest:
            return result + [replace(row, level=level + 1) for row in ready]
        if len(ready) == 4 and finish(level + 2) == soonest:
            return result + self._four(ready)
        return result + self._pairs(ready)

    def _five(self, rows: list[_Row]) -> list[_Row]:
        ways = [
            ([row for place, row in enumerate(rows) if place not in pair], rows[pair[0]], rows[pair[1]])
            for pair in permutations(range(5), 2)
        ]
        three, first, second = min(ways, key=lambda way: _waste_of_gates(*way))
        parity, majority, filling = self._gates(three)
        return [self._sum(first, three, parity, "parity"), self._sum(second, three + filling, majority, "majority")]

    def _four(self, rows: list[_Row]) -> list[_Row]:
        ways = [(rows[:place] + rows[place + 1 :], rows[place]) for place in range(4)]
        three, first = min(ways, key=lambda way: _waste_of_gates(*way))
        if _waste_of_gates(three, first) > sum(map(_waste_of_pair, rows, rows[1:])):
            return self._pairs(rows)
        parity, majority, filling = self._gates(three)
        return [self._sum(self._sum(first, three, parity, "parity"), three + filling, majority, "majority")]

    def _pairs(self, rows: list[_Row]) -> list[_Row]:
        if len(rows) < 2:
            return rows
        i, j = min(combinations(range(len(rows)), 2), key=lambda pair: _waste_of_pair(rows[pair[0]], rows[pair[1]]))
        rest = [row for place, row in enumerate(rows) if place not in (i, j)]
        return [self._sum(rows[i], [rows[j]], [rows[j].word], None), *self._pairs(rest)]

    def _gates(self, three: Sequence[_Row]) -> tuple[list[Word], list[Word], list[_Row]]:
        """The inputs of the parity and of the majority, and any single bit that fills the majority's empty column.

        Below the first full column, bits pass as they are.
        """
        width = max(len(row.word) for row in three)
        columns = list(zip(*(resized(row.word, width) for row in three)))
        start = next((place for place, column in enumerate(columns) if all(column)), width)
        sparse = [sorted(column) for column in columns[:start]]
        parity = [*((bit, LOW, LOW) for _, _, bit in sparse), *columns[start:]]
        single = self._single_bit(start, start)
        filler = single.word[start] if single else LOW
        majority = [*((bit, bit, LOW) for _, bit, _ in sparse), (filler, filler, LOW), *columns[start:]]
        return list(zip(*parity)), list(zip(*majority)), [single] if single else []

    def _sum(self, a: _Row, parts: Sequence[_Row], inputs: list[Word], gate: str | None) -> _Row:
        b = [gated(gate, column) for column in zip(*inputs)] if gate else list(inputs[0])
        b_high = min(sum(1 << place for place, bit in enumerate(b) if bit != LOW), sum(row.high for row in parts))
        sources = a.sources.union(*(row.sources for row in parts))
        overlaps = (place for place, (x, y) in enumerate(zip(a.word, b)) if x != LOW and y != LOW)
        single = self._single_bit(min(next(overlaps, max(len(a.word), len(b))), self._width - 1))
        if single:
            sources, b_high = sources | single.sources, b_high + single.used
        high = min(a.high + b_high, sum(self._highs[source] for source in sources))
        width = min(high.bit_length(), self._width)
        if None not in b:
            gate, inputs = None, [tuple(bit or LOW for bit in b)]
        operands = [resized(each, width) for each in (a.word, *inputs)]
        if single:
            word = _added_with_carry(self._circuit, operands, gate, single)
        else:
            word = _added(self._circuit, operands, gate)
        return _Row(word, high, a.level + 1, sources)


def _added_with_carry(circuit: Circuit, operands: list[Word], gate: str | None, carry: _Row) -> Word:
    """The adder starts at the place of the single bit `carry`."""
    place = carry.used.bit_length() - 1
    low = _added(circuit, [word[:place] for word in operands], gate)  # only one operand has each of these bits
    rest = _direct_first([word[place:] for word in operands])
    return (*low, *_on_chains(circuit, Add(gate, carries_in=True), rest, (carry.word[place],)))


def _added(circuit: Circuit, operands: list[Word], gate: str | None) -> Word:
    """Low columns that cannot carry are wires. Of the two adders that the rest can be, it takes the cheaper."""
    passed: list[Bit] = []
    width = len(operands[0])
    for a, b in Add(gate).columns(operands):
        if b is None or min(a, b) > (HIGH if len(passed) == width - 1 else LOW):
            break
        passed.append(a ^ b)
    if len(passed) == width:
        return tuple(passed)
    rest = [word[len(passed) :] for word in operands]
    # An adder of inverted operands, with a carry, gives the inverted sum.
    plain = _direct_first(rest)
    if (inverters := len(list(Add(gate).inverters(plain)))) > 1:
        dual = _direct_first(list(map(inverted, rest)))
        if len(list(Add(gate).inverters(dual))) + 1 < inverters:
            return (*passed, *inverted(_on_chains(circuit, Add(gate, 1), dual)))
    return (*passed, *_on_chains(circuit, Add(gate), plain))


def _on_chains(circuit: Circuit, adder: Add, operands: list[Word], *carry: Word) -> Word:
    """Between streams, an adder that is too long for a cycle is cut, so that registers can go into its carry."""
    fabric, width = circuit.fabric, len(operands[0])
    if not fabric.streamed or width <= _SHORTEST_PIECE or fabric.holds(fabric.delays.adder(width)):
        return circuit.add(adder, [*operands, *carry], width)
    cut = width // 2
    *low, carried = _on_chains(circuit, adder, [(*word[:cut], LOW) for word in operands], *carry)
    return (*low, *_on_chains(circuit, Add(adder.gate, carries_in=True), [word[cut:] for word in operands], (carried,)))


def _direct_first(operands: list[Word]) -> list[Word]:
    """The first operand goes to the carry chain past the LUTs, so inverted bits belong in the second."""
    if len(operands) > 2:
        return operands
    return list(zip(*((b, a) if is_inverted(a) and not is_inverted(b) else (a, b) for a, b in zip(*operands))))
