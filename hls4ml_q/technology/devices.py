"""The device that a configuration names."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from hls4ml_q.config import values
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.description import Description
from hls4ml_q.errors import RESTORE, ConfigError, ProjectError, suggest
from hls4ml_q.technology.boards import Board
from hls4ml_q.technology.device_file import DEFAULT_FAMILY, Devices, read_devices
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources
from hls4ml_q.technology.serial_boards import TOP_RESOURCES, SerialBoard

DEFAULT_PART = "xcvu13p-flga2577-2-e"
STORED_DEVICE_FILE = "devices.yml"
_BOARD_ALIASES = {"kv260som": "kv260", **{card: f"alveo{card}" for card in ("u50", "u55c", "u250", "u280")}}


@dataclass(frozen=True)
class Device:
    part: str
    family: Family
    available: Resources | None  # None for a part that no device file has
    board: Board | None = None
    reserved: Resources = field(default_factory=Resources)  # for the logic that the board needs around the IP
    family_is_known: bool = True  # else `family` is the default, which stands in for it

    @cached_property
    def capacity(self) -> Resources | None:
        """What the IP may take."""
        return self.available and self.available.less(self.reserved)

    @property
    def has_ultra_rams(self) -> bool:
        return self.family.large_ram is not None and (self.capacity is None or self.capacity.uram > 0)

    @property
    def serial(self) -> SerialBoard | None:
        return self.board.serial if self.board else None

    def lacks(self, used: Resources) -> list[str]:
        """The names of the resources of which it has too little. None is known to lack on an unknown part."""
        if not self.capacity:
            return []
        return self.placed(used).beyond(self.capacity, self.family.kinds)

    def placed(self, used: Resources) -> Resources:
        """What it takes of `capacity`. On an iCE40 lone flip-flops take LUTs, also those of the board's top."""
        return self.family.placed(used + self.reserved).less(self.reserved)

    def check_family_is_known(self) -> None:
        if not self.family_is_known:
            raise ConfigError(
                f"Part: {self.part!r} is of no family that hls4ml_q knows ({', '.join(read_devices().families)}), so "
                "its memories, multipliers and delays are unknown. Check its spelling, or describe it in a DeviceFile: "
                f"'Parts: {{{self.part}: {{Family: {DEFAULT_FAMILY}}}}}' treats it as one of these, and a section "
                "'Families' adds another. The manual's page on families lists the keys."
            )


def find_device(config: ProjectConfig) -> Device:
    devices = read_devices(config.config.get("DeviceFile"))
    part, board = config.config.get("Part"), None
    if wanted := config.config.get("Board"):
        board = _find_board(devices, wanted)
        if part and part.lower() != board.part.lower():
            raise ConfigError(
                f"the board {board.name} carries the part {board.part}, not {part}. Give only one of them."
            )
        part = board.part
    part = part or DEFAULT_PART
    if names := [name for name in devices.parts if part.lower().startswith(name)]:
        listed = devices.parts[max(names, key=len)]
        return Device(part, devices.families[listed.family], listed.capacity, board, _around_the_ip(board, config))
    family = devices.family_of(part)
    return Device(part, family or devices.families[DEFAULT_FAMILY], None, board, family_is_known=family is not None)


def _around_the_ip(board: Board | None, config: ProjectConfig) -> Resources:
    if board and board.serial:
        return TOP_RESOURCES
    if board and board.processor and config.config.get("AxiStream") is not False:
        return board.processor.dma_room
    return Resources()


def _stored_devices(project: Description) -> Devices:
    """A written project holds a copy of the user's device file."""
    own_file = project.folder / STORED_DEVICE_FILE
    return read_devices(own_file if own_file.is_file() else None)


def stored_board(project: Description) -> Board | None:
    return _stored_devices(project).boards.get(project.board or "")


def stored_family(project: Description) -> Family:
    own_file, families = project.folder / STORED_DEVICE_FILE, _stored_devices(project).families
    if project.family not in families:
        raise ProjectError(f"{own_file} no longer describes the family {project.family!r}. {RESTORE}")
    return families[project.family]


def _find_board(devices: Devices, wanted: str) -> Board:
    boards, key = {values.fold(name): board for name, board in devices.boards.items()}, values.fold(wanted)
    if board := boards.get(key) or boards.get(_BOARD_ALIASES.get(key, "")):
        return board
    raise ConfigError(f"Board: {wanted!r} is unknown. {suggest(wanted, devices.boards)} Add others with a DeviceFile.")
