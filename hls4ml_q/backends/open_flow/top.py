"""The project's files for a serial board: the top around the IP, its pins, its simulation and its driver."""

from __future__ import annotations

import json
from typing import Any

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
from hls4ml_q.system.templating import library_files, package_folder, render

TOP_FOLDER, DRIVER_FOLDER = "board_top", "driver"
PIN_FILES = {"ice40": "pins.pcf", "ecp5": "pins.lpf", "gowin": "pins.cst"}
VIRTUAL_BIT_CYCLES = 4
_BRIDGE = ("nnet_uart", "nnet_packets", "nnet_bridge", "nnet_bytes")
_LEAST_ADDRESS_BITS = 8


def board_top_files(design: Design, ip_files: Files) -> Files:
    """`ip_files` are the Verilog backend's."""
    schedule, interface, board = design.schedule, design.interface, design.schedule.device.board
    if not (board and (serial := board.serial) and interface.beat_bits):
        return {}
    image = _image(ip_files)
    flash = serial.flash if image else None
    weight_ports = schedule.weight_ports
    if image:
        _check_weights(design, image)
    pins = [buses.stream("s_axis", "slave", interface.beat_bits), buses.stream("m_axis", "master", interface.beat_bits)]
    if image:
        pins += [buses.control(), *(buses.memory(*port) for port in enumerate(weight_ports))]
    rtl = {name: text for name, text in ip_files.items() if name.startswith("rtl/")}
    identity = (image or ImageBuilder().image(rtl | {"ports.json": interface.to_json()}, interface)).identity
    pll, baud = serial.clock(schedule.clock_period), serial.baud(schedule.clock_period)
    context: dict[str, Any] = {
        "project": design.name,
        "board_name": " ".join(board.name.split()),  # it stands in a comment
        "serial": serial,
        "chip": serial.chip,
        "pll": pll,
        "baud": baud,
        "bit_cycles": serial.bit_cycles(schedule.clock_period),
        "virtual_bit_cycles": VIRTUAL_BIT_CYCLES,
        "interface": interface,
        "pins": [pin for bus in pins for pin in bus.pins],
        "identity": identity,
        "image": image,
        "flash": flash,
    }
    modules = list(_BRIDGE)
    if image:
        modules.append("nnet_boot")
        context |= {"seed": boot_seed(identity), "external_words": external_words(image)}
    if image and flash:
        modules += ["nnet_flash", "nnet_flash_port"] if weight_ports else ["nnet_flash"]
        context |= {
            "half_cycles": flash.half_cycles(schedule.clock_period),
            "weight_port_bits": weight_ports[0] if weight_ports else None,
            "address_bits": max(levels(len(image.external) + 1), _LEAST_ADDRESS_BITS),
            "boot_bytes": len(boot_image(image)),
        }
    library = library_files("templates", "open_flow/rtl", "*.sv", ".")
    sources = {f"{name}.sv": with_attributes_of(schedule.device.family, library[f"{name}.sv"]) for name in modules}
    sources |= {f"{design.name}_{name}.sv": render(f"open_flow/{name}.sv.j2", **context) for name in ("pll", "board")}
    placed = serial.pins | (serial.flash_pins if flash else {})
    top = {
        **sources,
        "files.txt": "".join(f"{name}\n" for name in sources),
        PIN_FILES[serial.chip.flow]: render(
            "open_flow/pins.j2", pins=placed, chip=serial.chip, io_standard=serial.io_standard
        ),
        "virtual_board.sv": render("open_flow/virtual_board.sv.j2", **context) + (_flash_model() if flash else ""),
    }
    link = {
        "format_version": LINK_FORMAT_VERSION,
        "identity": f"{identity:016x}",
        "baud": baud,
        "clock_mhz": pll.mhz,
        "has_flash": bool(flash),
    }
    driver: dict[str, str | bytes] = {
        **host_files("open_flow", interface),
        LINK_FILE: json.dumps(link, indent=1) + "\n",
    }
    if image:
        driver[IMAGE_FILE] = image.to_bytes()
    folders: dict[str, Files] = {TOP_FOLDER: top, DRIVER_FOLDER: driver}
    return {f"{folder}/{name}": data for folder, files in folders.items() for name, data in files.items()}


def _image(ip_files: Files) -> WeightImage | None:
    stored = ip_files.get(IMAGE_FILE)
    return WeightImage.from_bytes(stored) if isinstance(stored, bytes) else None


def _flash_model() -> str:
    return "\n" + (package_folder("templates") / "open_flow" / "nnet_flash_model.sv").read_text("utf-8")


def _check_weights(design: Design, image: WeightImage) -> None:
    board = design.schedule.device.board
    assert board and board.serial
    if (flash := board.serial.flash) and (size := len(boot_image(image))) > flash.room:
        raise ConfigError(
            f"the weights take {size:,} bytes, and the flash of {board.name} has {flash.room:,} behind the bitstream. "
            "Quantize them to fewer bits, or choose a board with a larger flash."
        )
