"""Calibration keeps features of very different sizes, and checks its choice on the data."""

import numpy as np
import pytest
from checks import convert, verify_lowered
from graphs import Graph, lowered

from hls4ml_q import ConfigError, config_from_onnx_model

SIZES = np.array([4000, 0.1])
MIXING = np.array([[0.71, -0.33, 0.19], [0.43, 0.87, -0.59]])


def divided(g):
    return g.MatMul(g.Div(g.input(2, name="x"), SIZES), MIXING)


def folded(g):
    return g.MatMul(g.input(2, name="x"), MIXING / SIZES[:, None])


def hidden(g):
    spread = np.array([1e-3, 30, 1e3])
    return g.MatMul(g.Relu(g.MatMul(g.Div(g.input(2, name="x"), SIZES), MIXING * spread)), MIXING.T / spread[:, None])


def image(g):
    return g.Conv(g.input(2, 4, 4, name="x"), g.noise(3, 2, 3, 3) / SIZES[:, None, None], pads=[1] * 4)


@pytest.mark.parametrize("build", [divided, folded, hidden, image])
def test_every_feature_counts(build, tmp_path, caplog):
    g = Graph()
    model = g.model(build(g))
    shape = (2, 4, 4) if build is image else (2,)
    data, later = np.random.default_rng(0).uniform(-1, 1, (2, 200, *shape)) * SIZES.reshape(2, *[1] * (len(shape) - 1))
    config = config_from_onnx_model(model, calibration_data=data)
    assert np.ravel(config["LayerName"]["x"]["Shifts"]).tolist() == [0, 13]
    assert config["LayerName"]["x"]["Precision"]["result"].startswith("fixed<16,")
    assert convert(model, tmp_path, config).verify(later, tolerance=0.003)
    assert "inaccurate on the calibration data" not in caplog.text


def test_features_of_one_size_keep_one_step():
    g = Graph()
    config = config_from_onnx_model(g.model(g.MatMul(g.input(2, name="x"), MIXING)), calibration_data=g.noise(50, 2))
    assert not any({"Shifts", "EqualizeWeights"} & layer.keys() for layer in config["LayerName"].values())


def test_more_bits_are_taken_where_values_cancel(caplog):
    g = Graph()
    model = g.model(g.MatMul(g.input(2, name="x"), [[1.0], [-1.0]]))
    data = 1000 + g.noise(50, 2) / 10
    assert verify_lowered(model, config_from_onnx_model(model, calibration_data=data), data)
    config_from_onnx_model(model, calibration_data=data, default_precision="fixed<16,6>")
    assert "inaccurate on the calibration data, at layer 'x'" in caplog.text


@pytest.mark.parametrize("shifts", [[1, 2, 3], [0.5, 1], [-1, 0], [[1], [2, 3]], [[[1, 2]]]])
def test_bad_shifts(shifts):
    g = Graph()
    with pytest.raises(ConfigError, match="Shifts"):
        lowered(g.model(divided(g)), {"LayerName": {"x": {"Precision": "fixed<16,6>", "Shifts": shifts}}})


def normed(g):
    return g.LayerNormalization(g.MatMul(g.input(4, 6, name="x"), g.noise(6, 8) * 20), np.ones(8))


def reordered(g):
    sums = g.MatMul(g.input(4, 6, name="x"), g.noise(6, 8) * 20)
    return g.MatMul(g.Transpose(sums, perm=[0, 2, 1]), g.noise(4, 3))


@pytest.mark.parametrize("build", [normed, reordered])
@pytest.mark.parametrize("default", [None, "fixed<16,2>"])
def test_no_value_is_left_to_the_range_of_the_default(build, default, tmp_path, caplog):
    g = Graph()
    model, data = g.model(build(g)), g.noise(100, 4, 6) * 3
    config = config_from_onnx_model(model, default_precision=default, calibration_data=data)
    assert convert(model, tmp_path, config).verify(data)
    assert "inaccurate on the calibration data" not in caplog.text
    assert config["Model"]["Precision"]["default"] == (default if default and build is reordered else "auto")
    assert config["LayerName"]["x"]["Precision"]["result"].startswith("fixed<16,")
