"""New weights for hardware that an earlier release wrote.

The archive holds `loaded.cnn()` as a project of each backend, a retrained export, and the weight images which the
release that wrote the projects made of that export.
"""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from loaded import cnn, retrained
from rtl_checks import needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q import ModelError, ProjectError
from hls4ml_q.api import earlier_hardware
from hls4ml_q.backends.loading import ImageBuilder
from hls4ml_q.cli import main
from hls4ml_q.converters import link_existing_project

X = np.random.default_rng(0).uniform(-2, 2, (4, 2, 6, 4))


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored/reloadable_v2.tar.xz", tmp_path)
    return tmp_path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_the_image_is_the_one_that_its_own_release_makes(backend, stored):
    folder, before = stored / backend, contents(stored / backend)
    assert main(["weights", str(folder), str(stored / "retrained.onnx")]) == 0
    after = contents(folder)
    assert after["weights.bin"] == (stored / f"{backend}.bin").read_bytes()
    assert {name for name in after if after[name] != before.get(name)} == {
        *("weights.bin", "firmware/weights/image.bin", "weights.onnx", "ports.json", "driver/ports.json"),
        *("hls4ml_config.yml", "manifest.json", "tb_data/expected_codes.dat"),
    }


@needs_verilator
def test_the_stored_rtl_computes_each_new_model(stored, caplog):
    model = link_existing_project(stored / "Verilog")
    model.load_weights(stored / "retrained.onnx")
    first = model.predict(X)
    model = link_existing_project(stored / "Verilog")
    model.load_weights(retrained(onnx.load(stored / "retrained.onnx"), seed=7))
    assert model.verify(X).ok and not np.array_equal(model.predict(X), first)
    np.testing.assert_array_equal(model.simulate(X), model.predict(X))
    assert "edited" not in caplog.text


def assert_refused(folder, model, error, message):
    before = contents(folder)
    with pytest.raises(error, match=message):
        link_existing_project(folder).load_weights(model)
    assert contents(folder) == before


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_a_compiler_with_another_layout_says_so(backend, stored, monkeypatch):
    add_table = ImageBuilder.add_table
    monkeypatch.setattr(ImageBuilder, "add_table", lambda self, bits, width: add_table(self, bits[::-1], width))
    message = r"lays out .*\.bin in another way.* Nothing has changed.* release that wrote the project"
    assert_refused(stored / backend, stored / "retrained.onnx", ProjectError, message)


def test_an_image_that_the_stored_firmware_misreads_is_not_written(stored, monkeypatch):
    changes = earlier_hardware._changes

    def without_the_image(*arguments):
        return {name: data for name, data in changes(*arguments).items() if not name.endswith(".bin")}

    monkeypatch.setattr(earlier_hardware, "_changes", without_the_image)
    assert_refused(stored / "Vitis", stored / "retrained.onnx", ProjectError, "computes the output .* in another way")


def test_a_model_that_does_not_fit_is_refused(stored):
    assert_refused(stored / "Vitis", cnn(channels=5), ModelError, "do not fit the design")
