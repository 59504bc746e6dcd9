"""The native integers that hold a range, in C++ and as bytes."""

from __future__ import annotations

import numpy as np

from hls4ml_q.ir.types import IntType

CACHE_LINE = 64
NAMES = {1: "std::int8_t", 2: "std::int16_t", 4: "std::int32_t", 8: "std::int64_t", 16: "nnet::cpu::int128"}


def value_bytes(values: IntType, least: int = 2) -> int:
    """Of the narrowest signed integer. Arithmetic on bytes would not be quicker."""
    bits = values.width + (not values.signed)
    return next(count for count in NAMES if count >= least and 8 * count >= bits)


def native_type(values: IntType) -> str:
    return NAMES[value_bytes(values)]


def in_whole_lines(count: int) -> int:
    return -(-count // CACHE_LINE) * CACHE_LINE


def as_bytes(values: np.ndarray, count: int) -> bytes:
    """Little-endian integers of `count` bytes, padded to whole cache lines."""
    if count <= 8:
        data = values.astype(f"<i{count}").tobytes()
    else:
        data = b"".join(int(value).to_bytes(count, "little", signed=True) for value in values.flat)
    return data.ljust(in_whole_lines(len(data)), b"\0")
