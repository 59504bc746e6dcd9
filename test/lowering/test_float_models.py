"""A float model gives the right numbers or an error, and calibrated it gives the right numbers."""

import contextlib

import numpy as np
import pytest
from checks import convert
from float_models import by_onnx_runtime, calibrated, predicted, uneven_model, worst_share
from graphs import Graph, lowered
from hypothesis import given, settings
from hypothesis import strategies as st

import hls4ml_q
from hls4ml_q.converters import link_existing_project
from hls4ml_q.errors import DataError, RangeError
from hls4ml_q.ir.products import exact_matmul
from hls4ml_q.ir.types import IntType

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def assert_right(model, x, hls_config=None, share=0.002):
    assert worst_share(predicted(model, [x], hls_config), by_onnx_runtime(model, [x])) < share


@pytest.mark.parametrize("seed", range(40))
def test_channels_that_differ_by_a_million_are_right_or_refused_and_right_when_calibrated(seed):
    model, inputs = uneven_model(seed)
    wanted = by_onnx_runtime(model, inputs)
    with contextlib.suppress(RangeError):
        assert worst_share(predicted(model, inputs), wanted) <= 0.0101
    assert worst_share(predicted(model, inputs, calibrated(model, inputs)), wanted) <= 0.0101


def test_a_small_output_beside_a_large_one_needs_no_setting():
    g = Graph()
    assert_right(g.model(g.MatMul(g.input(3), normal(3, 2) * [4e4, 0.05])), normal(50, 3))


def test_a_small_channel_beside_a_large_one_needs_no_setting():
    g, sizes = Graph(), np.array([1e3, 1, 1e-3, 1e-2])
    hidden = g.Relu(g.MatMul(g.input(3), normal(3, 4) * sizes))
    assert_right(g.model(g.MatMul(hidden, normal(4, 2) / sizes[:, None])), normal(50, 3))


@pytest.mark.parametrize("op", ["Gelu", "Tanh", "Relu"])
def test_faint_activations_need_no_setting(op):
    g = Graph()
    x = g.input(6)
    for _ in range(5):
        x = g.node(op, g.MatMul(x, normal(6, 6) / 25))
    assert_right(g.model(g.MatMul(x, normal(6, 2))), normal(50, 6), share=0.005)


def test_a_faint_channel_is_calibrated_beside_a_dip_that_it_never_reaches():
    g, sizes = Graph(), np.array([1, 1e-3, 1e-2])
    hidden = g.Gelu(g.MatMul(g.input(3), g.noise(3, 3) * sizes))
    model, x = g.model(g.MatMul(hidden, g.noise(3, 2) / sizes[:, None])), np.float32(g.noise(50, 3) * 30)
    config = calibrated(model, [x])
    assert "Shifts" in config["LayerName"]["Gelu_1"]
    assert_right(model, x, config, share=0.01)


def small_feature():
    g, sizes = Graph(), np.array([1e-6, 1, 20], np.float32)
    return g.model(g.MatMul(g.Mul(g.input(3, name="features"), 1 / sizes), normal(3, 2))), normal(40, 3) * sizes


def test_predict_names_the_guess_that_is_too_coarse_and_calibration_cures_it(tmp_path):
    model, x = small_feature()
    design = convert(model, tmp_path / "guessed")
    design.compile()
    for run in (design.predict, design.simulate, link_existing_project(tmp_path / "guessed").predict):
        with pytest.raises(RangeError, match=r"at layer 'features'.*calibration_data"):
            run(x)
    with pytest.raises(RangeError, match="'features'"):
        design.predict(x[:1])
    cured = convert(model, tmp_path / "calibrated", calibrated(model, [x]))
    assert worst_share(cured.predict(x), by_onnx_runtime(model, [x])) < 0.005


def test_single_samples_of_an_ordinary_classifier_raise_nothing():
    g = Graph()
    model = g.model(g.Softmax(g.dense(g.Relu(g.dense(g.input(8), 16, bits=None)), 5, bits=None)))
    for x in normal(20, 1, 8) * 4:
        np.testing.assert_allclose(predicted(model, [x]), by_onnx_runtime(model, [x]), atol=2**-8)


def test_a_sample_of_zeros_raises_nothing():
    g, x = Graph(), np.zeros((1, 6), np.float32)
    model = g.model(g.dense(g.Tanh(g.dense(g.input(6), 16, bits=None)), 600, bits=None))
    np.testing.assert_allclose(predicted(model, [x]), by_onnx_runtime(model, [x]), atol=2e-4)


def mean_of_shown(g, x, shown):
    mean = g.Div(g.ReduceSum(g.Mul(x, shown), [1]), g.Clip(g.ReduceSum(shown, [1]), 1e-9))
    return g.Div(mean, g.Clip(g.ReduceL2(mean, [2]), 1e-12))


def largest_of_shown(g, x, shown):
    return g.dense(g.ReduceMax(g.Add(x, g.Mul(g.Sub(1.0, shown), -1e4)), [1], keepdims=0), 2, bits=None)


def cleared_in_each_layer(g, x, shown):
    for _ in range(4):
        x = g.Mul(g.Abs(g.MatMul(x, g.noise(6, 6))), shown)
    return x


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.bool_, np.float32])
@pytest.mark.parametrize("head", [mean_of_shown, largest_of_shown, cleared_in_each_layer])
def test_a_padding_mask_of_any_type_needs_no_setting(head, dtype):
    g = Graph()
    x, mask = g.input(4, 6), g.input(4, 1, dtype=None if dtype is np.float32 else dtype)
    mask.sample[...] = 1
    model = g.model(head(g, g.MatMul(x, g.noise(6, 6)), g.Cast(mask, to=1)))
    lengths = np.arange(12) % 4 + (head is largest_of_shown)  # a mean may be over nothing
    inputs = [np.float32(g.noise(12, 4, 6) * 3), (np.arange(4)[:, None] < lengths[:, None, None]).astype(dtype)]
    assert worst_share(predicted(model, inputs), by_onnx_runtime(model, inputs)) < 0.002


def test_a_mean_over_a_graphs_neighbours_needs_no_setting():
    g = Graph()
    x, edges = g.input(4, 6), g.input(4, 4)
    degrees = g.Clip(g.ReduceSum(edges, [2]), 1e-12)
    for _ in range(3):
        x = g.Abs(g.MatMul(g.Div(g.MatMul(edges, x), degrees), g.noise(6, 6)))
    inputs = [np.float32(g.noise(12, 4, 6) * 3), np.float32(np.maximum(g.noise(12, 4, 4) > 0, np.eye(4)))]
    assert worst_share(predicted(g.model(x), inputs), by_onnx_runtime(g.model(x), inputs)) < 0.002


@pytest.mark.parametrize(
    "head",
    [
        lambda g, x: g.Where(g.Greater(x, 0.0), g.Log(x), 0.0),
        lambda g, x: g.Where(g.Greater(x, 0.0), g.Mul(g.Log(x), 8.686), 0.0),
        lambda g, x: g.Max(g.Mul(g.Log(g.Relu(x)), 8.686), -40.0),
        lambda g, x: g.Softmax(g.Add(x, g.Log(g.Cast(g.GreaterOrEqual(x, g.ReduceMean(x, [1])), to=1)))),
    ],
)
def test_calibration_leaves_room_for_logarithms_that_the_model_discards(head):
    g = Graph()
    with np.errstate(all="ignore"):
        model = g.model(g.MatMul(head(g, g.input(4)), g.noise(4, 2)))
    x = np.float32(g.noise(30, 4) * 3)
    assert_right(model, x, calibrated(model, [x]), share=0.01)


def test_int64_features_are_right_or_refused():
    g = Graph()
    scaled = g.Mul(g.Cast(g.input(4, dtype=np.int64), to=1), 0.37)
    total = g.Add(scaled, g.Tanh(scaled))
    model, counts = g.model(g.Mul(total, total)), np.arange(48).reshape(12, 4)
    assert_right(model, counts)
    assert lowered(model)[1].guessed
    with pytest.raises(RangeError):
        predicted(model, [counts << 40])


def test_what_the_users_input_type_rounds_away_is_no_error():
    g = Graph()
    model, x = g.model(g.dense(g.input(4, name="x"), 2, bits=None)), normal(30, 4)
    config = {"LayerName": {"x": {"Precision": "fixed<5,3,RND,SAT>"}}}
    assert lowered(model, config)[1].guessed
    assert worst_share(predicted(model, [x], config), by_onnx_runtime(model, [np.floor(x * 4 + 0.5) / 4])) < 1e-4


def test_calibration_that_cannot_succeed_is_an_error():
    g = Graph()
    x = g.input(2, name="x")
    model = g.model(g.Sin(g.Mul(x, 1e15)))
    with pytest.raises(DataError, match="every width up to 48 bits"):
        calibrated(model, [normal(20, 2).astype(float) / 3])


@pytest.mark.parametrize("precision", [None, "fixed<32,12>"])
def test_a_deep_decoder_stays_narrow(precision):
    g = Graph()
    x = g.input(3, 8)
    for _ in range(6):
        y = g.LayerNormalization(x, 1 + g.noise(8), g.noise(8))
        q, k = (g.Add(g.MatMul(y, normal(8, 8) / 3), g.noise(8)) for _ in range(2))
        shares = g.Softmax(g.Div(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), 8**0.5))
        x = g.Add(g.Mul(x, 0.9), g.Mul(g.MatMul(shares, y), g.noise(8)))
    model, config = g.model(x), {"Model": {"Precision": precision}} if precision else None
    assert max(layer.type.width for layer in lowered(model, config)[1].layers) <= 104
    assert_right(model, normal(10, 3, 8), config, share=0.005)


def test_internal_width_makes_functions_more_accurate():
    g = Graph()
    model, x = g.model(g.Softmax(g.Tanh(g.input(4)))), normal(100, 4)
    wanted = by_onnx_runtime(model, [x])
    usual, wider = (worst_share(predicted(model, [x], {"Model": {"InternalWidth": w}}), wanted) for w in (24, 40))
    assert wider < usual / 4


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(1, 50), st.integers(1, 40), st.randoms())
def test_wide_matrix_products_are_exact(first, second, length, random):
    types = [IntType.of_width(width, True) for width in (first, second)]
    a, b = (
        np.array([random.choice([t.low, t.high, random.randint(t.low, t.high)]) for _ in range(2 * length)], object)
        for t in types
    )
    a, b = a.reshape(2, length), b.reshape(length, 2)
    found = exact_matmul(a.astype(types[0].dtype), b.astype(types[1].dtype), *types, types[0] * types[1] * length)
    assert found.tolist() == (a @ b).tolist()


def test_an_embeddings_index_outside_its_table_is_an_error(tmp_path):
    g, table = Graph(), normal(3, 2)
    ids = g.input(2, dtype=np.int64)
    ids.sample[...] = 0
    design = convert(g.model(g.Gather(table, ids, name="rows")), tmp_path)
    np.testing.assert_allclose(design.predict(np.array([[2, -3]]))[0], table[[2, 0]], atol=1e-4)
    for wrong in (3, -4, 1000):
        with pytest.raises(hls4ml_q.Error, match=r"'rows'.*from -3 to 2"):
            design.predict(np.array([[0, wrong]]))


@pytest.mark.parametrize("op", ["Reciprocal", "Log"])
def test_a_calibrated_type_hides_no_infinity(op):
    g = Graph()
    with np.errstate(all="ignore"):
        model = g.model(g.MatMul(g.node(op, g.input(3), name="pole"), g.noise(3, 2)))
    config = calibrated(model, [np.float32(np.abs(g.noise(30, 3)) + 0.5)])
    assert "result" in config["LayerName"]["pole"]["Precision"]
    with pytest.raises(RangeError, match=r"'pole'.*zero"):
        predicted(model, [np.float32([[1, 0, 1]])], config)


def test_a_channel_that_the_samples_leave_inactive_keeps_room_for_later_data():
    g, sizes = Graph(), np.array([1e-4, 1], np.float32)
    hidden = g.Gelu(g.MatMul(g.input(2), np.diag([10 / sizes[0], 1])))
    model = g.model(g.MatMul(hidden, np.array([[0.1], [1]])))
    samples = normal(40, 2) * sizes
    samples[:, 1] = -2 * np.abs(samples[:, 1])
    config = calibrated(model, [samples])
    assert any("EqualizeWeights" in own for own in config["LayerName"].values())
    samples[0] = 0, 2.5
    assert_right(model, samples, config, share=0.005)
