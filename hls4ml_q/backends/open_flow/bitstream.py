"""From a project's RTL to a bitstream that meets its clock, and the folder that is deployed with it."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hls4ml_q.backends.open_flow.boards import serial_board, top_sources, write_boot_image
from hls4ml_q.backends.open_flow.flows import FLOWS
from hls4ml_q.backends.open_flow.routing import NETLIST_FILE, Routed, route
from hls4ml_q.backends.open_flow.top import DRIVER_FOLDER, PIN_FILES, TOP_FOLDER
from hls4ml_q.backends.vendor.scripts import changing
from hls4ml_q.backends.verilog.synthesis import count_resources, mapping_script
from hls4ml_q.backends.verilog.yosys import RECENT_YOSYS, run_yosys
from hls4ml_q.description import Description
from hls4ml_q.errors import ConfigError, Remedy, ToolError
from hls4ml_q.system.progress import progress
from hls4ml_q.system.tools import run_tool
from hls4ml_q.technology.devices import stored_family
from hls4ml_q.technology.serial_boards import SerialBoard

WORK_FOLDER, DEPLOY_FOLDER = "bitstream", "deploy"
SECTIONS = ("ImplementationReport", "TimingReport", "BuiltClock", "Bitstream", "Deployment")
SEEDS = range(1, 6)
_WORTH_ANOTHER_SEED = 0.8  # of the clock: seeds differ by less than what is missing then
_ADVISED_MARGIN = 1.05
_SOURCES_FILE = "sources.sha256"


def find_tools(project: Description) -> None:
    flow = FLOWS[serial_board(project, "a bitstream").chip.flow]
    RECENT_YOSYS.find()
    flow.router.find()
    flow.find_packer()


def bitstream_path(project: Description, board: SerialBoard) -> Path:
    return project.folder / DEPLOY_FOLDER / (project.name + FLOWS[board.chip.flow].suffix)


def is_current(project: Description, board: SerialBoard) -> bool:
    """Whether the deployed bitstream was built from the hardware that the project now holds."""
    recorded = project.folder / WORK_FOLDER / _SOURCES_FILE
    built = bitstream_path(project, board).is_file() and recorded.is_file()
    return built and recorded.read_bytes() == _hardware_digest(project)


def _hardware_digest(project: Description) -> bytes:
    paths = sorted(path for folder in ("rtl", TOP_FOLDER) for path in (project.folder / folder).iterdir())
    digests = (hashlib.sha256(path.read_bytes()).digest() for path in paths if path.is_file())
    return hashlib.sha256(b"".join(digests)).hexdigest().encode()


def build_bitstream(project: Description, echo: bool = False) -> tuple[str, dict[str, Any]]:
    """The tools' names, and the report's sections."""
    board, family = serial_board(project, "a bitstream"), stored_family(project)
    flow, work, bitstream = FLOWS[board.chip.flow], project.folder / WORK_FOLDER, bitstream_path(project, board)
    clock, sources = board.clock(project.estimate["ClockPeriod"]), top_sources(project)
    with changing(project.folder):
        bitstream.unlink(missing_ok=True)
        digest = _hardware_digest(project)

    progress.info("Synthesizing for the board.")
    script = [*mapping_script(family.synthesis, f"{project.name}_board"), f"write_json ../{WORK_FOLDER}/{NETLIST_FILE}"]
    mapped = run_yosys(project.folder, WORK_FOLDER, script, echo, RECENT_YOSYS, sources)

    # The WebAssembly builds take only relative paths.
    names = {"pins": f"../{TOP_FOLDER}/{PIN_FILES[board.chip.flow]}", "routed": flow.routed_file}
    names |= {"bitstream": f"bitstream{flow.suffix}", "device": board.chip.device}
    router = [*flow.router.find(), *board.chip.options, *(argument.format(**names) for argument in flow.routing)]
    multipliers = {cell: times * family.delays.dsp for cell, times in flow.untimed_multipliers.items()}
    routed = _route_in_time(lambda seed: route(router, work, clock.mhz, seed, multipliers, echo), board, clock.mhz)

    progress.info("Packing the bitstream.")
    packer = [*flow.find_packer(), *(argument.format(**names) for argument in flow.packing)]
    with changing(project.folder):
        (packed := work / names["bitstream"]).unlink(missing_ok=True)
        run = run_tool(packer, what="Packing", cwd=work, log_file=work / "pack.log", echo=echo)
        if not packed.is_file():
            raise run.failure("the packer left no bitstream")
        _check_room_in_flash(project, board, packed)
        deploy_driver(project, board)
        (work / _SOURCES_FILE).write_bytes(digest)
        packed.replace(bitstream)
    return f"{mapped.tool} and nextpnr", {
        "ImplementationReport": {
            **count_resources(mapped.cells, family),
            "LUT": routed.logic_cells,
            "Cells": routed.cells,
        },
        "TimingReport": {
            "WNS": round(clock.period - 1000 / routed.mhz, 3),
            "WHS": round(routed.hold_slack, 3),
            "MaxMHz": round(routed.mhz, 2),
            "LongestPath": routed.longest_path,
            "Seed": routed.seed,
        },
        "BuiltClock": {"MHz": clock.mhz, "ClockPeriod": clock.period},
        "Bitstream": str(bitstream),
        "Deployment": str(bitstream.parent),
    }


def _check_room_in_flash(project: Description, board: SerialBoard, packed: Path) -> None:
    size = packed.stat().st_size // (8 if packed.suffix == ".fs" else 1)  # Gowin's has a character for each bit
    if project.interface.loads and board.flash and size > board.flash.offset:
        raise ConfigError(
            f"the bitstream takes {size:#x} bytes of the flash, and would overwrite the weights at "
            f"{board.flash.offset:#x}. Raise the board's Flash.Offset in its DeviceFile."
        )


def deploy_driver(project: Description, board: SerialBoard) -> Path | None:
    """With the project's current weights. Returns their boot image, if the flash takes one."""
    deployed = project.folder / DEPLOY_FOLDER
    shutil.copytree(project.folder / DRIVER_FOLDER, deployed, dirs_exist_ok=True)
    return write_boot_image(project, board, deployed)


def _route_in_time(route_with: Callable[[int], Routed], board: SerialBoard, mhz: float) -> Routed:
    tries: list[Routed] = []
    for seed in SEEDS:
        tries.append(routed := route_with(seed))
        progress.info("  It reaches %.1f MHz, and needs %.1f.", routed.mhz, mhz)
        if routed.mhz >= mhz and routed.hold_slack >= 0:
            return routed
        if max(each.mhz for each in tries) < _WORTH_ANOTHER_SEED * mhz:
            break
    best = max(tries, key=lambda each: each.mhz)
    if best.mhz >= mhz:
        raise ToolError(
            f"the design misses a hold time by {-best.hold_slack:.2f} ns, so it gets no bitstream (seeds tried: "
            f"{len(tries)}). That path runs {best.shortest_path}. The clock may not have reached a global net: choose "
            "a ClockPeriod other than the oscillator's, which the PLL then makes."
        )
    slower = board.clock(_ADVISED_MARGIN * 1000 / best.mhz)
    raise ToolError(
        f"the design misses its clock of {mhz:.4g} MHz, so it gets no bitstream. It reaches {best.mhz:.1f} MHz at best "
        f"(seeds tried: {len(tries)}), and its critical path runs {best.longest_path}.",
        Remedy(f"The board can make {slower.mhz:.4g} MHz: convert with {{}}.", clock_period=round(slower.period, 3)),
    )
