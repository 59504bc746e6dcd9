"""Finds the layer that an error comes from, and says what would help."""

from __future__ import annotations

import bisect
import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from hls4ml_q.api.verification.outputs import Deviation
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Layer
from hls4ml_q.reference import Reference

Finding = tuple[str, str]  # a layer's name, and what is wrong there

OUR_FAULT = "this is a fault of hls4ml_q. Please report it with the model."
_SET_BY_A_PRECISION = re.compile("unquantized|forced to|equalized|without a quantizer")


def blame(
    reference: Reference,
    graph: LayerGraph,
    batches: Sequence[np.ndarray],
    layer: Layer,
    deviation: Deviation,
    followed: Collection[Layer],
) -> Finding:
    """`deviation` is in `layer`'s tensor, when the reference goes on from the firmware's results of `followed`."""
    where = f"at {list(deviation.place)} in sample {deviation.sample}"
    found = f"gives {deviation.ours:.6g} for {deviation.theirs:.6g} {where}"
    if math.isnan(deviation.theirs) or deviation.theirs == math.inf:
        return layer.name, f"it {found}. The model itself gives NaN or infinity there, so check the data."
    if math.isfinite(deviation.share):
        found += f": an error of {deviation.share:.1%} of that channel's spread"

    rows = slice(0 if graph.continuous else deviation.sample, deviation.sample + 1)
    origin = _origin(reference, graph, [batch[rows] for batch in batches], layer, deviation, followed)
    found = f"it {found}." if origin is layer else f"its error reaches {layer.name!r}, which {found}."
    suspects = _approximations_up_to(graph, origin)
    if adjustable := [each for each in suspects if _SET_BY_A_PRECISION.search(each.approximation or "")]:
        return origin.name, f"{found} {_listed(adjustable, origin)} Give {_nodes(adjustable)} more bits."
    if suspects:
        advice = "No Precision changes that: raise InternalWidth or the tolerance, or put a quantizer after it."
        return origin.name, f"{found} {_listed(suspects, origin)} {advice}"
    return origin.name, f"{found} The layer should add no error, so {OUR_FAULT}"


def _listed(layers: Sequence[Layer], origin: Layer) -> str:
    if list(layers) == [origin]:
        return f"It is approximate ({origin.approximation})."
    return f"These are approximate: {', '.join(f'{each.name!r} ({each.approximation})' for each in layers[-3:])}."


def _nodes(layers: Sequence[Layer]) -> str:
    return " and ".join(dict.fromkeys(repr(each.node) for each in layers[-3:]))


def tensor_of(graph: LayerGraph, layer: Layer) -> str | None:
    """The source tensor that a layer's codes stand for."""
    return graph.probes[layer.name].tensor if layer.name in graph.probes else None


def _approximations_up_to(graph: LayerGraph, origin: Layer) -> list[Layer]:
    """Among the layers that compute `origin` from the source tensors before it."""
    order, inner = topological([origin]), {origin}
    for layer in reversed(order):
        if layer in inner:
            inner.update(source for source in layer.inputs if not tensor_of(graph, source))
    if found := [layer for layer in order if layer in inner and layer.approximation]:
        return found
    # The reference has one value for a tensor, where the design may read it both before and after a cast.
    read = {source for layer in inner for source in layer.inputs} - inner
    tensors = {tensor_of(graph, source) for source in read}
    return [each for each in order if each.approximation and each not in read and tensor_of(graph, each) in tensors]


def _origin(
    reference: Reference,
    graph: LayerGraph,
    frames: Sequence[np.ndarray],
    layer: Layer,
    deviation: Deviation,
    followed: Collection[Layer],
) -> Layer:
    """The first layer whose values, when the model goes on from them exactly, give half of the deviation."""
    codes = graph.evaluate([each.port.encode(x) for each, x in zip(graph.inputs, frames)], keep_all=True)
    stacks = [x.astype(np.float64).reshape(-1, *port.shape) for x, port in zip(frames, reference.graph.inputs)]
    shapes = {port.tensor: x.shape for port, x in zip(reference.graph.inputs, stacks)}
    tensor = tensor_of(graph, layer) or ""
    earlier = [(each, own) for each in topological(layer.inputs) if (own := tensor_of(graph, each))]
    ours = graph.probes[layer.name].decode(codes[layer.name])[-1]

    def explains(last: int) -> bool:
        chosen = [*((each, own) for each, own in earlier if each in followed), *earlier[: last + 1]]
        given = {own: graph.probes[each.name].decode(codes[each.name]) for each, own in chosen}
        given |= {name: given[name].reshape(shape) for name, shape in shapes.items() if name in given}
        found = dict(reference.stream(stacks, [tensor], given=given))[tensor][-1].reshape(ours.shape or 1)
        value = float(found[deviation.place or 0])
        return abs(value - deviation.ours) <= abs(value - deviation.theirs) and value != deviation.theirs

    candidates = [each for each, _ in earlier] + [layer]
    return candidates[bisect.bisect_left(range(len(earlier)), True, key=explains)]
