"""Embeddings in DDR: the hardware against the layer graph and the source graph."""

import numpy as np
import pytest
import synthesizability
from checks import convert
from embeddings import encoder, indices, looked_up, random_tokens, random_with_tables, with_positions
from graphs import Graph
from hls_checks import assert_runs_as_planned
from loaded import retrained
from rtl_checks import (
    assert_cocotb_passes,
    assert_lint_clean,
    checked_run,
    needs_icarus,
    needs_verilator,
)

from hls4ml_q.host.image import WeightImage

BACKENDS = ["Vitis", pytest.param("Verilog", marks=needs_verilator)]
SEEDS = 3
TABLES = {name: {"WeightMemory": "external"} for name in ("words", "positions", "segments")}


def places(model):
    return {layer["Name"]: layer["WeightMemory"] for layer in model.estimate()["Layers"]}


def assert_simulates(model):
    x = random_tokens(model, 5)
    np.testing.assert_equal(model.simulate(x), model.predict(x))
    assert model.verify(x).ok
    if model.config.config["Backend"] == "Verilog":
        assert_lint_clean(model)
        checked_run(model, 9, stall_seed=3)  # some of its indices lie outside the tables


@pytest.mark.parametrize("backend", BACKENDS)
def test_rows_of_any_length_and_width_arrive_whole(tmp_path, backend):
    """Rows that end within a beat, span several bursts or cross a page, and words that are wider than a beat."""
    g = Graph()
    shapes = {"short": (40, 1, 3, 1), "ragged": (33, 21, 7, 3), "long": (19, 300, 8, 10), "wide": (6, 24, 16, 12)}
    rows = [looked_up(g, count, columns, 3, bits, name) for name, (count, columns, bits, _) in shapes.items()]
    turned = g.Gather(g.weights(4, 11), g.Transpose(indices(g, 11, 2, 3), perm=[0, 2, 1]), axis=1, name="turned")
    rows.append(g.Transpose(turned, perm=[1, 0, 2, 3]))
    layers = {name: {"PE": shape[-1]} for name, shape in shapes.items()}
    config = {"Model": {"WeightMemory": "external"}, "LayerName": layers}
    model = convert(g.model(*rows), tmp_path, config, backend=backend, board="kv260")
    assert all(places(model)[name] == "external" for name in (*shapes, "turned"))
    assert model.estimate()["ExternalBytesPerFrame"] == 16 * (3 * (1 + 2 + 30 + 4) + 6)
    assert_simulates(model)


@needs_verilator
def test_short_and_long_rows_arrive_at_the_estimated_rate(tmp_path):
    g = Graph()
    network = g.model(looked_up(g, 50, 8, 25, name="short"), looked_up(g, 50, 200, 8, name="long"))
    config = {"Model": {"WeightMemory": "external"}, "LayerName": {"short": {"PE": 8}, "long": {"PE": 8}}}
    model = convert(network, tmp_path, config, backend="Verilog", board="kv260")
    model.write()
    run, estimate = checked_run(model, 12), model.estimate()
    assert run.intervals.mean() == estimate["IntervalCycles"] == 200
    assert run.latencies[0] == pytest.approx(estimate["LatencyCycles"], rel=0.15)


def test_the_hls_design_is_synthesizable_and_keeps_its_rate(tmp_path):
    config = {"Model": {"TargetFPS": 2e6, "ReloadableWeights": True}, "LayerName": TABLES}
    model = convert(encoder(), tmp_path, config, board="kv260")
    model.load_weights(retrained(encoder()))
    assert_runs_as_planned(model)
    assert synthesizability.check(tmp_path / "firmware", "myproject_axi") == []
    assert len(model.build(csim=True, synth=False)["CSimResults"]) > 1


@needs_icarus
def test_a_bus_error_stops_a_table_and_the_engine_behind_it_until_a_reset(tmp_path):
    g = Graph()
    network = g.model(g.MatMul(looked_up(g, 300, 20, 2), g.weights(20, 2)))
    config = {"Model": {"PipelineStyle": "engine", "TargetFPS": 2e5}, "LayerName": {"words": TABLES["words"]}}
    model = convert(network, tmp_path, config, backend="Verilog", board="pynq-z2")
    model.write()
    interface, graph = model._interface, model._design.graph
    codes = [graph.inputs[0].port.encode(random_tokens(model, 3)[0])]
    assert_cocotb_passes(
        tmp_path,
        "table_bench",
        image=np.fromfile(tmp_path / "weights.bin", np.uint8),
        frames=interface.pack(interface.inputs, codes),
        results=interface.pack(interface.outputs, list(graph.evaluate(codes).values())),
        table_bytes=model._design.schedule.engine_offset,
    )


@needs_verilator
@pytest.mark.parametrize("seeds", [range(first, first + 3) for first in range(0, SEEDS, 3)], ids=str)
def test_random_networks_with_tables(tmp_path, seeds):
    network = random_with_tables(*seeds)
    tables = {node.name: {"WeightMemory": "external"} for node in network.graph.node if node.name.startswith("table")}
    model = convert(network, tmp_path, {"LayerName": tables}, backend="Verilog", board="kv260")
    assert len(model._design.schedule.fetches) >= len(seeds)
    model.write()
    checked_run(model, 9, stall_seed=3)


@needs_verilator
def test_retrained_tables_run_on_the_same_engine(tmp_path):
    config = {"Model": {"ReloadableWeights": True, "PipelineStyle": "engine", "TargetFPS": 2e5}, "LayerName": TABLES}
    model = convert(encoder(), tmp_path, config, backend="Verilog", board="kv260")
    model.write()
    x, first = random_tokens(model, 3), WeightImage.from_bytes((tmp_path / "weights.bin").read_bytes())
    before = model.predict(x)
    image = WeightImage.from_bytes(model.load_weights(retrained(encoder())).read_bytes())
    assert image.identity == first.identity and image.external[:64] != first.external[:64]
    assert not np.array_equal(model.predict(x), before) and all(places(model)[name] == "external" for name in TABLES)
    assert_simulates(model)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_zeros_of_a_position_embedding_are_not_stored(tmp_path, backend):
    model = convert(with_positions(1), tmp_path, {"Model": {"TargetFPS": 1.5e5}}, backend=backend, board="kv260")
    x = np.random.default_rng(0).uniform(-4, 4, (3, 86, 48))
    np.testing.assert_equal(model.simulate(x), model.predict(x))
    assert model.estimate()["BRAM_18K"] <= 6
