"""Sweeps: their points, their front, their executors, and resuming."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from schedules import convert, mlp, warnings

from hls4ml_q import ConfigError, ModelError, ProjectError, ToolError, explore
from hls4ml_q.backends.vendor.hls_reports import parse_synthesis
from hls4ml_q.exploration import Exploration, executors
from hls4ml_q.exploration.point import measured

MODEL = mlp(32, 16, 4)
WRITE_ONLY = {"csim": False, "synth": False}


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


@pytest.fixture
def pool():
    with Counting(2) as executor:
        yield executor


@pytest.fixture
def sweep(tmp_path, pool):
    return lambda *axes, config=MODEL, **keywords: explore(
        config, *axes, **{"output_dir": tmp_path, "executor": pool, **keywords}
    )


def test_each_point_is_the_estimate_of_its_own_conversion(sweep, capsys):
    points = sweep([1e5, "1e7"], np.array([5, 10]), ["pynq_z1", "ZCU104"]).points
    places = [(point["Device"], point["ClockPeriod"], point["TargetFPS"]) for point in points]
    assert places == [(b, c, t) for b in ("Pynq-Z1", "ZCU104") for c in (5, 10) for t in (1e5, 1e7)]
    for (board, period, target), point in zip(places, points):
        estimate = convert(MODEL, board=board, clock_period=period, TargetFPS=target).estimate()
        assert all(point[key] == estimate[key] for key in ("FPS", "LUT", "DSP", "LatencyCycles", "Fits"))
        assert point["Area"] == pytest.approx(
            sum(estimate[k] / has for k, has in estimate["Available"].items() if has) / 4
        )
    assert capsys.readouterr() == ("", "")


def test_what_is_not_swept_stays_as_configured(sweep, tmp_path):
    (tmp_path / "m.onnx").write_bytes(MODEL.SerializeToString())
    text = "OnnxModel: m.onnx\nPart: xcku060\nClockPeriod: 4\nHLSConfig: {Model: {TargetFPS: 1e6}}"
    (path := tmp_path / "c.yml").write_text(text)
    (point,) = sweep(config=path).front
    assert [point[key] for key in ("Device", "ClockPeriod", "TargetFPS", "Fits")] == ["xcku060", 4, 1e6, None]
    assert sweep(None, None, "KV260", config=path).points[0]["Fits"]


def test_a_point_keeps_its_own_warnings(sweep):
    low, high = sweep([1e5, 1e9]).points
    assert low["Warnings"] == []
    assert [text.split(".")[0] for text in high["Warnings"]] == ["TargetFPS 1,000,000,000 is out of reach"]


def test_a_sweep_of_targets_warns_of_a_fixed_folding(sweep, caplog):
    sweep(1e5, config={"OnnxModel": MODEL, "HLSConfig": {"LayerName": {"fc0": {"PE": 2}}}})
    assert "sets PE, which no TargetFPS overrides" in warnings(caplog)[0]


def test_the_front_is_every_usable_point_that_no_other_beats(sweep):
    rng, (template,) = np.random.default_rng(0), sweep(1e5).points
    for _ in range(30):
        points = [
            template
            | {"Device": "ab"[rng.integers(2)], "FPS": int(rng.integers(1, 9)), "Area": int(rng.integers(1, 9)) / 10}
            | [{}, {}, {}, {"Fits": False}, {"MeetsTiming": False}, {"Error": "broken"}][rng.integers(6)]
            for _ in range(16)
        ]
        usable = {
            (p["Device"], p["FPS"], p["Area"]) for p in points if p["Fits"] and p["MeetsTiming"] is p["Error"] is None
        }
        best = [a for a in usable if not any(b != a and b[0] == a[0] and b[1] >= a[1] and b[2] <= a[2] for b in usable)]
        assert sorted((p["Device"], p["FPS"], p["Area"]) for p in Exploration(points).front) == sorted(best)


def test_table_and_plot_show_the_front(sweep, tmp_path):
    pytest.importorskip("matplotlib")
    found = sweep([1e5, 5e6, 1e9], [5, 10], "Pynq-Z1")
    assert 1 < len(found.front) < len(found.points)
    assert found.table().count("Pynq-Z1") == len(found.front)
    assert found.table(all_points=True).count("Pynq-Z1") == 6
    assert found.table(all_points=True).count("below target") == 2
    line = found.plot(tmp_path / "front.png").axes[0].lines[0]
    assert line.get_xydata().tolist() == [[point["Area"], point["FPS"]] for point in found.front]
    assert (tmp_path / "front.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ConfigError, match=r"End its name in \.png"):
        found.plot(tmp_path / "front.txt")


def test_a_sweep_in_which_all_fails_still_has_a_table_and_a_plot(sweep, tmp_path):
    pytest.importorskip("matplotlib")
    found = sweep([1, 2], config={"OnnxModel": MODEL, "HLSConfig": {"LayerName": {"fc0": {"PE": 5}}}})
    assert found.table().startswith("0 of 2 points")
    assert found.table(all_points=True).count("PE=5 is not legal") == 2
    assert found.plot(tmp_path / "front.svg").axes[0].get_title() == "Every point failed"


def test_a_sweep_resumes_unless_something_changed(sweep, pool):
    first = sweep([1e5, 1e6]).points
    assert sweep([1e5, 1e6, 1000000.0, 1e7]).points[:2] == first
    assert pool.submitted == 3
    sweep(1e5, config=mlp(32, 16, 5))
    sweep(1e5, config={"OnnxModel": MODEL, "IOType": "io_stream"})
    sweep(1e5, build=WRITE_ONLY)
    sweep(1e5, resume=False)
    assert pool.submitted == 7
    assert sweep([1e5, 1e6]).points == first
    assert pool.submitted == 7


def test_a_line_cut_short_costs_one_point(sweep, pool, tmp_path):
    first, path = sweep([1e5, 1e6]).points, tmp_path / "results.jsonl"
    path.write_bytes(path.read_bytes()[:-20])
    assert sweep([1e5, 1e6]).points == sweep([1e5, 1e6]).points == first
    assert pool.submitted == 3
    assert json.loads(path.read_text().splitlines()[0]) == {"hls4ml_q_exploration": 1}


@pytest.mark.parametrize(
    ("text", "message"), [("my notes", "is not the results file"), ('{"hls4ml_q_exploration": 2}\n', "has format 2")]
)
def test_a_results_file_that_is_not_ours_is_left_alone(sweep, tmp_path, text, message):
    (tmp_path / "results.jsonl").write_text(text)
    with pytest.raises(ProjectError, match=message):
        sweep(1e5)
    assert (tmp_path / "results.jsonl").read_text() == text


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"target_fps": [1e3, 0]}, "target_fps: 0 must be greater than 0"),
        ({"clock_periods": []}, "clock_periods is empty"),
        ({"boards": ["Pynq-Z1", "zcu14"]}, "Did you mean 'ZCU104'"),
        ({"build": {"synht": True}}, "Did you mean 'synth'"),
        ({"executor": 4}, "executor must be a concurrent.futures.Executor"),
        ({"workers": 2}, "does not go with an executor"),
        ({"workers": 0, "executor": None}, "workers: 0 must be greater than 0"),
        ({"config": {"ClockPeriod": 5}}, "names no model"),
        ({"config": "absent.onnx"}, "cannot read the model"),
    ],
)
def test_bad_arguments_are_refused_before_any_point_runs(sweep, pool, keywords, message):
    with pytest.raises((ConfigError, ModelError), match=message):
        sweep(**keywords)
    assert pool.submitted == 0


def test_a_dask_cluster_runs_a_sweep_in_which_one_point_fails(sweep, pool, caplog):
    distributed = pytest.importorskip("distributed")
    folder = Path(sweep(1, build=WRITE_ONLY).points[0]["Folder"]).parent
    (obstacle := folder / "Pynq-Z1_5_ns_1000000_fps").write_text("a file where a project should go")
    axes = [1e5, 1e6, 1e7], 5, "Pynq-Z1"
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        found = sweep(*axes, build=WRITE_ONLY, executor=cluster.scheduler_address)
    good, bad, _ = found.points
    assert [bool(point["Error"]) for point in found.points] == [False, True, False]
    assert "cannot write the project" in bad["Error"]
    assert f"The point Pynq-Z1, 5 ns, 1000000 fps failed: {bad['Error']}" in warnings(caplog)
    assert json.loads(Path(good["Folder"], "estimate.json").read_text())["FPS"] == good["FPS"]
    assert len(found.front) == 2

    obstacle.unlink()
    assert [point["Error"] for point in sweep(*axes, build=WRITE_ONLY).points] == [None] * 3
    assert pool.submitted == 2


def test_without_dask_an_address_says_what_to_install(sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ToolError, match=r"pip install 'dask\[distributed\]'"):
        sweep(1e5, executor="tcp://127.0.0.1:0")


def test_a_process_pool_of_the_users_own_is_left_running(sweep):
    with ProcessPoolExecutor(1, get_context("spawn")) as processes:
        assert sweep([1e5, 1e7], executor=processes).points == sweep([1e5, 1e7], resume=False).points
        assert processes.submit(abs, -1).result() == 1


def test_a_script_needs_no_main_guard_and_a_terminal_shows_progress(tmp_path):
    (tmp_path / "m.onnx").write_bytes(MODEL.SerializeToString())
    (tmp_path / "sweep.py").write_text(
        "import sys, hls4ml_q\nsys.stderr.isatty = lambda: True\nprint(hls4ml_q.explore('m.onnx', [1e5, 1e7]))"
    )
    run = subprocess.run([sys.executable, "sweep.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "2 of 2 points are on the Pareto front" in run.stdout
    assert "2/2" in run.stderr


def test_a_local_process_that_dies_takes_no_other_with_it():
    with executors.open_executor(None, 2, heavy=False) as processes:
        dying, noisy = processes.submit(signal.raise_signal, signal.SIGKILL), processes.submit(os.write, 1, b"abc")
        assert "If memory ran out" in str(dying.exception())
        assert noisy.result() == 3
        assert list(processes.map(abs, [-1, -2, -3])) == [1, 2, 3]


def test_an_interruption_ends_the_local_processes():
    with pytest.raises(KeyboardInterrupt), executors.open_executor(None, 1, heavy=False) as processes:
        running, waiting = (processes.submit(time.sleep, 3600) for _ in range(2))
        raise KeyboardInterrupt
    assert running.done()
    assert waiting.done()


def test_a_builds_own_figures_replace_the_estimates(shared):
    path = shared / "vendor-reports" / "hls-2023.2-dataflow" / "forward_csynth.xml"
    report = {"CSynthesisReport": (hls := parse_synthesis(path))}
    figures = measured(report, 10)
    assert (figures["LUT"], figures["Source"], figures["MeetsTiming"]) == (int(hls["LUT"]), "Vitis HLS", True)
    assert figures["FPS"] == 1e8 / int(hls["IntervalMax"])
    assert not measured(report, 1)["MeetsTiming"]
    report["VivadoSynthReport"] = {"LUT": "7", "FF": "8", "BRAM_18K": "2", "URAM": "0", "DSP48E": "3"}
    figures = measured(report | {"VivadoSynthTiming": {"WNS": -0.2}}, 10)
    assert [figures[key] for key in ("LUT", "DSP", "Source", "MeetsTiming")] == [7, 3, "Vivado", False]
    undefined = next((shared / "vendor-reports").rglob("vadd_csynth.xml"))
    assert "FPS" not in measured({"CSynthesisReport": parse_synthesis(undefined)}, 10)


def test_the_cycles_of_one_iteration_are_no_frame_rate():
    synthesis = {"IntervalMax": "1", "WorstLatency": "9", "CyclesPer": "iteration"}
    assert not measured({"CSynthesisReport": synthesis}, 10).keys() & {"FPS", "IntervalCycles", "LatencyCycles"}
    cosim = {"IntervalMax": "50", "LatencyMax": "80"}
    assert measured({"CSynthesisReport": synthesis, "CosimReport": cosim}, 10)["FPS"] == 2e6
