"""What a design loses against the float model, on samples that were not fitted, and how sure that figure is."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hls4ml_q.errors import ConfigError, DataError
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.quantization.classes import DEVIATIONS, Classes, ClassLosses
from hls4ml_q.quantization.labels import as_indices
from hls4ml_q.quantization.relative_error import RelativeError, root_mean_square
from hls4ml_q.samples.batches import present

log = logging.getLogger(__name__)

TASKS = ("classification", "regression")
ONE_PART = 5  # a single class or channel may lose so many times the limit
_RESAMPLINGS = 100

Metric = Callable[[Any, Any], float]


@dataclass(frozen=True)
class Results:
    """Of a model. Each array is `(N, ...)`."""

    outputs: Sequence[np.ndarray]
    scores: np.ndarray  # the first output before its softmax, sigmoid or ranking

    def __getitem__(self, rows: np.ndarray) -> Results:
        return Results([y[rows] for y in self.outputs], self.scores[rows])


@dataclass(frozen=True)
class Verdict:
    score: float
    loss: float
    margin: float
    worst: str = ""  # the class or channel that loses most
    worst_loss: float = 0  # with its margin

    def as_figures(self) -> dict[str, Any]:
        figures = {"Score": self.score, "Loss": self.loss, "Margin": self.margin}
        return figures | {"Worst": self.worst, "WorstLoss": self.worst_loss}


def limit_needed(figures: dict[str, Any]) -> float:
    """The lowest `max_loss` at which a design passes."""
    return max(figures["Loss"] + figures["Margin"], figures["WorstLoss"] / ONE_PART)


def task_of(task: str | None, y: np.ndarray, ending: SourceNode | None, labels: np.ndarray | None) -> str:
    """Bare scores without labels count as a regression, whose limit is the stricter."""
    if task is not None and task not in TASKS:
        raise ConfigError(f"task={task!r} is unknown. Give {' or '.join(map(repr, TASKS))}.")
    if task or labels is None:
        return task or TASKS[ending is None]
    if labels.dtype.kind == "U":
        return TASKS[0]
    return TASKS[not (labels.size < y.size or np.isin(labels, (0, 1)).all() or y.dtype.kind != "f")]


class Judge:
    """`floats` are the float model's results for all samples, of which those in `rows` are judged.

    `masked` tells which of their values are masked. Labels and classes are about the first output. The outputs
    numbered in `others` must stay near the float model's. `class_names` are those that the model's file lists.
    """

    def __init__(
        self,
        floats: Results,
        masked: Results,
        labels: np.ndarray | None,
        rows: np.ndarray,
        ending: SourceNode | None,
        task: str | None,
        metric: Metric | None,
        others: Sequence[int] = (),
        class_names: Sequence[str] = (),
    ) -> None:
        self._floats, masked, y = floats[rows], masked[rows], floats.outputs[0]
        self._draws = np.random.default_rng(0).integers(0, len(rows), (_RESAMPLINGS, len(rows)))
        self._main: _OwnMetric | _Accuracy | _Regression
        if metric:
            self.name = getattr(metric, "__name__", "metric").strip("<>").replace("lambda", "metric")
            self._main, others = _OwnMetric(metric, self._floats, labels, rows, ending, self._draws), ()
        elif task_of(task, y, ending, labels) == "classification":
            self.name, classes = "agreement" if labels is None else "accuracy", Classes.of(y, ending, labels)
            if labels is not None and labels.dtype.kind == "U":
                labels = as_indices(labels, class_names, classes.decisions(y), classes.count(y))
            wanted = classes.decisions(y) if labels is None else classes.checked(labels, y)
            self._main = _Accuracy(classes, self._floats, masked, wanted[rows], ending)
            if labels is not None:
                self._main.warn_if_no_better_than_chance()
        else:
            self.name, targets = "relative error", _checked_targets(labels, y)[rows]
            self._main = _Regression(0, self._floats, masked, targets, self._draws)
            others = range(1, len(floats.outputs)) if labels is None else others
        self._others = [_Regression(n, self._floats, masked, self._floats.outputs[n], self._draws) for n in others]
        self.before, self.least_margin = self._main.before, self._main.least_margin
        self.needs_scores = isinstance(self._main, _Accuracy) and ending is not None

    def __call__(self, outputs: Sequence[np.ndarray], scores: np.ndarray | None = None) -> Verdict:
        """Without `scores`, the first output stands for them."""
        outputs = [y.reshape(like.shape) for y, like in zip(outputs, self._floats.outputs, strict=True)]
        results = Results(outputs, outputs[0] if scores is None else scores.reshape(self._floats.scores.shape))
        verdicts = [judge(results) for judge in (self._main, *self._others)]
        overall = max(verdicts, key=lambda each: each.loss + each.margin)
        part = max(verdicts, key=lambda each: each.worst_loss)
        return replace(overall, score=verdicts[0].score, worst=part.worst, worst_loss=part.worst_loss)


def _checked_targets(labels: np.ndarray | None, y: np.ndarray) -> np.ndarray:
    if labels is None:
        return y
    if labels.dtype.kind == "U":
        raise DataError("the labels are text, which a regression cannot have. Give numbers, or leave out task.")
    if np.squeeze(labels).shape != np.squeeze(y).shape:
        raise DataError(f"the labels have the shape {labels.shape}, but the model's output has {y.shape}.")
    return labels.reshape(y.shape)


class _Accuracy:
    def __init__(
        self, classes: Classes, floats: Results, masked: Results, wanted: np.ndarray, ending: SourceNode | None
    ) -> None:
        self._classes, self._wanted = classes, wanted
        self._float_hits = self._hits(floats)
        self.before = float(self._float_hits.mean())
        self.least_margin = DEVIATIONS / len(wanted)  # one sample that is not there might have gone wrong
        self._by_class = ClassLosses(classes, floats.outputs[0], wanted, floats.scores, masked.scores, ending)

    def _hits(self, results: Results) -> np.ndarray:
        return (self._classes.decisions(results.outputs[0]) == self._wanted).mean(1)

    def warn_if_no_better_than_chance(self) -> None:
        commonest = np.unique(self._wanted, return_counts=True)[1].max() / self._wanted.size
        if self.before <= commonest < 1:
            log.warning(
                "The float model's accuracy is %.3f, and always predicting the most common label scores %.3f. "
                "Check that the labels and the data's scaling are those of its training.",
                self.before,
                commonest,
            )

    def __call__(self, results: Results) -> Verdict:
        changes = self._float_hits - (hits := self._hits(results))
        margin = self.least_margin * math.sqrt(changes.var() * len(changes) + 1)
        losses = self._by_class.of(results.outputs[0], results.scores)
        worst = self._by_class.name(int(losses.argmax()))
        return Verdict(float(hits.mean()), float(changes.mean()), margin, worst, float(losses.max()))


class _Regression:
    """Of the output of this `number`."""

    least_margin = 0.0  # its errors all show

    def __init__(self, number: int, floats: Results, masked: Results, targets: np.ndarray, draws: np.ndarray) -> None:
        self._number, self._error = number, RelativeError(targets, masked.outputs[number])
        drawn = [np.bincount(rows, minlength=len(targets)) for rows in draws]
        self._weights = np.stack([np.ones(len(targets)), *drawn])  # the first takes each sample once
        self._floats = self._error.of(floats.outputs[number], self._weights)
        self.before = float(root_mean_square(self._floats[0]))

    def __call__(self, results: Results) -> Verdict:
        errors = self._error.of(results.outputs[self._number], self._weights)
        losses, by_channel = root_mean_square(errors) - root_mean_square(self._floats), errors - self._floats
        bounds = by_channel[0] + DEVIATIONS * by_channel[1:].std(0)
        worst = f"channel {bounds.argmax()}" + (f" of output {self._number}" if len(results.outputs) > 1 else "")
        loss, margin = float(losses[0]), DEVIATIONS * float(losses[1:].std())
        return Verdict(self.before + loss, loss, margin, worst, float(bounds.max()))


class _OwnMetric:
    """The user's. Without labels, the float model's outputs stand for them."""

    def __init__(
        self,
        metric: Metric,
        floats: Results,
        labels: np.ndarray | None,
        rows: np.ndarray,
        ending: SourceNode | None,
        draws: np.ndarray,
    ) -> None:
        self._metric, self._floats, self._all = metric, floats, np.arange(len(rows))
        self._labels = None if labels is None else labels[rows]
        try:
            self.before = self._score(floats, self._all)
        except (TypeError, ValueError, IndexError) as problem:
            raise DataError(
                f"the metric fails on the float model's outputs: {problem}. It must take the labels and the outputs, "
                "and give one number."
            ) from problem
        if not math.isfinite(self.before):
            raise DataError(f"the metric gives {self.before} for the float model. It must give a finite number.")
        self._draws, self.least_margin = list(draws), 0.0
        has_classes = labels is not None and (labels.dtype.kind == "U" or not (labels % 1).any())
        if (
            labels is not None and has_classes
        ):  # a draw can lack a rare class, without which a metric such as an AUC has no value
            kinds = np.unique(labels[rows], return_inverse=True)[1].reshape(len(rows), -1)
            self._draws = [draw for draw in draws if len(np.unique(kinds[draw])) > kinds.max()] or self._draws
        if has_classes or (ending and labels is None):  # one sample that is not there might have gone wrong
            shuffled = floats[np.random.default_rng(0).permutation(len(rows))]
            worth_of_all = float(np.nan_to_num(abs(self.before - self._score(shuffled, self._all))))
            self.least_margin = DEVIATIONS / len(rows) * worth_of_all

    def _score(self, results: Results, rows: np.ndarray) -> float:
        wanted = present(self._floats[rows].outputs) if self._labels is None else self._labels[rows]
        return float(self._metric(wanted, present(results[rows].outputs)))

    def __call__(self, results: Results) -> Verdict:
        score = self._score(results, self._all)
        losses = [self._score(self._floats, rows) - self._score(results, rows) for rows in self._draws]
        return Verdict(score, self.before - score, math.hypot(DEVIATIONS * float(np.nanstd(losses)), self.least_margin))
