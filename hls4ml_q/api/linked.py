"""The model of a project folder."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hls4ml_q.api.earlier_hardware import has_todays_hardware, load_into
from hls4ml_q.api.model import ModelGraph
from hls4ml_q.api.verification import Verification
from hls4ml_q.api.views import LayerView
from hls4ml_q.backends.base import Design
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.errors import Call, ProjectError, Remedy
from hls4ml_q.host.image import IMAGE_FILE
from hls4ml_q.pipeline import with_weights
from hls4ml_q.project.frames import as_frames, draw_patterns
from hls4ml_q.project.linking import configuration, convert_again, gives_same_firmware, link, matching_design
from hls4ml_q.project.projects import ConvertedProject, LinkedProject
from hls4ml_q.report.stored import stored_summary
from hls4ml_q.report.summary import Summary, summarize
from hls4ml_q.samples.batches import Outputs

log = logging.getLogger(__name__)

_REWRITE = Remedy("Call {} to replace it with the current conversion.", call=Call("write"))


class LinkedModel(ModelGraph):
    """It runs and builds the folder as it stands. Only what asks about layers converts the folder's model again."""

    def __init__(self, project: LinkedProject) -> None:
        self._project = project
        self._linked: LinkedProject | None = project  # until write() replaces the folder
        self._emulator = None

    @cached_property
    def _design(self) -> Design:  # type: ignore[override]
        assert self._linked
        return convert_again(self._linked)

    @cached_property
    def config(self) -> ProjectConfig:
        if not self._linked:
            return self._design.config
        with self._linked.opened() as project:
            return ProjectConfig({**configuration(self._linked), "IOType": project.io_type})

    def write(self) -> None:
        project = ConvertedProject(self._design)
        project.write()
        self._adopt(self._design, project)

    def load_weights(self, model: Any) -> Path:
        if not self._linked or has_todays_hardware(self._linked, self._design):
            return super().load_weights(model)
        design, folder = with_weights(self._design, model), self._linked.description.folder
        load_into(self._linked, self._design, design)
        self._linked = link(folder)
        self._design, self._project, self._emulator = design, self._linked, None
        for cached in ("graph", "_guard", "config", "_has_todays_layers"):
            vars(self).pop(cached, None)
        return folder / IMAGE_FILE

    def _adopt(self, design: Design, project: ConvertedProject) -> None:
        super()._adopt(design, project)
        self._linked = None

    def trace(self, x: Any, threads: int | None = None) -> tuple[Outputs, dict[str, np.ndarray]]:
        self._require_todays_layers()
        return super().trace(x, threads)

    def verify(self, x: Any = None, tolerance: float | None = None) -> Verification:
        self._require_todays_layers()
        return super().verify(x, tolerance)

    def summary(self) -> Summary:
        design = matching_design(self._linked) if self._linked else self._design
        return summarize(design) if design else stored_summary(self._project.description)

    @cached_property
    def graph(self) -> dict[str, LayerView]:
        if self._linked and not gives_same_firmware(self._design, self._linked):
            log.warning("These layers come from converting the model again, and the folder's firmware may differ.")
        return super().graph

    def __repr__(self) -> str:
        project = self._project.description
        return f"<ModelGraph {project.name}: {project.backend}, {project.io_type}, linked to {project.folder}>"

    def _check_guesses(self, batches: Sequence[np.ndarray]) -> None:
        """Firmware that today's conversion does not give runs as it stands."""
        if self._interface.guessed and (not self._linked or self._has_todays_layers):
            super()._check_guesses(batches)

    def _require_todays_layers(self) -> None:
        if self._linked and not self._has_todays_layers:
            raise ProjectError(
                f"the firmware in {self._linked.description.folder} has other layers than its model and configuration "
                "now convert to, so its internal values cannot be read. It still predicts, simulates and builds.",
                _REWRITE,
            )

    @cached_property
    def _has_todays_layers(self) -> bool:
        """Whether today's layers say what the firmware's codes mean, however they are folded or written."""
        assert self._linked
        graph, sizes = self._design.graph, dict(self._linked.description.tensors)
        if gives_same_firmware(self._design, self._linked):
            return True
        shapes = [port.shape for port in self._linked.description.interface.inputs]
        if shapes != [layer.port.shape for layer in graph.inputs]:
            return False
        if any(sizes.get(layer.name) != layer.size for layer in graph.layers if layer.name in graph.probes):
            return False
        frames = as_frames(graph, draw_patterns(graph))
        wanted = graph.evaluate([layer.port.encode(x) for layer, x in zip(graph.inputs, frames)], keep_all=True)
        found = self._compiled().run(frames, None, self._layer_names).codes
        return all(
            np.array_equal(codes, wanted[name].reshape(codes.shape).astype(float)) for name, codes in found.items()
        )
