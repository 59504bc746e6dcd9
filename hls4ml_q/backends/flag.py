"""The overflow flag, as both backends' simulations print it."""

from __future__ import annotations

from collections.abc import Iterable

from hls4ml_q.errors import RangeError
from hls4ml_q.host.checks import flagged
from hls4ml_q.host.port import Interface


def require_no_flag(interface: Interface, lines: Iterable[str]) -> None:
    for line in lines:
        if line.startswith("overflow "):
            raise RangeError(flagged(interface.checks, int(line.split()[1])))
