"""Compiled requantizers on both sides of every step, ties included, against rational arithmetic."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial

import numpy as np
import pytest
from checks import approximations, convert, verify_lowered
from graphs import Graph, lowered
from hypothesis import given, settings, strategies
from rtl_checks import needs_verilator

from hls4ml_q.lowering.segments import Segment, fit

HALF = Fraction(1, 2)
ROUNDINGS = {
    "ROUND": round,
    "FLOOR": math.floor,
    "CEIL": math.ceil,
    "DOWN": math.trunc,
    "UP": lambda v: math.ceil(v) if v > 0 else math.floor(v),
    "HALF_UP": lambda v: math.floor(v + HALF) if v > 0 else math.ceil(v - HALF),
    "HALF_DOWN": lambda v: math.ceil(v - HALF) if v > 0 else math.floor(v + HALF),
}


def stored(value):
    return Fraction(float(np.float32(value)))


@dataclass(frozen=True)
class Case:
    """quantize(leaky(gain * accumulator + bias)), with a gain and a bias for each of two channels."""

    width: int
    gains: tuple
    biases: tuple
    scale: float
    bits: int
    mode: str = "ROUND"
    slope: float = 1.0
    zero: int = 0

    def build(self, g):
        y = g.Add(g.Mul(g.input(2, datatype=f"INT{self.width}"), self.gains), self.biases)
        return self.quantize(g, g.LeakyRelu(y, alpha=self.slope))

    def quantize(self, g, y):
        return g.quant(y, self.bits, self.scale, self.zero, mode=self.mode)

    def unrounded(self, channel, accumulator):
        value = stored(self.gains[channel]) * accumulator + stored(self.biases[channel])
        return (value if value > 0 else value * stored(self.slope)) / stored(self.scale) + self.zero

    def code(self, channel, accumulator):
        top = 2 ** (self.bits - 1)
        return min(max(ROUNDINGS[self.mode](self.unrounded(channel, accumulator)), -top), top - 1)

    def edges(self, channel):
        """The ends of the range, and the two accumulator values on each side of every step."""
        every, sign = range(-(2 ** (self.width - 1)), 2 ** (self.width - 1)), 1 if self.gains[channel] > 0 else -1
        rising = cache(lambda accumulator: sign * self.code(channel, accumulator))
        steps = [bisect_left(every, level, key=rising) for level in range(rising(every[0]), rising(every[-1]) + 1)]
        near = {step + offset for step in steps for offset in (-2, -1, 0, 1)}
        return [every[place] for place in sorted(near | {len(every) - 1}) if 0 <= place < len(every)]


class OnnxCase(Case):
    """QuantizeLinear adds its zero point after rounding, so an odd one sends ties to odd codes."""

    def quantize(self, g, y):
        zero = np.array(self.zero, np.int8)
        return g.DequantizeLinear(g.QuantizeLinear(y, self.scale, zero), self.scale, zero)

    def code(self, channel, accumulator):
        return min(max(round(self.unrounded(channel, accumulator) - self.zero) + self.zero, -128), 127)


FLOATS = partial(Case, gains=(1.2345e-4, -7.77e-5), biases=(0.31, -0.127))
CASES = [
    *(FLOATS(20, scale=0.0371, bits=6, mode=mode) for mode in ROUNDINGS),
    *(Case(12, (1 / 16, -3 / 32), (0.5, 0.0), 1.0, 5, mode) for mode in ROUNDINGS),  # ties at a shift
    *(Case(12, (1.0, -1.0), (0.0, 1.0), 6.0, 5, mode, zero=3) for mode in ROUNDINGS),  # ties at a division
    *(Case(10, (1.0, -1.0), (0.0, 3.0), 10.0, 2, mode) for mode in ROUNDINGS),  # ties at thresholds
    *(OnnxCase(12, (1.0, -1.0), (0.0, 1.0), scale, 8, zero=3) for scale in (4.0, 6.0)),
    Case(6, (0.37, -0.5), (0.1, 0.25), 0.5, 6),  # few enough codes for a table
    FLOATS(24, scale=0.0093, bits=8, slope=0.0),
    FLOATS(24, scale=0.0093, bits=8, slope=0.1, zero=-100),
    FLOATS(18, scale=0.77, bits=3, slope=0.0),
    FLOATS(17, scale=0.0021, bits=11),
    Case(48, (3.1e-13, -2.2e-13), (0.4, 0.1), 0.113, 7),
]


@pytest.fixture(scope="module")
def model():
    g = Graph()
    return g.model(*(case.build(g) for case in CASES))


def test_the_cases_reach_every_form_and_true_ties(model):
    layers = lowered(model)[1].layers
    assert {layer.kind for layer in layers} == {"input", "output", "thresholds", "lookup", "rescale"}
    assert not any(layer.approximation for layer in layers)
    rescales = [layer for layer in layers if layer.kind == "rescale"]
    assert {layer.tie_parity for layer in rescales if layer.tie.any()} == {0, 1}
    assert any(layer.accumulator.width > 64 for layer in rescales)
    for case in (CASES[7], CASES[14], CASES[21]):
        assert any(case.unrounded(0, x).denominator == 2 for x in case.edges(0))


@pytest.mark.parametrize("backend", ["Vitis", pytest.param("Verilog", marks=needs_verilator)])
def test_both_sides_of_every_step(model, backend, tmp_path):
    edges = [[case.edges(channel) for channel in (0, 1)] for case in CASES]
    if backend == "Verilog":  # the RTL is slow: of the thousands of one case, each ninth
        edges = [[values[::9] if len(values) > 2000 else values for values in channels] for channels in edges]
    count = max(len(values) for channels in edges for values in channels)

    def batch(channels):
        return np.stack([np.resize(values, count) for values in channels], axis=1).astype(np.float64)

    converted = convert(model, tmp_path, io_type="io_stream", backend=backend)
    outputs = (converted.simulate if backend == "Verilog" else converted.predict)(list(map(batch, edges)))
    for case, channels, y in zip(CASES, edges, outputs, strict=True):
        wanted = batch([[case.code(channel, x) for x in values] for channel, values in enumerate(channels)])
        np.testing.assert_array_equal(np.rint(y / np.float32(case.scale)) + case.zero, wanted, str(case))


def test_rotary_positions_share_one_requantizer():
    g = Graph()
    x, angles = g.quant(g.input(3, 8, 16), 8, scale=0.03), np.outer(np.arange(8), 1e4 ** -(np.arange(16) / 16))
    turned = g.Gather(x, np.roll(np.arange(16), 8), axis=3)
    onnx = g.model(g.quant(g.Add(g.Mul(x, np.cos(angles)), g.Mul(turned, np.sin(angles))), 8, scale=0.04))
    multipliers = [layer.constants["multiplier"] for layer in lowered(onnx)[1].layers if layer.kind == "rescale"]
    assert [table.values.size for table in multipliers] == [128, 128, 1]
    assert max(table.type.width for table in multipliers[:2]) <= 25
    assert "24 bits" in str(approximations(onnx)) and verify_lowered(onnx).ok


def test_a_sum_with_shortened_multipliers_on_every_pair(tmp_path):
    g, scales = Graph(), (0.0213, 0.0377, 0.0461)
    a, b = (g.Mul(g.input(1, datatype="INT7"), scale) for scale in scales[:2])
    model = g.model(g.quant(g.Add(a, b), 7, scales[2]))
    assert max(next(layer.gains for layer in lowered(model)[1].layers if layer.kind == "binary")) < 2**16
    pairs = [grid.reshape(-1, 1) for grid in np.mgrid[-64:64, -64:64]]
    first, second, output = map(stored, scales)
    wanted = [round((first * x + second * y) / output) for x, y in np.hstack(pairs).tolist()]
    got = np.rint(convert(model, tmp_path).predict(pairs) / float(output))
    np.testing.assert_array_equal(got.ravel(), np.clip(wanted, -64, 63))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(*(strategies.integers(*limits) for limits in [(-99, 99), (0, 200), (-500, 500), (-5000, 5000), (1, 3000)]))
def test_the_shortest_fit_hits_every_step(low, length, p, q, d):
    segment = Segment(low, low + length, p, q, d)
    shift, (multiplier, bias, _) = next((s, found) for s in range(64) if (found := fit(segment, s)))
    assert all((multiplier * x + bias) >> shift == (p * x + q) // d for x in range(low, low + length + 1))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    *(strategies.integers(*limits) for limits in [(-20, 20), (0, 40), (-9, 9), (-50, 50), (1, 12), (-30, 30), (0, 30)]),
    strategies.sampled_from([None, 0, 1]),
)
def test_the_codes_within_limits_are_those_that_trying_each_finds(low, length, p, q, d, floor, span, tie_parity):
    segment = Segment(low, low + length, p, q, d, tie_parity)
    first, last = segment.within(floor, floor + span)
    assert list(range(first, last + 1)) == [x for x in range(low, low + length + 1) if 0 <= segment(x) - floor <= span]
