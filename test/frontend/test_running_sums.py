"""A CumSum is exact at any length, with constants that do not grow with its square."""

import numpy as np
import pytest
from checks import approximations, convert, evaluate
from graphs import Graph, lowered


@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("length", [64, 65, 67, 1031, 4000])
def test_against_numpy(length, exclusive, reverse):
    g = Graph()
    x = g.Mul(g.input(length, 2, datatype="INT8"), np.float32([0.5, -0.375]))
    model = g.model(g.CumSum(x, np.array(1), exclusive=exclusive, reverse=reverse))
    codes = g.rng.integers(-128, 128, (3, length, 2))
    codes[0] = -128
    values = (codes * [0.5, -0.375])[:, :: -1 if reverse else 1]
    wanted = (np.cumsum(values, 1) - exclusive * values)[:, :: -1 if reverse else 1]
    np.testing.assert_array_equal(evaluate(model, codes), wanted)
    assert not approximations(model)


def test_the_work_grows_with_the_length():
    def operations(length):
        g = Graph()
        graph = lowered(g.model(g.CumSum(g.input(length, datatype="INT8"), np.array(1))))[1]
        return sum(layer.operations for layer in graph.layers)

    assert operations(16384) < 17 * operations(1024)


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_floats_in_hardware(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    g = Graph()
    model = convert(g.model(g.CumSum(g.input(131), np.array(1))), tmp_path, backend=backend, io_type="io_stream")
    x = g.rng.normal(size=(2, 131))
    np.testing.assert_allclose(model.simulate(x), np.cumsum(x, 1), atol=1e-3)
