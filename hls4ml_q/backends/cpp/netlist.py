"""A schedule in the terms of C++: ports, variables for links, and a call for each stage."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from hls4ml_q.backends.cpp.circuit import whole_layers
from hls4ml_q.backends.cpp.costs import memory_cells
from hls4ml_q.backends.cpp.literals import integer_type, port_type
from hls4ml_q.host.checks import FLAG_BITS
from hls4ml_q.host.port import Port
from hls4ml_q.ir.layers import ExternalTable, Flag, Input, Layer, Output
from hls4ml_q.ir.types import IntType
from hls4ml_q.schedule import Link, Schedule, Stage
from hls4ml_q.schedule.limits import MODEST
from hls4ml_q.schedule.plumbing import Convert, ConvertRows, Fork, Pack, Unpack
from hls4ml_q.system.templating import USER_HEADERS

_BEATS = "hls::stream<nnet_beat>"
_FLAG = f"hls::stream<ap_uint<{FLAG_BITS}>>", "m_overflow"
_RECORDS = "nnet::records", "s_load"

# Users' names get a suffix that tells their role, so that none is a keyword, a macro or another's name.


@dataclass(frozen=True, eq=False)
class CorePort:
    port: Port
    is_input: bool
    is_array: bool
    offset: int  # of its codes in a frame

    @property
    def variable(self) -> str:
        return f"{self.port.name}_port"

    @property
    def element(self) -> str:
        return f"{self.port.name}_value"

    @property
    def stream(self) -> str:
        return f"{self.port.name}_stream"

    @property
    def parameter(self) -> str:
        if self.is_array:
            return f"{'const ' if self.is_input else ''}{self.element} {self.variable}[{self.port.size}]"
        return f"{self.stream} &{self.variable}"

    @property
    def is_wires(self) -> bool:
        """Else an array is a memory."""
        return self.is_array and self.port.size <= MODEST.lanes

    @property
    def slot(self) -> str:
        return integer_type(IntType.of_width(self.port.slot_bits, self.port.signed))


def _fetched(layer: str) -> tuple[str, str]:
    return f"{layer}_fetched_stream", f"s_{layer}_fetched"


def _asked(layer: str) -> tuple[str, str]:
    return f"{layer}_asked_stream", f"m_{layer}_asked"


def _core_ports(ports: tuple[Port, ...], is_input: bool, is_array: bool) -> list[CorePort]:
    offsets = accumulate((port.size for port in ports), initial=0)
    return [CorePort(port, is_input, is_array, offset) for port, offset in zip(ports, offsets)]


@dataclass(frozen=True, eq=False)
class Wire:
    link: Link
    variable: str
    type: str

    @property
    def fifo_cells(self) -> str:
        if self.link.ultra:
            return "uram"
        return "bram" if memory_cells(self.link.bits, self.link.depth) == "blocks" else "srl"

    @property
    def definition(self) -> str:
        link = self.link
        element = port_type(link.port) if link.port else integer_type(link.type)
        return f"nnet::fifo<{element}, {link.size}, {link.lanes}>"


class Netlist:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule, interface = schedule, schedule.interface
        self.axi = interface.beat_bits is not None
        # A free-running AXI top may hold only FIFOs, so there a folded core has streams for either I/O type.
        arrays = schedule.pipelined or (schedule.io_type == "io_parallel" and not self.axi)
        self.free_running = self.axi or not arrays  # else the top is started for each frame
        self.inputs = _core_ports(interface.inputs, is_input=True, is_array=arrays)
        self.outputs = _core_ports(interface.outputs, is_input=False, is_array=arrays)
        self.ports = [*self.inputs, *self.outputs]
        self.flag_type, self.flag = _FLAG if interface.has_flag else ("", "")
        self.fetches = {fetch.layer.name: fetch for fetch in schedule.fetches}
        self._ports = {each.port.name: each for each in self.ports}
        self.core = [stage for stage in schedule.stages if stage.in_core]

    @cached_property
    def _numbers(self) -> dict[Stage, int]:
        return {stage: number for number, stage in enumerate(self.schedule.stages)}

    @cached_property
    def loading(self) -> list[Stage]:
        """The stages that take records of the weight image."""
        loads = (stage for stage in self.schedule.stages if stage.implementation.loads(stage.layer))
        return [stage for stage in loads if stage.name not in self.fetches]

    @cached_property
    def asking(self) -> list[Stage]:
        """The stages that ask the loader for a table's rows. Each has a second process for that."""
        return [stage for stage in self.schedule.stages if isinstance(stage.layer, ExternalTable)]

    @cached_property
    def weight_streams(self) -> list[tuple[str, str]]:
        fetched = [*map(_fetched, self.fetches), *(_asked(stage.name) for stage in self.asking)]
        return [_RECORDS, *fetched] if self.loading else fetched

    @cached_property
    def extras(self) -> list[tuple[str, str]]:
        """The type and the name of each stream that follows the ports in a top's parameters."""
        return [_FLAG, *self.weight_streams] if self.flag else self.weight_streams

    @property
    def extra_parameters(self) -> str:
        return "".join(f", {kind} &{variable}" for kind, variable in self.extras)

    @property
    def extra_arguments(self) -> str:
        return "".join(f", {variable}" for _, variable in self.extras)

    @cached_property
    def _inner_links(self) -> set[Link]:
        return {link for stage in self.core if not isinstance(stage.layer, Output) for link in stage.outputs}

    @cached_property
    def wires(self) -> dict[Link, Wire]:
        """A fully unrolled pipeline has no FIFOs inside."""
        hidden = self._inner_links if self.schedule.pipelined else set()
        links = (link for link in self.schedule.links if link not in hidden)
        return {link: Wire(link, f"{link.name}_out", f"{link.name}_link") for link in links}

    @property
    def core_wires(self) -> list[Wire]:
        return [wire for link, wire in self.wires.items() if link in self._inner_links]

    @property
    def outer_wires(self) -> list[Wire]:
        return [wire for link, wire in self.wires.items() if link not in self._inner_links]

    def port_of(self, stage: Stage) -> CorePort | None:
        return self._ports[stage.name] if isinstance(stage.layer, Input | Output) else None

    def top_ports(self, stage: Stage) -> list[CorePort]:
        """Those whose codes this stage takes from outside the design, or hands out."""
        if isinstance(stage.layer, Unpack):
            return self.inputs
        if isinstance(stage.layer, Pack):
            return self.outputs
        return [port] if not self.axi and (port := self.port_of(stage)) else []

    @cached_property
    def boundary(self) -> list[Wire]:
        """For each port, what the AXI top connects to it."""
        stages = {stage.name: stage for stage in self.core}
        ends = [(each, stages[each.port.name]) for each in self.ports]
        return [self.wires[(stage.inputs if each.is_input else stage.outputs)[0]] for each, stage in ends]

    def outer_stages(self, before_core: bool) -> list[Stage]:
        arriving = {each.port.name for each in self.inputs}
        return [
            stage
            for stage in self.schedule.stages
            if not stage.in_core and before_core == (isinstance(stage.layer, Unpack) or _carries(stage, arriving))
        ]

    def needs_config(self, stage: Stage) -> bool:
        if self.schedule.pipeline:
            return isinstance(stage.layer, Flag) or stage.name in self._whole_layers
        return not isinstance(stage.layer, Input | Output | Convert | Fork | Pack | Unpack)

    @cached_property
    def _whole_layers(self) -> set[str]:
        return whole_layers(self.schedule.pipeline) if self.schedule.pipeline else set()

    def has_process(self, stage: Stage) -> bool:
        """Whether its kernel is one iteration, which a function of the firmware repeats."""
        if stage.in_core and self.schedule.pipelined:
            return False
        port = self.port_of(stage)
        return not (port and port.is_array) and not loops_by_itself(stage.layer)

    def process(self, stage: Stage) -> str:
        return f"{stage.name}_process"

    def iterations(self, stage: Stage) -> int:
        """Of its process, in a frame."""
        return stage.outputs[0].words if stage in self.asking else stage.cycles

    def asking_ends(self, stage: Stage) -> list[tuple[str, str]]:
        """Types and variables, of the process that asks for rows."""
        indices = self.wires[stage.inputs[0]]
        return [(indices.type, indices.variable), _asked(stage.name)]

    def asking_call(self, stage: Stage) -> str:
        return f"{stage.name}_asking({', '.join(variable for _, variable in self.asking_ends(stage))})"

    def parameters(self, stage: Stage) -> list[str]:
        records = [f"{_RECORDS[0]} &records"] * (stage in self.loading)
        return [f"{kind} &{variable}" for kind, variable in self._ends(stage, in_core=True)] + records

    def arguments(self, stage: Stage, in_core: bool = True) -> list[str]:
        return [variable for _, variable in self._ends(stage, in_core)]

    def _ends(self, stage: Stage, in_core: bool) -> list[tuple[str, str]]:
        """Types and variables. Outside the core's own function, a port is the link to it."""
        ends = [(self.wires[link].type, self.wires[link].variable) for link in (*stage.inputs, *stage.outputs)]
        if (port := self.port_of(stage)) and (in_core or not self.axi):
            return (
                [(port.stream, port.variable), ends[-1]] if port.is_input else [ends[0], (port.stream, port.variable)]
            )
        if isinstance(stage.layer, Flag):
            return [*ends, _FLAG]
        if stage.name in self.fetches:
            return [*(ends[1:] if stage in self.asking else ends), _fetched(stage.name)]
        if isinstance(stage.layer, Unpack):
            return [(_BEATS, "s_axis"), *ends]
        return [*ends, (_BEATS, "m_axis")] if isinstance(stage.layer, Pack) else ends

    def kernel_call(self, stage: Stage, kernel: str | None, in_core: bool = True) -> str:
        """`kernel` is that of a layer with a config."""
        layer = stage.layer
        if isinstance(layer, Unpack | Pack):
            function = "read_beat" if isinstance(layer, Unpack) else "write_beat"
        elif kernel:
            function = f"{kernel}<{layer.name}_config>"
        elif isinstance(layer, Fork):
            function = f"fork<{layer.size}>"
        elif isinstance(layer, ConvertRows):
            rows = f"/*row_in=*/{layer.row_in or layer.size}, /*row_out=*/{layer.row_out or layer.size}"
            function = f"regroup_rows<{rows}, /*id=*/{self._numbers[stage]}>"
        elif self.has_process(stage):
            function = f"regroup</*size=*/{layer.size}, /*id=*/{self._numbers[stage]}>"
        else:
            function = f"convert<{layer.size}>"
        return f"nnet::{function}({', '.join(self.arguments(stage, in_core))})"


def loops_by_itself(layer: Layer) -> bool:
    """A user's kernel is a loop over one frame, unless its layer says otherwise. So is a recurrent layer's."""
    if layer.kind == "recurrent":
        return True
    return f"nnet_{layer.kind}.h" in USER_HEADERS and not getattr(layer, "runs_on", False)


def _carries(stage: Stage, ports: set[str]) -> bool:
    return isinstance(stage.layer, Convert) and bool((port := stage.inputs[0].port) and port.name in ports)
