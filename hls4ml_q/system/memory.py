"""The process's memory. Running out of it is an error like any other: it says during what, and what would work."""

from __future__ import annotations

import contextlib
import gc
import traceback
from collections.abc import Iterator

from hls4ml_q.errors import Error

_OBJECTS_PER_COLLECTION = 200_000


class OutOfMemoryError(Error, MemoryError):
    """The machine has too little memory for the model or the data."""


@contextlib.contextmanager
def needing_memory(doing: str, less: str = "a smaller model") -> Iterator[None]:
    """Also a decorator."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except MemoryError as problem:
        traceback.clear_frames(problem.__traceback__)  # they hold what was allocated so far
        detail = f" ({problem})" if str(problem) else ""
        raise OutOfMemoryError(f"out of memory while {doing}{detail}. Use {less}, or a machine with more.") from None


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """For work that makes millions of small objects, where Python's garbage collector would take a fifth of the time.

    Also a decorator.
    """
    usual, *older = gc.get_threshold()
    if not 0 < usual < _OBJECTS_PER_COLLECTION:  # it is off, or another call has done this and will undo it
        yield
        return
    gc.set_threshold(_OBJECTS_PER_COLLECTION, *older)
    try:
        yield
    finally:
        gc.set_threshold(usual, *older)
