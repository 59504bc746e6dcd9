"""Both kernels of a window, in both backends, against NumPy's gather.

HLS4ML_Q_WINDOWS sets how many random windows each backend runs.
"""

import os

import numpy as np
import pytest
from graphs import random_inputs
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401
from schedules import convert
from synthesizability import check
from windows import moving_model, window_foldings

PER_COMPILE = 8
FIRSTS = range(0, int(os.environ.get("HLS4ML_Q_WINDOWS", PER_COMPILE)), PER_COMPILE)


def folded(first, folder, **keywords):
    onnx = moving_model(*range(first, first + PER_COMPILE))
    return convert(onnx, window_foldings(onnx, first), io_type="io_stream", output_dir=folder, **keywords)


@needs_verilator
@pytest.mark.parametrize("first", FIRSTS)
def test_in_verilog(first, tmp_path):
    assert_sound(folded(first, tmp_path, backend="Verilog"))


@pytest.mark.parametrize("first", FIRSTS)
def test_in_cpp(first, tmp_path):
    model = folded(first + 1000, tmp_path)
    graph = model._design.graph
    x = random_inputs(graph, 4)
    expected = graph.evaluate([layer.port.encode(each) for layer, each in zip(graph.inputs, x)])
    for layer, got in zip(graph.outputs, model.simulate(x), strict=True):
        np.testing.assert_array_equal(got, layer.port.decode(expected[layer.name]).astype(got.dtype), layer.name)
    assert check(tmp_path / "firmware", "myproject") == []
