"""For tests of build(): puts the stand-ins for AMD's tools on PATH, and hides any real ones."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

STAND_INS = Path(__file__).parent / "stand_ins"
PROGRAMS = {"vitis-run": "vitis.tcl", "vitis_hls": "vitis.tcl", "vivado": "vivado.tcl"}


def hide_vendor_tools(monkeypatch):
    folders = os.environ["PATH"].split(os.pathsep)
    kept = [folder for folder in folders if not any(shutil.which(name, path=folder) for name in PROGRAMS)]
    monkeypatch.setenv("PATH", os.pathsep.join(kept))


def change_an_expected_value(folder):
    """The very last, by one step."""
    path = folder / "tb_data/expected_codes.dat"
    text = path.read_text().rstrip()
    path.write_text(f"{text[:-1]}{int(text[-1]) ^ 1}\n")


class VendorTools:
    def __init__(self, folder, monkeypatch, bench):
        if not shutil.which("tclsh"):
            pytest.skip("install tclsh")
        self._programs, self._calls, self._monkeypatch = folder / "AMD tools", folder / "calls.txt", monkeypatch
        self._programs.mkdir()
        self._calls.touch()
        hide_vendor_tools(monkeypatch)
        monkeypatch.setenv("PATH", str(self._programs), prepend=os.pathsep)
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        self.set(calls=self._calls, bench=bench, slack="0.300", boards="", fault="", python=sys.executable)

    def install(self, *names):
        for name in names:
            script, program = shlex.quote(str(STAND_INS / PROGRAMS[name])), self._programs / name
            program.write_text(f'#!/bin/sh\ntclsh {script} {name} "$@"\nexit ${{STAND_IN_STATUS:-$?}}\n')
            program.chmod(0o755)

    def set(self, **settings):
        """Those that the stand-ins' headings list, and `status`, which a launcher then exits with whatever happens."""
        for name, value in settings.items():
            self._monkeypatch.setenv(f"STAND_IN_{name.upper()}", str(value))

    def calls(self):
        """The commands that ran since this was last asked."""
        lines = self._calls.read_text().splitlines()
        self._calls.write_text("")
        return lines

    def hanging(self):
        """The processes of a command that was told to hang, once it does."""
        lines = self._calls.read_text().splitlines()
        return [int(pid) for line in lines if line.startswith("hanging") for pid in line.split()[1:]]
