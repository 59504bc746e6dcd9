"""Decision forests in both backends: unrolled, and walked through memories."""

from itertools import product

import numpy as np
import pytest
from checks import convert
from forests import add_forest
from graphs import Graph
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401

from hls4ml_q.backends.units import Target
from hls4ml_q.circuit.bits import constant
from hls4ml_q.circuit.comparators import reaches
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.technology.device_file import read_devices

FOLDINGS = {"ranked": (1, 2), "vectors": (1, 1), "wide": (2, 2), "rows": (1, 3), "unrolled": (2, 3)}


def forests():
    """Missing values, leaves of several values, a last turn that lacks a tree, wide features and several rows."""
    g = Graph()
    values, x = g.rng.integers(-9, 9, (6, 3)) / 8, g.input(3)
    wide = g.quant(g.input(3), 32, 2.0**-28)
    rows = g.Reshape(g.Neg(g.quant(g.input(2, 3), 5, 0.125)), [2, 3])
    return g.model(
        add_forest(g, x, "ranked", values, targets=2, trees=10, depth=4),
        add_forest(g, x, "vectors", values, targets=3, vectors=True, trees=3),
        add_forest(g, wide, "wide", values, targets=2, trees=8),
        g.Reshape(add_forest(g, rows, "rows", values, trees=6), [1, 2]),
        add_forest(g, g.quant(g.input(3), 18, 2.0**-16), "unrolled", values, targets=2, trees=6, depth=5),
    )


@pytest.mark.parametrize("backend", ["Vitis", pytest.param("Verilog", marks=needs_verilator)])
@pytest.mark.parametrize("folded", [True, False], ids=["folded", "pipeline"])
def test_the_hardware_is_exact(backend, folded, tmp_path):
    layers = {name: {"PE": pe, "SIMD": simd} for name, (pe, simd) in FOLDINGS.items() if folded}
    model = convert(forests(), tmp_path, {"LayerName": layers}, backend=backend)
    assert model.estimate()["PipelineStyle"] == ("dataflow" if folded else "pipeline")
    rng = np.random.default_rng(0)
    x = [rng.integers(-10, 10, (60, *shape)) / 8 for shape in [(3,), (3,), (2, 3), (3,)]]
    x[0][rng.random(x[0].shape) < 0.2] = np.nan
    x[3] += rng.integers(-1, 2, x[3].shape) * 2.0**-16
    result = model.verify(x)
    assert result.ok and result.exact, str(result)
    for simulated, predicted in zip(model.simulate(x), model.predict(x), strict=True):
        np.testing.assert_array_equal(simulated, predicted)
    if backend == "Verilog":
        assert_sound(model)


def test_a_large_forest_lies_in_memories_and_follows_its_target(tmp_path):
    g = Graph()
    model = g.model(
        add_forest(g, g.input(8), "trees", g.rng.normal(size=(99, 8)), trees=101, depth=8, modes=["BRANCH_LT"])
    )
    slow, quick = (convert(model, tmp_path, {"Model": {"TargetFPS": fps}}, backend="Verilog") for fps in (1e6, 5e6))
    assert 8 <= quick.estimate()["IntervalCycles"] <= 40 < slow.estimate()["IntervalCycles"] <= 101
    assert slow.estimate()["BRAM_18K"] > 0 and 2 * slow.estimate()["LUT"] < quick.estimate()["LUT"]


@pytest.mark.parametrize("io_type", ["io_parallel", "io_stream"])
def test_trees_that_are_only_leaves(io_type, tmp_path):
    g = Graph()
    model = convert(g.model(add_forest(g, g.input(2), depth=0, targets=2)), tmp_path, io_type=io_type)
    assert model.verify().ok


@pytest.mark.parametrize(("family", "width", "count"), list(product(["xc7", "ecp5"], [1, 7, 12], [1, 9, 200])))
def test_shared_comparators_against_brute_force(family, width, count):
    """On a constant word, the tables fold to the results."""
    rng, circuit = np.random.default_rng(count), Circuit(Target(read_devices().families[family], 5).fabric())
    constants = rng.integers(-1, 2**width + 2, count).tolist()
    for value in {min(max(each - below, 0), 2**width - 1) for each in constants[:9] for below in (0, 1)}:
        assert reaches(circuit, constant(value, width), constants) == {each: value >= each for each in constants}
