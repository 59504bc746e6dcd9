"""ONNX Runtime's integer ops and scikit-learn's, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from checks import assert_exact, numpy_trace
from graphs import Graph, lowered
from onnx import parser
from onnxruntime import quantization

from hls4ml_q import ModelError
from hls4ml_q.frontend.composites import COMPOSITES


def both(model, x, config=None, session_options=None):
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), session_options)
    name = theirs.get_inputs()[0].name
    results = [theirs.run(None, {name: sample[None]}) for sample in x]
    return numpy_trace(lowered(model, config)[1])([x])[0], [np.concatenate(each) for each in zip(*results)]


@pytest.mark.parametrize(("per_channel", "codes"), [(False, "QUInt8"), (True, "QInt8")])
def test_onnx_runtimes_operator_form(per_channel, codes, tmp_path):
    g = Graph(opset=18)
    x = g.LeakyRelu(g.conv(g.input(2, 6, 6), 4, (3, 3), None, pads=[1] * 4))
    x = g.AveragePool(g.Add(x, g.Mul(x, g.Sigmoid(g.conv(x, 4, (1, 1), None)))), kernel_shape=[2, 2], strides=[2, 2])
    x = g.Where(np.array([True, False, True]), x, g.conv(x, 4, (1, 1), None))
    x = g.Flatten(g.GlobalAveragePool(g.Concat(x, g.conv(x, 3, (1, 1), None), axis=1)))
    scores = g.MatMul(g.dense(x, 6, None), g.weights(6, 5, bits=None))
    model = g.model(scores, g.Softmax(scores))
    del model.opset_import[1]
    data = g.rng.normal(size=(40, 2, 6, 6)).astype(np.float32)

    class Samples(quantization.CalibrationDataReader):
        feeds = iter({"x0": sample[None]} for sample in data)

        def get_next(self):
            return next(self.feeds, None)

    options = {"quant_format": quantization.QuantFormat.QOperator, "activation_type": quantization.QuantType[codes]}
    options["extra_options"] = {"ForceQuantizeNoInputCheck": True}  # or it leaves Where alone
    quantization.quantize_static(model, tmp_path / "q.onnx", Samples(), per_channel=per_channel, **options)
    model = onnx.load(tmp_path / "q.onnx")
    assert {node.op_type for node in model.graph.node} >= {
        op for op in COMPOSITES if op.startswith(("QLinear", "QGemm"))
    }
    exact = onnxruntime.SessionOptions()
    if codes == "QUInt8":  # or its products with int8 weights saturate, on x86 without VNNI
        exact.add_session_config_entry("session.x64quantprecision", "1")
    for ours, theirs in zip(*both(model, data, session_options=exact)):  # its float32 sums may cross a step
        assert np.mean(np.isclose(ours, theirs, atol=1e-6)) > 0.8
        np.testing.assert_allclose(ours, theirs, atol=0.02 * np.ptp(theirs) + 2**-8)


HEADER = '<ir_version: 9, opset_import: ["" : 18, "ai.onnx.ml" : 1]>'


@pytest.mark.parametrize("symmetric", [False, True])
def test_weights_of_four_bits_in_blocks(symmetric):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    g = Graph(opset=21)
    rows = g.Gather(g.noise(5, 40), g.ArgMax(g.input(5), axis=1, keepdims=0))
    model = g.model(g.MatMul(rows, g.noise(40, 3)))
    del model.opset_import[1]
    options = {"op_types_to_quantize": ("MatMul", "Gather"), "quant_axes": (("MatMul", 0), ("Gather", 1))}
    quantizer = MatMulNBitsQuantizer(model, block_size=16, is_symmetric=symmetric, **options)
    quantizer.process()
    model = quantizer.model.model
    assert {node.op_type for node in model.graph.node} >= {"MatMulNBits", "GatherBlockQuantized"}
    np.testing.assert_allclose(*both(model, np.eye(5, dtype=np.float32)), atol=1e-3)


def test_fused_activations():
    model = parser.parse_model("""<ir_version: 9, opset_import: ["" : 17, "com.microsoft" : 1]>
        net (float[1, 4] x) => (float[1, 4] a, float[1, 4] b, float[1, 4] c) <float[4] bias = {1, -1, 0.5, 0}>
        { a = com.microsoft.BiasGelu(x, bias)  b = com.microsoft.FastGelu(x, bias)  c = com.microsoft.QuickGelu(x) }""")
    np.testing.assert_allclose(*both(model, SAMPLES, FIXED), atol=1e-4)


def test_dynamic_quantization_is_refused_with_the_way_to_a_static_one(tmp_path):
    g = Graph(opset=18)
    model = g.model(g.MatMul(g.input(4), g.noise(4, 3)))
    del model.opset_import[1]
    quantization.quantize_dynamic(model, tmp_path / "q.onnx")
    with pytest.raises(ModelError, match=r"static quantization.*quantize_static"):
        lowered(tmp_path / "q.onnx")


def test_integer_products():
    model = parser.parse_model(f"""{HEADER}
        net (uint8[1, 1, 2, 3] x) => (int32[1, 2, 3, 3] y, int32[1, 1, 2, 2] z)
        <uint8[2, 1, 2, 1] w = {{1, 200, 7, 90}}, uint8[3, 2] m = {{3, 250, 17, 0, 128, 9}},
            uint8 a = {{77}}, uint8 b = {{5}}>
        {{ y = ConvInteger <pads = [1, 0, 1, 0]> (x, w, a, b)  z = MatMulInteger(x, m, a) }}""")
    for ours, theirs in zip(*both(model, np.random.default_rng(0).integers(0, 256, (20, 1, 2, 3), np.uint8))):
        np.testing.assert_array_equal(ours, theirs)
    assert_exact(model)


PIPELINE = """{header}
    net (float[N, 4] x) => ({label}[N] label, float[N, 3] shares, float[N, 2] value, float[N, 3] unit,
        float[N, 4] flags)
    <int64[3] columns = {{3, 0, 1}}>
    {{
        picked = ai.onnx.ml.ArrayFeatureExtractor(x, columns)
        scaled = ai.onnx.ml.Scaler <offset = [1.0, -2.0, 0.5], scale = [0.5, 2.0, 1.25]> (picked)
        label, scores = ai.onnx.ml.LinearClassifier <{labels}, post_transform = "SOFTMAX",
            coefficients = [1.0, 0.5, -1.0, -0.75, 0.25, 0.5, 0.0, -1.0, 1.5], intercepts = [0.0, 0.5, -0.25]> (scaled)
        shares = ai.onnx.ml.Normalizer <norm = "L1"> (scores)
        value = ai.onnx.ml.LinearRegressor <coefficients = [1.0, 2.0, 3.0, -1.0, 0.5, 0.0], intercepts = [1.0, 2.0],
            targets = 2> (scaled)
        unit = ai.onnx.ml.Normalizer <norm = "L2"> (scaled)
        flags = ai.onnx.ml.Binarizer <threshold = 0.5> (x)
    }}"""
SAMPLES = np.random.default_rng(1).integers(-400, 400, (50, 4)).astype(np.float32) / 128
FIXED = {"Model": {"InputType": "fixed<10,3>"}}


def test_a_scikit_learn_pipeline():
    model = parser.parse_model(
        PIPELINE.format(header=HEADER, label="int64", labels="classlabels_ints = [7, 1000003, 2]")
    )
    for ours, theirs in zip(*both(model, SAMPLES, FIXED)):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2**-8)


def test_labels_that_are_text_become_their_numbers(caplog):
    labels = 'classlabels_strings = ["cat", "dog", "eel"]'
    ours, theirs = both(
        parser.parse_model(PIPELINE.format(header=HEADER, label="string", labels=labels)), SAMPLES, FIXED
    )
    assert np.array(["cat", "dog", "eel"])[ours[0].astype(int)].tolist() == theirs[0].tolist()
    assert "index in ['cat', 'dog', 'eel']" in caplog.text
