"""The lanes of the layers that work on one element at a time. Equal lanes are built once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial

from hls4ml_q.circuit.arithmetic import exceeds, extreme
from hls4ml_q.circuit.bits import HIGH, Word
from hls4ml_q.circuit.lane import Lane, LaneBuilder, TablePort
from hls4ml_q.circuit.multipliers import shifted
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.circuit.products import added_to, combined, multiply_add, suits_dsp, times
from hls4ml_q.circuit.requantizers import Rounding, count_of_leading, distance_within
from hls4ml_q.circuit.values import Value, low_bits
from hls4ml_q.ir.types import IntType

_KEPT_LANES = 1024


@dataclass(frozen=True, kw_only=True)
class Elementwise:
    """From the port `x` to the port `y`."""

    fabric: Fabric
    ready: int  # picoseconds into their cycle at which the inputs are there
    x: IntType
    y_bits: int

    def result(self, circuit: LaneBuilder, x: Value) -> Value:
        raise NotImplementedError

    @property
    def lane(self) -> Lane:
        return _built(self)


@lru_cache(maxsize=_KEPT_LANES)
def _built(form: Elementwise) -> Lane:
    circuit = LaneBuilder(form.fabric, form.ready)
    (x,) = circuit.port("x", form.x)
    return circuit.finish("lane", y=[low_bits(circuit, form.result(circuit, x), form.y_bits)])


@dataclass(frozen=True, kw_only=True)
class Combining(Elementwise):
    """`x` and the port `other`, each times its gain."""

    operation: str
    other: IntType
    gains: tuple[int, ...]
    takes_dsps: bool

    def result(self, circuit: LaneBuilder, x: Value) -> Value:
        dsp, operands = self.fabric.family.dsp, [x, *circuit.port("other", self.other)]
        circuit.owner = "gain"
        a, b = (
            times(circuit, value, gain, self.takes_dsps and suits_dsp(dsp, value.range, IntType(gain, gain)))
            for value, gain in zip(operands, self.gains)
        )
        circuit.owner, circuit.takes_dsps = self.operation, self.takes_dsps and suits_dsp(dsp, a.range, b.range)
        return combined(circuit, self.operation, a, b)


@dataclass(frozen=True, kw_only=True)
class Thresholding(Elementwise):
    """The thresholds rise or, in a falling channel, fall."""

    thresholds: TablePort
    falling: TablePort
    lowest: int

    def result(self, circuit: LaneBuilder, x: Value) -> Value:
        circuit.owner = "compare"
        reached = tuple(exceeds(circuit, each, x) ^ 1 for each in circuit.read(self.thresholds))
        (falling,) = low_bits(circuit, circuit.read(self.falling)[0], 1)
        circuit.owner = "count"
        if falling > HIGH:
            passed = circuit.gate("xor", reached, (falling,) * len(reached))
        else:
            passed = tuple(bit ^ falling for bit in reached)
        codes = IntType(self.lowest, self.lowest + len(passed))
        return Value.above(self.lowest, count_of_leading(circuit, passed), codes)


@dataclass(frozen=True, kw_only=True)
class LookingUp(Elementwise):
    values: TablePort
    covered: IntType | None  # the codes that have an entry; None if a code's own bits are its index

    def result(self, circuit: LaneBuilder, x: Value) -> Value:
        circuit.owner = "index"
        if self.covered:
            index = distance_within(circuit, x, self.covered.low, self.covered.high)
        else:
            index = low_bits(circuit, x, self.x.width)
        return circuit.read(self.values, index)[0]


@dataclass(frozen=True, kw_only=True)
class Rescaling(Elementwise):
    """A binary search for the code's segment, and then that segment's multiply-add, rounding and limits."""

    starts: tuple[TablePort, ...]  # for each level of the search
    multiplier: TablePort
    bias: TablePort  # with the addend of `rounding`
    tie: TablePort
    floor: TablePort | None  # where it differs between channels
    ceiling: TablePort | None
    rounding: Rounding
    takes_dsps: bool
    one_hot: bool  # no multiplier has more than one bit set

    def result(self, circuit: LaneBuilder, x: Value) -> Value:
        circuit.owner, circuit.takes_dsps = "search", self.takes_dsps
        segment: Word = ()
        for starts in self.starts:
            segment = (exceeds(circuit, circuit.read(starts, segment)[0], x) ^ 1, *segment)

        def entry(table: TablePort, offset: int = 0) -> Value:
            return circuit.read(table, segment if table.address_bits else (), offset)[0]

        circuit.owner = "product"
        factor, bias = entry(self.multiplier), partial(entry, self.bias)
        if self.one_hot and factor.terms:
            circuit.owner = "shift"
            scaled = shifted(circuit, x, factor)
            circuit.owner = "sum"
            total = added_to(circuit, scaled, bias, self.rounding.totals)
        else:
            total = multiply_add(circuit, x, factor, bias, self.rounding.totals)
        circuit.owner = "round"
        y = self.rounding.build(circuit, total, entry(self.tie))
        circuit.owner = "limit"
        for operation, limit in (("max", self.floor), ("min", self.ceiling)):
            if limit:
                y = extreme(circuit, operation, [y, entry(limit)])
        return y
