"""InputType, Preprocessing, TopK and Skip."""

import numpy as np
import pytest
from checks import approximations, assert_exact, convert, evaluate
from graphs import Graph, lowered
from op_cases import qcdq

import hls4ml_q
from hls4ml_q import ConfigError
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.reference import Reference

IMAGENET = {"Scale": "1/255", "Mean": [0.485, 0.456, 0.406], "Std": [0.229, 0.224, 0.225]}


def camera(preprocessing=IMAGENET, **keys):
    return {"Model": {"InputType": "uint8", "Preprocessing": preprocessing, **keys}}


def pictures(*shape):
    return np.random.default_rng(0).integers(0, 256, shape).astype(np.uint8)


def normalized(x):
    return (x / 255 - np.reshape(IMAGENET["Mean"], (3, 1, 1))) / np.reshape(IMAGENET["Std"], (3, 1, 1))


def unedited(model, batch):
    """What the model as it was saved gives."""
    reference = Reference(read_model(model)[0])
    return np.concatenate([next(iter(reference.run([x[None]]).values())) for x in batch])


def classifier(head=lambda g, x: x, channels_last=False):
    """It has no input quantizer, and its first convolution is padded."""
    g = Graph()
    x = g.Transpose(g.input(3, 3, 3), perm=[0, 3, 1, 2]) if channels_last else g.input(3, 6, 6)
    x = g.quant(g.Relu(g.batch_norm(g.conv(x, 4, (3, 3), pads=[1] * 4))), 4, signed=False)
    return g.model(head(g, g.dense(g.Flatten(x), 7)))


@pytest.mark.parametrize("io_type", ["io_parallel", "io_stream"])
def test_bytes_in_and_class_out_with_a_padded_convolution(io_type, tmp_path):
    model, x = classifier(lambda g, y: g.Softmax(y)), pictures(200, 3, 6, 6)
    converted, wanted = convert(model, tmp_path, camera(TopK=1), io_type=io_type), unedited(model, normalized(x))
    assert len(set(wanted.argmax(1))) > 2
    np.testing.assert_array_equal(converted.predict(x), wanted.argmax(1)[:, None])
    result = converted.verify()
    assert result.ok and result.exact, str(result)


def test_mobilenet_takes_bytes_and_gives_its_class(shared, tmp_path):
    path = next(shared.rglob("mobilenet_float_input.onnx"))
    converted = convert(path, tmp_path, camera({"Scale": 1 / 255, "Mean": 0.445, "Std": 0.269}, TopK=1))
    x = pictures(6, *read_model(path)[0].inputs[0].shape[1:]) >> np.arange(6, dtype=np.uint8).reshape(6, 1, 1, 1)
    np.testing.assert_array_equal(converted.predict(x)[:, 0], unedited(path, (x / 255 - 0.445) / 0.269).argmax(1))
    result = converted.verify(x)
    assert result.ok and result.exact, str(result)


def test_the_port_carries_the_bytes_themselves():
    port = lowered(classifier(), camera())[1].inputs[0].port
    assert (port.width, port.signed, port.scale, port.offset, port.order) == (8, False, 1, 0, (1, 2, 0))


def test_channels_of_a_channels_last_input():
    model, x = classifier(channels_last=True), pictures(5, 3, 3, 3)
    wanted = unedited(model, normalized(x.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1))
    np.testing.assert_allclose(evaluate(model, x, hls_config=camera()), wanted, atol=1e-12)


def test_preprocessing_means_the_ratios_that_were_written():
    g = Graph()
    model = g.model(g.quant(g.input(1), 8, 1 / 64, mode="FLOOR"))
    config, x = camera({"Scale": 1 / 255, "Mean": 0.2, "Std": 0.8}), np.arange(256).reshape(-1, 1)
    np.testing.assert_array_equal(evaluate(model, x, hls_config=config) * 64, (x - 51) * 64 // 204)


def test_preprocessing_replaces_the_type_in_the_file():
    g = Graph()
    model = g.model(g.quant(g.input(1, datatype="INT4"), 4, 1.0))
    assert evaluate(model, np.array([[96.0]]), hls_config={"Model": {"Preprocessing": {"Std": 32}}}) == 3


@pytest.mark.parametrize("shape", [[1, 7], [7], [1, 1, 1, 7], [1, 7, 1, 1]])
def test_top_k_finds_the_axis_of_the_classes(shape):
    model, x = classifier(lambda g, y: g.Reshape(y, shape)), pictures(9, 3, 6, 6)
    wanted = np.argsort(-unedited(model, normalized(x)).reshape(9, 7))[:, :3]
    np.testing.assert_array_equal(evaluate(model, x, hls_config=camera(TopK=3)).reshape(9, 3), wanted)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_top_k_and_skip_drop_a_softmax(op):
    model, x = classifier(lambda g, y: g.Identity(g.node(op, y, name="last"))), pictures(3, 3, 6, 6)
    assert_exact(model, camera(TopK=2))
    skipped = evaluate(model, x, hls_config={**camera(), "LayerName": {"last": {"Skip": True}}})
    np.testing.assert_array_equal(skipped, evaluate(classifier(), x, hls_config=camera()))


@pytest.mark.parametrize("form", ["Quant", "QDQ"])
def test_the_quantizer_of_a_softmax_is_dropped_with_it(form):
    def head(g, y):
        y = g.Softmax(y, name="last")
        return (
            g.quant(y, 8, 1 / 255, signed=False) if form == "Quant" else qcdq(g, y, 1 / 255, np.int8(-128), (-128, 99))
        )

    model, x = classifier(head), pictures(3, 3, 6, 6)
    skipped = evaluate(model, x, hls_config={**camera(), "LayerName": {"last": {"Skip": True}}})
    np.testing.assert_array_equal(skipped, evaluate(classifier(), x, hls_config=camera()))
    assert_exact(model, camera(TopK=2))


def test_skip_by_type(caplog):
    model = classifier(lambda g, y: g.Softmax(y))
    assert approximations(model, camera())
    assert not approximations(model, {**camera(), "LayerType": {"Softmax": {"Skip": True}}})
    hls4ml_q.convert_from_onnx_model(model, hls_config={**camera(), "LayerType": {"Softmax": {"Skip": True}}})
    assert "no effect" not in caplog.text


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (camera({"Mean": [1, 2]}), "Preprocessing.Mean has 2 values"),
        (camera({"Mean": [1, 2, 3], "Std": [1] * 6}), "Mean has 3, Std has 6"),
        (camera({"Std": 0}), "must not be zero"),
        (camera(TopK=8), "too few classes"),
        ({"LayerType": {"Conv": {"Skip": True}}}, "Only a Softmax"),
    ],
)
def test_bad_settings(config, words):
    with pytest.raises(ConfigError, match=words):
        lowered(classifier(), config)


def test_top_k_of_a_ranking_is_refused():
    with pytest.raises(ConfigError, match="already ends in the ArgMax"):
        lowered(classifier(lambda g, y: g.ArgMax(y, axis=1)), camera(TopK=1))
