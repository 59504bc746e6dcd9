"""What a project folder says of itself: all that running and building it needs, so that neither needs the compiler."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from hls4ml_q.host.port import Interface

DESCRIPTION_FILE = "project.json"
_ELSEWHERE = ("folder", "interface", "estimate")


class Tensor(NamedTuple):
    """What the firmware's library can record of a frame."""

    name: str  # of the layer or output whose codes it holds; empty if it has none of its own
    size: int


class Stream(NamedTuple):
    name: str
    writer: str
    reader: str
    depth: int
    needed: int  # the computed depth, which FifoDepth may have overridden


class EngineMemory(NamedTuple):
    """What lies behind an engine's AXI4 masters or, if it has none, behind its stream for the program."""

    beat_bits: int
    bytes_per_cycle: float
    latency: int
    is_written: bool


@dataclass(frozen=True, eq=False)
class Description:
    """Plain data. A field that is added later needs a default that is true of every folder written before it."""

    folder: Path
    interface: Interface  # from ports.json
    estimate: dict[str, Any]  # from estimate.json
    name: str
    backend: str
    io_type: str
    family: str
    board: str | None
    ip_version: str
    has_board_script: bool
    tensors: tuple[Tensor, ...]  # in the order of the library's records
    streams: tuple[Stream, ...]
    patience: int  # cycles in which a live design moves a beat
    weight_ports: Sequence[int] = ()  # the width of each AXI4 master
    emulator_data: str = "firmware/weights"  # the folder from which the library loads its constants
    engine_memory: EngineMemory | None = None

    def to_json(self) -> str:
        stored = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in _ELSEWHERE}
        return json.dumps(stored) + "\n"

    @classmethod
    def of(cls, folder: Path, interface: Interface, estimate: dict[str, Any], stored: dict[str, Any]) -> Description:
        """`stored` is the content of the description's file."""
        rows = {"tensors": Tensor, "streams": Stream}
        typed: dict[str, Any] = {key: tuple(row(*values) for values in stored[key]) for key, row in rows.items()}
        if memory := stored.get("engine_memory"):
            typed["engine_memory"] = EngineMemory(*memory)
        return cls(folder, interface, estimate, **(stored | typed))
