"""Writing a project folder: what it holds, and that nothing is lost."""

import json
import os
import re
import tarfile

import numpy as np
import pytest
from checks import convert, evaluate
from folders import contents, write_folder
from graphs import Graph

from hls4ml_q import ConfigError, DataError, ProjectError, ToolError

X = np.random.default_rng(0).uniform(-2, 2, (5, 4))


def network(name="dense", seed=0):
    g = Graph(seed)
    return g.model(g.dense(g.quant(g.input(4), 4), 3, name=name))


def test_converting_writes_nothing_and_writing_is_repeatable(tmp_path):
    model = convert(network(), tmp_path / "a")
    assert not list(tmp_path.iterdir())
    model.write()
    convert(network(), tmp_path / "b").write()
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_the_firmware_reads_as_a_list_of_layers(tmp_path):
    convert(network(), tmp_path, io_type="io_stream", project_name="top").write()
    assert re.search(
        r"nnet::adder_graph<dense_config>\(x0_out, dense_out\b", (tmp_path / "firmware/top.cpp").read_text()
    )


def test_only_our_own_stale_files_are_deleted(tmp_path):
    folded = {"Model": {"ReuseFactor": 4}}
    convert(network("old"), tmp_path, folded, io_type="io_stream").write()
    (tmp_path / "firmware/weights/notes.txt").write_text("mine")
    convert(network("new"), tmp_path, folded, io_type="io_stream").write()
    assert sorted(os.listdir(tmp_path / "firmware/weights")) == ["new_weight.inc", "notes.txt"]


def test_files_in_the_way_are_kept(tmp_path, caplog):
    (tmp_path / "model.onnx").write_text("another model")
    (tmp_path / "manifest.json").write_text("{}")
    model = convert(network(), tmp_path)
    model.write()
    for edit in ("first", "second"):
        (tmp_path / "firmware/defines.h").write_text(edit)
        model.write()
    assert {name: data for name, data in contents(tmp_path).items() if ".orig" in name} == {
        "model.onnx.orig": b"another model",
        "manifest.json.orig": b"{}",
        "firmware/defines.h.orig": b"first",
        "firmware/defines.h.orig1": b"second",
    }
    assert "are kept as manifest.json.orig, model.onnx.orig" in caplog.text


def test_a_manifest_cannot_name_files_outside_its_folder(tmp_path):
    write_folder(tmp_path, {"outside": b"1"})
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    manifest["files"] = dict.fromkeys(["../outside", str(tmp_path / "outside")], manifest["files"]["outside"])
    (tmp_path / "project").mkdir()
    (tmp_path / "project/manifest.json").write_text(json.dumps(manifest))
    write_folder(tmp_path / "project", {})
    assert (tmp_path / "outside").exists()


def test_a_newer_project_and_a_file_in_the_folders_place_are_refused(tmp_path):
    (tmp_path / "manifest.json").write_text('{"hls4ml_q_project": 99, "files": {}}')
    with pytest.raises(ProjectError, match=r"format 99.* Upgrade"):
        convert(network(), tmp_path).write()
    with pytest.raises(ProjectError, match="cannot write the project"):
        convert(network(), tmp_path / "manifest.json").write()


def test_write_tar(tmp_path):
    convert(network(), tmp_path / "prj", write_tar=True).write()
    with tarfile.open(tmp_path / "prj.tar.gz") as archive:
        assert set(archive.getnames()) == {f"prj/{name}" for name in contents(tmp_path / "prj")}


def test_the_bench_checks_against_the_users_predictions(tmp_path, caplog):
    y = evaluate(network(), X).astype(np.float32)
    report = convert(network(), tmp_path, input_data_tb=X, output_data_tb=y).build(synth=False)
    assert len(report["CSimResults"]) == len(X)
    y[3, 1] += 1e-3  # less than one step of the output
    with pytest.raises(ToolError, match="frame 3, value 1"):
        convert(network(), tmp_path, input_data_tb=X, output_data_tb=y).build(synth=False)
    assert "OutputPredictions differ from the model's 'dense_out0' in 1 values" in caplog.text


@pytest.mark.parametrize("suffix", [".npy", ".dat"])
def test_the_bench_runs_the_frames_of_the_users_file(suffix, tmp_path):
    path = tmp_path / f"x{suffix}"
    (np.save if suffix == ".npy" else np.savetxt)(path, X)
    model = convert(network(), tmp_path / "project", input_data_tb=str(path))
    codes = np.array(model.build(synth=False)["CSimResults"], int)
    np.testing.assert_array_equal(model._design.schedule.interface.outputs[0].decode(codes), evaluate(network(), X))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("beat.keep = -1", "beat.keep = 1", "TKEEP or TSTRB cleared"),
        ("beat.strb = -1", "beat.strb = 0", "TKEEP or TSTRB cleared"),
        ("last.lane[0] = carried_last", "last.lane[0] = 0", "TLAST is not on the last beat"),
        ("beat.last != 0 ||", "true ||", "TLAST is not on the last beat"),
    ],
)
def test_the_bench_checks_the_side_channels(old, new, message, tmp_path, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0")
    model = convert(network(), tmp_path, axi_stream=True)
    model.write()
    top = tmp_path / "firmware/myproject_axi.cpp"
    top.write_text(top.read_text().replace(old, new))
    with pytest.raises(ToolError, match=message):
        model.build(synth=False)


def test_predictions_need_their_inputs(tmp_path):
    with pytest.raises(ConfigError, match="without InputData"):
        convert(network(), tmp_path, output_data_tb=np.zeros((5, 3))).write()
    with pytest.raises(DataError, match="InputData has 5 samples and OutputPredictions 4"):
        convert(network(), tmp_path, input_data_tb=X, output_data_tb=np.zeros((4, 3))).write()
