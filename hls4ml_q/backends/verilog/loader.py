"""The module between a design and its weight image. It lies inside a Verilog top, and beside a Vitis one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from hls4ml_q.backends.base import Design, Files
from hls4ml_q.backends.vendor.board import LOADER_FOLDER
from hls4ml_q.backends.vendor.scripts import ip_version
from hls4ml_q.backends.verilog import buses
from hls4ml_q.backends.verilog.library import library_for
from hls4ml_q.backends.verilog.packaging import ip_files
from hls4ml_q.backends.verilog.parts import levels
from hls4ml_q.host.image import ADDRESS_BITS, PAGE_BYTES, RECORD_BITS, WeightImage
from hls4ml_q.schedule import Schedule
from hls4ml_q.schedule.fetching import Fetch
from hls4ml_q.system.templating import render

_HANDSHAKES = ("ARADDR", "ARLEN", "ARVALID", "ARREADY", "RVALID")
_ARBITRATED = {"loader": _HANDSHAKES, "engine": (*_HANDSHAKES, "ARID")}


@dataclass(frozen=True)
class Loader:
    schedule: Schedule
    image: WeightImage
    alone: bool = False  # it is an IP of its own

    @cached_property
    def ports(self) -> dict[int, list[Fetch]]:
        fetches = self.schedule.fetches
        return {port: [each for each in fetches if each.port == port] for port in sorted({f.port for f in fetches})}

    @property
    def beat_bits(self) -> int:
        assert self.schedule.interface.beat_bits
        return self.schedule.interface.beat_bits

    @property
    def beats(self) -> list[int]:
        """Of a frame, in and out."""
        interface = self.schedule.interface
        return [interface.frame_bytes(ports) * 8 // self.beat_bits for ports in (interface.inputs, interface.outputs)]

    @property
    def frame_bits(self) -> int:
        """Of a count that the frames under way never reach while the results are taken."""
        return (self.schedule.latency // self.schedule.interval + 1).bit_length() + 2

    @property
    def has_shift_registers(self) -> bool:
        return self.schedule.device.family.shift_register is not None

    @property
    def control(self) -> buses.Bus:
        return buses.control()

    @property
    def outer_buses(self) -> list[buses.Bus]:
        return [self.control, *(buses.memory(port, fetches[0].beat_bits) for port, fetches in self.ports.items())]

    @property
    def all_buses(self) -> list[buses.Bus]:
        roles = {"s": "slave", "m": "master"}
        names = ("s_frames", "m_frames", "s_results", "m_results")
        fetched = {f"m_{fetch.layer.name}_fetched": fetch.word_bits for fetch in self.schedule.fetches}
        weights = {"m_load": RECORD_BITS + ADDRESS_BITS, **fetched}
        streams = [buses.stream(name, roles[name[0]], self.beat_bits) for name in names]
        streams += [buses.stream(name, "master", bits, framed=False) for name, bits in weights.items()]
        asking = (fetch for fetch in self.schedule.fetches if fetch.index_bits)
        streams += [buses.stream(f"s_{each.layer.name}_asked", "slave", each.index_bits, False) for each in asking]
        return buses.with_clock([*self.outer_buses, *streams])

    @property
    def pins(self) -> list[buses.Pin]:
        to_engine = (
            [buses.Pin("", "engine_buffer", "out", 64), buses.Pin("", "engine_failed")] if self.buffer_pages else []
        )
        return [pin for bus in self.all_buses for pin in bus.pins] + to_engine

    @property
    def buffer_pages(self) -> int:
        """That a design with an engine needs in the external memory, with those for the engine's tensors."""
        plan = self.schedule.engine
        return self.fetched_pages + plan.engine.buffer_pages if plan and plan.engine.bus.ports else 0

    @property
    def fetched_pages(self) -> int:
        return self.schedule.engine_offset // PAGE_BYTES

    @property
    def shares_port(self) -> bool:
        """Whether it reads through the engine's first master."""
        return bool(self.schedule.engine and self.ports)

    @property
    def top_buses(self) -> list[buses.Bus]:
        """Those that it adds to a Verilog top."""
        return [self.control] if self.shares_port else self.outer_buses

    def connections(self, bus: buses.Bus, owner: str) -> Iterator[str]:
        """Of a bus of the engine or of the loader, in a Verilog top. A master that both use is behind an arbiter."""
        is_shared = self.shares_port and bus.name == self.outer_buses[1].name
        for pin in bus.pins:
            if is_shared and pin.signal in _ARBITRATED[owner]:
                yield f"{pin.name}({pin.signal.lower()}_{owner})"
            elif is_shared and owner == "loader" and pin.direction == "out":
                yield f"{pin.name}()"
            else:
                yield pin.name

    def module(self, project: str) -> dict[str, str]:
        return {f"{project}_loader.sv": render("verilog/loader.sv.j2", project=project, loader=self, levels=levels)}


def loader_ip_files(design: Design, image: WeightImage) -> Files:
    """For a design whose own top is made by Vitis HLS, which gives a free-running one no AXI4 master."""
    loader = Loader(design.schedule, image, alone=True)
    module = loader.module(design.name)
    sources = {name: text.encode() for name, text in (library_for(module) | module).items()}
    description = f"Gives the neural network {design.name} its weights."
    files = ip_files(
        f"{design.name}_loader", ip_version(design), image.identity % 2**31, description, loader.all_buses, sources
    )
    return {f"{LOADER_FOLDER}/{name}": data for name, data in files.items()}
