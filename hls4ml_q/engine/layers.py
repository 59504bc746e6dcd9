"""The engine as one stage of a dataflow design, between the layers that it cannot run."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

import numpy as np

from hls4ml_q.engine.operations import Transfer
from hls4ml_q.engine.plan import Plan
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.moves import Paced
from hls4ml_q.ir.types import IntType

NAME = "engine"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EngineLayer(Layer):
    """It has a stream for each of its outputs, which an `EngineOutput` reads."""

    kind = "engine"
    knobs = ("PE", "SIMD")
    can_be_wired = False
    plan: Plan
    only_streams: bool = False  # it counts only its streams' words, so that the stages beside it can be folded to match

    @property
    def type(self) -> IntType:
        return reduce(or_, (layer.type for layer in self.plan.engine.network.outputs))

    @property
    def output_types(self) -> tuple[tuple[IntType, int], ...]:
        return tuple((layer.type, layer.size) for layer in self.plan.engine.network.outputs)

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        raise NotImplementedError("only the graph that it stands for is evaluated")

    @property
    def folding(self) -> Folding:
        array = self.plan.engine.array
        return Folding(array.pe, array.simd, array.pixels)

    def foldings(self) -> Iterable[Folding]:
        return [self.folding]

    def foldings_up_to(self, pixels: int) -> Iterable[Folding]:
        return [self.folding]

    @cached_property
    def transfers(self) -> list[Transfer]:
        """To and from the stages before and behind it."""
        return [each for each in self.plan.engine.network.transfers if each.unit is None]

    def _sides(self) -> tuple[list[Transfer], list[Transfer]]:
        transfers = self.transfers
        return [each for each in transfers if each.enters], [each for each in transfers if not each.enters]

    def lanes(self, folding: Folding) -> Lanes:
        inputs, outputs = (tuple(self.plan.engine.stream_lanes(each.tensor) for each in side) for side in self._sides())
        return Lanes(inputs, outputs)

    def words(self, transfer: Transfer) -> int:
        return transfer.tensor.size // self.plan.engine.stream_lanes(transfer.tensor)

    @cached_property
    def _moves(self) -> dict[Transfer, Paced]:
        """Each stream's words, evenly over the time that the cycle model gives them."""
        moves, end = {}, 0
        for transfer in self.transfers:
            span, words = self.plan.timeline.spans[transfer], self.words(transfer)
            start = end if self.only_streams else max(math.floor(span.start), end)
            length = words if self.only_streams else max(math.floor(span.end) - start, words)
            moves[transfer], end = Paced(words, start, length, words), start + length
        return moves

    def cycles(self, folding: Folding) -> int:
        last = list(self._moves.values())[-1]
        return max(last.first + last.step, 0 if self.only_streams else self.plan.cycles)

    def timing(self, folding: Folding) -> Timing:
        reads, writes = (tuple(self._moves[each] for each in side) for side in self._sides())
        return Timing(reads, writes)

    def multipliers(self, folding: Folding) -> int:
        return folding.parallelism

    def unrolled(self, folding: Folding) -> int:
        return 1 if self.only_streams else folding.parallelism


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EngineOutput(Layer):
    """Wires that give one of the engine's streams the name of the layer whose result it carries."""

    kind = "engine_output"
    knobs = ()
    can_be_wired = False
    port: int
    range: IntType
    width: int  # of a word, in values

    @property
    def type(self) -> IntType:
        return self.range

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        return codes[0]

    def foldings(self) -> Iterable[Folding]:
        return [Folding(self.width)]


def with_engine(graph: LayerGraph, plan: Plan, only_streams: bool = False) -> LayerGraph:
    """The graph in which one layer stands for all that the engine runs."""
    network = plan.engine.network
    names = Names([*(layer.name for layer in graph.layers), *graph.homes])
    name = names.unique(NAME)
    size = sum(layer.size for layer in network.outputs)
    engine = EngineLayer(name=name, inputs=network.inputs, shape=(size,), plan=plan, only_streams=only_streams)
    in_units = {layer for unit in network.units for layer in unit.calls[0].layers}  # whose stages have their names
    outputs = {
        layer.name: EngineOutput(
            name=names.unique(f"{layer.name}_stored") if layer in in_units else layer.name,
            node=layer.node,
            inputs=(engine,),
            shape=layer.shape,
            approximation=layer.approximation,
            port=port,
            range=layer.type,
            width=width,
        )
        for port, (layer, width) in enumerate(zip(network.outputs, engine.lanes(engine.folding).outputs))
    }

    def stand_in(layer: Layer, readers: Counter[Layer]) -> Layer | None:
        return outputs.get(layer.name)

    return graph.rewrite(stand_in)
