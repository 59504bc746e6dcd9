"""The pins of our IP, grouped as Vivado knows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from hls4ml_q.description import EngineMemory

CONTROL_BYTES = 64  # of the registers' addresses


@dataclass(frozen=True)
class Pin:
    signal: str  # its name in the bus's protocol
    name: str
    direction: str = "in"
    width: int = 1

    @property
    def declaration(self) -> str:
        return f"{self.direction + 'put':6} logic {f'[{self.width - 1}:0] ' * (self.width > 1)}{self.name}"


@dataclass(frozen=True)
class Bus:
    name: str
    library: str
    protocol: str
    role: str
    pins: list[Pin]
    parameters: dict[str, object] = field(default_factory=dict)


def _pins(name: str, role: str, from_master: dict[str, int], to_master: dict[str, int]) -> list[Pin]:
    along, against = ("out", "in") if role == "master" else ("in", "out")
    sides = ((from_master, along), (to_master, against))
    return [Pin(signal, f"{name}_{signal}", way, width) for widths, way in sides for signal, width in widths.items()]


def stream(name: str, role: str, bits: int, framed: bool = True) -> Bus:
    """Its data are whole bytes."""
    size = -(-bits // 8)
    framing = {"TKEEP": size, "TLAST": 1} if framed else {}
    pins = _pins(name, role, {"TDATA": 8 * size, "TVALID": 1, **framing}, {"TREADY": 1})
    optional = {f"HAS_{signal}": 1 for signal in ("TREADY", *framing)}
    return Bus(name, "interface", "axis", role, pins, {"TDATA_NUM_BYTES": size, **optional})


def control() -> Bus:
    address = (CONTROL_BYTES - 1).bit_length()
    sent = {"AWADDR": address, "AWVALID": 1, "WDATA": 32, "WSTRB": 4, "WVALID": 1, "BREADY": 1}
    sent |= {"ARADDR": address, "ARVALID": 1, "RREADY": 1}
    answers = {"AWREADY": 1, "WREADY": 1, "BRESP": 2, "BVALID": 1, "ARREADY": 1, "RDATA": 32, "RRESP": 2, "RVALID": 1}
    parameters: dict[str, object] = {"PROTOCOL": "AXI4LITE", "DATA_WIDTH": 32, "ADDR_WIDTH": address}
    return Bus(
        "s_axi_control", "interface", "aximm", "slave", _pins("s_axi_control", "slave", sent, answers), parameters
    )


def memory(port: int, bits: int, writes: bool = False) -> Bus:
    sent = {"ARADDR": 64, "ARLEN": 8, "ARSIZE": 3, "ARBURST": 2, "ARCACHE": 4, "ARPROT": 3}
    sent |= {"ARID": 1, "ARVALID": 1, "RREADY": 1}
    answers = {"ARREADY": 1, "RID": 1, "RDATA": bits, "RRESP": 2, "RLAST": 1, "RVALID": 1}
    parameters = {"PROTOCOL": "AXI4", "READ_WRITE_MODE": "READ_ONLY", "DATA_WIDTH": bits, "ADDR_WIDTH": 64}
    parameters |= {"MAX_BURST_LENGTH": 16, "NUM_READ_OUTSTANDING": 16}
    if writes:
        sent |= {f"AW{signal[2:]}": width for signal, width in sent.items() if signal.startswith("AR")}
        sent |= {"WDATA": bits, "WSTRB": bits // 8, "WLAST": 1, "WVALID": 1, "BREADY": 1}
        answers |= {"AWREADY": 1, "WREADY": 1, "BID": 1, "BRESP": 2, "BVALID": 1}
        parameters |= {"READ_WRITE_MODE": "READ_WRITE", "NUM_WRITE_OUTSTANDING": 16}
    name = f"m_axi_weights{port}"
    return Bus(name, "interface", "aximm", "master", _pins(name, "master", sent, answers), parameters)


def to_memory(ports: Sequence[int], engine: EngineMemory | None) -> list[Bus]:
    """`ports` has each master's width. An engine without masters takes its program from a stream."""
    if engine and not ports:
        return [stream("s_program", "slave", engine.beat_bits, framed=False)]
    return [memory(port, bits, bool(engine and engine.is_written)) for port, bits in enumerate(ports)]


def with_clock(buses: list[Bus]) -> list[Bus]:
    """With no FREQ_HZ, the clock takes the rate of whatever drives it."""
    clocked: dict[str, object] = {
        "ASSOCIATED_BUSIF": ":".join(bus.name for bus in buses),
        "ASSOCIATED_RESET": "ap_rst_n",
    }
    clocked = {key: value for key, value in clocked.items() if value}
    return [
        Bus("ap_clk", "signal", "clock", "slave", [Pin("CLK", "ap_clk")], clocked),
        Bus("ap_rst_n", "signal", "reset", "slave", [Pin("RST", "ap_rst_n")], {"POLARITY": "ACTIVE_LOW"}),
        *buses,
    ]
