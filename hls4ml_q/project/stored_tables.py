"""The loaded tables that a project's own sources declare, whichever release wrote them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from hls4ml_q.backends.base import Design
from hls4ml_q.backends.loading import ImageBuilder, padded, word_bits
from hls4ml_q.backends.units import Target
from hls4ml_q.backends.verilog.catalog import VerilogCatalog
from hls4ml_q.backends.verilog.parts import Rom
from hls4ml_q.backends.verilog.units.requantize import RescaleUnit, ThresholdsUnit
from hls4ml_q.host.image import RECORD_BITS

Sources = Mapping[str, bytes]

_STORE = re.compile(r"nnet::store<(\d+)>\((\w+)_table,")
_LAYER = re.compile(r"^// Layer (\w+):", re.MULTILINE)
_MEMORY = re.compile(r"nnet_loaded #\((.*?)\)\) (\w+)_rom(\d*) \(", re.DOTALL)


def cpp_tables(sources: Sources) -> list[tuple[str | None, ...]]:
    """For each, its place in the image, its name, its packing and its dimensions."""
    parameters, weights = (sources.get(f"firmware/{name}.h", b"").decode() for name in ("parameters", "weights"))
    text = re.sub(r"/\*.*?\*/|\s", "", weights)
    packings = {name: packing for packing, name in re.findall(r"nnet::packing<([^;]*)>(\w+)_packing;", text)}
    sizes = {name: bits + shape for bits, name, shape in re.findall(r"uint(\d+)_t(\w+)_table([\[\d\]]+)", text)}
    return [(place, name, packings.get(name), sizes.get(name)) for place, name in _STORE.findall(parameters)]


class _PlainThresholds(ThresholdsUnit):
    @cached_property
    def stored(self) -> dict[str, Rom]:
        thresholds = self._table("thresholds", self.layer.thresholds, self.layer.declared.get("thresholds"), False)
        return super().stored | {"thresholds": thresholds}


class _PlainRescale(RescaleUnit):
    def _parameter(self, name: str) -> Rom:
        table = self.layer.tables[name]
        if table.shape[1] > 1:
            table = table.take(np.arange(1 << self._search_levels), axis=1, mode="clip")
        return self._table(name, table, self.layer.declared.get(name))


def _loaded_roms(design: Design, plain: bool) -> Iterator[tuple[str, Rom]]:
    catalog = VerilogCatalog(Target.of(design.schedule.device, design.schedule.clock_period))
    for stage in design.schedule.stages:
        unit = catalog.unit(stage.layer, stage.implementation)
        tables = unit.tables
        if plain and isinstance(unit, ThresholdsUnit | RescaleUnit):
            kind = _PlainRescale if isinstance(unit, RescaleUnit) else _PlainThresholds
            tables = list(kind(stage.layer, stage.implementation, catalog.target).stored.values())  # type: ignore[arg-type]
        yield from ((stage.name, table) for table in tables if table.loaded)


def _memories(sources: Sources) -> dict[int, tuple[str, str, int, dict[str, int]]]:
    """By its first place in the image: a memory's layer, table, lane and parameters. Lanes may share a place."""
    memories: dict[int, tuple[str, str, int, dict[str, int]]] = {}
    for text in (data.decode() for name, data in sources.items() if name.endswith(".sv")):
        if layer := _LAYER.search(text):
            for listed, table, lane in _MEMORY.findall(text):
                parameters = {key: int(value) for key, value in re.findall(r"\.(\w+)\((\d+)", listed)}
                memories.setdefault(parameters["FIRST"], (layer[1], table, int(lane or 0), parameters))
    return memories


def rtl_records(design: Design, sources: Sources, plain: bool) -> bytes | None:
    """The design's values for the memories of this RTL, or None if those are not the design's.

    RTL whose ports.json has version 2 is `plain`: it does not want its thresholds sorted, nor its rounding constants
    added to its biases.
    """
    roms = {(layer, table.name): table for layer, table in _loaded_roms(design, plain)}
    memories, image = _memories(sources), ImageBuilder()
    if {memory[:2] for memory in memories.values()} != roms.keys():
        return None
    for first, (layer, name, lane, parameters) in sorted(memories.items()):
        table = roms[layer, name]
        if [parameters[key] for key in ("BITS", "DEPTH", "FOLD")] != [
            table.memory.bits,
            table.memory.depth,
            table.fold,
        ]:
            return None
        words = table.words[:, [lane % table.lanes]] if table.index_bits else table.words
        if image.add_table(padded(word_bits(words, table.type.width), table.fold), RECORD_BITS) != first:
            return None
    return image.image({}, design.interface).records
