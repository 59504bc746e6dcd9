"""Functions of one code."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from string import digits
from typing import TypeVar

import numpy as np

from hls4ml_q.backends.verilog.costs import adds_in_dsp
from hls4ml_q.backends.verilog.parts import Index, Multiplier, Rom, Runs, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.ir.layers import Lookup, Requantize, Rescale, Thresholds
from hls4ml_q.ir.types import ZERO, IntType
from hls4ml_q.technology.resources import Resources

AnyForm = TypeVar("AnyForm", bound=Requantize, covariant=True)
_SIGNED = IntType(-1, 0)


class RequantizeUnit(RtlUnit[AnyForm]):
    """Its tables are addressed by the pixel's class and the group of channels, or wired to each lane if wired."""

    @property
    def width(self) -> int:
        """Lanes."""
        return self.lanes.outputs[0]

    @property
    def groups(self) -> int:
        return self.layer.channels // self.folding.pe

    @property
    def classes(self) -> int:
        """That it tells apart as it runs."""
        return 1 if self.wired else max(len(table) for table in self.layer.tables.values())

    @cached_property
    def class_runs(self) -> dict[str, Runs]:
        axes = {"row": self.layer.row_class, "column": self.layer.column_class}
        return {name: Runs.of(classes) for name, classes in axes.items()} if self.classes > 1 else {}

    @property
    def class_tables(self) -> list[Rom]:
        number = IntType(0, self.classes - 1)
        return [
            Rom(f"{name}_class", runs.rows, number, 0, (name,), family=self.family)
            for name, runs in self.class_runs.items()
        ]

    def _by_lane(self, table: np.ndarray) -> np.ndarray:
        """From `[class, entry, channel]` to `[class, group, entry, lane]`, with 1 where nothing changes."""
        layer, (classes, entries, channels) = self.layer, table.shape
        if self.wired and classes > 1:
            pixels = table[(layer.row_class[:, None] + layer.column_class).ravel()]
            spread = np.broadcast_to(pixels, (layer.pixels, entries, layer.channels))
            return spread.swapaxes(0, 1).reshape(1, 1, entries, -1)
        return table.reshape(classes, entries, self.groups if channels > 1 else 1, -1).swapaxes(1, 2)

    def _table(self, name: str, table: np.ndarray, time: int, index: Index | None = None) -> Rom:
        """With an `index` a lane gets one entry, and else all of them."""
        values, declared = self._by_lane(table), self.layer.declared.get(name.rstrip(digits))
        values, rows = values if index else values.swapaxes(2, 3), ("pixel_class", "group")
        return Rom(
            name, values, declared or IntType.of(table), time, rows, index, loaded=bool(declared), family=self.family
        )


class ThresholdsUnit(RequantizeUnit[Thresholds]):
    kinds = ("thresholds",)

    @cached_property
    def tables(self) -> Sequence[Rom]:
        own = {"thresholds": self.layer.thresholds, "falling": self.layer.falling.astype(np.uint8)}
        return [*self.class_tables, *(self._table(name, table, self.fetch) for name, table in own.items())]

    @property
    def compared(self) -> IntType:
        return self.layer.inputs[0].type | self.layer.constants["thresholds"].type

    @property
    def compare_cycles(self) -> int:
        return int(levels(self.layer.steps) >= self.adders_per_cycle)

    @property
    def registers(self) -> int:
        return self.fetch + self.compare_cycles + 1

    @property
    def datapath(self) -> Resources:
        x, steps = self.layer.inputs[0].type.width, self.layer.steps
        registers = x * self.fetch + steps * self.compare_cycles + self.layer.type.width
        return Resources(lut=(0.8 * x + 1) * steps, ff=registers) * self.width


class LookupUnit(RequantizeUnit[Lookup]):
    kinds = ("lookup",)

    @property
    def direct(self) -> bool:
        """The code's own bits are the index, as a table for all of them is no deeper."""
        return self.layer.inputs[0].type.width <= levels(self.layer.values.shape[1])

    @property
    def offset(self) -> IntType:
        """Holds a code's distance from the first entry's, and the last index."""
        layer, last = self.layer, IntType(-1, self.layer.values.shape[1] - 1)
        return (layer.inputs[0].type + IntType(-layer.first, -layer.first)) | last

    @cached_property
    def values(self) -> Rom:
        layer, x, values = self.layer, self.layer.inputs[0].type, self.layer.values
        if self.direct:
            codes = np.roll(np.arange(1 << x.width) - (x.signed << (x.width - 1)), x.signed << (x.width - 1))
            values = values.take(codes - layer.first, axis=1, mode="clip")
        return self._table("values", values, self.registers, Index("entry", self.width, self.registers - 1))

    @property
    def tables(self) -> Sequence[Rom]:
        return [*self.class_tables, self.values]

    @property
    def registers(self) -> int:
        return 1 if self.direct else 2

    @property
    def datapath(self) -> Resources:
        index = Resources(lut=self.layer.inputs[0].type.width, ff=self.values.index_bits)
        return index * (0 if self.direct else self.width)


class RescaleUnit(RequantizeUnit[Rescale]):
    """A binary search for the code's segment, a level a cycle, and then the segment's arithmetic.

    The last segment repeats up to a power of two.
    """

    kinds = ("rescale",)

    @property
    def search_levels(self) -> int:
        return levels(self.layer.segments)

    @property
    def fetch(self) -> int:
        return self.search_levels + 1 if self.search_levels else super().fetch

    @cached_property
    def _sums(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest sum of each segment's parameters."""
        layer, x = self.layer, self.layer.inputs[0].type
        if layer.declared:
            multiplier, bias, tie = (layer.constants[name].type for name in ("multiplier", "bias", "tie"))
            total = x * multiplier + bias
            return np.array([total.low - tie.high], object), np.array([total.high], object)
        ends = [layer.multiplier.astype(object) * end + layer.bias for end in (x.low, x.high)]
        return np.minimum(*ends) - layer.tie, np.maximum(*ends)

    @cached_property
    def sum(self) -> IntType:
        return IntType(int(self._sums[0].min()), int(self._sums[1].max())) | IntType(-1 << self.layer.shift, 0)

    @cached_property
    def limits(self) -> dict[str, np.ndarray]:
        """Those that a sum can pass."""
        layer, (least, greatest) = self.layer, self._sums
        passed = {"floor": least >> layer.shift < layer.floor, "ceiling": greatest >> layer.shift > layer.ceiling}
        return {name: layer.tables[name] for name, where in passed.items() if where.any() or name in layer.declared}

    @property
    def limit_bits(self) -> int:
        widths = ((self.layer.constants[name].type | _SIGNED).width for name in self.limits)
        return max([self.sum.width - self.layer.shift, *widths])

    @cached_property
    def multiplier(self) -> Multiplier:
        x, table = self.layer.inputs[0].type, self._parameter("multiplier", self.fetch)
        bits = min((x * table.type).width, self.sum.width)
        shifts = len(np.unique(self.layer.multiplier)) if self.layer.only_shifts and not table.type.signed else 0
        style = "lut" if self.layer.only_shifts else self.implementation.multiplier
        return Multiplier(
            self.family, x, table.type, bits, self.width, table.memory.depth == 1 and not table.loaded, style, shifts
        )

    @property
    def multipliers(self) -> Sequence[Multiplier]:
        return [self.multiplier]

    @property
    def product(self) -> IntType:
        return IntType.of_width(self.multiplier.bits, (self.multiplier.a * self.multiplier.b).signed)

    @property
    def sum_cycles(self) -> int:
        """The sum, the tie and the limits are a carry chain each."""
        return int(1 + self.layer.has_ties + bool(self.limits) > self.adders_per_cycle)

    @property
    def tie_cycles(self) -> int:
        return int(self.layer.has_ties and self.adders_per_cycle == 1)

    def _parameter(self, name: str, time: int) -> Rom:
        index = Index(f"segment{self.search_levels}", self.width, self.search_levels)
        table = self.layer.tables[name]
        if table.shape[1] > 1:
            table = table.take(np.arange(1 << self.search_levels), axis=1, mode="clip")
        return self._table(name, table, time, index)

    def _starts(self, level: int) -> Rom:
        """For each result of the levels before, the start that this one probes."""
        probes = (2 * np.arange(1 << level) + 1) << (self.search_levels - 1 - level)
        starts = self.layer.starts.take(probes, axis=1, mode="clip")
        return self._table(f"starts{level}", starts, level + 1, Index(f"segment{level}", self.width, level))

    @cached_property
    def tables(self) -> Sequence[Rom]:
        added = self.fetch + self.multiplier.registers
        times = {"multiplier": self.fetch, "bias": added, "tie": added + self.sum_cycles}
        times |= dict.fromkeys(self.limits, self.registers - 1)
        parameters = [self._parameter(name, time) for name, time in times.items()]
        return [*self.class_tables, *map(self._starts, range(self.search_levels)), *parameters]

    @property
    def registers(self) -> int:
        return self.fetch + self.multiplier.registers + self.sum_cycles + self.tie_cycles + 1

    @property
    def datapath(self) -> Resources:
        layer, bits = self.layer, self.sum.width
        x, y = layer.inputs[0].type.width, layer.type.width
        varies = {table.name: table.memory.depth > 1 or table.loaded for table in self.tables}
        in_dsp = adds_in_dsp(self.multiplier)
        adder = 0 if in_dsp or layer.constants["bias"].type == ZERO else bits * (1 if varies["bias"] else 0.3)
        tie = layer.shift * (1 if varies["tie"] else 0.2 * layer.has_ties)
        clamp = (1.3 * y + 3) * bool(self.limits)
        fetched = x * min(self.fetch - in_dsp, 3) if self.fetch else 0
        return Resources(lut=0.6 * x * self.search_levels + adder + tie + clamp, ff=fetched + y) * self.width
