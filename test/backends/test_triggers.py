"""Designs of fixed latency: shared in time, pruned, with a width for each element, and on plain wires."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from checks import assert_exact
from graphs import Graph, random_inputs
from rtl_checks import assert_lint_clean, assert_sound, checked_run, needs_verilator, quick_compiles  # noqa: F401
from schedules import convert, mlp, stage, warnings

from hls4ml_q import ConfigError

PLAIN = {"backend": "Verilog", "Handshake": False}


def deep_sets(particles=8):
    """One layer, `shared`, for each particle, then their sum and a head."""
    g = Graph()
    x = g.MatMul(g.quant(g.input(particles, 4, name="x"), 6, 1 / 16), g.weights(4, 6), name="shared")
    pooled = g.ReduceSum(g.quant(g.Relu(x), 4, 1 / 8, signed=False), [1], keepdims=0)
    return g.model(g.dense(g.quant(pooled, 6, 1 / 4, signed=False), 3))


def pruned(kept):
    g = Graph()
    weights = g.rng.integers(1, 128, (8, 16)) * (np.arange(16) < kept)
    return g.model(g.Gemm(g.quant(g.input(16), 8), g.quant(weights.astype(float), 8, 1.0), transB=1))


def test_a_slower_clock_gives_fewer_cycles():
    cycles = [convert(mlp(8, 8, 8, 4), clock_period=ns, **PLAIN).estimate()["LatencyCycles"] for ns in (2.5, 5, 25)]
    assert cycles[0] > cycles[1] > cycles[2] == 1


def test_a_latency_out_of_reach_gets_the_nearest_and_its_path(caplog):
    fastest = convert(mlp(8, 8, 8, 4), TargetLatency=5, **PLAIN).estimate()["LatencyCycles"]
    (warning,) = warnings(caplog)
    assert "The longest path" in warning and "fc0" in warning
    assert convert(mlp(8, 8, 8, 4), TargetLatency=5 * fastest, **PLAIN).estimate()["LatencyCycles"] == fastest
    assert not warnings(caplog)


@pytest.mark.parametrize("interval", [2, 4, 8])
def test_a_layer_is_shared_over_its_particles(interval):
    whole, shared = (convert(deep_sets(), TargetFPS=2e8 / cycles, **PLAIN) for cycles in (1, interval))
    before, after = (stage(model._design.schedule, "shared") for model in (whole, shared))
    assert shared.estimate()["IntervalCycles"] == interval
    assert after.multipliers * interval == before.multipliers
    assert shared.estimate()["LatencyCycles"] <= whole.estimate()["LatencyCycles"] + interval + 1


@pytest.mark.parametrize(("asked", "built"), [(2, 2), (3, 4), (8, 8)])
def test_a_parallelization_factor_divides_the_particles(asked, built, caplog):
    model = convert(deep_sets(), {"shared": {"ParallelizationFactor": asked}}, io_type="io_parallel")
    assert model.estimate()["IntervalCycles"] == 8 // built
    assert [f"so {built} is used" in text for text in warnings(caplog)] == [True] * (asked != built)


@pytest.mark.parametrize("reuse", [1, 2, 4])
def test_a_zero_weight_takes_no_multiplier(reuse):
    estimate = convert(pruned(4), ReuseFactor=reuse, Multiplier="dsp", **PLAIN).estimate()
    assert estimate["DSP"] <= estimate["Multipliers"] <= 8 * 4 // reuse


def test_a_width_for_each_element_is_exact_and_cheaper():
    def model(bits):
        g = Graph()
        x = g.Quant(g.dense(g.quant(g.input(4), 6), 6), 0.125, 0.0, np.float32(bits), signed=0, narrow=0)
        return g.model(g.dense(x, 4))

    assert_exact(mixed := model([0, 1, 2, 2, 3, 6]))
    assert convert(mixed, **PLAIN).estimate()["LUT"] < 0.8 * convert(model([6] * 6), **PLAIN).estimate()["LUT"]


def test_an_hgq2_export_gives_its_vectors_with_no_approximation(shared, tmp_path):
    path = shared / "cases" / "trigger" / "hgq_mlp.onnx"
    model, vectors = convert(path, output_dir=tmp_path), np.load(path.with_suffix(".npz"))
    np.testing.assert_array_equal(model.predict(vectors["x0"]), vectors["y0"])
    assert "Every layer is exact" in model.summary()


@needs_verilator
@pytest.mark.parametrize("settings", [{}, {"TargetFPS": 5e7}, {"ReuseFactor": 2, "Multiplier": "dsp"}], ids=str)
def test_plain_wires_keep_the_latency_that_they_state(settings, tmp_path):
    model = convert(deep_sets(), output_dir=tmp_path, **PLAIN, **settings)
    model.write()
    assert_lint_clean(model)
    stated = json.loads((tmp_path / "ports.json").read_text())["latency"]
    assert set(checked_run(model, 12).latencies.tolist()) == {stated} == {model.estimate()["LatencyCycles"]}
    assert f"LATENCY = {stated};" in (tmp_path / "rtl" / "myproject_pkg.sv").read_text()


@needs_verilator
@pytest.mark.parametrize("rate", [2e8, 5e7])
def test_the_axi_top_adds_two_cycles_and_bears_stalls(rate, tmp_path):
    keywords = {"backend": "Verilog", "TargetFPS": rate, "TargetLatency": 500}
    wrapped = convert(deep_sets(), output_dir=tmp_path, axi_width=256, **keywords)
    assert_sound(wrapped, latency=0)
    plain = convert(deep_sets(), Handshake=False, **keywords)
    assert wrapped.estimate()["LatencyCycles"] == plain.estimate()["LatencyCycles"] + 2


@needs_verilator
def test_rankings_are_part_of_the_circuit_and_break_ties_by_index(tmp_path):
    g = Graph()
    x = g.quant(g.input(12), 2)  # so most frames have ties
    outputs = [g.ArgMax(x, axis=1), g.ArgMin(x, axis=1), *g.TopK(x, [3], axis=1, outputs=2)]
    model = convert(g.model(*outputs), output_dir=tmp_path, clock_period=25, **PLAIN)
    model.write()
    assert set(checked_run(model, 200).latencies.tolist()) == {1}


def test_a_slower_target_never_gives_a_small_model_a_larger_design():
    fast, slower = (convert(mlp(3, 4, 3), backend="Verilog", TargetFPS=rate).estimate() for rate in (2e8, 7e7))
    assert slower["LUT"] <= fast["LUT"] and slower["DSP"] <= fast["DSP"]


def test_a_reuse_factor_beyond_the_weights_says_what_is_built(caplog):
    convert(pruned(4), ReuseFactor=16, Multiplier="dsp", **PLAIN)
    assert ["so 4 is used" in text for text in warnings(caplog)] == [True]


@pytest.mark.parametrize("name", ["Signal", "reset"])
def test_a_name_that_vhdl_reserves_is_refused(name):
    with pytest.raises(ConfigError, match="reserved in the VHDL"):
        convert(deep_sets(), project_name=name, **PLAIN)


def test_the_c_simulation_of_a_shared_datapath_equals_predict(tmp_path):
    model = convert(deep_sets(), output_dir=tmp_path, TargetFPS=5e7, Handshake=False)
    x = random_inputs(model._design.graph)
    np.testing.assert_array_equal(model.simulate(x), model.predict(x))


@pytest.mark.skipif(not shutil.which("ghdl"), reason="install ghdl")
@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_ghdl_takes_the_vhdl_wrapper(backend, tmp_path):
    convert(deep_sets(), output_dir=tmp_path, backend=backend, Handshake=False).write()
    for arguments in (["-a", "myproject_types.vhd", "myproject_vhdl.vhd"], ["-e", "myproject_vhdl"]):
        run = subprocess.run(
            ["ghdl", arguments[0], "--std=93", *arguments[1:]], cwd=tmp_path / "vhdl", capture_output=True
        )
        assert run.returncode == 0, run.stderr.decode()
    if backend == "Verilog":
        component = re.search(
            r"(?s)component myproject is(.*)end component", (tmp_path / "vhdl/myproject_vhdl.vhd").read_text()
        )
        pins = re.findall(
            r"(?:input|output) +logic +(?:\[(\d+):0\] )?(\w+)", (tmp_path / "rtl/myproject.sv").read_text()
        )
        assert len(pins) == 6
        for top, name in pins:
            assert re.search(rf"{name}\b[^;]*{f'{top} downto 0' if top else 'std_logic'}", component[1])
