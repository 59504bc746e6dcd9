"""Ops that are defined as a few standard ones: ONNX Runtime's integer ops, and scikit-learn's."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import TensorProto

from hls4ml_q.errors import ModelError
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.source import SourceNode

log = logging.getLogger(__name__)

_DOMAINS = ("", "com.microsoft", "ai.onnx.ml")


class Definition:
    """Collects the nodes that stand for one. That without a role takes its name."""

    def __init__(self, node: SourceNode, constants: dict[str, np.ndarray], names: Names) -> None:
        self.node, self.constants, self._names = node, constants, names
        self.inputs = [*node.inputs, *[""] * 9]
        self.nodes: list[SourceNode] = []

    def add(self, op: str, *inputs: str | np.ndarray, role: str = "", **attributes: Any) -> str:
        name = self._names.unique(f"{self.node.name}_{role}") if role else self.node.name
        tensors = [x if isinstance(x, str) else f"{name}:{place}" for place, x in enumerate(inputs)]
        self.constants |= {tensor: x for tensor, x in zip(tensors, inputs) if not isinstance(x, str)}
        own = SourceNode(
            name, op, (*tensors,), (f"{name}:result",), attributes, "", "" if role else self.node.onnx_name
        )
        self.nodes.append(own)
        return own.outputs[0]

    def numbers(self, attribute: str, default: Any = None) -> np.ndarray:
        return np.array(self.node.attributes.get(attribute, default), np.float32)

    def attributes(self, *dropped: str) -> dict[str, Any]:
        return {key: value for key, value in self.node.attributes.items() if key not in dropped}

    def real(self, first: int, role: str, axis: int = 1) -> str:
        """Of the codes, scale and zero point that are the inputs from `first` on."""
        return self.add("DequantizeLinear", *self.inputs[first : first + 3], role=role, axis=axis)

    def codes(self, y: str, scale: int) -> str:
        if not self.inputs[scale + 1]:
            raise ValueError("its result has no zero point, which would tell its type")
        return self.add("QuantizeLinear", y, *self.inputs[scale : scale + 2], role="result")

    def bias(self, position: int, *scales: int) -> str:
        """An integer bias counts in steps of the product of two scales."""
        if not self.inputs[position]:
            return ""
        step = self.add("Mul", *(self.inputs[scale] for scale in scales), role="step")
        return self.add("Mul", self.inputs[position], step, role="bias")


Define = Callable[[Definition], str | Sequence[str]]


@dataclass(frozen=True)
class Composite:
    define: Define
    notes: str


COMPOSITES: dict[str, Composite] = {}


def defines(*op_types: str) -> Callable[[Define], Define]:
    def register(define: Define) -> Define:
        COMPOSITES.update(dict.fromkeys(op_types, Composite(define, define.__doc__ or "")))
        return define

    return register


def spelled_out(nodes: Sequence[SourceNode], constants: dict[str, np.ndarray], names: Names) -> list[SourceNode]:
    """The nodes, with each composite one replaced by its definition, whose constants go into `constants`."""
    result: list[SourceNode] = []
    for node in nodes:
        if node.op not in COMPOSITES or node.domain not in _DOMAINS:
            result.append(node)
            continue
        if node.op == "Normalizer" and node.attributes.get("norm") == "L1" and _is_softmax(node.inputs[0], result):
            result.append(replace(node, op="Identity", domain="", attributes={}))
            continue
        try:
            outputs = COMPOSITES[node.op].define(definition := Definition(node, constants, names))
        except (ValueError, KeyError, IndexError, TypeError) as problem:
            raise ModelError(f"node {node.name!r} ({node.op}) cannot be built: {problem}. Export it again.") from None
        given = zip([outputs] if isinstance(outputs, str) else outputs, node.outputs)
        renamed = {own: tensor for own, tensor in given if tensor}
        for own in definition.nodes:
            inputs, made = (tuple(renamed.get(tensor, tensor) for tensor in side) for side in (own.inputs, own.outputs))
            result.append(replace(own, inputs=inputs, outputs=made))
    return result


def _is_softmax(tensor: str, nodes: Sequence[SourceNode]) -> bool:
    return any(node.op == "Softmax" and tensor in node.outputs for node in nodes)


@defines("QLinearConv")
def _conv(own: Definition) -> str:
    """Exactly, with scales per tensor or channel."""
    operands = own.real(0, "input"), own.real(3, "weights", 0), own.bias(8, 1, 4)
    return own.codes(own.add("Conv", *operands, **own.attributes()), 6)


@defines("QLinearMatMul", "QGemm")
def _product(own: Definition) -> str:
    """Exactly, with scales per tensor, row or column."""
    attributes = own.attributes()
    a, b = (
        own.real(0, "a", -1 if attributes.get("transA") else -2),
        own.real(3, "b", -2 if attributes.get("transB") else -1),
    )
    if own.node.op == "QLinearMatMul":
        return own.codes(own.add("MatMul", a, b), 6)
    y = own.add("Gemm", a, b, own.bias(6, 1, 4), **attributes, beta=attributes.get("alpha", 1.0))
    return own.codes(y, 7) if own.inputs[7] else y


@defines("ConvInteger", "MatMulInteger")
def _integer_product(own: Definition) -> str:
    """Exactly."""
    op, one = own.node.op.removesuffix("Integer"), np.ones((), np.float32)
    a, b = (
        own.add("DequantizeLinear", own.inputs[place], one, own.inputs[place + 2], role=role, axis=axis)
        for place, (role, axis) in enumerate(zip("ab", (1, 0) if op == "Conv" else (-2, -1)))
    )
    return own.add("Cast", own.add(op, a, b, **own.attributes()), role="result", to=TensorProto.INT32)


@defines("QLinearAdd", "QLinearMul")
def _arithmetic(own: Definition) -> str:
    """Exactly."""
    return own.codes(own.add(own.node.op.removeprefix("QLinear"), own.real(0, "a"), own.real(3, "b")), 6)


@defines("QLinearSigmoid", "QLinearLeakyRelu", "QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearSoftmax")
def _function(own: Definition) -> str:
    """As the op without the prefix, between two quantizers."""
    if own.node.attributes.get("channels_last"):
        raise ValueError("its channels are last")
    y = own.add(own.node.op.removeprefix("QLinear"), own.real(0, "input"), **own.attributes("channels_last", "opset"))
    return own.codes(y, 3)


@defines("QLinearConcat")
def _concat(own: Definition) -> str:
    """Exactly."""
    parts = [own.real(first, "part") for first in range(2, len(own.node.inputs), 3)]
    return own.codes(own.add("Concat", *parts, **own.attributes()), 0)


@defines("QLinearWhere")
def _where(own: Definition) -> str:
    """Exactly."""
    return own.codes(own.add("Where", own.inputs[0], own.real(1, "then"), own.real(4, "else")), 7)


def _floats(own: Definition) -> str:
    return own.add("Cast", own.inputs[0], role="input", to=TensorProto.FLOAT)


@defines("Scaler")
def _scaler(own: Definition) -> str:
    return own.add(
        "Mul", own.add("Sub", _floats(own), own.numbers("offset", 0), role="offset"), own.numbers("scale", 1)
    )


@defines("Binarizer")
def _binarizer(own: Definition) -> str:
    above = own.add("Greater", _floats(own), own.numbers("threshold", 0))
    return own.add("Cast", above, role="result", to=TensorProto.FLOAT)


@defines("Normalizer")
def _normalizer(own: Definition) -> str:
    """With the L1 and L2 norms."""
    if (norm := own.node.attributes.get("norm")) not in ("L1", "L2"):
        raise ValueError("its norm must be L1 or L2")
    x = _floats(own)
    return own.add("Div", x, own.add(f"Reduce{norm}", x, role="norm", axes=[-1]))


def _scores(own: Definition, weights: np.ndarray, intercepts: np.ndarray) -> tuple[str, str]:
    """Before and after the node's `post_transform`."""
    scores = own.add("Gemm", _floats(own), weights, intercepts, transB=1)
    return scores, transformed(own, scores)


def transformed(own: Definition, scores: str, transform: str | None = None) -> str:
    match transform or own.node.attributes.get("post_transform", "NONE"):
        case "NONE":
            return scores
        case "LOGISTIC":
            return own.add("Sigmoid", scores, role="sigmoid")
        case "SOFTMAX":
            return own.add("Softmax", scores, role="softmax", axis=1)
    raise ValueError("its post_transform must be NONE, LOGISTIC or SOFTMAX")


@defines("LinearRegressor")
def _regressor(own: Definition) -> str:
    weights = own.numbers("coefficients").reshape(own.node.attributes.get("targets", 1), -1)
    return _scores(own, weights, own.numbers("intercepts", 0))[1]


def as_numbers(node: SourceNode, labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind not in "OSU":
        return labels
    log.warning("The labels of node %r are text, so it outputs each label's index in %s.", node.name, labels.tolist())
    return np.arange(labels.size).reshape(labels.shape)


@defines("LinearClassifier")
def _classifier(own: Definition) -> list[str]:
    """Labels that are text become their numbers."""
    attributes, intercepts = own.node.attributes, own.numbers("intercepts")
    labels = as_numbers(own.node, np.array(attributes.get("classlabels_ints") or attributes["classlabels_strings"]))
    weights = own.numbers("coefficients").reshape(len(intercepts), -1)
    if len(weights) == 1:
        weights, intercepts = np.vstack([-weights, weights]), np.hstack([-intercepts, intercepts])
    scores, probabilities = _scores(own, weights, intercepts)
    return [
        own.add("Gather", labels, own.add("ArgMax", scores, role="best", axis=1, keepdims=0), role="label"),
        probabilities,
    ]


@defines("ArrayFeatureExtractor")
def _feature_extractor(own: Definition) -> str:
    """Constant columns of a tensor, or a classifier's labels."""
    data, indices = own.inputs[:2]
    if (table := own.constants.get(data)) is not None and table.ndim == 1:
        return own.add(
            "Reshape", own.add("Gather", as_numbers(own.node, table), indices), np.array([1, -1]), role="row"
        )
    return own.add("Gather", data, own.add("Reshape", indices, np.array([-1]), role="columns"), axis=-1)


@defines("ZipMap")
def _zip_map(own: Definition) -> str:
    """Its result is the plain tensor of probabilities."""
    return own.add("Identity", own.inputs[0])
