"""What a sweep found: its points and their Pareto front."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from hls4ml_q.exploration.figures import Point, cost, is_usable, label
from hls4ml_q.exploration.plot import plot_front
from hls4ml_q.schedule.findings import number_text
from hls4ml_q.technology.resources import kinds_in


@dataclass(frozen=True, repr=False)
class Exploration:
    """The result of `explore`. `points` and the Pareto `front` are lists of dicts."""

    points: list[Point]  # plain data, in the order of the sweep

    @property
    def front(self) -> list[Point]:
        """For each device, from slow to fast, the usable points that no other beats in both rate and cost.

        The cost is `Area`, the mean of its shares of the device's resources. On an unknown part it is the LUTs.
        """
        front: list[Point] = []
        for device in dict.fromkeys(point["Device"] for point in self.points):
            usable = [point for point in self.points if point["Device"] == device and is_usable(point)]
            best: list[Point] = []
            for point in sorted(usable, key=lambda point: (cost(point), -point["FPS"], point["TargetFPS"] or 0)):
                if not best or point["FPS"] > best[-1]["FPS"]:
                    best.append(point)
            front += best
        return front

    def table(self, all_points: bool = False) -> str:
        """The front, or every point. The errors of failed points follow it."""
        front = self.front
        kinds = list(dict.fromkeys(kind for point in self.points for kind in kinds_in(point)))
        rows = [_row(point, kinds, point in front) for point in (self.points if all_points else front)]
        headers = ["Device", "Clock (ns)", "TargetFPS", "FPS", "Latency", *kinds, "Area", "Source", "Note"]
        aligns = ["left", *["right"] * (len(headers) - 3), "left", "left"]
        lines = [tabulate(rows, headers, disable_numparse=True, colalign=aligns)] if rows else []
        lines.append(f"{len(front)} of {len(self.points)} points are on the Pareto front.")
        lines += [f"Failed: {label(point)}: {point['Error']}" for point in self.points if point["Error"]]
        return "\n".join(lines)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A Matplotlib figure of rate against cost, which is also saved if there is a `path`."""
        return plot_front(self.points, self.front, path)

    def __repr__(self) -> str:
        return self.table()


def _row(point: Point, kinds: list[str], on_front: bool) -> list[str]:
    figures = [point.get(key) for key in ("TargetFPS", "FPS", "LatencyCycles", *kinds)]
    notes = {
        "front": on_front,
        "failed": point["Error"],
        "does not fit": point["Fits"] is False,
        "misses timing": point["MeetsTiming"] is False,
        "below target": point["FPS"] and point["FPS"] * (1 + 1e-9) < (point["TargetFPS"] or 0),
    }
    return [
        point["Device"],
        f"{point['ClockPeriod']:g}",
        *("" if figure is None else number_text(figure) for figure in figures),
        "" if point["Area"] is None else f"{number_text(100 * point['Area'])}%",
        point["Source"] or "",
        ", ".join(note for note, applies in notes.items() if applies),
    ]
