"""Configurations: generated, typed by hand, and saved by other people's editors."""

from pathlib import Path

import numpy as np
import pytest
from onnx_builder import Graph

import hls4ml_q
from hls4ml_q import ConfigError
from hls4ml_q.config import yaml_io
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.converters import parse_yaml_config

CLEAN = """\
ProjectName: top
ClockPeriod: 10
IOType: io_stream
AxiStream: true
Version: '1.10'
HLSConfig:
  Model:
    TargetFPS: 1000000
    Precision: fixed<16,6>
  LayerName:
    '1':
      PE: 4
"""
MEANING = {
    "OutputDir": "my-hls-test",
    "ProjectName": "top",
    "Version": "1.10",
    "ClockPeriod": 10,
    "ClockUncertainty": "27%",
    "IOType": "io_stream",
    "AxiStream": True,
    "HLSConfig": {
        "Model": {"TargetFPS": 10**6, "Precision": {"default": "fixed<16,6,TRN,SAT>"}},
        "LayerName": {"1": {"PE": 4}},
    },
}
FORMS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "blank lines and comments": "---\n# é\n" + CLEAN.replace("\n", "  # note\n\n"),
    "lower case": CLEAN.lower(),
    "upper case": CLEAN.upper().replace("TOP", "top"),
    "snake case": CLEAN.replace("ClockPeriod", "clock_period"),
    "1e6": CLEAN.replace("1000000", "1e6"),
    "1_000_000": CLEAN.replace("1000000", "1_000_000"),
    "leading zero": CLEAN.replace(": 10\n", ": 010\n"),
    "no quotes": CLEAN.replace("'", ""),
    "quoted number": CLEAN.replace("PE: 4", 'PE: "4"'),
    "on": CLEAN.replace("true", "on"),
    "ap_fixed": CLEAN.replace("fixed<16,6>", "ap_fixed<16, 6, AP_TRN, AP_SAT, 0>"),
    "nothing": CLEAN + "Part: None\nBoard:\nAxiWidth: auto\n",
    "vivado": CLEAN + "Backend: vivado\n",
    "anchors": CLEAN.replace("PE: 4", "<<: &fast {PE: 4}\n      SIMD: auto"),
}


def load(folder, content):
    (folder / "c.yml").write_bytes(content.encode() if isinstance(content, str) else content)
    return ProjectConfig(parse_yaml_config(folder / "c.yml")).config


@pytest.mark.parametrize("form", FORMS)
def test_yaml_as_people_save_it(tmp_path, form):
    assert load(tmp_path, FORMS[form]) == MEANING | ({"Backend": "Vitis"} if form == "vivado" else {})


@pytest.mark.parametrize("name", ["2025-01-31", "007", "no", "12:30"])
def test_text_that_yaml_would_turn_into_something_else(tmp_path, name):
    assert load(tmp_path, f"OutputDir: {name}")["OutputDir"] == name


BAD_YAML = {
    "": "is empty",
    "just words": "holds no keys",
    "HLSConfig:\n\tModel: {}": "line 2: .*not tabs",
    "OutputDir:\xa0a\nPart: b": "line 2: .*non-breaking",
    "OutputDir:a\nPart: b": "line 2: .*space after",
    "```yaml\nPart: b": "line 1: .*Markdown",
    'OnnxModel: "C:\\Users\\m.onnx"': "line 1: .*Windows path",
    "Part: a\nPart: b": "line 2: .*'Part' is already on line 1",
    "Part: a\npart: b": "Part is given twice",
    "Part: é".encode("cp1252"): "Save it as UTF-8",
    "Part: !!python/object/apply:os.getcwd []": "could not determine a constructor",
    "ClockPeriod: !!int fast": "does not fit its type",
    "KerasModel: !keras_model m.keras": "Keras model; export that with export_to_onnx",
    "KerasH5: m.h5": "names only ONNX models",
    "Backend: VivadoAccelerator": "Use Vitis with a board",
    "AcceleratorConfig: {Board: pynq-z2}": "top-level Board",
    "Backend: Quartus": "'Quartus' is not one of Vitis, Verilog",
    "ClokPeriod: 5": "unknown key 'ClokPeriod'. Did you mean 'ClockPeriod'",
    "ClockPeriod: 2,5": "ClockPeriod: '2,5' is not a number",
    "ClockPeriod: .inf": "is not a number",
    "ClockPeriod: 0": "greater than 0",
    "ProjectName: my-net": r"names a C\+\+ function",
    "FormatVersion: 99": "Upgrade",
    "HLSConfig: {Model: {ReuseFacter: 2}}": "HLSConfig.Model: unknown key 'ReuseFacter'. Did you mean 'ReuseFactor'",
    "HLSConfig: {Model: {ReuseFactor: 2.5}}": "whole number",
    "HLSConfig: {Model: {Strategy: Resorce}}": "Did you mean 'Resource'",
    "HLSConfig: {Model: {Precision: fixed<16,6>}}": "incomplete.*quote it",
    "HLSConfig: {Model: {Precision: 'fixed<16>'}}": "Model.Precision.default: 'fixed<16>' is not a precision",
    "HLSConfig: {Model: {Precision: 'fixed<8,2,RNDD>'}}": "RNDD is no rounding mode. Did you mean 'RND'",
    "HLSConfig: {Model: {Precision: float}}": "no floating point",
    "a: " + "[" * 33 + "]" * 33: "limit of 32 levels",
    "a: " + "[" * 100_000: "nest",
    "a: &a [*a]": "limit of 32 levels",
    "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)): "limit of 32 levels",
    "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)): "2,000,000 values",
    b"#" * (yaml_io.MAX_YAML_BYTES + 1): "limit of 16 MiB",
}


@pytest.mark.parametrize(("content", "message"), BAD_YAML.items(), ids=BAD_YAML.values())
def test_bad_yaml(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, content)


def test_paths_are_looked_for_in_the_working_directory_then_beside_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sub").mkdir()
    Path("sub/c.yml").write_text("onnx_model: m.onnx\nInputData: ~/x.npy")
    Path("sub/m.onnx").touch()
    assert parse_yaml_config("sub/c.yml") == {"onnx_model": "sub/m.onnx", "InputData": str(Path.home() / "x.npy")}
    Path("m.onnx").touch()
    assert parse_yaml_config("sub/c.yml")["onnx_model"] == "m.onnx"


@pytest.fixture(scope="module")
def model():
    g = Graph()
    x = g.quant(g.Relu(g.dense(g.quant(g.input(8), 4), 8, name="/fc1/Gemm")), 4, signed=False)
    return g.model(g.dense(g.Identity(x, name="copy"), 4, name="fc2"))


def reuse_factors(model, config):
    converted = hls4ml_q.convert_from_onnx_model(model, hls_config=config, io_type="io_stream")
    return [converted.graph[name].get_attr("reuse_factor") for name in ("fc1_Gemm", "fc2")]


@pytest.mark.parametrize(
    ("granularity", "levels"), [("model", []), ("Type", ["LayerType"]), ("NAME", ["LayerName"])], ids=str
)
def test_a_generated_config_decides_nothing(model, granularity, levels):
    config = hls4ml_q.config_from_onnx_model(model, granularity)
    assert list(config) == ["Model", *levels]
    assert config["Model"]["Precision"] == {"default": "auto"}
    assert reuse_factors(model, config) == reuse_factors(model, None)
    config["Model"]["ReuseFactor"] = 4
    assert reuse_factors(model, config) == [4, 4]


def test_name_beats_type_beats_model(model):
    config = hls4ml_q.config_from_onnx_model(model)
    assert "copy" not in config["LayerName"]
    config["Model"]["ReuseFactor"], config["LayerType"] = 2, {"Dense": {"ReuseFactor": 4}}
    config["LayerName"]["fc2"]["ReuseFactor"] = 8
    assert reuse_factors(model, config) == [4, 8]


@pytest.mark.parametrize("name", ["fc1_Gemm", "/fc1/Gemm", "Dense_fc1_Gemm", "FC1_gemm"])
def test_other_spellings_of_a_layer(model, name):
    assert reuse_factors(model, {"Model": {"ReuseFactor": 2}, "LayerName": {name: {"ReuseFactor": 8}}}) == [8, 2]


def test_given_values_are_filled_in(model):
    config = hls4ml_q.config_from_onnx_model(model, "name", "Vivado", "fixed<12,4>", 2, "fixed<20,8>")
    assert config["Model"]["Precision"] == {"default": "fixed<12,4>", "maximum": "fixed<20,8>"}
    assert config["Model"]["ReuseFactor"] == config["LayerName"]["fc2"]["ReuseFactor"] == 2


def test_calibration_sizes_an_unquantized_input():
    g = Graph()
    model = g.model(g.dense(g.input(3, name="x"), 2))
    config = hls4ml_q.config_from_onnx_model(model, "model", calibration_data=np.full((2, 3), -1000.0))
    (x,) = hls4ml_q.convert_from_onnx_model(model, hls_config=config).get_input_variables()
    assert (x.type.precision.width, x.type.precision.integer) == (16, 12)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"granularity": "layer"}, "granularity: 'layer' is not one of model, type, name"),
        ({"backend": "Vitus"}, "Did you mean 'Vitis'"),
        ({"default_precision": "fixed<0,0>"}, "width must be 1 to 63"),
        ({"default_reuse_factor": 0}, "greater than 0"),
        ({"default_precison": "int8"}, "Did you mean 'default_precision'"),
    ],
)
def test_bad_arguments_of_the_generator(model, keywords, message):
    with pytest.raises(ConfigError, match=message):
        hls4ml_q.config_from_onnx_model(model, **keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"iotype": "io_stream"}, "unknown keyword 'iotype'. Did you mean 'io_type'"),
        ({"hls_config": {"LayerName": {"fc3": {"PE": 1}}}}, "no layer is called 'fc3'. Did you mean 'fc2'"),
        ({"hls_config": {"LayerType": {"Dence": {"PE": 1}}}}, "Did you mean 'Dense'"),
        ({"hls_config": "fast"}, "HLSConfig: expected keys and values"),
        ({"board": "pynq-z3"}, "'pynq-z3' is unknown. Did you mean"),
    ],
)
def test_bad_arguments_of_the_converter(model, keywords, message):
    with pytest.raises(ConfigError, match=message):
        hls4ml_q.convert_from_onnx_model(model, **keywords)


def test_a_config_without_a_model():
    with pytest.raises(ConfigError, match="names no model"):
        hls4ml_q.convert_from_config(hls4ml_q.utils.create_config())
