"""A top of plain wires as a VHDL entity with typed ports, and a package with its types and its latency."""

from __future__ import annotations

from hls4ml_q.backends.base import Design, Files
from hls4ml_q.host.checks import FLAG_BITS
from hls4ml_q.system.templating import render


def vhdl_files(design: Design) -> Files:
    interface = design.interface
    if not interface.latency:
        return {}
    # VHDL tells no case apart, and takes neither two underscores in a row nor one at the end.
    names: dict[str, str] = {}
    for number, port in enumerate((*interface.inputs, *interface.outputs)):
        name = "_".join(filter(None, port.name.lower().split("_")))
        names[port.name] = (
            name if name not in names.values() and name[:1].isalpha() else f"port{number}_{name}".rstrip("_")
        )
    context = {"project": design.name, "interface": interface, "names": names, "flag_bits": FLAG_BITS}
    context["is_hls"] = design.config.config["Backend"] == "Vitis"
    return {f"vhdl/{design.name}_{part}.vhd": render(f"vhdl/{part}.vhd.j2", **context) for part in ("types", "vhdl")}
