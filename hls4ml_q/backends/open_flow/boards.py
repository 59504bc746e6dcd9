"""What a written project says of its serial board."""

from __future__ import annotations

from pathlib import Path

from hls4ml_q.backends.loading import read_image
from hls4ml_q.backends.open_flow.top import TOP_FOLDER
from hls4ml_q.description import Description
from hls4ml_q.errors import RESTORE, ConfigError, ProjectError, Remedy
from hls4ml_q.host.image import IMAGE_FILE
from hls4ml_q.host.serial_board import boot_image
from hls4ml_q.technology.devices import stored_board
from hls4ml_q.technology.serial_boards import SerialBoard


def serial_board(project: Description, needed_for: str) -> SerialBoard:
    board = stored_board(project)
    if not (board and board.serial):
        remedy = Remedy("Convert with {}, say.", board="icebreaker")
        raise ConfigError(f"{needed_for} needs a project for an iCE40, ECP5 or Gowin board.", remedy)
    if not project.interface.beat_bits:
        raise ConfigError(f"{needed_for} needs the AXI top, which Handshake: false leaves out. Remove that setting.")
    return board.serial


def top_sources(project: Description) -> list[str]:
    """The Verilog files around the IP, relative to the project's `rtl` folder."""
    listing = project.folder / TOP_FOLDER / "files.txt"
    try:
        return [f"../{TOP_FOLDER}/{name}" for name in listing.read_text("utf-8").split()]
    except OSError as error:
        raise ProjectError(f"cannot read {listing}: {error.strerror}.", RESTORE) from None


def write_boot_image(project: Description, board: SerialBoard, folder: Path) -> Path | None:
    """Of the project's current weights, if the design reads any from the flash."""
    if not (project.interface.loads and board.flash):
        return None
    (path := folder / "boot_image.bin").write_bytes(boot_image(read_image(project.folder / IMAGE_FILE)))
    return path
