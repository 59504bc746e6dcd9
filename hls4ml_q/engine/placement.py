"""Addresses for tensors by their lifetimes. Those that do not fit on the chip lie in external memory."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from hls4ml_q.engine.layout import Layout
from hls4ml_q.engine.operations import Operation, Task, Tensor
from hls4ml_q.engine.overlap import Overlap, Phase, phases, result_of, tasks_of, tensors_of

_WANTED_TILES = 24  # room for smaller tiles than these is not worth keeping a tensor on the chip


@dataclass(eq=False)
class _Block:
    """Words that are in use from one phase to another. A result may take the place of the partner that it adds."""

    size: int
    first: int
    last: int
    tensors: list[Tensor] = field(default_factory=list)

    def meets(self, other: _Block) -> bool:
        return self.first <= other.last and other.first <= self.last


@dataclass(frozen=True, eq=False)
class Placement:
    on_chip: dict[Tensor, int]
    external: dict[Tensor, int]  # in words
    external_words: int
    free: dict[Phase, range]  # the longest stretch of the memory that no tensor takes


def source_rows(operation: Operation, source: Tensor, rows: range) -> range:
    """That these rows of the result need."""
    ends = []
    for sweep in (each.rows for each in operation.passes if each.source is source):
        if steps := sweep.steps_within(rows):
            ends += [sweep.start + steps[0] * sweep.stride, sweep.start + steps[-1] * sweep.stride + sweep.span]
    return range(max(min(ends), 0), min(max(ends), source.height)) if ends else range(0)


def tile_buffers(layout: Layout, task: Task, external: Collection[Tensor], rows: int) -> dict[Tensor, int]:
    """The words that one tile of so many rows takes, for each external tensor. A partner lands in the result's."""
    result = result_of(task)
    sizes = {result: rows * layout.row_words(result)} if result in external else {}
    if isinstance(task, Operation):
        for source in filter(external.__contains__, task.sources):
            sweeps = [each.rows for each in task.passes if each.source is source]
            starts = [sweep.start for sweep in sweeps]
            most = max((-(-rows // each.period) - (each.period == 1)) * each.stride + each.span for each in sweeps)
            sizes[source] = min(most + max(starts) - min(starts), source.height) * layout.row_words(source)
    return sizes


def _blocks(layout: Layout) -> list[_Block]:
    all_phases = phases(layout.network)
    uses = [Counter(tensor for task in tasks_of(phase) for tensor in tensors_of(task)) for phase in all_phases]
    last_use = {tensor: number for number, used in enumerate(uses) for tensor in used}
    blocks: dict[Tensor, _Block] = {}
    for number, phase in enumerate(all_phases):
        for task in tasks_of(phase):
            if (result := result_of(task)) in blocks:
                continue
            partner = task.partner if isinstance(task, Operation) else None
            if isinstance(phase, Overlap) and result in phase.passing:
                block = _Block(len(layout.tiles(phase)[0]) * layout.row_words(result), number, number)
            elif partner and last_use[partner] == number and uses[number][partner] == 1:
                block = blocks[partner]
            else:
                block = _Block(layout.size(result), number, number)
            block.last = last_use[result]
            block.tensors.append(result)
            blocks[result] = block
    return list(dict.fromkeys(blocks.values()))


def _packed(blocks: Sequence[_Block]) -> dict[_Block, int]:
    """The largest first, each at the lowest address that is free for as long as it lives."""
    addresses: dict[_Block, int] = {}
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by phase
    for block in sorted(blocks, key=lambda block: -block.size):
        address, lifetime = 0, [taken[number] for number in range(block.first, block.last + 1)]
        for start, size in sorted(set().union(*lifetime)):
            if address + block.size <= start:
                break
            address = max(address, start + size)
        addresses[block] = address
        for stretches in lifetime:
            stretches.append((address, block.size))
    return addresses


def _end(addresses: dict[_Block, int]) -> int:
    return max((start + block.size for block, start in addresses.items()), default=0)


def words_for_all(layout: Layout) -> int:
    """With which every tensor stays on the chip."""
    return _end(_packed(_blocks(layout)))


def place(layout: Layout, depth: int, can_spill: bool) -> Placement | None:
    """None if even tiles of one row do not fit. What a product of two activations reads or writes stays on the chip."""
    kept, evicted = _blocks(layout), list[_Block]()
    thrifty = False
    too_large = {tensor for block in kept if block.size > depth for tensor in block.tensors}
    if any(block.size > depth for block in _room_for_tiles(layout, too_large, thrifty=True)):
        return None
    of_products = {tensor for task in layout.network.operations if task.matrices for tensor in tensors_of(task)}
    while True:
        outside = {tensor for block in evicted for tensor in block.tensors}
        addresses = _packed(kept + _room_for_tiles(layout, outside, thrifty))
        beyond = [block for block, start in addresses.items() if start + block.size > depth]
        if not beyond:
            break
        rivals = [block for block in kept if of_products.isdisjoint(block.tensors) and any(map(block.meets, beyond))]
        if not can_spill or (thrifty and not rivals):
            return None
        if rivals:
            evicted.append(max(rivals, key=lambda block: (block.size, block.last - block.first)))
            kept.remove(evicted[-1])
        thrifty |= not rivals

    free = {}
    for number, phase in enumerate(phases(layout.network)):
        taken = sorted((addresses[block], block.size) for block in kept if block.first <= number <= block.last)
        starts, stops = [0, *(start + size for start, size in taken)], [*(start for start, _ in taken), depth]
        free[phase] = max(map(range, starts, stops), key=len)
    outer = _packed(evicted)
    on_chip = {tensor: addresses[block] for block in kept for tensor in block.tensors}
    return Placement(
        on_chip, {tensor: outer[block] for block in evicted for tensor in block.tensors}, _end(outer), free
    )


def _room_for_tiles(layout: Layout, outside: set[Tensor], thrifty: bool) -> list[_Block]:
    """For two tiles, so that one moves while the array works on the other; if `thrifty`, for one of one row."""
    blocks = []
    for number, phase in enumerate(phases(layout.network) if outside else ()):
        size = 0
        for task in tasks_of(phase):
            rows = 1 if thrifty else -(-result_of(task).height // _WANTED_TILES)
            size = max(size, sum(tile_buffers(layout, task, outside, rows).values()))
        if size:
            blocks.append(_Block(size if thrifty else 2 * size, number, number))
    return blocks
