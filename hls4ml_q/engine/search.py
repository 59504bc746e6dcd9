"""Searches the array's shape, the memory's size and the ports for the smallest engine that reaches a rate."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import islice, product

from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.engine.bus import Bus
from hls4ml_q.engine.costs import total_cost
from hls4ml_q.engine.cycles import UnitPace
from hls4ml_q.engine.hardware import Datapath, scaling_lane
from hls4ml_q.engine.lanes import Products
from hls4ml_q.engine.layout import Array, Channels, Layout, band_widths
from hls4ml_q.engine.memories import Store
from hls4ml_q.engine.operations import Network
from hls4ml_q.engine.placement import words_for_all
from hls4ml_q.engine.plan import Plan
from hls4ml_q.engine.requantizer import Requantizer
from hls4ml_q.engine.reshaping import with_joined_pixels, with_rows_of
from hls4ml_q.engine.rough_cycles import RoughCycles
from hls4ml_q.engine.vector_units import VECTOR_LANES
from hls4ml_q.ir.geometry import divisors
from hls4ml_q.technology.resources import Resources

_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64)  # of PE and SIMD
_MOST_PIXELS = 32
_MOST_DRAINED = 16
_MOST_ROWS = 16
_MOST_PLANS = 40  # that are worked out in full, in search of one that is fast enough
_FASTEST_PLANS = 8  # and then in search of the fastest
_MOST_MISFITS = 12  # arrays that do not fit, after which the search turns to cheaper ones
_CHEAPER = 0.95
_SURELY = 0.85  # an array whose rough cost is within this share of the room fits as a rule
_SLOWEST_NEAR = 4  # an array that is so many times slower than the quickest is no candidate for the fastest


@dataclass(frozen=True)
class Wishes:
    fabric: Fabric
    buses: list[Bus]
    room: Resources  # that the engine may take
    sizes: Mapping[str, int] = field(default_factory=dict)  # those of PE, SIMD and Pixels that are given
    memory_bytes: int | None = None  # for activations, at most
    units: tuple[UnitPace, ...] = ()


def _has_memories(room: Resources, used: Resources) -> bool:
    return used.bram <= room.bram and used.uram <= room.uram


class Search:
    def __init__(self, network: Network, wishes: Wishes) -> None:
        self._network, self._wishes, self._family = network, wishes, wishes.fabric.family
        self._requantizer = cache(Requantizer)
        self._joined = cache(lambda factor: with_joined_pixels(network, factor) if factor > 1 else network)
        self._in_rows = cache(with_rows_of)
        self._widths = cache(band_widths)
        self._channels = cache(Channels)
        # Attention's matrices are read by rows and by columns, so the array is square.
        self._given_pe = wishes.sizes.get("PE", wishes.sizes.get("SIMD") if network.has_matrices else None)
        is_even = self._given_pe is None or self._given_pe % 2 == 0
        self._products = Products(network.operands, network.weights, self._family.dsp, is_even)
        self._rough = cache(partial(RoughCycles, products=self._products, bus=wishes.buses[-1], family=self._family))
        self._quickest_layout = cache(self._quickest)
        self._plans: dict[tuple[Array, Bus], Plan | None] = {}
        self._has_partner = any(each.partner for each in network.operations)

    def within(self, room: Resources, units: tuple[UnitPace, ...]) -> Search:
        """The same search beside other vector units. What does not depend on them is not worked out again."""
        other = copy(self)
        other._wishes, other._plans = replace(self._wishes, room=room, units=units), {}
        vars(other).pop("_candidates", None)
        return other

    def _arrays(self) -> Iterator[Array]:
        given, passes = self._wishes.sizes, self._network.passes

        def sizes(key: str, useful: int, step: int = 1) -> list[int]:
            if key in given:
                return [given[key]]
            options = [size for size in _SIZES if size % step == 0]
            return options[: sum(size < useful for size in options) + 1]

        pes = sizes("PE", max(len(each.weights) for each in passes), self._products.outputs)
        channels = max(each.source.channels for each in passes)
        simds = sizes("SIMD", min(channels, VECTOR_LANES) if self._network.units else channels)
        shapes = list(product(pes, simds))
        if self._network.has_matrices:
            sides = [self._given_pe] if self._given_pe else [pe for pe in pes if pe <= max(simds[-1], pes[0])]
            shapes = [(side, side) for side in sides]
        for pe, simd in shapes:
            drains = [each for each in divisors(math.gcd(pe, simd)) if each <= _MOST_DRAINED]
            for drain in [each for each in drains if pe <= _MOST_ROWS * each] or drains[-1:]:
                yield from (Array(pixels, pe, simd, drain) for pixels in self._pixel_counts)

    @cached_property
    def _pixel_counts(self) -> list[int]:
        """Only those that narrow the bands."""
        if "Pixels" in self._wishes.sizes:
            return [self._wishes.sizes["Pixels"]]
        counts, narrowest = [], math.inf
        for pixels in range(1, _MOST_PIXELS + 1):
            if (widths := self._widths(self._network, pixels)) and sum(widths.values()) < narrowest:
                counts.append(pixels)
                narrowest = sum(widths.values())
        return counts

    def _layouts(self, array: Array) -> Iterator[Layout]:
        """The first layer has few channels as a rule, so several of its pixels may share a word."""
        first = self._network.transfers[0].tensor
        factors = [each for each in divisors(first.width) if each * first.channels <= array.simd]
        for factor in sorted({1, *factors[-2:]}):
            if (network := self._joined(factor)) and (widths := self._widths(network, array.pixels)):
                yield Layout(network, array, self._channels(network, array.pe, array.simd, array.drain), widths)

    def _quickest(self, array: Array) -> Layout | None:
        return min(self._layouts(array), key=lambda layout: self._rough(layout.network).of(layout, ()), default=None)

    def _quick_cycles(self, array: Array) -> float:
        """Fewer than a frame can take."""
        layout = self._quickest_layout(array)
        return self._rough(layout.network).of(layout, self._wishes.units) if layout else math.inf

    @cached_property
    def _unit_costs(self) -> tuple[Resources, Resources, Resources]:
        """Roughly, of a multiplier in a DSP and in LUTs, and of a lane of the requantizer."""
        fabric, stages, bits = self._wishes.fabric, self._requantizer(self._network).stages, self._products.field_bits
        partner_bits = self._network.data_bits * self._has_partner
        lanes = (scaling_lane(fabric, n, stage, 1, partner_bits * bool(n), True) for n, stage in enumerate(stages))
        steps = Resources(lut=2 * sum(stage.step_levels * stage.step_bits for stage in stages))
        in_luts = Resources(
            lut=self._products.data.width * self._products.weights.width * 3 / self._family.lut.inputs + bits
        )
        in_dsp = Resources(lut=0.6 * bits, dsp=1 / self._products.outputs) if self._products.takes_dsps else in_luts
        return in_dsp, in_luts, sum((lane.resources for lane in lanes), steps)

    def _rough_cost(self, array: Array) -> Resources:
        """It errs on the low side."""
        in_dsp, in_luts, lane = self._unit_costs
        sums = Resources(lut=1.5 * self._requantizer(self._network).sums.width) * (array.pixels * array.pe)
        words = Resources(lut=4 * self._network.data_bits) * (array.pixels * array.simd)
        total = lane * (array.pixels * array.drain) + sums + words + in_dsp * array.multipliers
        beyond = max(total.dsp - self._wishes.room.dsp, 0)
        moved = beyond * self._products.outputs * (in_luts.lut - in_dsp.lut)
        return replace(total, lut=total.lut + moved, dsp=total.dsp - beyond, ff=0)

    @cached_property
    def _candidates(self) -> list[Array]:
        """That may fit, the cheapest first."""
        costs, room = {array: self._rough_cost(array) for array in self._arrays()}, self._wishes.room
        ordered = sorted(costs, key=lambda array: (costs[array].share(room), array))
        return [array for array in ordered if costs[array].lut <= room.lut] or ordered[:1]

    @cached_property
    def _results(self) -> int:
        return sum(each.result.size for each in self._network.operations)

    def _least_cycles(self, array: Array) -> float:
        return max(self._network.products / array.multipliers, self._results / (array.pixels * array.drain))

    def _with_multipliers(self, datapath: Datapath) -> Datapath:
        """The DSPs go where they save the most LUTs."""
        array, options = datapath.array, []
        for choices in product((True, False), repeat=len(datapath.scalings_in_dsps)):
            option = replace(datapath, scalings_in_dsps=choices)
            taken = sum(option.scaling_lane(number, 1).resources.dsp for number in range(len(choices)))
            if (left := self._wishes.room.dsp - taken * array.pixels * array.drain) >= 0:
                each = self._family.dsp.count(self._products.signed_data_bits, self._products.weight_bits)
                inputs = int(left) // (each * array.pixels * array.pe // self._products.outputs)
                options.append(replace(option, dsp_inputs=min(inputs, array.simd) * self._products.takes_dsps))
                if inputs >= array.simd:
                    break
        return min(options, key=lambda option: total_cost(option).lut)

    def _stores(self, datapath: Datapath) -> list[Store]:
        """Of each kind of RAM, the one that keeps all tensors on the chip, or else the deepest that fits."""
        array, room, found = datapath.array, self._wishes.room, []
        wanted = words_for_all(datapath.layout)
        if self._wishes.memory_bytes:
            wanted = min(wanted, max(8 * self._wishes.memory_bytes // datapath.word_bits, 1))
        for large in (False, True) if self._family.large_ram and room.uram else (False,):
            holding = partial(
                Store.holding, self._family, array.pixels * array.slices, array.drain * datapath.data_bits
            )
            words = wanted
            while words:
                store = holding(words, large)
                engine = replace(datapath, store=store, has_tiles=words < wanted)
                if _has_memories(room, store.resources) and _has_memories(room, used := total_cost(engine)):
                    found.append((words < wanted, -words, used.share(room), store))
                    break
                if large and store.bank_count == 1:
                    break
                fewer = max(store.bank_depth, store.depth // 8) if store.bank_count > 1 else store.depth // 4
                words = min(store.depth - fewer, words - 1)
        return [store for *_, store in sorted(found, key=lambda each: each[:3])]

    def _plan(self, array: Array, bus: Bus) -> Plan | None:
        """None if it does not fit."""
        if (array, bus) not in self._plans:
            self._plans[array, bus] = plan = self._worked_out(array, bus)
            if plan and self._family.placed(plan.resources).utilization(self._wishes.room) > 1:
                self._plans[array, bus] = None
        return self._plans[array, bus]

    def _datapath(self, array: Array, bus: Bus) -> Datapath | None:
        if not (layout := self._quickest_layout(array)):
            return None
        requantizer = self._requantizer(layout.network)
        if (network := self._in_rows(layout.network, array.pixels)) is not layout.network:
            if not (widths := self._widths(network, array.pixels)):
                return None
            layout = Layout(network, array, self._channels(network, array.pe, array.simd, array.drain), widths)
            requantizer = requantizer.for_network(network)
        least = Store.holding(
            self._family, array.pixels * array.slices, array.drain * layout.network.data_bits, 1, False
        )
        choices = (True,) * len(requantizer.stages)
        return self._with_multipliers(Datapath(layout, requantizer, self._wishes.fabric, bus, least, 0, choices))

    def _worked_out(self, array: Array, bus: Bus) -> Plan | None:
        datapath = self._datapath(array, bus)
        if not datapath or not datapath.has_room_for_counts or total_cost(datapath).lut > self._wishes.room.lut:
            return None
        return next(filter(None, (self._placed(datapath, store) for store in self._stores(datapath))), None)

    def _placed(self, datapath: Datapath, store: Store) -> Plan | None:
        depth = store.depth
        if self._wishes.memory_bytes:
            depth = min(depth, max(8 * self._wishes.memory_bytes // datapath.word_bits, 1))
        plan = Plan.of(replace(datapath, store=store), depth, self._wishes.units)
        is_too_long = (
            plan and datapath.bus.room and plan.engine.program_beats * datapath.bus.beat_bits > 8 * datapath.bus.room
        )
        return None if is_too_long else plan

    def _best_plan(self, array: Array) -> Plan | None:
        """With the most ports that fit."""
        narrowest, *wider = self._wishes.buses
        if not (plan := self._plan(array, narrowest)):
            return None
        return next(filter(None, (self._plan(array, bus) for bus in reversed(wider))), plan)

    def smallest(self, cycles: float) -> Plan | None:
        """Among those that take no more cycles."""
        may_do = (each for each in self._candidates if self._least_cycles(each) <= cycles)
        misfits = 0
        for array in islice((each for each in may_do if self._quick_cycles(each) <= cycles), _MOST_PLANS):
            if (plan := self._best_plan(array)) and plan.cycles <= cycles:
                options = (self._plan(array, bus) for bus in self._wishes.buses)
                return next(each for each in options if each and each.cycles <= cycles)
            if (misfits := 0 if plan else misfits + 1) >= _MOST_MISFITS:  # the others are larger still
                break
        return None

    def _quickest_first(self, allowed: Iterable[Array]) -> list[Array]:
        near, quickest = [], math.inf
        for array in sorted(allowed, key=self._least_cycles):
            if self._least_cycles(array) > _SLOWEST_NEAR * quickest:
                break
            near.append(array)
            quickest = min(quickest, self._quick_cycles(array))
        return sorted(near, key=lambda array: self._quick_cycles(array))

    @property
    def rough_cycles(self) -> float:
        """Of the fastest engine, without working any out."""
        fitting = [each for each in self._candidates if self._rough_cost(each).lut < _SURELY * self._wishes.room.lut]
        return self._quick_cycles(self._quickest_first(fitting)[0]) if fitting else math.inf

    def fastest(self, is_allowed: Callable[[Resources], bool] = lambda used: True) -> Plan | None:
        """Of those that fit."""
        best: Plan | None = None
        allowed = (array for array in self._candidates if is_allowed(self._rough_cost(array)))
        plans, misfits, dearest = 0, 0, math.inf
        for array in self._quickest_first(allowed):
            if plans >= _FASTEST_PLANS or (best and self._quick_cycles(array) >= best.cycles):
                break
            if (price := self._rough_cost(array).share(self._wishes.room)) > dearest:
                continue
            if plan := self._best_plan(array):
                plans, best = plans + 1, min(best or plan, plan, key=lambda each: each.cycles)
            elif (misfits := misfits + 1) > _MOST_MISFITS:
                dearest = _CHEAPER * price
        return best or self.smallest(math.inf)
