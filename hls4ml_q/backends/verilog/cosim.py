"""Runs frames through a written project's RTL in Verilator, and measures it."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hls4ml_q.backends.loading import read_image
from hls4ml_q.backends.verilog.frames import beat_bytes, frame_beats, pack, unpack
from hls4ml_q.backends.verilog.verilator import SIMULATION_FOLDER, compile_bench, find_verilator
from hls4ml_q.description import Description
from hls4ml_q.errors import RESTORE, DeadlockError, ProjectError, ToolError
from hls4ml_q.host.image import IMAGE_FILE
from hls4ml_q.host.port import Port
from hls4ml_q.system.progress import progress
from hls4ml_q.system.tools import run_tool

WAVEFORM_FILE = f"{SIMULATION_FOLDER}/waveform.vcd"
_SETTLING = 8  # latencies
_ENGINE_FRAMES = 3
_DEADLOCK_STATUS = 3


@dataclass(frozen=True)
class Run:
    """The outputs' codes, and for each frame its TLAST and the cycles of its first beat in and its last beat out."""

    outputs: list[np.ndarray]
    last: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    printed: Sequence[str]

    @property
    def latencies(self) -> np.ndarray:
        """The first is a lone frame's; later frames also wait for those before them."""
        return self.ends - self.starts

    @property
    def intervals(self) -> np.ndarray:
        """Between the frames of the second half."""
        return np.diff(self.ends)[(len(self.ends) - 1) // 2 :]


def run_frames(
    project: Description,
    codes: Sequence[np.ndarray],
    *,
    stall_seed: int = 0,
    last: np.ndarray | None = None,
    waveform: bool = False,
) -> Run:
    """Send frames back to back. With a `stall_seed` other than 0, both ports stall at random, briefly and for long.

    `last` says which frames carry TLAST: by default, the final one.
    """
    interface, estimate, frames = project.interface, project.estimate, len(codes[0])
    beat = np.dtype([("data", np.uint8, (beat_bytes(interface),)), ("last", np.uint8), ("cycle", "<i8")])
    sent = np.zeros((frames, frame_beats(interface, interface.inputs)), beat)
    sent["data"] = pack(interface, interface.inputs, codes).reshape(sent["data"].shape)
    sent["last"][:, -1] = np.arange(frames) == frames - 1 if last is None else last
    beats_out = frame_beats(interface, interface.outputs)
    folder = project.folder.resolve()
    if interface.loads:
        read_image(folder / IMAGE_FILE)
    program = compile_bench(project, waveform)
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, "sent"), Path(scratch, "received")
        sent.tofile(files[0])
        longest_stall = 2 * estimate["IntervalCycles"] + estimate["LatencyCycles"]
        limits = (frames * beats_out, project.patience, stall_seed, longest_stall)
        command: list[str | Path] = [
            program,
            *files,
            *map(str, limits),
            folder / IMAGE_FILE,
            *([folder / WAVEFORM_FILE] if waveform else []),
        ]
        run = run_tool(command, what="Simulating the RTL", cwd=folder / "rtl", check=False)
        if run.status == _DEADLOCK_STATUS:
            raise _deadlock(project, files[1].stat().st_size // beat.itemsize // beats_out, frames)
        if run.status or "$readmem" in run.output:  # a missing memory file is only a warning to Verilator
            raise ToolError(
                str(run.failure("the RTL, a memory file or the weight image is not the project's own")), RESTORE
            )
        sent, received = (np.fromfile(file, beat).reshape(frames, -1) for file in files)

    if received["last"][:, :-1].any() or (received["last"][:, -1] != sent["last"][:, -1]).any():
        raise ToolError("Simulating the RTL failed: the output's TLAST does not follow the input's.")
    outputs = unpack(interface, interface.outputs, received["data"].reshape(frames, -1))
    if not np.array_equal(pack(interface, interface.outputs, outputs), received["data"].reshape(frames, -1)):
        raise ToolError("Simulating the RTL failed: the output's padding is not zero.")
    return Run(outputs, received["last"][:, -1].astype(bool), sent["cycle"][:, 0], received["cycle"][:, -1], run.lines)


def settling_frames(project: Description) -> int:
    """After half of these, the FIFOs have filled as far as they will, and the interval is the lasting one."""
    if project.engine_memory:  # it takes one frame at a time
        return _ENGINE_FRAMES
    return -(-_SETTLING * project.estimate["LatencyCycles"] // project.estimate["IntervalCycles"])


def _deadlock(project: Description, done: int, frames: int) -> DeadlockError:
    short = [
        f"{link.needed} before layer {link.reader!r} (it is {link.depth})"
        for link in project.streams
        if link.depth < link.needed
    ]
    advice = f"Raise FifoDepth to {' and to '.join(short)}." if short else "If the RTL was edited, call write()."
    return DeadlockError(f"the RTL stopped moving data after {done} of {frames} frames. {advice}")


def _read_codes(path: Path, ports: Sequence[Port]) -> list[np.ndarray]:
    ends = np.cumsum([port.size for port in ports])
    try:
        rows = [list(map(int, line.split())) for line in path.read_text("ascii").splitlines() if line.strip()]
    except (OSError, ValueError) as problem:
        raise ProjectError(f"cannot read {path}: {problem}.", RESTORE) from None
    if not rows or any(len(row) != ends[-1] for row in rows):
        raise ProjectError(f"{path} must have {ends[-1]} integers on each line.", RESTORE)
    return np.split(np.array(rows, object), ends[:-1], axis=1)


def _figures(name: str, cycles: np.ndarray) -> dict[str, int]:
    return {f"{name}Min": int(cycles.min()), f"{name}Avg": round(cycles.mean()), f"{name}Max": int(cycles.max())}


def cosimulate(project: Description, waveform: bool = False) -> dict[str, Any]:
    """Run the frames of tb_data without stalls, and fail unless the expected codes come out.

    Gives the report's `CosimReport` and `CosimResults`, and the `Tool`.
    """
    interface, data = project.interface, project.folder / "tb_data"
    inputs = _read_codes(data / "input_codes.dat", interface.inputs)
    expected = np.hstack(_read_codes(data / "expected_codes.dat", interface.outputs))
    if len(expected) != (frames := len(inputs[0])):
        raise ProjectError(f"{data} has {frames} frames of input and {len(expected)} of output.", RESTORE)
    for port, codes in zip(interface.inputs, inputs):
        if not all(-port.signed <= code >> (port.width - port.signed) <= 0 for code in (codes.min(), codes.max())):
            raise ProjectError(f"{data} has a value that the {port.width} bits of {port.name!r} cannot hold.")

    progress.info("Started co-simulation.")
    order = np.arange(max(frames, settling_frames(project))) % frames
    run = run_frames(project, [codes[order].astype(np.int64) for codes in inputs], waveform=waveform)
    results = np.hstack([codes.astype(object) for codes in run.outputs])
    if len(wrong := np.argwhere(results != expected[order])):
        frame, place = wrong[0]
        raise ToolError(
            f"Co-simulation failed: value {place} of frame {order[frame]} is {results[frame, place]}, but "
            f"{data / 'expected_codes.dat'} has {expected[order[frame], place]}. {len(wrong)} values differ."
        )
    progress.info("Finished co-simulation.")
    report = {
        "RTL": "Verilog",
        "Status": "Pass",
        **_figures("Latency", run.latencies),
        **_figures("Interval", run.intervals),
        "TotalCycles": int(run.ends[-1] - run.starts[0]),
        **({"Waveform": project.folder / WAVEFORM_FILE} if waveform else {}),
    }
    return {
        "Tool": find_verilator().version,
        "CosimReport": {key: str(value) for key, value in report.items()},
        "CosimResults": [list(map(str, row)) for row in results[:frames]],
    }
