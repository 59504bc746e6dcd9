"""What makes an activation and what reads it, which decides the quantizers that it can have at no cost."""

from __future__ import annotations

from collections.abc import Callable

from hls4ml_q.frontend.registry import has_trait
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.quantization.network import Network
from hls4ml_q.quantization.rounding import Freedom, Scales
from hls4ml_q.quantization.spelled import Kind

_NORMS = ("LayerNormalization", "RMSNormalization")
_STRAIGHT = ("Relu", "Clip", "Identity", "Cast")  # a multiply-add with limits computes them


def is_norm(network: Network, node: SourceNode) -> bool:
    return node.op in _NORMS or network.spelled.get(node.name) is Kind.NORM


def vector_function(network: Network, node: SourceNode) -> str | None:
    """What a vector unit of the engine computes, if the node ends that."""
    if is_norm(network, node):
        return "norm"
    if network.spelled.get(node.name) is Kind.ROTATION:
        return "rotation"
    return "softmax" if node.op == "Softmax" else None


def is_attention_product(network: Network, node: SourceNode) -> bool:
    return node.op == "MatMul" and not any(tensor in network.constants for tensor in node.inputs)


def origin(network: Network, activation: SourceNode) -> SourceNode | None:
    """The node before it, apart from gains and offsets."""
    node = network.producer(activation.inputs[0])
    while node and network.is_pointwise(node) and has_trait(node, Trait.AFFINE):
        node = network.producer(network.varying_inputs(node)[0])
    return node


def follows_a_norm(network: Network, activation: SourceNode) -> bool:
    node = origin(network, activation)
    return node is not None and is_norm(network, node)


def follows_a_curve(network: Network, activation: SourceNode) -> bool:
    """Such as GELU or tanh, which the hardware computes by a search among the results."""
    if (node := origin(network, activation)) is None:
        return False
    return network.spelled.get(node.name) is Kind.GATE or (network.is_pointwise(node) and node.op not in _STRAIGHT)


def freedom_of(network: Network, activation: SourceNode, scales: Scales) -> Freedom:
    """Tensors that are added or compared meet without multipliers only if their scales are powers of two.

    The engine has those multipliers anyway, and they stay narrow if the scales have few digits.
    """

    def ends_in(is_end: Callable[[SourceNode], bool], passes: Callable[[SourceNode], bool], tensor: str) -> bool:
        return all(
            node and (is_end(node) or (passes(node) and ends_in(is_end, passes, node.outputs[0])))
            for node in network.readers(tensor)
        )

    def has_weights(node: SourceNode) -> bool:
        return node.name in network.matrices

    def multiplies(node: SourceNode) -> bool:
        return has_weights(node) or is_attention_product(network, node)

    result = activation.outputs[0]
    if scales is not Scales.ENGINE:
        is_free = scales is Scales.ANY and ends_in(has_weights, lambda node: has_trait(node, Trait.MOVE), result)
        return Freedom.SCALE if is_free else Freedom.SHIFT
    if ends_in(has_weights, network.only_moves, result):
        return Freedom.ZERO_POINT
    return Freedom.SCALE if ends_in(multiplies, network.only_moves, result) else Freedom.FEW_DIGITS
