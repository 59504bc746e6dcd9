"""From an exported network to a bitstream: what `make demo` runs."""

from pathlib import Path

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.change_batchsize import ChangeBatchSize
from qonnx.transformation.infer_shapes import InferShapes

import hls4ml_q

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parent / "demo"


def accuracy(scores: np.ndarray, labels: np.ndarray) -> str:
    right = int((scores.argmax(1) == labels).sum())
    return f"{right / len(labels):.1%} ({right} of {len(labels)})"


def reference_scores(x: np.ndarray) -> np.ndarray:
    """From qonnx's own executor."""
    network = ModelWrapper(str(HERE / "digits_mlp.onnx")).transform(ChangeBatchSize(len(x))).transform(InferShapes())
    return execute_onnx(network, {"image": x})["scores"]


def main() -> None:
    model = hls4ml_q.convert_from_onnx_model(
        HERE / "digits_mlp.onnx", FOLDER, "digits_mlp", hls_config={"Model": {"TargetFPS": 20_000}}, board="iCEBreaker"
    )
    print(model.summary())

    model.compile()
    data = np.load(HERE / "digits_test.npz")
    x, labels = data["x"], data["labels"]
    print(f"\nAccuracy of the firmware:  {accuracy(model.predict(x), labels)}")
    print(f"Accuracy of the reference: {accuracy(reference_scores(x), labels)}")
    print(model.verify(x))

    print(
        "\nPackaging the IP, and building a bitstream for the iCEBreaker. The first run can take a few minutes.",
        flush=True,
    )
    hls4ml_q.report.print_vivado_report(model.build(csim=True, synth=False, export=True, bitfile=True))
    print(f"\nWith the board plugged in, run: hls4ml-q program {FOLDER}")


if __name__ == "__main__":
    main()
