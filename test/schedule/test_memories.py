"""Where `auto` puts weights, and what the DDR allows."""

import logging

import numpy as np
import pytest
from checks import convert
from embeddings import encoder, looked_up
from graphs import Graph
from token_simulation import run_tokens

import hls4ml_q
from hls4ml_q.errors import ConfigError
from hls4ml_q.technology.boards import PROCESSORS


@pytest.fixture(scope="module")
def network():
    """A layer of 2.1 Mb, and one of 16 kb."""
    g = Graph()
    return g.model(g.dense(g.quant(g.dense(g.quant(g.input(1024), 4), 512, name="large"), 4), 8, name="small"))


def part(folder, blocks, ultras, bandwidth=10, luts=9000):
    """With these amounts beside the DMA."""
    dma = PROCESSORS["zynqmp"].dma_room
    amounts = {"LUT": luts + dma.lut, "FF": 60000, "DSP": 90, "BRAM_18K": blocks + dma.bram, "URAM": ultras}
    (path := folder / "part.yml").write_text(
        f"Parts: {{xcmine: {amounts}}}\n"
        f"Boards: {{mine: {{Part: xcmine, Processor: zynqmp, DdrBandwidth: {bandwidth}}}}}\n"
    )
    return {"board": "mine", "device_file": str(path)}


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
@pytest.mark.parametrize(
    ("blocks", "ultras", "memory"), [(200, 20, None), (20, 12, "ultra"), (20, 2, "external"), (20, 0, "external")]
)
def test_weights_leave_the_bitstream_and_then_the_chip_only_if_they_must(
    network, tmp_path, backend, blocks, ultras, memory
):
    model = convert(
        network, tmp_path, {"Model": {"TargetFPS": 3000}}, backend=backend, **part(tmp_path, blocks, ultras)
    )
    estimate = model.estimate()
    places = {layer["Name"]: layer["WeightMemory"] for layer in estimate["Layers"]}
    assert estimate["Fits"] and estimate["FPS"] >= 3000 and places["large"] == memory and places["small"] != "external"
    assert estimate["ExternalBytesPerFrame"] == 1024 * 512 // 2 * (memory == "external")
    assert model._interface.loads == bool(memory) == any("weights.bin" in note for note in estimate["Notes"])


@pytest.mark.parametrize(("backend", "style"), [("Vitis", "dataflow"), ("Verilog", "dataflow"), ("Verilog", "engine")])
@pytest.mark.parametrize(("blocks", "memory"), [(1000, None), (20, "external")])
def test_a_table_leaves_the_chip_only_if_it_must(tmp_path, backend, style, blocks, memory):
    config = {"Model": {"TargetFPS": 3000, "PipelineStyle": style}}
    model = convert(encoder(4096, 32), tmp_path, config, backend=backend, **part(tmp_path, blocks, 0, luts=20000))
    estimate = model.estimate()
    places = {layer["Name"]: layer["WeightMemory"] for layer in estimate["Layers"]}
    assert estimate["Fits"] and estimate["FPS"] >= 3000 and places["words"] == memory and not places["segments"]


def test_a_table_stays_in_block_ram_if_its_layer_says_so(tmp_path, caplog):
    config = {"Model": {"WeightMemory": "external"}, "LayerName": {"words": {"WeightMemory": "block"}}}
    layers = convert(encoder(), tmp_path, config, backend="Verilog", board="kv260").estimate()["Layers"]
    places = {layer["Name"]: (layer["WeightMemory"], layer["BRAM_18K"] > 0) for layer in layers}
    assert (
        places["words"] == ("block", True) and places["positions"][0] == "external" and "no effect" not in caplog.text
    )


def test_tables_that_fit_only_one_at_a_time_leave_the_chip(tmp_path):
    g = Graph()
    network = g.model(*(looked_up(g, rows, 16, 4, name=f"of_{rows}") for rows in (2000, 4000, 4096)))
    model = convert(network, tmp_path, {"Model": {"TargetFPS": 3000}}, **part(tmp_path, 60, 0, luts=8000))
    estimate = model.estimate()
    assert estimate["Fits"] and estimate["ExternalBytesPerFrame"] == 4 * 16
    model.save(tmp_path / "saved")
    assert hls4ml_q.converters.load_saved_model(tmp_path / "saved").estimate() == estimate


def test_the_rate_counts_the_boards_bandwidth(network, tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        model = convert(network, tmp_path, {"Model": {"TargetFPS": 3000}}, **part(tmp_path, 20, 0, bandwidth=0.5))
    assert model.estimate()["FPS"] == pytest.approx(0.5e9 / (1024 * 512 / 2), rel=0.01)
    assert "out of reach" in caplog.text and "DDR moves 0.5 GB/s" in caplog.text


def test_the_places_that_were_chosen_hold_when_the_project_is_converted_again(network, tmp_path):
    model = convert(network, tmp_path / "prj", {"Model": {"TargetFPS": 3000}}, **part(tmp_path, 20, 0))
    model.write()
    assert hls4ml_q.converters.convert_from_config(tmp_path / "prj/hls4ml_config.yml").estimate() == model.estimate()


@pytest.mark.parametrize(
    ("memory", "keywords", "cause"),
    [("ultra", {"board": "pynq-z2"}, "has no UltraRAM"), ("external", {"axi_stream": False}, "need the AXI top")],
)
def test_a_memory_that_cannot_be_had_is_refused(network, tmp_path, memory, keywords, cause):
    with pytest.raises(ConfigError, match=cause):
        convert(network, tmp_path, {"Model": {"WeightMemory": memory}}, **keywords)


def test_when_nothing_fits_the_design_is_the_nearest(network, tmp_path, caplog):
    device = part(tmp_path, 0, 0, luts=500)
    estimate = convert(network, tmp_path, {"Model": {"TargetFPS": 3000}}, backend="Verilog", **device).estimate()
    assert estimate["Fits"] is False and estimate["FPS"] >= 3000
    assert estimate["ExternalBytesPerFrame"] >= 1024 * 512 // 2 and estimate["BRAM_18K"] < 10
    assert "does not fit" in caplog.text


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_a_deep_narrow_fifo_fills_the_width_of_an_ultraram(tmp_path, backend):
    g = Graph()
    x = g.quant(g.input(3, 91, 93), 8, scale=1)  # 25,389 bytes, which no width divides, wait for their maxima
    network = g.model(g.Add(x, g.GlobalMaxPool(x)))
    model = convert(network, tmp_path, {"Model": {"TargetFPS": 1000}}, backend=backend, **part(tmp_path, 4, 1))
    schedule = model._design.schedule
    (deep,) = (link for link in schedule.links if link.ultra)
    assert schedule.fits and 56 <= deep.bits <= 72 and schedule.resources.bram == 0
    assert run_tokens(schedule, 3).gaps == [schedule.interval] * 2
    if backend == "Verilog":
        frames = np.random.default_rng(0).integers(-128, 128, (2, 3, 91, 93))
        np.testing.assert_array_equal(model.simulate(frames), frames + frames.max(axis=(2, 3), keepdims=True))
