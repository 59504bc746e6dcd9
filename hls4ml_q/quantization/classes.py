"""A classifier's decisions, and what each of its classes loses in a design."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hls4ml_q.errors import DataError
from hls4ml_q.ir.source import SourceNode
from hls4ml_q.quantization.relative_error import by_channel

DEVIATIONS = 1.28  # in a margin: nine times in ten, the true loss is below the measured one plus that
_NEAREST = 32  # a class's scores are compared on its own samples, and on so many of those that come nearest to it


def _possible_class_axes(y: np.ndarray, ending: SourceNode | None, labels: np.ndarray | None) -> list[int]:
    """Those along which the scores may compete. There is none if each score decides alone."""
    axes = [axis for axis in range(1, y.ndim) if y.shape[axis] > 1]
    if labels is None:
        return [] if ending and ending.op == "Sigmoid" else axes
    if labels.size < y.size:
        return [axis for axis in axes if np.squeeze(y.take(0, axis)).shape == np.squeeze(labels).shape] or axes
    if labels.size == y.size and np.isin(labels, (0, 1)).all():
        return [axis for axis in axes if (labels.reshape(y.shape).sum(axis) == 1).all()]  # one-hot
    return axes


@dataclass(frozen=True)
class Classes:
    """How the first output names a class."""

    axis: int | None  # of its scores, with the samples on axis 0; None if each score decides alone, or is the class
    threshold: float | None = None  # of such a score
    ranked: bool = False  # the output lists classes from the best on

    @classmethod
    def of(cls, y: np.ndarray, ending: SourceNode | None, labels: np.ndarray | None) -> Classes:
        if y.dtype.kind != "f":
            return cls(None, ranked=ending is not None and ending.op == "TopK")
        if not (axes := _possible_class_axes(y, ending, labels)):
            are_probabilities = y.min() >= 0 and y.max() <= 1
            return cls(None, threshold=0.5 if are_probabilities else 0)
        stated = ending.attributes.get("axis", -1) % y.ndim if ending else None
        return cls(stated if stated in axes else axes[0])

    def decisions(self, y: np.ndarray) -> np.ndarray:
        if self.axis:
            return y.argmax(self.axis).reshape(len(y), -1)
        if self.threshold is not None:
            return y.reshape(len(y), -1) > self.threshold
        return y.reshape(len(y), -1)[:, : 1 if self.ranked else None]

    def count(self, y: np.ndarray) -> int | None:
        """None if the output is the class itself."""
        if self.axis:
            return y.shape[self.axis]
        return None if self.threshold is None else 2

    def checked(self, labels: np.ndarray, y: np.ndarray) -> np.ndarray:
        """As decisions. They may be one-hot."""
        if self.axis and labels.size == y.size:
            return self.decisions(labels.reshape(y.shape))
        if labels.size != (wanted := self.decisions(y)).size:
            raise DataError(
                f"the labels have the shape {labels.shape}, and the model's output {y.shape}. "
                "Give a class index for each sample, or values in the output's shape."
            )
        count = self.count(y) or math.inf
        if len(wrong := np.flatnonzero((labels % 1 != 0) | (labels >= count) | ((labels < 0) & (count < math.inf)))):
            raise DataError(
                f"label {wrong[0]} is {labels.flat[wrong[0]]:g}, but the model's classes are the whole numbers from 0"
                + f" to {count - 1}" * (count < math.inf)
                + ". Number them so, or give task='regression'."
            )
        return labels.reshape(wanted.shape)


class ClassLosses:
    """Of each class: the fraction of the float model's hits that a design loses, or of false alarms that it adds.

    Counts give only an interval, which is wide for a rare class. Within it, the loss is the error of the class's
    scores as a fraction of their standard deviation, which is about the fraction of its decisions that will change.
    `y`, `scores` and `masked` are the float model's, and `wanted` are the right decisions.
    """

    def __init__(
        self,
        classes: Classes,
        y: np.ndarray,
        wanted: np.ndarray,
        scores: np.ndarray,
        masked: np.ndarray,
        ending: SourceNode | None,
    ) -> None:
        self._classes, self._shape, self._masked = classes, y.shape, masked
        decisions = classes.decisions(y)
        self._lowest_wins = ending is not None and (ending.op == "ArgMin" or not ending.attributes.get("largest", 1))
        self._axis = _ranked_axis(scores, decisions.shape[1], ending)
        self._leads = self._leads_of(scores)
        self._labels: dict[int, int] = {}  # of the classes whose index the output replaces by a label
        if classes.count(y) is None:
            self._labels = self._find_labels(decisions)
        self._count = max(self._leads.shape[1], len(self._labels)) + 1  # the last is for labels never predicted
        self._theirs, self._wanted = self._indices(decisions), self._indices(wanted)
        self._hits = np.bincount(self._theirs[self._theirs == self._wanted], minlength=self._count)
        self._predicted = np.bincount(self._theirs.ravel(), minlength=self._count)
        self._near, self._deviations = _near_each_class(self._leads)

    def _leads_of(self, scores: np.ndarray) -> np.ndarray:
        """`[decision, class]`: how far each class's score is above the best of the others. Not finite if masked."""
        if self._classes.threshold is not None:
            alone = by_channel(np.where(self._masked, np.nan, scores).reshape(self._shape))
            return np.stack([-alone, alone], axis=-1).reshape(-1, 2 * alone.shape[-1])
        scores = np.where(self._masked, -np.inf, -scores.astype(float) if self._lowest_wins else scores)
        if axis := self._classes.axis:
            scores = scores.reshape(self._shape)
        elif not (axis := self._axis):
            return np.empty((0, 0))
        rows = np.moveaxis(scores, axis, -1).reshape(-1, scores.shape[axis])
        second, best = np.partition(rows, -2, axis=1)[:, -2:].T[..., None]
        with np.errstate(invalid="ignore"):
            return rows - np.where(rows == best, second, best)

    def _find_labels(self, decisions: np.ndarray) -> dict[int, int]:
        labels, places = np.unique(decisions, return_index=True)
        indices = np.nan_to_num(self._leads[places]).argmax(1) if self._leads.size else np.arange(len(labels))
        return dict(zip(indices.tolist(), labels.tolist()))

    def _indices(self, decisions: np.ndarray) -> np.ndarray:
        """`[sample, decision]`. A score that decides alone has two classes: no and yes."""
        if self._labels:
            known = {label: index for index, label in self._labels.items()}
            labels, places = np.unique(decisions, return_inverse=True)
            indices = np.array([known.get(label, self._count - 1) for label in labels.tolist()])
            return indices[places].reshape(decisions.shape)
        if self._classes.threshold is None:
            return decisions.astype(int)
        yes = by_channel(decisions.reshape(self._shape)).astype(int)
        return (2 * np.arange(yes.shape[-1]) + yes).reshape(len(yes), -1)

    def name(self, index: int) -> str:
        if self._classes.threshold is not None and self._leads.shape[1] > 2:
            return f"class {index % 2} of score {index // 2}"
        return f"class {self._labels.get(index, index)}"

    def of(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """For each class, with its margin."""
        ours = self._indices(self._classes.decisions(y))
        changed = np.nonzero(ours != self._theirs)
        ours, theirs, wanted = ours[changed], self._theirs[changed], self._wanted[changed]
        samples, both = np.tile(changed[0], 2), np.concatenate([theirs, ours])
        is_right, signs = both == np.tile(wanted, 2), np.repeat([1, -1], len(ours))
        lost = self._interval(samples, both, signs * is_right, self._hits)
        added = self._interval(samples, both, -signs * ~is_right, self._predicted)
        low, high = np.maximum(lost, added)
        errors = np.maximum(low, 0)  # for the classes that have no scores
        errors[: len(self._deviations)] = self._score_errors(scores)
        return np.clip(errors, low, high)

    def _interval(self, samples: np.ndarray, indices: np.ndarray, changes: np.ndarray, of: np.ndarray) -> np.ndarray:
        """Of each class's summed `changes`, as a fraction `of` its count. One sample's changes are not independent."""
        pairs, places = np.unique(samples * self._count + indices, return_inverse=True)
        by_sample = np.bincount(places, changes, len(pairs))
        total, squares = (np.bincount(pairs % self._count, x, self._count) for x in (by_sample, np.square(by_sample)))
        margin = DEVIATIONS * np.sqrt(squares + 1)  # one sample that is not there might have gone wrong
        ends = np.stack([total - margin, total + margin]) / np.maximum(of, 1)
        return np.where(of > 0, ends, [[-np.inf], [np.inf]])

    def _score_errors(self, scores: np.ndarray) -> np.ndarray:
        errors = np.subtract(self._leads_of(scores), self._leads, out=np.zeros(self._leads.shape), where=self._near)
        return np.sqrt(np.square(errors).sum(0) / np.maximum(self._near.sum(0), 1)) / self._deviations


def _ranked_axis(scores: np.ndarray, decisions: int, ending: SourceNode | None) -> int | None:
    """The axis that a ranking reduces to one decision, if `scores` are what it ranks."""
    axes = [axis for axis in range(1, scores.ndim) if scores.shape[axis] == scores[0].size / decisions > 1]
    stated = ending.attributes.get("axis", -1) % scores.ndim if ending else None
    return stated if stated in axes else next(iter(axes), None)


def _near_each_class(leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which leads are compared, and the standard deviation of each class's."""
    near, deviations = np.zeros(leads.shape, bool), np.ones(leads.shape[1])
    for index, own in enumerate(leads.T):
        if (real := own[np.isfinite(own)]).size:
            first = max(int(np.sum(real <= 0)) - _NEAREST, 0)
            near[:, index] = np.isfinite(own) & (own >= np.partition(real, first)[first])
            deviations[index] = real.std() or 1
    return near, deviations
