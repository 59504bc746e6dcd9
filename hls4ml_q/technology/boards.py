"""What a board gives the logic of its FPGA."""

from __future__ import annotations

from dataclasses import dataclass

from hls4ml_q.technology.resources import Resources
from hls4ml_q.technology.serial_boards import SerialBoard


@dataclass(frozen=True)
class Processor:
    """What a Zynq's processing system gives the logic: one clock, and one port to memory for the DMA."""

    name: str
    memory_port_bits: int
    pll_mhz: float  # the clock is this, divided by a whole number
    default_mhz: float
    rated_mhz: float
    rated_part: str  # what has that rating
    dma_room: Resources  # for the DMA and the two interconnects. It is an allowance, not a measurement


PROCESSORS = {
    "zynq7000": Processor("zynq7000", 64, 1000, 100, 120, "the control port of its DMA", Resources(4000, 6000, 6)),
    "zynqmp": Processor("zynqmp", 128, 1500, 200, 1000 / 3, "its processor's memory port", Resources(6000, 9000, 10)),
}


@dataclass(frozen=True)
class Board:
    name: str
    part: str
    processor: Processor | None
    board_part: str | None
    ddr_bandwidth: float | None = None  # usable bytes a second, of reads and writes together
    serial: SerialBoard | None = None  # set if the open tools build for it

    @property
    def memory_port_bits(self) -> int | None:
        return self.processor.memory_port_bits if self.processor else None
