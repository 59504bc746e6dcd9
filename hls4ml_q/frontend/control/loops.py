"""Loop and Scan. A body that is a recurrent cell is built once and reused, and any other is unrolled."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from hls4ml_q.frontend.composites import Definition
from hls4ml_q.frontend.control.loop_form import Carried, Collected, Loop, read_loop
from hls4ml_q.frontend.control.reuse import reuse_body
from hls4ml_q.frontend.control.scope import Scope, TensorList, moved_axis, refusal, scalar
from hls4ml_q.frontend.control.sequences import stacked, unstacked
from hls4ml_q.frontend.control.trip_count import TripCount, count_steps
from hls4ml_q.ir.source import Body, SourceNode

log = logging.getLogger(__name__)


def expand_loop(scope: Scope, node: SourceNode) -> None:
    loop = read_loop(scope, node)
    trips = count_steps(scope, loop)
    loop.collected = [each for each in loop.collected if each.output in scope.read]
    if loop.collected and (trips.conditions or not trips.steps):
        length = "depends on the data" if trips.conditions else "is zero"
        remedy = "Give it a constant trip count above zero, and mask the steps that should not count with Where"
        raise refusal(node, f"the length of its output {loop.collected[0].output!r} {length}. {remedy}")
    if trips.conditions:
        _hold_after_the_end(scope, loop, trips)
    _drop_unread(scope, loop)

    if (results := reuse_body(scope, loop, trips)) is None:
        results = _unrolled(scope, loop, trips.steps)
        if trips.steps == 1 and any(each.previous not in trips.known for each in loop.carried):
            scope.single_steps.append(node.name)
    for carried, last in zip(loop.carried, results):
        scope.bind(node, str(last), carried.output)
    for collected, steps in zip(loop.collected, results[len(loop.carried) :]):
        _bind_collected(scope, loop, collected, steps, trips.steps)


def _hold_after_the_end(scope: Scope, loop: Loop, trips: TripCount) -> None:
    """The loop takes all the steps that it may. In those behind its true end, the carried values stay as they are."""
    if any(each.initial in scope.lists for each in loop.carried):
        raise refusal(loop.node, "the data decide how many steps it takes, so it cannot carry a sequence. Use tensors")
    before, within = scope.definition(loop.node), scope.definition(loop.node)
    running, starts = f"{loop.node.name}:running", scalar(before, loop.starts, "starts")
    tests = []
    if loop.limit in trips.conditions:
        tests.append(within.add("Less", loop.iteration, scalar(before, loop.limit, "limit"), role="within_limit"))
    if loop.continues in trips.conditions:
        tests.append(running)
    elif loop.starts in trips.conditions:
        tests.append(starts)
    active = tests[0] if len(tests) == 1 else within.add("And", *tests, role="active")

    carried = []
    for each in loop.carried:
        value = each.next
        if each.previous in trips.known:  # a counter runs on, so that the indices made from it stay constants
            carried.append(replace(each, output=""))
            each = replace(each, previous=f"{each.previous}:held")
        carried.append(replace(each, next=within.add("Where", active, value, each.previous, role="held")))
    if running in tests:
        continues = scalar(within, loop.continues, "continues")
        carried.append(Carried(starts, running, within.add("And", active, continues, role="running")))
    scope.take(before)
    scope.take_constants(within)
    loop.nodes, loop.carried = [*loop.nodes, *within.nodes], carried


def _drop_unread(scope: Scope, loop: Loop) -> None:
    needed = {each.value for each in loop.collected}
    needed |= {each.next for each in loop.carried if each.output and each.output in scope.read}
    count = -1
    while len(needed) > count:
        count = len(needed)
        for node in reversed(loop.nodes):
            if not needed.isdisjoint(node.outputs):
                needed.update(filter(None, node.inputs))
        needed |= {each.next for each in loop.carried if each.previous in needed}
    loop.nodes = [node for node in loop.nodes if not needed.isdisjoint(node.outputs)]
    loop.carried = [x for x in loop.carried if x.previous in needed or (x.output and x.output in scope.read)]


def _unrolled(scope: Scope, loop: Loop, steps: int) -> list[str | TensorList]:
    """The last of each carried value, then every step's value of each collected one."""
    log.info("Node %r is unrolled into %d steps.", loop.node.name, steps)
    body = Body((loop.iteration, *(each.previous for each in loop.carried)), (*loop.nodes,), {}, (*loop.results,))
    carried, collected = [each.initial for each in loop.carried], []
    for step in range(steps):
        iteration = scope.add_constant(f"{loop.iteration}:{step}", np.array(step))
        results = scope.inline(loop.node, body, [iteration, *carried])
        carried = results[: len(carried)]
        collected.append(results[len(carried) :])
    return [*carried, *map(TensorList, zip(*collected))]


def _bind_collected(scope: Scope, loop: Loop, collected: Collected, steps: str | TensorList, count: int) -> None:
    """`steps` is a tensor with the steps on its first axis, or a list of them."""
    own = scope.definition(loop.node)
    if not collected.appended_to:
        tensor = steps if isinstance(steps, str) else stacked(own, steps)
        scope.bind(loop.node, _arranged(scope, own, tensor, collected), collected.output)
        return
    new = unstacked(own, steps, count) if isinstance(steps, str) else steps
    scope.take(own)
    earlier = scope.lists[collected.appended_to].items
    scope.lists[collected.output] = TensorList((*earlier, *new.items)) if earlier else new


def _arranged(scope: Scope, own: Definition, tensor: str, collected: Collected) -> str:
    """With the steps on the axis and in the direction that a Scan asks for."""
    scope.take(own)
    scope.require(own.node, [tensor])
    shape = scope.shape(tensor)
    if collected.reverse:
        tensor = own.add("Gather", tensor, np.arange(shape[0])[::-1], role="reverse")
    if collected.axis:
        tensor = moved_axis(own, tensor, len(shape), 0, collected.axis)
    scope.take(own)
    return tensor
