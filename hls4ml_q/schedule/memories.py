"""Where weights and deep FIFOs may lie, from the plainest place to the last resort."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.engine.layers import EngineLayer
from hls4ml_q.errors import ConfigError
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Embedding, MatVec
from hls4ml_q.schedule.external_layers import savings, table_bits
from hls4ml_q.schedule.hints import Hint
from hls4ml_q.schedule.stages import Link, Schedule
from hls4ml_q.technology.devices import Device
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources

_FILLED = 0.8  # of a part's memory: weights that need more are not worth a try
_BESIDE_AN_ENGINE = 1 / 16  # of the block RAM, which a table may take there


@dataclass(frozen=True)
class Placement:
    memories: tuple[str | None, ...]  # that the search may choose from, where the user has not
    external: frozenset[str]  # the names of layers


@dataclass(frozen=True)
class Placements:
    in_bitstream: Placement  # each memory's size decides between LUTs and block RAM
    on_chip: Placement
    external: list[Placement]  # each with one more layer's weights in DDR


def placements(
    graph: LayerGraph, settings: Settings, hints: Mapping[str, Hint], device: Device, can_load: bool
) -> Placements:
    asked = {layer.name: settings.of_layer(layer.name, layer.node)("WeightMemory") for layer in graph.layers}
    if "ultra" in asked.values() and not device.has_ultra_rams:
        raise ConfigError(f"WeightMemory is ultra, but {device.part} has no UltraRAM. Choose auto, block or external.")
    asked = {name: memory or hints.get(name, {}).get("WeightMemory") for name, memory in asked.items()}
    external = frozenset(name for name, memory in asked.items() if memory == "external")
    has_external_memory = not device.serial or device.serial.flash is not None
    if external and not has_external_memory:
        raise ConfigError("WeightMemory is external, but the board has no flash that a design can read. Choose auto.")
    everywhere = (None, "lut", "ultra") if can_load and device.has_ultra_rams else (None, "lut")
    free = [name for name in _may_leave_the_chip(graph) if can_load and has_external_memory and not asked[name]]
    external |= _oversized_tables(graph, device).intersection(free)
    free = [name for name in free if name not in external]
    in_ddr = [Placement(everywhere, names) for names in _external_layers(graph, external, free, device)]
    return Placements(Placement((None,), external), Placement(everywhere, external), in_ddr)


def _engine(graph: LayerGraph) -> EngineLayer | None:
    return next((layer for layer in graph.layers if isinstance(layer, EngineLayer)), None)


def _may_leave_the_chip(graph: LayerGraph) -> list[str]:
    """An engine shares only a master to the DDR, and only with embeddings."""
    if not (engine := _engine(graph)):
        return [layer.name for layer in graph.layers]
    tables = [layer.name for layer in graph.layers if isinstance(layer, Embedding)]
    return tables if engine.plan.engine.bus.is_writable else []


def _oversized_tables(graph: LayerGraph, device: Device) -> set[str]:
    """The embeddings that are not worth a try on the chip. An engine has a way to the DDR, and a better use for RAM."""
    if not (capacity := device.capacity):
        return set()
    room = capacity.bram * device.family.block_ram.bits * (_BESIDE_AN_ENGINE if _engine(graph) else 1)
    return {layer.name for layer in graph.layers if isinstance(layer, Embedding) and table_bits(layer) > room}


def may_hold_weights(graph: LayerGraph, device: Device) -> bool:
    """False if what must stay on the chip is more than all its memories and LUTs together can store."""
    if not (capacity := device.capacity):
        return True
    saved, matrices = savings(graph), (layer for layer in graph.layers if isinstance(layer, MatVec))
    bits = sum(
        max(int(np.count_nonzero(layer.weights)) * layer.weight_type.width - max(saved.get(layer.name, 0), 0), 0)
        for layer in matrices
    )
    return bits <= _memory_bits(capacity, device.family) + capacity.lut * device.family.lut.depth


def _memory_bits(capacity: Resources, family: Family) -> float:
    return capacity.bram * family.block_ram.bits + (capacity.uram * family.large_ram.bits if family.large_ram else 0)


def _external_layers(
    graph: LayerGraph, external: frozenset[str], free: Collection[str], device: Device
) -> Iterator[frozenset[str]]:
    """Ever more of the `free` layers, from the one that saves most. The last set holds all that save anything."""
    if not (free and (capacity := device.capacity)):
        return
    room, saved = _memory_bits(capacity, device.family), savings(graph)
    on_chip = (layer for layer in graph.layers if layer.name not in external)
    bits = sum(table.values.size * table.type.width for layer in on_chip for table in layer.constants.values())
    order = sorted((name for name in free if saved.get(name, 0) > 0), key=saved.__getitem__)[::-1]
    for name in order:
        external, bits = external | {name}, bits - saved[name]
        if bits <= _FILLED * room or name == order[-1]:
            yield external


def fifos_for_large_ram(schedule: Schedule, may_widen: Collection[Link] = ()) -> dict[Link, int]:
    """While block RAM is the scarcer, the FIFOs that take most of it move to UltraRAM.

    Gives each with the number of its words that should lie side by side there, as UltraRAM has only one shape. That
    takes two width converters, so it is more than one only where it makes the block RAM suffice.
    """
    family, capacity, used, moved = schedule.device.family, schedule.device.capacity, schedule.resources, {}
    if not (capacity and capacity.uram and (ram := family.large_ram)):
        return {}
    row_bits = max(width for width, _ in ram.shapes)
    for link in sorted((link for link in schedule.links if link.resources.bram), key=lambda link: -link.resources.bram):
        widest = max(row_bits // link.bits, 1) if link in may_widen and used.bram > capacity.bram else 1
        shapes = {factor: (link.bits * factor, -(-link.depth // factor)) for factor in range(1, widest + 1)}
        urams, factor = min((ram.count(*shape), factor) for factor, shape in shapes.items())
        is_scarcer = used.bram / max(capacity.bram, 1) > max((used.uram + urams) / capacity.uram, _FILLED)
        if is_scarcer and family.suits_large_ram(*shapes[factor]):
            moved[link] = factor
            used += Resources(bram=-link.resources.bram, uram=urams)
    if may_widen and (used.bram > capacity.bram or used.uram > capacity.uram):
        return fifos_for_large_ram(schedule)
    return moved
