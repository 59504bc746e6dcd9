"""Cuts a tensor that is too wide for the engine's memory into pieces, so that the engine can pass it between stages.

A residual sum without a quantizer is such a tensor: one norm's vector unit makes it, and the next one's reads it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.engine.broadcasts import repeats_its_input, with_late_broadcasts
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Binary, Layer, Rescale
from hls4ml_q.ir.types import IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Piece(Rescale):
    """Some bits of its input. Its reader gets them from the engine's memory."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Joined(Binary):
    """A piece on top of those below it."""

    range: IntType

    @property
    def type(self) -> IntType:
        return self.range


def with_pieces(graph: LayerGraph, source: Layer, readers: Collection[Layer], bits: int) -> LayerGraph:
    """These readers get the same values as before, from pieces of so many bits."""
    names = Names([*(layer.name for layer in graph.layers), *graph.homes])
    whole: Layer = _piece(source, 0, bits, names)
    for shift in range(bits, source.type.width, bits):
        is_last = shift + bits >= source.type.width
        whole = Joined(
            name=names.unique(f"{source.name}_joined"),
            node=source.node,
            inputs=(whole, _piece(source, shift, bits, names)),
            shape=source.shape,
            operation="add",
            gains=(1, 1 << shift),
            range=source.type if is_last else IntType.of_width(shift + bits, False),
        )
    moved = {reader.name for reader in readers}

    def rule(layer: Layer, _: Counter[Layer]) -> Layer | None:
        if layer.name not in moved:
            return None
        return replace(layer, inputs=tuple(whole if each is source else each for each in layer.inputs))

    cut = graph.rewrite(rule)
    return with_late_broadcasts(cut) if repeats_its_input(source) else cut


def _piece(source: Layer, shift: int, bits: int, names: Names) -> Piece:
    """Only the highest has a sign."""
    upper = IntType(source.type.low >> shift, source.type.high >> shift)
    is_highest = shift + bits >= source.type.width

    def table(value: int) -> np.ndarray:
        return np.full((1, 1, 1), value, source.type.dtype)

    return Piece(
        name=names.unique(f"{source.name}_piece"),
        node=source.node,
        inputs=(source,),
        shape=source.shape,
        row_class=np.zeros(1, int),
        column_class=np.zeros(1, int),
        range=upper if is_highest else IntType.of_width(bits, False),
        starts=table(source.type.low),
        multiplier=table(1),
        bias=table(0),
        tie=table(0),
        floor=table(upper.low),
        ceiling=table(upper.high),
        shift=shift,
        wraps=not is_highest,
    )
