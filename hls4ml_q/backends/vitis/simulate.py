"""Runs the kernels at their true folding, concurrently and on FIFOs of the schedule's depths."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hls4ml_q.backends.flag import require_no_flag
from hls4ml_q.description import Description, Stream
from hls4ml_q.errors import DeadlockError
from hls4ml_q.samples.data_files import rows_text
from hls4ml_q.system.toolchain import compile_cpp
from hls4ml_q.system.tools import run_tool

_DEADLOCK_STATUS = 3
_STREAMS_SHOWN = 8


def simulate(project: Description, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory(prefix="hls4ml_q-") as scratch:
        program, inputs, results = (Path(scratch, name) for name in ("simulate", "inputs.dat", "results.dat"))
        compile_cpp(project.folder, f"{project.name}_simulate.cpp", program, ["-O1"], "Compiling the simulation")
        inputs.write_text(rows_text(codes))
        run = run_tool([program, project.folder, inputs, results], what="The simulation", check=False)
        reports = [line.split() for line in run.lines]
        if run.status == _DEADLOCK_STATUS:
            links = {link.name: link for link in project.streams}
            blocked = [words for words in reports if words[-1] in links]  # and not the streams to the loader
            full, empty = ([links[words[1]] for words in blocked if words[0] == key] for key in ("full", "empty"))
            raise _deadlock(full, empty, project.streams)
        if run.status:
            raise run.failure(f"it ended with status {run.status}")
        require_no_flag(project.interface, run.lines)
        frames = np.array([[*map(int, line.split())] for line in results.read_text().splitlines()], object)
    ends = np.cumsum([port.size for port in project.interface.outputs])
    return np.split(frames, ends[:-1], axis=1)


def _deadlock(full: list[Stream], empty: list[Stream], links: Sequence[Stream]) -> DeadlockError:
    lines = ["the design deadlocks. These streams are blocked:"]
    for state, blocked in (("full", full[::-1]), ("empty", empty)):
        lines += [
            f"  {link.name} (from {link.writer!r} to {link.reader!r}, depth {link.depth}) is {state}"
            for link in blocked[:_STREAMS_SHOWN]
        ]
        if len(blocked) > _STREAMS_SHOWN:
            lines.append(f"  and {len(blocked) - _STREAMS_SHOWN} more are {state}")
    lines += [
        f"The stream {link.name} needs a depth of {link.needed}: raise or remove the FifoDepth before {link.reader!r}."
        for link in links
        if link.depth < link.needed
    ]
    return DeadlockError("\n".join(lines))
