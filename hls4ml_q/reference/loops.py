"""Runs a loop's body step by step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hls4ml_q.ir.source import LoopStep, SourceGraph
from hls4ml_q.reference.call import Array

# From a graph's inputs to its outputs by name. All have independent runs along a first axis.
RunBody = Callable[[Sequence[Array]], Iterable[tuple[str, Array]]]


def run_loop(
    step: LoopStep,
    operands: Sequence[Array | None],
    stacked: Sequence[bool],
    opset: int,
    prepare: Callable[[SourceGraph], RunBody],
    continues: bool,
) -> list[Array]:
    """The last states, then all steps of the other results, with the runs along a first axis.

    If it `continues`, each run starts from the states in which the one before ended.
    """
    inputs = [x for x in operands if x is not None]  # none is optional
    runs = next(len(x) for x, flag in zip(inputs, stacked) if flag)
    stacks = [x if flag else np.broadcast_to(x, (runs, *x.shape)) for x, flag in zip(inputs, stacked)]
    constants = [None if flag else x for x, flag in zip(inputs, stacked)]
    run_body = prepare(step.graph([x.shape[1:] for x in stacks], constants, opset, [x.dtype.name for x in inputs]))
    if not continues:
        return _run_steps(step, run_body, stacks, stacked)
    frames: list[list[Array]] = []
    for frame in range(runs):
        own = [x[frame : frame + 1] for x in stacks]
        states = (frames[-1] if frames else own)[: step.states]
        frames.append(_run_steps(step, run_body, [*states, *own[step.states :]], stacked))
    return [np.concatenate(results) for results in zip(*frames)]


def _run_steps(step: LoopStep, run_body: RunBody, stacks: list[Array], stacked: Sequence[bool]) -> list[Array]:
    sequences = stacks[step.states :][: step.sequences]
    shared = [x for position, x in enumerate(stacks) if step.is_shared(position) and stacked[position]]

    states, collected = stacks[: step.states], []
    for time in range(step.count):
        found = dict(run_body([*states, *(x[:, time] for x in sequences), *shared]))
        results = [found[name] for name in step.body.outputs]
        states = results[: step.states]
        collected.append(results[step.states :])
    return [*states, *(np.stack(steps, axis=1) for steps in zip(*collected))]
