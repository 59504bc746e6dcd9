"""Unquantized models: default, maximum and forced precisions, and calibration."""

import math
from fractions import Fraction

import numpy as np
import pytest
from checks import approximations, assert_exact, convert, evaluate, verify_lowered
from graphs import Graph, lowered

from hls4ml_q import DataError, config_from_onnx_model
from hls4ml_q.ir.types import Precision

HALF = Fraction(1, 2)
# As AMD's manual defines them, on a value in units of the last place.
ROUNDINGS = {
    "TRN": math.floor,
    "TRN_ZERO": math.trunc,
    "RND": lambda v: math.floor(v + HALF),
    "RND_MIN_INF": lambda v: math.ceil(v - HALF),
    "RND_ZERO": lambda v: math.ceil(v - HALF) if v > 0 else math.floor(v + HALF),
    "RND_INF": lambda v: math.floor(v + HALF) if v > 0 else math.ceil(v - HALF),
    "RND_CONV": round,
}
OVERFLOWS = {
    "WRAP": lambda code, low, high: (code - low) % (high - low + 1) + low,
    "SAT": lambda code, low, high: min(max(code, low), high),
    "SAT_SYM": lambda code, low, high: min(max(code, low and -high), high),
    "SAT_ZERO": lambda code, low, high: code if low <= code <= high else 0,
}
TYPES = [(sign, rounding, overflow) for sign in ("", "u") for rounding in ROUNDINGS for overflow in OVERFLOWS]
SIXTEENTHS = np.arange(-256, 256).reshape(-1, 1) / 16


def spelled(sign, rounding, overflow):
    return f"ap_{sign}fixed<5,3,AP_{rounding},AP_{overflow}>"


def cast(values, sign, rounding, overflow):
    limits = (0, 31) if sign else (-16, 15)
    codes = [OVERFLOWS[overflow](ROUNDINGS[rounding](Fraction(value) * 4), *limits) for value in values.ravel()]
    return np.reshape(codes, values.shape) / 4


def test_every_mode_on_a_result_in_firmware(tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    g = Graph()
    x = g.quant(g.input(1), 10, 1 / 16)
    model = g.model(*(g.Neg(x, name=f"n{number}") for number in range(len(TYPES))))
    entries = {f"n{number}": {"Precision": {"result": spelled(*kind)}} for number, kind in enumerate(TYPES)}
    for kind, y in zip(TYPES, convert(model, tmp_path, {"LayerName": entries}).predict(SIXTEENTHS), strict=True):
        np.testing.assert_array_equal(y, cast(-SIXTEENTHS, *kind), spelled(*kind))


@pytest.mark.parametrize("kind", TYPES, ids="-".join)
def test_every_mode_on_inputs_weights_biases_and_activations(kind):
    g, ones, row = Graph(), np.ones((1, 1)), SIXTEENTHS.T + 2.0**-20 * (SIXTEENTHS.T > 15)
    model = g.model(g.Gemm(g.input(1, name="x", datatype="INT2"), row, row[0], name="fc"))

    def forced(name, role, x):
        return evaluate(model, x, hls_config={"LayerName": {name: {"Precision": {role: spelled(*kind)}}}})

    np.testing.assert_array_equal(forced("fc", "weight", ones), cast(row, *kind) + row)
    np.testing.assert_array_equal(forced("fc", "bias", 0 * ones), cast(row, *kind))
    np.testing.assert_array_equal(forced("fc", "accum", 0 * ones), cast(row, *kind))
    np.testing.assert_array_equal(forced("x", "result", SIXTEENTHS)[:, 272], cast(SIXTEENTHS, *kind)[:, 0] + 1)

    g = Graph()
    model = g.model(g.Mul(*[g.input(1)] * 2))
    x, config = np.arange(0, 15).reshape(-1, 1) / 4, {"Model": {"Precision": spelled(*kind)}}
    np.testing.assert_array_equal(evaluate(model, x, hls_config=config), cast(x * x, *kind))


def float_model(gain=1):
    g = Graph()
    x = g.Relu(
        g.batch_norm(g.conv(g.input(2, 6, 6, name="x"), 4, (3, 3), None, pads=[1] * 4, name="conv")), name="relu"
    )
    x = g.Flatten(g.Mul(g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), float(gain)))
    x = g.Gemm(x, g.noise(36, 8) / gain**2, name="hidden")
    return g.model(g.Gemm(g.LeakyRelu(x), g.noise(8, 3) * 200, name="last"))


def data(size=1.0, seed=0):
    return np.random.default_rng(seed).normal(size=(24, 2, 6, 6)) * size


def test_a_float_model_needs_no_settings(caplog):
    g = Graph()
    model = g.model(g.dense(g.Relu(g.dense(g.input(6, name="x"), 5, None)), 3, None))
    result = verify_lowered(model, x=g.noise(20, 6), tolerance=1e-4)
    assert result.ok and not result.exact
    assert "'x' meets no quantizer, so it is rounded to fixed<24,8,RND_CONV,SAT>" in caplog.text


def test_default_precision_sets_inputs_weights_and_activations():
    notes = approximations(float_model(), {"Model": {"Precision": "fixed<20,10>"}})
    assert notes["x"] == "unquantized input, as fixed<20,10,RND_CONV,SAT>"
    assert notes["conv"] == notes["hidden"] == "unquantized weights, as fixed<20,10,TRN,SAT>"
    assert sum(note == "unquantized activation, as fixed<20,10,TRN,SAT>" for note in notes.values()) == 3


def test_default_precision_never_touches_a_quantized_tensor():
    g = Graph()
    x = g.quant(g.Relu(g.dense(g.quant(g.input(6), 12), 5, 8)), 12)
    assert_exact(
        g.model(g.dense(x, 3, 8)), {"Model": {"Precision": {"default": "fixed<4,2>", "maximum": "fixed<6,3>"}}}
    )


def test_max_precision_limits_the_compilers_choices():
    graph = lowered(float_model(), config_from_onnx_model(float_model(), max_precision="fixed<12,9>"))[1]
    for layer in graph.layers:
        if layer.kind == "matvec":
            assert layer.weight_type.width == 12 >= layer.inputs[0].type.width


def test_name_beats_type_beats_model():
    config = {
        "Model": {"Precision": {"weight": "fixed<20,9>"}},
        "LayerType": {"Dense": {"Precision": {"weight": "fixed<19,9>"}}},
        "LayerName": {"last": {"Precision": {"weight": "fixed<18,9>"}}},
    }
    notes = approximations(float_model(), config)
    types = [notes[name].split()[-1] for name in ("conv", "hidden", "last")]
    assert types == ["fixed<20,9,TRN,SAT>", "fixed<19,9>", "fixed<18,9>"]


def test_an_averages_divisor_stays_exact_under_a_precision():
    g = Graph()
    model = g.model(g.GlobalAveragePool(g.input(1, 3, 3, datatype="UINT4"), name="pool"))
    assert evaluate(model, np.full((1, 1, 3, 3), 7), hls_config={"LayerName": {"pool": {"Precision": "int8"}}}) == 7


@pytest.mark.parametrize(
    ("precision", "words"),
    [
        ("fixed<8,2>", "overflow in fixed<8,2>. fixed<14,8> would"),
        ("fixed<4,14>", "vanish in fixed<4,14>. fixed<4,8> would"),
    ],
)
def test_constants_that_do_not_fit_are_a_warning(precision, words, caplog):
    g = Graph()
    model = g.model(g.MatMul(g.input(2, datatype="INT4"), [[100.1], [0.3]], name="fc"))
    lowered(model, {"LayerName": {"fc": {"Precision": {"weight": precision}}}})
    assert f"The weights of layer 'fc' (up to 100.1) {words}" in caplog.text


@pytest.mark.parametrize("granularity", ["model", "name"])
@pytest.mark.parametrize(("gain", "size"), [(1, 300), (500, 1), (0.002, 0.01)])
def test_calibration_makes_16_bits_enough(granularity, gain, size, caplog):
    model = float_model(gain)
    config = config_from_onnx_model(model, granularity, calibration_data=data(size))
    graph = lowered(model, config)[1]
    assert not caplog.text
    assert not graph.unquantized or graph.unquantized == ("x",)
    for layer in graph.layers:
        if layer.kind == "matvec":
            assert max(layer.weight_type.width, layer.inputs[0].type.width) <= 16
    result = verify_lowered(model, config, data(size, seed=1), tolerance=0.005)
    assert result.ok, str(result)
    assert not verify_lowered(model, {"Model": {"Precision": "fixed<16,6>"}}, data(size, seed=1))


def test_calibration_takes_its_width_from_the_default_and_the_maximum():
    def widths(**keywords):
        entries = config_from_onnx_model(float_model(), "model", calibration_data=data(), **keywords)["LayerName"]
        return {Precision.parse(text).width for entry in entries.values() for text in entry["Precision"].values()}

    assert widths() == {16}
    assert widths(default_precision="fixed<11,3>") == {11}
    assert widths(max_precision="fixed<13,13>") == {13}


def test_calibration_leaves_a_quantized_model_alone():
    g = Graph()
    model = g.model(g.dense(g.quant(g.input(6)), 3))
    assert config_from_onnx_model(model, calibration_data=g.noise(5, 6)) == config_from_onnx_model(model)


@pytest.mark.parametrize(
    ("x", "words"),
    [(data()[:0], "no samples"), (data()[:, :1], "shape"), (data() * np.nan, "nan"), (data(1e60), "reaches")],
)
def test_bad_calibration_data(x, words):
    with pytest.raises(DataError, match=words):
        config_from_onnx_model(float_model(), calibration_data=x)


@pytest.mark.parametrize(
    "name", ["conv1d_small_keras", "conv2d_small_mp_keras", "three_layer_bn_pytorch", "two_layer_keras"]
)
def test_calibrated_public_float_models(name, shared):
    path = shared / "models" / "public" / f"{name}.onnx"
    x = np.load(path.with_suffix(".npz"))["x0"]
    result = verify_lowered(path, config_from_onnx_model(path, calibration_data=x), x, tolerance=0.005)
    assert result.ok, str(result)
