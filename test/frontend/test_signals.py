"""With Continuous, the frames of a call give what the model gives on the whole signal."""

import numpy as np
import pytest
from checks import convert, evaluate, verify_lowered
from graphs import Graph, lowered

from hls4ml_q import ModelError
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.reference import Reference

ENDLESS = {"Model": {"Continuous": True}}
SIGNAL = 24


def quant(g, x, **keywords):
    return g.quant(x, 5, 0.15, **keywords)


def dilated(g, length):
    x = quant(g, g.input(2, length), zero=3)
    for dilation in (1, 4):
        x = quant(g, g.Add(x, g.conv(g.Relu(x), 2, (3,), dilations=[dilation], pads=[2 * dilation, 0])))
    return g.conv(g.BipolarQuant(x, 0.5), 2, (2,), group=2, pads=[1, 0])


def padded_before_its_quantizer(g, length):
    return g.conv(quant(g, g.Pad(g.input(4, length), [0, 0, 3, 0, 0, 0])), 6, (4,))


def chomped(g, length):
    return g.Slice(quant(g, g.conv(quant(g, g.input(2, length)), 3, (3,), pads=[2, 2])), [0], [-2], [2])


def strided(g, length):
    x = quant(g, g.conv(quant(g, g.input(2, length)), 3, (5,), strides=[2], pads=[3, 0]))
    return g.AveragePool(g.MaxPool(g.Pad(x, [0, 0, 2, 0, 0, 0]), kernel_shape=[3]), kernel_shape=[2], strides=[2])


def spectrogram(g, length):
    return g.conv(quant(g, g.input(4, length, 5)), 6, (2, 3), pads=[1, 1, 0, 1], group=2)


def recurrent(g, length, op="GRU", gates=3):
    x = g.Transpose(quant(g, g.conv(quant(g, g.input(2, length)), 3, (2,), pads=[1, 0])), perm=[2, 0, 1])
    y = g.node(op, x, g.weights(1, 4 * gates, 3), g.weights(1, 4 * gates, 4), hidden_size=4)
    return g.Transpose(g.Squeeze(y, [1]), perm=[1, 2, 0])


MODELS = [dilated, padded_before_its_quantizer, chomped, strided, spectrogram, recurrent]


def model_of(build, length):
    g = Graph()
    g.noise = lambda *shape: np.random.default_rng(0).normal(scale=0.3, size=shape)
    g.weights = lambda *shape, bits=4: g.quant(g.noise(*shape), bits)
    return g.model(build(g, length))


def frames_and_result(build, length):
    """The signal cut into frames, and the whole model's result cut alike."""
    source = read_model(model_of(build, SIGNAL))[0]
    signal = np.random.default_rng(1).uniform(-2, 2, source.inputs[0].shape)
    result = Reference(source).run([signal])[source.outputs[0]]
    return (np.concatenate(np.split(each, SIGNAL // length, axis=2)) for each in (signal, result))


@pytest.mark.parametrize(("build", "length"), [(b, n) for b in MODELS for n in (4 if b is strided else 1, 8)])
def test_frames_give_the_whole_signals_result(build, length):
    (x, wanted), model = frames_and_result(build, length), model_of(build, length)
    np.testing.assert_allclose(
        evaluate(model, x, hls_config=ENDLESS), wanted, atol=1e-3 if build is recurrent else 1e-9
    )
    result = verify_lowered(model, ENDLESS, x)
    assert result.ok and result.exact == (build is not recurrent), str(result)


def everything(g, length):
    x = g.Transpose(quant(g, dilated(g, length)), perm=[2, 0, 1])
    y = g.LSTM(x, g.weights(1, 8, 2), g.weights(1, 8, 2), hidden_size=2)
    return g.Transpose(g.Squeeze(y, [1]), perm=[1, 2, 0])


@pytest.mark.parametrize(("backend", "length", "reuse"), [("Vitis", 1, 1), ("Verilog", 1, 1), ("Verilog", 4, 6)])
def test_the_hardware_keeps_its_state_and_each_call_starts_anew(backend, length, reuse, tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    x, wanted = frames_and_result(everything, length)
    config = {"Model": {"Continuous": True, "ReuseFactor": reuse}}
    model = convert(model_of(everything, length), tmp_path, config, backend=backend)
    first = model.predict(x)
    np.testing.assert_allclose(first, wanted, atol=1e-3)
    np.testing.assert_array_equal(model.predict(x, threads=2), first)
    np.testing.assert_array_equal(model.simulate(x), first)
    assert model.verify(x).ok


def test_the_last_sample_of_a_frame_may_feed_a_head():
    def head(g, length):
        return g.dense(g.Gather(quant(g, chomped(g, length)), np.array(-1), axis=2), 2)

    x, _ = frames_and_result(chomped, 8)
    whole = evaluate(model_of(head, SIGNAL), np.concatenate(list(x), axis=1)[None])
    np.testing.assert_allclose(evaluate(model_of(head, 8), x, hls_config=ENDLESS)[-1], whole[0])


def test_a_frame_of_one_sample_needs_the_multipliers_of_one_sample(tmp_path):
    config = {"Model": {"Continuous": True, "TargetFPS": 2e8}}
    estimate = convert(model_of(padded_before_its_quantizer, 1), tmp_path, config).estimate()
    assert (estimate["IntervalCycles"], estimate["Multipliers"] <= 6 * 4 * 4) == (1, True)


REFUSED = {
    "'bad' (Conv) looks ahead by 1 samples": lambda g, x: g.conv(x, 2, (3,), pads=[1, 1], name="bad"),
    "'bad' (Conv) looks ahead in its last 2": lambda g, x: g.conv(x, 2, (3,), pads=[2, 2], name="bad"),
    "'bad' (Conv) has a stride of 3": lambda g, x: g.conv(x, 2, (3,), strides=[3], name="bad"),
    "'bad' (ReduceMean) works along": lambda g, x: g.ReduceMean(g.conv(x, 2, (2,), pads=[1, 0]), [2], name="bad"),
    "'bad' (Add) has a constant": lambda g, x: g.conv(g.Add(x, g.noise(8), name="bad"), 2, (2,), pads=[1, 0]),
    "'bad' (Add) changes the zeros": lambda g, x: g.conv(g.Add(g.Pad(x, [0, 0, 1, 0, 0, 0]), 1.0, name="bad"), 2, (2,)),
    "'bad' (RNN) looks ahead": lambda g, x: g.RNN(
        g.Transpose(x, perm=[2, 0, 1]), g.weights(1, 3, 2), g.weights(1, 3, 3), direction="reverse", name="bad"
    ),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_layer_that_is_not_causal_is_named(words):
    g = Graph()
    with pytest.raises(ModelError) as caught:
        lowered(g.model(REFUSED[words](g, quant(g, g.input(2, 8)))), ENDLESS)
    assert words in str(caught.value)


def test_verify_takes_a_state_of_zeros_that_is_made_from_a_shape():
    g = Graph()
    x = g.Transpose(quant(g, g.input(3, 1)), perm=[1, 0, 2])
    zeros = g.Expand(np.zeros(2, np.float32), g.Concat(g.Shape(x, start=1), [2], axis=0))
    _, last = g.node("RNN", x, g.weights(1, 2, 1), g.weights(1, 2, 2), None, None, zeros, hidden_size=2, outputs=2)
    assert verify_lowered(g.model(last), ENDLESS, np.random.default_rng(0).uniform(-1, 1, (4, 3, 1))).ok
