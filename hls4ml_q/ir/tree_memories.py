"""Decision trees laid out for walkers: pipelines with a memory for each level, which take a tree in every cycle."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.ir.trees import Trees
from hls4ml_q.ir.types import IntType


@dataclass(frozen=True, eq=False)
class Level:
    """A node's word has, from the lowest bit: its two pointers, its threshold, `missing_high` and its feature.

    A pointer is twice an address, plus one if that is a leaf's. Otherwise it is in the next level.
    """

    words: np.ndarray  # [walker, address]
    pointer_bits: int
    threshold_bits: int  # a threshold counts from the features' lowest code
    missing_bits: int
    feature_bits: int

    @property
    def bits(self) -> int:
        return 2 * self.pointer_bits + self.threshold_bits + self.missing_bits + self.feature_bits

    @property
    def type(self) -> IntType:
        return IntType.of_width(self.bits, signed=False)


@dataclass(frozen=True, eq=False)
class TreeMemories:
    """Walker `group * simd + tree` starts at the address of the first level that is the iteration's number."""

    levels: list[Level]
    leaves: np.ndarray  # [walker, address, value]

    @cached_property
    def pointer_bits(self) -> int:
        """That hold every pointer."""
        longest = max(self.leaves.shape[1], *(level.words.shape[1] for level in self.levels))
        return (2 * longest - 1).bit_length()

    @classmethod
    def of(cls, trees: Trees, lowest: int, pe: int, simd: int) -> TreeMemories:
        groups, count = trees.roots.shape
        zero = ~len(trees.leaves)  # a further leaf, for the iterations that lack a tree
        roots = np.pad(trees.roots, ((0, 0), (0, -count % simd)), constant_values=zero)
        roots = roots.reshape(groups // pe, pe, -1, simd).transpose(1, 3, 0, 2).reshape(pe * simd, -1)
        walkers = [_walker(trees, own, lowest) for own in roots]
        levels = [_level(_stacked(list(own))) for own in zip(*(nodes for nodes, _ in walkers))]
        leaves = np.pad(trees.leaves, ((0, 1), (0, 0)))
        return cls(levels, _stacked([leaves[numbers] for _, numbers in walkers]))


def _walker(trees: Trees, roots: np.ndarray, lowest: int) -> tuple[list[np.ndarray], np.ndarray]:
    """The fields of each level as `[address, field]`, and the numbers of the leaves by address."""
    links, levels = roots, []
    for level in range(max(trees.depth, 1)):
        # What belongs to a later level, or is a leaf already, waits in a node with two equal links.
        tests = links >= 0
        tests[tests] = trees.levels[links[tests]] == level
        nodes = links[tests]
        fields = np.zeros((len(links), 5), trees.thresholds.dtype)
        fields[:, :2] = links[:, None]
        own = trees.thresholds[nodes] - lowest, trees.missing_high[nodes], trees.features[nodes]
        fields[tests] = np.column_stack([trees.children[nodes], *own])
        children = fields[:, :2].astype(int)
        links = np.unique(children[children >= 0])
        fields[:, :2] = np.where(children >= 0, np.searchsorted(links, children), children)
        levels.append(fields)
    every = np.concatenate([fields[:, :2].ravel() for fields in levels]).astype(int)
    leaves = np.unique(~every[every < 0])
    for fields in levels:
        children = fields[:, :2].astype(int)
        fields[:, :2] = np.where(children >= 0, 2 * children, 2 * np.searchsorted(leaves, ~children) + 1)
    return levels, leaves


def _stacked(tables: list[np.ndarray]) -> np.ndarray:
    """Each filled with zeros to the longest. A memory has two words at least, so that it has an address."""
    stack = np.zeros((len(tables), max(2, *map(len, tables)), tables[0].shape[1]), tables[0].dtype)
    for own, table in zip(stack, tables):
        own[: len(table)] = table
    return stack


def _level(fields: np.ndarray) -> Level:
    low, high, threshold, missing, feature = (int(each).bit_length() for each in fields.max(axis=(0, 1)))
    pointer = max(low, high, 1)
    widths = pointer, pointer, max(threshold, 1), missing, max(feature, 1)
    dtype = IntType.of_width(sum(widths), signed=False).dtype
    words = np.zeros(fields.shape[:2], dtype)
    for place in reversed(range(len(widths))):
        words = words << widths[place] | fields[..., place].astype(dtype)
    return Level(words, *widths[1:])
