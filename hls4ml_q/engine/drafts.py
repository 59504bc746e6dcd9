"""Each layer that the engine runs as passes over stored tensors, or as a part of the operation before it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hls4ml_q.engine import windows
from hls4ml_q.engine.heads import HeadProduct, Heads
from hls4ml_q.engine.operations import Matrix, Pass, Refusal, Scaling, Sweep, Tensor
from hls4ml_q.engine.partition import MAX_DATA_BITS, Partition
from hls4ml_q.engine.scalings import followed_by, scaling_of
from hls4ml_q.engine.windows import Shape3
from hls4ml_q.ir.geometry import Geometry
from hls4ml_q.ir.layers import Binary, Concat, Layer, MatVec, Reduce, Requantize, Rescale, Window
from hls4ml_q.ir.types import IntType

_MOST_SCALINGS = 2


@dataclass(frozen=True)
class Draft:
    """An operation on which later layers may still ride."""

    main: Layer
    shape: Shape3
    passes: tuple[Pass, ...]
    scalings: tuple[Scaling, ...]
    layers: tuple[Layer, ...] = ()
    only_copies: bool = False
    partner: Tensor | None = None
    multiplies: bool = False

    @classmethod
    def of(cls, main: Layer, shape: Shape3, passes: Sequence[Pass], only_copies: bool = False) -> Draft:
        return cls(main, shape, tuple(passes), (Scaling.identity(shape[2], main.type),), (main,), only_copies)

    @classmethod
    def copying(cls, layer: Layer, tensor: Tensor) -> Draft:
        whole = windows.copy_of(tensor, np.arange(tensor.channels), Sweep(tensor.height), Sweep(tensor.width))
        return replace(cls.of(layer, tensor.shape, [whole], only_copies=True), layers=())

    @property
    def parts(self) -> tuple[int, ...]:
        return tuple(count for _, count in sorted({each.part: len(each.weights) for each in self.passes}.items()))

    @property
    def can_be_split(self) -> bool:
        return self.scalings[-1].can_be_split and not self.partner and len(self.parts) == 1

    def with_scalings(self, layer: Layer, *scalings: Scaling) -> Draft:
        main = self.main if self.layers else layer
        return replace(self, main=main, scalings=scalings, layers=(*self.layers, layer), only_copies=False)


class Drafting(ABC):
    def __init__(self, partition: Partition) -> None:
        self._readers, self._inside = partition.readers, partition.inside
        self._drafts: dict[Layer, Draft] = {}
        self._tensors: dict[Layer, Tensor] = {}

    @abstractmethod
    def _finish(self, layer: Layer, draft: Draft) -> Tensor:
        """Makes the draft an operation of the program."""

    @abstractmethod
    def _stored(self, layer: Layer, likely_shape: Shape3 | None = None) -> Tensor:
        """The layer's result in the memory. One that arrives on a stream takes the shape that is likely."""

    def _draft(self, layer: Layer) -> Draft:
        if layer not in self._drafts:
            self._drafts[layer] = self._drafted(layer)
        return self._drafts[layer]

    def _open(self, layer: Layer) -> Draft:
        """The layer's result, for one reader to build on."""
        is_pending = layer in self._inside and layer not in self._tensors
        if is_pending and (len(self._readers[layer]) == 1 or self._draft(layer).only_copies):
            return self._draft(layer)
        return Draft.copying(layer, self._stored(layer))

    def _drafted(self, layer: Layer) -> Draft:
        match layer:
            case MatVec() | Reduce():
                return self._sum(layer)
            case HeadProduct():
                return self._product(layer)
            case Window():
                return self._window(layer)
            case Requantize():
                return self._requantize(layer)
            case Binary():
                return self._binary(layer)
        assert isinstance(layer, Concat)
        return self._concat(layer)

    def _sum(self, layer: MatVec | Reduce) -> Draft:
        if layer.weight_type.width > MAX_DATA_BITS:
            raise Refusal(f"its weights have {layer.weight_type.width} bits, and the engine takes {MAX_DATA_BITS}")
        source, channels, geometry, fill = self._windows_of(layer)
        taps = geometry.rows.kernel, geometry.columns.kernel
        if isinstance(layer, MatVec):
            weights = layer.weights.reshape(len(layer.weights) * layer.n_out, *taps, -1)
            by_group = channels.reshape(len(layer.weights), 1, -1)
            channels = np.broadcast_to(by_group, (len(by_group), layer.n_out, by_group.shape[2]))
            channels = channels.reshape(len(weights), -1)
        elif layer.weights is None:
            weights, channels = np.ones((layer.channels, 1, 1, 1), np.int8), channels[:, None]
        else:
            weights, channels = layer.weights.T.reshape(-1, *taps, 1), channels[:, None]
        maximum = isinstance(layer, Reduce) and layer.operation == "max"
        if maximum and not geometry.fills:
            geometry, fill = windows.without_repeats(geometry), source.type.low
        whole = Pass(
            source, Sweep(1), Sweep(1), weights, channels, fill=fill, maximum=maximum, weight_type=layer.weight_type
        )
        shape = geometry.rows.outputs, geometry.columns.outputs, len(weights)
        return Draft.of(layer, shape, windows.convolutions(whole, geometry))

    def _product(self, layer: HeadProduct) -> Draft:
        """A pass for each head. The matrices are made first, so that the vectors can pass by a tile at a time."""
        vectors, matrices = layer.vectors, layer.matrices
        tensor, source = self._with_heads(layer.inputs[1], matrices), self._with_heads(layer.inputs[0], vectors)
        if any(pixel % source.width for pixel in (vectors.pixels, *(top for top, _ in vectors.corners))):
            raise Refusal("its heads do not begin and end with the rows of its input", layer)
        rows, shape, passes = vectors.pixels // source.width, (layer.outputs, vectors.width), []
        weights = np.broadcast_to(np.int8(0), (shape[0], 1, 1, shape[1]))
        for head, ((top, left), corner) in enumerate(zip(vectors.corners, matrices.corners)):
            part, first = (head, 0) if layer.joins_heads else (0, head * rows)
            sweeps = Sweep(rows, top // source.width, first=first), Sweep(source.width)
            channels = np.broadcast_to(left + np.arange(vectors.width), shape)
            matrix = Matrix(tensor, *corner, matrices.pixels, layer.transposed)
            passes.append(Pass(source, *sweeps, weights, channels, part, weight_type=layer.weight_type, matrix=matrix))
        stacked, joined = (1, layer.heads) if layer.joins_heads else (layer.heads, 1)
        return Draft.of(layer, (stacked * rows, source.width, joined * layer.outputs), passes)

    def _with_heads(self, layer: Layer, heads: Heads) -> Tensor:
        """Each head starts a word."""
        tensor = self._stored(layer, heads.shape_of(layer))
        if tensor.channels != heads.channels:
            raise Refusal("its input is reshaped across pixels and channels")
        tensor.grain = math.gcd(tensor.grain, *tensor.parts, heads.width, *(left for _, left in heads.corners))
        return tensor

    def _windows_of(self, layer: MatVec | Reduce) -> tuple[Tensor, np.ndarray, Geometry, int]:
        """The tensor that a sum reads, which of its channels, its windows over them, and their fill value."""
        groups, values = (
            (len(layer.weights), layer.n_in) if isinstance(layer, MatVec) else (1, layer.taps * layer.channels)
        )
        depth = None if isinstance(layer, MatVec) else layer.channels
        window = layer.inputs[0]
        if isinstance(window, Window) and window in self._inside:
            own = window.geometry
            if own.taps * own.channels == values and depth in (None, own.channels) and not own.columns.size % groups:
                likely = own.rows.size, own.columns.size // groups, own.channels * groups
                source, view, channels = self._channels_of(window.inputs[0], likely)
                if geometry := windows.over(own, view, groups):
                    return self._filled(source, window), channels, geometry, window.fill * own.fills
        likely = next(windows.shapes_of(window.shape))
        if likely[2] != (wanted := depth or values * groups):
            likely = 1, window.size // wanted, wanted
        source, view, channels = self._channels_of(window, likely)
        geometry = windows.of_neighbours(view, values * groups)
        if depth not in (None, view.channels) or (groups > 1 and geometry.taps > 1):
            raise Refusal("it sums along an axis that is neither the pixels nor all channels")
        return source, channels, geometry, 0

    def _channels_of(self, layer: Layer, likely_shape: Shape3) -> tuple[Tensor, Tensor, np.ndarray]:
        """A slice of channels needs no copy. Gives the stored tensor, the slice as a tensor, and its channels."""
        if layer in self._inside and layer not in self._tensors and (draft := self._draft(layer)).only_copies:
            first, source = draft.passes[0], draft.passes[0].source
            is_whole = (first.rows, first.columns) == (Sweep(source.height), Sweep(source.width))
            if len(draft.passes) == 1 and is_whole and len(np.unique(first.channels)) == len(first.channels):
                return source, replace(source, parts=draft.parts), first.channels[:, 0]
        source = self._stored(layer, likely_shape)
        return source, source, np.arange(source.channels)

    @staticmethod
    def _filled(source: Tensor, window: Window) -> Tensor:
        """The fill value must be one that the source can store."""
        if window.geometry.fills:
            source.type |= IntType(window.fill, window.fill)
        return source

    def _window(self, layer: Window) -> Draft:
        source = self._filled(self._stored(layer.inputs[0]), layer)
        wanted = [
            (each.geometry.rows.size, each.geometry.columns.size, each.geometry.channels)
            for each in self._readers[layer]
            if isinstance(each, Window)
        ]
        shapes = [*windows.shapes_of(layer.shape)]
        shapes[1:1] = wanted
        shape, passes = windows.moves(source, layer.geometry, layer.fill * layer.geometry.fills, shapes)
        return Draft.of(layer, shape, passes, only_copies=True)

    def _requantize(self, layer: Requantize) -> Draft:
        draft = self._open(layer.inputs[0])
        scaling = scaling_of(layer, draft.shape[2])
        if len(draft.scalings) == _MOST_SCALINGS and not followed_by(draft.scalings[-1], scaling):
            draft = Draft.copying(layer, self._stored(layer.inputs[0]))
        *earlier, last = draft.scalings
        joined = followed_by(last, scaling)
        return draft.with_scalings(layer, *earlier, *([joined] if joined else [last, scaling]))

    def _binary(self, layer: Binary) -> Draft:
        """It rides on one operand, best on one that is too wide to store, and reads the other from the memory."""
        multiplies = layer.operation == "mul"
        terms = [self._term(operand, unwraps=not multiplies) for operand in layer.inputs]

        def merit(place: int) -> tuple[bool, bool, bool]:
            operand = terms[place][0]
            draft = self._drafts.get(operand) if operand not in self._tensors else None
            rides = bool(draft and len(self._readers[operand]) == 1 and len(draft.scalings) == 1)
            return operand.type.width > MAX_DATA_BITS, rides, bool(draft and draft.only_copies)

        own = max((0, 1), key=merit)
        carrier, other = terms[own][0], terms[1 - own][0]
        draft = self._open(carrier)
        if len(draft.scalings) > 1 or len(draft.parts) > 1:
            draft = Draft.copying(carrier, self._stored(carrier))
        partner = self._stored(other, draft.shape)
        if partner.shape != draft.shape:
            raise Refusal("its operands have different shapes")
        if len(partner.parts) > 1:
            partner = self._finish(other, Draft.copying(other, partner))

        plain = Scaling.identity(draft.shape[2], layer.type)
        lines = [scaling_of(line, draft.shape[2]) if line else plain for _, line in terms]
        gains = [line.multiplier * gain for line, gain in zip(lines, layer.gains)]
        if multiplies:
            second = replace(plain, multiplier=gains[0] * gains[1])
        else:
            bias = lines[0].bias * layer.gains[0] + lines[1].bias * layer.gains[1]
            second = replace(plain, multiplier=gains[own], partner_gain=gains[1 - own], bias=bias)
        draft = replace(draft, layers=(*draft.layers, *(line for _, line in terms if line)))
        return replace(draft.with_scalings(layer, draft.scalings[0], second), partner=partner, multiplies=multiplies)

    def _term(self, operand: Layer, unwraps: bool) -> tuple[Layer, Rescale | None]:
        """A sum takes in the whole factors that bring its operands to one scale."""
        may_ride = unwraps and operand in self._inside and len(self._readers[operand]) == 1
        if may_ride and isinstance(operand, Rescale) and scaling_of(operand, self._drafts[operand].shape[2]).is_linear:
            return operand.inputs[0], operand
        return operand, None

    def _concat(self, layer: Concat) -> Draft:
        sides = []
        for source in layer.inputs:
            is_copy = source in self._drafts and self._drafts[source].only_copies
            sides.append(self._drafts[source] if is_copy else Draft.copying(source, self._stored(source)))
        left, right = sides
        if left.shape[:2] != right.shape[:2] or layer.runs != (left.shape[2], right.shape[2]):
            raise Refusal("it concatenates along an axis other than the channels")
        passes = [*left.passes, *(replace(each, part=each.part + len(left.parts)) for each in right.passes)]
        draft = Draft.of(layer, (*left.shape[:2], sum(layer.runs)), passes, only_copies=True)
        return replace(draft, layers=(*left.layers, *right.layers, layer))
