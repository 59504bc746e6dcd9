"""A cocotb test of an engine's AXI4 masters, against the bus models of cocotbext-axi.

CASE names an .npz with the image, a frame and its result.
"""

import os

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext import axi
from loader_bench import BUFFER, COMMAND, STATUS, pauses

from hls4ml_q.host.image import BUFFER_PAGES, PAGE_BYTES, READ_ERROR, START, WeightImage

PLACE = 0x1_FFFF_E000  # the buffer crosses a multiple of 4 GB


class Ddr:
    """One buffer behind all ports. It answers the reads or the writes with errors once `left` of them are done."""

    def __init__(self, program, size):
        self.bytes, self.program_size, self.left = bytearray(program.ljust(size, b"\x5a")), len(program), {}

    def _offset(self, way, address, length):
        self.left[way] = self.left.get(way, np.inf) - 1
        if self.left[way] < 0 or not 0 <= address - PLACE <= len(self.bytes) - length:
            raise ValueError(f"the {way} fails")
        return address - PLACE

    async def read(self, address, length):
        return self.bytes[self._offset("read", address, length) :][:length]

    async def write(self, address, data):
        offset = self._offset("write", address, len(data))
        self.bytes[offset : offset + len(data)] = data


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def runs_through_stalls_errors_and_resets(dut):
    case = np.load(os.environ["CASE"])
    image, frame, result = (
        WeightImage.from_bytes(case["image"].tobytes()),
        case["frame"].tobytes(),
        case["result"].tobytes(),
    )
    Clock(dut.ap_clk, 10, "ns").start()
    clocked = {"clock": dut.ap_clk, "reset": dut.ap_rst_n, "reset_active_level": False}
    control = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi_control"), **clocked)
    source = axi.AxiStreamSource(axi.AxiStreamBus.from_prefix(dut, "s_axis"), **clocked)
    sink = axi.AxiStreamSink(axi.AxiStreamBus.from_prefix(dut, "m_axis"), **clocked)
    ddr, channels = Ddr(image.external, int(case["pages"]) * PAGE_BYTES), [source, sink]
    for port in range(int(case["ports"])):
        slave = axi.AxiSlave(axi.AxiBus.from_prefix(dut, f"m_axi_weights{port}"), target=ddr, **clocked)
        reads, writes = slave.read_if, slave.write_if
        channels += [reads.ar_channel, reads.r_channel, writes.aw_channel, writes.w_channel, writes.b_channel]
    for seed, channel in enumerate(channels):
        channel.set_pause_generator(pauses(seed))

    async def restart_and_send():
        dut.ap_rst_n.value = 0
        await ClockCycles(dut.ap_clk, 2)
        dut.ap_rst_n.value = 1
        assert await control.read_dword(BUFFER_PAGES) == case["pages"]
        await control.write_qword(BUFFER, PLACE)
        await control.write_dword(COMMAND, START)
        source.send_nowait(frame)

    for way, successes in (("read", 40), ("write", 3)):
        ddr.left = {way: successes}
        await restart_and_send()
        while not await control.read_dword(STATUS) & READ_ERROR:
            await ClockCycles(dut.ap_clk, 50)
        ddr.left = {}
        await ClockCycles(dut.ap_clk, int(case["cycles"]))
        assert sink.empty() and not dut.m_axis_TVALID.value and await control.read_dword(STATUS) & READ_ERROR

    await restart_and_send()
    await ClockCycles(dut.ap_clk, int(case["cycles"]))  # under these stalls, that is in the middle of the frame
    assert sink.empty()
    await restart_and_send()
    assert bytes(await sink.recv()) == result
    assert not await control.read_dword(STATUS) & READ_ERROR and ddr.bytes[: ddr.program_size] == image.external
