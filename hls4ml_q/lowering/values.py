"""A tensor during lowering: a layer's codes and what they mean. Elementwise work waits in the meaning."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Protocol, TypeVar

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.layers import Layer
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.steps import IDENTITY, Affine, Chain, Curve, Quantizer, Round, Step, extend
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.reloading import Sizing

L = TypeVar("L", bound=Layer)

CODES: Palette[Chain] = Palette.uniform((IDENTITY,))


@dataclass(frozen=True, eq=False)
class Value:
    layer: Layer
    shape: Shape
    meaning: Palette[Chain] = CODES  # each chain starts with an Affine
    waiting: tuple[str, ...] = ()  # the source nodes whose work is in `meaning`
    unquantized: bool = False  # it descends from float inputs or weights, with no quantizer since
    grown: bool = False  # its codes are sums or products that nothing has rounded yet
    nominal: IntType | None = None  # the type that it was cast to, which may be wider than its range
    fine: bool = False  # its small values matter, as a logarithm, a root or a division follows
    mask_bound: Fraction | None = None  # of an output: the values beyond it are masked
    trained: bool = False  # a reload can change the constants in `meaning`

    def __post_init__(self) -> None:
        assert math.prod(self.shape) == self.layer.size

    @property
    def type(self) -> IntType:
        return self.layer.type

    @property
    def channels(self) -> int:
        return self.shape[-1] if self.shape else 1

    @property
    def variable_scale(self) -> bool:
        """Whether a reload can change its meaning. No hardware may then rely on the present one."""
        return self.trained or self.layer.variable_scale

    @property
    def node(self) -> str:
        return self.waiting[-1] if self.waiting else self.layer.node

    @property
    def is_affine(self) -> bool:
        return all(len(chain) == 1 for chain in self.meaning.entries)

    @property
    def is_smooth(self) -> bool:
        return any(isinstance(step, Curve) for chain in self.meaning.entries for step in chain)

    @property
    def lines(self) -> Palette[Affine]:
        assert self.is_affine
        return Palette(tuple(step for (step,) in self.meaning.entries if isinstance(step, Affine)), self.meaning.index)

    def meaning_lines(self, lines: Palette[Affine], **changes: Any) -> Value:
        return replace(self, meaning=Palette(tuple((line,) for line in lines.entries), lines.index), **changes)

    def then(self, steps: Palette[Step]) -> Value:
        if steps.entries == (IDENTITY,):
            return self
        return replace(self, meaning=Palette.combine(extend, self.meaning, steps))

    def reshape(self, shape: Shape) -> Value:
        return (
            self if shape == self.shape else replace(self, shape=shape, meaning=self.meaning.reshape(self.shape, shape))
        )


class LayerMaker(Protocol):
    """The part of a `Builder` for the code that it calls itself."""

    sizing: Sizing
    settings: Settings

    def add(self, kind: type[L], origin: Composer, inputs: Sequence[Value], **fields: Any) -> L: ...
    def remember(self, value: Value) -> Value: ...
    def affine(self, value: Value) -> Value: ...
    def unrounded(self, value: Value, most_bits: int = ...) -> Value: ...
    def forbid(self, value: Value, test: Chain, node: str, fault: str) -> None: ...
    def quantize(self, value: Value, quantizers: Palette[Quantizer], origin: Composer) -> Value: ...
    def regrid(
        self, value: Value, grids: Palette[Affine], origin: Composer, rounding: Round | None = None
    ) -> Value: ...
