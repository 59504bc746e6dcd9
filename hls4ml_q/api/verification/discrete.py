"""Judges the model's own quantizers, comparisons and rankings, where they lie behind an approximate layer.

Such an op makes a whole step of any error, however small, and later layers spread that step. No precision prevents
it. So the reference goes on from the firmware's result, which must be one that a slightly different operand gives.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from onnx import TensorProto

from hls4ml_q.api.verification.outputs import Deviation
from hls4ml_q.api.verification.spread import Spread, channel_axis
from hls4ml_q.frontend.registry import has_trait
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.layer_graph import Probe
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.reference import Reference
from hls4ml_q.reference.masks import Masks

_WITH_A_SCALE = ("Quant", "IntQuant", "QuantizeLinear")
_QUANTIZERS = (*_WITH_A_SCALE, "BipolarQuant", "Trunc", "FloatQuant", "MultiThreshold", "QuantAvgPool2d")
_ROUNDINGS = ("Round", "Floor", "Ceil", "Sign", "ThresholdedRelu")
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
_LEAST_STEPS = 12.5  # that a quantizer's operand is taken to span: at the default tolerance it may be 1/8 step off
_FARTHEST = 2.0**60  # that an operand is moved, so that it still casts to an integer


def discrete_result(node: SourceNode) -> str | None:
    """The node's output that jumps with its operands, if it has one."""
    if has_trait(node, Trait.RANKING):
        return node.outputs[-1] if node.op != "TopK" or len(node.outputs) > 1 else None
    if node.op == "Cast":
        return None if node.attributes.get("to") in (TensorProto.FLOAT, TensorProto.DOUBLE) else node.outputs[0]
    return node.outputs[0] if node.op in (*_QUANTIZERS, *_ROUNDINGS, *_COMPARISONS) else None


def scores_at(node: SourceNode, scores: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Of a ranking, for a stack of runs."""
    axis = _ranked_axis(node, scores.ndim)
    shape = [-1 if place == axis else size for place, size in enumerate(scores.shape)]
    return np.take_along_axis(scores, indices.astype(int).reshape(shape), axis)


def _ranked_axis(node: SourceNode, rank: int) -> int:
    return node.attributes.get("axis", -1 if node.op == "TopK" else 0) % (rank - 1) + 1


class DiscreteOp:
    """Gathers over all samples. `tolerance` is the share of its spread by which the operand may be off."""

    def __init__(self, node: SourceNode, reference: Reference, masks: Masks, tolerance: float) -> None:
        self.node, self._reference, self._masks, self._tolerance = node, reference, masks, tolerance
        self.ranks = has_trait(node, Trait.RANKING)
        self.operands = [tensor for tensor in node.inputs if tensor and not reference.is_constant(tensor)]
        self._operand = next(tensor for tensor in self.operands if tensor in reference.graph.varying)
        self._spread: Spread | None = None
        self.deviation: Deviation | None = None  # the first result that no operand within the tolerance gives

    def add(self, first: int, stacks: Mapping[str, np.ndarray], ours: np.ndarray) -> None:
        """`stacks` has the operands, as the reference computes them from the firmware's earlier results."""
        x = stacks[self._operand].astype(np.float64, copy=False)
        x = x.reshape(len(x), 1) if x.ndim == 1 else x
        axis = _ranked_axis(self.node, x.ndim) if self.ranks else channel_axis(x.ndim)
        self._spread = self._spread or Spread(axis)
        self._spread.add(x, self._masks.suspected(x))
        theirs = self._result(self.node, stacks).reshape(ours.shape)
        wrong = ~(np.abs(ours - theirs) <= _noise(ours))
        if self.deviation or not wrong.any():
            return
        widths = self._spread.widths_or_whole()
        if self.ranks:
            wrong &= ~self._score_alike(x, widths, ours, theirs)
        else:
            wrong &= ~self._within_reach(stacks, x, widths, ours)
        if wrong.any():
            index = np.unravel_index(np.where(wrong, np.abs(ours - theirs), 0).argmax(), wrong.shape)
            sample, *place = map(int, index)
            self.deviation = Deviation(first + sample, tuple(place), float(ours[index]), float(theirs[index]))

    def _result(self, node: SourceNode, stacks: Mapping[str, np.ndarray]) -> np.ndarray:
        return self._reference.apply(node, stacks)[-1 if self.ranks else 0].astype(np.float64, copy=False)

    def _score_alike(self, x: np.ndarray, widths: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        ours_score, theirs_score = (scores_at(self.node, x, each) for each in (ours, theirs))
        allowed = sum(scores_at(self.node, np.broadcast_to(widths, x.shape), each) for each in (ours, theirs))
        with np.errstate(invalid="ignore"):
            alike = (ours_score == theirs_score) | (np.abs(ours_score - theirs_score) <= self._tolerance * allowed)
        return alike.reshape(ours.shape)

    def _within_reach(
        self, stacks: Mapping[str, np.ndarray], x: np.ndarray, widths: np.ndarray, ours: np.ndarray
    ) -> np.ndarray:
        if self.node.op in _WITH_A_SCALE and self._reference.is_constant(self.node.inputs[1]):
            widths = np.maximum(widths, _LEAST_STEPS * np.abs(self._reference.constant(self.node.inputs[1])).min())
        reach = np.minimum(widths, _FARTHEST / max(self._tolerance, 1)) * self._tolerance
        # An Equal is true somewhere between two operands if a Greater tells them apart.
        node = replace(self.node, op="Greater") if self.node.op == "Equal" else self.node
        below, above = (
            self._result(node, {**stacks, self._operand: moved.reshape(stacks[self._operand].shape)}).reshape(
                ours.shape
            )
            for moved in (x - reach, x + reach)
        )
        noise = _noise(ours)
        return (
            (np.minimum(below, above) - noise <= ours) & (ours <= np.maximum(below, above) + noise) & (below != above)
        )


def _noise(decoded: np.ndarray) -> np.ndarray:
    """Of float64, in which a code's scale and offset may cancel."""
    sizes = np.abs(decoded)
    return 1e-10 * sizes + 1e-12 * sizes.max()


class FirmwareTensors(Mapping[str, np.ndarray]):
    """Real values by source tensor. They are decoded when they are asked for, as they take eight times the memory."""

    def __init__(self, held: Mapping[str, tuple[Probe, np.ndarray]]) -> None:
        self._held = held

    def __getitem__(self, tensor: str) -> np.ndarray:
        probe, codes = self._held[tensor]
        return probe.decode(codes)

    def __contains__(self, tensor: object) -> bool:
        return tensor in self._held

    def __iter__(self) -> Iterator[str]:
        return iter(self._held)

    def __len__(self) -> int:
        return len(self._held)
