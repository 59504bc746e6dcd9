"""A fully parallel MLP beside alkaid's own Verilog, under the same Yosys script and with as many cycles.

    python benchmarks/distributed_arithmetic.py MODEL.onnx ... [--input-type 'fixed<16,6>']

A softmax at the end is left out. Any chain of matrices, ReLUs and quantizers with power-of-two scales will do, also as
HGQ2 exports it. alkaid is run with and without its three-input adders, and with two limits on the depth of its graphs.
It rounds ties up, even where the model and hls4ml_q round them to even.
"""

from __future__ import annotations

import argparse
import itertools
import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from alkaid.codegen import RTLModel
from alkaid.trace import FVArrayInput, HWConfig, trace
from tabulate import tabulate

import hls4ml_q
from hls4ml_q.backends.base import Design
from hls4ml_q.backends.verilog.synthesis import synthesize
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.ir import ops
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine, Polyline
from hls4ml_q.ir.types import IntType
from hls4ml_q.passes import PASSES, align_wraps

COLUMNS = ("LUT", "FF", "DSP", "LogicDepth")
DEPTH_LIMITS = (2, -1)  # alkaid's `hard_dc`: adders beyond the fewest possible, or any number


def without_softmax(path: Path) -> onnx.ModelProto:
    network = onnx.load(path)
    if (last := network.graph.node[-1]).op_type == "Softmax":
        network.graph.output[0].name = last.input[0]
        network.graph.node.remove(last)
        del network.graph.value_info[:]
    return network


def quantized(x: Any, low: np.ndarray, high: np.ndarray, overflow: str, mode: str = "TRN") -> Any:
    signed = (low < 0).astype(int)
    widths = [IntType(int(a), int(b)).width if a < b else 0 for a, b in zip(low, high)]
    return x.quantize(signed, np.array(widths) - signed, np.zeros_like(signed), overflow, mode)


def applied(x: Any, stage: Palette[Any]) -> Any:
    def each(key: str) -> np.ndarray:
        return np.broadcast_to(stage.array(lambda step: getattr(step, key)).ravel(), x.shape)

    first = stage.entries[0]
    if isinstance(first, Affine):
        return x * each("gain") + each("bias")
    if first == Polyline.clip(0, None):
        return x.relu()
    low, high = each("low"), each("high")
    if first.overflow == "wrap":  # a range may start anywhere
        return quantized(x - low, low * 0, high - low, "WRAP") + low if low.any() else quantized(x, low, high, "WRAP")
    return quantized(x, low, high, "SAT", "TRN" if first.mode == "floor" else "RND")


def traced(design: Design, depth_limit: int) -> Any:
    """The network as alkaid's combinational logic, from the codes of our input port to real values."""
    graph = import_graph(design.source)
    for run_pass in PASSES[: PASSES.index(align_wraps)]:
        graph = run_pass(graph, design.settings)
    (port,) = design.graph.inputs
    inputs = FVArrayInput(port.size, HWConfig(1, -1, -1), {"hard_dc": depth_limit})
    x = quantized(inputs, *port.ends, "WRAP") * np.ravel(port.port.scale) + np.ravel(port.port.offset)
    for op in graph.ops:
        if isinstance(op, ops.Dense):
            x = x @ op.weights[0].T.astype(np.float32)
        for stage in op.stages if isinstance(op, ops.Elementwise) else ():
            x = applied(x, stage)
    return trace(inputs, x)


def write_alkaid(logic: Any, cycles: int, ternary: bool, folder: Path) -> int:
    """Writes it where `synthesize` looks, and gives its latency."""
    rtl = RTLModel(logic, folder / "rtl", "net", n_stages=cycles, ternary_fuse=ternary)
    rtl.write()
    sources = sorted(path.relative_to(folder / "rtl").as_posix() for path in (folder / "rtl/src").rglob("*.v"))
    (folder / "rtl/files.txt").write_text("\n".join(sources))
    return int(rtl.latency)


def compare(path: Path, arguments: argparse.Namespace, scratch: Path) -> None:
    settings = {"Handshake": False, "Multiplier": "lut", "InputType": arguments.input_type}
    model = hls4ml_q.convert_from_onnx_model(
        without_softmax(path),
        str(scratch / "ours"),
        "net",
        backend="Verilog",
        hls_config={"Model": settings},
        board="VU13P",
        clock_period=arguments.clock_period,
    )
    model.write()
    design, cycles = model._design, model.estimate()["LatencyCycles"]
    rows = [("hls4ml_q", cycles, *map(synthesize(scratch / "ours", "net", design.schedule.device.family).get, COLUMNS))]
    port = design.graph.inputs[0].port
    x = np.random.default_rng(0).uniform(-2, 2, (1000, *port.shape))
    for limit, ternary in itertools.product(() if arguments.ours_only else DEPTH_LIMITS, (True, False)):
        logic, folder = traced(design, limit), scratch / f"theirs{limit}{ternary}"
        alike = np.mean(logic.predict(port.encode(x).astype(float)).argmax(1) == model.predict(x).argmax(1))
        assert alike > 0.9, f"the two choose the same class for only {alike:.1%} of the inputs"
        name = f"alkaid, hard_dc={limit}{', ternary' * ternary}"
        latency, counts = (
            write_alkaid(logic, cycles, ternary, folder),
            synthesize(folder, "net", design.schedule.device.family),
        )
        rows.append((name, latency, *map(counts.get, COLUMNS)))
    print(tabulate(rows, (path.stem, "Cycles", *COLUMNS), "github", intfmt=","))
    if rows[1:]:
        print(f"\nLUTs, hls4ml_q / alkaid's fewest: {rows[0][2] / min(row[2] for row in rows[1:]):.2f}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--input-type", help="for a model whose input meets no quantizer")
    parser.add_argument("--clock-period", type=float, default=5, help="in ns")
    parser.add_argument("--ours-only", action="store_true")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for path in arguments.models:
        with tempfile.TemporaryDirectory() as scratch:
            compare(path, arguments, Path(scratch))


if __name__ == "__main__":
    main()
