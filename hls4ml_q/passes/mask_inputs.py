"""Finds the inputs that carry masks.

One that is only added to attention scores may hold the masks themselves, as the two lowest values of its type.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import MatMul
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.mask_ops import GIANT, HasCode
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.types import IntType
from hls4ml_q.passes.marks import Mark, Split
from hls4ml_q.passes.marks.walk import is_line

_LEVELS = (-math.inf, float(np.finfo(np.float32).min))  # from the lowest code up
_LEAST_WIDTH = 12  # in a narrower type, the lowest values are likely to be real ones
_MASKING_GAIN = 1000  # as in `(1 - shown) * -10000`


def mask_inputs(graph: OpGraph, settings: Settings) -> set[Op]:
    def keeps_masks(op: Op) -> bool:
        is_sum = isinstance(op, ops.Binary) and op.kind == "add"
        return is_sum or is_line(op) or isinstance(op, ops.Reshape | ops.Transpose | ops.Gather)

    scores: set[Op] = set()
    for op in graph.ops:
        if isinstance(op, MatMul) or (keeps_masks(op) and not scores.isdisjoint(op.inputs)):
            scores.add(op)
    others: set[Op] = set()  # they go elsewhere too than to a softmax of scores
    for op in reversed(graph.ops):
        passes = op.inputs[0] in scores if isinstance(op, ops.Softmax) else keeps_masks(op) and op not in others
        others.update(() if passes else op.inputs)
    read = {source for op in graph.ops for source in op.inputs}
    return {op for op in graph.inputs if op in read - others and _is_signed_float(op, settings)}


def likely_flags(graph: OpGraph) -> set[Op]:
    """The inputs that look like masks of zeros and ones: they meet no weights, and switch whole vectors or a mask."""
    origins: dict[Op, Op] = {port: port for port in graph.inputs}
    switches: set[Op] = set()
    features: set[Op] = set()
    for op in graph.ops:
        for port in (origins[source] for source in op.inputs if source in origins):
            if (
                is_line(op)
                or op.role == "wrap"
                or isinstance(op, ops.Reshape | ops.Transpose | ops.Gather | ops.Window)
            ):
                origins[op] = port
            if isinstance(op, ops.Dense):
                features.add(port)
            elif _makes_a_mask(op) or (isinstance(op, ops.Binary) and op.kind == "mul" and op.size > port.size):
                switches.add(port)
    return switches - features if len(graph.inputs) > 1 else set()


def _makes_a_mask(op: Op) -> bool:
    return is_line(op) and all(abs(line.gain) >= _MASKING_GAIN for line in op.stages[0].entries)  # type: ignore[attr-defined]


def _is_signed_float(port: ops.Input, settings: Settings) -> bool:
    if port.datatype:
        return False
    given = settings.forced(port.node, "result") or settings.default("result")
    return given is None or (given.signed and given.width >= _LEAST_WIDTH)


def with_masks(port: Op) -> Split:
    build = Composer(port.node, "mask")
    flags = (build.make(HasCode, [port], port.shape, above_lowest=place) for place in range(len(_LEVELS)))
    return Split(port, tuple(map(Mark, flags, _LEVELS)))


def encode_masks(graph: OpGraph, settings: Settings) -> OpGraph:
    """For inputs that have their types."""
    ports = {op.inputs[0] for op in graph.ops if isinstance(op, HasCode)}

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if op not in ports or not isinstance(op, ops.Input) or not (entry := op.entry):
            return None
        infinite, finite = (entry.meaning.array(lambda line, up=up: line.exact(entry.type.low + up)) for up in (0, 1))  # type: ignore[misc]
        stage = {"op": "masks", "bound": -float(GIANT), "infinite": infinite, "finite": finite}
        usual = IntType(entry.type.low + len(_LEVELS), entry.type.high)
        return replace(op, entry=replace(entry, encoding=(stage, *entry.encoding), usual=usual))

    return graph.rewrite(rule)
