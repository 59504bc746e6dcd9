"""Shortens the multipliers of an addition that a quantizer follows."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Binary, Layer, Rescale
from hls4ml_q.ir.steps import Affine, preceded

MAX_PAIRS = 1 << 18
_SAMPLING_STRIDE = 61  # a few pairs already rule out most multipliers


def narrow_sums(graph: LayerGraph, as_one_product: bool = False) -> LayerGraph:
    """Exact multipliers have some 24 bits. Trying every pair of operands proves that far shorter ones round alike.

    With `as_one_product`, each gain would be multiplied out with the quantizer's, so longer ones are a saving too.
    """
    probes, watched = dict(graph.probes), {check.tensor for check in graph.checks}

    def rule(layer: Layer, readers: Counter[Layer]) -> Layer | None:
        match layer:
            case Rescale(inputs=[Binary(operation="add") as total], wraps=False) if (
                readers[total] == 1 and not layer.declared
            ):
                if narrowed := None if total.name in watched else _narrowed(total, layer, as_one_product):
                    gains = narrowed.inputs[0].gains  # type: ignore[attr-defined]
                    ratio = Affine(Fraction(sum(map(abs, total.gains)), sum(map(abs, gains))))
                    meaning = probes[total.name].meaning.map(lambda chain: preceded(ratio, chain))
                    probes[total.name] = replace(probes[total.name], meaning=meaning, tensor=None)
                return narrowed
        return None

    return replace(graph.rewrite(rule), probes=probes)


def _narrowed(total: Binary, quantizer: Rescale, as_one_product: bool) -> Rescale | None:
    first, second = (source.type for source in total.inputs)
    pairs = (first.high - first.low + 1) * (second.high - second.low + 1)
    uniform = all(table.size == 1 for table in quantizer.tables.values())
    if pairs > MAX_PAIRS or not uniform or quantizer.multiplier.item() <= as_one_product or total.type.width > 62:
        return None
    a, b = (grid.ravel() for grid in np.meshgrid(*(np.arange(t.low, t.high + 1) for t in (first, second))))
    single = np.zeros(1, int)
    wanted = replace(quantizer, shape=(1,), row_class=single, column_class=single).evaluate(total.evaluate(a, b))
    y, floor, ceiling = wanted.ravel().astype(np.int64), quantizer.floor.item(), quantizer.ceiling.item()
    if floor == ceiling or quantizer.range.width > 24:
        return None

    cases = np.stack([y, a, b])
    above, below = cases[:, y > floor], cases[:, y < ceiling]
    if not above.size or not below.size:
        return None
    few = [each[:, ::_SAMPLING_STRIDE].copy() for each in (above, below)]
    for shift, gains in _shorter_gains(total, quantizer, as_one_product):
        if _bias(shift, gains, *few) is not None and (bias := _bias(shift, gains, above, below)) is not None:
            return _only_shifting(quantizer, replace(total, gains=gains), shift, bias)
    return None


def _bias(shift: int, gains: tuple[int, int], above: np.ndarray, below: np.ndarray) -> int | None:
    """The least that gives each pair its result. The cases `(result, a, b)` above the floor, and below the ceiling."""
    least, most = ((y << shift) - gains[0] * a - gains[1] * b for y, a, b in (above, below))
    return int(least.max()) if least.max() < most.min() + (1 << shift) else None


def _shorter_gains(total: Binary, quantizer: Rescale, as_one_product: bool) -> Iterator[tuple[int, tuple[int, int]]]:
    """For each shift, the whole numbers next to the sum's gains times the quantizer's, while those are shorter."""
    too_long = min(max(map(abs, total.gains)) * (quantizer.multiplier.item() if as_one_product else 1), 1 << 32)
    for shift in range(32):
        first, second = ((gain * quantizer.multiplier.item() << shift) >> quantizer.shift for gain in total.gains)
        if max(abs(first), abs(second)) >= too_long:
            return
        for gains in itertools.product((first, first + 1), (second, second + 1)):
            yield shift, gains


def _only_shifting(quantizer: Rescale, total: Binary, shift: int, bias: int) -> Rescale:
    entries = {"multiplier": 1, "bias": bias, "tie": 0, "starts": total.type.low}
    tables: dict[str, Any] = {name: np.full((1, 1, 1), value) for name, value in entries.items()}
    return replace(quantizer, inputs=(total,), shift=shift, **tables)
