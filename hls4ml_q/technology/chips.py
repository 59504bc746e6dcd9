"""The parts that nextpnr can route, as it and the packers name them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hls4ml_q.errors import ConfigError
from hls4ml_q.technology.plls import ECP5_PLL, GW1N_PLL, GW2A_PLL, ICE40_PLL, Pll

_ECP5_PACKAGES = {"BG": "CABGA", "MG": "CSFBGA", "TG": "TQFP"}
_ICE40_PLL_PINS = {"SG48": "35", "UWG30": "B3"}


@dataclass(frozen=True)
class Chip:
    flow: str  # ice40, ecp5 or gowin
    device: str  # the die
    options: tuple[str, ...]  # that name the part to nextpnr
    pll: Pll
    pll_pin: str | None = None  # an oscillator there reaches an iCE40's PLL only through its pad


def find_chip(part: str, where: str) -> Chip:
    name = part.upper()
    if match := re.fullmatch(r"ICE40UP([35])K-(SG48|UWG30)I?", name):
        device, package = f"up{match[1]}k", match[2]
        return Chip("ice40", device, (f"--{device}", "--package", package.lower()), ICE40_PLL, _ICE40_PLL_PINS[package])
    if match := re.fullmatch(r"LFE5U(M|M5G)?-(12|25|45|85)F-([678])(BG|MG|TG)(\d+)[CI]?", name):
        device = f"u{match[1].lower()}-{match[2]}k" if match[1] else f"{match[2]}k"
        package = _ECP5_PACKAGES[match[4]] + match[5]
        return Chip("ecp5", device, (f"--{device}", "--package", package, "--speed", match[3]), ECP5_PLL)
    for pattern, device, pll in ((r"GW1NR?-[LU]V9", "GW1N-9C", GW1N_PLL), (r"GW2AR?-LV18", "GW2A-18C", GW2A_PLL)):
        if re.fullmatch(pattern + r"[A-Z]{2}\d+[A-Z]*C\d/I\d", name):
            return Chip("gowin", device, ("--device", name, "--vopt", f"family={device}"), pll)
    raise ConfigError(
        f"{where}: the open tools need the whole name of an iCE40 UltraPlus, an ECP5, a GW1N-9 or a GW2A-18, with its "
        f"package, and {part!r} is none. Write, for example, iCE40UP5K-SG48, LFE5U-25F-6BG381C or GW2AR-LV18QN88C8/I7."
    )
