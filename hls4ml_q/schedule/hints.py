"""Implementations that an earlier conversion chose. They narrow the search where they are still on offer."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from hls4ml_q.ir.layers import Layer
from hls4ml_q.schedule.offers import Implementation, Offer
from hls4ml_q.schedule.stages import Stage

log = logging.getLogger(__name__)

Hint = Mapping[str, Any]  # in the keys of a layer's settings

_NAMES_SHOWN = 8


def as_settings(layer: Layer, implementation: Implementation) -> dict[str, Any]:
    knobs = {knob: getattr(implementation.folding, knob.lower()) for knob in layer.knobs}
    multiplier = "lut" if implementation.multiplier == "adders" else implementation.multiplier
    knobs |= {"Pixels": pixels} if (pixels := implementation.folding.pixels) > 1 and not implementation.wired else {}
    choices = {"Multiplier": multiplier, "WeightMemory": implementation.memory}
    return knobs | {key: value for key, value in choices.items() if value}


def hint_for(stage: Stage) -> dict[str, Any]:
    return as_settings(stage.layer, stage.implementation) if stage.layer.knobs else {}


def _follows(layer: Layer, offer: Offer, hint: Hint) -> bool:
    offered = as_settings(layer, offer.implementation)
    same_memory = offered.get("WeightMemory") == hint.get("WeightMemory", offered.get("WeightMemory"))
    return (
        same_memory
        and offered.get("Pixels", 1) == hint.get("Pixels", 1)
        and all(offered.get(k, v) == v for k, v in hint.items())
    )


def hinted_offers(allowed: Mapping[Layer, list[Offer]], hints: Mapping[str, Hint]) -> dict[Layer, list[Offer]]:
    """For the layers whose hint still applies, the offers that follow it."""
    following = {
        layer: kept
        for layer, offers in allowed.items()
        if layer.name in hints and (kept := [offer for offer in offers if _follows(layer, offer, hints[layer.name])])
    }
    if dropped := sorted(hints.keys() - {layer.name for layer in following}):
        more = f" and {len(dropped) - _NAMES_SHOWN} more" if dropped[_NAMES_SHOWN:] else ""
        names = ", ".join(dropped[:_NAMES_SHOWN]) + more
        log.warning("The stored foldings of %s no longer apply, so they are chosen again.", names)
    return following
