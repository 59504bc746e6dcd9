"""The picture of a sweep."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from hls4ml_q.errors import ConfigError, ProjectError
from hls4ml_q.exploration.figures import Point, cost, is_usable
from hls4ml_q.report.plotting import matplotlib
from hls4ml_q.system.files import replacing


def plot_front(points: list[Point], front: list[Point], path: str | os.PathLike[str] | None) -> Any:
    figure = matplotlib("figure").Figure((8, 5), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log")
    points = [point for point in points if not point["Error"]]
    for number, device in enumerate(dict.fromkeys(point["Device"] for point in points)):
        _draw_device(axes, device, points, front, color=f"C{number}")
    _explain_markers(axes, points, front)
    _format_axes(axes, as_area=all(point["Area"] is not None for point in points))
    sources = ", ".join(dict.fromkeys(point["Source"] for point in points))
    axes.set(ylabel="Frames a second", title=f"Pareto front (figures: {sources})" if points else "Every point failed")
    axes.grid(alpha=0.25)
    if points:
        axes.legend(loc="best")
    if path is not None:
        save_figure(figure, Path(path))
    return figure


def _draw_device(axes: Any, device: str, points: list[Point], front: list[Point], color: str) -> None:
    best = [point for point in front if point["Device"] == device]
    own = [point for point in points if point["Device"] == device]
    dominated = [point for point in own if is_usable(point) and point not in best]
    unusable = [point for point in own if not is_usable(point)]
    axes.plot(*_places(best), "o-", drawstyle="steps-post", color=color, label=device, zorder=3)
    axes.plot(*_places(dominated), "o", color=color, fillstyle="none")
    axes.plot(*_places(unusable), "x", color=color)


def _explain_markers(axes: Any, points: list[Point], front: list[Point]) -> None:
    if any(is_usable(point) and point not in front for point in points):
        axes.plot([], [], "o", color="gray", fillstyle="none", label="dominated by another point")
    if not all(map(is_usable, points)):
        axes.plot([], [], "x", color="gray", label="too large, or misses timing")


def _format_axes(axes: Any, as_area: bool) -> None:
    ticker = matplotlib("ticker")
    if as_area:
        axes.set_xlabel("Area: mean utilization of the device's LUT, FF, BRAM and DSP")
        as_text = ticker.FuncFormatter(lambda share, _: f"{100 * share:g}%")
    else:
        axes.set_xlabel("LUT")
        as_text = ticker.EngFormatter(sep="")
    for axis, formatter in ((axes.xaxis, as_text), (axes.yaxis, ticker.EngFormatter(sep=""))):
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5), numticks=20))
        axis.set(major_formatter=formatter, minor_formatter=ticker.NullFormatter())


def save_figure(figure: Any, path: Path) -> None:
    if (kind := path.suffix[1:].lower()) not in figure.canvas.get_supported_filetypes():
        raise ConfigError(f"the format of {str(path)!r} is unknown. End its name in .png, .svg or .pdf.")
    with replacing(path, ProjectError) as file:
        figure.savefig(file, format=kind, dpi=120)


def _places(points: list[Point]) -> tuple[list[float], list[float]]:
    return [cost(point) for point in points], [point["FPS"] for point in points]
