"""A schedule as SystemVerilog: a module for each stage, the core that joins them, and the AXI4-Stream top."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jinja2
import numpy as np

from hls4ml_q.backends.base import Design, Files
from hls4ml_q.backends.loading import ImageBuilder, padded, word_bits
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog import literals
from hls4ml_q.backends.verilog.buses import Bus
from hls4ml_q.backends.verilog.catalog import VerilogCatalog
from hls4ml_q.backends.verilog.datapath import datapath_module, lane_modules
from hls4ml_q.backends.verilog.engine.encoding import PROGRAM_FILE, program_bytes
from hls4ml_q.backends.verilog.engine.modules import engine_modules
from hls4ml_q.backends.verilog.fifo import Fifo
from hls4ml_q.backends.verilog.frames import PLAIN_BENCH, plain_beat_bits
from hls4ml_q.backends.verilog.library import library_for, with_attributes_of
from hls4ml_q.backends.verilog.loader import Loader
from hls4ml_q.backends.verilog.parts import Rom, levels
from hls4ml_q.backends.verilog.units.engine import EngineUnit
from hls4ml_q.backends.verilog.units.held import HeldUnit
from hls4ml_q.backends.verilog.units.steering import PackUnit
from hls4ml_q.circuit.operations import Instance
from hls4ml_q.circuit.pipeline import Pipeline
from hls4ml_q.errors import ConfigError, Remedy
from hls4ml_q.host.checks import FLAG_BITS
from hls4ml_q.host.image import IMAGE_FILE, RECORD_BITS, WeightImage
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layers import Flag
from hls4ml_q.schedule import Stage
from hls4ml_q.schedule.fetching import Fetch, RowFetch
from hls4ml_q.schedule.plumbing import Pack
from hls4ml_q.system.templating import render

_MODULE_NAME_LENGTH = 120  # Verilator renames a module of 128 characters, which then differs from its file


def rtl_files(design: Design) -> Files:
    writer = _Writer(design)
    if pipeline := design.schedule.pipeline:
        writer.add_datapath(pipeline)
    image = None if pipeline else writer.add_dataflow()
    sources = writer.packages | library_for(writer.modules) | writer.modules
    sources = {name: with_attributes_of(design.schedule.device.family, text) for name, text in sources.items()}
    files = {**sources, **writer.memories, "files.txt": "".join(f"{name}\n" for name in sources)}
    return {
        **{f"rtl/{name}": text for name, text in files.items()},
        **writer.benches,
        **writer.streamed_program,
        **({IMAGE_FILE: image.to_bytes()} if image else {}),
    }


class _Writer:
    def __init__(self, design: Design) -> None:
        self._project, self._schedule = design.name, design.schedule
        self._catalog = VerilogCatalog(Target.of(design.schedule.device, design.schedule.clock_period))
        # The flag is a register of the top, so its link leaves the core as an output's does.
        flags = [stage for stage in design.schedule.stages if isinstance(stage.layer, Flag)]
        self.stages = [stage for stage in design.schedule.stages if stage not in flags]
        self._flag = flags[0].inputs[0] if flags else None
        self._file_names = Names()
        self._module_names: dict[Stage, str] = {}
        self._image = ImageBuilder()
        self._loading: set[Stage] = set()  # those that take records
        self._engine_buses: list[Bus] = []
        self.streamed_program: dict[str, bytes] = {}  # of an engine that has no memory outside the chip
        self.modules: dict[str, str] = {}
        self.packages: dict[str, str] = {}
        self.memories: dict[str, str] = {}
        self.benches: dict[str, str] = {}  # by path within the project

    def _render(self, template: str, **context: Any) -> str:
        fifo = partial(Fifo, family=self._catalog.target.family)
        helpers = {"number": literals.number, "word": literals.word, "levels": levels, "Fifo": fifo}
        names: dict[str, Any] = {"project": self._project, "modules": self._module_names, "loading": self._loading}
        names |= {"has_records": bool(self._loading), "fetches": self._schedule.fetches}
        return render(f"verilog/{template}.sv.j2", **names, **helpers, **context)

    def _module_name(self, role: str, stage: Stage) -> str:
        return self._file_names.unique(f"{self._project}_{role}_{stage.name}"[:_MODULE_NAME_LENGTH].rstrip("_"))

    def add_stage(self, stage: Stage, lockstep: bool = False) -> None:
        """In `lockstep` it has no handshake: the layer that holds it says when it steps."""
        layer, unit = stage.layer, self._catalog.unit(stage.layer, stage.implementation)
        module = self._module_names[stage] = self._module_name("layer", stage)
        name_for = cache(lambda role: self._module_name(role, stage))
        if isinstance(unit, EngineUnit):
            self._add_engine(unit, name_for)
        for inner in unit.inner:
            self.add_stage(inner, lockstep=True)
        lanes = lane_modules(unit.lane, lambda name: self._module_name(name, stage)) if unit.lane else {}
        self.modules |= {f"{name}.sv": text for name, text in lanes.items()}
        try:
            self.modules[f"{module}.sv"] = self._render(
                f"layers/{unit.template}",
                module=module,
                stage=stage,
                layer=unit.layer,
                unit=unit,
                lockstep=lockstep,
                name_for=name_for,
                tables={table.name: table for table in unit.tables},
                files=lambda table: self._memory_files(stage, table),
                lane_module=next(reversed(lanes), None),
            )
        except jinja2.TemplateNotFound as missing:
            raise ConfigError(
                f"layer {stage.name!r}: its kind {layer.kind!r} has no Verilog template ({missing.name}).",
                Remedy("Give register_op a verilog_template, or use {}.", backend="Vitis"),
            ) from None

    def _add_engine(self, unit: EngineUnit, name_for: Callable[[str], str]) -> None:
        self.modules |= {f"{name}.sv": text for name, text in engine_modules(unit.engine, name_for).items()}
        self._engine_buses, program = unit.buses, program_bytes(unit.engine)
        if unit.engine.bus.ports:
            self._image.add_program(program, self._schedule.engine_offset)
        else:
            self.streamed_program = {PROGRAM_FILE: program}

    def _memory_files(self, stage: Stage, table: Rom) -> list[str] | list[int]:
        """One file, or with an index one for each of the table's lanes. Equal lanes share theirs.

        A loaded table gets places in the weight image instead.
        """
        parts = [table.words[:, [lane]] for lane in range(table.lanes)] if table.index_bits else [table.words]
        if table.loaded:
            self._loading.add(stage)
            rows = (padded(word_bits(part, table.type.width), table.fold) for part in parts)
            return [self._image.add_table(bits, RECORD_BITS) for bits in rows]
        texts = [literals.memory_text(table.in_rows(part), table.type.width) for part in parts]
        wanted = f"{self._project}_{stage.name}_{table.name}"
        names = {text: f"{self._file_names.unique(wanted)}.mem" for text in dict.fromkeys(texts)}
        self.memories |= {name: text for text, name in names.items()}
        return [names[text] for text in texts]

    def add_datapath(self, pipeline: Pipeline) -> None:
        project, interface = self._project, self._schedule.interface
        whole = {
            node.operation.layer for node in pipeline.timing.nodes.values() if isinstance(node.operation, Instance)
        }
        for stage in self.stages:
            if stage.layer in whole:
                self.add_stage(stage)
        modules = {stage.layer: name for stage, name in self._module_names.items()}
        ports, title = {port.name: (port.size, port.width) for port in interface.inputs}, f"The layers of {project}."
        self.modules[f"{project}_core.sv"] = datapath_module(
            pipeline, f"{project}_core", title, ports, modules.__getitem__
        )
        context = {"interface": interface, "pipeline": pipeline, "flag": self._flag, "flag_bits": FLAG_BITS}
        if interface.beat_bits:
            top = self._render("datapath_axi", beat_bits=interface.beat_bits, loader=None, **context)
            self.modules[f"{project}_axi.sv"] = top
        else:
            self.packages[f"{project}_pkg.sv"] = self._render("plain_package", **context)
            self.modules[f"{project}.sv"] = self._render("plain", **context)
            self.benches[PLAIN_BENCH] = self._render("plain_bench", beat_bits=plain_beat_bits(interface), **context)

    def _external_codes(self, fetch: Fetch) -> np.ndarray:
        if isinstance(fetch, RowFetch):
            return fetch.layer.values
        (stage,) = (stage for stage in self.stages if stage.layer is fetch.layer)
        unit = self._catalog.unit(stage.layer, stage.implementation)
        assert isinstance(unit, HeldUnit) and unit.stored_weights
        return unit.stored_weights.words

    def add_dataflow(self) -> WeightImage | None:
        schedule = self._schedule
        for fetch in schedule.fetches:
            self._image.add_external(fetch, self._external_codes(fetch))
        for stage in self.stages:
            self.add_stage(stage)
        core = [stage for stage in self.stages if stage.in_core]
        written = [link for stage in core for link in stage.outputs]
        read = [link for stage in core for link in stage.inputs]
        inner = set(written) & set(read)
        ports = {
            "inputs": [link for link in read if link not in inner],
            "outputs": [link for link in written if link not in inner],
        }
        text = self._render("core", stages=core, links=[link for link in written if link in inner], **ports)
        self.modules[f"{self._project}_core.sv"] = text
        loader = None
        if schedule.interface.loads:
            loader = Loader(schedule, self._image.image(self.modules | self.memories, schedule.interface))
            self.modules |= loader.module(self._project)
        last = schedule.stages[-1]
        assert isinstance(last.layer, Pack)
        packer = PackUnit(last.layer, last.implementation, self._catalog.target)
        self.modules[f"{self._project}_axi.sv"] = self._render(
            "axi",
            stages=[stage for stage in schedule.stages if not stage.in_core],
            links=[link for link in schedule.links if link not in inner and link is not self._flag],
            flag=self._flag,
            flag_bits=FLAG_BITS,
            leaving_depth=packer.fifo_depth,
            leaving_bits=packer.used_bits,
            beat_bits=schedule.interface.beat_bits,
            loader=loader,
            engine_buses=self._engine_buses,
            **ports,
        )
        return loader.image if loader else None
