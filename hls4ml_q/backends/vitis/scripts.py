"""The scripts with which a project folder builds by itself, on a machine without Python."""

from __future__ import annotations

from hls4ml_q.backends.base import BuildOptions, Design, Files
from hls4ml_q.backends.cpp import csim
from hls4ml_q.backends.vendor.board import FLAG_MODULE, zynq_board
from hls4ml_q.backends.vendor.result_files import result_paths
from hls4ml_q.backends.vendor.scripts import firmware_sources, results_of, shared_scripts
from hls4ml_q.system.templating import library_files, render

OPTIONS_FILE = "build_opt.tcl"
_OPTIONS = ("reset", "csim", "synth", "cosim", "validation", "export", "waveform")


def options_text(options: BuildOptions) -> str:
    """Options go through a file because `vitis-run` passes no arguments to a script."""
    return render(f"vitis/{OPTIONS_FILE}.j2", options={name: getattr(options, name) for name in _OPTIONS})


def script_files(design: Design) -> Files:
    """Not the options file: each build rewrites it, which must not count as an edit of the project."""
    makefile = render(
        "vitis/Makefile.j2",
        results=result_paths(design.name, results_of(design).top),
        has_board=bool(zynq_board(design)),
        bench=csim.BENCH,
        optimization=csim.OPTIMIZATION,
        compile_arguments=csim.compile_arguments(design, firmware_sources(design)),
    )
    flag = library_files("templates", "vitis", f"{FLAG_MODULE}.v", ".") if design.interface.has_flag else {}
    return {
        **flag,
        **shared_scripts(design),
        **library_files("templates", "vitis", "*.tcl", "."),
        "Makefile": makefile,
    }
