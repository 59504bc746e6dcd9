"""What can go wrong at run time, such as a cast that overflows, and what to say when it does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

FLAG_BITS = 16  # of the number that the hardware gives with its overflow flag
WIDEN = "Give it a Precision with more integer bits, or calibrate the model on its data."


@dataclass(frozen=True)
class Check:
    """It passes while the codes of `tensor` lie from `low` to `high`, which repeat along it."""

    layer: str  # the one that casts, or whose values are tested
    node: str  # that it belongs to; a Precision there would change a cast
    type: str  # of a cast
    tensor: str
    low: Sequence[float]
    high: Sequence[float]
    number: int = 0  # by which the hardware reports it; 0 for a user's type, which is only a warning
    fault: str = ""  # unless it is a cast: what a failure means, and what would work

    def finding(self, where: str = "") -> str:
        """What has gone wrong, and what would work."""
        if self.fault:
            return f"layer {self.node!r} fails{where}: {self.fault}"
        whose = "the compiler had to guess" if self.number else "is set for it"
        return f"layer {self.node!r} overflows{where}: its values do not fit {self.type}, which {whose}. {WIDEN}"


def flagged(checks: Sequence[Check], number: int) -> str:
    """What the hardware means by this number."""
    unknown = f"the hardware reports the overflow {number}, which ports.json does not list."
    return next((check.finding() for check in checks if check.number == number), unknown)
