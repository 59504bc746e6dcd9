"""The delay model that places a circuit's registers, beside a routed clock.

    python benchmarks/delay_model.py MODEL.onnx ... [--clocks 7 10 20]

Each model is fully unrolled for a Lattice ECP5, and nextpnr places and routes it between registers.
clocks.py explains the margin that a design needs.

It needs `pip install '.[route]'`. The exit status is 1 if a design misses the clock that it was converted for.
"""

from __future__ import annotations

import argparse
import logging
import sys
import tempfile
from pathlib import Path

from clocks import ECP5, Settings, meets_clock, routed_clock
from tabulate import tabulate

import hls4ml_q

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


def measure(path: Path, period: float, folder: Path) -> Settings:
    config = {"Model": {"Handshake": False, "Multiplier": "lut"}}
    options = {"backend": "Verilog", "part": ECP5, "clock_period": period, "hls_config": config}
    model = hls4ml_q.convert_from_onnx_model(path, folder, **options)
    model.write()
    (x,), (y,) = model._interface.inputs, model._interface.outputs
    (folder / "rtl/timed.sv").write_text(BETWEEN_REGISTERS.format(inputs=x.bits, outputs=y.bits, x=x.name, y=y.name))
    with (folder / "rtl/files.txt").open("a") as files:
        files.write("timed.sv\n")
    estimate = dict(model.estimate())
    clock = routed_clock(folder, estimate, "timed", unrolled=True)
    return {"Model": path.stem, "Cycles": estimate["LatencyCycles"], **clock}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--clocks", nargs="+", type=float, default=[7, 10, 20], metavar="NS")
    args = parser.parse_args()
    logging.getLogger("hls4ml_q").setLevel(logging.ERROR)
    rows = []
    for path in args.models:
        for period in args.clocks:
            with tempfile.TemporaryDirectory() as scratch:
                rows.append(measure(path, period, Path(scratch)))
    print(tabulate(rows, "keys", "github"))
    return int(not all(map(meets_clock, rows)))


if __name__ == "__main__":
    sys.exit(main())
