"""Resources of a project's RTL, from Yosys's mapping to the cells of the part's family."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hls4ml_q.backends.verilog.yosys import run_yosys, yosys_for
from hls4ml_q.technology.family import Family, Synthesis

SYNTHESIS_FOLDER = "synth"
_SHARE_INVERTERS = "opt_merge -share_all t:INV"  # Yosys gives each register its own inverter of the reset
_FLATTEN = ("setattr -mod -unset keep_hierarchy", "flatten")  # what was mapped apart
# What -dsp does, but for moving registers and adders into the DSP. That pass leaves the upper bits of a sign-extended
# product undriven (Yosys 0.69), which gives wrong results and no warning.
_ICE40_MULTIPLIERS = (
    "opt -nodffe -nosdff; opt; wreduce; peepopt; opt_clean; memory_dff; wreduce t:$mul",
    "techmap -map +/mul2dsp.v -map +/ice40/dsp_map.v -D DSP_A_MAXWIDTH=16 -D DSP_B_MAXWIDTH=16 -D DSP_A_MINWIDTH=2 "
    "-D DSP_B_MINWIDTH=2 -D DSP_Y_MINWIDTH=11 -D DSP_NAME=$__MUL16X16",
    "chtype -set $mul t:$__soft_mul",
)
_PATH_FILE, _TIMING_FILE = "longest_path.txt", "timing.txt"


def count_resources(cells: Mapping[str, int], family: Family) -> dict[str, int]:
    """LUTs include those that serve as inverters, memories and shift registers."""
    return {kind: family.synthesis.count(cells, kind) for kind in family.kinds}


def mapping_script(synthesis: Synthesis, top: str) -> list[str]:
    command = f"{synthesis.command} -top {top}"
    words = command.split()
    if words[0] == "synth_ice40" and "-dsp" in words:
        plain = " ".join(word for word in words if word != "-dsp")
        return [f"{plain} -run :coarse", *_ICE40_MULTIPLIERS, f"{plain} -run coarse:", *_FLATTEN]
    if not synthesis.lut_costs:
        return [command, *_FLATTEN]
    map_luts = ["opt_expr -mux_undef -noclkinv", f"abc -luts {synthesis.lut_costs}"]
    return [f"{command} -run :map_luts", *map_luts, f"{command} -run map_luts:", *_FLATTEN, _SHARE_INVERTERS]


def synthesize(folder: Path, top: str, family: Family, echo: bool = False) -> dict[str, Any]:
    """Synthesize the module `top` of the project in `folder`, whose sources `rtl/files.txt` lists.

    Gives the amount of each of the family's resources, the `Tool`, and the `Cells` behind them.
    `LogicDepth` counts the LUTs, wide multiplexers and carry cells on the longest path between registers or memories.
    Where Yosys knows the cells' delays, `CellDelay` is the longest path's in ns, without wires.
    """
    logic = " ".join(f"t:{pattern}" for pattern in family.synthesis.logic_cells)
    measure_depth = f"tee -q -o ../{SYNTHESIS_FOLDER}/{_PATH_FILE} ltp w:* {logic}"
    script = [*mapping_script(family.synthesis, top), measure_depth]
    if library := family.synthesis.cell_delays:
        script += [
            f"read_verilog -lib -specify -overwrite {library}",
            f"tee -q -o ../{SYNTHESIS_FOLDER}/{_TIMING_FILE} sta",
        ]
    mapped = run_yosys(Path(folder), SYNTHESIS_FOLDER, script, echo, yosys_for(family))
    timing: dict[str, float] = {"LogicDepth": _figure(Path(folder), _PATH_FILE, r"length=(\d+)")}
    if library:
        timing["CellDelay"] = _figure(Path(folder), _TIMING_FILE, r"Latest arrival time in '\w+' is (\d+)") / 1000
    return {**count_resources(mapped.cells, family), **timing, "Tool": mapped.tool, "Cells": mapped.cells}


def _figure(folder: Path, report: str, pattern: str) -> int:
    found = re.search(pattern, (folder / SYNTHESIS_FOLDER / report).read_text("utf-8", "replace"))
    return int(found[1]) if found else 0
