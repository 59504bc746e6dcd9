"""The weight image, and the registers through which a design takes it. docs/weights.md describes both."""

from __future__ import annotations

import struct
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

IMAGE_FILE = "weights.bin"
IMAGE_FORMAT_VERSION = 1
RECORD_BITS, ADDRESS_BITS = 72, 24  # of a record's data, and of the place that it goes to
PAGE_BYTES = 4096  # to which the buffer of external weights is aligned

STATUS, COMMAND, IDENTITY, BUFFER, DATA, BUFFER_PAGES = 0x00, 0x04, 0x08, 0x10, 0x18, 0x1C
LOADED, ACCEPTING, READ_ERROR = 1, 2, 4  # bits of STATUS
STOP, START = 1, 2  # values of COMMAND

_MAGIC = b"HLS4MLQW"
_START = struct.Struct("<8sII")  # magic, version, and the CRC-32 of all that follows
_SIZES = struct.Struct("<QIIQ")  # identity, records, bytes of ports, bytes of external weights


@dataclass(frozen=True, eq=False)
class WeightImage:
    identity: int  # of the hardware that it is for
    records: bytes  # 12 for each word of a memory on the chip
    external: bytes  # what the buffer in DDR holds
    ports: str  # ports.json, as scales move with the weights

    @property
    def record_count(self) -> int:
        return len(self.records) * 8 // (RECORD_BITS + ADDRESS_BITS)

    def to_bytes(self) -> bytes:
        ports = self.ports.encode()
        sizes = _SIZES.pack(self.identity, self.record_count, len(ports), len(self.external))
        rest = b"".join([sizes, self.records, self.external, ports])
        return _START.pack(_MAGIC, IMAGE_FORMAT_VERSION, zlib.crc32(rest)) + rest

    @classmethod
    def from_bytes(cls, data: bytes) -> WeightImage:
        """A ValueError's text follows the file's name."""
        if not data.startswith(_MAGIC) or len(data) < _START.size + _SIZES.size:
            raise ValueError(f"is not a weight image. Give the {IMAGE_FILE} of a project")
        _, version, checksum = _START.unpack_from(data)
        if version > IMAGE_FORMAT_VERSION:
            raise ValueError(f"is a weight image of version {version}, which needs a newer hls4ml_q")
        identity, count, ports, external = _SIZES.unpack_from(data, _START.size)
        first = _START.size + _SIZES.size
        middle = first + count * (RECORD_BITS + ADDRESS_BITS) // 8
        if len(data) != middle + external + ports or zlib.crc32(data[_START.size :]) != checksum:
            raise ValueError("is truncated or damaged: its checksum is wrong. Copy it again")
        return cls(identity, data[first:middle], data[middle : middle + external], data[middle + external :].decode())

    def check_design(self, identity: int) -> None:
        if identity != self.identity:
            raise ValueError(
                f"is for the design {self.identity:016x}, and this is {identity:016x}. Make it in the project that "
                "this hardware was built from"
            )

    def load(self, read: Callable[[int], int], write: Callable[[int, int], None], buffer: int, timeout: float) -> None:
        """Through the registers, with `external` already at the physical address `buffer`."""
        write(COMMAND, STOP)
        _wait_for(read, ACCEPTING, timeout, "still holds frames whose results have not been read")
        write(BUFFER, buffer % 2**32)
        write(BUFFER + 4, buffer >> 32)
        for word in np.frombuffer(self.records, "<u4").tolist():
            write(DATA, word)
        write(COMMAND, START)
        _wait_for(read, LOADED, timeout, "did not accept its weights")


def read_identity(read: Callable[[int], int]) -> int:
    return read(IDENTITY) | read(IDENTITY + 4) << 32


def _wait_for(read: Callable[[int], int], bit: int, timeout: float, fault: str) -> None:
    deadline = time.monotonic() + timeout
    while not read(STATUS) & bit:
        if time.monotonic() > deadline:
            raise TimeoutError(f"the IP {fault}.")
