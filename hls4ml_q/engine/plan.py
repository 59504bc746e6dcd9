"""An engine with its cycles and its cost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from hls4ml_q.engine.costs import total_cost
from hls4ml_q.engine.cycles import Timeline, UnitPace, tiling_cost
from hls4ml_q.engine.hardware import Datapath, Engine
from hls4ml_q.engine.layout import Channels, Layout, band_widths
from hls4ml_q.engine.operations import Network, Operation, Task
from hls4ml_q.engine.placement import place
from hls4ml_q.engine.program import Program
from hls4ml_q.engine.requantizer import Requantizer
from hls4ml_q.engine.reshaping import with_joined_pixels, with_rows_of
from hls4ml_q.errors import ModelError
from hls4ml_q.technology.resources import Resources


@dataclass(frozen=True)
class Share:
    """A task's part of a frame: the cycles up to the end of each of its instructions, from the last end of any."""

    task: Task
    start: int
    cycles: int
    utilization: float  # of the multipliers, by the products that the model asks for
    bytes: int  # to and from the external memory
    bound: str
    tiles: int


@dataclass(frozen=True, eq=False)
class Plan:
    engine: Engine
    timeline: Timeline
    resources: Resources
    depth: int  # of the memory, as far as it is used

    @classmethod
    def of(cls, datapath: Datapath, depth: int, units: Sequence[UnitPace] = ()) -> Plan | None:
        """None if the memory is too small."""
        if not (placement := place(datapath.layout, depth, datapath.bus.is_writable)):
            return None
        datapath = replace(datapath, has_tiles=bool(placement.external))
        program = Program(datapath.layout, placement, depth, datapath.word_beats, partial(tiling_cost, datapath))
        engine = Engine.of(datapath, program)
        return cls(engine, Timeline(engine, {}, units), total_cost(engine), depth)

    @property
    def cycles(self) -> int:
        return self.timeline.cycles

    @cached_property
    def shares(self) -> list[Share]:
        spans, engine = self.timeline.spans, self.engine
        ends = sorted(((round(end), task) for task, span in spans.items() for end in span.ends), key=lambda e: e[0])
        cycles, now = Counter[Task](), 0
        for end, task in [*ends[:-1], (self.cycles, ends[-1][1])]:
            cycles[task], now = cycles[task] + end - now, end
        shares, start = [], 0
        for task, span in spans.items():
            products = task.products if isinstance(task, Operation) else 0
            utilization = min(products / engine.array.multipliers / max(cycles[task], 1), 1)
            tiles = engine.program.tiles[task]
            shares.append(Share(task, start, cycles[task], utilization, span.bytes, span.bound, tiles))
            start += cycles[task]
        return shares

    def with_network(self, fused: Network) -> Plan:
        """The same hardware, for a network that differs only in its weights and its constants."""
        built, array = self.engine, self.engine.array
        try:
            factor = built.network.transfers[0].tensor.channels // fused.transfers[0].tensor.channels
            network = with_joined_pixels(fused, factor) if factor > 1 else fused
            network = network and with_rows_of(network, array.pixels)
            if not network or _outline(network) != _outline(built.network):
                raise OverflowError("its layers would be fused in another way")
            requantizer = Requantizer(network, built.requantizer)
        except OverflowError as misfit:
            raise ModelError(f"the new weights do not suit this engine: {misfit}. Convert the new model.") from None
        widths = band_widths(network, array.pixels)
        assert widths
        layout = Layout(network, array, Channels(network, array.pe, array.simd, array.drain), widths)
        plan = Plan.of(replace(built, layout=layout, requantizer=requantizer), self.depth)
        assert plan
        paces = dict(zip(network.tasks, (self.timeline.paces.get(task, 1) for task in built.network.tasks)))
        return replace(plan, timeline=Timeline(plan.engine, paces, ()))


def _outline(network: Network) -> list[object]:
    operations = [
        (each.name, each.result.shape, network.offset(each.result), [bool(stage.steps) for stage in each.scalings])
        for each in network.operations
    ]
    return [network.data_bits, *operations]
