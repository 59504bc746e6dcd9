"""Embeddings and constants by position are stored in few bits, and stay exact."""

from fractions import Fraction

import numpy as np
import pytest
from checks import assert_exact, evaluate
from embeddings import indices, with_positions
from graphs import Graph, lowered, random_inputs
from loaded import retrained

from hls4ml_q.api.verification import verify
from hls4ml_q.ir.layers import Embedding, ExternalTable, Rescale
from hls4ml_q.ir.steps import Round
from hls4ml_q.lowering.reloading import with_values_of
from hls4ml_q.schedule.external_layers import holding

ROWS, COLUMNS = 1024, 64


def only(kind, model):
    (layer,) = (layer for layer in lowered(model)[1].layers if isinstance(layer, kind) and layer.size > ROWS)
    return layer


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR"])
@pytest.mark.parametrize("scales", [(0.25, 0.5), (0.1, 0.3, 0.7)], ids=["ties", "near ties"])
def test_a_table_with_a_scale_for_each_row_holds_the_next_quantizers_integers(scales, mode):
    g = Graph()
    codes = g.rng.integers(-12, 12, (ROWS, COLUMNS), np.int8)
    by_row, by_column = (g.rng.choice(scales, count).astype(np.float32) for count in (ROWS, COLUMNS))
    rows = g.Gather(g.DequantizeLinear(codes, by_row, axis=0), indices(g, ROWS, ROWS))
    model = g.model(g.quant(g.Mul(rows, 3.0), 6, scale=6 * by_column, mode=mode))

    rounding, steps = Round({"ROUND": "half_even", "FLOOR": "floor"}[mode], -32, 31), 6 * by_column
    exact = np.vectorize(lambda code, scale, step: rounding.exact(3 * code * Fraction(scale) / Fraction(step)))
    wanted = exact(codes.astype(object), by_row[:, None].astype(object), steps.astype(object))
    assert only(Embedding, model).type.width <= 6
    np.testing.assert_array_equal(np.rint(evaluate(model, np.arange(ROWS)[None])[0] / steps), wanted)


@pytest.mark.parametrize("reader", ["output", "by position"])
def test_a_table_keeps_its_values_unless_the_quantizer_alone_reads_it(reader):
    g = Graph()
    rows = g.Gather(g.weights(ROWS, COLUMNS, bits=8), indices(g, ROWS, 20))
    outputs = [g.quant(rows, 3), rows] if reader == "output" else [g.quant(g.Add(rows, g.noise(20, 1)), 3)]
    assert only(Embedding, g.model(*outputs)).type.width == 8
    assert_exact(g.model(*outputs))


def test_a_large_constant_under_gather_nd_is_an_embedding():
    g = Graph()
    model = g.model(g.GatherND(g.weights(32, 32, COLUMNS, bits=5), indices(g, 32, 20, 2)))
    assert only(Embedding, model).values.shape == (1, ROWS, COLUMNS)
    assert_exact(model)


@pytest.mark.parametrize("seed", range(4))
def test_a_position_embedding_takes_one_narrow_table(seed):
    model = with_positions(seed)
    layer = only(Rescale, model)
    sizes = {name: table.size for name, table in layer.tables.items()}
    assert sizes.pop("bias") == layer.size and max(sizes.values()) <= max(layer.shape)
    assert layer.constants["bias"].type.width - layer.bias_zeros <= 18
    assert_exact(model, x=np.arange(-128, 128).repeat(layer.size).reshape(256, *layer.shape[1:]) / np.float32(32))


def test_an_external_table_gets_each_index_once_however_the_indices_were_moved():
    g = Graph()
    moved = [
        g.Transpose(indices(g, 11, 2, 3), perm=[0, 2, 1]),
        g.Expand(indices(g, 11, 1, 3), [1, 4, 3]),
        g.Pad(g.Clip(indices(g, 11, 9), np.int32(3), np.int32(7)), [0, 1, 0, 2]),
        g.Clip(indices(g, 11, 2, 3, 4), np.int32(3), np.int32(7)),
    ]
    graph = lowered(g.model(*(g.Gather(g.weights(11, columns), x) for x in moved for columns in (1, 5))))[1]
    external = holding(graph, [layer.name for layer in graph.layers])
    codes = [layer.port.encode(x) for layer, x in zip(graph.inputs, random_inputs(graph))]
    assert sum(isinstance(layer, ExternalTable) for layer in external.layers) == 2 * len(moved)
    np.testing.assert_equal(external.evaluate(codes), graph.evaluate(codes))


def test_a_large_table_is_reloaded_with_its_quantizer():
    g, config = Graph(), {"Model": {"ReloadableWeights": True}}
    model = g.model(
        g.MatMul(g.quant(g.Gather(g.weights(ROWS, COLUMNS, bits=8), indices(g, ROWS, 3)), 5), g.weights(COLUMNS, 2))
    )
    built = lowered(model, config)[1]
    source, new = lowered(retrained(model), config, built)
    assert verify(source, with_values_of(built, new), None, None, None).ok
