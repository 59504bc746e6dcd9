"""Moves the products of a recurrent layer's inputs into its cell, where their sums stay in the first-level cache."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from hls4ml_q.ir.graph import rewrite, topological
from hls4ml_q.ir.layers import Layer, MatVec, Recurrent
from hls4ml_q.ir.layers.recurrent import CellInput


def with_products_in_cells(layers: list[Layer]) -> list[Layer]:
    """Each layer keeps its name and place. A product that has moved stays too, without a reader, to be traced."""
    return list(rewrite(layers, _with_products).values())


def _with_products(layer: Layer, readers: Counter[Layer]) -> Layer | None:
    if not isinstance(layer, Recurrent):
        return None
    sequences: dict[Layer, Layer] = {}  # by the new feed
    products: dict[Layer, Layer] = {}  # by the feed that each replaces
    shared: dict[Layer, Layer] = {}  # the feed of each sequence that products read
    for feed, source in zip(layer.feeds, layer.inputs):
        if type(source) is MatVec and source.weights.shape[:2] == (1, layer.units) and readers[source] == 1:
            (x,) = source.inputs
            step = shared.setdefault(x, CellInput(name=feed.name, shape=(source.n_in,), range=x.type))
            sequences[step], products[feed] = x, replace(source, inputs=(step,), shape=feed.shape)
        else:
            sequences[feed] = source
    cell = topological([*layer.results, *(state.next for state in layer.states)])
    new = rewrite(cell, lambda inner, _: products.get(inner))
    return replace(
        layer,
        inputs=(*sequences.values(), *layer.inputs[len(layer.feeds) :]),
        feeds=tuple(sequences),
        states=tuple(replace(state, next=new[state.next]) for state in layer.states),
        results=tuple(new[result] for result in layer.results),
    )
