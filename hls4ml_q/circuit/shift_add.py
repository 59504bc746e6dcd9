"""A constant matrix as shifted, signed terms, in which a pair that several outputs need is added only once.

Weights are written in signed digits. The pair whose adder saves the most bits then becomes a term of its own, until no
pair saves any. What is left of each output is a plain sum, which the backend builds.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, groupby
from typing import NamedTuple

SparseRows = tuple[tuple[tuple[int, int], ...], ...]  # for each output, its columns and their weights

_LUTS_PER_SUMMED_BIT = 0.8  # in an output's own sum, where three-input gates do part of the work
_PAIRS_AT_ONCE = 150_000  # columns are solved in blocks, so that time grows only as the matrix does
_FEWEST_DIGITS_AT_ONCE = 24  # of one output


class Digit(NamedTuple):
    """`sign * node * 2**shift`. The first nodes are the inputs, and the shared pairs follow."""

    node: int
    shift: int
    sign: int


@dataclass(frozen=True)
class ShiftAddGraph:
    pairs: tuple[tuple[Digit, Digit], ...]
    outputs: tuple[tuple[Digit, ...], ...]


def signed_digits(value: int) -> Iterator[tuple[int, int]]:
    """The fewest shifts and signs whose powers of two add up to it. Three is 2 + 1, which needs no inverters."""
    shift = 0
    while value:
        if value & 1:
            sign = value // 3 if abs(value) == 3 else 2 - (value & 3)
            yield shift, sign
            value -= sign
        value, shift = value >> 1, shift + 1


@lru_cache(maxsize=64)
def solve(rows: SparseRows, widths: tuple[int, ...], depth: int) -> ShiftAddGraph:
    """For inputs of these widths. Shared pairs are nested at most `depth` deep."""
    search = _Search(widths, depth)
    outputs: list[list[Digit]] = [[] for _ in rows]
    for block in _blocks(rows):
        for output, digits in zip(outputs, search.reduced(block)):
            output += digits
    return ShiftAddGraph(tuple(search.pairs), tuple(map(tuple, outputs)))


def _blocks(rows: SparseRows) -> Iterator[list[set[Digit]]]:
    digits = [
        (Digit(column, *digit), output)
        for output, row in enumerate(rows)
        for column, weight in row
        for digit in signed_digits(weight)
    ]
    most = max(2 * _PAIRS_AT_ONCE // max(len(digits), 1), _FEWEST_DIGITS_AT_ONCE)
    block: list[set[Digit]] = [set() for _ in rows]
    for _, column in groupby(sorted(digits), key=lambda entry: entry[0].node):
        if max(map(len, block)) >= most:
            yield block
            block = [set() for _ in rows]
        for digit, output in column:
            block[output].add(digit)
    yield block


_Pattern = tuple[int, int, int, int]  # two nodes, and the second's shift and sign against the first


def _pattern(a: Digit, b: Digit) -> _Pattern:
    if b < a:
        a, b = b, a
    return a[0], b[0], b[1] - a[1], a[2] * b[2]


class _Search:
    def __init__(self, widths: Sequence[int], depth: int) -> None:
        self.pairs: list[tuple[Digit, Digit]] = []
        self._widths, self._depths, self._deepest = list(widths), [0] * len(widths), depth

    def _saving(self, pattern: _Pattern, uses: int) -> float:
        a, b, shift, _ = pattern
        if max(self._depths[a], self._depths[b]) >= self._deepest:
            return 0
        overlap = min(self._widths[a], self._widths[b] + shift) - max(shift, 0)
        return uses * (overlap - 1) * _LUTS_PER_SUMMED_BIT - max(overlap, 0)

    def reduced(self, rows: list[set[Digit]]) -> list[list[Digit]]:
        counts: dict[_Pattern, int] = defaultdict(int)
        holders: dict[int, set[tuple[int, Digit]]] = defaultdict(set)  # by node: its digits, with their rows
        for number, row in enumerate(rows):
            for a, b in combinations(row, 2):
                counts[_pattern(a, b)] += 1
            for digit in row:
                holders[digit.node].add((number, digit))
        queue = [(-self._saving(pattern, uses), pattern, uses) for pattern, uses in counts.items() if uses > 1]
        heapq.heapify(queue)
        while queue and queue[0][0] < 0:
            _, pattern, uses = heapq.heappop(queue)
            # Counts only fall, so an entry is brought up to date when it comes first.
            changed = self._share(pattern, rows, counts, holders) if counts[pattern] == uses else {pattern}
            for each in changed:
                if counts[each] > 1:
                    heapq.heappush(queue, (-self._saving(each, counts[each]), each, counts[each]))
        return [sorted(row) for row in rows]

    def _share(
        self,
        pattern: _Pattern,
        rows: list[set[Digit]],
        counts: dict[_Pattern, int],
        holders: dict[int, set[tuple[int, Digit]]],
    ) -> set[_Pattern]:
        """Put a new node in every place of the pattern. Gives the patterns that it is part of."""
        a, b, shift, sign = pattern
        node, lowest, new = len(self._widths), min(shift, 0), set()
        self.pairs.append((Digit(a, -lowest, 1), Digit(b, shift - lowest, sign)))
        self._widths.append(max(self._widths[a], self._widths[b] + shift) - lowest + 1)
        self._depths.append(max(self._depths[a], self._depths[b]) + 1)
        for number, first in sorted(holders[a]):
            row, second = rows[number], Digit(b, first.shift + shift, first.sign * sign)
            if first not in row or second not in row:
                continue
            for gone in (first, second):
                row.remove(gone)
                holders[gone.node].remove((number, gone))
                for other in row:
                    counts[_pattern(gone, other)] -= 1
            both = Digit(node, first.shift + lowest, first.sign)
            for other in row:
                new.add(key := _pattern(both, other))
                counts[key] += 1
            row.add(both)
            holders[node].add((number, both))
        return new
