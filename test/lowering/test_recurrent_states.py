"""A recurrent state is proven to fit its type, or it is watched."""

import numpy as np
import pytest
from checks import convert, evaluate, verify_lowered
from control_cases import parsed
from graphs import Graph, lowered
from rtl_checks import quick_compiles  # noqa: F401 (a fixture)
from sequence_cases import quant_lstm

from hls4ml_q import config_from_onnx_model
from hls4ml_q.errors import RangeError


def relu_rnn(gain, steps=12, given=False):
    g = Graph()
    x = g.input(steps, 1)
    state = [None, None, g.input(1, 1)] if given else []
    y = g.RNN(x, [[[1.0]]], [[[gain]]], *state, hidden_size=1, activations=["Relu"], layout=1, name="rnn")
    return g.model(y)


def test_a_state_that_decays_needs_no_check():
    assert not lowered(relu_rnn(0.5))[1].checks
    assert not lowered(relu_rnn(0.5), {"Model": {"Continuous": True}})[1].checks


def test_a_state_that_grows_raises_until_it_is_calibrated(tmp_path):
    model, x = relu_rnn(4.0), np.ones((1, 12, 1))
    converted = convert(model, tmp_path)
    assert converted._design.graph.flag
    np.testing.assert_allclose(converted.predict(x / 1024)[0, -1], (4**12 - 1) / 3 / 1024)
    with pytest.raises(RangeError, match="'rnn' overflows"):
        converted.predict(x)
    calibrated = config_from_onnx_model(model, calibration_data=x)
    assert verify_lowered(model, calibrated, x).ok


def test_a_small_state_keeps_its_digits_once_it_is_calibrated():
    model, x = relu_rnn(0.5), np.random.default_rng(0).uniform(0, 1e-6, (8, 12, 1))
    assert verify_lowered(model, config_from_onnx_model(model, calibration_data=x), x).ok


def test_a_stream_is_watched_across_its_frames():
    model, config = relu_rnn(1.0, steps=4), {"Model": {"Continuous": True}}
    x = np.full((100, 4, 1), 100.0)
    np.testing.assert_array_equal(evaluate(model, x[:5], hls_config=config).ravel(), np.arange(1, 21) * 100)
    assert "overflows" in verify_lowered(model, config, x).cause


def test_an_initial_state_is_watched_too():
    model, x = relu_rnn(-3.0, given=True), [np.zeros((1, 12, 1)), np.full((1, 1, 1), 2.0**22)]
    config = {"LayerName": {"x1": {"Precision": "fixed<32,28>"}}}
    assert "overflows" in verify_lowered(model, config, x).cause


def test_an_initial_state_beyond_its_quantizer_is_an_error():
    g = Graph()
    model = g.model(quant_lstm(g, g.quant(g.input(2, 2), 5), [g.input(4), np.zeros((1, 4))], units=4)[0])
    assert "initial state is beyond" in verify_lowered(model, x=[np.zeros((1, 2, 2)), np.full((1, 4), 99)]).cause


def test_a_loops_carried_value_is_watched():
    model = parsed("""(float[1,4] x) => (float[1,4] y) {
        y = Loop(n10, yes, x) <body = b(int64 i, bool go, float[1,4] h) => (bool on, float[1,4] next) {
            on = Identity(go)  next = Mul(h, h) }> }""")
    assert verify_lowered(model, x=[[1, 0, -1, 0.5]]).ok
    assert "overflows" in verify_lowered(model, x=[[1, 0, -1, 1.02]]).cause
