"""The layer graph: what the hardware computes, and how its codes relate to the source graph's tensors."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from hls4ml_q.host.checks import Check
from hls4ml_q.ir.chains import apply_chains
from hls4ml_q.ir.graph import count_readers, listing, rewrite, topological
from hls4ml_q.ir.layers import Input, Layer, Output
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.steps import Chain
from hls4ml_q.ir.types import PIECE_VALUES
from hls4ml_q.ir.view import View


def sample_shape(shape: Shape) -> Shape:
    """`shape` without its batch axis. Old exports flatten that axis away."""
    return shape[1:] if shape[:1] == (1,) else shape


@dataclass(frozen=True, eq=False)
class Probe:
    """How to read a layer's codes as real values, in the layout of the source tensor that they equal, if any."""

    meaning: Palette[Chain]
    shape: Shape  # against which `meaning` broadcasts
    tensor: str | None = None
    view: View | None = None

    def decode(self, codes: np.ndarray) -> np.ndarray:
        flat = np.reshape(codes, (-1, math.prod(self.shape)))
        values = apply_chains(self.meaning, self.shape, flat).reshape(-1, *self.shape)
        if self.view is not None:
            values = self.view.take(values.reshape(len(values), math.prod(self.shape)))
        return values.reshape(len(values), *sample_shape(values.shape[1:]))


@dataclass(frozen=True, eq=False)
class LayerGraph:
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    probes: dict[str, Probe]  # by layer
    homes: dict[str, str]  # for each source node, the layer that does its work
    unquantized: tuple[str, ...] = ()  # source nodes and inputs whose results are cast to a default precision
    checks: tuple[Check, ...] = ()
    flag: Layer | None = None  # where the checks of guessed types end
    sizes: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # that a reload must keep; see lowering's Sizing
    guessed: frozenset[str] = frozenset()  # the nodes of a float model whose types the compiler chose without data

    @cached_property
    def layers(self) -> list[Layer]:
        return topological([*self.inputs, *self.outputs, *([self.flag] if self.flag else [])])

    @property
    def continuous(self) -> bool:
        """Whether its frames are consecutive pieces of one signal."""
        return any(layer.keeps_state for layer in self.layers)

    def __str__(self) -> str:
        return listing(self.layers, lambda layer: layer.name, lambda layer: f"{layer.type}{list(layer.shape)}")

    def rewrite(self, rule: Callable[[Layer, Counter[Layer]], Layer | None]) -> LayerGraph:
        """Replace each layer for which `rule` returns another."""
        new = rewrite(self.layers, rule)
        inputs = tuple(layer for old in self.inputs if isinstance(layer := new[old], Input))
        outputs = tuple(layer for old in self.outputs if isinstance(layer := new[old], Output))
        return replace(self, inputs=inputs, outputs=outputs, flag=self.flag and new[self.flag])

    def evaluate(self, codes: Sequence[np.ndarray], keep_all: bool = False) -> dict[str, np.ndarray]:
        """The codes `(N, size)` of the outputs, or of every layer, computed exactly in NumPy."""
        computed = ((layer, x) for layer, x in self.compute(codes) if keep_all or layer in self.outputs)
        return {layer.name: x.astype(layer.type.dtype, copy=False) for layer, x in computed}

    def compute(self, codes: Sequence[np.ndarray]) -> Iterator[tuple[Layer, np.ndarray]]:
        """Each layer's codes in turn. Large ones come in the narrowest integers that hold them."""
        values: dict[Layer, np.ndarray] = dict(zip(self.inputs, codes, strict=True))
        readers = count_readers(self.layers)
        for layer in self.layers:
            if layer not in values:
                values[layer] = layer.evaluate(*(_as_taken(values[source], layer) for source in layer.inputs))
            if values[layer].size > PIECE_VALUES:
                values[layer] = values[layer].astype(layer.type.narrowest, copy=False)
            yield layer, values[layer]
            readers.subtract(layer.inputs)
            for done in {source for source in (layer, *layer.inputs) if not readers[source]}:
                del values[done]


def _as_taken(codes: np.ndarray, layer: Layer) -> np.ndarray:
    return codes if layer.takes_narrow_codes or codes.dtype == object else codes.astype(np.int64, copy=False)
