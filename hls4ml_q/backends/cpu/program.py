"""A layer graph as a list of steps, and the places of their tensors in a thread's workspace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hls4ml_q.backends.cpu.cells import with_products_in_cells
from hls4ml_q.backends.cpu.interleaving import frames_at_once
from hls4ml_q.backends.cpu.natives import in_whole_lines, value_bytes
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import HeldMatVec, Input, Layer, MatMul, MatVec, Output, Recurrent, Window

Role = Literal["input", "output", "layer", "if_recorded", "in_cell"]  # as in nnet_utils/emulator/program.h

_WIDEST_REGISTER_LANES = 16
_PACKED_GROWTH = 4  # at most, of a matrix layer's operand, which is padded to whole words or widened to 64 bits
_PACKED_SLACK = 512  # bytes that packing may write past its end


@dataclass(frozen=True, eq=False)
class Step:
    layer: Layer
    role: Role
    window: Window | None = None  # that a matrix layer reads from the image itself

    @property
    def operands(self) -> tuple[Layer, ...]:
        return (self.window or self.layer).inputs


@dataclass(frozen=True, eq=False)
class Program:
    steps: list[Step]
    frames: int  # that it runs at once
    continuous: bool

    @classmethod
    def of(cls, graph: LayerGraph) -> Program:
        """Layers that only serve the hardware's overflow flag are left out, as `predict` tests the checks itself."""
        observed = {*graph.probes, *(check.tensor for check in graph.checks)}
        ends = [layer for layer in graph.layers if isinstance(layer, Input | Output) or layer.name in observed]
        layers = topological(ends)
        frames = frames_at_once(layers)
        if frames > 1:  # a single frame needs all its steps at once to reuse a weight
            layers = with_products_in_cells(layers)
        return cls(list(_steps(layers, fuses_windows=frames == 1)), frames, graph.continuous)

    def bytes_of(self, layer: Layer) -> int:
        return in_whole_lines(layer.size * self.frames * value_bytes(layer.type))


def _steps(layers: list[Layer], fuses_windows: bool) -> Iterator[Step]:
    readers = defaultdict(list)
    for layer in layers:
        for source in layer.inputs:
            readers[source].append(layer)
    fused = {
        layer
        for layer in layers
        if fuses_windows and isinstance(layer, Window) and all(type(reader) is MatVec for reader in readers[layer])
    }
    for layer in layers:
        role: Role = "layer" if readers[layer] and layer not in fused else "if_recorded"
        if isinstance(layer, Recurrent):
            yield from (Step(inner, "in_cell") for inner in layer.cell)
        if isinstance(layer, Input | Output):
            yield Step(layer, "input" if isinstance(layer, Input) else "output")
        elif isinstance(layer, HeldMatVec):
            yield Step(layer, role, layer.window)
        elif isinstance(layer, MatVec) and isinstance(source := layer.inputs[0], Window) and source in fused:
            yield Step(layer, role, source)
        else:
            yield Step(layer, role)


class Memory:
    """A tensor takes the lowest place that is free while it lives, so that the caches hold what a step needs."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.places: dict[Layer, int] = {}
        self.tensor_bytes = 0
        self.scratch_bytes = max(map(self._scratch, program.steps))
        self._live: set[Layer] = set()
        steps = [step for step in program.steps if step.role != "in_cell"]
        last_use = {layer: step for step in steps for layer in (step.layer, *step.operands)}
        for step in steps:
            if step.role == "output":
                self.places[step.layer] = self.places[step.operands[0]]
            else:
                self._place(step.layer)
            if isinstance(step.layer, Recurrent):
                self._place_cell(step.layer)
            self._live -= {layer for layer in (step.layer, *step.operands) if last_use[layer] is step}

    def _place_cell(self, recurrent: Recurrent) -> None:
        given = [*recurrent.feeds, *(state.previous for state in recurrent.states)]
        kept = {*given, *recurrent.results, *(state.next for state in recurrent.states)}
        last_use = {source: layer for layer in recurrent.cell for source in layer.inputs}
        for layer in (*given, *recurrent.cell):
            self._place(layer)
            self._live -= {source for source in layer.inputs if last_use[source] is layer} - kept
        self._live -= kept

    def _place(self, layer: Layer) -> None:
        place, needed = 0, self._program.bytes_of(layer)
        for other in sorted(self._live, key=self.places.__getitem__):
            if place + needed <= self.places[other]:
                break
            place = self.places[other] + self._program.bytes_of(other)
        self.places[layer] = place
        self._live.add(layer)
        self.tensor_bytes = max(self.tensor_bytes, place + needed)

    def _scratch(self, step: Step) -> int:
        layer, bytes_of = step.layer, self._program.bytes_of
        if isinstance(layer, MatMul):
            return _packed_factors(layer.vectors, layer.n_in, layer.n_out)
        if isinstance(layer, MatVec) and self._program.frames > 1:
            return _packed_factors(layer.n_out, layer.n_in, self._program.frames)
        if not isinstance(layer, MatVec):
            return _PACKED_SLACK
        windows = bytes_of(step.window) if step.window else 0
        return windows + _PACKED_GROWTH * max(windows, bytes_of(step.operands[0])) + _PACKED_SLACK


def _packed_factors(rows: int, terms: int, columns: int) -> int:
    """The most bytes that `matrix_product` takes for its two factors."""
    return 2 * (terms + 3) * (columns + _WIDEST_REGISTER_LANES) + in_whole_lines(rows * (terms + 7))
