"""Compiles a project's RTL and the test bench into a program. Verilator's makefiles cannot take paths with spaces."""

from __future__ import annotations

import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hls4ml_q.backends.vendor.scripts import changing
from hls4ml_q.backends.verilog.frames import PLAIN_BENCH
from hls4ml_q.backends.verilog.yosys import rtl_sources
from hls4ml_q.description import Description
from hls4ml_q.errors import RESTORE, ProjectError, ToolError
from hls4ml_q.system.progress import progress
from hls4ml_q.system.templating import package_folder
from hls4ml_q.system.toolchain import users_flags
from hls4ml_q.system.tools import count_cores, find_compiler, find_program, run_tool

log = logging.getLogger(__name__)

SIMULATION_FOLDER = "sim"
_UNIT_BYTES = 1 << 20  # of C++ in one run of the compiler
_FLAGS = ["-std=c++17", "-pthread", "-pipe", "-w"]
_OPTIONS = [
    *("--cc", "--prefix", "Vtop", "-Wno-fatal"),
    *("--x-initial", "unique"),  # registers start with random bits, so a missing reset shows
    *("--unroll-stmts", "1", "-fno-dfg", "-fno-expand"),  # loops over lanes stay loops, and compile quickly
    *("--output-split-cfuncs", "300"),  # the optimizer's time grows faster than a function's length
]


@dataclass(frozen=True)
class Verilator:
    program: str
    version: str  # such as "Verilator 5.006"
    include: Path


def find_verilator() -> Verilator:
    return _described(find_program("verilator", advice="Simulating RTL needs version 5, as in: apt install verilator."))


@cache
def _described(program: str) -> Verilator:
    version = " ".join(run_tool([program, "--version"], what="Starting Verilator").lines[-1].split()[:2])
    if version.split()[-1][:2] in ("3.", "4."):
        raise ToolError(f"{program} is {version}. Simulating RTL needs version 5.")
    root = run_tool([program, "--getenv", "VERILATOR_ROOT"], what="Starting Verilator").lines[-1]
    return Verilator(program, version, Path(root, "include"))


def _digest(parts: Iterable[str | bytes]) -> str:
    digests = (hashlib.sha256(part.encode() if isinstance(part, str) else part).digest() for part in parts)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _bench(description: Description) -> str:
    folder, interface = package_folder("templates") / "verilog", description.interface
    bench, weights = ((folder / name).read_text("utf-8") for name in ("bench.cpp", "bench_weights.h"))
    ports = {"LOADS": interface.loads, "WEIGHT_PORTS": len(description.weight_ports), "PLAIN": not interface.beat_bits}
    ports["ENGINE"] = bool(memory := description.engine_memory)
    if memory:
        ports |= {"ENGINE_WRITES": memory.is_written, "MEMORY_LATENCY": memory.latency}
    macros = "".join(f"#define NNET_{name} {int(value)}\n" for name, value in ports.items())
    if memory:
        macros += f"#define NNET_BYTES_PER_CYCLE {float(memory.bytes_per_cycle)}\n"
        weights = weights.replace('#include "bench_engine.h"', (folder / "bench_engine.h").read_text("utf-8"))
    return macros + bench.replace('#include "bench_weights.h"', weights)


def compile_bench(description: Description, trace: bool) -> Path:
    project, has_axi = description.folder, bool(description.interface.beat_bits)
    sources, bench = rtl_sources(project) + [f"../{PLAIN_BENCH}"] * (not has_axi), _bench(description)
    top = f"{description.name}_{'axi' if has_axi else 'bench'}"
    return compile_simulation(project, "traced" if trace else "bench", top, sources, bench, trace)


def compile_simulation(project: Path, name: str, top: str, sources: list[str], bench: str, trace: bool = False) -> Path:
    """The program for the current sources, compiled unless it is there. It reads the memory files as it starts.

    `sources` are relative to the project's `rtl` folder, and `bench` is the C++ that drives `top`.
    """
    verilator, project = find_verilator(), project.resolve()
    try:
        texts = [(project / "rtl" / source).read_bytes() for source in sources]
    except OSError as error:
        raise ProjectError(f"cannot read {error.filename}: {error.strerror}.", RESTORE) from None
    folder = project / SIMULATION_FOLDER
    program = folder / f"{name}_{_digest([verilator.version, *_OPTIONS, *users_flags(), bench, *texts])}"
    if program.is_file():
        return program

    progress.info("Compiling the RTL with %s.", verilator.version)
    with changing(project):
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            work = Path(scratch)
            options = [*_OPTIONS, *(["--trace"] if trace else []), "--Mdir", f"../{SIMULATION_FOLDER}/{work.name}"]
            command = [verilator.program, *options, "--top-module", top, *sources]
            run_tool(command, what="Translating the RTL", cwd=project / "rtl", log_file=folder / "verilator.log")
            (work / "bench.cpp").write_text(bench, "utf-8")
            _compile(verilator, work, trace)
            for earlier in set(folder.glob(f"{name}_*")) - {program}:
                earlier.unlink(missing_ok=True)
            (work / "bench").replace(program)
    return program


def _units(work: Path) -> dict[str, list[str]]:
    """Each file to compile, with its flags. Every one parses Verilator's headers, so small sources are joined."""
    sources = sorted(work.glob("*.cpp"))
    alone = sum(source.stat().st_size for source in sources) < _UNIT_BYTES
    groups: list[tuple[str, list[Path]]] = []
    for level, slow in (("-O1", False), ("-O0", True)):
        size = _UNIT_BYTES
        for source in sources:
            if (not alone and source.stem.endswith("__Slow")) == slow:
                if size >= _UNIT_BYTES:
                    groups.append((level, []))
                    size = 0
                groups[-1][1].append(source)
                size += source.stat().st_size
    for number, (_, group) in enumerate(groups):
        (work / f"unit{number}.cc").write_text("".join(f'#include "{source.name}"\n' for source in group), "utf-8")
    return {f"unit{number}.cc": [level, *users_flags()] for number, (level, _) in enumerate(groups)}


def _compile(verilator: Verilator, work: Path, trace: bool) -> None:
    compiler = [*find_compiler(), *_FLAGS, f"-I{verilator.include}", f"-I{verilator.include / 'vltstd'}"]
    compiler.append(f"-DVM_TRACE={int(trace)}")

    def run(*arguments: str | Path) -> None:
        run_tool([*compiler, *arguments], what="Compiling the simulation", cwd=work)

    units, runtime = _units(work), _cache_folder() / f"verilator_{_digest([verilator.version, *compiler])}.o"
    if not (cached := os.access(runtime, os.R_OK)):
        library = ["verilated", "verilated_threads", *(["verilated_vcd_c"] if trace else [])]
        (work / "runtime.cc").write_text("".join(f"#include <{name}.cpp>\n" for name in library), "utf-8")
        units["runtime.cc"] = ["-O1"]
    with ThreadPoolExecutor(min(count_cores(), 8)) as pool:
        list(pool.map(lambda unit: run(*units[unit], "-c", unit), units))
    run(
        *users_flags(), *(Path(unit).with_suffix(".o") for unit in units), *([runtime] if cached else []), "-o", "bench"
    )
    if not cached:
        _keep(work / "runtime.o", runtime)


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "hls4ml_q").absolute()


def _keep(built: Path, cached: Path) -> None:
    """Verilator's own library takes longer to compile than a small design, and is the same for all."""
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cached.parent) as scratch:
            Path(shutil.copy(built, scratch)).replace(cached)
    except OSError as error:
        log.debug("Cannot cache %s: %s", cached, error)
