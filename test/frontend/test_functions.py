"""Functions without a quantizer behind them, over wide ranges, and outside their domains."""

import numpy as np
import pytest
from checks import assert_exact, evaluate
from graphs import Graph, lowered
from onnx import TensorProto

WIDE = {"Model": {"InputType": "fixed<36,16>"}}
RANDOM = np.random.default_rng(0)
OCTAVES = np.rint(2.0 ** RANDOM.uniform(0, 35, (300, 4))) / 2**20


def applied(function, x, config=WIDE):
    g = Graph()
    return evaluate(g.model(function(g, g.input(4))), x, hls_config=config)


def test_a_logarithm_is_as_close_in_every_octave():
    np.testing.assert_allclose(applied(lambda g, x: g.Log(x), OCTAVES), np.log(OCTAVES), atol=2**-13)


def test_an_exponential_is_close_in_every_octave():
    x = np.rint(RANDOM.uniform(-15, 10, (300, 4)) * 2**20) / 2**20
    found = applied(lambda g, x: g.Exp(g.Min(x, 10.0)), x)
    np.testing.assert_allclose(found, np.exp(x), rtol=2**-14, atol=2**-15)


@pytest.mark.parametrize("op", ["Sin", "Cos"])
def test_a_wave_is_close_in_every_period(op):
    x = OCTAVES * RANDOM.choice([-1, 1], OCTAVES.shape)
    np.testing.assert_allclose(applied(lambda g, x: g.node(op, x), x), getattr(np, op.lower())(x), atol=2**-13)


@pytest.mark.parametrize("exponent", [-7, -4.5, 5.25, 11, [0.5, 1.5, -0.25, 2]])
def test_any_constant_power(exponent):
    x = RANDOM.integers(128, 512, (200, 4)) / 256
    found = applied(
        lambda g, x: g.Pow(g.Clip(x, 0.5, 2.0), np.float32(exponent)), x, {"Model": {"InputType": "ufixed<10,2>"}}
    )
    np.testing.assert_allclose(found, x ** np.array(exponent), rtol=2**-11, atol=2**-13)


def test_log_sum_exp_of_large_values():
    x = np.rint(RANDOM.normal(1000, 3, (100, 4)) * 2**20) / 2**20
    found = applied(lambda g, x: g.ReduceLogSumExp(x, [1]), x)
    np.testing.assert_allclose(found, np.logaddexp.reduce(x, 1, keepdims=True), atol=2**-12)


def test_a_cast_to_float16_rounds_as_numpy_does():
    x = np.concatenate([OCTAVES, -OCTAVES, [[2049, 2051, 1024.5, 0]]])
    found = applied(lambda g, x: g.Cast(g.Cast(x, to=TensorProto.FLOAT16), to=TensorProto.FLOAT), x)
    np.testing.assert_array_equal(found, x.astype(np.float16))


@pytest.mark.parametrize(("op", "outside", "result"), [("Log", -1, -87.3), ("Sqrt", -1, 0), ("Reciprocal", 0, 0)])
def test_a_domain_is_proven_or_warned_of(op, outside, result, caplog):
    config = {"Model": {"InputType": "fixed<16,8>"}}
    applied(lambda g, x: g.node(op, g.Add(g.Abs(x), 0.5)), np.ones((1, 4)), config)
    assert not caplog.messages
    found = applied(lambda g, x: g.node(op, x, name="risky"), np.full((1, 4), outside), config)
    assert "'risky'" in caplog.text and f"gives {result}" in caplog.text
    np.testing.assert_allclose(found, result, atol=0.05)


def test_the_host_takes_the_logarithm_before_an_inputs_quantizer():
    g = Graph()
    model = g.model(g.quant(g.Log(g.Add(g.Abs(g.input(4)), 1.0)), 8, 1 / 16))
    assert [layer.kind for layer in lowered(model)[1].layers] == ["input", "output"]
    assert_exact(model, x=OCTAVES)


def test_a_detection_heads_grid_and_anchors_need_no_tables():
    g = Graph()
    x = g.quant(g.input(20, 20, 2), 8, 0.02)
    grid = np.stack(np.meshgrid(range(20), range(20)), -1).astype(float)
    layers = lowered(g.model(g.Mul(g.Add(g.Sigmoid(x), grid), 16.0)))[1].layers
    assert sum(each.values.size for layer in layers for each in layer.constants.values()) < 3000


def test_elements_of_very_different_scales_survive_a_wide_cast():
    g = Graph()
    model, config = g.model(g.Pow(g.input(3), [4.0, 5.0, 6.0])), {"Model": {"Precision": "fixed<40,16>"}}
    assert evaluate(model, np.array([[1.0, 2.0, -3.0]]), hls_config=config).tolist() == [[1, 32, 729]]
