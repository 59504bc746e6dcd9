"""The ops of Fourier transforms."""

from __future__ import annotations

from dataclasses import dataclass

from hls4ml_q.ir.ops import Dense


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Butterflies(Dense):
    """A stage of an FFT. Its results drop the fraction bits that the twiddle factors add, and keep all upper bits."""
