"""Weights in UltraRAM, in DDR and reloaded: both backends' hardware against the layer graph."""

from pathlib import Path

import numpy as np
import pytest
import synthesizability
from checks import convert
from graphs import Graph, random_foldings, random_inputs, random_model
from loaded import binary_mlp, cnn, retrained
from rtl_checks import assert_sound, checked_run, needs_verilator, quick_compiles  # noqa: F401
from vendor_tools import VendorTools

import hls4ml_q
from hls4ml_q.cli import main
from hls4ml_q.host.image import WeightImage

SEEDS = 8
BACKENDS = ["Vitis", pytest.param("Verilog", marks=needs_verilator)]


def assert_simulates(model):
    """The folded design, the emulation and the source graph agree."""
    x = random_inputs(model._design.graph, 5)
    if model.config.config["Backend"] == "Verilog":
        model.write()
        checked_run(model, 9, stall_seed=3)
    else:
        np.testing.assert_equal(model.simulate(x), model.predict(x))
        assert model.verify(x).ok


def sources(folder):
    kinds = (".h", ".cpp", ".sv", ".v", ".mem", ".tcl", ".inc", ".xml")
    hardware = [path for path in folder.rglob("*") if not {"sim", "emulator"} & set(path.parts)]
    return {path: path.read_bytes() for path in hardware if path.suffix in kinds}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("network", "layers"),
    [
        (
            cnn,
            {
                "first": {"WeightMemory": "external", "PE": 4, "SIMD": 2, "Multiplier": "dsp"},
                "inner": {"WeightMemory": "ultra", "PE": 2, "SIMD": 1},
                "depthwise": {"WeightMemory": "block", "PE": 2},
                "last": {"PE": 6, "SIMD": 24},
            },
        ),
        (binary_mlp, {"first": {"WeightMemory": "external", "PE": 2, "SIMD": 1}, "last": {"PE": 2, "SIMD": 5}}),
    ],
)
def test_retrained_weights_run_on_the_same_sources(tmp_path, backend, network, layers):
    config = {"Model": {"ReloadableWeights": True}, "LayerName": layers}
    model = convert(network(), tmp_path, config, backend=backend, board="kv260")
    assert_sound(model, latency=0.5) if backend == "Verilog" else model.write()
    built, first = sources(tmp_path), (tmp_path / "weights.bin").read_bytes()
    image = WeightImage.from_bytes(model.load_weights(retrained(network())).read_bytes())
    assert image.identity == WeightImage.from_bytes(first).identity and image.to_bytes() != first
    assert image.ports == model._interface.to_json() and sources(tmp_path) == built
    assert_simulates(model)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("seeds", [range(first, first + 4) for first in range(0, SEEDS, 4)], ids=str)
def test_random_networks_in_each_memory(tmp_path, backend, seeds):
    network, random = random_model(*seeds, steps=3), np.random.default_rng(seeds[0])
    config = random_foldings(network, seeds[0])
    for entry in config["LayerName"].values():
        if "Multiplier" in entry and (memory := random.choice(["lut", "block", "ultra", "external", "external"])):
            entry |= {"WeightMemory": str(memory)} | ({"SIMD": 1, "Pixels": 1} if memory == "external" else {})
    layers = {name: entry for name, entry in config["LayerName"].items() if "Multiplier" in entry}
    config = {"Model": {"ReloadableWeights": bool(seeds[0] % 8)}, "LayerName": layers}
    assert_simulates(convert(network, tmp_path, config, backend=backend, io_type="io_stream", axi_stream=True))


@needs_verilator
def test_words_wider_than_a_beat_come_through_several_ports_at_the_estimated_rate(tmp_path):
    g = Graph()
    x = g.quant(g.input(3, 64), 4)
    for name in "abc":
        x = g.quant(g.MatMul(x, g.weights(64, 64), name=name), 4)
    layers = {name: {"PE": 4, "SIMD": 16} for name in "abc"}
    model = convert(
        g.model(x), tmp_path, {"Model": {"WeightMemory": "external"}, "LayerName": layers}, backend="Verilog"
    )
    assert model._project.description.weight_ports == [128] * 3
    assert model.estimate()["ExternalBytesPerFrame"] == 3 * 64 * 64 // 2
    model.write()
    assert checked_run(model, 12).intervals.mean() == model.estimate()["IntervalCycles"]


@needs_verilator
def test_a_deep_and_narrow_table_fills_the_width_of_an_ultra_ram(tmp_path):
    g = Graph()
    network = g.model(g.dense(g.quant(g.input(200), 2), 90, name="fc"))
    config = {"LayerName": {"fc": {"PE": 1, "SIMD": 1, "WeightMemory": "ultra"}}}
    model = convert(network, tmp_path, config, backend="Verilog", board="kv260")
    assert model.estimate()["URAM"] == 1 and model.estimate()["BRAM_18K"] == 0
    model.write()
    checked_run(model, 2)


@pytest.fixture
def reloadable(tmp_path):
    model = convert(cnn(), tmp_path / "prj", {"Model": {"ReloadableWeights": True, "TargetFPS": 1e5}})
    model.write()
    return model


def test_the_command_loads_weights_that_the_folder_and_a_saved_model_keep(tmp_path, reloadable, capsys, caplog):
    folder, path = tmp_path / "prj", tmp_path / "new.onnx"
    path.write_bytes(retrained(cnn()).SerializeToString())
    edited = folder / "firmware/myproject.cpp"
    edited.write_text(text := edited.read_text() + "// mine\n")
    assert main(["weights", str(folder), str(path)]) == 0 and "weights.bin" in capsys.readouterr().out
    assert edited.read_text() == text
    linked, x = hls4ml_q.converters.link_existing_project(folder), random_inputs(reloadable._design.graph)
    linked.save(tmp_path / "saved.fml")
    saved = hls4ml_q.converters.load_saved_model(tmp_path / "saved.fml")
    wanted = convert(retrained(cnn()), tmp_path / "plain").predict(x)
    np.testing.assert_allclose(linked.predict(x), wanted, rtol=1e-6)
    np.testing.assert_array_equal(saved.predict(x), linked.predict(x))
    reloadable.predict(x)
    assert "weights that were loaded elsewhere" in caplog.text + capsys.readouterr().err


def test_a_refusal_changes_no_file(tmp_path, reloadable):
    def files():
        return {path: path.read_bytes() for path in (tmp_path / "prj").rglob("*") if path.is_file()}

    before = files()
    with pytest.raises(hls4ml_q.Error, match="'first' has weights of 8 bits"):
        reloadable.load_weights(cnn(bits=8))
    with pytest.raises(hls4ml_q.Error, match="ReloadableWeights"):
        convert(cnn(), tmp_path / "prj").load_weights(cnn())
    assert files() == before


def test_a_damaged_or_foreign_image_is_refused(tmp_path, reloadable):
    other = convert(cnn(bits=3), tmp_path / "other", {"Model": {"ReloadableWeights": True}})
    other.write()
    path = tmp_path / "prj/firmware/weights/image.bin"
    whole, foreign = path.read_bytes(), (tmp_path / "other/weights.bin").read_bytes()
    flipped = whole[:60] + bytes([whole[60] ^ 1]) + whole[61:]
    for data, cause in ((flipped, "damaged"), (whole[:-1], "damaged"), (b"", "not a weight image")):
        with pytest.raises(ValueError, match=cause):
            WeightImage.from_bytes(data)
    for data, cause in ((flipped, "damaged"), (foreign, "another design")):
        path.write_bytes(data)
        with pytest.raises(hls4ml_q.Error, match=cause):
            reloadable.simulate(np.zeros((1, *reloadable.get_input_variables()[0].shape)))


def test_loaded_firmware_is_synthesizable(tmp_path):
    layers = {"first": {"WeightMemory": "external"}, "inner": {"WeightMemory": "ultra"}}
    config = {"Model": {"ReloadableWeights": True, "TargetFPS": 1e5}, "LayerName": layers}
    convert(cnn(), tmp_path, config, board="kv260").write()
    assert synthesizability.check(tmp_path / "firmware", "myproject_axi") == []
    assert not list((tmp_path / "firmware/weights").glob("*_weight.inc"))


def test_the_block_design_of_a_verilog_project_joins_its_ports(tmp_path, monkeypatch):
    config = {"Model": {"WeightMemory": "external", "TargetFPS": 1e4}}
    model = convert(cnn(), tmp_path / "prj", config, backend="Verilog", board="pynq-z2")
    VendorTools(tmp_path, monkeypatch, tmp_path / "bench").install("vivado")
    deployed = Path(model.build(csim=False, synth=False, bitfile=True)["Deployment"])
    assert (deployed / "weights.bin").read_bytes() == (tmp_path / "prj/weights.bin").read_bytes()
