"""What a backend gets, and what it provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from hls4ml_q.backends.units import Target
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.config.settings import Settings
from hls4ml_q.description import Description
from hls4ml_q.host.port import Interface
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.schedule import Schedule
from hls4ml_q.schedule.offers import Catalog
from hls4ml_q.technology.devices import Device

Files = Mapping[str, str | bytes]  # by path within the project folder


@dataclass(frozen=True, eq=False)
class Design:
    config: ProjectConfig
    schedule: Schedule
    source: SourceGraph  # with the configuration's pre- and post-processing
    settings: Settings
    onnx: bytes  # the model as it was given, in one file
    chosen: Mapping[str, Any]  # what the compiler chose, as a configuration's section `Chosen`
    built: LayerGraph  # of that model, before scheduling
    weights_onnx: bytes | None = None  # the retrained model that `schedule` and `source` follow, if one was loaded

    @property
    def graph(self) -> LayerGraph:
        return self.schedule.graph

    @property
    def name(self) -> str:
        return self.config.get_project_name()

    @property
    def folder(self) -> Path:
        return Path(self.config.get_output_dir())

    @property
    def interface(self) -> Interface:
        return self.schedule.interface


@dataclass(frozen=True)
class BuildOptions:
    reset: bool = False
    csim: bool = True
    synth: bool = True
    cosim: bool = False
    validation: bool = False
    export: bool = False
    vsynth: bool = False
    bitfile: bool = False
    waveform: bool = False
    log_to_stdout: bool = False


class Backend(ABC):
    name: ClassVar[str]
    always_axi: ClassVar[bool] = False  # its top is AXI4-Stream even without a board

    @abstractmethod
    def catalog(self, target: Target) -> Catalog:
        """What it offers the planner."""

    @abstractmethod
    def check_device(self, device: Device) -> None:
        """Raise an error if no new design can be made for it."""

    def drain_cycles(self, schedule: Schedule) -> int:
        """What its tools may add to the interval, as a pipeline empties between frames."""
        return 0

    @abstractmethod
    def files(self, design: Design) -> Files:
        """Its own files. Every project also has the emulator, the test data, the ports and the configuration."""

    @abstractmethod
    def simulate(self, project: Description, codes: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Run the written project as folded, from each input's codes `(N, size)` to each output's."""

    @abstractmethod
    def build(self, project: Description, options: BuildOptions) -> dict[str, Any]:
        """Run these steps on the written project, and return the report."""
