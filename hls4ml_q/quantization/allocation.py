"""Shares out bits: a model of each layer's cost, fitted to the designs that were estimated, against distortion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from hls4ml_q.quantization.designs import Plan
from hls4ml_q.quantization.network import Network
from hls4ml_q.quantization.rounding import Scales
from hls4ml_q.quantization.sensitivity import Option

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
