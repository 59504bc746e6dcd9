"""Nodes for which the runs of a stack are consecutive frames of one signal."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from hls4ml_q.ir.source import SourceNode
from hls4ml_q.reference.call import Array

Run = Callable[[Sequence[Array | None]], list[Array]]


def run_in_turn(node: SourceNode, inputs: Sequence[Array | None], stacked: Sequence[bool], run: Run) -> list[Array]:
    """The first input has the frames along a first axis, and so have the results. `run` gives a cell's states too."""
    frames = inputs[0]
    assert frames is not None
    if node.op == "EarlierSamples":
        axis, count = node.attributes["axis"], node.attributes["count"]
        signal, length = np.concatenate(list(frames), axis), frames.shape[axis + 1]
        signal = np.pad(signal, [(count * (place == axis), 0) for place in range(signal.ndim)])
        return [np.stack([signal.take(range(n * length, (n + 1) * length + count), axis) for n in range(len(frames))])]
    first, count = {"QuantLSTMCell": (1, 2), "LSTM": (5, 2)}.get(node.op, (5, 1))
    # Another input is stacked only if it was made from a shape, and is then the same in each frame.
    operands = [x[0] if flag and x is not None else x for x, flag in zip(inputs, stacked)]
    operands, results = [*operands, *[None] * (first + count - len(inputs))], []
    for frame in frames:
        results.append(run([frame, *operands[1:]]))
        operands[first : first + count] = results[-1][1 : 1 + count]
    return [np.stack(each) for each in zip(*results)]
