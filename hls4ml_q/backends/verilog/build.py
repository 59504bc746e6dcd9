"""`build()` for the Verilog backend: the flags and report keys of the Vitis one, from open tools."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hls4ml_q.backends.base import BuildOptions, Design, Files
from hls4ml_q.backends.cpp.csim import run_csim
from hls4ml_q.backends.cpu.files import emulator_bench
from hls4ml_q.backends.vendor.board import bitfile_command, build_bitfile
from hls4ml_q.backends.vendor.build_record import read_record, sources_digest, write_record
from hls4ml_q.backends.vendor.findings import findings
from hls4ml_q.backends.vendor.results import parse_sections, with_estimate
from hls4ml_q.backends.vendor.scripts import changing, results_of, run_script, shared_scripts, vivado_command
from hls4ml_q.backends.verilog.cosim import cosimulate
from hls4ml_q.backends.verilog.packaging import export_ip, ip_folder
from hls4ml_q.backends.verilog.synthesis import synthesize
from hls4ml_q.backends.verilog.verilator import find_verilator
from hls4ml_q.backends.verilog.yosys import yosys_for
from hls4ml_q.description import Description
from hls4ml_q.errors import ConfigError, ProjectError, Remedy, ToolError
from hls4ml_q.system.progress import progress
from hls4ml_q.system.tools import find_compiler
from hls4ml_q.technology.devices import stored_family

log = logging.getLogger(__name__)

Report = dict[str, Any]

_VIVADO_SYNTHESIS = "vivado_synth.tcl"
_TIMING_KEYS = ("EstimatedClockPeriod", "BestLatency", "WorstLatency", "IntervalMin", "IntervalMax")


def flow_files(design: Design) -> Files:
    """The project's files that the steps with Vivado need, and the test bench of C simulation."""
    scripts = {**shared_scripts(design), **emulator_bench(design.name, design.graph)}
    return {**scripts, "project.tcl": f"{scripts['project.tcl']!s}set result(verilog) rtl\n"}


def _csim(project: Description, options: BuildOptions) -> tuple[str, Report]:
    return Path(find_compiler()[0]).name, {"CSimResults": run_csim(project, options.log_to_stdout)}


def _cosim(project: Description, options: BuildOptions) -> tuple[str, Report]:
    sections = cosimulate(project, options.waveform)
    return sections.pop("Tool"), sections


def _synth(project: Description, options: BuildOptions) -> tuple[str, Report]:
    progress.info("Started synthesis.")
    family = stored_family(project)
    amounts = synthesize(project.folder, results_of(project).top, family, options.log_to_stdout)
    capacity = project.estimate["Available"] or {}
    progress.info("Finished synthesis.")
    return amounts.pop("Tool"), {
        "CSynthesisReport": {
            "TargetClockPeriod": project.estimate["ClockPeriod"],
            **dict.fromkeys(_TIMING_KEYS),  # Yosys knows neither wires nor cycles
            **amounts,
            **{f"Available{kind}": amount for kind, amount in capacity.items()},
        }
    }


def _export(project: Description, options: BuildOptions) -> tuple[str, Report]:
    return "hls4ml_q", {"IP": str(export_ip(project))}


def _vsynth_command(project: Description) -> list[str]:
    return vivado_command(_VIVADO_SYNTHESIS, "Logic synthesis")


def _vsynth(project: Description, options: BuildOptions) -> tuple[str, Report]:
    results, steps = results_of(project), {"logic synthesis": ["vsynth", "vsynth_timing"]}
    run_script(_vsynth_command(project), results, steps, "build_vsynth.log", options.log_to_stdout)
    return "Vivado", parse_sections(results, _STEPS["vsynth"].sections)


def _bitfile(project: Description, options: BuildOptions) -> tuple[str, Report]:
    return "Vivado", build_bitfile(project, ip_folder(project), options.log_to_stdout)


@dataclass(frozen=True)
class Step:
    run: Callable[[Description, BuildOptions], tuple[str, Report]]  # gives the tool's name, and the sections
    sections: tuple[str, ...]
    find_tool: Callable[[Description], object] = lambda project: None


_STEPS = {
    "csim": Step(_csim, ("CSimResults",), lambda project: find_compiler()),
    "cosim": Step(_cosim, ("CosimReport", "CosimResults"), lambda project: find_verilator()),
    "synth": Step(_synth, ("CSynthesisReport",), lambda project: yosys_for(stored_family(project)).find()),
    "export": Step(_export, ("IP",)),
    "vsynth": Step(_vsynth, ("VivadoSynthReport", "VivadoSynthTiming"), _vsynth_command),
    "bitfile": Step(_bitfile, ("ImplementationReport", "TimingReport", "BuiltClock", "Deployment"), bitfile_command),
}


def build(project: Description, options: BuildOptions, bitfile: Step | None = None) -> Report:
    """Run the steps on the written project. The report keeps earlier builds' results for the same sources.

    `bitfile` takes the place of Vivado's step, which builds from the exported IP.
    """
    options = replace(options, export=options.export or (options.bitfile and not bitfile))
    steps = _STEPS | {"bitfile": bitfile} if bitfile else _STEPS
    chosen = {name: step for name, step in steps.items() if getattr(options, name)}
    with changing(project.folder):
        report, sources = {} if options.reset else _current_report(project.folder), sources_digest(project.folder)

    # Whatever would stop a later step is found before the first.
    for step in chosen.values():
        step.find_tool(project)
    for need in ("csim", "cosim") if options.validation else ():
        if need not in chosen and need not in report.get("Tool", {}):
            remedy = Remedy("Add {}.", **{need: True})
            raise ConfigError(f"validation needs a result of {need} for these sources.", remedy)

    def save() -> None:
        with changing(project.folder):
            write_record(project.folder, report, sources)

    # A step that fails leaves no earlier result of its own, and loses none of those before it.
    for name, step in chosen.items():
        for section in step.sections:
            report.pop(section, None)
        report.get("Tool", {}).pop(name, None)
    save()
    for name, step in chosen.items():
        tool, sections = step.run(project, options)
        report = {"Tool": {}, **report, **sections}
        report["Tool"][name] = tool
        save()
    if options.validation:
        _validate(report["CSimResults"], report["CosimResults"])
    report = with_estimate(report, project.folder)
    for finding in findings(report):
        log.warning("%s", finding)
    return report


def _current_report(folder: Path) -> Report:
    try:
        report = read_record(folder)
    except ProjectError:  # a new build replaces what cannot be read
        return {}
    return {} if "Outdated" in report else report


def _validate(cpp: list[list[str]], rtl: list[list[str]]) -> None:
    if cpp != rtl:
        frame = next((number for number, (a, b) in enumerate(zip(cpp, rtl)) if a != b), min(len(cpp), len(rtl)))
        raise ToolError(f"Validation failed: C simulation and co-simulation first differ in frame {frame}.")
