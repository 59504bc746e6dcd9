"""C simulation with the local compiler and our own CPU headers."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePosixPath

from hls4ml_q.backends.base import Design
from hls4ml_q.backends.vendor.hls_reports import parse_results
from hls4ml_q.backends.vendor.scripts import changing, firmware_sources, results_of
from hls4ml_q.description import Description
from hls4ml_q.system.progress import progress
from hls4ml_q.system.tools import find_compiler, flags_in, run_tool

BENCH = PurePosixPath("csim/bench")
OPTIMIZATION = "-O1"  # a few frames do not repay the compile time of more


def compile_arguments(design: Design | Description, sources: Sequence[str]) -> list[str]:
    """Relative to the project folder. The Makefile has the same."""
    flags = ["-std=c++14", "-Ifirmware", "-Ifirmware/nnet_utils/cpu"]
    return [*flags, f"{design.name}_test.cpp", *sources, "-o", str(BENCH)]


def run_csim(project: Description, echo: bool = False) -> list[list[str]]:
    """Run the written project's test bench, which fails on a mismatch. Returns the report's `CSimResults`."""
    folder = project.folder.resolve()
    results, bench = results_of(project)["csim_results"].resolve(), folder / BENCH
    # The bench of a Verilog project includes the emulator, and has no HLS design to link.
    sources = [name for name in firmware_sources(project) if project.backend == "Vitis" or (folder / name).exists()]
    command = [*find_compiler(), *flags_in("CXXFLAGS", OPTIMIZATION), *compile_arguments(project, sources)]
    with changing(folder):
        results.unlink(missing_ok=True)
        bench.parent.mkdir(exist_ok=True)
    progress.info("Started C simulation, with %s.", command[0])
    run_tool(command, what="Compiling the test bench", cwd=folder, log_file=bench.parent / "compile.log", echo=echo)
    run = run_tool([bench, folder, results], what="C simulation", log_file=bench.parent / "run.log", echo=echo)
    if not results.is_file():
        raise run.failure(f"the test bench left no {results}")
    progress.info("Finished C simulation.")
    return parse_results(results)
