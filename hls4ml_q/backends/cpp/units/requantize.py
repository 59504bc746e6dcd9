"""Functions of one code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.costs import Cells, by_constants, constant_product_cells, levels, logic
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.ir.layers import (
    Embedding,
    Lookup,
    Requantize,
    Rescale,
    Thresholds,
)
from hls4ml_q.technology.resources import Resources

AnyForm = TypeVar("AnyForm", bound=Requantize, covariant=True)


class RequantizeUnit(HlsUnit[AnyForm]):
    kernel = "requantize"
    reads_all_entries = False

    @property
    def accessors(self) -> list[Accessor]:
        layer = self.layer
        return [
            Accessor("row_class", layer.row_class, indices=("row",)),
            Accessor("column_class", layer.column_class, indices=("column",)),
            *(self._by_lane(name, table) for name, table in layer.tables.items()),
        ]

    def _by_lane(self, name: str, table: np.ndarray) -> Accessor:
        classes, entries, channels = table.shape
        by_code = entries > 1 and not self.reads_all_entries  # so each lane has its own address
        return Accessor(
            name,
            table.reshape(classes, entries, -1, min(self.folding.pe, channels)),
            self.layer.constants[name].type,
            indices=("pixel_class", "entry", "group", "lane"),
            banks=("lane",) if by_code else (),
            fields=() if by_code else ("entry", "lane"),
            many_readers=by_code,
            zeros=self.layer.bias_zeros if isinstance(self.layer, Rescale) and name == "bias" else 0,
            wired=self.wired,
            storage=self.implementation.memory,
            loaded=name in self.layer.declared,
        )

    @property
    def logic_levels(self) -> int:
        return 3

    def _with_tables(self, lane: Resources) -> Resources:
        cost = lane * self.folding.pe
        for name, values in self.layer.tables.items():
            table = self._by_lane(name, values)
            cost += table.resources(self.family) * (self.folding.pe // table.packing.banks if table.many_readers else 1)
        return cost


class ThresholdsUnit(RequantizeUnit[Thresholds]):
    kinds = ("thresholds",)
    reads_all_entries = True

    @property
    def datapath(self) -> Resources:
        return self._with_tables(logic(self.layer.inputs[0].type.width / 2 + 1) * self.layer.steps)


class LookupUnit(RequantizeUnit[Lookup]):
    kinds = ("lookup",)

    @property
    def memory_choices(self) -> Sequence[str | None]:
        return (None, "block") if isinstance(self.layer, Embedding) else (None,)

    @property
    def datapath(self) -> Resources:
        return self._with_tables(logic(self.layer.inputs[0].type.width + self.layer.type.width))


class RescaleUnit(RequantizeUnit[Rescale]):
    kinds = ("rescale",)

    @property
    def logic_levels(self) -> int:
        return 5 + 2 * levels(self.layer.segments)

    @property
    def cells(self) -> dict[str, Cells]:
        return {
            "products": self._as_asked(
                constant_product_cells(self.family, self._factors, self.layer.inputs[0].type.width)
            )
        }

    @property
    def _factors(self) -> np.ndarray:
        """Those that it must take."""
        declared = self.layer.declared.get("multiplier")
        return np.array([declared.low, declared.high], object) if declared else self.layer.multiplier

    @property
    def datapath(self) -> Resources:
        layer, x = self.layer, self.layer.inputs[0].type.width
        search, rest = logic(x / 2) * levels(layer.segments), logic(layer.accumulator.width + 2 * layer.type.width)
        return self._with_tables(search + by_constants(self._factors, x, self.target, self.cells["products"]) + rest)
