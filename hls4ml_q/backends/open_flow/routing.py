"""Running nextpnr, and reading its report."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hls4ml_q.backends.open_flow.timing import RegisterPath, analyze
from hls4ml_q.errors import ToolError
from hls4ml_q.system.progress import progress
from hls4ml_q.system.tools import ToolRun, run_tool

NETLIST_FILE = "netlist.json"
_REPORT_FILE, _DELAYS_FILE, _LOG_FILE = "nextpnr.json", "delays.sdf", "nextpnr.log"
_PHASES = {"Info: Running main analytical placer": "Placing", "Info: Routing..": "Routing"}
_UTILIZATION = re.compile(r"Info:\s+(\w+):\s+(\d+)/\s*(\d+)\s+\d+%")
_LOGIC_CELLS = ("ICESTORM_LC", "TRELLIS_COMB", "LUT4")
_CROWDED = 0.85  # of the logic cells, above which placing may fail


@dataclass(frozen=True)
class Routed:
    seed: int
    mhz: float  # the highest at which it meets its timing
    longest_path: str
    hold_slack: float
    shortest_path: str
    cells: Mapping[str, Mapping[str, int]]  # by nextpnr's names: how many are `used` and `available`

    @property
    def logic_cells(self) -> int:
        return next(self.cells[name]["used"] for name in _LOGIC_CELLS if name in self.cells)


def route(
    command: Sequence[str], work: Path, mhz: float, seed: int, multipliers: Mapping[str, float], echo: bool
) -> Routed:
    """Place and route the netlist in `work`. A missed clock is a result, and no error.

    `multipliers` are the picoseconds of the cells that nextpnr does not time.
    """

    def follow(line: str) -> None:
        for start, phase in _PHASES.items():
            if line.startswith(start):
                progress.info("  %s, with seed %d.", phase, seed)

    (report_file := work / _REPORT_FILE).unlink(missing_ok=True)
    options = ["--json", NETLIST_FILE, "--freq", f"{mhz:.6f}", "--seed", str(seed), "--report", _REPORT_FILE]
    run = run_tool(
        [*command, *options, "--sdf", _DELAYS_FILE, "--timing-allow-fail"],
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
    with (work / _DELAYS_FILE).open(encoding="utf-8") as delays:
        timing = analyze(delays, multipliers)
    return Routed(
        seed=seed,
        mhz=min(1000 / timing.longest.nanoseconds, *(clock["achieved"] for clock in report["fmax"].values())),
        longest_path=_ends(timing.longest),
        hold_slack=timing.shortest.nanoseconds,
        shortest_path=_ends(timing.shortest),
        cells={name: amounts for name, amounts in report["utilization"].items() if amounts["used"]},
    )


def _ends(path: RegisterPath) -> str:
    return f"from {_readable(path.cells[0])} to {_readable(path.cells[-1])}, through {len(path.cells)} cells"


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
        f"with the board's own logic, the design takes {' and '.join(short)}, which is too much for the part. Lower "
        "TargetFPS, quantize to fewer bits, or choose a larger board"
    )
