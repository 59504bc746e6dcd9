"""The converters, by family. Importing this package registers them."""

from hls4ml_q.frontend.handlers import (
    attention,
    comparisons,
    elementwise,
    indexing,
    linear,
    movement,
    norms,
    pooling,
    powers,
    quant_lstm,
    quantizers,
    recurrent,
    reductions,
    resize,
)

__all__ = [
    "attention",
    "comparisons",
    "elementwise",
    "indexing",
    "linear",
    "movement",
    "norms",
    "pooling",
    "powers",
    "quant_lstm",
    "quantizers",
    "recurrent",
    "reductions",
    "resize",
]
