"""Decision trees, as logic or in memories."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.costs import levels, logic
from hls4ml_q.backends.cpp.literals import literal
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import Forest
from hls4ml_q.technology.resources import Resources

_LEVEL_DEPTH = 5  # in levels of logic: a memory, the choice of a feature, a comparison and the choice of a pointer


class _Output(NamedTuple):
    nodes: list[tuple[str, str]]  # each with its expression
    sum: str


class UnrolledTreesUnit(HlsUnit[Forest]):
    kinds = ("forest",)
    template = "unrolled_trees"

    @property
    def applies(self) -> bool:
        return self.layer.is_unrolled(self.folding)

    @property
    def accessors(self) -> list[Accessor]:
        """Its constants are in its logic."""
        return []

    def _test(self, node: int) -> str:
        layer = self.layer
        feature = f"x[{layer.features[node]}]"
        return f"{feature} >= {literal(layer.thresholds[node])}" + f" || {feature} == 0" * int(layer.missing_high[node])

    @cached_property
    def tests(self) -> dict[str, str]:
        """The name of each comparison, which all trees share."""
        distinct = dict.fromkeys(self._test(node) for node, level in enumerate(self.layer.levels) if level >= 0)
        return {test: f"test{number}" for number, test in enumerate(distinct)}

    @property
    def outputs(self) -> list[_Output]:
        layer = self.layer
        return [self._output(roots, value) for roots in layer.roots.tolist() for value in range(layer.values)]

    def _output(self, roots: list[int], value: int) -> _Output:
        layer = self.layer

        def name(link: int) -> str:
            if link < 0:
                return f"leaf_t({literal(layer.leaves[~link, value])})"
            return f"node{link}_{value}" if layer.values > 1 else f"node{link}"

        nodes = [
            (name(node), "{} ? {} : {}".format(self.tests[self._test(node)], *map(name, layer.children[node][::-1])))
            for root in roots
            for node in layer.nodes_under(root)
        ]
        return _Output(nodes, " + ".join(f"out_t({name(root)})" for root in roots))

    @property
    def logic_levels(self) -> int:
        return 1 + -(-self.layer.depth // 2) + levels(self.layer.trees)

    @property
    def datapath(self) -> Resources:
        """A LUT compares four bits with a constant, and a bit of a tree's leaf takes one for every five nodes."""
        layer, leaf_bits = self.layer, self.layer.leaf_type.width * self.layer.values
        comparators = len(self.tests) * -(-layer.inputs[0].type.width // 4)
        return logic(comparators + leaf_bits * (len(layer.features) / 5 + layer.roots.size))


class WalkedTreesUnit(HlsUnit[Forest]):
    kinds = ("forest",)
    template = "walked_trees"

    @property
    def applies(self) -> bool:
        return not self.layer.is_unrolled(self.folding)

    @cached_property
    def accessors(self) -> list[Accessor]:
        memories, indices = self.layer.memories(self.folding), ("walker", "address")
        nodes = [
            Accessor(f"level{number}", level.words, level.type, indices, banks=("walker",))
            for number, level in enumerate(memories.levels)
        ]
        return [*nodes, Accessor("leaf", memories.leaves, None, (*indices, "value"), ("walker",), ("value",))]

    @property
    def logic_levels(self) -> int:
        return _LEVEL_DEPTH * self.layer.depth + levels(self.folding.simd) + 2

    @property
    def datapath(self) -> Resources:
        layer, x, memories = self.layer, self.layer.inputs[0].type.width, self.layer.memories(self.folding)
        level = logic(x * (self.family.lut.multiplexer(layer.n_in) + 1) + memories.pointer_bits)
        walker = level * len(memories.levels) + logic(layer.type.width * layer.values)
        features = Resources(ff=x * layer.n_in * len(memories.levels))
        tables = (table.resources(self.family) for table in self.accessors)
        return sum(tables, walker * self.folding.parallelism + features)
