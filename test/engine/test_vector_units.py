"""Attention and norms between the engine's layers, on stages that all blocks share."""

import numpy as np
import pytest
from engines import assert_runs, on_engine, random_transformer
from graphs import Graph, lowered, random_inputs
from rtl_checks import needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q.engine.fusion import fuse
from hls4ml_q.engine.padded_keys import with_padded_keys
from hls4ml_q.ir.layers import MatMul, MatVec


def codes_for(graph, count):
    return [layer.port.encode(x) for layer, x in zip(graph.inputs, random_inputs(graph, count))]


def test_more_blocks_take_no_more_stages(tmp_path):
    shallow, deep = (on_engine(random_transformer(0, blocks), tmp_path, TargetFPS=10) for blocks in (2, 5))
    network = deep._design.schedule.engine.engine.network
    assert sum(isinstance(layer, MatVec) for layer in network.inside) == 1 + 5 * 6
    assert sorted(len(unit.calls) for unit in network.units)[-1] >= 5
    assert deep.estimate()["LUT"] < 1.4 * shallow.estimate()["LUT"]
    listed = {layer["Name"] for layer in deep.estimate()["Layers"]}
    assert listed >= {layer.name for layer in deep._design.graph.layers} and "vector unit" in str(
        deep.estimate()["Notes"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_unit_gives_each_call_its_own_results(seed):
    graph = lowered(random_transformer(seed, 3))[1]
    values = graph.evaluate(codes_for(graph, 1), keep_all=True)
    for unit in fuse(graph).units:
        shared = unit.graph([1] * len(unit.input_types), [1] * len(unit.output_types))
        found = {
            sent: np.concatenate([values[call.inputs[number].name] for call in unit.calls])
            for number, sent in enumerate(shared.inputs)
        }
        for layer in (each for each in shared.layers if each not in found):
            built = unit.for_all_calls(layer)
            operands = (found[source].reshape(-1, source.size * built.size // layer.size) for source in layer.inputs)
            found[layer] = built.evaluate(*operands).astype(np.int64).reshape(len(unit.calls), -1)
        for number, returned in enumerate(shared.outputs):
            wanted = np.concatenate([values[call.outputs[number].name] for call in unit.calls])
            np.testing.assert_array_equal(found[returned], wanted)


def test_padded_keys_change_no_result():
    graph = lowered(random_transformer(1, 1, tokens=37))[1]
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
