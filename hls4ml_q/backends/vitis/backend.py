"""The Vitis HLS backend."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from hls4ml_q.backends.base import Backend, BuildOptions, Design, Files
from hls4ml_q.backends.cpp.catalog import HlsCatalog
from hls4ml_q.backends.cpp.firmware import firmware_files
from hls4ml_q.backends.cpp.netlist import Netlist
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.vitis.build import build
from hls4ml_q.backends.vitis.scripts import script_files
from hls4ml_q.backends.vitis.simulate import simulate
from hls4ml_q.description import Description
from hls4ml_q.errors import ConfigError, Remedy
from hls4ml_q.schedule import Schedule
from hls4ml_q.schedule.offers import Catalog
from hls4ml_q.technology.devices import Device

_LOOP_ENTRY_CYCLES = 1  # in reports of 2023.2, a call takes three cycles more than the trips of the shallowest loop


class VitisBackend(Backend):
    name = "Vitis"

    def catalog(self, target: Target) -> Catalog:
        return HlsCatalog(target)

    def drain_cycles(self, schedule: Schedule) -> int:
        netlist = Netlist(schedule)
        looping = [
            stage
            for stage in schedule.stages
            if not stage.wired and not (netlist.free_running and netlist.has_process(stage))
        ]
        longest = max((stage.cycles + stage.latency + _LOOP_ENTRY_CYCLES for stage in looping), default=0)
        return max(longest - schedule.interval, 0)

    def check_device(self, device: Device) -> None:
        """A part of an unknown family is left to Vitis, which knows more of AMD's parts."""
        if not device.family.is_amd:
            remedy = Remedy("Convert with {}.", backend="Verilog")
            raise ConfigError(f"Vitis HLS builds only for AMD's parts, and {device.part} is not one.", remedy)

    def files(self, design: Design) -> Files:
        return {**firmware_files(design), **script_files(design)}

    def simulate(self, project: Description, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
        return simulate(project, codes)

    def build(self, project: Description, options: BuildOptions) -> dict[str, Any]:
        return build(project, options)
