"""The converted model, as users hold it."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hls4ml_q.api.verification import DEFAULT_TOLERANCE, Verification, verify
from hls4ml_q.api.verification.guard import Guard
from hls4ml_q.api.views import LayerView, Variable, WeightVariable, layer_views, port_variable
from hls4ml_q.backends.base import BuildOptions, Design
from hls4ml_q.backends.registry import get_backend
from hls4ml_q.config.project import ProjectConfig
from hls4ml_q.emulation.emulator import Emulator
from hls4ml_q.errors import ConfigError, suggest
from hls4ml_q.host.image import IMAGE_FILE
from hls4ml_q.host.port import Interface
from hls4ml_q.pipeline import with_weights
from hls4ml_q.project.archive import write_model
from hls4ml_q.project.folder import building
from hls4ml_q.project.projects import ConvertedProject, Project
from hls4ml_q.report.summary import Summary, headline, summarize
from hls4ml_q.samples.batches import Outputs, as_batches, encode, present
from hls4ml_q.unsupported import explains_missing

log = logging.getLogger(__name__)


@explains_missing
class ModelGraph:
    """A converted model. The `converters` functions make it.

    Inputs `x` are real values `(N, *shape)` in the ONNX model's layout. For several inputs, give a list in the model's
    order or a dict by name. Outputs have the same form, and are a list if there are several. They are float32 for
    float32 inputs, and otherwise float64.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        self._project: Project = ConvertedProject(design)
        self._emulator: Emulator | None = None

    @property
    def config(self) -> ProjectConfig:
        """The configuration. It has the dict `config`, `get_output_dir`, `get_project_name` and `get_config_value`."""
        return self._design.config

    def write(self) -> None:
        """Write the project folder. A file that was edited, or that hls4ml_q did not write, is kept as `NAME.orig`."""
        assert isinstance(self._project, ConvertedProject)
        self._project.write()

    def compile(self) -> None:
        """Write the project, unless its folder already holds this design, then compile and load its firmware."""
        with self._project.opened() as project:
            self._emulator = Emulator(project)

    def predict(self, x: Any, threads: int | None = None) -> Outputs:
        """Run the firmware on real values `(N, *shape)`, or on a list of them for several inputs.

        It compiles first if needed, and by default uses every core. A value that overflows is a `RangeError` if the
        compiler had to guess its type, and a warning if you chose it. A float model with guessed types is also
        compared with its ONNX graph: a guess that puts an output beyond `verify`'s tolerance is a `RangeError` too.
        """
        return self._emulate(x, threads, [], strict=True)[0]

    def trace(self, x: Any, threads: int | None = None) -> tuple[Outputs, dict[str, np.ndarray]]:
        """`predict`'s result, and the real values of every layer, or of those with `Trace: True` if there are any.

        Every overflow is only a warning here, so that you can inspect it.
        """
        graph, settings = self._design.graph, self._design.settings
        selected = {
            graph.homes.get(name, name) for name in (*graph.probes, *graph.homes) if settings.of_layer(name)("Trace")
        }
        layers = [name for name in self._layer_names if name in selected or not selected]
        return self._emulate(x, threads, layers, strict=False)

    def simulate(self, x: Any) -> Outputs:
        """Like `predict`, but runs the folded kernels concurrently on bounded FIFOs, or with Verilog the RTL."""
        interface = self._interface
        batches = as_batches(x, interface.inputs)
        codes = [encode(port, batch) for port, batch in zip(interface.inputs, batches)]
        if len(batches[0]):
            with self._project.opened() as project:
                results = get_backend(project.backend).simulate(project, codes)
            self._check_guesses(batches)
        else:
            results = [np.zeros((0, port.size)) for port in interface.outputs]
        ports = zip(interface.outputs, results)
        return present([np.ascontiguousarray(port.decode(each), port.result_dtype(batches)) for port, each in ports])

    def verify(self, x: Any = None, tolerance: float | None = None) -> Verification:
        """Compare the firmware with the ONNX graph, layer by layer, on `x` or on random and extreme inputs.

        Exact layers must be equal. After approximate ones, each channel of an output may be off by `tolerance` (by
        default 0.01) times its own spread over the samples. Masked values need only stay far below the others.
        """
        return verify(self._design.source, self._design.graph, self._firmware_codes, x, tolerance)

    def load_weights(self, model: Any) -> Path:
        """Load the weights of a retrained export of the same architecture, and return the new weight image's path.

        The design needs `ReloadableWeights`. The HLS and RTL stay the same. `predict`, `simulate` and `verify` use the
        new weights. A model that does not fit the hardware raises a `ModelError`, and changes nothing.
        """
        design = with_weights(self._design, model)
        project = ConvertedProject(design)
        project.take_over(self._project)
        self._adopt(design, project)
        return design.folder / IMAGE_FILE

    def _adopt(self, design: Design, project: ConvertedProject) -> None:
        self._design, self._project, self._emulator = design, project, None
        for cached in ("graph", "_guard"):
            vars(self).pop(cached, None)

    def estimate(self) -> dict[str, Any]:
        """Cycles, frame rate and resources, in total and by layer. No tool is run."""
        return copy.deepcopy(self._project.description.estimate)

    def summary(self) -> Summary:
        """A table of the layers: shape, type, folding, cycles, and why any is approximate. It prints nothing.

        It is a `str` that shows as a table at a prompt and in a notebook, where the model itself shows it too.
        """
        return summarize(self._design)

    def save(self, file_path: str | os.PathLike[str]) -> None:
        """Save the model as one file, which `converters.load_saved_model` loads."""
        write_model(self._design, Path(file_path))

    def build(
        self,
        *,
        reset: bool = False,
        csim: bool = True,
        synth: bool = True,
        cosim: bool = False,
        validation: bool = False,
        export: bool = False,
        vsynth: bool = False,
        bitfile: bool = False,
        waveform: bool = False,
        fifo_opt: bool = False,
        log_to_stdout: bool = False,
        **unknown: Any,
    ) -> dict[str, Any]:
        """Run these steps of the backend's tools on the project, and return their report."""
        for keyword in unknown:
            raise ConfigError(f"build: unknown keyword {keyword!r}. {suggest(keyword, vars(BuildOptions()))}")
        if fifo_opt:
            log.warning("fifo_opt is ignored: FIFO depths are always computed at conversion.")
        if waveform and not cosim:
            log.warning("A waveform is recorded only in co-simulation, which this build does not run.")
        options = BuildOptions(reset, csim, synth, cosim, validation, export, vsynth, bitfile, waveform, log_to_stdout)
        with self._project.opened() as project, building(project.folder):
            return get_backend(project.backend).build(project, options)

    @cached_property
    def graph(self) -> dict[str, LayerView]:
        """Read-only layers in order, under the names that `trace` uses."""
        return layer_views(self._design, self._layer_names)

    def get_layers(self) -> list[LayerView]:
        """The layers. Each has `name`, `class_name`, `get_weights()`, `get_output_variable()` and `get_attr(key)`.

        The keys are `n_in`, `n_out`, `pe`, `simd`, `reuse_factor`, `cycles`, `approximation`, `weight`, and the
        types `weight_t` and `result_t`.
        """
        return list(self.graph.values())

    def get_input_variables(self) -> list[Variable]:
        """The input ports. Each has `name`, `shape`, `size()` and `type.precision`."""
        return [port_variable(port) for port in self._interface.inputs]

    def get_output_variables(self) -> list[Variable]:
        """The output ports, in the same form."""
        return [port_variable(port) for port in self._interface.outputs]

    def get_weight_variables(self) -> list[WeightVariable]:
        """The weights, in the same form. Each also has `data`, its integer values."""
        return [weights for layer in self.get_layers() for weights in layer.get_weights()]

    def __repr__(self) -> str:
        return f"<ModelGraph {headline(self._design)}, {len(self._design.graph.layers)} layers>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def _layer_names(self) -> list[str]:
        graph = self._design.graph
        return [layer.name for layer in graph.layers if layer.name in graph.probes]

    @property
    def _interface(self) -> Interface:
        return self._project.interface

    def _compiled(self) -> Emulator:
        if self._emulator is None:
            self.compile()
        assert self._emulator
        return self._emulator

    def _firmware_codes(self, batches: Sequence[np.ndarray], layers: list[str]) -> Mapping[str, np.ndarray]:
        return self._compiled().run(batches, None, layers).codes

    @cached_property
    def _guard(self) -> Guard | None:
        if not self._interface.guessed:
            return None
        return Guard(self._design.source, self._design.graph, self._firmware_codes, DEFAULT_TOLERANCE)

    def _check_guesses(self, batches: Sequence[np.ndarray]) -> None:
        if self._guard and len(batches[0]):
            self._guard.check(batches)

    def _emulate(
        self, x: Any, threads: int | None, layers: list[str], strict: bool
    ) -> tuple[Outputs, dict[str, np.ndarray]]:
        batches = as_batches(x, self._interface.inputs)
        run = self._compiled().run(batches, threads, layers)
        run.report(self._interface, batches, strict)
        if strict:
            self._check_guesses(batches)
        return present(run.outputs), {name: self._design.graph.probes[name].decode(run.codes[name]) for name in layers}
