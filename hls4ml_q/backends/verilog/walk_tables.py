"""The table that steers a window or a requantizer along one axis, as `nnet_walk` takes it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.backends.verilog.costs import varying_bits
from hls4ml_q.backends.verilog.parts import Rom, levels
from hls4ml_q.backends.walks import Walk
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources

_JUMPS = ("within", "onward", "back")
_MOST_LISTED_ENTRIES = 64  # a longer table goes into a memory file


@dataclass(frozen=True, eq=False)
class WalkTable:
    name: str
    walk: Walk
    jump_bits: int
    family: Family

    @cached_property
    def tables(self) -> dict[str, Rom]:
        tables = {}
        for field, values in self.walk.tables.items():
            values = values - values.min(axis=(0, 1)) if field == "pick" else values
            bits = self.jump_bits if field in _JUMPS else max(int(values.max()).bit_length(), 1)
            codes, rows = IntType.of_width(bits, False), (f"{self.name}_run", f"{self.name}_turn")
            tables[field] = Rom(f"{self.name}_{field}", values, codes, rows=rows, family=self.family)
        return tables

    @property
    def apart(self) -> list[Rom]:
        """Those that are no part of an entry: constants, and those that also depend on the tap."""
        tables = (table for field, table in self.tables.items() if field != "repeats")
        return [table for table in tables if len(table.values) == 1 or table.values.shape[1] > 1]

    @cached_property
    def fields(self) -> list[Rom]:
        """Of an entry, from its highest bits: the repeats, the controls, and the run's own number."""
        runs = np.arange(self.walk.entries).reshape(-1, 1, 1)
        number = Rom(f"{self.name}_run", runs, IntType(0, len(runs) - 1), family=self.family)
        controls = (table for field, table in self.tables.items() if field != "repeats" and table not in self.apart)
        return [self.tables["repeats"], *controls, number]

    @property
    def widths(self) -> list[int]:
        return [table.values.shape[2] * table.type.width for table in self.fields]

    def entry(self, run: int) -> list[np.ndarray]:
        """The codes of each field."""
        return [table.values[run % len(table.values), 0] for table in self.fields]

    @property
    def is_listed(self) -> bool:
        """Whether the RTL has a line for each entry."""
        return self.walk.entries <= _MOST_LISTED_ENTRIES

    @property
    def places(self) -> list[str]:
        """The steps along the axis that each entry stands for, the first time that it is taken."""
        walk, start, texts = self.walk, 0, []
        lengths = [int(self.entry(run)[0][0]) + 1 for run in range(walk.entries)]
        for run, length in enumerate(lengths):
            texts.append(f"{start}" if length == 1 else f"{start} to {start + length - 1}")
            start += length
            if run == walk.loop_last:
                start += (walk.loops - 1) * sum(lengths[walk.loop_first : run + 1])
        return texts

    @cached_property
    def memory(self) -> Rom:
        """All entries, bit by bit."""
        columns = [
            (table.values[:, 0, :, None] >> np.arange(table.type.width) & 1).reshape(len(table.values), -1)
            for table in reversed(self.fields)
        ]
        bits = np.hstack([np.broadcast_to(each, (self.walk.entries, each.shape[1])) for each in columns])
        rows = (f"{self.name}_next_run",)
        return Rom(f"{self.name}_next_entry", bits, IntType(0, 1), rows=rows, storage="lut", family=self.family)

    @property
    def resources(self) -> Resources:
        """Its tables are so small that most of their bits are constants or copies."""
        walk, repeat_bits = self.walk, self.walk.most_repeats.bit_length()
        counted = repeat_bits + levels(walk.loops) + levels(walk.entries)
        cost = Resources(lut=2 * counted + 3, ff=counted + 2) * bool(counted)
        for field, table in self.tables.items():
            rows = table.values.reshape(-1, table.values.shape[2])
            varying = varying_bits(rows, table.type.width)
            cost += Resources(lut=varying * math.ceil(len(rows) / self.family.lut.depth) * (len(rows) > 2))
            cost += Resources(ff=varying * (field != "repeats" and table not in self.apart))
        return cost
