"""The description of a hardware port: how real values become its codes and bits, and back."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .checks import WIDEN, Check
from .stages import Stage, apply_stages, unbounded_codes

PORTS_FORMAT_VERSION = 3
_FLOAT32_BITS = 24
_ROUNDING_ERROR = 1e-3  # that a whole number may have as a float, as in `pixels / 255 * 255`


@dataclass(frozen=True, eq=False)
class Port:
    """Real values are `(N, *shape)` in the model's layout; codes are `(N, size)` in the hardware's order."""

    name: str
    tensor: str  # its name in the ONNX file
    shape: tuple[int, ...]
    order: tuple[int, ...]  # the axes of `shape`, slowest first, as the hardware carries them
    width: int
    signed: bool
    scale: Any  # real = scale * code + offset; both broadcast against `shape`
    offset: Any
    fraction_bits: int | None = None  # set where the port is an ap_fixed of the real value
    encoding: tuple[Stage, ...] = ()  # of an input: the stages from real values to codes
    quantizes: bool = False  # of an input: `encoding` ends in a quantizer that the network meets first
    lanes: int = 1  # codes in a word of the core's own port
    guessed: bool = False  # of an input: nothing tells its range, so a value beyond its type is an error
    forced: bool = False  # of an input that quantizes: with a user's type, and not the model's own quantizer
    integers: bool = False  # of an input: it is declared as integers, so a value that is none of its type is an error
    mask: tuple[float, str] | None = None  # of an output: values beyond this bound are masks of this value

    @classmethod
    def of_shape(cls, name: str, shape: tuple[int, ...], tensor: str | None = None) -> Port:
        """Stands for a tensor whose type is not chosen yet."""
        return cls(name, tensor or name, shape, tuple(range(len(shape))), 32, True, 1.0, 0.0)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bits(self) -> int:
        """Of a frame, with no padding."""
        return self.size * self.width

    @property
    def slot_bits(self) -> int:
        """The bits that a code takes on the AXI stream: the next power of two."""
        return 1 << (self.width - 1).bit_length()

    def to_hardware_order(self, values: np.ndarray) -> np.ndarray:
        return values.transpose(0, *(axis + 1 for axis in self.order)).reshape(len(values), self.size)

    def to_model_order(self, values: np.ndarray) -> np.ndarray:
        shaped = values.reshape(len(values), *(self.shape[axis] for axis in self.order))
        return shaped.transpose(0, *(np.argsort(self.order) + 1))

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.to_hardware_order(apply_stages(self.encoding, values)).astype(np.int64)

    @property
    def takes_ranks(self) -> bool:
        """Of an input that only decision trees read. It takes infinities too, and NaN for a missing value."""
        return bool(self.encoding) and self.encoding[-1]["op"] == "rank"

    @property
    def takes_masks(self) -> bool:
        """Of an input that is only added to attention scores. It takes minus infinity too."""
        return bool(self.encoding) and self.encoding[0]["op"] == "masks"

    def not_numbers(self, values: np.ndarray) -> np.ndarray:
        """Which of an input's values are infinite or NaN, and have no meaning there."""
        if self.takes_ranks:
            return np.zeros(values.shape, bool)
        return ~(values < np.inf) if self.takes_masks else ~np.isfinite(values)

    @property
    def clips_by_design(self) -> bool:
        return self.quantizes and not self.forced

    def beyond_range(self, values: np.ndarray) -> np.ndarray:
        """Which of an input's values its type cannot hold."""
        *before, last = self.encoding
        if last["op"] != "round" or self.clips_by_design:
            return np.zeros(values.shape, bool)
        codes = unbounded_codes(last, apply_stages(before, values))
        return (codes < np.asarray(last["low"])) | (codes > np.asarray(last["high"]))

    def overflow(self, values: np.ndarray, first: int = 0) -> str | None:
        """What is wrong and what would work, if a value does not fit. `first` is the number of the first sample."""
        if not len(places := np.argwhere(self.beyond_range(values))):
            return None
        sample, value = first + places[0, 0], values[tuple(places[0])]
        whose = ", which the compiler had to guess" if self.guessed else ""
        return (
            f"input {self.name!r} overflows in sample {sample}: {value:.6g} does not fit {self.type_name}{whose}. "
            f"{WIDEN}"
        )

    def misfit(self, values: np.ndarray, clipped: bool = True) -> str | None:
        """What is wrong, if an input is given a value that it does not take. Without `clipped`, all are in range."""
        if (finding := self._outside_domain(values)) or not self.integers:
            return finding
        if self.encoding[-1]["op"] == "count" and not self.quantizes:
            return self._first_of(values, np.abs(values) != 1, "-1 and 1")
        if values.dtype.kind == "f":
            fractions = np.abs(values - np.rint(values)) > _ROUNDING_ERROR
            if finding := self._first_of(values, fractions, "whole numbers"):
                return finding
        if not clipped or self.clips_by_design:
            return None
        low, high = np.min(self.encoding[-1]["low"]), np.max(self.encoding[-1]["high"])
        return self._first_of(values, self.beyond_range(values), f"numbers from {int(low)} to {int(high)}")

    def _outside_domain(self, values: np.ndarray) -> str | None:
        """Where the host does the model's first ops. The logarithm of zero only saturates the quantizer."""
        for place, stage in enumerate(self.encoding):
            if stage.get("name") == "log":
                negative = apply_stages(self.encoding[:place], values) < 0
                if finding := self._first_of(values, negative, "values that have a logarithm"):
                    return finding
        return None

    def _first_of(self, values: np.ndarray, wrong: np.ndarray, allowed: str) -> str | None:
        if not wrong.any():
            return None
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        return (
            f"input {self.name!r} takes only {allowed}, but sample {place[0]} holds {values[place]:.10g}. "
            "Check the data's scaling, or change InputType."
        )

    @property
    def type_name(self) -> str:
        if self.fraction_bits is None:
            return f"its {self.width}-bit codes"
        return f"{'' if self.signed else 'u'}fixed<{self.width},{self.width - self.fraction_bits}>"

    def result_dtype(self, inputs: Sequence[np.ndarray]) -> type:
        """Of an output: float32 for float32 inputs, unless that would round its codes."""
        single = self.width <= _FLOAT32_BITS and all(values.dtype == np.float32 for values in inputs)
        return np.float32 if single else np.float64

    def decode(self, codes: np.ndarray) -> np.ndarray:
        values = self.to_model_order(np.asarray(codes, dtype=np.float64))
        values = values * np.asarray(self.scale)
        values += np.asarray(self.offset)
        if self.mask:
            bound, level = self.mask[0], float(self.mask[1])
            return np.where(values < bound if level < 0 else values > bound, level, values)
        return values

    def beats(self, beat_bits: int) -> int:
        return -(-self.size * self.slot_bits // beat_bits)

    def pack(self, codes: np.ndarray, beat_bits: int) -> np.ndarray:
        """Bytes `(N, beats * beat_bits / 8)`: sign-extended slots, first code in the low bits, zeros to fill a beat."""
        slot = self.slot_bits
        slots = np.zeros((len(codes), self.beats(beat_bits) * beat_bits // slot), object if slot > 64 else np.int64)
        slots[:, : self.size] = codes if slot != 64 else np.asarray(codes).astype(f"{self._kind}8").view(np.int64)
        if slot > 64:
            slots = np.stack([slots & (2**64 - 1), (slots >> 64) & (2**64 - 1)], -1).astype("<u8")
        elif slot >= 8:
            slots = slots.astype(f"<i{slot // 8}")
        else:
            shifted = (slots & (2**slot - 1)).reshape(len(codes), -1, 8 // slot) << np.arange(0, 8, slot)
            slots = shifted.sum(-1).astype(np.uint8)
        return slots.view(np.uint8).reshape(len(codes), -1)

    def unpack(self, data: np.ndarray) -> np.ndarray:
        """The inverse of `pack`."""
        slot, data = self.slot_bits, np.ascontiguousarray(data)
        if slot > 64:
            low, high = data.view("<u8")[:, 0::2], data.view(f"<{self._kind}8")[:, 1::2]
            codes = (high.astype(object) << 64) + low.astype(object)
        elif slot >= 8:
            codes = data.view(f"<{self._kind}{slot // 8}")
        else:
            codes = ((data[..., None] >> np.arange(0, 8, slot)) & (2**slot - 1)).reshape(len(data), -1)
            codes = codes - self.signed * ((codes >> (slot - 1)) << slot)
        return codes[:, : self.size]

    @property
    def _kind(self) -> str:
        return "i" if self.signed else "u"


@dataclass(frozen=True, eq=False)
class Interface:
    """A design's ports. On the AXI streams a frame is the ports one after another, each padded to whole beats."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    beat_bits: int | None = None  # None without an AXI top
    checks: tuple[Check, ...] = ()  # in the order of their layers
    loads: bool = False  # it takes no input before it has its weight image
    latency: int | None = None  # of a top of plain wires: the cycles from a frame to its results, always
    interval: int | None = None  # and the cycles from one frame to the next, at least
    continuous: bool = False  # frames are consecutive pieces of one signal, which begins at a reset
    guessed: bool = False  # it is a float model whose types the compiler chose without data

    @property
    def has_flag(self) -> bool:
        """Whether the hardware has an overflow flag."""
        return any(check.number for check in self.checks)

    def frame_bytes(self, ports: Sequence[Port]) -> int:
        assert self.beat_bits
        return sum(port.beats(self.beat_bits) for port in ports) * self.beat_bits // 8

    def pack(self, ports: Sequence[Port], codes: Sequence[np.ndarray]) -> np.ndarray:
        assert self.beat_bits
        return np.concatenate([port.pack(values, self.beat_bits) for port, values in zip(ports, codes)], axis=1)

    def unpack(self, ports: Sequence[Port], frames: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([self.frame_bytes([port]) for port in ports])
        return [port.unpack(part) for port, part in zip(ports, np.split(frames, ends[:-1], axis=1))]

    def to_json(self) -> str:
        return json.dumps({"format_version": PORTS_FORMAT_VERSION, **asdict(self)}, default=lambda a: a.tolist())

    @classmethod
    def from_json(cls, text: str) -> Interface:
        data = json.loads(text)
        if data["format_version"] > PORTS_FORMAT_VERSION:
            raise ValueError(f"port description version {data['format_version']} needs a newer hls4ml_q")

        def ports(side: str) -> tuple[Port, ...]:
            tuples = ("shape", "order", "encoding")
            return tuple(Port(**{**fields, **{key: tuple(fields[key]) for key in tuples}}) for fields in data[side])

        checks = tuple(Check(**fields) for fields in data.get("checks", ()))
        later = {key: data[key] for key in ("loads", "latency", "interval", "continuous", "guessed") if key in data}
        return cls(ports("inputs"), ports("outputs"), data["beat_bits"], checks, **later)
