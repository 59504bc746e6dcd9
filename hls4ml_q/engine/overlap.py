"""Groups a call of a vector unit with the operations before and behind it, so that they can work at the same time."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

from hls4ml_q.engine.operations import Network, Operation, Sweep, Task, Tensor, Transfer

_MOST_PIXELS = 256  # of a tile, for which the unit's FIFOs have room
_MOST_SCORES = 1 << 16  # of a tile, unless the array would then wait for its keys
_LEAST_POSITIONS = 32  # of a tile that is worth fetching the weights again
_CAUSAL_TILES = 8  # of a long sequence. The array then does 9/16 of the products


def tensors_of(task: Task) -> list[Tensor]:
    return [task.tensor] if isinstance(task, Transfer) else [*task.operands, task.result]


def result_of(task: Task) -> Tensor:
    return task.tensor if isinstance(task, Transfer) else task.result


@dataclass(frozen=True, eq=False)
class Overlap:
    """While the unit works on one tile, the array makes the next and uses the one before."""

    sends: tuple[Transfer, ...]
    receives: tuple[Transfer, ...]
    producer: Operation | None = None
    consumer: Operation | None = None
    passing: frozenset[Tensor] = frozenset()  # attention's scores and probabilities, of which one tile is held

    @cached_property
    def tasks(self) -> list[Task]:
        return [task for task in (self.producer, *self.sends, *self.receives, self.consumer) if task]

    @property
    def tensor(self) -> Tensor:
        return self.receives[0].tensor

    def tiles(self, pixels: int, simd: int) -> list[range]:
        """Of rows, for an array of these sizes. None spans two heads."""
        tensor, rows = self.tensor, self.tensor.height
        most = max(_MOST_PIXELS // tensor.width, 1)
        products = [task.passes[0] for task in (self.producer, self.consumer) if task and task.passes[0].matrix]
        for each in products:
            assert each.matrix
            rows = min(rows, each.rows.count)
            most = min(most, max(max(_MOST_SCORES // tensor.channels, 2 * simd * pixels) // tensor.width, 1))
            if each.matrix.reach is not None:
                most = min(most, max(max(2 * simd, len(each.matrix.reach) // _CAUSAL_TILES) // tensor.width, 1))
        count = -(-rows // most)
        is_long = rows // 2 * -(-tensor.width // pixels) >= _LEAST_POSITIONS
        if rows == tensor.height and is_long and (self.producer or self.consumer):
            count = max(count, 2)
        length = -(-rows // count)
        firsts = ((head, first) for head in range(0, tensor.height, rows) for first in range(0, rows, length))
        return [range(head + first, head + min(first + length, rows)) for head, first in firsts]


Phase = Task | Overlap


def tasks_of(phase: Phase) -> list[Task]:
    return phase.tasks if isinstance(phase, Overlap) else [phase]


def calls(network: Network) -> list[tuple[list[Transfer], list[Transfer]]]:
    """Of each call, what it sends and what it takes back. These tasks follow each other."""
    own = (each for each in network.transfers if each.unit is not None)
    sides = [list(side) for _, side in groupby(own, lambda each: each.enters)]
    return list(zip(sides[::2], sides[1::2], strict=True))


def _can_be_tiled(transfers: list[Transfer]) -> bool:
    tensors = [each.tensor for each in transfers if not each.repeats]
    shapes = {(tensor.height, tensor.width, tensor.tokens) for tensor in tensors}
    return len(shapes) == 1 and transfers[0].rows % tensors[0].pixels_before(tensors[0].height) == 0


def _reads_by_rows(task: Operation, received: set[Tensor]) -> bool:
    """Whether each row of its result needs one row of what was received, and nothing else of it."""
    if not received.isdisjoint(task.matrices):
        return False
    for each in task.passes:
        down = each.rows
        if each.source not in received or down != Sweep(down.count, down.start, first=down.first):
            return False
        is_whole = (down.start, down.first, down.count) == (0, 0, each.source.height)
        if is_whole and down.count != task.result.height:
            return False
        if not is_whole and (task.partner or not each.matrix):  # only a head may read some of the rows
            return False
    return True


@lru_cache(maxsize=16)
def phases(network: Network) -> list[Phase]:
    """The tasks in their order. An operation between two calls joins the one that is attention, or else the first."""
    tasks, taken, overlaps = network.tasks, set[Task](), dict[Task, Overlap]()
    uses = Counter(tensor for task in tasks for tensor in set(tensors_of(task)))

    earlier, later = {b: a for a, b in pairwise(tasks)}, dict(pairwise(tasks))

    def is_attention(sends: list[Transfer]) -> bool:
        return isinstance(before := earlier[sends[0]], Operation) and bool(before.matrices)

    for sends, receives in sorted(calls(network), key=lambda call: not is_attention(call[0])):
        if not _can_be_tiled([*sends, *receives]):
            continue
        before, behind = earlier[sends[0]], later[receives[-1]]
        sent, received = ({each.tensor for each in side if not each.repeats} for side in (sends, receives))
        producer = before if isinstance(before, Operation) and before.result in sent and before not in taken else None
        consumer = None
        if isinstance(behind, Operation) and behind not in taken and _reads_by_rows(behind, received):
            consumer = None if producer and producer.result in behind.matrices else behind
        passing = [producer.result] if producer and producer.matrices else []
        passing += consumer.sources if consumer and consumer.matrices and passing else []
        held = frozenset(tensor for tensor in passing if uses[tensor] == 2)
        overlap = Overlap(tuple(sends), tuple(receives), producer, consumer, held)
        taken.update(overlap.tasks)
        overlaps[overlap.tasks[0]] = overlap
    return [overlaps.get(task, task) for task in tasks if task in overlaps or task not in taken]


def values_under_way(network: Network, pixels: int, simd: int) -> dict[tuple[bool, int], int]:
    """For each stream, by whether it enters and by port: the most values that are moved before any are moved back."""
    most: dict[tuple[bool, int], int] = defaultdict(int)
    for phase in phases(network):
        share = Fraction(1)
        if isinstance(phase, Overlap):
            ends = phase.tiles(pixels, simd)[0].stop, phase.tensor.height
            share = Fraction(*map(phase.tensor.pixels_before, ends))
        for task in (task for task in tasks_of(phase) if isinstance(task, Transfer)):
            values = math.ceil(task.tensor.size * (task.rows if task.repeats else 1) * share)
            most[task.enters, task.port] = max(most[task.enters, task.port], values)
    return most
