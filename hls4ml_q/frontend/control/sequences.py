"""ONNX's sequences, as lists of tensors that exist only at conversion."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hls4ml_q.frontend.composites import Definition
from hls4ml_q.frontend.control.scope import Scope, TensorList, body_of, moved_axis, refusal
from hls4ml_q.frontend.loading import MAX_NODES
from hls4ml_q.ir.source import SourceNode

Result = str | TensorList


def expand_sequence_op(scope: Scope, node: SourceNode) -> None:
    scope.require(node, node.inputs)
    own = scope.definition(node)
    try:
        results = OPERATIONS[node.op](scope, own)
    except (ValueError, IndexError, KeyError) as problem:
        raise refusal(node, f"its inputs and attributes do not fit ({problem}). Export the model again") from None
    scope.take(own)
    for result, output in zip(results, node.outputs):
        if isinstance(result, TensorList):
            scope.lists[output] = result
        else:
            scope.bind(node, result, output)


def stacked(own: Definition, sequence: TensorList) -> str:
    """The items along a new first axis."""
    return sequence.stacked or _stack(own, sequence, 0)


def unstacked(own: Definition, tensor: str, count: int) -> TensorList:
    """The places of a tensor's first axis. The nodes of the items that nothing reads are dropped later."""
    return TensorList(tuple(own.add("Gather", tensor, np.array(i), role="item") for i in range(count)), tensor)


def _stack(own: Definition, sequence: TensorList, axis: int) -> str:
    parts = [own.add("Unsqueeze", item, np.array([axis]), role="part") for item in sequence.items]
    return own.add("Concat", *parts, role="stack", axis=axis)


def _first_input(scope: Scope, own: Definition) -> TensorList:
    if own.inputs[0] not in scope.lists:
        raise ValueError("its first input is not a sequence")
    return scope.lists[own.inputs[0]]


def _constant(scope: Scope, own: Definition, position: int, what: str) -> np.ndarray:
    if (value := scope.constant(own.inputs[position])) is None:
        raise refusal(own.node, f"its {what} depends on the data. It must be a constant")
    return value


def _position(scope: Scope, own: Definition, position: int, last: int) -> int:
    """Counted from the front. It is `last` if the input is absent."""
    if not own.inputs[position]:
        return last
    length = len(_first_input(scope, own).items)
    index = int(_constant(scope, own, position, "position").item())
    if not -length <= index <= last:
        raise IndexError(f"a sequence of {length} tensors has no position {index}")
    return index + length if index < 0 else index


def _construct(scope: Scope, own: Definition) -> list[Result]:
    return [TensorList(own.node.inputs)]


def _length(scope: Scope, own: Definition) -> list[Result]:
    return [own.add("Identity", np.array(len(_first_input(scope, own).items)), role="length")]


def _at(scope: Scope, own: Definition) -> list[Result]:
    sequence = _first_input(scope, own)
    if own.inputs[1] and scope.constant(own.inputs[1]) is None:
        return [own.add("Gather", stacked(own, sequence), own.inputs[1])]
    return [sequence.items[_position(scope, own, 1, len(sequence.items) - 1)]]


def _insert(scope: Scope, own: Definition) -> list[Result]:
    items = _first_input(scope, own).items
    position = _position(scope, own, 2, len(items))
    return [TensorList((*items[:position], own.inputs[1], *items[position:]))]


def _erase(scope: Scope, own: Definition) -> list[Result]:
    items = list(_first_input(scope, own).items)
    del items[_position(scope, own, 1, len(items) - 1)]
    return [TensorList(tuple(items))]


def _concat(scope: Scope, own: Definition) -> list[Result]:
    sequence, axis = _first_input(scope, own), own.node.attributes["axis"]
    if not sequence.items:
        raise ValueError("its sequence is empty")
    if not own.node.attributes.get("new_axis"):
        return [own.add("Concat", *sequence.items, axis=axis)]
    if not sequence.stacked:
        return [_stack(own, sequence, axis)]
    scope.require(own.node, [sequence.stacked])
    return [moved_axis(own, sequence.stacked, len(scope.shape(sequence.stacked)), 0, axis)]


def _split(scope: Scope, own: Definition) -> list[Result]:
    x, axis = own.inputs[0], own.node.attributes.get("axis", 0)
    shape = scope.shape(x)
    sizes = _constant(scope, own, 1, "split") if own.inputs[1] else np.array(1)
    if sizes.min(initial=1) < (1 if sizes.ndim == 0 else 0) or (sizes.ndim and sizes.sum() != shape[axis]):
        raise ValueError(f"an axis of {shape[axis]} cannot be split by {sizes.tolist()}")
    starts = np.cumsum(sizes) - sizes if sizes.ndim else np.arange(0, shape[axis], sizes.item())
    if len(starts) > MAX_NODES:
        raise refusal(own.node, f"it makes {len(starts):,} tensors, and the limit is {MAX_NODES:,}. Use larger parts")
    if not own.inputs[1] and not own.node.attributes.get("keepdims", 1):
        items = (own.add("Gather", x, np.array(start), role="item", axis=axis) for start in starts)
        return [TensorList(tuple(items), moved_axis(own, x, len(shape), axis, 0))]
    bounds = zip(starts, [*starts[1:], shape[axis]])
    return [TensorList(tuple(own.add("Slice", x, *np.array([[a], [b], [axis]]), role="item") for a, b in bounds))]


def _map(scope: Scope, own: Definition) -> list[Result]:
    node, calls = own.node, []
    for position in range(len(_first_input(scope, own).items)):
        arguments = [scope.lists[x].items[position] if x in scope.lists else x for x in node.inputs]
        calls.append(scope.inline(node, body_of(node, "body"), arguments))
    return [TensorList(tuple(call[number] for call in calls)) for number in range(len(node.outputs))]


OPERATIONS: dict[str, Callable[[Scope, Definition], list[Result]]] = {
    "ConcatFromSequence": _concat,
    "SequenceAt": _at,
    "SequenceConstruct": _construct,
    "SequenceEmpty": _construct,
    "SequenceErase": _erase,
    "SequenceInsert": _insert,
    "SequenceLength": _length,
    "SequenceMap": _map,
    "SplitToSequence": _split,
}
