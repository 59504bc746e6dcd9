"""An engine for one model: its sizes, its program, and the cycle in which each part of its pipeline works."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import accumulate

from hls4ml_q.circuit.lane import Lane
from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.description import EngineMemory
from hls4ml_q.engine import lanes
from hls4ml_q.engine.bus import Bus
from hls4ml_q.engine.instructions import Run
from hls4ml_q.engine.layout import Array, Layout, stream_lanes
from hls4ml_q.engine.memories import Buffer, Store
from hls4ml_q.engine.operations import Network, Pass, Tensor
from hls4ml_q.engine.program import Program
from hls4ml_q.engine.records import Format
from hls4ml_q.engine.requantizer import Requantizer, Stage
from hls4ml_q.engine.weight_formats import WeightFormats, weight_widths
from hls4ml_q.host.image import PAGE_BYTES
from hls4ml_q.ir.types import IntType
from hls4ml_q.technology.family import Family

KIND_BITS = 3  # of a packet's first beat. Its count follows, and then the format of its weights
CONSTANT_SLOTS = 4  # groups whose constants are held
_MOST_COUNT_BITS = 24
_MOVE_QUEUE = 16
_CALL_QUEUE = 4

dot_lane = lru_cache(maxsize=256)(lanes.dot_lane)
scaling_lane = lru_cache(maxsize=64)(lanes.scaling_lane)

_SLOW_PERIOD = 25_000  # picoseconds of logic in a cycle, beside which a block RAM's output delay is small


class Packet(IntEnum):
    WEIGHTS = 0
    CONSTANTS = 1
    STEPS = 2
    PASS = 3
    GROUP = 4
    MOVE = 5
    END = 6
    MATRIX = 7


def _bits_for(count: int) -> int:
    """Of an index below `count`."""
    return max((count - 1).bit_length(), 1)


@dataclass(frozen=True)
class Times:
    """Cycles after the last read of a position, for its first slice."""

    slice: int  # the sequencer announces it
    stages: tuple[int, ...]  # each scaling takes it
    results: tuple[int, ...]  # and gives it
    partner: int  # the partner's word is read
    gather: int  # it joins its word


@dataclass(frozen=True, eq=False)
class Datapath:
    """All of an engine that its tiles and their addresses do not change."""

    layout: Layout
    requantizer: Requantizer
    fabric: Fabric
    bus: Bus
    store: Store
    dsp_inputs: int  # of each dot product
    scalings_in_dsps: tuple[bool, ...]
    has_tiles: bool = False

    @property
    def array(self) -> Array:
        return self.layout.array

    @property
    def network(self) -> Network:
        return self.layout.network

    @property
    def family(self) -> Family:
        return self.fabric.family

    @property
    def data_bits(self) -> int:
        return self.network.data_bits

    @property
    def word_bits(self) -> int:
        return self.layout.word_bits

    @property
    def word_beats(self) -> int:
        return self.bus.beats(self.word_bits)

    @property
    def address_bits(self) -> int:
        return _bits_for(self.store.depth)

    @cached_property
    def products(self) -> lanes.Products:
        return lanes.Products(self.network.operands, self.network.weights, self.family.dsp, self.array.pe % 2 == 0)

    @property
    def dot_lane(self) -> Lane:
        return dot_lane(self.fabric, self.products, self.array.simd, self.dsp_inputs)

    @cached_property
    def has_partner(self) -> bool:
        return any(each.partner for each in self.network.operations)

    def scaling_lane(self, number: int, pixels: int) -> Lane:
        stage, partner_bits = self.requantizer.stages[number], self.data_bits if number and self.has_partner else 0
        return scaling_lane(self.fabric, number, stage, pixels, partner_bits, self.scalings_in_dsps[number])

    @cached_property
    def pace(self) -> int:
        """Cycles from one slice to the next."""
        return 2 if self.store.single_port and self.has_partner else 1

    @property
    def weight_word_bits(self) -> int:
        return self.array.pe * self.array.simd * self.products.weight_bits

    @cached_property
    def weight_formats(self) -> WeightFormats | None:
        """None if the program holds all weights, as the array's buffer does. Else the gatherer assembles its words."""
        widths = weight_widths(self.network, self.products)
        if list(widths) == [self.products.weight_bits] and not self.network.has_matrices:
            return None
        return WeightFormats.of(tuple(widths.items()), self.bus.beat_bits, self.array.pe, self.array.simd)

    def weight_format(self, each: Pass) -> int:
        formats = self.weight_formats
        return formats.number_for(self.products.stored_bits(each.weight_type)) if formats else 0

    @cached_property
    def weight_beats(self) -> list[int]:
        """Of a word of weights, in each format."""
        return self.weight_formats.beats if self.weight_formats else [self.bus.beats(self.weight_word_bits)]

    @property
    def rotation_stages(self) -> int:
        """Of the gatherer, each of which turns a matrix's row by two bits of its number."""
        return -(-(self.array.simd - 1).bit_length() // 2)

    @cached_property
    def weight_words(self) -> int:
        """Of the largest group."""
        return self.layout.channels.most_weight_words

    @property
    def weight_address_bits(self) -> int:
        return _bits_for(2 * self.weight_words)

    @property
    def weight_buffer(self) -> Buffer:
        return Buffer(self.family, self.weight_word_bits, 2 * self.weight_words)

    @cached_property
    def row_bits(self) -> int:
        """Of the number of a slice within its group."""
        return _bits_for(self.layout.channels.most_rows)

    @cached_property
    def slice_format(self) -> Format:
        address, flag = IntType.of_width(self.address_bits, False), IntType(0, 1)
        fields = {"row": IntType(0, self.array.rows - 1), "target": address, "slice": IntType(0, self.array.slices - 1)}
        fields |= {"writes": flag, "flips": flag}
        return Format(fields | ({"partner": address, "reads": flag} if self.has_partner else {}))

    @cached_property
    def slice_parts(self) -> list[tuple[int, int]]:
        """The first bit and the width of each part of a slice's record: its places, and each scaling's constants."""
        stages = self.requantizer.stages
        widths = [
            self.slice_format.bits,
            *(each.settings.bits + self.array.drain * each.constants.bits for each in stages),
        ]
        return list(zip(accumulate(widths, initial=0), widths))

    @property
    def constant_buffers(self) -> list[Buffer]:
        return [Buffer(self.family, bits, CONSTANT_SLOTS << self.row_bits) for _, bits in self.slice_parts]

    @cached_property
    def step_format(self) -> Format:
        stages = {number: stage for number, stage in enumerate(self.requantizer.stages) if stage.step_levels}
        if not stages:
            return Format({})
        levels, starts, values = (
            max(getattr(stage, size) for stage in stages.values())
            for size in ("step_levels", "step_bits", "result_bits")
        )
        fields = {"stage": IntType(min(stages), max(stages)), "entry": IntType.of_width(levels, False)}
        return Format(fields | {"start": IntType.of_width(starts, True), "value": IntType.of_width(values, True)})

    @cached_property
    def data_record_bits(self) -> dict[Packet, int]:
        """Of what the decoder assembles."""
        bits = {Packet.CONSTANTS: sum(self.slice_parts[-1])}
        bits |= {} if self.weight_formats else {Packet.WEIGHTS: self.weight_word_bits}
        return bits | ({Packet.STEPS: self.step_format.bits} if self.step_format.bits else {})

    @property
    def count_bits(self) -> int:
        levels = max(stage.step_levels for stage in self.requantizer.stages)
        return (IntType(-1, max(self.weight_words, 1 << levels, 1 << self.row_bits) - 2)).width

    @property
    def has_room_for_counts(self) -> bool:
        return KIND_BITS + self.count_bits + (len(self.weight_beats) - 1).bit_length() <= min(
            self.bus.beat_bits, _MOST_COUNT_BITS
        )

    @property
    def move_queue(self) -> int:
        """Moves that wait while the decoder goes on."""
        return _MOVE_QUEUE if self.has_tiles else _CALL_QUEUE * bool(self.network.units)

    @property
    def return_depth(self) -> int:
        """Of the FIFO for words that the mover has read. Without LUT RAM, each place would cost a word of registers."""
        return 8 if self.family.lut_ram else 2

    def block_read_cycles(self, stage: Stage) -> int:
        """Of a block RAM of steps. A second one gives the comparison a cycle of its own."""
        delays = self.fabric.delays
        return 1 if self.fabric.holds(delays.block_read + delays.adder(stage.step_bits)) else 2

    def _steps_latency(self, stage: Stage) -> int:
        """Each level of the search, and then the values, take a read and one more cycle."""
        depths = [1 << level for level in range(stage.step_levels + 1)] if stage.step_levels else []
        return sum(
            1 + (self.block_read_cycles(stage) if depth > self.family.deepest_lut_ram else 1) for depth in depths
        )

    def times_for(self, pixels: int) -> Times:
        memory = self.store.latency
        start, stages, results = memory + self.dot_lane.latency + 4, list[int](), list[int]()
        for number, stage in enumerate(self.requantizer.stages):
            if number and self.has_partner:
                start = max(start, stages[0] + memory + 2)
                start += (start - memory) % self.pace
            stages.append(start)
            start += self.scaling_lane(number, pixels).latency + self._steps_latency(stage)
            results.append(start)
        # At a single port, a partner is read in an even cycle, and a result is written in an odd one.
        return Times(1, tuple(stages), tuple(results), stages[-1] - memory - 2, start + start % self.pace)

    @property
    def spares_flip_flops(self) -> bool:
        """Where each takes a LUT's place and the clock is slow, block RAMs stand in for the requantizer's registers."""
        return bool(self.family.lut.lone_flip_flops) and self.fabric.period >= _SLOW_PERIOD

    @property
    def external_memory(self) -> EngineMemory:
        bus = self.bus
        return EngineMemory(bus.beat_bits, bus.beat_bits / 8 / bus.memory_cycles, bus.latency, self.has_tiles)


@dataclass(frozen=True, eq=False)
class Engine(Datapath):
    """With its program, from which the instructions' fields and the counters take their widths."""

    program: Program = field(kw_only=True)

    @classmethod
    def of(cls, datapath: Datapath, program: Program) -> Engine:
        return cls(**{name: getattr(datapath, name) for name in Datapath.__dataclass_fields__}, program=program)

    @cached_property
    def times(self) -> Times:
        return self.times_for(self.array.pixels)

    @property
    def scaling_lanes(self) -> list[Lane]:
        return [self.scaling_lane(number, self.array.pixels) for number in range(len(self.requantizer.stages))]

    @cached_property
    def formats(self) -> dict[str, Format]:
        return {**self.program.formats, "slice": self.slice_format, "step": self.step_format}

    @cached_property
    def _record_bits(self) -> dict[Packet, int]:
        instructions = [Packet.PASS, Packet.GROUP, Packet.MOVE] + [Packet.MATRIX] * self.network.has_matrices
        return self.data_record_bits | {packet: self.formats[packet.name.lower()].bits for packet in instructions}

    @property
    def record_bits(self) -> int:
        return max(self._record_bits.values())

    @cached_property
    def record_beats(self) -> dict[Packet, int]:
        return {packet: self.bus.beats(bits) for packet, bits in self._record_bits.items()}

    def step_stages(self, run: Run) -> list[int]:
        """Those whose steps are loaded before the run."""
        return [number for number, scaling in enumerate(run.task.scalings) if scaling.steps and run.loads_steps]

    def word_beats_of(self, run: Run) -> int:
        """For a word of its weights. One that comes from the memory takes an instruction."""
        return self.record_beats[Packet.MATRIX] if run.of.matrix else self.weight_beats[self.weight_format(run.of)]

    def beats_of(self, run: Run) -> int:
        beats, groups = self.record_beats, run.groups
        steps = sum(1 + (beats[Packet.STEPS] << self.requantizer.stages[n].step_levels) for n in self.step_stages(run))
        data = int(groups.words.sum()) * run.weight_words * self.word_beats_of(run)
        data += int(groups.rows.sum()) * beats[Packet.CONSTANTS]
        return data + len(groups) * (3 + beats[Packet.GROUP]) + 1 + beats[Packet.PASS] + steps

    @cached_property
    def program_beats(self) -> int:
        moves = self.program.moves * (1 + self.record_beats[Packet.MOVE])
        return sum(map(self.beats_of, self.program.runs)) + moves + 1

    @property
    def page_beats(self) -> int:
        return PAGE_BYTES * 8 // self.bus.port_bits

    @property
    def first_tensor_beat(self) -> int:
        """External tensors lie behind the program."""
        return -(-self.program_beats // self.page_beats) * self.page_beats

    @property
    def buffer_beats(self) -> int:
        tensors = self.program.placement.external_words * self.word_beats
        return self.first_tensor_beat + -(-tensors // self.page_beats) * self.page_beats

    @property
    def buffer_pages(self) -> int:
        return self.buffer_beats // self.page_beats * self.bus.ports

    @property
    def beat_number_bits(self) -> int:
        return max(self.buffer_beats, 2 * self.page_beats).bit_length()

    @property
    def group_count_bits(self) -> int:
        return max(self.program.groups.bit_length(), 3)

    @property
    def move_count_bits(self) -> int:
        return self.program.moves.bit_length()

    @cached_property
    def x_bits(self) -> int:
        """A column that lies outside the source must not wrap into it."""
        program, widths = self.program, self.layout.widths
        if self.array.pixels > 1:
            return max(widths[run.of.source] for run in program.runs).bit_length() + program.band_bits
        ends = [abs(end) + run.of.source.width for run in program.runs for end in program.reach(run.task, run.of)]
        return max(ends).bit_length()

    @cached_property
    def y_bits(self) -> int:
        sweeps = [(run.of.rows, run.of.source.height) for run in self.program.runs]
        ends = (
            max(height - min(down.start, 0), down.start + down.count * down.stride + down.span)
            for down, height in sweeps
        )
        return max(ends).bit_length()

    @cached_property
    def picks(self) -> list[tuple[int, int]]:
        """Each pixel of the array with each lane that it ever reads."""
        return [(pixel, lane) for pixel, sources in self.program.lane_sources.items() for lane in sources]

    @cached_property
    def address_lane(self) -> Lane:
        return lanes.address_lane(self.fabric, self.program, self.address_bits, self.x_bits, self.y_bits, self.picks)

    def stream_lanes(self, tensor: Tensor) -> int:
        return stream_lanes(tensor, self.array.simd)
