"""Loop, Scan, If and sequences, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from checks import assert_exact, convert, evaluate, numpy_trace, verify_lowered
from control_cases import CELLS, OTHERS, parsed
from graphs import lowered
from rtl_checks import assert_sound, needs_verilator, quick_compiles  # noqa: F401 (a fixture)

from hls4ml_q import ModelError, quantize
from hls4ml_q.ir.layers import Recurrent
from hls4ml_q.quantization.export import as_onnx

CASES = CELLS | OTHERS
# In steps that the input's type holds, so that no comparison is decided by its rounding.
X = np.rint(np.random.default_rng(1).normal(size=(8, 10, 3)) * 64).astype(np.float32) / 64


def assert_follows_onnx_runtime(model, graph, runs):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    expected = zip(*(session.run(None, {"x": x}) for x in runs))
    for y, wanted in zip(numpy_trace(graph)([X])[0], expected, strict=True):
        np.testing.assert_allclose(y, np.reshape(wanted, y.shape), atol=2e-3)


@pytest.mark.parametrize("name", CASES)
def test_control_flow_follows_onnx_runtime(name):
    model = parsed(CASES[name])
    graph = lowered(model)[1]
    assert_follows_onnx_runtime(model, graph, X[:, None])
    assert sum(isinstance(layer, Recurrent) for layer in graph.layers) == (name in CELLS)
    assert (result := verify_lowered(model, x=X)).ok, str(result)


def test_a_quantized_state_is_exact():
    assert_exact(parsed(CELLS["a quantized state"]))


def test_a_loop_keeps_a_batchs_samples_apart():
    text = CELLS["a quantized state"].replace("[1,", "[4,")
    model = parsed(text, zeros=np.zeros((4, 4), np.float32))
    source, graph = lowered(model)
    assert source.batch.size == 4
    assert_follows_onnx_runtime(model, graph, X.reshape(2, 4, 10, 3))
    assert_exact(model)


@pytest.mark.parametrize("name", list(CELLS)[:3])
def test_a_loop_that_is_exported_again_keeps_its_results_and_its_cell(name):
    model = parsed(CELLS[name])
    exported = as_onnx(lowered(model)[0], model)
    assert_follows_onnx_runtime(exported, lowered(model)[1], X[:, None])
    graph = lowered(exported)[1]
    assert_follows_onnx_runtime(model, graph, X[:, None])
    assert sum(isinstance(layer, Recurrent) for layer in graph.layers) == 1


def test_quantize_finds_the_weights_in_a_loops_body(tmp_path):
    result = quantize(
        parsed(CELLS["a loop that indexes the graph around it"]), X, output_dir=tmp_path, workers=1, progress=False
    )
    assert sum(layer["Kind"] == "weights" for layer in result.layers) == 2


STREAMING = {"Model": {"Continuous": True}}


def test_a_streaming_loop_keeps_its_state_between_frames():
    frame = parsed(CELLS["a quantized state"])
    session = onnxruntime.InferenceSession(parsed(CELLS["a quantized state"].replace("10", "80")).SerializeToString())
    (whole,) = session.run(None, {"x": X.reshape(1, 80, 3)})
    np.testing.assert_array_equal(evaluate(frame, X, hls_config=STREAMING).reshape(whole.shape), whole)
    assert_exact(frame, STREAMING)


@pytest.mark.parametrize(
    "text",
    [
        CELLS["an LSTM with its gates side by side, backward"],
        CELLS["a loop that indexes the graph around it"],
        CELLS["a quantized state"].replace("10", "1"),
    ],
    ids=["backward", "initial state", "one step"],
)
def test_a_loop_that_cannot_stream_is_refused(text):
    with pytest.raises(ModelError, match="Continuous is set"):
        lowered(parsed(text), STREAMING)


@needs_verilator
def test_a_reused_body_in_rtl(tmp_path):
    assert_sound(convert(parsed(CELLS["a quantized state"]), tmp_path, backend="Verilog", io_type="io_stream"))


REFUSED = {
    "nothing keeps them to 16,384": """(float[1,3] x) => (float[1,3] y) {
        y = Loop("", yes, x) <body = b(int64 i, bool go, float[1,3] h) => (bool on, float[1,3] next) {
            next = Add(h, one)  top = ReduceMax<keepdims=0>(next)  on = Less(top, far) }> }""",
    "its output 'y' depends on the data": """(float[1,3] x) => (float[?,1,3] y) {
        last, y = Loop(n3, yes, x) <body = b(int64 i, bool go, float[1,3] h)
            => (bool on, float[1,3] next, float[1,3] a) {
            next = Add(h, one)  top = ReduceMax<keepdims=0>(next)  on = Less(top, far)  a = Neg(h) }> }""",
    "pad them to the same shape": """(float[1,3] x, bool c) => (float[1,?] y) {
        y = If(c) <then_branch = t() => (float[1,3] a) { a = Neg(x) },
                   else_branch = e() => (float[1,4] a) { a = MatMul(x, w) }> }""",
    "is a sequence": "(float[1,3] x) => (seq(float[1,3]) y) { y = SequenceConstruct(x, x) }",
    r"\(NonZero\)": """(float[1,3] x) => (int64[2,2,?] y) {
        y = Loop(n3, yes) <body = b(int64 i, bool go)
            => (bool on, int64[2,?] a) { on = Identity(go)  a = NonZero(x) }> }""",
}


@pytest.mark.parametrize("words", REFUSED)
def test_refusals_say_why(words):
    with pytest.raises(ModelError, match=words):
        lowered(parsed(REFUSED[words]))


def test_a_scalar_input_leaves_no_batch_axis(tmp_path):
    model = parsed("(float[1,3] x, int8 gain) => (float[1,3] y) { factor = Cast<to=1>(gain)  y = Mul(x, factor) }")
    converted, x, gains = convert(model, tmp_path), X[:, :1], np.arange(-4, 4)
    np.testing.assert_array_equal(converted.predict([x, gains]), x * gains[:, None, None])
    assert converted.verify([x, gains]).ok
