"""The emulator's steps: shared kernels, reused memory and interleaved frames, against the layer graph in NumPy."""

import numpy as np
import pytest
from checks import convert
from graphs import Graph, random_model
from layer_cases import CASES

from hls4ml_q.backends.cpu import interleaving, program
from hls4ml_q.backends.cpu.rescaling import Buckets, Estimate
from hls4ml_q.project.bench import draw_inputs


def assert_every_layer_is_exact(model, frames=35):
    """More frames than run at once, and no multiple of that."""
    graph = model._design.graph
    x = draw_inputs(graph, frames)
    wanted = graph.evaluate([layer.port.encode(batch) for layer, batch in zip(graph.inputs, x)], keep_all=True)
    names = [tensor.name for tensor in model._project.description.tensors if tensor.name]
    for name, values in model._compiled().run(x, 2, names).codes.items():
        np.testing.assert_array_equal(values, wanted[name].reshape(values.shape).astype(float), name)


def blocks(count):
    """Attention, a norm and a dense layer, with other weights and scales in each block."""
    g = Graph()
    x = g.quant(g.input(5, 6))
    for number in range(count):
        keys = g.quant(g.MatMul(x, g.quant(g.noise(6, 6))), scale=0.11 + number / 100)
        scores = g.quant(g.MatMul(x, g.Transpose(keys, perm=[0, 2, 1])), scale=0.13 + number / 100)
        mixed = g.quant(g.MatMul(g.quant(g.Softmax(scores), scale=1 / 127), x), scale=0.05 + number / 1000)
        x = g.quant(g.LayerNormalization(g.Add(x, mixed), 1 + g.noise(6) / 8, g.noise(6) / 8), scale=0.03)
    return g.model(x), {}


@pytest.fixture(autouse=True)
def quick_compiles(monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O1")


@pytest.mark.parametrize("frames", [1, interleaving.FRAMES])
@pytest.mark.parametrize("seed", ["blocks", "sequences", *range(4)])
def test_a_frame_alone_and_frames_side_by_side(seed, frames, tmp_path, monkeypatch):
    if frames == 1:
        monkeypatch.setattr(program, "frames_at_once", lambda layers: 1)
    onnx = blocks(2)[0] if seed == "blocks" else CASES[seed]()[0] if seed in CASES else random_model(seed)
    model = convert(onnx, tmp_path, io_type="io_stream")
    assert seed not in ("blocks", "sequences") or program.Program.of(model._design.graph).frames == frames
    assert_every_layer_is_exact(model)


@pytest.mark.parametrize("datatype", ["INT8", "UINT8", "INT12"])
def test_interleaved_products_of_long_rows(datatype, tmp_path):
    g = Graph()
    weights = g.rng.choice([-128, 127, 3], (37, 14)).astype(float)
    model = convert(g.model(g.MatMul(g.input(37, datatype=datatype), weights)), tmp_path, io_type="io_stream")
    assert program.Program.of(model._design.graph).frames > 1
    assert_every_layer_is_exact(model)


@pytest.mark.parametrize(("highest", "terms"), [(128, 37), (254, 32), (255, 32)])
def test_interleaved_products_of_values_a_little_beyond_a_byte(highest, terms, tmp_path):
    g = Graph()
    weights = g.rng.choice([-128, 127, 3], (terms, 14)).astype(float)
    x = g.Clip(g.input(terms, datatype="INT12"), -128.0, float(highest))
    model = convert(g.model(g.MatMul(x, weights)), tmp_path, io_type="io_stream")
    assert program.Program.of(model._design.graph).frames > 1
    x = g.rng.integers(-128, 128, (3 * interleaving.FRAMES, terms))
    x[1, -1], x[2, 5], x[-2:] = highest, 128, highest  # in some words, in none and in all
    np.testing.assert_array_equal(model.predict(x.astype(float)), x @ weights)
    assert ("second_exceeds_byte = true" in (tmp_path / "emulator/kernels.h").read_text()) == (highest < 255)


@pytest.mark.parametrize("bits", [24, 30])
def test_wide_products_in_doubles_and_in_integers(bits, tmp_path):
    g = Graph()
    model = convert(
        g.model(g.MatMul(g.quant(g.input(9, 40), bits, 2.0**-bits), g.quant(g.noise(40, 35), 24, 2.0**-21))), tmp_path
    )
    (product,) = (layer for layer in model._design.graph.layers if layer.kind == "matvec")
    assert (product.accumulator.width <= 53) == (bits == 24)
    assert_every_layer_is_exact(model, 5)


@pytest.mark.parametrize("size", [8, 4096], ids=["interleaved", "a frame alone"])
def test_a_wide_rescaling_is_exact_on_both_sides_of_every_step(size, tmp_path):
    g = Graph()
    gains = g.rng.uniform(0.5, 2, size).astype(np.float32) if size == 8 else np.float32(1.2345678)
    x = g.Mul(g.Mul(g.quant(g.input(size), 22, 2.0**-20), g.quant(g.input(size), 22, 2.0**-20)), gains)
    model = convert(g.model(g.quant(x, 6, 0.173)), tmp_path, io_type="io_stream")
    assert any(layer.kind == "rescale" and Estimate.of(layer) for layer in model._design.graph.layers)
    steps = (g.rng.integers(-12, 12, (64, size)) + 0.5) * 0.173 / gains
    a = g.rng.uniform(1, 2, steps.shape)
    inputs = [a, (steps / a).clip(-2, 1.99)]
    graph = model._design.graph
    (wanted,) = graph.evaluate([layer.port.encode(each) for layer, each in zip(graph.inputs, inputs)]).values()
    np.testing.assert_array_equal(model.predict(inputs), graph.outputs[0].port.decode(wanted))


def test_further_blocks_add_steps_and_hardly_any_code_or_memory(tmp_path):
    figures = []
    for count in (3, 6):
        model = convert(blocks(count)[0], tmp_path, io_type="io_stream")
        model.write()
        steps = program.Program.of(model._design.graph)
        kernels = (tmp_path / "emulator/kernels.h").read_text().count("constexpr nnet::cpu::kernel")
        figures.append(np.array([len(steps.steps), kernels, program.Memory(steps).tensor_bytes]))
    steps, kernels, memory = figures[1] / figures[0]
    assert steps > 1.9 and kernels < 1.2 and memory < 1.1


def test_the_emulator_is_the_same_for_both_backends_and_any_folding(tmp_path):
    onnx, config = CASES["feed_forward"]()
    convert(onnx, tmp_path / "hls", config, io_type="io_stream").write()
    verilog = convert(onnx, tmp_path / "rtl", CASES["feed_forward"](1)[1], backend="Verilog", io_type="io_stream")
    assert len(verilog.build(synth=False)["CSimResults"]) == 4
    for path in (tmp_path / "hls/emulator").iterdir():
        assert path.read_bytes() == (tmp_path / "rtl/emulator" / path.name).read_bytes()
    assert [path.name for path in (tmp_path / "rtl/firmware").iterdir()] == ["nnet_utils"]
    sources = [path for folder in ("", "nnet_utils") for path in (tmp_path / "hls/firmware" / folder).glob("*.*")]
    assert [path.name for path in sources if "NNET_UNFOLDED" in path.read_text()] == []


@pytest.mark.parametrize("seed", range(30))
def test_a_bucket_leaves_a_search_of_its_levels(seed):
    random = np.random.default_rng(seed)
    gaps = np.ceil(2.0 ** random.uniform(0, random.integers(1, 40), random.integers(3, 600))).astype(np.int64)
    starts = np.cumsum(gaps) - random.integers(0, gaps.sum())
    buckets, x = Buckets.of(starts.reshape(1, -1, 1)), np.concatenate([starts, starts[1:] - 1, [2**60]])
    first = buckets.segments[np.clip((x >> buckets.shift) - buckets.first, 0, len(buckets.segments) - 1)]
    further = np.searchsorted(starts, x, side="right") - 1 - first
    assert further.min() >= 0 and further.max() < 2**buckets.levels
