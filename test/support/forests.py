"""Random decision forests, as ONNX nodes."""

from collections import defaultdict

import numpy as np
from onnx import helper
from onnx_builder import Tensor

from hls4ml_q.frontend.reader import read_model
from hls4ml_q.reference import Reference

ORDERS = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT")
MODES = (*ORDERS, "BRANCH_EQ", "BRANCH_NEQ")


def random_trees(rng, values, trees=5, depth=3, targets=1, modes=MODES, vectors=False, leaves=None, prefix="target"):
    """The attributes of an ensemble. Each threshold is taken from its feature's column of `values`.

    A tree feeds one target, or with `vectors` all. Leaves are eighths, unless `leaves()` draws them.
    """
    lists = defaultdict(list)

    def append(start, **fields):
        for key, value in fields.items():
            lists[f"{start}_{key}"].append(value)

    for tree in range(trees):
        depths = [0]
        for node, level in enumerate(depths):
            is_leaf = level == depth or rng.random() < 0.15
            feature, first = int(rng.integers(values.shape[1])), 0 if is_leaf else len(depths)
            mode = "LEAF" if is_leaf else str(rng.choice(modes))
            # ONNX Runtime takes NaN for unequal to anything, whatever the node says.
            missing = int(mode == "BRANCH_NEQ" or rng.random() < 0.5)
            append("nodes", treeids=tree, nodeids=node, modes=mode, featureids=feature, truenodeids=first)
            append("nodes", values=float(rng.choice(values[:, feature])), falsenodeids=first + (not is_leaf))
            append("nodes", missing_value_tracks_true=missing)
            depths += [level + 1] * 2 * (not is_leaf)
            for target in (range(targets) if vectors else [tree % targets]) if is_leaf else ():
                weight = float(leaves() if leaves else rng.integers(-20, 20) / 8)
                append(prefix, treeids=tree, nodeids=node, ids=target, weights=weight)
    return dict(lists)


def forest_model(op, attributes, features, outputs, dtype=np.float32, rows=None):
    """A model of one node. `outputs` gives each one's type."""
    node = helper.make_node(op, ["x"], list(outputs), "trees", domain="ai.onnx.ml", **attributes)
    x, *results = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
        for name, kind, shape in [("x", dtype, [rows, features]), *((*each, None) for each in outputs.items())]
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("ai.onnx.ml", 5 if op == "TreeEnsemble" else 3)]
    return helper.make_model(helper.make_graph([node], "forest", [x], results), opset_imports=opsets, ir_version=10)


def add_forest(g, x, name=None, values=None, targets=1, aggregate="SUM", **shape):
    """A regressor on the rows of `x`, with thresholds that its sample meets."""
    name, values = name or f"forest_{len(g.nodes)}", x.sample if values is None else values
    attributes = random_trees(g.rng, values, targets=targets, **shape)
    attributes |= {"n_targets": targets, "aggregate_function": aggregate}
    attributes["base_values"] = (g.rng.integers(-8, 8, targets) / 4).tolist()
    op = "TreeEnsembleRegressor"
    g.nodes.append(helper.make_node(op, [x.name], [f"{name}_out"], name, domain="ai.onnx.ml", **attributes))
    source, _ = read_model(forest_model(op, attributes, x.shape[1], {"y": np.float32}, rows=1))
    return Tensor(f"{name}_out", dict(Reference(source).stream([x.sample[:, None]]))["y"][:, 0])
