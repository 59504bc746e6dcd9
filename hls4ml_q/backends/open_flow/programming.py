"""Writing a bitstream and its weights to a board, through openFPGALoader."""

from __future__ import annotations

from pathlib import Path

from hls4ml_q.backends.open_flow.bitstream import WORK_FOLDER, bitstream_path, deploy_driver, is_current
from hls4ml_q.backends.open_flow.boards import serial_board
from hls4ml_q.backends.vendor.scripts import changing
from hls4ml_q.description import Description
from hls4ml_q.errors import ConfigError, ProjectError, Remedy
from hls4ml_q.system.progress import progress
from hls4ml_q.system.tools import find_program, run_tool

_ADVICE = "Programming a board needs it. Install it, as in: apt install openfpgaloader, or brew install openfpgaloader."


def program(project: Description, volatile: bool = False, echo: bool = False) -> list[Path]:
    """Returns the files that were written. A `volatile` bitstream goes to the FPGA alone, and not to its flash."""
    board = serial_board(project, "programming")
    if not (board.programmer or board.cable):
        raise ConfigError(f"the board {project.board} has no Programmer. Add that key to its entry in the DeviceFile.")
    if volatile and board.chip.flow == "ice40":
        raise ConfigError("an iCE40 board is programmed only through its flash.", Remedy("Use {}.", volatile=False))
    with changing(project.folder):
        if not is_current(project, board):
            remedy = Remedy("Build it with {}.", bitfile=True)
            raise ProjectError(f"{project.folder} has no bitstream of its current sources.", remedy)
        command = [find_program("openFPGALoader", advice=_ADVICE)]
        boot_image = deploy_driver(project, board)
    if board.programmer:
        command += ["--board", board.programmer]
    if board.cable:
        command += ["--cable", board.cable]
    to_flash = ["--write-flash", "--unprotect-flash"] if board.unprotects else ["--write-flash"]

    # The weights go first, as the design reads them as soon as it starts.
    writes: dict[Path, list[str]] = {}
    if boot_image and board.flash:
        writes[boot_image] = [*to_flash, "--offset", str(board.flash.offset)]
        if board.chip.flow == "gowin":
            writes[boot_image].append("--external-flash")
    writes[bitstream_path(project, board)] = [] if volatile else to_flash
    for path, options in writes.items():
        progress.info("Writing %s.", path.name)
        log_file = project.folder / WORK_FOLDER / "program.log"
        run_tool([*command, *options, path.name], what="Programming", cwd=path.parent, log_file=log_file, echo=echo)
    return list(writes)
