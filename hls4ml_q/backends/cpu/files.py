"""The emulator's part of a project folder."""

from __future__ import annotations

from hls4ml_q.backends.base import Files
from hls4ml_q.backends.cpu.kernels import Kernels
from hls4ml_q.backends.cpu.natives import value_bytes
from hls4ml_q.backends.cpu.program import Memory, Program
from hls4ml_q.description import Tensor
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.system.templating import USER_HEADERS, library_files, render

EMULATOR_FOLDER = "emulator"


def emulator_files(name: str, graph: LayerGraph) -> Files:
    """For the project of this name. They include the kernels of `header_files`."""
    program = Program.of(graph)
    memory = Memory(program)
    kernels = Kernels(program, memory)
    context = {"program": program, "memory": memory, "kernels": kernels, "value_bytes": value_bytes}
    return {
        f"{name}_bridge.cpp": render("cpu/bridge.cpp.j2", **context),
        f"{EMULATOR_FOLDER}/kernels.h": render("cpu/kernels.h.j2", **context),
        f"{EMULATOR_FOLDER}/steps.h": render("cpu/steps.h.j2", **context),
        f"{EMULATOR_FOLDER}/constants.bin": bytes(kernels.constants),
    }


def header_files() -> Files:
    """The kernels, which the emulator and the HLS design share."""
    users = {f"firmware/nnet_utils/{file}": text for file, text in USER_HEADERS.items()}
    return {**library_files("nnet_utils", "", "*.h", "firmware/nnet_utils"), **users}


def emulator_bench(name: str, graph: LayerGraph) -> Files:
    """The test bench of C simulation, for a backend whose hardware is not C++."""
    return {f"{name}_test.cpp": render("cpu/test.cpp.j2", name=name, program=Program.of(graph), outputs=graph.outputs)}


def recorded_tensors(graph: LayerGraph) -> tuple[Tensor, ...]:
    """What the library can record of each step."""
    steps = Program.of(graph).steps
    return tuple(
        Tensor("", 0) if step.role == "in_cell" else Tensor(step.layer.name, step.layer.size) for step in steps
    )
