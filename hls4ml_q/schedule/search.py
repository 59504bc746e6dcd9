"""The offers that keep an interval with the least share of the part, converters and FIFOs included."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import fields
from functools import cache, lru_cache

import numpy as np

from hls4ml_q.ir.layers import Folding, Input, Layer, Output
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule.elimination import Factor, minimize
from hls4ml_q.schedule.limits import Limits, codes_held
from hls4ml_q.schedule.offers import Catalog, Offer
from hls4ml_q.schedule.plumbing import ConvertRows, Format, converter
from hls4ml_q.schedule.stages import FULL_RATE_DEPTH
from hls4ml_q.schedule.wiring import Edge, Topology
from hls4ml_q.technology.resources import TYPICAL_DEVICE, Resources

COMFORTABLE = 0.7  # of a kind: the rest is for routing, a DMA, and the estimate's error
_ILLEGAL = 1e6  # a converter's share past the tools' limit: finite, as the user's PE and SIMD may leave no other
_SPARE_MULTIPLIERS = 2  # times the fewest: more never pay for the converter that they might save
_BALANCING_ROUNDS = 10
_BALANCE = 8  # what the larger of the shares of LUTs and DSPs weighs, against the sum of all
_KINDS = [each.name for each in fields(Resources)]
_LUT, _DSP = _KINDS.index("lut"), _KINDS.index("dsp")
_PRICES = np.array([1 / COMFORTABLE if kind == "lut" else 1 for kind in _KINDS])  # not every LUT can be routed
_REFINING_SWEEPS = 2


class Prices:
    """The shares of the part that offers and links take, with an entry for each kind of resource. Searches share it."""

    def __init__(self, catalog: Catalog, capacity: Resources | None, limits: Limits) -> None:
        self._catalog, self._limits = catalog, limits
        self.capacity, self.capacity_is_known = capacity or TYPICAL_DEVICE, capacity is not None
        self._link, self._link_table = cache(self._of_link), cache(self._of_links)

    def _of_link(self, width: int, sent: Format, taken: Format) -> np.ndarray:
        narrow, wide = sorted((sent.lanes, taken.lanes))
        cost = self._catalog.fifo(width * narrow, FULL_RATE_DEPTH)
        if sent != taken:
            size = math.lcm(sent.row or sent.lanes, taken.row or taken.lanes)
            layer = converter("", size, IntType.of_width(width, False), sent, taken)
            (offer,) = self._catalog.offers(layer, Folding())
            depth = self._catalog.limits.least_fifo_depth if wide > 2 * narrow else FULL_RATE_DEPTH
            cost += offer.resources + self._catalog.fifo(width * wide, depth)
        return np.array(cost.shares(self.capacity)) + _ILLEGAL * (codes_held(narrow, wide) > self._limits.lanes)

    def _of_links(self, width: int, sent: tuple[Format, ...], taken: tuple[Format, ...]) -> np.ndarray:
        return np.array([[self._link(width, one, other) for other in taken] for one in sent])

    def of_edge(self, edge: Edge, written: list[Offer], read: list[Offer], interval: int) -> np.ndarray:
        """With a row for each offer of its writer, and a column for each of its reader."""
        sent, rows = _numbered([offer.implementation.formats(edge.writer)[1][edge.output] for offer in written])
        taken, columns = _numbered([offer.implementation.formats(edge.reader)[0][edge.input] for offer in read])
        table = self._link_table(edge.writer.type.width, sent, taken)
        if any(each.row for each in (*sent, *taken)):  # such a converter can be slower than both of its neighbours
            cycles = [[_converter_cycles(edge.writer.size, one, other) for other in taken] for one in sent]
            table = table + _ILLEGAL * (np.array(cycles) > interval)[..., None]
        return table[rows[:, None], columns]

    def of_offers(self, layer: Layer, offers: list[Offer], beat_bits: int | None) -> np.ndarray:
        """With a row for each. A port's includes its link to the AXI stream."""
        shares = np.array([offer.resources.shares(self.capacity) for offer in offers])
        if beat_bits and isinstance(layer, Input | Output):
            for row, offer in zip(shares, offers):
                lanes = Format(beat_bits // layer.port.slot_bits), Format(offer.implementation.folding.pe)
                row += self._link(layer.port.width, *(lanes if isinstance(layer, Input) else lanes[::-1]))
        return shares


def _numbered(formats: list[Format]) -> tuple[tuple[Format, ...], np.ndarray]:
    """The distinct ones, and the number of each among them."""
    numbers = {each: number for number, each in enumerate(dict.fromkeys(formats))}
    return tuple(numbers), np.array([numbers[each] for each in formats])


@lru_cache(maxsize=1 << 14)
def _converter_cycles(size: int, sent: Format, taken: Format) -> int:
    layer = converter("", size, IntType(0, 1), sent, taken)
    return layer.most_cycles if sent != taken and isinstance(layer, ConvertRows) else 0


class OfferSearch:
    def __init__(self, topology: Topology, allowed: Mapping[Layer, list[Offer]], prices: Prices) -> None:
        self._topology, self._allowed, self._prices = topology, allowed, prices
        self._cycles = {layer: [o.implementation.cycles(layer) for o in offers] for layer, offers in allowed.items()}
        self.fewest_cycles = {layer: min(cycles) for layer, cycles in self._cycles.items()}

    @property
    def intervals(self) -> list[int]:
        """Every interval at which the choice may change, from the shortest that can be kept."""
        shortest = max(self.fewest_cycles.values())
        return sorted({cycles for options in self._cycles.values() for cycles in options if cycles >= shortest})

    def cheapest(
        self,
        interval: int,
        beat_bits: int | None = None,
        taken: Resources | None = None,
        clock_period: float = math.inf,
    ) -> dict[Layer, Offer]:
        """`taken` is what the deep FIFOs are known to take."""
        fast, options = {}, {}
        for layer, allowed in self._allowed.items():
            fast[layer] = [offer for offer, cycles in zip(allowed, self._cycles[layer]) if cycles <= interval]
            counts = [layer.multipliers(offer.implementation.folding) for offer in fast[layer]]
            most = _SPARE_MULTIPLIERS * min(counts)
            options[layer] = [offer for offer, count in zip(fast[layer], counts) if count <= most]
        options = _within_clock(options, clock_period)
        while True:
            choices = self._cheapest_of(options, interval, beat_bits, taken or Resources())
            # Layers that no legal converter joins may have more multipliers.
            stuck = {
                layer
                for edge in self._topology.edges
                if self._prices.of_edge(edge, [choices[edge.writer]], [choices[edge.reader]], interval).max()
                >= _ILLEGAL
                for layer in (edge.writer, edge.reader)
                if len(options[layer]) < len(fast[layer])
            }
            if not stuck:
                return choices
            options |= {layer: fast[layer] for layer in stuck}

    def _cheapest_of(
        self, options: Mapping[Layer, list[Offer]], interval: int, beat_bits: int | None, taken: Resources
    ) -> dict[Layer, Offer]:
        number = {layer: i for i, layer in enumerate(self._topology.layers)}
        factors: list[Factor] = [
            ((i,), self._prices.of_offers(layer, options[layer], beat_bits)) for layer, i in number.items()
        ]
        factors[0] = (factors[0][0], factors[0][1] + taken.shares(self._prices.capacity))
        for edge in self._topology.edges:
            shares = self._prices.of_edge(edge, options[edge.writer], options[edge.reader], interval)
            factors.append(((number[edge.writer], number[edge.reader]), shares))
        sizes = [len(options[layer]) for layer in number]
        picked = _balanced(sizes, factors, _BALANCING_ROUNDS if self._prices.capacity_is_known else 1)
        return {layer: options[layer][picked[i]] for layer, i in number.items()}


def _within_clock(options: Mapping[Layer, list[Offer]], period: float) -> dict[Layer, list[Offer]]:
    """The offers that meet the clock, or else the nearest clock that some offer of each layer meets."""

    def needs(offer: Offer) -> float:
        return offer.longest_path.period if offer.longest_path else 0

    period = max(period, *(min(map(needs, offers)) for offers in options.values()))
    return {layer: [offer for offer in offers if needs(offer) <= period] for layer, offers in options.items()}


def _balanced(sizes: list[int], factors: list[Factor], rounds: int) -> dict[int, int]:
    """The choice that crowds the part least and, short of that, takes like shares of its LUTs and DSPs.

    The kind in excess is made dearer, round by round, in steps that halve once it has changed places with another.
    """
    if rounds == 1:
        return minimize(sizes, [(variables, table.sum(axis=-1)) for variables, table in factors])
    weights, step = _PRICES.copy(), 2.0
    trades = any(np.ptp(table[..., _DSP]) for _, table in factors)
    tried: list[tuple[dict[int, int], np.ndarray]] = []
    scarce: set[int] = set()
    for _ in range(rounds):
        picked = minimize(sizes, [(variables, table @ weights) for variables, table in factors])
        shares = np.sum([table[tuple(picked[v] for v in variables)] for variables, table in factors], axis=0)
        tried.append((picked, shares))
        if shares.max() >= _ILLEGAL or (shares.max() <= COMFORTABLE and not trades):
            break
        scarce.add(kind := int(shares.argmax()) if shares.max() > COMFORTABLE else max(_LUT, _DSP, key=shares.item))
        step = math.sqrt(step) if len(scarce) > 1 else step
        # Cheaper DSPs only move products, whereas dearer LUTs would also change what is weighed against memory.
        if kind == _LUT and shares.max() <= COMFORTABLE:
            weights[_DSP] /= step
        else:
            weights[kind] *= step
    return _refined(*tried[_best(np.array([shares for _, shares in tried]), trades)], factors, trades)


def _best(shares: np.ndarray, trades: bool) -> int:
    """Of designs, which have a row each."""
    price = shares @ _PRICES + trades * _BALANCE * np.maximum(shares[:, _LUT], shares[:, _DSP])
    return int(np.lexsort((price, np.maximum(shares.max(axis=1), COMFORTABLE)))[0])


def _refined(picked: dict[int, int], shares: np.ndarray, factors: list[Factor], trades: bool) -> dict[int, int]:
    """Layers that are alike change sides at the same price, so the best mix takes changes of one layer at a time."""
    holding = defaultdict(list)
    for factor in factors:
        for variable in factor[0]:
            holding[variable].append(factor)
    for variable, own in list(holding.items()) * _REFINING_SWEEPS:
        rows = (table[tuple(slice(None) if v == variable else picked[v] for v in vs)] for vs, table in own)
        options = np.sum(list(rows), axis=0)
        totals = shares - options[picked[variable]] + options
        picked[variable] = _best(totals, trades)
        shares = totals[picked[variable]]
    return picked
