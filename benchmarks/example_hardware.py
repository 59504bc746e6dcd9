"""Cycles, resources and a routed clock rate of the example models, with the Verilog backend.

    python benchmarks/example_hardware.py [CONFIG.yml ...]

Cycles come from Verilator and resources from Yosys's mapping to the configured AMD part. The clock rate is a
Lattice figure: the same RTL, placed and routed by nextpnr on an ECP5.
It needs Verilator and `pip install '.[route]'`.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from clocks import routed_megahertz
from tabulate import tabulate

import hls4ml_q

EXAMPLES = Path(__file__).resolve().parents[1] / "example-models"
ECP5 = ("--25k", "--package", "CABGA381", "--speed", "8")


def measure(path: Path, folder: Path) -> dict[str, object]:
    config = {**hls4ml_q.converters.parse_yaml_config(path), "Backend": "Verilog", "OutputDir": str(folder)}
    model = hls4ml_q.convert_from_config(config)
    report = model.build(csim=False, cosim=True)
    print(path.stem, report["Tool"], file=sys.stderr)
    cycles, resources = report["CosimReport"], report["CSynthesisReport"]
    top, target = f"{model.config.get_project_name()}_axi", 1000 / resources["TargetClockPeriod"]
    return {
        "Model": path.stem,
        "Interval (cycles)": int(cycles["IntervalMax"]),
        "Latency (cycles)": int(cycles["LatencyMin"]),
        **{kind: resources[kind] for kind in ("LUT", "FF", "BRAM_18K", "DSP")},
        "Lattice ECP5 (MHz)": round(routed_megahertz(folder, top, target, ECP5)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", nargs="*", type=Path, default=sorted(EXAMPLES.glob("*.yml")))
    parser.add_argument("--output", type=Path, help="a folder that keeps the projects and the tools' logs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [measure(path, (arguments.output or Path(scratch)) / path.stem) for path in arguments.configs]
    print(tabulate(rows, "keys", "github", intfmt=","))


if __name__ == "__main__":
    main()
