"""From op graph to op graph."""

from __future__ import annotations

from collections.abc import Callable

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir.ops import OpGraph
from hls4ml_q.passes.channels_last import channels_last
from hls4ml_q.passes.domains import watch_domains
from hls4ml_q.passes.elementwise import batch_norm_to_affine, fuse_gates, merge_duplicates, tighten_quantizers
from hls4ml_q.passes.embeddings import quantize_tables
from hls4ml_q.passes.exponentials import fuse_exponentials
from hls4ml_q.passes.indices import size_index_inputs
from hls4ml_q.passes.inputs import type_inputs
from hls4ml_q.passes.mask_inputs import encode_masks
from hls4ml_q.passes.masks import build_masks
from hls4ml_q.passes.norms import narrow_norms, size_powers
from hls4ml_q.passes.precisions import force_precisions
from hls4ml_q.passes.ranks import rank_features
from hls4ml_q.passes.recurrence import drop_unread_results
from hls4ml_q.passes.softmax import expand_softmax, rank_logits
from hls4ml_q.passes.spelled_quantizers import align_wraps, recognise_quantizers

Pass = Callable[[OpGraph, Settings], OpGraph]

PASSES: tuple[Pass, ...] = (
    batch_norm_to_affine,
    drop_unread_results,
    recognise_quantizers,
    fuse_exponentials,
    size_powers,
    narrow_norms,
    build_masks,
    rank_logits,
    expand_softmax,
    force_precisions,
    merge_duplicates,
    fuse_gates,
    tighten_quantizers,
    quantize_tables,
    rank_features,
    type_inputs,
    encode_masks,
    size_index_inputs,
    align_wraps,
    watch_domains,
    channels_last,
)


def run_passes(graph: OpGraph, settings: Settings) -> OpGraph:
    for run_pass in PASSES:
        graph = run_pass(graph, settings)
    return graph
