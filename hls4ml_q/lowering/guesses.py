"""Sizes an unquantized activation for which the user gave no type.

A proven range grows with every layer's sum of weights, far beyond what data reach. A few drawn frames tell how far.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir.chains import apply_chains
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.layers import Input, Layer, Window
from hls4ml_q.ir.ops import OpGraph
from hls4ml_q.lowering.values import Value
from hls4ml_q.passes.accuracy import USUAL_WIDTH, extra_bits, needing_small_values
from hls4ml_q.passes.mask_inputs import likely_flags

WIDTH = USUAL_WIDTH  # at least
FRACTION_BITS = 16  # at least, unless the values are huge
USUAL_INTEGER_BITS = WIDTH - FRACTION_BITS
FINE_BITS = 24  # more, before a logarithm, a root or a division
WIDEST, WIDEST_FINE = 48, 56
_MOST_PROVEN_BITS = 32
_MAX_INTEGER_BITS = 120
_HEADROOM_BITS = 5
_SIGNIFICANT_BITS = 12  # that a channel's likely peak keeps
_CHANNEL_HEADROOM_BITS = 4  # more, as the ratio of two proven ranges only hints at that of the values
_MAX_SHIFT = 24
_FAINT = 2.0**-4
_NEAR = 0.7
_DRAWN_VALUES = 1 << 12  # of the inputs, in frames of each kind
_COMPUTED_VALUES = 1 << 23  # of all layers, likewise
_MAX_FRAMES = 16
_WIDEST_FILLED_INTEGERS = 16  # frameworks export wider ones whatever they hold
_LIKELY_COUNT = 1 << 12


@dataclass(frozen=True)
class Guess:
    width: int
    integer: int
    shifts: np.ndarray  # the bits by which each channel's step is finer
    is_faint: bool = False  # its values are likely to be far smaller than usual


class Guesses:
    def __init__(self, graph: OpGraph, settings: Settings) -> None:
        frame_values = sum(op.size for op in graph.ops)
        self._flags = {op.node for op in likely_flags(graph)}
        # Negative values would leave a divisor at its epsilon, and size all that follows for a huge quotient.
        self._nonnegative = self._flags | {op.node for op in needing_small_values(graph).intersection(graph.inputs)}
        self._codes: dict[Layer, np.ndarray] = {}  # likely frames, then as many that fill the inputs' types
        self._random = np.random.default_rng(0)
        self._frames, self._most_frames = 0, min(_COMPUTED_VALUES // frame_values, _MAX_FRAMES)
        self._settings = settings

    @property
    def rest_on_integer_inputs(self) -> bool:
        """Whether a type was sized for what a wide integer input is likely to hold."""
        return any(isinstance(layer, Input) and _holds_wide_integers(layer) for layer in self._codes)

    def holding(self, values: Sequence[Value], proven: np.ndarray) -> Guess:
        """A type for the whole of each channel's `proven` magnitude."""
        integer = int(_bits(proven.max()))
        return Guess(self._width(values, integer, _usual_fraction(integer)), integer, np.zeros(1, int))

    def likely(self, values: Sequence[Value], proven: np.ndarray, by_channel: bool) -> Guess:
        """A type for the values that data are likely to reach, at both ends."""
        likely, extreme = np.max([self._peaks(value) for value in values], axis=0)
        integer = self._integer_bits(proven.max(), likely.max(), extreme.max())
        fraction, shifts = _usual_fraction(integer), np.zeros(len(proven), int)
        if likely.max() > 0:
            smaller = np.where(proven > 0, _bits(proven.max()) - _bits(proven), 0)
            smaller[smaller > _MAX_SHIFT + _CHANNEL_HEADROOM_BITS] = 0  # such a channel is dead
            wanted = _SIGNIFICANT_BITS - _bits(likely.max()) + smaller
            if by_channel and wanted.max() > fraction:
                needed = np.minimum(_bits(likely) + _HEADROOM_BITS, _bits(proven))
                spare = np.where(likely > 0, integer - needed, _MAX_SHIFT)
                shifts = np.maximum(np.minimum(smaller - _CHANNEL_HEADROOM_BITS, spare), 0)
            fraction = max(fraction, int((wanted - shifts).max()))
        is_faint = bool(0 < likely.max() < _FAINT or shifts.any())
        return Guess(self._width(values, integer, fraction), integer, shifts, is_faint)

    def _width(self, values: Sequence[Value], integer: int, fraction: int) -> int:
        width = integer + fraction + extra_bits(self._settings) * 2 // 3  # the other third is headroom
        return min(width + FINE_BITS, WIDEST_FINE) if any(value.fine for value in values) else min(width, WIDEST)

    def _integer_bits(self, proven: float, likely: float, extreme: float) -> int:
        """Those of the `proven` magnitude, unless they are many and nothing comes near it."""
        guessed = max(_bits(likely) + _HEADROOM_BITS, USUAL_INTEGER_BITS) + extra_bits(self._settings) // 3
        if extreme >= _NEAR * proven:
            guessed = max(guessed, _MOST_PROVEN_BITS)
        return int(min(_bits(proven), guessed, _MAX_INTEGER_BITS))

    def _peaks(self, value: Value) -> np.ndarray:
        """Each channel's largest magnitude in the likely frames, and in the others."""
        for layer in topological([value.layer]):
            if layer not in self._codes and not isinstance(layer, Window):  # a window is large, and quick to make
                self._codes[layer] = self._evaluate(layer)
        real = np.abs(apply_chains(value.meaning, value.shape, self._evaluate(value.layer)))
        return np.nan_to_num(real.reshape(2, -1, value.channels).max(axis=1))

    def _evaluate(self, layer: Layer) -> np.ndarray:
        if layer in self._codes:
            return self._codes[layer]
        return self._draw(layer) if isinstance(layer, Input) else layer.evaluate(*map(self._evaluate, layer.inputs))

    def _draw(self, layer: Input) -> np.ndarray:
        """An input of unknown range is likely to be normalized, or else to hold flags or counts."""
        self._frames = self._frames or max(min(_DRAWN_VALUES // layer.size, self._most_frames), 1)
        usual = layer.usual or layer.type
        low, high = max(usual.low, -(2**62)), min(usual.high, 2**62)
        codes = self._random.integers(low, high, (2 * self._frames, layer.size), endpoint=True)
        shape, is_flag = (self._frames, *layer.port.shape), layer.node in self._flags
        if layer.port.guessed:
            likely = self._random.integers(2, size=shape) if is_flag else self._random.normal(size=shape)
            codes[: self._frames] = layer.port.encode(likely)
            if layer.node in self._nonnegative:
                codes = np.minimum(np.abs(codes), high)
        elif _holds_wide_integers(layer) and is_flag:
            codes &= 1
        elif _holds_wide_integers(layer) and usual.width > _MOST_PROVEN_BITS:
            codes[: self._frames] %= _LIKELY_COUNT
        return codes


def guessed_nodes(graph: OpGraph, settings: Settings, guesses: Guesses) -> frozenset[str]:
    """After lowering a float model: the nodes and inputs whose errors are the compiler's, as it chose their types."""
    chosen = settings.usage.precisions
    has_open_input = guesses.rest_on_integer_inputs or any(op.entry and op.entry.guessed for op in graph.inputs)
    if not has_open_input and not any("weight" in roles for roles in chosen.values()):
        return frozenset()
    inputs = {op.node for op in graph.inputs}  # their types only describe the data
    typed = {given.owner for given in settings.given if given.key.startswith("Precision.")} - inputs
    if not typed:
        return frozenset(op.node for op in graph.ops)
    return frozenset() if "maximum" in settings.model.get("Precision", {}) else frozenset(chosen.keys() - typed)


def _holds_wide_integers(layer: Input) -> bool:
    return layer.port.integers and not layer.usual and layer.type.width > _WIDEST_FILLED_INTEGERS


def _usual_fraction(integer: int) -> int:
    return max(FRACTION_BITS, WIDTH - integer)


def _bits(magnitudes: np.ndarray | float) -> np.ndarray:
    """The integer bits that hold them, with a sign."""
    return np.frexp(magnitudes)[1] + 1
