"""How layers' weights and tables lie in external memory, and share the ports to it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from hls4ml_q.engine.bus import BURST_BEATS, DDR_LATENCY
from hls4ml_q.host.image import PAGE_BYTES
from hls4ml_q.ir.layers import ExternalTable, Folding, HeldMatVec, Layer
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.devices import Device
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources
from hls4ml_q.technology.serial_boards import Flash

MOST_PORTS = 3  # a Zynq has four, and the DMA takes one
PORT_SHARE = 0.8  # of a port's cycles that can be counted on to carry a beat
_MEMORY_CYCLES = 128  # from an address to its data, for which a FIFO must last
_BURST_CYCLES = 4  # of a port, however short the burst is: a port waits for at most 16
_FLASH_PORT_BITS = 32
_MOST_PADDING = 1 / 8
_DEEPEST_IN_LUTS = 64
_READER_CYCLES = 16  # from an index to its address, and from its first beat to its first word
_SHARED_PORT = Resources(lut=100, ff=70)  # with the adder for the engine's part of the buffer


def port_bits(device: Device) -> int:
    if device.serial:
        return _FLASH_PORT_BITS
    return (device.board and device.board.memory_port_bits) or 128


def row_latency(clock_period: float) -> int:
    """The cycles from an index to the first word of its row."""
    return round(DDR_LATENCY / clock_period) + _READER_CYCLES


@dataclass(frozen=True)
class Fetch(ABC):
    """A layer's constants in DDR, in blocks that are read whole. Each block starts a beat.

    A beat holds several whole words, or a word takes several whole beats.
    """

    layer: Layer
    folding: Folding
    beat_bits: int
    port: int = 0
    offset: int = 0  # in the buffer, in bytes

    @staticmethod
    def of(layer: Layer, folding: Folding, beat_bits: int) -> Fetch | None:
        if isinstance(layer, HeldMatVec):
            return WeightFetch(layer, folding, beat_bits)
        return RowFetch(layer, folding, beat_bits) if isinstance(layer, ExternalTable) else None

    @property
    @abstractmethod
    def type(self) -> IntType: ...

    @property
    @abstractmethod
    def words(self) -> int:
        """Of a block."""

    @property
    @abstractmethod
    def rate(self) -> float:
        """Beats a cycle, while the layer takes words."""

    @property
    def blocks(self) -> int:
        return 1

    @property
    def reads(self) -> int:
        """Of a block, in each frame."""
        return 1

    @property
    def index_bits(self) -> int:
        """Of the index by which the layer asks for a block. It is 0 if the layer does not ask."""
        return 0

    @property
    def first_beat(self) -> int:
        """At which the block of index 0 starts, or would."""
        return self.offset * 8 // self.beat_bits

    @property
    def lanes(self) -> int:
        return self.folding.pe * self.folding.simd

    @property
    def word_bits(self) -> int:
        return self.lanes * self.type.width

    @property
    def words_per_beat(self) -> int:
        return max(self.beat_bits // self.word_bits, 1)

    @property
    def beats_per_word(self) -> int:
        return math.ceil(self.word_bits / self.beat_bits)

    @property
    def block_beats(self) -> int:
        return math.ceil(self.words / self.words_per_beat) * self.beats_per_word

    @property
    def beats(self) -> int:
        """For each frame."""
        return self.reads * self.block_beats

    @property
    def bytes(self) -> int:
        """For each frame."""
        return self.beats * self.beat_bits // 8

    @property
    def end(self) -> int:
        """The first page behind it, in bytes."""
        return self.offset + -(-self.blocks * self.block_beats * self.beat_bits // 8 // PAGE_BYTES) * PAGE_BYTES

    @property
    def is_thrifty(self) -> bool:
        """Whether a port keeps up with it, and carries little padding."""
        used = self.word_bits * self.words_per_beat / (self.beat_bits * self.beats_per_word)
        return self.rate <= PORT_SHARE and used >= 1 - _MOST_PADDING

    @property
    def burst(self) -> int:
        """The longest."""
        return min(BURST_BEATS, self.block_beats)

    @property
    def bursts(self) -> float:
        """For each frame."""
        return math.ceil(self.beats / self.burst)

    @property
    def port_cycles(self) -> float:
        """For which each frame takes up its port."""
        return self.beats

    @property
    def load(self) -> float:
        """The share of its port that it takes, while the layer takes words."""
        return self.rate * self.port_cycles / self.beats

    @property
    def _beats_ahead(self) -> int:
        """That hide the memory's latency."""
        return self.burst + math.ceil(min(self.rate, 1) * _MEMORY_CYCLES)

    @property
    def depth(self) -> int:
        """Of its FIFO, in beats."""
        return max(1 << (self._beats_ahead - 1).bit_length(), 4)

    @property
    def spare_words(self) -> int:
        """Before the layer."""
        return 2

    @property
    def in_blocks(self) -> bool:
        return self.depth > _DEEPEST_IN_LUTS

    def resources(self, family: Family) -> Resources:
        """Of its part of the loader."""
        used = min(self.beat_bits, self.word_bits * self.words_per_beat)
        if self.in_blocks:
            queue = Resources(
                lut=used * family.lut.multiplexer(3) + 40, ff=3 * used, bram=family.block_ram.count(used, self.depth)
            )
        else:
            queue = Resources(lut=used * math.ceil(self.depth / 32))
        picking = self.word_bits * math.ceil(self.words_per_beat / 3) * (self.words_per_beat > 1)
        spare = Resources(lut=self.spare_words - 1, ff=self.spare_words) * self.word_bits
        return queue + spare + Resources(lut=70 + picking, ff=50 + max(used, self.word_bits))


@dataclass(frozen=True)
class WeightFetch(Fetch):
    """A matrix is one block, which each frame reads."""

    layer: HeldMatVec

    @property
    def type(self) -> IntType:
        return self.layer.weight_type

    @property
    def words(self) -> int:
        return self.layer.weights.size // self.lanes

    @property
    def rate(self) -> float:
        return self.beats_per_word / self.words_per_beat / self.layer.vectors

    @property
    def _beats_ahead(self) -> int:
        return min(super()._beats_ahead, self.beats)

    @property
    def spare_words(self) -> int:
        """One is enough unless the layer takes a word nearly as often as one can be made."""
        return 1 if self.layer.vectors > self.beats_per_word + 1 else 2


@dataclass(frozen=True)
class RowFetch(Fetch):
    """Each row of a table is a block, which is read when an index names it."""

    layer: ExternalTable

    @property
    def type(self) -> IntType:
        return self.layer.type

    @property
    def words(self) -> int:
        return self.layer.columns // self.lanes

    @property
    def rate(self) -> float:
        return self.block_beats / self.layer.row_cycles(self.folding)

    @property
    def blocks(self) -> int:
        return self.layer.rows

    @property
    def reads(self) -> int:
        return self.layer.accesses

    @property
    def index_bits(self) -> int:
        return self.layer.inputs[0].type.width

    @property
    def bursts(self) -> float:
        """On average. A burst ends where a beat's number is a multiple of the longest."""
        return self.reads * (1 + (self.block_beats - math.gcd(self.block_beats, BURST_BEATS)) / BURST_BEATS)

    @property
    def port_cycles(self) -> float:
        return max(self.beats, _BURST_CYCLES * self.bursts)

    @property
    def first_beat(self) -> int:
        return super().first_beat - self.layer.first * self.block_beats

    @property
    def words_ahead(self) -> int:
        """That the loader can hold for the layer."""
        return self.depth * self.words // self.block_beats + self.spare_words

    @property
    def beat_number_bits(self) -> int:
        return (self.end * 8 // self.beat_bits).bit_length()


def arrange(fetches: Iterable[Fetch], ports: int) -> list[Fetch]:
    """Gives each its place in the buffer, and the first port that has room for it, or else the least busy."""
    placed, busy, offset = [], [0.0] * ports, 0
    for fetch in fetches:
        roomy = (port for port, rate in enumerate(busy) if not rate or rate + fetch.load <= PORT_SHARE)
        port = next(roomy, busy.index(min(busy)))
        placed.append(replace(fetch, port=port, offset=offset))
        busy[port] += fetch.load
        offset = placed[-1].end
    return placed


def most_frames(fetches: Collection[Fetch], clock_period: float) -> float:
    """A second, through the busiest port. A frame's weights are asked for only once it has begun."""
    cycles = max(sum(each.port_cycles for each in fetches if each.port == port) for port in range(MOST_PORTS))
    has_weights = any(isinstance(each, WeightFetch) for each in fetches)
    return 1e9 / clock_period / max(cycles / PORT_SHARE, _MEMORY_CYCLES * has_weights)


def most_frames_from_flash(fetches: Collection[Fetch], flash: Flash, clock_period: float) -> float:
    """A second. Layers take turns with their bursts, so with several of them each burst needs a new command."""
    seeks = sum(each.bursts if len(fetches) > 1 else each.reads for each in fetches)
    reading = sum(each.bytes for each in fetches) / flash.bytes_per_cycle(clock_period)
    return 1e9 / clock_period / (reading + seeks * flash.seek_cycles(clock_period))


def loader_cost(fetches: Collection[Fetch], family: Family, beside_engine: bool) -> Resources:
    ports = len({fetch.port for fetch in fetches})
    port = Resources(lut=130, ff=130) + _SHARED_PORT * beside_engine
    return sum((fetch.resources(family) for fetch in fetches), Resources(lut=90, ff=200) + port * ports)
