"""Behind approximate layers, verify() judges each channel by its own spread, and each quantizer on its own inputs."""

from dataclasses import replace

import numpy as np
import pytest
from checks import verify_lowered
from graphs import Graph, lowered

from hls4ml_q.api.verification import verify
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.reference import Reference
from hls4ml_q.reference.masks import Masks, stays_masked

LOWEST = float(np.finfo(np.float32).min)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def weights_as(precision):
    return {"LayerName": {"dense": {"Precision": {"weight": precision}}}}


@pytest.mark.parametrize("samples", [1, 2, 50])
@pytest.mark.parametrize("ending", ["Identity", "Relu", "offset"])
def test_a_large_neighbour_or_an_offset_hides_no_dead_output(ending, samples):
    g = Graph()
    y = g.MatMul(g.input(2), [[3123.45, 0.0713], [2345.67, 0.0391]], name="dense")
    model = g.model(g.Add(y, [0, 100.0]) if ending == "offset" else g.node(ending, y))
    x = np.abs(normal(samples, 2)) + 0.5
    result = verify_lowered(model, weights_as("fixed<14,14>"), x)
    assert result.first_mismatch == "dense" and "Give 'dense' more bits" in result.cause and result.relative_error > 0.5
    assert verify_lowered(model, weights_as("fixed<40,14>"), x)


@pytest.mark.parametrize("samples", [1, 20])
def test_the_channels_of_an_image_are_judged_apart(samples):
    g = Graph()
    weights = np.reshape([3123.45, 2345.67, 0.0713, 0.0391], (2, 2, 1, 1))
    model = g.model(g.Conv(g.input(2, 4, 4), weights, name="dense"))
    assert verify_lowered(model, weights_as("fixed<14,14>"), normal(samples, 2, 4, 4)).first_mismatch == "dense"


ENDINGS = {
    "logits": lambda g, y: y,
    "nearly dead": lambda g, y: g.Relu(g.Sub(y, 0.3)),
    "nearly dead and pooled": lambda g, y: g.ReduceMean(g.Reshape(g.Relu(g.Sub(y, 0.3)), [1, 2, 100]), [1]),
    "saturated sigmoid": lambda g, y: g.Sigmoid(g.Add(y, np.linspace(-14, 14, 200))),
    "saturated softmax": lambda g, y: g.Softmax(g.Add(y, np.linspace(-14, 14, 200))),
    "constant": lambda g, y: g.Add(g.Mul(y, np.arange(200.0) % 2), np.arange(200.0) % 3 / 7),
}


@pytest.mark.parametrize("samples", [1, 2, 3, 9, 100])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_good_design_passes(ending, samples):
    g = Graph()
    hidden = g.Relu(g.dense(g.input(12), 16, None))
    model = g.model(ENDINGS[ending](g, g.dense(hidden, 200, None)))
    config = {"Model": {"Precision": "fixed<20,6,RND,SAT>"}}
    result = verify_lowered(model, config, normal(samples, 12, seed=samples))
    assert result.ok and 0 < result.relative_error <= 0.01, str(result)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_coarse_design_fails(ending):
    g = Graph()
    model = g.model(ENDINGS[ending](g, g.dense(g.input(12), 200, None, name="dense")))
    assert verify_lowered(model, weights_as("fixed<5,1>"), normal(30, 12)).first_mismatch == "dense"


def shown(g, x):
    return g.Cast(g.Greater(x, 0.0), to=1)


MASKS = {
    "Where": lambda g, x, low: g.Where(g.Greater(x, 0.0), x, low),
    "scaled": lambda g, x, low: g.Div(g.Where(g.Greater(x, 0.0), x, low), 8.0),
    "LogSoftmax": lambda g, x, low: g.LogSoftmax(g.Where(g.Greater(x, 0.0), x, low)),
    "Add": lambda g, x, low: g.Add(x, [0, low, 0, low]),
    "Pad": lambda g, x, low: g.Pad(g.Slice(x, [0], [3], [1], [2]), [0, 0, 0, 2], low),
    "product": lambda g, x, low: g.Add(x, g.Mul(g.Sub(1.0, shown(g, x)), max(low, LOWEST))),
    "negated product": lambda g, x, low: g.Sub(x, g.Mul(g.Sub(1.0, shown(g, x)), -max(low, LOWEST))),
}


def masked_values(g, y, x):
    source, _ = read_model(g.model(y))
    stacks = [x[:, None]]
    return Masks(source).find(stacks, dict(Reference(source).stream(stacks)))[y.name][:, 0]


@pytest.mark.parametrize("low", [-1e4, -1e9, LOWEST, -np.inf])
@pytest.mark.parametrize("kind", MASKS)
def test_masked_values_are_found(kind, low):
    g = Graph()
    found = masked_values(g, MASKS[kind](g, g.input(4), low), np.array([[1.0, -2, 3, -4]]))
    assert found.tolist() == [[False, False, True, True] if kind == "Pad" else [False, True, False, True]]


def test_large_real_values_are_no_masks():
    for make in (lambda g, x: g.Add(x, -1e4), lambda g, x: g.Mul(x, -1e4), lambda g, x: g.MatMul(x, np.eye(4) * -1e4)):
        g = Graph()
        assert not masked_values(g, make(g, g.input(4)), np.array([[1.0, -2, 3, 0]])).any()
    g = Graph()
    x = g.input(4)
    found = masked_values(g, g.Where(g.Less(x, 0.0), x, -1e9), np.array([[-3e4, 1, -5, -2e5]]))
    assert found.tolist() == [[False, True, False, False]]


def test_a_masked_value_need_only_stay_far_below_the_rest():
    theirs = np.array([[-3, -1e9, -1e9, -np.inf]])
    assert stays_masked(np.array([[-3, -24, -22, -500]]), theirs, theirs < -1e4).tolist() == [[0, 1, 0, 1]]


@pytest.mark.parametrize("low", [-1e4, -1e9])
def test_a_mask_hides_no_error(low):
    g = Graph()
    y = g.dense(g.input(3), 4, None, name="dense")
    model = g.model(g.Where(g.input(4, dtype=bool), y, low))
    x = [normal(40, 3), normal(40, 4, seed=1) > -0.5]
    assert verify_lowered(model, weights_as("fixed<3,1>"), x).first_mismatch == "dense"
    assert verify_lowered(model, weights_as("fixed<20,4>"), x)


def transformer(blocks=6):
    """Its norms and softmaxes are approximate, and each lies before a quantizer of the model's own."""
    g = Graph()
    x = g.quant(g.input(8, 12))
    for block in range(blocks):
        y = g.quant(g.LayerNormalization(x, 1 + g.noise(12), g.noise(12), name=f"norm{block}"))
        scores = g.quant(g.MatMul(g.quant(g.MatMul(y, g.weights(12, 12, bits=8))), g.Transpose(y, perm=[0, 2, 1])))
        y = g.quant(g.MatMul(g.quant(g.Softmax(scores), signed=False), y))
        x = g.quant(g.Add(x, g.MatMul(y, g.weights(12, 12, bits=8), name=f"dense{block}")))
    return g.model(g.MatMul(x, g.weights(12, 5, bits=8)))


def test_a_deep_quantized_transformer_passes_and_its_faults_are_named():
    (source, graph), x = lowered(transformer()), normal(12, 8, 12)
    result = verify(source, graph, x=x)
    spread = np.ptp(dict(Reference(source).stream([x[:, None]]))[source.outputs[0]])
    assert result.ok and result.max_error > 0.01 * spread, str(result)

    def with_one_wrong_weight(layer, _):
        if layer.name != "dense3":
            return None
        weights = layer.weights.copy()
        weights[0, 0, 0] += 1
        return replace(layer, weights=weights)

    result = verify(source, graph.rewrite(with_one_wrong_weight), x=x)
    assert result.first_mismatch == "dense3" and "fault of hls4ml_q" in result.cause and "bits" not in result.cause

    gain = next(node.inputs[1] for node in source.nodes if node.name == "norm2")
    other = replace(source, constants=source.constants | {gain: source.constants[gain] * np.float32(1.1)})
    result = verify(other, graph, x=x)
    assert not result and "norm2" in result.cause and "more bits" not in result.cause, str(result)


def test_a_coarse_layer_between_quantizers_is_named():
    result = verify_lowered(transformer(3), {"LayerName": {"dense1": {"Precision": {"weight": "fixed<4,1>"}}}})
    assert result.first_mismatch == "dense1" and "Give 'dense1' more bits" in result.cause


def test_more_bits_are_not_advised_for_a_softmax():
    g = Graph()
    result = verify_lowered(g.model(g.Softmax(g.quant(g.input(10), 8, 0.05))), tolerance=1e-9)
    assert not result and "No Precision changes that" in result.cause and "more bits" not in result.cause


def test_a_label_may_change_only_between_classes_that_score_alike():
    g = Graph()
    best = g.ArgMax(g.dense(g.input(12), 300, None, name="dense"), axis=1, keepdims=0)
    model, x = g.model(g.Gather(np.arange(300) + 1000, best)), normal(2000, 12)
    result = verify_lowered(model, weights_as("fixed<11,2,RND>"), x)
    assert result.ok and result.max_error >= 1
    assert verify_lowered(model, weights_as("fixed<4,2>"), x).first_mismatch == "dense"
