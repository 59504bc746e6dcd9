"""ONNX's three tree ensembles, each as a TreeEnsembleRegressor with array attributes and the ops behind its scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from hls4ml_q.frontend.composites import Definition, as_numbers, defines, transformed
from hls4ml_q.ir.source import SourceNode

_REALS = ("nodes_values", "target_weights", "base_values")  # each may be a tensor, with the suffix _as_tensor
_WITHOUT_EFFECT = ("nodes_hitrates", "nodes_hitrates_as_tensor")
_LABELS = ("classlabels_int64s", "classlabels_strings")
# What TreeEnsemble's numbers stand for. A test for membership becomes a chain of tests for equality.
_MODES = ("BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_EQ")
_MEMBER = 6
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
# Above a half by more than the rounding of votes to float32, so that a tie goes to the first class, as in scikit-learn.
_MAJORITY = 0.5 + 2.0**-24


def with_threshold_types(nodes: Sequence[SourceNode], graph: onnx.GraphProto) -> list[SourceNode]:
    """Features are compared in the type of the thresholds, so a model of doubles needs those as doubles."""
    if all(port.type.tensor_type.elem_type != onnx.TensorProto.DOUBLE for port in graph.input):
        return list(nodes)

    def widened(node: SourceNode) -> SourceNode:
        if not (node.op.startswith("TreeEnsemble") and node.attributes.get("nodes_values")):
            return node
        others = {key: value for key, value in node.attributes.items() if key != "nodes_values"}
        return replace(node, attributes={**others, "nodes_values_as_tensor": np.array(node.attributes["nodes_values"])})

    return list(map(widened, nodes))


def _as_arrays(attributes: Mapping[str, Any]) -> dict[str, Any]:
    arrays = {}
    for key, value in attributes.items():
        if key in _WITHOUT_EFFECT or key == "post_transform" or (isinstance(value, list) and not value):
            continue
        if key in _REALS:
            arrays[f"{key}_as_tensor"] = np.array(value, np.float32)
        else:
            arrays[key] = np.array(value) if isinstance(value, list) else value
    return arrays


def _scores(own: Definition, attributes: Mapping[str, Any]) -> str:
    return own.add("TreeEnsembleRegressor", own.inputs[0], **attributes)


@defines("TreeEnsembleRegressor")
def _regressor(own: Definition) -> str:
    """See [decision forests](forests.md)."""
    return transformed(own, _scores(own, _as_arrays(own.node.attributes)))


@defines("TreeEnsembleClassifier")
def _classifier(own: Definition) -> list[str]:
    """See [decision forests](forests.md). Labels that are text become their numbers."""
    given = own.node.attributes
    labels = as_numbers(own.node, np.array(given.get(_LABELS[0]) or given[_LABELS[1]]))
    attributes = _as_arrays({key.replace("class_", "target_"): x for key, x in own.attributes(*_LABELS).items()})
    if len(labels) == 2 and len(np.unique(attributes["target_ids"])) == 1:
        return _two_classes(own, attributes, labels)
    scores = _scores(own, {**attributes, "n_targets": len(labels)})
    best, probabilities = own.add("ArgMax", scores, role="best", axis=1, keepdims=0), transformed(own, scores)
    if np.array_equal(labels, np.arange(len(labels))):
        return [best, probabilities]
    return [own.add("Gather", labels, best, role="label"), probabilities]


def _two_classes(own: Definition, attributes: dict[str, Any], labels: np.ndarray) -> list[str]:
    """The leaves hold one score, that of the second class: its probability if none is negative, or else a margin."""
    target, base = attributes["target_ids"][0], attributes.get("base_values_as_tensor", np.zeros(1, np.float32))
    base = base[[target if len(base) > 1 else 0]]
    one_target = {"n_targets": 1, "target_ids": attributes["target_ids"] - target, "base_values_as_tensor": base}
    score, transform = _scores(own, attributes | one_target), own.node.attributes.get("post_transform", "NONE")
    is_probability = transform == "NONE" and attributes["target_weights_as_tensor"].min() >= 0

    above = own.add("Greater", score, np.array(_MAJORITY if is_probability else 0, np.float32), role="second")
    column = own.add("Where", above, labels[1:], labels[:1], role="labels")
    label = own.add("Gather", column, np.array(0), role="label", axis=1)
    signs = np.array([[-1, 1]], np.float32)  # a product computes a sigmoid before it once, unlike a broadcast
    if not is_probability and transform != "LOGISTIC":
        return [label, transformed(own, own.add("Gemm", score, signs, role="both"))]
    return [label, own.add("Gemm", transformed(own, score), signs, np.array([1, 0], np.float32), role="both")]


@defines("TreeEnsemble")
def _ensemble(own: Definition) -> str:
    """See [decision forests](forests.md)."""
    given = own.node.attributes
    table = _NodeTable(given)
    for tree, root in enumerate(given["tree_roots"]):
        table.add_tree(tree, root)
    attributes = {key: np.array(column) for key, column in table.columns.items()}
    attributes["nodes_values_as_tensor"] = attributes["nodes_values_as_tensor"].astype(given["nodes_splits"].dtype)
    aggregate = _AGGREGATES[given.get("aggregate_function", 1)]
    scores = _scores(own, {**attributes, "n_targets": given["n_targets"], "aggregate_function": aggregate})
    return transformed(own, scores, _TRANSFORMS[given.get("post_transform", 0)])


class _NodeTable:
    """A TreeEnsemble's nodes and leaves in the older form, in which each tree lists its own."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.columns: dict[str, list[Any]] = defaultdict(list)
        self._given = {key: np.asarray(value).tolist() for key, value in given.items()}
        members = np.asarray(given.get("membership_values", []), float)
        sets = (part[~np.isnan(part)].tolist() for part in np.split(members, np.flatnonzero(np.isnan(members))))
        self._sets = dict(zip(np.flatnonzero(given["nodes_modes"] == _MEMBER).tolist(), sets))

    def add_tree(self, tree: int, root: int) -> None:
        numbers: dict[tuple[bool, int, int], int] = {}  # by whether it is a leaf, its place, and the member to test
        waiting = []

        def number(is_leaf: bool, place: int, member: int = 0) -> int:
            if (key := (bool(is_leaf), place, member)) not in numbers:
                numbers[key] = len(numbers)
                waiting.append(key)
            return numbers[key]

        number(False, root)
        given, missing = self._given, self._given.get("nodes_missing_value_tracks_true")
        for own, (is_leaf, place, member) in enumerate(waiting):
            if is_leaf:
                self._add_leaf(tree, own, place)
                continue
            mode = given["nodes_modes"][place]
            values = self._sets[place] if mode == _MEMBER else [given["nodes_splits"][place]]
            true = number(given["nodes_trueleafs"][place], given["nodes_truenodeids"][place])
            if member + 1 < len(values):
                false = number(False, place, member + 1)
            else:
                false = number(given["nodes_falseleafs"][place], given["nodes_falsenodeids"][place])
            test = _MODES[mode], given["nodes_featureids"][place], values[member], missing[place] if missing else 0
            self._add_node(tree, own, *test, true, false)

    def _add_node(self, *values: Any) -> None:
        keys = "treeids nodeids modes featureids values_as_tensor missing_value_tracks_true truenodeids falsenodeids"
        for key, value in zip(keys.split(), values):
            self.columns[f"nodes_{key}"].append(value)

    def _add_leaf(self, tree: int, own: int, place: int) -> None:
        self._add_node(tree, own, "LEAF", 0, 0.0, 0, 0, 0)
        values = tree, own, self._given["leaf_targetids"][place], self._given["leaf_weights"][place]
        for key, value in zip(("treeids", "nodeids", "ids", "weights_as_tensor"), values):
            self.columns[f"target_{key}"].append(value)
