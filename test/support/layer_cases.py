"""A few models that together hold every kind of hardware layer. test_kernels.py fails until a new kind is in one.

Each case returns a model and its `hls_config`.
"""

import numpy as np
from forests import add_forest
from graphs import Graph, random_foldings
from loaded import cnn
from sequence_cases import quant_lstm, recurrent, state

from hls4ml_q.ir.layers import Layer


def built_in_kinds(base=Layer):
    kinds = set()
    for subclass in base.__subclasses__():
        # The engine stands for other layers, and has no C++.
        if subclass.__module__.startswith("hls4ml_q.") and not subclass.__module__.startswith("hls4ml_q.engine."):
            kinds |= built_in_kinds(subclass) | {vars(subclass).get("kind")}
    return kinds - {None}


def feed_forward(folding_seed=0):
    """Without a seed, it can be fully unrolled."""
    g = Graph()
    x = g.quant(g.input(4, 3, 3), bits=4, scale=0.25)
    low_bits = g.quant(g.batch_norm(g.conv(x, 6, (2, 2), pads=[1, 0, 0, 1], group=2, name="grouped")), bits=2)
    depthwise = g.quant(g.Sigmoid(g.quant(g.conv(x, 4, (2, 2), group=4), bits=5)), bits=6)
    pooled = g.quant(g.AveragePool(x, kernel_shape=[2, 2], pads=[1, 1, 0, 0]), bits=7)
    both = g.Concat(g.MaxPool(low_bits, kernel_shape=[2, 2]), depthwise, axis=1)
    signs = g.Gemm(g.Flatten(g.quant(both, bits=5)), g.BipolarQuant(g.noise(5, 40), 1.0), transB=1, name="bipolar")
    best = g.TopK(g.quant(signs, bits=6), np.array([2]), outputs=2)[1]
    fine = g.quant(g.input(3), bits=32, scale=2.0**-29)
    wide = g.quant(g.dense(fine, 2, bits=32, name="wide"), bits=30)
    wrapped = g.Mul(g.Add(pooled, x), x, name="wrapped")
    model = g.model(best, wide, wrapped, g.Transpose(x, perm=[0, 1, 3, 2]))
    config = random_foldings(model, folding_seed) if folding_seed is not None else {"LayerName": {}}
    config["LayerName"].setdefault("wrapped", {})["Precision"] = {"result": "fixed<6,2,RND_CONV,WRAP>"}
    return model, config


def sequences():
    """A product of two activations, an LSTM that starts from an input, an adder graph, and a line buffer."""
    g = Graph()
    x = g.quant(g.input(4, 2), 5)
    scores = g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]), name="scores")
    lstm = quant_lstm(g, x, [g.Reshape(state(g, x, 2), [1, 2]), np.zeros((1, 2))], units=2, name="lstm")
    image = g.conv(g.Reshape(g.quant(scores, 4), [1, 1, 4, 4]), 2, (3, 3), pads=[1] * 4, name="image")
    layers = {"scores": {"PE": 2, "SIMD": 1}, "image": {"PE": 2, "SIMD": 9, "Strategy": "distributed_arithmetic"}}
    layers["image_window"] = {"SIMD": 9}
    return g.model(image, lstm[0]), {"LayerName": layers}


def streaming():
    """State that outlasts a frame: a causal convolution's earlier samples, and an RNN."""
    g = Graph()
    x = g.quant(g.conv(g.quant(g.input(2, 4), 5), 2, (3,), pads=[2, 0]), 5)
    y = recurrent(g, "RNN", g.Transpose(x, perm=[0, 2, 1]), units=2, activations=["HardSigmoid"])[0]
    return g.model(g.Transpose(g.Squeeze(y, [1]), perm=[1, 2, 0])), {"Model": {"Continuous": True}}


def floats():
    """The type of `hidden` is a guess, so the design has an overflow flag."""
    g = Graph()
    hidden = g.Relu(g.MatMul(g.input(8, name="x"), np.ones((8, 4)) + g.noise(8, 4) / 8), name="hidden")
    return g.model(g.MatMul(hidden, g.noise(4, 2))), {}


def loaded():
    """Weights from DDR, in UltraRAM and in block RAM, all of which the weight image fills."""
    layers = {"first": {"WeightMemory": "external"}, "inner": {"WeightMemory": "ultra"}}
    return cnn(), {"Model": {"ReloadableWeights": True, "TargetFPS": 1e5}, "LayerName": layers}


def embedding():
    """A table in DDR, of which the design reads the rows that it needs."""
    g = Graph()
    rows = g.ArgMax(g.quant(g.input(3, 6), 3), axis=-1, keepdims=0)
    words = g.Gather(g.weights(6, 5), rows, name="words")
    return g.model(words), {"LayerName": {"words": {"WeightMemory": "external"}}}


def indices():
    """A gather and a scatter at indices that the model computes."""
    g = Graph()
    table, places = g.quant(g.input(3, 2), 4), g.ArgMax(g.quant(g.input(4, 2, 3), 3), axis=-1, keepdims=0)
    gathered = g.GatherElements(table, places, axis=1)
    return g.model(g.ScatterElements(table, places, gathered, axis=1, reduction="add")), {}


def boxes():
    """Non-maximum suppression of two classes, two boxes at a time."""
    g = Graph()
    corners, scores = g.quant(g.input(6, 4), 4), g.quant(g.input(2, 6), 3)
    return g.model(g.NonMaxSuppression(corners, scores, [3], [0.1], [0.0], name="nms")), {
        "LayerName": {"nms": {"SIMD": 2}}
    }


def padded_rows():
    """Three pixels at once, in rows of five."""
    g = Graph()
    x = g.quant(g.input(1, 2, 5), 3)
    y = g.quant(g.conv(x, 1, (2, 2), pads=[1, 0, 0, 1], name="conv"), 3, name="act")
    return g.model(y), {"LayerName": {name: {"Pixels": 3} for name in ("conv", "conv_window")}}


def trees():
    """A forest that is walked through memories, on ranks, and one that is unrolled."""
    g = Graph()
    values = g.rng.normal(size=(4, 3))
    walked = add_forest(g, g.input(3), "walked", values, targets=2, vectors=True)
    unrolled = add_forest(g, g.quant(g.input(3), 9), "unrolled", values, trees=2)
    return g.model(walked, unrolled), {"LayerName": {"walked": {"SIMD": 2}, "unrolled": {"SIMD": 2}}}


CASES = {
    case.__name__: case
    for case in (feed_forward, trees, sequences, streaming, floats, loaded, embedding, padded_rows, indices, boxes)
}
