"""The AXI4-Lite and AXI4 ports against cocotbext-axi. Icarus runs the RTL, which Yosys has made plain Verilog."""

import shutil
import subprocess

import numpy as np
import pytest
from checks import convert
from graphs import Graph, random_inputs
from loaded import retrained


def network():
    """The second layer's weights take more than a page, and both layers share a port."""
    g = Graph()
    x = g.quant(g.conv(g.quant(g.input(4, 4, 4), 4), 8, (3, 3), name="conv"), 2)
    return g.model(g.dense(g.Flatten(x), 136, 8, name="fc"))


@pytest.mark.skipif(not (shutil.which("iverilog") and shutil.which("yosys")), reason="install iverilog and yosys")
def test_a_reload_falls_between_frames_under_random_stalls(tmp_path):
    runner = pytest.importorskip("cocotb_tools.runner").get_runner("icarus")
    layers = {"conv": {"PE": 2, "SIMD": 4}, "fc": {"PE": 2, "SIMD": 4}}
    config = {"Model": {"ReloadableWeights": True, "WeightMemory": "external"}, "LayerName": layers}
    model = convert(network(), tmp_path, config, backend="Verilog", board="kv260")
    model.write()
    assert model._project.description.weight_ports == [128]
    interface, graph = model._interface, model._design.graph
    codes = [graph.inputs[0].port.encode(random_inputs(graph, 7)[0])]
    case = {
        "frames": interface.pack(interface.inputs, codes),
        "external_bytes": model.estimate()["ExternalBytesPerFrame"],
    }
    for number in range(2):
        path = model.load_weights(retrained(network())) if number else tmp_path / "weights.bin"
        case[f"image{number}"] = np.fromfile(path, np.uint8)
        case[f"results{number}"] = interface.pack(interface.outputs, list(model._design.graph.evaluate(codes).values()))
    np.savez(tmp_path / "case.npz", **case)

    sources = (tmp_path / "rtl/files.txt").read_text().split()
    script = f"read_verilog -sv -defer {' '.join(sources)}; prep -top myproject_axi; write_verilog -noattr ../plain.v"
    subprocess.run(["yosys", "-q", "-p", script], cwd=tmp_path / "rtl", check=True)
    top = {"hdl_toplevel": "myproject_axi", "build_dir": tmp_path / "icarus"}
    runner.build(sources=[tmp_path / "plain.v"], timescale=("1ns", "1ns"), **top)
    environment = {"LOADER_CASE": str(tmp_path / "case.npz"), "COCOTB_LOG_LEVEL": "WARNING", "PYTHONWARNINGS": "ignore"}
    results = runner.test("loader_bench", extra_env=environment, **top).read_text()
    assert "loads_and_reloads" in results and "<failure" not in results
