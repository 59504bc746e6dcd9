"""A cell that is reused over the steps of a sequence."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.layers.matvec import MatVec
from hls4ml_q.ir.types import IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CellInput(Layer):
    """A step of one of a recurrent layer's inputs, or a state as the step before left it."""

    kind = "cell_input"
    range: IntType

    @property
    def type(self) -> IntType:
        return self.range

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        return codes[0]


@dataclass(frozen=True, eq=False)
class State:
    previous: Layer
    next: Layer  # its range lies within that of `previous`
    given: bool  # it starts from one of the layer's inputs, and else from code zero


@dataclass(frozen=True, order=True)
class PacedFolding(Folding):
    """With the cycles for which a cell waits for its own results, which only a backend knows."""

    pause: int = 0


@dataclass(frozen=True, eq=False)
class Sweep:
    """A run through a cell's units, PE at a time. A matrix needs its whole vector, so a sweep before must make that."""

    layers: list[Layer]  # in order, with the feeds that it reads
    vectors: list[Layer]  # stored tensors that its matrices read, SIMD codes at a time
    operands: list[Layer]  # stored tensors that its other layers read
    stores: dict[Layer, Layer]  # for each stored tensor that it writes, the layer that gives it


def _sweep(layers: list[Layer], results: list[Layer], stores: dict[Layer, Layer]) -> Sweep:
    vectors = [layer.inputs[0] for layer in layers if isinstance(layer, MatVec)]
    read = [source for layer in layers if not isinstance(layer, MatVec) for source in layer.inputs]
    operands = [source for source in dict.fromkeys([*read, *results]) if source not in layers]
    return Sweep(layers, list(dict.fromkeys(vectors)), operands, stores)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Recurrent(Layer):
    """Runs a cell, a graph of ordinary layers, once for each step. It gives `(sequences, steps, units, results)`.

    Its inputs are a sequence for each of `feeds`, then the initial states that are given. PE is the cell's units at
    once, and SIMD the states that its matrices take at once.
    """

    kind = "recurrent"
    knobs = ("PE", "SIMD")
    can_be_wired = False
    feeds: tuple[Layer, ...]
    states: tuple[State, ...]
    results: tuple[Layer, ...]
    continuous: bool = False  # a frame starts from the states in which the one before ended

    @property
    def keeps_state(self) -> bool:
        return self.continuous

    @property
    def sequences(self) -> int:
        return self.shape[0]

    @property
    def steps(self) -> int:
        return self.shape[1]

    @property
    def units(self) -> int:
        return self.shape[2]

    @cached_property
    def type(self) -> IntType:
        return reduce(operator.or_, (result.type for result in self.results))

    @cached_property
    def given(self) -> dict[Layer, int]:
        """For each state that starts from an input, that input's number."""
        states = (state.previous for state in self.states if state.given)
        return {state: number for number, state in enumerate(states, len(self.feeds))}

    @cached_property
    def cell(self) -> list[Layer]:
        """Its layers in order, without its inputs."""
        layers = topological([*self.results, *(state.next for state in self.states)])
        return [layer for layer in layers if not isinstance(layer, CellInput)]

    @cached_property
    def sweeps(self) -> list[Sweep]:
        """Each layer is in the last that it can be in, so that little is stored and states change only at the end."""
        before_end = self._sweeps_before_the_end()
        ends = {state.previous: state.next for state in self.states}
        sweeps: list[Sweep] = []
        for number in range(max(before_end.values()) + 1):
            layers = [layer for layer, own in before_end.items() if own == number]
            if number == 0:
                sweep = _sweep(layers, [*self.results, *ends.values()], stores=ends)
            else:
                read_later = (x for later in sweeps for x in (*later.vectors, *later.operands))
                sweep = _sweep(layers, [], stores={x: x for x in read_later if x in layers})
            sweeps.insert(0, sweep)
        return sweeps

    def _sweeps_before_the_end(self) -> dict[Layer, int]:
        """A matrix needs its whole vector, so that is computed a sweep earlier."""
        previous = [state.previous for state in self.states]
        before_end = dict.fromkeys([*self.feeds, *self.cell], 0)
        for layer in reversed(self.cell):
            earliest = before_end[layer] + 1 if isinstance(layer, MatVec) else before_end[layer]
            for source in layer.inputs:
                if source not in previous:
                    before_end[source] = max(before_end[source], earliest)
        return before_end

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        steps = len(codes[0]) * self.steps if self.continuous else self.steps
        sequences = {feed: x.reshape(-1, steps, self.units) for feed, x in zip(self.feeds, codes)}
        zeros, results = np.zeros((codes[0].size // (steps * self.units), self.units), np.int64), []
        states = {state.previous: zeros for state in self.states}
        states |= {state: codes[number].reshape(zeros.shape) for state, number in self.given.items()}
        for step in range(steps):
            values = states | {feed: x[:, step] for feed, x in sequences.items()}
            for layer in self.cell:
                values[layer] = layer.evaluate(*(values[source] for source in layer.inputs))
            states = {state.previous: values[state.next] for state in self.states}
            results.append(np.stack([values[result] for result in self.results], axis=-1))
        return np.stack(results, axis=1).reshape(-1, self.size)

    def foldings(self) -> Iterable[Folding]:
        return [Folding(pe, simd) for pe in divisors(self.units) for simd in divisors(self.units)]

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((folding.pe,) * len(self.inputs), (folding.pe * len(self.results),))

    def _durations(self, folding: Folding) -> tuple[int, int]:
        """The cycles in which a sequence's initial states arrive, and those of a sweep."""
        groups, pause = self.units // folding.pe, folding.pause if isinstance(folding, PacedFolding) else 0
        return groups * bool(self.given), groups * (self.units // folding.simd) + pause

    def cycles(self, folding: Folding) -> int:
        loading, sweep = self._durations(folding)
        return self.sequences * (loading + self.steps * len(self.sweeps) * sweep)

    def timing(self, folding: Folding) -> Timing:
        (loading, sweep), words = self._durations(folding), self.units // folding.simd
        starts = np.arange(self.sequences)[:, None, None] * (self.cycles(folding) // self.sequences)
        steps = starts + loading + np.arange(self.steps)[:, None] * len(self.sweeps) * sweep
        groups = (steps + np.arange(1, self.units // folding.pe + 1) * words - 1).ravel()
        offsets = {layer: number * sweep for number, own in enumerate(self.sweeps) for layer in own.layers}
        initial = [(starts + np.arange(loading)).ravel()] * len(self.given)
        reads = (*(groups + offsets[feed] for feed in self.feeds), *initial)
        return Timing(reads, (groups + (len(self.sweeps) - 1) * sweep,))

    def multipliers(self, folding: Folding) -> int:
        return folding.pe * folding.simd * sum(isinstance(layer, MatVec) for layer in self.cell)

    def unrolled(self, folding: Folding) -> int:
        return self.multipliers(folding) + folding.pe * len(self.cell)

    @property
    def operations(self) -> int:
        return self.sequences * self.steps * sum(layer.operations for layer in self.cell)
