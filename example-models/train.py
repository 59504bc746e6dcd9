"""Train small classifiers of handwritten digits, most of them quantized with Brevitas, and export them.

Writes digits_NAME.onnx for each NAME on the command line, or for all, and digits_test.npz beside this file.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

import brevitas.nn as qnn
import numpy as np
import onnx
import torch
from brevitas.export import export_qonnx
from brevitas.quant import Uint8ActPerTensorFloatMaxInit
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

FOLDER = Path(__file__).resolve().parent
SEED = 0
EPOCHS = 40
BATCH_SIZE = 64


def input_quantizer() -> nn.Module:
    """Pixels are sixteenths from 0 to 1. Four bits with that step hold all but the last, which saturates."""
    return qnn.QuantIdentity(Uint8ActPerTensorFloatMaxInit, bit_width=4, max_val=15 / 16, scaling_impl_type="CONST")


def mlp() -> nn.Module:
    return nn.Sequential(
        input_quantizer(),
        nn.Flatten(),
        qnn.QuantLinear(64, 32, bias=False, weight_bit_width=3),
        nn.BatchNorm1d(32),
        qnn.QuantReLU(bit_width=4),
        qnn.QuantLinear(32, 32, bias=False, weight_bit_width=3),
        nn.BatchNorm1d(32),
        qnn.QuantReLU(bit_width=4),
        qnn.QuantLinear(32, 10, bias=False, weight_bit_width=4),
    )


def cnn() -> nn.Module:
    def stage(inputs: int, outputs: int) -> list[nn.Module]:
        return [
            qnn.QuantConv2d(inputs, outputs, 3, padding=1, bias=False, weight_bit_width=4),
            nn.BatchNorm2d(outputs),
            qnn.QuantReLU(bit_width=4),
            nn.MaxPool2d(2),
        ]

    classifier = qnn.QuantLinear(64, 10, bias=False, weight_bit_width=4)
    return nn.Sequential(input_quantizer(), *stage(1, 8), *stage(8, 16), nn.Flatten(), classifier)


class Transformer(nn.Module):
    """Each row of the image is a token."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.pixels, self.embed = input_quantizer(), qnn.QuantLinear(8, width, weight_bit_width=6)
        self.places, self.tokens = nn.Parameter(0.3 * torch.randn(8, width)), qnn.QuantIdentity(bit_width=6)
        self.attention = qnn.QuantMultiheadAttention(width, 2, batch_first=True)
        self.norm = nn.Sequential(qnn.QuantIdentity(), nn.LayerNorm(width), qnn.QuantIdentity(bit_width=6))
        self.feed = nn.Sequential(
            qnn.QuantLinear(width, 2 * width, weight_bit_width=4),
            qnn.QuantReLU(bit_width=4),
            qnn.QuantLinear(2 * width, width, weight_bit_width=4),
            qnn.QuantIdentity(bit_width=6),
        )
        self.head = nn.Sequential(qnn.QuantIdentity(bit_width=6), qnn.QuantLinear(width, 10, weight_bit_width=6))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        x = self.tokens(self.embed(self.pixels(image).flatten(1, 2)) + self.places)
        x = self.norm(x + self.attention(x, x, x, need_weights=False)[0])
        return self.head((x + self.feed(x)).mean(1))


class Gru(nn.Module):
    """In floats. It reads the image row by row."""

    def __init__(self) -> None:
        super().__init__()
        self.pixels, self.cell, self.head = input_quantizer(), nn.GRU(8, 16, batch_first=True), nn.Linear(16, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.head(self.cell(self.pixels(image).flatten(1, 2))[0][:, -1])


def floats() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 24), nn.ReLU(), nn.Linear(24, 10))


MODELS = {"mlp": mlp, "cnn": cnn, "transformer": Transformer, "gru": Gru, "float": floats}


def train(build: Callable[[], nn.Module], x: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    torch.manual_seed(SEED)
    model = build()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(x)).split(BATCH_SIZE):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), labels[batch], label_smoothing=0.05).backward()
            optimizer.step()
        schedule.step()
    return model.eval()


def export(model: nn.Module, path: Path) -> None:
    export_qonnx(model, torch.zeros(1, 1, 8, 8), path, input_names=["image"], output_names=["scores"], dynamo=False)
    # The exporter's notes can hold stack traces with local paths. The graph stays as exported.
    proto = onnx.load(path)
    graph = proto.graph
    for part in (proto, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    onnx.save(proto, path)


def main() -> None:
    torch.set_num_threads(1)  # the order of sums, and so the result, would depend on the number of cores
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    x_train, x_test, train_labels, test_labels = train_test_split(
        images, digits.target, test_size=0.2, stratify=digits.target, random_state=SEED
    )
    np.savez_compressed(FOLDER / "digits_test.npz", x=x_test, labels=test_labels)
    for kind in sys.argv[1:] or MODELS:
        model = train(MODELS[kind], torch.from_numpy(x_train), torch.from_numpy(train_labels))
        with torch.no_grad():
            correct = (model(torch.from_numpy(x_test)).argmax(1).numpy() == test_labels).sum()
        name = f"digits_{kind}"
        export(model, FOLDER / f"{name}.onnx")
        print(f"{name}: {correct} of {len(x_test)} test images correct ({correct / len(x_test):.1%})")


if __name__ == "__main__":
    main()
