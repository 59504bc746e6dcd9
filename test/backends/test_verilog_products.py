"""Products in DSPs and in LUTs: the RTL's bits at the ends of each range, and what it takes."""

import numpy as np
import pytest
from checks import convert
from products import RANGES, dense_layers, extreme_codes, image_layers, with_several_pixels
from rtl_checks import assert_lint_clean, needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q.backends.verilog.cosim import run_frames

pytestmark = needs_verilator


def assert_exact_at_the_ends(model):
    model.write()
    assert_lint_clean(model)
    graph = model._design.graph
    codes = extreme_codes(graph)
    expected = graph.evaluate(codes)
    run = run_frames(model._project.description, codes, stall_seed=1)
    for layer, got in zip(graph.outputs, run.outputs, strict=True):
        np.testing.assert_array_equal(got, expected[layer.name], layer.name)


@pytest.mark.parametrize(("seed", "board", "clock"), [(0, "Pynq-Z2", 10), (1, "ZCU104", 4), (2, "ZCU104", 2)])
@pytest.mark.parametrize("multiplier", ["dsp", "lut"])
def test_folded_products(multiplier, seed, board, clock, tmp_path):
    onnx, config = dense_layers(seed, [multiplier], RANGES if multiplier == "dsp" and clock > 2 else RANGES[seed::3])
    keywords = {"backend": "Verilog", "io_type": "io_stream", "board": board, "clock_period": clock}
    assert_exact_at_the_ends(convert(onnx, tmp_path, config, **keywords))


@pytest.mark.parametrize(("multiplier", "board"), [("dsp", "Pynq-Z2"), ("lut", "ZCU104")])
def test_pixels_that_share_their_weights(multiplier, board, tmp_path):
    config = {"Model": {"Multiplier": multiplier, "PipelineStyle": "pipeline"}}
    keywords = {"backend": "Verilog", "io_type": "io_parallel", "board": board, "clock_period": 10}
    assert_exact_at_the_ends(convert(image_layers(0, RANGES[::2]), tmp_path, config, **keywords))


@pytest.mark.parametrize(("multiplier", "board"), [("dsp", "ZCU104"), ("lut", "Pynq-Z2")])
def test_several_pixels_between_streams(multiplier, board, tmp_path):
    onnx = image_layers(1, RANGES[1::3] if multiplier == "dsp" else [RANGES[1], RANGES[-1]])
    keywords = {"backend": "Verilog", "io_type": "io_stream", "board": board, "clock_period": 10}
    assert_exact_at_the_ends(convert(onnx, tmp_path, with_several_pixels(onnx, multiplier), **keywords))
