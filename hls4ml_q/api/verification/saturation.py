"""What an output's spread would be, where the samples do not show it: they are few, or an activation saturates."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hls4ml_q.api.verification.spread import ENOUGH_SAMPLES, channel_axis, of_one_tensor, other_axes
from hls4ml_q.frontend.registry import has_trait
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.source import SourceGraph, SourceNode
from hls4ml_q.reference import Reference

_RECTIFIERS = ("Relu", "Clip", "LeakyRelu", "PRelu", "Elu", "Celu", "Selu", "Gelu", "HardSwish", "Swish", "Mish")
_BOUNDED = {"Sigmoid": (0, 1), "HardSigmoid": (0, 1), "Tanh": (-1, 1)}
_SOFTMAXES = ("Softmax", "LogSoftmax")
_AVERAGES = ("AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum", "ReduceMax", "Resize", "Max", "Where")
_KEEPS_CHANNELS = Trait.AFFINE | Trait.MOVE | Trait.SELECTION | Trait.JOIN

_OF_ARGUMENT = 0.25  # a rectifier's channel is judged by at least this share of its argument's spread
_OF_RANGE = 0.05  # a sigmoid within this share of its range from one end is saturated, and is judged by that share
_OF_LIKELIEST = 0.1  # a softmax's class is judged by at least this share of the highest probability
_AROUND_ZERO = 0.125  # of a normalized input
_NUDGE = 0.01  # small, so that what follows the activation is nearly linear


def are_few(batches: Sequence[np.ndarray]) -> bool:
    return _count_distinct(batches) < ENOUGH_SAMPLES


def _count_distinct(batches: Sequence[np.ndarray]) -> int:
    """Up to ENOUGH_SAMPLES."""
    seen: set[int] = set()
    for sample in zip(*batches):
        seen.add(hash(tuple(x.tobytes() for x in sample)))
        if len(seen) == ENOUGH_SAMPLES:
            break
    return len(seen)


def variations(source: SourceGraph, batches: Sequence[np.ndarray], has_masks: bool) -> list[np.ndarray]:
    """Samples like the given ones: each value is taken from any of them or, if there is only one, is scaled down."""
    random, is_single, varied = np.random.default_rng(0), _count_distinct(batches) == 1, []
    is_blank = not any(x.any() for port, x in zip(source.inputs, batches) if "float" in port.dtype)
    for port, x in zip(source.inputs, batches):
        shape, is_real = (ENOUGH_SAMPLES, *x.shape[1:]), "float" in port.dtype
        if np.isin(x, (0, 1)).all() and (has_masks or not is_real):  # flags belong together
            varied.append(x[np.arange(ENOUGH_SAMPLES) % len(x)])
        elif is_real and is_blank:  # scaling leaves zeros as they are
            varied.append(random.normal(scale=_AROUND_ZERO, size=shape))
        elif is_single:
            scaled = x[:1] * random.random(shape)
            varied.append(scaled if is_real else np.rint(scaled))
        else:
            varied.append(np.take_along_axis(x, random.integers(len(x), size=shape), axis=0))
    return varied


def last_activations(source: SourceGraph, output: str) -> list[SourceNode]:
    """Those that reach the output through no weights."""
    wanted, found = {output}, []
    for node in reversed(source.nodes):
        if wanted.isdisjoint(node.outputs) or not source.varies(node):
            continue
        if node.op in (*_RECTIFIERS, *_BOUNDED, *_SOFTMAXES):
            found.append(node)
        elif node.op in _AVERAGES or has_trait(node, _KEEPS_CHANNELS):
            wanted.update(node.inputs)
    return found


def least_spreads(
    reference: Reference, stacks: Sequence[np.ndarray], output: str, activations: Sequence[SourceNode]
) -> np.ndarray:
    """How far each value of the output moves when these activations move by the least spread that they are judged by.

    A channel that is nearly dead or saturated hardly varies, however good or bad the layers before it are.
    """
    values = dict(reference.stream(stacks, [tensor for n in activations for tensor in (n.inputs[0], n.outputs[0])]))
    nudged = {
        node.outputs[0]: y + _NUDGE * _least_spread(node.op, values[node.inputs[0]], y)
        for node in activations
        for y in [values[node.outputs[0]]]
    }
    with np.errstate(invalid="ignore"):
        moved = np.abs(dict(reference.stream(stacks, given=nudged))[output] - values[output].astype(np.float64))
    return np.nan_to_num(moved, nan=0, posinf=0) / _NUDGE


def _least_spread(op: str, x: np.ndarray, y: np.ndarray) -> np.ndarray | float:
    axis = channel_axis(y.ndim)
    if op in _SOFTMAXES:
        return _OF_LIKELIEST * (float(y.max()) if op == "Softmax" else 1.0)
    if op in _BOUNDED:
        (low, high), axes = _BOUNDED[op], other_axes(axis, y.ndim)
        margin = _OF_RANGE * (high - low)
        return margin * ((y.max(axes, keepdims=True) < low + margin) | (y.min(axes, keepdims=True) > high - margin))
    return np.minimum(_OF_ARGUMENT * of_one_tensor(x, axis), np.ptp(y) or np.inf)
