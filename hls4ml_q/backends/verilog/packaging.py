"""The RTL as IP for Vivado's catalog: an IP-XACT (IEEE 1685-2009) folder, and a zip of it."""

from __future__ import annotations

import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from hls4ml_q.backends.vendor.scripts import results_of
from hls4ml_q.backends.verilog.buses import Bus, Pin, control, stream, to_memory, with_clock
from hls4ml_q.backends.verilog.yosys import rtl_sources
from hls4ml_q.description import Description
from hls4ml_q.errors import ProjectError
from hls4ml_q.host.checks import FLAG_BITS
from hls4ml_q.system.templating import render

# The RTL names no primitive, so it suits every family. Vivado hides an IP from those that it does not list.
_FAMILIES = (
    *("spartan7", "artix7", "artix7l", "kintex7", "kintex7l", "virtex7", "zynq", "aartix7", "azynq", "qzynq"),
    *("kintexu", "virtexu", "artixuplus", "kintexuplus", "virtexuplus", "virtexuplusHBM", "virtexuplus58g"),
    *("zynquplus", "versal"),
)


@dataclass(frozen=True)
class _View:
    name: str
    purpose: str
    files: list[str]
    is_rtl: bool = True


_FLAG_PINS = Pin("", "overflow", "out"), Pin("", "overflow_check", "out", FLAG_BITS)


def ip_files(
    top: str,
    version: str,
    revision: int,
    description: str,
    buses: list[Bus],
    sources: Mapping[str, bytes],
    loose_pins: Sequence[Pin] = (),
) -> dict[str, bytes]:
    """An IP's folder. Vivado offers to update an IP whose `revision` has risen."""
    dialog, wrapper = f"xgui/{top}_v{version.replace('.', '_')}.tcl", f"{top}_wrapper"
    pins = [*(pin for bus in buses for pin in bus.pins), *loose_pins]
    files = {f"src/{name}": text for name, text in sources.items()}
    files[f"src/{wrapper}.v"] = render("verilog/ip/wrapper.v.j2", top=top, wrapper=wrapper, pins=pins).encode()
    views = [
        _View("xilinx_anylanguagesynthesis", "synthesis", list(files)),
        _View("xilinx_anylanguagebehavioralsimulation", "simulation", list(files)),
        _View("xilinx_xpgui", "xgui.ui", [dialog], is_rtl=False),
    ]
    names = {"top": top, "version": version, "revision": revision, "description": description, "wrapper": wrapper}
    component = render("verilog/ip/component.xml.j2", families=_FAMILIES, buses=buses, pins=pins, views=views, **names)
    return files | {"component.xml": component.encode(), dialog: render("verilog/ip/xgui.tcl.j2", top=top).encode()}


def _fusesoc_core(top: str, version: str, description: str, data: Sequence[str], names: Sequence[str]) -> str:
    """The RTL reads its memory files from the tool's working folder, so they are copied there."""
    files: list[dict[str, dict[str, object]]] = []
    for name in names:
        if name.endswith(".mem"):
            files.append({f"src/{name}": {"file_type": "user", "copyto": name}})
        else:
            files.append({f"src/{name}": {"file_type": "systemVerilogSource", "is_include_file": name in data}})
    core = {
        "name": f"hls4ml_q:ip:{top}:{version}",
        "description": description,
        "filesets": {"rtl": {"files": files}},
        "targets": {"default": {"filesets": ["rtl"], "toplevel": top}},
    }
    return "CAPI=2:\n" + yaml.safe_dump(core, sort_keys=False)


def ip_folder(project: Description) -> Path:
    return results_of(project)["ip_archive"].with_suffix("")


def export_ip(project: Description) -> Path:
    """Package the written project's RTL into `ip_folder` and a zip beside it. Returns the zip."""
    top, rtl, folder = results_of(project).top, project.folder / "rtl", ip_folder(project)
    interface = project.interface
    data = sorted(path.name for pattern in ("*.svh", "*.mem") for path in rtl.glob(pattern))
    names = list(dict.fromkeys([*data, *rtl_sources(project.folder)]))
    pins = [*(_FLAG_PINS if interface.has_flag else ())]
    if interface.beat_bits:
        buses = [stream("s_axis", "slave", interface.beat_bits), stream("m_axis", "master", interface.beat_bits)]
        buses += [control()] * interface.loads + to_memory(project.weight_ports, project.engine_memory)
        frame_in, frame_out = (interface.frame_bytes(ports) for ports in (interface.inputs, interface.outputs))
        timing = f"A frame is {frame_in} bytes in and {frame_out} bytes out."
    else:
        buses, timing = [], f"Its latency is {interface.latency} cycles."
        for way, ports in (("in", interface.inputs), ("out", interface.outputs)):
            pins += [Pin("", f"{way}_valid", way), *(Pin("", f"{port.name}_data", way, port.bits) for port in ports)]
    description = f"The neural network {project.name}. {timing}"
    try:
        sources = {name: (rtl / name).read_bytes() for name in names}
        files = ip_files(top, project.ip_version, int(time.time()) // 60, description, with_clock(buses), sources, pins)
        files[f"{top}.core"] = _fusesoc_core(top, project.ip_version, description, data, names).encode()
        if folder.exists():
            shutil.rmtree(folder)
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        shutil.make_archive(str(folder), "zip", folder)
    except OSError as error:
        raise ProjectError(f"cannot package the IP: {error}. Write the project again, to a writable folder.") from None
    return results_of(project)["ip_archive"]
