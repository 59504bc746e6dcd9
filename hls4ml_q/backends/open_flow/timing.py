"""Static timing analysis on the delays that nextpnr wrote as SDF, completed for the cells that it does not time.

nextpnr 0.11 has no delays for the iCE40's multipliers, for Gowin's, or for Gowin's LUTs of under four inputs, and
ignores every path through them. A design could then pass its analysis and fail on the board.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter

Pin = tuple[str, str]  # a cell, and one of its ports

_ENTRY = re.compile(r"\s*\((CELLTYPE|INSTANCE|INTERCONNECT|IOPATH|SETUPHOLD) (.*)\)")
_SLOWEST = re.compile(r":(-?[\d.]+)\)")  # of each triple of the least, the typical and the greatest delay
_CHECKED_PORT = re.compile(r"\(\w+edge (\S+)\)")
_CLOCK_PORT = re.compile(r"[RW]?CLK[ABRW]?|W?CK|CLOCK")
_LUTS = ("LUT1", "LUT2", "LUT3", "LUT4")
_INSIDE = ""  # the port that stands for an untimed cell's logic


@dataclass(frozen=True)
class LongestPath:
    nanoseconds: float  # from a clock edge, with the setup time at its end
    cells: tuple[str, ...]


class _Graph:
    def __init__(self) -> None:
        self.sources: defaultdict[Pin, dict[Pin, float]] = defaultdict(dict)  # of each pin, with their delays in ps
        self.launches: dict[Pin, float] = {}
        self.setups: dict[Pin, float] = {}
        self.types: dict[str, str] = {}
        self.nets: list[tuple[Pin, Pin]] = []
        self.timed: set[str] = set()
        self.slowest_lut = 0.0

    def add_net(self, fields: str) -> None:
        driver, load = map(_pin, fields.split()[:2])
        self.nets.append((driver, load))
        self.sources[load][driver] = _delay(fields)

    def add_arc(self, cell: str, fields: str) -> None:
        start, end = fields.split()[:2]
        self.timed.add(cell)
        if self.types[cell] in _LUTS:
            self.slowest_lut = max(self.slowest_lut, _delay(fields))
        if _CLOCK_PORT.fullmatch(start):
            self.launches[cell, end] = _delay(fields)
        else:
            self.sources[cell, end][cell, start] = _delay(fields)

    def add_check(self, cell: str, fields: str) -> None:
        pin, setup = (cell, _CHECKED_PORT.findall(fields)[0]), float(_SLOWEST.findall(fields)[0])
        self.setups[pin] = max(setup, self.setups.get(pin, setup))

    def complete(self, untimed: Mapping[str, float]) -> None:
        """Every input of such a cell reaches every output."""
        delays = {
            cell: untimed[kind] for cell, kind in self.types.items() if kind in untimed and cell not in self.timed
        }
        for driver, load in self.nets:
            if load[0] in delays:
                self.sources[load[0], _INSIDE][load] = 0
            if driver[0] in delays:
                self.sources[driver][driver[0], _INSIDE] = delays[driver[0]]


def _pin(name: str) -> Pin:
    cell, _, port = name.rpartition("/")
    return cell, port


def _delay(fields: str) -> float:
    return max(map(float, _SLOWEST.findall(fields)))


def _read(sdf: Iterable[str], mistimed: Collection[str]) -> _Graph:
    graph, kind, cell = _Graph(), "", ""
    for entry in filter(None, map(_ENTRY.match, sdf)):
        keyword, fields = entry[1], entry[2]
        if keyword == "CELLTYPE":
            kind = fields.strip('"')
        elif keyword == "INSTANCE":
            graph.types[cell := fields] = kind
        elif keyword == "INTERCONNECT":
            graph.add_net(fields)
        elif keyword == "IOPATH" and kind not in mistimed:
            graph.add_arc(cell, fields)
        elif keyword == "SETUPHOLD" and kind not in mistimed:
            graph.add_check(cell, fields)
    return graph


def longest_path(sdf: Iterable[str], multipliers: Mapping[str, float]) -> LongestPath:
    """Between the registers of one clock, without skew.

    `multipliers` gives picoseconds by type of cell. They have no registers, whatever the SDF says of them.
    """
    graph = _read(sdf, multipliers)
    graph.complete({**dict.fromkeys(_LUTS, graph.slowest_lut), **multipliers})
    arrivals, previous = dict(graph.launches), {}
    for pin in TopologicalSorter(graph.sources).static_order():
        for source, delay in graph.sources.get(pin, {}).items():
            if source in arrivals and arrivals[source] + delay > arrivals.get(pin, -1):
                arrivals[pin], previous[pin] = arrivals[source] + delay, source
    picoseconds, pin = max((arrivals[pin] + setup, pin) for pin, setup in graph.setups.items() if pin in arrivals)
    pins = [pin]
    while pins[-1] in previous:
        pins.append(previous[pins[-1]])
    return LongestPath(picoseconds / 1000, tuple(dict.fromkeys(cell.replace("\\", "") for cell, _ in reversed(pins))))
