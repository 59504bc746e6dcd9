"""A cocotb test of a top with loaded weights, against the bus models of cocotbext-axi.

LOADER_CASE names an .npz with the two images, the frames, and what each image gives for them.
"""

import os
import random

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext import axi

from hls4ml_q.host.image import WeightImage

STATUS, COMMAND, IDENTITY, BUFFER, DATA = 0x00, 0x04, 0x08, 0x10, 0x18
PLACES = (0x1_2345_6000, 0x7000)


def pauses(seed):
    """Runs of stalls, short and long."""
    draw = random.Random(seed)
    while True:
        yield from [draw.random() < 0.4] * draw.choice([1, 1, 1, 2, 5, 40])


async def watch_bursts(dut, bursts):
    while True:
        await RisingEdge(dut.ap_clk)
        if dut.m_axi_weights0_ARVALID.value and dut.m_axi_weights0_ARREADY.value:
            size = int(dut.m_axi_weights0_ARLEN.value) + 1 << int(dut.m_axi_weights0_ARSIZE.value)
            bursts.append((int(dut.m_axi_weights0_ARADDR.value), size))


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def loads_and_reloads(dut):
    case = np.load(os.environ["LOADER_CASE"])
    images = [WeightImage.from_bytes(case[name].tobytes()) for name in ("image0", "image1")]
    Clock(dut.ap_clk, 10, "ns").start()
    clocked = {"clock": dut.ap_clk, "reset": dut.ap_rst_n, "reset_active_level": False}
    control = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi_control"), **clocked)
    memory = axi.AxiRamRead(axi.AxiReadBus.from_prefix(dut, "m_axi_weights0"), size=2**34, **clocked)
    source = axi.AxiStreamSource(axi.AxiStreamBus.from_prefix(dut, "s_axis"), **clocked)
    sink = axi.AxiStreamSink(axi.AxiStreamBus.from_prefix(dut, "m_axis"), **clocked)
    writes, reads = control.write_if, control.read_if
    channels = [writes.aw_channel, writes.w_channel, writes.b_channel, reads.ar_channel, reads.r_channel]
    for seed, channel in enumerate([*channels, memory.ar_channel, memory.r_channel, source, sink]):
        channel.set_pause_generator(pauses(seed))
    dut.ap_rst_n.value = 0
    await ClockCycles(dut.ap_clk, 3)
    dut.ap_rst_n.value = 1
    bursts = []
    cocotb.start_soon(watch_bursts(dut, bursts))

    async def write(address, value):
        return (await control.write(address, value.to_bytes(4, "little"))).resp == axi.AxiResp.OKAY

    async def load(image, place):
        assert await write(COMMAND, 1)
        while await control.read_dword(STATUS) != 2:
            pass
        assert not await write(COMMAND, 2), "it started without its records"
        memory.write(place, image.external)
        assert await write(BUFFER, place % 2**32) and await write(BUFFER + 4, place >> 32)
        for word in np.frombuffer(image.records, "<u4").tolist():
            assert await write(DATA, word)
        assert not await write(DATA, 0) and await write(COMMAND, 2)

    for frame in case["frames"]:
        source.send_nowait(frame.tobytes())
    await ClockCycles(dut.ap_clk, 200)
    assert await control.read_dword(STATUS) == 2 and await control.read_qword(IDENTITY) == images[0].identity
    assert sink.empty() and not bursts and not dut.s_axis_TREADY.value

    await load(images[0], PLACES[0])
    results = [bytes(await sink.recv())]
    assert await control.read_dword(STATUS) == 1 and not await write(DATA, 0)
    await load(images[1], PLACES[1])  # while frames are under way, and more wait
    early = len(results) + sink.count()
    results += [bytes(await sink.recv()) for _ in case["frames"][1:]]

    assert 0 < early < len(results)
    assert results == [frame.tobytes() for frame in (*case["results0"][:early], *case["results1"][early:])]
    assert all(address // 4096 == (address + size - 1) // 4096 for address, size in bursts)
    assert sum(size for _, size in bursts) == len(results) * case["external_bytes"]
