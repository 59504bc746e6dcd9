"""Makes a loop one node that runs its body on states and on sequences, if that body can be built as a cell."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.composites import Definition
from hls4ml_q.frontend.control.loop_form import Carried, Loop
from hls4ml_q.frontend.control.scope import Scope, TensorList, moved_axis
from hls4ml_q.frontend.control.sequences import stacked
from hls4ml_q.frontend.control.trip_count import TripCount
from hls4ml_q.ir.source import Body, LoopStep, SourceNode


def reuse_body(scope: Scope, loop: Loop, trips: TripCount) -> list[str | TensorList] | None:
    """The last of each carried value, then each collected one with its steps in front. None if the body is no cell."""
    if trips.steps < 2 or not loop.results:
        return None
    own = scope.definition(loop.node)
    states = [each for each in loop.carried if each.previous not in trips.known]
    results = [*(each.next for each in states), *(each.value for each in loop.collected)]
    nodes, sequences = _without_sequences(scope, own, loop, trips)
    read = _read_by(nodes, results)
    if (counted := _counters_as_sequences(own, trips, read)) is None:
        return None
    sequences |= counted
    scope.take(own)

    inner = loop.own_tensors
    operands = {each.previous: each.initial for each in states} | sequences
    operands |= {tensor: tensor for tensor in read if tensor not in inner}
    if not all(tensor in scope.values for tensor in operands.values()):
        return None
    step = LoopStep(Body((*operands,), (*nodes,), {}, (*results,)), len(states), len(sequences), trips.steps)
    if (outputs := _as_one_node(scope, loop.node, step, [*operands.values()])) is None:
        return None
    return [*_last_values(scope, loop, trips, dict(zip(states, outputs))), *outputs[len(states) :]]


def _read_by(nodes: list[SourceNode], results: list[str]) -> list[str]:
    inputs = (tensor for node in nodes for tensor in node.inputs if tensor)
    return list(dict.fromkeys([*inputs, *results]))


def _counters_as_sequences(own: Definition, trips: TripCount, read: list[str]) -> dict[str, str] | None:
    """For each tensor that depends only on the step, its values in all steps. None if a shape changes."""
    sequences = {}
    for tensor in filter(trips.known.__contains__, read):
        values = [step[tensor] for step in trips.values]
        if len({value.shape for value in values}) > 1:
            return None
        sequences[tensor] = own.add("Identity", np.stack(values), role="steps")
    return sequences


def _as_one_node(scope: Scope, node: SourceNode, step: LoopStep, operands: list[str]) -> list[str] | None:
    """Adds the node and gives its outputs, if it converts."""
    outputs = [scope.unused_name(f"{node.name}:output:{number}") for number in range(len(step.body.outputs))]
    try:
        step = _simplified(scope, step, operands)
    except ModelError:  # unrolled, it may still convert, and else the error names the node
        return None
    accepted = scope.accepts(replace(node, inputs=(*operands,), outputs=(*outputs,), attributes={"step": step}))
    return outputs if accepted else None


def _last_values(scope: Scope, loop: Loop, trips: TripCount, of_states: dict[Carried, str]) -> list[str]:
    """Of each carried value. A counter's is a constant."""
    last = []
    for each in loop.carried:
        if each in of_states:
            last.append(of_states[each])
        elif (value := trips.values[-1].get(each.next)) is not None:
            last.append(scope.add_constant(scope.unused_name(f"{each.previous}:last"), value))
        else:
            last.append(each.next)
    return last


def _simplified(scope: Scope, step: LoopStep, operands: list[str]) -> LoopStep:
    """With no control flow or arithmetic on shapes left in its body."""
    shapes, constants = [*map(scope.shape, operands)], [*map(scope.constant, operands)]
    graph = scope.without_control_flow(step.graph(shapes, constants, scope.source.opset))
    own_constants = {name: value for name, value in graph.constants.items() if name not in step.body.inputs}
    return replace(step, body=replace(step.body, nodes=graph.nodes, constants=own_constants))


def _without_sequences(
    scope: Scope, own: Definition, loop: Loop, trips: TripCount
) -> tuple[list[SourceNode], dict[str, str]]:
    """A node that picks a step's part of an outer tensor becomes a sequence: all steps' parts, along a first axis.

    Gives the other nodes that depend on the data, and for each part's tensor its sequence.
    """
    nodes, sequences, inner = [], {}, loop.own_tensors
    for node in loop.nodes:
        if not trips.known.isdisjoint(node.outputs):
            continue
        picks = node.op in ("Gather", "SequenceAt", "Slice") and len(node.inputs) > 1 and node.inputs[0] not in inner
        if picks and all(x in trips.known or scope.constant(x) is not None for x in node.inputs[1:] if x):
            arguments = [[step.get(x, scope.constant(x)) for x in node.inputs[1:]] for step in trips.values]
            if sequence := _sequence(scope, own, node, arguments):
                sequences[node.outputs[0]] = sequence
                continue
        nodes.append(node)
    return nodes, sequences


def _sequence(scope: Scope, own: Definition, node: SourceNode, arguments: list[list[np.ndarray | None]]) -> str | None:
    """`arguments` are the node's further inputs in each step. None if the parts make no plain sequence."""
    data = node.inputs[0]
    try:
        if node.op == "SequenceAt":
            data, shape = stacked(own, scope.lists[data]), (0, *scope.shape(scope.lists[data].items[0]))
        else:
            shape = scope.shape(data)
        if node.op == "Slice":
            by_step = [_slice_places(shape, *each) for each in arguments]
            places = {axis: np.stack([step[axis] for step in by_step]) for axis in by_step[0]}
            (axis,) = (axis for axis, each in places.items() if (each != each[0]).any())
        else:
            axis = range(len(shape))[node.attributes.get("axis", 0)]
            places = {axis: np.stack([np.asarray(each[0]) for each in arguments])}
    except (ValueError, IndexError, KeyError, TypeError):
        return None
    for other, each in places.items():
        if other != axis and not np.array_equal(each[0], np.arange(shape[other])):
            data = own.add("Gather", data, each[0], role="part", axis=other)
    in_order = np.array_equal(places[axis].ravel(), np.arange(shape[axis]))
    if in_order and places[axis].shape in ((shape[axis],), (shape[axis], 1)):  # so that the axis can be time
        steps = data if places[axis].ndim == 1 else own.add("Unsqueeze", data, np.array([axis + 1]), role="steps")
    else:
        steps = own.add("Gather", data, places[axis], role="steps", axis=axis)
    return moved_axis(own, steps, len(shape) + places[axis].ndim - 1, axis, 0)


def _slice_places(shape: tuple[int, ...], *bounds: np.ndarray | None) -> dict[int, np.ndarray]:
    starts, ends, axes, strides = (None if each is None else each.tolist() for each in (*bounds, None, None)[:4])
    cuts = zip(axes or range(len(starts or ())), starts or (), ends or (), strides or [1] * len(shape))
    return {range(len(shape))[a]: np.arange(shape[a])[max(b, -shape[a]) : e : stride] for a, b, e, stride in cuts}
