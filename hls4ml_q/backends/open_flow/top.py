"""The project's files for a serial board: the top around the IP, its pins, its simulation and its driver."""

from __future__ import annotations

import json

from hls4ml_q.backends.base import Design, Files
from hls4ml_q.backends.loading import ImageBuilder
from hls4ml_q.backends.vendor.board import host_files
from hls4ml_q.backends.verilog import buses
from hls4ml_q.backends.verilog.library import with_attributes_of
from hls4ml_q.backends.verilog.parts import levels
from hls4ml_q.errors import ConfigError
from hls4ml_q.host.image import IMAGE_FILE, WeightImage
from hls4ml_q.host.serial_board import LINK_FILE, boot_image, boot_seed, external_words
from hls4ml_q.host.serial_link import LINK_FORMAT_VERSION
from hls4ml_q.system.templating import library_files, render
from hls4ml_q.technology.serial_boards import SerialBoard

TOP_FOLDER, DRIVER_FOLDER = "board_top", "driver"
PIN_FILES = {"ice40": "pins.pcf", "ecp5": "pins.lpf", "gowin": "pins.cst"}
VIRTUAL_BIT_CYCLES = 4
_BRIDGE = ("nnet_uart", "nnet_packets", "nnet_bridge", "nnet_bytes")
_LEAST_ADDRESS_BITS = 8


def board_top_files(design: Design, ip_files: Files) -> Files:
    """`ip_files` are the Verilog backend's."""
    board = design.schedule.device.serial
    if not (board and design.interface.beat_bits):
        return {}
    top = _Top(design, board, ip_files)
    top.check_weights_fit()
    folders = {TOP_FOLDER: top.sources(), DRIVER_FOLDER: top.driver()}
    return {f"{folder}/{name}": data for folder, files in folders.items() for name, data in files.items()}


class _Top:
    """The templates read its attributes, as `top`."""

    def __init__(self, design: Design, board: SerialBoard, ip_files: Files) -> None:
        self._schedule, self.board = design.schedule, board
        self.project, self.interface, period = design.name, design.interface, design.schedule.clock_period
        self.pll, self.baud, self.bit_cycles = board.clock(period), board.baud(period), board.bit_cycles(period)
        stored = ip_files.get(IMAGE_FILE)
        self.image = WeightImage.from_bytes(stored) if isinstance(stored, bytes) else None
        self.flash = board.flash if self.image else None
        self.half_cycles = self.flash and self.flash.half_cycles(period)
        self.weight_ports = design.schedule.weight_ports
        assert len(self.weight_ports) <= bool(self.flash), "the flash serves one master"

        # Without a weight image, the ports' scales belong to the design.
        rtl = {name: text for name, text in ip_files.items() if name.startswith("rtl/")}
        described = rtl | {"ports.json": self.interface.to_json()}
        self.identity = (self.image or ImageBuilder().image(described, self.interface)).identity
        self.seed = boot_seed(self.identity)
        self.boot_bytes = len(boot_image(self.image)) if self.image else 0
        self.external_words = external_words(self.image) if self.image else 0
        self.address_bits = max(levels(4 * self.external_words + 1), _LEAST_ADDRESS_BITS)

    @property
    def pins(self) -> list[buses.Pin]:
        """Of the IP's buses."""
        bits = self.interface.beat_bits
        assert bits
        used = [buses.stream("s_axis", "slave", bits), buses.stream("m_axis", "master", bits)]
        if self.image:
            used += [buses.control(), *(buses.memory(*port) for port in enumerate(self.weight_ports))]
        return [pin for bus in used for pin in bus.pins]

    def check_weights_fit(self) -> None:
        if self.flash and self.boot_bytes > self.flash.room:
            raise ConfigError(
                f"the weights take {self.boot_bytes:,} bytes, and the board's flash has {self.flash.room:,} behind the "
                "bitstream. Quantize them to fewer bits, or choose a board with a larger flash."
            )

    def sources(self) -> Files:
        needs = {"nnet_boot": self.image, "nnet_flash": self.flash, "nnet_flash_port": self.weight_ports}
        library = library_files("templates", "open_flow/rtl", "*.sv", ".")
        modules = {
            f"{name}.sv": with_attributes_of(self._schedule.device.family, library[f"{name}.sv"])
            for name in (*_BRIDGE, *filter(needs.get, needs))
        }
        for name in ("pll", "board"):
            modules[f"{self.project}_{name}.sv"] = render(f"open_flow/{name}.sv.j2", top=self)
        placed = self.board.pins | (self.board.flash_pins if self.flash else {})
        return {
            **modules,
            "files.txt": "".join(f"{name}\n" for name in modules),
            PIN_FILES[self.board.chip.flow]: render("open_flow/pins.j2", pins=placed, board=self.board),
            "virtual_board.sv": render("open_flow/virtual_board.sv.j2", top=self, bit_cycles=VIRTUAL_BIT_CYCLES),
        }

    def driver(self) -> Files:
        link = {
            "format_version": LINK_FORMAT_VERSION,
            "identity": f"{self.identity:016x}",
            "baud": self.baud,
            "clock_mhz": self.pll.mhz,
            "has_flash": bool(self.flash),
        }
        weights = {IMAGE_FILE: self.image.to_bytes()} if self.image else {}
        return {**host_files("open_flow", self.interface), LINK_FILE: json.dumps(link, indent=1) + "\n", **weights}
