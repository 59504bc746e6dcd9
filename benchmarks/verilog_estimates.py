"""Fits the factors of the Verilog backend's LUT estimate to Yosys, and gives its error on designs that it did not fit.

    python benchmarks/verilog_estimates.py FOLDER [NAME ...] [--fit] [--only resources|clocks] [--output PROJECTS]

FOLDER holds NAME.onnx, at any depth. With --fit, the factors are first fitted to the calibration designs, and printed
for hls4ml_q/backends/verilog/factors.py. With --output the projects stay, and one whose sources have not changed is not
synthesized again.

Each validation design is also converted for 150 MHz on a Lattice ECP5, with the same cycles for a frame, and routed.
If it does not fit there, Yosys adds up its cells' delays for 5 ns on a Zynq-7020.
Routing needs `pip install '.[route]'`.

The exit status is 1 if a validation design misses that clock, or if its LUTs, DSPs or block RAM are off by over 10%.
"""

from __future__ import annotations

import argparse
import logging
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from clocks import measure_clock, meets_clock
from tabulate import tabulate

import hls4ml_q
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.catalog import VerilogCatalog
from hls4ml_q.backends.verilog.factors import FOR_SIX_INPUT_LUTS as FACTORS
from hls4ml_q.schedule import Schedule
from hls4ml_q.technology.resources import Resources

# Each design is a model, on a board, at a frame rate.
CALIBRATION = {
    "TFC_2W2A": ("Pynq-Z2", 50_000),
    "cnn_16bit": ("Pynq-Z2", 1000),
    "conv1d_small_keras": ("ZCU104", 500_000),
    "conv2d_small_mp_keras": ("Pynq-Z2", 20_000),
    "dense_w2a2": ("ZCU104", 240_000),
    "dense_w8a8": ("ZCU104", 60_000),
    "pool_edges": ("Pynq-Z2", 1000),
    "rounding_modes": ("Pynq-Z2", 1_000_000),
    "split_upconv": ("ZCU104", 200_000),
    "zero_point_padding": ("Pynq-Z2", 20_000),
}
VALIDATION = {
    "TFC_1W1A": ("Pynq-Z2", 100_000),
    "mobilenet_uint8": ("Pynq-Z2", 1000),
    "kwsmlp_w3a3": ("Pynq-Z2", 5000),
    "unet_small": ("ZCU104", 1000),
    "tcn_1d_dynamo": ("Pynq-Z2", 20_000),
    "unsw_nb15-mlp-w2a2": ("ZCU104", 50_000),
    "mlp_qcdq": ("ZCU104", 1_000_000),
    "long_skip": ("Pynq-Z2", 5000),
    "two_layer_keras": ("Pynq-Z2", 500_000),
    "resnet8_8bit": ("Pynq-Z2", 200),
}
OTHERS = ("Pynq-Z2", 1000)
CLOCK_PERIODS = {"Pynq-Z2": 10, "ZCU104": 4}
KINDS, JUDGED, TOLERANCE = ("LUT", "FF", "BRAM_18K", "DSP"), ("LUT", "BRAM_18K", "DSP"), 0.1
STEP = 0.2  # of a factor, to find its slope
INERTIA = 0.3  # the error that weighs as much as doubling a factor, so that one which hardly occurs stays as it is


@dataclass(frozen=True)
class Design:
    name: str
    schedule: Schedule
    counted: dict[str, Any]
    tool: str

    @classmethod
    def synthesized(cls, path: Path, folder: Path) -> Design:
        board, fps = (CALIBRATION | VALIDATION).get(path.stem, OTHERS)
        keywords = {"backend": "Verilog", "io_type": "io_stream", "board": board, "clock_period": CLOCK_PERIODS[board]}
        config = {"Model": {"TargetFPS": fps, "PipelineStyle": "dataflow"}}
        model = hls4ml_q.convert_from_onnx_model(path, str(folder), hls_config=config, **keywords)
        report = model.build(csim=False, synth=False)
        if "CSynthesisReport" not in report:
            report = model.build(csim=False)
        print(path.stem, model.estimate()["LUT"], report["CSynthesisReport"]["LUT"], file=sys.stderr, flush=True)
        return cls(path.stem, model._design.schedule, report["CSynthesisReport"], report["Tool"]["synth"])

    def estimated(self) -> dict[str, int]:
        """The same stages and FIFOs, priced with the factors as they are now."""
        schedule = self.schedule
        catalog = VerilogCatalog(Target.of(schedule.device, schedule.clock_period))
        costs = [catalog.unit(stage.layer, stage.implementation).resources for stage in schedule.stages]
        costs += [catalog.fifo(link.bits, link.depth) for link in schedule.links]
        return sum(costs, Resources()).as_dict(schedule.device.family.kinds)

    def errors(self) -> dict[str, float]:
        estimated = self.estimated()
        return {kind: (estimated[kind] - self.counted[kind]) / max(self.counted[kind], 1) for kind in KINDS}

    def row(self) -> dict[str, str]:
        estimated, errors = self.estimated(), self.errors()
        cells = {kind: f"{estimated[kind]:,} / {self.counted[kind]:,} ({errors[kind]:+.0%})" for kind in KINDS}
        return {"Model": self.name, "Board": self.schedule.device.board.name, **cells}


def fit(designs: list[Design]) -> None:
    """Least squares of the relative errors. Estimates are linear in each factor, so one step finds the minimum."""

    def errors_with(**changed: float) -> np.ndarray:
        vars(FACTORS).update(start | changed)
        return np.array([design.errors()["LUT"] for design in designs])

    start = dict(vars(FACTORS))
    errors = errors_with()
    slopes = np.stack([(errors_with(**{name: value * (1 + STEP)}) - errors) / STEP for name, value in start.items()], 1)
    system = np.vstack([slopes, INERTIA * np.eye(len(start))])
    changes = np.linalg.lstsq(system, np.append(-errors, np.zeros(len(start))), rcond=None)[0]
    vars(FACTORS).update(
        {name: round(value * (1 + change), 2) for (name, value), change in zip(start.items(), changes)}
    )
    print(tabulate([(name, start[name], value) for name, value in vars(FACTORS).items()], ["Factor", "Was", "Fitted"]))


def compare_resources(groups: dict[str, list[Path]], folder: Path) -> bool:
    """Whether the validation designs are within the tolerance."""
    designs = {
        title: [Design.synthesized(path, folder / path.stem) for path in paths] for title, paths in groups.items()
    }
    if designs["Calibration"]:
        fit(designs["Calibration"])
    for title, group in designs.items():
        if group:
            print(f"\n{title}, as the estimate / the count of {group[0].tool}:\n")
            print(tabulate([design.row() for design in group], "keys", "github"))
    return all(abs(design.errors()[kind]) <= TOLERANCE for design in designs["Validation"] for kind in JUDGED)


def compare_clocks(paths: list[Path], folder: Path) -> bool:
    """Whether all meet theirs."""
    rows = []
    for path in paths:
        board, fps = (CALIBRATION | VALIDATION).get(path.stem, OTHERS)
        rows.append(measure_clock(path, folder / f"{path.stem}_clock", int(1e9 / CLOCK_PERIODS[board] / fps)))
        print(*rows[-1].values(), sep="  ", file=sys.stderr, flush=True)
    print("\nClocks:\n", tabulate(rows, "keys", "github", intfmt=","), sep="\n")
    return all(map(meets_clock, rows))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(VALIDATION), help="these models, not the validation designs")
    parser.add_argument("--fit", action="store_true", help="fit the factors first")
    parser.add_argument("--only", choices=["resources", "clocks"], help="leave out the other comparison")
    parser.add_argument("--output", type=Path, help="a folder that keeps the projects")
    arguments = parser.parse_args()
    paths = {path.stem: path for path in arguments.folder.rglob("*.onnx")}
    groups = {"Calibration": list(CALIBRATION) if arguments.fit else [], "Validation": arguments.names}
    if missing := {name for names in groups.values() for name in names} - set(paths):
        parser.error(f"{arguments.folder} has no {min(missing)}.onnx")

    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.output or Path(scratch)
        models = {title: [paths[name] for name in names] for title, names in groups.items()}
        resources_hold = arguments.only == "clocks" or compare_resources(models, folder)
        clocks_hold = arguments.only == "resources" or compare_clocks(models["Validation"], folder)
    return int(not (resources_hold and clocks_hold))


if __name__ == "__main__":
    sys.exit(main())
