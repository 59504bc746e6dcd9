"""What both backends know of a constant matrix that is built from shifts and additions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

from hls4ml_q.backends.units import Target
from hls4ml_q.circuit.elaboration import matrix_lane
from hls4ml_q.circuit.lane import Lane
from hls4ml_q.ir.layers import Folding, MatVec
from hls4ml_q.schedule.offers import Implementation

_USABLE_CLOCK = 0.6  # between streams a cycle more hardly counts, and the clock enable needs room
_LANES: WeakKeyDictionary[MatVec, dict[Target, Lane]] = WeakKeyDictionary()


class AdderGraph:
    """A part of a unit for layers of the kind `matvec`."""

    layer: MatVec
    folding: Folding
    target: Target
    wired: bool
    template = "matvec_adders"

    @classmethod
    def builds(cls, implementation: Implementation) -> bool:
        return implementation.multiplier == "adders"

    @property
    def multiplier_choices(self) -> Sequence[str]:
        return ("adders",) if self.layer.is_one_matrix_at(self.folding) and not self.wired else ()

    @cached_property
    def lane(self) -> Lane:
        """For one vector."""
        known = _LANES.setdefault(self.layer, {})
        if self.target not in known:
            known[self.target] = matrix_lane(self.layer, self.target.fabric(_USABLE_CLOCK))
        return known[self.target]
