"""Read-only layers and variables of a converted model, in the form that hls4ml's scripts expect."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hls4ml_q.backends.base import Design
from hls4ml_q.config.classes import converted_class
from hls4ml_q.errors import ConfigError
from hls4ml_q.host.port import Port
from hls4ml_q.ir.layers import Layer, MatVec, Reduce
from hls4ml_q.ir.layers.ports import Terminal
from hls4ml_q.ir.types import IntType, Precision
from hls4ml_q.report.summary import shown_shape
from hls4ml_q.schedule import Stage
from hls4ml_q.unsupported import explains_missing


@dataclass(frozen=True)
class NamedType:
    name: str
    precision: Precision


@dataclass(frozen=True)
class Variable:
    """A tensor. `shape` has no batch axis, and `type.precision` is what the hardware carries."""

    name: str
    shape: tuple[int, ...]
    type: NamedType

    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True, eq=False)
class WeightVariable(Variable):
    data: np.ndarray = field(repr=False)  # integer codes, (inputs, outputs); a leading axis counts several matrices


@explains_missing
@dataclass(frozen=True, eq=False)
class LayerView:
    name: str
    class_name: str
    _output: Variable = field(repr=False)
    _weights: tuple[WeightVariable, ...] = field(repr=False)
    _attributes: Mapping[str, Any] = field(repr=False)

    def get_attr(self, key: str, default: Any = None) -> Any:
        return self._attributes.get(key, default)

    def get_output_variable(self) -> Variable:
        return self._output

    def get_weights(self, var_name: str | None = None) -> Any:
        """A list of its weights, or with `"weight"` the variable itself."""
        if var_name is None:
            return list(self._weights)
        if var_name != "weight" or not self._weights:
            raise ConfigError(
                f"layer {self.name!r} has no {var_name!r}. get_weights() lists what it has; biases and scales are "
                "part of the next layer's requantization."
            )
        return self._weights[0]


def port_variable(port: Port) -> Variable:
    precision = Precision(port.width, port.width - (port.fraction_bits or 0), port.signed)
    return Variable(port.name, port.shape, NamedType(f"{port.name}_t", precision))


def layer_views(design: Design, names: list[str]) -> dict[str, LayerView]:
    stages, nodes = (
        {stage.name: stage for stage in design.schedule.listed_stages},
        {n.name: n for n in design.source.nodes},
    )
    views = {}
    for name in names:
        layer = stages[name].layer
        kind = converted_class(nodes[name], design.source) if name in nodes else type(layer).__name__
        output, weights = _output(layer, design), _weights(layer)
        attributes = {"name": name, "class_name": kind, "result_t": output.type, **_attributes(stages[name])}
        if weights:
            attributes |= {"weight": weights[0], "weight_t": weights[0].type}
        views[name] = LayerView(name, kind, output, weights, attributes)
    return views


def _integers(name: str, codes: IntType) -> NamedType:
    return NamedType(f"{name}_t", Precision(codes.width, codes.width, codes.signed))


def _output(layer: Layer, design: Design) -> Variable:
    if isinstance(layer, Terminal):
        return port_variable(layer.port)
    return Variable(layer.name, shown_shape(layer, design), _integers(layer.name, layer.type))


def _weights(layer: Layer) -> tuple[WeightVariable, ...]:
    if isinstance(layer, MatVec):
        data = layer.weights[0].T if len(layer.weights) == 1 else layer.weights.swapaxes(1, 2)
    elif isinstance(layer, Reduce) and layer.weights is not None:
        data = layer.weights.view()
    else:
        return ()
    data.flags.writeable = False  # the layer's types were derived from these values
    name = f"{layer.name}_weight"
    return (WeightVariable(name, data.shape, _integers(name, IntType.of(data)), data),)


def _attributes(stage: Stage) -> dict[str, Any]:
    layer, folding = stage.layer, stage.folding
    attributes = {"pe": folding.pe, "simd": folding.simd, "cycles": stage.cycles, "approximation": layer.approximation}
    if isinstance(layer, MatVec):
        reuse = layer.n_in * layer.n_out // (folding.pe * folding.simd) * stage.implementation.reuse
        return {**attributes, "n_in": layer.n_in, "n_out": layer.n_out, "reuse_factor": reuse}
    return {**attributes, "n_in": (layer.inputs or [layer])[0].size, "n_out": layer.size}
