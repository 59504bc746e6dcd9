"""The host's end of the UART bridge. docs/boards.md has the protocol."""

from __future__ import annotations

import struct
import time
import zlib
from dataclasses import dataclass
from typing import Any

LINK_FORMAT_VERSION = 1
REQUEST_BYTES = 504  # at most, of a request's data: with its CRC, they fit the bridge's buffer
REPLY_BYTES = 511  # at most, of a reply's data
STATUS, EXCHANGE, RESET, RESET_AND_LOAD = range(4)

_FLAG, _ESCAPE = b"\x7e", b"\x7d"
_ESCAPED_FLAG, _ESCAPED_ESCAPE = b"\x7d\x5e", b"\x7d\x5d"
_ACCEPTED, _WAS_RESET, _OVERFLOW, _LOADING, _FAILED = 1, 2, 4, 8, 16
_STATUS = struct.Struct("<HIQ")
_CRC_BYTES = 4
_FRAMING_BYTES = 15  # of a request and its reply: four flags, two headers, two CRCs and the reply's flags
_BITS_OF_A_BYTE = 10
_TAGS = 32
_LEAST_PATIENCE = 0.1  # seconds of silence after which a request is repeated
_PATIENCE_FACTOR = 3  # times what the last reply took, as a virtual board may be far slower than a real one
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Status:
    overflow: bool
    loading: bool
    failed: bool  # the boot image was damaged, or another design's
    overflow_check: int
    checksum: int  # of the boot image
    identity: int


def frames_per_second(baud: int, bytes_in: int, bytes_out: int) -> float:
    """Of long transfers, if the host answers at once. The link is half duplex, and escapes one byte in 128."""
    requests = max(bytes_in / REQUEST_BYTES, bytes_out / REPLY_BYTES)
    return baud / _BITS_OF_A_BYTE / ((bytes_in + bytes_out) * 129 / 128 + requests * _FRAMING_BYTES)


def framed(body: bytes) -> bytes:
    checked = body + zlib.crc32(body).to_bytes(_CRC_BYTES, "little")
    return _FLAG + checked.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_FLAG, _ESCAPED_FLAG) + _FLAG


def unframed(packet: bytes) -> bytes | None:
    """The body of what stood between two flags, unless it is damaged."""
    checked = packet.replace(_ESCAPED_FLAG, _FLAG).replace(_ESCAPED_ESCAPE, _ESCAPE)
    body = checked[:-_CRC_BYTES]
    return body if body and zlib.crc32(body).to_bytes(_CRC_BYTES, "little") == checked[-_CRC_BYTES:] else None


class Link:
    """`port` is an open `serial.Serial`. A request is repeated until its reply is intact, or `timeout` has passed."""

    def __init__(self, port: Any, baud: int, timeout: float) -> None:
        self._port, self._baud, self._timeout = port, baud, timeout
        self._sequence = self._tag = 0
        self._patience = _LEAST_PATIENCE
        self.retries = 0
        port.timeout, port.write_timeout = _POLL_SECONDS, timeout

    def reset(self, host_loads: bool = False) -> Status:
        """Empty the design and the bridge. The weights then come from the flash, or else first in the stream."""
        return self._status(RESET_AND_LOAD if host_loads else RESET)

    def status(self) -> Status:
        return self._status(STATUS)

    def loaded(self) -> Status:
        """The status, once the design has read its boot image."""
        deadline = time.monotonic() + self._timeout
        while (status := self.status()).loading:
            if time.monotonic() > deadline:
                raise TimeoutError("the design did not load its weights in time. If it is only slow, raise timeout.")
            time.sleep(_POLL_SECONDS)
        return status

    def transfer(self, data: bytes, wanted: int) -> bytes:
        """Send these bytes to the design, and take `wanted` bytes from it."""
        sent, received, last_progress = 0, bytearray(), time.monotonic()
        while sent < len(data) or len(received) < wanted:
            piece = data[sent : sent + REQUEST_BYTES]
            self._sequence ^= 1
            flags, results = self._request(EXCHANGE, piece)
            taken = len(piece) if flags & _ACCEPTED else 0
            sent += taken
            received += results
            if len(received) > wanted:
                raise RuntimeError(f"the board sent more than {wanted} bytes. Is ports.json of the same build?")
            waited = time.monotonic() - last_progress
            if taken or results:
                last_progress = time.monotonic()
            elif waited > self._timeout:
                raise TimeoutError(
                    f"the design took {sent} of {len(data)} bytes and gave {len(received)} of {wanted}, and then "
                    "stalled. If it is only slow, raise timeout."
                )
            else:
                time.sleep(min(waited / 8, _POLL_SECONDS))
        return bytes(received)

    def _status(self, command: int) -> Status:
        flags, fields = self._request(command)
        return Status(*(bool(flags & bit) for bit in (_OVERFLOW, _LOADING, _FAILED)), *_STATUS.unpack(fields))

    def _request(self, command: int, data: bytes = b"") -> tuple[int, bytes]:
        """The reply's flags and data. Each try has its own tag, so a late reply to an earlier one is ignored."""
        deadline = time.monotonic() + self._timeout
        for _ in range(_TAGS - 1):
            self._tag = (self._tag + 1) % _TAGS
            header = command | self._sequence << 2 | self._tag << 3
            self._port.write(packet := framed(bytes([header]) + data))
            if reply := self._reply(header, len(packet) * _BITS_OF_A_BYTE / self._baud, deadline):
                if not reply[1] & _WAS_RESET:
                    raise RuntimeError("the board has lost its power or been reprogrammed, so frames were lost.")
                return reply[1], reply[2:]
            if time.monotonic() > deadline:
                break
            self.retries += 1
        raise TimeoutError(
            f"no intact reply came from {self._port.name} at {self._baud:,} baud. Is that the board's port, and is the "
            "board programmed? If it is only slow, raise timeout."
        )

    def _reply(self, header: int, sending_seconds: float, deadline: float) -> bytes | None:
        """None once the line has fallen silent, as the bridge hears nothing while it sends."""
        sent = silent_since = time.monotonic() + sending_seconds
        unread, damaged = b"", False
        while True:
            arrived = self._port.read(max(self._port.in_waiting, 1))
            *packets, unread = (unread + arrived).split(_FLAG)
            for body in map(unframed, filter(None, packets)):
                if body and len(body) > 1 and body[0] == header:
                    self._patience = max(_LEAST_PATIENCE, _PATIENCE_FACTOR * (time.monotonic() - sent))
                    return body
                damaged = body is None
            now = time.monotonic()
            if now > deadline or (damaged and not arrived):
                return None
            if arrived:
                silent_since = now
            elif now - silent_since > self._patience:
                self._patience *= 2
                return None
