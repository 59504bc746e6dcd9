"""External weights: the layers that hold their input instead, and how their words share the ports to the DDR."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace

from hls4ml_q.host.image import PAGE_BYTES
from hls4ml_q.ir.geometry import Axis, Geometry
from hls4ml_q.ir.graph import count_readers
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Folding, HeldMatVec, Layer, MatVec, Window
from hls4ml_q.technology.devices import Device
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources
from hls4ml_q.technology.serial_boards import Flash

BURST_BEATS = 16  # the most that AXI3, and so a Zynq-7000, takes
MOST_PORTS = 3  # a Zynq has four, and the DMA takes one
PORT_SHARE = 0.8  # of a port's cycles that can be counted on to carry a beat
_MEMORY_CYCLES = 128  # from an address to its data, for which a FIFO must last
_FLASH_PORT_BITS = 32
_MOST_PADDING = 1 / 8
_DEEPEST_IN_LUTS = 64


def held(layer: Layer, readers: Counter[Layer]) -> HeldMatVec | None:
    """The layer in the form that external weights need, if it has one. It takes in a window that only it reads."""
    if type(layer) is not MatVec or len(layer.weights) > 1:
        return None
    own = {field.name: getattr(layer, field.name) for field in fields(layer)}
    match layer.inputs[0]:
        case Window(geometry=g) as window if readers[window] == 1 and g.taps * g.channels == layer.n_in:
            own["inputs"] = window.inputs
            return HeldMatVec(**own, geometry=g, fill=window.fill)
    return HeldMatVec(**own, geometry=Geometry(Axis.identity(1), Axis.identity(layer.vectors), layer.n_in))


def holding(graph: LayerGraph, names: Collection[str]) -> LayerGraph:
    """With these layers in that form."""
    if not names:
        return graph
    new = graph.rewrite(lambda layer, readers: held(layer, readers) if layer.name in names else None)
    left = {layer.name for layer in new.layers}
    taken = {x.name: layer.name for layer in graph.layers for x in layer.inputs if x.name not in left}
    return replace(new, homes={node: taken.get(home, home) for node, home in graph.homes.items()})


def savings(graph: LayerGraph) -> dict[str, int]:
    """For each layer that can have external weights, the bits that this frees on the chip. It may cost more."""
    readers, found = count_readers(graph.layers), {}
    for layer in filter(None, (held(each, readers) for each in graph.layers)):
        kept = 2 * layer.inputs[0].size * layer.operand.width + layer.size * layer.type.width  # with a FIFO before it
        found[layer.name] = layer.weights.size * layer.weight_type.width - kept
    return found


def port_bits(device: Device) -> int:
    if device.serial:
        return _FLASH_PORT_BITS
    return (device.board and device.board.memory_port_bits) or 128


@dataclass(frozen=True)
class Fetch:
    """A layer's weights in DDR. A beat holds several whole words, or a word takes several whole beats."""

    layer: HeldMatVec
    folding: Folding
    beat_bits: int
    port: int = 0
    offset: int = 0  # in the buffer, in bytes

    @property
    def lanes(self) -> int:
        return self.folding.pe * self.folding.simd

    @property
    def word_bits(self) -> int:
        return self.lanes * self.layer.weight_type.width

    @property
    def words(self) -> int:
        return self.layer.weights.size // self.lanes

    @property
    def words_per_beat(self) -> int:
        return max(self.beat_bits // self.word_bits, 1)

    @property
    def beats_per_word(self) -> int:
        return math.ceil(self.word_bits / self.beat_bits)

    @property
    def beats(self) -> int:
        return math.ceil(self.words / self.words_per_beat) * self.beats_per_word

    @property
    def bytes(self) -> int:
        return self.beats * self.beat_bits // 8

    @property
    def rate(self) -> float:
        """Beats a cycle, while the layer multiplies."""
        return self.beats_per_word / self.words_per_beat / self.layer.vectors

    @property
    def is_thrifty(self) -> bool:
        """Whether a port keeps up with it, and carries little padding."""
        used = self.word_bits * self.words_per_beat / (self.beat_bits * self.beats_per_word)
        return self.rate <= PORT_SHARE and used >= 1 - _MOST_PADDING

    @property
    def burst(self) -> int:
        return min(BURST_BEATS, self.beats)

    @property
    def depth(self) -> int:
        """Of its FIFO, in beats."""
        wanted = min(self.burst + math.ceil(min(self.rate, 1) * _MEMORY_CYCLES), self.beats)
        return max(1 << (wanted - 1).bit_length(), 4)

    @property
    def spare_words(self) -> int:
        """Before the layer. One is enough unless it takes a word nearly as often as one can be made."""
        return 1 if self.layer.vectors > self.beats_per_word + 1 else 2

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


def arrange(fetches: Iterable[Fetch], ports: int) -> list[Fetch]:
    """Gives each its place in the buffer, and the first port that has room for it, or else the least busy."""
    placed, busy, offset = [], [0.0] * ports, 0
    for fetch in fetches:
        roomy = (port for port, rate in enumerate(busy) if not rate or rate + fetch.rate <= PORT_SHARE)
        port = next(roomy, busy.index(min(busy)))
        placed.append(replace(fetch, port=port, offset=offset))
        busy[port] += fetch.rate
        offset += -(-fetch.bytes // PAGE_BYTES) * PAGE_BYTES
    return placed


def most_frames(fetches: Collection[Fetch], clock_period: float) -> float:
    """A second, through the busiest port. A frame's weights are asked for only once it has begun."""
    beats = max(sum(each.beats for each in fetches if each.port == port) for port in range(MOST_PORTS))
    return 1e9 / clock_period / max(beats / PORT_SHARE, _MEMORY_CYCLES)


def most_frames_from_flash(fetches: Collection[Fetch], flash: Flash, clock_period: float) -> float:
    """A second. Layers take turns with their bursts, so with several of them each burst needs a new command."""
    seeks = sum(math.ceil(each.beats / each.burst) for each in fetches) if len(fetches) > 1 else 1
    reading = sum(each.bytes for each in fetches) / flash.bytes_per_cycle(clock_period)
    return 1e9 / clock_period / (reading + seeks * flash.seek_cycles(clock_period))


def loader_cost(fetches: Collection[Fetch], family: Family) -> Resources:
    ports = len({fetch.port for fetch in fetches})
    return sum(
        (fetch.resources(family) for fetch in fetches), Resources(lut=90, ff=200) + Resources(lut=130, ff=130) * ports
    )
