"""What a board gives the IP: a clock from a PLL, and frames through a DMA's port to the DDR, or through a UART."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hls4ml_q.config.project import DEFAULT_CLOCK_PERIOD
from hls4ml_q.host.port import Interface
from hls4ml_q.host.serial_link import frames_per_second
from hls4ml_q.technology.boards import Board, Processor
from hls4ml_q.technology.serial_boards import ROUNDED_PERIOD, SerialBoard

log = logging.getLogger(__name__)

_DMA_WRITE_SHARE = 0.75  # of a port's rate, as AMD measured its DMA on short transfers (PG021); reads get all of it


def _divided(processor: Processor, period: float) -> float:
    """The shortest period from `period` up that the PLL can make."""
    step = 1000 / processor.pll_mhz
    return max(math.ceil(period / step / ROUNDED_PERIOD), 1) * 1000 / processor.pll_mhz


def default_clock_period(board: Board | None) -> float:
    """`board` is None unless the design has the AXI top. The period is rounded as a user would write it."""
    if board and board.serial:
        return round(board.serial.clock(1000 / board.serial.default_mhz).period, 3)
    if not (board and board.processor):
        return DEFAULT_CLOCK_PERIOD
    period = round(_divided(board.processor, 1000 / board.processor.default_mhz), 3)
    return int(period) if period.is_integer() else period


def next_clock_period(board: Board | None, least: float) -> float:
    """The shortest from `least` up that the board can make, or without a PLL that has two decimals."""
    if board and board.serial:
        return board.serial.clock(least * ROUNDED_PERIOD).period
    if board and board.processor:
        return _divided(board.processor, least * ROUNDED_PERIOD)
    return math.ceil(round(100 * least, 6)) / 100


def built_clock_period(board: Board | None, asked: float) -> float:
    """The period that the board will run at, which is never shorter than the one asked for."""
    if board and board.serial:
        return _period_of_pll(board.name, board.serial, asked)
    if not (board and (processor := board.processor)):
        return asked
    period = _divided(processor, asked)
    if period > asked * ROUNDED_PERIOD:
        shorter = period - 1000 / processor.pll_mhz
        log.warning(
            "The clock of %s is its PLL's %g MHz divided by a whole number, so ClockPeriod %g cannot be made. The "
            "design is planned, and its rates are given, for %.4g ns (%.4g MHz).%s",
            *(board.name, processor.pll_mhz, asked, period, 1000 / period),
            f" The next faster clock has {shorter:.4g} ns." if shorter > 1e-9 else "",
        )
    if 1000 / period > processor.rated_mhz * ROUNDED_PERIOD:
        log.warning(
            "A clock of %.4g MHz may miss timing on %s: %s is rated for %.0f MHz. Set ClockPeriod to %.4g or more.",
            *(1000 / period, board.name, processor.rated_part, processor.rated_mhz),
            _divided(processor, 1000 / processor.rated_mhz),
        )
    return asked if math.isclose(period, asked) else period


def _period_of_pll(name: str, board: SerialBoard, asked: float) -> float:
    clock = board.clock(asked)
    if not math.isclose(clock.period, asked, rel_tol=ROUNDED_PERIOD - 1):
        log.warning(
            "The PLL of %s cannot make ClockPeriod %g. The design is planned, and its rates are given, for %.4g ns "
            "(%.4g MHz).",
            *(name, asked, clock.period, clock.mhz),
        )
    return clock.period


def link_fps(board: Board | None, interface: Interface, clock_period: float) -> float | None:
    """The frames a second that a serial board's UART carries."""
    if not (board and board.serial and interface.beat_bits):
        return None
    sizes = (interface.frame_bytes(ports) for ports in (interface.inputs, interface.outputs))
    return frames_per_second(board.serial.baud(clock_period), *sizes)


@dataclass(frozen=True)
class Feed:
    """The frames a second that can pass between a board's memory and the IP."""

    board: Board
    interface: Interface
    clock_period: float
    weight_bytes: int = 0  # that each frame reads from the DDR

    @classmethod
    def of(cls, board: Board | None, interface: Interface, clock_period: float, weight_bytes: int = 0) -> Feed | None:
        """None unless the design gets our DMA."""
        return (
            cls(board, interface, clock_period, weight_bytes)
            if board and board.processor and interface.beat_bits
            else None
        )

    @property
    def _bytes(self) -> tuple[int, int]:
        return self.interface.frame_bytes(self.interface.inputs), self.interface.frame_bytes(self.interface.outputs)

    @property
    def _port_rate(self) -> float:
        """Bytes a second, each way."""
        assert self.board.memory_port_bits
        return self.board.memory_port_bits / 8 * 1e9 / self.clock_period

    @property
    def limits(self) -> dict[str, float]:
        """Those that no design passes."""
        ddr = (
            {"DDR": self.board.ddr_bandwidth / sum(self._bytes, self.weight_bytes)} if self.board.ddr_bandwidth else {}
        )
        return {"MemoryPort": self._port_rate / max(self._bytes), **ddr}

    @property
    def most(self) -> float:
        return min(self.limits.values())

    @property
    def safe(self) -> float:
        """With a DMA that writes no faster than AMD measured it."""
        return min(self.most, _DMA_WRITE_SHARE * self._port_rate / self._bytes[1])

    def keeps_up_with(self, interval: int) -> bool:
        return 1e9 / self.clock_period / interval <= self.safe * (1 + 1e-9)

    @property
    def bottleneck(self) -> str:
        """What sets `most`, as a clause."""
        sent, received = self._bytes
        if self.limits["MemoryPort"] > self.most:
            assert self.board.ddr_bandwidth
            moved = sent + received + self.weight_bytes
            return f"its DDR moves {self.board.ddr_bandwidth / 1e9:g} GB/s, and a frame takes {moved:,} bytes"
        return (
            f"its memory port moves {self.board.memory_port_bits} bits a cycle each way, and a frame has "
            f"{max(self._bytes):,} bytes {'in' if sent >= received else 'out'}"
        )

    def warn_of_rate(self, asked: float, built: float) -> bool:
        """`built` is the IP's own rate. Returns whether it is the board that keeps it from the rate `asked`."""
        held_back = asked > self.most * (1 + 1e-9) and built >= self.most * (1 - 1e-9)
        if held_back:
            log.warning(
                "%s feeds at most %s frames a second, not the %s asked for: %s. Narrower inputs and outputs need "
                "less. To feed the IP from your own logic, give a Part in place of the Board.",
                *(self.board.name, f"{self.most:,.0f}", f"{asked:,.0f}", self.bottleneck),
            )
        elif min(asked, built) > self.safe * (1 + 1e-9):
            log.warning(
                "At %s frames a second, the outputs take %.0f%% of the memory port of %s. AMD measured its DMA to "
                "write at %.0f%%, which would be %s frames a second. A shorter ClockPeriod leaves more room.",
                f"{min(asked, built):,.0f}",
                100 * min(asked, built) * self._bytes[1] / self._port_rate,
                *(self.board.name, 100 * _DMA_WRITE_SHARE, f"{self.safe:,.0f}"),
            )
        return held_back

    def warn_of_beat_width(self) -> None:
        beat_bits, port_bits = self.interface.beat_bits, self.board.memory_port_bits
        assert beat_bits and port_bits
        if beat_bits > max(port_bits, *(port.slot_bits for port in (*self.interface.inputs, *self.interface.outputs))):
            log.warning(
                "AxiWidth %d gains nothing on %s, whose memory port moves %d bits a cycle. Leave it out.",
                *(beat_bits, self.board.name, port_bits),
            )


def rate_at(estimate: Mapping[str, Any], clock_period: float, interval: int) -> float:
    """Frames a second of an estimated design, at a clock or an interval that a tool has since given."""
    limits = dict(estimate.get("BoardLimits") or {})
    for port in limits.keys() - {"DDR"}:
        limits[port] *= estimate["ClockPeriod"] / clock_period
    return float(min([1e9 / (clock_period * interval), *limits.values()]))
