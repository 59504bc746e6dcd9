"""Finds the part of a layer graph that the engine can run, and fuses its layers into operations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.engine import windows
from hls4ml_q.engine.operations import (
    MAX_DATA_BITS,
    Network,
    Operation,
    Pass,
    Refusal,
    Scaling,
    Sweep,
    Task,
    Tensor,
    Transfer,
)
from hls4ml_q.engine.partition import Call, Partition, obstacle
from hls4ml_q.engine.scalings import followed_by, scaling_of
from hls4ml_q.engine.vector_units import VectorUnit, structure
from hls4ml_q.engine.windows import Shape3
from hls4ml_q.ir.geometry import Geometry
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Binary, Concat, Layer, MatVec, Output, Reduce, Requantize, Rescale, Window
from hls4ml_q.ir.types import IntType

_MOST_SCALINGS = 2
_WIDEST_RESULT = 62


class _CallError(Exception):
    """Layers between two of the engine's cannot be called from it."""


def fuse(graph: LayerGraph) -> Network:
    """What the engine refuses stays outside. Reloaded tables cannot be shared, so such a graph gets no calls."""
    refused: dict[Layer, str] = {}
    with_calls = not any(layer.declared for layer in graph.layers)
    while True:
        try:
            return _Fusion(graph, Partition(graph, refused, with_calls), refused).network()
        except Refusal as refusal:
            assert refusal.layer and refusal.layer not in refused
            refused[refusal.layer] = refusal.reason
        except _CallError:
            with_calls = False


@dataclass(frozen=True)
class _Draft:
    """An operation on which later layers may still ride."""

    main: Layer
    shape: Shape3
    passes: tuple[Pass, ...]
    scalings: tuple[Scaling, ...]
    layers: tuple[Layer, ...] = ()
    only_copies: bool = False
    partner: Tensor | None = None
    multiplies: bool = False

    @classmethod
    def of(cls, main: Layer, shape: Shape3, passes: Sequence[Pass], only_copies: bool = False) -> _Draft:
        return cls(main, shape, tuple(passes), (Scaling.identity(shape[2], main.type),), (main,), only_copies)

    @classmethod
    def copying(cls, layer: Layer, tensor: Tensor) -> _Draft:
        whole = windows.copy_of(tensor, np.arange(tensor.channels), Sweep(tensor.height), Sweep(tensor.width))
        return replace(cls.of(layer, tensor.shape, [whole], only_copies=True), layers=())

    @property
    def parts(self) -> tuple[int, ...]:
        return tuple(count for _, count in sorted({each.part: len(each.weights) for each in self.passes}.items()))

    @property
    def can_be_split(self) -> bool:
        return self.scalings[-1].can_be_split and not self.partner and len(self.parts) == 1

    def with_scalings(self, layer: Layer, *scalings: Scaling) -> _Draft:
        main = self.main if self.layers else layer
        return replace(self, main=main, scalings=scalings, layers=(*self.layers, layer), only_copies=False)


class _Fusion:
    def __init__(self, graph: LayerGraph, partition: Partition, refused: dict[Layer, str]) -> None:
        self._graph, self._partition, self._refused = graph, partition, refused
        self._readers, self._inside, self._calls = partition.readers, partition.inside, partition.calls
        self._drafts: dict[Layer, _Draft] = {}
        self._tensors: dict[Layer, Tensor] = {}
        self._inputs: list[Layer] = []
        self._outputs: list[Layer] = []
        self._tasks: list[Task] = []
        self._called: dict[Call, list[Transfer]] = {}  # what each sends and takes back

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
        self._share_layouts()
        tasks = (*receipts, *(with_ports.get(task, task) for task in self._tasks))
        return Network(tasks, tuple(inputs), tuple(self._outputs), frozenset(self._inside), units, self._reasons())

    def _share_layouts(self) -> None:
        """A result has its partner's layout, so a stream's spreads to all that are added up with it."""
        pairs = [(task.result, task.partner) for task in self._tasks if isinstance(task, Operation) and task.partner]
        while unequal := [pair for pair in pairs if pair[0].is_port != pair[1].is_port]:
            for result, partner in unequal:
                result.is_port = partner.is_port = True

    def _reasons(self) -> dict[str, str]:
        """Of the layers that the engine would have come to."""
        reached = (each for each in self._graph.layers if not self._inside.keys().isdisjoint(each.inputs))
        reasons = {each.name: why for each in reached if not isinstance(each, Output) and (why := obstacle(each))}
        return reasons | {layer.name: reason for layer, reason in self._refused.items()}

    def _units(self) -> tuple[tuple[VectorUnit, ...], dict[Task, Task]]:
        """The calls that are alike share a unit, and with it the streams and their types."""
        alike: dict[Hashable, list[Call]] = defaultdict(list)
        for call, transfers in self._called.items():
            alike[structure(call), tuple(each.tensor.channels for each in transfers)].append(call)
        units, with_ports = [VectorUnit(tuple(calls)) for calls in alike.values()], dict[Task, Task]()
        taken = {True: len(self._inputs), False: len(self._outputs)}
        for number, unit in enumerate(units):
            for place, codes in enumerate((*unit.input_types, *unit.output_types)):
                transfers = [self._called[call][place] for call in unit.calls]
                if transfers[0].enters and codes.width > MAX_DATA_BITS:
                    raise _CallError
                for each in transfers:
                    each.tensor.type |= codes
                    with_ports[each] = replace(each, port=taken[each.enters], unit=number)
                taken[transfers[0].enters] += 1
        return tuple(units), with_ports

    def _to_send(self, layer: Layer) -> Tensor:
        """A stream's word is a part of one word of the memory, so what leaves has a layout of its own."""
        if layer.type.width <= MAX_DATA_BITS:
            tensor = self._stored(layer)
            if len(tensor.parts) > 1 or layer in self._inputs:
                return self._finish(layer, _Draft.copying(layer, tensor), is_port=True)
            tensor.is_port = True
            return tensor
        draft = self._open(layer)
        if layer.type.width > _WIDEST_RESULT or not draft.can_be_split:
            raise Refusal(f"its results have {layer.type.width} bits")
        return self._finish(layer, draft, is_port=True)

    def _call(self, call: Call, likely_shapes: Mapping[Layer, Shape3 | None]) -> None:
        """Each input is sent as soon as it is made, so the array works on the next meanwhile."""
        if call in self._called:  # its input needs its own result
            raise _CallError
        self._called[call] = []
        for source in call.inputs:
            if source in self._calls:  # that call's transfers must not come between this one's
                self._stored(source)
            elif source in self._inside:
                self._draft(source)
        transfers = self._called[call] = self._called.pop(call)  # now in the program's order
        for source in call.inputs:
            try:
                transfers.append(Transfer(self._to_send(source), 0, False))
            except Refusal as refusal:
                if source not in self._inside:
                    raise _CallError from None
                raise Refusal(refusal.reason, refusal.layer or source) from None
            self._tasks.append(transfers[-1])
        for layer in call.outputs:
            transfers.append(Transfer(self._received(layer, likely_shapes.get(layer)), 0, True))
            self._tasks.append(transfers[-1])

    def _received(self, layer: Layer, likely_shape: Shape3 | None) -> Tensor:
        height, width, channels = likely_shape or next(windows.shapes_of(layer.shape))
        self._tensors[layer] = Tensor(layer.name, height, width, (channels,), layer.type, is_port=True)
        return self._tensors[layer]

    def _finish(self, layer: Layer, draft: _Draft, is_port: bool = False) -> Tensor:
        result = Tensor(layer.name, *draft.shape[:2], draft.parts, layer.type, is_port)
        kind = draft.main.kind if draft.layers else "copy"
        if isinstance(draft.main, Reduce) and draft.layers:
            kind = "pool" if draft.main.weights is None else "depthwise"
        name = draft.main.name if draft.layers else f"{layer.name}_copy"
        products = sum(each.products for each in draft.passes) if kind in ("matvec", "depthwise") else 0
        riders = draft.scalings, draft.partner, draft.multiplies, draft.layers
        self._tasks.append(Operation(name, kind, result, draft.passes, *riders, products))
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

    def _draft(self, layer: Layer) -> _Draft:
        if layer not in self._drafts:
            self._drafts[layer] = self._drafted(layer)
        return self._drafts[layer]

    def _open(self, layer: Layer) -> _Draft:
        """The layer's result, for one reader to build on."""
        is_pending = layer in self._inside and layer not in self._tensors
        if is_pending and (len(self._readers[layer]) == 1 or self._draft(layer).only_copies):
            return self._draft(layer)
        return _Draft.copying(layer, self._stored(layer))

    def _drafted(self, layer: Layer) -> _Draft:
        match layer:
            case MatVec() | Reduce():
                return self._sum(layer)
            case Window():
                return self._window(layer)
            case Requantize():
                return self._requantize(layer)
            case Binary():
                return self._binary(layer)
        assert isinstance(layer, Concat)
        return self._concat(layer)

    def _sum(self, layer: MatVec | Reduce) -> _Draft:
        if layer.weight_type.width > MAX_DATA_BITS:
            raise Refusal(f"its weights have {layer.weight_type.width} bits, and the engine takes {MAX_DATA_BITS}")
        source, channels, geometry, fill = self._windows_of(layer)
        taps = geometry.rows.kernel, geometry.columns.kernel
        if isinstance(layer, MatVec):
            weights = layer.weights.reshape(len(layer.weights) * layer.n_out, *taps, -1)
            channels = np.repeat(channels.reshape(len(layer.weights), -1), layer.n_out, axis=0)
        elif layer.weights is None:
            weights, channels = np.ones((layer.channels, 1, 1, 1), np.int8), channels[:, None]
        else:
            weights, channels = layer.weights.T.reshape(-1, *taps, 1), channels[:, None]
        maximum = isinstance(layer, Reduce) and layer.operation == "max"
        if maximum and not geometry.fills:
            geometry, fill = windows.without_repeats(geometry), source.type.low
        whole = Pass(source, Sweep(1), Sweep(1), weights, channels, fill=fill, maximum=maximum)
        shape = geometry.rows.outputs, geometry.columns.outputs, len(weights)
        return _Draft.of(layer, shape, windows.convolutions(whole, geometry))

    def _windows_of(self, layer: MatVec | Reduce) -> tuple[Tensor, np.ndarray, Geometry, int]:
        """The tensor that a sum reads, which of its channels, its windows over them, and their fill value."""
        groups, values = (
            (len(layer.weights), layer.n_in) if isinstance(layer, MatVec) else (1, layer.taps * layer.channels)
        )
        depth = None if isinstance(layer, MatVec) else layer.channels
        window = layer.inputs[0]
        if isinstance(window, Window) and window in self._inside:
            own = window.geometry
            if own.taps * own.channels == values and depth in (None, own.channels) and not own.columns.size % groups:
                likely = own.rows.size, own.columns.size // groups, own.channels * groups
                source, view, channels = self._channels_of(window.inputs[0], likely)
                if geometry := windows.over(own, view, groups):
                    return self._filled(source, window), channels, geometry, window.fill * own.fills
        likely = next(windows.shapes_of(window.shape))
        if likely[2] != (wanted := depth or values * groups):
            likely = 1, window.size // wanted, wanted
        source, view, channels = self._channels_of(window, likely)
        geometry = windows.of_neighbours(view, values * groups)
        if depth not in (None, view.channels) or (groups > 1 and geometry.taps > 1):
            raise Refusal("it sums along an axis that is neither the pixels nor all channels")
        return source, channels, geometry, 0

    def _channels_of(self, layer: Layer, likely_shape: Shape3) -> tuple[Tensor, Tensor, np.ndarray]:
        """A slice of channels needs no copy. Gives the stored tensor, the slice as a tensor, and its channels."""
        if layer in self._inside and layer not in self._tensors and (draft := self._draft(layer)).only_copies:
            first, source = draft.passes[0], draft.passes[0].source
            if len(draft.passes) == 1 and (first.rows, first.columns) == (Sweep(source.height), Sweep(source.width)):
                return source, replace(source, parts=draft.parts), first.channels[:, 0]
        source = self._stored(layer, likely_shape)
        return source, source, np.arange(source.channels)

    @staticmethod
    def _filled(source: Tensor, window: Window) -> Tensor:
        """The fill value must be one that the source can store."""
        if window.geometry.fills:
            source.type |= IntType(window.fill, window.fill)
        return source

    def _window(self, layer: Window) -> _Draft:
        source = self._filled(self._stored(layer.inputs[0]), layer)
        wanted = [
            (each.geometry.rows.size, each.geometry.columns.size, each.geometry.channels)
            for each in self._readers[layer]
            if isinstance(each, Window)
        ]
        shapes = [*windows.shapes_of(layer.shape)]
        shapes[1:1] = wanted
        shape, passes = windows.moves(source, layer.geometry, layer.fill * layer.geometry.fills, shapes)
        return _Draft.of(layer, shape, passes, only_copies=True)

    def _requantize(self, layer: Requantize) -> _Draft:
        draft = self._open(layer.inputs[0])
        scaling = scaling_of(layer, draft.shape[2])
        if len(draft.scalings) == _MOST_SCALINGS and not followed_by(draft.scalings[-1], scaling):
            draft = _Draft.copying(layer, self._stored(layer.inputs[0]))
        *earlier, last = draft.scalings
        joined = followed_by(last, scaling)
        return draft.with_scalings(layer, *earlier, *([joined] if joined else [last, scaling]))

    def _binary(self, layer: Binary) -> _Draft:
        """It rides on one operand, best on one that is too wide to store, and reads the other from the memory."""
        multiplies = layer.operation == "mul"
        terms = [self._term(operand, unwraps=not multiplies) for operand in layer.inputs]

        def merit(place: int) -> tuple[bool, bool, bool]:
            operand = terms[place][0]
            draft = self._drafts.get(operand) if operand not in self._tensors else None
            rides = bool(draft and len(self._readers[operand]) == 1 and len(draft.scalings) == 1)
            return operand.type.width > MAX_DATA_BITS, rides, bool(draft and draft.only_copies)

        own = max((0, 1), key=merit)
        carrier, other = terms[own][0], terms[1 - own][0]
        draft = self._open(carrier)
        if len(draft.scalings) > 1 or len(draft.parts) > 1:
            draft = _Draft.copying(carrier, self._stored(carrier))
        partner = self._stored(other, draft.shape)
        if partner.shape != draft.shape:
            raise Refusal("its operands have different shapes")
        if len(partner.parts) > 1:
            partner = self._finish(other, _Draft.copying(other, partner))

        plain = Scaling.identity(draft.shape[2], layer.type)
        lines = [scaling_of(line, draft.shape[2]) if line else plain for _, line in terms]
        gains = [line.multiplier * gain for line, gain in zip(lines, layer.gains)]
        if multiplies:
            second = replace(plain, multiplier=gains[0] * gains[1])
        else:
            bias = lines[0].bias * layer.gains[0] + lines[1].bias * layer.gains[1]
            second = replace(plain, multiplier=gains[own], partner_gain=gains[1 - own], bias=bias)
        draft = replace(draft, layers=(*draft.layers, *(line for _, line in terms if line)))
        return replace(draft.with_scalings(layer, draft.scalings[0], second), partner=partner, multiplies=multiplies)

    def _term(self, operand: Layer, unwraps: bool) -> tuple[Layer, Rescale | None]:
        """A sum takes in the whole factors that bring its operands to one scale."""
        may_ride = unwraps and operand in self._inside and len(self._readers[operand]) == 1
        if may_ride and isinstance(operand, Rescale) and scaling_of(operand, self._drafts[operand].shape[2]).is_linear:
            return operand.inputs[0], operand
        return operand, None

    def _concat(self, layer: Concat) -> _Draft:
        sides = []
        for source in layer.inputs:
            is_copy = source in self._drafts and self._drafts[source].only_copies
            sides.append(self._drafts[source] if is_copy else _Draft.copying(source, self._stored(source)))
        left, right = sides
        if left.shape[:2] != right.shape[:2] or layer.runs != (left.shape[2], right.shape[2]):
            raise Refusal("it concatenates along an axis other than the channels")
        passes = [*left.passes, *(replace(each, part=each.part + len(left.parts)) for each in right.passes)]
        draft = _Draft.of(layer, (*left.shape[:2], sum(layer.runs)), passes, only_copies=True)
        return replace(draft, layers=(*left.layers, *right.layers, layer))


def with_joined_pixels(network: Network, factor: int) -> Network | None:
    """With so many neighbouring pixels of the first input read as one, if that is possible."""
    old = network.transfers[0].tensor
    reading = [each for operation in network.operations for each in operation.passes if each.source is old]
    if any(operation.partner is old for operation in network.operations):
        return None
    if old.width % factor or any(
        each.maximum or not (each.columns.stride and each.columns.dilation) for each in reading
    ):
        return None
    new = replace(old, width=old.width // factor, parts=(old.channels * factor,))

    def changed(task: Task) -> Task:
        if isinstance(task, Transfer):
            return replace(task, tensor=new) if task.tensor is old else task
        passes = (windows.with_joined_pixels(each, new) if each.source is old else [each] for each in task.passes)
        return replace(task, passes=tuple(each for several in passes for each in several))

    return replace(network, tasks=tuple(map(changed, network.tasks)))
