"""The records of a program. Each field is as wide as the model needs, and one that never changes is left out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from hls4ml_q.ir.types import IntType


@dataclass(frozen=True)
class Field:
    name: str
    range: IntType
    start: int

    @property
    def bits(self) -> int:
        return self.range.width if self.range.low < self.range.high else 0


@dataclass(frozen=True, eq=False)
class Format:
    ranges: Mapping[str, IntType]

    @classmethod
    def holding(cls, records: Iterable[Mapping[str, int]]) -> Format:
        """A record may lack a field whose value does not matter."""
        values: dict[str, list[int]] = {}
        for record in records:
            for name, value in record.items():
                values.setdefault(name, []).append(int(value))
        return cls({name: IntType(min(found), max(found)) for name, found in values.items()})

    @cached_property
    def fields(self) -> dict[str, Field]:
        fields, start = {}, 0
        for name, values in self.ranges.items():
            fields[name] = Field(name, values, start)
            start += fields[name].bits
        return fields

    @cached_property
    def bits(self) -> int:
        return sum(field.bits for field in self.fields.values())

    @cached_property
    def _stored(self) -> list[tuple[str, int, int, int]]:
        fields = (each for each in self.fields.values() if each.bits)
        return [(each.name, each.range.low, (1 << each.bits) - 1, each.start) for each in fields]

    def pack(self, record: Mapping[str, int]) -> int:
        return sum((int(record.get(name, default)) & mask) << start for name, default, mask, start in self._stored)

    def is_ever(self, name: str) -> bool:
        """Whether the field is other than 0 in any record."""
        return name in self.ranges and self.ranges[name].magnitude > 0

    def counter_bits(self, name: str) -> int:
        """Of a counter that runs from the field down to -1."""
        return (self.ranges[name] | IntType(-1, 0)).width
