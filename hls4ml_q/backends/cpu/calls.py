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
from hls4ml_q.backends.cpu.rescaling import SHUFFLED_LANES, Buckets, Estimate, StepSearch, as_lookup, power_of_two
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
_REQUANTIZE_INDICES = ("pixel_class", "entry", "group", "lane")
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
            name = "interleaved_matvec"
            return Call(layer, name, f"nnet::cpu::{name}", "emulator/matmul.h", [weights], f"nnet::cpu::prepare_{name}")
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
        tables.append(Table(name, table[:, :, None], _REQUANTIZE_INDICES))
    if isinstance(layer, Lookup):
        return Call(padded, "lookup", "nnet::cpu::lookup", "emulator/requantize.h", tables)
    if isinstance(layer, Rescale) and isinstance(padded, Rescale) and layer.segments > 1:
        return _segments(layer, padded, tables)
    if isinstance(layer, Rescale) and (estimate := Estimate.of(layer)):
        tables += [Table(name, bits[:, :, None], _REQUANTIZE_INDICES) for name, bits in estimate.tables.items()]
        name = "estimated_rescale"
        return Call(padded, name, f"nnet::cpu::{name}", "emulator/requantize.h", tables, context={"estimate": estimate})
    return Call(padded, layer.kind, "nnet::requantize", "nnet_requantize.h", tables)


def _segments(layer: Rescale, padded: Rescale, tables: list[Table]) -> Call:
    if layer.segments <= _FEW_SEGMENTS:
        return Call(padded, "rescale", "nnet::cpu::few_segments", "emulator/requantize.h", tables)
    if lookup := as_lookup(layer):
        return _requantize(lookup)
    buckets = Buckets.of(layer.starts)
    tables = [*tables, Table("bucket_segment", buckets.segments, ("bucket",))]
    if not (search := StepSearch.of(padded)):
        return Call(
            padded, "segments", "nnet::cpu::segments", "emulator/requantize.h", tables, None, {"buckets": buckets}
        )
    tables.append(Table("key_origin", search.origins, ("pixel_class",)))
    for name, values in ("step_keys", search.keys), ("step_results", search.results):
        tables.append(Table(name, np.pad(values.ravel(), (0, 2 * SHUFFLED_LANES)), is_flat=True))  # read in registers
    context = {"buckets": buckets, "search": search}
    return Call(padded, "steps", "nnet::cpu::steps", "emulator/steps.h", tables, context=context)


def _with_usual_length(layer: Requantize) -> Requantize:
    """One long loop, and tables whose last entry is repeated up to a power of two, so that more layers are alike."""
    fields: dict[str, Any] = {"row_class": np.zeros(1, int), "column_class": np.zeros(1, int)}
    if isinstance(layer, Lookup | Rescale):
        for name, table in layer.tables.items():
            fields[name] = table.take(np.arange(power_of_two(table.shape[1])), axis=1, mode="clip")
    return replace(layer, **fields)
