"""Decision forests against ONNX Runtime and ONNX's node tests, up to the layer graph."""

import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from checks import assert_exact, numpy_trace, verify_lowered
from forests import ORDERS, add_forest, forest_model, random_trees
from graphs import Graph, lowered
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from hls4ml_q import quantize
from hls4ml_q.errors import DataError, ModelError
from hls4ml_q.host.port import Interface
from hls4ml_q.ir.layers import Forest

FEATURES = 3
LABELLED = {"label": np.int64, "probabilities": np.float32}


def regressor(attributes, dtype=np.float32, **more):
    return forest_model(
        "TreeEnsembleRegressor", {"n_targets": 1, **attributes, **more}, FEATURES, {"y": np.float32}, dtype
    )


def near(rng, values, count=400):
    """Rows of these values, their neighbours, infinities and missing values."""
    around = [np.nextafter(values, values.dtype.type(side)) for side in (-np.inf, np.inf)]
    special = np.repeat(np.array([[np.nan], [np.nan], [np.inf], [-np.inf], [0]], values.dtype), values.shape[1], 1)
    pool = np.concatenate([values, *around, special])
    return np.take_along_axis(pool, rng.integers(len(pool), size=(count, values.shape[1])), 0)


def ours(model, x, hls_config=None):
    return numpy_trace(lowered(model, hls_config)[1])([x])[0]


def theirs(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {model.graph.input[0].name: x})


def forest_of(model, hls_config=None):
    return next(layer for layer in lowered(model, hls_config)[1].layers if isinstance(layer, Forest))


@pytest.mark.parametrize("seed", range(16))
def test_every_mode_is_exact_at_ties_and_missing_values(seed):
    rng, aggregate = np.random.default_rng(seed), ("SUM", "AVERAGE", "MIN", "MAX")[seed % 4]
    values = (rng.normal(size=(4, FEATURES)) * 10.0 ** rng.integers(-9, 9, FEATURES)).astype(np.float32)
    values[0] = [0, np.inf, -np.inf] if seed % 3 == 0 else values[0]
    trees = random_trees(rng, values, depth=4, targets=2, vectors=seed % 8 > 1)
    model = regressor(trees, n_targets=2, aggregate_function=aggregate, base_values=[0.5, -3.0])
    x = near(rng, values)
    np.testing.assert_allclose(ours(model, x)[0], theirs(model, x)[0], atol=1e-6)
    assert_exact(model, x=x)
    assert_exact(model)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_features_are_rounded_to_the_models_type_first(dtype):
    """As XGBoost and scikit-learn do: 0.3 is below the float32 of 0.3, but not once it is a float32 itself."""
    rng = np.random.default_rng(0)
    values = np.array([[0.1, 0.3, 0.7], [1, -2, 1e-3]])
    rounded = values.astype(np.float32)
    halfway = (rounded.astype(float) + np.nextafter(rounded, np.float32(9))) / 2
    model, x = regressor(random_trees(rng, rounded, 9), dtype), near(rng, np.vstack([values, rounded, halfway]))
    np.testing.assert_array_equal(ours(model, x)[0], theirs(model, x.astype(dtype))[0])
    assert_exact(model, x=x)


@pytest.mark.parametrize("input_type", ["fixed<6,3>", "uint3", "fixed<40,3>"])
def test_with_an_input_type_the_hardware_compares_exactly(input_type):
    rng = np.random.default_rng(1)
    values = np.vstack([rng.integers(-5, 9, (4, FEATURES)), rng.normal(size=(4, FEATURES))]).astype(np.float32)
    model, config = regressor(random_trees(rng, values, 12)), {"Model": {"InputType": input_type}}
    port = lowered(model, config)[1].inputs[0].port
    x = port.decode(port.encode(np.nan_to_num(near(rng, values)).clip(-9, 9)))
    assert not port.takes_ranks
    np.testing.assert_array_equal(ours(model, x, config)[0], theirs(model, x.astype(np.float32))[0])
    with pytest.raises(DataError, match="holds nan"):
        verify_lowered(model, config, x * np.nan)


@pytest.mark.parametrize(
    ("classes", "transform", "least", "vectors"),
    [
        (2, "NONE", 0, False),
        (2, "NONE", -1, False),
        (2, "LOGISTIC", -1, False),
        (3, "NONE", 0, True),
        (4, "SOFTMAX", -1, False),
    ],
)
def test_labels_and_probabilities(classes, transform, least, vectors):
    rng = np.random.default_rng(classes)
    values, targets = rng.normal(size=(9, FEATURES)).astype(np.float32), 1 if classes == 2 else classes
    trees = random_trees(rng, values, 8, 3, targets, ORDERS, vectors, lambda: rng.uniform(least, 1) / 8, "class")
    trees |= {"classlabels_int64s": [7, -2, 40, 3][:classes], "post_transform": transform}
    model, x = forest_model("TreeEnsembleClassifier", trees, FEATURES, LABELLED), near(rng, values)
    (labels, probabilities), (wanted_labels, wanted) = ours(model, x), theirs(model, x)
    assert len(set(labels)) > 1
    np.testing.assert_array_equal(labels, wanted_labels)
    np.testing.assert_allclose(probabilities, wanted, atol=2**-10)
    assert verify_lowered(model, x=x).ok


@pytest.mark.parametrize("count", [6, 20, 50])
def test_a_tie_of_votes_goes_to_the_first_class(count):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, FEATURES)).astype(np.float32)
    trees = random_trees(rng, values, count, modes=ORDERS, leaves=lambda: rng.integers(2) / count, prefix="class")
    model = forest_model("TreeEnsembleClassifier", trees | {"classlabels_int64s": [0, 1]}, FEATURES, LABELLED)
    votes = np.rint(theirs(model, values)[1][:, 1] * count)
    assert (votes == count / 2).any()
    np.testing.assert_array_equal(ours(model, values)[0], votes > count / 2)


def test_text_labels_and_a_zip_map(caplog):
    rng = np.random.default_rng(0)
    values, names = rng.normal(size=(9, FEATURES)).astype(np.float32), {"classlabels_strings": ["b", "a", "c"]}
    trees = random_trees(rng, values, 6, targets=3, leaves=rng.random, prefix="class")
    model = forest_model("TreeEnsembleClassifier", trees | names, FEATURES, {"label": object, "scores": np.float32})
    labels, scores = theirs(model, values)
    model.graph.node.append(onnx.helper.make_node("ZipMap", ["scores"], ["map"], domain="ai.onnx.ml", **names))
    model.graph.output[1].name = "map"
    numbers, probabilities = ours(model, values)
    assert ["bac"[int(number)] for number in numbers] == labels.tolist() and "labels of node" in caplog.text
    np.testing.assert_allclose(probabilities, scores, atol=1e-4)


def test_onnxs_node_tests():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in collect_testcases("TreeEnsemble") if "tree_ensemble" in case.name]
    assert len(cases) >= 2
    for case in cases:
        (x,), (y,) = (
            [v if isinstance(v, np.ndarray) else numpy_helper.to_array(v) for v in side] for side in case.data_sets[0]
        )
        np.testing.assert_allclose(ours(case.model, x)[0], y, atol=1e-4 * np.abs(y).max())


def test_ranks_pass_through_scalers_and_columns_to_several_forests():
    g = Graph()
    a, b, other = g.input(4), g.input(1), g.input(1)
    scaled = g.Mul(g.Sub(g.Gather(a, [3, 0, 0], axis=1), [0.5, -1.0, 2.0]), [3.0, -0.7, -2.0])
    features = g.Concat(scaled, b, g.quant(other, 4, 0.25), axis=1)
    values = g.rng.integers(-8, 8, (5, 5)) / 4
    model = g.model(add_forest(g, features, values=values, trees=20), add_forest(g, a, values=values[:, :4]))
    assert [layer.port.takes_ranks for layer in lowered(model)[1].inputs] == [True, True, False]
    x = [near(g.rng, g.rng.integers(-16, 16, (30, size)) / 8) for size in (4, 1)]
    assert_exact(model, x=[*x, g.rng.normal(size=(400, 1))])
    assert_exact(model)


def test_rows_of_one_frame_share_their_ranks():
    g = Graph()
    model = g.model(g.Reshape(add_forest(g, g.Reshape(g.input(2, 3), [2, 3]), targets=2), [1, 4]))
    assert lowered(model)[1].inputs[0].port.takes_ranks
    assert_exact(model)


def test_an_input_that_other_ops_read_keeps_its_values():
    g = Graph()
    x = g.input(3)
    assert not lowered(g.model(add_forest(g, x), g.Relu(x)))[1].inputs[0].port.takes_ranks


def test_features_beside_a_float_layer_keep_their_values():
    g = Graph()
    features = g.Concat(g.input(2), g.dense(g.input(2), 1, bits=None), axis=1)
    assert not lowered(g.model(add_forest(g, features)))[1].inputs[0].port.takes_ranks


def test_a_missing_value_takes_no_code_if_a_number_goes_its_way():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(9, FEATURES)).astype(np.float32)
    trees = random_trees(rng, values, 9, modes=["BRANCH_LEQ"])
    assert forest_of(regressor(trees)).missing_high.any()
    as_zero = regressor(trees, nodes_missing_value_tracks_true=[int(value >= 0) for value in trees["nodes_values"]])
    assert not forest_of(as_zero).missing_high.any()
    assert_exact(as_zero, x=near(rng, values))


def test_the_ranks_are_stored_with_the_ports():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(9, FEATURES)).astype(np.float32)
    port, x = lowered(regressor(random_trees(rng, values)))[1].inputs[0].port, near(rng, values)
    (stored,) = Interface.from_json(Interface((port,), ()).to_json()).inputs
    np.testing.assert_array_equal(stored.encode(x), port.encode(x))


def test_small_leaves_survive_offsets_outliers_and_larger_targets():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(50, FEATURES)).astype(np.float32)
    trees = random_trees(rng, values, 20, 5, 2, ORDERS, leaves=rng.normal)
    weights = np.array(trees["target_weights"]) * np.where(trees["target_ids"], 1e-4, 1)
    weights += 1000.0 * (np.array(trees["target_treeids"]) == 0)
    weights[np.flatnonzero(np.array(trees["target_treeids"]) == 2)[-1]] = 3000
    model, x = regressor(trees, n_targets=2, target_weights=weights.tolist()), rng.normal(size=(200, FEATURES))
    got, wanted = ours(model, x)[0], theirs(model, x.astype(np.float32))[0]
    assert (np.abs(got - wanted).max(axis=0) < [1e-2, 1e-6]).all()


def test_a_precision_sets_the_leaves():
    rng = np.random.default_rng(0)
    model = regressor(random_trees(rng, rng.normal(size=(9, FEATURES)), leaves=rng.random))
    forest = forest_of(model, {"LayerName": {"trees": {"Precision": {"weight": "ufixed<5,0,RND,SAT>"}}}})
    assert forest.leaf_type.width == 5 and "ufixed<5,0" in forest.approximation


def test_a_default_precision_neither_truncates_nor_wraps_the_leaves():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, FEATURES)).astype(np.float32)
    model = regressor(random_trees(rng, x, 100, leaves=lambda: 50 * rng.normal()))
    errors = ours(model, x, {"Model": {"Precision": "fixed<12,6>"}})[0] - theirs(model, x)[0]
    assert 2**-6 < np.abs(errors).max() < 2**-2


def test_quantize_leaves_a_forest_alone():
    x = np.random.default_rng(0).normal(size=(200, FEATURES))
    with pytest.raises(ModelError, match="'trees' is a decision forest"):
        quantize(regressor(random_trees(np.random.default_rng(0), x)), x)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("nodes_truenodeids", 0, "has a cycle"),
        ("nodes_truenodeids", 99, "has no node 99"),
        ("nodes_featureids", 7, "tests feature 7, but its input has 3"),
        ("nodes_modes", "BRANCH_ODD", "mode 'BRANCH_ODD'"),
        ("nodes_values", np.nan, "threshold is NaN"),
        ("target_weights", np.inf, "leaf holds NaN or infinity"),
        ("target_ids", 1, "not among its 1"),
    ],
)
def test_a_damaged_forest_is_refused(key, value, message):
    trees = random_trees(np.random.default_rng(1), np.ones((1, FEATURES)))
    assert trees["nodes_modes"][0] != "LEAF"
    trees[key][0] = value
    with pytest.raises(ModelError, match=message):
        lowered(regressor(trees))


def test_probit_is_refused():
    with pytest.raises(ModelError, match="post_transform must be NONE, LOGISTIC or SOFTMAX"):
        lowered(regressor(random_trees(np.random.default_rng(1), np.ones((1, FEATURES))), post_transform="PROBIT"))
