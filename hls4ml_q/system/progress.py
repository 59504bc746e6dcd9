"""The steps of long work, which the command shows without being asked."""

from __future__ import annotations

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Iterator

from tqdm import tqdm

progress = logging.getLogger("hls4ml_q.progress")

PATIENCE = 3.0  # seconds, after which a step of the library shows itself
_SECONDS_BETWEEN_UPDATES = 0.5
_SECONDS_BETWEEN_RECORDS = 15.0


class Progress:
    """For `working`, where the work has several steps."""

    def __init__(self) -> None:
        self.start("")

    def start(self, step: str, parts: int = 0) -> None:
        self._step, self._parts, self._done = step, parts, 0

    def advance(self) -> None:
        self._done += 1

    def __str__(self) -> str:
        return f"{self._step} ({self._done} of {self._parts})" if self._parts else self._step


@contextlib.contextmanager
def working(what: str | Progress, only_if_long: bool = False) -> Iterator[None]:
    """In a terminal or a notebook, shows what is being done and for how long. Elsewhere, a long step is logged."""
    done, start = threading.Event(), time.monotonic()

    def show() -> None:
        with tqdm(desc=str(what), bar_format="{desc}", leave=False) as line:
            while not done.is_set():
                line.set_description_str(f"{what} ... {tqdm.format_interval(time.monotonic() - start)}")
                done.wait(_SECONDS_BETWEEN_UPDATES)

    def tick() -> None:
        if only_if_long and done.wait(PATIENCE):
            return
        if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
            show()
        while only_if_long and not done.is_set():
            progress.info("%s ... %s", what, tqdm.format_interval(time.monotonic() - start))
            done.wait(_SECONDS_BETWEEN_RECORDS)

    clock = threading.Thread(target=tick, daemon=True)
    with contextlib.suppress(RuntimeError):  # a machine short of memory has no thread to spare
        clock.start()
    try:
        yield
    finally:
        done.set()
        if clock.is_alive():
            clock.join()
