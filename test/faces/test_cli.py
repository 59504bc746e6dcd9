"""The hls4ml-q command, in a folder whose name has spaces and accents."""

import fcntl
import json
import os
import pty
import shlex
import struct
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from onnx_builder import Graph

import hls4ml_q
from hls4ml_q.cli import main

X = np.random.default_rng(1).integers(-8, 8, (5, 6)) / 4
WEIGHTS = np.random.default_rng(2).integers(-8, 8, (6, 4)) / 8
EXPECTED = X @ WEIGHTS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "l'été à Zürich").mkdir()
    monkeypatch.chdir(tmp_path / "l'été à Zürich")
    g = Graph()
    x = g.MatMul(g.quant(g.input(6, name="x"), 4, 0.25), g.quant(WEIGHTS, 4, 0.125), name="fc")
    onnx.save(g.model(x), "m.onnx")
    np.save("x.npy", X)


@pytest.fixture
def run(capsys):
    """Stdout, or for a command that must fail, stdout and stderr."""

    def run(line, status=0):
        found = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert found == status, out + err
        return out + err if status else json.loads(out) if "--json" in line else out

    return run


@pytest.mark.parametrize(
    "command", ["", "config", "convert", "predict", "verify", "estimate", "build", "report", "explore"]
)
def test_help(run, command):
    assert f"example:\n  hls4ml-q {command}" in run(f"{command} --help")


@pytest.mark.parametrize("command", ["build", "report"])
def test_hls4mls_way_to_list_options(run, command):
    assert run(f"{command} -p prj -l") == run(f"{command} --help")


def test_version(run):
    assert run("--version") == f"hls4ml-q {hls4ml_q.__version__}\n"


def test_hls4mls_flags_from_config_to_project(run):
    target = "-f xc7z020clg400-1 -ba Vivado -c 8"
    run(f"config -m m.onnx -p top -d 'mon projet' {target} -g name -x 'ap_fixed<9,3>' -r 3 -o c")
    text = Path("c.yml").read_text("utf-8")
    assert all("#" in line for line in text.splitlines() if not line.startswith((" ", "HLSConfig")))
    assert yaml.safe_load(text)["HLSConfig"]["Model"]["Precision"] == {"default": "fixed<9,3,TRN,SAT>"}
    Path("c.yml").write_text(text.replace("PE: auto", "PE: 4"), "utf-8")
    assert "hls4ml-q verify 'mon projet'" in run("convert -c c.yml")
    assert Path("mon projet/firmware/top.cpp").is_file()
    estimate = run("estimate -p 'mon projet' --json")
    assert (estimate["Part"], estimate["ClockPeriod"], estimate["Multipliers"]) == ("xc7z020clg400-1", 8, 4 * 2)


@pytest.mark.parametrize("granularity", ["model", "type", "name"])
def test_a_generated_yaml_file_decides_nothing(run, granularity):
    name = "a: long # name " * 9 + ".onnx"
    os.rename("m.onnx", name)
    Path("c.yaml").write_text(text := run(f"config '{name}' -g {granularity}"), "utf-8")
    assert yaml.safe_load(text) == run(f"config '{name}' -g {granularity} --json")
    assert run("estimate c.yaml --json") == run(f"estimate '{name}' --json")


def test_config_keeps_an_edited_file(run):
    run("config m.onnx -o c.yml")
    run("config m.onnx -o c.yml")
    assert not Path("c.yml.orig").exists()
    Path("c.yml").write_text("# mine")
    run("config m.onnx -o c.yml")
    assert Path("c.yml.orig").read_text() == "# mine"
    assert "OnnxModel" in Path("c.yml").read_text()


def test_config_with_calibration_data(run):
    g = Graph()
    onnx.save(g.model(g.dense(g.input(6, name="x"), 2)), "float.onnx")
    config = run("config float.onnx --calibration-data x.npy -x 'fixed<12,9>' --json")
    assert config["HLSConfig"]["LayerName"]["x"]["Precision"]["result"] == "fixed<12,4,RND_CONV,SAT>"


def test_options_beat_the_yaml_file(run):
    Path("c.yml").write_text("board: pynq-z2\nclock_period: 10\nHLSConfig: {model: {targetfps: 1e3}}")
    result = run("convert c.yml -m m.onnx -d prj -f xcu250-figd2104-2L-e --target-fps 1e8 --json")
    assert result["OutputDir"] == "prj"
    assert (result["Estimate"]["Part"], result["Estimate"]["FPS"]) == ("xcu250-figd2104-2L-e", 1e8)


def test_predict_leaves_only_its_result(run):
    np.savetxt("x.csv", X, delimiter=";", header="a;b;c;d;e;f", comments="")
    run("predict m.onnx -i x.csv -o y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), EXPECTED)
    assert sorted(os.listdir()) == ["m.onnx", "x.csv", "x.npy", "y.npy"]
    np.testing.assert_array_equal(np.loadtxt(run("predict m.onnx -i x.npy --top-k 1").splitlines()), EXPECTED.argmax(1))


def test_a_project_after_a_move(run):
    run("convert m.onnx -d first --io-type io_stream -r 2")
    os.rename("first", "déplacé ici")
    for way in ("--threads 1", "--simulate"):
        result = run(f"predict -i x.npy 'déplacé ici' {way} --json")
        assert result == {"Samples": 5, "Outputs": {"fc_out0": EXPECTED.tolist()}}


@pytest.mark.parametrize("name", ["m.fml", "m.ZIP"])
def test_a_saved_model(run, name):
    model = hls4ml_q.convert_from_onnx_model("m.onnx", clock_period=7)
    model.save(name)
    assert run(f"estimate {name} --json") == run(f"convert {name} -d prj --json")["Estimate"] == model.estimate()
    assert Path("prj/ports.json").is_file()


def test_verify_and_build_fail_on_altered_weights(run):
    run("convert m.onnx -d prj --io-type io_stream --target-fps 1e5")
    assert run("verify prj -i x.npy --json")["Ok"] is True
    (path,) = Path("prj/firmware/weights").glob("fc*")
    path.write_text(path.read_text().translate(str.maketrans("12", "21")))
    constants = Path("prj/emulator/constants.bin")
    constants.write_bytes(bytes(len(constants.read_bytes())))
    assert "Layer 'fc' differs first" in run("verify prj", 1)
    assert "C simulation failed" in run("build prj -c", 1)


def test_build_and_report(run, monkeypatch):
    run("convert m.onnx -d prj")
    assert "no build results yet" in run("report prj")
    assert list(run("report prj --json")) == ["Estimate"]
    built = run("build -p prj -c --log-to-stdout --json")
    assert len(built["CSimResults"]) == 4
    assert run("report -p prj --json") == built
    assert "C simulation: results for 4 frames" in run("report prj -f")
    assert "fc" in Path(run("report prj --html --json")["File"]).read_text("utf-8")
    monkeypatch.setenv("PATH", "")
    message = run("build prj -s", 1)
    assert "not found on PATH" in message and "with --simulation" in message and "--backend Verilog" in message


def test_remedies_name_options(run):
    run("convert m.onnx -d prj -ba verilog")
    assert "validation needs a result of csim for these sources. Add --simulation." in run("build prj -v", 1)


@pytest.mark.parametrize(
    ("flags", "steps"),
    [
        ("", "csim synth"),
        ("-r -v -e --reset", "cosim validation export reset"),
        ("--vivado-synthesis --waveform", "vsynth waveform"),
        ("--bitfile", "bitfile"),
        ("-a", "csim synth cosim validation export vsynth"),
    ],
)
def test_flags_choose_the_steps(run, monkeypatch, flags, steps):
    run("convert m.onnx -d prj")
    backend = hls4ml_q.backends.registry.get_backend("Vitis")
    monkeypatch.setattr(type(backend), "build", lambda self, design, options: vars(options))
    assert {step for step, chosen in run(f"build prj {flags} --json").items() if chosen} == set(steps.split())


def test_explore(run):
    line = "explore m.onnx --target-fps 1e6 1e8 --clock 10 --workers 1"
    slow, fast = run(f"{line} --json")["Points"]
    assert 1e6 <= slow["FPS"] < fast["FPS"] == 1e8
    assert "of 2 points are on the Pareto front" in run(line)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "commands:"),
        ("conver", 2, "invalid choice"),
        ("convert m.onnx --bord pynq-z2", 2, "unknown option --bord. Did you mean '--board'?"),
        ("predict m.onnx --threads many", 2, "invalid int value"),
        ("convert", 1, "convert needs an ONNX file"),
        ("convert gone.onnx", 1, "gone.onnx does not exist"),
        ("convert -c gone.yml", 1, "cannot read gone.yml"),
        ("convert x.npy", 1, "x.npy is not an ONNX file"),
        ("convert m.onnx -m x.npy", 1, "Give only one"),
        ("convert m.onnx --clock fast", 1, "'fast' is not a number"),
        ("convert m.onnx -d x.npy", 1, "cannot write the project x.npy"),
        ("config", 1, "config needs one ONNX file"),
        ("config m.onnx -bo pink-z2", 1, "Did you mean 'Pynq-Z2'?"),
        ("config m.onnx -o gone/c", 1, "cannot write gone/c.yml"),
        ("predict m.onnx", 1, "predict needs samples"),
        ("predict m.onnx -i gone.npy -o x.npy", 1, "gone.npy: cannot read it"),
        ("predict m.onnx -i x.npy -o ./x.npy", 1, "holds the inputs, which would be lost"),
        ("predict m.onnx -i x.npy -o y.xlsx", 1, "format of 'y.xlsx' is unknown"),
        ("predict m.onnx -i x.npy -o gone/y.npy", 1, "the folder gone does not exist"),
        ("estimate . --clock 4", 1, "--clock cannot apply"),
        ("build", 1, "build needs a project folder"),
        ("build m.onnx", 1, "Write one first: hls4ml-q convert m.onnx"),
        ("build .", 1, "not an hls4ml_q project"),
        ("report -p gone", 1, "not a project"),
    ],
)
def test_mistakes(run, line, status, message):
    assert message in run(line, status)
    assert sorted(os.listdir()) == ["m.onnx", "x.npy"]


def test_ctrl_c(run, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(hls4ml_q.ModelGraph, "write", interrupt)
    assert run("convert m.onnx", 130) == "hls4ml-q: error: interrupted.\n"


def test_progress_in_a_terminal_and_no_traceback_into_a_closed_pipe():
    (screen, terminal), (reader, writer) = pty.openpty(), os.pipe()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    os.close(reader)
    status = subprocess.call([sys.executable, "-m", "hls4ml_q", "estimate", "m.onnx"], stdout=writer, stderr=terminal)
    shown = os.read(screen, 10_000).decode()
    for descriptor in (screen, terminal, writer):
        os.close(descriptor)
    assert status == 141
    assert "Converting ... 00:00" in shown and "Error" not in shown
