"""Exact products of integer matrices at the speed of BLAS, which is exact while all sums stay below 2^53."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from hls4ml_q.ir.types import IntType

_FLOAT64_BITS = 53


def exact_matmul(a: np.ndarray, b: np.ndarray, of_a: IntType, of_b: IntType, sums: IntType) -> np.ndarray:
    """`a @ b`, whose partial sums lie within `sums`. Wide operands are multiplied in slices of their bits."""
    if sums.width <= _FLOAT64_BITS:
        return (a.astype(np.float64, copy=False) @ b.astype(np.float64, copy=False)).astype(np.int64)
    budget = _FLOAT64_BITS - a.shape[-1].bit_length()
    bits_of_b = min(of_b.width, max(budget // 2, budget - of_a.width))
    total = np.zeros((), sums.dtype)
    for shift_b, slice_b in _slices(b, of_b, bits_of_b):
        for shift_a, slice_a in _slices(a, of_a, budget - bits_of_b):
            total = total + ((slice_a @ slice_b).astype(np.int64).astype(sums.dtype) << shift_a + shift_b)
    return total


def _slices(x: np.ndarray, codes: IntType, bits: int) -> Iterator[tuple[int, np.ndarray]]:
    """From the low bits up, each with its shift. The last has the sign."""
    if codes.width <= bits:
        yield 0, x.astype(np.float64, copy=False)
        return
    x = x.astype(codes.dtype, copy=False)
    *lower, last = range(0, codes.width, bits)
    for shift in lower:
        yield shift, ((x >> shift) & (2**bits - 1)).astype(np.float64)
    yield last, (x >> last).astype(np.float64)
