"""Ops with a state: a recurrence, which holds its cell as a small graph, and the past of an endless signal."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.types import IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CellInput(Op):
    """What a cell is given in a step, shaped `(1, units)`."""

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0]


@dataclass(frozen=True)
class Grid:
    """The values of a state that has a quantizer: `scale` times one of `codes`."""

    scale: Fraction
    codes: IntType


@dataclass(frozen=True)
class Bound:
    """The magnitude of a state without a quantizer: `limit` or its initial one, plus `growth` for each step."""

    limit: float
    growth: float = 0


@dataclass(frozen=True, eq=False)
class State:
    previous: Op
    next: Op
    values: Grid | Bound | None  # None if nothing is known of them
    given: bool = False  # it starts from one of the recurrence's inputs, and else from zero


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recurrence(Op):
    """Runs a cell over the steps of each sequence, and gives its `results` as `(sequences, steps, units, results)`.

    Its inputs are a tensor `(sequences, steps, units)` for each of `feeds`, then `(sequences, units)` for each state
    that is given. The cell is a small op graph of its own, so the outer one stays acyclic.
    """

    feeds: tuple[Op, ...]
    states: tuple[State, ...]
    results: tuple[Op, ...]
    continuous: bool = False  # a frame starts from the states in which the one before ended

    @property
    def cell(self) -> list[Op]:
        """Its ops, without the feeds and the previous states."""
        ops = topological([*(state.next for state in self.states), *self.results])
        return [op for op in ops if not isinstance(op, CellInput)]

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        results, cell = np.empty(self.shape), self.cell
        for sequence in range(self.shape[0]):
            given = (x[[sequence]] for x in inputs[len(self.feeds) :])
            values = {s.next: next(given) if s.given else np.zeros(s.previous.shape) for s in self.states}
            for step in range(self.shape[1]):
                values = {state.previous: values[state.next] for state in self.states}
                values |= {feed: x[sequence, [step]] for feed, x in zip(self.feeds, inputs)}
                for op in cell:
                    values[op] = op.evaluate(*(values[source] for source in op.inputs))
                results[sequence, step] = np.stack([values[result][0] for result in self.results], axis=-1)
        return results


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EarlierSamples(Op):
    """Its input, with the end of the frames before it in front, along `axis`. The window that reads it replaces it."""

    axis: int

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.pad(inputs[0], [(new - old, 0) for new, old in zip(self.shape, inputs[0].shape)])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Delays(Op):
    """From `(1, time, ...)` to `(1, time, ..., taps)`: each value and, before it, those of every `dilation`-th earlier
    sample. Those may lie in earlier frames; `evaluate` gives a signal's first frame."""

    dilation: int

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        x, reach = inputs[0][0], (self.shape[-1] - 1) * self.dilation
        signal = np.concatenate([np.zeros((reach, *x.shape[1:])), x])
        return np.stack([signal[first:][: len(x)] for first in range(0, reach + 1, self.dilation)], -1)[None]
