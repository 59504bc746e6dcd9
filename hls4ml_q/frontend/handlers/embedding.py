"""Rows of a constant table, picked by a tensor."""

from __future__ import annotations

import numpy as np

from hls4ml_q.frontend.handlers.computed_indices import checked, embedded
from hls4ml_q.frontend.registry import Constant, NodeContext
from hls4ml_q.ir.ops import Op


def embedding(context: NodeContext) -> Op:
    """A Gather whose indices vary."""
    build, indices, constant = context.build, context.tensor(1), context.operand(0)
    assert isinstance(constant, Constant)
    axis = context.axis(context.attribute("axis", 0), constant.value.ndim)
    table = np.moveaxis(context.constant(0), axis, 0)
    rows, rank = table.reshape(len(table), -1), len(indices.shape)
    y = embedded(build, rows, checked(build, indices, len(rows)), constant.exact_bits)
    y = build.reshape(y, (*indices.shape, *table.shape[1:]))
    return build.transpose(y, [*range(rank, rank + axis), *range(rank), *range(rank + axis, len(y.shape))])
