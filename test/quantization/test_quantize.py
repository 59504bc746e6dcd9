"""From a float model to a quantized one: the search as users call it."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
from checks import assert_exact, evaluate
from graphs import Graph
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx

import hls4ml_q
from hls4ml_q.cli import main
from hls4ml_q.exploration import executors
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.quantization import search, trial
from hls4ml_q.reference import Reference

SCALES, OFFSETS = np.array([1e-3, 1, 50, 2e4, 3, 0.1]), np.array([0, 100, -900, 5e5, 0, 7])
RATE = {"Model": {"TargetFPS": 1e7}}


def floats(model, x):
    source = read_model(model)[0]
    return dict(Reference(source).stream([x[:, None]]))[source.outputs[0]][:, 0]


def tabular(count, seed):
    return (np.random.default_rng(seed).normal(size=(count, 6)) * SCALES + OFFSETS).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    """It takes features as they are."""
    g = Graph()
    weights = g.rng.normal(size=(8, 6)) / SCALES
    hidden = g.Relu(g.Gemm(g.input(6), weights, -weights @ OFFSETS, transB=1, name="first"))
    return g.model(g.dense(hidden, 3, None, name="last"))


def quantize(model, folder, x=None, *arguments, **keywords):
    with ThreadPoolExecutor(1) as pool:
        x = tabular(900, 0) if x is None else x
        keywords = {"hls_config": RATE, "backend": "Verilog", "output_dir": folder, "executor": pool} | keywords
        return hls4ml_q.quantize(model, x, *arguments, **keywords)


@pytest.fixture(scope="module")
def found(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    return quantize(model, folder, None, floats(model, tabular(900, 0)).argmax(1), 0.04), folder


def test_the_result_is_exact_cheaper_and_keeps_its_accuracy_on_new_samples(model, found):
    result, x = found[0], tabular(4000, 1)
    assert result.met and result.after["Loss"] + result.after["Margin"] <= 0.04
    assert np.mean(evaluate(result.model, x).argmax(1) != floats(model, x).argmax(1)) <= 0.05
    assert result.after["Area"] < 0.5 * result.before["Area"]
    assert_exact(result.model)
    assert [layer["Name"] for layer in result.layers if layer["Kind"] == "weights"] == ["first", "last"]
    assert "first" in str(result) and "That is within 0.04" in str(result)


def test_qonnx_runs_the_result(found):
    wrapped, x = ModelWrapper(found[0].model, make_deepcopy=True), tabular(10, 2)
    onnx.checker.check_model(found[0].model)
    theirs = [next(iter(execute_onnx(wrapped, {"x0": sample[None]}).values()))[0] for sample in x]
    np.testing.assert_allclose(evaluate(found[0].model, x), theirs, atol=1e-4)


def test_the_front_trades_area_for_loss(found, tmp_path):
    front = found[0].front
    assert len(front) > 2
    assert all(a["Area"] <= b["Area"] and a["Loss"] > b["Loss"] for a, b in pairwise(front))
    assert_exact(front[0]["File"])
    found[0].plot(tmp_path / "front.png")
    assert (tmp_path / "front.png").read_bytes().startswith(b"\x89PNG")


def test_a_search_resumes_where_it_was_interrupted_and_ends_alike(model, found):
    (result, folder), labels = found, floats(model, tabular(900, 0)).argmax(1)
    lines = (journal := folder / "results.jsonl").read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:-2]) + lines[-2][:40])
    with mock.patch.object(search, "run_trial", wraps=search.run_trial) as runs:
        again = quantize(model, folder, None, labels, 0.04)
    assert runs.call_count == 2
    assert again.model == result.model


def test_too_few_samples_are_said_to_be_so_by_the_command(model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(search, "_PLAIN", search._PLAIN[:3])
    monkeypatch.setattr(search, "_ROUNDS", ())
    onnx.save(model, "net.onnx")
    np.save("x.npy", x := tabular(40, 0))
    Path("y.csv").write_text("label\n" + "\n".join(map(str, floats(model, x).argmax(1))))
    assert main(["quantize", "net.onnx", "--data", "x.npy", "--labels", "y.csv", "-o", "q.onnx", "--json"]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert "28 samples are too few" in printed["Note"] and printed["HLSConfig"]["Model"]["TargetFPS"] > 0
    assert {layer["Bits"] for layer in printed["Layers"]} == {8}
    assert_exact("q.onnx")


BAD = {
    "has the shape \\(20, 5\\)": (np.ones((20, 5)), None),
    "holds nan in sample 3": (np.where(np.arange(20)[:, None] == 3, np.nan, tabular(20, 0)), None),
    "but the data has 20 samples": (tabular(20, 0), np.zeros(19)),
    "label 3 is 3, but the model's classes are the whole numbers from 0 to 2": (tabular(20, 0), np.arange(20)),
    "the labels have the shape \\(20, 2\\)": (tabular(20, 0), np.ones((20, 2))),
    "4 different names, but the model has 3 classes": (tabular(20, 0), list("abcd") * 5),
    "the label of sample 0 is nan": (tabular(20, 0), np.full(20, np.nan)),
    "Give at least 8": (tabular(3, 0), None),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_data_is_refused_before_any_work(model, words, tmp_path):
    with pytest.raises(hls4ml_q.DataError, match=words):
        quantize(model, tmp_path / "search", *BAD[words])
    assert not (tmp_path / "search").exists()


def test_a_signal_is_judged_in_one_piece(tmp_path):
    g = Graph()
    slopes = g.Conv(g.input(1, 16), np.float32([[[0, -0.93, 0.93]], [[0.71, -0.71, 0]]]), pads=[2, 0])
    model, config = g.model(g.Conv(g.Relu(slopes), np.float32([[[1.1], [-0.6]]]))), {"Model": {"Continuous": True}}
    x = np.sin(np.arange(16 * 60, dtype=np.float32) / 7).reshape(-1, 1, 16)
    result = quantize(model, tmp_path, x, None, 0.05, hls_config=config)
    wanted, ours = (evaluate(each, x[-result.samples :], hls_config=config) for each in (model, result.model))
    assert result.met
    assert result.after["Loss"] == pytest.approx(np.sqrt(np.mean((ours - wanted) ** 2)) / wanted.std(), abs=1e-3)


@pytest.fixture
def short_search(monkeypatch):
    monkeypatch.setattr(search, "_PLAIN", search._PLAIN[:3])
    monkeypatch.setattr(search, "_ROUNDS", ([0.5, 1],))


@pytest.mark.usefixtures("short_search")
def test_a_recurrent_state_gets_a_width_that_the_command_writes_down(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(executors, "_LocalProcesses", ThreadPoolExecutor)
    g = Graph()
    weights = [g.weights(1, 12, size, bits=None) for size in (2, 3)]
    model = g.model(g.Flatten(g.LSTM(g.input(4, 2), *weights, layout=1, hidden_size=3, name="cell")))
    onnx.save(model, "net.onnx")
    np.save("x.npy", x := np.random.default_rng(0).normal(size=(100, 4, 2)))
    options = ["--max-loss", "0.1", "--target-fps", "1e6", "--workers", "1", "--json"]
    assert main(["quantize", "net.onnx", "--data", "x.npy", "-o", "q.onnx", *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [layer["Bits"] <= 10 for layer in printed["Layers"] if layer["Kind"] == "state"] == [True]

    design = hls4ml_q.convert_from_config("q.yml")
    wide = hls4ml_q.convert_from_onnx_model("q.onnx", hls_config={"Model": printed["HLSConfig"]["Model"]})
    assert printed["After"]["LUT"] == design.estimate()["LUT"] < 0.7 * wide.estimate()["LUT"]
    wanted = floats(model, x)
    assert np.sqrt(np.mean(((design.predict(x) - wanted) / wanted.std(0)) ** 2)) < 0.1


@pytest.mark.usefixtures("short_search")
def test_a_cnn_on_the_engine_keeps_its_accuracy_if_it_is_judged_in_floats(tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_MOST_EXACT_VALUES", 0)
    g = Graph()
    y = g.Relu(g.conv(g.Relu(g.conv(g.input(2, 6, 6), 4, (3, 3), None)), 4, (3, 3), None))
    model, x = g.model(g.dense(g.Flatten(y), 3, None)), np.random.default_rng(0).normal(size=(100, 2, 6, 6))
    config = {"Model": {"PipelineStyle": "engine", "TargetFPS": 1e4}}
    result = quantize(model, tmp_path, x, None, 0.03, hls_config=config, board="kv260")
    assert result.met and result.after["Scales"] == "any, with zero points"
    wanted = floats(model, x)
    assert np.sqrt(np.mean(((evaluate(result.model, x) - wanted) / wanted.std(0)) ** 2)) < 0.04
