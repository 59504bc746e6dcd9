"""Charts with a row for each layer."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hls4ml_q.report.plotting import AMBER, BLUE, GREY, matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FLOAT_NOISE = 1e-12  # of a tensor's largest value: what float64 leaves of a zero
_MAX_INCHES = 600  # matplotlib draws no picture much longer
_BINS = 48


@dataclass(frozen=True, eq=False)
class Series:
    label: str
    values: np.ndarray
    span: tuple[float, float] | None = None  # the finest step and the largest magnitude of its type


def _rows(labels: Sequence[str], title: str, quantity: str) -> tuple[Figure, Axes]:
    size = (6.5 + 0.07 * max(map(len, labels)), min(1.6 + 0.28 * len(labels), _MAX_INCHES))
    figure, axes = matplotlib("pyplot").subplots(figsize=size, layout="constrained")
    axes.set(title=title, xlabel=quantity, ylim=(len(labels) - 0.4, -0.6), axisbelow=True)
    axes.set_yticks(range(len(labels)), labels, size=9)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x", color="0.92")
    axes.spines[["top", "right", "left"]].set_visible(False)
    return figure, axes


def _legend(figure: Figure, entries: Mapping[str, str]) -> None:
    patches = [matplotlib("patches").Patch(color=colour, label=label) for label, colour in entries.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), frameon=False, fontsize=9)


def _box(axes: Axes, row: int, values: np.ndarray, colour: str) -> None:
    least, lower, median, upper, most = np.percentile(values, [0, 25, 50, 75, 100])
    axes.plot([least, most], [row, row], color=colour, marker="|", linewidth=1)
    axes.barh(row, upper - lower, 0.45, lower, color=colour, zorder=2)
    axes.plot([median] * 2, [row - 0.3, row + 0.3], color="black", linewidth=1.2)


def _density(axes: Axes, row: int, values: np.ndarray, mirrored: bool) -> None:
    exponents = np.log2(values)
    counts, edges = np.histogram(exponents, _BINS, (exponents.min() - 0.1, exponents.max() + 0.1))
    heights = 0.76 * counts / counts.max()
    base = row + (heights / 2 if mirrored else 0.38)
    axes.stairs(base - heights, 2.0**edges, baseline=base, fill=True, color=BLUE[0], zorder=2)


def magnitude_chart(series: Sequence[Series], title: str, quantity: str, style: str) -> Figure | None:
    if not series:
        return None
    figure, axes = _rows([each.label for each in series], title, f"|{quantity}|, without zeros")
    axes.set_xscale("log", base=2)
    axes.use_sticky_edges = False
    for row, each in enumerate(series):
        if each.span:
            finest, largest = each.span
            axes.barh(row, largest - finest, 0.84, finest, color="0.88", edgecolor="0.88")
        magnitudes = np.abs(np.asarray(each.values, np.float64)).ravel()
        magnitudes = magnitudes[np.isfinite(magnitudes)]
        if not (magnitudes := magnitudes[magnitudes > _FLOAT_NOISE * magnitudes.max(initial=0)]).size:
            axes.text(0.01, row, "all zero", transform=axes.get_yaxis_transform(), va="center", color=GREY[0])
        elif style == "boxplot":
            _box(axes, row, magnitudes, BLUE[0])
        else:
            _density(axes, row, magnitudes, mirrored=style == "violinplot")
    entries = {"extremes and quartiles" if style == "boxplot" else "values": BLUE[0]}
    _legend(figure, entries | ({"range of the type: LSB to largest value": "0.88"} if series[0].span else {}))
    return figure


def error_chart(
    pairs: Mapping[str, tuple[np.ndarray, np.ndarray]], approximate: Collection[str], as_norm: bool
) -> Figure:
    """`pairs` has each layer's values and what they should be."""
    quantity = "norm of the error, in % of the norm of" if as_norm else "error, in % of the largest of"
    figure, axes = _rows(list(pairs), "Firmware against the ONNX model", f"{quantity} the layer's values")
    axes.axvline(0, color=GREY[0], linewidth=0.8)
    for row, (name, (found, wanted)) in enumerate(pairs.items()):
        error, largest = found - wanted, np.abs(wanted).max() or 1
        colour = (AMBER if name in approximate else BLUE)[0]
        if np.abs(error).max() <= _FLOAT_NOISE * largest:
            axes.annotate("equal", (0, row), (4, 0), textcoords="offset points", va="center", color=GREY[0], size=9)
        elif as_norm:
            axes.barh(row, 100 * np.linalg.norm(error) / (np.linalg.norm(wanted) or 1), 0.6, color=colour)
        else:
            _box(axes, row, 100 * error / largest, colour)
    axes.use_sticky_edges = as_norm
    if not axes.patches:
        axes.set_xlim(0 if as_norm else -1, 1)
    _legend(figure, {"approximate layer": AMBER[0], "exact layer: its error comes from upstream": BLUE[0]})
    return figure
