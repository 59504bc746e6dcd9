"""What both backends know of a constant matrix that is built from shifts and additions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

from hls4ml_q.backends.units import Target
from hls4ml_q.circuit.elaboration import matrix_circuit
from hls4ml_q.circuit.pipeline import Pipeline
from hls4ml_q.circuit.timing import Timing
from hls4ml_q.ir.layers import Folding, MatVec
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.technology.resources import Resources

_USABLE_CLOCK = 0.6  # between streams a cycle more hardly counts, and the clock enable needs room
_PIPELINES: WeakKeyDictionary[MatVec, dict[Target, Pipeline]] = WeakKeyDictionary()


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
    def pipeline(self) -> Pipeline:
        """For one vector."""
        known = _PIPELINES.setdefault(self.layer, {})
        if self.target not in known:
            fabric = self.target.fabric(_USABLE_CLOCK)
            known[self.target] = Pipeline.of(Timing(*matrix_circuit(self.layer, fabric)), fabric.period, 1)
        return known[self.target]

    @property
    def adders(self) -> Resources:
        """For one vector."""
        costs = self.pipeline.costs.values()
        return Resources(lut=sum(cost["lut"] for cost in costs), ff=sum(cost["ff"] for cost in costs))
