"""Tensors of exact objects, stored as their few distinct values and an index that broadcasts."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T", bound=Hashable, covariant=True)
U = TypeVar("U", bound=Hashable)
Shape = tuple[int, ...]


def collapse(array: np.ndarray) -> np.ndarray:
    """The smallest array that broadcasts back to `array`."""
    for axis in range(array.ndim):
        first = array[(slice(None),) * axis + (slice(1),)]
        if array.shape[axis] > 1 and (array.strides[axis] == 0 or (array == first).all()):
            array = first
    return array


def distinct_rows(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct slices along the first axis, in order of appearance, and each slice's number among them."""
    seen: dict[bytes, int] = {}
    numbers = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in array])
    return array[np.unique(numbers, return_index=True)[1]], numbers


@dataclass(frozen=True, eq=False)
class Palette(Generic[T]):
    """Exact work is done once per entry, be the tensor uniform, per channel or different at its borders."""

    entries: tuple[T, ...]
    index: np.ndarray

    def __post_init__(self) -> None:
        if self.is_uniform:  # it fits tensors of every rank, so it must not bring axes of its own
            object.__setattr__(self, "index", np.zeros((), np.int32))

    @staticmethod
    def uniform(entry: U) -> Palette[U]:
        return Palette((entry,), np.zeros((), np.int32))

    @staticmethod
    def build(entries: Sequence[U], index: np.ndarray) -> Palette[U]:
        """Drop repeated and unused entries, and the axes along which nothing changes."""
        index = collapse(np.asarray(index))
        numbers: dict[U, int] = {}
        renumber = np.zeros(len(entries), np.int32)
        used = np.flatnonzero(np.bincount(index.ravel()))
        renumber[used] = [numbers.setdefault(entries[number], len(numbers)) for number in used.tolist()]
        if len(numbers) == 1:
            return Palette.uniform(next(iter(numbers)))
        return Palette(tuple(numbers), collapse(renumber[index]).copy())

    @staticmethod
    def of(values: Any) -> Palette[Fraction]:
        """The exact values of an array of numbers."""
        values = collapse(np.asarray(values))
        distinct, index = np.unique(values, return_inverse=True)
        return Palette.build([Fraction(value) for value in distinct.tolist()], index.reshape(values.shape))

    @staticmethod
    def combine(function: Callable[..., U], *palettes: Palette[Any]) -> Palette[U]:
        """`function` of the palettes' entries, element by element."""
        if all(palette.is_uniform for palette in palettes):
            return Palette.uniform(function(*(palette.entries[0] for palette in palettes)))
        chosen: list[np.ndarray] = []  # for each palette, its entry in each distinct combination
        index = np.zeros((), np.int64)
        for palette in palettes:
            pairs = index * len(palette.entries) + palette.index
            used, numbers = np.unique(pairs, return_inverse=True)
            earlier, own = np.divmod(used, len(palette.entries))
            chosen = [*(each[earlier] for each in chosen), own]
            index = numbers.reshape(np.shape(pairs))
        columns = ([palette.entries[n] for n in each.tolist()] for palette, each in zip(palettes, chosen))
        return Palette.build(list(map(function, *columns)), index)

    @staticmethod
    def concatenate(palettes: Sequence[Palette[U]], shapes: Sequence[Shape], axis: int) -> Palette[U]:
        indices = [palette.aligned(len(shape)) for palette, shape in zip(palettes, shapes)]
        common = np.max([index.shape for index in indices], axis=0)
        entries: list[U] = []
        parts = []
        for palette, index, shape in zip(palettes, indices, shapes):
            common[axis] = shape[axis]
            parts.append(np.broadcast_to(index, common) + len(entries))
            entries += palette.entries
        return Palette.build(entries, np.concatenate(parts, axis))

    @property
    def is_uniform(self) -> bool:
        return len(self.entries) == 1

    def aligned(self, rank: int) -> np.ndarray:
        """The index with `rank` axes."""
        return self.index.reshape(((1,) * rank + self.index.shape)[self.index.ndim :])

    def varies(self, axis: int) -> bool:
        """Whether entries change along `axis`, which counts from the end."""
        return self.index.ndim >= -axis and self.index.shape[axis] > 1

    def map(self, function: Callable[[T], U]) -> Palette[U]:
        return Palette.build([function(entry) for entry in self.entries], self.index)

    def array(self, function: Callable[[T], Any], dtype: Any = np.float64) -> np.ndarray:
        return np.asarray(np.array([function(entry) for entry in self.entries], dtype)[self.index], dtype)

    def moved(self, move: Callable[[np.ndarray], np.ndarray], shape: Shape) -> Palette[T]:
        """The palette of `move(tensor)`, where the tensor has `shape`."""
        return self if self.is_uniform else Palette.build(self.entries, move(np.broadcast_to(self.index, shape)))

    def reshape(self, old: Shape, new: Shape) -> Palette[T]:
        if self.is_uniform or old == new:
            return self
        # Only the repeating block is spelled out, as the whole tensor can be large.
        index = self.aligned(len(old))
        first = next(axis for axis, size in enumerate(index.shape) if size > 1)
        block = np.broadcast_to(index[(0,) * first], old[first:]).ravel()
        tail = next(new[axis:] for axis in reversed(range(len(new))) if math.prod(new[axis:]) % block.size == 0)
        return Palette.build(self.entries, np.tile(block, math.prod(tail) // block.size).reshape(tail))

    def gathered(self, axes: Sequence[int], rank: int) -> Palette[tuple[T, ...]]:
        """For each place on the other axes, the distinct entries found along `axes`."""
        index = self.aligned(rank)
        kept = [1 if axis in axes else size for axis, size in enumerate(index.shape)]
        lines = np.moveaxis(index, axes, range(-len(axes), 0)).reshape(math.prod(kept), -1)
        rows, numbers = distinct_rows(lines)
        return Palette.build([tuple(self.entries[i] for i in np.unique(row)) for row in rows], numbers.reshape(kept))
