"""The lane that tests two boxes for overlap."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from hls4ml_q.circuit.arithmetic import exceeds, extreme
from hls4ml_q.circuit.lane import Lane, LaneBuilder
from hls4ml_q.circuit.multipliers import product
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.circuit.products import suits_dsp, times
from hls4ml_q.circuit.values import Value
from hls4ml_q.ir.types import IntType


@lru_cache
def overlap_lane(fabric: Fabric, ready: int, coordinate: IntType, limit: Fraction, takes_dsps: bool) -> Lane:
    """`y` is 1 if the intersection over union of `box` and `chosen` is above `limit`. Each is two corners."""
    circuit, side = LaneBuilder(fabric, ready), IntType(0, coordinate.high - coordinate.low)
    box, chosen = circuit.port("box", coordinate, 4), circuit.port("chosen", coordinate, 4)
    circuit.takes_dsps = takes_dsps and suits_dsp(fabric.family.dsp, side, side)

    def sides(corners: Sequence[Value]) -> list[Value]:
        return [Value.sum([corners[axis + 2], corners[axis] * -1]) for axis in range(2)]

    circuit.owner = "intersection"
    inner = [extreme(circuit, "max" if place < 2 else "min", pair) for place, pair in enumerate(zip(box, chosen))]
    shared = product(circuit, *(extreme(circuit, "max", [each, Value.constant(0)]) for each in sides(inner)))
    circuit.owner = "union"
    areas = [product(circuit, *(each.within(side) for each in sides(corners))) for corners in (box, chosen)]
    union = Value.sum([*areas, shared * -1]).within(side * side)
    circuit.owner = "test"
    in_dsps = takes_dsps and suits_dsp(fabric.family.dsp, union.range, IntType(limit.numerator, limit.numerator))
    is_above = exceeds(circuit, shared * limit.denominator, times(circuit, union, limit.numerator, in_dsps))
    return circuit.finish("lane", y=[(is_above,)])
