"""The C++ that Vitis HLS synthesizes, and the programs that simulate it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import jinja2

from hls4ml_q.backends.base import Design
from hls4ml_q.backends.cpp.accessors import Accessor
from hls4ml_q.backends.cpp.catalog import HlsCatalog
from hls4ml_q.backends.cpp.circuit import CircuitCode
from hls4ml_q.backends.cpp.costs import Cells
from hls4ml_q.backends.cpp.literals import integer_type, literal, port_type
from hls4ml_q.backends.cpp.netlist import Netlist
from hls4ml_q.backends.loading import ImageBuilder
from hls4ml_q.backends.units import Target
from hls4ml_q.errors import ModelError
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.layers import Folding
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule import Stage
from hls4ml_q.schedule.fetching import RowFetch
from hls4ml_q.system.templating import render

FIRMWARE_IMAGE = "firmware/weights/image.bin"
_HELPERS = {
    "IntType": IntType,
    "integer_type": integer_type,
    "literal": literal,
    "port_type": port_type,
}


@dataclass(frozen=True)
class Config:
    """A layer's config struct. The kernel `nnet::<kernel>` in `nnet_<kernel>.h` takes it."""

    kernel: str
    folding: Folding
    members: str
    tables: list[Accessor]
    cells: dict[str, Cells]
    last_place: int  # of its records in the weight image, if it has any


def _config(stage: Stage, catalog: HlsCatalog, names: Names, image: ImageBuilder) -> Config:
    layer = stage.layer
    unit = catalog.unit(layer, stage.implementation)
    context = {"layer": unit.layer, "stage": stage, "folding": unit.folding, "unit": unit, **_HELPERS}
    try:
        members = render(f"cpp/layers/{unit.template}.h.j2", **context)
    except jinja2.TemplateNotFound:
        raise ModelError(f"layer {layer.name!r} has no C++ template. Register one for {layer.kind!r}.") from None
    tables = [
        replace(table, stem=names.unique(f"{layer.name}_{table.name}"), wired=unit.wired) if table.is_table else table
        for table in unit.accessors
    ]
    for number, table in enumerate(tables):
        if table.loaded and not table.is_external:
            tables[number] = replace(table, place=image.add_table(table.bits, table.packing.piece_bits))
    return Config(unit.kernel, unit.folding, members.rstrip(), tables, unit.cells, image.last_place)


def firmware_files(design: Design) -> dict[str, str | bytes]:
    name, netlist, names = design.name, Netlist(design.schedule), Names()
    catalog = HlsCatalog(Target.of(design.schedule.device, design.schedule.clock_period))
    outer = [stage for stage in netlist.core if netlist.needs_config(stage)]
    stages = [each for stage in outer for each in (*catalog.unit(stage.layer, stage.implementation).inner, stage)]
    image = ImageBuilder()
    configs = {stage: _config(stage, catalog, names, image) for stage in stages}
    tables = [table for config in configs.values() for table in config.tables if table.is_table]
    for stage, config in configs.items():
        if fetch := netlist.fetches.get(stage.name):
            image.add_external(fetch, fetch.layer.values if isinstance(fetch, RowFetch) else config.tables[0].codes)

    def kernel_call(stage: Stage, in_core: bool = True) -> str:
        return netlist.kernel_call(stage, configs[stage].kernel if stage in configs else None, in_core)

    def call(stage: Stage, in_core: bool = True) -> str:
        if netlist.has_process(stage):
            arguments = netlist.arguments(stage, in_core) + [f"{stage.name}_records"] * (stage in netlist.loading)
            return f"{netlist.process(stage)}({', '.join(arguments)})"
        return kernel_call(stage, in_core)

    templates = {
        f"firmware/{name}.cpp": "firmware/core.cpp",
        f"firmware/{name}.h": "firmware/core.h",
        "firmware/defines.h": "firmware/defines.h",
        "firmware/parameters.h": "firmware/parameters.h",
        "firmware/weights.h": "firmware/weights.h",
        f"{name}_test.cpp": "harness/test.cpp",
        f"{name}_simulate.cpp": "harness/simulate.cpp",
    }
    if netlist.axi:
        templates |= {f"firmware/{name}_axi.cpp": "firmware/axi.cpp", f"firmware/{name}_axi.h": "firmware/axi.h"}
    context = {"name": name, "netlist": netlist, "schedule": design.schedule, "configs": configs, "tables": tables}
    context |= {
        "call_of": call,
        "kernel_of": kernel_call,
        "latency": design.settings.model.get("TargetLatency"),
        **_HELPERS,
    }
    if pipeline := design.schedule.pipeline:
        templates["firmware/circuit.h"] = "firmware/circuit.h"
        kernels = {stage.name: config.kernel for stage, config in configs.items()}
        context["circuit"] = CircuitCode(pipeline, kernels)
    files: dict[str, str | bytes] = {
        path: render(f"cpp/{template}.j2", **context) for path, template in templates.items()
    }
    files |= {f"firmware/weights/{table.file}": table.text() for table in tables if not table.loaded}
    if design.interface.loads:
        built = image.image(
            {path: text for path, text in files.items() if path.startswith("firmware/")}, design.interface
        )
        files[FIRMWARE_IMAGE] = built.to_bytes()
        files["firmware/identity.h"] = render("cpp/firmware/identity.h.j2", identity=built.identity)
    return files
