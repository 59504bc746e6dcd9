"""NonMaxSuppression. Its result has a fixed size, as the hardware's has."""

from __future__ import annotations

import numpy as np

from hls4ml_q.reference.call import Array, Call, op
from hls4ml_q.reference.rounding import slack, snap_to_zero


def _corners(call: Call, boxes: Array) -> tuple[Array, Array]:
    a, b = boxes[:, :2], boxes[:, 2:]
    return (a - b / 2, a + b / 2) if call.get("center_point_box") else (np.minimum(a, b), np.maximum(a, b))


def _kept(call: Call, boxes: Array, candidates: list[int], most: int, limit: float) -> list[int]:
    lows, highs = _corners(call, boxes)
    areas, kept = (highs - lows).prod(axis=1), list[int]()
    for box in candidates:
        if len(kept) == most:
            break
        shared = (np.minimum(highs[kept], highs[box]) - np.maximum(lows[kept], lows[box])).clip(min=0).prod(axis=1)
        unions = areas[kept] + areas[box] - shared
        excess = shared - limit * unions - (slack(call, shared) if call.snaps else 0)
        if not ((shared > 0) & (excess > 0)).any():
            kept.append(box)
    return kept


@op("NonMaxSuppression")
def non_max_suppression(
    call: Call, boxes: Array, scores: Array, most: Array, overlap: Array | None = None, least: Array | None = None
) -> Array:
    count, rows = min(most.item(), scores.shape[2]), []
    for sample, kind in np.ndindex(scores.shape[:2]):
        own = scores[sample, kind]
        eligible = np.ones(len(own), bool) if least is None else snap_to_zero(call, own - least.item()) > 0
        candidates = [box for box in np.argsort(-own, kind="stable").tolist() if eligible[box]]
        kept = _kept(call, boxes[sample], candidates, count, 0 if overlap is None else overlap.item())
        rows += [(sample, kind, box) for box in kept]
    unused = 0 if call.constant else scores.shape[0] * scores.shape[1] * count - len(rows)
    return np.array([*rows, *[(-1, -1, -1)] * unused], np.int64).reshape(-1, 3)
