"""Fourier transforms."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hls4ml_q.reference.call import Array, Call, op


def _as_complex(x: Array) -> Array:
    return x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]


def _as_pairs(z: Array) -> Array:
    return np.stack([z.real, z.imag], axis=-1)


@op("DFT")
def fourier_transform(call: Call, x: Array, length: Array | None = None, axis: Array | None = None) -> Array:
    along = (call.integers("axis", axis) or [-2 if call.opset >= 20 else 1])[0] % x.ndim
    z, points = _as_complex(x), None if length is None else int(length.item())
    if call.get("inverse"):
        return (
            np.fft.irfft(z, points, along)[..., None]
            if call.get("onesided")
            else _as_pairs(np.fft.ifft(z, points, along))
        )
    spectrum = np.fft.fft(z, points, along)
    return _as_pairs(spectrum.take(range(spectrum.shape[along] // 2 + 1), along) if call.get("onesided") else spectrum)


@op("STFT")
def short_time_transform(
    call: Call, x: Array, hop: Array, window: Array | None = None, length: Array | None = None
) -> Array:
    if window is None:
        window = np.ones(x.shape[1] if length is None else length.item(), x.dtype)
    frames = sliding_window_view(_as_complex(x) if x.ndim == 3 else x, len(window), axis=1)[:, :: hop.item()]
    spectra = np.fft.fft(frames * window)
    return _as_pairs(spectra[..., : len(window) // 2 + 1] if call.get("onesided", 1) else spectra)
