"""An engine's masters against cocotbext-axi."""

from pathlib import Path

import numpy as np
from engines import on_engine
from graphs import Graph, random_inputs
from rtl_checks import assert_cocotb_passes, needs_icarus
from vendor_tools import VendorTools

from hls4ml_q.engine.bus import buses


def network():
    g = Graph()
    x = g.quant(g.Relu(g.conv(g.quant(g.input(4, 6, 9), 4), 4, (3, 1), pads=[1, 0, 1, 0])), 4, signed=False)
    return g.model(g.quant(g.conv(x, 4, (2, 1), strides=[2, 3]), 4))


@needs_icarus
def test_stalls_bus_errors_and_resets_give_no_wrong_frame(tmp_path, monkeypatch):
    # One master would do for so small a network.
    monkeypatch.setattr("hls4ml_q.schedule.engine.buses", lambda *arguments: buses(*arguments)[1:])
    sizes = {"EnginePE": 4, "EngineSIMD": 4, "EnginePixels": 1, "EngineMemory": 160}
    model = on_engine(network(), tmp_path, TargetFPS=1e7, board="pynq-z2", **sizes)
    model.write()
    interface, graph, engine = model._interface, model._design.graph, model._design.schedule.engine.engine
    assert engine.has_tiles and engine.bus.ports > 1
    codes = [graph.inputs[0].port.encode(random_inputs(graph, 3)[0][2:])]
    assert_cocotb_passes(
        tmp_path,
        "engine_bench",
        image=np.fromfile(tmp_path / "weights.bin", np.uint8),
        frame=interface.pack(interface.inputs, codes),
        result=interface.pack(interface.outputs, list(graph.evaluate(codes).values())),
        pages=engine.buffer_pages,
        ports=engine.bus.ports,
        cycles=model.estimate()["IntervalCycles"],
    )


def test_the_block_design_joins_four_masters(tmp_path, monkeypatch):
    monkeypatch.setattr("hls4ml_q.schedule.engine.buses", lambda *arguments: buses(*arguments)[-1:])
    model = on_engine(network(), tmp_path / "prj", TargetFPS=1e4, clock_period=4)
    assert model.estimate()["Engine"]["Ports"] == 4
    VendorTools(tmp_path, monkeypatch, tmp_path / "bench").install("vivado")
    deployed = Path(model.build(csim=False, synth=False, bitfile=True)["Deployment"])
    assert (deployed / "weights.bin").read_bytes() == (tmp_path / "prj/weights.bin").read_bytes()
