"""python vitis_reports.py PROJECT csynth|cosim ...: the Vitis stand-in's reports, from the project's sources.

STAND_IN_II       "PROCESS CYCLES": that process, or the pipelined top, misses its II and takes so many cycles
STAND_IN_LATENCY  cycles that each pipeline takes beyond what it is asked for
"""

import os
import re
import sys
from pathlib import Path

from firmware_text import Firmware

DEPTH = 2  # of a pipeline whose latency no pragma sets


def missed_intervals():
    words = os.environ.get("STAND_IN_II", "").split()
    return {words[0]: int(words[1])} if words else {}


def timing(firmware, name, function):
    """The latency and the interval of one call. That is an iteration if the function itself is pipelined."""
    extra, missed = int(os.environ.get("STAND_IN_LATENCY") or 0), missed_intervals().get(name, 1)
    if function and not re.search(r"for \(.*\n#pragma HLS pipeline", function.body):
        latency = (function.pragma("latency") or {}).get("max", DEPTH)
        return int(latency) + extra, max(int(function.pragma("pipeline")["II"]), missed)
    trips = next(layer["Cycles"] for layer in firmware.estimate["Layers"] if layer["Name"] == name)
    cycles = trips * missed + DEPTH + extra
    return cycles, cycles + 1


def processes_of(firmware):
    top = firmware.functions[firmware.top]
    return firmware.processes() if top.is_dataflow else {firmware.top: top}


def performance(latency, interval, is_missed=False):
    issue = "II Violation" if is_missed else "-"
    return f"""<PerformanceEstimates>
      <SummaryOfTimingAnalysis><EstimatedClockPeriod>3.5</EstimatedClockPeriod></SummaryOfTimingAnalysis>
      <SummaryOfOverallLatency>
        <Best-caseLatency>{latency}</Best-caseLatency><Worst-caseLatency>{latency}</Worst-caseLatency>
        <Interval-min>{interval}</Interval-min><Interval-max>{interval}</Interval-max>
      </SummaryOfOverallLatency>
      <SummaryOfViolations><IssueType>{issue}</IssueType><ViolationType>-</ViolationType></SummaryOfViolations>
    </PerformanceEstimates>"""


def csynth(firmware, folder, period):
    """The resources are a multiple of the estimate's, as Vitis's own count of LUTs is high."""
    timings = {name: timing(firmware, name, function) for name, function in processes_of(firmware).items()}
    latencies, intervals = zip(*timings.values())
    estimate = firmware.estimate

    def amounts(values, factor):
        return "".join(f"<{kind}>{factor * values[kind]}</{kind}>" for kind in ("BRAM_18K", "DSP", "FF", "LUT", "URAM"))

    top = f"""<UserAssignments><TopModelName>{firmware.top}</TopModelName>
      <TargetClockPeriod>{period}</TargetClockPeriod><ClockUncertainty>1.35</ClockUncertainty></UserAssignments>
    {performance(sum(latencies), max(intervals), firmware.top in missed_intervals())}
    <AreaEstimates><Resources>{amounts(estimate, 2)}</Resources>
      <AvailableResources>{amounts(estimate["Available"], 1)}</AvailableResources></AreaEstimates>"""
    modules = "".join(
        f"<Module><Name>{name}</Name>{performance(*cycles, name in missed_intervals())}</Module>"
        for name, cycles in timings.items()
    )
    Path(folder, f"{firmware.top}_csynth.xml").write_text(f"<profile>{top}</profile>")
    Path(folder, "csynth.xml").write_text(f"<profile>{top}<ModuleInformation>{modules}</ModuleInformation></profile>")


def cosim(firmware, work, results):
    """Runs the test bench's frames on the scheduler, with no loader IP. Prints the report's row."""
    from synthesis_form import HangError, SynthesisForm  # its imports would slow every C synthesis

    extra, processes = int(os.environ.get("STAND_IN_LATENCY") or 0), processes_of(firmware)
    latencies = dict.fromkeys(processes, DEPTH + extra)
    if firmware.top in processes:
        latencies[firmware.top] = timing(firmware, firmware.top, processes[firmware.top])[0] + 1
    try:
        run = SynthesisForm(firmware.folder, work).run("tb_data/input_codes.dat", latencies, missed_intervals(), gate=0)
    except HangError:
        print("|  Verilog|  Fail|" + " NA|" * 7)
        return
    rows = [" ".join(map(str, frame)) for frame in run.codes]
    Path(results).write_text("".join(f"{row}\n" for row in rows))
    status = "Pass" if rows == Path("tb_data/expected_codes.dat").read_text().splitlines() else "Fail"
    intervals = [min(run.intervals), sum(run.intervals) // len(run.intervals), max(run.intervals)]
    figures = [run.latency] * 3 + intervals + [run.ends[-1]]
    print(f"|  Verilog|  {status}|" + "".join(f" {figure}|" for figure in figures))


if __name__ == "__main__":
    {"csynth": csynth, "cosim": cosim}[sys.argv[2]](Firmware(sys.argv[1]), *sys.argv[3:])
