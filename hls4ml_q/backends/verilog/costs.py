"""What memories and multipliers cost.

The factors here and in the units are fitted to Yosys, on the models that benchmarks/verilog_estimates.py marks so.
"""

from __future__ import annotations

import itertools
import math
from functools import cache

import numpy as np

from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.parts import Memory, Multiplier, Rom, luts_for_a_bit
from hls4ml_q.host.image import RECORD_BITS
from hls4ml_q.schedule.resources import ULTRA_DEPTH, Resources, ultra_rams

_SMOOTH_TABLE = 0.6  # the samples of a function minimize better than weights do
_SMALL_TABLE = 512  # values; a larger one is not searched for bits that repeat
_DSP_PIECE = 17  # bits of a factor that each further DSP takes
DSP_PRODUCT_FROM = 9  # bits; a narrower part of a product stays in LUTs

# Blocks of 18 Kb, and the width and depth that they can take together.
_BLOCK_SHAPES = [
    *((1, bits, 16384 >> halvings) for halvings, bits in enumerate((1, 2, 4, 9, 18, 36))),
    *((2, bits, 32768 >> halvings) for halvings, bits in enumerate((1, 2, 4, 9, 18, 36, 72))),
]
_BLOCK_PRICE = 256  # in inputs of a multiplexer


def logic(bits: float) -> Resources:
    return Resources(lut=bits, ff=bits)


def multiplexer(inputs: int) -> int:
    """LUTs for each bit."""
    return math.ceil(inputs / 4) + (inputs > 4) if inputs > 1 else 0


def _dsp_pieces(bits: int, port_bits: int) -> range:
    """The bits at which a factor is cut."""
    return range(0, max(bits - port_bits, 0) + _DSP_PIECE, _DSP_PIECE)


@cache
def _blocks(bits: int, depth: int, writable: bool) -> Resources:
    """A deep memory is cut into slices that lie side by side in the blocks. A write takes whole bytes of 9 bits."""
    options = []
    for size, width, words in _BLOCK_SHAPES:
        slices, byte = math.ceil(depth / words), min(width, 9) if writable else 1
        blocks = size * math.ceil(math.ceil(bits / byte) * byte * slices / width)
        options.append((blocks * _BLOCK_PRICE + bits * (slices - 1), blocks, slices))
    _, blocks, slices = min(options)
    return Resources(lut=bits * multiplexer(slices), bram=blocks)


def _loaded_cost(table: Rom, target: Target) -> Resources:
    """Each column is a memory, with a comparison of the address."""
    memory, rows = table.memory, math.ceil(table.memory.depth / table.fold)
    whole, rest = divmod(memory.bits * table.fold, RECORD_BITS)
    cost = Resources(lut=memory.bits * multiplexer(table.fold) + 3, ff=memory.bits * (table.time > memory.block))
    for bits, count in ((RECORD_BITS, whole), (rest, bool(rest))):
        column = Memory(bits, rows, style=memory.style or ("block" if memory.block else "lut"))
        cost += (
            (Resources(lut=2) + (ram_cost(column, target) if memory.depth > 1 else Resources())) * count
            if count
            else Resources()
        )
    return cost * memory.copies


def varying_bits(rows: np.ndarray, bits: int) -> int:
    """How many columns of a small table need logic: those that change, and are not another or its inverse."""
    columns = (rows[..., None] >> np.arange(bits) & 1).astype(bool).reshape(len(rows), -1)
    return len({column.tobytes() for column in (columns ^ columns[0]).T if column.any()})


def rom_cost(table: Rom, target: Target) -> Resources:
    memory = table.memory
    if table.loaded:
        return _loaded_cost(table, target)
    if memory.block:
        held = Resources(ff=memory.bits * (table.time > 1))
        return (_blocks(memory.bits, memory.depth, False) + held) * memory.copies
    columns = min(memory.bits, 2 ** min(memory.depth, 16) - 2)  # a shallow table has few that differ
    if memory.depth > 2 and not table.index_bits and table.values.size <= _SMALL_TABLE:
        columns = varying_bits(table.values.reshape(-1, table.lanes), table.type.width)
    each = _SMOOTH_TABLE * math.ceil(memory.depth / 64) if table.index_bits else luts_for_a_bit(memory.depth)
    luts = columns * each if memory.depth > 2 else 0
    return Resources(lut=luts, ff=columns * bool(table.time)) * memory.copies


def lut_ram_cost(bits: int, depth: int, target: Target, one_address: bool = False) -> Resources:
    """Of a slice's LUTs, one only writes unless reads and writes share an address."""
    luts = 4 if target.family == "xc7" else 8
    banks, bits_in_slice = math.ceil(depth / 64), (luts - (not one_address)) * (2 if depth <= 32 else 1)
    selects = 0 if one_address else bits * multiplexer(banks)
    return Resources(lut=luts * math.ceil(bits / bits_in_slice) * banks + selects)


def ram_cost(ram: Memory, target: Target, one_address: bool = False) -> Resources:
    """Without its read register."""
    if ram.ultra:
        slices = math.ceil(ram.depth / ULTRA_DEPTH)
        return Resources(lut=ram.bits * multiplexer(slices) + slices, uram=ultra_rams(ram.bits, ram.depth)) * ram.copies
    each = _blocks(ram.bits, ram.depth, True) if ram.block else lut_ram_cost(ram.bits, ram.depth, target, one_address)
    return each * ram.copies


def dsps_add(target: Target) -> bool:
    """Yosys moves adders and registers into the DSPs of no other family."""
    return target.family == "xc7"


def multiplier_cost(each: Multiplier, target: Target) -> Resources:
    """Of one product."""
    narrow, wide = sorted((each.a.width + (not each.a.signed), each.b.width + (not each.b.signed)))
    if each.shifts:
        return Resources(lut=each.bits * multiplexer(each.rows), ff=each.bits * each.registers)
    if not each.dsp:
        one_adder = max(each.a.width, each.b.width) * each.registers
        return Resources(
            lut=wide * (each.rows - 1) * 1.45 if each.rows > 2 else one_adder, ff=each.bits * each.registers
        )
    offsets = itertools.product(_dsp_pieces(wide, target.dsp_bits), _dsp_pieces(narrow, 18))
    dsps = sum(each.bits - a - b >= DSP_PRODUCT_FROM for a, b in offsets)
    return Resources(lut=max(dsps - 1, 0) * _DSP_PIECE, ff=each.bits * (dsps > 1 or not dsps_add(target)), dsp=dsps)


def adds_in_dsp(multiplier: Multiplier | None, target: Target) -> bool:
    return multiplier is not None and dsps_add(target) and multiplier_cost(multiplier, target).dsp == 1
