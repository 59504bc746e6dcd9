"""What `quantize` found."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
from tabulate import tabulate

from hls4ml_q.exploration.figures import Point
from hls4ml_q.exploration.plot import save_figure
from hls4ml_q.report.plotting import matplotlib
from hls4ml_q.schedule.findings import number_text
from hls4ml_q.technology.resources import kinds_in


@dataclass(frozen=True, repr=False)
class Quantization:
    """What `quantize` gives. It prints as a report. Designs are dicts of plain data."""

    model: onnx.ModelProto  # QONNX
    hls_config: dict[str, Any]  # the given one, with the states' types, and the rate at which designs were compared
    met: bool  # the loss and its margin are within `max_loss`, and the design fits and keeps its targets
    note: str  # why not
    metric: str
    max_loss: float
    samples: int  # that were judged
    before: Point  # the float model's `Score`, and its estimate without any precision set
    after: Point  # the result's `Score`, `Loss` and `Margin`, from the compiled firmware, and its estimate
    layers: list[Point]  # `Name`, `Kind`, `Bits`, and of weights the share of `Zeros`
    points: list[Point]  # every design that was tried, each with the ONNX `File` that holds it

    @property
    def front(self) -> list[Point]:
        """From cheap to costly, the designs that no other beats in both area and loss."""
        best: list[Point] = []
        usable = [point for point in self.points if point["Fits"] and point["MeetsTarget"]] or self.points
        for point in sorted(usable, key=lambda point: (point["Area"], point["Loss"])):
            if not best or point["Loss"] < best[-1]["Loss"]:
                best.append(point)
        return best

    def as_dict(self) -> dict[str, Any]:
        """All but the model."""
        return {
            "Met": self.met,
            "Note": self.note,
            "Metric": self.metric,
            "MaxLoss": self.max_loss,
            "Samples": self.samples,
            "HLSConfig": self.hls_config,
            "Before": self.before,
            "After": self.after,
            "Layers": self.layers,
            "Front": self.front,
        }

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure of loss against area, which is also saved if there is a `path`."""

        def places(points: list[Point]) -> tuple[list[float], list[float]]:
            return [100 * point["Area"] for point in points], [point["Loss"] for point in points]

        figure, front = matplotlib("figure").Figure((8, 5), layout="constrained"), self.front
        axes = figure.add_subplot()
        axes.plot(
            *places([p for p in self.points if p not in front]), "o", color="gray", fillstyle="none", label="tried"
        )
        axes.errorbar(*places(front), [point["Margin"] for point in front], fmt="o-", label="front, with margins")
        axes.plot(*places([self.after]), "*", markersize=16, color="C1", label="result", zorder=3)
        axes.axhline(self.max_loss, linestyle="--", color="C3", label="max_loss")
        axes.set_yscale("symlog", linthresh=2 * self.max_loss)
        axes.set(xlabel="Area: the sum of LUT, DSP and RAM utilization (%)", ylabel=f"Loss in {self.metric}")
        axes.grid(alpha=0.25)
        axes.legend(loc="best")
        if path is not None:
            save_figure(figure, Path(path))
        return figure

    def __repr__(self) -> str:
        layers = [
            [*(own[key] for key in ("Name", "Kind", "Bits")), f"{own['Zeros']:.0%}" if "Zeros" in own else ""]
            for own in self.layers
        ]
        kinds = kinds_in(self.after)
        designs = [[name, *_cells(point, kinds)] for name, point in (("float", self.before), ("quantized", self.after))]
        headers = ["Model", self.metric.capitalize(), *kinds, "Area", "FPS"]
        after = self.after
        worst = f" Its worst is {after['Worst']}, with {after['WorstLoss']:.4f}." if after["Worst"] else ""
        return "\n\n".join(
            [
                tabulate(layers, ["Tensor", "Kind", "Bits", "Zeros"]),
                tabulate(designs, headers, disable_numparse=True, colalign=["left", *["right"] * (len(headers) - 1)]),
                f"The firmware's loss is {after['Loss']:.4f}, with a margin of {after['Margin']:.4f}, on "
                f"{self.samples:,} validation samples.{worst}\n{self.note or f'That is within {self.max_loss:g}.'}",
            ]
        )


def _cells(point: Point, kinds: Sequence[str]) -> list[str]:
    if point.get("Area") is None:
        return [f"{point['Score']:.4f}", *[""] * (len(kinds) + 2)]
    counts = [number_text(point[kind]) for kind in kinds]
    return [f"{point['Score']:.4f}", *counts, f"{number_text(100 * point['Area'])}%", number_text(point["FPS"])]
