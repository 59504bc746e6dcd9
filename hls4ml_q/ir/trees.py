"""Decision trees as arrays, and the op that sums their leaves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.types import PIECE_VALUES

MAX_DEPTH = 512


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trees:
    """Groups of equally many trees. The leaves that a group's trees reach are summed.

    A link is a node's number, or `~number` for a leaf. Several links may lead to one node.
    """

    roots: np.ndarray  # links, as [group, tree]
    features: np.ndarray  # by node, as the next three
    thresholds: np.ndarray
    children: np.ndarray  # [node, 2]: the link for a feature below the threshold, and for one that reaches it
    missing_high: np.ndarray  # a missing feature takes the second link
    leaves: np.ndarray  # [leaf, value]

    @cached_property
    def levels(self) -> np.ndarray:
        """By node: the longest way from a root, or -1 if there is none. A cycle ends at MAX_DEPTH."""
        levels, links = np.full(len(self.features), -1), self.roots
        for level in range(MAX_DEPTH + 1):
            if not (nodes := np.unique(links[links >= 0])).size:
                break
            levels[nodes], links = level, self.children[nodes]
        return levels

    @cached_property
    def depth(self) -> int:
        """The most comparisons on the way to a leaf."""
        return int(self.levels.max(initial=-1)) + 1

    @cached_property
    def leaf_ends(self) -> np.ndarray:
        """The least and the greatest leaf of each tree, as `[2, group, tree, value]`."""
        ends = np.zeros((2, len(self.features) + len(self.leaves), self.leaves.shape[1]), self.leaves.dtype)
        ends[:, len(self.features) :] = self.leaves[::-1]  # so that a link is an index
        for level in reversed(range(self.depth)):
            nodes = np.flatnonzero(self.levels == level)
            least, greatest = ends[:, self.children[nodes]]
            ends[0, nodes], ends[1, nodes] = least.min(axis=1), greatest.max(axis=1)
        return ends[:, self.roots]

    def nodes_under(self, root: int) -> list[int]:
        """Each after those that it leads to."""
        found, links = set[int](), [root]
        while nodes := {link for link in links if link >= 0} - found:
            found |= nodes
            links = self.children[list(nodes)].ravel().tolist()
        return sorted(found, key=lambda node: (-self.levels[node], node))

    def sums(self, x: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """`[row, group, value]` from `[row, feature]`."""
        return np.concatenate([self.leaves[leaves].sum(axis=2) for leaves in self._reached(x, missing)])

    def _reached(self, x: np.ndarray, missing: np.ndarray) -> Iterator[np.ndarray]:
        """The numbers of the leaves as `[row, group, tree]`, for some rows at a time."""
        count = max(PIECE_VALUES // self.roots.size, 1)
        for first in range(0, max(len(x), 1), count):
            links = np.repeat(self.roots.reshape(1, -1), len(x[first : first + count]), axis=0)
            for _ in range(self.depth):
                rows, trees = np.nonzero(links >= 0)
                nodes = links[rows, trees]
                places = first + rows, self.features[nodes]
                high = np.where(missing[places], self.missing_high[nodes], x[places] >= self.thresholds[nodes])
                links[rows, trees] = self.children[nodes, high.astype(int)]
            yield ~links.reshape(-1, *self.roots.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TreeSums(Op, Trees):
    """From rows of features to rows of `base` plus each group's sums."""

    leaf_trees: np.ndarray  # by leaf: the place of its tree in the flattened `roots`
    base: np.ndarray  # [group, value]
    marks: np.ndarray  # by feature: the value that stands for a missing one, or NaN

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        x = inputs[0]
        missing = np.isnan(x) | np.isclose(x, self.marks, rtol=1e-14, atol=0)
        return (self.sums(x, missing) + self.base).reshape(self.shape)
