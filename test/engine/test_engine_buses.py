"""An engine's masters against cocotbext-axi. Icarus runs the RTL, which Yosys has made plain Verilog."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from engines import on_engine
from graphs import Graph, random_inputs
from vendor_tools import VendorTools

from hls4ml_q.engine.bus import buses


def network():
    g = Graph()
    x = g.quant(g.Relu(g.conv(g.quant(g.input(4, 6, 9), 4), 4, (3, 1), pads=[1, 0, 1, 0])), 4, signed=False)
    return g.model(g.quant(g.conv(x, 4, (2, 1), strides=[2, 3]), 4))


@pytest.mark.skipif(not (shutil.which("iverilog") and shutil.which("yosys")), reason="install iverilog and yosys")
def test_stalls_bus_errors_and_resets_give_no_wrong_frame(tmp_path, monkeypatch):
    runner = pytest.importorskip("cocotb_tools.runner").get_runner("icarus")
    # One master would do for so small a network.
    monkeypatch.setattr("hls4ml_q.schedule.engine.buses", lambda *arguments: buses(*arguments)[1:])
    sizes = {"EnginePE": 4, "EngineSIMD": 4, "EnginePixels": 1, "EngineMemory": 160}
    model = on_engine(network(), tmp_path, TargetFPS=1e7, board="pynq-z2", **sizes)
    model.write()
    interface, graph, engine = model._interface, model._design.graph, model._design.schedule.engine.engine
    assert engine.has_tiles and engine.bus.ports > 1
    codes = [graph.inputs[0].port.encode(random_inputs(graph, 3)[0][2:])]
    np.savez(
        tmp_path / "case.npz",
        image=np.fromfile(tmp_path / "weights.bin", np.uint8),
        frame=interface.pack(interface.inputs, codes),
        result=interface.pack(interface.outputs, list(graph.evaluate(codes).values())),
        pages=engine.buffer_pages,
        ports=engine.bus.ports,
        cycles=model.estimate()["IntervalCycles"],
    )

    sources = " ".join((tmp_path / "rtl/files.txt").read_text().split())
    script = f"read_verilog -sv -nosynthesis -defer {sources}; prep -top myproject_axi; setundef -zero -init; "
    subprocess.run(
        ["yosys", "-q", "-p", f"{script} write_verilog -noattr ../plain.v"], cwd=tmp_path / "rtl", check=True
    )
    top = {"hdl_toplevel": "myproject_axi", "build_dir": tmp_path / "icarus"}
    runner.build(sources=[tmp_path / "plain.v"], timescale=("1ns", "1ns"), **top)
    environment = {"ENGINE_CASE": str(tmp_path / "case.npz"), "COCOTB_LOG_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}
    results = runner.test("engine_bench", extra_env=environment, **top).read_text()
    assert "runs_through_stalls" in results and "<failure" not in results


def test_the_block_design_joins_four_masters(tmp_path, monkeypatch):
    monkeypatch.setattr("hls4ml_q.schedule.engine.buses", lambda *arguments: buses(*arguments)[-1:])
    model = on_engine(network(), tmp_path / "prj", TargetFPS=1e4, clock_period=4)
    assert model.estimate()["Engine"]["Ports"] == 4
    VendorTools(tmp_path, monkeypatch, tmp_path / "bench").install("vivado")
    deployed = Path(model.build(csim=False, synth=False, bitfile=True)["Deployment"])
    assert (deployed / "weights.bin").read_bytes() == (tmp_path / "prj/weights.bin").read_bytes()
