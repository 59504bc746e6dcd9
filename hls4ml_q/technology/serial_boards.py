"""Boards that get their bitstream from the open tools, and their frames through a UART."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hls4ml_q.config import values
from hls4ml_q.errors import ConfigError
from hls4ml_q.technology.chips import Chip, find_chip
from hls4ml_q.technology.plls import PllSetting, clocks
from hls4ml_q.technology.resources import Resources

TOP_RESOURCES = Resources(lut=600, ff=400, bram=2)  # of the UART bridge, the flash reader and the loader
ROUNDED_PERIOD = 1.001  # 5.33 ns asks for 5.333...

_SLOWER_BAUDS = (3_000_000, 2_000_000, 1_000_000, 500_000, 230_400, 115_200, 57_600, 19_200, 9_600)
_LEAST_BIT_CYCLES = 8
_BAUD_TOLERANCE = 0.02
_FASTEST_FLASH_PERIOD = 40  # ns; no tool times the pins, so a bit gets this long to reach the flash and return
_SEEK_HALVES = 84  # a pause, and 40 clocks for the command, the address and the dummy byte
_SEEK_CYCLES = 8  # through the registers of the port and of the pins
_ERASED_BYTES = 1 << 16  # at once
_ADDRESSED_BYTES = 1 << 24


@dataclass(frozen=True)
class Flash:
    """An SPI NOR flash. Its pins are named as in the constraints."""

    select: str
    clock: str | None  # None on an ECP5, where only a primitive reaches it
    data: tuple[str, ...]  # MOSI and MISO, and perhaps WP and HOLD
    lanes: int  # that a read uses
    size: int
    offset: int  # of the weights, behind the bitstream

    @property
    def room(self) -> int:
        """For the weights, in bytes."""
        return self.size - self.offset

    def half_cycles(self, clock_period: float) -> int:
        """Of the design's clock, in half a period of the flash's."""
        return math.ceil(_FASTEST_FLASH_PERIOD / 2 / clock_period / ROUNDED_PERIOD)

    def bytes_per_cycle(self, clock_period: float) -> float:
        return self.lanes / 8 / (2 * self.half_cycles(clock_period))

    def seek_cycles(self, clock_period: float) -> int:
        """That are lost when a read does not start where the last one ended."""
        return _SEEK_HALVES * self.half_cycles(clock_period) + _SEEK_CYCLES


@dataclass(frozen=True)
class SerialBoard:
    chip: Chip
    oscillator: str
    oscillator_mhz: float
    default_mhz: float
    rx: str  # into the FPGA
    tx: str
    fastest_baud: int
    flash: Flash | None
    tied_high: tuple[str, ...]
    io_standard: str
    programmer: str | None  # the board's name in openFPGALoader
    cable: str | None  # or its cable's
    unprotects: bool  # its flash is sold write-protected

    @property
    def pins(self) -> dict[str, str]:
        """By the ports of the board's top."""
        pins = {"oscillator": self.oscillator, "uart_rx": self.rx, "uart_tx": self.tx}
        return pins | {f"tied_high{number}": pin for number, pin in enumerate(self.tied_high)}

    @property
    def flash_pins(self) -> dict[str, str]:
        if not (flash := self.flash):
            return {}
        data = {f"flash_data[{lane}]": pin for lane, pin in enumerate(flash.data)}
        return {"flash_select_n": flash.select, **({"flash_sck": flash.clock} if flash.clock else {}), **data}

    def clock(self, period: float) -> PllSetting:
        """The fastest whose period is no shorter, or else the slowest of all."""
        settings = clocks(self.chip.pll, self.oscillator_mhz)
        return next((each for each in reversed(settings) if each.period * ROUNDED_PERIOD >= period), settings[0])

    def baud(self, clock_period: float) -> int:
        """The fastest that a whole number of cycles makes well enough."""
        for baud in (self.fastest_baud, *(baud for baud in _SLOWER_BAUDS if baud < self.fastest_baud)):
            cycles = 1e9 / clock_period / baud
            if round(cycles) >= _LEAST_BIT_CYCLES and abs(round(cycles) / cycles - 1) <= _BAUD_TOLERANCE:
                return baud
        raise ConfigError(f"a clock of {1000 / clock_period:.4g} MHz is too slow for the UART. Shorten ClockPeriod.")

    def bit_cycles(self, clock_period: float) -> int:
        return round(1e9 / clock_period / self.baud(clock_period))


_pin = values.matching(r"[A-Za-z]{0,2}\d{1,3}", "Write a pin of the package, such as 35 or G2.")
_tool_name = values.matching(r"[A-Za-z0-9][\w.-]*", "Write a name that openFPGALoader lists.")


def _pins(value: Any, where: str) -> tuple[str, ...]:
    return tuple(_pin(pin, where) for pin in (value if isinstance(value, list) else [value]))


def _record(required: Mapping[str, values.Parser], **optional: values.Parser) -> values.Parser:
    def parse(value: Any, where: str) -> dict[str, Any]:
        entry: dict[str, Any] = values.section({**required, **optional})(value, where)
        if missing := [key for key in required if key not in entry]:
            raise ConfigError(f"{where} lacks {', '.join(missing)}.")
        return entry

    return parse


SERIAL_BOARD_KEYS: dict[str, values.Parser] = {
    "Oscillator": _record({"Pin": _pin, "Frequency": values.positive}),
    "DefaultFrequency": values.positive,
    "Uart": _record({"Rx": _pin, "Tx": _pin}, Baud=values.count),
    "Flash": _record(
        {"Select": _pin, "Data": _pins, "Bytes": values.count, "Offset": values.count}, Clock=_pin, Lanes=values.count
    ),
    "TiedHigh": _pins,
    "IoStandard": values.matching(r"[A-Z]\w*", "Write a standard such as LVCMOS33."),
    "Programmer": _record({}, Board=_tool_name, Cable=_tool_name, Unprotect=values.flag),
}


def make_serial_board(entry: Mapping[str, Any], where: str) -> SerialBoard | None:
    """From a board's parsed entry. None if that has none of these keys."""
    if not entry.keys() & SERIAL_BOARD_KEYS:
        return None
    if missing := [key for key in ("Oscillator", "Uart") if key not in entry]:
        raise ConfigError(f"{where} lacks {', '.join(missing)}, which a bitstream from the open tools needs.")
    chip, oscillator, uart = find_chip(entry["Part"], f"{where}.Part"), entry["Oscillator"], entry["Uart"]
    board = SerialBoard(
        chip=chip,
        oscillator=oscillator["Pin"],
        oscillator_mhz=oscillator["Frequency"],
        default_mhz=entry.get("DefaultFrequency", oscillator["Frequency"]),
        rx=uart["Rx"],
        tx=uart["Tx"],
        fastest_baud=uart.get("Baud", 115_200),
        flash=_flash(entry["Flash"], chip, f"{where}.Flash") if "Flash" in entry else None,
        tied_high=entry.get("TiedHigh", ()),
        io_standard=entry.get("IoStandard", "LVCMOS33"),
        programmer=entry.get("Programmer", {}).get("Board"),
        cable=entry.get("Programmer", {}).get("Cable"),
        unprotects=entry.get("Programmer", {}).get("Unprotect", False),
    )
    for pin, uses in Counter((board.pins | board.flash_pins).values()).items():
        if uses > 1:
            raise ConfigError(f"{where}: the pin {pin} is given twice. Each signal needs its own.")
    return board


def _flash(entry: Mapping[str, Any], chip: Chip, where: str) -> Flash:
    size = min(entry["Bytes"], _ADDRESSED_BYTES)
    flash = Flash(entry["Select"], entry.get("Clock"), entry["Data"], entry.get("Lanes", 1), size, entry["Offset"])
    if len(flash.data) not in (2, 4):
        raise ConfigError(f"{where}.Data: give the pins of MOSI and MISO, or those of MOSI, MISO, WP and HOLD.")
    if flash.lanes not in (1, 2, len(flash.data)):
        raise ConfigError(f"{where}.Lanes: {flash.lanes} must be 1, 2, or with four pins in Data 4.")
    if chip.flow == "ecp5" and flash.clock:
        raise ConfigError(f"{where}.Clock: an ECP5 clocks its flash through a pin of its own. Leave the key out.")
    if chip.flow != "ecp5" and not flash.clock:
        raise ConfigError(f"{where} lacks Clock.")
    if flash.offset % _ERASED_BYTES or flash.room <= 0:
        raise ConfigError(f"{where}.Offset: {flash.offset:#x} must be a multiple of 0x10000 below {size:#x}.")
    return flash
