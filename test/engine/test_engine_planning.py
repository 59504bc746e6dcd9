"""When the engine is chosen, what it takes in, and what its estimate says."""

import logging

import numpy as np
import pytest
from checks import convert
from engines import RandomCnn, on_engine
from graphs import Graph, lowered

import hls4ml_q
from hls4ml_q.engine.fusion import fuse
from hls4ml_q.engine.layout import Array, Channels, Layout, band_widths
from hls4ml_q.engine.overlap import tensors_of
from hls4ml_q.engine.placement import place, words_for_all
from hls4ml_q.errors import ConfigError


def deep(layers=4, channels=24):
    g = Graph()
    x = g.quant(g.input(channels, 12, 12), 8)
    for number in range(layers):
        x = g.quant(g.Relu(g.conv(x, channels, (3, 3), 8, pads=[1] * 4, name=f"conv{number}")), 8, signed=False)
    return g.model(x)


@pytest.fixture
def small_part(tmp_path):
    """It has too little RAM for the weights, or for a buffer and a stage for each layer."""
    path = tmp_path / "devices.yml"
    path.write_text("Parts: {xc7small: {Family: xc7, LUT: 3000, FF: 6000, BRAM_18K: 8, DSP: 10, URAM: 0}}")
    return {"part": "xc7small", "device_file": path, "io_type": "io_stream"}


def test_it_is_taken_only_where_dataflow_does_not_fit(tmp_path, small_part):
    def style(layers):
        config = {"Model": {"TargetFPS": 20}}
        estimate = convert(deep(layers), tmp_path, config, backend="Verilog", **small_part).estimate()
        assert estimate["Fits"] and estimate["FPS"] >= 20
        return estimate["PipelineStyle"]

    assert (style(1), style(4)) == ("dataflow", "engine")


def test_vitis_says_that_only_the_verilog_backend_builds_it(tmp_path, small_part):
    with pytest.raises(ConfigError, match=r"does not fit xc7small.*It fits on the engine.*backend='Verilog'"):
        convert(deep(), tmp_path, {"Model": {"TargetFPS": 20}}, **small_part)
    with pytest.raises(ConfigError, match="only the Verilog backend builds"):
        convert(deep(1), tmp_path, {"Model": {"PipelineStyle": "engine"}})
    asked = {"Model": {"TargetFPS": 20, "PipelineStyle": "dataflow"}}
    assert convert(deep(), tmp_path, asked, **small_part).estimate()["Fits"] is False


def test_its_area_follows_the_rate_and_not_the_depth(tmp_path):
    def luts(layers, products_a_cycle):
        fps = products_a_cycle * 250e6 / (layers * 144 * 9 * 24 * 24)
        estimate = on_engine(deep(layers), tmp_path, TargetFPS=fps, clock_period=4).estimate()
        assert estimate["FPS"] >= fps and estimate["Engine"]["Utilization"] > 0.6
        return estimate["LUT"]

    assert luts(12, 50) == pytest.approx(luts(3, 50), rel=0.25) and luts(3, 500) > 2 * luts(3, 50)


def test_the_estimate_and_the_reports_show_each_layer(tmp_path):
    model = on_engine(deep(3), tmp_path, TargetFPS=2000)
    estimate = model.estimate()
    timeline, layers = estimate["Engine"]["Timeline"], {layer["Name"]: layer for layer in estimate["Layers"]}
    assert [part["Kind"] for part in timeline] == ["receive", "matvec", "matvec", "matvec", "send"]
    assert sum(part["Cycles"] for part in timeline) == estimate["IntervalCycles"]
    assert sum(part["Bytes"] for part in timeline) == estimate["ExternalBytesPerFrame"] > 3 * 9 * 24 * 24
    assert layers["conv1"]["Bound"] == "multipliers" and layers["conv1"]["Utilization"] > 0.8
    assert sum(layer["LUT"] for layer in layers.values()) == pytest.approx(estimate["LUT"], rel=0.1)
    assert "on the engine" in model.summary() and model.graph["conv1"].get_attr("cycles") == layers["conv1"]["Cycles"]
    model.write()
    assert "Timeline" in hls4ml_q.report.write_html_report(tmp_path).read_text()


def test_a_stored_design_stays_the_same_engine(tmp_path, small_part):
    model = convert(deep(), tmp_path / "a", {"Model": {"TargetFPS": 20}}, backend="Verilog", **small_part)
    model.save(tmp_path / "saved.zip")
    assert hls4ml_q.converters.load_saved_model(tmp_path / "saved.zip").estimate() == model.estimate()


def test_sizes_that_cannot_work_are_refused(tmp_path):
    with pytest.raises(ConfigError, match="no engine with EngineMemory 100 can run this model"):
        on_engine(deep(1), tmp_path, EngineMemory=100)


def test_a_model_without_a_layer_for_it_stays_a_dataflow(tmp_path, caplog):
    g = Graph()
    with caplog.at_level(logging.WARNING):
        model = convert(
            g.model(g.Relu(g.quant(g.input(4)))), tmp_path, {"Model": {"PipelineStyle": "engine"}}, backend="Verilog"
        )
    assert model.estimate()["PipelineStyle"] != "engine" and "would have no layer to run" in caplog.text


@pytest.mark.parametrize("seed", range(12))
def test_it_takes_every_layer_of_a_cnn_and_keeps_live_tensors_apart(seed):
    graph = lowered(RandomCnn(seed).model(5))[1]
    network, array = fuse(graph), Array(1, 4, 4, 2)
    assert network.refused == {} and len(network.inside) == len(graph.layers) - len(graph.inputs) - len(graph.outputs)
    layout = Layout(network, array, Channels(network, 4, 4, 2), band_widths(network, 1))
    depth = words_for_all(layout) * 3 // 4
    placement, owners = place(layout, depth, can_spill=True), np.full(depth, None)
    assert placement.external
    for task, free in placement.free.items():
        kept = [tensor for tensor in tensors_of(task) if tensor in placement.on_chip]
        for tensor in kept:
            words = owners[placement.on_chip[tensor] :][: layout.size(tensor)]
            if tensor is getattr(task, "result", None) or getattr(task, "enters", False):
                words[:] = tensor
            assert len(words) == layout.size(tensor) and all(owner is tensor for owner in words)
        owners[free.start : free.stop] = None
