"""What the Verilog backend makes of one layer and of whole networks: Yosys's counts beside the estimate.

    python benchmarks/hardware.py FOLDER [NAME ...] [--estimates-only]

FOLDER holds the ONNX files below, at any depth. A trigger has plain wires, and any other design an AXI4-Stream top.
The depth is the number of LUTs, wide multiplexers and carry cells on the longest path that Yosys finds between
registers or memories. The largest designs are only estimated. The exit status is 1 if an estimate is off by over 10%.
"""

from __future__ import annotations

import argparse
import logging
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tabulate import tabulate

import hls4ml_q

KINDS = ("LUT", "BRAM_18K", "URAM", "DSP")
ESTIMATED = ("FPS", "LatencyCycles", "ExternalBytesPerFrame")


@dataclass(frozen=True)
class Case:
    model: str
    board: str
    clock_period: float
    settings: dict[str, Any]
    layers: dict[str, Any] = field(default_factory=dict)
    input_shape: list[int] | None = None
    large: bool = False


def dense(bits: int, simd: int, multiplier: str) -> Case:
    return Case(f"dense_w{bits}a{bits}", "ZCU104", 5, {}, {"fc": {"PE": 8, "SIMD": simd, "Multiplier": multiplier}})


def video(model: str, fps: int, *shape: int) -> Case:
    return Case(model, "ZCU104", 4, {"TargetFPS": fps}, input_shape=[1, *shape], large=True)


def trigger(model: str, **settings: Any) -> Case:
    return Case(model, "VU13P", 5, {"Handshake": False, **settings})


CASES = {
    "1bit": dense(1, 64, "lut"),
    "2bit": dense(2, 16, "lut"),
    "4bit_lut": dense(4, 16, "lut"),
    "4bit_dsp": dense(4, 16, "dsp"),
    "8bit": dense(8, 16, "dsp"),
    "cnv": Case("cnv_1w1a", "Pynq-Z2", 10, {"TargetFPS": 3_020, "Multiplier": "lut"}),
    "radio": Case("vgg10_radio", "ZCU104", 4, {"TargetFPS": 232_000}),
    "radio_twice": Case("vgg10_radio", "ZCU104", 4, {"TargetFPS": 464_000}, large=True),
    "resnet8": Case("resnet8_8bit", "KV260", 4, {"TargetFPS": 40_000}),
    "espcn": video("espcn_any_size", 30, 3, 540, 960),
    "bilinear": video("bilinear_to_1080p", 120, 3, 540, 960),
    "4k": video("upscale_to_4k", 60, 1, 1080, 1920),
    "ultra": Case("cnv_1w1a", "KV260", 4, {"TargetFPS": 3_020, "WeightMemory": "ultra"}),
    "external": Case("resnet8_8bit", "KV260", 4, {"TargetFPS": 1_000, "WeightMemory": "external"}),
    "mobilenet": Case("mobilenet_v1", "ZCU104", 5.4, {"TargetFPS": 1_000}, large=True),
    "resnet18": Case("resnet18_w4a4", "KV260", 5, {"TargetFPS": 200}, large=True),
    "jet": trigger("jet_pruned", TargetLatency=40),
    "jet_shared": trigger("jet_pruned", ReuseFactor=2, Multiplier="dsp"),
    "jet_softmax": trigger("jet_softmax", TargetLatency=65),
    "hgq": trigger("hgq_mlp", TargetLatency=40),
    "mixer": trigger("mixer", TargetFPS=40e6),
    "deep_sets": trigger("deep_sets", TargetFPS=40e6),
    "interaction": trigger("interaction_net", TargetFPS=40e6),
}


def measure(case: Case, models: Path, synthesize: bool) -> tuple[list[Any], bool]:
    """A row of the table, and whether the estimate is near the counts."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        model = hls4ml_q.convert_from_onnx_model(
            next(models.rglob(f"{case.model}.onnx")),
            output_dir=folder,
            hls_config={"Model": case.settings, "LayerName": case.layers},
            backend="Verilog",
            io_type="io_stream" if case.settings.get("Handshake", True) else "io_parallel",
            board=case.board,
            clock_period=case.clock_period,
            input_shape=case.input_shape,
        )
        seconds, estimate = time.perf_counter() - started, model.estimate()
        counts = model.build(csim=False)["CSynthesisReport"] if synthesize and not case.large else {}
    cells = [" / ".join(f"{each[kind]:,}" for each in (counts, estimate) if each) for kind in KINDS]
    near = all(abs(estimate[kind] - counts[kind]) <= max(2, counts[kind] / 10) for kind in KINDS if counts)
    cells.append(f"{estimate['LongestPath']['Period']:.2f} / {estimate['ClockPeriod']:.2f}")
    return [*(f"{estimate[key]:,.0f}" for key in ESTIMATED), *cells, counts.get("LogicDepth"), f"{seconds:.1f}"], near


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}")
    parser.add_argument("--estimates-only", action="store_true")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    results = {name: measure(CASES[name], args.models, not args.estimates_only) for name in args.names or CASES}
    headers = ["Design", *ESTIMATED, *(f"{kind} (Yosys / estimate)" for kind in KINDS)]
    headers += ["Longest path / clock (ns)", "Depth", "Seconds to convert"]
    print(tabulate([[name, *row] for name, (row, _) in results.items()], headers, "github", disable_numparse=True))
    return int(not all(near for _, near in results.values()))


if __name__ == "__main__":
    sys.exit(main())
