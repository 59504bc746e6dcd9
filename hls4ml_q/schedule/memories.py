"""Where weights and deep FIFOs may lie, from the plainest place to the last resort."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from hls4ml_q.config.settings import Settings
from hls4ml_q.errors import ConfigError
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.schedule.fetching import savings
from hls4ml_q.schedule.hints import Hint
from hls4ml_q.schedule.stages import Schedule
from hls4ml_q.technology.devices import Device
from hls4ml_q.technology.resources import Resources

_FILLED = 0.8  # of a part's memory: weights that need more are not worth a try


@dataclass(frozen=True)
class Placement:
    memories: tuple[str | None, ...]  # that the search may choose from, where the user has not
    external: frozenset[str]  # the names of layers


def placements(
    graph: LayerGraph, settings: Settings, hints: Mapping[str, Hint], device: Device, can_load: bool
) -> Iterator[Placement]:
    asked = {layer.name: settings.get("WeightMemory", layer.name, layer.node) for layer in graph.layers}
    if "ultra" in asked.values() and not device.has_ultra_rams:
        raise ConfigError(f"WeightMemory is ultra, but {device.part} has no UltraRAM. Choose auto, block or external.")
    asked = {name: memory or hints.get(name, {}).get("WeightMemory") for name, memory in asked.items()}
    external = frozenset(name for name, memory in asked.items() if memory == "external")
    yield Placement((None,), external)
    everywhere = (None, "lut", "ultra") if can_load and device.has_ultra_rams else (None, "lut")
    yield Placement(everywhere, external)
    if not (can_load and (capacity := device.capacity)):
        return
    saved = savings(graph)
    family = device.family
    room = capacity.bram * family.block_ram.bits + (capacity.uram * family.large_ram.bits if family.large_ram else 0)
    on_chip = (layer for layer in graph.layers if layer.name not in external)
    bits = sum(table.values.size * table.type.width for layer in on_chip for table in layer.constants.values())
    for name in sorted((name for name in saved if not asked[name] and saved[name] > 0), key=saved.__getitem__)[::-1]:
        external, bits = external | {name}, bits - saved[name]
        if bits <= _FILLED * room:
            yield Placement(everywhere, external)


def spill_fifos(schedule: Schedule) -> None:
    """While block RAM is the scarcer, the FIFOs that take most of it move to UltraRAM."""
    if not ((capacity := schedule.device.capacity) and capacity.uram):
        return
    for link in sorted(schedule.links, key=lambda link: -link.resources.bram):
        if link.resources.bram and schedule.device.family.suits_large_ram(link.bits, link.depth):
            used, urams = schedule.resources, schedule.device.family.large_rams(link.bits, link.depth)
            if used.bram / capacity.bram > max((used.uram + urams) / capacity.uram, _FILLED):
                link.ultra, link.resources = True, replace(link.resources, bram=0) + Resources(uram=urams)
