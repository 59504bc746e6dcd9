"""Writes recurrent layers with random 8-bit weights, for emulation.py.

    python benchmarks/recurrent_models.py FOLDER [UNITS ...]

Each has 32 steps of as many features as it has units, and gives its state at every step. `lstm_N` is as Brevitas
exports it, with an 8-bit quantizer behind every sum, product and activation. `gru_N` is ONNX's GRU as PyTorch exports
it, with quantizers on its input and its output. ONNX has no place for one on the state: emulation.py's --state sets it.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hls4ml_q.reference.recurrent import LSTM_QUANTIZERS

STEPS, BITS = 32, 8
QONNX = "qonnx.custom_op.general"


class Network:
    def __init__(self, units: int) -> None:
        self.units, self.random = units, np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, op: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Gives the node's first output."""
        name = f"{op}_{len(self.nodes)}"
        operands = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, operands, [f"{name}_{n}" for n in range(outputs)], name, **attributes))
        return f"{name}_0"

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array.astype("f4") if array.dtype.kind == "f" else array, name))
        return name

    def quantizer(self, largest: float, signed: bool = True) -> list[float]:
        """Its scale, zero point and width. The scale is no power of two, as a trained one is not."""
        return [self.random.uniform(0.9, 1.1) * largest / 2 ** (BITS - signed), 0.0, float(BITS)]

    def quantized(self, x: Any, quantizer: list[float]) -> str:
        return self.add("Quant", x, *quantizer, domain=QONNX, signed=1, narrow=0, rounding_mode="ROUND")

    def weights(self, shape: tuple[int, ...], quantizer: list[float]) -> str:
        return self.quantized(self.random.normal(0, self.units**-0.5, shape), quantizer)

    def weight_quantizer(self) -> list[float]:
        return self.quantizer(3 * self.units**-0.5)

    def model(self, output: str) -> onnx.ModelProto:
        x, y = (helper.make_tensor_value_info(name, 1, [1, STEPS, self.units]) for name in ("x", output))
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(QONNX, 1)]
        graph = helper.make_graph(self.nodes, "recurrent", [x], [y], self.constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def lstm(units: int) -> onnx.ModelProto:
    """As in Brevitas, the input and the state share a quantizer, and so do the two matrices of a gate."""
    net, quantizers, options = Network(units), {}, {"batch_first": 1, "cifg": 0, "reverse_input": 0}
    for name in LSTM_QUANTIZERS:
        signed = "sigmoid" not in name
        quantizers[name] = net.quantizer(4 if "acc" in name else 2 if name == "cell_state" else 1, signed)
        options |= {f"{name}_signed": int(signed), f"{name}_narrow": 0, f"{name}_rounding_mode": "ROUND"}
    gates = [net.weight_quantizer() for _ in range(4)]
    matrices = [net.weights((units, units), gate) for gate in gates * 2]
    biases = [net.random.normal(0, 0.1, units) for _ in gates]
    x, zeros = net.quantized("x", quantizers["output"]), np.zeros((1, units))
    parameters = [value for quantizer in quantizers.values() for value in quantizer]
    inputs = x, zeros, zeros, *matrices, *biases, *parameters
    return net.model(net.add("QuantLSTMCell", *inputs, outputs=3, domain="onnx.brevitas", **options))


def gru(units: int) -> onnx.ModelProto:
    net = Network(units)
    x = net.add("Transpose", net.quantized("x", net.quantizer(1)), perm=[1, 0, 2])
    matrices = [net.weights((1, 3 * units, units), net.weight_quantizer()) for _ in range(2)]
    y = net.add(
        "GRU", x, *matrices, net.random.normal(0, 0.1, (1, 6 * units)), hidden_size=units, linear_before_reset=1
    )
    y = net.add("Transpose", net.add("Squeeze", y, [1]), perm=[1, 0, 2])
    return net.model(net.quantized(y, net.quantizer(1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("units", nargs="*", type=int, default=[64, 128, 256, 512])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for units in arguments.units:
        for make in (lstm, gru):
            onnx.save(make(units), arguments.folder / f"{make.__name__}_{units}.onnx")


if __name__ == "__main__":
    main()
