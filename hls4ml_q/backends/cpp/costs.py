"""What Vitis HLS and Vivado should make of logic, memories and multipliers.

Block RAM and LUT products are fitted to the published builds of benchmarks/vitis_estimates.py. The rest is reasoned.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from hls4ml_q.backends.units import Target
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources

Cells = Literal[
    "registers", "luts", "blocks", "ultras", "dsps", "shifters"
]  # a kernel binds them by `nnet::in_<cells>`

ULTRA_READ_CYCLES = 3  # the most that bind_storage allows; the further registers pipeline a cascade

_REGISTER_DEPTH = 4  # up to which Vitis partitions an array by itself
_LUT_DEPTH = 128
_LUT_BITS = 2048  # a deep memory this small would leave a block nearly empty


def levels(count: int) -> int:
    return (count - 1).bit_length()


def logic(bits: float) -> Resources:
    return Resources(lut=bits, ff=bits / 2)


def memory_cells(bits: int, depth: int) -> Cells:
    if depth <= _REGISTER_DEPTH:
        return "registers"
    return "blocks" if depth > _LUT_DEPTH and bits * depth > _LUT_BITS else "luts"


def _blocks(family: Family, bits: int, depth: int) -> Resources:
    """With the depth that Vivado builds, though C synthesis does not report it so."""
    return Resources(bram=family.block_ram.count(bits, family.block_ram.built_depth(depth)))


def memory(family: Family, bits: int, depth: int, cells: Cells | None = None) -> Resources:
    if cells == "ultras":
        return Resources(uram=family.large_rams(bits, depth))
    if (cells or memory_cells(bits, depth)) == "blocks":
        return _blocks(family, bits, depth)
    return Resources(lut=bits * math.ceil(depth / 64), ff=bits) if depth > 1 else Resources()


def fifo(family: Family, bits: int, depth: int) -> Resources:
    control = logic(8 + 2 * levels(depth))
    if memory_cells(bits, depth) == "blocks":
        return control + _blocks(family, bits, depth)
    return control + Resources(lut=bits * math.ceil(depth / 32))


def product_cells(family: Family, a: int, b: int) -> Cells:
    """For factors of these widths."""
    return "dsps" if family.dsp.is_worthwhile(a, b) else "luts"


def multiplier(a: int, b: int, target: Target, cells: Cells | None = None) -> Resources:
    if (cells or product_cells(target.family, a, b)) == "luts":
        return logic(a * b + 2)
    return Resources(dsp=target.family.dsp.count(a, b))


def _are_shifts(constants: np.ndarray) -> bool:
    return all(int(value).bit_count() <= 1 for value in np.unique(constants))


def constant_product_cells(family: Family, constants: np.ndarray, bits: int) -> Cells:
    if not _are_shifts(constants):
        return product_cells(family, bits, IntType.of(constants).width)
    return "shifters" if len(np.unique(constants)) > 1 else "luts"


def by_constants(constants: np.ndarray, bits: int, target: Target, cells: Cells) -> Resources:
    """A power of two is wires, and a choice among several is a multiplexer."""
    width = IntType.of(constants).width
    if _are_shifts(constants):
        return Resources(lut=(bits + width) * math.ceil((len(np.unique(constants)) - 1) / 3))
    return multiplier(bits, width, target, cells)
