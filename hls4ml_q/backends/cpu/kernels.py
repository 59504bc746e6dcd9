"""The emulator's kernels. Layers that differ only in their constants share one, so a deep model compiles quickly."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jinja2
import numpy as np

from hls4ml_q.backends.cpp.literals import literal
from hls4ml_q.backends.cpu.calls import Table, call_of
from hls4ml_q.backends.cpu.natives import NAMES, as_bytes, native_type, value_bytes
from hls4ml_q.backends.cpu.program import Memory, Program, Step
from hls4ml_q.errors import ModelError
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layers import Folding, Recurrent
from hls4ml_q.ir.types import IntType
from hls4ml_q.system.templating import USER_HEADERS, render

_SPECIAL_VALUES = (-1, 0, 1)  # with which arithmetic vanishes, so they earn a kernel of their own
_LARGE_TABLE = 4096  # values, from which it is worth storing them as bytes
_NUMBER = re.compile(r"@(number\d+)@")


class _Config:
    """A layer's config struct, with the values of its constants set apart."""

    def __init__(self, step: Step, frames: int, memory: Memory) -> None:
        self.step, self.call = step, call_of(step, frames)
        self.tables = [_without_repeats(table) for table in self.call.tables]
        layer = self.call.layer
        is_users = f"nnet_{layer.kind}.h" in USER_HEADERS
        self._is_shared = not (is_users or layer.keeps_state or isinstance(layer, Recurrent))
        folding = next(iter(layer.foldings())) if is_users else Folding()
        knobs = [f"static const int {k} = {getattr(folding, k)};\n" for k in map(str.lower, layer.knobs) if is_users]
        context = {"layer": layer, "folding": folding, "frames": frames, "places": memory.places, **self.call.context}
        self.members = "".join(knobs) + self._render(context).rstrip()

    def _render(self, context: dict[str, Any]) -> str:
        templates = [f"{folder}/layers/{self.call.template}.h.j2" for folder in ("cpu", "cpp")]
        try:
            return render(templates, integer_type=native_type, literal=self._number, IntType=IntType, **context)
        except jinja2.TemplateNotFound:
            layer = self.call.layer
            raise ModelError(f"layer {layer.name!r} has no C++ template. Register one for {layer.kind!r}.") from None

    def _number(self, value: int) -> str:
        if value in _SPECIAL_VALUES or not self._is_shared:
            return literal(value)
        self.tables.append(table := Table(f"number{len(self.tables)}", np.array(int(value), object)))
        return f"@{table.name}@"

    @property
    def structure(self) -> Hashable:
        if not self._is_shared:
            return self
        tables = [(table.name, table.formula or (table.values.shape, _special_value(table))) for table in self.tables]
        return self.call.function, *self.call.types.values(), self.members, *tables


def _without_repeats(table: Table) -> Table:
    values = table.values
    if table.is_flat or values.size <= 1 or values.flat[0] != values.flat[-1] or values.min() != values.max():
        return table
    return replace(table, values=values[(slice(1),) * values.ndim])


def _special_value(table: Table) -> int | None:
    value = int(table.values.item()) if table.values.size == 1 else None
    return value if value in _SPECIAL_VALUES else None


@dataclass(frozen=True)
class _Field:
    """A table in constants.bin."""

    number: int  # among its config's tables
    value_bytes: int
    declaration: str


class Kernel:
    """A constant that is the same in all of its layers is a literal."""

    def __init__(self, name: str, configs: Sequence[_Config]) -> None:
        self.name, self.call = name, configs[0].call
        self.sharers = [config.step.layer.name for config in configs[1:]]
        self.fields: list[_Field] = []
        self.accessors: list[str] = []
        numbers = {}
        for number, table in enumerate(configs[0].tables):
            values = None if table.formula else _range([config.tables[number].values for config in configs])
            expression = table.formula or self._expression(number, table, values)
            if number >= len(self.call.tables):
                numbers[table.name] = expression
            elif not table.is_flat:
                used = re.findall(r"\w+", expression)
                parameters = ", ".join(f"int {index}" if index in used else "int" for index in table.indices)
                result = native_type(values) if values else "int"
                self.accessors.append(f"static {result} {table.name}({parameters}) {{ return {expression}; }}")
        self.members = _NUMBER.sub(lambda found: numbers[found[1]], configs[0].members)

    def _expression(self, number: int, table: Table, values: IntType | None) -> str:
        assert values
        if values.low == values.high and not table.is_flat:
            return literal(values.low)
        is_large = table.values.size >= _LARGE_TABLE and not table.is_flat
        count = value_bytes(values, least=1 if is_large else 2)
        axes = {index: size for index, size in zip(table.indices, table.values.shape) if size > 1}
        sizes = [table.values.size] if table.is_flat else axes.values()
        declaration = f"{NAMES[count]} {table.name}{''.join(f'[{size}]' for size in sizes)}"
        self.fields.append(_Field(number, count, declaration))
        return f"stored().{table.name}{''.join(f'[{index}]' for index in axes)}"


def _range(tables: Sequence[np.ndarray]) -> IntType:
    ranges = [IntType.of(values) for values in tables]
    return IntType(min(each.low for each in ranges), max(each.high for each in ranges))


class Kernels:
    def __init__(self, program: Program, memory: Memory) -> None:
        alike = defaultdict(list)
        for step in program.steps:
            if step.role not in ("input", "output"):
                config = _Config(step, program.frames, memory)
                alike[config.structure].append(config)
        names = Names()
        self.all = [Kernel(names.unique(configs[0].step.layer.name), configs) for configs in alike.values()]
        self.of: dict[Step, Kernel] = {}
        self.places: dict[Step, int] = {}  # of each step's constants
        self.constants = bytearray()
        stored: dict[bytes, int] = {}  # equal tables, such as those of each block's softmax, share their cache lines
        for kernel, configs in zip(self.all, alike.values()):
            for config in configs:
                data = b"".join(as_bytes(config.tables[each.number].values, each.value_bytes) for each in kernel.fields)
                if (digest := hashlib.sha256(data).digest()) not in stored:
                    stored[digest] = len(self.constants)
                    self.constants += data
                self.of[config.step], self.places[config.step] = kernel, stored[digest]
