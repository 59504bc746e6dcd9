"""Decides in which type each input enters the hardware."""

from __future__ import annotations

import contextlib
import logging
import math
from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np
from qonnx.core.datatype import DataType

from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ConfigError
from hls4ml_q.ir import ops
from hls4ml_q.ir.ops import Entry, Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.source import WIDEST_INTEGERS
from hls4ml_q.ir.steps import (
    HALF,
    IDENTITY,
    Affine,
    Count,
    Minifloat,
    Number,
    Quantizer,
    Round,
    Step,
    cast_steps,
    describe,
    describe_all,
)
from hls4ml_q.ir.types import MAX_PRECISION_WIDTH, IntType, Precision
from hls4ml_q.passes.precisions import forced_type, shifted_cast

log = logging.getLogger(__name__)

_WIDEST_COMMON_ENTRY = 32
_HOST_INTEGERS = IntType.of_width(54, signed=True)
_UNUSED = Entry((Round("floor", 0, 1).describe(),), IntType(0, 1), Palette.uniform(IDENTITY), quantizes=True)


def type_inputs(graph: OpGraph, settings: Settings) -> OpGraph:
    """Its declared type; else the codes of the quantizer that it meets first; else the default precision."""
    readers = defaultdict(list)
    for op in graph.ops:
        for source in op.inputs:
            readers[source].append(op)
    changes: dict[Op, Op | None] = {}  # None drops an op
    stale: set[Op] = set()
    for port in (port for port in graph.inputs if not port.entry):
        declared, path = _declared(port, settings), _path_to_quantizer(port, readers)
        if not readers[port]:
            log.info("No output depends on the input %r, so its port carries one bit of each value.", port.node)
            changes[port] = replace(port, entry=_UNUSED)
            stale.add(port)
        elif declared and not (path and port.datatype in WIDEST_INTEGERS.values() and not declared.approximation):
            changes[port] = declared
        elif path:
            changes |= _absorb(port, path)
            stale |= {port, *path[:-1]}
        elif entry := _common_entry(port, readers):
            changes[port] = replace(port, entry=entry)
            stale |= {op for reader in readers[port] for op in (port, *_lines_and_rounding(reader, readers)[0][:-1])}
        else:
            changes[port] = _unquantized(port, settings)
    originals = iter(graph.ops)

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        if (original := next(originals)) not in changes:
            return None
        return replace(changed, inputs=op.inputs) if (changed := changes[original]) else op.inputs[0]

    current = {name: placed for name, placed in graph.tensors.items() if placed.op not in stale}
    return replace(graph, tensors=current).rewrite(rule)


def _cast_entry(precision: Precision) -> Entry:
    *encoding, meaning = cast_steps(precision)
    assert isinstance(meaning, Affine)
    return Entry(tuple(describe(encoding)), precision.codes, Palette.uniform(meaning))


def _rounding(precision: Precision) -> Precision:
    return replace(precision, rounding="RND_CONV", overflow="SAT")


def _declared(port: ops.Input, settings: Settings) -> ops.Input | None:
    if not settings.get("InputType", port.node) and (forced := settings.forced(port.node, "result")):
        *encoding, meaning = shifted_cast(port, forced, settings)
        entry = Entry(tuple(map(describe_all, encoding)), forced.codes, meaning)
        return replace(port, entry=entry, approximation=f"input forced to {forced}")
    declared = _entry_of_type(port.datatype) if port.datatype else None
    return replace(port, entry=declared) if declared else None


def _entry_of_type(name: str) -> Entry | None:
    """`name` is a precision, or one of qonnx's datatypes. Some of those, such as SCALEDINT, leave the values open."""
    with contextlib.suppress(ConfigError):
        precision = Precision.parse(name)  # INT8 and FIXED<8,4> are both
        return replace(_cast_entry(_rounding(precision)), integers=precision.step == 1)
    try:
        datatype = DataType[name]
    except (KeyError, ValueError, IndexError, AssertionError):
        return None
    if datatype == DataType["BIPOLAR"]:
        return Entry((Count((0.0,)).describe(),), IntType(0, 1), Palette.uniform(Affine(2, -1)), integers=True)
    if not datatype.is_integer() or not 0 < datatype.bitwidth() <= MAX_PRECISION_WIDTH:
        return None
    low, high = int(datatype.min()), int(datatype.max())
    encoding = (Round("half_even", low, high).describe(),)
    return Entry(encoding, IntType(low, high), Palette.uniform(IDENTITY), integers=True)


def _unquantized(port: ops.Input, settings: Settings) -> ops.Input:
    configured = settings.default("result")
    precision = _rounding(configured or settings.choose(port.node, "result", settings.automatic(24, 8)))
    log.warning(
        "Input %r meets no quantizer, so it is rounded to %s. To choose its type, set InputType or its Precision.",
        *(port.node, precision),
    )
    entry = replace(_cast_entry(precision), guessed=not configured)
    return replace(port, entry=entry, approximation=f"unquantized input, as {precision}")


def _codes(step: Step) -> IntType | None:
    if isinstance(step, Count):
        return IntType(0, len(step.thresholds))
    if isinstance(step, Minifloat):
        return IntType(-step.largest, step.largest)
    if isinstance(step, Round) and step.overflow != "zero" and step.low is not None and step.high is not None:
        return IntType(step.low, step.high)
    return None


def _is_too_wide(step: Step) -> bool:
    """For the host, which computes in float64. Arithmetic on int64 tensors ends in such a step, as it wraps."""
    return isinstance(step, Round) and step.high is not None and step.high > _HOST_INTEGERS.high


def _narrowed(step: Step) -> Step:
    """A float input that is cast to 64 bits gets the port of an int64 input."""
    if not isinstance(step, Round) or not _is_too_wide(step):
        return step
    return replace(step, low=max(step.low or 0, _HOST_INTEGERS.low), high=_HOST_INTEGERS.high, overflow="clip")


def _path_to_quantizer(port: ops.Input, readers: dict[Op, list[Op]]) -> list[Op] | None:
    """The ops up to and including the first quantizer, if the host can do their arithmetic before any data moves."""
    path: list[Op] = []
    op: Op = port
    while len(readers[op]) == 1:
        path.append(op := readers[op][0])
        if not isinstance(op, ops.Elementwise):
            if isinstance(op, ops.Reshape | ops.Transpose | ops.Gather):
                continue
            break
        if any(isinstance(earlier, ops.Gather) for earlier in path) and not all(s.is_uniform for s in op.stages):
            break
        if quantizers := [stage for stage in op.stages if isinstance(stage.entries[0], Quantizer)]:
            if len(quantizers) > 1 or not all(map(_codes, quantizers[0].entries)):
                break
            if port.datatype and any(map(_is_too_wide, quantizers[0].entries)):
                break
            follows = readers[op][0]
            dequantizes = (
                len(readers[op]) == 1 and isinstance(follows, ops.Elementwise) and follows.role == "dequantize"
            )
            return [*path, follows] if dequantizes and all(s.is_uniform for s in follows.stages) else path  # type: ignore[attr-defined]
    return None


def _lines_and_rounding(op: Op, readers: dict[Op, list[Op]]) -> tuple[list[Op], Palette[tuple[Affine, Step]] | None]:
    """The ops from this one to the first step that is no line, and for each element their line and that step."""
    path: list[Op] = []
    line = Palette.uniform(IDENTITY)
    while isinstance(op, ops.Elementwise) and not op.approximation:
        path.append(op)
        for stage in op.stages:
            if not isinstance(stage.entries[0], Affine):
                return path, Palette.combine(lambda *pair: pair, line, stage)
            line = Palette.combine(Affine.then, line, stage)
        if len(readers[op]) != 1:
            break
        op = readers[op][0]
    return path, None


def _edges(line: Affine, rounding: Round) -> list[Number]:
    """Where its lowest code begins, where the next does, and where its highest ends."""
    assert rounding.low is not None and rounding.high is not None
    offset = rounding.zero + HALF * (rounding.mode != "floor")
    return [line.inverse().exact(code - offset) for code in (rounding.low, rounding.low + 1, rounding.high + 1)]


def _common_entry(port: ops.Input, readers: dict[Op, list[Op]]) -> Entry | None:
    """For an input that several quantizers read. If all round down at steps on one grid, so may the host."""
    found = [_lines_and_rounding(reader, readers)[1] for reader in readers[port]]
    pairs = [pair for palette in found for pair in (palette.entries if palette else [(IDENTITY, IDENTITY)])]
    rounds = [(line, step) for line, step in pairs if isinstance(step, Round) and step.mode in ("floor", "half_ceil")]
    overflows = {step.overflow for _, step in rounds}
    if (
        len(rounds) < len(pairs)
        or len(overflows) > 1
        or not all(line.gain > 0 and _codes(step) for line, step in rounds)
    ):
        return None
    edges = [_edges(*pair) for pair in rounds]
    fractions = [Fraction(edge) for own in edges for edge in own]
    per_unit = math.lcm(*(edge.denominator for edge in fractions))
    if overflows == {"wrap"}:
        period = math.lcm(*(int((last - first) * per_unit) for first, _, last in edges))
        codes = IntType(-period // 2, period // 2 - 1) if period % 2 == 0 else IntType(0, period - 1)
    else:
        codes = IntType(int(min(fractions) * per_unit), int(max(fractions) * per_unit) - 1)
    if per_unit.bit_count() > 1 or codes.width > _WIDEST_COMMON_ENTRY:
        return None
    encoding = describe((Affine(per_unit), Round("floor", codes.low, codes.high, overflow=overflows.pop())))
    return Entry(tuple(encoding), codes, Palette.uniform(Affine(Fraction(1, per_unit))), quantizes=True)


def _absorb(port: ops.Input, path: list[Op]) -> dict[Op, Op | None]:
    view = np.arange(port.size).reshape(port.shape)  # which input element each place holds

    def in_input_layout(index: np.ndarray) -> np.ndarray:
        return index.ravel()[np.argsort(view.ravel())].reshape(port.shape)

    stages: list[Palette[Step]] = []
    fills: dict[ops.Gather, Fraction] = {}
    changes: dict[Op, Op | None] = {}
    for op in path:
        if isinstance(op, ops.Gather):
            fills[op] = op.fill
        elif isinstance(op, ops.Elementwise):
            changes[op] = None
            for stage in op.stages:
                stages.append(stage.moved(in_input_layout, op.shape))
                fills = {gather: Fraction(stage.entries[0].exact(fill)) for gather, fill in fills.items()}
        elif not fills:
            view = op.evaluate(view)
    changes |= {gather: replace(gather, fill=fill) for gather, fill in fills.items()}

    end = next(i for i, stage in enumerate(stages) if isinstance(stage.entries[0], Quantizer)) + 1
    stages[end - 1] = stages[end - 1].map(_narrowed)
    codes = reduce(IntType.__or__, filter(None, map(_codes, stages[end - 1].entries)))
    meaning = Palette.combine(lambda *lines: reduce(Affine.then, lines, IDENTITY), *stages[end:])
    entry = Entry(tuple(map(describe_all, _merge_lines(stages[:end]))), codes, meaning, quantizes=True)
    entry = replace(entry, forced=any(map(forced_type, path)), integers=port.datatype in WIDEST_INTEGERS.values())
    approximation = next((op.approximation for op in path if op.approximation), None)
    absorbed = tuple(op.node for op in path)
    return changes | {port: replace(port, entry=entry, approximation=approximation, absorbed=absorbed)}


def _merge_lines(stages: list[Palette[Step]]) -> list[Palette[Step]]:
    merged: list[Palette[Step]] = []
    for stage in stages:
        if merged and isinstance(stage.entries[0], Affine) and isinstance(merged[-1].entries[0], Affine):
            stage = Palette.combine(Affine.then, merged.pop(), stage)
        merged.append(stage)
    return merged
