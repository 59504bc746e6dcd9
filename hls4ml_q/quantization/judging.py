"""What a design loses against the float model, on samples that were not fitted, and how sure that figure is."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hls4ml_q.errors import ConfigError, DataError
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.samples.batches import present

log = logging.getLogger(__name__)

TASKS = ("classification", "regression")
DEVIATIONS = 1.28  # in the margin: nine times in ten, the true loss is below the measured one plus that
_RESAMPLINGS = 100

Metric = Callable[[Any, Any], float]
Outputs = Sequence[np.ndarray]


@dataclass(frozen=True)
class Verdict:
    score: float
    loss: float
    margin: float


@dataclass(frozen=True)
class Classes:
    """How the first output names a class."""

    axis: int | None  # of its scores, with the samples on axis 0; None if each score decides alone, or is the class
    threshold: float | None = None  # of such a score

    @classmethod
    def of(cls, y: np.ndarray, ending: SourceNode | None, labels: np.ndarray | None) -> Classes:
        if y.dtype.kind != "f":
            return cls(None)
        each_alone = cls(None, 0.5 if y.min() >= 0 and y.max() <= 1 else 0)
        if not (axes := [axis for axis in range(1, y.ndim) if y.shape[axis] > 1]):
            return each_alone
        if labels is None and ending and ending.op == "Sigmoid":
            return each_alone
        if labels is not None and labels.size < y.size:
            axes = [axis for axis in axes if np.squeeze(y.take(0, axis)).shape == np.squeeze(labels).shape] or axes
        elif labels is not None and labels.size == y.size and np.isin(labels, (0, 1)).all():
            axes = [axis for axis in axes if (labels.reshape(y.shape).sum(axis) == 1).all()]
        if not axes:
            return each_alone
        stated = ending.attributes.get("axis", -1) % y.ndim if ending else None
        return cls(stated if stated in axes else axes[0])

    def decisions(self, y: np.ndarray) -> np.ndarray:
        if self.axis:
            return y.argmax(self.axis).reshape(len(y), -1)
        return y.reshape(len(y), -1)[:, :1] if self.threshold is None else y.reshape(len(y), -1) > self.threshold

    def checked(self, labels: np.ndarray, y: np.ndarray) -> np.ndarray:
        """As decisions. They may be one-hot."""
        if self.axis and labels.size == y.size:
            return self.decisions(labels.reshape(y.shape))
        if labels.size != (wanted := self.decisions(y)).size:
            raise DataError(
                f"the labels have the shape {labels.shape}, and the model's output {y.shape}. "
                "Give a class index for each sample, or values in the output's shape."
            )
        count = y.shape[self.axis] if self.axis else math.inf if self.threshold is None else 2
        if len(wrong := np.flatnonzero((labels % 1 != 0) | (labels >= count) | ((labels < 0) & (count < math.inf)))):
            raise DataError(
                f"label {wrong[0]} is {labels.flat[wrong[0]]:g}, but the model's classes are the whole numbers from 0"
                + f" to {count - 1}" * (count < math.inf)
                + ". Number them so, or give task='regression'."
            )
        return labels.reshape(wanted.shape)


def task_of(task: str | None, y: np.ndarray, ending: SourceNode | None, labels: np.ndarray | None) -> str:
    """Bare scores without labels count as a regression, whose limit is the stricter."""
    if task is not None and task not in TASKS:
        raise ConfigError(f"task={task!r} is unknown. Give {' or '.join(map(repr, TASKS))}.")
    if task or labels is None:
        return task or TASKS[ending is None]
    return TASKS[not (labels.size < y.size or np.isin(labels, (0, 1)).all() or y.dtype.kind != "f")]


def _relative_error(y: np.ndarray, wanted: np.ndarray) -> float:
    return float(np.linalg.norm(y.astype(float) - wanted) / (np.linalg.norm(wanted.astype(float)) or 1))


class Judge:
    """`floats` are the float model's outputs for all samples, of which those in `rows` are judged.

    Labels and classes are about the first output. The outputs numbered in `others` must stay near the float model's.
    """

    def __init__(
        self,
        floats: Outputs,
        labels: np.ndarray | None,
        rows: np.ndarray,
        ending: SourceNode | None,
        task: str | None,
        metric: Metric | None,
        others: Sequence[int] = (),
    ) -> None:
        self._others = () if metric else others
        self._floats, self._metric, self._classes = [y[rows] for y in floats], metric, None
        self._wanted: Any = self._floats if labels is None else labels[rows]
        if metric:
            self.name = getattr(metric, "__name__", "metric").strip("<>").replace("lambda", "metric")
            self._wanted = present(self._floats) if labels is None else self._wanted
        elif task_of(task, floats[0], ending, labels) == "classification":
            self._classes, self.name = (
                Classes.of(floats[0], ending, labels),
                "agreement" if labels is None else "accuracy",
            )
            self._wanted = (
                self._classes.decisions(floats[0]) if labels is None else self._classes.checked(labels, floats[0])
            )
            self._wanted = self._wanted[rows]
        else:
            if labels is not None and np.squeeze(labels).shape != np.squeeze(floats[0]).shape:
                raise DataError(
                    f"the labels have the shape {labels.shape}, but the model's output has {floats[0].shape}."
                )
            self._wanted = self._floats if labels is None else [labels[rows].reshape(self._floats[0].shape)]
            self.name = "relative error"
        self._sign = -1 if self.name == "relative error" and not metric else 1
        self._all = np.arange(len(rows))
        self._draws = np.random.default_rng(0).integers(0, len(rows), (_RESAMPLINGS, len(rows)))
        try:
            self.before = self._score(self._floats, self._all)
        except (TypeError, ValueError, IndexError) as problem:
            raise DataError(
                f"the metric fails on the float model's outputs: {problem}. It must take the labels and the outputs, "
                "and give one number."
            ) from problem
        if not math.isfinite(self.before):
            raise DataError(f"the metric gives {self.before} for the float model. It must give a finite number.")
        # One sample that is not there might have gone wrong.
        self.least_margin = DEVIATIONS / len(rows) * self._worth_of_all(labels, ending)
        if self._classes and labels is not None:
            self._warn_if_no_better_than_chance()

    def _worth_of_all(self, labels: np.ndarray | None, ending: SourceNode | None) -> float:
        """What the score loses if every decision goes wrong. A regression's errors all show, so it has none."""
        if self._metric and (ending if labels is None else not (labels % 1).any()):
            shuffled = [y[np.random.default_rng(0).permutation(len(y))] for y in self._floats]
            return float(np.nan_to_num(abs(self.before - self._score(shuffled, self._all))))
        return float(self._classes is not None)

    def _warn_if_no_better_than_chance(self) -> None:
        commonest = np.unique(self._wanted, return_counts=True)[1].max() / self._wanted.size
        if self.before <= commonest < 1:
            log.warning(
                "The float model's accuracy is %.3f, and always predicting the most common label scores %.3f. "
                "Check that the labels and the data's scaling are those of its training.",
                self.before,
                commonest,
            )

    def _hits(self, outputs: Outputs) -> np.ndarray:
        assert self._classes
        return (self._classes.decisions(outputs[0]) == self._wanted).mean(1)

    def _score(self, outputs: Outputs, rows: np.ndarray) -> float:
        if self._classes:
            return float(self._hits(outputs)[rows].mean())
        if self._metric:
            wanted = [y[rows] for y in self._wanted] if isinstance(self._wanted, list) else self._wanted[rows]
            return float(self._metric(wanted, present([y[rows] for y in outputs])))
        return max(_relative_error(y[rows], wanted[rows]) for y, wanted in zip(outputs, self._wanted))

    def __call__(self, outputs: Outputs) -> Verdict:
        outputs = [y.reshape(like.shape) for y, like in zip(outputs, self._floats, strict=True)]
        score = self._score(outputs, self._all)
        if self._classes:
            changes = self._hits(self._floats) - self._hits(outputs)
            margin = self.least_margin * math.sqrt(changes.var() * len(changes) + 1)
        else:
            losses = [self._score(self._floats, rows) - self._score(outputs, rows) for rows in self._resamplings()]
            margin = math.hypot(DEVIATIONS * float(np.nanstd(losses)), self.least_margin)
        verdicts = [Verdict(score, self._sign * (self.before - score), margin)]
        for y, wanted in ((outputs[number], self._floats[number]) for number in self._others):
            spread = np.std([_relative_error(y[rows], wanted[rows]) for rows in self._draws])
            verdicts.append(Verdict(score, _relative_error(y, wanted), DEVIATIONS * float(spread)))
        return max(verdicts, key=lambda each: each.loss + each.margin)

    def _resamplings(self) -> list[np.ndarray]:
        """A draw can lack a rare class, without which a metric such as an AUC has no value."""
        if self._metric and isinstance(self._wanted, np.ndarray) and not (self._wanted % 1).any():
            kinds = len(np.unique(self._wanted))
            return [rows for rows in self._draws if len(np.unique(self._wanted[rows])) == kinds] or list(self._draws)
        return list(self._draws)
