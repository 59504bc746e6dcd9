"""Masks that vary, infinities and NaN, against ONNX Runtime."""

import numpy as np
import pytest
from checks import convert, verify_lowered
from float_models import LOWEST, by_onnx_runtime, calibrated, predicted, worst_share
from graphs import Graph, lowered
from onnx import TensorProto

from hls4ml_q.errors import DataError, RangeError

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 4, 4)).astype(np.float32)
ANY = RANDOM.random((40, 1, 4)) > 0.4
ANY[0] = False
SOME = ANY | (np.arange(4) == 0)
CAUSAL = np.tril(np.ones((4, 4), bool))
ZERO = np.float32(0)


def added(g, shown, low):
    return g.Where(shown, ZERO, low)


def inverted(g, shown, low):
    return g.Mul(g.Sub(1.0, g.Cast(shown, to=TensorProto.FLOAT)), max(low, LOWEST))


def spelled_softmax(g, x):
    powers = g.Exp(g.Sub(x, g.ReduceMax(x, [2])))
    return g.Div(powers, g.ReduceSum(powers, [2]))


def square(g, x):
    return g.Expand(x, np.array([1, 4, 4]))


CASES = {
    "selected": lambda g, x, s, low: g.Softmax(g.Where(s, x, low)),
    "added": lambda g, x, s, low: g.Softmax(g.Add(x, added(g, s, low))),
    "multiplied": lambda g, x, s, low: g.Softmax(g.Add(inverted(g, s, low), x)),
    "subtracted": lambda g, x, s, low: g.Softmax(g.Sub(x, added(g, s, -low))),
    "scaled": lambda g, x, s, low: g.Softmax(g.Div(g.Add(x, added(g, s, low)), 3.0)),
    "by_a_tensor": lambda g, x, s, low: g.Softmax(g.Mul(g.Where(s, x, low), g.Add(g.Sigmoid(x), 0.1))),
    "with_causal": lambda g, x, s, low: g.Softmax(g.Add(g.Add(x, np.where(CAUSAL, 0, low)), added(g, s, low))),
    "causal_filled": lambda g, x, s, low: g.Softmax(g.Add(x, g.Where(s, np.where(CAUSAL, ZERO, low), low))),
    "selected_twice": lambda g, x, s, low: g.Softmax(g.Where(CAUSAL, g.Where(s, x, low), low)),
    "lower_of_two": lambda g, x, s, low: g.Softmax(g.Add(x, g.Min(added(g, s, low), np.where(CAUSAL, ZERO, low)))),
    "triangle": lambda g, x, s, low: g.Softmax(g.Add(x, g.Trilu(square(g, added(g, s, low)), upper=0))),
    "transposed": lambda g, x, s, low: g.Softmax(g.Transpose(g.Where(s, x, low), perm=[0, 2, 1]), axis=1),
    "joined": lambda g, x, s, low: g.Softmax(g.Concat(x, g.Where(s, x, low), axis=2)),
    "padded": lambda g, x, s, low: g.Slice(
        g.Softmax(g.Pad(g.Where(s, x, low), [0, 0, 0, 0, 0, 2], low)), [0], [4], [2]
    ),
    "spelled": lambda g, x, s, low: spelled_softmax(g, g.Where(s, x, low)),
    "log_sum_exp": lambda g, x, s, low: g.ReduceLogSumExp(g.Where(s, x, low), [2]),
    "sigmoid": lambda g, x, s, low: g.Sigmoid(g.Where(s, x, low)),
    "maximum": lambda g, x, s, low: g.ReduceMax(g.Where(s, x, low), [2]),
    "minimum": lambda g, x, s, low: g.ReduceMin(g.Where(s, x, -low), [2]),
    "larger": lambda g, x, s, low: g.Max(g.Where(s, x, low), g.Neg(x)),
    "pooled": lambda g, x, s, low: g.MaxPool(g.Where(s, x, low), kernel_shape=[4]),
    "best": lambda g, x, s, low: g.ArgMax(g.Where(s, x, low), axis=2),
    "best_values": lambda g, x, s, low: g.TopK(g.Where(s, x, low), [3], outputs=2)[0],
    "output": lambda g, x, s, low: g.Where(s, x, low),
    "cleared": lambda g, x, s, low: g.Where(s, g.Add(g.Where(s, x, low), x), ZERO),
}


def model_of(case, low, quantized=False):
    g = Graph()
    x, shown = g.input(4, 4), g.input(1, 4, dtype=np.bool_)
    with np.errstate(all="ignore"):
        return g.model(case(g, g.quant(x, 8, 1 / 32) if quantized else x, shown, np.float32(low)))


@pytest.mark.parametrize("low", [-1e9, LOWEST, -np.inf])
@pytest.mark.parametrize("name", CASES)
def test_a_mask_that_varies(name, low):
    model = model_of(CASES[name], low)
    assert worst_share(predicted(model, [X, SOME]), by_onnx_runtime(model, [X, SOME])) < 0.002
    assert (result := verify_lowered(model, x=[X, SOME])).ok, str(result)
    assert max(layer.type.width for layer in lowered(model)[1].layers) < (100 if low == -1e9 else 64)


@pytest.mark.parametrize("low", [-1e4, -1e9, LOWEST, -np.inf])
@pytest.mark.parametrize("name", ["output", "best_values", "maximum", "added"])
def test_calibration_takes_no_range_from_a_mask(name, low):
    model = model_of(CASES[name], low)
    found = predicted(model, [X, SOME], calibrated(model, [X, SOME]))
    assert worst_share(found, by_onnx_runtime(model, [X, SOME])) < 0.005


@pytest.mark.parametrize("name", ["maximum", "best", "best_values", "output", "larger"])
def test_masks_keep_a_quantized_model_exact(name):
    result = verify_lowered(model_of(CASES[name], -np.inf, quantized=True), x=[X, SOME])
    assert result.ok and result.exact, str(result)


@pytest.mark.parametrize("name", ["selected", "added", "multiplied", "maximum", "best"])
def test_a_row_that_the_lowest_float_masks_wholly_is_the_models(name):
    model = model_of(CASES[name], LOWEST)
    assert worst_share(predicted(model, [X, ANY]), by_onnx_runtime(model, [X, ANY])) < 0.002


def test_a_masked_log_softmax():
    model = model_of(lambda g, x, s, low: g.LogSoftmax(g.Where(s, x, low)), -np.inf)
    assert worst_share(predicted(model, [X, SOME]), by_onnx_runtime(model, [X, SOME])) < 0.002


def test_a_row_of_minus_infinity_is_an_error_unless_the_model_guards_it():
    with pytest.raises(RangeError, match="all scores of one of its rows"):
        predicted(model_of(CASES["added"], -np.inf), [X, ANY])

    def guarded(g, x, shown, low):
        shares = g.Softmax(g.Add(x, added(g, shown, low)))
        return g.Where(g.IsNaN(shares), np.float32(0.5), shares)

    model = model_of(guarded, -np.inf)
    assert worst_share(found := predicted(model, [X, ANY]), by_onnx_runtime(model, [X, ANY])) < 0.002
    assert (found[0] == 0.5).all()


def test_a_constant_row_of_minus_infinity_is_nan_too():
    def guarded(g, x, shown, low):
        shares = g.Softmax(g.Add(x, np.where(np.tril(CAUSAL, -1), ZERO, low)))
        return g.Where(g.IsNaN(shares), ZERO, shares)

    model = model_of(guarded, -np.inf)
    assert worst_share(predicted(model, [X, ANY]), by_onnx_runtime(model, [X, ANY])) < 0.002


def test_a_wholly_masked_maximum_is_an_error_in_a_sum_unless_it_is_replaced():
    def summed(g, x, shown, low):
        return g.ReduceSum(g.ReduceMax(g.Where(shown, x, low), [2]), [1], name="total")

    with pytest.raises(RangeError, match=r"gets a masked value"):
        predicted(model_of(summed, LOWEST), [X, ANY])

    def replaced(g, x, shown, low):
        best = g.ReduceMax(g.Where(shown, x, low), [2])
        return g.ReduceSum(g.Where(g.IsInf(best), ZERO, best), [1])

    model = model_of(replaced, -np.inf)
    assert worst_share(predicted(model, [X, ANY]), by_onnx_runtime(model, [X, ANY])) < 0.002


def nan_to_num(g, x):
    x = g.Where(g.IsNaN(x), np.float32(7), x)
    x = g.Where(g.IsInf(x, detect_negative=0), np.float32(9), x)
    return g.Where(g.IsInf(x, detect_positive=0), np.float32(-9), x)


def test_tests_of_finite_values_build_nothing():
    g = Graph()
    assert [layer.kind for layer in lowered(g.model(nan_to_num(g, g.input(4))))[1].layers] == ["input", "output"]


OUTSIDE = {
    "quotient": lambda g, x, y: nan_to_num(g, g.Div(x, y)),
    "guarded_quotient": lambda g, x, y: g.Where(g.Equal(y, ZERO), ZERO, g.Div(x, y)),
    "guarded_logarithm": lambda g, x, y: g.Where(g.Greater(y, ZERO), g.Mul(x, g.Log(y)), ZERO),
    "floored_logarithm": lambda g, x, y: g.Max(g.Log(g.Abs(y)), np.float32(-100)),
    "root": lambda g, x, y: nan_to_num(g, g.Sqrt(y)),
    "bounded_quotient": lambda g, x, y: g.Tanh(g.Reciprocal(g.Abs(y))),
}


@pytest.mark.parametrize("name", OUTSIDE)
def test_a_value_outside_a_domain_that_the_model_discards(name):
    g = Graph()
    model = g.model(OUTSIDE[name](g, g.input(3), g.input(3)))
    inputs = list(RANDOM.integers(-2, 3, (2, 60, 3)).astype(np.float32))
    assert worst_share(predicted(model, inputs), by_onnx_runtime(model, inputs)) < 0.002


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_masks_in_the_hardware(backend, tmp_path):
    """A large constant mask, one that varies, and a masked output."""
    g, causal = Graph(), np.where(np.tril(np.ones((33, 33))), ZERO, -np.inf)
    x, shown = g.input(33, 33), g.input(33, 1, dtype=np.bool_)
    model = g.model(g.Where(shown, g.Softmax(g.Add(x, causal)), np.float32(-np.inf)))
    inputs = [RANDOM.normal(size=(3, 33, 33)).astype(np.float32), RANDOM.random((3, 33, 1)) > 0.3]
    design = convert(model, tmp_path, {"Model": {"TargetFPS": 1000}}, backend=backend, io_type="io_stream")
    np.testing.assert_allclose(found := design.predict(inputs), by_onnx_runtime(model, inputs), atol=2**-9)
    np.testing.assert_array_equal(design.simulate(inputs), found)
    tables = [each for layer in design._design.graph.layers for each in layer.constants.values()]
    assert sum(each.values.size * each.type.width for each in tables if each.values.size >= 33 * 33) == 33 * 33


def test_points_that_a_float_mask_moves_far_away():
    g = Graph()
    points, shown = g.input(4, 2), g.input(4, 1, name="shown")
    moved = g.Add(g.Mul(points, shown), g.Mul(g.Cast(g.Equal(shown, ZERO), to=TensorProto.FLOAT), 1e9))
    offsets = g.Sub(g.Unsqueeze(moved, [1]), g.Unsqueeze(moved, [2]))
    nearest = g.TopK(g.ReduceSum(g.Mul(offsets, offsets), [3], keepdims=0), [2], largest=0, outputs=2)[0]
    model = g.model(g.Mul(nearest, shown))
    inputs = [X[..., :2], (SOME | (np.arange(4) == 1)).swapaxes(1, 2).astype(np.float32)]
    config = calibrated(model, inputs)
    assert config["LayerName"]["shown"]["InputType"] == "BINARY"
    assert worst_share(predicted(model, inputs, config), by_onnx_runtime(model, inputs)) < 0.005
    with pytest.raises(DataError, match="only whole numbers"):
        predicted(model, [inputs[0], inputs[1] / 2], config)


@pytest.mark.parametrize("low", [LOWEST, -np.inf])
@pytest.mark.parametrize("calibrates", [False, True])
def test_an_input_that_holds_masks_beside_biases(low, calibrates, tmp_path):
    g = Graph()
    x, bias = g.input(4, 4), g.input(1, 4)
    shares = g.Softmax(g.Add(g.MatMul(x, g.Transpose(x, perm=[0, 2, 1])), bias))
    model = g.model(g.Where(g.IsNaN(shares), ZERO, shares))
    inputs = [X, np.where(ANY, X[:, :1], low).astype(np.float32)]
    design = convert(model, tmp_path, calibrated(model, inputs) if calibrates else None)
    assert worst_share(design.predict(inputs), by_onnx_runtime(model, inputs)) < 0.005
    assert design.verify(inputs).ok
    with pytest.raises(DataError, match="finite numbers"):
        design.predict([np.where(X > 2, -np.inf, X), inputs[1]])
