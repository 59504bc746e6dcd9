"""Wires. Shifts, slices, sign extensions and inversions only rearrange them, so those are no part of a circuit.

A bit is one integer, as there are millions: its phase, its node, its index in that node's result, and whether it is
inverted. A node that is shared in time gives a result in each of several cycles, and the phase says which is meant.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

Bit = int
Word = tuple[Bit, ...]  # the lowest bit first

LOW, HIGH = 0, 1  # the constants, which belong to node 0
_NODE, _PHASE = 25, 50  # where these fields start
_INDEX_MASK, _NODE_MASK = (1 << _NODE) - 1, (1 << _PHASE - _NODE) - 1


def result_of(node: int, width: int) -> Word:
    return tuple(range(node << _NODE, (node << _NODE) + 2 * width, 2))


def node_of(bit: Bit) -> int:
    return bit >> _NODE & _NODE_MASK


def index_of(bit: Bit) -> int:
    return (bit & _INDEX_MASK) >> 1


def phase_of(bit: Bit) -> int:
    return bit >> _PHASE


def is_inverted(bit: Bit) -> bool:
    return bit > HIGH and bool(bit & 1)


def constant(value: int, width: int) -> Word:
    return tuple(value >> place & 1 for place in range(width))


def inverted(word: Word) -> Word:
    return tuple([bit ^ 1 for bit in word])


def resized(word: Word, width: int, signed: bool = False) -> Word:
    return word[:width] + (word[-1] if signed else LOW,) * (width - len(word))


def later(word: Word, phases: int) -> Word:
    return tuple(bit + (phases << _PHASE) if bit > HIGH else bit for bit in word) if phases else word


def first_phase(words: Iterable[Word]) -> int:
    return min([bit for word in words for bit in word if bit > HIGH], default=0) >> _PHASE


def fields(word: Word) -> dict[tuple[int, int], int]:
    """By node and phase: a mask of the bits that the word takes from that result."""
    masks: dict[int, int] = {}
    for bit in word:
        if source := bit >> _NODE:
            masks[source] = masks.get(source, 0) | 1 << ((bit & _INDEX_MASK) >> 1)
    return {(source & _NODE_MASK, source >> _PHASE - _NODE): mask for source, mask in masks.items()}


def sources(word: Word) -> list[tuple[int, int]]:
    """Each node and phase that the word takes bits from."""
    return [(source & _NODE_MASK, source >> _PHASE - _NODE) for source in {bit >> _NODE for bit in word} if source]


def runs(word: Word) -> Iterator[Word]:
    """The word in runs: of constants, of one bit repeated, or of successive bits."""
    start = 0
    while start < len(word):
        end, first = start + 1, word[start]
        step = 2 * (word[end : end + 1] != (first,))
        while end < len(word) and (word[end] <= HIGH if first <= HIGH else word[end] == word[end - 1] + step):
            end += 1
        yield word[start:end]
        start = end
