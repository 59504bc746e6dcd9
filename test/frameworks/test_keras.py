"""Keras and HGQ2 models convert without an export step, and give what they give in Keras."""

import os
import shlex
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import evaluate, verify_lowered

import hls4ml_q
from hls4ml_q.converters import export_to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def keras():
    os.environ.setdefault("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras", reason="install the extra 'frameworks'")
    keras.utils.set_random_seed(0)
    return keras


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.fixture
def cnn(keras):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((6, 6, 2), name="image"),
            layers.Conv2D(3, 3, name="conv"),
            layers.BatchNormalization(name="norm"),
            layers.Activation("relu", name="relu1"),
            layers.MaxPooling2D(name="pool"),
            layers.Flatten(name="flat"),
            layers.Dropout(0.5),
            layers.Dense(5, activation="tanh", name="fc1"),
            layers.Dense(3, name="output"),
            layers.Activation("softmax", name="softmax"),
        ]
    )
    model.set_weights(
        [weights + 0.3 * np.abs(normal(*weights.shape)) * (weights.ndim == 1) for weights in model.get_weights()]
    )
    return model


def test_an_hls4ml_script_runs_with_the_layers_names(cnn, tmp_path):
    config = hls4ml_q.utils.config_from_keras_model(cnn, granularity="name", backend="Vitis")
    assert {"image", "conv", "relu1", "pool", "fc1", "fc1_tanh", "output", "softmax"} <= set(config["LayerName"])
    config["LayerName"]["fc1"]["Precision"]["weight"] = "fixed<14,1>"
    model, x = hls4ml_q.converters.convert_from_keras_model(cnn, tmp_path, hls_config=config), normal(9, 6, 6, 2)
    assert "fixed<14,1>" in model.summary() and model.graph["fc1"].class_name == "Dense"
    np.testing.assert_allclose(model.predict(x), cnn.predict(x, verbose=0), atol=2e-3)


@pytest.mark.parametrize("pack", [list, lambda pair: dict(zip(["tokens", "extra"], pair))], ids=["list", "dict"])
def test_several_inputs_a_nested_model_and_a_length_that_is_open(keras, pack):
    layers = keras.layers
    tokens, extra = keras.Input((None,), dtype="int32", name="tokens"), keras.Input((2,), name="extra")
    inner = keras.Sequential([keras.Input((2,)), layers.Dense(2)], name="inner")
    pooled = layers.GlobalAveragePooling1D(name="mean")(layers.Embedding(7, 2, name="table")(tokens))
    model = keras.Model(pack([tokens, extra]), layers.Add(name="sum")([pooled, inner(extra)]))
    with pytest.raises(hls4ml_q.ConfigError, match="hardware needs fixed sizes"):
        export_to_onnx(model)
    data = {"tokens": np.arange(20).reshape(5, 4) % 7, "extra": normal(5, 2)}
    ordered = [data[x.name] for x in model.inputs]
    proto = export_to_onnx(model, input_shape=[x.shape[1:] for x in ordered])
    assert {"table", "mean", "inner", "sum"} <= {node.name for node in proto.graph.node}
    np.testing.assert_allclose(evaluate(proto, *ordered), model.predict(pack(data.values()), verbose=0), atol=1e-3)


@pytest.mark.parametrize("kind", ["GRU", "LSTM"])
def test_a_subclassed_model_with_a_recurrent_layer(keras, kind):
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.cell = getattr(keras.layers, kind)(3)

        def call(self, x):
            return self.cell(x)

    model, x = Net(), normal(5, 4, 2)
    proto = export_to_onnx(model, input_shape=(4, 2))
    np.testing.assert_allclose(evaluate(proto, x), model.predict(x, verbose=0), atol=5e-3)


def test_an_hgq2_model_is_exact(keras):
    layers = pytest.importorskip("hgq.layers")
    model = keras.Sequential([keras.Input((6,)), layers.QDense(5, "relu", name="first"), layers.QDense(2, name="last")])
    model(x := normal(100, 6), training=True)  # it learns its ranges
    proto = export_to_onnx(model)
    assert {"first", "last"} <= {node.name for node in proto.graph.node if node.op_type in ("MatMul", "Gemm")}
    assert verify_lowered(proto, x=x).exact
    np.testing.assert_array_equal(evaluate(proto, x), model.predict(x, verbose=0))


def test_quantize_takes_a_model_and_its_configuration(keras, tmp_path):
    dense, x = keras.layers.Dense, normal(300, 4)
    model = keras.Sequential([keras.Input((4,)), dense(6, activation="relu", name="hidden"), dense(2, name="last")])
    config = hls4ml_q.config_from_keras_model(model, granularity="name", default_reuse_factor=1)
    with ThreadPoolExecutor(1) as pool:
        result = hls4ml_q.quantize(model, x, max_loss=0.1, hls_config=config, output_dir=tmp_path, executor=pool)
    wanted = model.predict(x, verbose=0)
    assert result.met and [layer["Name"] for layer in result.layers if "Zeros" in layer] == ["hidden", "last"]
    assert np.std(evaluate(result.model, x, hls_config=result.hls_config) - wanted) < 0.12 * wanted.std(0).max()


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
def test_the_advice_for_a_file_works(cnn, suffix, tmp_path):
    cnn.save(path := tmp_path / f"my net{suffix}")
    with pytest.raises(hls4ml_q.ModelError, match="is a Keras file") as error:
        hls4ml_q.convert_from_onnx_model(path)
    exec(shlex.split(str(error.value).splitlines()[1])[2], {})
    x = normal(5, 6, 6, 2)
    np.testing.assert_allclose(evaluate(path.with_suffix(".onnx"), x), cnn.predict(x, verbose=0), atol=2e-3)
