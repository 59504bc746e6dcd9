"""The hardware layers. Each owns its type rule, its NumPy meaning, its foldings and its cycle count."""

from hls4ml_q.ir.layers.base import Folding, Lanes, Layer, Timing
from hls4ml_q.ir.layers.delays import Delays
from hls4ml_q.ir.layers.embedding import Embedding, ExternalTable
from hls4ml_q.ir.layers.flag import Flag
from hls4ml_q.ir.layers.forest import Forest
from hls4ml_q.ir.layers.held import HeldMatVec
from hls4ml_q.ir.layers.indexed import Indexed
from hls4ml_q.ir.layers.join import Binary, Concat
from hls4ml_q.ir.layers.matmul import MatMul
from hls4ml_q.ir.layers.matvec import MatVec
from hls4ml_q.ir.layers.ports import Input, Output
from hls4ml_q.ir.layers.recurrent import Recurrent
from hls4ml_q.ir.layers.reduce import Reduce
from hls4ml_q.ir.layers.requantize import Lookup, Requantize, Rescale, Thresholds
from hls4ml_q.ir.layers.suppress import Suppress
from hls4ml_q.ir.layers.topk import TopK
from hls4ml_q.ir.layers.window import Window

__all__ = [
    "Binary",
    "Concat",
    "Delays",
    "Embedding",
    "ExternalTable",
    "Flag",
    "Folding",
    "Forest",
    "HeldMatVec",
    "Indexed",
    "Input",
    "Lanes",
    "Layer",
    "Lookup",
    "MatMul",
    "MatVec",
    "Output",
    "Recurrent",
    "Reduce",
    "Requantize",
    "Rescale",
    "Suppress",
    "Thresholds",
    "Timing",
    "TopK",
    "Window",
]
