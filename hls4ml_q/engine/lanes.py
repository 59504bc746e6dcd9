"""The engine's arithmetic, built by the datapath generator, which places its registers for the clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hls4ml_q.circuit.arithmetic import exceeds, word_exceeds
from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word, constant, inverted, resized
from hls4ml_q.circuit.lane import Lane, LaneBuilder
from hls4ml_q.circuit.multipliers import product, product_bits
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.circuit.values import Value, low_bits
from hls4ml_q.engine.program import Program
from hls4ml_q.engine.records import Format
from hls4ml_q.engine.requantizer import Stage
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.family import Dsp


@dataclass(frozen=True)
class Products:
    """How stored values meet weights. Two output channels share a DSP if their weights fit its wide port."""

    data: IntType
    weights: IntType
    dsp: Dsp
    has_even_outputs: bool = True

    @property
    def signed_data_bits(self) -> int:
        return (self.data | IntType(-1, 0)).width

    @property
    def field_bits(self) -> int:
        """Of one product."""
        return (self.data * self.weights).width

    @property
    def takes_dsps(self) -> bool:
        return self.dsp.is_worthwhile(self.data.width, self.weights.width)

    @property
    def outputs(self) -> int:
        """Of one DSP."""
        high = (self.weights + IntType(-1, 0)).width
        fit_together = self.dsp.count(self.field_bits + high, self.signed_data_bits) == 1
        return 2 if self.takes_dsps and self.has_even_outputs and fit_together else 1

    def stored_bits(self, weights: IntType) -> int:
        """The upper weight of a pair is stored less the lower one's borrow, so wires alone join them."""
        return ((weights | IntType(-1, 1)) + IntType(1 - self.outputs, 0)).width

    @property
    def weight_bits(self) -> int:
        return self.stored_bits(self.weights)

    def dot_bits(self, simd: int) -> int:
        return (self.data * self.weights * simd).width


def dot_lane(fabric: Fabric, products: Products, simd: int, in_dsps: int) -> Lane:
    """One pixel's products for `products.outputs` channels. The first `in_dsps` inputs meet theirs in DSPs."""
    c, bits, field = LaneBuilder(fabric), products.weight_bits, products.field_bits
    inputs = [c.bits("x", products.data.width) for _ in range(simd)]
    rows = [[c.bits("weights", bits) for _ in range(simd)] for _ in range(products.outputs)]
    terms: list[list[Value]] = [[] for _ in rows]
    each = products.data * products.weights
    c.owner = "products"
    for place, x in enumerate(inputs):
        c.takes_dsps = place < in_dsps
        if c.takes_dsps and len(rows) == 2:
            both = (*resized(rows[0][place], field, True), *rows[1][place])
            pair = product_bits(c, both, x if products.data.signed else (*x, LOW), 2 * field + 1)
            borrow = Value.of(pair[field - 1 : field], IntType(0, 1))
            terms[0].append(Value.of(pair[:field], each))
            terms[1] += [Value.of(pair[field:], each + IntType(-1, 0)), borrow]
        else:
            for own, row in zip(terms, rows):
                own.append(product(c, Value.of(x, products.data), Value.of(row[place], products.weights)))
    c.owner = "sum"
    sums = (Value.sum(own).within(each * simd) for own in terms)
    return c.finish("dot", y=[low_bits(c, total, products.dot_bits(simd)) for total in sums])


class _Record:
    """A lane's input that holds the fields of a format."""

    def __init__(self, c: LaneBuilder, port: str, format: Format) -> None:
        self._format = format
        self._words = {name: c.bits(port, field.bits) for name, field in format.fields.items() if field.bits}
        if not self._words:
            c.bits(port, 1)

    def word(self, name: str, width: int) -> Word:
        if name in self._words:
            return resized(self._words[name], width, self._format.ranges[name].signed)
        return constant(self._format.ranges[name].low if name in self._format.ranges else 0, width)

    def bit(self, name: str) -> Bit:
        return self.word(name, 1)[0]

    def value(self, name: str) -> Value:
        if name in self._words:
            return Value.of(self._words[name], self._format.ranges[name])
        return Value.constant(self._format.ranges[name].low if name in self._format.ranges else 0)


def _either(c: LaneBuilder, choice: Bit, high: Word, low: Word) -> Word:
    return resized(c.logic([high, (choice,)], [low, (choice ^ 1,)]), len(high))


def _unsigned(word: Word) -> Value:
    return Value.above(0, word, IntType.of_width(len(word), False))


def scaling_lane(fabric: Fabric, number: int, stage: Stage, pixels: int, partner_bits: int, in_dsps: bool) -> Lane:
    """One channel of each pixel. `partner_bits` is 0 if the stage adds nothing."""
    c = LaneBuilder(fabric)
    c.takes_dsps = in_dsps
    operands = c.port("x", stage.operand, pixels)
    partners = [c.bits("partner", partner_bits) if partner_bits else () for _ in range(pixels)]
    settings, constants = _Record(c, "settings", stage.settings), _Record(c, "constants", stage.constants)
    results = [_scaled(c, stage, x, partner, settings, constants) for x, partner in zip(operands, partners)]
    return c.finish(f"scaling{number}", y=results)


def _scaled(c: LaneBuilder, stage: Stage, x: Value, stored: Word, settings: _Record, constants: _Record) -> Word:
    c.owner, terms = "scale", [constants.value("bias")]
    if stored:
        signed, top = settings.bit("partner_signed"), stored[-1]
        negative = c.logic([(signed,), (top ^ 1,)])
        word = (*stored[:-1], *c.logic([negative], [(signed ^ 1,), (top,)]), *negative)
        partner = Value.of(word, IntType.of_width(len(word), True))
        if stage.settings.is_ever("multiplies"):
            factor = _either(c, settings.bit("multiplies"), word, constant(1, len(word)))
            x = product(c, x, Value.of(factor, partner.range))
        terms.append(product(c, partner, constants.value("partner_gain")))
    total = Value.sum([product(c, x, constants.value("multiplier")), *terms])
    choices = settings.word("shift", len(stage.shifts))
    width = max((total.range + constants.value("tie").range * -1 | IntType(-1, 0)).width, max(stage.shifts) + 2)
    bits = low_bits(c, total, width)

    c.owner = "shift"
    if stage.constants.is_ever("tie"):
        lowest = c.logic(*([(choice,), (bits[shift],)] for choice, shift in zip(choices, stage.shifts)))[0]
        parity = settings.bit("tie_parity")
        moves = c.logic([(lowest,), (parity ^ 1,)], [(lowest ^ 1,), (parity,)])
        tie = c.logic([constants.word("tie", stage.constants.ranges["tie"].width), moves])
        bits = low_bits(c, Value.sum([_unsigned(bits), _unsigned(tie) * -1]), width)
    kept = max(width - min(stage.shifts), stage.scaled_bits + 1)
    options = ([resized(bits[shift:], kept, True), (choice,)] for choice, shift in zip(choices, stage.shifts))
    shifted = resized(c.logic(*options), kept)
    if "floor" not in stage.constants.ranges:
        return shifted[: stage.scaled_bits]
    c.owner = "limit"
    return _limited(c, shifted, settings.bit("clamps"), constants, stage.scaled_bits)


def _limited(c: LaneBuilder, word: Word, clamps: Bit, constants: _Record, width: int) -> Word:
    """High bits only tell whether the value is beyond all limits, so the comparisons stay short."""
    floor, ceiling = constants.value("floor"), constants.value("ceiling")
    near = min((floor.range | ceiling.range | IntType(-1, 0)).width, len(word))
    value, sign = Value.of(word[:near], IntType.of_width(near, True)), word[-1]
    high = word[near - 1 : -1]
    too_high = c.logic([(c.any_of(high),), (sign ^ 1,)]) if high else (LOW,)
    too_low = c.logic([(c.any_of(inverted(high)),), (sign,)]) if high else (LOW,)
    under = c.logic([too_low, (clamps,)], [inverted(too_high), (exceeds(c, floor, value),), (clamps,)])
    over = c.logic([too_high, (clamps,)], [inverted(too_low), (exceeds(c, value, ceiling),), (clamps,)])
    ends = [constants.word("floor", width), under], [constants.word("ceiling", width), over]
    return resized(c.logic(*ends, [word[:width], inverted(under), inverted(over)]), width)


def address_lane(
    fabric: Fabric, program: Program, address_bits: int, x_bits: int, y_bits: int, picks: Sequence[tuple[int, int]]
) -> Lane:
    """From what the loops add, the address of a read, and for each of `picks` whether its pixel takes its lane."""
    c, pixels = LaneBuilder(fabric), program.layout.array.pixels
    fields = _Record(c, "pass", program.formats["pass"])
    offsets = [_unsigned(c.bits(name, address_bits)) for name in ("word_offset", "row_offset", "tap_offset")]
    c.owner = "place"
    x, y = (
        low_bits(c, Value.sum(_unsigned(c.bits(name, bits)) for name in (axis, f"tap_{axis}")), bits)
        for axis, bits in (("x", x_bits), ("y", y_bits))
    )
    # A negative row or column is a large unsigned one.
    is_inside = word_exceeds(c, fields.word("height", y_bits), y)

    c.owner, band = "band", Word()
    for place in reversed(range(program.band_bits)):  # a restoring division by the band's width
        step = resized((*(LOW,) * place, *fields.word("width", x_bits)), x_bits)
        rest = low_bits(c, Value.sum([_unsigned(x), _unsigned(step) * -1]), x_bits + 1)
        x, band = _either(c, rest[-1], x, rest[:-1]), (rest[-1] ^ 1, *band)

    c.owner = "pick"
    is_filled = word_exceeds(c, fields.word("rest" if pixels > 1 else "width", x_bits), x)
    whole = fields.word("whole_lanes", pixels)
    live = [c.logic([(own,)], [(before,), (is_filled,)]) for own, before in zip(whole, (HIGH, *whole))]

    def band_is(wanted: int) -> list[Word]:
        number = wanted + program.left_bands
        if not 0 <= number < 1 << len(band):
            return [(LOW,)]
        return [(bit ^ 1 ^ (number >> place & 1),) for place, bit in enumerate(band)]

    broadcasts, picked = fields.bit("broadcasts"), list[Bit]()
    for pixel, lane in picks:
        chosen = c.logic([*band_is(lane - pixel), (broadcasts ^ 1,)], [*band_is(lane), (broadcasts,)])
        picked += c.logic([chosen, live[lane], (is_inside,)])
    address = low_bits(c, Value.sum([*offsets, _unsigned(resized(x, address_bits))]), address_bits)
    return c.finish("address", address=[address], picks=[tuple(picked) or (LOW,)])
