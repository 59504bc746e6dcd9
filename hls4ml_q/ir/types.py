"""Integer ranges, and the fixed-point types that users write."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hls4ml_q.errors import ConfigError, suggest

PIECE_VALUES = 1 << 18  # a larger array of codes is stored narrow, and computed in pieces
MAX_WIDTH = 126  # of any value: a native 128-bit integer holds it, and two 63-bit literals spell it
MAX_PRECISION_WIDTH = 63


@dataclass(frozen=True)
class IntType:
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    @classmethod
    def of(cls, values: np.ndarray) -> IntType:
        return cls(int(np.min(values)), int(np.max(values)))

    @classmethod
    def of_width(cls, width: int, signed: bool) -> IntType:
        return cls(-(1 << width - 1), (1 << width - 1) - 1) if signed else cls(0, (1 << width) - 1)

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def width(self) -> int:
        if self.signed:
            return max((-self.low - 1).bit_length(), max(self.high, 0).bit_length()) + 1
        return max(self.high.bit_length(), 1)

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def dtype(self) -> type[Any]:
        """A NumPy type in which arithmetic within this range is exact."""
        return np.int64 if self.width < 63 else object

    @property
    def narrowest(self) -> Any:
        """The smallest signed NumPy type that holds the range."""
        return np.min_scalar_type(-self.magnitude - 1) if self.width < 32 else self.dtype

    def __or__(self, other: IntType) -> IntType:
        return IntType(min(self.low, other.low), max(self.high, other.high))

    def __add__(self, other: IntType) -> IntType:
        return IntType(self.low + other.low, self.high + other.high)

    def __mul__(self, other: IntType | int) -> IntType:
        factors = (other.low, other.high) if isinstance(other, IntType) else (other,)
        corners = [end * factor for end in (self.low, self.high) for factor in factors]
        return IntType(min(corners), max(corners))

    def __str__(self) -> str:
        return f"{'' if self.signed else 'u'}int{self.width}"


ZERO = IntType(0, 0)

ROUNDING_MODES = {
    "TRN": "floor",
    "TRN_ZERO": "to_zero",
    "RND": "half_ceil",
    "RND_ZERO": "half_to_zero",
    "RND_INF": "half_from_zero",
    "RND_MIN_INF": "half_floor",
    "RND_CONV": "half_even",
}
OVERFLOW_MODES = {"WRAP": "wrap", "SAT": "clip", "SAT_ZERO": "zero", "SAT_SYM": "clip"}

_SHORT = re.compile(r"(u?)int(\d+)(?:_t)?")
_TEMPLATE = re.compile(r"(ap_|ac_)?(u?)(fixed|int)<(.*)>")
_EXAMPLES = "Write 'fixed<16,6>', 'ufixed<8,0,RND,SAT>', 'int<8>', 'uint8' or 'auto'."


@dataclass(frozen=True)
class Precision:
    """A fixed-point type: `width` bits, `integer` of them (the sign included) left of the point."""

    width: int
    integer: int
    signed: bool = True
    rounding: str = "TRN"
    overflow: str = "WRAP"

    @classmethod
    def parse(cls, text: object, where: str = "precision") -> Precision:
        try:
            precision = cls._parse(re.sub(r"\s", "", str(text)).lower())
        except ValueError as problem:
            raise ConfigError(f"{where}: {text!r} is not a precision: {problem}") from None
        return precision

    @classmethod
    def _parse(cls, text: str) -> Precision:
        if short := _SHORT.fullmatch(text):
            text = f"{short[1]}int<{short[2]}>"
        if not (match := _TEMPLATE.fullmatch(text)):
            floating = re.search("float|double|half", text)
            raise ValueError(f"{'the hardware has no floating point' if floating else 'unknown form'}. {_EXAMPLES}")
        family, unsigned, kind, arguments = match[1], match[2], match[3], match[4].split(",")
        sizes, options = _split_sizes(arguments, is_fixed=kind == "fixed")
        signed = not unsigned
        if family == "ac_" and options:
            if (flag := options.pop(0)) not in ("true", "false", "0", "1"):
                raise ValueError("its sign must be true or false.")
            signed = flag in ("true", "1")
        modes = _modes(options, is_fixed=kind == "fixed")
        width, integer = sizes[0], sizes[-1]
        if not 1 <= width <= MAX_PRECISION_WIDTH or abs(integer) > 128:
            raise ValueError(f"the width must be 1 to {MAX_PRECISION_WIDTH}, and the integer bits within ±128.")
        return cls(width, integer, signed, *modes)

    @classmethod
    def holding(cls, magnitude: float | Fraction, width: int, signed: bool = True) -> Precision:
        """The finest rounding and saturating type of `width` bits that holds `magnitude`."""
        return cls(width, math.frexp(magnitude)[1] + signed, signed, "RND_CONV", "SAT")

    @property
    def step(self) -> Fraction:
        return Fraction(2) ** (self.integer - self.width)

    @property
    def codes(self) -> IntType:
        codes = IntType.of_width(self.width, self.signed)
        return IntType(-codes.high, codes.high) if self.signed and self.overflow == "SAT_SYM" else codes

    @property
    def with_modes(self) -> str:
        return f"{'' if self.signed else 'u'}fixed<{self.width},{self.integer},{self.rounding},{self.overflow}>"

    def __str__(self) -> str:
        return self.with_modes.replace(",TRN,WRAP", "")


def _split_sizes(arguments: list[str], is_fixed: bool) -> tuple[list[int], list[str]]:
    """A type's width, with its integer bits if it has them, and its other arguments."""
    count, needs = (2, "a width and integer bits") if is_fixed else (1, "a width")
    sizes = arguments[:count]
    if len(sizes) < count or not all(re.fullmatch(r"-?\d{1,4}", size) for size in sizes):
        raise ValueError(f"it needs {needs}. {_EXAMPLES}")
    return list(map(int, sizes)), arguments[count:]


def _modes(options: list[str], is_fixed: bool) -> list[str]:
    """The rounding and the overflow mode, as far as they are given."""
    if (options and not is_fixed) or options[2:] not in ([], ["0"]):
        raise ValueError(f"it has too many arguments (saturation bits must be 0). {_EXAMPLES}")
    modes = [re.sub("^A[PC]_", "", option.upper()) for option in options[:2]]
    for mode, what, known in zip(modes, ("rounding", "overflow"), (ROUNDING_MODES, OVERFLOW_MODES)):
        if mode not in known:
            raise ValueError(f"{mode} is no {what} mode. {suggest(mode, known)}")
    return modes
