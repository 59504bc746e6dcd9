"""ONNX's LSTM, GRU and RNN."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.cells import Cell, like
from hls4ml_q.frontend.handlers.contraction import operand
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.recurrent_ops import Bound
from hls4ml_q.ir.steps import Affine, Chain, Polyline, Round, Smooth

_ATTRIBUTES = "hidden_size direction layout clip activations activation_alpha activation_beta output_sequence"


@dataclass(frozen=True)
class _Activation:
    steps: Chain
    magnitude: float = math.inf  # of its results
    gates: bool = False  # they lie from 0 to 1


# Each one's defaults for alpha and beta, as far as it has them, and how it is made from those.
_ACTIVATIONS: dict[str, tuple[tuple[float, ...], Callable[..., _Activation]]] = {
    "sigmoid": ((), lambda: _Activation((Smooth("sigmoid"),), 1, True)),
    "tanh": ((), lambda: _Activation((Smooth("tanh"),), 1)),
    "softsign": ((), lambda: _Activation((Smooth("softsign"),), 1)),
    "softplus": ((), lambda: _Activation((Smooth("softplus"),))),
    "relu": ((), lambda: _Activation((Polyline.clip(0, None),))),
    "leakyrelu": ((0.01,), lambda a: _Activation((Polyline.leaky(a),))),
    "elu": ((1,), lambda a: _Activation((Smooth("elu", float(a)),))),
    "affine": ((1, 0), lambda a, b: _Activation((Affine(a, b),))),
    "scaledtanh": ((1, 1), lambda a, b: _Activation((Affine(b), Smooth("tanh"), Affine(a)), float(abs(a)))),
    "hardsigmoid": ((0.2, 0.5), lambda a, b: _Activation((Affine(a, b), Polyline.clip(0, 1)), 1, True)),
}


def _activations(context: NodeContext, defaults: list[str]) -> Iterator[_Activation]:
    """Those that have an alpha or a beta take them in turn."""
    names = context.attribute("activations") or defaults
    if len(names) < len(defaults):
        raise Unsupported(f"it names {len(names)} activations, and needs {len(defaults)}. Export the model again")
    given = [iter(context.attribute(f"activation_{name}") or ()) for name in ("alpha", "beta")]
    for name in names:
        if name.lower() not in _ACTIVATIONS:
            raise Unsupported(f"the activation {name!r} cannot be built. Use one of {', '.join(_ACTIVATIONS)}")
        parameters, make = _ACTIVATIONS[name.lower()]
        yield make(*(Fraction(float(np.float32(next(own, default)))) for own, default in zip(given, parameters)))


class _Direction:
    """One direction's cell, with its part of the node's weights and initial states."""

    def __init__(self, context: NodeContext, x: Op, number: int, reverse: bool, gates: int) -> None:
        self.context, self._number, self._gates = context, number, gates
        self.units = context.constant(2).shape[-1]
        if context.attribute("hidden_size", self.units) != self.units:
            raise Unsupported(f"its hidden_size differs from its weights', {self.units}. Export the model again")
        self.cell = Cell(context.build.helper("backward" * number), x, self.units, reverse, context.continuous)
        self._running = self._running_steps()
        self._step_runs = self._running and self.cell.feed(self._running)

    def weights(self, position: int, gate: int) -> Constant:
        values, constant = self.context.constant(position)[self._number], operand(self.context, position)
        assert isinstance(constant, Constant)
        return Constant(values.reshape(self._gates, self.units, -1)[gate], constant.bits)

    def biases(self, gate: int) -> np.ndarray:
        """The input's and the state's."""
        if self.context.optional(3) is None:
            return np.zeros((2, self.units))
        return self.context.constant(3)[self._number].reshape(2, self._gates, self.units)[:, gate].astype(float)

    def peepholes(self, gate: int) -> np.ndarray:
        if self.context.optional(7) is None:
            return np.zeros(self.units)
        return self.context.constant(7)[self._number].reshape(3, self.units)[gate]

    def gate(self, name: str, gate: int, state: Op) -> Op:
        return self.cell.gate(name, self.weights(1, gate), self.biases(gate).sum(0), state, self.weights(2, gate))

    def activated(self, name: str, x: Op, activation: _Activation) -> Op:
        clip = self.context.attribute("clip")
        clipping = [] if clip is None else [Polyline.clip(-Fraction(clip), Fraction(clip))]
        return self.cell.helper(name).elementwise(x, *clipping, *activation.steps)

    def state(self, name: str, position: int) -> Op:
        axis, initial = self.context.attribute("layout", 0), self.context.operand(position)
        if isinstance(initial, Op):
            build = self.cell.helper(f"initial_{name}")
            own = build.gather(initial, {axis: np.array([self._number])})
            return self.cell.state(name, build.reshape(own, (initial.shape[1 - axis], initial.shape[2])))
        return self.cell.state(
            name, None if initial is None else self.context.constant(position).take(self._number, axis)
        )

    def _running_steps(self) -> Op | None:
        """1 in the steps within a sequence's length, and 0 behind it. None if all run to the end."""
        lengths, x, build = self.context.operand(4), self.cell.x, self.cell.helper("running")
        if lengths is None or (isinstance(lengths, Constant) and (lengths.value == x.shape[1]).all()):
            return None
        shape, times = (*x.shape[:2], self.units), np.arange(x.shape[1])[:: -1 if self.cell.reverse else 1, None]
        if isinstance(lengths, Constant):
            carrier = build.broadcast(build.gather(x, {2: np.zeros(1, int)}), shape)
            lengths = like(build, carrier, lengths.value[:, None, None])
        else:
            lengths = build.broadcast(build.reshape(lengths, (lengths.size, 1, 1)), shape)
        return build.elementwise(lengths, Palette.of(times).map(lambda time: Affine(1, -time)), Round("floor", 0, 1))

    def mixed(self, role: str, share: Op, a: Op, b: Op) -> Op:
        """`share * a + (1 - share) * b`, with one product."""
        change = self.cell.helper(f"{role}_change").binary("sub", a, b)
        return self.cell.helper(role).binary("add", b, self.cell.helper(f"{role}_share").binary("mul", share, change))

    def update(self, previous: Op, value: Op, bound: Bound) -> Op:
        if self._step_runs:
            value = self.mixed(f"{previous.role}_held", self._step_runs, value, previous)
        return self.cell.update(previous, value, bound if math.isfinite(bound.limit + bound.growth) else None)

    def run(self, states: list[Op]) -> list[Op]:
        """Y, then the last of each state, all as `(sequences, steps, units)`."""
        results = self.cell.run(*states)
        y = results[0][0]
        if self._running:
            order = np.arange(y.shape[1])[:: -1 if self.cell.reverse else 1]
            y = self.cell.helper("padded").binary("mul", y, self.cell.helper("order").gather(self._running, {1: order}))
        return [y, *(last for _, last in results)]


def _layer(context: NodeContext, gates: int, defaults: list[str], step: Callable[..., list[Op]]) -> list[Op]:
    build, batch_first = context.build, context.option("layout", 0, 1)
    direction = context.option("direction", "forward", "reverse", "bidirectional")
    reversals = [False, True] if direction == "bidirectional" else [direction == "reverse"]
    if len(context.tensor().shape) != 3:
        raise Unsupported(f"its input has the shape {context.tensor().shape}. It needs time, batch and feature axes")
    x = context.tensor() if batch_first else build.move_axis(context.tensor(), 0, 1)
    activations, results = _activations(context, defaults * len(reversals)), []
    for number, reverse in enumerate(reversals):
        own = _Direction(context, x, number, reverse, gates)
        results.append(own.run(step(own, *(next(activations) for _ in defaults))))
    outputs: list[Op] = []
    for parts in zip(*results):  # each becomes (sequences, steps, directions, units)
        y = build.helper("directions").concat([build.reshape(p, (*p.shape[:2], 1, p.shape[2])) for p in parts], 2)
        y = y if batch_first else build.transpose(y, (1, 2, 0, 3))
        outputs.append(build.reshape(y, np.delete(y.shape, batch_first).tolist()) if outputs else y)
    return outputs


def _rnn_step(own: _Direction, f: _Activation) -> list[Op]:
    hidden = own.state("hidden", 5)
    return [own.update(hidden, own.activated("activation", own.gate("gate", 0, hidden), f), Bound(f.magnitude))]


def _gru_step(own: _Direction, f: _Activation, g: _Activation) -> list[Op]:
    cell, hidden = own.cell, own.state("hidden", 5)
    update, reset = (own.activated(name, own.gate(name, gate, hidden), f) for gate, name in enumerate(("z", "r")))
    if own.context.attribute("linear_before_reset"):
        input_bias, state_bias = own.biases(2)
        recalled = cell.product("h_state", hidden, own.weights(2, 2), state_bias)
        terms = cell.projected("h", own.weights(1, 2), input_bias), cell.helper("reset").binary("mul", reset, recalled)
        total = cell.helper("h_sum").binary("add", *terms)
    else:
        total = own.gate("h", 2, cell.helper("reset").binary("mul", reset, hidden))
    value = own.mixed("mix", update, hidden, own.activated("h", total, g))
    return [own.update(hidden, value, Bound(g.magnitude if f.gates else math.inf))]


def _lstm_step(own: _Direction, f: _Activation, g: _Activation, h: _Activation) -> list[Op]:
    cell, context = own.cell, own.context
    hidden, memory = own.state("hidden", 5), own.state("cell", 6)

    def gate(name: str, number: int, seen: Op) -> Op:
        total = own.gate(name, number, hidden)
        if (peepholes := own.peepholes(number)).any():
            build = cell.helper(f"{name}_peephole")
            total = build.binary("add", total, build.elementwise(seen, Palette.of(peepholes).map(Affine)))
        return own.activated(name, total, f)

    admit, candidate = gate("i", 0, memory), own.activated("c", own.gate("c", 3, hidden), g)
    if context.attribute("input_forget"):
        value = own.mixed("mix", admit, candidate, memory)
    else:
        kept = cell.helper("kept").binary("mul", gate("f", 2, memory), memory)
        value = cell.helper("mix").binary("add", kept, cell.helper("new").binary("mul", admit, candidate))
    value = own.update(memory, value, Bound(0, g.magnitude if f.gates else math.inf))
    shown = cell.helper("shown").binary("mul", gate("o", 1, value), cell.helper("h").elementwise(value, *h.steps))
    return [own.update(hidden, shown, Bound(f.magnitude * h.magnitude)), value]


@converts("RNN", attributes=_ATTRIBUTES, axes=axis_rules.recurrence, traits=Trait.RECURRENT, weights=(1, 2))
def rnn(context: NodeContext) -> list[Op]:
    """In both directions. Initial states and `sequence_lens` may be inputs."""
    return _layer(context, 1, ["Tanh"], _rnn_step)


@converts(
    "GRU",
    attributes=f"{_ATTRIBUTES} linear_before_reset",
    axes=axis_rules.recurrence,
    traits=Trait.RECURRENT,
    weights=(1, 2),
)
def gru(context: NodeContext) -> list[Op]:
    """As RNN."""
    return _layer(context, 3, ["Sigmoid", "Tanh"], _gru_step)


@converts(
    "LSTM", attributes=f"{_ATTRIBUTES} input_forget", axes=axis_rules.recurrence, traits=Trait.RECURRENT, weights=(1, 2)
)
def lstm(context: NodeContext) -> list[Op]:
    """As RNN, and with peepholes."""
    return _layer(context, 4, ["Sigmoid", "Tanh", "Tanh"], _lstm_step)
