"""Small ONNX models in a few lines.

g = Graph()
x = g.quant(g.input(3, 8, 8), bits=4)
model = g.model(g.quant(g.Relu(g.conv(x, 5, (3, 3), pads=[1, 1, 1, 1], name="conv")), bits=2, signed=False))
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import StringStringEntryProto, TensorAnnotation, helper, numpy_helper

from hls4ml_q.ir.source import QONNX_DOMAINS, SourceNode
from hls4ml_q.reference import run_node

QONNX_OPS = ("Quant", "IntQuant", "BipolarQuant", "Trunc", "MultiThreshold", "QuantAvgPool2d", "MaxPoolNHWC")
QONNX_OPS += ("QuantLSTMCell", "FloatQuant")


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    sample: np.ndarray  # its value for one random input, which gives it a shape and suggests scales

    @property
    def shape(self):
        return self.sample.shape

    @property
    def peak(self):
        return float(np.abs(self.sample.astype(float)).max()) or 1.0


def stored(value):
    """Arrays of a small integer type stay so; other whole numbers become int64, and the rest float32."""
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype.kind == "f" else array


def described(tensors):
    kinds = [helper.np_dtype_to_tensor_dtype(stored(x.sample).dtype) for x in tensors]
    return [helper.make_tensor_value_info(x.name, kind, x.shape) for x, kind in zip(tensors, kinds)]


def whole_numbers(rng, dtype, shape):
    """Over the type's whole range; for 64 bits, so that products of two still fit a float64."""
    if np.dtype(dtype) == bool:
        return rng.random(shape) < 0.5
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return rng.integers(*((max(low, -(2**20)), 2**20) if high > 2**32 else (low, high)), shape, dtype, endpoint=True)


class Graph:
    """`g.Relu(x)` adds any op. Operands that are no Tensor become constants; None is an absent input."""

    def __init__(self, seed=0, opset=20, batch=1):
        self.rng, self.opset, self.batch = np.random.default_rng(seed), opset, batch
        self.nodes, self.inputs, self.constants, self.annotations = [], [], [], []

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return partial(self.node, op)

    def input(self, *shape, name=None, datatype=None, dtype=None):
        """`shape` has no batch axis. `datatype` is a qonnx annotation, such as "UINT8"; `dtype` is the tensor's."""
        tensor = Tensor(name or f"x{len(self.inputs)}", self.rng.uniform(-2, 2, (self.batch, *shape)))
        if dtype:
            tensor = Tensor(tensor.name, whole_numbers(self.rng, dtype, tensor.shape))
        self.inputs.append(tensor)
        if datatype:
            entry = StringStringEntryProto(key="finn_datatype", value=datatype)
            self.annotations.append(TensorAnnotation(tensor_name=tensor.name, quant_parameter_tensor_names=[entry]))
        return tensor

    def constant(self, value):
        tensor = Tensor(f"c{len(self.constants)}", stored(value))
        self.constants.append(numpy_helper.from_array(tensor.sample, tensor.name))
        return tensor

    def node(self, op, *operands, name=None, outputs=1, **attributes):
        name = name or f"{op}_{len(self.nodes)}"
        tensors = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in operands]
        reads, writes = [x.name if x else "" for x in tensors], [f"{name}_out{i}" for i in range(outputs)]
        domain = QONNX_DOMAINS[0] if op in QONNX_OPS else ""
        node = SourceNode(name, op, tuple(reads), tuple(writes), attributes, domain)
        samples = run_node(node, [x and x.sample for x in tensors], self.opset)
        self.nodes.append(helper.make_node(op, reads, writes, name, domain=domain, **attributes))
        results = [Tensor(*pair) for pair in zip(writes, samples, strict=True)]
        return results if outputs > 1 else results[0]

    def subgraph(self, start, inputs, outputs):
        """Takes the nodes from number `start` on out of this graph."""
        self.nodes, nodes = self.nodes[:start], self.nodes[start:]
        return helper.make_graph(nodes, "body", described(inputs), described(outputs))

    def control(self, op, operands, samples, **attributes):
        """A node with subgraphs. The caller gives its outputs' samples."""
        name = f"{op}_{len(self.nodes)}"
        results = [Tensor(f"{name}_out{i}", sample) for i, sample in enumerate(samples)]
        self.nodes.append(
            helper.make_node(op, [x.name for x in operands], [y.name for y in results], name, **attributes)
        )
        return results

    def quant(self, x, bits=8, scale=None, zero=0.0, signed=True, narrow=False, mode="ROUND", name=None):
        """Without a `scale`, one that spreads the tensor's sample over the codes."""
        x = x if isinstance(x, Tensor) else self.constant(x)
        scale = x.peak / 2 ** (bits - signed) if scale is None else scale
        parameters = (np.asarray(value, np.float32) for value in (scale, zero, bits))
        return self.Quant(x, *parameters, signed=int(signed), narrow=int(narrow), rounding_mode=mode, name=name)

    def weights(self, *shape, bits=4):
        """Random and quantized, or float with `bits=None`."""
        values = self.rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        return self.quant(values, bits) if bits else self.constant(values)

    def dense(self, x, outputs, bits=4, name=None):
        return self.Gemm(x, self.weights(outputs, x.shape[-1], bits=bits), self.noise(outputs), transB=1, name=name)

    def conv(self, x, outputs, kernel, bits=4, **attributes):
        weights = self.weights(outputs, x.shape[1] // attributes.get("group", 1), *kernel, bits=bits)
        return self.Conv(x, weights, self.noise(outputs), **attributes)

    def batch_norm(self, x, name=None):
        """Some of its gains are negative."""
        gamma, beta, mean = (self.noise(x.shape[1]) for _ in range(3))
        return self.BatchNormalization(x, 4 * gamma, beta, mean, self.rng.uniform(0.5, 2, x.shape[1]), name=name)

    def noise(self, *shape):
        return self.rng.normal(scale=0.3, size=shape)

    def model(self, *outputs):
        graph = helper.make_graph(self.nodes, "test", described(self.inputs), described(outputs), self.constants)
        graph.quantization_annotation.extend(self.annotations)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(QONNX_DOMAINS[0], 1)]
        opsets += [helper.make_opsetid("ai.onnx.ml", 3)] * any(node.domain == "ai.onnx.ml" for node in self.nodes)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
