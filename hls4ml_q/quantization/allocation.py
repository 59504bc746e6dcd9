"""Shares out bits: a model of each layer's cost, fitted to the designs that were estimated, against distortion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from hls4ml_q.quantization.designs import Plan
from hls4ml_q.quantization.network import Network
from hls4ml_q.quantization.rounding import Scales
from hls4ml_q.quantization.sensitivity import WIDTHS, Option

_LEAST_PRICE = 0.01  # of a bit, as a share of an average owner's cost: none is free, whatever the fit says
_SWEEPS = 3

Chosen = dict[str, Option]


def _fit(features: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Least squares of the relative error, with no factor below zero."""
    weights = 1 / (costs + costs.mean() + 1e-12)
    a, b, active = features * weights[:, None], costs * weights, np.ones(features.shape[1], bool)
    while active.any():
        factors = np.zeros(len(active))
        factors[active] = np.linalg.lstsq(a[:, active], b, rcond=1e-6)[0]
        if factors.min() >= 0:
            return factors
        active[factors.argmin()] = False
    return np.zeros(len(active))


def _chosen(options: Mapping[str, list[Option]], plan: Plan) -> Chosen:
    return {name: next(o for o in own if o.choice == plan.choices[name]) for name, own in options.items()}


def expected_distortion(options: Mapping[str, list[Option]], plan: Plan) -> float:
    return sum(option.distortion for option in _chosen(options, plan).values())


class EngineAllocator:
    """The engine stores every tensor at the widest one's width, and so all weights. A narrower layer saves nothing.

    What the two widths cost in cycles and bandwidth shows in the size of the array that holds the rate. `measured`
    has plans with their areas, scaled up by as much as they miss the rate.
    """

    def __init__(
        self, network: Network, options: Mapping[str, list[Option]], measured: Sequence[tuple[Plan, float]]
    ) -> None:
        self._network, self._options = network, options
        costs = np.array([cost for _, cost in measured])
        self._factors = _fit(np.array([self._features(plan) for plan, _ in measured]), costs)
        self._factors[1:3] += _LEAST_PRICE * costs.mean()

    def _features(self, plan: Plan) -> list[int]:
        is_weights = {
            name: name in self._network.matrices or name in self._network.other_weights for name in plan.choices
        }
        weights = max((own.bits for name, own in plan.choices.items() if is_weights[name]), default=0)
        tensors = max((own.bits for name, own in plan.choices.items() if not is_weights[name]), default=0)
        return [1, weights, tensors, weights * tensors]

    def plan(self, scales: Scales, distortion: float) -> Plan:
        """The cheapest that distorts no more, or else the widest."""
        plans = [Plan.uniform(self._network, scales, weights, tensors.bits) for weights in WIDTHS for tensors in WIDTHS]
        good = [plan for plan in plans if expected_distortion(self._options, plan) <= distortion]
        return min(good, key=lambda plan: self._factors @ self._features(plan), default=plans[-1])


class Allocator:
    """`measured` has plans with the area of each owner: an activation, a state, or weights with their layer."""

    def __init__(
        self,
        network: Network,
        options: Mapping[str, list[Option]],
        measured: Sequence[tuple[Plan, Mapping[str, float]]],
    ) -> None:
        self._options, feeds = options, network.feeds()
        nodes = {name: name for name in network.matrices} | {k: node for k, (node, _) in network.other_weights.items()}
        states = {node: [name] for name, node in network.states.items()}
        self._inputs = {name: feeds[node] + states.get(node, []) for name, node in nodes.items()}
        chosen, self._factors = [_chosen(options, plan) for plan, _ in measured], {}
        for owner in options:
            features = np.array([self._features(owner, each) for each in chosen])
            self._factors[owner] = _fit(features, np.array([areas.get(owner, 0) for _, areas in measured]))
        self._total = float(np.mean([sum(areas.values()) for _, areas in measured]))

    def _features(self, owner: str, chosen: Chosen) -> list[float]:
        own = chosen[owner]
        if owner not in self._inputs:
            return [1, own.choice.bits]
        bits = max((chosen[name].choice.bits for name in self._inputs[owner]), default=8)
        return [1, bits, own.choice.bits, own.choice.bits * bits, own.digits, own.digits * bits]

    def _cheapest(self, price: float) -> Chosen:
        """With `price` for a unit of distortion. A layer's cost ties two widths, so each is chosen in turn."""
        chosen = {name: own[2] for name, own in self._options.items()}
        least = _LEAST_PRICE * self._total / len(chosen)
        for name in list(chosen) * _SWEEPS:
            owners = [name, *(owner for owner, inputs in self._inputs.items() if name in inputs)]

            def total(option: Option, name: str = name, owners: list[str] = owners) -> float:
                cost = sum(self._factors[owner] @ self._features(owner, chosen | {name: option}) for owner in owners)
                return cost + least * option.choice.bits + price * option.distortion

            chosen[name] = min(self._options[name], key=total)
        return chosen

    def plan(self, scales: Scales, distortion: float) -> Plan:
        """The cheapest that distorts no more, if any does."""
        low, high = -12.0, 40.0
        for _ in range(10):
            middle = (low + high) / 2
            reached = sum(option.distortion for option in self._cheapest(self._total * 2**middle).values())
            low, high = (low, middle) if reached <= distortion else (middle, high)
        return Plan(scales, {name: option.choice for name, option in self._cheapest(self._total * 2**high).items()})
