"""The forms that layers take when their weights or tables lie in external memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import fields, replace

import numpy as np

from hls4ml_q.ir.geometry import Axis, Geometry
from hls4ml_q.ir.graph import Names, count_readers
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Embedding, ExternalTable, HeldMatVec, Layer, MatVec, Window

_READER_BITS = 1 << 15  # of memory, which is worth about as much as the logic that reads a table's rows


def _held(layer: Layer, readers: Counter[Layer]) -> HeldMatVec | None:
    """It takes in a window that only it reads."""
    if type(layer) is not MatVec or len(layer.weights) > 1:
        return None
    own = {field.name: getattr(layer, field.name) for field in fields(layer)}
    match layer.inputs[0]:
        case Window(geometry=g) as window if readers[window] == 1 and g.taps * g.channels == layer.n_in:
            own["inputs"] = window.inputs
            return HeldMatVec(**own, geometry=g, fill=window.fill)
    return HeldMatVec(**own, geometry=Geometry(Axis.identity(1), Axis.identity(layer.vectors), layer.n_in))


def _each_index_once(layer: Embedding, names: Names) -> Layer:
    """The embedding's indices, before they are repeated for its channels."""
    source, places = layer.inputs[0], np.arange(layer.pixels) * layer.channels
    if layer.channels == 1:
        return source
    while isinstance(source, Window) and not source.geometry.fills and source.size > layer.pixels:
        numbers = np.arange(source.inputs[0].size).reshape(source.geometry.input_shape)
        places = source.geometry.gather(numbers, 0).ravel()[places]
        source = source.inputs[0]
    if np.array_equal(places, np.arange(source.size)):
        return source
    geometry = Geometry(Axis.identity(1), Axis(source.size, places[:, None]), 1)
    return Window(
        name=names.unique(f"{layer.name}_indices"),
        node=layer.node,
        inputs=(source,),
        shape=places.shape,
        geometry=geometry,
    )


def _in_external_memory(layer: Layer, readers: Counter[Layer], names: Names) -> Layer | None:
    if not isinstance(layer, Embedding):
        return _held(layer, readers)
    own = {field.name: getattr(layer, field.name) for field in fields(ExternalTable)}
    own |= {"inputs": (_each_index_once(layer, names),), "values": layer.values[0]}
    return ExternalTable(**own)


def holding(graph: LayerGraph, names: Collection[str]) -> LayerGraph:
    """With these layers in the form that external memory needs, if they have one."""
    if not names:
        return graph
    unused = Names([*(layer.name for layer in graph.layers), *graph.homes])
    new = graph.rewrite(
        lambda each, readers: _in_external_memory(each, readers, unused) if each.name in names else None
    )
    left = {layer.name for layer in new.layers}
    taken = {x.name: layer.name for layer in graph.layers for x in layer.inputs if x.name not in left}
    return replace(new, homes={node: taken.get(home, home) for node, home in graph.homes.items()})


def table_bits(layer: Embedding) -> int:
    return layer.values.size * layer.type.width


def savings(graph: LayerGraph) -> dict[str, int]:
    """For each layer that can use external memory, the bits that this frees on the chip. It may cost more."""
    readers = count_readers(graph.layers)
    found = {layer.name: table_bits(layer) - _READER_BITS for layer in graph.layers if isinstance(layer, Embedding)}
    for layer in filter(None, (_held(each, readers) for each in graph.layers)):
        kept = 2 * layer.inputs[0].size * layer.operand.width + layer.size * layer.type.width  # with a FIFO before it
        found[layer.name] = layer.weights.size * layer.weight_type.width - kept
    return found
