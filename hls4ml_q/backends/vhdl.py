"""A top of plain wires as a VHDL entity with typed ports, and a package with its types and its latency."""

from __future__ import annotations

from hls4ml_q.backends.base import Design, Files
from hls4ml_q.errors import ConfigError
from hls4ml_q.host.checks import FLAG_BITS
from hls4ml_q.system.templating import render

# VHDL-2008's keywords, and the names that the wrapper declares or uses.
_TAKEN = """
abs access after alias all and architecture array assert assume assume_guarantee attribute begin block body buffer bus
case component configuration constant context cover default disconnect downto else elsif end entity exit fairness file
for force function generate generic group guarded if impure in inertial inherit inout is label library linkage literal
loop map mod nand new next nor not null of on open or others out package parameter port postponed procedure process
property protected pure range record register reject release rem report restrict restrict_guarantee return rol ror
select sequence severity shared signal sla sll sra srl strong subtype then to transport type unaffected units until use
variable vmode vprop vunit wait when while with xnor xor
clk rst reset in_valid out_valid overflow overflow_check signed unsigned std_logic std_logic_vector
hls_start hls_ready hls_done hls_waiting hls_under_way hls_flag_valid hls_flag_word hls_control
"""


def check_vhdl_name(project: str) -> None:
    if project.lower() in _TAKEN.split():
        raise ConfigError(
            f"ProjectName: {project!r} is reserved in the VHDL wrapper of Handshake: false. Try 'my_{project}'."
        )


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
