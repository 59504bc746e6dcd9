"""With Continuous, the frames of a call give what the model gives on the whole signal."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from checks import convert, evaluate, verify_lowered
from graphs import Graph, lowered

import hls4ml_q
from hls4ml_q import ConfigError, ModelError, choices
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.reference import Reference

ENDLESS = {"Model": {"Continuous": True}}
SIGNAL = 24


def along(axis):
    return {"Model": {"Continuous": True, "TimeAxis": axis}}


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


def upsampled(g, length):
    x = quant(
        g, g.ConvTranspose(quant(g, g.input(2, length)), g.weights(2, 3, 5), g.noise(3), strides=[2], pads=[0, 3])
    )
    y = g.ConvTranspose(x, g.weights(3, 2, 3), strides=[2], dilations=[3], group=3)
    return g.Slice(y, [0], [-5], [2])


def decoder(g, length):
    """As in speech enhancement: padded in time and cropped again, and upsampled along the spectrum."""
    x = g.Pad(quant(g, g.input(2, length, 3)), [0, 0, 4, 0, 0, 0, 0, 0])
    return g.ConvTranspose(x, g.weights(2, 1, 3, 3), group=2, dilations=[2, 1], strides=[1, 2], pads=[4, 1, 4, 1])


def unsqueezed(g, length):
    x = g.Unsqueeze(g.ReduceSum(g.Unsqueeze(quant(g, g.input(2, length)), [3]), [1, 3], keepdims=0), [1])
    return g.conv(g.Concat(x, g.Relu(x), axis=1), 2, (3,), pads=[2, 0])


MODELS = [
    dilated,
    padded_before_its_quantizer,
    chomped,
    strided,
    spectrogram,
    recurrent,
    upsampled,
    decoder,
    unsqueezed,
]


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
    x = quant(g, dilated(g, length))
    x = g.Transpose(quant(g, g.ConvTranspose(x, g.weights(2, 2, 3), strides=[2], pads=[0, 1])), perm=[2, 0, 1])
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
    "'bad' (CumSum) works along": lambda g, x: g.CumSum(x, np.array(2), name="bad"),
    "'bad' (Softmax) works along": lambda g, x: g.Softmax(g.conv(x, 2, (2,), pads=[1, 0]), name="bad"),
    "'bad' (InstanceNormalization) works": lambda g, x: g.InstanceNormalization(x, [1.0, 2.0], [0.0, 1.0], name="bad"),
    "'bad' (ConvTranspose) shifts": lambda g, x: g.ConvTranspose(x, g.weights(2, 2, 3), pads=[1, 1], name="bad"),
    "'bad' (ConvTranspose) looks ahead": lambda g, x: g.ConvTranspose(x, g.weights(2, 2, 3), name="bad"),
    "'bad' (RNN) looks ahead": lambda g, x: g.RNN(
        g.Transpose(x, perm=[2, 0, 1]), g.weights(1, 3, 2), g.weights(1, 3, 3), direction="reverse", name="bad"
    ),
}


@pytest.mark.parametrize("axis", [None, 2])
@pytest.mark.parametrize("words", REFUSED)
def test_a_layer_that_is_not_causal_is_named(words, axis):
    g = Graph()
    with pytest.raises(ModelError) as caught:
        lowered(g.model(REFUSED[words](g, quant(g, g.input(2, 8)))), along(axis))
    assert words in str(caught.value)


@pytest.mark.parametrize("length", [1, 4])
def test_causal_attention_is_refused(length):
    g = Graph(opset=23)
    x = g.input(1, length, 2)
    with pytest.raises(ModelError, match=r"'bad' \(Attention\) works along the time axis"):
        lowered(g.model(g.Attention(x, x, x, is_causal=1, name="bad")), ENDLESS)


def test_an_op_that_declares_nothing_is_refused(monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Conv", replace(CONVERTERS["Conv"], traits=Trait.NONE))
    with pytest.raises(ModelError, match=r"\(Conv\) works along the time axis"):
        lowered(model_of(dilated, 4), ENDLESS)


def test_a_time_axis_that_a_reshape_hides_is_not_taken_for_the_batch():
    g = Graph()
    x = g.Reshape(g.conv(g.input(2, 1), 1, (2,), pads=[1, 0]), [1, 1])
    with pytest.raises(ModelError, match=r"'bad' \(CumSum\) works along an axis of size 1 that may be time"):
        lowered(g.model(g.CumSum(x, np.array(1), name="bad")), along(2))


def test_a_model_without_a_memory_is_left_alone(caplog):
    g = Graph()
    assert not lowered(g.model(g.Softmax(g.dense(g.input(4), 3))), ENDLESS)[1].continuous
    assert "Continuous has no effect" in caplog.text


def both_ways(g, length):
    return g.conv(quant(g, g.input(1, length, 24)), 2, (2, 2), pads=[1, 1, 0, 0])


def both_ways_turned(g, length):
    return g.conv(quant(g, g.input(1, 24, length)), 2, (2, 2), pads=[1, 1, 0, 0])


AMBIGUOUS = {
    "causal along both": {"kernel": (2, 2), "pads": [1, 1, 0, 0]},
    "no window along one": {"kernel": (2, 1), "pads": [1, 0, 0, 0]},
    "causal only by its stride": {"kernel": (3, 3), "pads": [1, 1, 1, 1], "strides": [2, 1]},
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_the_time_axis_is_not_guessed(name):
    g = Graph()
    with pytest.raises(ConfigError, match=r"time could be axis 2 or 3 of input 'x0'.*TimeAxis"):
        lowered(g.model(g.conv(g.input(1, 4, 4), 2, **AMBIGUOUS[name])), ENDLESS)


@pytest.mark.parametrize("axis", [3, -1, {"x0": 3}])
def test_time_axis_names_it(axis):
    signal = np.random.default_rng(0).uniform(-2, 2, (1, 1, 24, SIGNAL))
    wanted = evaluate(model_of(both_ways_turned, SIGNAL), signal)
    got = evaluate(model_of(both_ways_turned, 2), np.concatenate(np.split(signal, 12, 3)), hls_config=along(axis))
    np.testing.assert_array_equal(np.concatenate(list(got), -1), wanted[0])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (along(4), r"input 'x0' of shape \(1, 1, 2, 24\) has no axis 4"),
        (along({"y": 2}), "'y' is no input"),
        (along(1.5), "must be a whole number"),
        ({"Model": {"TimeAxis": 2}}, "without Continuous"),
    ],
)
def test_a_bad_time_axis(settings, words):
    with pytest.raises(ConfigError, match=words):
        lowered(model_of(both_ways, 2), settings)


def test_a_design_that_was_stored_without_its_time_axis_keeps_it(tmp_path):
    model = model_of(both_ways, 2)
    convert(model, tmp_path, along(2)).write()
    stored = yaml.safe_load((path := tmp_path / "hls4ml_config.yml").read_text())
    del stored["HLSConfig"]["Model"]["TimeAxis"]
    stored["Chosen"]["For"] = choices.fingerprints(stored, (tmp_path / "model.onnx").read_bytes())
    path.write_text(yaml.safe_dump(stored))
    assert hls4ml_q.convert_from_config(path).config.config["HLSConfig"]["Model"]["TimeAxis"] == 2


def test_verify_takes_a_state_of_zeros_that_is_made_from_a_shape():
    g = Graph()
    x = g.Transpose(quant(g, g.input(3, 1)), perm=[1, 0, 2])
    zeros = g.Expand(np.zeros(2, np.float32), g.Concat(g.Shape(x, start=1), [2], axis=0))
    _, last = g.node("RNN", x, g.weights(1, 2, 1), g.weights(1, 2, 2), None, None, zeros, hidden_size=2, outputs=2)
    assert verify_lowered(g.model(last), ENDLESS, np.random.default_rng(0).uniform(-1, 1, (4, 3, 1))).ok
