"""Decision trees, as logic or in memories."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from hls4ml_q.backends.verilog.costs import delay_cost, logic
from hls4ml_q.backends.verilog.parts import Index, Rom, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.circuit.forests import forest_lane, leaf_adder
from hls4ml_q.circuit.lane import Lane
from hls4ml_q.ir.layers import Forest
from hls4ml_q.ir.tree_memories import TreeMemories
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources

_DECIDING = 2  # cycles from a node's word to the next pointer: one selects the feature, and one compares it

# The search prices a larger forest by these factors, since its logic takes seconds to generate.
_MOST_GENERATED_NODES = 1 << 12
_LUTS_PER_FEATURE_BIT, _INDEX_LUTS = 0.15, 1


class UnrolledTreesUnit(RtlUnit[Forest]):
    kinds = ("forest",)
    template = "unrolled_trees"

    @property
    def applies(self) -> bool:
        return self.layer.is_unrolled(self.folding)

    @cached_property
    def lane(self) -> Lane:
        return forest_lane(self.layer, self.fabric, self.input_time)

    @property
    def registers(self) -> int:
        return self.lane.latency

    @property
    def _is_large(self) -> bool:
        return len(self.layer.features) > _MOST_GENERATED_NODES

    @property
    def datapath(self) -> Resources:
        if not self._is_large:
            return self.lane.resources
        layer, leaf_bits = self.layer, self.layer.leaf_type.width * self.layer.values
        per_node = layer.inputs[0].type.width * _LUTS_PER_FEATURE_BIT + leaf_bits / self.family.lut.depth + _INDEX_LUTS
        return Resources(lut=per_node, ff=1) * len(layer.features) + logic(leaf_bits) * layer.roots.size

    @property
    def paths(self) -> dict[str, int]:
        """A lane's registers are placed so that it meets the clock."""
        return {"its arithmetic": self.fabric.period} if self._is_large else super().paths


class WalkedTreesUnit(RtlUnit[Forest]):
    """Times count the cycles from the start of an iteration."""

    kinds = ("forest",)
    template = "walked_trees"

    @property
    def applies(self) -> bool:
        return not self.layer.is_unrolled(self.folding)

    @property
    def memories(self) -> TreeMemories:
        return self.layer.memories(self.folding)

    def _table(self, name: str, words: np.ndarray, codes: IntType) -> Rom:
        """From `[walker, address]`."""
        table = Rom(name, words.T, codes, index=Index(f"{name}_index", len(words), 0), family=self.family)
        cycles = self.read_cycles(table.memory)
        return replace(table, time=cycles, read_cycles=cycles)

    @cached_property
    def level_tables(self) -> list[Rom]:
        return [
            self._table(f"level{number}", each.words, each.type) for number, each in enumerate(self.memories.levels)
        ]

    @cached_property
    def leaf_tables(self) -> list[Rom]:
        """One for each value of a leaf."""
        leaves, codes = self.memories.leaves, self.layer.leaf_type
        return [self._table(f"leaves{value}", leaves[..., value], codes) for value in range(self.layer.values)]

    @property
    def tables(self) -> Sequence[Rom]:
        return [*self.level_tables, *self.leaf_tables]

    @cached_property
    def node_times(self) -> list[int]:
        """At which each level has its node's word."""
        return [end - _DECIDING for end in accumulate(table.time + _DECIDING for table in self.level_tables)]

    @cached_property
    def feature_times(self) -> list[int]:
        """From which each register of the features has a row. It keeps that for as long as the row's turns take."""
        times, turns = [1], self.layer.turns(self.folding)
        for due in self.node_times:
            while times[-1] < due:
                times.append(min(times[-1] + turns, due))
        return times

    @cached_property
    def lane(self) -> Lane:
        memory = self.leaf_tables[0].memory
        ready = self.fabric.delays.block_read if memory.block and self.leaf_tables[0].time == 1 else 0
        return leaf_adder(self.layer.leaf_type, self.folding.simd, self.layer.type.width, self.fabric, ready)

    @property
    def sum_time(self) -> int:
        return self.node_times[-1] + _DECIDING + self.leaf_tables[0].time + self.lane.latency

    @property
    def registers(self) -> int:
        return self.sum_time + 1

    @property
    def datapath(self) -> Resources:
        layer, x, pointer = self.layer, self.layer.inputs[0].type.width, self.memories.pointer_bits
        walker = Resources()
        for level, table in zip(self.memories.levels, self.level_tables):
            walker += Resources(lut=x * (self.family.lut.multiplexer(layer.n_in) + 0.5) + pointer)
            walker += Resources(ff=x + level.bits + pointer) + delay_cost(pointer, table.time + 1, self.family)
        sums = (self.lane.resources + logic(layer.type.width)) * self.lanes.outputs[0]
        features = Resources(ff=x * layer.n_in * len(self.feature_times))
        return walker * self.folding.parallelism + sums + features + logic(2 * levels(layer.turns(self.folding)) + 4)

    @property
    def paths(self) -> dict[str, int]:
        delays, x = self.fabric.delays, self.layer.inputs[0].type.width
        late = any(table.memory.block and table.time == 1 for table in self.level_tables)
        selecting = delays.block_read * late + delays.logic(2 * self.layer.n_in)
        own = {
            "the choice of a feature": selecting,
            "a comparison": delays.adder(x) + delays.logic(1),
            "its accumulator": delays.adder(self.layer.type.width),
        }
        return super().paths | {name: delays.register + time for name, time in own.items()}
