"""Windows: a ring of words, a line buffer, or plain wires."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar, cast

from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.costs import Cells, levels, logic, memory
from hls4ml_q.backends.cpp.literals import tap_formula
from hls4ml_q.backends.cpp.positions import Position, Role
from hls4ml_q.backends.cpp.units.base import HlsUnit
from hls4ml_q.backends.walks import Walk, first_address, line_walks, ring_walks
from hls4ml_q.ir.geometry import Axis
from hls4ml_q.ir.layers import Window
from hls4ml_q.ir.line_buffer import LineBuffer
from hls4ml_q.ir.ring import Ring
from hls4ml_q.schedule.limits import MODEST
from hls4ml_q.technology.resources import Resources

_JUMPS = {
    "within": Role("The address step to the next tap.", turn="tap"),
    "back": Role("The address step from the last tap back to the first."),
    "onward": Role("The address step from the last tap to the next output's first."),
}
_RING_ROLES = {
    "phase": {
        "reads": Role("Whether this cycle of a frame may take a word in.", is_boolean=True),
        "writes": Role("Whether it may send one out.", is_boolean=True),
    },
    "row": {"outside": Role("Whether this tap is padding.", turn="tap", is_boolean=True), **_JUMPS},
    "column": {
        "outside": Role("Whether this tap is padding.", turn="tap", lane="pixel", is_boolean=True),
        "pick": Role("Which pixel of the stored word this pixel of the output is.", lane="pixel"),
        **_JUMPS,
    },
}
_SWEEP = {
    "shifts": Role("Whether the window moves on by one.", is_boolean=True),
    "reads": Role("Whether what moves in is input, and not past its end.", is_boolean=True),
    "emits": Role("Whether a window is complete.", is_boolean=True),
    "outside": Role("Whether this tap is padding.", lane="tap", is_boolean=True),
}
_LINE_BUFFER_ROLES = {
    "row": {**_SWEEP, "pick": Role("The line that this tap reads: 0 is the arriving row.", lane="tap")},
    "column": {**_SWEEP, "pick": Role("The register that this tap reads: 0 is the oldest column.", lane="tap")},
}


class WindowUnit(HlsUnit[Window]):
    """In a fully unrolled pipeline, where it is wiring."""

    kinds = ("window",)

    @property
    def applies(self) -> bool:
        return self.wired

    @property
    def datapath(self) -> Resources:
        return Resources()


class WalkingUnit(WindowUnit):
    roles: ClassVar[Mapping[str, Mapping[str, Role]]]  # of each walk's tables

    @property
    def template(self) -> str:
        return self.kernel

    @property
    @abstractmethod
    def walks(self) -> dict[str, Walk]: ...

    @property
    @abstractmethod
    def ram(self) -> tuple[int, int]:
        """Its width and depth."""

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        return [self.ram] if self.ram[0] else []

    @property
    def cells(self) -> dict[str, Cells]:
        return {"ram": self.buffer_cells(*self.ram)}

    @cached_property
    def positions(self) -> list[Position]:
        counted = {"phase": "cycle"}
        return [Position(name, counted.get(name, name), walk, self.roles[name]) for name, walk in self.walks.items()]

    @property
    def accessors(self) -> list[Accessor]:
        return [table for position in self.positions if not position.functions for table in position.tables]

    @property
    def _word_bits(self) -> int:
        return self.lanes.inputs[0] * self.layer.inputs[0].type.width

    def _picks(self, walk: str, words: int) -> float:
        """LUTs for a bit of each lane: a table that varies picks among all `words`, and a fill takes half a LUT."""
        picks, outside = (self.walks[walk].tables[role] for role in ("pick", "outside"))
        return picks.shape[2] * (words / 3 if len(picks) > 1 else 0) + outside.any(axis=(0, 1)).sum() / 2

    @property
    @abstractmethod
    def steering(self) -> Resources:
        """The cost of the way from its memory to its output."""

    @property
    def datapath(self) -> Resources:
        counted = sum(
            walk.most_repeats.bit_length() + levels(walk.entries * walk.loops) for walk in self.walks.values()
        )
        # Conditions on a counter cost about as much as the few table entries that they stand for.
        shared = sum(
            (table.resources(self.family) for position in self.positions for table in position.tables),
            memory(self.family, *self.ram, self.cells["ram"]) + logic(2 * counted),
        )
        return (shared + self.steering) * (1 / self.folding.pixels)


class RingUnit(WalkingUnit):
    kinds = ("window",)
    kernel = "ring"
    roles = _RING_ROLES

    @property
    def applies(self) -> bool:
        return not self.wired and isinstance(self.layer.plan(self.folding), Ring)

    @property
    def ring(self) -> Ring:
        return cast("Ring", self.layer.plan(self.folding))

    @property
    def ram(self) -> tuple[int, int]:
        return self._word_bits, self.ring.depth

    @property
    def first_address(self) -> int:
        return first_address(self.ring, self.ring.depth)

    @cached_property
    def walks(self) -> dict[str, Walk]:
        return ring_walks(self.ring, self.ring.depth)

    @property
    def steering(self) -> Resources:
        picks = self._picks("column", self.ring.pixels_in) * self.folding.simd * self.layer.type.width
        return logic(picks + 7 * levels(self.ring.depth))


class LineBufferUnit(WalkingUnit):
    kinds = ("window",)
    kernel = "line_buffer"
    roles = _LINE_BUFFER_ROLES

    @property
    def applies(self) -> bool:
        return not self.wired and isinstance(self.layer.plan(self.folding), LineBuffer)

    @property
    def plan(self) -> LineBuffer:
        return cast("LineBuffer", self.layer.plan(self.folding))

    @property
    def ram(self) -> tuple[int, int]:
        return (self.plan.lines * self._word_bits, self.plan.columns.words) if self.plan.lines else (0, 1)

    @cached_property
    def walks(self) -> dict[str, Walk]:
        return line_walks(self.plan)

    @property
    def obstacle(self) -> str | None:
        plan = self.plan
        if self.ram[0] > MODEST.word_bits:
            return f"a memory {self.ram[0]} bits wide"
        registers, column = plan.rows.axis.kernel * plan.columns.span, (plan.lines + 1) * self.lanes.inputs[0]
        if (count := max(registers, column)) > MODEST.lanes:
            return f"an array partitioned into {count} elements"
        codes = plan.turns * self.lanes.outputs[0]
        return f"a window of {codes} values in registers" if codes > MODEST.layer_operations else None

    @property
    def steering(self) -> Resources:
        plan, rows = self.plan, self.plan.rows.axis.kernel
        pixel = self.layer.geometry.channels * self.layer.type.width
        picks = self._picks("row", plan.lines + 1) * plan.pixels_in + self._picks("column", plan.columns.span) * rows
        in_turn = (plan.turns - 1) / 3 * self.lanes.outputs[0] * self.layer.type.width
        return Resources(lut=picks * pixel + in_turn, ff=rows * plan.columns.span * pixel)


def axis_accessor(member: str, axis: Axis) -> Accessor:
    return Accessor(member, axis.taps, indices=("output", "tap"), formula=tap_formula(axis))
