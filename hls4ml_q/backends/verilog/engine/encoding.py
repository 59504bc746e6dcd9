"""An engine's program as bytes: packets of weights, constants, steps and instructions, in the order of their use."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from hls4ml_q.backends.loading import word_bits
from hls4ml_q.engine import loops
from hls4ml_q.engine.hardware import KIND_BITS, Engine, Packet
from hls4ml_q.engine.instructions import Run
from hls4ml_q.engine.layout import SLIDING_KERNEL, UNUSED
from hls4ml_q.engine.operations import Operation, Pass
from hls4ml_q.host.image import PAGE_BYTES

PROGRAM_FILE = "rtl/program.bin"


def program_bytes(engine: Engine) -> bytes:
    """As the memory holds it: with several ports, each has its own part of every beat, in pages of its own."""
    data = b"".join(_Encoder(engine).packets())
    assert len(data) * 8 == engine.program_beats * engine.bus.beat_bits
    if (ports := engine.bus.ports) < 2:
        return data + bytes(-len(data) % PAGE_BYTES if engine.bus.is_writable else 0)
    padded = np.frombuffer(data + bytes(-len(data) % (ports * PAGE_BYTES)), np.uint8)
    return padded.reshape(-1, engine.page_beats, ports, engine.bus.port_bits // 8).swapaxes(1, 2).tobytes()


class _Encoder:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._beat_bytes = engine, engine.bus.beat_bits // 8
        # Every tile of a layer has the same.
        self._weights, self._constants = cache(self._weights_of), cache(self._constants_of)

    def _head(self, kind: Packet, count: int, weight_format: int = 0) -> bytes:
        counter = (count - 2) % (1 << self._engine.count_bits)
        return (kind | (counter | weight_format << self._engine.count_bits) << KIND_BITS).to_bytes(
            self._beat_bytes, "little"
        )

    def _packet(self, kind: Packet, records: Sequence[int]) -> bytes:
        size = self._engine.record_beats[kind] * self._beat_bytes
        return self._head(kind, len(records)) + b"".join(record.to_bytes(size, "little") for record in records)

    def packets(self) -> Iterator[bytes]:
        engine, formats = self._engine, self._engine.formats
        for each in engine.program.instructions:
            if not isinstance(each, Run):
                yield self._packet(Packet.MOVE, [formats["move"].pack(each.record)])
                continue
            for group in range(len(each.groups)):
                if each.of.matrix:
                    yield self._matrix(each, group)
                else:
                    yield self._weights(each.task, each.of, each.first_group + group)
                yield self._packet(Packet.CONSTANTS, list(self._slices(each, group)))
                if group == 0:
                    yield from (self._steps(each.task, number) for number in engine.step_stages(each))
                    yield self._packet(Packet.PASS, [formats["pass"].pack(each.record)])
                yield self._packet(Packet.GROUP, [formats["group"].pack(loops.of_group(engine.layout, each, group))])
        yield self._head(Packet.END, 1)

    def _matrix(self, run: Run, group: int) -> bytes:
        records = (loops.of_matrix(self._engine.layout, run, group, word) for word in range(run.groups.words[group]))
        return self._packet(Packet.MATRIX, list(map(self._engine.formats["matrix"].pack, records)))

    def _windows(self, operation: Operation, each: Pass, group: int) -> np.ndarray:
        """`[word, output, input]`, by word of the source, row tap and column tap."""
        engine, array = self._engine, self._engine.array
        groups = engine.layout.channels.groups(operation, each)
        (used,) = np.nonzero(groups.channels[group] != UNUSED)
        outputs, words = groups.channels[group, used], int(groups.words[group])
        places = engine.layout.channels.places(each.source)[each.channels[outputs]]
        places = places - groups.first_word[group] * array.simd
        spread = np.zeros((array.pe, words * array.simd, each.stored_taps), np.int32)
        spread[used[:, None], places] = each.weights[outputs].reshape(len(outputs), each.stored_taps, -1).swapaxes(1, 2)
        return spread.reshape(array.pe, words, array.simd, -1).transpose(1, 3, 0, 2).reshape(-1, array.pe, array.simd)

    def _sliding_rows(self, operation: Operation, each: Pass, group: int) -> np.ndarray:
        """`[row tap, output, input]`. The columns that were read before stand in for the inputs behind a dot's own."""
        array, outputs = self._engine.array, self._engine.products.outputs
        channels = self._engine.layout.channels.groups(operation, each).channels[group]
        (used,) = np.nonzero(channels != UNUSED)
        codes = np.zeros((SLIDING_KERNEL, array.pe, array.simd), np.int32)
        for age in range(SLIDING_KERNEL):
            codes[:, used, (used + age * outputs) % array.simd] = each.weights[channels[used], :, -1 - age, 0].T
        return codes

    def _weights_of(self, operation: Operation, each: Pass, group: int) -> bytes:
        engine = self._engine
        codes = (self._sliding_rows if engine.layout.slides(operation, each) else self._windows)(operation, each, group)
        if engine.products.outputs == 2:
            packed = slice(engine.dsp_inputs)
            codes[:, 1::2, packed] -= codes[:, 0::2, packed] < 0
        if engine.network.has_matrices:  # the gatherer takes each row turned by its number
            outputs, inputs = np.ogrid[: engine.array.pe, : engine.array.simd]
            codes = codes[:, outputs, (inputs - outputs) % engine.array.simd]
        rows, width, number = codes.reshape(len(codes), -1), engine.products.weight_bits, engine.weight_format(each)
        size = engine.weight_beats[number] * self._beat_bytes
        if formats := engine.weight_formats:  # no weight lies in two beats
            count, width, size = formats.per_beat[number], formats.widths[number], self._beat_bytes
            rows = np.pad(rows, ((0, 0), (0, -formats.word % count))).reshape(-1, count)
        data = rows.astype(np.uint8) if width == 8 else np.packbits(word_bits(rows, width), axis=1, bitorder="little")
        return (
            self._head(Packet.WEIGHTS, len(codes), number) + np.pad(data, ((0, 0), (0, size - data.shape[1]))).tobytes()
        )

    def _constants_of(self, operation: Operation, each: Pass, piece: int) -> list[list[int]]:
        """For each group and slice, the parts of its record that hold the scalings' constants."""
        engine, drain = self._engine, self._engine.array.drain
        slices = engine.layout.channels.groups(operation, each).channels.reshape(-1, drain).tolist()
        records = [0] * len(slices)
        for number, stage in enumerate(engine.requantizer.stages):
            use, start = (
                engine.requantizer.use(operation, each, piece, number, stage.shifts),
                engine.slice_parts[number + 1][0],
            )
            columns = {name: values.tolist() for name, values in use.constants.items()}
            packed = [stage.constants.pack(dict(zip(columns, row))) for row in zip(*columns.values())]
            settings = stage.settings.pack(use.settings)
            for row, channels in enumerate(slices):
                own = sum(
                    packed[channel] << place * stage.constants.bits
                    for place, channel in enumerate(channels)
                    if channel != UNUSED
                )
                records[row] |= (own << stage.settings.bits | settings) << start
        return [records[first : first + engine.array.rows] for first in range(0, len(records), engine.array.rows)]

    def _slices(self, run: Run, group: int) -> Iterator[int]:
        engine, result = self._engine, run.task.result
        pieces, width, addresses = engine.network.pieces(result), engine.layout.widths[result], 1 << engine.address_bits
        places = [
            divmod(number, engine.array.slices) for number in run.groups.slices[group].tolist() if number != UNUSED
        ]
        words = [word for word, _ in places]
        for row, (word, within) in enumerate(places):
            for piece in range(pieces):
                target = run.target + (word * pieces + piece) * width
                record = {
                    "row": row,
                    "target": target % addresses,
                    "partner": (target + run.partner) % addresses,
                    "slice": within,
                    "reads": bool(run.task.partner) and word not in words[:row],
                    "writes": pieces > 1 or word not in words[row + 1 :],
                    "flips": bool(engine.network.offset(result)),
                }
                constants = self._constants(run.task, run.of, piece)[run.first_group + group]
                yield engine.slice_format.pack(record) | constants[row]

    def _steps(self, operation: Operation, number: int) -> bytes:
        """Entries beyond the last repeat it."""
        steps, stage = operation.scalings[number].steps, self._engine.requantizer.stages[number]
        assert steps
        places = (min(entry, len(steps.starts) - 1) for entry in range(1 << stage.step_levels))
        records = (
            {"stage": number, "entry": entry, "start": steps.starts[place], "value": steps.values[place]}
            for entry, place in enumerate(places)
        )
        return self._packet(Packet.STEPS, list(map(self._engine.step_format.pack, records)))
