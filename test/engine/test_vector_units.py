"""Attention and norms between the engine's layers, on stages that all blocks share."""

import numpy as np
import pytest
from engines import assert_runs, on_engine
from graphs import Graph, lowered, random_inputs
from random_transformers import random_transformer
from rtl_checks import needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q.engine.fusion import fuse
from hls4ml_q.engine.padded_keys import with_padded_keys
from hls4ml_q.ir.layers import MatMul, MatVec


def codes_for(graph, count):
    return [layer.port.encode(x) for layer, x in zip(graph.inputs, random_inputs(graph, count))]


def network_of(model):
    return model._design.schedule.engine.engine.network


def test_more_blocks_take_no_more_stages(tmp_path):
    sources = (random_transformer(0, blocks, is_gated=False, residual_bits=8, mask="causal") for blocks in (2, 5))
    shallow, deep = (on_engine(source, tmp_path, TargetFPS=10) for source in sources)
    network = network_of(deep)
    assert sum(isinstance(layer, MatVec) for layer in network.inside) == 2 + 5 * 6
    assert sorted(len(unit.calls) for unit in network.units)[-1] >= 5
    assert deep.estimate()["LUT"] < 1.4 * shallow.estimate()["LUT"]
    listed = {layer["Name"] for layer in deep.estimate()["Layers"]}
    assert listed >= {layer.name for layer in deep._design.graph.layers}
    assert "vector unit" in str(deep.estimate()["Notes"])


@pytest.mark.parametrize(("seed", "given"), [*((seed, {}) for seed in range(6)), (0, {"tokens": 70, "mask": "causal"})])
def test_a_unit_gives_each_row_of_each_call_its_own_results(seed, given):
    network = fuse(lowered(random_transformer(seed, 3, **given))[1])
    values = network.graph.evaluate(codes_for(network.graph, 1), keep_all=True)
    for unit in network.units:
        shared, rows = unit.graph([1] * len(unit.input_types), [1] * len(unit.output_types)), unit.row_count
        found = {
            sent: np.concatenate([values[call.inputs[number].name] for call in unit.calls], axis=1).reshape(rows, -1)
            for number, sent in enumerate(shared.inputs)
        }
        for layer in (each for each in shared.layers if each not in found):
            built = unit.for_all_rows(layer)
            operands = (found[source].reshape(-1, source.size * built.size // layer.size) for source in layer.inputs)
            found[layer] = built.evaluate(*operands).astype(np.int64).reshape(rows, -1)
        for number, returned in enumerate(shared.outputs):
            wanted = np.concatenate([values[call.outputs[number].name] for call in unit.calls], axis=1)
            np.testing.assert_array_equal(found[returned].ravel(), wanted.ravel())


def test_padded_keys_change_no_result():
    graph = lowered(random_transformer(1, 1, tokens=37, mask=None))[1]
    padded, codes = with_padded_keys(graph), codes_for(graph, 3)
    assert next(layer.n_out for layer in padded.layers if isinstance(layer, MatMul)) == 40
    for name, wanted in graph.evaluate(codes).items():
        np.testing.assert_array_equal(padded.evaluate(codes)[name], wanted)


@needs_verilator
def test_a_cnn_goes_on_behind_a_layer_that_the_engine_refuses(tmp_path):
    """The divisor of this pool depends on the position."""
    g = Graph(4)
    x = g.quant(g.conv(g.quant(g.input(3, 6, 7), 8), 4, (3, 3), 8), 8)
    x = g.quant(g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4), 8)
    model = on_engine(g.model(g.quant(g.conv(x, 5, (3, 3), 8), 8)), tmp_path, TargetFPS=5e4)
    assert [part["Kind"] for part in model.estimate()["Engine"]["Timeline"]].count("matvec") == 2
    assert "depends on the position" in str(model.estimate()["Notes"])
    assert_runs(model)
