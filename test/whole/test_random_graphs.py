"""Source graph = layer graph = compiled firmware, on random quantized graphs.

HLS4ML_Q_GRAPHS sets how many are compiled, and HLS4ML_Q_FIRST_GRAPH the first one's seed.
"""

import os
from contextlib import suppress
from itertools import count, islice, product
from random import Random

import numpy as np
import pytest
from checks import assert_exact, convert, verify_lowered
from engines import RandomCnn, assert_runs, on_engine
from graphs import Graph, lowered, models, random_foldings, random_inputs, random_model
from hls_checks import assert_runs_as_planned
from hypothesis import HealthCheck, given, settings
from network_variants import FloatNetwork
from random_transformers import random_transformer
from rtl_checks import checked_run, needs_verilator

from hls4ml_q import config_from_onnx_model
from hls4ml_q.engine.fusion import fuse
from hls4ml_q.errors import ConfigError

GRAPHS, FIRST = int(os.environ.get("HLS4ML_Q_GRAPHS", 32)), int(os.environ.get("HLS4ML_Q_FIRST_GRAPH", 0))
PER_COMPILE = 8
# Behind an approximate layer a quantizer may take another step, so there only firmware and layer graph are compared.
ANY_ERROR = 1e300


def assert_no_fault(result):
    """A few graphs have an input that meets no quantizer, on which drawn samples decide nothing."""
    assert result.first_mismatch is None, str(result)


@settings(max_examples=max(GRAPHS, 150), derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(models())
def test_layer_graph_equals_source_graph(model):
    result = verify_lowered(model, tolerance=ANY_ERROR)
    assert_no_fault(result)
    graph = lowered(model)[1]
    codes = graph.evaluate([layer.port.encode(x) for layer, x in zip(graph.inputs, random_inputs(graph))], True)
    for layer in graph.layers:
        assert layer.type.low <= codes[layer.name].min() and codes[layer.name].max() <= layer.type.high


@pytest.mark.parametrize("seed", range(28))
def test_float_values_up_to_a_million_are_right_or_flagged(seed):
    g = Graph()
    model = g.model(*dict.fromkeys(FloatNetwork(g, Random(seed)).grow(4)))
    x = [g.rng.uniform(-1, 1, (20, *port.shape[1:])) * 10 ** (seed % 7) for port in g.inputs]
    guessed = verify_lowered(model, x=x)
    assert guessed.ok or "overflows" in guessed.cause, str(guessed)
    calibrated = verify_lowered(model, config_from_onnx_model(model, calibration_data=x), x)
    assert calibrated.ok, str(calibrated)


def assert_firmware_is_right(converted):
    result = converted.verify(tolerance=ANY_ERROR)
    assert_no_fault(result)
    x = random_inputs(converted._design.graph, 3)
    for folded, unfolded in zip(converted.simulate(x), converted.predict(x), strict=True):
        np.testing.assert_array_equal(folded, unfolded)
    assert_runs_as_planned(converted)


@pytest.mark.parametrize("first", range(FIRST, FIRST + GRAPHS, PER_COMPILE))
def test_firmware_equals_source_graph_at_random_foldings(first, tmp_path, monkeypatch):
    number = first // PER_COMPILE
    if number % 8 != 3:  # the optimizer takes most of a compile's time
        monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    model = random_model(*range(first, first + PER_COMPILE))
    io_type = ("io_stream", "io_parallel")[number % 2]
    assert_firmware_is_right(convert(model, tmp_path, random_foldings(model, first), io_type=io_type))


@pytest.mark.parametrize("first", range(FIRST, FIRST + GRAPHS, 4 * PER_COMPILE))
def test_firmware_equals_source_graph_as_one_datapath(first, tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")

    def unrolled(*seeds):
        return convert(random_model(*seeds), tmp_path, {"Model": {"PipelineStyle": "pipeline"}})

    small = (seed for seed in count(first) if unrolled(seed)._design.schedule.pipelined)
    converted = unrolled(*islice(small, PER_COMPILE))
    assert converted._design.schedule.pipelined
    assert_firmware_is_right(converted)


def with_little_memory(model, folder, seed):
    """On an array of a random shape, with about the least memory that its tiles fit."""
    pick = Random(seed).choice
    sizes = {"EnginePE": pick([2, 3, 4, 6]), "EngineSIMD": pick([2, 3, 4]), "TargetFPS": pick([10, 1e6])}
    for memory, pixels in product((round(40 * 1.5**power) for power in range(20)), (pick([2, 3, 5]), 1)):
        with suppress(ConfigError):
            return on_engine(model, folder, EngineMemory=memory, EnginePixels=pixels, **sizes)
    raise AssertionError("no engine runs it")


@needs_verilator
@pytest.mark.parametrize("seed", range(FIRST, FIRST + GRAPHS // PER_COMPILE))
def test_the_engine_runs_a_cnn_in_tiles(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    converted = with_little_memory(RandomCnn(seed).model(5), tmp_path, seed)
    assert max(part["Tiles"] for part in converted.estimate()["Engine"]["Timeline"]) > 1
    assert_runs(converted)


@needs_verilator
@pytest.mark.parametrize("first", range(FIRST, FIRST + GRAPHS, 4 * PER_COMPILE))
def test_the_engine_runs_its_part_of_any_graph(first, tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    suited = (seed for seed in count(first) if fuse(lowered(random_model(seed))[1]).operations)
    converted = with_little_memory(random_model(*islice(suited, 3)), tmp_path, first)
    converted.write()
    checked_run(converted, 3, stall_seed=1)


@needs_verilator
@pytest.mark.parametrize("seed", range(FIRST, FIRST + GRAPHS, 4 * PER_COMPILE))
def test_the_engine_runs_attention_and_norms(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    pick = Random(seed).choice
    sizes = {"EnginePE": pick([2, 3, 4, 6, 8]), "EnginePixels": pick([1, 2, 3]), "TargetFPS": pick([2e3, 1e5])}
    converted = on_engine(random_transformer(seed, 2), tmp_path, **sizes)
    assert "matmul" in {part["Kind"] for part in converted.estimate()["Engine"]["Timeline"]}
    assert_runs(converted)


# What random graphs have found.


def test_a_uniform_meaning_behind_a_window_fits_a_tensor_of_fewer_axes():
    g = Graph()
    x = g.Slice(g.quant(g.input(6), 4), [0], [5], [1], [2])
    assert_exact(g.model(x, g.quant(g.Mul(x, g.noise(3)), 6)))


def wide_sums(g, x):
    """Inputs with scales of their own make an accumulator of many bits with a tiny scale."""
    return g.dense(g.quant(x, 12, g.rng.uniform(1e-3, 2e-3, x.shape[1])), 4)


def test_a_wide_accumulator_keeps_its_share_of_a_sum():
    g = Graph()
    model = g.model(g.Add(wide_sums(g, g.input(9)), g.quant(g.input(4), 4, 0.37)))
    assert verify_lowered(model, tolerance=1e-8)


def test_a_wide_accumulator_keeps_its_share_behind_a_concat():
    g = Graph()
    both = g.Concat(wide_sums(g, g.input(9)), g.quant(g.input(4), 4, 0.37), axis=1)
    for y in (g.dense(both, 3), g.dense(g.LeakyRelu(both), 3), g.ReduceSum(both, [1]), g.ReduceMax(both, [1])):
        assert verify_lowered(g.model(y), tolerance=1e-7)


def test_a_constant_zero_whose_scale_and_offset_cancel_is_no_fault():
    g = Graph()
    zeros = g.quant(g.Relu(g.quant(g.input(1, 7), 4, 0.1)), 2, 0.9717920, zero=1.0)
    assert_exact(g.model(g.GlobalAveragePool(zeros)))
