"""The modules inside an engine's own: its arithmetic, and the parts of its pipeline."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from hls4ml_q.backends.verilog.datapath import lane_modules
from hls4ml_q.backends.verilog.fifo import Fifo
from hls4ml_q.backends.verilog.parts import levels
from hls4ml_q.engine.hardware import Engine, Packet
from hls4ml_q.engine.instructions import Way
from hls4ml_q.ir.types import IntType
from hls4ml_q.system.templating import render

_PARTS = ("decoder", "sequencer", "memory", "array", "requantizer", "mover")


@dataclass(frozen=True)
class _Stream:
    type: IntType
    lanes: int
    offset: int
    pieces: int

    @property
    def bits(self) -> int:
        return self.lanes * self.type.width


def _streams(engine: Engine, entering: bool) -> list[_Stream]:
    network = engine.network
    return [
        _Stream(codes, engine.stream_lanes(each.tensor), network.offset(each.tensor), network.pieces(each.tensor))
        for codes, each in network.streams(entering)
    ]


def engine_modules(engine: Engine, name_for: Callable[[str], str]) -> dict[str, str]:
    """Their text, by module. `name_for` must give a role the same name every time."""
    modules: dict[str, str] = {}
    for lane in (engine.dot_lane, engine.address_lane, *engine.scaling_lanes):
        modules |= lane_modules(lane, name_for)
    context: dict[str, Any] = {"engine": engine, "name_for": name_for, "packets": list(Packet), "ways": list(Way)}
    context |= {"inputs": _streams(engine, True), "outputs": _streams(engine, False)}
    context |= {"levels": levels, "Fifo": partial(Fifo, family=engine.family)}
    for role in (*_PARTS, "gatherer") if engine.weight_formats else _PARTS:
        modules[name_for(role)] = render(f"verilog/engine/{role}.sv.j2", module=name_for(role), **context)
    return modules
