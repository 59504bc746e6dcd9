"""A simulation of the board's whole top, with its flash, behind a pseudo-terminal."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hls4ml_q.backends.open_flow.boards import serial_board, top_sources, write_boot_image
from hls4ml_q.backends.open_flow.top import TOP_FOLDER, VIRTUAL_BIT_CYCLES
from hls4ml_q.backends.verilog.verilator import compile_simulation
from hls4ml_q.backends.verilog.yosys import rtl_sources
from hls4ml_q.description import Description
from hls4ml_q.system.templating import package_folder

_WAKING_CYCLES = 50_000  # of the flash, after a reset
_CYCLES_OF_A_FLASH_BYTE = 128  # at most, with one lane, a fast clock, and a new command for each burst


@dataclass(frozen=True)
class VirtualBoard:
    port: str
    process: subprocess.Popen[bytes]


def compile_board(project: Description) -> Path:
    serial_board(project, "a virtual board")
    around = [source for source in top_sources(project) if Path(source).name != f"{project.name}_pll.sv"]
    sources = [*rtl_sources(project.folder), *around, f"../{TOP_FOLDER}/virtual_board.sv"]
    bench = (package_folder("templates") / "open_flow" / "virtual_board.cpp").read_text("utf-8")
    return compile_simulation(project.folder, "board", f"{project.name}_virtual_board", sources, bench)


@contextlib.contextmanager
def simulated_board(project: Description) -> Iterator[VirtualBoard]:
    """It runs until the block ends. Its flash holds the weights that the project had at the start."""
    import tty  # POSIX only

    board, program = serial_board(project, "a virtual board"), compile_board(project)
    with contextlib.ExitStack() as stack:
        boot_image = write_boot_image(project, board, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        flash_bytes = boot_image.stat().st_size if boot_image else 0
        # Once it has been silent for so long, the simulation sleeps until the next byte.
        patience = project.patience + _WAKING_CYCLES + flash_bytes * _CYCLES_OF_A_FLASH_BYTE
        command = [str(program), str(VIRTUAL_BIT_CYCLES), str(patience)]
        if boot_image:
            command.append(f"+flash={boot_image}")

        # The host's end stays open here, so that drivers can come and go, and the simulation ends with this process.
        boards_end, hosts_end = os.openpty()
        stack.callback(os.close, boards_end)
        stack.callback(os.close, hosts_end)
        tty.setraw(hosts_end)
        process = subprocess.Popen(command, cwd=project.folder / "rtl", stdin=boards_end, stdout=boards_end)
        stack.enter_context(process)
        stack.callback(process.kill)
        yield VirtualBoard(os.ttyname(hosts_end), process)
