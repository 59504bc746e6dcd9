"""An estimate as a table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tabulate import SEPARATING_LINE, tabulate

from hls4ml_q.schedule.findings import number_text
from hls4ml_q.technology.resources import kinds_in


def shown_kinds(estimate: Mapping[str, Any]) -> list[str]:
    """The resources that get a column. Large RAM, the fifth, has one only if the design takes any."""
    kinds = kinds_in(estimate)
    return [*kinds[:4], *(kind for kind in kinds[4:] if estimate.get(kind))]


def estimate_table(estimate: Mapping[str, Any]) -> str:
    """An `estimate()` as text: a row for each layer, the totals against the device, and the rate."""
    columns = ("PE", "SIMD", "Cycles", "Multipliers")
    kinds = shown_kinds(estimate)
    rows: list[Any] = [
        [
            layer["Name"] + (" *" if layer["Name"] == estimate["Bottleneck"] else ""),
            layer["Kind"],
            *(f"{layer[key]:,}" for key in columns),
            " ".join(map(str, layer["FifoDepths"])),
            *(f"{layer[kind]:,}" for kind in kinds),
        ]
        for layer in estimate["Layers"]
    ]
    totals = [f"{estimate['IntervalCycles']:,}", f"{estimate['Multipliers']:,}", ""]
    rows += [SEPARATING_LINE, ["Total", "", "", "", *totals, *(f"{estimate[kind]:,}" for kind in kinds)]]
    if any((reserved := estimate.get("Reserved", {})).values()):
        rows.append(["Kept for the board", *[""] * 6, *(f"{reserved[kind]:,}" for kind in kinds)])
    if available := estimate["Available"]:
        rows.append(["Available", *[""] * 6, *(f"{available[kind]:,}" for kind in kinds)])
        rows.append(["Used", *[""] * 6, *(f"{estimate[kind] / max(available[kind], 1):.1%}" for kind in kinds)])
    headers = ["Layer", "Kind", *columns, "FIFOs", *kinds]
    verdict = {
        True: "It fits {}.",
        False: "It does not fit {}.",
        None: "Whether it fits {} is unknown. A DeviceFile can give the part's capacity.",
    }[estimate["Fits"]]
    period, latency = estimate["ClockPeriod"], estimate["LatencyCycles"]
    path = estimate.get("LongestPath")
    clock = [f"Clock:   the longest path needs {path['Period']:.3g} ns ({path['Through']})."] if path else []
    return "\n".join(
        [
            tabulate(rows, headers, disable_numparse=True, colalign=["left"] * 2 + ["right"] * (len(headers) - 2)),
            "",
            f"Rate:    {number_text(estimate['FPS'])} frames a second at {period:.4g} ns; * marks the bottleneck.",
            f"Latency: {latency:,} cycles, or {number_text(latency * period / 1000)} us.",
            *clock,
            f"{verdict.format(estimate['Part'])} These figures are estimates: no tool was run.",
            *estimate.get("Notes", ()),
        ]
    )
