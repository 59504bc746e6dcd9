"""compile(), predict() and trace(), as users call them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import convert, evaluate
from graphs import Graph

from hls4ml_q import ConfigError, DataError, ProjectError, ToolError
from hls4ml_q.emulation import emulator

X = np.random.default_rng(0).uniform(-2, 2, (40, 2, 4, 3)).astype(np.float32)


def network(seed=0):
    g = Graph(seed)
    hidden = g.quant(g.Relu(g.conv(g.quant(g.input(2, 4, 3), 4, 0.25), 3, (2, 2), name="conv")), 3, name="act")
    return g.model(g.dense(g.Flatten(hidden), 5, name="dense"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    compiled = convert(network(), tmp_path_factory.mktemp("modèle with spaces"))
    compiled.compile()
    return compiled


def expected(x, seed=0):
    return evaluate(network(seed), np.asarray(x, float))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f4", np.int8, np.uint64, bool])
def test_any_numeric_type(model, dtype):
    x = np.abs(X).astype(dtype)
    y = model.predict(x)
    assert y.dtype == (np.float32 if dtype is np.float32 else np.float64)
    np.testing.assert_array_equal(y, expected(x).astype(y.dtype))


@pytest.mark.parametrize(
    "x",
    [X[::-3], np.asfortranarray(X), np.broadcast_to(X[0], X.shape), X.tolist(), [X], {"x0": X}, X.reshape(40, -1)],
    ids=["strided", "fortran", "broadcast", "nested lists", "list of one", "by name", "flat samples"],
)
def test_any_layout_in_memory(model, x):
    samples = np.reshape(x["x0"] if isinstance(x, dict) else x, (-1, 2, 4, 3))
    np.testing.assert_allclose(model.predict(x), expected(samples), rtol=1e-6)


def test_results_keep_their_batch_axis(model):
    assert [model.predict(x).shape for x in (X[0], X[:1], X[:0])] == [(1, 5), (1, 5), (0, 5)]
    assert model.simulate(X[:0]).shape == (0, 5)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X[:, :1], r"input 'x0' has the shape \(40, 1, 4, 3\), but the model's is \(N, 2, 4, 3\)"),
        (X.transpose(0, 2, 3, 1), "Transpose it to the model's layout"),
        (X.astype(complex), "holds complex128 values"),
        ("X.npy", "Give an array of real numbers"),
        ([[1, 2], [3]], "not an array of numbers"),
        ({"image": X}, "the keys 'image', but the model's inputs are 'x0'"),
    ],
)
def test_wrong_data(model, x, message):
    with pytest.raises(DataError, match=message):
        model.predict(x)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("method", ["predict", "simulate"])
def test_a_value_that_is_no_number_is_located(model, value, method, monkeypatch):
    monkeypatch.setattr(emulator, "_CHUNK_VALUES", 1)
    x = X.copy()
    x[37, 1, 2, 0] = value
    with pytest.raises(DataError, match=rf"holds {value} in sample 37 at \(1, 2, 0\)"):
        getattr(model, method)(x)


def test_threads_and_pieces_do_not_change_results(model, monkeypatch):
    whole = model.predict(X, threads=1)
    monkeypatch.setattr(emulator, "_CHUNK_VALUES", 1)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda threads: model.predict(X, threads), [1, 2, 3, 64] * 5):
            np.testing.assert_array_equal(result, whole)
    with pytest.raises(ConfigError, match="threads=0"):
        model.predict(X, threads=0)


def test_trace_gives_every_layer_in_the_models_layout(model):
    y, traced = model.trace(X)
    np.testing.assert_array_equal(y, model.predict(X))
    assert {"x0", "conv", "act", "dense"} <= set(traced)
    assert traced["conv"].shape == (40, 3, 3, 2)
    np.testing.assert_allclose(traced["dense"], y, rtol=1e-6)


def test_trace_gives_only_selected_layers(tmp_path):
    assert list(convert(network(), tmp_path, {"LayerName": {"act": {"Trace": True}}}).trace(X)[1]) == ["act"]


def test_models_of_one_name_and_folder_work_side_by_side(tmp_path):
    first, second = convert(network(0), tmp_path), convert(network(1), tmp_path)
    for each in (first, second, first):
        each.compile()
    for seed, each in enumerate((first, second)):
        np.testing.assert_array_equal(each.predict(X.astype(float)), expected(X, seed))


def test_several_inputs(tmp_path):
    g = Graph()
    a, b = g.quant(g.input(3), 4, 0.5), g.quant(g.input(3), 4, np.array([0.5, 1, 2]))
    model = convert(g.model(g.Sub(a, b), a), tmp_path)
    difference, same = model.predict([[[1, 2, 3]], [[0.5, 3, 4]]])
    assert (difference.tolist(), same.tolist()) == ([[0.5, -1, -1]], [[1, 2, 3]])
    with pytest.raises(DataError, match=r"has 2 inputs. Give a list"):
        model.predict(np.zeros((2, 3)))
    with pytest.raises(DataError, match="'x0' has 1, 'x1' has 2"):
        model.predict([np.zeros((1, 3)), np.zeros((2, 3))])


@pytest.mark.parametrize("precision", ["fixed<8,2>", "fixed<56,2>"])
def test_clipping_an_unquantized_input_is_a_warning(precision, tmp_path, caplog):
    g = Graph()
    model = convert(g.model(g.Relu(g.input(2))), tmp_path, {"Model": {"Precision": precision}})
    model.predict([[1.5, -2]])
    assert "beyond the range" not in caplog.text
    assert model.predict([[9, -9], [1, 1]]).max() == pytest.approx(2, abs=0.02)
    assert "2 values of input 'x0' are beyond the range" in caplog.text


@pytest.mark.parametrize("method", ["predict", "simulate"])
def test_an_input_of_integers_takes_no_other_values(method, tmp_path):
    g = Graph()
    config = {"Model": {"InputType": "uint8", "Preprocessing": {"Scale": "1/255"}}}
    run = getattr(convert(g.model(g.quant(g.input(2))), tmp_path, config), method)
    np.testing.assert_array_equal(run([[0.0, 254.99998]]), run([[0, 255]]))
    with pytest.raises(DataError, match=r"'x0' takes only whole numbers, but sample 1 holds 0\.25"):
        run([[0.0, 1.0], [0.25, 1.0]])
    with pytest.raises(DataError, match="'x0' takes only numbers from 0 to 255, but sample 0 holds 256"):
        run([[3, 256]])


def test_a_missing_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(ToolError, match="Install a C\\+\\+14 compiler"):
        convert(network(), tmp_path).compile()


def test_edits_are_compiled_and_their_faults_named(tmp_path, caplog):
    model = convert(network(), tmp_path, {"Model": {"ReuseFactor": 4}}, io_type="io_stream")
    model.write()
    (tmp_path / "firmware/weights/dense_weight.inc").write_text("{0x1, 0x2, 0x3}")
    with pytest.raises(ToolError, match=r"dense_weight.inc does not hold exactly \d+ hexadecimal words"):
        model.simulate(X)
    assert "Using the edited firmware/weights/dense_weight.inc" in caplog.text
    assert "predict and trace emulate the model" in caplog.text
    (tmp_path / "emulator/constants.bin").write_bytes(b"123")
    with pytest.raises(ProjectError, match=r"constants.bin does not hold exactly \d+ bytes"):
        model.compile()
    (tmp_path / "firmware/nnet_utils/nnet_common.h").write_text("#error not today")
    with pytest.raises(ToolError, match=r"(?s)Compiling the firmware failed.*not today"):
        model.compile()
    model.write()
    np.testing.assert_array_equal(model.predict(X.astype(float)), expected(X))
