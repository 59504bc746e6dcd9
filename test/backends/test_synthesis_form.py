"""The firmware as Vitis HLS sees it, on a scheduler that has the tool's documented behaviour."""

import shutil

import numpy as np
import pytest
from checks import convert
from hls_checks import Hardware, assert_runs_as_planned
from layer_cases import floats, loaded
from loaded import retrained
from schedules import mlp
from synthesis_form import HangError

STREAMED = {"io_type": "io_stream", "board": "pynq-z2"}
FIXED_LATENCY = {"hls_config": {"Model": {"Handshake": False}}}
OVERFLOW_IN_FRAME_2 = [np.repeat([0.5, -1, 127, 1, 127, 0.25, 1, 2], 8).reshape(8, 8)]


def written(onnx, folder, **keywords):
    model = convert(onnx, folder, **keywords)
    model.write()
    return model


def replace_in(folder, pattern, old, new):
    paths = [path for path in folder.glob(pattern) if old in path.read_text()]
    assert paths
    for path in paths:
        path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("keywords", [STREAMED, {"io_type": "io_stream"}], ids=["AXI top", "stream ports"])
def test_with_start_propagation_a_free_running_design_hangs(keywords, tmp_path):
    model = written(mlp(8, 6, 4), tmp_path, hls_config={"Model": {"ReuseFactor": 12}}, **keywords)
    replace_in(tmp_path, "firmware/*.cpp", "dataflow disable_start_propagation", "dataflow")
    with pytest.raises(HangError, match="FIFO of start tokens"):
        Hardware(model).checked_run()


def test_behind_array_ports_each_process_is_called_once_a_frame(tmp_path):
    config = {"Model": {"PipelineStyle": "dataflow", "ReuseFactor": 4}}
    model = written(mlp(8, 6, 4), tmp_path, hls_config=config, io_type="io_parallel")
    assert "disable_start_propagation" not in (tmp_path / "firmware/myproject.cpp").read_text()
    run, estimate = assert_runs_as_planned(model), model.estimate()
    assert run.intervals[-1] == estimate["IntervalCycles"] + estimate["DrainCycles"] > estimate["IntervalCycles"]


@pytest.mark.parametrize(
    ("keywords", "file", "high", "low"),
    [
        (STREAMED, "overflow_flag.v", "tready = 1'b1", "tready = 1'b0"),
        ({**STREAMED, "io_type": "io_parallel"}, "build_board.tcl", "network/m_overflow held_flag/s_overflow", ""),
        (FIXED_LATENCY, "vhdl/*.vhd", "TREADY => '1'", "TREADY => '0'"),
    ],
    ids=["dataflow", "unrolled behind AXI", "VHDL wrapper"],
)
def test_an_overflow_is_flagged_once_and_stalls_nothing_unless_tready_is_low(keywords, file, high, low, tmp_path):
    model = written(floats()[0], tmp_path, **keywords)
    hardware, checks = Hardware(model), model._interface.checks
    assert hardware.checked_run(x=[OVERFLOW_IN_FRAME_2[0][:2]]).flags == []
    x = [np.tile(OVERFLOW_IN_FRAME_2[0], (8, 1))]
    run = hardware.checked_run(x=x)
    assert run.flags == [next(check.number for check in checks if check.node == "hidden")]
    assert run.intervals[-1] == model.estimate()["IntervalCycles"]

    replace_in(tmp_path, file, high, low)
    with pytest.raises(HangError, match="its word on m_overflow is not accepted"):
        hardware.checked_run(x=x)


def test_frames_wait_for_their_weights_with_and_without_the_loaders_gate(tmp_path):
    onnx, config = loaded()
    model = written(onnx, tmp_path, hls_config=config, board="kv260")
    hardware = Hardware(model)
    hardware.checked_run(3, gate=0)  # as in co-simulation
    first = shutil.copytree(tmp_path / "firmware/weights", tmp_path / "first")
    model.load_weights(retrained(onnx))
    hardware.checked_run(3, images=[first, tmp_path / "firmware/weights"], stall_seed=2)


def test_a_fifo_that_is_too_shallow_and_a_missed_interval_show(tmp_path):
    model = written(mlp(8, 6, 4), tmp_path, hls_config={"Model": {"ReuseFactor": 4}}, **STREAMED)
    estimate = model.estimate()
    slowed = Hardware(model).checked_run(12, intervals={estimate["Bottleneck"]: 2})
    assert slowed.intervals[-1] == 2 * estimate["IntervalCycles"]

    shutil.rmtree(tmp_path / "scheduled")
    replace_in(tmp_path, "firmware/*.cpp", " depth=2\n", " depth=1\n")
    assert Hardware(model).checked_run(12).intervals[-1] > estimate["IntervalCycles"]
