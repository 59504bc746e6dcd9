"""Real-size networks on the engine: the estimated frame rate and resources, and the time to convert.

    python benchmarks/engine.py FOLDER [NAME ...]

FOLDER holds quantized networks as the ONNX files below. Each is converted for the Verilog backend with its target rate,
so the result is the smallest engine that reaches it. The longest path includes the margin for wires.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate

import hls4ml_q

RESOURCES = ("LUT", "DSP", "BRAM_18K", "URAM", "EBR", "SPRAM")


@dataclass(frozen=True)
class Case:
    model: str
    board: str
    clock_period: float | None
    fps: float


CASES = {
    "resnet50": Case("resnet50", "kv260", 4, 130),
    "resnet50_small_board": Case("resnet50", "pynq-z2", 10, 7),
    "mobilenet_v2": Case("mobilenet_v2", "kv260", 4, 680),
    "yolo_v8n": Case("yolo_v8n", "kv260", 4, 80),
    "unet": Case("unet", "kv260", 4, 35),
    "deit_tiny": Case("deit_tiny", "kv260", 4, 250),
    "decoder": Case("decoder", "kv260", 4, 30),
    "keywords": Case("tiny_keywords", "icebreaker", None, 30),
    "images": Case("tiny_images", "icebreaker", None, 8),
    "wake_words": Case("tiny_wake_words", "icebreaker", None, 8),
    "anomalies": Case("tiny_anomalies", "icebreaker", None, 20),
}


def measure(case: Case, models: Path) -> dict[str, Any]:
    target: dict[str, Any] = {"backend": "Verilog", "board": case.board}
    if case.clock_period:
        target["clock_period"] = case.clock_period
    config, start = {"Model": {"TargetFPS": case.fps}}, time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        model = hls4ml_q.convert_from_onnx_model(models / f"{case.model}.onnx", folder, hls_config=config, **target)
        estimate = model.estimate()
    engine = estimate["Engine"]
    return {
        "Frames/s": round(estimate["FPS"], 1),
        "Path / clock (ns)": f"{estimate['LongestPath']['Period']:.2f} / {estimate['ClockPeriod']:.2f}",
        "Pixels x PE x SIMD": " x ".join(str(engine[key]) for key in ("Pixels", "PE", "SIMD")),
        "Utilization": f"{engine['Utilization']:.0%}",
        **{key: estimate[key] for key in RESOURCES if key in estimate},
        "CPU seconds": round(time.process_time() - start),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}; all by default")
    args = parser.parse_args()
    rows = [{"Design": name, **measure(CASES[name], args.folder)} for name in args.names or CASES]
    print(tabulate(rows, headers="keys", tablefmt="github"))


if __name__ == "__main__":
    main()
