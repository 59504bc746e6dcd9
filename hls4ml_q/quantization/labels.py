"""Reads and checks the labels of a search, and numbers those that are text."""

from __future__ import annotations

import contextlib
import csv
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from hls4ml_q.errors import DataError, suggest
from hls4ml_q.samples.data_files import read_labels

log = logging.getLogger(__name__)


def checked_labels(given: Any, count: int, shape: tuple[int, ...]) -> np.ndarray:
    """Numbers or text, for `count` samples. `shape` is that of one sample's first output."""
    try:
        labels = _read(Path(given), count, shape) if isinstance(given, str | os.PathLike) else np.asarray(given)
    except ValueError as problem:
        raise DataError(f"the labels are not one array, for the first output: {problem}") from None
    if labels.dtype.kind == "O":  # such as a column of pandas
        if len(kinds := {isinstance(label, str | bytes) for label in labels.flat}) > 1:
            place = next(place for place, label in enumerate(labels.flat) if not isinstance(label, str | bytes))
            raise DataError(f"label {place} is {labels.flat[place]!r}, but others are text. Leave that sample out.")
        labels = labels.astype(str) if kinds == {True} else np.array(labels.tolist())
    if labels.dtype.kind in "ST":
        labels = np.array(labels.tolist(), str)
    if labels.dtype.kind not in "biufU":
        raise DataError(f"the labels are {labels.dtype} values. Give class indices, class names or numbers.")
    if labels.shape[:1] != (count,):
        raise DataError(
            f"the labels have the shape {labels.shape}, but the data has {count} samples. Give one for each."
        )
    if labels.dtype.kind == "f" and len(places := np.argwhere(~np.isfinite(labels))):
        raise DataError(f"the label of sample {places[0, 0]} is {labels[tuple(places[0])]}. Leave that sample out.")
    return labels.astype(np.uint8) if labels.dtype.kind == "b" else labels


def _read(path: Path, count: int, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return read_labels(path, shape)
    except DataError:
        with contextlib.suppress(OSError, ValueError, csv.Error):
            if (names := _read_names(path, count)) is not None:
                return names
        raise


def _read_names(path: Path, count: int) -> np.ndarray | None:
    """An array of text, or one column of it. A table with one line more than there are samples has a header."""
    if path.suffix.lower() == ".npy":
        names = np.load(path)
        return names if names.dtype.kind in "SU" else None
    rows = [row for row in csv.reader(path.read_text("utf-8-sig").splitlines()) if row]
    if {len(row) for row in rows} != {1}:
        return None
    names = np.array([name.strip() for (name,) in rows[len(rows) == count + 1 :]])
    with contextlib.suppress(ValueError):
        float(names[-1])
        return None  # numbers, of which one is damaged
    return names


def class_names(model: onnx.ModelProto) -> list[str]:
    """In the order of the model's scores, if its file lists them, as scikit-learn's exports do."""
    listed = [a.strings for node in model.graph.node for a in node.attribute if a.name == "classlabels_strings"]
    listed += [tensor.string_data for tensor in model.graph.initializer if len(tensor.string_data) > 1]
    return [name.decode(errors="replace") for name in listed[0]] if listed else []


def as_indices(labels: np.ndarray, listed: Sequence[str], decisions: np.ndarray, count: int | None) -> np.ndarray:
    """`listed` are the `class_names`. `decisions` are the float model's, among `count` classes if that is known."""
    names, places = np.unique(labels, return_inverse=True)
    if listed:
        if unknown := [name for name in names.tolist() if name not in listed]:
            raise DataError(f"the model has no class {unknown[0]!r}. {suggest(unknown[0], listed)}")
        indices = np.array([listed.index(name) for name in names])
    elif labels.size != decisions.size:
        raise DataError(f"the labels are text, of shape {labels.shape}. Give one class name for each decision.")
    else:
        indices = _matched(names, places.ravel(), decisions.ravel().astype(int), count)
    return indices[places].reshape(labels.shape)


def _matched(names: np.ndarray, places: np.ndarray, decisions: np.ndarray, count: int | None) -> np.ndarray:
    """Training tools number names in sorted order. Where the model's decisions clearly say otherwise, they decide."""
    if count is not None and len(names) > count:
        raise DataError(f"the labels have {len(names)} different names, but the model has {count} classes.")
    classes = np.arange(count) if count else np.union1d(decisions, np.arange(len(names)))
    confusion = np.zeros((len(names), len(classes)))
    np.add.at(confusion, (places, np.searchsorted(classes, decisions)), 1)
    fractions = confusion / confusion.sum(1, keepdims=True)
    matched, free = np.zeros(len(names), int), confusion.copy()
    for _ in names:
        name, index = np.unravel_index(free.argmax(), free.shape)
        matched[name], free[name], free[:, index] = index, -1, -1
    rows = np.arange(len(names))
    if len(names) == len(classes) and fractions[rows, rows].sum() >= fractions[rows, matched].sum():
        return classes
    log.warning(
        "The labels are text, and were matched to the classes by the float model's decisions: %s.",
        ", ".join(f"{name!r} is {index}" for name, index in zip(names.tolist(), classes[matched])),
    )
    return classes[matched]
