"""What a window does at each row and column, as conditions on a plain counter wherever a few of those say it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.walks import Walk

_MOST_CASES = 10  # of one function; more would take more logic than a table
_PERIODS = (2, 4)  # at which a counter's low bits tell the place within a stride
_MOST_PERIODIC_STEPS = 1 << 16


class Role(NamedTuple):
    """One of a walk's tables. A kernel gives it the position, and these names stand for the table's other axes."""

    meaning: str
    turn: str | None = None
    lane: str | None = None
    is_boolean: bool = False

    @property
    def indices(self) -> tuple[str, ...]:
        return tuple(name for name in (self.turn, self.lane) if name)

    def without_idle_axes(self, table: np.ndarray) -> np.ndarray:
        return table[:, slice(None) if self.turn else 0, slice(None) if self.lane else 0]


class Function(NamedTuple):
    role: Role
    parameters: str
    cases: list[tuple[str, str]]  # a condition and a result. The last applies where no other does


@dataclass(frozen=True, eq=False)
class Position:
    """`index` is what its counter counts. The tables' names start with `name`."""

    name: str
    index: str
    walk: Walk
    roles: Mapping[str, Role]

    @cached_property
    def _visits(self) -> tuple[np.ndarray, np.ndarray]:
        """The walk's entries in the order of their visits, and the steps of each visit."""
        walk = self.walk
        loop = np.tile(np.arange(walk.loop_first, walk.loop_last + 1), walk.loops)
        entries = np.r_[: walk.loop_first, loop, walk.loop_last + 1 : walk.entries]
        return entries, np.broadcast_to(walk.tables["repeats"].ravel(), walk.entries)[entries] + 1

    @property
    def steps(self) -> int:
        return int(self._visits[1].sum())

    @cached_property
    def functions(self) -> dict[str, Function]:
        """Empty if any needs a table."""
        made = {name: self._function(name, role) for name, role in self.roles.items()}
        return {name: function for name, function in made.items() if function} if all(made.values()) else {}

    @property
    def tables(self) -> list[Accessor]:
        """By the span of positions that behave alike."""
        return [
            Accessor(
                f"{self.name}_{name}",
                role.without_idle_axes(self.walk.tables[name]),
                indices=("span", *role.indices),
                fields=(role.lane,) if role.lane else (),
                meaning=role.meaning,
            )
            for name, role in {**self.roles, "repeats": Role("The positions in this span, less one.")}.items()
        ]

    def _function(self, name: str, role: Role) -> Function | None:
        results = [
            _expression(row, role.indices, role.is_boolean) for row in role.without_idle_axes(self.walk.tables[name])
        ]
        if None in results or not (cases := self._cases(np.broadcast_to(np.array(results), self.walk.entries))):
            return None
        if {result for _, result in cases} == {"true", "false"} and len(cases) == 2:
            cases = [("", _as_condition(cases[0][0], holds=cases[0][1] == "true"))]
        text = " ".join(part for case in cases for part in case)
        parameters = (f"int {index}" if index in text else "int" for index in (self.index, *role.indices))
        return Function(role, ", ".join(parameters), cases)

    def _cases(self, results: np.ndarray) -> list[tuple[str, str]]:
        entries, lengths = self._visits
        options = [_runs(self.index, lengths.cumsum() - 1, results[entries])]
        if len(options[0]) > 3 and self.steps <= _MOST_PERIODIC_STEPS:
            options += [self._periodic(results[entries.repeat(lengths)], period) for period in _PERIODS]
        shortest = min(options, key=len)
        return shortest if len(shortest) <= _MOST_CASES else []

    def _periodic(self, results: np.ndarray, period: int) -> list[tuple[str, str]]:
        cases = []
        for phase in range(period):
            within = f"{self.index} % {period} == {phase}" if phase < period - 1 else ""
            for condition, result in _runs(self.index, np.arange(phase, len(results), period), results[phase::period]):
                cases.append((" && ".join(filter(None, (within, condition))), result))
        return cases


def _runs(index: str, lasts: np.ndarray, results: np.ndarray) -> list[tuple[str, str]]:
    """`results[i]` holds up to the position `lasts[i]`."""
    ends = np.flatnonzero(results[1:] != results[:-1])
    return [*((f"{index} <= {lasts[end]}", str(results[end])) for end in ends), ("", str(results[-1]))]


def _expression(values: np.ndarray, indices: Sequence[str], is_boolean: bool) -> str | None:
    """`values[indices]`, if that is short."""
    if values.min() == values.max():
        value = int(values.flat[0])
        return str(bool(value)).lower() if is_boolean else str(value)
    if (values == values[0]).all():
        return _expression(values[0], indices[1:], is_boolean)
    if values[0].size > 1:
        return None
    index, row = indices[0], values.ravel()
    if not is_boolean and len(steps := set(np.diff(row).tolist())) == 1:
        return _line(index, int(row[0]), steps.pop())
    cases = _runs(index, np.arange(len(row)), row)
    if len(cases) > _MOST_CASES // 2:
        return None
    if is_boolean and len(cases) == 2:
        return _as_condition(cases[0][0], holds=bool(row[0]))
    return "".join(f"{condition} ? {result} : " for condition, result in cases[:-1]) + cases[-1][1]


def _as_condition(comparison: str, holds: bool) -> str:
    return comparison if holds else comparison.replace("<=", ">").replace("==", "!=")


def _line(index: str, first: int, step: int) -> str:
    term = index if abs(step) == 1 else f"{index} * {abs(step)}"
    return f"{first} - {term}" if step < 0 else f"{first} + {term}" if first else term
