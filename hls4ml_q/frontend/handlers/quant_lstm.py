"""Brevitas's LSTM, which has a quantizer behind every sum, product and activation."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.frontend.handlers.cells import Cell
from hls4ml_q.frontend.handlers.contraction import operand
from hls4ml_q.frontend.handlers.quantizers import quant
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.recurrent_ops import Grid
from hls4ml_q.ir.source import QONNX_DOMAINS, SourceNode
from hls4ml_q.ir.steps import Affine, Smooth
from hls4ml_q.ir.types import IntType
from hls4ml_q.reference import run_node
from hls4ml_q.reference.recurrent import LSTM_GATES, LSTM_QUANTIZERS, quantizer_attributes

_FIRST_QUANTIZER = 15  # after the input, two states, and three constants for each gate
_OPTIONS = [f"{name}_{option}" for name in LSTM_QUANTIZERS for option in ("signed", "narrow", "rounding_mode")]


class _QuantizedCell:
    def __init__(self, context: NodeContext, cell: Cell) -> None:
        self._context, self._cell = context, cell

    def _quantizer(self, name: str) -> tuple[SourceNode, list[np.ndarray]]:
        """As a Quant node, with its scale, zero point and bit width."""
        node, first = self._context.node, _FIRST_QUANTIZER + 3 * LSTM_QUANTIZERS.index(name)
        inputs, attributes = ("", *node.inputs[first : first + 3]), quantizer_attributes(node, name)
        node = replace(node, op="Quant", inputs=inputs, attributes=attributes, domain=QONNX_DOMAINS[0])
        return node, [self._context.constant(first + place) for place in range(3)]

    def quantized(self, name: str, x: Op, role: str = "") -> Op:
        node, parameters = self._quantizer(name)
        context = NodeContext(node, [x, *map(Constant, parameters)], self._context.opset)
        context.build = self._cell.helper(role or name)
        result = quant(context)
        assert isinstance(result, Op)
        return result

    def constants(self, name: str, values: list[float]) -> list[Fraction]:
        node, parameters = self._quantizer(name)
        if any(np.ptp(parameter) for parameter in parameters) or parameters[1].flat[0] % 1:
            raise Unsupported(
                f"its {name} quantizer needs one scale and one integer zero point. Quantize it per tensor"
            )
        inputs = [np.array(values), *(parameter.flat[0] for parameter in parameters)]
        return [Fraction(value) for value in run_node(node, inputs, self._context.opset, constant=True)[0].tolist()]

    def grid(self, name: str) -> Grid:
        scale = abs(Fraction(self._quantizer(name)[1][0].flat[0].item()))
        ends = [round(end / scale) for end in self.constants(name, [-np.inf, np.inf])]
        return Grid(scale, IntType(min(*ends, 0), max(*ends, 0)))

    def state(self, name: str, position: int) -> Op:
        initial = operand(self._context, position)
        return self._cell.state(name, initial if isinstance(initial, Op) else initial.value)

    def gate(self, name: str, hidden: Op) -> Op:
        number, function = LSTM_GATES.index(name), "tanh" if name == "cell" else "sigmoid"
        weights = [self._weights(first + number) for first in (3, 7)]
        total = self._cell.gate(name, weights[0], self._context.constant(11 + number), hidden, weights[1])
        return self.activated(f"{name}_{function}", self.quantized(f"{name}_acc", total), function)

    def _weights(self, position: int) -> Constant:
        return Constant(self._context.constant(position), getattr(self._context.operand(position), "bits", None))

    def activated(self, name: str, x: Op, function: str) -> Op:
        return self.quantized(name, self._cell.helper(name).elementwise(x, Smooth(function)))

    def product(self, name: str, role: str, a: Op, b: Op) -> Op:
        return self.quantized(name, self._cell.helper(f"{role}_product").binary("mul", a, b), role)


@converts(
    "QuantLSTMCell",
    attributes=f"batch_first reverse_input cifg output_sigmoid_narrow_range {' '.join(_OPTIONS)}",
    traits=Trait.RECURRENT,
)
def quant_lstm(context: NodeContext) -> list[Op]:
    """Brevitas's `QuantLSTM`, exactly. Initial states may be inputs."""
    build, batch_first, units = context.build, context.attribute("batch_first"), context.constant(7).shape[-1]
    if len(context.tensor().shape) != 3:
        raise Unsupported(f"its input has the shape {context.tensor().shape}. It needs time, batch and feature axes")
    x = context.tensor() if batch_first else build.move_axis(context.tensor(), 0, 1)
    cell = Cell(build, x, units, bool(context.attribute("reverse_input")), context.continuous)
    own = _QuantizedCell(context, cell)
    hidden, memory = own.state("hidden", 1), own.state("cell", 2)

    admit = own.gate("input", hidden)
    if context.attribute("cifg"):
        forget = cell.helper("forget").elementwise(admit, Affine(-1, *own.constants("input_sigmoid", [1.0])))
    else:
        forget = own.gate("forget", hidden)
    kept = own.product("cell_state", "kept", forget, memory)
    new = own.product("cell_state", "new", admit, own.gate("cell", hidden))
    value = own.quantized("cell_state", cell.helper("mix").binary("add", kept, new))
    shown = own.product(
        "output", "shown", own.gate("output", hidden), own.activated("hidden_state_tanh", value, "tanh")
    )
    states = [cell.update(hidden, shown, own.grid("output")), cell.update(memory, value, own.grid("cell_state"))]

    results = cell.run(*states)
    y = results[0][0] if batch_first else build.move_axis(results[0][0], 0, 1)
    return [y, *(build.reshape(last, (x.shape[0], units)) for _, last in results)]
