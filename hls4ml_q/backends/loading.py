"""Gathers a design's loaded tables and external weights into its weight image."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hls4ml_q.errors import RESTORE, ModelError, ProjectError
from hls4ml_q.host.image import ADDRESS_BITS, RECORD_BITS, WeightImage
from hls4ml_q.host.port import Interface
from hls4ml_q.schedule.fetching import Fetch

_PIECE_CODES = 1 << 18  # that are spelled out as bits at once


def word_bits(words: np.ndarray, width: int) -> np.ndarray:
    """From codes `[word, lane]` to bits `[word, bit]`, the first code's lowest first."""
    if words.dtype.kind == "i" and width <= 8 * words.itemsize:
        octets = np.ascontiguousarray(words, words.dtype.newbyteorder("<")).view(np.uint8)
        return np.unpackbits(octets, bitorder="little").reshape(*words.shape, -1)[..., :width].reshape(len(words), -1)
    codes = words.astype(np.int64 if width < 64 else object)
    bits = np.empty((*words.shape, width), np.uint8)
    for bit in range(width):
        bits[..., bit] = (codes >> bit) & 1
    return bits.reshape(len(words), -1)


def padded(bits: np.ndarray, count: int) -> np.ndarray:
    """Rows in groups of `count`, side by side."""
    return np.pad(bits, ((0, -len(bits) % count), (0, 0))).reshape(-1, count * bits.shape[1])


def read_image(path: Path) -> WeightImage:
    try:
        return WeightImage.from_bytes(path.read_bytes())
    except OSError as problem:
        raise ProjectError(f"cannot read {path}: {problem.strerror}.", RESTORE) from None
    except ValueError as problem:
        raise ProjectError(f"{path} {problem}.", RESTORE) from None


class ImageBuilder:
    """A table is cut into columns. Each has a range of addresses that is aligned to its size."""

    def __init__(self) -> None:
        self.end = 0  # of the addresses that are taken
        self.last_place = 0  # the address of the latest record
        self._records: list[np.ndarray] = []
        self._external = bytearray()

    def add_table(self, bits: np.ndarray, column_bits: int) -> int:
        """Takes `[row, bit]`, and gives the address of the first row of the first column."""
        rows, columns = len(bits), -(-bits.shape[1] // column_bits)
        span = 1 << (rows - 1).bit_length()
        first = -(-self.end // span) * span
        self.end = first + columns * span
        if self.end > 1 << ADDRESS_BITS:
            raise ModelError(f"the loaded tables need over {1 << ADDRESS_BITS:,} words. Set WeightMemory to external.")
        cut = np.pad(bits, ((0, 0), (0, -bits.shape[1] % column_bits))).reshape(rows, columns, -1).swapaxes(0, 1)
        data = np.packbits(np.pad(cut, ((0, 0), (0, 0), (0, RECORD_BITS - column_bits))), axis=2, bitorder="little")
        places = (first + np.arange(columns)[:, None] * span + np.arange(rows)).astype("<u4")
        self._records.append(np.concatenate([data, places[..., None].view(np.uint8)[..., :3]], axis=2))
        self.last_place = int(places[-1, -1])
        return first

    def add_external(self, fetch: Fetch, codes: np.ndarray) -> None:
        """`codes` has each block's words, in the order of their use."""
        self._skip_to(fetch.offset)
        blocks = codes.reshape(fetch.blocks, fetch.words, fetch.lanes)
        for piece in np.array_split(blocks, min(blocks.size // _PIECE_CODES + 1, len(blocks))):
            words = word_bits(piece.reshape(-1, fetch.lanes), fetch.type.width).reshape(len(piece), fetch.words, -1)
            words = np.pad(words, ((0, 0), (0, -fetch.words % fetch.words_per_beat), (0, 0)))
            beats = words.reshape(-1, fetch.words_per_beat * fetch.word_bits)
            beats = np.pad(beats, ((0, 0), (0, -beats.shape[1] % fetch.beat_bits)))
            self._external += np.packbits(beats, bitorder="little").tobytes()

    def add_program(self, program: bytes, offset: int) -> None:
        """An engine's, which holds its weights. It comes last, as the engine keeps its tensors behind it."""
        self._skip_to(offset)
        self._external += program

    def _skip_to(self, offset: int) -> None:
        self._external += bytes(offset - len(self._external))

    def image(self, sources: Mapping[str, str | bytes], interface: Interface) -> WeightImage:
        """The design is identified by the `sources` that say what the tables mean."""
        digest = hashlib.sha256()
        for _, text in sorted(sources.items()):
            digest.update(hashlib.sha256(text.encode() if isinstance(text, str) else text).digest())
        records = b"".join(part.tobytes() for part in self._records)
        return WeightImage(
            int.from_bytes(digest.digest()[:8], "little"), records, bytes(self._external), interface.to_json()
        )
