"""Functions of one code."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from hls4ml_q.backends.verilog.costs import delay_cost
from hls4ml_q.backends.verilog.parts import Index, Rom, levels
from hls4ml_q.backends.verilog.units.base import RtlUnit
from hls4ml_q.backends.verilog.walk_tables import WalkTable
from hls4ml_q.backends.walks import Walk
from hls4ml_q.circuit.elementwise import LookingUp, Rescaling, Thresholding
from hls4ml_q.circuit.lane import Lane, TablePort
from hls4ml_q.circuit.products import suits_dsp
from hls4ml_q.circuit.requantizers import Rounding
from hls4ml_q.ir.layers import Embedding, Lookup, Requantize, Rescale, Thresholds
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.resources import Resources

AnyForm = TypeVar("AnyForm", bound=Requantize, covariant=True)


class RequantizeUnit(RtlUnit[AnyForm]):
    """Its tables are addressed by the pixel's class and the group of channels, or wired to each lane if wired."""

    template = "requantize"
    write_spacing = 1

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
    def steering(self) -> dict[str, WalkTable]:
        axes = {"column": self.layer.column_class, "row": self.layer.row_class} if self.classes > 1 else {}
        return {name: WalkTable(name, Walk.of(kind=classes), 0, self.family) for name, classes in axes.items()}

    @cached_property
    def staged(self) -> bool:
        """Whether the sum of the row's and the column's class needs a cycle before it addresses the tables."""
        if self.classes == 1 or not (self.layer.row_class.any() and self.layer.column_class.any()):
            return False
        delays, memories = self.fabric.delays, (table.memory for table in self.stored.values())
        reading = max(delays.logic(1) if each.block else delays.table(levels(each.depth)) for each in memories)
        return delays.register + delays.adder(levels(self.classes)) + reading > self.fabric.period

    def _by_lane(self, table: np.ndarray) -> np.ndarray:
        """From `[class, entry, channel]` to `[class, group, entry, lane]`, with 1 where nothing changes."""
        layer, (classes, entries, channels) = self.layer, table.shape
        if self.wired and classes > 1:
            pixels = table[(layer.row_class[:, None] + layer.column_class).ravel()]
            spread = np.broadcast_to(pixels, (layer.pixels, entries, layer.channels))
            return spread.swapaxes(0, 1).reshape(1, 1, entries, -1)
        return table.reshape(classes, entries, self.groups if channels > 1 else 1, -1).swapaxes(1, 2)

    def _table(self, name: str, table: np.ndarray, declared: IntType | None, indexed: bool = True) -> Rom:
        """A lane gets the one entry that it asks for if the table is `indexed`, and else all of them."""
        values, rows, codes = self._by_lane(table), ("pixel_class", "group"), declared or IntType.of(table)
        index = Index(f"{name}_index", self.width, 0) if indexed and table.shape[1] > 1 else None
        values = values if index else values.swapaxes(2, 3)
        return Rom(name, values, codes, 0, rows, index, loaded=bool(declared), family=self.family)

    @property
    @abstractmethod
    def stored(self) -> dict[str, Rom]:
        """The tables that its lane may read, before the lane has said when."""

    def _port(self, name: str, **fields: Any) -> TablePort:
        table = self.stored[name]
        memory = table.memory
        wires, address_bits = memory.depth == 1 and not table.loaded, levels(memory.depth) if table.index else 0
        fields |= {"cycles": self.read_cycles(memory), "data_time": self.data_time(memory), "in_luts": not memory.block}
        return TablePort(name, table.type, address_bits=address_bits, wires=wires, **fields)

    @property
    def _ends(self) -> dict[str, Any]:
        x, y = self.layer.inputs[0].type, self.layer.type
        return {"fabric": self.fabric, "ready": 0 if self.staged else self.input_time, "x": x, "y_bits": y.width}

    @property
    @abstractmethod
    def lane(self) -> Lane: ...

    @cached_property
    def tables(self) -> Sequence[Rom]:
        tables = []
        for name, (start, end, offset) in self.lane.tables.items():
            table = self.stored[name]
            codes, index = table.type + IntType(offset, offset), table.index and replace(table.index, time=start)
            values = table.values.astype((codes | table.type).dtype) + offset if offset else table.values
            if count := self.fixed_bits.get(name, (0, 0))[0]:
                values, codes = values >> count, IntType(codes.low >> count, codes.high >> count)
            tables.append(replace(table, values=values, declared=codes, time=end, index=index, read_cycles=end - start))
        return tables

    @property
    def fixed_bits(self) -> dict[str, tuple[int, int]]:
        """By table, the count and the value of the low bits that are not stored."""
        return {}

    @property
    def registers(self) -> int:
        return self.staged + self.lane.latency

    @property
    def _lane_cost(self) -> Resources:
        return self.lane.resources

    @property
    def datapath(self) -> Resources:
        """The tables share the counters, and the registers that delay their addresses."""
        address_bits = max((table.address_bits for table in self.tables), default=0)
        waiting = max((table.time - table.reading for table in self.tables if table.address), default=0)
        control = self.control_cost(levels(self.groups) * bool(address_bits)) + delay_cost(
            address_bits, waiting, self.family
        )
        control += Resources(ff=(address_bits + self.width * self.layer.inputs[0].type.width) * self.staged)
        lanes = replace(self._lane_cost, lut=self.factors.requantizer_lane * self._lane_cost.lut) * self.width
        return sum((each.resources for each in self.steering.values()), lanes + control)


class ThresholdsUnit(RequantizeUnit[Thresholds]):
    kinds = ("thresholds",)

    @cached_property
    def stored(self) -> dict[str, Rom]:
        layer, rising = self.layer, np.sort(self.layer.thresholds, axis=1)
        ordered = np.where(layer.falling, rising[:, ::-1], rising)
        own = {"thresholds": ordered, "falling": layer.falling.astype(np.uint8)}
        return {name: self._table(name, table, layer.declared.get(name), indexed=False) for name, table in own.items()}

    @cached_property
    def lane(self) -> Lane:
        thresholds, falling = self._port("thresholds", count=self.layer.steps), self._port("falling")
        return Thresholding(thresholds=thresholds, falling=falling, lowest=self.layer.type.low, **self._ends).lane

    @property
    def _lane_cost(self) -> Resources:
        if not self._port("thresholds").wires:
            return self.lane.resources
        return self.lane.resources + Resources(
            lut=self.lane.resources_of("compare").lut * (self.factors.fixed_comparison - 1)
        )


class LookupUnit(RequantizeUnit[Lookup]):
    kinds = ("lookup",)

    @property
    def memory_choices(self) -> Sequence[str | None]:
        return (None, "block") if isinstance(self.layer, Embedding) else (None,)

    @property
    def _direct(self) -> bool:
        """The code's own bits are the index, as a table for all of them is no deeper."""
        return self.layer.inputs[0].type.width <= levels(self.layer.values.shape[1])

    @cached_property
    def stored(self) -> dict[str, Rom]:
        layer, x, values = self.layer, self.layer.inputs[0].type, self.layer.values
        if self._direct:
            codes = np.roll(np.arange(1 << x.width) - (x.signed << (x.width - 1)), x.signed << (x.width - 1))
            values = values.take(codes - layer.first, axis=1, mode="clip")
        table = self._table("values", values, layer.declared.get("values"))
        return {"values": replace(table, storage=self.implementation.memory)}

    @cached_property
    def lane(self) -> Lane:
        covered = IntType(self.layer.first, self.layer.first + self.layer.values.shape[1] - 1)
        return LookingUp(values=self._port("values"), covered=None if self._direct else covered, **self._ends).lane


@lru_cache(maxsize=8)  # the search prices one layer at many foldings in a row
def _rounding_of(layer: Rescale) -> tuple[Rounding, list[str]]:
    """With the names of the limits that differ between channels, and that a sum can pass."""
    x, types = layer.inputs[0].type, {name: table.type for name, table in layer.constants.items()}
    if layer.declared:
        total = x * types["multiplier"] + types["bias"]
        least, greatest = np.array([total.low - types["tie"].high], object), np.array([total.high], object)
    else:
        starts = layer.starts[:, 1:].astype(object)
        firsts = np.concatenate([np.full_like(layer.starts[:, :1], x.low, object), starts], axis=1)
        lasts = np.concatenate([starts - 1, np.full_like(layer.starts[:, :1], x.high, object)], axis=1)
        ends = [layer.multiplier * np.clip(codes, x.low, x.high) + layer.bias for codes in (firsts, lasts)]
        least, greatest = np.minimum(*ends) - layer.tie, np.maximum(*ends)
    passed = {"floor": least >> layer.shift < layer.floor, "ceiling": greatest >> layer.shift > layer.ceiling}
    varying = [
        name for name, where in passed.items() if types[name].low < types[name].high and (layer.declared or where.any())
    ]
    sums, limits = IntType(int(least.min()), int(greatest.max())), IntType(types["floor"].low, types["ceiling"].high)
    return Rounding(sums, layer.shift, layer.tie_parity, limits), varying


class RescaleUnit(RequantizeUnit[Rescale]):
    """The last segment repeats up to a power of two."""

    kinds = ("rescale",)

    @property
    def _search_levels(self) -> int:
        return levels(self.layer.segments)

    @property
    def _suits_dsp(self) -> bool:
        factor = self.layer.constants["multiplier"].type
        return not self.layer.only_shifts and suits_dsp(self.family.dsp, self.layer.inputs[0].type, factor)

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        return (None, "lut") if self._suits_dsp else (None,)

    @property
    def fixed_bits(self) -> dict[str, tuple[int, int]]:
        if not (zeros := self.layer.bias_zeros) or "bias" not in self.lane.tables:
            return {}
        first = int(self.stored["bias"].values.flat[0]) + self.lane.tables["bias"].offset
        return {"bias": (zeros, first % (1 << zeros))}

    def _starts(self, level: int) -> Rom:
        """For each result of the levels before, the start that this one probes."""
        probes = (2 * np.arange(1 << level) + 1) << (self._search_levels - 1 - level)
        starts = self.layer.starts.take(probes, axis=1, mode="clip")
        return self._table(f"starts{level}", starts, self.layer.declared.get("starts"))

    def _parameter(self, name: str) -> Rom:
        layer, table, declared = self.layer, self.layer.tables[name], self.layer.declared.get(name)
        if name == "bias":
            rounding, ties = _rounding_of(layer)[0], layer.constants["tie"].type
            table = table.astype(object) + rounding.addend(layer.tie.astype(object))
            if declared or "tie" in layer.declared:
                addends = sorted(map(rounding.addend, (ties.low, ties.high)))
                declared = layer.constants["bias"].type + IntType(*addends)
            table = table.astype((declared or IntType.of(table)).dtype)
        if table.shape[1] > 1:
            table = table.take(np.arange(1 << self._search_levels), axis=1, mode="clip")
        return self._table(name, table, declared)

    @cached_property
    def stored(self) -> dict[str, Rom]:
        parameters = map(self._parameter, ["multiplier", "bias", "tie", *_rounding_of(self.layer)[1]])
        return {table.name: table for table in (*map(self._starts, range(self._search_levels)), *parameters)}

    @cached_property
    def lane(self) -> Lane:
        layer, ports = self.layer, {name: self._port(name) for name in self.stored}
        one_hot = layer.only_shifts and not ports["multiplier"].codes.signed
        return Rescaling(
            starts=tuple(ports[f"starts{level}"] for level in range(self._search_levels)),
            multiplier=self._port("multiplier", used_bits=sum(np.unique(layer.multiplier).tolist()) if one_hot else -1),
            bias=ports["bias"],
            tie=ports["tie"],
            floor=ports.get("floor"),
            ceiling=ports.get("ceiling"),
            rounding=_rounding_of(layer)[0],
            takes_dsps=self._suits_dsp and self.implementation.multiplier != "lut",
            one_hot=one_hot,
            **self._ends,
        ).lane

    @property
    def _lane_cost(self) -> Resources:
        lane = self.lane
        if "multiplier" not in lane.tables or not self._port("multiplier").wires:
            return lane.resources
        saved = lane.resources_of("shift").lut + lane.resources_of("product").lut * (1 - self.factors.fixed_product)
        return lane.resources + Resources(lut=-saved)
