"""Puts every tensor in the order in which it streams, and makes each real movement of data a Window.

Reshapes and transposes only change a `View`. Data moves when an op cannot read its input as it lies.
Afterwards the graph has no Transpose and no Gather.
"""

from __future__ import annotations

import hashlib
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import MatMul, Power, Trim
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.geometry import FILL, Geometry
from hls4ml_q.ir.index_ops import Index
from hls4ml_q.ir.mask_ops import Checked, HasCode, NonFinite
from hls4ml_q.ir.ops import Op, OpGraph, Placed
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.recurrent_ops import Delays
from hls4ml_q.ir.steps import Step
from hls4ml_q.ir.view import View

Order = tuple[int, ...]
_ZERO = Fraction(0)


def _channels_last_order(rank: int) -> Order:
    return (0, *range(2, rank), 1) if rank > 2 else tuple(range(rank))


@dataclass(frozen=True, eq=False)
class _Stream:
    op: Op
    view: View

    def lies_in(self, order: Sequence[int]) -> bool:
        return self.view.equals(View.in_order(self.view.shape, order))

    def order(self) -> Order:
        """The order of axes in which the data lies. If there is none, channels last if that moves it only within rows,
        as after a pixel shuffle, and else the plain order.
        """
        view, plain = self.view, tuple(range(len(self.view.shape)))
        last = _channels_last_order(len(plain))
        by_step = tuple(sorted(plain, key=lambda axis: -view.step(axis) if view.shape[axis] > 1 else -view.size))
        if order := next((order for order in (last, plain, by_step) if self.lies_in(order)), None):
            return order
        axes = view.digits_by_axis() or []
        reach = [max(stride for _, stride in axes[axis]) for axis in last if axes and axes[axis]]
        return last if reach and reach == sorted(reach, reverse=True) else plain


def channels_last(graph: OpGraph, settings: Settings) -> OpGraph:
    layout = _Layout(graph)
    for op in graph.ops:
        layout.streams[op] = layout.place(op)
    placed = graph.replaced({op: stream.op for op, stream in layout.streams.items()})
    streams = {name: layout.streams.get(at.op) for name, at in graph.tensors.items()}
    tensors = {name: Placed(s.op, s.view, graph.tensors[name].marked) for name, s in streams.items() if s}
    return replace(placed, tensors=tensors)


class _Layout:
    def __init__(self, graph: OpGraph) -> None:
        self.streams: dict[Op, _Stream] = {}
        self._geometries: dict[Hashable, Geometry] = {}  # repeated blocks move their data alike
        self._readers: dict[Op, list[Op]] = defaultdict(list)
        for op in graph.ops:
            for source in op.inputs:
                self._readers[source].append(op)

    def place(self, op: Op) -> _Stream:
        if isinstance(op, ops.Input):
            order = self._input_order(op)
            return self._result(op, order, order=order)
        x = self.streams[op.inputs[0]]
        match op:
            case ops.Reshape():
                return _Stream(x.op, x.view.reshape(op.shape))
            case ops.Transpose():
                return _Stream(x.op, x.view.transpose(op.order))
            case ops.Elementwise():
                return self._elementwise(op, x)
            case Power() | Trim() | Index() | Checked() | NonFinite() | HasCode():
                return _Stream(replace(op, inputs=(x.op,), shape=x.op.shape), x.view)
            case ops.Binary():
                return self._binary(op, x)
        return self._in_its_own_order(op, x)

    def _binary(self, op: ops.Binary, x: _Stream) -> _Stream:
        if x.view.equals((other := self.streams[op.inputs[1]]).view):
            inputs = (x.op, Composer(op.node).reshape(other.op, x.op.shape))
            return _Stream(replace(op, inputs=inputs, shape=x.op.shape), x.view)
        # Where one operand is broadcast, the other decides.
        leader = self.streams[min(op.inputs, key=lambda source: source.role == "broadcast")]
        return self._result(op, leader.order())

    def _in_its_own_order(self, op: Op, x: _Stream) -> _Stream:
        """For the ops that need their input in some order. `x` is the first input."""
        match op:
            case ops.Gather():
                return self._gather(op, x.order())
            case ops.Dense():
                return self._dense(op, x)
            case MatMul():
                return self._matmul(op)
            case ops.Reduce():
                return self._reduce(op, x)
            case ops.TopK():
                order = (*(axis for axis in x.order() if axis != op.axis), op.axis)
                return self._result(op, order, axis=len(order) - 1)
            case ops.Concat():
                order = self.streams[max(op.inputs, key=lambda source: source.size)].order()
                return self._result(op, order, axis=order.index(op.axis))
            case ops.Output():
                order = x.order()
                order = (0, *(axis for axis in order if axis)) if op.shape[:1] == (1,) else order
                return self._result(op, order, order=order)
        return self._result(op, tuple(range(len(op.shape))), plain_inputs=True)

    def _result(self, op: Op, in_order: Order, plain_inputs: bool = False, **fields: object) -> _Stream:
        """`op` on inputs that lie in this order, as its result then does."""
        inputs = [self._require(x, tuple(range(len(x.shape))) if plain_inputs else in_order, op) for x in op.inputs]
        shape = tuple(op.shape[axis] for axis in in_order)
        return _Stream(replace(op, inputs=tuple(inputs), shape=shape, **fields), View.in_order(op.shape, in_order))  # type: ignore[arg-type]

    def _require(self, source: Op, order: Order, reader: Op) -> Op:
        x, build = self.streams[source], Composer(reader.node or source.node, "reorder")
        if not x.lies_in(order):
            if isinstance(source, ops.Gather):
                x = self._gather(source, order)
            else:
                x = self._moved(build, x.op, x.view.places(), order)
        return build.reshape(x.op, [source.shape[axis] for axis in order])

    def _gather(self, op: ops.Gather, order: Order) -> _Stream:
        x = self.streams[op.inputs[0]]
        build = Composer(op.node, op.role, op.approximation)
        return self._moved(build, x.op, op.move(x.view.places(), FILL), order, op.fill)

    def _moved(self, build: Composer, source: Op, places: np.ndarray, order: Order, fill: Fraction = _ZERO) -> _Stream:
        moves = np.asarray(places.transpose(order), order="C")
        key = source.shape, moves.shape, moves.dtype, hashlib.sha256(moves.data).digest()
        if key not in self._geometries:
            self._geometries[key] = Geometry.of_moves(moves, source.shape)
        window = build.make(ops.Window, [source], moves.shape, geometry=self._geometries[key], fill=fill)
        return _Stream(window, View.in_order(places.shape, order))

    def _elementwise(self, op: ops.Elementwise, x: _Stream) -> _Stream:
        def scattered(index: np.ndarray) -> np.ndarray:
            moved = np.empty(op.size, index.dtype)
            moved[x.view.places()] = index
            return moved.reshape(x.op.shape)

        def in_stream_order(stage: Palette[Step]) -> Palette[Step]:
            if stage.is_uniform or not x.lies_in(order := x.order()):
                return stage.moved(scattered, op.shape)
            transposed = Palette.build(stage.entries, stage.aligned(len(order)).transpose(order))
            return transposed.reshape(tuple(op.shape[axis] for axis in order), x.op.shape)

        stages = tuple(map(in_stream_order, op.stages))
        return _Stream(replace(op, inputs=(x.op,), shape=x.op.shape, stages=stages), x.view)

    def _dense(self, op: ops.Dense, x: _Stream) -> _Stream:
        """Inputs that are merely shuffled within each vector, as after a Flatten, shuffle the weights instead."""
        length, plain = x.view.shape[-1], tuple(range(len(op.shape)))
        if len(op.weights) == 1 and not x.lies_in(plain):
            places = x.view.places().reshape(-1, length) - np.arange(0, x.view.size, length, dtype=np.int32)[:, None]
            if (places == places[0]).all():
                inputs = (Composer(op.node).reshape(x.op, x.view.shape),)
                weights = op.weights[..., np.argsort(places[0])]
                return _Stream(replace(op, inputs=inputs, weights=weights), View.in_order(op.shape, plain))
        return self._result(op, (*(axis for axis in x.order() if axis != plain[-1]), plain[-1]))

    def _matmul(self, op: MatMul) -> _Stream:
        """The matrices are stored by rows or by columns, whichever leaves neighbours in the stream together."""
        x, matrices = op.inputs
        view, plain = self.streams[matrices].view, (0, 1, 2)
        by_columns = min(view.shape[1:]) > 1 and view.step(1) < view.step(2)
        inputs = self._require(x, plain, op), self._require(matrices, (0, 2, 1) if by_columns else plain, op)
        return _Stream(replace(op, inputs=inputs, by_columns=bool(by_columns)), View.in_order(op.shape, plain))

    def _reduce(self, op: ops.Reduce, x: _Stream) -> _Stream:
        """Afterwards it reduces the middle axis of three."""
        order, shape = x.order(), x.view.shape
        start = next(place for place, axis in enumerate(order) if axis in op.axes and shape[axis] > 1)
        order = (*order[:start], *sorted(order[start:], key=lambda axis: axis not in op.axes))
        outer, taps = math.prod(shape[axis] for axis in order[:start]), x.view.size // op.size
        source = Composer(op.node).reshape(self._require(op.inputs[0], order, op), (outer, taps, op.size // outer))
        reduced = replace(op, inputs=(source,), shape=(outer, 1, op.size // outer), axes=(1,))
        return _Stream(reduced, View.in_order(op.shape, order))

    def _input_order(self, port: ops.Input) -> Order:
        """Channels last. The first op that cares tells which axis holds them."""
        shape = port.shape
        order = guess = port.order
        if len(shape) == 4 and not shape[3] <= 4 < shape[1]:
            guess = _channels_last_order(4)
        op = next(iter(self._readers[port]), port)
        while isinstance(op, ops.Elementwise | ops.Transpose | ops.Gather | ops.Binary | ops.Concat):
            if isinstance(op, ops.Transpose):
                before, order = order, tuple(order[axis] for axis in op.order)
                guess = before if op.order == (0, 3, 1, 2) else order if op.order[-1] == 1 else guess
            elif isinstance(op, ops.Gather) and len(shape) == 4 and set(op.places) in ({1, 2}, {2, 3}):
                guess = order if 1 in op.places else tuple(order[axis] for axis in _channels_last_order(4))
            op = self._readers[op][0]
        chosen = order if isinstance(op, ops.Window | ops.Dense | Delays) else guess
        return (0, *(axis for axis in chosen if axis)) if shape[:1] == (1,) else chosen
