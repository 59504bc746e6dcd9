"""The array's shape, and where each value of a tensor lies in the engine's memory.

The memory is one wide word for all of the array's pixels. Each pixel owns a band of a tensor's columns and a lane of
every word, in which it has `simd` channels. A tensor is stored by row, then by word of channels, then by column of
the band. So all pixels read one address, a tile of rows is one range of addresses, and a window that leaves its band
only takes another lane.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from hls4ml_q.engine.operations import Network, Operation, Pass, Tensor
from hls4ml_q.engine.overlap import Overlap
from hls4ml_q.ir.geometry import divisors

UNUSED = -1  # a place of a word that holds no channel
SLIDING_KERNEL = 3  # the depthwise windows whose columns the array can keep
_LEAST_SLIDING_SIMD = 2 * SLIDING_KERNEL  # two channels that share DSPs each need an input for each column


@dataclass(frozen=True, order=True)
class Array:
    """In each cycle it adds `simd` products to each of `pe` channels of `pixels` pixels.

    The requantizer takes a slice of `drain` channels of each pixel at a time.
    """

    pixels: int
    pe: int
    simd: int
    drain: int

    @property
    def multipliers(self) -> int:
        return self.pixels * self.pe * self.simd

    @property
    def slices(self) -> int:
        """Of a word."""
        return self.simd // self.drain

    @property
    def rows(self) -> int:
        """Slices that the accumulators hold."""
        return self.pe // self.drain


@lru_cache(maxsize=4096)
def _lanes(grain: int, simd: int) -> int:
    return max(count for count in divisors(grain) if count <= simd)


def stream_lanes(tensor: Tensor, simd: int) -> int:
    """The values in each word of a tensor that has a grain, and so in a word of its stream."""
    return _lanes(tensor.grain, simd)


def band_widths(network: Network, pixels: int) -> dict[Tensor, int] | None:
    """The columns of each tensor that a pixel owns. A stride of 2 needs a source with twice the result's.

    None if the strides contradict each other, which leaves arrays of one pixel.
    """
    if pixels == 1:
        return {tensor: tensor.width for tensor in network.tensors}
    ratios: dict[Tensor, list[tuple[Tensor, Fraction]]] = defaultdict(list)
    periods: dict[Tensor, int] = defaultdict(lambda: 1)
    for operation in network.operations:
        result = operation.result
        ties = [(operation.partner, Fraction(1))] if operation.partner else []
        for each in operation.passes:
            periods[result] = math.lcm(periods[result], each.columns.period)
            if each.columns.count > 1 and each.columns.stride:
                ties.append((each.source, Fraction(each.columns.stride, each.columns.period)))
        for source, ratio in ties:
            ratios[result].append((source, ratio))
            ratios[source].append((result, 1 / ratio))

    widths: dict[Tensor, int] = {}
    for root in network.tensors:
        if root in widths:
            continue
        if not (scales := _scales(root, ratios)):
            return None
        unit = math.lcm(*((scale / periods[tensor]).denominator for tensor, scale in scales.items()))
        unit *= max(math.ceil(tensor.width / (pixels * unit * scale)) for tensor, scale in scales.items())
        widths |= {tensor: int(unit * scale) for tensor, scale in scales.items()}
    return widths


def _scales(root: Tensor, ratios: dict[Tensor, list[tuple[Tensor, Fraction]]]) -> dict[Tensor, Fraction] | None:
    """Of the bands of all tensors that are tied to this one, against its own."""
    scales, unvisited = {root: Fraction(1)}, [root]
    while unvisited:
        tensor = unvisited.pop()
        for other, ratio in ratios[tensor]:
            if other not in scales:
                unvisited.append(other)
            if scales.setdefault(other, scales[tensor] * ratio) != scales[tensor] * ratio:
                return None
    return scales


@dataclass(frozen=True, eq=False)
class Groups:
    """A pass takes its output channels a group at a time. Each array has an entry for each group."""

    channels: np.ndarray  # [group, PE], within the pass; UNUSED where an accumulator idles
    slices: np.ndarray  # [group, row]: the number of the slice within the result's pixel, or UNUSED
    first_word: np.ndarray  # of the source's pixel
    words: np.ndarray  # that it reads for each tap
    rows: np.ndarray  # that the requantizer takes for each position
    writes: np.ndarray  # words of the result

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, numbers: slice) -> Groups:
        return Groups(*(getattr(self, field.name)[numbers] for field in fields(self)))

    @cached_property
    def extremes(self) -> set[int]:
        """The groups with the least and the greatest of what an instruction holds."""
        return {int(pick(each)) for each in (self.first_word, self.words, self.rows) for pick in (np.argmin, np.argmax)}


class Channels:
    """The places of channels in words, which the number of pixels does not change."""

    def __init__(self, network: Network, pe: int, simd: int, drain: int) -> None:
        self._network, self._pe, self._simd, self._drain = network, pe, simd, drain
        self._places: dict[Hashable, np.ndarray] = {}
        self._groups: dict[Hashable, Groups] = {}
        self._is_depthwise: dict[Hashable, bool] = {}

    def places(self, tensor: Tensor) -> np.ndarray:
        """Of each channel, counted through the words of a pixel. Each part starts a slice."""
        if (key := (tensor.parts, tensor.grain)) not in self._places:
            channels = np.arange(tensor.channels)
            if tensor.grain:
                words, within = np.divmod(channels, stream_lanes(tensor, self._simd))
                self._places[key] = words * self._simd + within
            else:
                padding = [-count % self._drain for count in tensor.parts]
                self._places[key] = channels + np.repeat(np.cumsum(padding) - padding, tensor.parts)
        return self._places[key]

    def words(self, tensor: Tensor) -> int:
        """Of a pixel. Each piece of a wide value has a word of its own."""
        return (int(self.places(tensor)[-1]) // self._simd + 1) * self._network.pieces(tensor)

    def groups(self, operation: Operation, each: Pass) -> Groups:
        if (key := self._network.forms[each]) not in self._groups:
            self._groups[key] = self._grouped(operation, each)
        return self._groups[key]

    def is_depthwise(self, operation: Operation, each: Pass) -> bool:
        """Whether it has a window that can slide, in which each input of the array meets the output of its number."""
        across, is_square = each.columns, each.weights.shape[1:] == (SLIDING_KERNEL, SLIDING_KERNEL, 1)
        if not (is_square and self._pe == self._simd >= _LEAST_SLIDING_SIMD and self._network.turns(each) == 1):
            return False
        if (key := self._network.forms[each]) not in self._is_depthwise:
            groups = self.groups(operation, each)
            _, accumulators = np.nonzero(groups.channels != UNUSED)
            inputs = self.places(each.source)[each.channels[:, 0]] % self._simd
            self._is_depthwise[key] = bool((groups.words == 1).all()) and np.array_equal(inputs, accumulators)
        return self._is_depthwise[key] and across.dilation == 1 and across.stride in (1, 2)

    @cached_property
    def _all_groups(self) -> list[tuple[Pass, Groups]]:
        forms = self._network.forms
        distinct = {forms[each]: (task, each) for task in self._network.operations for each in task.passes}
        return [(each, self.groups(task, each)) for task, each in distinct.values()]

    @cached_property
    def most_weight_words(self) -> int:
        return max(int(groups.words.max()) * each.stored_taps for each, groups in self._all_groups)

    @cached_property
    def most_rows(self) -> int:
        return max(int(groups.rows.max()) for _, groups in self._all_groups)

    def _grouped(self, operation: Operation, each: Pass) -> Groups:
        result, drain, rows = operation.result, self._drain, self._pe // self._drain
        start = sum(result.parts[: each.part])
        numbers, within = np.divmod(self.places(result)[start : start + len(each.weights)], drain)
        # A matrix is read by words, so each of its groups gives one word.
        row = numbers - numbers[0] if each.matrix else np.cumsum(np.diff(numbers, prepend=numbers[0]) > 0)
        count = int(row[-1]) // rows + 1
        channels, slices = np.full(count * self._pe, UNUSED), np.full((count, rows), UNUSED)
        channels[row * drain + within] = np.arange(len(row))
        np.put(slices, row, numbers)

        firsts = np.searchsorted(row, np.arange(count) * rows)
        source_words = self.places(each.source) // self._simd
        first_word = np.minimum.reduceat(source_words[each.channel_bounds[0]], firsts)
        last_word = np.maximum.reduceat(source_words[each.channel_bounds[1]], firsts)
        pieces, in_word = self._network.pieces(result), self._simd // drain
        taken = (slices != UNUSED).sum(axis=1) * pieces
        writes = taken if pieces > 1 else slices.max(axis=1) // in_word - slices[:, 0] // in_word + 1
        return Groups(channels.reshape(count, -1), slices, first_word, last_word - first_word + 1, taken, writes)


@dataclass(frozen=True, eq=False)
class Layout:
    network: Network
    array: Array
    channels: Channels
    widths: dict[Tensor, int]

    def row_words(self, tensor: Tensor) -> int:
        return self.channels.words(tensor) * self.widths[tensor]

    def size(self, tensor: Tensor) -> int:
        return tensor.height * self.row_words(tensor)

    def tiles(self, overlap: Overlap) -> list[range]:
        return overlap.tiles(self.array.pixels, self.array.simd)

    def groups(self, operation: Operation, each: Pass, steps: range) -> Groups:
        """For these of the pass's rows. What a mask hides from all of them is left out."""
        groups = self.channels.groups(operation, each)
        if not each.matrix or each.matrix.reach is None:
            return groups
        keys = int(each.matrix.reach[steps.start * each.source.width : steps.stop * each.source.width].max())
        count = -(-keys // stream_lanes(each.source if each.matrix.transposed else operation.result, self.array.simd))
        return replace(groups, words=np.minimum(groups.words, count)) if each.matrix.transposed else groups[:count]

    def columns(self, operation: Operation, each: Pass) -> int:
        """The positions that a pass takes in a row."""
        return min(each.columns.count, -(-self.widths[operation.result] // each.columns.period))

    def slides(self, operation: Operation, each: Pass) -> bool:
        """Whether each read meets a whole row of the window: the array keeps the columns that it read before."""
        return self.channels.is_depthwise(operation, each) and self.columns(operation, each) > 1

    def swept_columns(self, operation: Operation, each: Pass) -> int:
        """The turns of the loop over a row. A sliding window takes one for each column of the source."""
        columns = self.columns(operation, each)
        return (columns - 1) * each.columns.stride + SLIDING_KERNEL if self.slides(operation, each) else columns

    def reads(self, operation: Operation, each: Pass) -> float:
        """For each position and word of channels."""
        if self.slides(operation, each):
            return SLIDING_KERNEL * self.swept_columns(operation, each) / self.columns(operation, each)
        return each.taps * self.network.turns(each)

    def weight_words(self, operation: Operation, each: Pass) -> int:
        """For each word of channels."""
        return SLIDING_KERNEL if self.slides(operation, each) else each.stored_taps

    @cached_property
    def ever_slides(self) -> bool:
        return any(self.slides(task, each) for task in self.network.operations for each in task.passes)

    @property
    def word_bits(self) -> int:
        return self.array.pixels * self.array.simd * self.network.data_bits
