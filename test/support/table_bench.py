"""A cocotb test of tables in DDR, against the bus models of cocotbext-axi.

CASE names an .npz with the image, the frames, their results, and the bytes of the buffer that the tables take.
"""

import os

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext import axi
from loader_bench import BUFFER, COMMAND, STATUS, pauses

from hls4ml_q.host.image import READ_ERROR, START, WeightImage

PLACE = 0x1_FFFF_F000  # the buffer crosses a multiple of 4 GB


class Ddr:
    """It answers one read of a table with an error, once `left` of them are done."""

    def __init__(self, content, table_bytes):
        self.content, self.table_bytes, self.left = content, table_bytes, -1

    async def read(self, address, length):
        is_table = address - PLACE < self.table_bytes
        self.left -= is_table
        if (is_table and self.left == 0) or not 0 <= address - PLACE <= len(self.content) - length:
            raise ValueError("the read fails")
        return self.content[address - PLACE :][:length]


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def stops_at_an_error_and_runs_after_a_reset(dut):
    case = np.load(os.environ["CASE"])
    ddr = Ddr(WeightImage.from_bytes(case["image"].tobytes()).external, int(case["table_bytes"]))
    results = [frame.tobytes() for frame in case["results"]]
    Clock(dut.ap_clk, 10, "ns").start()
    clocked = {"clock": dut.ap_clk, "reset": dut.ap_rst_n, "reset_active_level": False}
    control = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi_control"), **clocked)
    source = axi.AxiStreamSource(axi.AxiStreamBus.from_prefix(dut, "s_axis"), **clocked)
    sink = axi.AxiStreamSink(axi.AxiStreamBus.from_prefix(dut, "m_axis"), **clocked)
    memory = axi.AxiSlaveRead(axi.AxiReadBus.from_prefix(dut, "m_axi_weights0"), target=ddr, **clocked)
    for seed, channel in enumerate([source, sink, memory.ar_channel, memory.r_channel]):
        channel.set_pause_generator(pauses(seed))

    async def restart_and_send():
        dut.ap_rst_n.value = 0
        await ClockCycles(dut.ap_clk, 2)
        source.clear()
        dut.ap_rst_n.value = 1
        await control.write_qword(BUFFER, PLACE)
        await control.write_dword(COMMAND, START)
        for frame in case["frames"]:
            source.send_nowait(frame.tobytes())

    ddr.left = 2  # within the first frame
    await restart_and_send()
    await ClockCycles(dut.ap_clk, 1000)
    assert sink.empty() and not dut.m_axis_TVALID.value and await control.read_dword(STATUS) & READ_ERROR

    await restart_and_send()
    assert [bytes(await sink.recv()) for _ in results] == results
    assert not await control.read_dword(STATUS) & READ_ERROR
