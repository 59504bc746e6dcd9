"""Numbers as Verilog spells them, and as memory files hold them."""

from __future__ import annotations

import numpy as np

from hls4ml_q.backends.loading import word_bits

_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_LITERAL_BITS = 256  # a longer constant is joined from pieces, since tools limit a literal's length


def number(value: int, bits: int) -> str:
    """The low bits of a value."""
    value = int(value)
    return f"-{bits}'d{-value}" if -(1 << bits) < value < 0 else f"{bits}'d{value % (1 << bits)}"


def memory_text(words: np.ndarray, width: int) -> str:
    """For `$readmemh`: a line for each word of `[word, lane]`, whose first code takes the low `width` bits."""
    count, lanes = words.shape
    bits = np.pad(word_bits(words, width), ((0, 0), (0, -lanes * width % 4)))
    digits = _DIGITS[bits.reshape(count, -1, 4) @ np.array([1, 2, 4, 8], np.uint8)][:, ::-1]
    return np.hstack([digits, np.full((count, 1), ord("\n"), np.uint8)]).tobytes().decode("ascii")


def word(codes: np.ndarray, width: int) -> str:
    """A constant whose first code takes the low `width` bits."""
    if len(codes) == 1:
        return number(codes[0], width)
    count = max(_LITERAL_BITS // width, 1)
    pieces = [codes[None, start : start + count] for start in range(0, len(codes), count)]
    literals = [f"{piece.size * width}'h{memory_text(piece, width).strip()}" for piece in reversed(pieces)]
    return literals[0] if len(literals) == 1 else "{\n      " + ",\n      ".join(literals) + "\n  }"
