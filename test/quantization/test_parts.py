"""The steps of a search, each against a plainer way to do it."""

import numpy as np
import onnx
import pytest
from checks import verify_lowered
from graphs import Graph

from hls4ml_q import DataError
from hls4ml_q.config.schema import parse_hls_config
from hls4ml_q.config.settings import Settings
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.quantization.allocation import Allocator
from hls4ml_q.quantization.designs import Choice, Plan, Quantized
from hls4ml_q.quantization.equalization import equalize
from hls4ml_q.quantization.export import as_onnx
from hls4ml_q.quantization.judging import Judge, Results, limit_needed
from hls4ml_q.quantization.labels import checked_labels
from hls4ml_q.quantization.network import Network
from hls4ml_q.quantization.rounding import Inputs, Scales, weight_grid
from hls4ml_q.quantization.sensitivity import options_of
from hls4ml_q.reference import Reference

RANDOM = np.random.default_rng(0)


def residual(g):
    x = g.Relu(g.batch_norm(g.conv(g.input(2, 6, 6), 4, (3, 3), None, pads=[1] * 4)))
    branch = g.conv(g.Relu(g.conv(x, 4, (3, 3), None, pads=[1] * 4, group=4)), 4, (1, 1), None)
    x = g.MaxPool(g.Relu(g.conv(g.Relu(g.Add(x, branch)), 6, (2, 2), None, group=2)), kernel_shape=[2, 2])
    return g.Relu(g.Add(g.MatMul(g.Flatten(x), g.weights(96, 3, bits=None)), g.noise(3)))


def attention(g):
    x = g.input(4, 6)
    q, k = (g.MatMul(x, g.weights(6, 6, bits=None)) for _ in range(2))
    mixed = g.MatMul(g.Softmax(g.MatMul(g.Mul(q, 0.4), g.Transpose(k, perm=[0, 2, 1]))), x)
    return g.ReduceMean(g.LayerNormalization(g.Add(x, mixed), g.noise(6)), [1])


def recurrent(g):
    weights = [g.weights(1, 9, size, bits=None) for size in (2, 3)]
    return g.dense(g.Flatten(g.GRU(g.input(4, 2), *weights, layout=1, hidden_size=3)), 2, None)


def upsampling(g):
    return g.ConvTranspose(
        g.Tanh(g.Add(g.input(2, 5), 30.0 * g.noise(2, 1))), g.weights(2, 3, 2, bits=None), strides=[2]
    )


def prepared(build, config=None):
    g = Graph()
    model = g.model(build(g))
    source = read_model(model)[0]
    inputs = {port.tensor: RANDOM.normal(size=(200, *port.shape)).astype(np.float32) for port in source.inputs}
    return model, Network(source, Settings(parse_hls_config(config or {}, "HLSConfig"), source), inputs), inputs


def outputs(source, inputs):
    return dict(Reference(source).stream(list(inputs.values())))[source.outputs[0]]


@pytest.mark.parametrize("scales", Scales)
@pytest.mark.parametrize("build", [residual, attention, recurrent, upsampling])
def test_a_wide_design_is_the_float_model(build, scales):
    model, network, inputs = prepared(build)
    equalize(network, inputs)
    wanted = outputs(network.source, inputs)
    np.testing.assert_allclose(network.run(inputs, lambda *_: None)[0], wanted, atol=1e-4)
    result = as_onnx(Quantized(network, Plan.uniform(network, scales, Choice(12), 12), inputs).graph, model)
    onnx.checker.check_model(result)
    np.testing.assert_allclose(outputs(read_model(result)[0], inputs), wanted, atol=0.02 * np.abs(wanted).max())
    verified = verify_lowered(result, x=inputs["x0"][:20, 0])
    assert verified.ok and (verified.exact or build in (attention, recurrent)), str(verified)


def test_expected_distortions_add_up_to_the_real_one():
    _, network, inputs = prepared(residual)
    plan = Plan.uniform(network, Scales.ANY, Choice(5), 6)
    options = options_of(network, Scales.ANY, inputs)
    expected = sum(o.distortion for name, own in options.items() for o in own if o.choice == plan.choices[name])
    assert 1 / 3 < Quantized(network, plan, inputs).distortion / expected < 3


def test_what_is_quantized_or_set_is_left_alone():
    def build(g):
        x = g.Relu(g.dense(g.quant(g.input(4), 5), 4, 3, name="trained"), name="set")
        return g.dense(g.Relu(g.dense(x, 4, None, name="told"), name="free"), 2, None, name="last")

    config = {"LayerName": {"set": {"Precision": "fixed<9,3>"}, "told": {"Precision": {"weight": "fixed<6,1>"}}}}
    network = prepared(build, config)[1]
    assert (list(network.matrices), network.activations) == (["last"], ["free_quant"])


@pytest.mark.parametrize("pruned", [0, 0.5])
def test_compensated_rounding_beats_the_nearest(pruned):
    x, weights = RANDOM.normal(size=(1, 2000, 8)) @ RANDOM.normal(size=(8, 24)), RANDOM.normal(size=(1, 16, 24))
    inputs = Inputs(x)
    grid = weight_grid(weights, inputs.importance, 3, Scales.ANY)
    ours = inputs.rounded(weights, grid, pruned)
    plain = grid.nearest(weights * (np.abs(weights) >= np.quantile(np.abs(weights), pruned)))
    errors = [np.mean((x[0] @ (each - weights)[0].T) ** 2) for each in (ours, plain)]
    assert errors[0] < 0.5 * errors[1] and np.mean(ours == 0) > 0.8 * pruned
    np.testing.assert_array_equal(grid.nearest(ours), ours)


def judge_of(floats, labels=None, task=None, metric=None, scores=None, ending=None, **keywords):
    results = Results(floats, floats[0] if scores is None else scores)
    masked = Results([y <= -1e9 for y in floats], results.scores <= -1e9)
    ending = ending and SourceNode(ending, ending, (), (), {"axis": 1})
    return Judge(results, masked, labels, np.arange(len(floats[0])), ending, task, metric, **keywords)


def judged(floats, ours, labels=None, task=None, metric=None):
    judge = judge_of([floats], labels, task, metric)
    return judge.name, judge([ours])


def test_each_kind_of_loss():
    scores = RANDOM.normal(size=(1000, 4))
    ours, labels = np.concatenate([-scores[:30], scores[30:]]), scores.argmax(1)
    for given, task, name in (
        (labels, None, "accuracy"),
        (np.eye(4)[labels], None, "accuracy"),
        (None, "classification", "agreement"),
    ):
        found, verdict = judged(scores, ours, given, task)
        assert (found, verdict.loss) == (name, pytest.approx(0.03))
        assert verdict.margin == pytest.approx(1.28 * np.sqrt(0.03 * 0.97 / 1000), rel=0.05)
    for targets in (None, scores):
        found, verdict = judged(scores, 1.02 * scores, targets)
        assert (found, verdict.loss) == ("relative error", pytest.approx(0.02, rel=0.01))

    def efficiency(labels, outputs):
        return np.mean(outputs[labels == 0].argmax(1) == 0)

    found, verdict = judged(scores, ours, labels, metric=efficiency)
    assert (found, verdict.loss) == ("efficiency", pytest.approx(np.mean(np.flatnonzero(labels == 0) < 30)))
    assert 0.005 < verdict.margin < 0.03


def test_scores_that_decide_alone_are_held_to_their_threshold():
    chances = RANDOM.uniform(size=(1000, 3))
    ours = np.concatenate([1 - chances[:30], chances[30:]])
    for count in (1, 3):
        _, verdict = judged(chances[:, :count], ours[:, :count], (chances[:, :count] > 0.5).astype(int))
        assert (verdict.score, verdict.loss) == pytest.approx((0.97, 0.03))


def test_another_head_must_stay_near_the_float_model():
    scores, boxes = RANDOM.normal(size=(2, 1000, 4))
    judge = judge_of([scores, boxes], scores.argmax(1), others=[1])
    assert judge([scores, 1.5 * boxes]).loss == pytest.approx(0.5, rel=0.01)


def test_a_metric_of_few_decisions_has_a_margin_and_must_give_a_number():
    scores = np.eye(8)
    _, verdict = judged(scores, scores, np.arange(8), metric=lambda labels, y: np.mean(y.argmax(1) == labels))
    assert verdict.loss == 0 and verdict.margin > 0.1
    with pytest.raises(DataError, match="one number"):
        judged(scores, scores, np.arange(8), metric=lambda labels, y: y.argmax(1) == labels)


def test_labels_that_the_float_model_misses_are_warned_of(caplog):
    scores = RANDOM.normal(size=(100, 4))
    judged(scores, scores, scores.argmin(1))
    assert "most common label" in caplog.text


def rare_class(positives):
    """Logits of two classes, of which the second wins so many times."""
    lead = np.random.default_rng(positives).normal(size=4000)
    lead -= np.sort(lead)[-positives - 1] + 1e-6 if positives else 1.1 * lead.max()
    return np.stack([-lead, lead], axis=1) / 2


ENDINGS = {
    None: lambda z: z,
    "Softmax": lambda z: np.exp(z) / np.exp(z).sum(1, keepdims=True),
    "Sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "ArgMax": lambda z: np.array([70, 30])[z.argmax(1)],
}


@pytest.mark.parametrize("positives", [0, 3, 30])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_rare_class_is_guarded(ending, positives):
    z, finish = rare_class(positives)[:, 1:] if ending == "Sigmoid" else rare_class(positives), ENDINGS[ending]
    judge = judge_of([finish(z)], task="classification", scores=z, ending=ending)
    ceiling = np.quantile(z[:, -1], 0.97)
    clipped, near = z.clip(None, [np.inf, ceiling][-z.shape[1] :]), z + 0.005 * RANDOM.normal(size=z.shape)
    clipped[:, 0] = clipped[:, 0] if ending == "Sigmoid" else -clipped[:, 1]
    verdict = judge([finish(clipped)], clipped)
    assert verdict.loss + verdict.margin < 0.01 < limit_needed(verdict.as_figures())
    assert verdict.worst == ("class 30" if ending == "ArgMax" and positives else "class 1")
    assert limit_needed(judge([finish(near)], near).as_figures()) < 0.01


def test_fewer_false_alarms_do_not_make_up_for_lost_hits():
    z = rare_class(400)
    labels = z.argmax(1) * (np.arange(len(z)) % 2)
    _, verdict = judged(z, np.where(z[:, 1:] > 0, -z, z), labels)
    assert abs(verdict.loss) < 0.01 and verdict.worst == "class 1" and verdict.worst_loss > 0.9


def test_the_scores_of_a_common_class_may_move_while_its_decisions_hold():
    scores = RANDOM.normal(size=(3000, 3))
    assert limit_needed(judged(scores, 3 * scores, scores.argmax(1))[1].as_figures()) < 0.001


@pytest.mark.parametrize("with_targets", [False, True])
def test_no_offset_neighbour_or_mask_hides_an_error(with_targets):
    y = RANDOM.normal(size=(2000, 100)) * [0.01, *[500] * 99] + 1013
    ours = y + RANDOM.normal(size=y.shape) * [0.001, *[0] * 99]
    y[::3, 1:], ours[::3, 1:] = -1e9, -2e4
    _, verdict = judged(y, ours, y if with_targets else None)
    assert (verdict.loss, verdict.worst_loss) == pytest.approx((0.01, 0.1), rel=0.1) and verdict.worst == "channel 0"


@pytest.mark.filterwarnings("error")
def test_minus_infinity_where_nothing_is_masked_is_a_large_but_finite_loss():
    y = np.where(RANDOM.random((100, 3)) < 0.3, -np.inf, RANDOM.normal(size=(100, 3)))
    assert judged(y, y)[1].loss == 0 and 1e9 < judged(y, y[::-1])[1].loss < np.inf


def test_text_labels_are_numbered(caplog, tmp_path):
    scores = RANDOM.normal(size=(300, 3))
    for names, listed in ((["ant", "bee", "cat"], []), (["cat", "ant", "bee"], ["cat", "ant", "bee"])):
        assert judge_of([scores], np.array(names)[scores.argmax(1)], class_names=listed).before == 1
    assert not caplog.text
    labels = np.array(["cat", "ant", "bee"])[scores.argmax(1)]
    assert judge_of([scores], labels).before == 1 and "'ant' is 1, 'bee' is 2, 'cat' is 0" in caplog.text
    with pytest.raises(DataError, match="no class 'ant'"):
        judge_of([scores], labels, class_names=["cat", "ants", "bee"])

    np.save(tmp_path / "y.npy", labels)
    (tmp_path / "y.csv").write_text("\n".join(["animal", *labels]))
    (tmp_path / "y.txt").write_text("\n".join(labels))
    for given in (labels.tolist(), labels.astype(object), labels.astype(bytes), *tmp_path.iterdir()):
        assert checked_labels(given, 300, (3,)).tolist() == labels.tolist()


MASKS = {
    "Where": lambda g, z, x: g.Where(g.Greater(x, -0.5), z, -1e9),
    "constant": lambda g, z, x: g.Add(z, [0, -1e4, 0, 0]),
    "product": lambda g, z, x: g.Add(z, g.Mul(g.Cast(g.Less(x, -0.5), to=1), -1e9)),
}


@pytest.mark.parametrize("softmax", [False, True])
@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_takes_no_part_in_a_quantizers_range(kind, softmax):
    def build(g):
        z = MASKS[kind](g, g.dense(g.input(3), 4, None), g.Add(g.input(4), [9.0, 0, 0, 0]))
        return g.Softmax(z) if softmax else z

    _, network, inputs = prepared(build)
    inputs["x1"] = np.sign(inputs["x1"]) * 3  # far from the comparison
    quantized = Quantized(network, Plan.uniform(network, Scales.SHIFTS, Choice(10), 10), inputs)
    np.testing.assert_allclose(outputs(quantized.graph, inputs), outputs(network.source, inputs), atol=0.03, rtol=1e-5)
    assert 1e-9 < quantized.distortion < 1e-3


def spelled_block(g):
    """As BERT's exports have it, with two huge channels behind the norm."""
    gain, x = np.array([40.0, 25, *[1] * 14]), g.input(4, 16)
    centred = g.Sub(x, g.ReduceMean(x, [-1]))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [-1]), 1e-12))
    x = g.Add(g.Mul(g.Div(centred, deviation), gain), g.noise(16), name="norm")
    y = g.MatMul(x, g.rng.normal(size=(16, 24)) / 4 / gain[:, None], name="up")
    y = g.Mul(g.Mul(y, g.Add(g.Erf(g.Div(y, 2**0.5)), 1.0), name="gelu"), 0.5)
    return g.Add(x, g.MatMul(y, g.weights(24, 16, bits=None), name="down"))


def test_a_spelled_norm_or_gate_has_no_quantizer_inside_and_outliers_move_into_the_weights():
    model, network, inputs = prepared(spelled_block)
    assert sorted(network.activations) == ["down_quant", "gelu_quant", "norm_quant", "up_quant", "x0_quant"]
    plan, wanted = Plan.uniform(network, Scales.ANY, Choice(8), 8), outputs(network.source, inputs)
    before = Quantized(network, plan, inputs).distortion
    equalize(network, inputs)
    np.testing.assert_allclose(network.run(inputs, lambda *_: None)[0], wanted, atol=1e-3)
    quantized = Quantized(network, plan, inputs)
    assert quantized.distortion < before / 20
    assert verify_lowered(as_onnx(quantized.graph, model), x=inputs["x0"][:20, 0])


def test_a_tensor_with_rare_outliers_gets_the_bits():
    def build(g):
        return g.dense(g.Tanh(g.Add(g.input(8, name="calm"), g.input(8, name="wild"))), 3, None)

    _, network, inputs = prepared(build)
    inputs["wild"][::20, 0, 0] = 300
    options, plain = options_of(network, Scales.SHIFTS, inputs), Plan.uniform(network, Scales.SHIFTS, Choice(8), 8)
    plan = Allocator(network, options, [(plain, dict.fromkeys(options, 1.0))]).plan(Scales.SHIFTS, 2e-3)
    assert plan.choices["wild_quant"].bits >= plan.choices["calm_quant"].bits + 4
    assert Quantized(network, plan, inputs).distortion < 5e-3
