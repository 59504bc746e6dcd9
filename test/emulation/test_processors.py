"""Emulation and simulation with other compilers and instruction sets, against the layer graph in NumPy."""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checks import convert
from graphs import Graph

from hls4ml_q.project.bench import draw_codes
from hls4ml_q.samples.data_files import rows_text

PADDED = {"pads": [1, 1, 1, 1]}
# The input's datatype and shape, the weights' values and shape, and a convolution's attributes.
LAYERS = [
    ("BIPOLAR", (40, 4, 3), [-1, 1], (19, 40, 3, 3), {}),  # a pixel ends within a word
    ("BINARY", (2100,), [-1, 1], (2100, 10), None),  # counts that pass a byte
    ("TERNARY", (32, 3, 3), [-1, 0, 1], (64, 32, 3, 3), PADDED),
    ("INT2", (3, 5, 5), [-1, 1], (5, 3, 4, 4), PADDED),  # too few channels to read the window in place
    ("INT8", (3, 7, 6), [-128, 127, 3], (16, 3, 3, 3), PADDED | {"strides": [2, 1]}),
    ("UINT8", (10, 4, 4), [-128, 127, -7], (6, 5, 2, 2), {"group": 2}),
    ("UINT4", (8, 5, 5), [-8, 7, 1], (33, 8, 1, 1), {"strides": [2, 2]}),  # sums of 16 bits
    ("INT12", (5, 3, 4), [-2000, 1999, 5], (9, 5, 2, 3), PADDED),
    ("INT16", (31,), [-128, 127, 2], (31, 37), None),
    ("INT16", (3, 3, 2), [-40000, 39999, 5], (37, 3, 3, 3), PADDED),  # sums in doubles
]
X86_SUBSETS = ["-mno-avx512vnni -mno-avxvnni -mno-avx512vpopcntdq", "-mno-avx512f"] * (platform.machine() == "x86_64")


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def converted(layers, folder):
    """The model, input codes with the extremes among them, and the output codes for those."""
    g, outputs = Graph(), []
    for datatype, shape, values, weight_shape, attributes in layers:
        x, weights = g.input(*shape, datatype=datatype), g.rng.choice(values, weight_shape).astype(float)
        weights[(0, ...) if attributes is not None else (..., 0)] = values[0]  # an output that reaches its extremes
        outputs.append(g.MatMul(x, weights) if attributes is None else g.Conv(x, weights, **attributes))
    if len(layers) > 1:  # products of two tensors, with an odd number of terms and a last register that is not full
        a, b = g.input(2, 13, 7, datatype="INT12"), g.input(2, 7, 19, datatype="INT8")
        outputs += [g.MatMul(a, b), g.MatMul(a, g.Transpose(a, perm=[0, 1, 3, 2]))]
        signed, unsigned = (g.input(5, 35, datatype=each) for each in ("INT8", "UINT8"))
        outputs += [g.MatMul(signed, g.Transpose(each, perm=[0, 2, 1])) for each in (signed, unsigned)]
        outputs.append(g.MatMul(signed, g.input(35, 18, datatype="INT8")))
    model = convert(g.model(*outputs), folder, {"Model": {"TargetFPS": 1000}}, io_type="io_stream")
    model.write()
    graph = model._design.graph
    codes = [draw_codes(layer, 6, g.rng) for layer in graph.inputs]
    results = graph.evaluate(codes)
    return model, codes, [results[layer.name] for layer in graph.outputs]


@pytest.fixture(scope="module")
def every_product(tmp_path_factory):
    return converted(LAYERS, tmp_path_factory.mktemp("products"))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return converted(LAYERS[4:5], tmp_path_factory.mktemp("small"))


def assert_runs(run, model, codes, expected):
    ports = model._interface
    results = run([port.decode(x) for port, x in zip(ports.inputs, codes)])
    for port, result, wanted in zip(ports.outputs, results if len(expected) > 1 else [results], expected, strict=True):
        np.testing.assert_array_equal(result, port.decode(wanted), port.name)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("g++", ""), ("clang++", ""), *(("g++", flags) for flags in X86_SUBSETS)],
)
def test_every_form_of_product(every_product, compiler, flags, monkeypatch):
    monkeypatch.setenv("CXX", program(compiler))
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", f"-O1 {flags}")
    model = every_product[0]
    model.compile()
    assert_runs(model.predict, *every_product)


def test_simulation_with_clang(small, monkeypatch):
    monkeypatch.setenv("CXX", program("clang++"))
    assert_runs(small[0].simulate, *small)


def on_aarch64(model, sources, flags, arguments, stdin=b""):
    folder = Path(model.config.get_output_dir())
    compiler = [program("aarch64-linux-gnu-g++"), "-std=c++14", "-static", "-Ifirmware/nnet_utils/cpu"]
    subprocess.run([*compiler, *flags, *sources, "-o", "aarch64"], cwd=folder, check=True)
    command = [program("qemu-aarch64"), "-cpu", "max", "./aarch64", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, input=stdin, stdout=subprocess.PIPE, check=True).stdout


@pytest.mark.parametrize(("architecture", "instruction"), [("armv8-a", b"smlal"), ("armv8.2-a+dotprod", b"sdot")])
def test_emulation_on_aarch64_uses_neon(every_product, architecture, instruction):
    model, codes, expected = every_product
    sources = ["myproject_bridge.cpp", Path(__file__).with_name("run_bridge.cpp")]
    flags = ["-O1", f"-march={architecture}", "-save-temps=obj"]
    steps = [tensor.name for tensor in model._project.description.tensors]
    sizes = [len(codes), *(x.shape[1] for x in codes)]
    sizes += [number for port in model._interface.outputs for number in (steps.index(port.name), port.size)]
    output = on_aarch64(model, sources, flags, sizes, np.hstack(codes).astype("<f8").tobytes())
    np.testing.assert_array_equal(np.frombuffer(output, "<f8").reshape(len(codes[0]), -1), np.hstack(expected))
    (assembly,) = Path(model.config.get_output_dir()).glob("*myproject_bridge.s")
    assert {instruction, b"cnt"} <= set(assembly.read_bytes().split())


def test_simulation_on_aarch64(small, tmp_path):
    model, codes, expected = small
    (tmp_path / "x.dat").write_text(rows_text(codes))
    on_aarch64(model, ["myproject_simulate.cpp"], [], [".", tmp_path / "x.dat", tmp_path / "y.dat"])
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "y.dat"), expected[0])
