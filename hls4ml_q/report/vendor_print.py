"""Build results as text, with the estimate beside them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tabulate import tabulate

from hls4ml_q.backends.vendor.findings import findings
from hls4ml_q.backends.vendor.report_text import read_text
from hls4ml_q.backends.vendor.results import find_results, parse_vivado_report
from hls4ml_q.technology.resources import AMD_KINDS, kinds_in

_LATENCY, _INTERVAL, _PERIOD, _SLACK = "Latency (cycles)", "Interval (cycles)", "Clock period (ns)", "Setup slack (ns)"
_ITERATION_LATENCY, _ITERATION_INTERVAL = "Latency of one iteration", "Interval of one iteration"
_TEXT_REPORTS = (
    *("hierarchy_text", "synthesis_text", "cosim"),
    *("vsynth", "vsynth_timing", "board_utilization", "board_timing"),
)


def _span(section: Mapping[str, Any], least: str, most: str) -> str:
    ends = [str(section[key]) for key in (least, most) if section.get(key) is not None]
    return " to ".join(dict.fromkeys(ends))


def figure_names(estimate: Mapping[str, Any]) -> list[str]:
    return [_LATENCY, _INTERVAL, _ITERATION_LATENCY, _ITERATION_INTERVAL, _PERIOD, _SLACK, *kinds_in(estimate)]


def figure_columns(report: Mapping[str, Any]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    if estimate := report.get("Estimate"):
        cycles = {_LATENCY: estimate.get("LatencyCycles"), _INTERVAL: estimate.get("IntervalCycles")}
        yield "Estimate", {**estimate, **cycles}
    if synthesis := report.get("CSynthesisReport"):
        of_iteration = synthesis.get("CyclesPer") == "iteration"
        latency, interval = (_ITERATION_LATENCY, _ITERATION_INTERVAL) if of_iteration else (_LATENCY, _INTERVAL)
        timing = {
            latency: _span(synthesis, "BestLatency", "WorstLatency"),
            interval: _span(synthesis, "IntervalMin", "IntervalMax"),
            _PERIOD: synthesis.get("EstimatedClockPeriod"),
        }
        yield "Synthesis" if "Tool" in report else "C synthesis", {**synthesis, **timing}
    if cosim := report.get("CosimReport"):
        latency, interval = _span(cosim, "LatencyMin", "LatencyMax"), _span(cosim, "IntervalMin", "IntervalMax")
        yield "Co-simulation", {_LATENCY: latency, _INTERVAL: interval}
    if logic := report.get("VivadoSynthReport"):
        slack = report.get("VivadoSynthTiming", {}).get("WNS")
        yield "Logic synthesis", {"DSP": logic.get("DSP48E"), _SLACK: slack, **logic}
    if (placed := report.get("ImplementationReport")) and "Cells" in placed:  # nextpnr's
        yield "Routed, with bridge", {**placed, _SLACK: report["TimingReport"]["WNS"]}
    elif placed:
        block_ram = 2 * placed["RAMB36s"] + placed["RAMB18s"]
        amounts = (placed["TotLUTs"], placed["FFs"], block_ram, placed["DSPs"], placed["URAMs"])
        slack = report.get("TimingReport", {}).get("WNS")
        yield "Routed, with DMA", {**dict(zip(AMD_KINDS, amounts)), _SLACK: slack}
    if synthesis:
        limits = {kind: synthesis.get(f"Available{kind}") for kind in kinds_in(estimate or {})}
        yield "Available", {**limits, _PERIOD: synthesis.get("TargetClockPeriod")}


def format_report(report: Mapping[str, Any] | None) -> str:
    if not report:
        return "There is no report yet. Build the project first."
    lines = []
    if tool := report.get("Tool"):
        lines.append(f"Tool: {', '.join(f'{k}: {v}' for k, v in tool.items()) if isinstance(tool, dict) else tool}")
    if "CSimResults" in report:
        lines.append(f"C simulation: results for {len(report['CSimResults'])} frames")
    if cosim := report.get("CosimReport"):
        lines.append(f"Co-simulation ({cosim.get('RTL', 'Verilog')}): {cosim.get('Status')}")
    lines += [f"{key}: {report[key]}" for key in ("IP", "Bitstream", "Deployment") if key in report]
    if "FPS" in (clock := report.get("BuiltClock", {})):
        lines.append(
            f"Built clock: {clock['MHz']:.4g} MHz, at which the estimate is {clock['FPS']:,.0f} frames a second"
        )
    columns = dict(figure_columns(report))
    names = figure_names(report.get("Estimate") or {})
    rows = [[name, *(column.get(name) for column in columns.values())] for name in names]
    if rows := [row for row in rows if any(cell not in (None, "") for cell in row[1:])]:
        alignment = ["left", *["right"] * len(columns)]
        lines += ["", tabulate(rows, ["", *columns], disable_numparse=True, colalign=alignment)]
    if "Estimate" in columns:
        lines.append("The estimate is hls4ml_q's own, and comes from no tool.")
    if found := findings(report):
        lines += ["", *found]
    return "\n".join(lines).strip("\n")


def print_vivado_report(report_dict: Mapping[str, Any] | None) -> None:
    """Print what `build` or `parse_vivado_report` returned."""
    print(format_report(report_dict))


def read_vivado_report(hls_dir: str | Path, full_report: bool = False) -> None:
    """Print a project's results, and with `full_report` the tools' own reports too."""
    print_vivado_report(parse_vivado_report(hls_dir))
    if full_report:
        results = find_results(Path(hls_dir))
        for path in (results[name] for name in _TEXT_REPORTS):
            if path.is_file():
                print(f"\n{path}:\n{read_text(path)}")
