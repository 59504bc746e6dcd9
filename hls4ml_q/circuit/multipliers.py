"""Products of two signals: split over DSPs, or as rows of additions in LUTs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hls4ml_q.circuit.bits import HIGH, LOW, Bit, Word, inverted, resized, sources
from hls4ml_q.circuit.netlist import Circuit
from hls4ml_q.circuit.operations import Add, Multiply, ReadTable, RegisteredProduct
from hls4ml_q.circuit.values import Value, low_bits, settled, signed_bits
from hls4ml_q.ir.types import IntType

_MOST_DSP_REGISTERS = 3
_LONGEST_CHAIN = 4  # of rows: more save hardly a LUT

Digit = tuple[Bit, Bit, Bit]  # of Booth's recoding, from its highest bit. It is from -2 to 2


def product(circuit: Circuit, a: Value, b: Value) -> Value:
    if not (a.terms and b.terms):
        return settled(circuit, a) * b.offset if a.terms else settled(circuit, b) * a.offset
    return multiplied(circuit, a, b)


def multiplied(circuit: Circuit, a: Value, b: Value) -> Value:
    """By a multiplier, even if one of them is a constant."""
    codes = a.range * b.range
    if circuit.fabric.streamed and not _takes_dsp(circuit, codes.width):
        return sum_of_rows(circuit, booth_rows(circuit, a, b, _is_wired(circuit, b))).within(codes)
    return _signed_product(circuit, signed_bits(circuit, a), signed_bits(circuit, b), codes)


def product_bits(circuit: Circuit, a: Word, b: Word, width: int, addend: Word = ()) -> Word:
    """The low bits of `a * b + addend`, for signed words."""
    if _takes_dsp(circuit, width) and fits_one_dsp(circuit, a, b) and not _is_too_narrow(circuit, a, b):
        return _in_one_dsp(circuit, a, b, width, addend)
    parts = [_signed_product(circuit, a, b, _range_of(a) * _range_of(b))]
    parts += [Value.above(0, addend, IntType.of_width(len(addend), False))] if addend else []
    return low_bits(circuit, Value.sum(parts), width)


def shifted(circuit: Circuit, x: Value, power: Value) -> Value:
    """`x * power`, for a signal that has at most one bit set."""
    codes = x.range * power.range
    word, selects = low_bits(circuit, x, codes.width), low_bits(circuit, power, power.range.width)
    rows = ([resized((LOW,) * place + word, codes.width), (bit,)] for place, bit in enumerate(selects))
    return Value.of(circuit.logic(*rows), codes)


def fits_one_dsp(circuit: Circuit, a: Word, b: Word) -> bool:
    return circuit.fabric.family.dsp.count(len(a), len(b)) == 1


def _is_wired(circuit: Circuit, value: Value) -> bool:
    """Whether it comes from a table of one word, so that each copy of the lane has a constant there."""
    operations = [circuit.nodes[node].operation for term in value.terms for node, _ in sources(term.word)]
    return bool(operations) and all(isinstance(each, ReadTable) and not each.registers for each in operations)


def _takes_dsp(circuit: Circuit, width: int) -> bool:
    return circuit.takes_dsps and width >= circuit.fabric.family.dsp.least_product_bits


def _is_too_narrow(circuit: Circuit, *factors: Word) -> bool:
    """For a DSP. Synthesis may drop a sign bit that is always zero."""
    return min(len(word) - (word[-1] == LOW) for word in factors) < circuit.fabric.family.dsp.least_factor_bits


def _range_of(word: Word) -> IntType:
    """Of a signed word, some of whose bits may be constants."""
    (*rest, sign), sign_weight = word, 1 << len(word) - 1
    always = sum(1 << place for place, bit in enumerate(rest) if bit == HIGH)
    ever = sum(1 << place for place, bit in enumerate(rest) if bit != LOW)
    return IntType(always - sign_weight * (sign != LOW), ever - sign_weight * (sign == HIGH))


def _signed_product(circuit: Circuit, a: Word, b: Word, codes: IntType) -> Value:
    """One that is too wide for a DSP is a sum of partial products, so each DSP gets its own registers."""
    if codes.low == codes.high:
        return Value.constant(codes.low)
    narrow, wide = sorted((a, b), key=len)
    if not _takes_dsp(circuit, codes.width) or _is_too_narrow(circuit, a, b):
        return _row_for_each_bit(circuit, narrow, wide).within(codes)
    if fits_one_dsp(circuit, a, b):
        return Value.of(_in_one_dsp(circuit, a, b, codes.width), codes)
    wide_cuts, narrow_cuts = circuit.fabric.family.dsp.pieces(len(a), len(b))
    parts = (
        _partial_product(circuit, x, y) * (1 << x_place + y_place)
        for x_place, x in _pieces(wide, wide_cuts)
        for y_place, y in _pieces(narrow, narrow_cuts)
    )
    return Value.sum(parts).within(codes)


def _partial_product(circuit: Circuit, a: Word, b: Word) -> Value:
    """Between streams, the few bits that a DSP's port leaves over are not worth another DSP."""
    codes = _range_of(a) * _range_of(b)
    for signal, factor in ((a, _range_of(b)), (b, _range_of(a))):
        if factor.low == factor.high and factor.low.bit_count() <= 1:  # this piece of a constant is a shift
            return Value.of(signal, _range_of(signal)) * factor.low
    if circuit.fabric.streamed and not circuit.fabric.family.dsp.is_worthwhile(_range_of(a).width, _range_of(b).width):
        return _row_for_each_bit(circuit, *sorted((a, b), key=len)).within(codes)
    return _signed_product(circuit, a, b, codes)


def _pieces(word: Word, cuts: range) -> list[tuple[int, Word]]:
    """Signed words, each with its place. Only the highest can be negative."""
    return [*((cut, (*word[cut : cut + cuts.step], LOW)) for cut in cuts[:-1]), (cuts[-1], word[cuts[-1] :])]


def _in_one_dsp(circuit: Circuit, a: Word, b: Word, width: int, addend: Word = ()) -> Word:
    """At a clock that is too fast for a bare DSP, it gets registers of its own."""
    fabric, operands = circuit.fabric, [resized(word, max(len(word), 2), True) for word in (a, b)]
    if fabric.registers_products and not any(addend):
        return circuit.add(RegisteredProduct(fabric.delays.net), operands, width)
    operands += [addend] if any(addend) else []
    fewest = int(fabric.streamed and fabric.family.dsp.adds)  # the DSP's own register then costs nothing
    forms = [Multiply(registers) for registers in (fewest, *range(2, _MOST_DSP_REGISTERS + 1))]
    time = fabric.period - fabric.delays.register
    form = min(forms, key=lambda each: max(each.delay(operands, width, fabric.delays), time))
    return circuit.add(form, operands, width)


def _row_for_each_bit(circuit: Circuit, narrow: Word, wide: Word) -> Value:
    wide = resized(wide, max(len(wide), 2), True)
    rows = []
    for place, bit in enumerate(narrow):
        if bit != LOW:
            row = Value.of(circuit.logic([wide, (bit,)]), IntType.of_width(len(wide), True))
            rows.append(row * ((-1 if place == len(narrow) - 1 else 1) << place))
    return Value.sum(rows)


class BoothRow(NamedTuple):
    """A factor times one digit, which is not built yet.

    Each of its bits depends on five signals, so it fits the LUT of the adder that puts it on the rows before.
    A negative row is in ones' complement, and has a carry. Its sign bit is inverted, which makes it unsigned.
    """

    place: int
    inputs: tuple[Word, ...]  # of the gate `booth`: the factor, its double, and the digit's bits
    carry: Bit
    magnitude: int

    @classmethod
    def of(cls, factor: Word, codes: IntType, digit: Digit, place: int = 0, doubles: bool = False) -> BoothRow:
        """Without `doubles`, the digit is from -1 to 1."""
        width = codes.width + (not codes.signed) + doubles
        once = resized(factor, width, codes.signed)
        twice = (LOW, *once[:-1]) if doubles else (LOW,) * width
        selectors = ((*(bit,) * (width - 1), *inverted((bit,))) for bit in digit)
        return cls(place, (once, twice, *selectors), digit[0], codes.magnitude << doubles)

    @property
    def width(self) -> int:
        return len(self.inputs[0])

    @property
    def lift(self) -> int:
        """What the inverted sign adds."""
        return 1 << self.width - 1


def digits_of(codes: IntType) -> int:
    return (codes.width + 2 - codes.signed) // 2


def booth_rows(circuit: Circuit, a: Value, b: Value, constant_b: bool = False) -> Iterator[BoothRow]:
    """The rows of `a * b`. With `constant_b`, synthesis will find constants at `b`, and zero digits are to vanish."""
    if not constant_b and digits_of(a.range) * (b.range.width + 2) < digits_of(b.range) * (a.range.width + 2):
        a, b = b, a
    factor, count = low_bits(circuit, a, a.range.width), digits_of(b.range)
    bits = (LOW, *low_bits(circuit, b, 2 * count))
    for place in range(0, 2 * count, 2):
        digit = bits[place : place + 3][::-1]
        if constant_b:  # 111 is a negative zero
            digit = circuit.logic(*([digit, (bit ^ 1,)] for bit in digit))
        if any(digit):
            yield BoothRow.of(factor, a.range, (digit[0], digit[1], digit[2]), place, b.range.magnitude > 1)


def sum_of_rows(circuit: Circuit, rows: Iterable[BoothRow], ready: int = 0) -> Value:
    """Rows form chains as long as fit the cycle in which their inputs are `ready`. A tree will add up the chains."""
    ordered, fabric = sorted(rows, key=lambda row: row.place), circuit.fabric
    length = 1
    if ordered and fabric.family.lut.ternary_adders:
        time = fabric.period - fabric.delays.register - ready - fabric.delays.logic(1)
        length = min(1 + max(time // fabric.delays.adder(ordered[0].width + 2), 1), _LONGEST_CHAIN)
    return Value.sum(_chain(circuit, ordered[start : start + length]) for start in range(0, len(ordered), length))


def _chain(circuit: Circuit, rows: Sequence[BoothRow]) -> Value:
    first = rows[0]
    word, high = circuit.gate("booth", *first.inputs), min(first.lift + first.magnitude, 2 * first.lift - 1)
    for row in rows[1:]:
        shift = row.place - first.place
        high += row.lift + row.magnitude << shift
        width = high.bit_length() - shift
        operands = [resized(each, width) for each in (word[shift:], *row.inputs)]
        word = (*resized(word, shift), *circuit.add(Add("booth", carries_in=True), [*operands, (row.carry,)], width))
    parts = Value.above(0, word, IntType(0, high)), Value.above(0, (first.carry,), IntType(0, 1))
    return Value.sum(parts) * (1 << first.place) + -sum(row.lift << row.place for row in rows)
