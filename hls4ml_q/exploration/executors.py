"""Where a sweep's points run."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import loky

from hls4ml_q.config import values
from hls4ml_q.errors import ConfigError, ToolError
from hls4ml_q.system.tools import count_cores

_CORES_PER_BUILD = 4  # synthesis is threaded, and needs gigabytes


@contextlib.contextmanager
def open_executor(given: Executor | str | None, workers: int | None, heavy: bool) -> Iterator[Executor]:
    """An executor of the caller's is left running."""
    if given is None:
        cores = count_cores()
        default = max(cores // _CORES_PER_BUILD, 1) if heavy else cores
        with _LocalProcesses(default if workers is None else values.count(workers, "workers")) as pool:
            yield pool
    elif workers is not None:
        raise ConfigError("workers counts local processes, so it does not go with an executor. Give one.")
    elif isinstance(given, str):
        with _dask_client(given) as client:
            yield client.get_executor(pure=False)
    elif isinstance(given, Executor):
        yield given
    else:
        raise ConfigError(
            f"executor must be a concurrent.futures.Executor or a Dask scheduler's address, not a "
            f"{type(given).__name__}. For a Dask client, give client.get_executor()."
        )


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ToolError("a sweep on a cluster needs Dask. Install it with: pip install 'dask[distributed]'") from None
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as problem:
        raise ToolError(f"no Dask scheduler answers at {address!r} ({problem}). Check the address.") from None


class _LocalProcesses(ThreadPoolExecutor):
    """A pool of one process for each worker, as in a shared pool one that runs out of memory ends all the others."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._pools: dict[int, loky.ProcessPoolExecutor] = {}  # by thread
        self._lock, self._closed = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(self._call, partial(function, *arguments, **keywords))

    def _call(self, call: Callable[[], Any]) -> Any:
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                return None
            if thread not in self._pools:  # what a call prints goes to stderr, so that stdout holds only results
                self._pools[thread] = loky.ProcessPoolExecutor(1, initializer=os.dup2, initargs=(2, 1))
            future = self._pools[thread].submit(call)
        try:
            return future.result()
        except loky.BrokenProcessPool:
            with self._lock:
                del self._pools[thread]
            raise ToolError("its process was ended. If memory ran out, lower workers.") from None

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Whatever still runs was interrupted, and nobody waits for its result."""
        with self._lock:
            self._closed, pools = True, list(self._pools.values())
        for pool in pools:
            pool.shutdown(kill_workers=True)
        super().shutdown(wait, cancel_futures=True)
