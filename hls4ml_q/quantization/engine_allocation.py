"""Shares out bits on the engine, where a layer's widths cost cycles and bandwidth, and only the widest cost area."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise, product
from typing import NamedTuple

from hls4ml_q.engine.operations import BYTE_BITS
from hls4ml_q.engine.scalings import MOST_STEPS
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.quantization.designs import Choice, Plan
from hls4ml_q.quantization.network import Network, Values
from hls4ml_q.quantization.roles import follows_a_curve, is_attention_product, origin, vector_function
from hls4ml_q.quantization.rounding import Scales
from hls4ml_q.quantization.sensitivity import WIDTHS, Option

_ONE_CYCLE_BITS = BYTE_BITS  # a wider activation takes two cycles for each product
_NARROWER_WEIGHT_BITS = (2, 4, 6, 8)  # few, as the engine unpacks only a few widths
_CURVE_BITS = MOST_STEPS.bit_length() - 1

# Rough prices, which only have to rank plans. Their unit is an array of 8-bit multipliers that just holds the rate.
_ACCUMULATOR_SHARE = 0.3  # of that array: the part that narrower operands do not shrink
_UNPACKED_FACTOR = 2  # on an array for weights above 8 bits, whose products no longer share a DSP
_DATAPATH_PRICE = 0.03  # of a bit of the widest activation, in the memory and the requantizer
_STORAGE_PRICE = 0.002  # of a bit in all activations, or in all tables


class _Role(Enum):
    WEIGHTS = auto()
    TABLE = auto()  # of which a frame reads a few rows
    KEYS = auto()  # and values: activations that the array holds as it does weights
    CURVE = auto()  # the result of a search among steps
    ACTIVATION = auto()


@dataclass
class _Group:
    """Tensors that get the same width."""

    role: _Role
    names: list[str]
    bit_price: float  # as a share of the frame's time
    products: float = 0  # the share of all products that read them

    def widths(self, widest_weights: int, widest: int) -> list[int]:
        match self.role:
            case _Role.WEIGHTS:
                return [*(bits for bits in _NARROWER_WEIGHT_BITS if bits < widest_weights), widest_weights]
            case _Role.TABLE:
                return [choice.bits for choice in WIDTHS]
            case _Role.KEYS:
                return [min(widest_weights, widest)]
            case _Role.CURVE:
                widest = min(widest, _CURVE_BITS)
        return sorted({min(widest, _ONE_CYCLE_BITS), widest})

    def price(self, bits: int) -> float:
        return self.bit_price * bits + self.products * (bits > _ONE_CYCLE_BITS)


class _Width(NamedTuple):
    bits: int
    price: float
    distortion: float


class EngineAllocator:
    """`bits_per_frame` is what the external memory can deliver at the rate that is asked for."""

    def __init__(
        self, network: Network, options: Mapping[str, list[Option]], inputs: Values, bits_per_frame: float
    ) -> None:
        census = _Census(network, inputs)
        self._groups = [*census.weights(bits_per_frame), *census.activations()]
        self._distortions = {(name, o.choice): o.distortion for name, own in options.items() for o in own}

    def plan(self, scales: Scales, distortion: float) -> Plan:
        """The cheapest that distorts no more, or else the one that distorts least."""
        found = []
        for weights, widest in product([choice.bits for choice in WIDTHS], repeat=2):
            chosen = _cheapest([self._ladder(group, weights, widest) for group in self._groups], distortion)
            cost = _array_price(weights, widest) * (1 + sum(each.price for each in chosen)) + _DATAPATH_PRICE * widest
            found.append((max(sum(each.distortion for each in chosen), distortion), cost, chosen))
        best = zip(self._groups, min(found)[-1])
        return Plan(scales, {name: Choice(width.bits) for group, width in best for name in group.names})

    def _ladder(self, group: _Group, widest_weights: int, widest: int) -> list[_Width]:
        return [
            _Width(bits, group.price(bits), sum(self._distortions[name, Choice(bits)] for name in group.names))
            for bits in group.widths(widest_weights, widest)
        ]


def _array_price(weights: int, activations: int) -> float:
    operands = weights * min(activations, _ONE_CYCLE_BITS) / _ONE_CYCLE_BITS**2
    price = _ACCUMULATOR_SHARE + (1 - _ACCUMULATOR_SHARE) * operands
    return price * _UNPACKED_FACTOR if weights > _ONE_CYCLE_BITS else price


def _cheapest(ladders: list[list[_Width]], limit: float) -> list[_Width]:
    """A width from each ladder. The steps that remove most distortion for their price come first.

    A step that reaches the limit may go far beyond it. So it is only noted, and the lesser ones get their chance.
    """
    chosen = [ladder[0] for ladder in ladders]
    price, distortion = 0.0, sum(each.distortion for each in chosen)
    if distortion <= limit:
        return chosen
    steps = [
        ((wider.distortion - narrower.distortion) / max(wider.price - narrower.price, 1e-12), place, wider)
        for place, ladder in enumerate(ladders)
        for narrower, wider in pairwise(ladder)
    ]
    best, least = chosen, math.inf
    for _, place, wider in sorted(steps):
        gain, dearer = chosen[place].distortion - wider.distortion, wider.price - chosen[place].price
        if gain <= 0:
            continue
        if distortion - gain > limit:
            chosen[place], price, distortion = wider, price + dearer, distortion - gain
        elif price + dearer < least:
            best, least = [*chosen[:place], wider, *chosen[place + 1 :]], price + dearer
    return best


class _Census:
    """What the engine does with each tensor in one frame."""

    def __init__(self, network: Network, inputs: Values) -> None:
        self._network, self._shapes = network, dict[str, tuple[int, ...]]()
        self._nodes = {node.name: node for node in network.nodes}

        def note(node: SourceNode, values: Values) -> Values:
            results = network.float_step(node, values)
            self._shapes |= {tensor: x.shape for tensor, x in (values | results).items()}
            return results

        network.run({tensor: x[:1] for tensor, x in inputs.items()}, note)

    def _products(self, node: SourceNode) -> float:
        if matrix := self._network.matrices.get(node.name):
            return math.prod(self._shapes[node.outputs[0]]) * matrix.weights.shape[-1]
        if is_attention_product(self._network, node):
            return math.prod(self._shapes[node.outputs[0]]) * self._shapes[node.inputs[0]][-1]
        if node.op == "ConvTranspose" and node.name in self._network.other_weights:
            return math.prod(self._shapes[node.inputs[0]]) * self._network.constants[node.inputs[1]][0].size
        return 0

    def weights(self, bits_per_frame: float) -> Iterator[_Group]:
        network = self._network
        sizes = {name: matrix.weights.size for name, matrix in network.matrices.items()}
        for name, (node, place) in network.other_weights.items():
            sizes[name] = network.constants[self._nodes[node].inputs[place]].size
        tables = {name for name, (node, _) in network.other_weights.items() if self._nodes[node].op == "Gather"}
        for name, size in sizes.items():
            if name in tables:
                yield _Group(_Role.TABLE, [name], _STORAGE_PRICE * size / sum(sizes.values()))
            else:
                yield _Group(_Role.WEIGHTS, [name], size / bits_per_frame)

    def activations(self) -> Iterator[_Group]:
        network, widths = self._network, self._network.widths_of_tensors()
        products, keys, units = defaultdict[str, float](float), set[str](), self._vector_units()
        for node in filter(self._products, network.nodes):
            for name in widths[node.inputs[0]]:
                products[name] += self._products(node)
            keys.update(widths[node.inputs[1]])
        sizes = {name: math.prod(self._shapes[self._nodes[name].outputs[0]]) for name in network.activations}
        alike: dict[tuple[_Role, Hashable], list[str]] = defaultdict(list)
        for name in network.activations:
            role = _Role.CURVE if follows_a_curve(network, self._nodes[name]) else _Role.ACTIVATION
            alike[_Role.KEYS if name in keys else role, units.get(name, name)].append(name)
        all_products = sum(map(self._products, network.nodes)) or 1
        for (role, _), names in alike.items():
            share = sum(sizes[name] for name in names) / sum(sizes.values())
            yield _Group(role, names, _STORAGE_PRICE * share, sum(products[name] for name in names) / all_products)
        for name in network.states:
            yield _Group(_Role.ACTIVATION, [name], _STORAGE_PRICE)

    def _vector_units(self) -> dict[str, Hashable]:
        """The port of a unit that each activation passes. Norms of one shape share a unit if their widths agree."""
        network, feeds = self._network, self._network.feeds()
        units = {
            node: (function, self._shapes[node.outputs[0]])
            for node in network.nodes
            if (function := vector_function(network, node))
        }
        ports: dict[str, Hashable] = {}
        for node, unit in units.items():
            ports |= dict.fromkeys(feeds[node.name], (unit, "input"))
        for name in network.activations:
            if (source := origin(network, self._nodes[name])) and source in units:
                ports[name] = units[source], "result"
        return ports
