"""Which layers the engine runs itself, and which are dataflow stages before it, behind it, or between its layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hls4ml_q.engine.heads import HeadProduct
from hls4ml_q.engine.pieces import Piece
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import (
    Binary,
    Concat,
    Embedding,
    Input,
    Layer,
    MatMul,
    MatVec,
    Output,
    Reduce,
    Requantize,
    Rescale,
    Window,
)

MAX_DATA_BITS = 16  # of a value in the engine's memory
_NARROW_BITS = 8


@dataclass(frozen=True, eq=False)
class Call:
    """Connected layers between two of the engine's, such as a norm. It sends their inputs, and takes their results."""

    layers: tuple[Layer, ...]  # each after its inputs
    inputs: tuple[Layer, ...]
    outputs: tuple[Layer, ...]


def obstacle(layer: Layer) -> str | None:
    """Why the engine cannot run a layer, as far as that alone tells."""
    match layer:
        case Reduce(operation="min") | Binary(operation="min" | "max"):
            return f"the engine has no unit for {layer.operation}"
        case Reduce(channels=1, inputs=[source]) if source.shape[-1] > 1 and not isinstance(source, Window):
            return "it reduces along the channels"
        case Requantize() if any(len(table) > 1 for table in layer.tables.values()):
            return "its scale or offset depends on the position"
        case Embedding():
            return "it is an embedding"
        case MatMul():
            return (
                "the array takes a product of two activations only with equal PE and SIMD, operands of at most "
                f"{MAX_DATA_BITS} bits, and the rest of its attention"
            )
        case Window() | Reduce() | Requantize() | Binary() | Concat() | HeadProduct():
            return None
    return None if type(layer) is MatVec else f"the engine has no unit for {layer.kind}"


class Partition:
    def __init__(self, graph: LayerGraph, refused: Collection[str], with_calls: bool) -> None:
        """Without calls, all that follows a refused layer lies behind the engine."""
        self._graph, self._refused, self._with_calls = graph, refused, with_calls
        self.readers: dict[Layer, list[Layer]] = defaultdict(list)
        for layer in graph.layers:
            for source in layer.inputs:
                self.readers[source].append(layer)
        self.inside = self._find_inside()
        self.calls = self._find_calls() if with_calls else {}  # by each of their layers

    def _is_taken(self, layer: Layer) -> bool:
        return not (layer.name in self._refused or isinstance(layer, Input | Output) or obstacle(layer))

    def is_part_of_sum(self, layer: Layer) -> bool:
        return isinstance(layer, Window) and all(self._is_sum(each) for each in self.readers[layer])

    def _is_sum(self, layer: Layer) -> bool:
        return isinstance(layer, MatVec | Reduce) and self._is_taken(layer)

    def _can_be_first(self, layer: Layer) -> bool:
        """What comes before a sum, such as the preprocessing, is cheaper on the stream."""
        return isinstance(layer, HeadProduct) or (
            self._is_taken(layer) and (self._is_sum(layer) or self.is_part_of_sum(layer))
        )

    def _find_inside(self) -> dict[Layer, None]:
        before: set[Layer] = set()
        inside: dict[Layer, None] = {}
        for layer in self._graph.layers:
            gains = [source for source in layer.inputs if source not in inside and self._is_gain_of(source, layer)]
            sources = [source.inputs[0] if source in gains else source for source in layer.inputs]
            foreign = [source for source in sources if source not in before and source not in inside]
            if all(source in before for source in sources) and not self._can_be_first(layer):
                before.add(layer)
            elif self._is_taken(layer) and (
                not foreign or (self._with_calls and self._returns(layer, sources, inside))
            ):
                inside |= dict.fromkeys([*gains, layer])
        for layer in reversed(list(inside)):
            if self._is_better_outside(layer, inside):
                del inside[layer]
        return inside

    def _is_gain_of(self, source: Layer, layer: Layer) -> bool:
        """Whether it only brings an operand to the scale of a sum, which takes that in at no cost."""
        if not (isinstance(layer, Binary) and layer.operation == "add" and isinstance(source, Rescale)):
            return False
        is_product = source.segments == 1 and not (source.shift or source.wraps or source.tie.any())
        return is_product and self._is_taken(source) and len(self.readers[source]) == 1

    def _returns(self, layer: Layer, sources: list[Layer], inside: Mapping[Layer, None]) -> bool:
        """Whether the engine takes over again here: at weights, or where a narrow tensor joins one of its own."""
        if isinstance(layer, Binary | Concat) and (own := [each for each in sources if each in inside]):
            return all(each.type.width <= max(own[0].type.width, _NARROW_BITS) for each in sources)
        sums = self.readers[layer] if self.is_part_of_sum(layer) else [layer]
        has_weights = all(isinstance(each, MatVec | Reduce) and each.weights is not None for each in sums)
        return has_weights or isinstance(layer, HeadProduct) or any(source in inside for source in layer.inputs)

    def _is_better_outside(self, layer: Layer, inside: Mapping[Layer, None]) -> bool:
        """A layer that only stages outside read, and that would send them more bits than it takes."""
        if any(reader in inside or isinstance(reader, Output) for reader in self.readers[layer]):
            return False
        if isinstance(layer, Window | Concat) and self._moves_what_leaves(layer):
            return True
        if isinstance(layer, Window):
            return layer.size > layer.inputs[0].size
        if isinstance(layer, Requantize):
            return layer.type.width > layer.inputs[0].type.width
        return isinstance(layer, Binary) and layer.type.width > _NARROW_BITS

    def _moves_what_leaves(self, layer: Layer) -> bool:
        """Such as the halves that a rotary position swaps, beside the tensor itself."""
        if isinstance(layer, Window | Concat):
            return all(self._moves_what_leaves(source) for source in layer.inputs)
        return any(obstacle(reader) and not isinstance(reader, Output) for reader in self.readers[layer])

    def _find_between(self) -> set[Layer]:
        """With the layers that only widen a tensor for them, as a mask's gain does."""
        layers = self._graph.layers
        follows, precedes = set(self.inside), set(self.inside)
        for layer in layers:
            if follows.intersection(layer.inputs):
                follows.add(layer)
        for layer in reversed(layers):
            if layer in precedes:
                precedes.update(layer.inputs)
        between = (follows & precedes) - self.inside.keys()
        for layer in reversed(layers):
            is_too_wide = isinstance(layer, Requantize | Binary) and layer.type.width > MAX_DATA_BITS
            if is_too_wide and layer in precedes and layer not in follows and between.issuperset(self.readers[layer]):
                between.add(layer)
        return between

    def _find_awaited(self, order: Mapping[Layer, int]) -> dict[Layer, int]:
        """For each layer, a bit for each earlier one whose result reaches it through the engine."""
        earlier: dict[Layer, int] = {}
        awaited: dict[Layer, int] = {}
        for layer in self._graph.layers:
            earlier[layer], awaited[layer] = 1 << order[layer], 0
            for source in layer.inputs:
                is_stored = source in self.inside or isinstance(source, Piece)
                earlier[layer] |= earlier[source]
                awaited[layer] |= earlier[source] if is_stored else awaited[source]
        return awaited

    def _find_calls(self) -> dict[Layer, Call]:
        layers, between = self._graph.layers, self._find_between()
        order = {layer: number for number, layer in enumerate(layers)}
        awaited = self._find_awaited(order)
        groups: dict[Layer, list[Layer]] = {}

        def can_join(layer: Layer, source: Layer) -> bool:
            """What the engine reads anyway, it also passes on. That keeps calls small, and so more of them alike.

            A call gives its results only once it has all its inputs, so none of those may come from its results.
            """
            if source not in groups or not self.inside.keys().isdisjoint(self.readers[source]):
                return False
            return not any(awaited[layer] >> order[member] & 1 for member in groups[source])

        for layer in layers:
            sources = [source for source in layer.inputs if can_join(layer, source)]
            joined = list({id(groups[source]): groups[source] for source in sources}.values())
            is_check = len(joined) == 1 and len(sources) == len(layer.inputs) and self._reads_wide_values(layer)
            if layer in between or is_check:
                members = [member for group in joined for member in group] + [layer]
                groups |= dict.fromkeys(members, members)
        distinct = {id(group): group for group in groups.values()}.values()
        calls = (self._call(sorted(group, key=order.__getitem__)) for group in distinct)
        return {layer: call for call in calls for layer in call.layers}

    def _reads_wide_values(self, layer: Layer) -> bool:
        """Such as the test for an overflow, which had better stay with what it tests."""
        is_end = isinstance(layer, Output) or layer is self._graph.flag
        return not is_end and (layer.size < layer.inputs[0].size or layer.inputs[0].type.width > _NARROW_BITS)

    def _call(self, layers: list[Layer]) -> Call:
        own = set(layers)
        inputs = dict.fromkeys(source for layer in layers for source in layer.inputs if source not in own)
        outputs = (layer for layer in layers if not own.issuperset(self.readers[layer]))
        return Call(tuple(layers), tuple(inputs), tuple(outputs))
