"""Unrolled decision trees: shared comparators, each tree's leaf as a short index, and tables of the leaves' sums."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word
from hls4ml_q.circuit.comparators import Function, reaches
from hls4ml_q.circuit.lane import Lane, LaneBuilder
from hls4ml_q.circuit.netlist import Circuit, Fabric
from hls4ml_q.circuit.values import Value, aligned, low_bits
from hls4ml_q.ir.layers import Forest
from hls4ml_q.ir.types import IntType


@dataclass(frozen=True, eq=False)
class _Leaves:
    index: Word
    values: np.ndarray  # [index, value]

    def __add__(self, other: _Leaves) -> _Leaves:
        sums = other.values[:, None] + self.values
        return _Leaves(self.index + other.index, sums.reshape(-1, sums.shape[-1]))


def sums(circuit: Circuit, layer: Forest, x: Sequence[Value]) -> list[Value]:
    """For one row of features."""
    tests, results = _tests(circuit, layer, x), []
    for roots in layer.roots.tolist():
        tables = _merged(
            [_Tree(circuit, layer, tests, root).leaves() for root in roots], circuit.fabric.family.lut.inputs
        )
        for value in range(layer.values):
            results.append(Value.sum(_looked_up(circuit, each.index, each.values[:, value]) for each in tables))
    return results


@lru_cache(maxsize=4)  # the planner and the writer both ask
def forest_lane(layer: Forest, fabric: Fabric, ready: int) -> Lane:
    """One row, from the port `x` to the port `y`."""
    circuit = LaneBuilder(fabric, ready)
    x = circuit.port("x", layer.inputs[0].type, layer.n_in)
    circuit.owner = "trees"
    results = sums(circuit, layer, x)
    circuit.owner = "sum"
    return circuit.finish("trees", y=[low_bits(circuit, value, layer.type.width) for value in results])


@cache
def leaf_adder(leaves: IntType, count: int, width: int, fabric: Fabric, ready: int) -> Lane:
    circuit = LaneBuilder(fabric, ready)
    x = circuit.port("x", leaves, count)
    circuit.owner = "sum"
    return circuit.finish("adder", y=[low_bits(circuit, Value.sum(x), width)])


def _tests(circuit: Circuit, layer: Forest, x: Sequence[Value]) -> dict[int, Bit]:
    """By node: whether the row takes its second link."""
    nodes_of, tests = defaultdict(list), {}
    for node in np.flatnonzero(layer.levels >= 0).tolist():
        nodes_of[int(layer.features[node])].append(node)
    for feature, nodes in nodes_of.items():
        (word,), base, step = aligned(circuit, [x[feature]])
        *least, present = (-((base - code) // step) for code in (*layer.thresholds[nodes].tolist(), 1))
        can_be_missing = layer.missing_high[nodes].any()
        reached = reaches(circuit, word, [*least, present] if can_be_missing else least)
        for node, constant in zip(nodes, least):
            test = Function.of(reached[constant])
            if layer.missing_high[node]:
                test = Function.choice(reached[present], Function.of(HIGH), test)
            tests[node] = test.built(circuit)
    return tests


class _Tree:
    def __init__(self, circuit: Circuit, layer: Forest, tests: dict[int, Bit], root: int) -> None:
        self._circuit, self._layer, self._tests, self._root = circuit, layer, tests, root
        self._children = {node: layer.children[node].tolist() for node in layer.nodes_under(root)}

    def leaves(self) -> _Leaves:
        """In a full tree the index is the way itself, whose first steps take next to no logic."""
        leaves = self._leaves_in_order()
        bits, ends = (len(leaves) - 1).bit_length(), [self._root]
        for _ in range(bits):
            ends = [link for end in ends for link in self._children.get(end, (end, end))]
        if max(ends) < 0:
            index = [self._step(self._root, depth) for depth in reversed(range(bits))]
        else:
            numbers = {leaf: number for number, leaf in enumerate(leaves)}
            index = [self._of_leaf(lambda leaf, at=place: numbers[leaf] >> at & 1) for place in range(bits)]  # type: ignore[misc]
            ends = leaves + leaves[-1:] * (2**bits - len(leaves))
        return _Leaves(tuple(bit.built(self._circuit) for bit in index), self._layer.leaves[~np.array(ends)])

    def _leaves_in_order(self) -> list[int]:
        """From left to right, so that a subtree's share their high bits."""
        seen: dict[int, None] = {}
        waiting = [self._root]
        while waiting:
            if (link := waiting.pop()) not in seen:
                seen[link] = None
                waiting += self._children.get(link, [])[::-1]
        return [link for link in seen if link < 0]

    def _step(self, link: int, depth: int) -> Function:
        """The result of the test that comes so many steps after this link."""
        if link < 0:
            return Function.of(LOW)
        if depth == 0:
            return Function.of(self._tests[link])
        return self._choice(link, *(self._step(child, depth - 1) for child in self._children[link]))

    def _of_leaf(self, bit_of: Callable[[int], Bit]) -> Function:
        made: dict[int, Function] = {}
        for node, children in self._children.items():
            made[node] = self._choice(node, *(made[c] if c >= 0 else Function.of(bit_of(c)) for c in children))
        return made[self._root]

    def _choice(self, node: int, *ways: Function) -> Function:
        """It builds the larger way, and then the other, until the rest fits one LUT."""
        select, kept = self._tests[node], list(ways)
        for way in sorted((0, 1), key=lambda way: -len(kept[way].inputs)):
            if len(Function.inputs_of_choice(select, *kept)) > self._circuit.fabric.family.lut.inputs:
                kept[way] = Function.of(kept[way].built(self._circuit))
        return Function.choice(select, *kept)


def _merged(trees: list[_Leaves], inputs: int) -> list[_Leaves]:
    """Trees whose indices fit one LUT together share a table, which saves their adders."""
    tables: list[_Leaves] = []
    for tree in sorted(trees, key=lambda each: -len(each.index)):
        place = next((at for at, each in enumerate(tables) if len(each.index) + len(tree.index) <= inputs), None)
        if place is None:
            tables.append(tree)
        else:
            tables[place] += tree
    return tables


def _looked_up(circuit: Circuit, index: Word, entries: np.ndarray) -> Value:
    codes = IntType.of(entries)
    word = circuit.table(index, (entries - codes.low).tolist(), (codes.high - codes.low).bit_length())
    return Value.above(codes.low, word, codes)
