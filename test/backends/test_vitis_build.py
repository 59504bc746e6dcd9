"""build() and the generated scripts, in a real tclsh against stand-ins for AMD's tools."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from vendor_tools import VendorTools, change_an_expected_value, hide_vendor_tools

from hls4ml_q.converters import convert_from_onnx_model
from hls4ml_q.errors import ConfigError, ToolError
from hls4ml_q.report import parse_vivado_report, read_vivado_report
from hls4ml_q.report.vendor_print import format_report

MODEL = Path(__file__).parents[2] / "example-models" / "digits_mlp.onnx"
EVERYTHING = dict.fromkeys(["csim", "synth", "cosim", "validation", "export", "vsynth", "bitfile"], True)
FIXED_LATENCY = {"board": None, "io_type": "io_parallel", "hls_config": {"Model": {"Handshake": False}}}
STEPS = ["csim_design", "csynth_design", "cosim_design", "export_design", "synth_design", "launch_runs"]


def convert(folder, **keywords):
    keywords = {"board": "pynq-z2", "io_type": "io_stream", "version": "2.3.4", **keywords}
    return convert_from_onnx_model(str(MODEL), output_dir=str(folder), project_name="net", **keywords)


def steps(calls):
    return [name for call in calls if (name := call.split()[0]) in STEPS]


def age(folder):
    """As if the last build had been a minute ago."""
    for path in folder.rglob("*"):
        os.utime(path, (path.stat().st_atime, path.stat().st_mtime - 60))


@pytest.fixture
def model(folder):
    return convert(folder)


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return tmp_path_factory.mktemp("bench") / "bench"


@pytest.fixture
def bare_tools(tmp_path, monkeypatch, bench):
    return VendorTools(tmp_path, monkeypatch, bench)


@pytest.fixture
def tools(bare_tools):
    bare_tools.install("vitis-run", "vivado")
    return bare_tools


@pytest.mark.parametrize("name", ["my project [1] $x", "plain"])
@pytest.mark.parametrize("launcher", ["vitis-run", "vitis_hls"])
def test_every_step_runs_in_order_and_is_reported(bare_tools, tmp_path, launcher, name, capsys, caplog):
    bare_tools.install(launcher, "vivado")
    folder = tmp_path / name
    model = convert(folder)
    with caplog.at_level(logging.INFO, "hls4ml_q"):
        report = model.build(**EVERYTHING)

    assert steps(bare_tools.calls()) == STEPS
    expected = [line.split() for line in (folder / "tb_data/expected_codes.dat").read_text().splitlines()]
    assert report["CSimResults"] == report["CosimResults"] == expected
    assert report["CSynthesisReport"]["LUT"] == str(2 * model.estimate()["LUT"])
    assert report["CSynthesisReport"]["IntervalMax"] == "1"  # of a call, which is one iteration
    assert report["CSynthesisReport"]["CyclesPer"] == "iteration"
    assert report["CosimReport"]["IntervalMax"] == str(model.estimate()["IntervalCycles"])
    assert report["VivadoSynthReport"] == {"LUT": "350", "FF": "280", "BRAM_18K": "3", "URAM": "0", "DSP48E": "2"}
    assert report["ImplementationReport"]["TotLUTs%"] == 5
    assert report["TimingReport"] == {"WNS": 0.3, "TNS": 0, "WHS": 0.02, "THS": 0, "WPWS": 1.25, "TPWS": 0}
    assert report["Estimate"]["LUT"] == model.estimate()["LUT"]
    assert Path(report["IP"]) == folder / "net_axi_ip.zip"
    deployed = {path.name for path in Path(report["Deployment"]).iterdir()}
    assert deployed == {"net.bit", "net.hwh", "clock_hz.txt", "driver.py", "ports.json", "hls4ml_q_host"}
    assert parse_vivado_report(folder) == report
    assert "finished export" in (folder / "build_hls.log").read_text()
    assert {"Started C synthesis.", "  Finished Scheduling", "Finished deployment."} <= set(caplog.messages)
    assert not list(tmp_path.glob("cache/hls4ml_q/vendor/*"))
    assert capsys.readouterr().out == ""


def test_the_report_prints_beside_the_estimate(tools, model, folder, capsys):
    model.build(csim=False, log_to_stdout=True)
    assert "Finished Scheduling" in capsys.readouterr().out
    read_vivado_report(folder, full_report=True)
    printed = capsys.readouterr().out
    luts = model.estimate()["LUT"]
    assert ["LUT", str(luts), str(2 * luts), "53200"] in [line.split() for line in printed.splitlines()]
    assert "the text form of the report" in printed


def test_settings_reach_the_tools(tools, folder):
    tools.set(boards="xilinx.com:zcu104:part0:1.0 xilinx.com:zcu104:part0:1.12 xilinx.com:zcu102:part0:3.4")
    model = convert(folder, board="zcu104", clock_period=4, clock_uncertainty="0.5ns", axi_width=1024)
    model.build(csim=False, bitfile=True)
    calls = "\n".join(tools.calls())
    for wanted in [
        "set_top net_axi",
        "set_part xczu7ev-ffvc1156-2-e",
        "create_clock -period 4 ",
        "set_clock_uncertainty 0.5ns",
        "set_property board_part xilinx.com:zcu104:part0:1.12 ",
        "-vlnv xilinx.com:ip:zynq_ultra_ps_e:3.10 ",
        "-vlnv hls4ml_q:ip:net_axi:2.3 ",
        "FREQMHZ 250.000",
        "CONFIG.PSU__OVERRIDE__BASIC_CLOCK 0",
        "CONFIG.PSU__CRL_APB__PL0_REF_CTRL__SRCSEL IOPLL",
        "c_m_axis_mm2s_tdata_width 1024 CONFIG.c_s_axis_s2mm_tdata_width 1024",
    ]:
        assert wanted in calls


@pytest.mark.parametrize("board", ["pynq-z1", "ultra96", "ultra96-v2", "kv260", "zcu102", "rfsoc4x2"])
def test_each_board_gets_a_whole_block_design(tools, folder, board):
    assert "Deployment" in convert(folder, board=board).build(csim=False, bitfile=True)


def test_the_rate_is_given_at_the_clock_that_was_built(tools, folder, caplog):
    tools.set(clock_hz="166666667")
    model = convert(folder, board="zcu104")
    report = model.build(csim=False, bitfile=True)
    assert report["BuiltClock"]["FPS"] == pytest.approx(166666667 / model.estimate()["IntervalCycles"])
    assert "gave a clock of 166.7 MHz, not the planned 187.5" in caplog.text
    assert "Built clock: 166.7 MHz, at which the estimate is" in format_report(report)


def test_a_clock_that_was_built_faster_than_planned_is_a_warning(tools, folder, caplog):
    tools.set(clock_hz="200000000")
    convert(folder, board="zcu104").build(csim=False, bitfile=True)
    assert "gave a clock of 200 MHz, not the planned 187.5" in caplog.text


def test_no_script_redefines_a_command_of_the_simulator(folder):
    convert(folder, board="pynq-z2").write()
    defined = {name for path in folder.glob("*.tcl") for name in re.findall(r"^proc (\w+)", path.read_text(), re.M)}
    assert "build_step" in defined and not defined & {"step", "run", "restart", "stop", "describe", "checkpoint"}


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"board": None}, "has a part and no board"),
        ({"board": "alveo-u250"}, "the board 'Alveo-U250' has no Zynq processor"),
        (FIXED_LATENCY, "Handshake: false"),
    ],
)
def test_no_bitfile_without_a_zynq_board(tools, folder, keywords, cause):
    model = convert(folder, **keywords)
    with pytest.raises(ConfigError, match=f"needs a Zynq[^:]*{cause}"):
        model.build(bitfile=True)
    assert tools.calls() == []
    assert "IP" in model.build(csim=False, export=True)
    assert not (folder / "build_board.tcl").exists()


@pytest.mark.parametrize("status", ["", "0"])
@pytest.mark.parametrize("command", STEPS)
def test_a_failed_step_ends_the_build_with_the_tools_error(tools, model, command, status):
    tools.set(fault=f"{command} error", status=status)
    with pytest.raises(ToolError, match=rf"(?s)ERROR: \[Stand-in 1-1\] {command} was told to fail.*whole log is in"):
        model.build(**EVERYTHING)
    assert steps(tools.calls())[-1] == command


@pytest.mark.parametrize("how", ["skip", "quit"])
@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("csim_design", "C simulation"),
        ("csynth_design", "C synthesis"),
        ("cosim_design", "Co-simulation"),
        ("export_design", "Export"),
        ("report_utilization", "Logic synthesis"),
        ("generate_target", "(Block design|Deployment)"),
    ],
)
def test_status_zero_with_only_an_earlier_result_is_a_failure(tools, model, command, step, how):
    model.build(**EVERYTHING)
    tools.set(fault=f"{command} {how}", status=0)
    with pytest.raises(ToolError, match=f"^{step} failed"):
        model.build(**EVERYTHING)


def test_a_launcher_that_fails_at_its_end_is_a_failure(tools, model):
    tools.set(status=3)
    with pytest.raises(ToolError, match="exited with status 3"):
        model.build(csim=False)


@pytest.mark.parametrize("how", ["skip", "error"])
def test_a_failed_run_quotes_its_own_log_and_leaves_no_bitstream(tools, model, folder, how):
    model.build(csim=False, bitfile=True)
    (folder / "deploy/notes.txt").write_text("the user's")
    tools.set(fault=f"wait_on_run {how}")
    with pytest.raises(ToolError, match=r"(?s)^Implementation failed.*Place 30-640"):
        model.build(csim=False, synth=False, bitfile=True)
    assert not (folder / "deploy/net.bit").exists()
    assert (folder / "deploy/notes.txt").exists()


def test_a_mismatch_fails_both_simulations(tools, model, folder):
    model.write()
    change_an_expected_value(folder)
    tools.set(status=0)
    with pytest.raises(ToolError, match=r"^C simulation failed"):
        model.build()
    with pytest.raises(ToolError, match=r"(?s)^Co-simulation failed.*does not say Pass"):
        model.build(csim=False, cosim=True)


def test_validation_compares_the_two_simulations(tools, model, folder):
    model.build(cosim=True)
    (folder / "tb_data/rtl_cosim_results.log").write_text("1 2 3\n")
    with pytest.raises(ToolError, match=r"(?s)^Validation failed.*differ"):
        model.build(csim=False, synth=False, validation=True)


def test_later_steps_build_on_a_current_synthesis_only(tools, model, folder, caplog):
    later = {"csim": False, "synth": False, "bitfile": True}
    with pytest.raises(ConfigError, match="export needs the result of C synthesis"):
        model.build(**later)
    model.build(csim=False)
    model.build(**later)
    model.build(**later)
    assert steps(tools.calls()) == ["csynth_design", "export_design", "launch_runs", "launch_runs"]
    with pytest.raises(ConfigError, match="this build clears it"):
        model.build(**later, reset=True)
    assert not caplog.messages

    age(folder)
    faster = convert(folder, clock_period=4)
    with pytest.raises(ConfigError, match="older than the sources"):
        faster.build(**later)
    assert {"CSynthesisReport", "Deployment"} <= set(parse_vivado_report(folder)["Outdated"])
    assert set(faster.build(synth=False)) == {"Estimate", "CSimResults"}


def test_reset_clears_the_tools_project(tools, model, folder):
    model.build(csim=False)
    (other := folder / "net_prj/solution2").mkdir()
    model.build(csim=False)
    assert other.exists()
    model.build(csim=False, reset=True)
    assert not other.exists()


def test_a_missed_ii_is_a_warning_and_shows_in_co_simulation(tools, model, caplog):
    estimate = model.estimate()
    tools.set(ii=f"{estimate['Bottleneck']} 3")
    report = model.build(csim=False, cosim=True)
    assert f"Missed II: {estimate['Bottleneck']} has II=3." in caplog.messages
    assert report["CosimReport"]["IntervalMax"] == str(3 * estimate["IntervalCycles"])


def test_co_simulation_fails_on_a_design_that_hangs(tools, model, folder):
    model.write()
    core = folder / "firmware/net.cpp"
    core.write_text(core.read_text().replace(" disable_start_propagation", ""))
    assert "CSimResults" in model.build()
    with pytest.raises(ToolError, match=r"^Co-simulation failed"):
        model.build(csim=False, synth=False, cosim=True)


def test_a_fixed_latency_design_must_be_synthesized_with_the_cycles_that_it_states(tools, folder):
    model = convert(folder, **FIXED_LATENCY)
    latency = model.estimate()["LatencyCycles"]
    assert model.build(csim=False, export=True)["CSynthesisReport"]["WorstLatency"] == str(latency)
    assert parse_vivado_report(folder)["CSynthesisReport"]["CyclesPer"] == "frame"

    tools.set(latency=2)
    with pytest.raises(ToolError, match=rf"(?s)latency is {latency + 2} cycles, but ports.json .* state {latency}\."):
        model.build(csim=False, export=True)
    assert not (folder / "net_ip.zip").exists()
    with pytest.raises(ToolError, match="the synthesized latency"):
        model.build(csim=False, synth=False, export=True)

    tools.set(latency=0, ii="net 2")
    assert "the synthesized interval is 2 cycles" in make(folder, "synth").stdout
    with pytest.raises(ToolError, match=r"(?s)^C synthesis failed.*the synthesized interval is 2 cycles"):
        model.build(csim=False)


def test_missed_timing_is_a_warning(tools, model, caplog):
    tools.set(slack="-0.412")
    assert model.build(csim=False, bitfile=True)["TimingReport"]["WNS"] == -0.412
    assert "Missed timing after place and route: the worst setup slack is -0.412 ns" in caplog.text


def test_missing_tools_are_named_before_anything_runs(bare_tools, model, folder):
    with pytest.raises(ToolError, match=r"vitis-run or vitis_hls was not found.*install.*backend='Verilog'"):
        model.build()
    bare_tools.install("vitis_hls")
    for step in ("vsynth", "bitfile"):
        with pytest.raises(ToolError, match=r"vivado was not found on PATH. (Logic synthesis|A bitstream) needs AMD"):
            model.build(**{step: True})
    assert bare_tools.calls() == []
    assert parse_vivado_report(folder) is None


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_tools_processes(tools, model, folder, number):
    tools.set(fault="csynth_design hang")
    program = (
        "import signal, sys; from hls4ml_q.converters import convert_from_config;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"  # a background job inherits that it is ignored
        "convert_from_config(sys.argv[1]).build(csim=False)"
    )
    model.write()
    with subprocess.Popen([sys.executable, "-c", program, folder / "hls4ml_config.yml"], cwd=folder) as python:
        wait_for(lambda: tools.hanging() or python.poll() is not None)
        pids = tools.hanging()
        assert len(pids) == 2 and all(map(is_running, pids))
        python.send_signal(number)
        assert python.wait(60) != 0
    wait_for(lambda: not any(map(is_running, pids)))


def make(folder, *arguments):
    return subprocess.run(["make", "-C", folder, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("launcher", ["vitis-run", "vitis_hls"])
def test_a_moved_folder_builds_with_make_alone(bare_tools, model, folder, tmp_path, launcher):
    bare_tools.install(launcher, "vivado")
    model.write()
    moved = Path(shutil.move(folder, tmp_path / "another machine"))
    for target in ("cosim", "vsynth", "bitfile"):
        assert (run := make(moved, target)).returncode == 0, run.stdout + run.stderr
    assert set(steps(bare_tools.calls())) == set(STEPS)
    assert (moved / "deploy/net.bit").exists()
    bare_tools.set(fault="csynth_design quit")
    assert make(moved, "synth").returncode != 0


def test_make_simulates_without_vendor_tools(model, folder, monkeypatch):
    hide_vendor_tools(monkeypatch)
    model.write()
    assert (run := make(folder, "csim", "CXXFLAGS=-O0")).returncode == 0, run.stdout + run.stderr
    assert len(parse_vivado_report(folder)["CSimResults"]) > 1
    change_an_expected_value(folder)
    assert make(folder, "csim", "CXX=true").returncode != 0  # with the bench that is there


def test_the_script_runs_from_any_folder_with_no_options_file(tools, model, folder, tmp_path):
    model.write()
    subprocess.run(["vitis-run", "--mode", "hls", "--tcl", folder / "build_prj.tcl"], cwd=tmp_path, check=True)
    assert steps(tools.calls()) == ["csim_design", "csynth_design"]


@pytest.mark.parametrize(
    ("tool", "script", "complaint"),
    [
        ("vitis_hls -f", "open_project -fresh p", "no option -fresh"),
        ("vitis_hls -f", "open_project p; set_part xc7z020", "set_part comes before open_solution"),
        ("vitis_hls -f", "open_project {a b}", "illegal character"),
        ("vitis_hls -f", "open_project p", "did not exit"),
        ("vitis-run --tcl", "exit", "unknown arguments"),
        ("vivado -mode batch -source", "opt_design", "opt_design comes before synth_design"),
        ("vivado -mode batch -source", "create_project -part xc7z020 -fast", "no option -fast"),
    ],
)
def test_the_stand_ins_are_strict(bare_tools, tmp_path, tool, script, complaint):
    bare_tools.install(tool.split()[0])
    (tmp_path / "script.tcl").write_text(script)
    run = subprocess.run([*tool.split(), "script.tcl"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode and complaint in run.stdout
