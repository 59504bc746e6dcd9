"""What memories cost.

The factors here and in the units are fitted to Yosys, on the models that benchmarks/verilog_estimates.py marks so.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from hls4ml_q.backends.verilog.factors import factors_for
from hls4ml_q.backends.verilog.parts import Memory, Rom, luts_for_a_bit
from hls4ml_q.host.image import RECORD_BITS
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources

_SMALL_TABLE = 512  # values; a larger one is not searched for bits that repeat
_SEARCHED_BLOCK = 4096  # values; in a larger table every bit is taken to change
_SHORTEST_SHIFT_REGISTER = 3


def delay_cost(bits: int, cycles: int, family: Family, feeds_logic: bool = False) -> Resources:
    """Of an `nnet_delay`."""
    if feeds_logic and cycles:
        return delay_cost(bits, cycles - 1, family) + Resources(ff=bits)
    if family.shift_register and cycles >= _SHORTEST_SHIFT_REGISTER:
        return Resources(lut=bits * math.ceil(cycles / family.shift_register.depth))
    return Resources(ff=bits * cycles)


def logic(bits: float) -> Resources:
    return Resources(lut=bits, ff=bits)


def _blocks(memory: Memory) -> Resources:
    blocks, slices, _ = memory.built_layout
    return Resources(lut=memory.bits * memory.family.lut.multiplexer(slices), bram=blocks)


def reading_cost(memory: Memory, cycles: int) -> Resources:
    """The registers between a memory and its word. Yosys leaves a block's output register in the fabric."""
    registers = cycles - memory.block
    words = max(registers - 1, 0) * memory.slices(cycles) + min(registers, 1)  # only the last follows the multiplexer
    return Resources(ff=memory.bits * words)


def _loaded_cost(table: Rom) -> Resources:
    """Each column is a memory, with a comparison of the address."""
    memory, rows = table.memory, math.ceil(table.memory.depth / table.fold)
    whole, rest = divmod(memory.bits * table.fold, RECORD_BITS)
    registers = table.reading - memory.block
    words_held = max(registers - 1, 0) * table.fold + min(registers, 1)  # only the last follows the multiplexer
    cost = Resources(lut=memory.bits * table.family.lut.multiplexer(table.fold) + 3, ff=memory.bits * words_held)
    for bits, count in ((RECORD_BITS, whole), (rest, bool(rest))):
        column = Memory(table.family, bits, rows, style=memory.style or ("block" if memory.block else "lut"))
        cost += (
            (Resources(lut=2) + (ram_cost(column) if memory.depth > 1 else Resources())) * count
            if count
            else Resources()
        )
    return cost * memory.copies


def varying_bits(rows: np.ndarray, bits: int) -> int:
    """How many columns of a small table need logic: those that change, and are not another or its inverse."""
    columns = (rows[..., None] >> np.arange(bits) & 1).astype(bool).reshape(len(rows), -1)
    changes = np.packbits((columns ^ columns[0]).T, axis=1)
    return len(set(map(bytes, changes[changes.any(axis=1)])))


def _changing_bits(table: Rom) -> int:
    """Synthesis stores no column that is constant."""
    rows = table.values.reshape(-1, table.lanes)
    changes = np.bitwise_or.reduce(rows ^ rows[0], axis=0)
    return sum((int(lane) % (1 << table.type.width)).bit_count() for lane in changes)


def rom_cost(table: Rom) -> Resources:
    memory, family = table.memory, table.family
    if table.loaded:
        return _loaded_cost(table)
    if memory.block:
        if table.values.size <= _SEARCHED_BLOCK and (not table.index_bits or table.lanes == 1):
            memory = replace(memory, bits=max(_changing_bits(table), 1))
        return (_blocks(memory) + reading_cost(memory, table.reading)) * memory.copies
    columns = min(memory.bits, 2 ** min(memory.depth, 16) - 2)  # a shallow table has few that differ
    if memory.depth > 2 and not table.index_bits and table.values.size <= _SMALL_TABLE:
        columns = varying_bits(table.values.reshape(-1, table.lanes), table.type.width)
    if table.index_bits:
        each = factors_for(family).smooth_table * math.ceil(memory.depth / family.lut.depth)
    else:
        each = factors_for(family).weight_table * luts_for_a_bit(family, memory.depth)
    luts = columns * each if memory.depth > 2 else 0
    return Resources(lut=luts, ff=columns * table.reading) * memory.copies


def lut_ram_cost(bits: int, depth: int, family: Family, one_address: bool = False) -> Resources:
    if (ram := family.lut_ram) is None:
        return Resources(lut=bits * family.lut.multiplexer(depth) + depth, ff=bits * depth)
    bits_in_group = ram.single_port_bits if one_address else ram.bits
    if ram.splits and 2 * depth <= ram.depth:
        bits_in_group *= 2
    banks = math.ceil(depth / ram.depth)
    selects = 0 if one_address else bits * family.lut.multiplexer(banks)
    return Resources(lut=ram.luts * math.ceil(bits / bits_in_group) * banks + selects)


def ram_cost(ram: Memory, one_address: bool = False) -> Resources:
    """Without its read register."""
    family = ram.family
    if ram.ultra and family.large_ram:
        slices = math.ceil(ram.depth / family.large_ram.deepest)
        selects = ram.bits * family.lut.multiplexer(slices) + slices
        return Resources(lut=selects, uram=family.large_ram.count(ram.bits, ram.depth)) * ram.copies
    if ram.block:
        return _blocks(ram) * ram.copies
    return lut_ram_cost(ram.bits, ram.depth, family, one_address) * ram.copies
