"""The hand-written modules that generated ones instantiate."""

from __future__ import annotations

import re

from hls4ml_q.system.templating import library_files
from hls4ml_q.technology.device_file import DEFAULT_FAMILY, read_devices
from hls4ml_q.technology.family import Family

_INSTANCE = re.compile(r"^\s*(nnet_\w+)\s", re.MULTILINE)
_ATTRIBUTES = re.compile(r"\(\* (.+?) \*\)\s")


def library_for(modules: dict[str, str]) -> dict[str, str]:
    """Only what is used, so that the project has a single top."""
    library, used = library_files("templates", "verilog/rtl", "*.sv", "."), {}
    unread = list(modules.values())
    while unread:
        for name in (f"{module}.sv" for module in _INSTANCE.findall(unread.pop())):
            if name in library and name not in used:
                used[name] = library[name]
                unread.append(library[name])
    return dict(sorted(used.items()))


def with_attributes_of(family: Family, source: str) -> str:
    """Our RTL is written with AMD's attributes. Each becomes the family's own, or goes if the family has none."""
    written = read_devices().families[DEFAULT_FAMILY].attributes
    if family.attributes == written:
        return source

    def respelled(match: re.Match[str]) -> str:
        for purpose, spelling in written.items():
            if match[1].startswith(spelling):
                kept = (family.attributes.get(purpose, "") + match[1].removeprefix(spelling)).removeprefix(", ")
                return match[0].replace(match[1], kept) if kept else ""
        return match[0]

    return _ATTRIBUTES.sub(respelled, source)
