"""Finds the part of a layer graph that the engine can run, and fuses its layers into operations."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import count, pairwise

import numpy as np

from hls4ml_q.engine import windows
from hls4ml_q.engine.broadcasts import repeats_its_input
from hls4ml_q.engine.causal import reach_of
from hls4ml_q.engine.drafts import Draft, Drafting
from hls4ml_q.engine.heads import HeadProduct, with_head_products
from hls4ml_q.engine.operations import Network, Operation, Refusal, Task, Tensor, Transfer
from hls4ml_q.engine.partition import MAX_DATA_BITS, Call, Partition, obstacle
from hls4ml_q.engine.pieces import Joined, with_pieces
from hls4ml_q.engine.rows import Rows, in_rows
from hls4ml_q.engine.vector_units import VectorUnit, can_share_streams, structure
from hls4ml_q.engine.windows import Shape3
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Layer, MatMul, MatVec, Output, Reduce

_WIDEST_RESULT = 62


class _CallError(Exception):
    """Layers between two of the engine's cannot be called from it."""


class _WideTensor(Exception):
    """The engine would have to pass on a stage's result, which has more bits than it stores."""

    def __init__(self, source: Layer) -> None:
        self.source = source


def fuse(graph: LayerGraph, with_products: bool = True) -> Network:
    """What the engine refuses stays outside. Products of two activations need an array whose PE equals its SIMD."""
    kept = {} if with_products else {layer.name: "" for layer in graph.layers if isinstance(layer, MatMul)}
    while True:
        try:
            network = _fused(with_head_products(graph, kept, MAX_DATA_BITS))
        except Refusal as refusal:
            assert isinstance(refusal.layer, HeadProduct) and refusal.layer.matmul not in kept
            kept[refusal.layer.matmul] = refusal.reason
        else:
            return replace(network, refused=network.refused | {name: why for name, why in kept.items() if why})


def _fused(graph: LayerGraph) -> Network:
    """Raises the refusal of a product. Reloaded tables cannot be shared, so such a graph gets no calls."""
    refused: dict[str, str] = {}
    with_calls = not any(layer.declared for layer in graph.layers)
    while True:
        partition = Partition(graph, refused, with_calls)
        for layer in graph.layers:
            if isinstance(layer, HeadProduct) and layer not in partition.inside:
                raise Refusal("it lies behind a layer that the engine cannot run", layer)
        try:
            return _Fusion(graph, partition, refused).network()
        except Refusal as refusal:
            if isinstance(refusal.layer, HeadProduct):
                raise
            assert refusal.layer and refusal.layer.name not in refused
            refused[refusal.layer.name] = refusal.reason
        except _WideTensor as wide:
            source, calls = wide.source, partition.calls
            outside = [reader for reader in partition.readers[source] if reader not in partition.inside]
            elsewhere = [reader for reader in outside if calls.get(reader) is not calls.get(source)]
            if isinstance(source, Joined) and elsewhere == outside:  # cutting it once more would change nothing
                with_calls = False
            else:
                graph = with_pieces(graph, source, elsewhere, MAX_DATA_BITS)
        except _CallError:
            with_calls = False


class _Fusion(Drafting):
    def __init__(self, graph: LayerGraph, partition: Partition, refused: dict[str, str]) -> None:
        super().__init__(partition)
        self._graph, self._partition, self._refused, self._calls = graph, partition, refused, partition.calls
        self._inputs: list[Layer] = []
        self._outputs: list[Layer] = []
        self._tasks: list[Task] = []
        self._called: dict[Call, list[Transfer]] = {}  # what each sends and takes back
        self._rows: dict[Call, Rows] = {}
        self._alike: list[tuple[Tensor, Tensor]] = []  # whose words must hold equally many channels

    def _leaves(self, layer: Layer) -> bool:
        """For the stages behind the engine."""
        return any(reader not in self._inside and reader not in self._calls for reader in self._readers[layer])

    def network(self) -> Network:
        for layer in self._graph.layers:
            try:
                if layer in self._inside and not self._partition.is_part_of_sum(layer):
                    self._draft(layer)
                if (layer in self._inside or layer in self._calls) and self._leaves(layer):
                    self._tasks.append(Transfer(self._to_send(layer), len(self._outputs), False))
                    self._outputs.append(layer)
            except Refusal as refusal:
                if (culprit := refusal.layer or layer) in self._calls:
                    raise _CallError from None
                raise Refusal(refusal.reason, culprit) from None
        inputs = sorted(self._inputs, key=self._graph.layers.index)
        receipts = [Transfer(self._tensors[layer], port, True) for port, layer in enumerate(inputs)]
        units, with_ports = self._units()
        self._share_grains()
        changed = with_ports | self._masked_products()
        tasks = (*receipts, *(changed.get(task, task) for task in self._tasks))
        ends = tuple(inputs), tuple(self._outputs)
        return Network(self._graph, tasks, *ends, frozenset(self._inside), units, self._reasons())

    def _share_grains(self) -> None:
        """A result has its partner's layout, so a stream's spreads to all that are added up with it."""
        pairs = [(task.result, task.partner) for task in self._tasks if isinstance(task, Operation) and task.partner]
        while unequal := [pair for pair in (*pairs, *self._alike) if pair[0].grain != pair[1].grain]:
            for one, other in unequal:
                one.grain = other.grain = math.gcd(one.grain, other.grain, *one.parts, *other.parts)

    def _reasons(self) -> dict[str, str]:
        """Of the layers that the engine would have come to."""
        reached = (each for each in self._graph.layers if not self._inside.keys().isdisjoint(each.inputs))
        reasons = {each.name: why for each in reached if not isinstance(each, Output) and (why := obstacle(each))}
        return reasons | self._refused

    def _units(self) -> tuple[tuple[VectorUnit, ...], dict[Task, Task]]:
        """The calls that are alike share a unit, and with it the streams and their types."""
        alike: dict[Hashable, list[Call]] = defaultdict(list)
        for call in self._called:
            form = structure(self._rows[call].call)
            number = next(number for number in count() if can_share_streams([*alike[form, number], call]))
            alike[form, number].append(call)
        units = [VectorUnit(tuple(calls), tuple(self._rows[call] for call in calls)) for calls in alike.values()]
        taken, with_ports = {True: len(self._inputs), False: len(self._outputs)}, dict[Task, Task]()
        on_one_stream: list[tuple[Tensor, Tensor]] = []
        for number, unit in enumerate(units):
            ends = zip((*unit.input_types, *unit.output_types), (*unit.row.inputs, *unit.row.outputs))
            for place, (codes, end) in enumerate(ends):
                transfers = [self._called[call][place] for call in unit.calls]
                if transfers[0].enters and codes.width > MAX_DATA_BITS:
                    raise _CallError
                for each in transfers:
                    each.tensor.type |= codes
                    each.tensor.grain = math.gcd(each.tensor.grain, end.size)
                    with_ports[each] = replace(each, port=taken[each.enters], unit=number)
                on_one_stream += pairwise(each.tensor for each in transfers)
                taken[transfers[0].enters] += 1
        self._alike += on_one_stream
        _store_alike(on_one_stream)
        return tuple(units), with_ports

    def _masked_products(self) -> dict[Task, Task]:
        """The products before and behind a softmax, with the keys that its mask leaves to each query."""
        making: dict[Tensor, Operation] = {}
        using: dict[Tensor, Operation] = {}
        for task in self._tasks:
            if isinstance(task, Operation) and (matrix := task.passes[0].matrix):
                if matrix.transposed:
                    using[task.sources[0]] = task
                else:
                    making[task.result] = task
        changed: dict[Task, Task] = {}
        for call, transfers in self._called.items():
            for number, (source, sent) in enumerate(zip(call.inputs, transfers)):
                before, behind, rows = making.get(sent.tensor), using.get(transfers[-1].tensor), self._rows[call]
                is_private = set(self._readers[source]) <= set(call.layers)
                if not (before and is_private and len(before.result.parts) == 1):
                    continue
                if rows.count * sent.tensor.channels != source.size or (reach := reach_of(rows, number)) is None:
                    continue
                changed[before] = _with_reach(before, reach, by_source=False)
                if behind and _reads_all_keys(behind, before):
                    changed[behind] = _with_reach(behind, reach, by_source=True)
        return changed

    def _to_send(self, layer: Layer) -> Tensor:
        """A stream's word is a part of one word of the memory, so what leaves has a layout of its own."""
        if layer.type.width <= MAX_DATA_BITS:
            tensor = self._stored(layer)
            if len(tensor.parts) > 1 and not tensor.grain:
                tensor = self._finish(layer, Draft.copying(layer, tensor))
        elif layer not in self._inside:
            raise _WideTensor(layer)
        else:
            # A norm reads its input twice, and both its readers get this one tensor.
            is_sum_of_products = isinstance(layer, MatVec | HeadProduct)
            only_leaves = self._inside.keys().isdisjoint(self._readers[layer])
            draft = self._draft(layer) if is_sum_of_products and only_leaves else self._open(layer)
            if layer.type.width > _WIDEST_RESULT or not draft.can_be_split:
                raise Refusal(f"its results have {layer.type.width} bits")
            tensor = self._finish(layer, draft)
        tensor.grain = math.gcd(tensor.grain, tensor.channels)
        return tensor

    def _repeated(self, source: Layer, rows: Rows) -> Tensor | None:
        """The one row of which an input consists, such as a mask of the keys."""
        if not repeats_its_input(source):
            return None
        (row,) = source.inputs
        if row.size * rows.count != source.size or row.type.width > MAX_DATA_BITS:
            return None
        return self._to_send(row) if self._stored(row, (1, 1, row.size)).shape[:2] == (1, 1) else None

    def _call(self, call: Call, likely_shapes: Mapping[Layer, Shape3 | None]) -> None:
        """The largest input is made last, as the unit can then work on its first tiles meanwhile."""
        if call in self._called:  # its input needs its own result
            raise _CallError
        self._called[call] = []
        rows = self._rows[call] = in_rows(call)
        sent = {}
        for source in sorted(call.inputs, key=lambda source: (source.size, source in self._inside)):
            try:
                row = self._repeated(source, rows)
                sent[source] = Transfer(row or self._to_send(source), 0, False, rows=rows.count, repeats=bool(row))
            except Refusal as refusal:
                if source not in self._inside:
                    raise _CallError from None
                raise Refusal(refusal.reason, refusal.layer or source) from None
        received = (self._received(layer, likely_shapes.get(layer)) for layer in call.outputs)
        del self._called[call]  # it comes behind the calls that make its inputs
        self._called[call] = [
            *map(sent.__getitem__, call.inputs),
            *(Transfer(t, 0, True, rows=rows.count) for t in received),
        ]
        self._tasks += self._called[call]

    def _received(self, layer: Layer, likely_shape: Shape3 | None) -> Tensor:
        products = [each for each in self._readers[layer] if isinstance(each, HeadProduct) and each.inputs[0] is layer]
        shapes = [each.vectors.shape_of(layer) for each in products] or windows.shapes_of(layer.shape)
        height, width, channels = likely_shape or next(iter(shapes))
        self._tensors[layer] = Tensor(layer.name, height, width, (channels,), layer.type, grain=channels)
        return self._tensors[layer]

    def _finish(self, layer: Layer, draft: Draft) -> Tensor:
        result = Tensor(layer.name, *draft.shape[:2], draft.parts, layer.type)
        kind = draft.main.kind if draft.layers else "copy"
        if isinstance(draft.main, Reduce) and draft.layers:
            kind = "pool" if draft.main.weights is None else "depthwise"
        name = draft.main.name if draft.layers else f"{layer.name}_copy"
        products = sum(each.products for each in draft.passes) if kind in ("matvec", "depthwise", "matmul") else 0
        if matrix := draft.passes[0].matrix:
            result.grain = math.gcd(*draft.parts)
            self._alike.append((matrix.tensor, result if matrix.transposed else draft.passes[0].source))
        # Several operations may come from one draft, and a pass is the key to its own operation's constants.
        passes = tuple(replace(each) for each in draft.passes)
        riders = draft.scalings, draft.partner, draft.multiplies, draft.layers
        self._tasks.append(Operation(name, kind, result, passes, *riders, products))
        return result

    def _stored(self, layer: Layer, likely_shape: Shape3 | None = None) -> Tensor:
        if layer.type.width > MAX_DATA_BITS:
            raise Refusal(f"its input has {layer.type.width} bits, and the engine stores at most {MAX_DATA_BITS}")
        if layer not in self._tensors:
            if layer in self._inside:
                self._tensors[layer] = self._finish(layer, self._draft(layer))
            elif layer in self._calls:
                self._call(self._calls[layer], {layer: likely_shape})
            else:
                self._received(layer, likely_shape)
                self._inputs.append(layer)
        return self._tensors[layer]


def _store_alike(pairs: list[tuple[Tensor, Tensor]]) -> None:
    """A stream converts all its tensors in one way, even if another unit or a fill value has widened one of them."""
    while unequal := [(a, b) for a, b in pairs if (a.type.signed, a.type.width) != (b.type.signed, b.type.width)]:
        for one, other in unequal:
            one.type = other.type = one.type | other.type


def _reads_all_keys(product: Operation, scores: Operation) -> bool:
    source = product.sources[0]
    return source.shape == scores.result.shape and product.passes[0].channels.shape[1] == source.channels


def _with_reach(task: Operation, reach: np.ndarray, by_source: bool) -> Operation:
    """`reach` has an entry for each pixel of its result, or else of its source."""
    passes = []
    for each in task.passes:
        assert each.matrix
        first = (each.rows.start if by_source else each.rows.first) * each.source.width
        own = reach[first : first + each.rows.count * each.source.width]
        passes.append(replace(each, matrix=replace(each.matrix, reach=own)))
    return replace(task, passes=tuple(passes))
