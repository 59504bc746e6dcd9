"""Applies the quantizer behind a large embedding to its table, which then holds only the narrow integers."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.host.stages import apply_stages
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import Embedding
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import IDENTITY, Affine, Round, Step, describe_all
from hls4ml_q.ir.types import IntType

_CHUNK = 1 << 16  # values, which stay in a processor's cache
_FLOAT_ERROR = 2.0**-48  # of a line in float64, as a share of its terms
_WIDEST_QUANTIZER = 32


def quantize_tables(graph: OpGraph, settings: Settings) -> OpGraph:
    """quantize(table[index]) = quantize(table)[index]."""

    def rule(op: Op, readers: Counter[Op]) -> Op | None:
        if not isinstance(op, ops.Elementwise) or op.approximation:
            return None
        place = next((place for place, stage in enumerate(op.stages) if not _is_linear(stage)), None)
        if place is None or not (codes := _limits(rounding := op.stages[place])):
            return None
        source, scalings = _before_lines(op.inputs[0], readers)
        if not (isinstance(source, Embedding) and source.is_large and readers[source] == 1):
            return None
        scalings += op.stages[:place]
        by_column = all(_is_by_column(stage, source.shape[-1]) for stage in (*scalings, rounding))
        if not by_column or settings.forced(source.node, "weight"):
            return None
        table = _quantized(source.table, scalings, rounding, codes)
        rows = Composer(source.node).reshape(replace(source, table=table, weight_bits=codes.width), op.shape)
        return replace(op, inputs=(rows,), stages=op.stages[place + 1 :] or (Palette.uniform(IDENTITY),))

    return graph.rewrite(rule)


def _is_linear(stage: Palette[Step]) -> bool:
    return isinstance(stage.entries[0], Affine)


def _is_by_column(stage: Palette[Step], columns: int) -> bool:
    return stage.is_uniform or stage.index.size == stage.index.shape[-1] == columns


def _limits(stage: Palette[Step]) -> IntType | None:
    """None unless it rounds to integers of a limited range."""
    ends = []
    for step in stage.entries:
        if not isinstance(step, Round) or step.low is None or step.high is None:
            return None
        ends += [step.low, step.high]
    codes = IntType(min(ends), max(ends))
    return codes if codes.width <= _WIDEST_QUANTIZER else None


def _before_lines(op: Op, readers: Counter[Op]) -> tuple[Op, list[Palette[Step]]]:
    """The op that only reshapes and linear steps part from this one, and those steps."""
    scalings: list[Palette[Step]] = []
    while readers[op] == 1 and not op.approximation:
        if isinstance(op, ops.Elementwise) and all(map(_is_linear, op.stages)):
            scalings[:0] = op.stages
        elif not isinstance(op, ops.Reshape):
            break
        op = op.inputs[0]
    return op, scalings


def _flat(stage: Palette[Step]) -> Palette[Step]:
    return Palette(stage.entries, stage.index.ravel())


def _quantized(table: np.ndarray, scalings: list[Palette[Step]], rounding: Palette[Step], codes: IntType) -> np.ndarray:
    """In float64, and again in exact arithmetic for the values that lie so near a step that float64 cannot tell."""
    lines, rounding = Palette.uniform(IDENTITY), _flat(rounding)
    for scaling in scalings:
        lines = Palette.combine(Affine.then, lines, _flat(scaling))
    functions = Palette.combine(lambda line, step: (line, step), lines, rounding)
    numbers = np.broadcast_to(functions.index, table.shape[1:])
    gains, biases = lines.array(lambda line: line.gain), lines.array(lambda line: line.bias)
    stage, result = describe_all(rounding), np.empty(table.shape, codes.narrowest)
    known: dict[tuple[int, float], int] = {}

    def exactly(number: int, value: float) -> int:
        if (number, value) not in known:
            line, step = functions.entries[number]
            known[number, value] = step.exact(line.exact(Fraction(value)))
        return known[number, value]

    count = max(_CHUNK // table.shape[1], 1)
    for start in range(0, len(table), count):
        values = table[start : start + count]
        products = values.astype(np.float64) * gains
        scaled, error = products + biases, _FLOAT_ERROR * (np.abs(products) + np.abs(biases))
        below, above = (apply_stages([stage], bound) for bound in (scaled - error, scaled + error))
        rows, columns = np.nonzero(below != above)
        below[rows, columns] = list(map(exactly, numbers[columns].tolist(), values[rows, columns].tolist()))
        result[start : start + count] = below
    return result
