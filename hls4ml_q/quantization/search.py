"""The rounds of a search: plain designs that show the costs, then mixed ones, ever closer to the limit."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor, as_completed
from dataclasses import replace
from pathlib import Path

import numpy as np

from hls4ml_q.errors import ModelError, ProjectError
from hls4ml_q.exploration.figures import Point
from hls4ml_q.exploration.journal import Journal
from hls4ml_q.quantization.allocation import Allocator, EngineAllocator, expected_distortion
from hls4ml_q.quantization.designs import Choice, Plan
from hls4ml_q.quantization.judging import Judge, limit_needed
from hls4ml_q.quantization.rounding import Scales
from hls4ml_q.quantization.sensitivity import Option, options_of
from hls4ml_q.quantization.trial import Outcome, Trial, run_trial
from hls4ml_q.system.files import replacing
from hls4ml_q.system.progress import Progress

# The weights and the activations' bits of the designs to which the costs are fitted first.
_PLAIN = [
    (Choice(8), 8),
    (Choice(4), 4),
    (Choice(6), 6),
    (Choice(3), 6),
    (Choice(6), 3),
    (Choice(2), 4),
    (Choice(4, 0.7), 5),
]
# Of each later round: distortions to aim at, as multiples of that at which the limit seems to be.
_ROUNDS = ([1 / 4, 1 / 2, 1, 2], [0.7, 1.2, 1.7, 3], [0.8, 1.1, 1.35, 1.7])
_SPEED_KEYS = {"TargetFPS", "TargetLatency", "ReuseFactor", "PE", "SIMD", "Pixels", "ParallelizationFactor"}


def is_usable(point: Point) -> bool:
    return point["Fits"] and point["MeetsTarget"]


class Search:
    def __init__(
        self,
        trial: Trial,
        judge: Judge,
        limit: float,
        pool: Executor,
        folder: Path,
        resume: bool,
        progress: Progress,
    ) -> None:
        """`folder` is named by all that the results depend on."""
        self.trial, self._judge, self._limit, self._pool, self._progress = trial, judge, limit, pool, progress
        self._folder, self._journal = folder, Journal(folder.parent, folder.name)
        saved = self._journal.read() if resume else []
        self._saved = {point["Name"]: point for point in saved if not point["File"] or self.file(point).exists()}
        self._points: dict[str, Point] = {}
        self.before: Point | None = None

    def file(self, point: Point) -> Path:
        return self._folder / point["File"]

    @property
    def points(self) -> list[Point]:
        return [point for point in self._points.values() if point["Plan"] and not point["Error"]]

    def passes(self, point: Point) -> bool:
        return limit_needed(point) <= self._limit

    def run(self) -> None:
        network = self.trial.network
        plain = [Plan.uniform(network, Scales.SHIFTS, *widths) for widths in _PLAIN]
        self._progress.start("Trying uniform widths", len(plain) + len(Scales))
        if not self._has_speed():
            self._hold_rate(plain[0])
        others = [replace(plain[1], scales=scales) for scales in Scales if scales is not Scales.SHIFTS]
        self.before, *tried = self._try([None, *plain, *others])
        if not self.points:
            raise ModelError(f"no quantized design can be built: {tried[0]['Error']}")
        scales = _best_scales(tried[2], [tried[1], *tried[len(plain) :]])
        self._progress.start("Measuring each tensor's sensitivity", 2 * len(plain[0].choices))
        options = options_of(network, scales, self.trial.fitted, self._progress.advance)
        self._progress.start("Trying mixed widths", sum(map(len, _ROUNDS)))
        for multiples in _ROUNDS:
            for point in self.points:
                point["Expected"] = expected_distortion(options, Plan.from_data(point["Plan"]))
            allocator, edge = self._allocator(options), self._edge()
            self._try([allocator.plan(scales, edge * multiple) for multiple in multiples])

    def _allocator(self, options: Mapping[str, list[Option]]) -> Allocator | EngineAllocator:
        """For the architecture of the best design so far, from the designs that have it."""
        best = min(self.trusted(), key=lambda point: (not is_usable(point), point["Area"]), default=None)
        on_engine = (best or min(self.points, key=lambda point: point["Distortion"]))["Engine"]
        alike = [(Plan.from_data(point["Plan"]), point) for point in self.points if point["Engine"] == on_engine]
        if not on_engine:
            return Allocator(self.trial.network, options, [(plan, point["Areas"]) for plan, point in alike])
        rate = self.trial.config["HLSConfig"].get("Model", {}).get("TargetFPS", 0)
        costs = [(plan, point["Area"] * max(rate / point["FPS"], 1)) for plan, point in alike]
        return EngineAllocator(self.trial.network, options, costs)

    def trusted(self) -> list[Point]:
        """The designs that pass. Of many that are worse, one would by chance: none counts behind two that fail."""
        passing: list[Point] = []
        failures = 0
        for point in sorted(self.points, key=lambda point: point["Distortion"]):
            failures = 0 if self.passes(point) else failures + 1
            if failures == 2 and passing:
                break
            passing += [point] * (not failures)
        return passing

    def _edge(self) -> float:
        """The expected distortion at which the limit is likely to be reached."""
        if not (passing := self.trusted()):
            best = min(self.points, key=lambda point: point["Expected"])
            # Far from the float model, errors no longer add up, and the expected distortion is too high.
            return min(best["Expected"], best["Distortion"]) * min(self._limit / (limit_needed(best) + 1e-12), 0.5) ** 2
        last = max(point["Expected"] for point in passing)
        failing = [point["Expected"] for point in self.points if point["Expected"] > last]
        return math.sqrt(last * min(failing, default=4 * last))

    def _has_speed(self) -> bool:
        config = self.trial.config["HLSConfig"]
        entries = [
            config.get("Model", {}),
            *config.get("LayerType", {}).values(),
            *config.get("LayerName", {}).values(),
        ]
        return any(_SPEED_KEYS.intersection(entry) for entry in entries)

    def _hold_rate(self, plan: Plan) -> None:
        """Left alone, the planner would spend on speed what a narrower design saves."""
        (point,) = self._try([plan], counts=False)
        if not point["Error"]:
            config = self.trial.config["HLSConfig"]
            config = config | {"Model": config.get("Model", {}) | {"TargetFPS": point["FPS"]}}
            self.trial = replace(self.trial, config={**self.trial.config, "HLSConfig": config})
        self._points.clear()

    def _try(self, plans: Iterable[Plan | None], counts: bool = True) -> list[Point]:
        names, futures = [], {}
        for plan in plans:
            text = json.dumps(
                [plan and plan.as_data(), self.trial.config["HLSConfig"].get("Model", {}).get("TargetFPS")]
            )
            names.append(name := hashlib.sha256(text.encode()).hexdigest()[:12])
            if name not in self._saved and name not in names[:-1]:
                futures[self._pool.submit(run_trial, replace(self.trial, plan=plan))] = name, plan
            elif counts:
                self._progress.advance()
        try:
            for future in as_completed(futures):
                self._record(*futures[future], future.result())
                if counts:
                    self._progress.advance()
        finally:
            for future in futures:
                future.cancel()
        self._points |= {name: self._saved[name] for name in names}
        return [self._saved[name] for name in names]

    def _record(self, name: str, plan: Plan | None, outcome: Outcome) -> None:
        point = {"Name": name, "Plan": plan and plan.as_data(), "File": None, **outcome.figures}
        if outcome.model:
            point |= self._judge(outcome.outputs, outcome.scores).as_figures() | {"File": f"{name}.onnx"}
            self._folder.mkdir(exist_ok=True)
            with replacing(self.file(point), ProjectError) as file:
                file.write(outcome.model)
        self._journal.append(point)
        self._saved[name] = point


def _best_scales(wider: Point, rivals: list[Point]) -> Scales:
    """The rivals have equal widths. A design that is wider than the first tells what less distortion is worth."""
    first = rivals[0]
    if any(point["Error"] for point in (wider, *rivals)) or not 0 < wider["Distortion"] < first["Distortion"]:
        return Scales.SHIFTS
    price = max(wider["Area"] - first["Area"], 0) / np.log(first["Distortion"] / wider["Distortion"])
    best = min(rivals, key=lambda point: point["Area"] + price * np.log(point["Distortion"] + 1e-300))
    return Scales(best["Plan"]["Scales"])
