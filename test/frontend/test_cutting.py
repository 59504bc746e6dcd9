"""Outputs and FixedInputs build a part of a model, and exporters' long names are shortened."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest
import yaml
from checks import evaluate
from graphs import lowered

import hls4ml_q
from hls4ml_q.cli import main
from hls4ml_q.converters import link_existing_project, load_saved_model
from hls4ml_q.ir.graph import identifier

X = np.random.default_rng(0).integers(-8, 8, (20, 3)) / 4
WEIGHTS = np.array([[1, -2], [0.5, 3], [-1, 0.25]])


@pytest.fixture
def model():
    return onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20]>
        net (float[N, 3] x, float[N, 2] shift, int64 rate, float[N, T] noise) => (float[N, 2] y, int64[2, K] found)
        <float[3, 2] w = {1, -2, 0.5, 3, -1, 0.25}, int64 usual = {16000}>
        {
            ["/fc/MatMul"] sums = MatMul(x, w)
            [add] shifted = Add(sums, shift)
            fast = Equal(rate, usual)
            y = If(fast) <then_branch = a () => (float[N, 2] p) { p = Relu(shifted) },
                          else_branch = b () => (float[N, 2] q) { q = Neg(shifted) }>
            [search] found = NonZero(noise)
        }
    """)


def cut(**settings):
    return {"Model": settings}


@pytest.mark.parametrize("name", ["sums", "/fc/MatMul", "fc_MatMul"])
def test_a_tensor_or_a_layer_becomes_the_output_and_other_inputs_go(model, name):
    np.testing.assert_array_equal(evaluate(model, X, hls_config=cut(Outputs=name)), X @ WEIGHTS)


@pytest.mark.parametrize("shift", [0.5, [0.5, -1], np.array([[0.5, -1]])], ids=["number", "row", "array"])
@pytest.mark.parametrize("rate", [16000, "8e3"])
def test_fixed_inputs_are_constants(model, rate, shift):
    config = cut(Outputs=["y", "sums"], FixedInputs={"rate": rate, "shift": shift})
    graph, shifted = lowered(model, config)[1], X @ WEIGHTS + shift
    codes = graph.evaluate([graph.inputs[0].port.encode(X)])
    y, sums = (layer.port.decode(codes[layer.name]) for layer in graph.outputs)
    np.testing.assert_array_equal(y, np.maximum(shifted, 0) if rate == 16000 else -shifted)
    np.testing.assert_array_equal(sums, X @ WEIGHTS)


BAD = {
    "no layer called 'sum'. Did you mean 'sums'.*own outputs are 'y', 'found'": cut(Outputs="sum"),
    "Outputs is empty": cut(Outputs=[]),
    "no input 'shfit'. Did you mean 'shift'": cut(FixedInputs={"shfit": 0}),
    "int64, which cannot hold 0.5": cut(FixedInputs={"rate": 0.5}),
    "float32, which cannot hold 1e": cut(FixedInputs={"shift": 1e99}),
    "shape \\(3,\\) does not fit": cut(FixedInputs={"shift": [1, 2, 3]}),
    "rows differ in length": cut(FixedInputs={"shift": [[1], [2, 3]]}),
    "'loud' is not a number": cut(FixedInputs={"shift": "loud"}),
    "Give its sizes in InputShape": cut(FixedInputs={"noise": 0}),
    "no output depends on an input": cut(Outputs="sums", FixedInputs={"x": 1}),
}


@pytest.mark.parametrize("words", BAD)
def test_mistakes_are_explained(model, words):
    with pytest.raises(hls4ml_q.ConfigError, match=words):
        hls4ml_q.convert_from_onnx_model(model, hls_config=BAD[words])


def test_a_refused_node_names_the_setting(model):
    with pytest.raises(hls4ml_q.ModelError, match=r"'search'.*with the setting Outputs"):
        hls4ml_q.convert_from_onnx_model(model, hls_config=cut(FixedInputs={"rate": 1}), input_shape={"noise": [1, 4]})


def test_a_cut_is_calibrated_saved_and_quantized(model, tmp_path):
    config = hls4ml_q.config_from_onnx_model(model, outputs="add", fixed_inputs={"shift": 1}, calibration_data=X)
    config["LayerName"] |= {"search": {"Trace": True}, "noise": {"Precision": "fixed<8,2>"}}
    hls4ml_q.convert_from_onnx_model(model, hls_config=config).save(tmp_path / "cut.zip")
    assert [port.name for port in load_saved_model(tmp_path / "cut.zip").get_input_variables()] == ["x"]

    config = hls4ml_q.config_from_onnx_model(model, outputs="add", fixed_inputs={"shift": 1})
    with ThreadPoolExecutor(1) as pool:
        result = hls4ml_q.quantize(model, X, max_loss=0.1, hls_config=config, output_dir=tmp_path, executor=pool)
    np.testing.assert_allclose(evaluate(result.model, X, hls_config=result.hls_config), X @ WEIGHTS + 1, atol=1)


def test_the_command_cuts_and_takes_a_shape_for_each_input(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "net.onnx")
    np.save("x.npy", X)
    np.save("shift.npy", [0.5, -1])
    options = ["--outputs", "y", "--fixed-input", "rate=16000", "--fixed-input", "shift=shift.npy"]
    options += ["--input-shape", "x=1,3", "--input-shape", "noise=1,4"]
    assert main(["config", "net.onnx", *options, "-o", "net.yml"]) == 0
    assert main(["predict", "net.yml", "--fixed-input", "rate=1", "-i", "x.npy", "-o", "y.npy"]) == 0
    np.testing.assert_array_equal(np.load("y.npy"), -(X @ WEIGHTS + [0.5, -1]))
    assert main(["estimate", "net.onnx", "--input-shape", "x=1,3", "--input-shape", "1,4"]) == 1
    assert "'1,4' names no input" in capsys.readouterr().err


LONG_NAMES = {
    "model_1/re_lu_3/Relu;" + "model_1/batch_normalization_3/FusedBatchNormV3;" * 5: "model_1_re_lu_3_Relu",
    "/encoder/layer.11/attention/attn_output_weights_quant/act_quant/export_handler/MatMul": (
        "encoder_layer_11_attention_export_handler_MatMul"
    ),
    "x" * 300: "x" * 48,
}


@pytest.mark.parametrize("name", LONG_NAMES, ids=LONG_NAMES.values())
def test_long_names_are_shortened_and_still_take_settings(model, name):
    model.graph.node[0].name = name
    for written in (name, identifier(name), LONG_NAMES[name]):
        config = cut(Outputs="sums") | {"LayerName": {written: {"Precision": {"weight": "fixed<3,3>"}}}}
        layers = hls4ml_q.convert_from_onnx_model(model, hls_config=config).graph
        assert LONG_NAMES[name] in layers
        assert np.abs(evaluate(model, X, hls_config=config) - X @ WEIGHTS).max() > 0.2


def test_a_configuration_of_version_2_keeps_its_long_names(model, tmp_path):
    model.graph.node[0].name = name = "fc/" * 30
    config = {"FormatVersion": 2, "OnnxModel": model, "OutputDir": tmp_path, "HLSConfig": cut(Outputs="sums")}
    hls4ml_q.convert_from_config(config).write()
    assert yaml.safe_load((tmp_path / "hls4ml_config.yml").read_text())["FormatVersion"] > 2
    assert identifier(name) in link_existing_project(tmp_path).graph
