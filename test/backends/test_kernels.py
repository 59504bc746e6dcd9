"""Every kernel at its true folding, on AMD's own integer types and under the sanitizers, against predict()."""

import os
import subprocess

import numpy as np
import pytest
from checks import convert
from graphs import Graph, random_inputs
from hls_checks import assert_runs_as_planned
from layer_cases import CASES, built_in_kinds, feed_forward
from rtl_checks import checked_run, needs_verilator
from synthesizability import check
from synthesizability.program import Program

from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.backends.verilog.yosys import run_yosys
from hls4ml_q.ir import layers
from hls4ml_q.system.templating import package_folder
from hls4ml_q.system.tools import find_compiler

STREAMED = {"io_type": "io_stream", "board": "kv260"}
SOURCES = ["myproject_test.cpp", "firmware/myproject.cpp", "firmware/myproject_axi.cpp"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# The tables as synthesis sees them: initializers, where the test bench reads files.
AS_SYNTHESIZED = """
#include "firmware/nnet_utils/nnet_common.h"
namespace nnet { const char *load_weights(const char *) { return nullptr; } }
#define __SYNTHESIS__
#include "firmware/myproject.cpp"
"""


def run_bench(folder, sources, flags):
    """The codes that the test bench got."""
    subprocess.run([*find_compiler(), "-std=c++14", *flags, *sources, "-o", "bench"], cwd=folder, check=True)
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # which needs ptrace
    run = subprocess.run(["./bench", ".", "results"], cwd=folder, env=environment, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, ""), run.stdout + run.stderr
    return np.loadtxt(folder / "results", ndmin=2)


def assert_same_as_predict(model, x, codes):
    ports = model._design.schedule.interface.outputs
    parts = np.split(codes, np.cumsum([port.size for port in ports])[:-1], axis=1)
    outputs = model.predict([batch.astype(float) for batch in x])
    for port, part, predicted in zip(ports, parts, outputs if len(ports) > 1 else [outputs], strict=True):
        np.testing.assert_array_equal(port.decode(part), predicted)


def written(folder, folding_seed=None, case=None, **keywords):
    onnx, config = feed_forward(folding_seed) if case is None else CASES[case]()
    x = random_inputs(convert(onnx, folder, config, **keywords)._design.graph, 12)
    model = convert(onnx, folder, config, input_data_tb=x, **keywords)
    model.write()
    return model, x


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    """Each written as a dataflow design behind the AXI top, with its inputs."""
    return {case: written(tmp_path_factory.mktemp(case), case=case, **STREAMED) for case in CASES}


def test_the_cases_hold_every_kind_of_layer_and_every_kernel(cases):
    stages = [stage for model, _ in cases.values() for stage in model._design.schedule.stages]
    cell_inputs = [feed for stage in stages if isinstance(stage.layer, layers.Recurrent) for feed in stage.layer.feeds]
    kinds = {layer.kind for layer in [*(stage.layer for stage in stages), *cell_inputs]}
    assert kinds == built_in_kinds(), "add the new kind to support/layer_cases.py"
    firmware = "".join((model._design.folder / "firmware/myproject.cpp").read_text() for model, _ in cases.values())
    named = {vars(unit).get("kernel") for units in HlsUnit.registry.values() for unit in units}
    assert [name for name in named if isinstance(name, str) and f"nnet::{name}<" not in firmware] == []
    rescales = [stage.layer for stage in stages if isinstance(stage.layer, layers.Rescale)]
    assert any(layer.wraps for layer in rescales)
    assert any(layer.accumulator.width > 64 for layer in rescales)
    assert any(getattr(stage.layer, "bipolar", False) for stage in stages)


@pytest.mark.parametrize("case", CASES)
def test_the_synthesis_form_runs_as_planned_on_amds_types(case, cases, amd_headers):
    assert_runs_as_planned(cases[case][0], ["-isystem", str(amd_headers), "-ftrivial-auto-var-init=pattern"])


@pytest.mark.parametrize("case", CASES)
def test_every_kind_is_synthesizable_and_clean_under_the_sanitizers(case, cases):
    model, x = cases[case]
    folder = model._design.folder
    assert check(folder / "firmware", "myproject_axi") == []
    assert_same_as_predict(model, x, run_bench(folder, SOURCES, ["-Ifirmware/nnet_utils/cpu", *SANITIZERS]))


@needs_verilator
@pytest.mark.parametrize("case", CASES)
def test_every_kind_passes_through_yosys_with_its_meaning(case, tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    model, _ = written(tmp_path, case=case, backend="Verilog", **STREAMED)
    elaborate = ["hierarchy -check -top myproject_axi", "proc", "flatten", "opt_expr", "opt_clean", "check -assert"]
    run_yosys(tmp_path, "elaborated", [*elaborate, "write_verilog -noattr netlist.v"])
    (tmp_path / "rtl/files.txt").write_text("netlist.v\n")
    checked_run(model, 4)


@pytest.mark.parametrize("folding_seed", [1, None], ids=["folded with array ports", "pipelined"])
def test_amds_types_give_predicts_bits(folding_seed, amd_headers, tmp_path):
    model, x = written(tmp_path, folding_seed, io_type="io_parallel")
    assert model._design.schedule.pipelined == (folding_seed is None)
    bench = '#undef __SYNTHESIS__\n#include "myproject_test.cpp"\n'
    (tmp_path / "all.cpp").write_text(AS_SYNTHESIZED + bench)
    flags = ["-isystem", str(amd_headers), "-O1", "-ftrivial-auto-var-init=pattern"]
    assert_same_as_predict(model, x, run_bench(tmp_path, ["all.cpp"], flags))


@pytest.mark.parametrize(("folding_seed", "axi"), [(3, False), (None, False), (None, True)])
def test_every_kernel_is_synthesizable(folding_seed, axi, tmp_path):
    written(tmp_path, folding_seed, axi_stream=axi)
    assert check(tmp_path / "firmware", "myproject_axi" if axi else "myproject") == []


def test_an_unrolled_design_runs_clean_under_the_sanitizers(tmp_path):
    model, x = written(tmp_path, axi_width=256)
    assert_same_as_predict(model, x, run_bench(tmp_path, SOURCES, ["-Ifirmware/nnet_utils/cpu", *SANITIZERS]))


def test_our_types_leave_a_value_without_an_initial_one_poisoned(tmp_path):
    (tmp_path / "unset.cpp").write_text("""
        #include <nnet_common.h>
        template <class T> bool zeroed() { nnet::word<T, 1> x = {}; return nnet::coding<T>::code(x.lane[0]) == 0; }
        int main() { return zeroed<ap_uint<1>>() || zeroed<ap_int<100>>() || zeroed<ap_fixed<8, 2>>(); }""")
    library = package_folder("nnet_utils")
    subprocess.run([*find_compiler(), f"-I{library}", f"-I{library}/cpu", "unset.cpp"], cwd=tmp_path, check=True)
    assert subprocess.run(["./a.out"], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("keywords", [{"io_type": "io_stream"}, {"board": "zcu104"}])
def test_behind_streams_every_process_runs_on_across_frames(keywords, tmp_path):
    written(tmp_path, 3, **keywords)
    program = Program(tmp_path / "firmware", "myproject_axi" if "board" in keywords else "myproject")
    pipelines = [(each, pragma) for each in program for pragma in each.pragmas if pragma.name == "pipeline"]
    assert len(pipelines) > 30
    assert [each.name for each, pragma in pipelines if pragma.owner != each.cursor] == []


def test_top_k_keeps_the_lowest_index_of_a_tie_within_and_across_words(tmp_path):
    g, cases = Graph(), [(1, 4), (3, 1), (3, 2), (3, 6), (5, 12)]
    x = g.quant(g.input(12), bits=3, scale=1.0)
    outputs = [g.TopK(x, np.array([k]), outputs=2, largest=simd != 2, name=f"top{k}_{simd}")[1] for k, simd in cases]
    config = {"LayerName": {f"top{k}_{simd}": {"SIMD": simd} for k, simd in cases}}
    model = convert(g.model(*outputs), tmp_path, config, io_type="io_stream")
    assert [row["SIMD"] for row in model.estimate()["Layers"] if row["Kind"] == "topk"] == [simd for _, simd in cases]
    x = np.random.default_rng(0).integers(-4, 4, (200, 12))
    for (k, simd), indices in zip(cases, model.simulate(x), strict=True):
        np.testing.assert_array_equal(indices, np.argsort(x if simd == 2 else -x, kind="stable")[:, :k])


@pytest.fixture(params=["", "-mno-avx512f", "-mno-avx2", "-O1 -fsanitize=undefined -fno-sanitize-recover=all"])
def any_cpu(request, monkeypatch):
    if not request.param.startswith("-mno") or os.uname().machine == "x86_64":
        monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", request.param)


def test_predict_gives_the_layer_graphs_codes_on_any_cpu(any_cpu, tmp_path):
    g = Graph()
    x = g.quant(g.input(3, 7, 1), bits=8)
    shapes = [(1, 1), (17, 3), (70, 1), (128, 2)]  # odd vectors, partial registers, overlapping blocks
    outputs = [g.conv(x, channels, (taps, 1), bits=bits) for channels, taps in shapes for bits in (2, 12)]
    model = convert(g.model(*outputs, g.dense(g.Flatten(x), 150)), tmp_path)
    graph = model._design.graph
    (x,) = random_inputs(graph)
    codes = graph.evaluate([graph.inputs[0].port.encode(x)])
    for layer, predicted in zip(graph.outputs, model.predict(x.astype(float))):
        np.testing.assert_array_equal(predicted, layer.port.decode(codes[layer.name]))


def test_small_codes_multiply_exactly_at_their_limits(any_cpu, tmp_path):
    """Sums that fit 16 bits are made from bytes, where a pair of products could saturate."""
    g, inputs, outputs, wanted = Graph(), [], [], []
    for datatype, low, high, weight_bits, vectors, n_out in [
        ("INT2", -2, 1, 2, 1, 130),
        ("UINT4", 0, 15, 8, 7, 40),
        ("INT7", -64, 63, 8, 1, 17),
        ("INT8", -128, 127, 7, 7, 33),
        ("UINT8", 0, 255, 7, 3, 17),
        ("INT8", -128, 127, 8, 1, 17),  # one bit too many, as are the next two
        ("INT9", -256, 255, 2, 1, 17),
        ("INT2", -2, 1, 9, 1, 17),
    ]:
        most = 2 ** (weight_bits - 1) - 1
        weights = g.rng.integers(-1, 2, (9, n_out))
        weights[:, :2] = 0
        weights[:2, :2] = [most, -most - 1], [most, -most]
        x = g.rng.integers(low, high + 1, (20, vectors, 9))
        x[0], x[1] = low, high
        outputs.append(g.MatMul(g.input(vectors, 9, datatype=datatype), g.quant(weights, weight_bits, 1.0)))
        inputs.append(x)
        wanted.append(x @ weights)
    for predicted, y in zip(convert(g.model(*outputs), tmp_path).predict(inputs), wanted, strict=True):
        np.testing.assert_array_equal(predicted, y)
