"""Boosted trees beside conifer's own VHDL, under the same Yosys script and with the same 18-bit inputs.

    python benchmarks/forests.py [NAME ...]

Both give the scores before the sigmoid or softmax. conifer rounds its leaves to the inputs' type, and ours get the
fewest bits whose median error is no larger. GHDL simulates conifer's VHDL, and translates it to Verilog for Yosys.
"""

from __future__ import annotations

import argparse
import logging
import math
import os
import subprocess
import tempfile
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import conifer
import numpy as np
from skl2onnx import to_onnx
from sklearn import datasets
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale
from tabulate import tabulate

import hls4ml_q
from hls4ml_q.backends.verilog.synthesis import synthesize

WIDTH, INTEGER_BITS = 18, 8
COLUMNS = ("LUT", "FF", "DSP", "LogicDepth")
# The data, the boosting rounds and the depth. The first is conifer's own example.
FORESTS = {
    "hastie": (lambda: datasets.make_hastie_10_2(random_state=0), 20, 3),
    "breast_cancer": (lambda: datasets.load_breast_cancer(return_X_y=True), 50, 4),
    "wine": (lambda: datasets.load_wine(return_X_y=True), 20, 3),
    "five_classes": (
        lambda: datasets.make_classification(5000, 16, n_informative=12, n_classes=5, random_state=0),
        20,
        4,
    ),
}
_VHDL = ("Constants", "Split", "Types", "Tree", "AddReduce", "Arrays*", "BDT", "BDTTop")


def trained(name: str) -> tuple[Any, np.ndarray]:
    """The classifier, and test samples that the inputs' type holds."""
    load, rounds, depth = FORESTS[name]
    x, y = load()
    train, test, labels, _ = train_test_split(scale(x), y, random_state=0)
    classifier = GradientBoostingClassifier(n_estimators=rounds, max_depth=depth, random_state=0).fit(train, labels)
    step = 2.0 ** (INTEGER_BITS - WIDTH)
    return classifier, (np.rint(test[:300] / step) * step).astype(np.float32)


def error_of(scores: np.ndarray, classifier: Any, x: np.ndarray) -> float:
    return float(np.median(np.abs(scores.ravel() - classifier.decision_function(x).ravel())))


def write_conifer(classifier: Any, x: np.ndarray, folder: Path) -> tuple[float, int]:
    """Writes its Verilog where `synthesize` looks. Gives its error, and the latency that conifer reports."""
    config = conifer.backends.vhdl.auto_config()
    config |= {"OutputDir": str(folder), "Precision": f"ap_fixed<{WIDTH},{INTEGER_BITS},AP_RND_CONV>"}
    conifer.backends.vhdl.set_simulator("ghdl")
    os.chdir(folder.parent)  # it compiles a helper in the working folder
    model = conifer.converters.convert_from_sklearn(classifier, config)
    model.compile()
    error = error_of(model.decision_function(x), classifier, x)
    sources = [path for name in _VHDL for path in sorted(folder.glob(f"firmware/{name}.vhd"))]
    (folder / "rtl").mkdir()
    command = ["ghdl", "--synth", "--std=08", "--out=verilog", *sources, "-e", "BDTTop"]
    verilog = subprocess.run(command, cwd=folder / "rtl", check=True, stdout=subprocess.PIPE).stdout
    (folder / "rtl/top.v").write_bytes(verilog)
    (folder / "rtl/files.txt").write_text("top.v\n")
    return error, 1 + model.max_depth + math.ceil(math.log2(model.n_trees))


def ours_within(error: float, classifier: Any, x: np.ndarray, folder: Path) -> tuple[Any, float]:
    network = to_onnx(classifier, x[:1], options={"zipmap": False, "raw_scores": True})
    settings = {
        "Handshake": False,
        "InputType": f"fixed<{WIDTH},{INTEGER_BITS}>",
        "Outputs": ["TreeEnsembleClassifier"],
    }
    for width in range(WIDTH - 3, 2 * WIDTH):
        leaves = {"Precision": {"weight": f"fixed<{width},{INTEGER_BITS},RND_CONV,SAT>"}}
        config = {"Model": settings, "LayerType": {"TreeEnsembleRegressor": leaves}}
        model = hls4ml_q.convert_from_onnx_model(network, str(folder), "net", backend="Verilog", hls_config=config)
        if (own := error_of(model.predict(x), classifier, x)) <= error:
            return model, own
    raise AssertionError("no width of the leaves is as accurate as conifer's")


def compare(name: str, scratch: Path) -> None:
    classifier, x = trained(name)
    their_error, their_cycles = write_conifer(classifier, x, scratch / "theirs")
    model, error = ours_within(their_error, classifier, x, scratch / "ours")
    family = model._design.schedule.device.family
    ours, theirs = synthesize(scratch / "ours", "net", family), synthesize(scratch / "theirs", "BDTTop", family)
    rows = [
        ("hls4ml_q", error, model.estimate()["LatencyCycles"], *map(ours.get, COLUMNS)),
        ("conifer", their_error, their_cycles, *map(theirs.get, COLUMNS)),
    ]
    print(tabulate(rows, (name, "Median error", "Cycles", *COLUMNS), "github", floatfmt=".1e", intfmt=","))
    ratio, estimated = ours["LUT"] / theirs["LUT"], model.estimate()["LUT"]
    print(f"\nLUTs, hls4ml_q / conifer: {ratio:.2f} with {ours['Tool']}. We estimated {estimated:,}.\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(FORESTS)}; by default all")
    logging.disable(logging.WARNING)
    headers = distribution("hls4ml").locate_file("hls4ml/templates/vivado/ap_types")  # conifer's package has none
    os.environ.setdefault("XILINX_AP_INCLUDE", str(headers))
    for name in parser.parse_args().names or FORESTS:
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, Path(scratch))


if __name__ == "__main__":
    main()
