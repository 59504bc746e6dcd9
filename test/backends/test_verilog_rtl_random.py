"""RTL = layer graph, on random quantized graphs, folded at random or as one pipeline.

HLS4ML_Q_RTL_GRAPHS sets how many are simulated in each style, and HLS4ML_Q_FIRST_GRAPH the first one's seed.
"""

import os
from itertools import count, islice
from random import Random

import pytest
from checks import convert
from graphs import lowered, random_foldings, random_model
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q.schedule.limits import MODEST

pytestmark = needs_verilator

GRAPHS, FIRST = int(os.environ.get("HLS4ML_Q_RTL_GRAPHS", 5)), int(os.environ.get("HLS4ML_Q_FIRST_GRAPH", 0))
PER_COMPILE = 5
PARTS = ("xczu7ev-ffvc1156-2-e", "LFE5U-85F-8BG381C", "xc7a200tsbg484-1")
MAX_LANES = 250  # of a graph that becomes one pipeline
FIRSTS = range(FIRST, FIRST + GRAPHS, PER_COMPILE)


def target(first):
    """The clock decides where registers go, and the family how adders, products and memories are built."""
    random = Random(first)
    clock = {"clock_period": random.choice([2, 3, 5, 10]), "axi_width": random.choice([None, 128])}
    return {"backend": "Verilog", "part": PARTS[first // PER_COMPILE % len(PARTS)], **clock}


@pytest.mark.parametrize("first", FIRSTS)
def test_folded_at_random(first, tmp_path):
    onnx = random_model(*range(first, first + PER_COMPILE))
    assert_sound(convert(onnx, tmp_path, random_foldings(onnx, first), io_type="io_stream", **target(first)))


def unrolls_quickly(seed):
    layers = lowered(random_model(seed))[1].layers
    return sum(layer.size for layer in layers) <= MAX_LANES and all(MODEST.unfolds(layer) for layer in layers)


@pytest.mark.parametrize("first", FIRSTS)
def test_as_one_pipeline(first, tmp_path):
    onnx = random_model(*islice(filter(unrolls_quickly, count(100 * first)), PER_COMPILE))
    strategy = "distributed_arithmetic" if first // PER_COMPILE % 2 else "Latency"
    config = {"Model": {"PipelineStyle": "pipeline", "Strategy": strategy}}
    model = convert(onnx, tmp_path, config, io_type="io_parallel", **target(first))
    assert model._design.schedule.pipelined
    assert_sound(model)
