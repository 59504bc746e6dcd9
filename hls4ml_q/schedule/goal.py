"""What the user asks of a design, resolved once for all candidates."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from hls4ml_q.config.settings import LayerSettings, Settings
from hls4ml_q.errors import ConfigError
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Folding, Layer
from hls4ml_q.schedule import legality
from hls4ml_q.schedule.board_limits import next_clock_period
from hls4ml_q.schedule.hints import Hint
from hls4ml_q.schedule.limits import MODEST, Limits
from hls4ml_q.schedule.offers import Catalog
from hls4ml_q.schedule.search import COMFORTABLE
from hls4ml_q.schedule.stages import Layout
from hls4ml_q.schedule.wiring import Topology
from hls4ml_q.technology.delays import TimedPath
from hls4ml_q.technology.devices import Device

_BEAT_WIDTHS = (32, 64, 128, 256, 512, 1024)
_SPEED_KEYS = (*legality.KNOBS, "ReuseFactor", "ParallelizationFactor")
_ROUNDING = 1e-9  # a target that is exactly a design's rate must give that design


@dataclass(frozen=True, eq=False)
class Goal:
    graph: LayerGraph
    settings: Settings
    catalog: Catalog
    device: Device
    clock_period: float
    io_type: str | None = None
    axi: bool = False
    beat_bits: int | None = None  # else the board's, else the narrowest that keeps up
    hints: Mapping[str, Hint] = field(default_factory=dict)  # by layer name

    @cached_property
    def topology(self) -> Topology:
        return Topology(self.graph)

    @cached_property
    def layer_settings(self) -> Mapping[str, LayerSettings]:
        """By layer name. A layer also takes the settings of the nodes that were fused into it."""
        names = dict.fromkeys(layer.name for layer in self.topology.layers)
        self.settings.check_names(names)
        fused = defaultdict(list)
        for node, home in self.graph.homes.items():
            if node not in names:
                fused[home].append(node)
        return {name: self.settings.of_layer(name, *fused[name]) for name in names}

    def setting(self, layer: Layer) -> LayerSettings:
        """Width converters and the AXI ends have none."""
        return self.layer_settings.get(layer.name) or LayerSettings({})

    @property
    def fps(self) -> float | None:
        return self.settings.model.get("TargetFPS")

    @cached_property
    def interval(self) -> int:
        """The most cycles that a frame may take. It is 1 without a target, and 0 for one above the clock's rate."""
        return int(min(1e9 / self.clock_period / self.fps * (1 + _ROUNDING), sys.maxsize)) if self.fps else 1

    @property
    def latency_ns(self) -> float | None:
        return self.settings.model.get("TargetLatency")

    @property
    def latency_cycles(self) -> int | None:
        return int(self.latency_ns / self.clock_period + _ROUNDING) if self.latency_ns else None

    @property
    def handshake(self) -> bool:
        return self.settings.model.get("Handshake") is not False

    @property
    def needs_fixed_latency(self) -> bool:
        return not self.handshake or self.latency_ns is not None

    @property
    def style(self) -> str | None:
        """The architecture that the settings ask for, if any."""
        return "pipeline" if self.needs_fixed_latency else self.settings.model.get("PipelineStyle")

    @cached_property
    def has_hints(self) -> bool:
        return not self.hints.keys().isdisjoint(self.layer_settings)

    @cached_property
    def adder_graphs(self) -> frozenset[str]:
        """The names of the layers that must be built by distributed arithmetic."""
        layers, limits = self.topology.layers, self.catalog.limits
        return frozenset(each.name for each in layers if legality.wants_adder_graph(each, self.setting(each), limits))

    @cached_property
    def asks_for_speed(self) -> bool:
        if self.fps or self.has_hints or self.adder_graphs or self.needs_fixed_latency:
            return True
        return any(setting(key) for setting in self.layer_settings.values() for key in _SPEED_KEYS)

    @property
    def limits(self) -> Limits:
        return self.catalog.limits if self.asks_for_speed or self.style else MODEST

    @cached_property
    def products(self) -> int:
        """Those of all layers with weights, for one pixel."""
        return sum(layer.unrolled(layer.widest) for layer in self.graph.layers if legality.has_weights(layer))

    @property
    def may_unroll(self) -> bool:
        """Adder graphs take long to find and to compile, which nobody expects of a large model at its default speed."""
        return self.asks_for_speed or self.products <= (MODEST.design_operations or 0)

    def axi_cycles(self, beat_bits: int | None) -> int:
        """That a frame takes on the busier of the two AXI streams."""
        if not beat_bits:
            return 1
        sides = (self.graph.inputs, self.graph.outputs)
        return max(sum(layer.port.beats(beat_bits) for layer in side) for side in sides)

    def beat_bits_at(self, interval: int) -> int | None:
        """The width of the AXI streams of a design with this interval. None without an AXI top."""
        if not self.axi:
            return None
        slot = max(layer.port.slot_bits for layer in (*self.graph.inputs, *self.graph.outputs))
        if self.beat_bits and self.beat_bits < slot:
            raise ConfigError(f"AxiWidth is {self.beat_bits}, but a port's values take {slot} bits. Raise it.")
        if fixed := self.beat_bits or (self.device.board and self.device.board.memory_port_bits):
            return max(fixed, slot)
        enough = (bits for bits in _BEAT_WIDTHS if bits >= slot and self.axi_cycles(bits) <= interval)
        return next(enough, _BEAT_WIDTHS[-1])

    def meets_clock(self, path: TimedPath | None) -> bool:
        return path is None or path.period <= self.clock_period * (1 + _ROUNDING)

    def slowed_for(self, path: TimedPath) -> Goal:
        """The same goal at the nearest clock that this path allows."""
        period = next_clock_period(self.device.board if self.axi else None, path.period)
        return replace(self, clock_period=period, catalog=self.catalog.at_clock(period))

    def is_buildable(self, design: Layout) -> bool:
        return design.fits is not False and not legality.oversized_converters(design.stages, self.limits)

    def is_modest(self, design: Layout) -> bool:
        """Well within the device and the tool's limits, as a design should be that nobody asked to be fast."""
        used, capacity = self.device.placed(design.resources), self.device.capacity
        if capacity and (used.lut > COMFORTABLE * capacity.lut or used.ff > COMFORTABLE * capacity.ff):
            return False
        least = sum(stage.layer.unrolled(Folding()) for stage in design.stages)
        return design.operations <= max(MODEST.design_operations or 0, 2 * least) and self.is_buildable(design)

    def is_modest_and_fed(self, design: Layout) -> bool:
        return (not design.feed or design.feed.keeps_up_with(design.interval)) and self.is_modest(design)

    def is_acceptable(self, design: Layout) -> bool:
        """Whether its size and its ports' rate leave nothing to wish for."""
        return self.is_buildable(design) if self.asks_for_speed else self.is_modest_and_fed(design)

    def is_met_by(self, design: Layout) -> bool:
        return design.fits is not False and (not self.fps or design.fps >= self.fps * (1 - _ROUNDING))

    def distance(self, design: Layout) -> tuple[float, float]:
        """Least for the design that comes nearest: one that fits, and then the one nearest to the target rate."""
        excess = design.utilization if design.fits is False else 0
        return excess, max(self.fps / design.fps * (1 - _ROUNDING), 1) if self.fps else 1
