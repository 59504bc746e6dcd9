"""Sizes the ports of integer inputs that serve as indices."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from functools import reduce

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.index_ops import Index
from hls4ml_q.ir.ops import Entry, Op, OpGraph
from hls4ml_q.ir.steps import IDENTITY, Affine, Round
from hls4ml_q.ir.types import IntType

_Uses = set[IntType | None]  # for each Index that a tensor reaches, its valid values; None for any other use


def size_index_inputs(graph: OpGraph, settings: Settings) -> OpGraph:
    """An input that only ever indexes tables needs their rows, and one more value at each end to tell an error by."""
    uses: dict[Op, _Uses] = {op: set() for op in graph.ops}
    for op in reversed(graph.ops):
        for source in op.inputs:
            uses[source] |= _uses_through(op, uses[op])

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if not isinstance(op, ops.Input) or not any(uses[op]):
            return None
        assert op.entry
        if op.approximation or op.entry.meaning.entries != (IDENTITY,):
            return None
        return replace(op, entry=_sized(op.entry, uses[op], keeps_type=bool(settings.get("InputType", op.node))))

    return graph.rewrite(rule)


def _uses_through(op: Op, later: _Uses) -> _Uses:
    if isinstance(op, Index):
        return {op.valid}
    if isinstance(op, ops.Reshape | ops.Transpose | ops.Gather | ops.Concat) or op.role == "wrap":
        return later
    if isinstance(op, ops.Elementwise) and len(op.stages) == 1 and op.stages[0].is_uniform:
        step = op.stages[0].entries[0]
        if isinstance(step, Affine) and step.gain == 1 and step.bias.denominator == 1:
            return {valid and valid + IntType(-int(step.bias), -int(step.bias)) for valid in later}
    return {None}


def _sized(entry: Entry, uses: _Uses, keeps_type: bool) -> Entry:
    ranges = [valid for valid in uses if valid]
    everywhere = IntType(max(r.low for r in (*ranges, entry.type)), min(r.high for r in (*ranges, entry.type)))
    if everywhere.low > everywhere.high:
        return entry
    entry = replace(entry, usual=everywhere)
    if None in uses or keeps_type or entry.quantizes:
        return entry
    anywhere = reduce(IntType.__or__, ranges)
    codes = IntType(max(anywhere.low - 1, entry.type.low), min(anywhere.high + 1, entry.type.high))
    if codes.width >= entry.type.width:
        return entry
    return replace(entry, encoding=(Round("half_even", codes.low, codes.high).describe(),), type=codes, quantizes=True)
