"""The engine's way to what lies outside the chip."""

from __future__ import annotations

from dataclasses import dataclass

from hls4ml_q.technology.devices import Device

BURST_BEATS = 16  # the most that AXI3, and so a Zynq-7000, takes
DDR_LATENCY = 200  # ns, from an address to its data
_PORT_COUNTS = (1, 2, 4)  # a Zynq has four
_PORT_BITS = 128
_STREAM_BITS = 32
_FLASH_BITS = 16


@dataclass(frozen=True)
class Bus:
    """AXI4 masters that work side by side as one wide port, or else a stream that repeats the program for ever."""

    ports: int  # 0 for a stream
    beat_bits: int  # of all ports together
    memory_cycles: float = 0.5  # that the memory behind it takes for a beat, of reads and writes together
    latency: int = 0
    is_writable: bool = False  # tensors can lie behind it
    room: int | None = None  # bytes

    @property
    def cycles_per_beat(self) -> float:
        """In one direction."""
        return max(self.memory_cycles, 1)

    @property
    def port_widths(self) -> list[int]:
        return [self.port_bits for _ in range(self.ports)]

    @property
    def port_bits(self) -> int:
        return self.beat_bits // self.ports

    @property
    def queue_beats(self) -> int:
        """That a reader asks for ahead, so that the latency is hidden. A flash is slow, and needs no queue."""
        return 1 << (self.latency + 2 * BURST_BEATS - 1).bit_length() if self.is_writable else 2

    def beats(self, bits: int) -> int:
        return max(-(-bits // self.beat_bits), 1)


def buses(device: Device, clock_period: float) -> list[Bus]:
    """Those that the device can have, the narrowest first."""
    board = device.board
    if board and board.serial:
        if not (flash := board.serial.flash):
            return []
        cycles = _FLASH_BITS / 8 / flash.bytes_per_cycle(clock_period)
        return [Bus(1, _FLASH_BITS, cycles, flash.seek_cycles(clock_period), room=flash.room)]
    bandwidth = board and board.ddr_bandwidth
    if not (bandwidth or device.family.is_amd):
        return [Bus(0, _STREAM_BITS)]
    bits, latency = (board and board.memory_port_bits) or _PORT_BITS, round(DDR_LATENCY / clock_period)
    found: list[Bus] = []
    for ports in _PORT_COUNTS:
        cycles = ports * bits / 8 / (bandwidth * clock_period * 1e-9) if bandwidth else 0.5
        if not found or found[-1].cycles_per_beat == 1:
            found.append(Bus(ports, ports * bits, cycles, latency, is_writable=True))
    return found
