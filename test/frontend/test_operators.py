"""Every op, from ONNX to the layer graph and to compiled firmware, and what is refused."""

import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import onnx
import op_cases
import operator_table
import pytest
import sequence_cases
from checks import approximations, assert_exact, convert, evaluate, verify_lowered
from graphs import Graph, lowered
from onnx import helper
from op_cases import CASES, build

from hls4ml_q import ModelError
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.frontend.registry import CONVERTERS, converter_of
from hls4ml_q.ir.source import CHANNELS_LAST_DOMAIN, KNOWN_DOMAINS
from hls4ml_q.reference import Reference, run_node
from hls4ml_q.reference.call import QONNX_OPS, STANDARD_OPS


def model_of(*names):
    g = Graph()
    return g.model(*(build(g, name) for name in names))


@pytest.mark.parametrize("name", CASES)
def test_op_is_exact(name):
    assert_exact(model_of(name))


def test_every_op_has_a_case():
    elsewhere = {"Softmax", "LogSoftmax", "Upsample", "DebugMarker", "Scatter", "ReduceLogSumExp", "EarlierSamples"}
    elsewhere |= {"Loop", "Scan", "DFT", "STFT", "NonMaxSuppression", "TreeEnsembleRegressor", *op_cases.APPROXIMATE}
    g = Graph(opset=23)
    elsewhere |= {
        node.op_type for node in g.model(*(sequence_cases.build(g, n) for n in sequence_cases.CASES)).graph.node
    }
    builtin = {op for op, converter in CONVERTERS.items() if not converter.any_domain}
    assert {node.op_type for node in model_of(*CASES).graph.node} >= builtin - elsewhere


def nodes_with_operands():
    """A node of each op that has a case, with the values of its inputs."""
    found = {}
    for module, opset in ((op_cases, 20), (sequence_cases, 23)):
        g = Graph(opset=opset)
        source, _ = read_model(g.model(*(module.build(g, name) for name in module.CASES)))
        read = {tensor for node in source.nodes for tensor in node.inputs if tensor}
        values = Reference(source).run([x.sample for x in g.inputs], read)
        found |= {node.op: (node, [values.get(tensor) for tensor in node.inputs], opset) for node in source.nodes}
    return found


def test_verify_runs_every_op_in_every_domain_in_which_it_converts():
    cases = nodes_with_operands()
    for op in (op for op, converter in CONVERTERS.items() if not converter.any_domain):
        if op not in cases:
            assert op in STANDARD_OPS or op in QONNX_OPS or op in ("EarlierSamples", "Scatter", "Loop", "Scan"), op
            continue
        node, operands, opset = cases[op]
        wanted = run_node(node, operands, opset)
        for domain in set(KNOWN_DOMAINS) - {CHANNELS_LAST_DOMAIN}:
            moved = replace(node, domain=domain)
            assert converter_of(moved)
            np.testing.assert_array_equal(run_node(moved, operands, opset)[0], wanted[0], f"{domain}.{op}")


@pytest.mark.parametrize("op", ["AveragePool", "GlobalAveragePool", "GlobalMaxPool"])
def test_verify_runs_channels_last_pools(op):
    g = Graph()
    window = {} if op.startswith("Global") else {"kernel_shape": [2, 2]}
    model = g.model(g.node(op, g.quant(g.input(4, 4, 3), 4), **window))
    model.graph.node[-1].domain = CHANNELS_LAST_DOMAIN
    assert_exact(model)


def test_the_manuals_table_of_ops_is_current():
    page = operator_table.PAGE.read_text()
    assert page == operator_table.current_page(), "run python test/support/operator_table.py"
    assert {op for op, converter in CONVERTERS.items() if not converter.any_domain} <= set(re.findall(r"\w+", page))


@pytest.mark.parametrize("io_type", ["io_parallel", "io_stream"])
def test_every_op_in_firmware(io_type, tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    result = convert(model_of(*CASES), tmp_path, io_type=io_type).verify()
    assert result.ok and result.exact, str(result)


OLD_FORMS = {
    "Upsample": lambda g, x: g.Upsample(x, [1.0, 1.0, 2.0, 3.0], mode="nearest"),
    "Pad": lambda g, x: g.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=0.5),
    "Slice": lambda g, x: g.Slice(x, starts=[1], ends=[3], axes=[2]),
    "Clip": lambda g, x: g.Clip(x, min=-0.5, max=0.75),
    "Split": lambda g, x: g.Split(x, split=[1, 2], axis=1, outputs=2)[1],
    "ReduceSum": lambda g, x: g.Unsqueeze(g.ReduceSum(x, axes=[2], keepdims=0), axes=[3]),
    "Scatter": lambda g, x: g.Scatter(x, [[[[2, 0]]]], g.Slice(x, starts=[0] * 4, ends=[1, 1, 1, 2]), axis=3),
    "TopK": lambda g, x: g.TopK(x, k=2, outputs=2)[1],
}


@pytest.mark.parametrize("name", OLD_FORMS)
def test_attributes_of_opset_9(name):
    g = Graph(opset=9)
    assert_exact(g.model(OLD_FORMS[name](g, g.quant(g.input(3, 4, 4), 5, 0.125))))


def test_lowest_index_wins_a_tie():
    g = Graph()
    model = g.model(g.TopK(g.Relu(g.input(5, datatype="INT4")), [3], outputs=2)[1])
    assert evaluate(model, np.array([[2, 7, 2, 7, 2], [-3, -1, -2, 4, 0]])).tolist() == [[1, 3, 0], [3, 0, 1]]


@pytest.mark.parametrize("scales", [[0.0123] * 4, [0.0123, -0.0123, 0.0246, 0.0071]])
def test_wide_scores_with_float_biases_are_ranked_exactly(scales):
    g, gains, biases = Graph(), np.float32(scales), np.float32([1e-12, 0, 1e-12, -0.37])
    scores = g.Add(g.Mul(g.Mul(g.input(4, datatype="INT24"), gains), 0.7), biases)
    model = g.model(g.TopK(scores, [4], outputs=2)[1])
    assert not approximations(model)
    x = np.concatenate([g.rng.integers(-2, 3, (200, 4)), g.rng.integers(-99, 99, (200, 4)), [[2**23 - 1] * 4]])
    exact = np.vectorize(lambda number: Fraction(float(number)))
    wanted = np.argsort(-(exact(x) * exact(gains) * exact(np.float32(0.7)) + exact(biases)), kind="stable")
    np.testing.assert_array_equal(evaluate(model, x), wanted)


@pytest.mark.parametrize("per_channel", [False, True])
def test_onnx_runtimes_static_quantizer(per_channel, tmp_path):
    quantization = pytest.importorskip("onnxruntime.quantization")
    g = Graph()
    x = g.MaxPool(g.Relu(g.conv(g.input(2, 6, 6), 4, (3, 3), None, pads=[1] * 4)), kernel_shape=[2, 2], strides=[2, 2])
    model = g.model(g.dense(g.Flatten(g.Add(x, g.conv(x, 4, (1, 1), None))), 5, None))
    del model.opset_import[1]
    onnx.save(model, tmp_path / "float.onnx")
    data = g.rng.normal(size=(8, 1, 2, 6, 6)).astype(np.float32)

    class Samples(quantization.CalibrationDataReader):
        feeds = iter({"x0": sample} for sample in data)

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(tmp_path / "float.onnx", tmp_path / "qdq.onnx", Samples(), per_channel=per_channel)
    assert_exact(tmp_path / "qdq.onnx")
    assert_exact(tmp_path / "qdq.onnx", x=data[:, 0])


def refusal(model):
    with pytest.raises(ModelError) as caught:
        lowered(model)
    return str(caught.value)


def test_one_error_lists_three_unsupported_nodes():
    g = Graph()
    x = g.LRN(g.quant(g.input(2, 4, 4)), size=1, name="norm")
    x = g.Resize(
        g.Relu(x), None, [1.0, 1.0, 2.0, 2.0], mode="linear", coordinate_transformation_mode="half_pixel", name="zoom"
    )
    next(a for a in g.nodes[-1].attribute if a.name == "mode").s = b"lanczos"
    heading, *lines = refusal(g.model(g.Div(g.Relu(x), 0.0, name="ratio"))).splitlines()
    assert heading == "3 nodes cannot be converted:"
    assert [re.match(r"  node '(\w+)'", line)[1] for line in lines] == ["norm", "zoom", "ratio"]
    for line, remedy in zip(lines, ["Replace it with supported ops", "Use 'nearest' or 'linear'", "nonzero constant"]):
        assert remedy in line


REFUSED = {
    "scale of zero": lambda g, x: g.quant(x, 4, 0.0),
    "widths from 0 to 32": lambda g, x: g.quant(x, 40),
    "NaN or infinity": lambda g, x: g.Mul(x, np.inf),
    "variance plus epsilon": lambda g, x: g.BatchNormalization(x, *[[1.0, -1.0]] * 4),
    "It must be a constant": lambda g, x: g.PRelu(x, x),
    "its base must be a constant": lambda g, x: g.Pow(x, x),
    "this op is unsupported": lambda g, x: g.Det(x),
}


@pytest.mark.parametrize("words", REFUSED)
def test_refusals_say_why(words):
    g = Graph()
    assert words in refusal(g.model(REFUSED[words](g, g.quant(g.input(2, 4, 4)))))


def test_a_graph_that_a_transformation_broke():
    g = Graph()
    model = g.model(g.quant(g.Transpose(g.input(2, 4, 4), perm=[0, 1, 2, 3]), 4, np.full((1, 2, 1, 1), 0.5)))
    model.graph.node[0].attribute[0].ints[:] = [0, 2, 3, 1]  # as qonnx moves the channels, but not their scales
    assert "convert that file as saved" in refusal(model)


def test_an_unknown_attribute_is_refused():
    g = Graph()
    model = g.model(g.Relu(g.quant(g.input(3))))
    model.graph.node[-1].attribute.append(helper.make_attribute("leak", 0.1))
    assert "the attribute 'leak' is unsupported" in refusal(model)


def test_a_smooth_function_without_a_quantizer_is_close():
    for op in ("Sigmoid", "Tanh", "HardSwish", "Elu", "Selu", "Gelu", "Softplus", "Mish"):
        g = Graph()
        result = verify_lowered(g.model(g.node(op, g.dense(g.quant(g.input(9), 12, 2**-9), 8))), tolerance=2**-12)
        assert result.ok and not result.exact, f"{op}: {result}"
