"""Transformers as exports have them: other masks, shared keys, zero points, and sums without a quantizer."""

import numpy as np
import pytest
from engines import assert_runs, on_engine
from graphs import Graph, lowered, random_inputs
from rtl_checks import needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q.engine.broadcasts import with_late_broadcasts
from hls4ml_q.engine.fusion import fuse
from hls4ml_q.engine.padded_keys import with_padded_keys
from hls4ml_q.engine.reshaping import with_rows_of
from hls4ml_q.errors import ConfigError
from hls4ml_q.ir.layers import MatMul, MatVec

SMALL_ARRAY = {"EnginePixels": 2, "EnginePE": 4, "TargetFPS": 100}


def dense(g, x, outputs, **quantizer):
    return g.quant(g.MatMul(x, g.weights(x.shape[-1], outputs, bits=8)), **quantizer)


def causal(tokens):
    return np.triu(np.full((tokens, tokens), -np.inf), 1)


def attention(g, x, heads=2, groups=2, masks=(), zero=0.0):
    """Gives the heads' results side by side, and the probabilities. A single group is shared by broadcasting."""
    tokens = x.shape[1]

    def split(count):
        return g.Transpose(g.Reshape(dense(g, x, 4 * count, zero=zero), [1, tokens, count, 4]), perm=[0, 2, 1, 3])

    scores = g.quant(g.MatMul(split(heads), g.Transpose(split(groups), perm=[0, 1, 3, 2])))
    for mask in masks:
        scores = g.Add(scores, mask)
    probabilities = g.quant(g.Softmax(scores), 8, 1 / 255, signed=False)
    y = g.Transpose(g.MatMul(probabilities, split(groups)), perm=[0, 2, 1, 3])
    return g.Reshape(y, [1, tokens, 4 * heads]), probabilities


def norm(g, x):
    return g.LayerNormalization(x, np.ones(x.shape[-1]), g.noise(x.shape[-1]))


def assert_same_results(graph, other):
    codes = [layer.port.encode(x) for layer, x in zip(graph.inputs, random_inputs(graph, 4))]
    for wanted, got in zip(graph.evaluate(codes).values(), other.evaluate(codes).values(), strict=True):
        np.testing.assert_array_equal(got, wanted)


def fused_whole(model):
    """All its sums of products are on the array, and its results are the same."""
    graph = lowered(model)[1]
    network = fuse(graph)
    outside = set(network.graph.layers) - network.inside
    assert not [layer.name for layer in outside if isinstance(layer, MatVec | MatMul)]
    assert_same_results(graph, network.graph)
    return network


@pytest.mark.parametrize(("groups", "zero"), [(1, 0.0), (1, -9.0), (3, -9.0)])
def test_heads_are_read_in_place_with_broadcast_keys_and_with_zero_points(groups, zero):
    g = Graph(1)
    y, _ = attention(g, g.quant(g.input(7, 5)), heads=3, groups=groups, zero=zero)
    network = fused_whole(g.model(dense(g, g.quant(y), 3)))
    assert [each.kind for each in network.operations].count("matmul") == 2
    assert {each.kind for each in network.operations} == {"matvec", "matmul"}


def test_a_causal_mask_together_with_a_padding_mask():
    g = Graph(1)
    x = g.quant(g.input(7, 5))
    padding = g.Mul(g.quant(g.input(1, 1, 7), 1, 1.0, signed=False), -1e4)
    y, _ = attention(g, x, masks=(causal(7), padding))
    network = fused_whole(g.model(dense(g, g.quant(y), 3)))
    assert [each.tensor.size for each in network.transfers if each.repeats] == [7]


def test_a_padding_mask_that_is_first_expanded_over_the_heads_stays_one_row():
    """As in PyTorch's MultiheadAttention."""
    g = Graph(1)
    x = g.quant(g.input(7, 5))
    hidden = g.Where(g.input(1, 1, 7, dtype=bool), -np.inf, 0.0)
    y, _ = attention(g, x, masks=[g.Expand(hidden, [1, 2, 1, 7])])
    graph = lowered(g.model(dense(g, g.quant(y), 3)))[1]
    network = fuse(with_late_broadcasts(graph))
    assert [layer.size for layer in network.inputs] == [7 * 5, 7]
    assert_same_results(graph, network.graph)


def residual_blocks(is_post_norm, bits=None):
    g = Graph(1)
    x = dense(g, g.quant(g.input(5, 4)), 8)
    for _ in range(3):
        y = g.Add(x, dense(g, g.quant(x if is_post_norm else norm(g, x)), 8))
        y = norm(g, y) if is_post_norm else y
        x = g.quant(y, bits) if bits else y
    return g.model(x)


@pytest.mark.parametrize(("is_post_norm", "bits"), [(True, 16), (True, None), (False, None)])
def test_a_residual_that_no_product_reads_passes_from_unit_to_unit(is_post_norm, bits):
    assert fused_whole(residual_blocks(is_post_norm, bits)).data_bits == 16


def test_norms_share_no_unit_if_its_stream_would_be_too_wide_to_store():
    """16 bits with a sign and 16 without take 17 together."""
    g = Graph(1)
    x = g.quant(g.input(5, 4))
    for signed in (True, False, True):
        x = dense(g, x, 8, bits=16, signed=signed)
        x = g.quant(g.Add(x, g.quant(norm(g, x))))
    network = fused_whole(g.model(dense(g, x, 3)))
    assert max(tensor.type.width for tensor in network.tensors) == network.data_bits == 16


def test_the_tensors_of_one_stream_are_stored_alike():
    """Only the first norm's input also goes to the pools' unit, whose other input has a sign."""
    g = Graph(1)
    x = g.quant(g.input(5, 4))
    both, only_normed, only_pooled = (dense(g, x, 8, signed=signed) for signed in (False, False, True))
    results = [g.quant(norm(g, each)) for each in (both, only_normed)]
    results += [g.ReduceMin(each, [-1]) for each in (both, only_pooled)]
    network = fused_whole(g.model(*(dense(g, each, 3) for each in results)))
    assert [len(unit.calls) for unit in network.units] == [2, 2]
    sent = [each for each in network.transfers if each.unit is not None and not each.enters]
    assert len({(each.port, network.offset(each.tensor)) for each in sent}) == 2


def test_a_norm_may_read_sums_that_have_no_quantizer():
    g = Graph(1)
    sums = g.MatMul(g.quant(g.input(5, 9)), g.weights(9, 8, bits=8))
    fused_whole(g.model(dense(g, g.quant(norm(g, sums)), 3)))


def test_a_product_that_wrote_its_heads_side_by_side_can_still_be_refused():
    g = Graph(1)
    y, _ = attention(g, g.quant(g.input(7, 5)))
    graph = lowered(g.model(dense(g, y, 3)), {"Model": {"ReloadableWeights": True}})[1]
    network = fuse(graph)
    assert {layer.name for layer in graph.layers if isinstance(layer, MatMul)} <= network.refused.keys()
    assert_same_results(graph, network.graph)


def test_keys_are_padded_once_in_a_chain_of_products():
    g = Graph(1)
    x = g.quant(g.input(37, 5))
    y = g.quant(g.MatMul(dense(g, x, 4), g.Transpose(dense(g, x, 4), perm=[0, 2, 1])))
    y = g.quant(g.MatMul(y, dense(g, x, 35)))
    graph = lowered(g.model(g.quant(g.MatMul(y, g.quant(g.input(35, 3))))))[1]
    assert_same_results(graph, with_padded_keys(graph))


def test_keys_that_are_the_pixels_of_an_image_keep_full_rows():
    """The slice of one row lets the image pass for several sequences, each of which would end in unused pixels."""
    g = Graph(1)
    image = g.quant(g.conv(g.quant(g.input(3, 4, 5)), 8, (1, 1), 8))
    y, _ = attention(g, g.Transpose(g.Reshape(image, [1, 8, 20]), perm=[0, 2, 1]), masks=[causal(20)])
    row = g.quant(g.conv(g.Slice(image, [1], [2], [2]), 2, (1, 1), 8))
    network = with_rows_of(fused_whole(g.model(dense(g, g.quant(y), 3), row)), 2)
    for each in (each for each in network.passes if each.matrix):
        assert each.matrix.tensor.shape == (4, 5, 8)
        assert each.matrix.reach is None or len(each.matrix.reach) == each.rows.count * each.source.width


def test_too_little_memory_for_the_keys_is_explained(tmp_path):
    g = Graph(1)
    y, _ = attention(g, g.quant(g.input(30, 5)))
    with pytest.raises(ConfigError, match="all queries, keys and values"):
        on_engine(g.model(dense(g, g.quant(y), 3)), tmp_path, EngineMemory=400, **SMALL_ARRAY)


@needs_verilator
def test_a_units_results_may_be_outputs_even_if_they_are_too_wide_to_store(tmp_path):
    g = Graph(1)
    x = norm(g, dense(g, g.quant(g.input(5, 4)), 4))
    y, probabilities = attention(g, g.quant(x), groups=1, zero=3.0)
    model = on_engine(g.model(dense(g, g.quant(y), 3), probabilities, x), tmp_path, **SMALL_ARRAY)
    assert not {"matvec", "matmul"} & {stage.layer.kind for stage in model._design.schedule.stages}
    assert any("piece" in stage.name for stage in model._design.schedule.stages)
    assert_runs(model, cycles_within=0.1)
