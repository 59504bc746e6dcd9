"""The Verilog backend, with the board's top and the open tools where the board is one of theirs."""

from __future__ import annotations

from typing import Any

from hls4ml_q.backends.base import BuildOptions, Design, Files
from hls4ml_q.backends.open_flow.bitstream import SECTIONS, build_bitstream, find_tools
from hls4ml_q.backends.open_flow.top import board_top_files
from hls4ml_q.backends.verilog.backend import VerilogBackend
from hls4ml_q.backends.verilog.build import Step, build
from hls4ml_q.description import Description
from hls4ml_q.technology.devices import stored_family

_BITSTREAM = Step(lambda project, options: build_bitstream(project, options.log_to_stdout), SECTIONS, find_tools)


class OpenFlowBackend(VerilogBackend):
    def files(self, design: Design) -> Files:
        ip_files = super().files(design)
        return {**ip_files, **board_top_files(design, ip_files)}

    def build(self, project: Description, options: BuildOptions) -> dict[str, Any]:
        if options.bitfile and not stored_family(project).is_amd:
            return build(project, options, _BITSTREAM)
        return super().build(project, options)
