"""A retrained model's values in the layers of the first, held to the retrained source graph."""

import numpy as np
import pytest
from graphs import Graph, lowered, random_model
from loaded import binary_mlp, cnn, retrained

from hls4ml_q.api.verification import verify
from hls4ml_q.errors import ModelError
from hls4ml_q.lowering import reloading
from hls4ml_q.lowering.reloading import with_values_of

SEEDS = 60
RELOADABLE = {"Model": {"ReloadableWeights": True}}


def reloaded(first, second, config=RELOADABLE, x=None):
    built = lowered(first, config)[1]
    source, new = lowered(second, config, built)
    graph = with_values_of(built, new)
    assert [layer.type for layer in graph.layers] == [layer.type for layer in built.layers]
    return verify(source, graph, None, x, None)


@pytest.mark.parametrize("model", [cnn, binary_mlp])
@pytest.mark.parametrize("seed", range(5))
def test_a_retrained_model_is_exact_in_the_first_ones_layers(model, seed):
    result = reloaded(model(), retrained(model(), seed))
    assert result.ok and result.exact, str(result)


def test_random_networks_are_right_or_refused_and_mostly_fit():
    fitted = 0
    for seed in range(SEEDS):
        first = random_model(seed, steps=3)
        try:
            assert not (result := reloaded(first, first)).first_mismatch, (seed, str(result))
            result = reloaded(first, retrained(first))
        except ModelError as refusal:
            assert "do not fit the design: layer" in str(refusal) or "the limit is 126" in str(refusal)
        else:
            assert not result.first_mismatch, (seed, str(result))
            fitted += 1
    assert fitted >= 0.85 * SEEDS


def test_narrower_weights_fit():
    assert reloaded(cnn(bits=6), cnn(bits=3)).exact


@pytest.mark.parametrize(
    ("second", "config", "cause"),
    [
        (cnn(bits=7), RELOADABLE, "'first' has weights of 7 bits, and 4 were built"),
        (cnn(channels=3), RELOADABLE, "'first' was built as a matvec layer of the shape"),
        (retrained(cnn()), {"LayerName": {"last": {"ReloadableWeights": True}}}, "is not reloadable"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_by_layer_and_cause(second, config, cause):
    with pytest.raises(ModelError, match=cause):
        reloaded(cnn(), second, config)


def test_a_scale_has_room_to_grow_but_not_without_end():
    def scaled(gain):
        g = Graph()
        return g.model(g.quant(g.Mul(g.dense(g.quant(g.input(8), 4), 3), gain), 8, 0.37, name="q"))

    assert reloaded(scaled(1.0), scaled(-40.0)).exact and reloaded(scaled(1.0), scaled(1e-4)).exact
    with pytest.raises(ModelError, match="'q' has scales beyond the range that was built"):
        reloaded(scaled(1.0), scaled(1e4))


def test_only_the_layer_that_is_named_and_its_requantizer_become_loadable():
    graph = lowered(cnn(), {"LayerName": {"depthwise": {"ReloadableWeights": True}}})[1]
    depthwise, requantizer = (layer for layer in graph.layers if layer.declared)
    assert depthwise.name == "depthwise" and requantizer.inputs == (depthwise,)
    assert depthwise.type == depthwise.inputs[0].type * depthwise.declared["weights"] * 4
    assert np.ptp(depthwise.weights) < 16


@pytest.mark.parametrize("head", ["Softmax", "ArgMax", "Relu"])
def test_the_usual_heads_take_scales_that_are_no_longer_powers_of_two(head):
    g = Graph()
    y = g.Gemm(g.quant(g.input(8), 4, 0.25), g.quant(g.noise(8, 5), 4, 0.125), np.arange(5) / 8)
    first = g.model(g.node(head, y, **({"axis": 1} if head != "Relu" else {})))
    assert reloaded(first, retrained(first)).ok


def test_joined_tensors_may_part_in_scale_before_a_quantizer():
    def model(*scales):
        g = Graph()
        x = g.quant(g.input(4), 5)
        joined = g.Concat(*(g.quant(g.Relu(g.dense(x, 2)), 4, scale, signed=False) for scale in scales), axis=1)
        return g.model(g.dense(g.quant(joined, 4, 0.25, signed=False), 2))

    assert reloaded(model(0.25, 0.25), model(0.25, 0.5)).ok


def test_a_reload_chooses_no_form(monkeypatch):
    built = lowered(cnn(), RELOADABLE)[1]
    monkeypatch.setattr(reloading, "choose_form", None)
    assert with_values_of(built, lowered(retrained(cnn()), RELOADABLE, built)[1])


def trained(g, *shape):
    """Float weights whose size differs from one training to the next."""
    return (g.rng.normal(size=shape) * np.exp(g.rng.uniform(-1.5, 0.5))).astype(np.float32)


def linear(g, x, inputs, outputs):
    return g.Add(g.MatMul(x, trained(g, inputs, outputs)), trained(g, outputs))


def float_mlp(g):
    return linear(g, g.Relu(linear(g, g.Gelu(linear(g, g.input(6), 6, 5)), 5, 5)), 5, 3)


def float_resnet(g):
    x = g.Relu(g.batch_norm(g.Conv(g.input(2, 4, 4), trained(g, 3, 2, 3, 3), pads=[1] * 4)))
    x = g.Relu(g.Add(x, g.batch_norm(g.Conv(x, trained(g, 3, 3, 3, 3), pads=[1] * 4))))
    return linear(g, g.Flatten(g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])), 12, 2)


def float_attention(g):
    x = g.LayerNormalization(linear(g, g.input(3, 4), 4, 4), 1 + trained(g, 4) / 4, trained(g, 4))
    queries, keys, values = (linear(g, x, 4, 4) for _ in range(3))
    return g.MatMul(g.Softmax(g.MatMul(queries, g.Transpose(keys, perm=[0, 2, 1])), axis=-1), values)


@pytest.mark.parametrize("build", [float_mlp, float_resnet, float_attention])
@pytest.mark.parametrize("seed", range(3))
def test_a_float_model_takes_a_retraining(build, seed):
    first, second = (g.model(build(g)) for g in (Graph(seed, opset=20), Graph(seed + 10, opset=20)))
    shape = [size.dim_value for size in first.graph.input[0].type.tensor_type.shape.dim[1:]]
    result = reloaded(first, second, x=np.random.default_rng(0).normal(size=(20, *shape)))
    assert result.ok, str(result)
