"""A lower bound on a frame's cycles that needs no program, by which the search ranks thousands of arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache

from hls4ml_q.engine.bus import Bus
from hls4ml_q.engine.cycles import UnitPace, periods, port_uses
from hls4ml_q.engine.lanes import Products
from hls4ml_q.engine.layout import Channels, Layout
from hls4ml_q.engine.operations import Network, Operation, Pass, Task, Transfer
from hls4ml_q.engine.overlap import Overlap, Phase, phases, tasks_of
from hls4ml_q.engine.weight_formats import weight_widths
from hls4ml_q.technology.family import Family

_SHOWN_BY_A_MASK = 0.5  # of the keys, at least, as a rule


class RoughCycles:
    def __init__(self, network: Network, products: Products, bus: Bus, family: Family) -> None:
        self._network, self._products, self._bus = network, products, bus
        self._single_port = bool(family.large_ram and family.large_ram.ports < 2)
        self._pace = 1 + (self._single_port and any(each.partner for each in network.operations))
        self._widths = list(weight_widths(network, products))
        # A repeated block is counted once.
        alike: dict[Hashable, Phase] = {}
        self._counts = Counter(alike.setdefault(tuple(map(self._form, tasks_of(p))), p) for p in phases(network))
        self._figures, self._own_cycles = cache(self._figures_of), cache(self._own_cycles_of)

    def _form(self, task: Task) -> Hashable:
        if isinstance(task, Transfer):
            return task.tensor.shape, task.tensor.grain, task.tensor.type.width, task.unit, task.rows, task.repeats
        passes = ((self._network.forms[p], p.rows, p.columns, p.source.width, self._width(p)) for p in task.passes)
        return *passes, *map(self._network.turns, task.passes), bool(task.partner), task.result.width

    def _width(self, each: Pass) -> int:
        bits = 0 if each.matrix else self._products.stored_bits(each.weight_type)
        return min(width for width in self._widths if width >= bits)

    def of(self, layout: Layout, units: Sequence[UnitPace]) -> float:
        total = 0.0
        for (phase, count), cycles in zip(self._counts.items(), self._own_cycles(layout)):
            call = phase.receives[0] if isinstance(phase, Overlap) else phase
            if units and isinstance(call, Transfer) and call.unit is not None and call.enters:
                cycles = max(cycles, call.rows * units[call.unit].interval * isinstance(phase, Overlap))
            total += count * cycles
        return total

    def _own_cycles_of(self, layout: Layout) -> list[float]:
        """Of each phase, if the vector units took no time. What a unit returns needs no turn at the read port."""
        found = []
        for phase in self._counts:
            working = reading = 0.0
            for task in tasks_of(phase):
                if isinstance(task, Operation):
                    for each in task.passes:
                        cycles, reads = self._of_pass(layout, task, each)
                        working, reading = working + cycles, reading + reads
                elif not (isinstance(phase, Overlap) and task.enters):
                    pixels = task.rows if task.repeats else task.tensor.height * task.tensor.width
                    reading += pixels * layout.channels.words(task.tensor)
            found.append(max(working, reading))
        return found

    def _figures_of(self, channels: Channels, task: Operation, each: Pass) -> tuple[int, int, int, int]:
        """The cycles and the reads of a position, and the words of channels and the slices of all groups."""
        groups, reads = channels.groups(task, each), each.taps * self._network.turns(each)
        period = periods(task, reads, groups, self._single_port, self._pace)
        uses = port_uses(task, reads, groups, self._single_port)
        return int(period.sum()), int(uses.sum()), int(groups.words.sum()), int(groups.rows.sum())

    def _of_pass(self, layout: Layout, task: Operation, each: Pass) -> tuple[float, float]:
        """Its cycles, and how many of them take the read port."""
        period, uses, words, rows = self._figures(layout.channels, task, each)
        if layout.slides(task, each):
            uses = round(words * layout.reads(task, each))
            period = max(uses, rows)
        positions, array = each.rows.count * layout.columns(task, each), layout.array
        if each.matrix:
            share = 1 if each.matrix.reach is None else _SHOWN_BY_A_MASK
            return share * period * positions, share * uses * positions + words * array.simd
        beats = words * layout.weight_words(task, each) * self._bus.beats(array.pe * array.simd * self._width(each))
        return max(period * positions, (beats + rows) * self._bus.cycles_per_beat), uses * positions
