"""Precisions that the user forces on layers."""

from __future__ import annotations

import logging
import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ConfigError
from hls4ml_q.host.stages import apply_stages
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import MatMul
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Number, cast_steps, describe, exact
from hls4ml_q.ir.types import MAX_PRECISION_WIDTH, Precision

log = logging.getLogger(__name__)

_SUMS = ops.Dense | ops.Reduce | MatMul
_CACHED_VALUES = 1 << 15  # so many, and their temporaries, stay in the cache


def cast_constants(values: np.ndarray, precision: Precision, what: str) -> np.ndarray:
    """The codes of `values` in this type, with a warning if they overflow or all vanish."""
    lowest, highest, step, codes = values.min(), values.max(), float(precision.step), precision.codes
    largest = float(max(-lowest, highest))
    overflows = lowest <= (codes.low - 1) * step or highest >= (codes.high + 1) * step
    if overflows or 0 < largest < step:
        signed = precision.signed or lowest < 0
        integer = math.frexp(largest)[1] + signed
        width = min(precision.width + max(integer - precision.integer, 0), MAX_PRECISION_WIDTH)
        problem, holding = "overflow" if overflows else "vanish", Precision(width, integer, bool(signed))
        log.warning("%s (up to %.4g) %s in %s. %s would hold them.", what, largest, problem, precision, holding)
    stages, rows = describe(cast_steps(precision)[:2]), values.reshape(-1, *values.shape[-1:])
    pieces = np.array_split(rows, max(min(values.size // _CACHED_VALUES, len(rows)), 1))
    return np.concatenate([apply_stages(stages, piece).astype(np.int64) for piece in pieces]).reshape(values.shape)


def force_precisions(graph: OpGraph, settings: Settings) -> OpGraph:
    """Casts a node's constants, accumulator and result where a precision is set on it. Weights are cast later."""
    results = {placed.op for placed in graph.tensors.values()}
    accumulating = {op.node for op in graph.ops if isinstance(op, _SUMS) and not op.approximation}
    originals = iter(graph.ops)

    def rule(op: Op, _: Counter[Op]) -> Op:
        original = next(originals)
        if isinstance(op, ops.Elementwise) and len(op.stages) == 1 and op.role != "dequantize":
            op = _cast_line(op, settings, with_scale=op.node not in accumulating)
        if original not in results or isinstance(op, ops.Input):
            return op
        accumulator = op.node in accumulating and settings.forced(op.node, "accum", by_default=False)
        for role, precision in (("accum", accumulator), ("result", settings.forced(op.node, "result"))):
            if precision:
                stages = shifted_cast(op, precision, settings) if role == "result" else cast_steps(precision)
                op = Composer(op.node, role, f"{role} forced to {precision}").elementwise(op, *stages)
        return op

    return graph.rewrite(rule)


def shifted_cast(op: Op, precision: Precision, settings: Settings) -> tuple[Palette[Any], ...]:
    """The stages of a cast in which each channel's step is finer by the bits of its `Shifts`."""
    shifts = np.array(settings.get("Shifts", op.node) or 0)
    if shifts.ndim > len(op.shape) or any(n not in (1, size) for n, size in zip(shifts.shape[::-1], op.shape[::-1])):
        raise ConfigError(
            f"The Shifts of {op.node!r} have the shape {list(shifts.shape)}, which does not broadcast against its "
            f"result, {list(op.shape)}. For the channels of an image, write [[[0]], [[3]]]."
        )
    steps = Palette.of(2.0**-shifts).map(lambda factor: Affine(precision.step * factor))
    return steps.map(Affine.inverse), Palette.uniform(cast_steps(precision)[1]), steps


def forced_type(op: Op) -> str | None:
    """The user's type, if this op is the cast to it."""
    start, reason = f"{op.role} forced to ", op.approximation or ""
    return reason.removeprefix(start) if op.role in ("accum", "result") and reason.startswith(start) else None


def _cast_line(op: ops.Elementwise, settings: Settings, with_scale: bool) -> Op:
    """The gain behind a sum, such as an average's divisor, is no parameter of the model and stays exact."""
    for role, field, neutral in [("scale", "gain", 1)] * with_scale + [("bias", "bias", 0)]:
        lines = [line for line in op.stages[0].entries if isinstance(line, Affine)]
        old: list[Number] = [getattr(line, field) for line in lines]
        if set(old) - {neutral} and (precision := settings.forced(op.node, role)):
            cast_constants(np.array(old, float), precision, f"The {role} values of layer {op.node!r}")
            new = [exact(cast_steps(precision), value) for value in old]
            if new != old:
                entries = tuple(replace(line, **{field: value}) for line, value in zip(lines, new))
                stage = replace(op.stages[0], entries=entries)
                op = replace(op, stages=(stage,), approximation=f"{role} forced to {precision}")
    return op
