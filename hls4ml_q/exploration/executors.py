"""Where a sweep's points run."""

from __future__ import annotations

import contextlib
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

from hls4ml_q.config import values
from hls4ml_q.errors import ConfigError, ToolError
from hls4ml_q.system.tools import count_cores

_CORES_PER_BUILD = 4  # synthesis is threaded, and needs gigabytes
# The result leaves by the real stdout; whatever the call prints goes to stderr.
_WORKER = """
import os, pickle, sys
result = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:] = pickle.load(sys.stdin.buffer)
function, arguments, keywords = pickle.load(sys.stdin.buffer)
with result:
    pickle.dump(function(*arguments, **keywords), result)
"""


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


class _LocalProcesses(Executor):
    """A new interpreter for each call.

    In a ProcessPoolExecutor one process that runs out of memory ends all the others, and a script needs a main guard.
    """

    def __init__(self, workers: int) -> None:
        self._threads, self._lock = ThreadPoolExecutor(workers), threading.Lock()
        self._started: list[subprocess.Popen[bytes]] = []
        self._closed = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return self._threads.submit(self._call, (function, arguments, keywords))

    def _call(self, call: tuple[Any, ...]) -> Any:
        with self._lock:
            if self._closed:
                return None
            process = subprocess.Popen([sys.executable, "-c", _WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._started.append(process)
        result, _ = process.communicate(pickle.dumps(sys.path) + pickle.dumps(call))
        if process.returncode < 0:
            raise ToolError(f"its process was ended by signal {-process.returncode}. If memory ran out, lower workers.")
        if process.returncode:
            raise ToolError(f"its process exited with status {process.returncode}.")
        return pickle.loads(result)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Whatever still runs was interrupted, and nobody waits for its result."""
        with self._lock:
            self._closed = True
        for process in self._started:
            process.terminate()
        self._threads.shutdown(wait, cancel_futures=True)
