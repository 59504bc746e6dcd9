"""How much each width of each tensor would distort the scores. The distortions of several tensors about add up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hls4ml_q.ir.source import SourceNode
from hls4ml_q.quantization.designs import Choice, plain_grid, takes_any_scale
from hls4ml_q.quantization.matrices import Matrix
from hls4ml_q.quantization.network import Network, Values
from hls4ml_q.quantization.rounding import Inputs, Scales, activation_grid, sampled, weight_grid

WIDTHS = [Choice(bits) for bits in (2, 3, 4, 5, 6, 7, 8, 10, 12, 16)]
_PRUNED = [Choice(bits, share) for bits in (2, 3, 4, 5, 6) for share in (0.5, 0.7, 0.85)]
_TRIED = [Choice(4), Choice(3), Choice(2)]
_TELLING_SHARE = 1e-3  # of the largest error
_TRIED_SAMPLES = 192
_TRIED_OUTPUTS = 32

Change = Callable[[SourceNode, Values], Values]


@dataclass(frozen=True)
class Option:
    choice: Choice
    distortion: float
    digits: float = 0  # the signed powers of two in a weight, on average, each of which is an adder if it is unrolled


def options_of(
    network: Network, scales: Scales, inputs: Values, advance: Callable[[], None] = lambda: None
) -> dict[str, list[Option]]:
    """By the names that a plan has. `advance` is called twice for each."""
    errors: dict[str, list[Option]] = {}
    changes: dict[str, tuple[str, Change]] = {}

    def study(node: SourceNode, values: Values) -> None:
        studied = len(errors)
        if node.name in network.activations:
            errors[node.name], change = _activation(values[node.inputs[0]], takes_any_scale(network, node, scales))
            changes[node.name] = node.name, change
        if matrix := network.matrices.get(node.name):
            errors[node.name], change = _matrix(network, matrix, values[node.inputs[0]], scales)
            changes[node.name] = node.name, change
        for name, (reader, place) in network.other_weights.items():
            if reader == node.name:
                errors[name], change = _other_weights(network, node.inputs[place])
                changes[name] = reader, change
        for _ in range(studied, len(errors)):
            advance()

    wanted = [scores[:_TRIED_SAMPLES] for scores in network.run(inputs, study)]
    few, options = {tensor: x[:_TRIED_SAMPLES] for tensor, x in inputs.items()}, {}
    for name, (changed, change) in changes.items():
        scores = network.run(few, lambda node, x, n=changed, c=change: c(node, x) if node.name == n else None)  # type: ignore[misc]
        error = _telling(errors[name]).distortion
        gain = network.distortion(scores, wanted) / error if error else 1
        options[name] = [Option(each.choice, each.distortion * gain, each.digits) for each in errors[name]]
        advance()
    return options


def _telling(options: list[Option]) -> Option:
    """The one that is run through the network. The others count by their error beside its, so it must have one."""
    by_choice, worst = {each.choice: each for each in options}, max(options, key=lambda each: each.distortion)
    tried = (by_choice[choice] for choice in _TRIED)
    return next((each for each in tried if each.distortion > _TELLING_SHARE * worst.distortion), worst)


def _digits(codes: np.ndarray) -> float:
    whole = np.abs(np.rint(codes)).astype(np.int64)
    return float(np.unpackbits((whole ^ 3 * whole).ravel().view(np.uint8)).sum() / whole.size)


def _activation(x: np.ndarray, any_scale: bool) -> tuple[list[Option], Change]:
    values = sampled(x)
    grids = {choice: activation_grid(values, choice.bits, any_scale) for choice in WIDTHS}
    options = [Option(choice, np.mean(np.square(grid.nearest(values) - values))) for choice, grid in grids.items()]
    tried = grids[_telling(options).choice]
    return options, lambda node, x: {node.outputs[0]: tried.nearest(x[node.inputs[0]])}


def _matrix(network: Network, matrix: Matrix, x: np.ndarray, scales: Scales) -> tuple[list[Option], Change]:
    inputs, options = Inputs(matrix.rows(x)), []
    some = matrix.weights[:, :: -(-matrix.weights.shape[1] // _TRIED_OUTPUTS)]
    grids = {choice.bits: weight_grid(some, inputs.importance, choice.bits, scales) for choice in WIDTHS}
    for choice in WIDTHS + _PRUNED:
        rounded = inputs.rounded(some, grid := grids[choice.bits], choice.pruned)
        options.append(Option(choice, inputs.error(rounded - some), _digits(rounded / grid.scale)))
    choice = _telling(options).choice
    grid = weight_grid(matrix.weights, inputs.importance, choice.bits, scales)
    tried = inputs.rounded(matrix.weights, grid, choice.pruned)
    shift = ((matrix.weights - tried) * inputs.mean).sum(-1).reshape(-1, *[1] * len(matrix.kernel)).astype(np.float32)
    return options, lambda node, x: {node.outputs[0]: network.float_step(node, x, tried)[node.outputs[0]] + shift}


def _other_weights(network: Network, tensor: str) -> tuple[list[Option], Change]:
    weights, options = network.constants[tensor], []
    grids = {choice: plain_grid(weights, choice.bits) for choice in WIDTHS}
    for choice, grid in grids.items():
        rounded = grid.nearest(weights.ravel())
        options.append(Option(choice, np.mean(np.square(rounded - weights.ravel())), _digits(rounded / grid.scale)))
    tried = {tensor: grids[_telling(options).choice].nearest(weights.ravel()).reshape(weights.shape)}
    return options, lambda node, x: network.step(node, x, tried)
