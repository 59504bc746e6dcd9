"""Stored work under a compiler that lowers, folds and picks types in another way than the one that wrote it."""

import runpy
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from checks import convert
from graphs import Graph

import hls4ml_q
from hls4ml_q import pipeline
from hls4ml_q.config.settings import Settings
from hls4ml_q.converters import link_existing_project, load_saved_model
from hls4ml_q.ir.layers import Input, MatVec, Output
from hls4ml_q.schedule import legality

X = np.random.default_rng(0).uniform(-1, 1, (6, 8))


def quantized(seed=0):
    g = Graph(seed)
    hidden = g.quant(g.Relu(g.dense(g.quant(g.input(8), bits=4), 6, name="first")), bits=3, signed=False)
    return g.model(g.dense(hidden, 2))


def unquantized():
    g = Graph(0)
    weights = np.random.default_rng(1).normal(size=(2, 8, 8)).astype(np.float32) / 3
    return g.model(g.MatMul(g.Relu(g.MatMul(g.input(8), weights[0])), weights[1]))


@pytest.fixture
def alter(monkeypatch):
    """Call it to get layers of other names, and only the foldings with an odd PE."""
    optimize, given = pipeline.optimize, legality._given

    def renaming(graph, settings):
        lowered = optimize(graph, settings)
        names = {layer.name: f"{layer.name}_2" for layer in lowered.layers if not isinstance(layer, Input | Output)}
        for layer in lowered.layers:
            object.__setattr__(layer, "name", names.get(layer.name, layer.name))
        probes = {names.get(name, name): probe for name, probe in lowered.probes.items()}
        homes = {node: names.get(home, home) for node, home in lowered.homes.items()}
        return replace(lowered, probes=probes, homes=homes)

    def odd(layer, setting, foldings):
        kept = [each for each in foldings if each.pe % 2 or each == layer.widest or not isinstance(layer, MatVec)]
        return given(layer, setting, kept)

    def apply():
        monkeypatch.setattr(pipeline, "optimize", renaming)
        monkeypatch.setattr(legality, "_given", odd)

    return apply


@pytest.mark.parametrize("name", ["long_skip", "qkeras_jettagging"])
def test_what_the_first_release_stored(name, shared, alter, monkeypatch):
    monkeypatch.syspath_prepend(shared)
    faults = runpy.run_path(shared / "check_released.py")["faults"]
    alter()
    assert faults(next((shared / "released").rglob(f"{name}.tar.xz"))) == []


@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
def test_a_folder_runs_without_the_compiler(backend, tmp_path, monkeypatch):
    model = convert(quantized(), tmp_path, {"Model": {"TargetFPS": 1e7}}, backend=backend)
    wanted = model.predict(X)
    monkeypatch.delattr(pipeline, "read_configured")
    linked = link_existing_project(tmp_path)
    np.testing.assert_array_equal(linked.predict(X), wanted)
    assert linked.estimate() == model.estimate()
    if backend == "Vitis":
        np.testing.assert_array_equal(linked.simulate(X), wanted)
        assert linked.build(synth=False)["CSimResults"]


def test_what_asks_for_layers_that_the_compiler_no_longer_builds(tmp_path, alter):
    convert(quantized(), tmp_path, {"Model": {"TargetFPS": 1e7}}).write()
    alter()
    linked = link_existing_project(tmp_path)
    assert "first" in str(linked.summary()) and "first_2" not in str(linked.summary())
    for call in linked.trace, linked.verify:
        with pytest.raises(hls4ml_q.ProjectError, match=r"has other layers .* write"):
            call(X)
    linked.write()
    assert "first_2" in linked.trace(X)[1]


def test_a_saved_model_keeps_the_types_that_were_chosen_for_it(tmp_path, monkeypatch):
    model = convert(unquantized(), tmp_path / "first")
    model.save(tmp_path / "model.zip")
    automatic = Settings.automatic
    monkeypatch.setattr(Settings, "automatic", lambda self, width, integer: automatic(self, width - 4, integer))
    ports = [each._design.interface.to_json() for each in (model, convert(unquantized(), tmp_path / "anew"))]
    loaded = load_saved_model(tmp_path / "model.zip")
    assert loaded._design.interface.to_json() == ports[0] != ports[1]
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_saved_model_that_gives_other_numbers_is_refused(tmp_path):
    for seed in 0, 1:
        convert(quantized(seed), tmp_path).save(tmp_path / f"{seed}.zip")
    first, second = (zipfile.ZipFile(tmp_path / f"{seed}.zip") for seed in (0, 1))
    with first, second, zipfile.ZipFile(tmp_path / "mixed.zip", "w") as mixed:
        for name in first.namelist():
            mixed.writestr(name, (second if name == "frames.json" else first).read(name))
    with pytest.raises(hls4ml_q.ProjectError, match="differs from the stored frames"):
        load_saved_model(tmp_path / "mixed.zip")
