"""Trains the float models of quantization.py with PyTorch, and saves each with samples that training did not see.

    python benchmarks/float_models.py FOLDER

NAME.npz has `x` and `labels` for the search, and `unseen_x` and `unseen_labels`. The images are scikit-learn's digits,
each enlarged to 12 x 12 by a random turn, shift and zoom, with noise. The three parts come from different images.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits, make_classification
from torch import nn

Part = tuple[torch.Tensor, torch.Tensor]
SIZES = (20_000, 1_000, 10_000)  # to train, to search, and unseen
SIDE = 12


def tabular() -> list[Part]:
    """Five classes in 24 features, whose scales and offsets span six decades."""
    x, labels = make_classification(
        sum(SIZES), 24, n_informative=12, n_classes=5, n_clusters_per_class=3, class_sep=1.5, random_state=0
    )
    random = np.random.default_rng(0)
    x = (x + random.normal(0, 10, 24)) * 10 ** random.uniform(-2, 4, 24)
    return list(zip(torch.from_numpy(x).float().split(SIZES), torch.from_numpy(labels).split(SIZES)))


def images() -> list[Part]:
    digits, parts = load_digits(), []
    x, labels = torch.from_numpy(digits.images[:, None] / 16).float(), torch.from_numpy(digits.target)
    for own, size in zip(torch.randperm(len(x)).split([1000, 400, 397]), SIZES):
        rows = own[torch.randint(len(own), (size,))]
        warps = 1.25 * torch.eye(2, 3) + 0.13 * torch.randn(size, 2, 3)
        grid = nn.functional.affine_grid(warps, [size, 1, SIDE, SIDE], align_corners=False)
        warped = nn.functional.grid_sample(x[rows], grid, align_corners=False)
        parts.append(((warped + 0.1 * torch.randn(warped.shape)).clamp(0, 1), labels[rows]))
    return parts


def mlp(*sizes: int) -> nn.Module:
    layers = [part for a, b in zip((24, *sizes), sizes) for part in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers, nn.Linear(sizes[-1], 5))


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))


def cnn() -> nn.Module:
    stages = [part for pair in ((1, 16), (16, 32)) for part in (convolution(*pair), nn.ReLU(), nn.MaxPool2d(2))]
    return nn.Sequential(*stages, nn.Flatten(), nn.Linear(288, 64), nn.ReLU(), nn.Linear(64, 10))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(convolution(channels, channels), nn.ReLU(), convolution(channels, channels))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.body(x))


def resnet() -> nn.Module:
    stages = [part for a, b in ((1, 16), (16, 32)) for part in (convolution(a, b, 2), nn.ReLU(), Residual(b))]
    return nn.Sequential(*stages, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


class Transformer(nn.Module):
    """Each row of the image is a token."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.embed, self.places = nn.Linear(SIDE, width), nn.Parameter(0.3 * torch.randn(SIDE, width))
        self.block = nn.TransformerEncoderLayer(width, 2, 2 * width, 0.0, batch_first=True)
        self.head = nn.Linear(width, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.block(self.embed(x.reshape(-1, SIDE, SIDE)) + self.places).mean(1))


MODELS: dict[str, tuple[Callable[[], nn.Module], Callable[[], list[Part]]]] = {
    "mlp": (lambda: mlp(64, 32, 32), tabular),
    "cnn": (cnn, images),
    "resnet": (resnet, images),
    "transformer": (Transformer, images),
    "mlp_50k": (lambda: mlp(192, 160, 96), tabular),
    "mlp_500k": (lambda: mlp(640, 512, 320), tabular),
}


def train(model: nn.Module, x: torch.Tensor, labels: torch.Tensor, epochs: int = 6) -> None:
    first = next(model.children())
    mean, deviation = (x.mean(0), x.std(0)) if x.ndim == 2 else (torch.zeros(()), torch.ones(()))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=epochs * len(x.split(128)))
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model((x[batch] - mean) / deviation), labels[batch]).backward()
            optimizer.step()
            schedule.step()
    if x.ndim == 2:  # the model is to take the features as they are
        first.weight.data /= deviation
        first.bias.data -= first.weight.data @ mean


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    for name, (build, load) in MODELS.items():
        torch.manual_seed(0)
        model, (training, search, unseen) = build(), load()
        train(model, *training)
        torch.onnx.export(model.eval(), (search[0][:1],), folder / f"{name}.onnx", opset_version=18, dynamo=False)
        arrays = dict(zip(("x", "labels", "unseen_x", "unseen_labels"), (each.numpy() for each in search + unseen)))
        np.savez(folder / f"{name}.npz", **arrays)
        accuracy = (model(unseen[0]).argmax(1) == unseen[1]).float().mean()
        print(f"{name}: {sum(each.numel() for each in model.parameters()):,} weights, accuracy {accuracy:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
