"""DFT and STFT, against NumPy's FFT and ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from checks import convert, evaluate, verify_lowered
from graphs import Graph, lowered
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401 (a fixture)

from hls4ml_q import ModelError
from hls4ml_q.ir.layers import MatVec


def signals(*shape):
    return np.random.default_rng(0).uniform(-1, 1, (3, *shape)).astype(np.float32)


def assert_close(y, wanted):
    np.testing.assert_allclose(y, wanted, rtol=0, atol=1e-4 * np.abs(wanted).max())


def matrices(model):
    return [layer for layer in lowered(model)[1].layers if isinstance(layer, MatVec)]


FORMS = {
    "real": (1, {}, np.fft.fft),
    "real, one side": (1, {"onesided": 1}, np.fft.rfft),
    "real, inverse": (1, {"inverse": 1}, np.fft.ifft),
    "complex": (2, {}, np.fft.fft),
    "complex, inverse": (2, {"inverse": 1}, np.fft.ifft),
    "to real": (2, {"inverse": 1, "onesided": 1}, np.fft.irfft),
}


@pytest.mark.parametrize(("given", "length"), [(1, 1), (9, 7), (300, 512), (225, 225)])
@pytest.mark.parametrize("form", FORMS)
def test_dft_follows_numpy(form, given, length):
    (parts, attributes, transform), g = FORMS[form], Graph()
    model, x = g.model(g.DFT(g.input(given, 2, parts), length, 1, **attributes)), signals(given, 2, parts)
    z = transform(x @ np.array([1, 1j])[:parts] if parts == 2 else x[..., 0], length, axis=1)
    assert_close(evaluate(model, x), z[..., None] if form == "to real" else np.stack([z.real, z.imag], -1))
    assert (result := verify_lowered(model, x=x)).ok, str(result)


def test_a_long_transform_is_an_fft_that_cannot_overflow():
    g = Graph()
    model = g.model(g.DFT(g.input(1024, 1, datatype="INT16"), onesided=1))
    stages = matrices(model)
    assert sum(layer.operations for layer in stages) < 1024 * 1026 / 15
    assert sum(layer.weights.size for layer in stages) < 1024 * 1026 / 50
    assert not lowered(model)[1].checks
    quiet = np.rint(3 * np.sin(np.arange(1024) * 0.3))
    for x in (np.full(1024, -32768.0), quiet):
        z = np.fft.rfft(x)
        np.testing.assert_allclose(evaluate(model, x[None, :, None])[0] @ [1, 1j], z, atol=0.01 * np.abs(z).max())


def test_a_short_transform_is_one_matrix():
    g = Graph()
    assert len(matrices(g.model(g.DFT(g.input(16, 1), onesided=1)))) == 1


def mel_spectrogram(g, x, window="HannWindow"):
    power = g.ReduceSumSquare(g.STFT(g.Unsqueeze(x, [2]), 80, g.node(window, 200), 200), [-1], keepdims=0)
    return g.MatMul(power, g.MelWeightMatrix(8, 200, 8000, np.float32(100), np.float32(3800)))


@pytest.mark.parametrize("window", ["HannWindow", "HammingWindow", "BlackmanWindow"])
def test_mel_spectrogram_follows_onnx_runtime(window):
    g, x = Graph(), signals(400)
    model = g.model(mel_spectrogram(g, g.input(400), window))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert_close(evaluate(model, x), np.concatenate([session.run(None, {"x0": sample[None]})[0] for sample in x]))


@pytest.mark.parametrize("past", [120, 199])
def test_a_streaming_stft_equals_that_of_the_whole_signal(past):
    def model(samples):
        g = Graph()
        return g.model(mel_spectrogram(g, g.Pad(g.input(samples), [0, past, 0, 0])))

    x, config = signals(160), {"Model": {"Continuous": True}}
    whole = evaluate(model(480), x.reshape(1, -1))
    assert_close(evaluate(model(160), x, hls_config=config).reshape(whole.shape), whole)
    assert (result := verify_lowered(model(160), config, x)).ok, str(result)


def test_a_real_signal_without_a_last_axis_as_pytorch_exports_it():
    g, x = Graph(), signals(24)
    model = g.model(g.STFT(g.input(24), 8, None, 16))
    assert_close(evaluate(model, x) @ [1, 1j], np.fft.rfft(np.stack([x[:, :16], x[:, 8:]], 1)))
    assert verify_lowered(model, x=x).ok


def test_a_long_prime_length_is_refused():
    g = Graph()
    with pytest.raises(ModelError, match="small prime factors"):
        lowered(g.model(g.DFT(g.input(8191, 1))))


@needs_verilator
def test_fft_in_rtl(tmp_path):
    g = Graph()
    model = g.model(g.STFT(g.input(192, 1, datatype="INT8"), 64, g.HannWindow(128)))
    assert len(matrices(model)) > 1
    assert_sound(convert(model, tmp_path, backend="Verilog", io_type="io_stream"))
