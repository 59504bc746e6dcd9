"""Weights, thresholds and tables."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from hls4ml_q.ir.types import IntType


@dataclass(frozen=True, eq=False)
class Constants:
    """An integer array that the hardware holds. A backend lays it out in a subclass."""

    name: str
    values: np.ndarray
    declared: IntType | None = None  # the range that the hardware must take, if that is not the values' own
    storage: str | None = field(default=None, kw_only=True)  # lut, block, ultra or external; None if its size decides
    loaded: bool = field(default=False, kw_only=True)  # it comes from the weight image, and not from the bitstream

    @cached_property
    def type(self) -> IntType:
        return self.declared or IntType.of(self.values)
