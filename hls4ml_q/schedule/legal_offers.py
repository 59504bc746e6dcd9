"""What the search may choose from for each layer of a dataflow design."""

from __future__ import annotations

import math
from collections.abc import Collection
from functools import cached_property

from hls4ml_q.ir.layers import ExternalTable, Folding, HeldMatVec, Input, Layer, Output, Window
from hls4ml_q.ir.layers.base import MAX_PIXELS
from hls4ml_q.schedule import legality, padding
from hls4ml_q.schedule.fetching import Fetch, port_bits
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.offers import Implementation, Offer
from hls4ml_q.schedule.search import Prices


class LegalOffers:
    """Each layer's legal offers. They are kept by name, so that all placements share them and their prices."""

    def __init__(self, goal: Goal) -> None:
        self._goal, self.prices = goal, Prices(goal.catalog, goal.device.capacity, goal.limits)
        self._priced: dict[tuple[str, str, Implementation], Offer] = {}
        self._foldings: dict[tuple[str, str], list[Folding | padding.Padding]] = {}
        self._offers: dict[tuple[str, str, tuple[str | None, ...]], list[Offer]] = {}

    @cached_property
    def _interval_asked(self) -> int | None:
        """By the target, or by the layers that are told to take several pixels at once."""
        goal = self._goal
        told = [(layer, goal.setting(layer)("Pixels") or 1) for layer in goal.graph.layers]
        paces = [max(layer.cycles(layer.widest) // pixels, 1) for layer, pixels in told if pixels > 1]
        return goal.interval if goal.fps else max(paces, default=None)

    def _most_pixels(self, layer: Layer) -> int:
        """One, unless a rate is asked that may need more. A neighbour's width can make twice the least cheaper."""
        needed = 2 * layer.cycles(layer.widest) / self._interval_asked if self._interval_asked else 1
        hinted: int = self._goal.hints.get(layer.name, {}).get("Pixels", 1)
        return max(2 * math.ceil(needed / 2) if needed > 1 else 1, hinted)

    @cached_property
    def _image_rows(self) -> dict[str, int]:
        """By layer name. It is empty unless some layer needs padded rows, as they cost width converters."""
        layers = self._goal.topology.layers
        if self._interval_asked and any(map(self._lacks_a_folding, layers)):
            return {layer.name: rows for layer, rows in padding.image_rows(layers).items()}
        return {}

    def _lacks_a_folding(self, layer: Layer) -> bool:
        assert self._interval_asked
        if pixels := self._goal.setting(layer)("Pixels"):
            return all(folding.pixels != pixels for folding in layer.foldings())
        if not isinstance(layer, Window) or layer.cycles(layer.widest) <= self._interval_asked:
            return False
        return min(map(layer.cycles, layer.foldings_up_to(self._most_pixels(layer)))) > self._interval_asked

    def _paddings(self, layer: Layer) -> list[padding.Padding]:
        goal, interval = self._goal, self._interval_asked
        if not (interval and self._image_rows):
            return []
        found = []
        if isinstance(layer, Input | Output) and (beat_bits := goal.beat_bits_at(interval)):
            found = [padding.with_padded_frame(layer, beat_bits // layer.port.slot_bits)]
        elif (rows := self._image_rows.get(layer.name)) and (count := padding.pixel_count(layer)):
            least, told = math.ceil(max(count, layer.cycles(layer.widest)) / interval), goal.setting(layer)("Pixels")
            useful = range(least, min(2 * least, MAX_PIXELS) + 1) if least > 1 else []
            found = [padding.with_padded_rows(layer, rows, pixels) for pixels in ([told] if told else useful)]
        return [each for each in found if each]

    def of(self, layer: Layer, memories: Collection[str | None]) -> list[Offer]:
        hinted = self._goal.hints.get(layer.name, {}).get("WeightMemory")
        key = layer.name, layer.kind, (hinted,) if hinted else tuple(memories)
        if key not in self._offers:
            legal = self._legal(layer, key[2])
            self._offers[key] = [self._priced.setdefault((*key[:2], each.implementation), each) for each in legal]
        return self._offers[key]

    def _legal(self, layer: Layer, memories: Collection[str | None]) -> list[Offer]:
        goal, key = self._goal, (layer.name, layer.kind)
        setting, adder_graph = goal.setting(layer), layer.name in goal.adder_graphs
        if key not in self._foldings:
            padded = [
                each for each in self._paddings(layer) if legality.allows(each, setting, goal.limits, adder_graph)
            ]
            self._foldings[key] = [*padded]
            if not (padded and setting("Pixels")) or setting("Pixels") in {each.pixels for each in layer.foldings()}:
                pixels = self._most_pixels(layer)
                self._foldings[key][:0] = legality.allowed_foldings(layer, setting, goal.limits, adder_graph, pixels)
        offers = legality.allowed_offers(layer, self._foldings[key], setting, goal.catalog, adder_graph, memories)
        if not goal.may_unroll:
            offers = _without_adder_graphs(offers) or offers
        if not isinstance(layer, HeldMatVec | ExternalTable):
            return offers
        fetches = (Fetch.of(layer, offer.implementation.folding, port_bits(goal.device)) for offer in offers)
        return [offer for offer, fetch in zip(offers, fetches) if fetch and fetch.is_thrifty] or offers


def _without_adder_graphs(offers: list[Offer]) -> list[Offer]:
    """Nor LUT products at their foldings, which take several times the area."""
    ways = [offer.implementation for offer in offers]
    unrolled = {way.folding for way in ways if way.multiplier == "adders"}
    return [offer for offer, way in zip(offers, ways) if way.multiplier == "dsp" or way.folding not in unrolled]
