"""Finding an open FPGA tool: the native program if it is recent enough, or else its WebAssembly build from PyPI."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import sys
from dataclasses import dataclass
from functools import cache

from hls4ml_q.errors import ToolError
from hls4ml_q.system.progress import progress
from hls4ml_q.system.tools import run_tool

INSTALL_BOARDS = "Install the open tools with: pip install 'hls4ml_q[boards]'"

Version = tuple[int, int]


@dataclass(frozen=True)
class OpenTool:
    program: str
    package: str  # the module that holds its WebAssembly build
    least: Version | None = None
    variant: str = ""  # what that build's name adds to the program's

    def find(self) -> list[str]:
        """The start of its command line."""
        native = shutil.which(self.program)
        if native and (not self.least or _version(os.path.abspath(native)) >= self.least):
            return [os.path.abspath(native)]
        if importlib.util.find_spec(self.package):
            _announce(name := self.program + self.variant)
            # Through this interpreter, as the package's own command is on PATH only in an activated environment.
            call = f"{self.package}.run_{name.replace('-', '_')}(sys.argv[1:])"
            return [sys.executable, "-c", f"import sys, {self.package}; sys.exit({call})"]
        wanted = self.program + (f" {self.least[0]}.{self.least[1]} or later" if self.least else "")
        found = f"{native} is older" if native else "it was not found on PATH"
        raise ToolError(f"This needs {wanted}, and {found}. {INSTALL_BOARDS}")


@cache
def _version(program: str) -> Version:
    """A build that names no release counts as too old."""
    output = run_tool([program, "--version"], what=f"Starting {program}", check=False).output
    match = re.search(r"(?:Yosys |Version (?:nextpnr-)?)(\d+)\.(\d+)", output)
    return (int(match[1]), int(match[2])) if match else (0, 0)


@cache
def _announce(name: str) -> None:
    progress.info("Using yowasp-%s. Its first run on a machine can take a minute to start.", name)
