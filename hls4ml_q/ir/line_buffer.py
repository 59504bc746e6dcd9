"""A window that has all its taps at hand: the latest rows lie in a memory, and their latest columns in registers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.ir.geometry import FILL, Axis, divisors
from hls4ml_q.ir.moves import Chained, Moves, Paced

_WIDEST_WORD = 2  # times the input pixels that a word of outputs uses up


@dataclass(frozen=True, eq=False)
class Sweep:
    """The steps along one axis. A step may shift in `taken` places, and may then emit the taps of `given` outputs.

    Past the end of the input a sliding window goes on shifting without reading, so each tap keeps its register.
    """

    axis: Axis
    taken: int = 1
    given: int = 1

    @classmethod
    def giving(cls, axis: Axis, given: int) -> Sweep | None:
        """With the narrowest input word that keeps up, if the row has one."""
        if given == 1:
            return cls(axis)
        used = given * axis.pace
        taken = next((count for count in divisors(axis.size) if count >= used), axis.size)
        return cls(axis, taken, given) if taken <= _WIDEST_WORD * max(used, 1) else None

    @property
    def words(self) -> int:
        return self.axis.size // self.taken

    @cached_property
    def _shifted(self) -> np.ndarray:
        """How many words each emission comes after."""
        furthest = self.axis.unpadded.reshape(-1, self.given * self.axis.kernel).max(axis=1)
        return np.maximum.accumulate(np.maximum(furthest // self.taken + 1, 0))

    @cached_property
    def emissions(self) -> np.ndarray:
        """The step of each."""
        return np.maximum(np.diff(self._shifted, prepend=0), 1).cumsum() - 1

    @property
    def steps(self) -> int:
        return int(self.emissions[-1] + 1 + max(self.words - self._shifted[-1], 0))

    @cached_property
    def emits(self) -> np.ndarray:
        return np.bincount(self.emissions, minlength=self.steps).astype(bool)

    @cached_property
    def shifts(self) -> np.ndarray:
        shifts = np.ones(self.steps, bool)
        shifts[self.emissions] = np.diff(self._shifted, prepend=0) > 0
        return shifts

    @cached_property
    def reads(self) -> np.ndarray:
        return self.shifts & (self.shifts.cumsum() <= self.words)

    @property
    def ages(self) -> np.ndarray:
        """`[emission, tap of each output]`: how many places were shifted in after the tap's, or FILL."""
        places = self.axis.taps.reshape(len(self._shifted), -1)
        return np.where(places == FILL, FILL, self._shifted[:, None] * self.taken - 1 - places)

    @cached_property
    def span(self) -> int:
        """The places that are at hand."""
        return max(int(self.ages.max()) + 1, self.taken)


@dataclass(frozen=True, eq=False)
class LineBuffer:
    """For each step of the rows it takes every step of the columns. Where both emit, it writes `turns` words."""

    rows: Sweep
    columns: Sweep
    turns: int = 1

    @property
    def pixels_in(self) -> int:
        return self.columns.taken

    @property
    def lines_read(self) -> np.ndarray:
        """`[emission, tap]`: 0 for the row that is arriving, 1 for the latest in the memory, and so on, or FILL."""
        ages = self.rows.ages
        return np.where(ages == FILL, FILL, ages + ~self.rows.shifts[self.rows.emissions, None])

    @cached_property
    def lines(self) -> int:
        """The rows in the memory."""
        return max(int(self.lines_read.max()), 0)

    @property
    def _waits(self) -> int:
        """The iterations that a row takes longer if it emits."""
        return len(self.columns.emissions) * (self.turns - 1)

    @property
    def cycles(self) -> int:
        return self.rows.steps * self.columns.steps + len(self.rows.emissions) * self._waits

    @property
    def moves(self) -> list[Moves]:
        """The reads and the writes."""
        rows, columns = self.rows, self.columns
        origins = _starts(columns.steps + rows.emits * self._waits)
        in_turns = _starts(1 + columns.emits * (self.turns - 1))
        reading = [Moves.of(np.flatnonzero(columns.reads)), Moves.of(in_turns[columns.reads])]
        writing = Chained([Paced(self.turns)], np.zeros_like(columns.emissions), in_turns[columns.emissions])
        return [
            Chained(reading, rows.emits[rows.reads].astype(int), origins[rows.reads]),
            Chained([writing], np.zeros_like(rows.emissions), origins[rows.emissions]),
        ]


def _starts(lengths: np.ndarray) -> np.ndarray:
    return lengths.cumsum() - lengths
