"""Users' arrays, checked against a design's ports."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hls4ml_q.errors import DataError, RangeError
from hls4ml_q.host.port import Port

log = logging.getLogger(__name__)

Outputs = np.ndarray | list[np.ndarray]


def as_batches(x: Any, ports: Sequence[Port], side: str = "input") -> list[np.ndarray]:
    """An array `(N, *shape)` for each port, from an array, a list of arrays or a dict by name."""
    batches = [_as_batch(values, port, side) for values, port in zip(_by_port(x, ports, side), ports)]
    if len({len(batch) for batch in batches}) > 1:
        counts = ", ".join(f"{port.name!r} has {len(batch)}" for port, batch in zip(ports, batches))
        raise DataError(f"the {side}s differ in their number of samples: {counts}. Give as many for each.")
    return batches


def _by_port(x: Any, ports: Sequence[Port], side: str) -> Sequence[Any]:
    names = ", ".join(repr(port.tensor) for port in ports)
    if isinstance(x, Mapping):
        keys = [port.tensor if port.tensor in x else port.name for port in ports]
        if set(keys) != set(x):
            raise DataError(f"the data has the keys {', '.join(map(repr, x))}, but the model's {side}s are {names}.")
        return [x[key] for key in keys]
    listed = isinstance(x, list | tuple) and len(x) == len(ports)
    if len(ports) == 1:
        return x if listed and isinstance(x[0], np.ndarray) else [x]
    if not listed:
        raise DataError(f"the model has {len(ports)} {side}s. Give a list of that many arrays, in the order {names}.")
    return x


def _as_batch(values: Any, port: Port, side: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as problem:
        raise DataError(f"{side} {port.name!r} is not an array of numbers: {problem}") from None
    if array.dtype.kind not in "biuf":
        raise DataError(f"{side} {port.name!r} holds {array.dtype} values. Give an array of real numbers.")

    def fits(shape: tuple[int, ...]) -> bool:
        """Only a sample's own shape or a flat one: another of the same size is most likely another layout."""
        sizes = [size for size in shape if size != 1]
        return sizes in ([size for size in port.shape if size != 1], [port.size])

    if array.ndim and fits(array.shape[1:]):
        return array.reshape(len(array), *port.shape)
    if fits(array.shape):
        return array.reshape(1, *port.shape)
    wanted = ", ".join(map(str, ("N", *port.shape)))
    advice = " Transpose it to the model's layout." if sorted(array.shape[1:]) == sorted(port.shape) else ""
    raise DataError(f"{side} {port.name!r} has the shape {array.shape}, but the model's is ({wanted}).{advice}")


def require_finite(port: Port, batch: np.ndarray, first: int = 0) -> None:
    """`first` is the number of the batch's first sample."""
    if len(places := np.argwhere(port.not_numbers(batch))):
        sample, *place = places[0].tolist()
        raise DataError(
            f"input {port.name!r} holds {batch[tuple(places[0])]} in sample {first + sample} at {tuple(place)}. "
            "The hardware takes finite numbers only."
        )


def require_integers(port: Port, batch: np.ndarray, clipped: int) -> None:
    if finding := port.misfit(batch, clipped > 0):
        raise DataError(finding)


def count_clipped(port: Port, batch: np.ndarray) -> int:
    return int(np.count_nonzero(port.beyond_range(batch)))


def warn_of_loss(port: Port, clipped: int) -> None:
    if clipped and not port.clips_by_design:
        log.warning(
            "%d values of input %r are beyond the range of its %d-bit type. Set a wider Precision on it, or InputType.",
            *(clipped, port.name, port.width),
        )


def encode(port: Port, batch: np.ndarray) -> np.ndarray:
    require_finite(port, batch)
    if port.guessed and (finding := port.overflow(batch)):
        raise RangeError(finding)
    clipped = count_clipped(port, batch)
    require_integers(port, batch, clipped)
    warn_of_loss(port, clipped)
    return port.encode(batch)


def present(outputs: Sequence[np.ndarray]) -> Outputs:
    """A list only for several outputs."""
    return list(outputs) if len(outputs) > 1 else outputs[0]
