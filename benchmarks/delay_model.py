"""The delay model that places a circuit's registers, beside Yosys's timing and a routed clock.

    python benchmarks/delay_model.py MODEL.onnx ... [--clocks 5 10 20]

Yosys's `sta` adds up the cell delays of a 7-series part, with no wires, and stands beside the model without wires.
For the routed clock, the model gets a Lattice ECP5's delays, and nextpnr places and routes the design between
registers. It needs `pip install '.[route]'`.
"""

from __future__ import annotations

import argparse
import logging
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

from example_hardware import routed_megahertz
from tabulate import tabulate

import hls4ml_q
from hls4ml_q.backends.verilog.yosys import run_yosys
from hls4ml_q.technology.delays import Delays
from hls4ml_q.technology.device_file import read_devices

FAMILIES = read_devices().families
ECP5 = FAMILIES["ecp5"].delays

# A shift register feeds the inputs, and another takes the results, so that the design needs three pins.
BETWEEN_REGISTERS = """module timed (input logic clk, input logic serial_in, output logic serial_out);
  (* keep *) logic [{inputs}+1:0] x;
  logic [{outputs}-1:0] y, results;
  logic valid;
  always_ff @(posedge clk) {{x, y}} <= {{x[{inputs}:0], serial_in, valid ? results : y << 1}};
  assign serial_out = y[{outputs}-1];
  myproject network (.ap_clk(clk), .ap_rst_n(x[{inputs}+1]), .in_valid(x[{inputs}]), .out_valid(valid),
      .{x}_data(x[{inputs}-1:0]), .{y}_data(results));
endmodule
"""


def written(path: Path, folder: Path, period: float, delays: Delays) -> tuple[int, float]:
    """Its latency, and its longest path by the model, in ns."""
    config = {"Model": {"Handshake": False, "Multiplier": "lut"}}
    with mock.patch.dict(FAMILIES, xc7=replace(FAMILIES["xc7"], delays=delays)):
        options = {"backend": "Verilog", "part": "xc7a200tsbg484-1", "clock_period": period, "hls_config": config}
        model = hls4ml_q.convert_from_onnx_model(path, folder, **options)
        model.write()
    (x,), (y,) = model._interface.inputs, model._interface.outputs
    (folder / "rtl/timed.sv").write_text(BETWEEN_REGISTERS.format(inputs=x.bits, outputs=y.bits, x=x.name, y=y.name))
    with (folder / "rtl/files.txt").open("a") as files:
        files.write("timed.sv\n")
    return model.estimate()["LatencyCycles"], model._design.schedule.pipeline.period / 1000


def by_yosys(folder: Path) -> float:
    script = [
        "synth_xilinx -family xc7 -top timed -flatten -noiopad -noclkbuf",
        "read_verilog -lib -specify +/xilinx/cells_sim.v",
    ]
    run_yosys(folder, "timing", [*script, "sta"])
    return (
        int(re.findall(r"Latest arrival time in '\w+' is (\d+)", (folder / "timing/yosys.log").read_text())[-1]) / 1000
    )


def measure(path: Path, period: float, scratch: Path) -> list[list[object]]:
    cycles, cells = written(path, scratch / "cells", period / 2, replace(FAMILIES["xc7"].delays, net=0))
    rows = [[path.stem, "Yosys, cells alone", period / 2, cycles, cells, by_yosys(scratch / "cells")]]
    cycles, routed = written(path, scratch / "routed", period, ECP5)
    rows.append(
        [
            path.stem,
            "routed ECP5",
            period,
            cycles,
            routed,
            1000 / routed_megahertz(scratch / "routed", "timed", 1000 / period),
        ]
    )
    return [[*row, f"{row[-2] / row[-1] - 1:+.0%}"] for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--clocks", nargs="+", type=float, default=[6, 10, 20], metavar="NS")
    args = parser.parse_args()
    logging.getLogger("hls4ml_q").setLevel(logging.ERROR)
    rows = []
    for path in args.models:
        for period in args.clocks:
            with tempfile.TemporaryDirectory() as scratch:
                rows += measure(path, period, Path(scratch))
    print(
        tabulate(
            rows, ["Model", "Against", "Clock (ns)", "Cycles", "Model (ns)", "Tool (ns)", "Error"], "github", ".2f"
        )
    )


if __name__ == "__main__":
    main()
