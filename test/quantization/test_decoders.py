"""A float decoder gets its quantizers where the engine needs them, however its export spells rotary positions."""

import re

import numpy as np
import pytest
from engines import on_engine
from graphs import Graph

from hls4ml_q.config.settings import Settings
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.quantization.designs import Quantized
from hls4ml_q.quantization.engine_allocation import EngineAllocator
from hls4ml_q.quantization.equalization import equalize
from hls4ml_q.quantization.export import as_onnx
from hls4ml_q.quantization.network import Network
from hls4ml_q.quantization.rounding import Scales
from hls4ml_q.quantization.sensitivity import options_of

TOKENS, HEADS, EACH = 8, 2, 4
WIDTH, ANGLES = HEADS * EACH, np.outer(np.arange(TOKENS), [1, 0.3])


def swapped_halves(g, x):
    low, high = g.Split(x, [EACH // 2] * 2, axis=-1, outputs=2)
    angles = np.tile(ANGLES, 2)
    return g.Add(g.Mul(x, np.cos(angles)), g.Mul(g.Concat(g.Neg(high), low, axis=-1), np.sin(angles)))


def swapped_neighbours(g, x):
    even, odd = (g.Unsqueeze(g.Slice(x, [first], [EACH], [-1], [2]), [-1]) for first in (0, 1))
    turned, angles = g.Reshape(g.Concat(g.Neg(odd), even, axis=-1), list(x.shape)), np.repeat(ANGLES, 2, axis=1)
    return g.Add(g.Mul(x, np.cos(angles)), g.Mul(turned, np.sin(angles)))


def four_products(g, x):
    (low, high), cos, sin = g.Split(x, [EACH // 2] * 2, axis=-1, outputs=2), np.cos(ANGLES), np.sin(ANGLES)
    return g.Concat(g.Sub(g.Mul(low, cos), g.Mul(high, sin)), g.Add(g.Mul(high, cos), g.Mul(low, sin)), axis=-1)


def decoder(rotated, blocks):
    """With RMS norms, a gate, and keys and values that the heads share."""
    g = Graph()

    def dense(x, outputs=WIDTH):
        return g.MatMul(x, g.rng.normal(size=(x.shape[-1], outputs)) / x.shape[-1] ** 0.5)

    def norm(x):
        return g.Mul(x, g.Reciprocal(g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5))))

    def heads(x, count):
        return g.Transpose(g.Reshape(dense(x, count * EACH), [1, TOKENS, count, EACH]), perm=[0, 2, 1, 3])

    def shared(x):
        return g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 1, HEADS, TOKENS, EACH]), [1, HEADS, TOKENS, EACH])

    x = dense(g.input(TOKENS, WIDTH))
    for _ in range(blocks):
        y = norm(x)
        keys = g.Transpose(shared(rotated(g, heads(y, 1))), perm=[0, 1, 3, 2])
        scores = g.Mul(g.MatMul(rotated(g, heads(y, HEADS)), keys), EACH**-0.5)
        shares = g.Softmax(g.Add(scores, np.triu(np.full((TOKENS, TOKENS), -np.inf), 1)))
        y = g.Transpose(g.MatMul(shares, shared(heads(y, 1))), perm=[0, 2, 1, 3])
        x = g.Add(x, dense(g.Reshape(y, [1, TOKENS, WIDTH])))
        gate = dense(y := norm(x))
        x = g.Add(x, dense(g.Mul(g.Mul(gate, g.Sigmoid(gate)), dense(y))))
    return g.model(dense(x))


@pytest.mark.parametrize("rotated", [swapped_halves, swapped_neighbours, four_products])
def test_all_products_run_on_the_array_and_the_blocks_share_their_vector_units(rotated, tmp_path):
    source = read_model(model := decoder(rotated, blocks=2))[0]
    inputs = {"x0": np.random.default_rng(0).normal(size=(40, 1, TOKENS, WIDTH)).astype(np.float32)}
    equalize(network := Network(source, Settings({}, source), inputs), inputs)
    assert len(network.activations) == 2 + 2 * 18  # none inside a rotation, and none on the copies of shared heads

    options = options_of(network, Scales.ENGINE, inputs, prunes=False)
    quantized = Quantized(network, EngineAllocator(network, options, inputs, 1e9).plan(Scales.ENGINE, 0.005), inputs)
    assert quantized.distortion < 0.01
    design = on_engine(as_onnx(quantized.graph, model), tmp_path, EnginePixels=1, EnginePE=4, TargetFPS=100)
    kinds = [part["Kind"] for part in design.estimate()["Engine"]["Timeline"]]
    assert (kinds.count("matvec"), kinds.count("matmul"), kinds.count("copy")) == (2 + 2 * 7, 2 * 2, 0)
    calls = [int(count) for count in re.findall(r"which (\d+) calls share", " ".join(design.estimate()["Notes"]))]
    assert sum(calls) == 2 * 5 and min(calls) >= 2  # two norms, two rotations and a softmax in each block
