"""Gathers and scatters whose indices vary. Each becomes an access to tables of the shape `(tables, rows, columns)`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hls4ml_q.frontend.registry import NodeContext, Unsupported
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import LARGE_EMBEDDING, Embedding
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.index_ops import GatherRows, Index, ScatterRows
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.steps import Affine


@dataclass(frozen=True, eq=False)
class Access:
    """How a node's tensors become tables: their axes are put in `order`, and then merged."""

    indices: Op  # (tables, accesses, columns or 1), each within its table
    columns: int
    shape: Shape  # of what is gathered, or of the updates
    order: Sequence[int] | None = None

    def table_shape(self, size: int) -> Shape:
        tables = self.indices.shape[0]
        return tables, size // (tables * self.columns), self.columns

    def as_tables(self, build: Composer, x: Op) -> Op:
        return build.reshape(build.transpose(x, self.order or ()), self.table_shape(x.size))

    def from_tables(self, build: Composer, y: Op, shape: Shape) -> Op:
        order = self.order or range(len(shape))
        return build.transpose(build.reshape(y, [shape[axis] for axis in order]), np.argsort(order).tolist())


def checked(build: Composer, indices: Op, rows: int, from_end: bool = True) -> Op:
    return build.helper("index").make(Index, [indices], indices.shape, rows=rows, from_end=from_end)


def _without_repeats(indices: Op, axis: int) -> tuple[Op, list[int]]:
    """The indices before an Expand, and the axes along which that repeats them. PyTorch gathers whole rows so."""
    if not isinstance(indices, ops.Gather) or axis in indices.places:
        return indices, []
    (source,) = indices.inputs
    if indices.fills or any(source.shape[each] > 1 for each in indices.places):
        return indices, []
    return source, sorted(indices.places)


def by_element(build: Composer, shape: Shape, indices: Op, axis: int) -> Access:
    """As GatherElements addresses data of this `shape`."""
    others = [each for each in range(len(shape)) if each != axis]
    if len(indices.shape) != len(shape) or any(indices.shape[each] > shape[each] for each in others):
        raise Unsupported(f"its indices {indices.shape} do not fit its data {shape}. Check the input's shape")
    if any(indices.shape[each] < shape[each] for each in others):
        return _by_number(build, shape, indices, axis)
    distinct, repeated = _without_repeats(indices, axis)
    within = checked(build, distinct, shape[axis])
    before = [each for each in others if each not in repeated] if repeated else others[:axis]
    after = repeated or others[axis:]
    order, tables = [*before, axis, *after], math.prod(shape[each] for each in before)
    accesses = indices.shape[axis]
    by_table = build.reshape(build.transpose(within, order), (tables, accesses, within.size // (tables * accesses)))
    return Access(by_table, math.prod(shape[each] for each in after), indices.shape, order)


def _by_number(build: Composer, shape: Shape, indices: Op, axis: int) -> Access:
    """For indices that cover only a corner of the data: the table has a row for each element."""
    corner = [slice(1) if each == axis else slice(size) for each, size in enumerate(indices.shape)]
    starts, stride = np.arange(math.prod(shape)).reshape(shape)[tuple(corner)], math.prod(shape[axis + 1 :])
    lines = Palette.of(starts).map(lambda start: Affine(stride, start))
    numbers = build.helper("address").elementwise(checked(build, indices, shape[axis]), lines)
    return Access(build.reshape(numbers, (1, indices.size, 1)), 1, indices.shape)


def by_slice(build: Composer, shape: Shape, indices: Op, batch_axes: int) -> Access:
    """As GatherND addresses data of this `shape`."""
    last, end = len(indices.shape) - 1, batch_axes + indices.shape[-1]
    if end > len(shape) or last < batch_axes or indices.shape[:batch_axes] != shape[:batch_axes]:
        raise Unsupported(f"its indices {indices.shape} do not fit its data {shape}. Check the input's shape")
    helper = build.helper("address")
    coordinates = [
        checked(build, build.helper("coordinate").gather(indices, {last: np.array([place])}), size)
        for place, size in enumerate(shape[batch_axes:end])
    ]
    row = coordinates[0]
    for coordinate, size in zip(coordinates[1:], shape[batch_axes + 1 : end]):
        row = helper.binary("add", helper.elementwise(row, Affine(size)), coordinate)
    tables = math.prod(shape[:batch_axes])
    by_table = build.reshape(row, (tables, row.size // tables, 1))
    return Access(by_table, math.prod(shape[end:]), indices.shape[:-1] + shape[end:])


def _as_tensor(build: Composer, x: Op | np.ndarray, indices: Op) -> Op:
    """A constant as a stream, which the frames of `indices` pace."""
    if isinstance(x, Op):
        return x
    helper = build.helper("constant")
    paced = helper.gather(helper.reshape(indices, [indices.size]), {0: np.zeros(x.size, int)})
    return helper.elementwise(helper.reshape(paced, x.shape), Palette.of(x).map(lambda value: Affine(0, value)))


def embedded(build: Composer, table: np.ndarray, indices: Op, bits: int | None) -> Op:
    """The row of a constant table for each of these checked indices. `bits` are those of the table's quantizer."""
    repeated = build.broadcast(build.reshape(indices, (indices.size, 1)), (indices.size, table.shape[1]))
    return build.make(Embedding, [repeated], repeated.shape, table=table, weight_bits=bits)


def gathered(build: Composer, data: Op | np.ndarray, access: Access, bits: int | None = None) -> Op:
    if isinstance(data, np.ndarray) and data.size >= LARGE_EMBEDDING and access.indices.size == access.indices.shape[1]:
        table = data.transpose(access.order or range(data.ndim)).reshape(-1, access.columns)
        return access.from_tables(build, embedded(build, table, access.indices, bits), access.shape)
    tables = access.as_tables(build, _as_tensor(build, data, access.indices))
    rows = build.make(GatherRows, [access.indices, tables], (*access.indices.shape[:2], access.columns))
    return access.from_tables(build, rows, access.shape)


def scattered(build: Composer, data: Op | np.ndarray, updates: Op | np.ndarray, access: Access, operation: str) -> Op:
    inputs = [access.indices, access.as_tables(build, _as_tensor(build, updates, access.indices))]
    if isinstance(data, Op):
        tables = access.as_tables(build, data)
        y = build.make(ScatterRows, [*inputs, tables], tables.shape, operation=operation)
    else:
        initial = data.transpose(access.order or range(data.ndim)).reshape(access.table_shape(data.size))
        y = build.make(ScatterRows, inputs, initial.shape, operation=operation, initial=initial)
    return access.from_tables(build, y, data.shape)


def gathered_along_axis(context: NodeContext) -> Op:
    """A Gather whose data and indices both vary."""
    build, data, indices = context.build, context.tensor(0), context.tensor(1)
    axis = context.axis(context.attribute("axis", 0))
    outer, rows, inner = math.prod(data.shape[:axis]), data.shape[axis], math.prod(data.shape[axis + 1 :])
    within = build.reshape(checked(build, indices, rows), (1, indices.size, 1))
    if inner > 1:
        access = Access(build.broadcast(within, (outer, indices.size, 1)), inner, (outer, indices.size, inner))
    else:  # the axis before it most likely holds channels, which come last in the stream
        access = Access(within, outer, (outer, indices.size, 1), (2, 1, 0))
    y = gathered(build, build.reshape(data, (outer, rows, inner)), access)
    return build.reshape(y, (*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :]))
