"""Device files: ours, and the user's, whose entries add to ours or replace them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from typing import Any

from hls4ml_q.config import values
from hls4ml_q.config.schema import PROJECT_KEYS
from hls4ml_q.config.yaml_io import read_yaml
from hls4ml_q.errors import ConfigError
from hls4ml_q.technology.boards import PROCESSORS, Board
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.family_file import Entry, amount, inherited, make_family, parse_families
from hls4ml_q.technology.resources import Resources
from hls4ml_q.technology.serial_boards import SERIAL_BOARD_KEYS, make_serial_board

DEVICES_FORMAT_VERSION = 3
DEFAULT_FAMILY = "xcup"

_parse_board = values.section(
    {
        "Part": PROJECT_KEYS["Part"],
        "Processor": values.choice(*PROCESSORS),
        "DdrBandwidth": values.positive,
        "PllFrequency": values.positive,
        "BoardPart": values.matching(r"[\w.:-]+", "Write a name such as xilinx.com:zcu104:part0:1.1."),
        **SERIAL_BOARD_KEYS,
    }
)
_parse_file = values.section(
    {
        "FormatVersion": values.format_version(DEVICES_FORMAT_VERSION),
        "Families": parse_families,
        "Parts": values.mapping,
        "Boards": values.mapping,
    }
)


@dataclass(frozen=True)
class Part:
    family: str
    capacity: Resources | None


@dataclass(frozen=True)
class Devices:
    """What some device files hold together. Families and parts go by their names in lower case."""

    entries: Mapping[str, Entry] = field(default_factory=dict)  # of the families, for others to be like
    families: Mapping[str, Family] = field(default_factory=dict)
    parts: Mapping[str, Part] = field(default_factory=dict)
    boards: Mapping[str, Board] = field(default_factory=dict)

    def family_of(self, part: str) -> Family | None:
        """By the part's name alone. The user's families come first."""
        return next((family for family in reversed(list(self.families.values())) if family.has_part(part)), None)

    def with_file(self, path: str | os.PathLike[str]) -> Devices:
        file = _parse_file(read_yaml(path), str(path))
        entries, families = dict(self.entries), dict(self.families)
        for name, entry in file.get("Families", {}).items():
            key, where = name.lower(), f"{path}.Families.{name}"
            entries[key] = inherited(entry, entries, where)
            if key in families:
                entries[key]["PartNames"] = entries[key].get("PartNames") or families[key].part_names
            families[key] = make_family(key, entries[key], where)
        known = replace(self, entries=entries, families=families)
        parts = {
            str(name).lower(): known._part(str(name), entry, f"{path}.Parts.{name}")
            for name, entry in file.get("Parts", {}).items()
        }
        boards = {
            str(name): _board(str(name), entry, f"{path}.Boards.{name}")
            for name, entry in file.get("Boards", {}).items()
        }
        return replace(known, parts={**self.parts, **parts}, boards={**self.boards, **boards})

    def _part(self, name: str, written: Any, where: str) -> Part:
        family = self._family_in(name, values.mapping(written, where), where)
        entry = values.section({"Family": values.text, **dict.fromkeys(family.kinds, amount)})(written, where)
        if entry.keys() == {"Family"}:
            return Part(family.name, None)
        large = family.kinds[4:]
        if missing := [kind for kind in family.kinds if kind not in entry and kind not in large]:
            raise ConfigError(f"{where} lacks {', '.join(missing)}.")
        return Part(family.name, Resources.named(entry, family.kinds))

    def _family_in(self, name: str, written: Mapping[Any, Any], where: str) -> Family:
        """An entry that names no family and counts BRAM_18K is an AMD part, whatever it is called."""
        folded = {values.fold(key): value for key, value in written.items()}
        if not values.is_auto(folded.get("family")):
            return self.families[values.choice(*self.families)(folded["family"], f"{where}.Family")]
        by_name, default = self.family_of(name), self.families[DEFAULT_FAMILY]
        if by_name and (by_name.is_amd or values.fold(default.block_ram.name) not in folded):
            return by_name
        return default


def _board(name: str, written: Any, where: str) -> Board:
    entry = _parse_board(written, where)
    if "Part" not in entry:
        raise ConfigError(f"{where} lacks Part.")
    processor = PROCESSORS.get(entry.get("Processor", ""))
    if "PllFrequency" in entry:
        if not processor:
            raise ConfigError(f"the board {name} has a PllFrequency, but no Processor. Give both, or neither.")
        processor = replace(processor, pll_mhz=entry["PllFrequency"])
    if processor and "DefaultFrequency" in entry:
        processor = replace(processor, default_mhz=entry.pop("DefaultFrequency"))
    bandwidth = entry["DdrBandwidth"] * 1e9 if "DdrBandwidth" in entry else None
    return Board(name, entry["Part"], processor, entry.get("BoardPart"), bandwidth, make_serial_board(entry, where))


@cache
def _built_in() -> Devices:
    devices = Devices()
    for name in ("families.yml", "devices.yml", "serial_boards.yml"):
        with resources.as_file(resources.files(__package__) / name) as path:
            devices = devices.with_file(path)
    return devices


def read_devices(users_file: str | os.PathLike[str] | None = None) -> Devices:
    return _built_in().with_file(users_file) if users_file else _built_in()
