"""Static timing analysis on the delays that nextpnr wrote as SDF, completed for the cells that it does not time.

nextpnr 0.11 has no delays for the iCE40's multipliers, for Gowin's, or for Gowin's LUTs of under four inputs, and
ignores every path through them. It also reports hold violations at Gowin's block RAMs that its own delays rule out.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

Pin = tuple[str, str]  # a cell, and one of its ports

_ENTRY = re.compile(r"\s*\((CELLTYPE|INSTANCE|INTERCONNECT|IOPATH|SETUPHOLD) (.*)\)")
_TRIPLE = re.compile(r"\((-?[\d.]+):-?[\d.]+:(-?[\d.]+)\)")  # the least, the typical and the greatest delay
_CHECKED_PORT = re.compile(r"\(\w+edge (\S+)\)")
_CLOCK_PORT = re.compile(r"[RW]?CLK[ABRW]?|W?CK|CLOCK")
_LUTS = ("LUT1", "LUT2", "LUT3", "LUT4")
_INSIDE = ""  # the port that stands for an untimed cell's logic


@dataclass(frozen=True)
class RegisterPath:
    nanoseconds: float
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Timing:
    longest: RegisterPath  # its time is the shortest clock period, without skew
    shortest: RegisterPath  # its time is the hold slack, with skew


class _Delay(NamedTuple):
    """In picoseconds."""

    least: float
    most: float


class _Check(NamedTuple):
    pin: Pin
    clock: Pin
    setup: float
    hold: float


class _Graph:
    def __init__(self) -> None:
        self.sources: defaultdict[Pin, dict[Pin, _Delay]] = defaultdict(dict)  # of each pin
        self.launches: dict[Pin, tuple[Pin, _Delay]] = {}  # each register's output, and its clock
        self.checks: set[_Check] = set()
        self._types: dict[str, str] = {}
        self._nets: list[tuple[Pin, Pin]] = []
        self._timed: set[str] = set()
        self._slowest_lut = 0.0

    def read(self, sdf: Iterable[str], multipliers: Mapping[str, float]) -> None:
        kind = cell = ""
        for entry in filter(None, map(_ENTRY.match, sdf)):
            keyword, fields = entry[1], entry[2]
            if keyword == "CELLTYPE":
                kind = fields.strip('"')
            elif keyword == "INSTANCE":
                self._types[cell := fields] = kind
            elif keyword == "INTERCONNECT":
                self._add_net(fields)
            elif keyword == "IOPATH" and kind not in multipliers:
                self._add_arc(cell, fields)
            elif keyword == "SETUPHOLD" and kind not in multipliers:
                (port, clock), (setup, hold) = _CHECKED_PORT.findall(fields), _delays(fields)
                self.checks.add(_Check((cell, port), (cell, clock), setup.most, hold.most))
        self._complete({**dict.fromkeys(_LUTS, self._slowest_lut), **multipliers})

    def _add_net(self, fields: str) -> None:
        driver, load = map(_pin, fields.split()[:2])
        self._nets.append((driver, load))
        self.sources[load][driver] = _either_edge(fields)

    def _add_arc(self, cell: str, fields: str) -> None:
        (start, end), delay = fields.split()[:2], _either_edge(fields)
        self._timed.add(cell)
        if self._types[cell] in _LUTS:
            self._slowest_lut = max(self._slowest_lut, delay.most)
        if _CLOCK_PORT.fullmatch(start):
            self.launches[cell, end] = (cell, start), delay
        else:
            self.sources[cell, end][cell, start] = delay

    def _complete(self, by_type: Mapping[str, float]) -> None:
        """Every input of an untimed cell reaches every output."""
        untimed = {cell for cell, kind in self._types.items() if kind in by_type} - self._timed
        for driver, load in self._nets:
            if load[0] in untimed:
                self.sources[load[0], _INSIDE][load] = _Delay(0, 0)
            if driver[0] in untimed:
                self.sources[driver][driver[0], _INSIDE] = _Delay(0, by_type[self._types[driver[0]]])

    def clock_delay(self, clock: Pin) -> float:
        """Of the clock's net, up to this pin."""
        return max((delay.most for delay in self.sources.get(clock, {}).values()), default=0)

    def worst_path(
        self, starts: Mapping[Pin, float], step: Callable[[_Delay], float], end: Callable[[_Check], float]
    ) -> tuple[float, tuple[str, ...]]:
        """The greatest sum of a start, its steps and its end, and the cells on that path."""
        sums, previous = dict(starts), {}
        for pin in TopologicalSorter(self.sources).static_order():
            for source, delay in self.sources.get(pin, {}).items():
                if source in sums and (pin not in sums or sums[source] + step(delay) > sums[pin]):
                    sums[pin], previous[pin] = sums[source] + step(delay), source
        total, last = max((sums[check.pin] + end(check), check.pin) for check in self.checks if check.pin in sums)
        pins = [last]
        while pins[-1] in previous:
            pins.append(previous[pins[-1]])
        cells = [cell.replace("\\", "") for cell, _ in reversed(pins)]
        return total, tuple(cell for cell, before in zip(cells, ["", *cells]) if cell != before)


def _pin(name: str) -> Pin:
    cell, _, port = name.rpartition("/")
    return cell, port


def _delays(fields: str) -> list[_Delay]:
    return [_Delay(float(least), float(most)) for least, most in _TRIPLE.findall(fields)]


def _either_edge(fields: str) -> _Delay:
    rising, falling = _delays(fields)
    return _Delay(min(rising.least, falling.least), max(rising.most, falling.most))


def analyze(sdf: Iterable[str], multipliers: Mapping[str, float]) -> Timing:
    """The paths between the registers of one clock.

    `multipliers` gives picoseconds by type of cell. They have no registers, whatever the SDF says of them.
    """
    graph = _Graph()
    graph.read(sdf, multipliers)
    latest = {pin: delay.most for pin, (_, delay) in graph.launches.items()}
    period, longest = graph.worst_path(latest, lambda delay: delay.most, lambda check: check.setup)
    # With all times negated, the earliest arrival is the greatest.
    earliest = {pin: -graph.clock_delay(clock) - delay.least for pin, (clock, delay) in graph.launches.items()}
    violation, shortest = graph.worst_path(
        earliest, lambda delay: -delay.least, lambda check: graph.clock_delay(check.clock) + check.hold
    )
    return Timing(RegisterPath(period / 1000, longest), RegisterPath(-violation / 1000, shortest))
