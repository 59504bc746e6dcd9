"""How much each width of each tensor would distort the scores. The distortions of several tensors about add up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hls4ml_q.ir.source import SourceNode
from hls4ml_q.quantization.designs import Choice, plain_grid
from hls4ml_q.quantization.matrices import Matrix
from hls4ml_q.quantization.network import Network, Values
from hls4ml_q.quantization.roles import freedom_of
from hls4ml_q.quantization.rounding import (
    Freedom,
    Inputs,
    Scales,
    activation_grid,
    sampled,
    state_precision,
    weight_grid,
    with_state_error,
)

WIDTHS = [Choice(bits) for bits in (2, 3, 4, 5, 6, 7, 8, 10, 12, 16)]
_PRUNED = [Choice(bits, share) for bits in (2, 3, 4, 5, 6) for share in (0.5, 0.7, 0.85)]
_TRIED = [Choice(4), Choice(3), Choice(2)]
_TELLING_SHARE = 1e-3  # of the largest error
_GENTLE_ERROR = 0.05  # of a typical value's square: a larger one may no longer act in proportion
_TRIED_SAMPLES = 16, 192
_TRIED_VALUES = 1 << 25  # in all tensors of those samples
_TRIED_OUTPUTS = 32

Change = Callable[[SourceNode, Values], Values]


@dataclass(frozen=True)
class Option:
    choice: Choice
    distortion: float
    digits: float = 0  # the signed powers of two in a weight, on average, each of which is an adder if it is unrolled


Study = tuple[list[Option], Option, Change]  # the errors in a tensor itself, and the one to run through the network


def options_of(
    network: Network, scales: Scales, inputs: Values, advance: Callable[[], None] = lambda: None, prunes: bool = True
) -> dict[str, list[Option]]:
    """By the names that a plan has. `advance` is called twice for each."""
    errors: dict[str, list[Option]] = {}
    changes: dict[str, list[tuple[str, Option, Change]]] = defaultdict(list)  # by node

    def study(node: SourceNode, values: Values) -> None:
        for name, (own, tried, change) in _studies(network, node, values, scales, prunes):
            errors[name] = own
            changes[node.name].append((name, tried, change))
            advance()

    count = int(np.clip(_TRIED_VALUES // network.values_per_sample, *_TRIED_SAMPLES))
    wanted, options = [scores[:count] for scores in network.run(inputs, study)], {}

    def try_changes(changed: SourceNode, values: Values) -> None:
        for name, tried, change in changes[changed.name]:
            scores = network.run(values, partial(_changing, changed, change), first=changed)
            gain = network.distortion(scores, wanted) / tried.distortion if tried.distortion else 1
            options[name] = [replace(each, distortion=each.distortion * gain) for each in errors[name]]
            advance()

    network.run({tensor: x[:count] for tensor, x in inputs.items()}, try_changes)
    return options


def _changing(changed: SourceNode, change: Change, node: SourceNode, values: Values) -> Values | None:
    return change(node, values) if node is changed else None


def _studies(
    network: Network, node: SourceNode, values: Values, scales: Scales, prunes: bool
) -> Iterator[tuple[str, Study]]:
    if node.name in network.activations:
        yield node.name, _activation(values[node.inputs[0]], freedom_of(network, node, scales))
    if matrix := network.matrices.get(node.name):
        yield node.name, _matrix(network, matrix, values[node.inputs[0]], scales, prunes)
    for name, (reader, place) in network.other_weights.items():
        if reader == node.name:
            yield name, _other_weights(network, node.inputs[place])
    if (name := f"{node.name}_state") in network.states:
        yield name, _state(network, network.float_step(node, values))


def _telling(options: list[Option]) -> Option:
    """The one that is run through the network. The others count by their error beside its, so it must have one."""
    by_choice, worst = {each.choice: each for each in options}, max(options, key=lambda each: each.distortion)
    tried = (by_choice[choice] for choice in _TRIED)
    return next((each for each in tried if each.distortion > _TELLING_SHARE * worst.distortion), worst)


def _gentle(options: list[Option], values: np.ndarray) -> Option:
    """Beside outliers, few bits would wipe out all ordinary values."""
    tried, limit = _telling(options), _GENTLE_ERROR * np.median(np.square(values[values != 0])) if values.any() else 0
    wider = [each for each in options if each.choice.bits >= tried.choice.bits and each.distortion]
    return next((each for each in wider if each.distortion <= limit), wider[-1] if wider else tried)


def _digits(codes: np.ndarray) -> float:
    whole = np.abs(np.rint(codes)).astype(np.int64)
    return float(np.unpackbits((whole ^ 3 * whole).ravel().view(np.uint8)).sum() / whole.size)


def _activation(x: np.ndarray, freedom: Freedom) -> Study:
    values = sampled(x)
    grids = {choice: activation_grid(values, x.size, choice.bits, freedom) for choice in WIDTHS}
    options = [Option(choice, np.mean(np.square(grid.nearest(values) - values))) for choice, grid in grids.items()]
    tried = _gentle(options, values)
    return options, tried, lambda node, x: {node.outputs[0]: grids[tried.choice].nearest(x[node.inputs[0]])}


def _matrix(network: Network, matrix: Matrix, x: np.ndarray, scales: Scales, prunes: bool) -> Study:
    inputs, options = Inputs(matrix.rows(x)), []
    some = matrix.weights[:, :: -(-matrix.weights.shape[1] // _TRIED_OUTPUTS)]
    grids = {choice.bits: weight_grid(some, inputs.importance, choice.bits, scales) for choice in WIDTHS}
    for choice in WIDTHS + _PRUNED if prunes else WIDTHS:
        rounded = inputs.rounded(some, grid := grids[choice.bits], choice.pruned)
        options.append(Option(choice, inputs.error(rounded - some), _digits(rounded / grid.scale)))
    choice = (telling := _telling(options)).choice
    grid = weight_grid(matrix.weights, inputs.importance, choice.bits, scales)
    tried = inputs.rounded(matrix.weights, grid, choice.pruned)
    shift = ((matrix.weights - tried) * inputs.mean).sum(-1).reshape(-1, *[1] * len(matrix.kernel)).astype(np.float32)
    return (
        options,
        telling,
        lambda node, x: {node.outputs[0]: network.float_step(node, x, tried)[node.outputs[0]] + shift},
    )


def _other_weights(network: Network, tensor: str) -> Study:
    weights, options = network.constants[tensor], []
    some, grids = sampled(weights), {choice: plain_grid(weights, choice.bits) for choice in WIDTHS}
    for choice, grid in grids.items():
        rounded = grid.nearest(some)
        options.append(Option(choice, np.mean(np.square(rounded - some)), _digits(rounded / grid.scale)))
    tried = _gentle(options, some)
    return options, tried, lambda node, x: network.step(node, x, {tensor: grids[tried.choice].nearest(weights)})


def _state(network: Network, results: Values) -> Study:
    named = [x for tensor, x in results.items() if tensor]
    some, precisions = sampled(named[0]), {choice: state_precision(named, choice.bits) for choice in WIDTHS}
    options = [Option(choice, np.mean(np.square(with_state_error(some, p) - some))) for choice, p in precisions.items()]
    tried = _gentle(options, some)

    def change(node: SourceNode, values: Values) -> Values:
        results = network.float_step(node, values)
        return {tensor: with_state_error(x, precisions[tried.choice]) for tensor, x in results.items()}

    return options, tried, change
