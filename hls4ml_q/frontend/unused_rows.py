"""NonMaxSuppression gives a fixed number of rows, of which the last are unused. This keeps them out of the results.

The nodes behind it must treat each row by itself. An output then gets 0 in its unused rows, or -1 if it holds indices.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.composites import Definition
from hls4ml_q.frontend.control.scope import refusal, renamed
from hls4ml_q.frontend.dtypes import result_dtypes
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converter_of, has_trait
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.frontend.walk import Walk
from hls4ml_q.ir.box_ops import NO_BOX
from hls4ml_q.ir.source import SourceGraph, SourceNode
from hls4ml_q.reference import run_node


@dataclass(frozen=True)
class _Rows:
    """Where a tensor has a place for each row of `origin`'s result, or for the first of them."""

    origin: SourceNode
    axis: int


def with_unused_rows_cleared(source: SourceGraph) -> SourceGraph:
    if not any(node.op == "NonMaxSuppression" and source.varies(node) for node in source.nodes):
        return source
    walk = _RowWalk(source)
    walk.run()
    dtypes = {name: value.dtype.name for name, value in source.constants.items()}
    dtypes |= {port.tensor: port.dtype for port in source.inputs}
    for node in source.nodes:
        dtypes.update(zip(node.outputs, result_dtypes(node, dtypes, source.opset)))

    constants, clearing = dict(source.constants), list[SourceNode]()
    affected = {x: rows for x in source.outputs if (rows := walk.rows.get(x)) and x not in rows.origin.outputs}
    raw = {tensor: f"{tensor}:with_unused_rows" for tensor in affected if tensor in walk.values}
    for tensor in raw:
        own = Definition(affected[tensor].origin, constants, walk.names)
        _clear(own, raw[tensor], walk.shape(tensor), affected[tensor].axis, np.dtype(dtypes[tensor]))
        clearing += [*own.nodes[:-1], replace(own.nodes[-1], outputs=(tensor,))]
    return replace(source, nodes=(*(renamed(node, raw) for node in source.nodes), *clearing), constants=constants)


def _clear(own: Definition, tensor: str, shape: tuple[int, ...], axis: int, dtype: np.dtype) -> None:
    first_column = own.add("Gather", own.node.outputs[0], np.array(0), role="column", axis=1)
    places = np.arange(shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
    used = own.add("Greater", own.add("Gather", first_column, places, role="places"), np.array(NO_BOX), role="used")
    own.add("Where", used, tensor, np.array(NO_BOX if dtype.kind == "i" else 0, dtype), role="cleared")


class _RowWalk(Walk):
    def __init__(self, source: SourceGraph) -> None:
        super().__init__(source)
        self.rows: dict[str, _Rows] = {}
        self._counts: dict[str, SourceNode] = {}  # constants that were computed from the number of rows

    def adapt(self, node: SourceNode) -> SourceNode:
        given = {place: self.rows[tensor] for place, tensor in enumerate(node.inputs) if tensor in self.rows}
        counted = next((self._counts[tensor] for tensor in node.inputs if tensor in self._counts), None)
        if not self.source.varies(node):
            if origin := counted or next((rows.origin for rows in given.values()), None):
                self._counts |= dict.fromkeys(node.outputs, origin)
            return node
        if counted and not (has_trait(node, Trait.RESHAPE) or node.op == "Expand"):
            raise _refusal(node, counted, "uses the number of boxes")
        if given:
            first = next(iter(given.values()))
            try:
                axes = _result_axes(NodeContext(node, self.operands(node), self.source.opset), given)
            except (Unsupported, ModelError, ValueError, IndexError):
                axes = None
            if axes is None or any(rows.origin is not first.origin for rows in given.values()):
                raise _refusal(node, first.origin, "works across the boxes")
            self.rows |= {tensor: replace(first, axis=axis) for tensor, axis in zip(node.outputs, axes)}
        elif node.op == "NonMaxSuppression":
            self.rows[node.outputs[0]] = _Rows(node, 0)
        return node


def _refusal(node: SourceNode, origin: SourceNode, deed: str) -> ModelError:
    return refusal(
        node,
        f"it {deed} that node {origin.name!r} selects, but the hardware pads those to a fixed number. "
        "Cut the model before it with the setting Outputs",
    )


def _result_axes(context: NodeContext, given: dict[int, _Rows]) -> list[int] | None:
    """The axis of the rows in each output. None unless the node treats each row by itself."""
    node, (place, rows) = context.node, next(iter(given.items()))
    shape = context.shape(place)
    if has_trait(node, Trait.RESHAPE):
        new = run_node(node, [np.broadcast_to(np.int8(0), shape), context.optional(1)], context.opset)[0].shape
        before = math.prod(shape[: rows.axis])
        return [[(math.prod(new[:axis]), size) for axis, size in enumerate(new)].index((before, shape[rows.axis]))]
    if node.op == "GatherND" and list(given) == [1] and rows.axis < len(shape) - 1:
        return [rows.axis]
    if node.op == "Slice" and _keeps_first_rows(context, rows.axis):
        return [rows.axis]
    converter = converter_of(node)
    if converter is None or converter.axes is None:
        return None
    subscripts = converter.axes(context)
    (label,) = {subscripts.inputs[place][own.axis] for place, own in given.items()}
    outputs = [*subscripts.outputs, *[subscripts.outputs[-1]] * len(node.outputs)]
    return None if label is None else [list(labels).index(label) for labels in outputs]


def _keeps_first_rows(context: NodeContext, axis: int) -> bool:
    """And as many of them however many rows there are, as `[:300]` does and `[:-1]` does not."""
    starts, ends, rank = context.constant(1, "starts"), context.constant(2, "ends"), len(context.shape(0))
    axes, steps = context.optional(3, "axes"), context.optional(4)
    cuts = zip(range(len(starts)) if axes is None else axes, starts, ends, [1] * len(ends) if steps is None else steps)
    return all(start == 0 and end > 0 and step == 1 for cut, start, end, step in cuts if cut % rank == axis)
