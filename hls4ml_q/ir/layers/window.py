"""The one layer that moves data: sliding windows, padding, slices, resizes, broadcasts and transposes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from hls4ml_q.ir.geometry import Axis, Geometry, divisors
from hls4ml_q.ir.layers.base import MAX_PIXELS, Folding, Lanes, Layer, Timing, several_pixels
from hls4ml_q.ir.line_buffer import LineBuffer, Sweep
from hls4ml_q.ir.ring import Ring
from hls4ml_q.ir.types import PIECE_VALUES, IntType

MAX_SPAN = 1024  # the rows, and the columns, that a line buffer has at hand


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Window(Layer):
    """Emits SIMD codes at once: any even part of a window, or the whole windows of several pixels of a row."""

    kind = "window"
    takes_narrow_codes = only_moves = True
    knobs = ("SIMD",)
    geometry: Geometry
    fill: int = 0

    @cached_property
    def type(self) -> IntType:
        x = self.inputs[0].type
        return x | IntType(self.fill, self.fill) if self.geometry.fills else x

    def evaluate(self, *codes: np.ndarray) -> np.ndarray:
        x = codes[0].reshape(-1, *self.geometry.input_shape)
        x = x.astype(self.type.narrowest) if len(x) * self.size > PIECE_VALUES else x.astype(self.type.dtype)
        return self.geometry.gather(x, self.fill).reshape(-1, self.size)

    @cached_property
    def streamed(self) -> Geometry:
        """The geometry as the folded kernels walk it, to which a single column is a single row."""
        rows, columns, channels = self.geometry.rows, self.geometry.columns, self.geometry.channels
        single = columns.size == 1 and columns.taps.tolist() == [[0]]
        return Geometry(Axis.identity(1), rows, channels) if single else self.geometry

    def foldings(self) -> Iterable[Folding]:
        return self.foldings_up_to(MAX_PIXELS)

    def foldings_up_to(self, pixels: int) -> Iterable[Folding]:
        one = [Folding(simd=simd) for simd in divisors(self.geometry.taps * self.geometry.channels)]
        several = [each for each in several_pixels(one[-1], self.streamed.columns.outputs) if each.pixels <= pixels]
        return [folding for folding in one + several if self._plan(folding)]

    def plan(self, folding: Folding) -> Ring | LineBuffer:
        plan = self._plan(folding)
        assert plan
        return plan

    @cached_property
    def _plan(self) -> Callable[[Folding], Ring | LineBuffer | None]:
        geometry, rows = self.streamed, Sweep(self.streamed.rows)
        sweep = cache(partial(Sweep.giving, geometry.columns))

        @cache
        def plan(folding: Folding) -> Ring | LineBuffer | None:
            if folding.pixels == 1 and geometry.channels % folding.simd == 0:
                return Ring(geometry.rows, geometry.columns, geometry.channels // folding.simd)
            ring, lines = Ring.of_pixels(geometry, folding.pixels) if folding.pixels > 1 else None, None
            if (columns := sweep(folding.pixels)) and max(rows.span, columns.span) <= MAX_SPAN:
                lines = LineBuffer(rows, columns, geometry.taps * geometry.channels // folding.simd)
            # Where outputs straddle a ring's words, those grow until they hold a whole row.
            if ring and lines and ring.pixels_in > 2 * lines.pixels_in and not lines.lines:
                return lines
            return ring or lines

        return plan

    def lanes(self, folding: Folding) -> Lanes:
        plan = self.plan(folding)
        parts = plan.parts if isinstance(plan, Ring) else 1
        return Lanes((plan.pixels_in * self.geometry.channels // parts,), (folding.simd * folding.pixels,))

    def cycles(self, folding: Folding) -> int:
        return self.plan(folding).cycles

    def timing(self, folding: Folding) -> Timing:
        reads, writes = self.plan(folding).moves
        return Timing((reads,), (writes,))
