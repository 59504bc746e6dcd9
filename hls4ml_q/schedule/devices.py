"""Boards and parts, from a data file that users can extend."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

from hls4ml_q.config import values
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.config.schema import PROJECT_KEYS
from hls4ml_q.config.yaml_io import read_yaml
from hls4ml_q.errors import ConfigError, suggest
from hls4ml_q.schedule.resources import KINDS, Resources

DEFAULT_PART = "xcvu13p-flga2577-2-e"
DEVICES_FORMAT_VERSION = 2
_BOARD_ALIASES = {"kv260som": "kv260", **{card: f"alveo{card}" for card in ("u50", "u55c", "u250", "u280")}}


@dataclass(frozen=True)
class Processor:
    """What a Zynq's processing system gives the logic: one clock, and one port to memory for the DMA."""

    name: str
    memory_port_bits: int
    pll_mhz: float  # the clock is this, divided by a whole number
    default_mhz: float
    rated_mhz: float
    rated_part: str  # what has that rating


PROCESSORS = {
    "zynq7000": Processor("zynq7000", 64, 1000, 100, 120, "the control port of its DMA"),
    "zynqmp": Processor("zynqmp", 128, 1500, 200, 1000 / 3, "its processor's memory port"),
}


@dataclass(frozen=True)
class Board:
    name: str
    processor: Processor | None
    board_part: str | None
    ddr_bandwidth: float | None = None  # usable bytes a second, of reads and writes together

    @property
    def memory_port_bits(self) -> int | None:
        return self.processor.memory_port_bits if self.processor else None


@dataclass(frozen=True)
class Device:
    part: str
    family: str
    capacity: Resources | None  # None for a part that the data file does not have
    board: Board | None = None

    @property
    def has_ultra_rams(self) -> bool:
        return self.family == "xcup" and (self.capacity is None or self.capacity.uram > 0)


def _entries(keys: dict[str, values.Parser], required: tuple[str, ...]) -> values.Parser:
    def parse(value: Any, where: str) -> dict[str, Any]:
        entries = values.mapping(value, where).items()
        parsed = {str(name): values.section(keys)(entry, f"{where}.{name}") for name, entry in entries}
        for name, entry in parsed.items():
            if missing := [key for key in required if key not in entry]:
                raise ConfigError(f"{where}.{name} lacks {', '.join(missing)}.")
        return parsed

    return parse


def _amount(value: Any, where: str) -> int:
    return values.count(value, where) if values.number(value, where) else 0


_PART_KEYS = {"Family": values.choice("xc7", "xcu", "xcup"), **dict.fromkeys(KINDS, _amount)}
_BOARD_KEYS = {
    "Part": PROJECT_KEYS["Part"],
    "Processor": values.choice(*PROCESSORS),
    "DdrBandwidth": values.positive,
    "PllFrequency": values.positive,
    "BoardPart": values.matching(r"[\w.:-]+", "Write a name such as xilinx.com:zcu104:part0:1.1."),
}
_parse_file = values.section(
    {
        "FormatVersion": values.format_version(DEVICES_FORMAT_VERSION),
        "Parts": _entries(_PART_KEYS, ("LUT", "FF", "BRAM_18K", "DSP")),
        "Boards": _entries(_BOARD_KEYS, ("Part",)),
    }
)


def find_device(config: ProjectConfig) -> Device:
    with resources.as_file(resources.files(__package__) / "devices.yml") as built_in:
        files = [
            _parse_file(read_yaml(path), str(path)) for path in (built_in, config.config.get("DeviceFile")) if path
        ]
    parts = {name.lower(): entry for file in files for name, entry in file.get("Parts", {}).items()}
    boards = {name: entry for file in files for name, entry in file.get("Boards", {}).items()}

    part, board = config.config.get("Part"), None
    if wanted := config.config.get("Board"):
        spellings, key = {values.fold(name): name for name in boards}, values.fold(wanted)
        name = spellings.get(key) or spellings.get(_BOARD_ALIASES.get(key, ""))
        if name is None:
            raise ConfigError(f"Board: {wanted!r} is unknown. {suggest(wanted, boards)} Add others with a DeviceFile.")
        entry = boards[name]
        if part and part.lower() != entry["Part"].lower():
            raise ConfigError(f"the board {name} carries the part {entry['Part']}, not {part}. Give only one of them.")
        part, board = entry["Part"], _board(name, entry)

    part = part or DEFAULT_PART
    known = parts.get(max((name for name in parts if part.lower().startswith(name)), key=len, default=""), {})
    capacity = Resources.named(known) if known else None
    return Device(part, known.get("Family") or _family_of(part.lower()), capacity, board)


def _board(name: str, entry: dict[str, Any]) -> Board:
    processor = PROCESSORS.get(entry.get("Processor", ""))
    if "PllFrequency" in entry:
        if not processor:
            raise ConfigError(f"the board {name} has a PllFrequency, but no Processor. Give both, or neither.")
        processor = replace(processor, pll_mhz=entry["PllFrequency"])
    bandwidth = entry["DdrBandwidth"] * 1e9 if "DdrBandwidth" in entry else None
    return Board(name, processor, entry.get("BoardPart"), bandwidth)


def _family_of(part: str) -> str:
    if re.match("x[acq]7", part):
        return "xc7"
    return "xcu" if re.match(r"x[acq]r?[kv]u\d{3}", part) else "xcup"
