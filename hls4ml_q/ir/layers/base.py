"""What every hardware layer provides."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from hls4ml_q.ir.constants import Constants
from hls4ml_q.ir.geometry import divisors
from hls4ml_q.ir.moves import Moves, Paced
from hls4ml_q.ir.palette import Shape
from hls4ml_q.ir.types import PIECE_VALUES, IntType

MAX_PIXELS = 64  # in one word of a stream


@dataclass(frozen=True, order=True)
class Folding:
    """A layer's parallelism: `pe` outputs from `simd` inputs per cycle, for each of `pixels` pixels.

    Streams are row-major, so a word holds several pixels only if it holds each of them whole.
    """

    pe: int = 1
    simd: int = 1
    pixels: int = 1

    @property
    def parallelism(self) -> int:
        return self.pe * self.simd * self.pixels


def several_pixels(whole: Folding, count: int) -> list[Folding]:
    """Copies of a folding that does a whole pixel at once, for each way to split `count` pixels evenly."""
    return [replace(whole, pixels=pixels) for pixels in divisors(count) if 1 < pixels <= MAX_PIXELS]


@dataclass(frozen=True)
class Lanes:
    """How many values a stream word holds, on each input and output."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Timing:
    """For each input and output, the iteration of the kernel's loop that transfers each word of a frame."""

    reads: tuple[Moves | np.ndarray, ...]
    writes: tuple[Moves | np.ndarray, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Layer(ABC):
    """A function on integer values, streamed in row-major order. The defaults describe an elementwise layer."""

    kind: ClassVar[str]  # the name of its template in every backend
    knobs: ClassVar[tuple[str, ...]] = ("PE",)  # which parts of a folding it uses
    can_be_wired: ClassVar[bool] = True  # its kernel can do a frame at once, as a part of one datapath
    takes_narrow_codes: ClassVar[bool] = False  # `evaluate` widens its inputs itself, a piece at a time
    only_moves: ClassVar[bool] = False  # its result is a selection of its input's codes

    name: str
    node: str = ""  # the source node that it serves
    inputs: tuple[Layer, ...] = ()
    shape: Shape
    approximation: str | None = None  # why its result is not the source graph's, if it is not
    declared: Mapping[str, IntType] = field(default_factory=dict)  # the range of each array that can be reloaded
    variable_scale: bool = False  # a reload can change the real values that its results stand for

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    @abstractmethod
    def type(self) -> IntType:
        """A range that provably holds every result."""

    @property
    def output_types(self) -> tuple[tuple[IntType, int], ...]:
        """The type and the size of each output, for a layer whose outputs differ. Its readers each name a `port`."""
        return ()

    @abstractmethod
    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        """Exact results `(N, size)` from each input's codes `(N, its size)`."""

    @property
    def keeps_state(self) -> bool:
        """Whether a frame's result depends on earlier frames. The samples of `evaluate` then follow each other."""
        return False

    @cached_property
    def constants(self) -> dict[str, Constants]:
        """Each array among its fields."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        arrays = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
        return {
            name: Constants(name, values, self.declared.get(name), loaded=name in self.declared)
            for name, values in arrays.items()
        }

    def foldings(self) -> Iterable[Folding]:
        """Every folding that its kernel can be built with."""
        return [Folding(pe) for pe in divisors(self.size)]

    def with_wide_pixels(self, folding: Folding) -> tuple[Layer, Folding]:
        """An equal layer and folding in which a word's pixels count as one, if its kernels want that."""
        return self, folding

    def foldings_up_to(self, pixels: int) -> Iterable[Folding]:
        return [folding for folding in self.foldings() if folding.pixels <= pixels]

    @cached_property
    def widest(self) -> Folding:
        """The fastest folding for one pixel."""
        return max(self.foldings_up_to(1), key=lambda folding: folding.parallelism)

    @property
    def whole_frame(self) -> Folding:
        """As many copies of the widest folding as do a frame at once."""
        return replace(self.widest, pixels=self.cycles(self.widest))

    def lanes(self, folding: Folding) -> Lanes:
        return Lanes((folding.pe * folding.pixels,) * len(self.inputs), (folding.pe * folding.pixels,))

    def cycles(self, folding: Folding) -> int:
        """Iterations of its kernel's loop in a frame; each takes one cycle."""
        return self.size // (folding.pe * folding.pixels)

    def timing(self, folding: Folding) -> Timing:
        always, lanes = Paced(self.cycles(folding)), self.lanes(folding)
        return Timing((always,) * max(len(lanes.inputs), 1), (always,) * len(lanes.outputs))

    def multipliers(self, folding: Folding) -> int:
        """The folding's parallelism for a layer with weights, else 0."""
        return 0

    def unrolled(self, folding: Folding) -> int:
        """How many operations an iteration holds."""
        return folding.parallelism

    @property
    def operations(self) -> int:
        """How many operations a whole frame holds."""
        return max([self.size, *(source.size for source in self.inputs)])


def in_pieces(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, result: IntType) -> np.ndarray:
    """`function(rows)` for one that keeps the rows apart, with small temporaries."""
    if (pieces := min(rows.size // PIECE_VALUES, len(rows))) < 2:
        return function(rows)
    return np.concatenate([function(piece).astype(result.narrowest) for piece in np.array_split(rows, pieces)])
