"""The sums of decision trees."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.moves import Paced
from hls4ml_q.ir.tree_memories import TreeMemories
from hls4ml_q.ir.trees import Trees
from hls4ml_q.ir.types import IntType

MAX_WALKERS = 128


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forest(Layer, Trees):
    """For each row of features, each group's sums. No leaf is negative.

    Where a node has `missing_high`, the code 0 stands for a missing feature. An iteration does SIMD trees of each of
    PE groups. If that is all of them they are unrolled, and otherwise each is walked through memories.
    """

    kind = "forest"
    knobs = ("PE", "SIMD")

    @property
    def rows(self) -> int:
        return self.shape[0]

    @property
    def n_in(self) -> int:
        return self.inputs[0].size // self.rows

    @property
    def groups(self) -> int:
        return self.roots.shape[0]

    @property
    def trees(self) -> int:
        """Of a group."""
        return self.roots.shape[1]

    @property
    def values(self) -> int:
        """Of a leaf."""
        return self.leaves.shape[1]

    @cached_property
    def ends(self) -> np.ndarray:
        """The lowest and the highest code of each element, as two samples."""
        return np.tile(self.leaf_ends.sum(axis=2).reshape(2, -1), self.rows)

    @cached_property
    def leaf_type(self) -> IntType:
        return IntType(0, max(int(self.leaves.max()), 1))

    @cached_property
    def type(self) -> IntType:
        return IntType.of(self.ends) | self.leaf_type

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        x = codes[0].reshape(-1, self.n_in)
        can_be_missing = np.isin(np.arange(self.n_in), self.features[self.missing_high > 0])
        return self.sums(x, (x == 0) & can_be_missing).reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        """A last iteration may have fewer trees, so a prime number of them folds too."""
        counts = {*divisors(self.trees), *(1 << power for power in range(self.trees.bit_length()))}
        every = (Folding(pe, simd) for pe in divisors(self.groups) for simd in sorted(counts))
        return [folding for folding in every if folding.parallelism <= MAX_WALKERS or self.is_unrolled(folding)]

    def is_unrolled(self, folding: Folding) -> bool:
        return (folding.pe, folding.simd) == self.roots.shape

    def tree_turns(self, folding: Folding) -> int:
        """The iterations that give one word of sums."""
        return -(-self.trees // folding.simd)

    def turns(self, folding: Folding) -> int:
        """The iterations for one row."""
        return self.groups // folding.pe * self.tree_turns(folding)

    @property
    def lowest(self) -> int:
        """What the features' width holds. A walker counts from there, which takes no more than inverting a sign."""
        x = self.inputs[0].type
        return IntType.of_width(x.width, x.signed).low

    def memories(self, folding: Folding) -> TreeMemories:
        if folding not in self._memories:
            self._memories[folding] = TreeMemories.of(self, self.lowest, folding.pe, folding.simd)
        return self._memories[folding]

    @cached_property
    def _memories(self) -> dict[Folding, TreeMemories]:
        return {}

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((self.n_in,), (folding.pe * self.values,))

    def cycles(self, folding: Folding) -> int:
        return self.rows * self.turns(folding)

    def timing(self, folding: Folding) -> Timing:
        each = self.tree_turns(folding)
        return Timing(
            (Paced(self.rows, 0, self.turns(folding)),), (Paced(self.cycles(folding) // each, each - 1, each),)
        )

    def unrolled(self, folding: Folding) -> int:
        """At each level, a walker selects one of all the features."""
        if self.is_unrolled(folding):
            return max(len(self.features), 1)
        return folding.parallelism * max(self.depth, 1) * -(-self.n_in // 4)

    @property
    def operations(self) -> int:
        return max(self.rows * len(self.features), self.size, self.inputs[0].size)
