"""The longest path of a design, and what becomes of a clock that it cannot meet."""

import math

import pytest
from schedules import convert, mlp, warnings

from hls4ml_q.report.estimate import estimate_table

MODEL = mlp(16, 8, 4, bits=8)
STREAMED = {"backend": "Verilog", "io_type": "io_stream", "TargetFPS": 4e6}


@pytest.mark.parametrize(
    "keywords", [STREAMED, {"backend": "Verilog", "Handshake": False}], ids=["dataflow", "pipeline"]
)
def test_a_clock_that_cannot_be_met_becomes_the_nearest_that_can(keywords, caplog):
    estimate = convert(MODEL, clock_period=0.5, **keywords).estimate()
    period, path = estimate["ClockPeriod"], estimate["LongestPath"]
    (warning,) = warnings(caplog)
    assert "ClockPeriod 0.5 cannot be met" in warning and f"for {period:g} ns" in warning
    assert 0.5 < path["Period"] <= period
    assert estimate["FPS"] == pytest.approx(1e9 / period / estimate["IntervalCycles"])
    assert estimate["FPS"] >= keywords.get("TargetFPS", 0)
    assert path["Through"] in estimate_table(estimate)

    assert convert(MODEL, clock_period=period, **keywords).estimate() == estimate
    assert not warnings(caplog)
    assert convert(MODEL, clock_period=period - 0.02, **keywords).estimate()["ClockPeriod"] == period


def test_on_a_board_it_is_one_that_the_pll_makes():
    period = convert(MODEL, clock_period=1, board="Pynq-Z2", **STREAMED).estimate()["ClockPeriod"]
    least = convert(MODEL, clock_period=1, part="xc7z020", axi_width=64, **STREAMED).estimate()["ClockPeriod"]
    assert period == math.ceil(least)


def test_the_longest_path_is_that_of_the_slowest_layer(caplog):
    estimate = convert(MODEL, clock_period=5, **STREAMED).estimate()
    slowest = max(estimate["Layers"], key=lambda layer: layer["LongestPath"])
    assert estimate["LongestPath"]["Period"] == slowest["LongestPath"] <= estimate["ClockPeriod"] == 5
    assert repr(slowest["Name"]) in estimate["LongestPath"]["Through"]
    assert not warnings(caplog)


def test_vitis_times_its_own_design():
    estimate = convert(MODEL, clock_period=0.5).estimate()
    assert (estimate["LongestPath"], estimate["ClockPeriod"]) == (None, 0.5)


def test_only_an_unrolled_design_takes_the_further_margin(tmp_path):
    without = tmp_path / "devices.yml"
    without.write_text("Families: {ecp5: {Like: ecp5, Delays: {UnrolledMargin: 0}}}")

    def least_period(**keywords):
        return convert(MODEL, part="LFE5U-45F-8BG554C", clock_period=0.5, **keywords).estimate()["ClockPeriod"]

    unrolled = {"backend": "Verilog", "Handshake": False}
    ratio = least_period(**unrolled) / least_period(device_file=without, **unrolled)
    assert ratio == pytest.approx(130 / 120, rel=0.005)
    assert least_period(**STREAMED) == least_period(device_file=without, **STREAMED)
