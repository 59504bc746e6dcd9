"""The Verilog backend's RTL in Verilator: bits, cycles, the AXI4-Stream protocol, and what Yosys makes of it."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from rtl_checks import assert_lint_clean, assert_sound, checked_run, needs_verilator, quick_compiles  # noqa: F401
from schedules import convert, every_kind_of_layer, mlp, residual, shared_model, stage

from hls4ml_q import DeadlockError, ProjectError, ToolError
from hls4ml_q.backends.verilog.yosys import run_yosys

pytestmark = needs_verilator

SMALL = "awkward_names grouped_dilated long_skip pool_edges rounding_modes split_upconv zero_point_padding"


@pytest.fixture
def verilog(tmp_path):
    def converted(onnx, layers=None, io_type="io_stream", **keywords):
        return convert(onnx, layers, backend="Verilog", io_type=io_type, output_dir=tmp_path / "a b", **keywords)

    return converted


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize("name", SMALL.split())
def test_a_small_acceptance_model_gives_its_vectors(name, verilog, shared):
    path = shared_model(shared, name)
    model = verilog(path)
    assert_sound(model)
    with np.load(path.with_suffix(".npz")) as data:
        x, y = ([data[key][:4] for key in sorted(data) if key[0] == side] for side in "xy")
    got = model.simulate(x)
    for values, wanted in zip(got if len(y) > 1 else [got], y, strict=True):
        np.testing.assert_allclose(values, wanted, rtol=0, atol=1e-6 * np.abs(wanted).max())


def test_the_benchmark_script_measures_64_cycles_for_tfc(shared, tmp_path):
    check = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "verilog_cycles.py")["check"]
    row = check(shared_model(shared, "TFC_1W1A"), str(tmp_path))
    assert (row["Interval"], row["Faults"]) == (64, "")


def test_every_kind_of_layer_means_the_same_to_verilator_and_to_yosys(verilog):
    model = verilog(every_kind_of_layer(), TargetFPS=1e6, clock_period=2)
    cycles = assert_sound(model).ends

    folder = model._design.folder
    elaborate = ["hierarchy -check -top myproject_axi", "proc", "flatten", "opt_expr", "opt_clean", "check -assert"]
    run_yosys(folder, "elaborated", [*elaborate, "write_verilog -noattr netlist.v"])
    (folder / "rtl" / "files.txt").write_text("netlist.v\n")
    assert checked_run(model, len(cycles)).ends.tolist() == cycles.tolist()


@pytest.mark.parametrize("strategy", ["Latency", "distributed_arithmetic"])
def test_io_parallel_takes_a_frame_each_cycle(verilog, strategy):
    g = Graph()
    x = g.quant(g.input(2, 3, 3), 4, scale=0.25)
    y = g.quant(g.Relu(g.conv(x, 2, (2, 2), pads=[1, 1, 0, 0])), 3, scale=0.25, signed=False)
    y = g.dense(g.Flatten(g.MaxPool(g.Add(x, y), kernel_shape=[2, 2])), 4)
    model = verilog(g.model(g.ArgMax(y, axis=1)), io_type="io_parallel", Strategy=strategy)
    run = assert_sound(model)
    assert set(np.diff(run.ends)) == {1}
    assert set(run.latencies) == {model.estimate()["LatencyCycles"]}


def test_long_fifos_and_windows_in_block_ram(verilog):
    g = Graph()
    x = g.quant(g.input(3, 5, 70), 16, scale=0.25)
    model = verilog(g.model(g.Add(x, g.MaxPool(x, kernel_shape=[5, 1], pads=[2, 0, 2, 0]), name="add")), TargetFPS=1)
    assert stage(model._design.schedule, "add").inputs[0].resources.bram
    assert [layer["BRAM_18K"] for layer in model.estimate()["Layers"] if layer["Kind"] == "window"] == [1]
    assert_sound(model)


def test_sums_of_more_than_64_bits(verilog):
    g = Graph()
    sums = g.dense(g.quant(g.input(32), 32, scale=2.0**-30), 3, bits=32)
    model = verilog(g.model(g.quant(sums, 8)), TargetFPS=1e7)
    assert max(link.type.width for link in model._design.schedule.links) > 64
    assert_sound(model)


@pytest.mark.parametrize("strategy", ["Latency", "distributed_arithmetic"])
def test_names_that_mean_something_to_verilog_or_its_tools(verilog, strategy):
    g = Graph()
    x = g.quant(g.input(2, name="clk"), 4)
    for name in ["verilator", "module", "core", "Core", "core_fifo", "`define */ $x", "long" * 60, "long" * 20]:
        x = g.quant(g.dense(x, 2, name=name), 4)
    io_type = "io_stream" if strategy == "Latency" else "io_parallel"
    assert_sound(
        verilog(g.model(g.Identity(x, name="beat")), io_type=io_type, project_name="n" * 64, Strategy=strategy)
    )


def test_a_bypass_that_is_too_short_is_a_deadlock_that_names_the_depth(verilog):
    model = verilog(residual(side=8), {"add": {"FifoDepth": 2}}, TargetFPS=1e5)
    needed = stage(model._design.schedule, "add").inputs[0].needed
    with pytest.raises(DeadlockError, match=f"after 0 of 2 frames. Raise FifoDepth to {needed} before layer 'add'"):
        model.simulate(np.zeros((2, 2, 8, 8)))


@pytest.fixture
def small(verilog):
    """Its frames are two beats each way."""
    model = verilog(mlp(12, 3), TargetFPS=1, axi_width=32)
    model.write()
    return model


def test_tlast_comes_with_the_frames_that_brought_it(small):
    assert checked_run(small, 3).last.tolist() == [False, False, True]
    for last in ([False] * 5, [True] * 5, [True, False, False, True, False]):
        assert checked_run(small, 5, stall_seed=3, last=np.array(last)).last.tolist() == last


def test_stalls_reach_through_the_whole_design(small):
    free, stalled = (checked_run(small, 200, stall_seed=seed) for seed in (0, 1))
    assert np.diff(stalled.ends).max() > 2 * free.intervals.max()
    assert stalled.latencies.max() > free.latencies.max()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".out_ready(m_axis_TREADY)", ".out_ready(1'b1)", "m_axis changed a beat before it was taken"),
        ("{s_axis_TLAST, ", "{1'b1, ", "TLAST does not follow"),
    ],
)
def test_the_bench_sees_a_broken_protocol(small, old, new, message):
    replace_in(small._design.folder / "rtl" / "myproject_axi.sv", old, new)
    with pytest.raises(ToolError, match=message):
        checked_run(small, 50, stall_seed=1)


def test_a_waveform_and_a_damaged_project(small):
    report, rtl = small.build(csim=False, synth=False, cosim=True, waveform=True), small._design.folder / "rtl"
    assert "m_axis_TLAST" in Path(report["CosimReport"]["Waveform"]).read_text()

    next(rtl.glob("*weights.mem")).unlink()
    with pytest.raises(ToolError, match=r"(?s)is not the project's own.*Call write\(\)"):
        checked_run(small, 1, waveform=True)
    replace_in(rtl / "myproject_core.sv", "endmodule", "wire; endmodule")
    with pytest.raises(ToolError, match=r"(?s)Translating the RTL failed.*myproject_core.sv:\d+"):
        checked_run(small, 1)
    (rtl / "nnet_fifo.sv").unlink()
    with pytest.raises(ProjectError, match=r"nnet_fifo.sv.*Call write\(\)"):
        checked_run(small, 1)
