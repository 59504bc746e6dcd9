"""Decision forests. `frontend/ensembles.py` has brought all of ONNX's forms to this one."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Subscripts
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine
from hls4ml_q.ir.trees import MAX_DEPTH, Trees, TreeSums

_NODE_LISTS = ("treeids", "nodeids", "modes", "featureids", "values_as_tensor", "truenodeids", "falsenodeids")
_TARGET_LISTS = ("treeids", "nodeids", "ids", "weights_as_tensor")
_ATTRIBUTES = (
    *(f"nodes_{key}" for key in (*_NODE_LISTS, "missing_value_tracks_true")),
    *(f"target_{key}" for key in _TARGET_LISTS),
    *("base_values_as_tensor", "n_targets", "aggregate_function"),
)
_MODES = ("LEAF", "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ")
_MOST_LEAF_VALUES = 1 << 26
_AGAIN = "Export the model again"


def _rows(context: NodeContext) -> Subscripts:
    return axis_rules.first_axis(context) if len(context.shape(0)) == 2 else Subscripts([[]], [[]])


@converts("TreeEnsembleRegressor", attributes=" ".join(_ATTRIBUTES), axes=_rows)
def _forest(context: NodeContext) -> Op:
    """See [decision forests](forests.md)."""
    build, x = context.build, context.tensor()
    if len(x.shape) not in (1, 2):
        raise Unsupported(f"its input has the shape {x.shape}. Reshape it to (rows, features)")
    x = build.reshape(x, (x.size // x.shape[-1], x.shape[-1]))
    aggregate = context.option("aggregate_function", "SUM", "AVERAGE", "MIN", "MAX")
    listed = _Listed(context, x.shape[1])
    count, targets = len(listed.roots), listed.targets
    base = np.broadcast_to(context.attribute("base_values_as_tensor", 0), targets).astype(float)
    if not np.isfinite(base).all():
        raise Unsupported("its base_values hold NaN or infinity. Check the training, and export again")

    def sums(roots: np.ndarray, leaves: np.ndarray, start: np.ndarray) -> Op:
        fields = listed.fields(roots, leaves)
        if Trees(**{key: value for key, value in fields.items() if key != "leaf_trees"}).depth > MAX_DEPTH:
            raise Unsupported(f"a tree has a cycle, or is deeper than {MAX_DEPTH} comparisons. Lower its max_depth")
        start = np.broadcast_to(start, (len(roots) * leaves.shape[1])).reshape(len(roots), -1)
        return build.make(
            TreeSums, [x], (x.shape[0], start.size), **fields, base=start, marks=np.full(x.shape[1], np.nan)
        )

    if aggregate == "SUM":
        return sums(*listed.grouped(), base)
    if aggregate == "AVERAGE":
        return build.elementwise(sums(*listed.grouped(), base * count), Affine(Fraction(1, count)))
    if not listed.given.all():
        raise Unsupported(
            f"with {aggregate}, every leaf must have a weight for every target. Use a node for each target"
        )
    each = build.reshape(sums(np.arange(count)[:, None], listed.leaves, np.zeros(1)), (x.shape[0], count, targets))
    best = build.reshape(build.helper("best").reduce(aggregate.lower(), each, [1]), (x.shape[0], targets))
    return build.elementwise(best, Palette.of(base).map(lambda value: Affine(1, value)))


class _Listed:
    """The node's lists, checked and linked. Every comparison becomes `feature >= threshold`."""

    def __init__(self, context: NodeContext, features: int) -> None:
        nodes, weights = _lists(context, "nodes", _NODE_LISTS), _lists(context, "target", _TARGET_LISTS)
        _, self._firsts, trees = np.unique(nodes["treeids"], return_index=True, return_inverse=True)
        self._span = int(nodes["nodeids"].max()) + 1
        self._keys = nodes["treeids"] * self._span + nodes["nodeids"]
        self._order = np.argsort(self._keys)
        if unknown := set(np.unique(nodes["modes"]).tolist()) - set(_MODES):
            raise Unsupported(f"a node has the mode {min(unknown)!r}. {_AGAIN}")
        is_leaf = nodes["modes"] == "LEAF"
        self._links = np.where(is_leaf, -is_leaf.cumsum(), (~is_leaf).cumsum() - 1)
        self.roots, self._leaf_trees = self._links[self._firsts], trees[is_leaf]

        self.targets = int(context.attribute("n_targets", 1))
        self.leaves, self.given = self._leaf_values(weights)
        nodes["missing"] = np.broadcast_to(context.attribute("nodes_missing_value_tracks_true", 0), is_leaf.shape) != 0
        inner = {key: column[~is_leaf] for key, column in nodes.items()}
        if ((inner["featureids"] < 0) | (inner["featureids"] >= features)).any():
            worst = max(inner["featureids"].tolist(), key=abs)
            raise Unsupported(f"it tests feature {worst}, but its input has {features}. Check the input's shape")
        if np.isnan(inner["values_as_tensor"]).any():
            raise Unsupported("a threshold is NaN. Check the training, and export again")
        true, false = (self._link(inner["treeids"], inner[key]) for key in ("truenodeids", "falsenodeids"))
        nodes = _comparisons(inner, true, false)
        # A table cannot be empty, so trees that are only leaves get a node that nothing leads to.
        self._nodes = nodes if len(true) else {key: np.zeros((1, *x.shape[1:]), x.dtype) for key, x in nodes.items()}

    def _link(self, trees: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        keys = trees * self._span + nodes
        places = self._order.take(np.searchsorted(self._keys, keys, sorter=self._order), mode="clip")
        if (lost := (self._keys[places] != keys) | (nodes < 0) | (nodes >= self._span)).any():
            raise Unsupported(f"its tree {trees[lost][0]} has no node {nodes[lost][0]}. {_AGAIN}")
        return self._links[places]

    def _leaf_values(self, weights: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """`[leaf, target]`, and which of those the node lists."""
        if not 0 < len(self._leaf_trees) * self.targets <= _MOST_LEAF_VALUES:
            raise Unsupported(f"it must have 1 to {_MOST_LEAF_VALUES:,} leaves x targets. Train fewer trees")
        if weights["ids"].min() < 0 or weights["ids"].max() >= self.targets:
            raise Unsupported(f"a leaf names a target or a class that is not among its {self.targets}. {_AGAIN}")
        if not np.isfinite(weights["weights_as_tensor"]).all():
            raise Unsupported("a leaf holds NaN or infinity. Check the training, and export again")
        links = self._link(weights["treeids"], weights["nodeids"])
        places = ~links[links < 0], weights["ids"][links < 0]  # no sample ends at an inner node
        leaves = np.zeros((len(self._leaf_trees), self.targets))
        given = np.zeros(leaves.shape, bool)
        np.add.at(leaves, places, weights["weights_as_tensor"][links < 0].astype(float))
        given[places] = True
        return leaves, given

    def grouped(self) -> tuple[np.ndarray, np.ndarray]:
        """The trees' numbers as `[group, tree]`, with -1 for none, and their leaves.

        Boosting gives each tree one target. Each target then has a group, and a leaf needs only one value.
        """
        feeds = np.zeros((len(self.roots), self.targets), bool)
        np.logical_or.at(feeds, self._leaf_trees, self.leaves != 0)
        if feeds.sum(axis=1).max() > 1:
            return np.arange(len(self.roots))[None], self.leaves
        groups = [np.flatnonzero(column) for column in feeds.T]
        longest = max(1, *map(len, groups))
        padded = [np.pad(group, (0, longest - len(group)), constant_values=-1) for group in groups]
        return np.array(padded), self.leaves.sum(axis=1, keepdims=True)

    def fields(self, numbers: np.ndarray, leaves: np.ndarray) -> dict[str, Any]:
        """Of a `TreeSums` with the trees of these numbers. A further leaf of zeros stands for no tree."""
        places = np.zeros(len(self.roots) + 1, int)
        places[numbers.ravel()] = np.arange(numbers.size)
        return {
            **self._nodes,
            "roots": np.where(numbers < 0, ~len(leaves), self.roots[numbers]),
            "leaves": np.pad(leaves, ((0, 1), (0, 0))),
            "leaf_trees": places[np.append(self._leaf_trees, -1)],
        }


def _lists(context: NodeContext, prefix: str, keys: tuple[str, ...]) -> dict[str, np.ndarray]:
    lists = {key: np.ravel(context.required(f"{prefix}_{key}")) for key in keys}
    if len({len(column) for column in lists.values()}) > 1:
        raise Unsupported(f"its attributes {prefix}_* differ in length. {_AGAIN}")
    return lists


def _comparisons(inner: dict[str, np.ndarray], true: np.ndarray, false: np.ndarray) -> dict[str, np.ndarray]:
    """A test for equality takes a second node, which only features that reach the value come to."""
    modes, values, missing_true = inner["modes"], inner["values_as_tensor"], inner["missing"]
    reaching, exceeding = _least_reaching(values), _least_exceeding(values)
    is_high = np.isin(modes, ("BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ"))  # where the test holds
    low, high, missing_high = np.where(is_high, false, true), np.where(is_high, true, false), missing_true == is_high
    thresholds = np.where(np.isin(modes, ("BRANCH_LEQ", "BRANCH_GT")), exceeding, reaching)

    twice = np.flatnonzero(np.isin(modes, ("BRANCH_EQ", "BRANCH_NEQ")))
    seconds = np.stack([high[twice], low[twice]], axis=1)
    high[twice] = len(modes) + np.arange(len(twice))
    return {
        "features": np.concatenate([inner["featureids"], inner["featureids"][twice]]),
        "thresholds": np.concatenate([thresholds, exceeding[twice]]),
        "children": np.concatenate([np.stack([low, high], axis=1), seconds]),
        "missing_high": np.concatenate([missing_high, ~missing_high[twice]]),
    }


def _least_reaching(values: np.ndarray) -> np.ndarray:
    """The least float64 that is no less than each value once it is rounded to the values' type, as a feature is."""
    if values.dtype == np.float64:
        return np.minimum(values, np.finfo(float).max)
    with np.errstate(over="ignore"):
        below = np.nextafter(values, values.dtype.type(-np.inf))
        beyond = 2.0 ** np.finfo(values.dtype).maxexp  # where infinity lies, for the sake of rounding
        middle = (below.astype(float).clip(-beyond, beyond) + values.astype(float).clip(-beyond, beyond)) / 2
        least = np.where(middle.astype(values.dtype) >= values, middle, np.nextafter(middle, np.inf))
    return np.where(values == -np.inf, -np.inf, least)


def _least_exceeding(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        above = np.nextafter(values, values.dtype.type(np.inf))
    return np.where(values == np.inf, np.inf, _least_reaching(above))
