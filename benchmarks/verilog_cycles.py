"""Every model of a folder as io_stream RTL in Verilator: its bits, its lint, and its timing beside `estimate()`.

    python benchmarks/verilog_cycles.py FOLDER [NAME ...] [--default-rate]

Each NAME.onnx under FOLDER has a NAME.npz with its inputs as x0, x1, ... Consecutive frames must give `predict`'s bits,
both while the two ports stall at random and while they do not, and `verilator --lint-only -Wall` must print nothing.
The exit status is 1 if a model fails, or if its interval is off by more than 2% or its latency by more than 10%.

A model whose default design is large gets a TargetFPS, shown in its row, that keeps Verilator's compile short.
"""

from __future__ import annotations

import argparse
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate

import hls4ml_q
from hls4ml_q.backends.verilog.cosim import run_frames, settling_frames
from hls4ml_q.backends.verilog.verilator import compile_bench

CLOCK_PERIOD = 10
TARGET_FPS = {"TFC_1W1A": 1_562_500}  # 64 cycles a frame
MAX_MULTIPLIERS = 2000
MIN_FRAMES = 3
MAX_CYCLES = 300_000  # of a run, unless MIN_FRAMES take more
TOLERANCES = {"Interval": 0.02, "Latency": 0.1}


def convert(path: Path, folder: str, default_rate: bool) -> tuple[hls4ml_q.ModelGraph, int | None]:
    def at(fps: int | None) -> hls4ml_q.ModelGraph:
        keywords = {"backend": "Verilog", "io_type": "io_stream", "clock_period": CLOCK_PERIOD, "output_dir": folder}
        return hls4ml_q.convert_from_onnx_model(path, hls_config={"Model": {"TargetFPS": fps}}, **keywords)

    fps = None if default_rate else TARGET_FPS.get(path.stem)
    estimate = (model := at(fps)).estimate()
    if default_rate or estimate["Multipliers"] <= MAX_MULTIPLIERS:
        return model, fps
    fps = int(float(f"{estimate['FPS'] * MAX_MULTIPLIERS / estimate['Multipliers']:.1g}"))
    return at(fps), fps


def lint_warnings(project: Path) -> str:
    command = ["verilator", "--lint-only", "-Wall", "-f", "files.txt"]
    return subprocess.run(command, cwd=project / "rtl", capture_output=True, text=True).stderr


def tool_seconds() -> float:
    return os.times().children_user + os.times().children_system


def check(path: Path, folder: str, default_rate: bool = False) -> dict[str, object]:
    """A row of the table."""
    model, fps = convert(path, folder, default_rate)
    design, estimate = model._design, model.estimate()
    interface = design.schedule.interface
    with np.load(path.with_suffix(".npz")) as data:
        x = [data[key].astype(np.float64) for key in sorted(data) if key[0] == "x"]
    predicted = model.predict(x)
    expected = predicted if isinstance(predicted, list) else [predicted]
    faults = set()

    def run(frames: int, stall_seed: int = 0):
        order = np.arange(frames) % len(x[0])
        codes = [port.encode(values[order]) for port, values in zip(interface.inputs, x)]
        result = run_frames(model._project.description, codes, stall_seed=stall_seed)
        for port, got, wanted in zip(interface.outputs, result.outputs, expected, strict=True):
            if not np.array_equal(port.decode(got), wanted[order]):
                faults.add("bits with stalls" if stall_seed else "bits")
        return result

    start = tool_seconds()
    compile_bench(model._project.description, trace=False)
    seconds = tool_seconds() - start
    frames = min(settling_frames(model._project.description), MAX_CYCLES // estimate["IntervalCycles"])
    free = run(max(frames, MIN_FRAMES))
    run(max(frames // 2, MIN_FRAMES), stall_seed=1)
    measured = {"Interval": free.intervals.mean(), "Latency": free.latencies[0]}
    if warnings := lint_warnings(design.folder):
        print(warnings, file=sys.stderr)
        faults.add("lint")

    row: dict[str, object] = {"Model": path.stem, "TargetFPS": fps, "Multipliers": estimate["Multipliers"]}
    for name, cycles in measured.items():
        estimated = estimate[f"{name}Cycles"]
        row |= {name: round(float(cycles), 1), f"{name}\nestimate": estimated}
        if abs(cycles / estimated - 1) > TOLERANCES[name]:
            faults.add(name.lower())
    return row | {"CPU seconds\nto compile": round(seconds), "Faults": ", ".join(sorted(faults))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only these models")
    parser.add_argument("--default-rate", action="store_true", help="give no model a TargetFPS")
    arguments = parser.parse_args()
    paths = {path.stem: path for path in sorted(arguments.folder.rglob("*.onnx"), key=lambda path: path.stem.lower())}
    if missing := set(arguments.names or ()) - set(paths) or (set() if paths else {"*"}):
        parser.error(f"{arguments.folder} has no {min(missing)}.onnx")

    logging.disable(logging.WARNING)
    rows = []
    for name in arguments.names or paths:
        with tempfile.TemporaryDirectory() as folder:
            try:
                rows.append(check(paths[name], folder, arguments.default_rate))
            except hls4ml_q.Error as error:
                print(error, file=sys.stderr)
                rows.append({"Model": name, "Faults": type(error).__name__})
        print(*rows[-1].values(), file=sys.stderr)
    print(tabulate(rows, "keys", floatfmt=",g", intfmt=","))
    print(
        f"\nCycles at {CLOCK_PERIOD} ns. A TargetFPS keeps a large model's compile short; the others run as by default."
    )
    return int(any(row["Faults"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
