"""Functions without a quantizer behind them, over wide ranges, and outside their domains."""

import numpy as np
import pytest
from checks import assert_exact, evaluate
from float_models import predicted
from graphs import Graph, lowered
from onnx import TensorProto

from hls4ml_q.errors import DataError, RangeError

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


@pytest.mark.parametrize(
    ("op", "outside", "fault"),
    [
        ("Log", -1, "a negative"),
        ("Log", 0, "of zero"),
        ("Sqrt", -1, "a negative"),
        ("Reciprocal", 0, "by zero"),
        ("Acos", 1.5, "outside -1 to 1"),
    ],
)
def test_a_domain_is_proven_or_checked(op, outside, fault):
    config, g = {"Model": {"InputType": "fixed<16,8>"}}, Graph()
    assert not lowered(g.model(g.node(op, g.Clip(g.input(4), 0.5, 1.0))), config)[1].checks
    g = Graph()
    risky = g.model(g.node(op, g.input(4), name="risky"))
    assert np.isfinite(predicted(risky, [np.ones((1, 4))], config)).all()
    with pytest.raises(RangeError, match=f"'risky' fails: .*{fault}"):
        predicted(risky, [np.array([[1, 1, outside, 1]])], config)


def test_a_logarithm_on_the_host_is_checked_too():
    g = Graph()
    model = g.model(g.quant(g.Log(g.input(2)), 8, 1 / 16))
    assert predicted(model, [np.array([[0.0, 1]])]).tolist() == [[-8, 0]]
    with pytest.raises(DataError, match="only values that have a logarithm"):
        predicted(model, [np.array([[-1.0, 1]])])


def test_an_integer_division_by_zero_is_an_error():
    g = Graph()
    a, b = g.input(2, dtype=np.int8), g.input(2, dtype=np.int8)
    b.sample[...] = 1
    model = g.model(g.Div(a, b))
    assert predicted(model, [np.array([[7, -7]]), np.array([[2, 2]])]).tolist() == [[3, -3]]
    with pytest.raises(RangeError, match="divides by zero"):
        predicted(model, [np.array([[7, -7]]), np.array([[2, 0]])])


def test_a_value_beyond_float16_is_an_error():
    g = Graph()
    model = g.model(g.Cast(g.Cast(g.Mul(g.input(1), 1024.0), to=TensorProto.FLOAT16), to=TensorProto.FLOAT))
    assert predicted(model, [np.array([[63.98]])], WIDE).item() == 65504
    with pytest.raises(RangeError, match="do not fit float16"):
        predicted(model, [np.array([[64.0]])], WIDE)


CHAINED = {
    "log_softplus": (lambda g, x: g.Log(g.Softplus(x)), lambda x: np.log(np.logaddexp(0, x))),
    "log_sigmoid": (lambda g, x: g.Log(g.Sigmoid(x)), lambda x: -np.logaddexp(0, -x)),
    "softplus": (lambda g, x: g.Log(g.Add(g.Exp(x), 1.0)), lambda x: np.logaddexp(0, x)),
    "sigmoid": (lambda g, x: g.Reciprocal(g.Add(g.Exp(g.Neg(x)), 1.0)), lambda x: 1 / (1 + np.exp(-x))),
    "log_exp": (lambda g, x: g.Log(g.Exp(x)), lambda x: x),
    "gumbel": (lambda g, x: g.Tanh(g.Exp(x)), lambda x: np.tanh(np.exp(x))),
    "log_softmax": (lambda g, x: g.Log(g.Softmax(x)), lambda x: x - np.logaddexp.reduce(x, 1, keepdims=True)),
    "log_sum_exp": (
        lambda g, x: g.Log(g.ReduceSum(g.Exp(x), [1])),
        lambda x: np.logaddexp.reduce(x, 1, keepdims=True),
    ),
    "softmax": (
        lambda g, x: g.Div(powers := g.Exp(x), g.ReduceSum(powers, [1])),
        lambda x: np.exp(x - np.logaddexp.reduce(x, 1, keepdims=True)),
    ),
    "tiny_probability": (
        lambda g, x: g.Log(g.Add(g.Softmax(x), 2.0**-100)),
        lambda x: np.log(np.exp(x - np.logaddexp.reduce(x, 1, keepdims=True)) + 2.0**-100),
    ),
}


@pytest.mark.parametrize("name", CHAINED)
def test_nothing_is_rounded_between_an_exponential_and_what_undoes_it(name):
    g, (function, exact) = Graph(), CHAINED[name]
    x = np.rint(RANDOM.uniform(-80, 80, (200, 4)) * RANDOM.choice([1, 0.05], (200, 1)) * 256) / 256
    np.testing.assert_allclose(predicted(g.model(function(g, g.input(4))), [x]), exact(x), atol=2**-9)


@pytest.mark.parametrize("function", [lambda g, x: g.Log(g.Add(g.Exp(x), 1.0)), lambda g, x: g.Sin(g.Exp(x))])
def test_an_exponential_beyond_its_octaves_is_an_error(function):
    g = Graph()
    model, config = g.model(function(g, g.input(1))), {"Model": {"Precision": "fixed<32,12>"}}
    with pytest.raises(RangeError, match="exponential"):
        predicted(model, [np.array([[100.0]])], config)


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
