"""The same network with its tensors in the rows and pixels that suit an array."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from itertools import permutations

from hls4ml_q.engine import windows
from hls4ml_q.engine.operations import Network, Operation, Pass, Sweep, Task, Tensor, Transfer
from hls4ml_q.engine.overlap import calls


def _keeps_tokens(operation: Operation, each: Pass) -> bool:
    """Whether each pixel of the result comes from the same column of the source."""
    down, width = each.rows, operation.result.width
    is_inside = 0 <= down.start <= each.source.height - down.count
    is_plain = down == Sweep(down.count, down.start, first=down.first)
    return is_inside and is_plain and each.columns == Sweep(width) and each.source.width == width


def _picks_a_token(operation: Operation, each: Pass) -> bool:
    is_inside = 0 <= each.rows.start < each.source.height and 0 <= each.columns.start < each.source.width
    return operation.result.shape[:2] == (1, 1) and each.taps == 1 and is_inside


def _counted_across_rows(each: Pass) -> set[Tensor]:
    """The tensors whose pixels a product counts on from one row to the next. Their rows must be full."""
    if not (matrix := each.matrix):
        return set()
    found = set()
    if matrix.first_pixel % matrix.tensor.width + matrix.pixels > matrix.tensor.width:
        found.add(matrix.tensor)
    if matrix.reach is not None and each.rows.count > 1:
        found.add(each.source)
    return found


@lru_cache(maxsize=8)
def sequences(network: Network) -> set[Tensor]:
    """The tensors that can be cut into other rows, with all that they are made of and made into."""
    ties: dict[Tensor, list[Tensor]] = defaultdict(list)
    fixed: set[Tensor] = set()
    for operation in network.operations:
        tied = [operation.partner] if operation.partner else []
        for each in operation.passes:
            fixed |= _counted_across_rows(each)
            if _keeps_tokens(operation, each):
                tied.append(each.source)
            else:
                fixed |= {operation.result} if _picks_a_token(operation, each) else {operation.result, each.source}
        for tensor in tied:
            ties[tensor].append(operation.result)
            ties[operation.result].append(tensor)

    scores = {task.result for task in network.operations if task.matrices}
    for sends, receives in calls(network):
        tiled = [each.tensor for each in (*sends, *receives) if not each.repeats]
        for one, other in permutations(tiled, 2) if scores.intersection(tiled) else ():
            ties[one].append(other)

    found, seen = set[Tensor](), set[Tensor]()
    for root in (tensor for tensor in network.tensors if tensor.height == 1 and tensor not in seen):
        group, unvisited = {root}, [root]
        while unvisited:
            further = set(ties[unvisited.pop()]) - group
            group |= further
            unvisited += further
        seen |= group
        found |= group if group.isdisjoint(fixed) else set()
    return found


def with_rows_of(network: Network, pixels: int) -> Network:
    """A sequence is a single row. Cut into rows of so many pixels, it can be tiled like an image."""
    cut = {
        old: replace(old, height=old.height * -(-old.width // pixels), width=pixels, tokens=old.width)
        for old in sequences(network)
        if old.width > pixels
    }

    def changed_pass(operation: Operation, each: Pass) -> Pass:
        if each.matrix and each.matrix.tensor in cut:
            each = replace(each, matrix=replace(each.matrix, tensor=cut[each.matrix.tensor]))
        if not (source := cut.get(each.source)):
            return each
        if operation.result not in cut:
            row, column = source.place_of(each.rows.start * source.tokens + each.columns.start)
            return replace(each, source=source, rows=Sweep(1, row), columns=Sweep(1, column))
        count, start, first = (n * source.sequence_rows for n in (each.rows.count, each.rows.start, each.rows.first))
        return replace(each, source=source, rows=Sweep(count, start, first=first), columns=Sweep(pixels))

    def changed(task: Task) -> Task:
        if isinstance(task, Transfer):
            return replace(task, tensor=cut.get(task.tensor, task.tensor))
        passes = tuple(changed_pass(task, each) for each in task.passes)
        partner = task.partner and cut.get(task.partner, task.partner)
        return replace(task, result=cut.get(task.result, task.result), partner=partner, passes=passes)

    return replace(network, tasks=tuple(map(changed, network.tasks))) if cut else network


def with_joined_pixels(network: Network, factor: int) -> Network | None:
    """With so many neighbouring pixels of the first input read as one, if that is possible."""
    old = network.transfers[0].tensor
    reading = [each for each in network.passes if each.source is old]
    if old.width % factor or old.grain != old.channels or sum(each.tensor is old for each in network.transfers) > 1:
        return None
    if any(old is task.partner or old in task.matrices for task in network.operations):
        return None
    if any(each.maximum or each.matrix or not (each.columns.stride and each.columns.dilation) for each in reading):
        return None
    if network.units and old in sequences(network):
        return None
    new = replace(old, width=old.width // factor, parts=(old.channels * factor,), grain=old.channels * factor)

    def changed(task: Task) -> Task:
        if isinstance(task, Transfer):
            return replace(task, tensor=new) if task.tensor is old else task
        passes = (windows.with_joined_pixels(each, new) if each.source is old else [each] for each in task.passes)
        return replace(task, passes=tuple(each for several in passes for each in several))

    return replace(network, tasks=tuple(map(changed, network.tasks)))
