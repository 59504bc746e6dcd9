"""The rule for non-maximum suppression."""

from __future__ import annotations

from dataclasses import replace

from hls4ml_q.ir import layers
from hls4ml_q.ir.box_ops import SelectBoxes
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import POSITIVE
from hls4ml_q.ir.palette import Palette
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value


@lower_op.register
def _select(op: SelectBoxes, builder: Builder, lows: Value, highs: Value, scores: Value, eligible: Value) -> Value:
    """Intersection over union does not change with a scale or an offset that all boxes of a set share."""
    corners = builder.on_grid([builder.sized(lows), builder.sized(highs)], [1])
    flags = builder.remember(builder.quantize(eligible, Palette.uniform(POSITIVE), Composer(op.node, "eligible")))
    inputs = [*corners, builder.ordered(scores, 1, ranks=True), flags]
    layer = builder.add(layers.Suppress, origin_of(op), inputs, shape=op.shape, overlap=op.overlap)
    return Value(replace(layer, name=op.node), op.shape)
