"""For each kind of layer, the C++ function that emulates it, and what that reads from the layer's config struct."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hls4ml_q.backends.cpp.literals import tap_formula
from hls4ml_q.backends.cpu.interleaving import interleaved
from hls4ml_q.backends.cpu.natives import native_type
from hls4ml_q.backends.cpu.program import Step
from hls4ml_q.ir.geometry import Geometry
from hls4ml_q.ir.layers import (
    Delays,
    Forest,
    Layer,
    Lookup,
    MatMul,
    MatVec,
    Recurrent,
    Reduce,
    Requantize,
    Rescale,
    Window,
)

_FEW_SEGMENTS = 16
_MOST_BUCKETS = 4096  # their table stays in the first-level cache
_BUCKETS_PER_SEGMENT = 16
_WEIGHT_INDICES = ("group", "lane", "word", "tap")


@dataclass(frozen=True, eq=False)
class Table:
    """A member function of a config. `values` has an axis for each index, of size 1 where that does not matter."""

    name: str
    values: np.ndarray
    indices: tuple[str, ...] = ()
    formula: str | None = None  # of the indices, in place of the values
    is_flat: bool = False  # the kernel reads it as one plain array, whatever it holds


@dataclass(frozen=True, eq=False)
class Call:
    layer: Layer  # as its template sees it
    template: str  # in templates/cpu/layers, or else in templates/cpp/layers
    function: str | None  # None if the config has its own `run`
    header: str | None  # in nnet_utils
    tables: Sequence[Table] = ()
    prepare: str | None = None  # a function that is called once for each layer
    context: Mapping[str, Any] = field(default_factory=dict)  # further names for its template
    types: Mapping[str, str] = field(default_factory=dict)  # of its operands and its result


def call_of(step: Step, frames: int) -> Call:
    types = {f"in{n + 1 if n else ''}_t": native_type(source.type) for n, source in enumerate(step.operands)}
    types["out_t"] = native_type(step.layer.type)
    return replace(_call(interleaved(step.layer, frames), step.window, frames), types=types)


def _call(layer: Layer, window: Window | None, frames: int) -> Call:
    match layer:
        case MatVec() if frames > 1:
            weights = Table("weight", layer.weights[:, :, None], _WEIGHT_INDICES, is_flat=True)
            return Call(layer, "interleaved_matvec", "nnet::cpu::interleaved_matvec", "emulator/matmul.h", [weights])
        case MatVec():
            tables = [Table("weight", layer.weights[:, :, None], _WEIGHT_INDICES)]
            tables += _tap_tables(window.geometry) if window else []
            prepare, context = "nnet::cpu::prepare_matvec", {"window": window}
            return Call(layer, "matvec", "nnet::cpu::matvec", "emulator/matvec.h", tables, prepare, context)
        case MatMul():
            name = "interleaved_matmul" if frames > 1 else "matmul"
            return Call(layer, name, f"nnet::cpu::{name}", "emulator/matmul.h")
        case Reduce():
            values = np.ones((1, 1), int) if layer.weights is None else layer.weights
            weights = Table("weight", values[None, :, None], ("word", "tap", "group", "lane"))
            return Call(layer, "reduce", "nnet::cpu::reduce", "emulator/reduce.h", [weights])
        case Window():
            return Call(layer, "window", "nnet::window", "nnet_window.h", _tap_tables(layer.geometry))
        case Requantize():
            return _requantize(layer)
        case Delays():
            return Call(layer, "delays", "nnet::cpu::delays", "emulator/delays.h")
        case Recurrent():
            return Call(layer, "recurrent", None, None)
    tables = [
        Table(name, each.values, tuple(f"i{axis}" for axis in range(each.values.ndim)))
        for name, each in layer.constants.items()
    ]
    if isinstance(layer, Forest):
        return Call(layer, "forest", "nnet::cpu::forest", "emulator/forest.h", tables)
    return Call(layer, layer.kind, f"nnet::{layer.kind}", f"nnet_{layer.kind}.h", tables)


def _tap_tables(geometry: Geometry) -> list[Table]:
    axes = {"row": geometry.rows, "column": geometry.columns}
    return [Table(name, axis.taps, ("output", "tap"), tap_formula(axis)) for name, axis in axes.items()]


def _requantize(layer: Requantize) -> Call:
    if all(table.shape[0] * table.shape[2] == 1 for table in layer.tables.values()):
        padded = _with_usual_length(layer)
    else:
        padded = layer
    tables = [Table("row_class", padded.row_class, ("row",)), Table("column_class", padded.column_class, ("column",))]
    for name, table in padded.tables.items():
        tables.append(Table(name, table[:, :, None], ("pixel_class", "entry", "group", "lane")))
    if isinstance(layer, Lookup):
        return Call(padded, "lookup", "nnet::cpu::lookup", "emulator/requantize.h", tables)
    if isinstance(layer, Rescale) and 1 < layer.segments <= _FEW_SEGMENTS:
        return Call(padded, "rescale", "nnet::cpu::few_segments", "emulator/requantize.h", tables)
    if isinstance(layer, Rescale) and layer.segments > 1:
        buckets = _Buckets.of(layer.starts)
        tables.append(Table("bucket_segment", buckets.segments, ("bucket",)))
        context = {"buckets": buckets}
        return Call(padded, "segments", "nnet::cpu::segments", "emulator/requantize.h", tables, context=context)
    return Call(padded, layer.kind, "nnet::requantize", "nnet_requantize.h", tables)


def _with_usual_length(layer: Requantize) -> Requantize:
    """One long loop, and tables whose last entry is repeated up to a power of two, so that more layers are alike."""
    fields: dict[str, Any] = {"row_class": np.zeros(1, int), "column_class": np.zeros(1, int)}
    if isinstance(layer, Lookup | Rescale):
        for name, table in layer.tables.items():
            fields[name] = table.take(np.arange(_power_of_two(table.shape[1])), axis=1, mode="clip")
    return replace(layer, **fields)


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


@dataclass(frozen=True, eq=False)
class _Buckets:
    """`segments[(x >> shift) - first]`, clamped, is the segment of `x`, or less than `2 ** levels` before it."""

    segments: np.ndarray
    levels: int
    shift: int = 0
    first: int = 0

    @classmethod
    def of(cls, table: np.ndarray) -> _Buckets:
        classes, count, channels = table.shape
        if classes * channels > 1:
            return cls(np.zeros(1, int), (count - 1).bit_length())
        steps = table.ravel()[1:].astype(object)  # every value is in the first segment or above it
        buckets = min(_BUCKETS_PER_SEGMENT * _power_of_two(count), _MOST_BUCKETS)
        shift = max((steps[-1] - steps[0]) // (buckets - 3), 1).bit_length()
        first = (steps[0] - 1) >> shift
        lowest = (np.arange(buckets).astype(object) + first) << shift
        segments, last = (np.searchsorted(steps, x, side="right") for x in (lowest, lowest + (1 << shift) - 1))
        return cls(segments, int((last - segments).max()).bit_length(), shift, first)
