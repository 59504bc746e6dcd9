"""Runs the part of a loop that depends on no data, such as its counters, and finds how many steps it can take."""

from __future__ import annotations

import math
from collections import ChainMap
from dataclasses import dataclass

import numpy as np

from hls4ml_q.frontend.control.loop_form import Carried, Loop
from hls4ml_q.frontend.control.scope import Scope, refusal
from hls4ml_q.frontend.registry import Constant, Unsupported
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.source import Body, SourceNode

MAX_STEPS = 2**14
_SAME_VALUE = ("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze")


@dataclass(frozen=True)
class TripCount:
    known: set[str]  # the loop's tensors that depend on no data
    values: list[dict[str, np.ndarray]]  # of those, in each step that may run
    conditions: list[str]  # those of the loop's `limit`, `starts` and `continues` that depend on the data

    @property
    def steps(self) -> int:
        return len(self.values)


def count_steps(scope: Scope, loop: Loop) -> TripCount:
    counters, nodes, known = _known_part(scope, loop)

    def is_known(tensor: str) -> bool:
        return tensor in known or scope.constant(tensor) is not None

    conditions = [tensor for tensor in (loop.limit, loop.starts, loop.continues) if tensor and not is_known(tensor)]
    tests = list(filter(is_known, _conjuncts(loop, loop.continues)))
    # Where the data end a loop, they must do so before an index leaves its tensor.
    lengths = _indexed_lengths(scope, loop, known) if conditions else {}
    most = _most_steps(scope, loop)
    if most > MAX_STEPS and not lengths and _always_hold(scope, tests, known):
        raise _unbounded(loop, bool(conditions))

    steps: list[dict[str, np.ndarray]] = []
    carried = {each.previous: scope.values[each.initial] for each in counters}
    while len(steps) < most:
        if len(steps) == MAX_STEPS:
            raise _unbounded(loop, bool(conditions))
        values = ChainMap({loop.iteration: Constant(np.array(len(steps))), **carried}, scope.values)
        _evaluate(scope, nodes, values)
        arrays = _arrays([*known, *tests], values)
        if _leaves_a_tensor(arrays, lengths):
            break
        steps.append(arrays)
        if not all(arrays[test].all() for test in tests):
            break
        carried = {each.previous: values[each.next] for each in counters}
    return TripCount(known, steps, conditions)


def _most_steps(scope: Scope, loop: Loop) -> float:
    starts = scope.constant(loop.starts)
    return 0 if starts is not None and not starts.all() else _largest(scope, loop.limit)


def _always_hold(scope: Scope, tests: list[str], known: set[str]) -> bool:
    """Whether they are all constants that are true, so that none can end the loop."""
    return all(test not in known and np.all(scope.constant(test)) for test in tests)


def _arrays(names: list[str], values: ChainMap[str, Op | Constant]) -> dict[str, np.ndarray]:
    return {name: value.value for name in names if isinstance(value := values.get(name), Constant)}


def _leaves_a_tensor(arrays: dict[str, np.ndarray], lengths: dict[str, int]) -> bool:
    return any(np.max(arrays[index]) >= length or np.min(arrays[index]) < -length for index, length in lengths.items())


def _unbounded(loop: Loop, depends_on_data: bool) -> Exception:
    if depends_on_data:
        reason = f"the data decide how many steps it takes, and nothing keeps them to {MAX_STEPS:,} or fewer"
        return refusal(loop.node, f"{reason}. Give it a constant trip count as well, or bound its own with Min")
    return refusal(loop.node, f"it takes more than {MAX_STEPS:,} steps. Use a shorter sequence")


def _known_part(scope: Scope, loop: Loop) -> tuple[list[Carried], list[SourceNode], set[str]]:
    """The carried values, the nodes and the tensors that depend only on constants and on the number of the step."""
    counters = [each for each in loop.carried if scope.constant(each.initial) is not None]
    while True:
        known, nodes = {loop.iteration, *(each.previous for each in counters)}, []
        for node in loop.nodes:
            is_plain = "Sequence" not in node.op and not any(isinstance(x, Body) for x in node.attributes.values())
            if is_plain and all(x in known or scope.constant(x) is not None for x in node.inputs if x):
                nodes.append(node)
                known.update(filter(None, node.outputs))
        still = [each for each in counters if each.next in known or scope.constant(each.next) is not None]
        if len(still) == len(counters):
            return counters, nodes, known
        counters = still


def _evaluate(scope: Scope, nodes: list[SourceNode], values: ChainMap[str, Op | Constant]) -> None:
    for node in nodes:
        try:
            values.update(zip(node.outputs, scope.converter(node, [values[x] if x else None for x in node.inputs])))
        except Unsupported as problem:
            raise refusal(node, str(problem)) from None


def _conjuncts(loop: Loop, condition: str) -> list[str]:
    """The condition, and the tensors that must all be true for it to be."""
    found = [condition]
    for node in reversed(loop.nodes):
        if node.op == "And" and node.outputs[0] in found:
            found += node.inputs
    return found


def _indexed_lengths(scope: Scope, loop: Loop, known: set[str]) -> dict[str, int]:
    """For each known index into a tensor or a sequence of the graph around, the shortest length that it meets."""
    lengths: dict[str, int] = {}
    for node in loop.nodes:
        if node.op not in ("Gather", "SequenceAt") or len(node.inputs) != 2 or node.inputs[1] not in known:
            continue
        data, index = node.inputs
        if data in scope.lists:
            length = len(scope.lists[data].items)
        elif data in scope.values and (shape := scope.shape(data)):
            length = shape[node.attributes.get("axis", 0) % len(shape)]
        else:
            continue
        lengths[index] = min(length, lengths.get(index, length))
    return lengths


def _largest(scope: Scope, tensor: str) -> float:
    """A bound of a tensor's values, as far as the nodes that make it state one."""
    if (value := scope.constant(tensor)) is not None:
        return float(value.max(initial=0))
    node = next((node for node in reversed(scope.nodes) if tensor in node.outputs), None)
    if not tensor or node is None:
        return math.inf
    if node.op == "Clip":
        return min(node.attributes.get("max", math.inf), _largest(scope, (*node.inputs, "", "")[2]))
    if node.op == "Min":
        return min(_largest(scope, each) for each in node.inputs)
    return _largest(scope, node.inputs[0]) if node.op in _SAME_VALUE else math.inf
