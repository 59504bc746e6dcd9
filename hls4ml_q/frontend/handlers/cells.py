"""Builds a recurrence from a description of one step."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from hls4ml_q.frontend.registry import Constant, Unsupported
from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.recurrent_ops import Bound, CellInput, Grid, Recurrence, State
from hls4ml_q.ir.steps import Affine


def like(build: Composer, x: Op, values: np.ndarray) -> Op:
    """Constants as a tensor of x's shape, which arrives when x does."""
    np.broadcast_to(values, x.shape)
    return build.elementwise(x, Palette.of(values).map(lambda value: Affine(0, value)))


@dataclass
class Cell:
    """One direction of a recurrent layer. What depends on the inputs alone is computed before the loop."""

    build: Composer
    x: Op  # (sequences, steps, inputs)
    units: int
    reverse: bool = False
    continuous: bool = False
    _feeds: dict[Op, Op] = field(default_factory=dict)  # the tensor behind each
    _initial: dict[Op, Op | None] = field(default_factory=dict)  # for each previous state
    _states: list[State] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.x = self._in_turn(self.x)

    def _in_turn(self, y: Op) -> Op:
        return self.helper("reverse").gather(y, {1: np.arange(y.shape[1])[::-1]}) if self.reverse else y

    def helper(self, role: str) -> Composer:
        return self.build.helper(f"{self.build.role}_{role}".strip("_"))

    def product(self, role: str, x: Op, weights: Constant, bias: np.ndarray | None = None) -> Op:
        if (shape := weights.value.shape) != (self.units, x.shape[-1]):
            wanted = (self.units, x.shape[-1])
            raise Unsupported(f"a gate's weights have the shape {shape}, not {wanted}. Check the input's shape")
        build, fields = self.helper(role), {"weights": weights.value[None], "weight_bits": weights.bits}
        y = build.make(ops.Dense, [x], (*x.shape[:-1], self.units), **fields)
        return y if bias is None else build.elementwise(y, Palette.of(bias).map(lambda value: Affine(1, value)))

    def feed(self, sequence: Op) -> Op:
        """A step of `sequence`, whose steps are in the order in which the cell takes them."""
        self._feeds[step := self.build.helper(f"{sequence.role}_step").make(CellInput, [], (1, self.units))] = sequence
        return step

    def projected(self, gate: str, weights: Constant, bias: np.ndarray) -> Op:
        """A step of the input's part in a gate."""
        return self.feed(self.product(f"{gate}_input", self.x, weights, bias))

    def gate(self, name: str, input_weights: Constant, bias: np.ndarray, state: Op, state_weights: Constant) -> Op:
        terms = self.projected(name, input_weights, bias), self.product(f"{name}_state", state, state_weights)
        return self.helper(f"{name}_sum").binary("add", *terms)

    def state(self, name: str, initial: Op | np.ndarray | None) -> Op:
        """The state as the step before left it. `initial` is `(sequences, units)`."""
        shape, build = (self.x.shape[0], self.units), self.helper(f"initial_{name}")
        if isinstance(initial, Op) and initial.shape != shape:
            raise Unsupported(f"its initial {name} has the shape {initial.shape}, not {shape}. Check the inputs")
        if isinstance(initial, np.ndarray):
            first = build.gather(self.x, {1: np.zeros(1, int), 2: np.zeros(self.units, int)})
            initial = like(build, build.reshape(first, shape), initial) if initial.any() else None
        self._initial[previous := self.helper(name).make(CellInput, [], (1, self.units))] = initial
        return previous

    def update(self, previous: Op, value: Op, values: Grid | Bound | None) -> Op:
        self._states.append(State(previous, value, values, self._initial[previous] is not None))
        return value

    def run(self, *results: Op) -> list[tuple[Op, Op]]:
        """For each result, all its steps `(sequences, steps, units)`, and the last to be computed."""
        initial = [given for state in self._states if (given := self._initial[state.previous])]
        fields = {"feeds": tuple(self._feeds), "states": tuple(self._states), "results": results}
        shape = (*self.x.shape[:2], self.units, len(results))
        y = self.build.make(Recurrence, [*self._feeds.values(), *initial], shape, continuous=self.continuous, **fields)
        parts = [self.helper("steps").gather(y, {3: np.array([number])}) for number in range(len(results))]
        parts = [self.build.reshape(part, shape[:3]) for part in parts]
        last = {1: np.array([shape[1] - 1])}
        return [(self._in_turn(part), self.helper("last").gather(part, last)) for part in parts]
