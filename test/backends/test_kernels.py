"""Every kernel at its true folding, on AMD's own integer types and under the sanitizers, against predict()."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from checks import convert
from graphs import Graph, random_foldings, random_inputs
from synthesizability import check
from synthesizability.program import Program

from hls4ml_q.ir import layers
from hls4ml_q.system.templating import package_folder
from hls4ml_q.system.tools import find_compiler

SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# The tables as synthesis sees them: initializers, where the test bench reads files.
AS_SYNTHESIZED = """
#include "firmware/nnet_utils/nnet_common.h"
namespace nnet { const char *load_weights(const char *) { return nullptr; } }
#define __SYNTHESIS__
#include "firmware/myproject.cpp"
"""


def every_kernel():
    g = Graph()
    x = g.quant(g.input(4, 3, 3), bits=4, scale=0.25)
    low_bits = g.quant(g.batch_norm(g.conv(x, 6, (2, 2), pads=[1, 0, 0, 1], group=2, name="grouped")), bits=2)
    depthwise = g.quant(g.Sigmoid(g.quant(g.conv(x, 4, (2, 2), group=4), bits=5)), bits=6)
    pooled = g.quant(g.AveragePool(x, kernel_shape=[2, 2], pads=[1, 1, 0, 0]), bits=7)
    joined = g.Concat(g.MaxPool(low_bits, kernel_shape=[2, 2]), depthwise, axis=1)
    signs = g.Gemm(g.Flatten(g.quant(joined, bits=5)), g.BipolarQuant(g.noise(5, 40), 1.0), transB=1, name="bipolar")
    best = g.TopK(g.quant(signs, bits=6), np.array([2]), outputs=2)[1]
    fine = g.quant(g.input(3), bits=32, scale=2.0**-29)
    wide = g.quant(g.dense(fine, 2, bits=32, name="wide"), bits=30)
    wrapped = g.Mul(g.Add(pooled, x), x, name="wrapped")
    return g.model(best, wide, wrapped, g.Transpose(x, perm=[0, 1, 3, 2]))


def configured(model, folding_seed):
    config = random_foldings(model, folding_seed) if folding_seed is not None else {"LayerName": {}}
    config["LayerName"].setdefault("wrapped", {})["Precision"] = {"result": "fixed<6,2,RND_CONV,WRAP>"}
    return config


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
    for port, part, predicted in zip(ports, parts, model.predict([batch.astype(float) for batch in x]), strict=True):
        np.testing.assert_array_equal(port.decode(part), predicted)


def written(folder, folding_seed, **keywords):
    onnx = every_kernel()
    config = configured(onnx, folding_seed)
    x = random_inputs(convert(onnx, folder, config)._design.graph, 12)
    model = convert(onnx, folder, config, input_data_tb=x, **keywords)
    model.write()
    return model, x


def test_the_model_has_every_kernel(tmp_path):
    model, _ = written(tmp_path, 0, board="pynq-z2")
    stages = model._design.schedule.stages
    kinds = {kind.kind for kind in vars(layers).values() if hasattr(kind, "kind")}
    kinds -= {"delays", "flag", "held_matvec", "matmul", "recurrent"}  # they have tests of their own
    assert {stage.layer.kind for stage in stages} == kinds | {"convert", "fork", "pack", "unpack"}
    rescales = [stage.layer for stage in stages if isinstance(stage.layer, layers.Rescale)]
    assert any(layer.wraps for layer in rescales)
    assert any(layer.accumulator.width > 64 for layer in rescales)
    assert any(getattr(stage.layer, "bipolar", False) for stage in stages)


@pytest.mark.parametrize(
    ("folding_seed", "keywords"),
    [(0, {"board": "pynq-z2"}), (1, {"io_type": "io_parallel"}), (None, {"io_type": "io_parallel"})],
    ids=["streams behind AXI", "folded with array ports", "pipelined"],
)
def test_amds_types_give_predicts_bits(folding_seed, keywords, amd_headers, tmp_path):
    model, x = written(tmp_path, folding_seed, **keywords)
    assert model._design.schedule.pipelined == (folding_seed is None)
    (tmp_path / "beats").mkdir()  # the one header that AMD's open set lacks
    shutil.copy(package_folder("nnet_utils") / "cpu" / "ap_axi_sdata.h", tmp_path / "beats")
    axi = '#include "firmware/myproject_axi.cpp"\n' if "board" in keywords else ""
    bench = '#undef __SYNTHESIS__\n#include "myproject_test.cpp"\n'
    (tmp_path / "all.cpp").write_text(AS_SYNTHESIZED + axi + bench)
    flags = ["-isystem", str(amd_headers), "-Ibeats", "-O1", "-ftrivial-auto-var-init=pattern"]
    assert_same_as_predict(model, x, run_bench(tmp_path, ["all.cpp"], flags))


@pytest.mark.parametrize("axi", [False, True])
@pytest.mark.parametrize("folding_seed", [3, None])
def test_every_kernel_is_synthesizable(folding_seed, axi, tmp_path):
    written(tmp_path, folding_seed, axi_stream=axi)
    assert check(tmp_path / "firmware", "myproject_axi" if axi else "myproject") == []


@pytest.mark.parametrize("folding_seed", [2, None])
def test_our_types_run_clean_under_the_sanitizers(folding_seed, tmp_path):
    model, x = written(tmp_path, folding_seed, axi_width=256)
    sources = ["myproject_test.cpp", "firmware/myproject.cpp", "firmware/myproject_axi.cpp"]
    assert_same_as_predict(model, x, run_bench(tmp_path, sources, ["-Ifirmware/nnet_utils/cpu", *SANITIZERS]))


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
