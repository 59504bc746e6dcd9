"""Transformers on the engine: what runs on the array, what a mask saves, and what the widths cost."""

import numpy as np
import pytest
from engines import assert_runs, on_engine
from graphs import Graph
from random_transformers import random_transformer
from rtl_checks import needs_verilator, quick_compiles  # noqa: F401

PLAIN = {"groups": 1, "heads": 2, "each": 4, "mask": None, "weight_bits": 8, "residual_bits": 8, "query_bits": 8}
PLAIN |= dict.fromkeys(("is_rms", "is_rotary", "is_gated", "scales_by_head"), False)
SMALL_ARRAY = {"EnginePixels": 1, "EnginePE": 4, "TargetFPS": 100}


def block_on(folder, settings=SMALL_ARRAY, **given):
    return on_engine(random_transformer(0, 1, **PLAIN | given), folder, **settings)


def timeline(model, kind):
    return [part for part in model.estimate()["Engine"]["Timeline"] if part["Kind"] == kind]


def engine_of(model):
    return model._design.schedule.engine.engine


def array_cycles_of_attention(model):
    runs = (run for run in engine_of(model).program.runs if run.of.matrix)
    return sum(run.positions * int(run.groups.words.sum()) for run in runs)


def test_heads_and_shared_keys_are_addressed_and_never_copied(tmp_path):
    model = block_on(tmp_path, tokens=8, groups=2, heads=6)
    kinds = {part["Kind"] for part in model.estimate()["Engine"]["Timeline"]}
    assert kinds == {"receive", "matvec", "matmul", "send"} and len(timeline(model, "matmul")) == 2
    assert "matmul" not in {stage.layer.kind for stage in model._design.schedule.stages}


def test_an_array_that_is_not_square_leaves_the_products_to_a_vector_unit(tmp_path):
    model = block_on(tmp_path, {"EnginePE": 4, "EngineSIMD": 2, "TargetFPS": 100}, tokens=8)
    assert not timeline(model, "matmul")
    assert "matmul" in {stage.layer.kind for stage in model._design.schedule.stages}


def test_a_causal_mask_skips_nearly_half_of_the_products(tmp_path):
    whole, causal = (block_on(tmp_path, tokens=128, mask=mask) for mask in (None, "causal"))
    assert array_cycles_of_attention(whole) == 2 * 2 * 128 * 128 * 4 // 16
    assert array_cycles_of_attention(causal) == array_cycles_of_attention(whole) * 9 // 16


@pytest.mark.parametrize("mask", [None, "causal", "keys"])
def test_memory_grows_with_the_sequence_and_not_with_its_square(mask, tmp_path):
    def stored_values(tokens):
        schedule = block_on(tmp_path, tokens=tokens, mask=mask)._design.schedule
        assert not schedule.engine.engine.has_tiles
        fifos = sum(link.depth * link.lanes for stage in schedule.stages for link in stage.outputs)
        return np.array([schedule.engine.depth * 4, fifos, schedule.resources.bram + 16 * schedule.resources.uram])

    assert (stored_values(1024) <= 2.5 * stored_values(512)).all()


def test_the_softmax_works_while_the_array_does(tmp_path):
    plan = block_on(tmp_path, tokens=64, heads=6)._design.schedule.engine
    spans = plan.timeline.spans
    scores, values = (spans[task] for task in plan.engine.network.operations if task.matrices)
    assert values.start < scores.end
    in_turn = sum(max(span.busy.values()) for span in spans.values() if scores.start <= span.start <= values.start)
    assert values.end - scores.start < 0.8 * in_turn


def three_layers(first_bits=8, hidden_bits=8):
    g = Graph(5)
    x = g.quant(g.input(16, 64), 8)
    for outputs, weight_bits, bits in ((64, first_bits, 8), (64, 8, hidden_bits), (16, 8, 8)):
        weights = g.quant(g.noise(64, outputs), weight_bits, narrow=True)
        x = g.quant(g.MatMul(x, weights), bits)
    return g.model(x)


def test_narrow_weights_are_packed_beside_wide_ones(tmp_path):
    def traffic(bits):
        model = on_engine(
            three_layers(first_bits=bits), tmp_path, EnginePixels=1, EnginePE=8, EngineSIMD=8, TargetFPS=100
        )
        return [part["Bytes"] for part in timeline(model, "matvec")], model.estimate()["DSP"]

    (wide, dsps), (narrow, same_dsps) = traffic(8), traffic(4)
    assert wide[0] - narrow[0] == 64 * 64 // 2 and wide[1:] == narrow[1:] and dsps == same_dsps


def test_a_wide_tensor_costs_its_own_layer_time_and_no_multipliers(tmp_path):
    narrow, wide = (
        on_engine(three_layers(hidden_bits=bits), tmp_path, EnginePixels=1, EnginePE=4, EngineSIMD=4, TargetFPS=100)
        for bits in (8, 16)
    )
    assert engine_of(wide).dot_lane.resources.dsp == engine_of(narrow).dot_lane.resources.dsp
    slowdowns = [a["Cycles"] / b["Cycles"] for a, b in zip(timeline(wide, "matvec"), timeline(narrow, "matvec"))]
    assert slowdowns == pytest.approx([1, 1, 2], rel=0.15)


@needs_verilator
def test_the_scores_of_a_vocabulary_are_tiled_by_channels(tmp_path):
    """Tiles of tokens would each fetch all weights again."""
    g = Graph(6)
    source = g.model(g.dense(g.quant(g.dense(g.quant(g.input(21, 5), 8), 96, 8), 8), 400, 8))
    model = on_engine(source, tmp_path, EnginePixels=2, EnginePE=12, EngineSIMD=8, EngineMemory=8000, TargetFPS=100)
    scores = timeline(model, "matvec")[-1]
    runs = [run for run in engine_of(model).program.runs if run.task.name == scores["Name"]]
    assert scores["Tiles"] > 2 and sum(len(run.groups) for run in runs) == -(-400 // 12)
    assert_runs(model)


@needs_verilator
def test_a_long_causal_sequence_with_rotary_positions_and_shared_keys(tmp_path):
    """An odd number of outputs also leaves each product a DSP of its own."""
    settings = {"EnginePixels": 2, "EnginePE": 3, "TargetFPS": 1e4}
    given = {"tokens": 65, "mask": "causal", "is_rotary": True, "is_rms": True, "weight_bits": 4, "residual_bits": 13}
    assert_runs(block_on(tmp_path, settings, **given))
