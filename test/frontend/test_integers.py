"""Integer tensors follow ONNX, and odd widths, masks and pads are right."""

from random import Random

import numpy as np
import pytest
from checks import approximations, assert_exact, convert, evaluate, numpy_trace
from graphs import Graph, lowered
from network_variants import IntegerNetwork
from onnx import TensorProto
from onnx_builder import whole_numbers
from qonnx.custom_op.general.quant import quant
from random_network import MODES

from hls4ml_q import DataError, ModelError
from hls4ml_q.reference import Reference
from hls4ml_q.samples.batches import encode

LOWEST = np.finfo(np.float32).min
onnxruntime = pytest.importorskip("onnxruntime")


def in_onnx_runtime(model, *inputs):
    del model.opset_import[1:]
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feeds = ({port.name: x[None] for port, x in zip(model.graph.input, row)} for row in zip(*inputs))
    return np.concatenate([session.run(None, feed)[0] for feed in feeds])


def divisors(g, y, dtype):
    """Small and large, of both signs, and never 0 or -1."""
    y = g.Div(y, np.array([1, 9, 50, 127], dtype))
    return g.Add(g.Mul(y, np.array(4, dtype)), np.array(1, dtype))


INTEGERS = {
    "a difference wraps": ("uint8", lambda g, x, y: g.Add(g.Sub(x, y), np.uint8(7))),
    "a product wraps": ("int32", lambda g, x, y: g.Mul(x, y)),
    "the lowest has no negative": ("int8", lambda g, x, y: g.Abs(g.Neg(g.Min(x, np.int8([-128, 0, 5, 127]))))),
    "a quotient truncates": ("int32", lambda g, x, y: g.Div(x, np.int32([7, -7, 2, -1000]))),
    **{
        f"{dtype} by a tensor": (dtype, lambda g, x, y, d=dtype: g.Div(x, divisors(g, y, d)))
        for dtype in ("uint8", "int16", "int64")
    },
    "a constant by a tensor": (
        "int32",
        lambda g, x, y: g.Div(np.int32([-(2**31), 9, 0, 2**30]), divisors(g, y, "int32")),
    ),
    "a mean truncates": ("int64", lambda g, x, y: g.ReduceMean(x, [1])),
    "weights": ("int32", lambda g, x, y: g.MatMul(x, np.int32([[2**30 + 1], [-3], [77777], [1]]))),
    "a square": ("int64", lambda g, x, y: g.Pow(x, 2)),
    "a narrowing cast": ("int64", lambda g, x, y: g.Cast(x, to=TensorProto.INT8)),
    "a cast to bool": ("int8", lambda g, x, y: g.Cast(g.Div(x, np.int8(64)), to=TensorProto.BOOL)),
    "floats do not wrap": ("uint8", lambda g, x, y: g.Sub(g.Cast(x, to=1), g.Cast(y, to=1))),
    "truth values": ("bool", lambda g, x, y: g.Sub(g.Cast(x, to=1), g.Cast(y, to=1))),
    "an index is an integer": ("int32", lambda g, x, y: g.Div(g.ArgMax(x, axis=1), 2)),
}


@pytest.mark.parametrize("name", INTEGERS)
def test_as_in_onnx_runtime(name):
    g, (dtype, build) = Graph(), INTEGERS[name]
    model = g.model(build(g, g.input(4, dtype=dtype), g.input(4, dtype=dtype)))
    inputs = [whole_numbers(g.rng, dtype, (40, 4)) for _ in range(2)]
    np.testing.assert_array_equal(evaluate(model, *inputs), in_onnx_runtime(model, *inputs))
    assert_exact(model, x=inputs)


def test_random_integer_networks():
    for seed in range(60):
        g = Graph()
        outputs = list(dict.fromkeys(IntegerNetwork(g, Random(seed)).grow(5)))
        graph = lowered(g.model(*outputs))[1]
        assert not any(layer.approximation for layer in graph.layers), seed
        for got, y in zip(numpy_trace(graph)([x.sample for x in g.inputs])[0], outputs, strict=True):
            np.testing.assert_array_equal(got.ravel(), y.sample.ravel(), str(seed))


def test_an_int64_input_keeps_53_bits(tmp_path):
    g = Graph()
    model = convert(g.model(g.Sub(g.input(2, dtype="int64"), g.input(2, dtype="int64"))), tmp_path)
    a, b = np.array([[2**52 + 1, -30_000]]), np.array([[2**52 - 2, 2**40]])
    np.testing.assert_array_equal(model.predict([a, b]), a - b)


WIDE = {
    "one minus a mask": lambda g, x: g.Cast(g.Sub(np.int64(1), x), to=1),
    "offsets": lambda g, x: g.Add(x, np.int64([0, -7])),
    "times zero": lambda g, x: g.Mul(x, np.int64(0)),
    "a hash": lambda g, x: g.Cast(g.Mul(x, np.int64(6364136223846793005)), to=TensorProto.INT16),
    "a cast to its own type": lambda g, x: g.Cast(x, to=TensorProto.INT64),
    "rows of a table": lambda g, x: g.Gather(np.float32([3, 1, 4, 1, 5]), g.Add(g.Clip(x, 0, 2), np.int64([0, 2]))),
}


def test_arithmetic_on_int64_inputs(tmp_path, monkeypatch):
    monkeypatch.setenv("HLS4ML_Q_CXXFLAGS", "-O0")
    g, x = Graph(), np.array([[0, 1], [-5, 2**40 + 1], [2**52 + 1, -(2**52)]])
    outputs = [build(g, g.input(2, dtype="int64")) for build in WIDE.values()]
    got = convert(g.model(*outputs), tmp_path).predict([x] * len(WIDE))
    for (name, build), y in zip(WIDE.items(), got, strict=True):
        g = Graph()
        wanted = in_onnx_runtime(g.model(build(g, g.input(2, dtype="int64"))), x)
        np.testing.assert_array_equal(y.astype(wanted.dtype), wanted, name)


def test_a_float_input_that_is_cast_to_int64(tmp_path):
    g = Graph()
    model = convert(g.model(g.Cast(g.input(2), to=TensorProto.INT64)), tmp_path)
    assert model.predict([[-2.5, 1e12 + 0.5]]).tolist() == [[-2, 10**12]]


@pytest.mark.parametrize(
    ("declared", "good", "bad", "words"),
    [
        ({"dtype": "int64"}, -(2**53), 2**53 + 1, "numbers from -9007199254740992 to 9007199254740991"),
        ({"dtype": "int8"}, -128, 1.5, "whole numbers"),
        ({"dtype": "bool"}, 1, 2, "numbers from 0 to 1"),
        ({"datatype": "TERNARY"}, -1, -2, "numbers from -1 to 1"),
        ({"datatype": "BIPOLAR"}, -1, 0, "-1 and 1"),
    ],
)
def test_a_value_outside_a_declared_integer_type_is_an_error(declared, good, bad, words):
    g = Graph()
    port = lowered(g.model(g.Cast(g.input(1, **declared), to=1)))[1].inputs[0].port
    assert port.decode(encode(port, np.array([[good]]))).item() == good
    with pytest.raises(DataError, match=f"takes only {words}, but sample 1 holds"):
        encode(port, np.array([[good], [bad]]))


def test_an_int64_input_that_meets_a_quantizer_has_its_port():
    g = Graph()
    model = g.model(g.quant(g.Cast(g.input(2, dtype="int64"), to=1), 5, 4.0))
    assert lowered(model)[1].inputs[0].port.width == 5


def test_arithmetic_that_cannot_wrap_builds_nothing_for_it():
    g = Graph()
    x = g.Cast(g.input(4, dtype="uint8"), to=TensorProto.INT32)
    assert len(lowered(g.model(g.ReduceSum(g.Mul(x, np.int32(3)), [1])))[1].layers) <= 4


@pytest.mark.parametrize("bits", [0, 0.4, 1.5, 2.5, 3.99])
@pytest.mark.parametrize(("signed", "narrow"), [(1, 0), (1, 1), (0, 0), (0, 1)])
def test_odd_widths_are_as_in_qonnx(bits, signed, narrow):
    x = np.arange(-40, 40, dtype=np.float32)[None] / 4
    for mode in sorted(set(MODES)):
        g, parameters = Graph(), {"bits": bits, "scale": 0.5, "signed": signed, "narrow": narrow, "mode": mode}
        wanted = quant(x, np.float32(0.5), np.float32(0), np.float32(bits), signed, narrow, mode)
        port = g.quant(g.input(80), 8, 0.25)
        model = g.model(g.Add(g.quant(port, **parameters), g.quant(x, **parameters)))
        np.testing.assert_array_equal(evaluate(model, x), 2 * wanted, mode)


def pooled(g, x, mask):
    return g.MaxPool(g.Pad(x, [0, 0, 1, 0, 0, 1], mask), kernel_shape=[2])


def hidden(mask):
    return np.float32([[0, mask, 0, 0, mask, mask], [mask, 0, mask, 0, 0, 0]])


MASKS = {
    "a pool": pooled,
    "a pool behind a norm": lambda g, x, mask: g.quant(pooled(g, g.Relu(g.batch_norm(x)), mask), 6, 0.1),
    "a window of padding": lambda g, x, mask: g.Relu(g.MaxPool(g.Pad(x, [0, 0, 3, 0, 0, 0], mask), kernel_shape=[2])),
    "a minimum": lambda g, x, mask: g.ReduceMin(g.Pad(x, [0, 0, 1, 0, 0, 1], -mask), [2]),
    "a ranking": lambda g, x, mask: g.TopK(g.Pad(x, [0, 0, 2, 0, 0, 1], mask), [6], outputs=2)[1],
    "a joined constant": lambda g, x, mask: g.ArgMax(g.Concat(np.full((1, 2, 1), mask), x, axis=2), axis=2),
    "a shifted maximum": lambda g, x, mask: g.Max(g.Pad(x, [0, 0, 1, 0, 0, -1], mask), x),
    "a bound": lambda g, x, mask: g.Max(x, hidden(mask)),
    "a choice": lambda g, x, mask: g.ReduceMax(g.Where(hidden(1) == 0, x, mask), [2]),
    "a sum": lambda g, x, mask: g.ReduceMax(g.Add(x, hidden(mask)), [2]),
}


@pytest.mark.parametrize("mask", [-1e9, LOWEST, -np.inf])
@pytest.mark.parametrize("name", MASKS)
def test_masks(name, mask):
    g = Graph()
    model = g.model(MASKS[name](g, g.Mul(g.quant(g.input(2, 6), 8, 0.0173), 0.77), np.float32(mask)))
    x = g.rng.normal(size=(20, 2, 6))
    x[0], x[1] = -9, 9
    got = evaluate(model, x)
    wanted = np.concatenate([Reference(lowered(model)[0]).run([row[None]])[model.graph.output[0].name] for row in x])
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-9)
    assert name == "a pool behind a norm" or not approximations(model)


@pytest.mark.parametrize(("pads", "wanted"), [((4, -5), [9, 9, 9]), ((-5, 3), [9, 9]), ((1, -2), [9, 1, 2])])
def test_a_pad_that_crops(pads, wanted):
    g = Graph()
    model = g.model(g.Pad(g.input(4, datatype="INT8"), [0, pads[0], 0, pads[1]], 9.0))
    assert evaluate(model, np.array([[1, 2, 3, 4]])).tolist() == [wanted]
    assert_exact(model)


def test_a_pad_that_leaves_nothing_is_refused():
    g = Graph()
    with pytest.raises(ModelError, match="crops its input"):
        lowered(g.model(g.Pad(g.quant(g.input(4)), [0, -2, 0, -2])))
