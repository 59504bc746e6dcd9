"""A stand-in for PYNQ. Its DMA feeds the compiled AXI top: dma.so in the project folder that STAND_IN_PROJECT names."""

import ctypes
import os
import struct
import zlib
from pathlib import Path

import numpy as np

HAS_DEVICE = "XILINX_XRT" in os.environ


class Board:
    """What tests set and look at."""

    def __init__(self):
        self.dma_limit = 2**26 - 1
        self.fault = None  # "no TLAST", "early TLAST", "bus error", "write error", "stuck" or "Ctrl-C"
        self.dma, self.started_mhz, self.most_bytes_held = None, [], 0  # the clock at each download
        self.sent, self.loads, self.bytes_held = [], 0, 0
        self.memory, self.writes = {}, 0  # what has been flushed, by address; writes to the loader


board = Board()


class _Clocks:
    """A divided PLL, which gives the nearest rate that it can."""

    _divisor = 10

    @property
    def fclk0_mhz(self):
        return 1000 / self._divisor

    @fclk0_mhz.setter
    def fclk0_mhz(self, wanted):
        self._divisor = min(range(1, 64), key=lambda divisor: abs(1000 / divisor - wanted))


Clocks = _Clocks()


class _Buffer(np.ndarray):
    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.freebuffer()

    def freebuffer(self):
        board.bytes_held -= self.nbytes
        board.memory.pop(self.device_address, None)

    @property
    def device_address(self):
        return self.ctypes.data << 12 & 2**64 - 1

    def flush(self):
        board.memory[self.device_address] = self.tobytes()


def allocate(shape, dtype):
    buffer = np.full(shape, 0xA5, dtype).view(_Buffer)
    board.bytes_held += buffer.nbytes
    board.most_bytes_held = max(board.most_bytes_held, board.bytes_held)
    return buffer


class _Channel:
    def __init__(self, started):
        self._started = started
        self.idle = self.error = False  # a channel is not idle before its first transfer
        self.buffer, self.memory, self.transferred = None, None, 0

    def transfer(self, array, start=0, nbytes=0):
        if not isinstance(array, _Buffer):
            raise AttributeError("the array has no physical_address")
        self.memory = np.array(array[start : start + nbytes if nbytes else None])
        if self.memory.nbytes > board.dma_limit:
            raise ValueError("the transfer is above the DMA's limit")
        if self.buffer is not None and not self.idle:
            raise RuntimeError("DMA channel not idle")
        self.buffer, self.idle = array[start : start + len(self.memory)], False
        self._started()

    def wait(self):
        if self.error:
            raise RuntimeError("DMA channel not started")  # an error halts it, and PYNQ tests that first
        assert self.idle, "PYNQ would wait for ever"
        self.buffer[:] = self.memory  # the cache hides what the DMA wrote until now


class _Dma:
    def __init__(self, ip):
        self._ip, self.buffer_max_size = ip, board.dma_limit
        self.sendchannel, self.recvchannel = _Channel(self._send), _Channel(lambda: None)
        self.has_bursts, self._reset_polls = False, 0

    def write(self, offset, value):
        assert (offset, value) == (0x00, 4)
        self._reset_polls = 3

    def read(self, offset):
        """The control register, or a status register: halted, idle, slave error and decode error."""
        if offset == 0x00:
            if self._reset_polls and board.fault != "stuck":
                self._reset_polls -= 1
                self.has_bursts = self._reset_polls > 0
            return 4 * bool(self._reset_polls)
        channel, error = {0x04: (self.sendchannel, 0x21), 0x34: (self.recvchannel, 0x41)}[offset]
        return error * channel.error | 2 * channel.idle

    def _send(self):
        sending, receiving = self.sendchannel, self.recvchannel
        board.sent.append(sending.memory.nbytes)
        self.has_bursts = bool(board.fault)
        if board.fault == "Ctrl-C":
            raise KeyboardInterrupt
        if receiving.buffer is None or receiving.idle:
            return  # with nowhere to put its output, the IP stalls
        sending.error = board.fault == "bus error"
        receiving.error = board.fault == "write error"
        if not (sending.error or receiving.error):
            self._ip.send_bytes(sending.memory.ctypes, ctypes.c_long(sending.memory.nbytes))
            sending.idle = True
            if board.fault not in ("no TLAST", "stuck"):
                size = self._ip.receive_bytes(receiving.memory.ctypes, ctypes.c_long(receiving.memory.nbytes))
                receiving.idle, receiving.transferred = size >= 0, size // (2 if board.fault else 1)


class _Gpio:
    def __init__(self, ip):
        self._ip = ip

    def read(self, offset):
        number = self._ip.overflow_number()
        return {0x0: number, 0x8: int(number > 0)}[offset]


class _Loader:
    """The registers as the manual lists them."""

    def __init__(self, ip, folder):
        self._ip, self._folder, self._words, self._registers = ip, folder, [], {0x00: 2, 0x1C: 0}
        ip.identity.restype, ip.start.restype = ctypes.c_ulonglong, ctypes.c_bool
        self._registers[0x0C], self._registers[0x08] = divmod(ip.identity(), 2**32)

    def read(self, offset):
        return self._registers[offset]

    def write(self, offset, value):
        board.writes += 1
        if (offset, value) == (0x04, 1):
            self._registers[0x00], self._words = 2, []
        elif (offset, value) == (0x04, 2):
            buffer = board.memory[self._registers[0x14] << 32 | self._registers[0x10]]
            rest = struct.pack("<QIIQ", self._ip.identity(), len(self._words) // 3, 0, len(buffer))
            rest += np.array(self._words, "<u4").tobytes() + buffer
            (self._folder / "image.bin").write_bytes(b"HLS4MLQW" + struct.pack("<II", 1, zlib.crc32(rest)) + rest)
            self._registers[0x00] = int(self._ip.start(bytes(self._folder)))
        else:
            assert self._registers[0x00] == 2
            self._words.append(value) if offset == 0x18 else self._registers.update({offset: value})


class Overlay:
    def __init__(self, bitfile, download=True):
        if not Path(bitfile).is_file() or not Path(bitfile).with_suffix(".hwh").is_file():
            raise OSError("the bitstream, or the .hwh of the same name, is missing")
        if not HAS_DEVICE:
            raise RuntimeError("No Devices Found")
        self._bitfile = bitfile
        self.clock_dict = {0: {"enable": 1, "divisor0": 4, "divisor1": 1}, 1: {"enable": 0}}  # for a slower PLL
        if download:
            self.download()

    def download(self):
        assert not (board.dma and board.dma.has_bursts), "a burst was cut off, which can hang the system"
        if clock := self.clock_dict.get(0):
            Clocks.fclk0_mhz = 1000 / clock["divisor0"] / clock["divisor1"]
        board.started_mhz.append(Clocks.fclk0_mhz)
        project = Path(os.environ["STAND_IN_PROJECT"])
        ip = ctypes.CDLL(str(project / "dma.so"))
        ip.load.restype, ip.receive_bytes.restype = ctypes.c_bool, ctypes.c_long
        assert ip.load(bytes(project / "firmware/weights"))
        ip.reset_streams()
        board.loads += 1
        # The stand-in for Vivado lists the block design's cells there.
        cells = Path(self._bitfile).with_suffix(".hwh").read_text().split()
        self.ip_dict = dict.fromkeys(cells)
        if "loader" in cells:
            self.loader = _Loader(ip, project)
        if "dma" in cells:
            self.dma = board.dma = _Dma(ip)
        if "flag" in cells:
            self.flag = _Gpio(ip)
