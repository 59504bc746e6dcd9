"""Frames as the test bench moves them: the beats of an AXI top, or all ports of a plain one as a single beat."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hls4ml_q.backends.loading import word_bits
from hls4ml_q.host.port import Interface, Port

PLAIN_BENCH = "tb_data/plain_bench.sv"


def plain_beat_bits(interface: Interface) -> int:
    """Verilator keeps such a port, and its TKEEP, in whole words of 32 bits."""
    bits = max(sum(port.bits for port in ports) for ports in (interface.inputs, interface.outputs))
    return -(-bits // 256) * 256


def beat_bytes(interface: Interface) -> int:
    return (interface.beat_bits or plain_beat_bits(interface)) // 8


def frame_beats(interface: Interface, ports: Sequence[Port]) -> int:
    return interface.frame_bytes(ports) // beat_bytes(interface) if interface.beat_bits else 1


def pack(interface: Interface, ports: Sequence[Port], codes: Sequence[np.ndarray]) -> np.ndarray:
    """Bytes `(N, frame)`."""
    if interface.beat_bits:
        return interface.pack(ports, codes)
    bits = np.hstack([word_bits(each, port.width) for port, each in zip(ports, codes)])
    return np.packbits(
        np.pad(bits, ((0, 0), (0, plain_beat_bits(interface) - bits.shape[1]))), axis=1, bitorder="little"
    )


def unpack(interface: Interface, ports: Sequence[Port], frames: np.ndarray) -> list[np.ndarray]:
    if interface.beat_bits:
        return interface.unpack(ports, frames)
    parts = np.split(np.unpackbits(frames, axis=1, bitorder="little"), np.cumsum([port.bits for port in ports]), axis=1)
    codes = []
    for port, bits in zip(ports, parts):
        weights = np.array([1 << place for place in range(port.width)], np.int64 if port.width < 63 else object)
        weights[-1] *= -1 if port.signed else 1
        codes.append(bits.reshape(len(frames), port.size, port.width).astype(weights.dtype) @ weights)
    return codes
