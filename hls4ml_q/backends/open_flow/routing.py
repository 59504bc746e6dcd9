"""Running nextpnr, and reading its report."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hls4ml_q.errors import ToolError
from hls4ml_q.system.progress import progress
from hls4ml_q.system.tools import ToolRun, run_tool

NETLIST_FILE = "netlist.json"
_REPORT_FILE, _LOG_FILE = "nextpnr.json", "nextpnr.log"
_PHASES = {"Info: Running main analytical placer": "Placing", "Info: Routing..": "Routing"}
_UTILIZATION = re.compile(r"Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s+\d+%")
_LOGIC_CELLS = ("ICESTORM_LC", "TRELLIS_COMB", "LUT4")
_CROWDED = 0.85  # of the logic cells, above which placing may fail


@dataclass(frozen=True)
class Routed:
    seed: int
    mhz: float  # the highest at which it meets its timing
    path: str  # the longest
    cells: Mapping[str, Mapping[str, int]]  # by nextpnr's names: how many are `used` and `available`

    @property
    def logic_cells(self) -> int:
        return next(self.cells[name]["used"] for name in _LOGIC_CELLS if name in self.cells)


def route(command: Sequence[str], work: Path, mhz: float, seed: int, echo: bool) -> Routed:
    """Place and route the netlist in `work`. A missed clock is a result, and no error."""

    def follow(line: str) -> None:
        for start, phase in _PHASES.items():
            if line.startswith(start):
                progress.info("  %s, with seed %d.", phase, seed)

    (report_file := work / _REPORT_FILE).unlink(missing_ok=True)
    options = ["--json", NETLIST_FILE, "--freq", f"{mhz:.6f}", "--seed", str(seed), "--report", _REPORT_FILE]
    run = run_tool(
        [*command, *options, "--timing-allow-fail"],
        what="Place and route",
        cwd=work,
        log_file=work / _LOG_FILE,
        echo=echo,
        progress=follow,
        check=False,
    )
    if run.status or not report_file.is_file():
        raise _failure(run)
    report = json.loads(report_file.read_text("utf-8"))
    if not report["fmax"]:
        raise run.failure("nextpnr timed no clock, so the design may miss its own")
    cells = {name: amounts for name, amounts in report["utilization"].items() if amounts["used"]}
    reached = min(clock["achieved"] for clock in report["fmax"].values())
    return Routed(seed, reached, _longest_path(report["critical_paths"]), cells)


def _longest_path(paths: Sequence[Mapping[str, Any]]) -> str:
    """Between registers. Its ends are named by their nets, which keep more of the RTL's names than cells do."""
    clocked = [each["path"] for each in paths if "<async>" not in (each["from"], each["to"])]
    steps = max(clocked, key=lambda path: sum(step["delay"] for step in path))
    nets = [_readable(step["net"]) for step in steps if step["type"] == "routing"]
    return f"from {nets[0]} to {_readable(steps[-1]['to']['cell'])}, through {len(nets)} nets"


def _readable(name: str) -> str:
    """Without what Yosys appends to the nearest name in the RTL."""
    return re.split(r"_(?:SB_|TRELLIS_|LUT\d|CCU2C|PFUMX|L6MUX|DFF|ALU_|MULT\d|MUX2)|\$", name)[0] or name


def _failure(run: ToolRun) -> ToolError:
    amounts = {match[1]: (int(match[2]), int(match[3])) for match in map(_UTILIZATION.match, run.lines) if match}
    short = [
        f"{used:,} of {available:,} {name}"
        for name, (used, available) in amounts.items()
        if used > available * (_CROWDED if name in _LOGIC_CELLS else 1)
    ]
    if not short:
        return run.failure(f"nextpnr {run.ending}")
    return run.failure(
        f"with the board's top, the design takes {' and '.join(short)}, which is too much for the part. Lower "
        "TargetFPS, quantize to fewer bits, or choose a larger board"
    )
