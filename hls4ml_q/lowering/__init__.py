"""Turns real-valued ops into integer layers, carrying each tensor's meaning and range along."""

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.ops import OpGraph
from hls4ml_q.lowering import (  # noqa: F401 (their rules)
    arithmetic,
    attention,
    boxes,
    forests,
    indexing,
    masks,
    matrices,
    powers,
    recurrence,
    spectra,
)
from hls4ml_q.lowering.narrow_sums import narrow_sums
from hls4ml_q.lowering.rules import lower
from hls4ml_q.lowering.shared_steps import share_steps
from hls4ml_q.passes import run_passes

__all__ = ["lower", "optimize"]

LAYER_PASSES = (narrow_sums, share_steps)


def optimize(graph: OpGraph, settings: Settings, built: LayerGraph | None = None) -> LayerGraph:
    """With `built`, the result is for its hardware, and takes over the ranges that were left to choose."""
    layers = lower(run_passes(graph, settings), settings, built)
    for run_pass in LAYER_PASSES:
        layers = run_pass(layers)
    return layers
