"""Estimates beside Yosys's counts on the iCE40, the ECP5 and Gowin's parts, and the clocks that routing reaches.

    python benchmarks/open_boards.py FOLDER [NAME ...] [--boards BOARD ...] [--route] [--output PROJECTS]

FOLDER holds NAME.onnx, at any depth. Each model is converted for the board's default clock and the frame rate below.
The exit status is 1 if LUTs are off by more than 15%, any count of DSPs or memories is wrong, or a clock is missed.
"""

from __future__ import annotations

import argparse
import logging
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

import hls4ml_q

# The families' figures were chosen with the first of these in view, and not with the others.
FITTED = {"TFC_2W2A": 1000, "mnist_cnn_topk": 300, "conv1d_small_keras": 2000, "pool_edges": 5000}
HELD_OUT = {
    "TFC_1W1A": 5000,
    "unsw_nb15-mlp-w2a2": 20_000,
    "two_layer_keras": 20_000,
    "mlp_qcdq": 10_000,
    "tcn_1d_dynamo": 300,
    "long_skip": 100,
}
BOARDS = ("iCEBreaker", "Colorlight-i5", "Tang-Nano-20K")
LUT_TOLERANCE = 0.15


def compare(path: Path, board: str, folder: Path, route: bool) -> dict[str, object]:
    """A row of the table."""
    config = {"Model": {"TargetFPS": (FITTED | HELD_OUT).get(path.stem, 1000)}}
    model = hls4ml_q.convert_from_onnx_model(path, str(folder), hls_config=config, board=board, io_type="io_stream")
    estimate, counted = model.estimate(), model.build(csim=False)["CSynthesisReport"]
    row: dict[str, object] = {"Model": path.stem + " (fitted)" * (path.stem in FITTED), "Board": board}
    misses = []
    for column, kind in zip(("LUT", "FF", "Block RAM", "DSP", "SPRAM"), estimate["Resources"]):
        error = (estimate[kind] - counted[kind]) / max(counted[kind], 1)
        row[column] = f"{estimate[kind]:,} / {counted[kind]:,}" + (f" ({error:+.0%})" if error else "")
        if kind != "FF" and abs(error) > (LUT_TOLERANCE if kind == "LUT" else 0):
            misses.append(kind)
    if route and estimate["Fits"]:
        try:
            report = model.build(csim=False, synth=False, bitfile=True)
            row["MHz"] = f"{report['TimingReport']['MaxMHz']:.1f} for {report['BuiltClock']['MHz']:.1f}"
            row["Cells, with the top"] = report["ImplementationReport"]["LUT"]
        except hls4ml_q.ToolError as problem:
            print(problem, file=sys.stderr)
            misses.append("bitstream")
    return row | {"Misses": ", ".join(misses)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(HELD_OUT), help="these models, not the held-out ones")
    parser.add_argument("--boards", nargs="+", default=BOARDS)
    parser.add_argument("--route", action="store_true", help="also build each bitstream")
    parser.add_argument("--output", type=Path, help="a folder that keeps the projects")
    arguments = parser.parse_args()
    paths = {path.stem: path for path in arguments.folder.rglob("*.onnx")}
    if missing := set(arguments.names) - set(paths):
        parser.error(f"{arguments.folder} has no {min(missing)}.onnx")

    logging.disable(logging.WARNING)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for board in arguments.boards:
            for name in arguments.names:
                folder = (arguments.output or Path(scratch)) / board / name
                rows.append(compare(paths[name], board, folder, arguments.route))
                print(*rows[-1].values(), sep="  ", file=sys.stderr, flush=True)
    print(tabulate(rows, "keys", "github", intfmt=","))
    print("\nEach resource is the estimate / Yosys's count, of the IP without the board's top.")
    return int(any(row["Misses"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
