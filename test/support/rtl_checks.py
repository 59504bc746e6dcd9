"""Holds a model's RTL to its layer graph, its estimate and Verilator's lint."""

import shutil
import subprocess

import numpy as np
import pyslang
import pytest
from graphs import random_inputs

from hls4ml_q.backends.verilog.cosim import run_frames, settling_frames

needs_verilator = pytest.mark.skipif(not shutil.which("verilator"), reason="install verilator")
needs_icarus = pytest.mark.skipif(
    not (shutil.which("iverilog") and shutil.which("yosys")), reason="install iverilog and yosys"
)


@pytest.fixture(autouse=True)
def quick_compiles(monkeypatch):
    """The optimizer takes most of a small design's time."""
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")


def assert_lint_clean(model):
    command = ["verilator", "--lint-only", "-Wall", "-f", "files.txt"]
    run = subprocess.run(command, cwd=model._design.folder / "rtl", capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, ""), run.stderr[:3000]
    assert_slang_accepts(model._design.folder / "rtl")


def assert_slang_accepts(rtl):
    """A strict front end, which refuses much that Verilator and Yosys let pass."""
    compilation, sources = pyslang.ast.Compilation(), pyslang.SourceManager()
    for name in (rtl / "files.txt").read_text().split():
        compilation.addSyntaxTree(pyslang.syntax.SyntaxTree.fromFile(str(rtl / name), sources))
    errors = [each for each in compilation.getAllDiagnostics() if each.isError()]
    assert pyslang.DiagnosticEngine.reportAll(sources, errors)[:3000] == ""


def assert_cocotb_passes(folder, bench, **case):
    """Icarus runs the RTL, which Yosys has made plain Verilog. The bench finds `case` in the file that CASE names."""
    runner = pytest.importorskip("cocotb_tools.runner").get_runner("icarus")
    np.savez(folder / "case.npz", **case)
    sources = " ".join((folder / "rtl/files.txt").read_text().split())
    script = f"read_verilog -sv -nosynthesis -defer {sources}; prep -top myproject_axi; setundef -zero -init; "
    subprocess.run(["yosys", "-q", "-p", f"{script} write_verilog -noattr ../plain.v"], cwd=folder / "rtl", check=True)
    top = {"hdl_toplevel": "myproject_axi", "build_dir": folder / "icarus"}
    runner.build(sources=[folder / "plain.v"], timescale=("1ns", "1ns"), **top)
    environment = {"CASE": str(folder / "case.npz"), "COCOTB_LOG_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}
    results = runner.test(bench, extra_env=environment, **top).read_text()
    assert "<testcase" in results and "<failure" not in results


def checked_run(model, frames, **options):
    """Consecutive frames, which must give the codes that NumPy computes from the layer graph."""
    design = model._design
    graph, order = design.graph, np.arange(frames) % 7
    codes = [layer.port.encode(x) for layer, x in zip(graph.inputs, random_inputs(graph, 7))]
    expected = graph.evaluate(codes)
    run = run_frames(model._project.description, [each[order] for each in codes], **options)
    for layer, got in zip(graph.outputs, run.outputs, strict=True):
        np.testing.assert_array_equal(got, expected[layer.name][order].reshape(frames, -1), layer.name)
    return run


def assert_sound(model, latency=0.1):
    """Lint, the bits with and without stalls, and the cycles. Gives the run without stalls."""
    model.write()
    assert_lint_clean(model)
    estimate, frames = model.estimate(), settling_frames(model._project.description)
    for seed in (1, 2):
        last = np.random.default_rng(seed).random(frames) < 0.5
        assert checked_run(model, frames, stall_seed=seed, last=last).last.tolist() == last.tolist()
    run = checked_run(model, frames)
    assert run.intervals.mean() == pytest.approx(estimate["IntervalCycles"], rel=0.02)
    assert run.latencies[0] == pytest.approx(estimate["LatencyCycles"], rel=latency)
    return run
