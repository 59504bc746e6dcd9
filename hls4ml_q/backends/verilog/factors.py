"""The factors of the LUT estimate. `benchmarks/verilog_estimates.py --fit` fits them to Yosys's counts."""

from __future__ import annotations

from dataclasses import dataclass

from hls4ml_q.technology.family import Family


@dataclass
class Factors:
    """Each multiplies a count of LUTs that the structure of the RTL gives."""

    smooth_table: float = 0.6  # the samples of a function minimize better than weights do
    weight_table: float = 1.0
    constant_row: float = 0.6  # of a partial product whose digit is the same in every word of weights
    two_digit_row: float = 0.73  # or takes one of two values
    requantizer_lane: float = 1.0
    fixed_comparison: float = 0.4  # what synthesis leaves of a comparison with a constant
    fixed_product: float = 0.6  # and of a product
    counter: float = 1.5  # for each bit of a window's counters
    wrapping_address: float = 3.5  # for each address bit of a circular buffer whose depth is a power of two
    tested_address: float = 6.5  # or is not
    window_taps: float = 1.0  # the multiplexers that pick them
    converter: float = 1.0  # a width converter's shifter
    fifo_control: float = 1.0
    handshake: float = 4.0  # of a stage
    loop_counter: float = 1.0  # for each bit of a stage's counters


# Families with smaller LUTs keep the plain counts, which are not too high there.
FOR_SIX_INPUT_LUTS = Factors(
    smooth_table=0.55,
    weight_table=0.89,
    requantizer_lane=0.76,
    wrapping_address=3.55,
    window_taps=0.99,
    converter=0.7,
    fifo_control=0.85,
    handshake=3.63,
    loop_counter=0.7,
)
_UNFITTED = Factors()


def factors_for(family: Family) -> Factors:
    return FOR_SIX_INPUT_LUTS if family.lut.inputs >= 6 else _UNFITTED
