"""Lowers a retrained model into the hardware that was built, or says why it does not fit.

Whatever is sized by the present values is recorded in `Sizing`. A reload takes those sizes, and only fills tables.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np

from hls4ml_q.errors import ModelError
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Embedding, Input, Layer, MatVec, Output, Requantize
from hls4ml_q.ir.layers.matvec import BIPOLAR
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.chains import MULTIPLIER_BITS
from hls4ml_q.lowering.reloadable import MisfitError, ReloadableTransfer, Room, declared_weights, room_for
from hls4ml_q.lowering.requantizers import Filled, choose_form, fill

T = TypeVar("T")

_NOT_BUILT = ("lines", "name", "node", "inputs", "approximation", "declared", "port", "variable_scale")


class Sizing:
    """The sizes of a reloadable design, by topic and in the order of lowering, which is the same for a reload."""

    def __init__(self, built: Mapping[str, Sequence[Any]]) -> None:
        self._built = built
        self.sizes: dict[str, list[Any]] = defaultdict(list)

    def _as_built(self, topic: str) -> Any | None:
        built, place = self._built.get(topic, ()), len(self.sizes[topic])
        return built[place] if place < len(built) else None

    def keep(self, topic: str, size: T) -> T:
        """`size` in a conversion. In a reload, what the same call gave in the conversion."""
        built = self._as_built(topic)
        self.sizes[topic].append(size if built is None else built)
        return self.sizes[topic][-1]

    def weight_type(self, codes: np.ndarray, bits: int | None) -> IntType:
        """The type that was built, if it holds these weights."""
        built = self.keep("weights", needed := declared_weights(codes, bits))
        if built == BIPOLAR and not codes.all():
            return needed
        return built if built | IntType.of(codes) == built else needed

    def requantizer(self, transfer: ReloadableTransfer, node: str) -> Filled | None:
        """None if a smooth function has too many steps to store."""
        room: Room | None = self._as_built("requantizers")
        if room and room.takes(transfer):
            filled = fill(room.form, transfer)
        elif form := choose_form(transfer):  # in a reload, `with_values_of` will name the first layer that differs
            filled = fill(form, transfer)
            room = room_for(form, transfer, filled)
        else:
            self.sizes["requantizers"].append(None)
            return None
        self.sizes["requantizers"].append(room)
        try:
            return filled if filled.too_wide else room.holding(filled, transfer)
        except MisfitError as misfit:
            raise _refusal(node, misfit) from None


def _refusal(layer: str, misfit: MisfitError) -> ModelError:
    return ModelError(
        f"the new weights do not fit the design: layer {layer!r} {misfit}. Nothing has changed. "
        "Retrain with the architecture and quantizer widths that were built, or convert the new model."
    )


def with_values_of(built: LayerGraph, new: LayerGraph) -> LayerGraph:
    """The layers of `built` with the tables of `new`, which was lowered with its sizes. Nothing else may differ."""
    loaded: dict[Layer, Layer] = {}
    for old, layer in zip_longest(built.layers, new.layers):
        try:
            loaded[layer] = _reloaded(old, layer, loaded)
        except MisfitError as misfit:
            raise _refusal((old or layer).name, misfit) from None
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


def _reloaded(old: Layer | None, new: Layer | None, loaded: Mapping[Layer, Layer]) -> Layer:
    """`loaded` has the result for each earlier layer of the new model."""
    if old is None or new is None or type(old) is not type(new) or old.shape != new.shape:
        raise MisfitError(f"was built as {_described(old)}, and the new model has {_described(new)} there")
    inputs = tuple(loaded[source] for source in new.inputs)
    if [source.name for source in inputs] != [source.name for source in old.inputs]:
        raise MisfitError("reads other layers in the new model")
    return replace(old, inputs=inputs, approximation=new.approximation, **_values(old, new))


def _described(layer: Layer | None) -> str:
    return f"a {layer.kind} layer of the shape {list(layer.shape)}" if layer else "nothing"


def _values(old: Layer, new: Layer) -> dict[str, Any]:
    """The fields that change."""
    wanted = {field.name: getattr(new, field.name) for field in fields(new) if field.name not in _NOT_BUILT}
    changes: dict[str, Any] = {name: _loaded(old, new, name) for name in old.declared}
    if isinstance(new, Requantize):
        changes["lines"] = new.lines
    for name, value in wanted.items():
        if name not in changes and not _same(getattr(old, name), value):
            raise MisfitError(_difference(old, name, value))
    if isinstance(old, Input | Output) and isinstance(new, Input | Output):
        if (old.port.shape, old.port.order) != (new.port.shape, new.port.order):
            raise MisfitError(f"is a port of the shape {list(old.port.shape)}, not {list(new.port.shape)}")
        kept = {key: getattr(old.port, key) for key in ("name", "width", "signed", "fraction_bits")}
        if old.port.fraction_bits is not None and not _same(old.port.scale, new.port.scale):
            raise MisfitError("has another scale, and is not reloadable")
        changes["port"] = replace(new.port, **kept)
    return changes


def _loaded(old: Layer, new: Layer, name: str) -> np.ndarray:
    declared, values, built = old.declared[name], getattr(new, name), getattr(old, name)
    if values.shape != built.shape:
        raise MisfitError(f"has {name} of the shape {list(values.shape)}, and {list(built.shape)} were built")
    if isinstance(old, MatVec) and old.bipolar and not values.all():
        raise MisfitError("has weights of zero, and was built for -1 and +1")
    found = IntType.of(values)
    if declared | found == declared:
        return values.astype(declared.narrowest if name == "weights" or isinstance(old, Embedding) else declared.dtype)
    if name == "weights" and found.width > MULTIPLIER_BITS:
        raise MisfitError("has inputs of several scales, and was built for one. Put a quantizer before it")
    width = old.weight_type.width if isinstance(old, MatVec) else declared.width
    raise MisfitError(f"has {name} of {(found | IntType(declared.low, 0)).width} bits, and {width} were built")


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
