"""What the array and the mover are told to do."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from hls4ml_q.engine.layout import Groups
from hls4ml_q.engine.operations import Operation, Pass, Task


class Way(IntEnum):
    """Of a move. The odd ones read the engine's memory."""

    RECEIVE = 0
    SEND = 1
    LOAD = 2
    STORE = 3


@dataclass(frozen=True, eq=False)
class Move:
    task: Task
    way: Way
    words: int  # accesses of the engine's memory
    record: dict[str, int]
    rows: int = 0  # of a vector unit's


@dataclass(frozen=True, eq=False)
class Run:
    """A pass over one tile. It is an instruction for each of its groups."""

    task: Operation
    of: Pass
    groups: Groups
    first_group: int  # the number of the first of them, within the pass
    positions: int
    reads: float  # for each position and word of channels
    weight_words: int  # for each word of channels
    record: dict[str, int]
    source: int  # the address of the first tap's row
    target: int  # of the first result
    partner: int  # less the target
    loads_steps: bool
    matrix: dict[str, int]  # where its matrix's tensor lies, and the counts that reading it waits for
