"""Puts the values of a retrained model into the layers that were built, or says why they do not fit."""

from __future__ import annotations

from dataclasses import fields, is_dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Input, Layer, MatVec, Output, Requantize, Rescale
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.chains import MULTIPLIER_BITS

_NOT_BUILT = ("name", "node", "inputs", "approximation", "declared", "port")
_SCALED = ("multiplier", "bias", "tie")


class _MisfitError(Exception):
    """Its text follows the layer's name."""


def with_values_of(built: LayerGraph, new: LayerGraph) -> LayerGraph:
    """The layers of `built`, with all their widths, which compute what `new` does."""
    loaded: dict[Layer, Layer] = {}
    for old, layer in zip_longest(built.layers, new.layers):
        try:
            if type(old) is not type(layer) or old.shape != layer.shape:
                raise _MisfitError(f"was built as {_described(old)}, and the new model has {_described(layer)} there")
            inputs = tuple(loaded[source] for source in layer.inputs)
            if [source.name for source in inputs] != [source.name for source in old.inputs]:
                raise _MisfitError("reads other layers in the new model")
            loaded[layer] = replace(old, inputs=inputs, approximation=layer.approximation, **_values(old, layer))
        except _MisfitError as misfit:
            name = (old or layer).name
            raise ModelError(
                f"the new weights do not fit the design: layer {name!r} {misfit}. Nothing has changed. "
                "Retrain with the architecture and quantizer widths that were built, or convert the new model."
            ) from None
    names = {layer.name: old.name for layer, old in loaded.items()}
    return replace(
        new,
        inputs=tuple(loaded[layer] for layer in new.inputs),  # type: ignore[misc]
        outputs=tuple(loaded[layer] for layer in new.outputs),  # type: ignore[misc]
        flag=new.flag and loaded[new.flag],
        probes={names[name]: probe for name, probe in new.probes.items() if name in names},
        homes={node: names[home] for node, home in new.homes.items() if home in names},
        checks=tuple(replace(check, tensor=names[check.tensor]) for check in new.checks),
    )


def _described(layer: Layer | None) -> str:
    return f"a {layer.kind} layer of the shape {list(layer.shape)}" if layer else "nothing"


def _values(old: Layer, new: Layer) -> dict[str, Any]:
    """The fields that change."""
    wanted = {field.name: getattr(new, field.name) for field in fields(new) if field.name not in _NOT_BUILT}
    if isinstance(old, Rescale) and isinstance(new, Rescale) and old.declared:
        wanted |= _at_shift(new, old.shift)
        wanted |= {"range": old.range} if not old.wraps else {}  # the limits that are loaded tell whether it fits
        wanted |= {name: old.tables[name] for name in ("starts", "floor", "ceiling") if _is_idle(old, new, name)}
    if isinstance(old, Requantize) and old.declared and not any(wanted[f"{a}_class"].any() for a in ("row", "column")):
        wanted |= {"row_class": old.row_class, "column_class": old.column_class}
    changes: dict[str, Any] = {name: _loaded(old, name, wanted.pop(name)) for name in old.declared}
    for name, value in wanted.items():
        if not _same(getattr(old, name), value):
            raise _MisfitError(_difference(old, name, value))
    if isinstance(old, Input | Output) and isinstance(new, Input | Output):
        if (old.port.shape, old.port.order) != (new.port.shape, new.port.order):
            raise _MisfitError(f"is a port of the shape {list(old.port.shape)}, not {list(new.port.shape)}")
        kept = {key: getattr(old.port, key) for key in ("name", "width", "signed", "fraction_bits")}
        if old.port.fraction_bits is not None and not _same(old.port.scale, new.port.scale):
            raise _MisfitError("has another scale, and is not reloadable")
        changes["port"] = replace(new.port, **kept)
    return changes


def _is_idle(old: Rescale, new: Rescale, name: str) -> bool:
    """Whether a table that is not loaded only repeats the range of the codes, which may be narrower now."""
    ends = {"starts": new.inputs[0].type.low, "floor": new.range.low, "ceiling": new.range.high}
    return name not in old.declared and bool((new.tables[name] == ends[name]).all())


def _at_shift(layer: Rescale, shift: int) -> dict[str, Any]:
    up, down = max(shift - layer.shift, 0), max(layer.shift - shift, 0)
    tables = {name: layer.tables[name].astype(object) << up for name in _SCALED}
    if any((table % (1 << down)).any() for table in tables.values()):
        raise _MisfitError(f"needs scales with {layer.shift} bits behind the point, and {shift} were built")
    return {"shift": shift, **{name: table >> down for name, table in tables.items()}}


def _loaded(old: Layer, name: str, values: np.ndarray) -> np.ndarray:
    declared, shape = old.declared[name], getattr(old, name).shape
    values = values.clip(declared.low, declared.high) if name in ("thresholds", "starts") else values
    found = IntType.of(values)
    if declared | found != declared:
        if name in _SCALED:
            raise _MisfitError(f"has scales that grew past their room: its {name} takes {found}, not {declared}")
        if name == "weights" and found.width > MULTIPLIER_BITS:
            raise _MisfitError("has inputs of several scales, and was built for one. Put a quantizer before it")
        built = old.weight_type.width if isinstance(old, MatVec) else declared.width
        raise _MisfitError(f"has {name} of {(found | IntType(declared.low, 0)).width} bits, and {built} were built")
    if isinstance(old, MatVec) and old.bipolar and not values.all():
        raise _MisfitError("has weights of zero, and was built for -1 and +1")
    if isinstance(old, Requantize) and values.shape[1] < shape[1]:
        values = values.take(np.arange(shape[1]), axis=1, mode="clip")
    if any(
        size not in ((1, built) if isinstance(old, Requantize) else (built,))
        for size, built in zip(values.shape, shape)
    ):
        raise _MisfitError(f"has {name} of the shape {list(values.shape)}, and {list(shape)} were built")
    return np.broadcast_to(values, shape).astype(declared.dtype if name != "weights" else declared.narrowest)


def _difference(old: Layer, name: str, value: Any) -> str:
    if isinstance(value, IntType):
        return f"gives codes from {value.low} to {value.high}, and was built for {old.type.low} to {old.type.high}"
    if isinstance(value, np.ndarray) and not old.declared:
        return f"has other {name} values, and is not reloadable"
    if name == "fill":
        return "pads with another code, as its input has another zero point"
    return f"differs in its {name}, which is part of the hardware"


def _same(a: Any, b: Any, known: set[tuple[int, int]] | None = None) -> bool:
    """It looks into geometries, and into the layers of a recurrent cell."""
    known = set() if known is None else known
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.array_equal(a, b)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(_same(*pair, known) for pair in zip(a, b))
    if not is_dataclass(a) or type(a) is not type(b):
        return bool(a == b)
    if (id(a), id(b)) in known:
        return True
    known.add((id(a), id(b)))
    names = (field.name for field in fields(a) if field.name not in ("name", "node"))
    return all(_same(getattr(a, name), getattr(b, name), known) for name in names)
