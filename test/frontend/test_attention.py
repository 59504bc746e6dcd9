"""Products of activations, embeddings, masks, norms and powers, from ONNX to the layer graph."""

import numpy as np
import pytest
from checks import approximations, assert_exact, evaluate
from float_models import predicted
from graphs import Graph, lowered, random_inputs
from sequence_cases import APPROXIMATE, CAUSAL, EXACT, build, scores

from hls4ml_q import ModelError, RangeError
from hls4ml_q.reference import Reference


def model_of(name, bits=8):
    g = Graph(opset=23)
    return g.model(build(g, name, bits))


@pytest.mark.parametrize("name", EXACT)
def test_case_is_exact(name):
    assert_exact(model_of(name))


@pytest.mark.parametrize(
    ("name", "bits"), [*((name, 8) for name in APPROXIMATE), ("LayerNormalization", 16), ("mask of infinity", 14)]
)
def test_quantizer_behind_an_approximation_is_rarely_a_step_off(name, bits):
    model = model_of(name, bits)
    source, graph = lowered(model)
    (x,) = random_inputs(graph, 40)
    x[2], x[3] = 0.5, x[3] / 40  # no variance, and hardly any
    reference = Reference(source)
    expected = np.concatenate([reference.run([sample[None]])[source.outputs[0]] for sample in x])
    steps = np.abs(evaluate(model, x) - expected) / graph.outputs[0].port.scale
    assert steps.max() < 1.001
    assert (steps > 0.5).mean() < 0.02
    assert any("softmax" in reason or "norm" in reason for reason in approximations(model).values())


@pytest.mark.parametrize("exponent", [-1, -2, -0.5, 0.5, 1.5, 0.3])
@pytest.mark.parametrize("datatype", ["INT6", "INT32"])
def test_power_keeps_its_relative_accuracy_and_is_checked_outside_its_domain(exponent, datatype):
    g = Graph()
    model = g.model(g.Pow(g.Mul(g.input(200, datatype=datatype), 0.37), float(exponent)))
    top = 2 ** (int(datatype[3:]) - 1) - 1
    x = np.concatenate([[0, -1, -top], np.geomspace(1, top, 197).round()])[None]
    with np.errstate(all="ignore"):
        expected = np.nan_to_num((x * np.float32(0.37).item()) ** np.float32(exponent).item(), nan=0, posinf=0)
    np.testing.assert_allclose(evaluate(model, x), expected, rtol=2**-15)
    with pytest.raises(RangeError, match=r"divides by zero|root of a negative"):
        predicted(model, [x])


def test_a_norm_proves_its_domain():
    assert not lowered(model_of("norm by Div"))[1].checks


def test_a_constant_mask_hardly_widens_the_softmax():
    def widest(mask):
        g = Graph()
        model = g.model(g.Softmax(g.Add(scores(g, g.quant(g.input(5, 6), 6)), mask), name="softmax"))
        return next(layer.type.width for layer in lowered(model)[1].layers if layer.name == "softmax_logits")

    assert widest(np.where(CAUSAL, 0, -1e9)) <= widest(np.zeros((5, 5))) + 2


def test_minus_infinity_is_refused_outside_a_mask():
    g = Graph()
    with pytest.raises(ModelError, match="'add' gives minus infinity"):
        lowered(g.model(g.dense(g.Add(g.quant(g.input(2)), [0, -np.inf], name="add"), 2)))
