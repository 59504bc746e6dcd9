"""Samples in NumPy's files and in tables of text."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import IO, Any

import numpy as np

from hls4ml_q.errors import DataError
from hls4ml_q.host.port import Port
from hls4ml_q.samples.batches import as_batches
from hls4ml_q.samples.data_tables import read_table
from hls4ml_q.system.files import mistaken_format, replacing
from hls4ml_q.system.memory import needing_memory

_SEPARATORS = {".dat": " ", ".txt": " ", ".csv": ",", ".tsv": "\t"}
_SUFFIXES = (".npy", ".npz", *_SEPARATORS)
_NUMPY_STARTS = (b"\x93NUMPY", b"PK")
_USUAL_KEYS = {"input": "x", "output": "y"}
_ROWS_AT_ONCE = 4096
_VALUES_AT_ONCE = 1 << 16


@needing_memory("reading samples", "fewer at a time")
def read_samples(source: Any, ports: Sequence[Port], side: str = "input") -> list[np.ndarray]:
    """An array `(N, *shape)` for each port, from a file, a list of files (one for each port), or arrays."""
    if isinstance(source, str | os.PathLike):
        try:
            return read_samples(_read_file(Path(source), ports, side), ports, side)
        except DataError as problem:
            raise problem.at(source) from None
    if isinstance(source, list | tuple) and source and all(isinstance(item, str | os.PathLike) for item in source):
        if len(source) == 1:
            return read_samples(source[0], ports, side)
        if len(source) != len(ports):
            raise DataError(f"{len(source)} files are given for {len(ports)} {side}s. Give one, or one for each.")
        source = [read_samples(path, [port], side)[0] for path, port in zip(source, ports)]
    batches = as_batches(source, ports, side)
    if not len(batches[0]):
        raise DataError(f"the {side} data holds no samples. Give at least one.")
    return batches


def read_labels(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """A number for each sample, or else values of this shape."""
    problems = []
    for own in dict.fromkeys([(), shape]):
        try:
            return read_samples(path, [Port.of_shape("labels", own)], "output")[0]
        except DataError as problem:
            problems.append(problem)
    raise problems[0]


def file_format(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise DataError(f"the format of {path.name!r} is unknown. Use .npy, .npz, .csv, .tsv or .dat.")
    return suffix


def _read_file(path: Path, ports: Sequence[Port], side: str) -> list[np.ndarray]:
    try:
        with path.open("rb") as file:
            suffix, start = file_format(path), file.read(64)
            file.seek(0)
            if explanation := mistaken_format(start, {}):
                raise DataError(f"it {explanation}.")
            if suffix in _SEPARATORS:
                sizes = [port.size for port in ports]
                return np.split(read_table(file.read(), sum(sizes)), np.cumsum(sizes)[:-1], axis=1)
            if not start.startswith(_NUMPY_STARTS):
                raise DataError(f"it is {'not a NumPy file' if start else 'empty'}. Write it with numpy.save or savez.")
            return _read_numpy(file, ports, side)
    except OSError as problem:
        raise DataError(f"cannot read it: {problem.strerror or problem}.") from None


def _read_numpy(file: IO[bytes], ports: Sequence[Port], side: str) -> list[np.ndarray]:
    try:
        content = np.load(file, allow_pickle=False)
        if not isinstance(content, np.ndarray):
            return [content[key] for key in _choose_keys(content, ports, side)]
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as problem:
        if "pickle" in str(problem):
            raise DataError("it holds pickled objects, which are never loaded. Save an array of numbers.") from None
        raise DataError(f"it is truncated or damaged ({problem}). Save or copy it again.") from None
    if len(ports) > 1:
        raise DataError(f"it holds one array, but the model has {len(ports)} {side}s. Use .npz, or a file for each.")
    return [content]


def _choose_keys(arrays: Mapping[str, np.ndarray], ports: Sequence[Port], side: str) -> list[str]:
    """By the ports' names or by position. Other arrays, such as labels, are left alone."""
    keys = list(arrays)
    named = [port.tensor if port.tensor in keys else port.name for port in ports]
    unnamed = [f"arr_{number}" for number in range(len(ports))]
    numbered = [f"{_USUAL_KEYS[side]}{number}" for number in range(len(ports))]
    for names in ([port.tensor for port in ports], [port.name for port in ports], named, numbered):
        if set(names) <= set(keys):
            return names
    if set(unnamed) == set(keys):
        return unnamed
    if len(ports) == 1 and (key := _only_candidate(arrays, ports, side)) is not None:
        return [key]
    wanted = ", ".join(repr(port.tensor) for port in ports)
    raise DataError(f"it holds the arrays {keys}. Name those that are meant after the model's {side}s: {wanted}.")


def _only_candidate(arrays: Mapping[str, np.ndarray], ports: Sequence[Port], side: str) -> str | None:
    """For a single port: the array that is called x or y, or is alone, or alone has the right shape."""
    for key in arrays:
        if key.lower() == _USUAL_KEYS[side] or len(arrays) == 1:
            return key
    fitting = [key for key in arrays if _fits(arrays[key], ports)]
    return fitting[0] if len(fitting) == 1 else None


def _fits(array: np.ndarray, ports: Sequence[Port]) -> bool:
    try:
        return bool(as_batches(array, ports))
    except DataError:
        return False


def rows_text(batches: Sequence[np.ndarray], separator: str = " ") -> str:
    """A sample a line, its ports one after another."""

    def pieces(row: Sequence[np.ndarray]) -> Iterator[str]:
        for part in row:
            for first in range(0, part.size, _VALUES_AT_ONCE):
                yield separator.join(str(value + 0) for value in part[first : first + _VALUES_AT_ONCE].tolist())

    rows = zip(*(batch.reshape(len(batch), -1) for batch in batches))
    return "".join(separator.join(pieces(row)) + "\n" for row in rows)


def check_destination(path: Path, ports: Sequence[Port]) -> None:
    """Refuses, before any work is done, a file that could not hold these ports."""
    if file_format(path) == ".npy" and len(ports) > 1:
        raise DataError(f"{path} can hold one array, but the model has {len(ports)} outputs. Use .npz, .dat or .csv.")
    if not path.parent.is_dir():
        raise DataError(f"cannot write {path}: the folder {path.parent} does not exist. Create it first.")


def _keys_to_write(ports: Sequence[Port]) -> list[str]:
    """The tensors' names, unless one would be a path to whoever unpacks the archive."""
    plain = all(PureWindowsPath(port.tensor).name == port.tensor and port.tensor.isprintable() for port in ports)
    return [port.tensor if plain else port.name for port in ports]


def write_samples(path: Path, batches: Sequence[np.ndarray], ports: Sequence[Port]) -> None:
    """In the format of the path's suffix, so that `read_samples` gives the very same values."""
    check_destination(path, ports)
    suffix = file_format(path)
    with replacing(path) as file:
        if suffix == ".npy":
            np.save(file, batches[0])
        elif suffix == ".npz":  # not np.savez, whose own keywords are possible names of ports
            with zipfile.ZipFile(file, "w") as archive:
                for key, batch in zip(_keys_to_write(ports), batches):
                    with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                        np.save(member, batch)
        else:
            for start in range(0, len(batches[0]), _ROWS_AT_ONCE):
                rows = [batch[start : start + _ROWS_AT_ONCE] for batch in batches]
                file.write(rows_text(rows, _SEPARATORS[suffix]).encode())
