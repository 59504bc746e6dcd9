"""Models whose weights are loaded, and retrained exports of them."""

import numpy as np
from graphs import Graph
from onnx import ModelProto, numpy_helper

_SCALES = {"Quant": [1], "BipolarQuant": [1]}
_TRAINED = {"Quant": [0], "BipolarQuant": [0], "Conv": [2], "Gemm": [2], "BatchNormalization": [1, 2, 3]}


def retrained(model, seed=1):
    """With other weights, biases and gains of either sign, and scales that have moved by up to a factor of three."""
    new, rng = ModelProto.FromString(model.SerializeToString()), np.random.default_rng(seed)
    constants = {tensor.name: tensor for tensor in new.graph.initializer}
    for node in new.graph.node:
        for position, name in enumerate(node.input):
            if name in constants:
                values = numpy_helper.to_array(constants[name])
                if position in _TRAINED.get(node.op_type, ()):
                    values = rng.normal(size=values.shape) * 2 * max(np.abs(values).mean(), 0.1)
                elif position in _SCALES.get(node.op_type, ()):
                    values = values * np.exp(rng.uniform(-1, 1, values.shape))
                else:
                    continue
                constants[name].CopyFrom(numpy_helper.from_array(np.asarray(values, np.float32), name))
    return new


def cnn(bits=4, channels=4):
    """A padded convolution, a pool before its quantizer, a residual block, a depthwise layer and a classifier."""
    g = Graph(5)
    x = g.quant(g.input(2, 6, 4), 6)
    x = g.batch_norm(g.conv(x, channels, (3, 3), bits, pads=[1] * 4, name="first"))
    x = g.quant(g.Relu(g.MaxPool(x, kernel_shape=[2, 1], strides=[2, 1])), 3, signed=False)
    y = g.quant(g.LeakyRelu(g.conv(x, channels, (1, 1), name="inner"), alpha=0.125), 6)
    x = g.quant(g.Add(x, y), 5, name="joined")
    x = g.quant(g.conv(x, channels, (2, 2), group=channels, name="depthwise"), 4)
    return g.model(g.dense(g.Flatten(x), 6, name="last"))


def binary_mlp():
    g = Graph(6)
    x = g.BipolarQuant(g.input(12), 0.5)
    for name, shape in (("first", (12, 10)), ("last", (10, 4))):
        x = g.MatMul(x, g.BipolarQuant(g.rng.normal(size=shape), 0.25), name=name)
        x = g.BipolarQuant(g.batch_norm(x), 1.0) if name == "first" else x
    return g.model(x)
