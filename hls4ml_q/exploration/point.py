"""One point of a sweep, as its worker runs it."""

from __future__ import annotations

import contextlib
import logging
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from hls4ml_q.api.conversion import converted
from hls4ml_q.errors import Error
from hls4ml_q.exploration.figures import Point
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.schedule.board_limits import rate_at
from hls4ml_q.technology.resources import Resources, kinds_in

_KINDS_OF_AREA = 4  # UltraRAM's share adds to that of block RAM
_ESTIMATED = ("FPS", "IntervalCycles", "LatencyCycles", "Multipliers", "Bottleneck")
_FIELDS = (*_ESTIMATED, "Area", "Fits", "MeetsTiming", "Source", "Folder", "Report", "Error")


def converter_modules() -> set[str]:
    return {converter.convert.__module__ for converter in CONVERTERS.values()} - {"__main__"}


def import_converters(modules: set[str]) -> None:
    for module in modules:
        with contextlib.suppress(ImportError):  # if the model needs its op, conversion says so
            import_module(module)


@dataclass(frozen=True)
class Job:
    place: dict[str, Any]  # its Device, ClockPeriod and TargetFPS
    config: dict[str, Any]
    build: dict[str, bool] | None
    kinds: Sequence[str]  # the names of its device's resources
    modules: set[str] = field(default_factory=converter_modules)  # which register the user's own ops


def run_job(job: Job) -> Point:
    with captured_warnings() as warnings:
        try:
            point = _evaluated(job)
        except Exception as problem:
            point = failure(job, problem)
    return point | {"Warnings": warnings}


def failure(job: Job, problem: Exception) -> Point:
    text = str(problem) if isinstance(problem, Error) else f"{type(problem).__name__}: {problem}"
    return _blank(job) | {"Error": text}


def _blank(job: Job) -> Point:
    folder = None if job.build is None else job.config["OutputDir"]
    kinds = list(job.kinds)
    return {**job.place, **dict.fromkeys([*_FIELDS, *kinds]), "Resources": kinds, "Folder": folder, "Warnings": []}


def _evaluated(job: Job) -> Point:
    import_converters(job.modules)
    model = converted(job.config, is_final=False)
    estimate = model.estimate()
    kinds = job.kinds
    point: Point = _blank(job) | {key: estimate[key] for key in (*_ESTIMATED, *kinds)} | {"Source": "estimate"}
    if job.build is not None:
        report = model.build(**job.build)
        point |= measured(report, estimate["ClockPeriod"])
        point["Report"] = {section: content for section, content in report.items() if section != "Estimate"}
    if available := estimate["Available"]:
        used, capacity = Resources.named(point, kinds), Resources.named(available, kinds)
        room = capacity.less(Resources.named(estimate["Reserved"], kinds))
        point |= {"Area": used.share(capacity) / _KINDS_OF_AREA, "Fits": not used.beyond(room, kinds)}
    return point


def measured(report: dict[str, Any], clock_period: float) -> dict[str, Any]:
    """The figures that a build's tools gave, which replace the estimated ones."""
    return _measured_resources(report) | _measured_speed(report, clock_period) | _measured_timing(report, clock_period)


def _measured_resources(report: dict[str, Any]) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    kinds = kinds_in(report.get("Estimate", {}))
    synthesizer = report.get("Tool", {}).get("synth", "Vitis HLS")
    for section, tool in (("CSynthesisReport", synthesizer), ("VivadoSynthReport", "Vivado")):
        if counts := report.get(section):
            amounts = {kind.replace("DSP48E", "DSP"): amount for kind, amount in counts.items()}
            figures |= {kind: int(amounts.get(kind, 0)) for kind in kinds} | {"Source": tool}
    return figures


def _measured_speed(report: dict[str, Any], clock_period: float) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for section, latency in (("CSynthesisReport", "WorstLatency"), ("CosimReport", "LatencyMax")):
        if report.get(section, {}).get("CyclesPer") == "iteration":
            continue
        for key, name in (("IntervalCycles", "IntervalMax"), ("LatencyCycles", latency)):
            if (cycles := str(report.get(section, {}).get(name))).isdigit():
                figures[key] = max(int(cycles), 1)
    built = report.get("BuiltClock", {})
    if "IntervalCycles" in figures:
        estimate = report.get("Estimate", {})
        figures["FPS"] = rate_at(estimate, built.get("ClockPeriod", clock_period), figures["IntervalCycles"])
    elif "FPS" in built:
        figures["FPS"] = built["FPS"]
    return figures


def _measured_timing(report: dict[str, Any], clock_period: float) -> dict[str, bool]:
    """The last tool that ran decides."""
    figures = {}
    if period := report.get("CSynthesisReport", {}).get("EstimatedClockPeriod"):
        figures["MeetsTiming"] = float(period) <= clock_period
    for section in ("VivadoSynthTiming", "TimingReport"):
        if "WNS" in report.get(section, {}):
            figures["MeetsTiming"] = report[section]["WNS"] >= 0
    return figures


@contextlib.contextmanager
def captured_warnings() -> Iterator[list[str]]:
    """Those of this thread alone, as an executor may run several points in one process."""
    thread, messages = threading.get_ident(), []

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                messages.append(record.getMessage())

    logger, handler = logging.getLogger("hls4ml_q"), Handler(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield messages
    finally:
        logger.removeHandler(handler)
