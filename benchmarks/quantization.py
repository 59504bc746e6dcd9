"""What `quantize` saves against the best single calibrated width, and what it loses on samples that it never saw.

    python benchmarks/float_models.py FOLDER
    python benchmarks/quantization.py FOLDER [NAME ...] [--backend Vitis] [--synth]

The single width is the cheapest whose loss on the search's samples is within the limit, with no margin. The
search runs in this process, and its time is CPU time. Set OMP_NUM_THREADS=1 for one thread.
"""

from __future__ import annotations

import argparse
import logging
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx

import hls4ml_q

MAX_LOSS = 0.01
RATES = {"mlp": 1e7, "cnn": 1e6, "resnet": 1e6, "transformer": 1e6, "mlp_50k": 1e6, "mlp_500k": 1e5}
COMPARED = ("LUT", "DSP", "BRAM_18K")


def float_decisions(path: Path, x: np.ndarray) -> np.ndarray:
    session = onnxruntime.InferenceSession(path)
    return np.array([session.run(None, {session.get_inputs()[0].name: sample[None]})[0].argmax() for sample in x])


def area(counts: dict[str, Any], available: dict[str, int]) -> float:
    return sum(float(counts.get(kind, 0)) / available[kind] for kind in COMPARED)


def estimated(model: hls4ml_q.ModelGraph) -> float:
    return area(model.estimate(), model.estimate()["Available"])


def synthesized(model: hls4ml_q.ModelGraph) -> float:
    return area(model.build(csim=False, synth=True)["CSynthesisReport"], model.estimate()["Available"])


def agrees_with_qonnx(result: Any, model: hls4ml_q.ModelGraph, x: np.ndarray) -> str:
    wrapped = ModelWrapper(result.model)
    theirs = np.concatenate(
        [*(next(iter(execute_onnx(wrapped, {wrapped.graph.input[0].name: s[None]}).values())) for s in x)]
    )
    ours = model.predict(x)
    equal = np.abs(ours - theirs).max(axis=1) <= 1e-4 * np.abs(theirs).max()
    return f"{equal.sum()} of {len(x)} equal, {(ours.argmax(1) == theirs.argmax(1)).sum()} decide alike"


def measure(path: Path, backend: str, synth: bool, scratch: Path) -> None:
    data, options = np.load(path.with_suffix(".npz")), {"backend": backend, "board": "zcu104", "clock_period": 5}
    config, options["axi_stream"] = {"Model": {"TargetFPS": RATES[path.stem]}}, backend == "Verilog"

    def loss(model: hls4ml_q.ModelGraph, part: str) -> float:
        x, labels = data[f"{part}x"], data[f"{part}labels"]
        return float(np.mean(float_decisions(path, x) == labels) - np.mean(model.predict(x).argmax(1) == labels))

    start = time.process_time()
    with ThreadPoolExecutor(1) as pool:
        result = hls4ml_q.quantize(
            path, data["x"], data["labels"], MAX_LOSS, hls_config=config, output_dir=scratch, executor=pool, **options
        )
    seconds = time.process_time() - start
    ours = hls4ml_q.convert_from_onnx_model(result.model, scratch / "ours", hls_config=config, **options)
    print(f"{path.stem}: {seconds:.0f} s, bits {[layer['Bits'] for layer in result.layers]}, {result.after['Scales']}")
    print(f"  loss {result.after['Loss']:.4f} + {result.after['Margin']:.4f}, unseen {loss(ours, 'unseen_'):.4f}")
    print(f"  area {estimated(ours):.4f}; qonnx: {agrees_with_qonnx(result, ours, data['x'][:20])}", flush=True)
    if path.stem[-1] == "k":
        return
    for width in range(4, 25):
        single = hls4ml_q.config_from_onnx_model(
            path, default_precision=f"fixed<{width},2>", calibration_data=data["x"]
        )
        single["Model"] |= config["Model"]
        plain = hls4ml_q.convert_from_onnx_model(path, scratch / f"plain{width}", hls_config=single, **options)
        if loss(plain, "") <= MAX_LOSS:
            break
    else:
        raise SystemExit(f"{path.stem}: no single width meets the limit, so there is nothing to compare with")
    print(f"  one width: {width} bits, unseen loss {loss(plain, 'unseen_'):.4f}, area {estimated(plain):.4f}")
    print(f"  ratio of areas {estimated(ours) / estimated(plain):.2f}", flush=True)
    if synth:
        print(f"  ratio of areas by Yosys {synthesized(ours) / synthesized(plain):.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(RATES))
    parser.add_argument("--backend", default="Verilog")
    parser.add_argument("--synth", action="store_true", help="also count both designs' cells with Yosys")
    args = parser.parse_args()
    logging.getLogger("hls4ml_q").setLevel(logging.ERROR)
    for name in args.names:
        with tempfile.TemporaryDirectory() as scratch:
            measure(args.folder / f"{name}.onnx", args.backend, args.synth, Path(scratch))


if __name__ == "__main__":
    main()
