"""The emulator's shortcuts for requantizers, on both sides of every step, against the layer graph in NumPy."""

import platform

import numpy as np
import pytest
from checks import convert
from graphs import Graph

from hls4ml_q import lowering
from hls4ml_q.backends.cpu import calls, program

CHANNELS = 35  # more than a register, and no multiple of one
X86_SUBSETS = ["-mno-avx512f", "-mno-avx2"] * (platform.machine() == "x86_64")


def requantizers(pixels):
    """Each output is one requantizer of its own input."""
    g = Graph()

    def scaled(datatype, gain, by_channel=False):
        gains = gain * g.rng.uniform(0.5, 1, CHANNELS if by_channel else 1) * g.rng.choice([-1, 1])
        return g.Add(g.Mul(g.input(pixels, CHANNELS, datatype=datatype), gains), g.noise(len(gains)))

    return g.model(
        g.quant(scaled("INT22", 1e-4, by_channel=True), 8, 0.37),
        g.quant(scaled("INT30", 1e-6), 8, 0.41, signed=False),
        g.quant(g.Tanh(scaled("INT30", 2e-8)), 9, 1 / 256),
        g.quant(g.Sigmoid(scaled("INT30", 1e-7, by_channel=True)), 7, 1 / 127, signed=False),
        g.quant(g.Sigmoid(scaled("INT13", 1e-2)), 6, 1 / 63, signed=False),
    )


def around_the_steps(layer, random):
    """Frames of codes that bisection has moved next to a change of their result, and frames of the codes across it."""
    x = layer.inputs[0].type
    low, high = np.sort(random.integers(x.low, x.high + 1, (2, 40, layer.size)), axis=0)
    low[0], high[0] = x.low, x.high
    at_low, at_high = layer.evaluate(low), layer.evaluate(high)
    level = at_low + (at_high - at_low) * random.uniform(0.01, 0.99, low.shape)
    ends = low[:1].copy(), high[:1].copy()
    for _ in range(x.width):
        middle = (low + high) // 2
        is_before = (layer.evaluate(middle) < level) == (at_low < level)
        low, high = np.where(is_before, middle, low), np.where(is_before, high, middle)
    assert (layer.evaluate(low) != layer.evaluate(high)).mean() > 0.3
    # Among random codes, most of these have no neighbour in doubt that would have their block computed exactly.
    sparse = np.where(random.random(low.shape) < 0.01, high, random.integers(x.low, x.high + 1, low.shape))
    return np.concatenate([*ends, low, high, sparse, np.where(sparse == high, low, sparse)])


@pytest.mark.parametrize("frames", [1, 32])
def test_each_shortcut_is_exact_on_both_sides_of_its_steps(frames, tmp_path, monkeypatch):
    monkeypatch.setattr(lowering, "LAYER_PASSES", ())  # each channel keeps steps of its own
    monkeypatch.setattr(program, "frames_at_once", lambda layers: frames)
    model = convert(requantizers(9), tmp_path, {"Model": {"TargetFPS": 1000}}, io_type="io_stream")
    graph, random = model._design.graph, np.random.default_rng(0)
    layers = [output.inputs[0] for output in graph.outputs]
    functions = [calls.call_of(program.Step(layer, "layer"), frames).function for layer in layers]
    by_channel = "steps" if frames > 1 else "segments"
    wanted = ["estimated_rescale", "estimated_rescale", "steps", by_channel, "lookup"]
    assert functions == [f"nnet::cpu::{name}" for name in wanted]

    codes = [around_the_steps(layer, random) for layer in layers]
    inputs = [layer.port.decode(x) for layer, x in zip(graph.inputs, codes)]
    for flags in ["", *X86_SUBSETS]:
        monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", flags)
        model.compile()
        for output, layer, x, y in zip(graph.outputs, layers, codes, model.predict(inputs)):
            np.testing.assert_array_equal(y, output.port.decode(layer.evaluate(x)), f"{layer.name} {flags}")
