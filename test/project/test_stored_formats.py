"""What earlier releases wrote still opens. The files in stored/ never change: a new format version gets new ones.

Each archive holds the example digits_cnn. expected.npz has images, and the scores that the reference evaluator
gives them. The projects hold versions 1 and 2 of ports.json, and ports_v3.json is that of a Gather by an INT4 input.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hls4ml_q
from hls4ml_q.converters import link_existing_project, load_saved_model
from hls4ml_q.host.port import Interface

STORED = Path(__file__).parent / "stored"


def samples(pattern):
    return pytest.mark.parametrize("path", sorted(STORED.glob(pattern)), ids=lambda path: path.stem)


def assert_is_the_stored_model(model):
    expected = np.load(STORED / "expected.npz")
    np.testing.assert_allclose(model.predict(expected["x"]), expected["y"], rtol=1e-6)
    assert model.config.get_config_value("ClockPeriod") == 8
    assert 1150 < model.estimate()["IntervalCycles"] <= 1200  # its foldings are kept, and its windows may be quicker


@samples("saved_model_v*.zip")
def test_a_saved_model(path, tmp_path):
    model = load_saved_model(path, tmp_path)
    assert_is_the_stored_model(model)
    assert model.estimate()["Available"]["LUT"] == 50_000  # from its own device file
    assert len(np.loadtxt(tmp_path / "tb_data" / "expected_codes.dat")) == 3  # from its own test data


@samples("project_v*.zip")
def test_a_project_folder(path, tmp_path):
    shutil.unpack_archive(path, tmp_path)
    assert_is_the_stored_model(link_existing_project(tmp_path))
    assert hls4ml_q.report.write_html_report(tmp_path).is_file()


@samples("project_v*.zip")
def test_a_projects_configuration(path, tmp_path):
    shutil.unpack_archive(path, tmp_path)
    model = hls4ml_q.convert_from_config(tmp_path / "hls4ml_config.yml")
    model.write()
    assert_is_the_stored_model(model)
    assert not list(tmp_path.rglob("*.orig"))


def test_ports_of_version_3():
    interface = Interface.from_json((STORED / "ports_v3.json").read_text())
    values, indices = interface.inputs
    assert values.encode(np.array([[0.25, -0.5, 0, 1, 9]])).tolist() == [[1, -2, 0, 4, 7]]
    assert "takes only whole numbers" in indices.misfit(np.array([[1, 0.5]]))
    assert "index outside its table" in interface.checks[0].finding()


def test_a_configuration_of_version_3():
    config = hls4ml_q.converters.parse_yaml_config(STORED / "config_v3.yml")
    model = hls4ml_q.convert_from_config(config | {"OnnxModel": STORED.parents[2] / "example-models/digits_cnn.onnx"})
    assert [layer.name for layer in model.get_output_variables()] == ["output_4_MaxPool_output_0"]
