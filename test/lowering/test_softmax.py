"""Softmax is within 2^-8 of the true value for any input type, and never reverses two classes."""

import numpy as np
import pytest
from checks import convert, evaluate, verify_lowered
from graphs import Graph


def logits(classes, bits, scale):
    """Codes at every spread, with near ties, all alike, and one class against the rest."""
    rng, top = np.random.default_rng(classes), 2 ** (bits - 1)
    spreads = np.geomspace(0.5, top, 120)[:, None]
    codes = rng.normal(size=(120, classes)) * spreads + rng.integers(-top, top, (120, 1)) // 2
    leaders = np.eye(1, classes) * np.linspace(0, 16, 80)[:, None] / scale - top // 2
    extremes = rng.choice([-top, top], (8, classes))
    return np.rint(np.concatenate([codes, leaders, extremes])).clip(-top, top - 1) * scale


def assert_softmax(x, y):
    powers = np.exp(x - x.max(1, keepdims=True))
    assert np.abs(y - powers / powers.sum(1, keepdims=True)).max() <= 2**-8
    assert (np.diff(np.take_along_axis(y, np.argsort(x, 1), 1)) >= 0).all()


@pytest.mark.parametrize("classes", [1, 2, 10, 1000])
@pytest.mark.parametrize(("bits", "scale"), [(2, 3.0), (8, 0.0713), (8, 40.0), (16, 1e-6), (32, 2.0**-20), (32, 1e3)])
def test_any_input_type(classes, bits, scale):
    g, scale = Graph(), float(np.float32(scale))
    x = logits(classes, bits, scale)
    assert_softmax(x, evaluate(g.model(g.Softmax(g.quant(g.input(classes), bits, scale))), x))


@pytest.mark.parametrize("classes", [1, 10, 1000])
@pytest.mark.parametrize(("bits", "scale"), [(2, 3.0), (8, 0.0713), (16, 1e-6), (32, 1e3)])
def test_log_softmax(classes, bits, scale):
    g, scale = Graph(), float(np.float32(scale))
    x = logits(classes, bits, scale)
    y = evaluate(g.model(g.LogSoftmax(g.quant(g.input(classes), bits, scale))), x)
    assert np.abs(y - (x - np.logaddexp.reduce(x, axis=1, keepdims=True))).max() <= 2**-8
    assert (np.diff(np.take_along_axis(y, np.argsort(x, 1), 1)) >= 0).all()


def test_many_classes_that_score_alike_verify():
    g = Graph()
    assert verify_lowered(g.model(g.Softmax(g.quant(g.input(3000), 8, 0.001))))


def test_classes_with_scales_and_offsets_of_their_own(tmp_path):
    g, x = Graph(), logits(10, 8, 0.125)
    gains, offsets = (g.noise(10).astype(np.float32) * 3 for _ in range(2))
    model = g.model(g.Softmax(g.Add(g.Mul(g.quant(g.input(10), 8, 0.125), gains), offsets)))
    assert_softmax(x * gains + offsets, convert(model, tmp_path).predict(x))


@pytest.mark.parametrize(("opset", "axis"), [(11, 1), (11, 2), (13, 1), (13, -1)])
def test_axes(opset, axis):
    g = Graph(opset=opset)
    result = verify_lowered(g.model(g.Softmax(g.quant(g.input(3, 2, 4), 6, 0.2), axis=axis)))
    assert result.ok and result.max_error <= 2**-8
