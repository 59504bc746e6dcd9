"""Axis 0 is a batch exactly where its samples stay apart."""

import logging
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from checks import assert_exact, numpy_trace, verify_lowered
from graphs import Graph, lowered
from network_variants import AnyAxisNetwork
from onnx import TensorProto, helper
from op_cases import CASES, build

from hls4ml_q import ModelError
from hls4ml_q.frontend.axis_rules import first_axis
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.reference import saved


def has_batch(g, *outputs):
    """Also checks the layers against the values that the builder computed, on the whole batch at once."""
    source, graph = lowered(g.model(*outputs))
    inputs = [x.sample.reshape(-1, *layer.port.shape) for x, layer in zip(g.inputs, graph.inputs)]
    approximate = any(layer.approximation for layer in graph.layers)
    for got, y in zip(numpy_trace(graph)(inputs)[0], outputs, strict=True):
        wanted = source.batch.places[y.name].split(y.sample, g.batch) if source.batch else y.sample
        if not approximate:
            np.testing.assert_allclose(got.ravel(), wanted.ravel(), rtol=0, atol=1e-9 * y.peak)
    return source.batch is not None


def heads(g, x):
    """As torch's attention lays out its data."""
    x = g.Transpose(g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [4, 3 * 2, 3]), perm=[1, 0, 2])
    x = g.Reshape(g.Transpose(g.Sub(x, g.ReduceMax(x, [1])), perm=[1, 0, 2]), [4 * 3, 6])
    return g.Transpose(g.Reshape(g.dense(x, 5), [4, 3, 5]), perm=[1, 0, 2])


APART = {
    "heads": heads,
    "last in the output": lambda g, x: g.Transpose(x, perm=[1, 2, 0]),
    "columns of a product": lambda g, x: g.MatMul(g.weights(2, 24), g.Transpose(g.Flatten(x))),
    "flattened away": lambda g, x: g.Reshape(x, [-1]),
    "a squeeze of all axes": lambda g, x: g.Squeeze(g.ReduceMax(x, [1])),
    "zeros_like": lambda g, x: g.Max(x, g.ConstantOfShape(g.Shape(x))),
    "a class token": lambda g, x: g.Concat(g.Expand(g.noise(1, 1, 6), [3, 1, 6]), x, axis=1),
    "a constant for each head": lambda g, x: g.Add(g.Reshape(x, [6, 12]), np.tile(g.noise(2, 12), (3, 1))),
    "the batch's size as a factor": lambda g, x: g.Mul(x, g.Cast(g.Gather(g.Shape(x), 0), to=1)),
    "a slice of all samples": lambda g, x: g.Slice(x, [0, 1], [3, 3]),
    "an expansion": lambda g, x: g.Expand(x, [2, 3, 4, 6]),
    "a resize by sizes": lambda g, x: g.Resize(x, None, None, [3, 4, 9]),
}
MIXED = {
    "a sum": lambda g, x: g.Sub(x, g.ReduceSum(x, [0])),
    "a product": lambda g, x: g.MatMul(g.weights(2, 3), g.Flatten(x)),
    "a transposed product": lambda g, x: g.Gemm(g.Flatten(x), g.weights(3, 2), transA=1),
    "a constant for each row": lambda g, x: g.Add(x, g.noise(3, 1, 1)),
    "a scale for each row": lambda g, x: g.QuantizeLinear(x, [0.1, 0.2, 0.3], np.int8([0, 0, 0]), axis=0),
    "a reshape across rows": lambda g, x: g.ReduceMax(g.Reshape(x, [2, 36]), [1]),
    "heads before rows": lambda g, x: g.Add(g.Reshape(x, [12, 6]), g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [12, 6])),
    "a reversal": lambda g, x: g.Slice(x, [-1], [-9], [0], [-1]),
    "the first rows": lambda g, x: g.Slice(x, [0], [2]),
    "a gather": lambda g, x: g.Gather(x, [2, 0, 1]),
    "a concatenation": lambda g, x: g.Concat(x, x, axis=0),
    "a shift": lambda g, x: g.Pad(x, [1, 0, 0, -1, 0, 0]),
    "a convolution": lambda g, x: g.conv(g.Transpose(x, perm=[1, 2, 0]), 2, (3,), pads=[1, 1]),
    "a ranking": lambda g, x: g.ArgMax(x),
}


@pytest.mark.parametrize("name", APART | MIXED)
def test_the_proof(name):
    g = Graph(batch=3)
    y = (APART | MIXED)[name](g, g.quant(g.input(4, 6), 6, 0.125))
    assert has_batch(g, y) == (name in APART)
    assert_exact(g.model(y))


def test_every_op_takes_part():
    for name in CASES:
        g = Graph(batch=2)
        try:
            y = build(g, name)
        except ModelError:  # the case is written for a batch of one
            continue
        if y.shape[0] == 2 and not name.startswith(("Concat on", "Scatter")):  # their constants differ by sample
            assert has_batch(g, y), name


def test_an_op_without_a_rule_is_taken_to_mix(monkeypatch, caplog):
    monkeypatch.setitem(CONVERTERS, "Relu", replace(CONVERTERS["Relu"], axes=None))
    g = Graph(batch=3)
    with caplog.at_level(logging.INFO):
        assert not has_batch(g, g.Relu(g.quant(g.input(4)), name="relu"))
    assert "node 'relu' (Relu) is not known to treat the batch's elements independently" in caplog.text


def test_an_op_without_a_rule_on_a_dynamic_axis_is_tried(monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Softmax", replace(CONVERTERS["Softmax"], axes=None))

    def model(axis):
        g = Graph()
        result = g.model(g.Softmax(g.input(4), axis=axis, name="mix"))
        result.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "N"
        return result

    assert read_model(model(1))[0].inputs[0].shape == (1, 4)
    with pytest.raises(ModelError, match=r"dynamic axis 0 that is not a batch: node 'mix'.*input_shape"):
        read_model(model(0))


def test_verify_does_not_trust_the_proof(monkeypatch):
    monkeypatch.setitem(CONVERTERS, "ReduceSum", replace(CONVERTERS["ReduceSum"], axes=first_axis))
    g = Graph(batch=3)
    x = g.quant(g.input(4))
    assert not verify_lowered(g.model(g.Sub(x, g.Expand(g.ReduceSum(x, [0]), [3, 4])))).ok


@pytest.mark.parametrize("named", [False, True])
def test_a_huge_batch_is_not_run_whole(named):
    g = Graph(batch=3)
    model = g.model(g.Reshape(g.quant(g.input(4, 6)), [0, 24] if named else [-1, 24]))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 10**9
    assert saved.SavedReference(read_model(model)[0]).samples_per_run == (1 if named else 16)
    assert_exact(model)


def test_inputs_that_differ_on_axis_0_are_whole():
    g = Graph(batch=3)
    x, g.batch = g.quant(g.input(4)), 1
    assert not has_batch(g, g.Add(x, g.quant(g.input(4))))


def opened(model):
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "points"
    return model


def test_an_open_axis_that_is_no_batch_needs_a_size():
    g = Graph()
    model = opened(g.model(g.ReduceMax(g.quant(g.input(4)), [0], name="pool")))
    with pytest.raises(ModelError, match=r"a batch: node 'pool' \(ReduceMax\) works along it.*input_shape=\(8, 4\)"):
        read_model(model)
    assert read_model(model, (8, 4))[0].inputs[0].shape == (8, 4)


def test_an_open_axis_in_a_file_that_fits_one_sample_only():
    g = Graph()
    assert_exact(opened(g.model(g.dense(g.Reshape(g.quant(g.input(2, 3)), [1, -1]), 2))))


def test_settings_edit_the_file_as_saved_too():
    g = Graph(batch=3)
    model = g.model(g.Softmax(g.dense(g.Reshape(g.quant(g.input(2, 3)), [3, 6]), 4)))
    assert_exact(model, {"Model": {"TopK": 2, "Preprocessing": {"Scale": [0.5]}}})


def test_random_networks():
    proven = []
    for seed in range(120):
        random = Random(seed)
        g = Graph(batch=random.choice([2, 3, 4]))
        outputs = AnyAxisNetwork(g, random).grow(5)
        proven.append(has_batch(g, *dict.fromkeys(outputs)))
    assert 30 < sum(proven) < 90


def squeezed_if_possible(g, x, otherwise="Identity"):
    """What torch writes for `x.squeeze(-1)`."""

    def branch(op, *inputs):
        result = helper.make_tensor_value_info("result", TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, [x.name, *inputs], ["result"])], op, [], [result])

    condition, name = g.Equal(g.Gather(g.Shape(x), [-1]), [1]), f"squeezed{len(g.nodes)}"
    branches = {"then_branch": branch("Squeeze", g.constant([-1]).name), "else_branch": branch(otherwise)}
    g.nodes.append(helper.make_node("If", [condition.name], [name], **branches))
    return replace(x, name=name, sample=x.sample[..., 0] if x.shape[-1] == 1 else x.sample)


@pytest.mark.parametrize("batch", [1, 3])
def test_an_if_on_a_shape(batch):
    g = Graph(batch=batch)
    x = squeezed_if_possible(g, g.MatMul(g.quant(g.input(4, 6)), g.weights(6, 1)), otherwise="NoSuchOp")
    y = g.dense(squeezed_if_possible(g, x), 2)
    assert has_batch(g, y) == (batch > 1)
    assert_exact(g.model(y))


def test_an_if_on_data_needs_branches_of_one_shape():
    g = Graph()
    x = g.quant(g.input(1))
    model = g.model(squeezed_if_possible(g, x))
    model.graph.node[-1].input[0] = x.name
    with pytest.raises(ModelError, match="pad them to the same shape"):
        lowered(model)
