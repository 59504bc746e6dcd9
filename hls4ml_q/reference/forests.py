"""Decision forests, in the one form that the reader leaves of them."""

from __future__ import annotations

import numpy as np

from hls4ml_q.reference.call import Array, Call, op

_TESTS = {
    "BRANCH_LEQ": np.less_equal,
    "BRANCH_LT": np.less,
    "BRANCH_GTE": np.greater_equal,
    "BRANCH_GT": np.greater,
    "BRANCH_EQ": np.equal,
    "BRANCH_NEQ": np.not_equal,
}
_AGGREGATES = {"SUM": np.sum, "AVERAGE": np.mean, "MIN": np.min, "MAX": np.max}


@op("TreeEnsembleRegressor")
def _forest(call: Call, x: Array) -> Array:
    thresholds, trees, numbers = (call.get(f"nodes_{key}") for key in ("values_as_tensor", "treeids", "nodeids"))
    x = np.atleast_2d(x).astype(thresholds.dtype)
    span = numbers.max() + 1
    keys = trees * span + numbers
    order = np.argsort(keys)

    def place(tree: Array, number: Array) -> Array:
        return order[np.searchsorted(keys, tree * span + number, sorter=order)]

    weights = np.zeros((len(keys), call.get("n_targets", 1)), call.dtype)
    leaves = place(call.get("target_treeids"), call.get("target_nodeids"))
    np.add.at(weights, (leaves, call.get("target_ids")), call.get("target_weights_as_tensor"))

    modes, missing = call.get("nodes_modes"), call.get("nodes_missing_value_tracks_true", np.zeros(len(keys)))
    nodes = np.tile(np.unique(trees, return_index=True)[1], (len(x), 1))
    for _ in keys:  # no way is longer
        if not (inner := modes[nodes] != "LEAF").any():
            break
        at = nodes[inner]
        values, own_modes = x[np.nonzero(inner)[0], call.get("nodes_featureids")[at]], modes[at]
        holds = np.any([(own_modes == mode) & test(values, thresholds[at]) for mode, test in _TESTS.items()], axis=0)
        holds = np.where(np.isnan(values), missing[at] != 0, holds)
        nodes[inner] = place(
            trees[at], np.where(holds, *(call.get(f"nodes_{s}nodeids")[at] for s in ("true", "false")))
        )
    aggregate = _AGGREGATES[call.get("aggregate_function", "SUM")]
    return aggregate(weights[nodes], axis=1) + call.get("base_values_as_tensor", 0)  # type: ignore[operator]
