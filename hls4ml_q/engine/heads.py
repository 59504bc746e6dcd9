"""Products of two activations in the form that the array takes: heads, transposes and shared keys become addresses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from hls4ml_q.engine.broadcasts import applied_to, is_uniform
from hls4ml_q.ir.geometry import FILL, divisors
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Layer, MatMul, MatVec, Requantize, Window
from hls4ml_q.ir.products import exact_matmul
from hls4ml_q.ir.types import ZERO, IntType


@dataclass(frozen=True)
class Heads:
    """Where each matrix of an operand lies in a layer's result: a block of its pixels and its channels."""

    channels: int  # of that result
    pixels: int  # of a block. Any further rows of the matrix are 0
    width: int  # of a block
    corners: tuple[tuple[int, int], ...]  # the first pixel and the first channel of each

    def shape_of(self, layer: Layer) -> tuple[int, int, int]:
        """The rows, columns and channels in which that result is best stored: a row for each block, if possible."""
        pixels = layer.size // self.channels
        width = pixels if pixels % self.pixels else self.pixels
        return pixels // width, width, self.channels

    def blocks(self, codes: np.ndarray, rows: int) -> np.ndarray:
        """`[sample, matrix, row, channel]`"""
        grid = codes.reshape(len(codes), -1, self.channels)
        cut = np.stack([grid[:, top : top + self.pixels, left : left + self.width] for top, left in self.corners], 1)
        return np.pad(cut, ((0, 0), (0, 0), (0, rows - self.pixels), (0, 0)))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HeadProduct(Layer):
    """A `MatMul` together with the layers that only reorder its operands or its result."""

    kind = "matmul"
    matmul: str  # the name of that layer. Its own is that of the last layer that it stands for
    vectors: Heads
    matrices: Heads
    transposed: bool  # a pixel of a matrix has the weights of one input, not of one output
    outputs: int  # of one head
    joins_heads: bool = False  # its result is `(vectors, heads, outputs)`, not `(heads, vectors, outputs)`

    @property
    def heads(self) -> int:
        return len(self.vectors.corners)

    @property
    def weight_type(self) -> IntType:
        return self.inputs[1].type | ZERO

    @property
    def type(self) -> IntType:
        is_padded = self.matrices.pixels < (self.vectors.width if self.transposed else self.outputs)
        return self.inputs[0].type * (self.weight_type if is_padded else self.inputs[1].type) * self.vectors.width

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        x = self.vectors.blocks(codes[0], self.vectors.pixels)
        blocks = self.matrices.blocks(codes[1], self.vectors.width if self.transposed else self.outputs)
        operands = self.inputs[0].type, self.weight_type
        within = self.type | operands[0] | operands[1]
        sums = exact_matmul(x, blocks if self.transposed else blocks.swapaxes(2, 3), *operands, within)
        return (sums.swapaxes(1, 2) if self.joins_heads else sums).astype(self.type.dtype).reshape(-1, self.size)


def with_head_products(graph: LayerGraph, refused: Collection[str], widest: int) -> LayerGraph:
    """Products that are refused, or whose operands have more bits, stay as they are. So do their scores."""
    products = [layer for layer in graph.layers if isinstance(layer, MatMul)]
    kept = {each.name for each in products if max(source.type.width for source in each.inputs) > widest}
    kept.update(refused)
    for layer in reversed(products):
        if layer.name in kept and (scores := scores_of(layer)):
            kept.add(scores.name)

    def rule(layer: Layer, readers: Counter[Layer]) -> Layer | None:
        if isinstance(layer, MatMul) and layer.name not in kept:
            operands = tuple(_reordered_last(operand, readers) for operand in layer.inputs)
            return _head_product(replace(layer, inputs=operands))
        return _with_joined_heads(layer, readers) if isinstance(layer, Window) else None

    return graph.rewrite(rule) if products else graph


def _reordered_last(operand: Layer, readers: Counter[Layer]) -> Layer:
    """A zero point is subtracted before the heads are split, so that the split can still become addresses."""
    if not isinstance(operand, Requantize) or not isinstance(window := operand.inputs[0], Window):
        return operand
    is_private = readers[operand] == readers[window] == 1
    keeps_all = window.size >= window.inputs[0].size and not window.geometry.fills
    if not (is_private and keeps_all and is_uniform(operand)) or operand.declared:
        return operand
    return replace(window, inputs=(applied_to(operand, window.inputs[0]),))


def scores_of(layer: Layer) -> Layer | None:
    """The product from which a product's vectors come through no other sum of products, as through a softmax."""
    unvisited, seen = [layer.inputs[0]], set[Layer]()
    while unvisited:
        if isinstance(each := unvisited.pop(), MatMul | HeadProduct):
            return each
        if each not in seen and not isinstance(each, MatVec):
            seen.add(each)
            unvisited += each.inputs
    return None


@lru_cache(maxsize=4)
def places_in_source(window: Window) -> np.ndarray:
    """For each element of its result, the element of its input, or FILL."""
    elements = np.arange(window.inputs[0].size, dtype=np.int32)
    return window.geometry.gather(elements.reshape(window.geometry.input_shape), FILL).ravel()


def _origins(operand: Layer) -> Iterator[tuple[Layer, np.ndarray]]:
    """Each layer of whose result the operand is a selection, with the places."""
    places = np.arange(operand.size, dtype=np.int32)
    yield operand, places
    while isinstance(operand, Window) and not (operand.geometry.fills and operand.fill):
        operand, places = operand.inputs[0], np.where(places == FILL, FILL, places_in_source(operand)[places])
        yield operand, places


def _heads(places: np.ndarray, source: Layer) -> Heads | None:
    """If `[matrix, row, column]` are blocks of the source, perhaps with rows of padding below."""
    pixels, width = int((places[0, :, 0] != FILL).sum()), places.shape[2]
    channels = int(places[0, 1, 0] - places[0, 0, 0]) if pixels > 1 else source.shape[-1]
    if not pixels or channels < width or source.size % channels or (places[:, pixels:] != FILL).any():
        return None
    tops, lefts = np.divmod(places[:, 0, 0], channels)
    blocks = places[:, :1, :1] + np.arange(pixels)[:, None] * channels + np.arange(width)
    if tops.min() < 0 or lefts.max() + width > channels or not np.array_equal(places[:, :pixels], blocks):
        return None
    return Heads(channels, pixels, width, tuple(zip(tops.tolist(), lefts.tolist())))


def _vectors(layer: MatMul) -> tuple[Layer, Heads] | None:
    """Heads that share a matrix, as in multi-query attention, have their vectors one after another."""
    counts = divisors(layer.vectors)[:-1]  # of such heads, each with several vectors
    expected = _sharing_of_scores(layer)
    for source, places in reversed(list(_origins(layer.inputs[0]))):
        for count in (expected, *counts):
            heads = _heads(places.reshape(layer.matrices * count, -1, layer.n_in), source)
            if not heads or heads.pixels * count != layer.vectors:
                continue
            if count == expected or _lie_side_by_side(heads, count):
                return source, heads
    return None


def _sharing_of_scores(layer: MatMul) -> int:
    """The heads for each of its matrices, if it is to have those of the scores that it weights the values with."""
    scores = scores_of(layer)
    if not isinstance(scores, HeadProduct) or scores.size != layer.inputs[0].size or scores.outputs != layer.n_in:
        return 1
    count, rest = divmod(layer.vectors, scores.vectors.pixels)
    return 1 if rest else count


def _lie_side_by_side(heads: Heads, count: int) -> bool:
    """Whether the first so many are channels of the same pixels."""
    return len({top for top, _ in heads.corners[:count]}) == 1


def _head_product(layer: MatMul) -> HeadProduct | None:
    """Each operand is read as far back as it consists of blocks."""
    vectors, matrices = _vectors(layer), []
    for source, places in _origins(layer.inputs[1]):
        grid = places.reshape(layer.matrices, layer.n_in if layer.by_columns else layer.n_out, -1)
        for form, transposed in ((grid.swapaxes(1, 2), not layer.by_columns), (grid, layer.by_columns)):
            if heads := _heads(form, source):
                matrices.append((source, heads, transposed))
    if not (vectors and matrices):
        return None
    (x, of_x), (matrix, of_matrix, transposed) = vectors, matrices[-1]
    sharing = len(of_x.corners) // layer.matrices
    of_matrix = replace(of_matrix, corners=tuple(corner for corner in of_matrix.corners for _ in range(sharing)))
    return HeadProduct(
        name=layer.name,
        matmul=layer.name,
        node=layer.node,
        inputs=(x, matrix),
        shape=layer.shape,
        approximation=layer.approximation,
        vectors=of_x,
        matrices=of_matrix,
        transposed=transposed,
        outputs=layer.n_out,
    )


def _with_joined_heads(window: Window, readers: Counter[Layer]) -> Layer | None:
    """In place of a window that puts the heads of a product side by side, the product writes them so."""
    riders, product = list[Requantize](), window.inputs[0]
    while isinstance(product, Requantize) and readers[product] == 1:
        riders.insert(0, product)
        product = product.inputs[0]
    if not isinstance(product, HeadProduct) or product.joins_heads or readers[product] > 1:
        return None
    heads, vectors, outputs = product.heads, product.vectors.pixels, product.outputs
    wanted = np.arange(product.size).reshape(heads, vectors, outputs).swapaxes(0, 1)
    if not np.array_equal(places_in_source(window), wanted.ravel()):
        return None

    layer: Layer = replace(product, shape=(vectors, heads * outputs), joins_heads=True)
    for rider in riders:
        has_classes, _, has_channels = np.max([table.shape for table in rider.tables.values()], axis=0) > 1
        classes = (rider.row_class[:, None] + rider.column_class).ravel()[wanted // rider.channels] * has_classes
        channels = wanted % rider.channels * has_channels
        if (classes != classes[0]).any() or (channels != channels[0]).any():
            return None
        tables: dict[str, Any] = {
            name: _by_channel(table, classes[0].ravel(), channels[0].ravel()) for name, table in rider.tables.items()
        }
        tables |= {"row_class": np.zeros(1, int), "column_class": np.zeros(vectors, int)}
        layer = replace(rider, inputs=(layer,), shape=layer.shape, lines=(), **tables)
    return replace(layer, name=window.name, shape=window.shape)


def _by_channel(table: np.ndarray, classes: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """A table of one class, whose channels have these classes and channels of the given one."""
    if table.shape[::2] == (1, 1):
        return table
    return table[classes * (len(table) > 1), :, channels * (table.shape[2] > 1)].T[None]
