"""Lets the channels behind a smooth activation share one table of steps."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Layer, Rescale
from hls4ml_q.ir.palette import collapse
from hls4ml_q.ir.shared_steps import Shared, stairs_of, through_lines
from hls4ml_q.ir.types import IntType

_LEAST_TABLE_BITS = 1 << 16  # a smaller table is cheaper than the multiplier that would replace it


def share_steps(graph: LayerGraph) -> LayerGraph:
    """A table of steps for each channel becomes a multiply-add by channel, and one table."""
    names = Names([*(layer.name for layer in graph.layers), *graph.homes])

    def rule(layer: Layer, readers: Counter[Layer]) -> Layer | None:
        if not isinstance(layer, Rescale) or not layer.lines or layer.declared or layer.multiplier.any():
            return None
        codes = layer.inputs[0].type
        if layer.starts.size * codes.width < _LEAST_TABLE_BITS or not (stairs := stairs_of(layer, layer.segments)):
            return None
        shared = through_lines(stairs, layer.lines, codes)
        return _as_two_layers(layer, shared, names.unique(f"{layer.name}_scale")) if shared else None

    return graph.rewrite(rule)


def _table(values: Any, axis: int) -> np.ndarray:
    array = np.array(values, object).reshape([-1 if place == axis else 1 for place in range(3)])
    return array.astype(IntType.of(array).dtype)


def _as_two_layers(layer: Rescale, shared: Shared, name: str) -> Rescale:
    by_channel = {key: getattr(shared, key) for key in ("multiplier", "bias", "floor", "ceiling")}
    tables: dict[str, Any] = {key: collapse(_table(values, 2)) for key, values in by_channel.items()}
    reach, starts = IntType(min(shared.floor), max(shared.ceiling)), _table(layer.inputs[0].type.low, 1)
    scaled = replace(layer, name=name, range=reach, starts=starts, shift=shared.shift, lines=(), **tables)
    starts, values = (_table(each, 1) for each in shared.stairs)
    return replace(layer, inputs=(replace(scaled, approximation=None),), starts=starts, bias=values, lines=())
