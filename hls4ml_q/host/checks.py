"""The casts that can overflow, and what to say when one does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

FLAG_BITS = 16  # of the number that the hardware gives with its overflow flag
REMEDY = "Give it a Precision with more integer bits, or calibrate the model on its data."


@dataclass(frozen=True)
class Check:
    """A cast fits while the codes of `tensor` lie from `low` to `high`, which repeat along it."""

    layer: str  # the one that casts
    node: str  # on which a Precision would change it
    type: str
    tensor: str
    low: Sequence[float]
    high: Sequence[float]
    number: int = 0  # by which the hardware reports a type that the compiler guessed; 0 for a user's type
    index: bool = False  # it watches no cast but indices, and `type` has the range that their table allows

    def finding(self, where: str = "") -> str:
        """What went wrong, and what to do about it."""
        if self.index:
            return f"layer {self.node!r} gets an index outside its table{where}. It must lie from {self.type}."
        whose = "the compiler had to guess" if self.number else "is set for it"
        return f"layer {self.node!r} overflows{where}: its values do not fit {self.type}, which {whose}. {REMEDY}"


def flagged(checks: Sequence[Check], number: int) -> str:
    """What the hardware means by this number."""
    unknown = f"the hardware reports the overflow {number}, which ports.json does not list."
    return next((check.finding() for check in checks if check.number == number), unknown)
