"""Gathers and scatters by element or by slice. With constant indices, each is a table of places."""

from __future__ import annotations

import math

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers import computed_indices
from hls4ml_q.frontend.handlers.elementwise import operand_of
from hls4ml_q.frontend.handlers.movement import check_length
from hls4ml_q.frontend.handlers.reductions import product
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Subscripts
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.steps import Affine, Polyline, Round


def _numbered(shape: Shape) -> np.ndarray:
    return np.arange(math.prod(shape)).reshape(shape)


def _taken(build: Composer, x: Op, places: np.ndarray) -> Op:
    return build.reshape(build.gather(build.reshape(x, [x.size]), {0: places.ravel()}), places.shape)


def _addressed(context: NodeContext) -> np.ndarray:
    """The numbers of the elements that the indices stand for."""
    numbers, indices = _numbered(context.shape(0)), context.constant(1).astype(np.int64)
    if not context.node.op.endswith("ND"):
        coordinates: list[np.ndarray] = list(np.indices(indices.shape, sparse=True))
        coordinates[context.axis(context.attribute("axis", 0), numbers.ndim)] = indices
        return numbers[tuple(coordinates)]
    batches = np.indices(indices.shape[:-1], sparse=True)[: context.attribute("batch_dims", 0)]
    check_length(math.prod(indices.shape[:-1] + numbers.shape[len(batches) + indices.shape[-1] :]))
    return np.asarray(numbers[(*batches, *np.moveaxis(indices, -1, 0))])


def _computed_access(context: NodeContext) -> computed_indices.Access:
    build, shape, indices = context.build, context.shape(0), context.tensor(1)
    if context.node.op.endswith("ND"):
        access = computed_indices.by_slice(build, shape, indices, context.attribute("batch_dims", 0))
    else:
        axis = context.axis(context.attribute("axis", 0), len(shape))
        access = computed_indices.by_element(build, shape, indices, axis)
    check_length(math.prod(access.shape))
    return access


@converts("GatherElements", attributes="axis", axes=axis_rules.by_element)
@converts("GatherND", attributes="batch_dims", axes=axis_rules.by_slice)
def gather(context: NodeContext) -> Op:
    """With constant or computed indices."""
    if isinstance(context.operand(1), Op):
        bits = table.exact_bits if isinstance(table := context.operand(0), Constant) else None
        return computed_indices.gathered(context.build, operand_of(context, 0), _computed_access(context), bits)
    places = _addressed(context)
    return _taken(context.build, context.tensor(), places)


def _contributions(targets: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` elements, the numbers of its updates in their order, and then FILL."""
    counts, order = np.bincount(targets, minlength=size), np.argsort(targets, kind="stable")
    check_length(size * counts.max())
    table = np.full((size, counts.max()), FILL)
    table[targets[order], np.arange(len(order)) - (counts.cumsum() - counts)[targets[order]]] = order
    return table


def _from_operands(build: Composer, operands: list[Op | np.ndarray], places: np.ndarray, neutral: int) -> Op:
    """`places` count through the operands, tensors or constants, one after the other."""
    varies = np.concatenate([np.full(x.size, isinstance(x, Op)) for x in operands])
    values = np.concatenate([np.zeros(x.size) if isinstance(x, Op) else x.ravel() for x in operands])
    joined = build.concat([build.reshape(x, [x.size]) for x in operands if isinstance(x, Op)], 0)
    y = _taken(build, joined, np.where(varies[places] & (places != FILL), (varies.cumsum() - 1)[places], FILL))
    constants = np.where(places == FILL, neutral, values[places])
    return build.elementwise(y, Palette.of(constants).map(lambda value: Affine(1, value)))


def _check_updates(updates: Op | np.ndarray, shape: Shape) -> None:
    if updates.shape != shape:
        raise Unsupported(f"its updates have the shape {updates.shape}, not {shape}. Check the input's shape")


def _scatter_by_computed(context: NodeContext) -> Op:
    access, updates = _computed_access(context), operand_of(context, 2)
    _check_updates(updates, access.shape)
    operation = context.option("reduction", "none", "add", "max", "min").replace("none", "set")
    return computed_indices.scattered(context.build, operand_of(context, 0), updates, access, operation)


@converts("ScatterElements", "Scatter", attributes="axis reduction", axes=axis_rules.by_element)
@converts("ScatterND", attributes="reduction")
def scatter(context: NodeContext) -> Op:
    """With any reduction, but `mul` only with constant indices. Without one, an element's last update counts."""
    if isinstance(context.operand(1), Op):
        return _scatter_by_computed(context)
    build, shape, targets = context.build, context.shape(0), _addressed(context)
    data, updates = operand_of(context, 0), operand_of(context, 2)
    _check_updates(updates, targets.shape)
    kind = context.option("reduction", "none", "add", "mul", "max", "min", "mean")
    own, others = np.arange(data.size)[:, None], _contributions(targets.ravel(), data.size)
    places = np.hstack([own, np.where(others == FILL, own if kind in ("max", "min") else FILL, others + data.size)])
    if kind == "none":
        return _from_operands(build, [data, updates], places.max(axis=1).reshape(shape), 0)
    counts = (places != FILL).sum(axis=1).reshape(shape)
    if kind in ("add", "mean") and not isinstance(data, Op) and not data.any():
        places = places[:, 1:]
    # The last axis stays last, so that whole rows of features move together.
    places = places.reshape(-1, shape[-1], places.shape[1]).swapaxes(1, 2)
    terms = _from_operands(build.helper("terms"), [data, updates], places, int(kind == "mul"))
    y = (
        product(context, terms, [1])
        if kind == "mul"
        else build.reduce(kind if kind in ("max", "min") else "sum", terms, [1])
    )
    y = build.reshape(y, shape)
    if kind != "mean":
        return y
    rounding = [Round("floor")] if context.integers(0) else []
    return build.elementwise(y, Palette.of(counts).map(lambda count: Affine(1 / count)), *rounding)


def _sequence_axes(context: NodeContext) -> Subscripts:
    labels = [None, "n"] if context.attribute("batch_axis", 1) else ["n", None]
    return Subscripts([labels, "n"], [labels], broadcasts=False)


@converts("ReverseSequence", attributes="batch_axis time_axis", axes=_sequence_axes)
def reverse_sequence(context: NodeContext) -> Op:
    """With constant or computed lengths."""
    build, shape, lengths = context.build, context.shape(0), operand_of(context, 1)
    time_axis = context.option("time_axis", 0, 1)
    steps, sequences = shape[time_axis], shape[1 - time_axis]
    if context.attribute("batch_axis", 1) != 1 - time_axis or lengths.shape != (sequences,):
        raise Unsupported(f"its lengths {lengths.shape} do not fit its input {shape} and axes. Export the model again")
    if isinstance(lengths, Op):
        return _reversed_by_computed(context, lengths, time_axis)
    if lengths.min() < 0 or lengths.max() > steps:
        raise Unsupported(f"its lengths must lie from 0 to {steps}. Export the model again")
    times = np.arange(steps)
    sources = np.where(times < lengths[:, None], lengths[:, None] - 1 - times, times)
    places = _numbered(shape).swapaxes(time_axis, 1)[np.arange(sequences)[:, None], sources]
    return _taken(build, context.tensor(), places.swapaxes(time_axis, 1))


def _reversed_by_computed(context: NodeContext, lengths: Op, time_axis: int) -> Op:
    build, shape = context.build, context.shape(0)
    steps, sequences = shape[time_axis], lengths.size

    def source_of(time: int) -> Polyline:
        """As a function of the length: `time` itself in a sequence that has ended, else `length - 1 - time`."""
        return Polyline((time, time + 1), (Affine(0, time), Affine(-time, time * (time + 1)), Affine(1, -1 - time)))

    within = computed_indices.checked(build, lengths, steps + 1, from_end=False)
    repeated = build.broadcast(build.reshape(within, (sequences, 1)), (sequences, steps))
    functions = Palette.build([source_of(time) for time in range(steps)], np.arange(steps))
    sources = build.reshape(build.helper("sources").elementwise(repeated, functions), (sequences, steps, 1))
    order = (1 - time_axis, time_axis, *range(2, len(shape)))
    access = computed_indices.Access(sources, math.prod(shape[2:]), shape, order)
    return computed_indices.gathered(build, operand_of(context, 0), access)
