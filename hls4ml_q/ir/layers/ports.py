"""The layers at the edges of the graph."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hls4ml_q.host.port import Port
from hls4ml_q.ir.layers.base import Layer
from hls4ml_q.ir.types import IntType


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Terminal(Layer):
    port: Port

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        return codes[0]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Input(Terminal):
    kind = "input"
    range: IntType
    usual: IntType | None = None  # the codes that are valid as indices, to which random samples keep

    @property
    def type(self) -> IntType:
        return self.range

    @cached_property
    def ends(self) -> np.ndarray:
        """The lowest and the highest code of each element, as two samples. Its quantizer may have a width for each."""
        last, shape = self.port.encoding[-1] if self.port.encoding else {}, (1, *self.port.shape)
        if self.port.takes_ranks:
            last = {"high": np.reshape(last["high"], shape)}
        ends = [last[key] if np.size(last.get(key, 0)) > 1 else getattr(self.range, key) for key in ("low", "high")]
        spread = (np.broadcast_to(np.reshape(end, np.shape(end)[-len(shape) :]), shape) for end in ends)
        return self.port.to_hardware_order(np.concatenate(list(spread)).astype(self.range.dtype))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Output(Terminal):
    kind = "output"

    @property
    def type(self) -> IntType:
        return self.inputs[0].type
