"""The rounds of a search: plain designs that show the costs, then mixed ones, ever closer to the limit."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from dataclasses import replace
from pathlib import Path

import numpy as np

from hls4ml_q.errors import ModelError, ProjectError
from hls4ml_q.exploration.figures import Point
from hls4ml_q.exploration.journal import Journal
from hls4ml_q.quantization.allocation import Allocator, expected_distortion
from hls4ml_q.quantization.designs import Choice, Plan
from hls4ml_q.quantization.engine_allocation import EngineAllocator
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
_LARGE_MODEL = 1 << 20  # weights: an estimate of its engine takes far longer than a run of its samples
_MOST_AIMS = 5
_FIRST_AIM = 0.05  # at most
_NEARLY = 0.98  # of the limit
_RESERVES = (1, 0.75, 0.5)  # of the distortion that passed in floats, in case the firmware then misses the limit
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
        self._reserves: Iterator[Plan] = iter(())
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
        rivals = [replace(plain[1], scales=scales) for scales in (Scales.ANY, Scales.ONE_SHIFT)]
        self._progress.start("Trying uniform widths", 1 + len(plain) + len(rivals))
        if not self._has_speed():
            self._hold_rate(plain[0])
        if sum(matrix.weights.size for matrix in network.matrices.values()) >= _LARGE_MODEL and not network.states:
            (first,) = self._try(plain[:1], counts=False)
            if not first["Error"] and first["Engine"]:
                self._run_large(first)
                return
        self.before, *tried = self._try([None, *plain, *rivals])
        if not self.points:
            raise ModelError(f"no quantized design can be built: {tried[0]['Error']}")
        scales = Scales.ENGINE if self._best()["Engine"] else _best_scales(tried[2], [tried[1], *tried[len(plain) :]])
        options = self._options(scales, prunes=True)
        self._progress.start("Trying mixed widths", sum(map(len, _ROUNDS)))
        for multiples in _ROUNDS:
            for point in self.points:
                point["Expected"] = expected_distortion(options, Plan.from_data(point["Plan"]))
            allocator, edge = self._allocator(options), self._edge()
            self._try([allocator.plan(scales, edge * multiple) for multiple in multiples])

    def _run_large(self, first: Point) -> None:
        """On the engine. Plans are only run until one is near the limit, and that one is estimated."""
        self._set(PipelineStyle="engine")
        options = self._options(Scales.ENGINE, prunes=False)
        allocator = self._allocator(options)
        self._progress.start("Trying mixed widths", _MOST_AIMS)
        aim = self._largest_aim(allocator, options, min(first["Distortion"] * self._room(first), _FIRST_AIM))
        self._reserves = (allocator.plan(Scales.ENGINE, aim * share) for share in _RESERVES)
        self._progress.start("Estimating the best design")
        self.try_a_reserve()

    def _largest_aim(
        self, allocator: Allocator | EngineAllocator, options: Mapping[str, list[Option]], aim: float
    ) -> float:
        """The expected distortion of the cheapest plan that was seen to pass, or else less than any that failed."""
        passed, failed = 0.0, math.inf
        for _ in range(_MOST_AIMS):
            plan = allocator.plan(Scales.ENGINE, aim)
            (point,), expected = self._try([plan], is_estimated=False), expected_distortion(options, plan)
            if point["Error"]:
                raise ModelError(f"no quantized design can be built: {point['Error']}")
            passed, failed = (aim, failed) if self.passes(point) else (passed, min(aim, expected))
            aim = expected * float(np.clip(self._room(point), 1 / 8, 4))
            if self.passes(point) and aim <= passed:
                break
            if not passed < aim < failed:
                aim = math.sqrt(passed * failed) or failed / 2
        return passed or aim

    def _room(self, point: Point) -> float:
        """The factor on its distortion that would take a design to the limit."""
        return (_NEARLY * self._limit / (limit_needed(point) + 1e-12)) ** 2

    def try_a_reserve(self) -> None:
        """Of a large model, only the designs that are needed get an estimate, each more accurate than the last."""
        for plan in self._reserves:
            (point,) = self._try([plan], counts=False)
            if not point["Error"] and self.passes(point):
                return

    def _options(self, scales: Scales, prunes: bool) -> dict[str, list[Option]]:
        network = self.trial.network
        tensors = len(Plan.uniform(network, scales, Choice(8), 8).choices)
        self._progress.start("Measuring each tensor's sensitivity", 2 * tensors)
        return options_of(network, scales, self.trial.fitted, self._progress.advance, prunes)

    def _best(self) -> Point:
        best = min(self.trusted(), key=lambda point: (not is_usable(point), point["Area"]), default=None)
        return best or min(self.points, key=lambda point: point["Distortion"])

    def _allocator(self, options: Mapping[str, list[Option]]) -> Allocator | EngineAllocator:
        """For the architecture of the best design so far."""
        if (best := self._best())["Engine"]:
            rate = self.trial.config["HLSConfig"].get("Model", {}).get("TargetFPS", best["FPS"])
            return EngineAllocator(self.trial.network, options, self.trial.fitted, best["BusRate"] / rate)
        measured = [(Plan.from_data(point["Plan"]), point["Areas"]) for point in self.points if not point["Engine"]]
        return Allocator(self.trial.network, options, measured)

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
            self._set(TargetFPS=point["FPS"])
        self._points.clear()

    def _set(self, **settings: object) -> None:
        config = self.trial.config["HLSConfig"]
        config = config | {"Model": config.get("Model", {}) | settings}
        self.trial = replace(self.trial, config={**self.trial.config, "HLSConfig": config})

    def _try(self, plans: Iterable[Plan | None], counts: bool = True, is_estimated: bool = True) -> list[Point]:
        names, futures = [], {}
        rate = self.trial.config["HLSConfig"].get("Model", {}).get("TargetFPS")
        for plan in plans:
            text = json.dumps([plan and plan.as_data(), rate, is_estimated])
            names.append(name := hashlib.sha256(text.encode()).hexdigest()[:12])
            if name not in self._saved and name not in names[:-1]:
                trial = replace(self.trial, plan=plan, is_estimated=is_estimated)
                futures[self._pool.submit(run_trial, trial)] = name, plan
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
        if is_estimated:
            self._points |= {name: self._saved[name] for name in names}
        return [self._saved[name] for name in names]

    def _record(self, name: str, plan: Plan | None, outcome: Outcome) -> None:
        point = {"Name": name, "Plan": plan and plan.as_data(), "File": None, **outcome.figures}
        if outcome.outputs:
            point |= self._judge(outcome.outputs, outcome.scores).as_figures()
        if outcome.model:
            point["File"] = f"{name}.onnx"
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
