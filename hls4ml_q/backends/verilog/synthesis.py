"""Resources of a project's RTL, from Yosys's mapping to AMD primitives."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hls4ml_q.backends.verilog.yosys import run_yosys
from hls4ml_q.schedule.devices import Device

SYNTHESIS_FOLDER = "synth"
_SHARE_INVERTERS = "opt_merge -share_all t:INV"  # Yosys gives each register its own inverter of the reset
# Later versions of synth_xilinx map LUTs with abc9, which takes over half as many again. Mapping first leaves it none.
_MAP_LUTS = ("opt_expr -mux_undef -noclkinv", "abc -luts 2:2,3,6:5,10,20")
_FLATTEN = ("setattr -mod -unset keep_hierarchy", "flatten")  # what was mapped apart

_LOGIC = "w:* t:LUT* t:INV t:MUXF* t:CARRY*"
_PATH_FILE = "longest_path.txt"
# A pattern of primitives, the resource that each takes, and how much. Carry chains and wide multiplexers are free.
_PRIMITIVES = (
    (r"LUT[1-6](_2)?|INV", "LUT", 1),
    (r"SRLC?(16|32)E?|RAM(32|64)X1S", "LUT", 1),
    (r"RAM(32|64)X1D|RAM128X1S", "LUT", 2),
    (r"RAM(32|64)M|RAM128X1D|RAM256X1S", "LUT", 4),
    (r"RAM32M16|RAM64M8|RAM256X1D|RAM512X1S|RAM32X16DR8|RAM64X8SW", "LUT", 8),
    (r"FD[RSCP]E(_1)?|LD[CP]E", "FF", 1),
    (r"RAMB18E[12]", "BRAM_18K", 1),
    (r"RAMB36E[12]", "BRAM_18K", 2),
    (r"DSP48E[12]", "DSP", 1),
    (r"URAM288", "URAM", 1),
)


def count_resources(cells: Mapping[str, int]) -> dict[str, int]:
    """LUTs include those that serve as inverters, memories and shift registers."""
    totals = {resource: 0 for _, resource, _ in _PRIMITIVES}
    for pattern, resource, each in _PRIMITIVES:
        totals[resource] += each * sum(count for cell, count in cells.items() if re.fullmatch(pattern, cell))
    return totals


def synthesize(folder: Path, top: str, device: Device, echo: bool = False) -> dict[str, Any]:
    """Synthesize the module `top` of the project in `folder`, whose sources `rtl/files.txt` lists.

    Gives the numbers `LUT`, `FF`, `BRAM_18K`, `DSP` and `URAM`, the `Tool`, and the `Cells` behind them.
    `LogicDepth` counts the LUTs, wide multiplexers and carry cells on the longest path between registers or memories.
    """
    command = f"synth_xilinx -family {device.family} -top {top} -flatten -noiopad -noclkbuf"  # as IP: with no pins
    script = [f"{command} -run :map_luts", *_MAP_LUTS, f"{command} -run map_luts:", *_FLATTEN, _SHARE_INVERTERS]
    script.append(f"tee -q -o ../{SYNTHESIS_FOLDER}/{_PATH_FILE} ltp {_LOGIC}")
    mapped = run_yosys(Path(folder), SYNTHESIS_FOLDER, script, echo)
    path = re.search(r"length=(-?\d+)", (Path(folder) / SYNTHESIS_FOLDER / _PATH_FILE).read_text("utf-8", "replace"))
    depth = max(int(path[1]), 0) if path else 0
    return {**count_resources(mapped.cells), "LogicDepth": depth, "Tool": mapped.tool, "Cells": mapped.cells}
