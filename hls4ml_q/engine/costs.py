"""What each module of an engine takes. The arithmetic is counted from its netlist, and the rest by its widths."""

from __future__ import annotations

import math

from hls4ml_q.engine.hardware import Datapath
from hls4ml_q.engine.memories import Buffer
from hls4ml_q.engine.requantizer import Stage
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources

# LUTs and flip-flops for each bit of an address, which the instructions' fields and the counters grow with.
_SEQUENCER = Resources(lut=19, ff=21)
_MOVER = Resources(lut=10, ff=9)
_MATRIX_WALK = Resources(lut=8, ff=4)
_DECODER = Resources(lut=70, ff=50)
_MASTER = Resources(lut=110, ff=90)  # for each port and direction
_SPLITTER = Resources(lut=90, ff=60)
_PLAIN_READER = Resources(lut=40, ff=30)
_WRITE_QUEUE = 32


def _registers(bits: float, luts_each: float = 1) -> Resources:
    return Resources(lut=bits * luts_each, ff=bits)


def _delay(family: Family, bits: int, cycles: int) -> Resources:
    if family.shift_register and cycles >= 3:
        return Resources(lut=bits * math.ceil(cycles / family.shift_register.depth))
    return Resources(ff=bits * cycles)


def _fifo(family: Family, bits: int, depth: int) -> Resources:
    if depth <= 2:
        return Resources(lut=bits + 3, ff=2 * bits + 2)
    control = _registers(3 * depth.bit_length())
    if family.shift_register and depth <= family.shift_register.depth:
        return control + Resources(lut=bits)
    buffer = Buffer(family, bits, depth)
    return control + buffer.resources + Resources(lut=bits * buffer.block)


def _choice(family: Family, inputs: int) -> float:
    """LUTs for a bit that is one of so many, by one-hot selects."""
    return math.ceil((2 * inputs - 1) / (family.lut.inputs - 1)) if inputs > 1 else 0


def array_cost(datapath: Datapath) -> Resources:
    array, family, sum_bits = datapath.array, datapath.family, datapath.requantizer.sums.width
    sums = array.pixels * array.pe
    dots = datapath.dot_lane.resources * (sums // datapath.products.outputs)
    network, inputs = datapath.network, array.pixels * array.simd
    compares = any(each.maximum for each in network.passes)
    adding = sum_bits * (1 if family.lut.ternary_adders else 2) + compares * (network.operand_bits + 1)
    adding += sum_bits * network.multiplies_bytes
    accumulators = Resources(lut=adding, ff=2 * sum_bits) * sums
    draining = _registers(array.pixels * array.drain * sum_bits, family.lut.multiplexer(array.rows))
    picking = Resources(lut=datapath.word_bits * _choice(family, min(array.pixels, 3) + 1))
    picking += Resources(ff=inputs * network.operands.width, lut=2 * inputs * network.operands.signed)
    if datapath.layout.ever_slides:
        picking += _registers(inputs * network.operands.width) * 4
    return dots + accumulators + draining + picking + datapath.weight_buffer.resources


def gatherer_cost(datapath: Datapath) -> Resources:
    if not (formats := datapath.weight_formats):
        return Resources()
    array, family, bits = datapath.array, datapath.family, datapath.products.weight_bits
    sources = len(formats.widths) + datapath.network.has_matrices
    total = _registers(formats.places * bits, family.lut.multiplexer(sources)) + Resources(ff=datapath.weight_word_bits)
    total += _registers(sum(formats.beats) + datapath.weight_address_bits)
    if datapath.network.has_matrices:
        row = array.simd * bits
        total += _registers(row, _choice(family, array.pixels + 1)) + _registers(row, datapath.products.outputs - 1)
        total += _registers(row * datapath.rotation_stages, family.lut.multiplexer(4))
        total += Resources(lut=formats.word) + _registers(2 * array.simd) + _MATRIX_WALK * datapath.address_bits
    return total


def _steps_cost(family: Family, stage: Stage) -> Resources:
    total = Resources()
    for level in range(stage.step_levels):
        starts = Buffer(family, stage.step_bits, 1 << level).resources if level else Resources(ff=2 * stage.step_bits)
        total += starts + Resources(lut=stage.step_bits + 2, ff=2 * (stage.scaled_bits + level))
    values = Buffer(family, stage.result_bits, 1 << stage.step_levels).resources
    return total + values + _registers(2 * stage.result_bits, 0.5)


def requantizer_cost(datapath: Datapath) -> Resources:
    array, family, total = datapath.array, datapath.family, Resources()
    for number, stage in enumerate(datapath.requantizer.stages):
        one, two = (datapath.scaling_lane(number, pixels).resources for pixels in (1, 2))
        total += (one * (2 - array.pixels) + two * (array.pixels - 1)) * array.drain
        total += _steps_cost(family, stage) * (array.pixels * array.drain) if stage.step_levels else Resources()
    total += sum((buffer.resources for buffer in datapath.constant_buffers if buffer.bits), Resources())
    if datapath.has_partner:
        slices = _registers(datapath.word_bits / array.slices, family.lut.multiplexer(array.slices))
        total += Resources(ff=datapath.word_bits) + slices + _registers(2 * datapath.address_bits)
    places = _delay(family, datapath.address_bits + 8, datapath.times_for(1).gather)
    if datapath.spares_flip_flops:
        rings = Resources(lut=8, ff=8, bram=family.block_ram.count(datapath.address_bits, 1)) * 2
        places = rings + _delay(family, 8, datapath.times_for(1).gather)
        total += Resources(ff=-sum(buffer.bits for buffer in datapath.constant_buffers))
    return total + places + _registers(datapath.word_bits, 1 / array.slices) + _registers(3 * datapath.address_bits)


def bus_cost(datapath: Datapath) -> Resources:
    bus, family = datapath.bus, datapath.family
    if not bus.is_writable:
        return _fifo(family, bus.beat_bits, 2) + _PLAIN_READER * bus.ports
    reading = _SPLITTER + _fifo(family, bus.port_bits, bus.queue_beats) * bus.ports
    total = reading + _MASTER * bus.ports
    if datapath.has_tiles:
        total += reading + _SPLITTER + (_MASTER + _fifo(family, bus.port_bits + 1, _WRITE_QUEUE)) * bus.ports
    return total


def mover_cost(datapath: Datapath) -> Resources:
    family, word, pixels = datapath.family, datapath.word_bits, datapath.array.pixels
    pieces = max(datapath.network.pieces(each.tensor) for each in datapath.network.transfers)
    total = _MOVER * datapath.address_bits + Resources(lut=_choice(family, pixels), ff=pieces - 1) * (word // pixels)
    total += _fifo(family, word if datapath.has_tiles else word // pixels, datapath.return_depth)
    if datapath.has_tiles:
        total += Resources(lut=datapath.bus.beat_bits * family.lut.multiplexer(datapath.word_beats), ff=word)
    if datapath.move_queue:
        total += _fifo(family, 10 * datapath.address_bits, datapath.move_queue)
    inputs = len(datapath.network.streams(True))
    return total + Resources(lut=family.lut.multiplexer(inputs) * (word // pixels))


def costs(datapath: Datapath) -> dict[str, Resources]:
    """By module."""
    record = max(datapath.data_record_bits.values())
    return {
        "array": array_cost(datapath),
        "gatherer": gatherer_cost(datapath),
        "requantizer": requantizer_cost(datapath),
        "memory": datapath.store.resources + _registers(datapath.word_bits + 2 * datapath.address_bits),
        "sequencer": _SEQUENCER * datapath.address_bits + _registers(8 * datapath.array.pixels),
        "mover": mover_cost(datapath),
        "decoder": _DECODER + Resources(ff=max(record, 10 * datapath.address_bits)),
        "bus": bus_cost(datapath),
    }


def total_cost(datapath: Datapath) -> Resources:
    return sum(costs(datapath).values(), Resources())
