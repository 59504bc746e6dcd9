"""The ops that address a table by indices which the model computes or receives."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.types import IntType

_REDUCTIONS = {"add": np.add, "max": np.maximum, "min": np.minimum}


def scattered(table: np.ndarray, indices: np.ndarray, updates: np.ndarray, operation: str) -> np.ndarray:
    """`table[t, indices[t, i, c], c]` after each of `updates[t, i, c]` in turn. An index may serve all columns."""
    result = table.copy()
    tables, columns = np.arange(len(table))[:, None], np.arange(table.shape[2])
    for rows, values in zip(indices.swapaxes(0, 1), updates.swapaxes(0, 1)):
        places = tables, rows, columns
        result[places] = values if operation == "set" else _REDUCTIONS[operation](result[places], values)
    return result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Index(Op):
    """Whole numbers as rows of a table, from 0 to `rows - 1`. One that names no row is an error at run time."""

    rows: int
    from_end: bool = True  # negative numbers count from the end

    @property
    def valid(self) -> IntType:
        return IntType(-self.rows if self.from_end else 0, self.rows - 1)

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.clip(np.floor(inputs[0]), self.valid.low, self.valid.high) % self.rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GatherRows(Op):
    """`table[t, indices[t, i, c], c]`, from the indices and then the table. An index may serve all columns."""

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.take_along_axis(inputs[1], inputs[0].astype(int), 1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ScatterRows(Op):
    """As `scattered`, from the indices, the updates, and the table unless that is the constant `initial`."""

    operation: str  # set, add, max or min
    initial: np.ndarray | None = None  # it broadcasts against the result

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        table = inputs[2] if self.initial is None else np.broadcast_to(self.initial, self.shape)
        return scattered(table.astype(float), inputs[0].astype(int), inputs[1], self.operation)
