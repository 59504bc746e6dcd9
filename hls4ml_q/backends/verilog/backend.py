"""The Verilog backend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hls4ml_q.backends.base import Backend, BuildOptions, Design, Files
from hls4ml_q.backends.flag import require_no_flag
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.build import build, flow_files
from hls4ml_q.backends.verilog.catalog import VerilogCatalog
from hls4ml_q.backends.verilog.cosim import run_frames
from hls4ml_q.backends.verilog.writer import rtl_files
from hls4ml_q.description import Description
from hls4ml_q.schedule.offers import Catalog
from hls4ml_q.technology.devices import Device


class VerilogBackend(Backend):
    name = "Verilog"
    always_axi = True

    def catalog(self, target: Target) -> Catalog:
        return VerilogCatalog(target)

    def check_device(self, device: Device) -> None:
        device.check_family_is_known()

    def files(self, design: Design) -> Files:
        return {**rtl_files(design), **flow_files(design)}

    def simulate(self, project: Description, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
        run = run_frames(project, codes)
        require_no_flag(project.interface, run.printed)
        return run.outputs

    def build(self, project: Description, options: BuildOptions) -> dict[str, Any]:
        return build(project, options)
