"""Both kernels of a window, in both backends, against NumPy's gather.

HLS4ML_Q_WINDOWS sets how many random windows each backend runs.
"""

import os

import numpy as np
import pytest
from graphs import Graph, random_inputs
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401
from schedules import convert
from synthesizability import check
from windows import moving_model, window_foldings

from hls4ml_q.backends.cpp import positions

PER_COMPILE = 8
FIRSTS = range(0, int(os.environ.get("HLS4ML_Q_WINDOWS", PER_COMPILE)), PER_COMPILE)


def folded(first, folder, **keywords):
    onnx = moving_model(*range(first, first + PER_COMPILE))
    return convert(onnx, window_foldings(onnx, first), io_type="io_stream", output_dir=folder, **keywords)


@needs_verilator
@pytest.mark.parametrize("first", FIRSTS)
def test_in_verilog(first, tmp_path):
    assert_sound(folded(first, tmp_path, backend="Verilog"))


@pytest.mark.parametrize("by_tables", [False, True])
@pytest.mark.parametrize("first", FIRSTS)
def test_in_cpp(first, by_tables, tmp_path, monkeypatch):
    if by_tables:
        monkeypatch.setattr(positions, "_MOST_CASES", 0)
    model = folded(first + 1000, tmp_path)
    graph = model._design.graph
    x = random_inputs(graph, 4)
    expected = graph.evaluate([layer.port.encode(each) for layer, each in zip(graph.inputs, x)])
    for layer, got in zip(graph.outputs, model.simulate(x), strict=True):
        np.testing.assert_array_equal(got, layer.port.decode(expected[layer.name]).astype(got.dtype), layer.name)
    assert check(tmp_path / "firmware", "myproject") == []


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("simd", [1, 9])
def test_a_usual_window_has_plain_counters_and_no_tables(stride, simd, tmp_path):
    g = Graph()
    y = g.conv(g.quant(g.input(1, 64, 64), 4), 2, (3, 3), pads=[1] * 4, strides=[stride] * 2, name="conv")
    convert(g.model(y), {"conv_window": {"SIMD": simd}}, io_type="io_stream", output_dir=tmp_path).write()
    parameters = (tmp_path / "firmware/parameters.h").read_text()
    assert "> row_counter;" in parameters and "span_counter" not in parameters
    assert not list(tmp_path.glob("firmware/weights/*window*"))
