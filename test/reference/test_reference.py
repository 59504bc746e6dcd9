"""The reference evaluator, against ONNX Runtime, qonnx's executor, exact arithmetic and the acceptance vectors."""

import itertools
import math
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from qonnx.custom_op.registry import getCustomOp

from hls4ml_q.errors import DataError, ModelError
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.ir.source import CHANNELS_LAST_DOMAIN, QONNX_DOMAINS, SourceGraph, SourceInput, SourceNode
from hls4ml_q.reference import Reference, run_node

QONNX = QONNX_DOMAINS[0]
MODES = ["ROUND", "FLOOR", "CEIL", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]


def noise(*shape):
    return (2 * np.random.default_rng(shape).standard_normal(shape)).astype(np.float32)


def floats(values):
    return np.array(values, np.float32)


def ints(values):
    return np.array(values, np.int64)


def grid(**choices):
    return [dict(zip(choices, values)) for values in itertools.product(*choices.values())]


def make_node(op, inputs, outputs=1, domain="", **attributes):
    names = tuple("" if x is None else f"x{index}" for index, x in enumerate(inputs))
    return SourceNode("node", op, names, tuple(f"y{index}" for index in range(outputs)), attributes, domain)


def evaluate(op, *inputs, opset=20, constant=False, dtype=np.float64, **attributes):
    return run_node(make_node(op, inputs, **attributes), inputs, opset, constant=constant, dtype=dtype)[0]


def as_proto(node):
    attributes = {k: numpy_helper.from_array(v) if isinstance(v, np.ndarray) else v for k, v in node.attributes.items()}
    return helper.make_node(node.op, node.inputs, node.outputs, domain=node.domain, **attributes)


def assert_matches(node, inputs, opset, expected):
    before = [np.copy(x) for x in inputs]
    for dtype, constant in ((np.float64, False), (np.float32, False), (np.float64, True)):
        for got, wanted in zip(run_node(node, inputs, opset, constant=constant, dtype=dtype), expected, strict=True):
            context = f"{node.op} {node.attributes} on {[np.shape(x) for x in inputs]}"
            assert (got.shape, got.dtype) == (wanted.shape, dtype if wanted.dtype.kind == "f" else wanted.dtype), (
                context
            )
            np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=2e-5, err_msg=context)
    assert all(np.array_equal(x, copy) for x, copy in zip(inputs, before)), "an input was overwritten"


def like_onnxruntime(op, *inputs, opset=20, **attributes):
    node = make_node(op, inputs, **attributes)
    feeds = {name: x for name, x in zip(node.inputs, inputs) if name}
    ports = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in feeds.items()
    ]
    graph = helper.make_graph(
        [as_proto(node)], "g", ports, [helper.make_empty_tensor_value_info(n) for n in node.outputs]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    assert_matches(node, inputs, opset, session.run(None, feeds))


def like_qonnx(op, *inputs, domain=QONNX, version=1, shape=None, **attributes):
    node = make_node(op, inputs, domain=domain, **attributes)
    context = {**dict(zip(node.inputs, inputs)), "y0": np.zeros(shape or inputs[0].shape, np.float32)}
    getCustomOp(as_proto(node), onnx_opset_version=version).execute_node(context, None)
    assert_matches(node, inputs, 13, [context["y0"]])


X = noise(1, 4, 7, 6)


@pytest.mark.parametrize(
    "op",
    "Abs Ceil Celu Cos Elu Erf Exp Floor Gelu GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity "  # noqa: SIM905
    "LeakyRelu Log LogSoftmax Mish Neg Reciprocal Relu Round Selu Shape Sigmoid Sign Sin Size Softmax Softplus "
    "Softsign Sqrt Squeeze Tanh ThresholdedRelu Transpose Flatten Dropout Clip ArgMax ReduceMax".split(),
)
def test_ops_with_default_attributes(op):
    like_onnxruntime(op, X)


@pytest.mark.parametrize("op", ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "Greater"])
def test_broadcasting(op):
    like_onnxruntime(op, X, noise(4, 1, 6))
    like_onnxruntime(op, ints([7, -7, 6, 2]), ints([2, 2, -4, 2]))


SLOPES = floats([0.11, 0.23, 0.37, 0.5])
SINGLE_NODES = [
    ("Gelu", [X], {"approximate": "tanh"}),
    ("Selu", [X], {"alpha": 1.5, "gamma": 0.5}),
    ("HardSigmoid", [X], {"alpha": 0.3, "beta": 0.25}),
    ("Clip", [X, None, floats(1)], {}),
    ("Clip", [X], {"opset": 9, "min": -1.0, "max": 2.0}),
    ("Clip", [np.int8([-9, 3, 9]), np.int8(-7)[...], np.int8(7)[...]], {}),
    ("PRelu", [X, noise(4, 1, 6)], {}),
    ("Sum", [X, noise(6), noise(7, 1)], {}),
    ("Mean", [X, noise(6), noise(7, 1)], {}),
    ("Pow", [X, ints(2)], {}),
    ("Mod", [ints([7, -7]), ints(3)], {}),
    ("Where", [X > 0, X, floats(3)], {}),
    *(("Cast", [np.abs(X) if to == 2 else X], {"to": to}) for to in (1, 2, 6, 7, 9, 10)),
    ("Cast", [ints([1, -2])], {"to": 1}),
    ("BatchNormalization", [X, noise(4), -noise(4), noise(4) / 2, SLOPES], {"epsilon": 0.01}),
    ("MatMul", [X, noise(6, 3)], {}),
    ("Gemm", [noise(3, 2), noise(5, 3), noise(5)], {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 3.0}),
    ("Gemm", [noise(1, 3), noise(3, 5)], {}),
    *(("Softmax", [X], case) for case in grid(opset=[11, 13], axis=[1, 2, -1])),
    ("Softmax", [X], {"opset": 9}),
    *(("TopK", [X.round(), ints([3])], case) for case in grid(outputs=[2], axis=[1, -1], largest=[0, 1])),
    ("TopK", [X], {"opset": 9, "outputs": 2, "k": 2}),
    *(
        (op, [X.round()], case)
        for op in ("ArgMax", "ArgMin")
        for case in grid(axis=[1, -1], keepdims=[0, 1], select_last_index=[0, 1])
    ),
    *((op, [X, ints([1, -1])], {"keepdims": 0}) for op in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")),
    ("ReduceMean", [X], {"opset": 13, "axes": [2, 3]}),
    ("ReduceSum", [X], {"noop_with_empty_axes": 1}),
    ("ReduceProd", [ints([2, 3])], {"keepdims": 0}),
    ("Constant", [], {"value": X}),
    ("Constant", [], {"value_ints": [1, 2]}),
    ("Constant", [], {"value_float": 0.5}),
    ("ConstantOfShape", [ints([2, 3])], {}),
    ("ConstantOfShape", [ints([2])], {"value": ints([5])}),
    ("Shape", [X], {"start": 1, "end": -1}),
    ("Range", [ints(9), ints(1), ints(-3)], {}),
    ("Range", [floats(0), floats(1), floats(0.1)], {}),
    ("Reshape", [X, ints([0, 0, -1])], {}),
    *(("Flatten", [X], {"axis": axis}) for axis in (0, 2, -1, 4)),
    ("Squeeze", [X], {"opset": 11, "axes": [0]}),
    ("Unsqueeze", [X, ints([-1, 1])], {}),
    ("Unsqueeze", [ints(3)], {"opset": 11, "axes": [0]}),
    ("Transpose", [X], {"perm": [0, 3, 1, 2]}),
    ("Concat", [X, -X, X], {"axis": -2}),
    ("Split", [X, ints([1, 3])], {"outputs": 2, "axis": 1}),
    ("Split", [X], {"outputs": 3, "axis": 2, "num_outputs": 3}),
    ("Split", [X], {"opset": 11, "outputs": 2, "axis": -1, "split": [4, 2]}),
    ("Slice", [X, ints([1, -1]), ints([2**63 - 1, -(2**63)]), ints([1, -1]), ints([2, -2])], {}),
    ("Slice", [X], {"opset": 9, "starts": [0, 1], "ends": [1, -1]}),
    ("Gather", [X, ints([[0, -1]])], {"axis": 2}),
    ("Gather", [ints([4, 5]), ints(1)], {}),
    ("Expand", [noise(3, 1), ints([2, 1, 4])], {}),
    ("Tile", [X, ints([1, 2, 1, 3])], {}),
    *(("Pad", [X, ints([0, 0, 2, 1, 0, 0, 0, 3])], {"mode": m}) for m in ("constant", "reflect", "edge", "wrap")),
    ("Pad", [X, ints([-1, 2, 1, -2]), floats(1.5), ints([1, -1])], {}),
    ("Pad", [X], {"opset": 9, "pads": [0, 1, 0, 1, 0, 0, 2, 0], "value": 2.0}),
    *(("DepthToSpace", [noise(1, 8, 2, 3)], {"blocksize": 2, "mode": mode}) for mode in ("DCR", "CRD")),
    ("SpaceToDepth", [noise(1, 3, 4, 6)], {"blocksize": 2}),
    ("QuantizeLinear", [X, floats(0.02)], {}),
    ("QuantizeLinear", [X, SLOPES / 9, np.int8([1, -3, 0, 100])], {}),
    ("QuantizeLinear", [X, floats(1e-4)], {"opset": 21, "output_dtype": 5}),
    ("QuantizeLinear", [noise(2, 4), SLOPES.reshape(2, 2)], {"opset": 21, "block_size": 2}),
    ("DequantizeLinear", [np.uint8([[0, 9, 200, 255]]), SLOPES, np.uint8([5, 6, 7, 8])], {"axis": -1}),
    ("DequantizeLinear", [np.int32([-70000, 3]), floats(0.5)], {}),
    ("Upsample", [X], {"opset": 7, "scales": [1.0, 1.0, 2.0, 3.0]}),
    *(("Upsample", [X, floats([1, 1, 2, 1.5])], {"opset": 9, "mode": mode}) for mode in ("nearest", "linear")),
    *(("Resize", [X, floats([1, 1, 0.6, 2.5])], {"opset": 10, "mode": mode}) for mode in ("nearest", "linear")),
    ("Resize", [X, floats([]), floats([]), ints([1, 4, 9, 12])], {"opset": 11}),
    *(
        ("Resize", [X, None, None, ints([12, 15])], {"axes": [2, 3], "keep_aspect_ratio_policy": policy})
        for policy in ("not_larger", "not_smaller")
    ),
    (
        "Resize",
        [X, floats([0, 0, 0.25, 0.5, 1, 1, 0.75, 1.5]), None, ints([1, 4, 5, 4])],
        {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0},
    ),
    # These run on ONNX's own evaluator.
    ("Resize", [noise(1, 1, 3, 3), None, floats([1, 1, 2, 2])], {"mode": "cubic"}),
    ("CumSum", [X, ints(1)], {"reverse": 1}),
    ("MaxPool", [noise(1, 1, 4, 4)], {"outputs": 2, "kernel_shape": [2, 2], "strides": [2, 2]}),
]


@pytest.mark.parametrize(("op", "inputs", "options"), SINGLE_NODES, ids=[case[0] for case in SINGLE_NODES])
def test_single_nodes(op, inputs, options):
    like_onnxruntime(op, *inputs, **options)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize("auto_pad", ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
def test_windows(op, rank, auto_pad):
    rng = np.random.default_rng(rank)
    for _ in range(30):
        kernel, strides, dilations = (rng.integers(1, limit, rank).tolist() for limit in (5, 4, 3))
        x, options = noise(1, 4, *rng.integers(7, 12, rank).tolist()), {"strides": strides, "auto_pad": auto_pad}
        if auto_pad == "NOTSET":
            options["pads"] = rng.integers(0, kernel * 2).tolist()
        if not auto_pad.startswith("SAME"):  # ONNX Runtime refuses or ignores dilations with SAME
            options["dilations"] = dilations
        if op.endswith("Pool"):
            if auto_pad.startswith("SAME"):  # ONNX Runtime would pad by a negative amount
                options["strides"] = np.minimum(strides, kernel).tolist()
            if op == "AveragePool":
                options["count_include_pad"] = int(rng.integers(2))
            like_onnxruntime(op, x, kernel_shape=kernel, ceil_mode=int(rng.integers(2)), **options)
            continue
        group = int(rng.choice([1, 2, 4]))
        weight = noise(8, 4 // group, *kernel) if op == "Conv" else noise(4, 8 // group, *kernel)
        if op == "ConvTranspose":
            options["output_padding"] = rng.integers(0, strides).tolist()
        like_onnxruntime(op, x, weight / 4, noise(8), group=group, **options)


@pytest.mark.parametrize("shape", [[14, 12], [15, 13], [16, 14]])
def test_conv_transpose_output_shape(shape):
    like_onnxruntime("ConvTranspose", X, noise(4, 2, 3, 3), strides=[2, 2], output_shape=shape)


def test_same_padding_counts_dilation():
    weight = noise(2, 4, 3, 2)
    same = evaluate("Conv", X, weight, dilations=[2, 3], auto_pad="SAME_LOWER")
    assert np.array_equal(same, evaluate("Conv", X, weight, dilations=[2, 3], pads=[2, 2, 2, 1]))


@pytest.mark.parametrize("rule", ["linear", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize(
    "transform",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn"],
)
def test_resize(rule, transform):
    options = {"mode": rule} if rule == "linear" else {"nearest_mode": rule}
    options["coordinate_transformation_mode"] = transform
    for scales in ([2, 4], [0.5, 1.5], [1, 2], [2, 0.25]):
        like_onnxruntime("Resize", X, None, floats([1, 1, *scales]), **options)
    for sizes in ([14, 3], [4, 1], [7, 9]):
        like_onnxruntime("Resize", X, None, None, ints([1, 4, *sizes]), **options)


def test_resize_positions_are_exact():
    ramp = np.arange(7.0)
    assert evaluate("Resize", ramp, None, None, ints([1]), nearest_mode="floor").tolist() == [3]  # 2.9999998 in float32
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    assert evaluate("Resize", ramp, None, floats([1 / 3]), **options).tolist() == [0, 3]


def test_opset_6_broadcasts_from_an_axis():
    per_channel = SLOPES.reshape(4, 1, 1)
    assert np.array_equal(evaluate("Add", X, SLOPES, opset=6, broadcast=1, axis=1), evaluate("Add", X, per_channel))
    assert np.array_equal(evaluate("PRelu", X, SLOPES, opset=6), evaluate("PRelu", X, per_channel))


@pytest.mark.parametrize("mode", MODES)
def test_quant_and_trunc(mode):
    ties = (4 * X).round() / 8
    for options in grid(signed=[0, 1], narrow=[0, 1], rounding_mode=[mode]):
        for bits in (1, 2, 5):
            like_qonnx("Quant", X, SLOPES.reshape(4, 1, 1), floats(1), floats(bits), **options)
            like_qonnx("IntQuant", ties, floats(0.25), floats(0), floats(bits), **options)
        like_qonnx("Trunc", X, floats(0.1), floats(2), floats(8), floats(0.4), floats(4), version=2, **options)
    like_qonnx("Trunc", X, floats(0.1), floats(2), floats(8), floats(5), rounding_mode=mode)


def test_other_qonnx_ops():
    like_qonnx("BipolarQuant", X.round(), SLOPES.reshape(4, 1, 1))
    like_qonnx("BipolarQuant", floats(-2), floats(0.5))
    like_qonnx("Quant", floats(1.3), floats(0.5), floats(0), floats(4), signed=1, narrow=0)
    for x, channels, layout in ((X, 4, ""), (X, 1, "NCHW"), (X, 6, "NHWC"), (X[0], 6, ""), (X[0, 0], 6, "")):
        options = {"out_dtype": "INT4", "out_scale": 2.0, "out_bias": -3.0, "data_layout": layout}
        like_qonnx("MultiThreshold", x.round(), noise(channels, 3).round(), **options)
    for layout, shape in (("NCHW", (1, 4, 3, 3)), ("NHWC", (1, 2, 3, 6))):
        options = {"kernel": 2, "stride": 2, "ibits": 4, "obits": 3, "signed": 1, "data_layout": layout}
        like_qonnx("QuantAvgPool2d", X.round(), shape=shape, **options)


def test_channels_last_ops():
    options = {"domain": CHANNELS_LAST_DOMAIN, "version": 13}
    like_qonnx("Conv", X, noise(5, 2, 3, 6) / 4, noise(5), shape=(1, 3, 5, 5), **options)
    like_qonnx("MaxPool", X, kernel_shape=[2, 3], shape=(1, 3, 5, 6), **options)
    like_qonnx("BatchNormalization", X, noise(6), -noise(6), noise(6), np.abs(noise(6)), **options)
    pools = (("MaxPoolNHWC", QONNX), ("MaxPool", CHANNELS_LAST_DOMAIN))
    assert np.array_equal(*(evaluate(op, X, domain=domain, kernel_shape=[2, 3]) for op, domain in pools))


@pytest.mark.parametrize("mode", MODES)
def test_true_ties_round_as_in_exact_arithmetic(mode):
    scale, codes = floats(0.1), np.random.default_rng(0).integers(-40, 40, (500, 6))
    # Each sixth is rounded, so float64's mean is a little off the exact one.
    means = (codes * float(scale) / 6).sum(1)
    got = evaluate("Quant", means, scale, floats(0), floats(8), domain=QONNX, rounding_mode=mode) / float(scale)
    half = Fraction(1, 2)
    of_magnitude = {
        "UP": math.ceil,
        "DOWN": math.floor,
        "HALF_UP": lambda v: math.floor(v + half),
        "HALF_DOWN": lambda v: math.ceil(v - half),
    }
    rule = {"ROUND": round, "FLOOR": math.floor, "CEIL": math.ceil}.get(mode)
    exact = [Fraction(int(total), 6) for total in codes.sum(1)]
    assert got.tolist() == [rule(v) if rule else math.copysign(of_magnitude[mode](abs(v)), v) for v in exact]


def test_sums_that_cancel_are_zero():
    x = np.array([[0.3 - 0.1 - 0.2, -1e-9]])
    assert evaluate("BipolarQuant", x, floats(1), domain=QONNX).tolist() == [[1, -1]]
    assert evaluate("Quant", x, floats(1), floats(0), floats(1), domain=QONNX).tolist() == [[1, -1]]
    assert evaluate("Sign", x).tolist() == [[0, -1]]
    assert evaluate("MultiThreshold", x, floats([[0]]), domain=QONNX).tolist() == [[1, 0]]
    assert evaluate("Sign", x, dtype=np.float32).tolist() == [[-1, -1]]


def test_the_lowest_index_wins_a_tie():
    x = np.array([0.0, 0.3, 0.1 + 0.2, 0.3 - 0.1 - 0.2])
    assert evaluate("ArgMax", x, keepdims=0) == 1
    assert evaluate("ArgMin", x, keepdims=0) == 0
    assert run_node(make_node("TopK", [x], 2, k=4), [x], 9)[1].tolist() == [1, 2, 0, 3]


def test_tiny_probabilities_are_no_tie():
    x = evaluate("Softmax", floats([-60, 0, -50]))
    assert run_node(make_node("TopK", [x], 2, k=3), [x], 9)[1].tolist() == [1, 2, 0]


def test_weights_take_float32_codes_and_an_exact_product():
    scale = floats(0.1)
    weights = (np.arange(-100, 100, dtype=np.float32) + 0.5) * scale
    inputs = (weights, scale, floats(0), floats(8))
    got = evaluate("Quant", *inputs, domain=QONNX, constant=True)
    assert np.array_equal(got, np.rint(weights / scale).astype(np.float64) * float(scale))
    assert not np.array_equal(got, evaluate("Quant", *inputs, domain=QONNX))


@pytest.mark.parametrize("constant", [False, True])
def test_32_bit_codes_stay_in_range(constant):
    got = evaluate("Quant", floats([1e12, -1e12]), floats(1), floats(0), floats(32), domain=QONNX, constant=constant)
    assert got.tolist() == [2**31 - 1, 1 - 2**31]


def test_quantizing_weights_takes_little_more_memory_than_the_result():
    weights = noise(1000, 1000)
    tracemalloc.start()
    result = evaluate("Quant", weights, floats(0.1), floats(0), floats(4), domain=QONNX, constant=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * result.nbytes


@pytest.mark.parametrize(
    ("op", "inputs", "domain"), [("Unheard", [X], ""), ("Relu", [X], "com.example"), ("MatMul", [X, X], "")]
)
def test_errors_name_the_node(op, inputs, domain):
    with pytest.raises(ModelError, match=rf"node 'node' \({op}\)"):
        evaluate(op, *inputs, domain=domain)


def test_a_graph_returns_its_outputs_and_the_kept_tensors():
    nodes = (
        SourceNode("neg", "Neg", ("c",), ("minus_c",), {}),
        SourceNode("add", "Add", ("x", "minus_c"), ("sum",), {}),
        SourceNode("mul", "Mul", ("sum", "sum"), ("y",), {}),
    )
    reference = Reference(SourceGraph(nodes, {"c": floats([1, 2])}, (SourceInput("x", "x", (1, 2)),), ("y",), 13))
    x = ints([[3, 5]])
    assert list(reference.run([x])) == ["y"]
    kept = {name: value.tolist() for name, value in reference.run([x], keep=["sum", "c"]).items()}
    assert kept == {"y": [[4, 9]], "sum": [[2, 3]], "c": [1, 2]}
    with pytest.raises(DataError, match=r"has shape \(1, 2\)"):
        reference.run([x[0]])
    with pytest.raises(ModelError, match="no tensor named 'z'"):
        reference.run([x], keep=["z"])


def test_shape_arithmetic_rounds_as_in_float32():
    nodes = (
        SourceNode("shape", "Shape", ("x",), ("sizes",), {}),
        SourceNode("cast", "Cast", ("sizes",), ("real",), {"to": 1}),
        SourceNode("mul", "Mul", ("real", "c"), ("scaled",), {}),
        SourceNode("floor", "Floor", ("scaled",), ("y",), {}),
    )
    reference = Reference(SourceGraph(nodes, {"c": floats(0.7)}, (SourceInput("x", "x", (10,)),), ("y",), 13))
    assert reference.run([noise(10)])["y"].tolist() == [7]


def run_batch(path, inputs):
    graph, _ = read_model(path)
    reference = Reference(graph)
    results = [
        reference.run([x.reshape(port.shape) for x, port in zip(sample, graph.inputs)]) for sample in zip(*inputs)
    ]
    return [np.stack([result[name] for result in results]) for name in graph.outputs]


def test_acceptance_vectors(shared):
    paths = sorted((shared / "models").rglob("*.onnx"))
    assert paths
    for path in paths:
        with np.load(path.with_suffix(".npz")) as data:
            inputs, expected = ([data[key] for key in sorted(data) if key[0] == side] for side in "xy")
        for got, wanted in zip(run_batch(path, inputs), expected, strict=True):
            tolerance = 2**-23 * np.abs(wanted).max()
            np.testing.assert_allclose(got.reshape(wanted.shape), wanted, rtol=0, atol=tolerance, err_msg=path.stem)


@pytest.mark.parametrize(
    ("name", "correct"),
    [("digits_mlp", 352), ("digits_cnn", 353), ("digits_transformer", 345), ("digits_gru", 346), ("digits_float", 352)],
)
def test_examples_have_their_stated_accuracy(name, correct):
    folder = Path(__file__).parents[2] / "example-models"
    with np.load(folder / "digits_test.npz") as data:
        (scores,) = run_batch(folder / f"{name}.onnx", [data["x"]])
        assert (scores.argmax(-1).ravel() == data["labels"]).sum() == correct


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("op", ["Erf", "Gelu"])
def test_the_error_function_in_float32_is_the_exact_one_to_its_last_bits(op):
    spread = np.random.default_rng(0).normal(size=(4, 2000)) * [[1e-20], [1e-3], [1], [4]]
    x = np.float32([*spread.clip(-12, None).ravel(), 0, 1e30, np.inf, np.nan])
    ours, exact = evaluate(op, x, dtype=np.float32), evaluate(op, x.astype(float))
    np.testing.assert_allclose(ours, exact, rtol=3e-7 if op == "Erf" else 3e-5, atol=1e-37)
