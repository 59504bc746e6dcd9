"""The serial boards' pins against other projects' records, their clocks, and boards of the user's own."""

import importlib
import re

import pytest
from small_boards import OWN_BOARD, small_mlp, written

from hls4ml_q import ConfigError, convert_from_onnx_model
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.technology.device_file import read_devices
from hls4ml_q.technology.devices import find_device
from hls4ml_q.technology.plls import clocks
from hls4ml_q.technology.resources import Resources

BOARDS = {name: board for name, board in read_devices().boards.items() if board.serial}
IN_LITEX = {
    "iCEBreaker": ("icebreaker", {}),
    **{f"ULX3S-{size}F": ("radiona_ulx3s", {"device": f"LFE5U-{size}F"}) for size in (12, 25, 45, 85)},
    "Colorlight-i5": ("colorlight_i5", {}),
    "Tang-Nano-9K": ("sipeed_tang_nano_9k", {}),
    "Tang-Nano-20K": ("sipeed_tang_nano_20k", {}),
}


@pytest.mark.parametrize("name", sorted(BOARDS.keys() - {"UPduino"}))
def test_pins_and_parts_are_those_of_litex_boards(name):
    pytest.importorskip("litex_boards")
    module, options = IN_LITEX[name]
    platform = importlib.import_module(f"litex_boards.platforms.{module}").Platform(**options)
    resources = {entry[0]: entry[2:] for entry in platform.constraint_manager.available if entry[1] == 0}

    def pins(resource):
        return {
            part.name: part.constraints[0].identifiers[0]
            for part in resources[resource]
            if hasattr(part, "constraints")
        }

    board, flash, theirs = BOARDS[name].serial, BOARDS[name].serial.flash, pins("spiflash")
    assert platform.device.replace("-", "").lower() == BOARDS[name].part.replace("-", "").lower()
    assert resources[platform.default_clk_name][0].identifiers == [board.oscillator]
    assert platform.default_clk_period == pytest.approx(1000 / board.oscillator_mhz)
    assert pins("serial") == {"rx": board.rx, "tx": board.tx}
    assert (flash.select, flash.clock) == (theirs["cs_n"], theirs.get("clk"))
    assert list(flash.data) == [theirs[signal] for signal in ("mosi", "miso", "wp", "hold") if signal in theirs]


def test_the_upduinos_pins_are_those_of_amaranth_boards():
    platform, board = pytest.importorskip("amaranth_boards.upduino_v3").UpduinoV3Platform(), BOARDS["UPduino"].serial
    flash = {signal.name: signal.ios[0].names[0] for signal in platform.lookup("spi_flash_1x").ios}
    assert f"{platform.device}-{platform.package}" == BOARDS["UPduino"].part
    assert platform.lookup("clk12").ios[0].names == [board.oscillator]
    assert (board.rx, board.tx, *board.tied_high) == (flash["clk"], flash["copi"], flash["cs"])


def made_mhz(source, oscillator):
    """By the formulas of the vendors' user guides, from the primitive's parameters."""
    given = {name: int(value) for name, value in re.findall(r"\.(\w+)\((\d+)\)", source)}
    if "SB_PLL40" in source:
        return oscillator * (given["DIVF"] + 1) / (2 ** given["DIVQ"] * (given["DIVR"] + 1))
    if "EHXPLLL" in source:
        return oscillator / given["CLKI_DIV"] * given["CLKFB_DIV"] * given["CLKOP_DIV"] / given["CLKOS_DIV"]
    return oscillator * (given["FBDIV_SEL"] + 1) / (given["IDIV_SEL"] + 1)


@pytest.mark.parametrize("name", ["iCEBreaker", "Colorlight-i5", "Tang-Nano-9K"])
def test_the_pll_makes_the_clock_that_the_estimate_gives(tmp_path, caplog, name):
    period = written(tmp_path, name, clock_period=44.27).estimate()["ClockPeriod"]
    assert 44.2 < period < 46 and ("cannot make ClockPeriod 44.27" in caplog.text) == (period > 44.32)
    source = (tmp_path / "board_top" / "myproject_pll.sv").read_text()
    assert made_mhz(source, BOARDS[name].serial.oscillator_mhz) == pytest.approx(1000 / period)


@pytest.mark.parametrize("name", BOARDS)
def test_every_clock_has_a_baud_rate_and_the_default_has_the_fastest(name):
    board = BOARDS[name].serial
    assert board.baud(board.clock(1000 / board.default_mhz).period) == board.fastest_baud
    for clock in clocks(board.chip.pll, board.oscillator_mhz):
        assert 1e6 * clock.mhz / board.bit_cycles(clock.period) == pytest.approx(board.baud(clock.period), rel=0.021)


def test_such_a_board_implies_verilog_and_its_link_does_not_lower_the_rate(tmp_path, caplog):
    model = convert_from_onnx_model(small_mlp(), tmp_path, board="colorlight-i5")
    estimate, frame_bytes = model.estimate(), 12 + 4 * 4
    assert model.config.get_config_value("Backend") == "Verilog" and not caplog.text
    assert 0.8 < estimate["LinkFPS"] / (11_520 / frame_bytes) < 1
    assert estimate["FPS"] == pytest.approx(1e9 / estimate["ClockPeriod"] / estimate["IntervalCycles"])
    with pytest.raises(ConfigError, match="Vitis HLS builds only for AMD's parts"):
        convert_from_onnx_model(small_mlp(), tmp_path, board="colorlight-i5", backend="Vitis")


def test_lone_flip_flops_take_an_ice40s_luts():
    ice40, ecp5 = (find_device(ProjectConfig({"Board": name})) for name in ("icebreaker", "ulx3s-12f"))
    assert not ice40.lacks(Resources(lut=3000, ff=1000)) and ice40.lacks(Resources(lut=3000, ff=4000)) == ["LUT"]
    assert not ecp5.lacks(Resources(lut=11_000, ff=11_000))


def test_external_weights_need_a_flash(tmp_path):
    with pytest.raises(ConfigError, match="the board has no flash"):
        written(tmp_path, "upduino", layers={"first": {"WeightMemory": "external"}})


def test_a_device_file_adds_a_board(tmp_path):
    (path := tmp_path / "devices.yml").write_text(OWN_BOARD)
    model = written(tmp_path / "project", "mine", device_file=path, ReloadableWeights=True)
    assert model.estimate()["ClockPeriod"] == 62.5
    pins = (tmp_path / "project" / "board_top" / "pins.pcf").read_text()
    assert "set_io oscillator 20\n" in pins and "flash_data[1] 17\n" in pins


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("-SG48", "", r"Mine.Part: the open tools need the whole name"),
        ("    Uart: {Rx: 6, Tx: 9}\n", "", "Mine lacks Uart"),
        (", Tx: 9", "", "Mine.Uart lacks Tx"),
        ("Tx: 9", "Tx: 6", "the pin 6 is given twice"),
        ("Tx: 9", "Tx: '9; shell'", "Write a pin of the package"),
        ("Clock: 15, ", "", "Mine.Flash lacks Clock"),
        ("[14, 17]", "[14]", "give the pins of MOSI and MISO"),
        ("[14, 17]", "[14, 17], Lanes: 4", "with four pins in Data"),
        ("0x20000", "0x20001", "multiple of 0x10000"),
    ],
)
def test_a_wrong_board_is_explained(tmp_path, right, wrong, message):
    (path := tmp_path / "devices.yml").write_text(OWN_BOARD.replace(right, wrong))
    with pytest.raises(ConfigError, match=message):
        read_devices(path)
