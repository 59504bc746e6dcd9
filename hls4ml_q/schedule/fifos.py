"""FIFO depths and latency, from the iterations in which each kernel reads and writes.

Any timetable that repeats every interval, and lets no word be read before it is written, proves its own peak
occupancies to be enough: processes that run as soon as they can are never behind it. So the depths cannot deadlock and
they hold the rate. What remains is to find a timetable whose peaks are low.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from hls4ml_q.schedule.stages import Link, Stage
from hls4ml_q.schedule.timetables import BoundedTimetable, ExactTimetable

_MOST_EXACT_WORDS = 1 << 21  # of a frame, over all links


def _frame_bits(links: list[Link]) -> int:
    return sum(link.size * link.type.width for link in links)


def _with_one_datapath(stages: list[Stage]) -> tuple[list[Stage], Link | None]:
    """A pipelined core takes all inputs in one cycle and gives all outputs in another: two stages and a link."""
    if not (core := [stage for stage in stages if stage.wired]):
        return stages, None
    ready: dict[Link, int] = {}
    inputs, latency = [], 0
    for stage in core:
        inputs += [link for link in stage.inputs if link not in ready]
        done = max((ready.pop(link, 0) for link in stage.inputs), default=0) + stage.latency
        ready |= dict.fromkeys(stage.outputs, done)
        latency = max(latency, done)
    inside = replace(core[0].outputs[0])
    first = replace(max(core, key=lambda stage: stage.cycles), inputs=inputs, outputs=[inside], latency=latency - 1)
    last = replace(core[-1], inputs=[inside], outputs=list(ready), latency=1)
    before = [stage for stage in stages[: stages.index(core[-1])] if not stage.wired]
    return [*before, first, last, *stages[stages.index(core[-1]) + 1 :]], inside


def has_large_frames(stages: list[Stage]) -> bool:
    return sum(link.words for stage in stages for link in stage.outputs) > _MOST_EXACT_WORDS


def size_fifos(stages: list[Stage], slack: int = 0, late: Collection[str] = ()) -> tuple[dict[Link, int], int]:
    """Each link's depth, but for the wires of a pipelined core, and the latency of a lone frame.

    With `slack`, frames follow each other that many cycles later than the slowest stage allows. Words wait before
    the stages that are named in `late`, never behind them.
    """
    stages, inside = _with_one_datapath(stages)
    table = (BoundedTimetable if has_large_frames(stages) else ExactTimetable)(stages)
    slowest = max(stage.cycles for stage in stages)
    interval = slowest + slack
    for stage in stages:
        if stage.inputs:
            table.earliest(stage, None)
        else:
            table.spread(stage, stage.cycles)
    latency = max(table.end(stage) + stage.latency for stage in stages if not stage.outputs)

    # Frames arrive evenly, and each stage works as soon as it can. Then each waits as long as its readers allow.
    for stage in stages:
        if stage.inputs:
            table.earliest(stage, interval)
        else:
            table.spread(stage, slowest)
    for stage in reversed(stages):
        if stage.outputs:
            table.latest(stage, interval)
    # What must still wait is cheaper to keep behind a stage that does not grow its data.
    for stage in stages:
        if stage.inputs and stage.name not in late and _frame_bits(stage.outputs) <= _frame_bits(stage.inputs):
            table.earliest(stage, interval)
    return {link: table.peak(link, interval) for link in table.writers if link is not inside}, max(latency, 1)
