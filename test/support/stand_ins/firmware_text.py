"""What a Vitis project's sources say of its structure. It shares nothing with the compiler."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

FUNCTION = re.compile(r"^(?:static )?void (\w+)\(([^{;]*)\) \{\n(.*?)^\}\n", re.MULTILINE | re.DOTALL)
CALL = re.compile(r"^ +([\w:]+)(<.*>)?\((.*)\);$", re.MULTILINE)


@dataclass(frozen=True)
class Function:
    parameters: str
    body: str

    def pragma(self, name):
        """The options of its first pragma of that name, or None."""
        if not (found := re.search(rf"^#pragma HLS {name}\b(.*)", self.body, re.MULTILINE)):
            return None
        return dict(option.partition("=")[::2] for option in found[1].split())

    @property
    def is_dataflow(self):
        return self.pragma("dataflow") is not None


def process_name(call):
    """The layer that a match of CALL runs."""
    function, template, arguments = call.groups()
    if config := re.search(r"(\w+)_config", template or ""):
        return config[1]
    if template and (port := re.search(r"(\w+)_port\b", arguments)):
        return port[1]
    return function.split("::")[-1].removesuffix("_process")


class Firmware:
    def __init__(self, folder):
        self.folder = Path(folder)
        settings = (self.folder / "project.tcl").read_text()
        self.top = re.search(r"^set top (\w+)", settings, re.MULTILINE)[1]
        self.sources = [Path(name).name for name in re.search(r"set sources \{(.*)\}", settings)[1].split()]
        text = "".join((self.folder / "firmware" / name).read_text() for name in self.sources)
        self.functions = {name: Function(*rest) for name, *rest in FUNCTION.findall(text)}

    @cached_property
    def ports(self):
        return json.loads((self.folder / "ports.json").read_text())

    @cached_property
    def estimate(self):
        return json.loads((self.folder / "estimate.json").read_text())

    def processes(self, region=None):
        """By name, with those of nested regions. One that is a kernel of nnet_utils has no function here."""
        found = {}
        for call in CALL.finditer(self.functions[region or self.top].body):
            name = call[1].split("::")[-1]
            function = self.functions.get(name)
            found |= self.processes(name) if function and function.is_dataflow else {process_name(call): function}
        return found

    @property
    def accepts_flag(self):
        """Whether the block design and the VHDL wrapper, where there is one, hold the flag's TREADY high."""
        for path in self.folder.glob("vhdl/*_vhdl.vhd"):
            return "m_overflow_TREADY => '1'" in path.read_text()
        for path in self.folder.glob("build_board.tcl"):
            script = path.read_text()
            if not (bus := re.search(r"network/m_overflow (\w+)/(\w+)", script)):
                return False
            module = re.search(rf"-reference (\w+) {bus[1]}\b", script)[1]
            return f"assign {bus[2]}_tready = 1'b1;" in (self.folder / f"{module}.v").read_text()
        return True
