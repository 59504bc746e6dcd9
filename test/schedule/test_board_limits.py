"""A board's default design works on that board, and asking for more names the limit."""

from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from graphs import Graph
from schedules import convert, warnings

from hls4ml_q.technology import devices


class Limits(NamedTuple):
    pll_mhz: int
    top_mhz: int
    port_bytes: int  # a cycle, each way
    ddr_bytes: float  # a second, both ways together


# From AMD's manuals and published measurements, not from our device file.
BOARDS = {
    **dict.fromkeys(["Pynq-Z1", "Pynq-Z2"], Limits(1000, 120, 8, 1.6e9)),
    **dict.fromkeys(["Ultra96", "Ultra96-V2"], Limits(1500, 250, 16, 3.9e9)),
    **dict.fromkeys(["ZCU102", "ZCU104", "ZCU111", "ZCU216", "RFSoC4x2"], Limits(1500, 250, 16, 12.8e9)),
    "KV260": Limits(1000, 250, 16, 16.3e9),
}
DMA_WRITE_SHARE = 0.75
ROUNDING = 1.001  # of a period to three decimals


def bytes_to_bytes(inputs, outputs):
    """So small that the board, and not the part, limits its rate."""
    g = Graph()
    x = g.quant(g.input(inputs, name="x"), 8)
    return g.model(g.quant(g.Relu(x) if inputs == outputs else g.dense(x, outputs, 2), 8, signed=False))


def test_every_board_with_a_processor_is_listed():
    boards = yaml.safe_load(Path(devices.__file__).with_suffix(".yml").read_text())["Boards"]
    assert {name for name, board in boards.items() if "Processor" in board} == BOARDS.keys()


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("backend", ["Vitis", "Verilog"])
@pytest.mark.parametrize(("sent", "received"), [(32, 32), (64, 4), (4, 64)])
def test_the_default_design_is_within_the_boards_limits(board, backend, sent, received, caplog):
    limits, estimate = BOARDS[board], convert(bytes_to_bytes(sent, received), board=board, backend=backend).estimate()
    mhz = 1000 / estimate["ClockPeriod"]
    assert mhz <= limits.top_mhz
    assert limits.pll_mhz / mhz == pytest.approx(round(limits.pll_mhz / mhz), rel=ROUNDING - 1)
    fps, port = mhz * 1e6 / estimate["IntervalCycles"], limits.port_bytes * mhz * 1e6 * ROUNDING
    assert estimate["FPS"] == pytest.approx(fps)
    assert fps * sent <= port
    assert fps * received <= DMA_WRITE_SHARE * port
    assert fps * (sent + received) <= limits.ddr_bytes * ROUNDING
    assert estimate["Fits"]
    assert not warnings(caplog)


def test_rates_are_given_at_the_clock_that_the_pll_makes(caplog):
    estimate = convert(bytes_to_bytes(32, 32), board="ZCU104", clock_period=5).estimate()
    assert estimate["FPS"] == pytest.approx(187.5e6 / estimate["IntervalCycles"])
    assert "ClockPeriod 5 cannot be made" in caplog.text


def test_the_kv260s_default_clock_can_be_made_from_either_pll():
    assert convert(bytes_to_bytes(32, 32), board="KV260").estimate()["ClockPeriod"] == 6


def test_a_board_keeps_room_for_its_dma(tmp_path):
    (path := tmp_path / "small.yml").write_text(
        "Parts: {xc7tiny: {LUT: 4010, FF: 9000, BRAM_18K: 20, DSP: 8}}\n"
        "Boards: {tiny: {Part: xc7tiny, Processor: zynq7000}}"
    )
    devices = ({"part": "xc7tiny", "axi_width": 64}, {"board": "tiny", "axi_stream": False}, {"board": "tiny"})
    part, bare, fed = (convert(bytes_to_bytes(4, 4), device_file=path, **device).estimate() for device in devices)
    assert part["Available"] == bare["Available"] == fed["Available"] and fed["Reserved"]["LUT"] == 4000
    assert (part["Fits"], bare["Fits"], fed["Fits"]) == (True, True, False)


def test_a_clock_beyond_the_dmas_rating_is_warned_of(caplog):
    convert(bytes_to_bytes(32, 32), board="Pynq-Z2", clock_period=5)
    assert "rated for 120 MHz" in caplog.text


@pytest.mark.parametrize(
    ("board", "fps", "cause"),
    [("ZCU104", 16 * 187.5e6 / 32, "its memory port moves 128 bits"), ("Ultra96", 3.9e9 / 64, "its DDR moves 3.9")],
)
def test_a_rate_beyond_the_board_names_what_limits_it(board, fps, cause, caplog):
    assert convert(bytes_to_bytes(32, 32), board=board, TargetFPS=1.5e8).estimate()["FPS"] == pytest.approx(fps, 1e-3)
    assert cause in caplog.text


def test_outputs_that_fill_the_port_are_warned_of(caplog):
    convert(bytes_to_bytes(32, 32), board="ZCU104", TargetFPS=9e7)
    assert "AMD measured its DMA to write at 75%" in caplog.text


def test_a_stream_wider_than_the_memory_port_is_warned_of(caplog):
    convert(bytes_to_bytes(32, 32), board="Pynq-Z2", axi_width=512)
    assert "AxiWidth 512 gains nothing on Pynq-Z2" in caplog.text
