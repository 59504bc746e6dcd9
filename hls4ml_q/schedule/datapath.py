"""A whole model as one circuit of fixed latency: how far its layers are shared in time, and where its registers go."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hls4ml_q.circuit import operations
from hls4ml_q.circuit.elaboration import Sharing, elaborate, vectors_of
from hls4ml_q.circuit.pipeline import Pipeline
from hls4ml_q.circuit.products import is_wiring, suits_adders
from hls4ml_q.circuit.timing import Timing
from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.layers import Binary, Layer, MatMul, MatVec, Output, Reduce, Requantize, Rescale
from hls4ml_q.schedule.legality import Setting, chosen_offers
from hls4ml_q.schedule.offers import Catalog, Implementation, Offer
from hls4ml_q.technology.delays import TimedPath
from hls4ml_q.technology.family import Dsp
from hls4ml_q.technology.resources import Resources

_NESTINGS = (4, 2, 1, 0)  # of shared sums, from the smallest circuit to the quickest


@dataclass(frozen=True)
class _Part:
    """A layer's share of the circuit, as an `Offer`."""

    implementation: Implementation
    resources: Resources
    latency: int
    obstacle: str | None = None
    note: str | None = None
    longest_path: TimedPath | None = None


@dataclass(frozen=True, eq=False)
class Datapath:
    pipeline: Pipeline
    sharing: Mapping[Layer, Sharing]
    instances: Mapping[Layer, Offer]  # the layers that their backend builds whole

    def offer(self, layer: Layer) -> Offer:
        """An output carries the whole latency, with the cycle of the FIFO behind it."""
        own, cost = self.sharing.get(layer, Sharing()), self.pipeline.costs[layer.name]
        resources = Resources(lut=cost["lut"], ff=cost["ff"], dsp=cost["dsp"])
        latency = self.pipeline.latency + 1 if isinstance(layer, Output) else 0
        if whole := self.instances.get(layer):
            return _Part(
                whole.implementation,
                resources + whole.resources,
                latency,
                note=whole.note,
                longest_path=whole.longest_path,
            )
        kind = "lut" if own.lut else None
        if _weights(layer) is not None:
            by_adders = not own.dsp and own.reuse == 1 and isinstance(layer, MatVec) and len(layer.weights) == 1
            kind = "adders" if by_adders else "dsp" if cost["dsp"] else "lut"
        folding = replace(layer.whole_frame, pixels=max(layer.whole_frame.pixels // own.turns, 1))
        return _Part(Implementation(folding, kind, wired=True, turns=own.turns, reuse=own.reuse), resources, latency)


def _weights(layer: Layer) -> np.ndarray | None:
    return layer.weights if isinstance(layer, MatVec | Reduce) else None


def _own_sharing(layer: Layer, setting: Setting, budget: int) -> Sharing:
    """Settings beat the budget. Within it, whole copies are shared first, and then DSPs."""
    weights, asked = _weights(layer), setting("Multiplier")
    lut = asked == "lut" or (weights is not None and setting("Strategy") == "distributed_arithmetic")
    if weights is None:
        wide = isinstance(layer, Rescale) and not suits_adders(layer.multiplier, layer.inputs[0].type)
        return Sharing(dsp=not lut and (asked == "dsp" or wide), lut=lut)
    if is_wiring(weights):
        return Sharing()
    dsp = not lut and (asked == "dsp" or not suits_adders(weights, layer.inputs[0].type))
    vectors, reuse, copies = vectors_of(layer), setting("ReuseFactor"), setting("ParallelizationFactor")
    reuse = 1 if setting("PE") and setting("SIMD") else reuse
    if copies:
        turns = vectors // min(divisors(vectors), key=lambda count: (abs(math.log(count / copies)), -count))
    else:
        turns = max(count for count in divisors(vectors) if count <= max(budget // (reuse or 1), 1))
    longest = int(np.count_nonzero(weights, axis=-1 if isinstance(layer, MatVec) else 0).max())
    return Sharing(turns, max(min(reuse or (budget // turns if dsp else 1), longest), 1), dsp, lut)


def share(layers: Sequence[Layer], settings: Mapping[Layer, Setting], budget: int) -> dict[Layer, Sharing]:
    """What follows a shared layer is shared by itself. A requantizer before one joins it, behind its multiplexers."""
    sharing = {layer: _own_sharing(layer, settings[layer], budget) for layer in layers}
    for layer in reversed(layers):
        for source in layer.inputs if sharing[layer].reuse == 1 else ():
            if isinstance(source, Requantize) and vectors_of(source) == vectors_of(layer):
                sharing[source] = replace(sharing[source], turns=max(sharing[source].turns, sharing[layer].turns))
    return sharing


def interval_of(sharing: Mapping[Layer, Sharing]) -> int:
    return max(each.cycles for each in sharing.values())


def dsps_by_types(sharing: Mapping[Layer, Sharing], dsp: Dsp) -> int:
    """For the products of the whole circuit, without building it. Constant and narrow elements make them fewer."""
    count = 0
    for layer, own in sharing.items():
        widths = [source.type.width for source in layer.inputs]
        if isinstance(layer, MatVec) and own.dsp:
            products = int(np.count_nonzero(layer.weights)) * vectors_of(layer)
            widths = [layer.operand.width, layer.weight_type.width]
        elif isinstance(layer, MatMul) or (isinstance(layer, Binary) and layer.operation == "mul"):
            products = layer.operations
        else:
            continue
        if not own.lut and dsp.is_worthwhile(*widths):
            count += products * dsp.count(*widths)
    return count // interval_of(sharing)


@dataclass(frozen=True, eq=False)
class DatapathPlanner:
    layers: Sequence[Layer]
    settings: Mapping[Layer, Setting]
    catalog: Catalog

    @cached_property
    def _instances(self) -> dict[Layer, Offer]:
        return {}

    def _registers_of(self, layer: Layer) -> int:
        if layer not in self._instances:
            offers = self.catalog.offers(layer, layer.whole_frame, wired=True)
            self._instances[layer] = chosen_offers(offers, self.settings[layer], adder_graph=False)[0]
        return self._instances[layer].latency

    def _built(self, sharing: Mapping[Layer, Sharing], nesting: int) -> Datapath:
        fabric = replace(self.catalog.fabric, nesting=nesting)
        timing = Timing(*elaborate(self.layers, sharing, fabric, self._registers_of))
        used = [
            node.operation.layer for node in timing.nodes.values() if isinstance(node.operation, operations.Instance)
        ]
        instances = {layer: self._instances[layer] for layer in used}
        return Datapath(Pipeline.of(timing, fabric.period, interval_of(sharing)), sharing, instances)

    def _options(self, budget: int) -> Iterator[Datapath]:
        earlier = None
        while budget:
            if (sharing := share(self.layers, self.settings, budget)) != earlier:
                yield from (self._built(sharing, nesting) for nesting in _NESTINGS)
            earlier, budget = sharing, min(budget, interval_of(sharing)) // 2

    def plan(self, budget: int, most_cycles: int | None) -> Datapath:
        """The smallest within `most_cycles` of latency, or else the quickest."""
        tried = []
        for datapath in self._options(budget):
            if most_cycles is None or datapath.pipeline.latency <= most_cycles:
                return datapath
            tried.append(datapath)
        return min(tried, key=lambda each: each.pipeline.latency)
