"""A project's firmware as a loaded library."""

from __future__ import annotations

import logging
import math
import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from hls4ml_q.description import Description
from hls4ml_q.emulation import _runner  # type: ignore[attr-defined]
from hls4ml_q.errors import RESTORE, ConfigError, ProjectError, RangeError
from hls4ml_q.host.port import Interface, Port
from hls4ml_q.samples.batches import count_clipped, require_finite, require_integers, warn_of_loss
from hls4ml_q.system.toolchain import compile_cpp
from hls4ml_q.system.tools import count_cores

log = logging.getLogger(__name__)

_FLAGS = ["-O3", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-DNNET_UNFOLDED"]
_CHUNK_VALUES = 1 << 18  # a batch runs in pieces of about this size, so that its temporaries stay in the caches
_LEAST_FRAMES = 32  # of a piece, for each thread. A small model runs so many at once
_MAX_FAST_WIDTH = 50  # the runner's rounding holds below 2^51
_AS_CODES = _runner.Encoder(1, 0, 1, -np.inf, np.inf, 0, False, [])
_BRIEF_SECONDS = 0.1  # Ctrl-C can wait for a call of this length


@dataclass(frozen=True)
class Emulation:
    outputs: list[np.ndarray]  # real values
    codes: dict[str, np.ndarray]  # `(N, size)`, of the layers that were asked for
    clipped: list[int]  # for each input, the values that its type cannot hold
    overflows: np.ndarray  # `(N, checks)`

    def report(self, interface: Interface, batches: Sequence[np.ndarray], strict: bool = True) -> None:
        """An overflow is a warning, and with `strict` an error unless the user chose its type."""
        for port, batch, count in zip(interface.inputs, batches, self.clipped):
            if strict and port.guessed and count and (finding := port.overflow(batch)):
                raise RangeError(finding)
            if strict:
                require_integers(port, batch, count)
            warn_of_loss(port, count)
        for check, marks in zip(interface.checks, self.overflows.T):
            if count := int(marks.sum()):
                finding = check.finding(f" in sample {marks.argmax()}" + f" and {count - 1} more" * (count > 1))
                if strict and check.number:
                    raise RangeError(finding)
                log.warning("%s%s", finding[0].upper(), finding[1:])


class Emulator:
    def __init__(self, project: Description) -> None:
        """It reads the folder only now."""
        self._interface, self._sizes = project.interface, dict(project.tensors)
        self._tensors = [tensor.name for tensor in project.tensors]
        self._encoders = [_fast_encoder(port) for port in self._interface.inputs]
        self._decoders = {port.name: _decoder(port) for port in self._interface.outputs}
        self._seconds = math.inf  # that a thread took for a sample
        self._one_signal = threading.Lock()  # the library has one state
        watches = [
            _runner.Watch(self._tensors.index(check.tensor), self._sizes[check.tensor], check.low, check.high)
            for check in self._interface.checks
        ]
        weights = os.fsencode(project.folder / project.emulator_data)
        # Each library has a path of its own, or the loader would hand back an earlier one.
        with tempfile.TemporaryDirectory(prefix="hls4ml_q-") as scratch:
            path = Path(scratch, f"{project.name}.so")
            compile_cpp(project.folder, f"{project.name}_bridge.cpp", path, _FLAGS, "Compiling the firmware")
            try:
                self._library = _runner.Library(os.fsencode(path), weights, watches)
            except RuntimeError as problem:
                raise ProjectError(f"cannot load the firmware: {problem}.", RESTORE) from None

    def run(self, batches: Sequence[np.ndarray], threads: int | None, layers: Sequence[str]) -> Emulation:
        threads = _thread_count(threads)
        if not self._interface.continuous:
            return self._run(batches, threads, layers)
        with self._one_signal:
            self._library.start_signal()
            return self._run(batches, 1, layers)

    def _run(self, batches: Sequence[np.ndarray], threads: int, layers: Sequence[str]) -> Emulation:
        inputs, outputs, samples = self._interface.inputs, self._interface.outputs, len(batches[0])
        results: list[np.ndarray] = [np.empty((samples, *port.shape), port.result_dtype(batches)) for port in outputs]
        traced = {name: np.empty((samples, self._sizes[name])) for name in layers}
        clipped, overflows = np.zeros(len(inputs), int), np.zeros((samples, len(self._interface.checks)), bool)
        copied = self._copied(batches)
        step = max(_CHUNK_VALUES // sum(copied), threads * (_LEAST_FRAMES if max(copied) <= _CHUNK_VALUES else 1))
        buffers = {port.name: np.empty((min(step, samples), port.size)) for port in outputs}
        for first in range(0, samples, step):
            part = slice(first, min(first + step, samples))
            codes = {name: values[part] for name, values in traced.items()}
            codes = {name: buffer[: part.stop - first] for name, buffer in buffers.items()} | codes
            clipped += self._run_part([batch[part] for batch in batches], first, codes, overflows[part], threads)
            for port, result in zip(outputs, results):
                self._decoders[port.name](codes[port.name], result[part])
        return Emulation(results, traced, clipped.tolist(), overflows)

    def _copied(self, batches: Sequence[np.ndarray]) -> list[int]:
        """The values of a sample that need temporary memory."""
        ports = zip(self._interface.inputs, batches, self._encoders)
        copied = [port.size for port, batch, encoder in ports if not (encoder and _is_ready(batch))]
        return copied + [port.size for port in self._interface.outputs]

    def _run_part(
        self,
        batches: Sequence[np.ndarray],
        first: int,
        codes: dict[str, np.ndarray],
        overflows: np.ndarray,
        threads: int,
    ) -> np.ndarray:
        """Fill `codes` and `overflows`, and count each input's clipped values."""
        ports, rows = self._interface.inputs, []
        clipped = np.zeros(len(ports), int)
        for number, (port, batch, encoder) in enumerate(zip(ports, batches, self._encoders)):
            if encoder is None:
                require_finite(port, batch, first)
                batch, clipped[number] = port.encode(batch), count_clipped(port, batch)
            ready = batch if _is_ready(batch) else np.require(batch, np.float64, ["C", "A"])
            rows.append(ready.reshape(len(batch), port.size))
        encoders = [encoder or _AS_CODES for encoder in self._encoders]
        findings = self._call(rows, encoders, [codes.get(name) for name in self._tensors], overflows, threads)
        for number, (port, batch, found) in enumerate(zip(ports, batches, findings)):
            if found.not_finite:
                require_finite(port, batch, first)
            if self._encoders[number] and port.encoding[-1]["op"] != "count":
                clipped[number] = found.clipped
        return clipped

    def _call(self, rows: list[np.ndarray], *arguments: Any) -> Any:
        """Python sees Ctrl-C only between calls, so a call that may be long gets a thread of its own."""
        stop, turns, started = _runner.Stop(), -(-len(rows[0]) // arguments[-1]), time.perf_counter()
        if turns * self._seconds < _BRIEF_SECONDS:
            findings = self._library.run(rows, *arguments, stop)
        else:
            findings = _interruptibly(self._library.run, (rows, *arguments), stop)
        self._seconds = (time.perf_counter() - started) / turns
        return findings


def _interruptibly(run: Any, arguments: tuple[Any, ...], stop: Any) -> Any:
    result: Future[Any] = Future()

    def work() -> None:
        try:
            result.set_result(run(*arguments, stop))
        except Exception as problem:
            result.set_exception(problem)

    threading.Thread(target=work, daemon=True).start()
    try:
        while not result.done():
            wait([result], _BRIEF_SECONDS)  # the signal may have gone to another thread, which wakes no endless wait
    finally:
        stop.request()
        wait([result], 8 * _BRIEF_SECONDS)  # a longer sample ends by itself, and the thread holds its memory
    return result.result()


def _is_ready(batch: np.ndarray) -> bool:
    return batch.dtype in (np.float32, np.float64) and batch.flags.c_contiguous and batch.flags.aligned


def _thread_count(threads: int | None) -> int:
    if threads is None:
        return count_cores()
    if not isinstance(threads, Integral) or threads < 1:
        raise ConfigError(f"threads={threads!r} is not a number of threads. Give 1 or more, or omit it for every core.")
    return int(threads)


def _decoder(port: Port) -> Callable[[np.ndarray, np.ndarray], object]:
    """It writes the real values of an output's codes into an array. The usual port takes one pass."""
    scale = np.asarray(port.scale, np.float64)
    if port.mask or np.any(port.offset) or (scale <= 0).any():
        return lambda codes, values: np.copyto(values, port.decode(codes))
    return lambda codes, values: np.multiply(port.to_model_order(codes), scale, out=values)


def _fast_encoder(port: Port) -> object | None:
    """The runner's own encoder, for the usual port: one line, then one rounding or sign for the whole tensor."""
    if port.takes_ranks:
        return None
    *before, last = port.encoding
    values = [value for stage in port.encoding for value in stage.values()]
    if any(np.size(value) > 1 for value in values) or [stage["op"] for stage in before] not in ([], ["affine"]):
        return None
    line = [np.asarray(before[0][key]).item() for key in ("gain", "bias", "divisor")] if before else [1, 0, 1]
    order = port.to_hardware_order(np.arange(port.size).reshape(1, *port.shape))[0]
    places = [] if np.array_equal(order, np.arange(port.size)) else order.tolist()
    if last["op"] == "count" and not np.any(last["thresholds"]):
        return _runner.Encoder(*line, 0, 1, 0, True, places)
    if (last.get("mode"), last.get("overflow")) == ("half_even", "clip") and port.width <= _MAX_FAST_WIDTH:
        return _runner.Encoder(*line, *(np.asarray(last[key]).item() for key in ("low", "high", "zero")), False, places)
    return None
