"""The candidate `dataflow`: a folded stage for each layer, joined by FIFOs."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from hls4ml_q.schedule import findings
from hls4ml_q.schedule.assembly import lay_out, with_fifos
from hls4ml_q.schedule.candidate import Proposal, Rank
from hls4ml_q.schedule.external_layers import holding
from hls4ml_q.schedule.goal import Goal
from hls4ml_q.schedule.hints import hinted_offers
from hls4ml_q.schedule.legal_offers import LegalOffers
from hls4ml_q.schedule.limits import MODEST
from hls4ml_q.schedule.memories import Placement, may_hold_weights, placements
from hls4ml_q.schedule.search import OfferSearch
from hls4ml_q.schedule.stages import Layout, Schedule
from hls4ml_q.schedule.wiring import Topology
from hls4ml_q.technology.resources import Resources

Demand = Callable[[Layout], bool]

_NEARLY_THE_SMALLEST, _NEARLY_AS_SMALL = 1.1, 1.01
_HOPELESS = 2  # times the part. A faster design can be smaller, as wider memories fill their blocks better
_WORTHWHILE_GAIN = 1.15  # in rate, for which another design is priced
_NEARLY_AS_FAST = 1.05  # less than the error of the estimates that decide what fits


class Dataflow:
    style = "dataflow"

    def rank(self, goal: Goal) -> Rank:
        """Stored foldings are those of a dataflow design, which must stay one."""
        if goal.has_hints:
            return Rank.PREFERRED
        return Rank.USUAL if may_hold_weights(goal.graph, goal.device) else Rank.LAST_RESORT

    def plan(self, goal: Goal) -> Proposal:
        """Weights leave the bitstream only if they must, as they then need loading, and they leave the chip last."""
        offers, places = LegalOffers(goal), placements(goal.graph, goal.settings, goal.hints, goal.device, goal.axi)
        tried = [plain := _Foldings(goal, offers, places.in_bitstream)]
        if goal.device.family.block_ram.name not in plain.lacks:
            return plain.proposal(tried)
        tried.append(on_chip := _Foldings(goal, offers, places.on_chip))
        if not on_chip.lacks:
            return on_chip.proposal(tried)
        tried += _with_external_weights(goal, offers, places.external, on_chip)
        if enough := [each for each in tried if not each.lacks and goal.is_met_by(each.best)]:
            return min(enough, key=lambda each: len(each.placement.external)).proposal(tried)
        if places.external and tried[-1].placement is not places.external[-1]:
            tried.append(_Foldings(goal, offers, places.external[-1]))
        nearest, design = _nearest(goal, tried)
        return nearest.proposal(tried, design)


def _nearest(goal: Goal, tried: Sequence[_Foldings]) -> tuple[_Foldings, Schedule]:
    """Where only a slower design fits, or none. Once one does, each plainer placement is tried from its rate up."""
    nearest, *plainer = reversed(tried)
    best = nearest.best
    for each in plainer:
        design = each.fastest_from(best.fps) if goal.fps and best.fits else each.best
        if design and goal.distance(design) <= goal.distance(best):
            nearest, best = each, design
    return nearest, best


def _with_external_weights(
    goal: Goal, offers: LegalOffers, places: Sequence[Placement], on_chip: _Foldings
) -> list[_Foldings]:
    """Those that were tried in search of the first placement that lacks nothing. Each moves one more layer out."""
    tried: dict[int, _Foldings] = {}

    def suffices(number: int) -> bool:
        if number not in tried:
            tried[number] = _Foldings(goal, offers, places[number])
        return not tried[number].lacks

    failed, number, least = -1, 0, on_chip.utilization
    while failed < len(places) - 1:
        if suffices(number):
            bisect_left(range(len(places)), True, failed + 1, number, key=suffices)
            break
        if (
            tried[number].utilization * _NEARLY_AS_SMALL >= least and number
        ):  # something else than weights fills the part
            break
        least = min(least, tried[number].utilization)
        failed, number = number, min(2 * number + 1, len(places) - 1)
    return [tried[number] for number in sorted(tried)]


def _fits(design: Layout) -> bool:
    return design.fits is not False


def _first(intervals: list[int], passes: Callable[[int], bool]) -> int | None:
    """Halve the rate until an interval passes, then look between the last two rates."""
    slow = fast = 0
    while not passes(intervals[slow]):
        if slow == len(intervals) - 1:
            return None
        fast, slow = slow, min(bisect_left(intervals, 2 * intervals[slow]), len(intervals) - 1)
    while slow - fast > 1 and intervals[slow] > _NEARLY_AS_FAST * intervals[fast]:
        middle = (fast + slow) // 2
        fast, slow = (fast, middle) if passes(intervals[middle]) else (middle, slow)
    return intervals[slow]


class _Foldings:
    """The cheapest design at each interval, with the weights in one placement."""

    def __init__(self, goal: Goal, offers: LegalOffers, placement: Placement) -> None:
        self._goal, self.placement = goal, placement
        self._topology = Topology(holding(goal.graph, placement.external)) if placement.external else goal.topology
        allowed = {layer: offers.of(layer, placement.memories) for layer in self._topology.layers}
        allowed |= hinted_offers(allowed, goal.hints) if goal.hints else {}
        self._search = OfferSearch(self._topology, allowed, offers.prices)
        # A model that is small enough to unroll keeps its array ports when folded.
        small = all(MODEST.unfolds(layer, layer.name in goal.adder_graphs) for layer in self._topology.layers)
        self._io_type = goal.io_type or ("io_parallel" if small else "io_stream")
        self._sized: dict[Layout, Schedule] = {}
        self._layouts: dict[int, Layout] = {}  # by interval

    @cached_property
    def _intervals(self) -> list[int]:
        """From the one that is wanted, up."""
        goal, intervals = self._goal, self._search.intervals
        wanted = max(goal.interval, goal.axi_cycles(goal.beat_bits_at(1)))
        return intervals[max(bisect_right(intervals, wanted) - 1, 0) :]

    def _with_fifos(self, layout: Layout) -> Schedule:
        if layout not in self._sized:
            self._sized[layout] = with_fifos(self._goal, layout)
        return self._sized[layout]

    def _laid_out(self, interval: int, taken: Resources | None = None) -> Layout:
        choices = self._search.cheapest(interval, self._goal.beat_bits_at(interval), taken, self._goal.clock_period)
        return lay_out(self._goal, self._topology, choices, self._io_type)

    def _layout(self, interval: int) -> Layout:
        if interval not in self._layouts:
            layout = self._laid_out(interval)
            if self._goal.fps and _fits(layout) and not _fits(schedule := self._with_fifos(layout)):
                fifos = sum((link.resources for link in schedule.links), Resources())
                roomier = self._laid_out(interval, replace(fifos, lut=0, ff=0))  # once more, with room for such FIFOs
                if _fits(roomier) and _fits(self._with_fifos(roomier)):
                    layout = roomier
            self._layouts[interval] = layout
        return self._layouts[interval]

    def _judged(self, interval: int) -> Layout:
        """With its FIFOs, unless it is too large without them: they take long to size, and only add to the cost."""
        layout = self._layout(interval)
        return self._with_fifos(layout) if _fits(layout) else layout

    def _meets(self, demand: Demand, interval: int) -> bool:
        return demand(self._layout(interval)) and demand(self._judged(interval))

    def fastest_from(self, fps: float) -> Schedule | None:
        """None unless a design fits at this rate."""
        found, cycles = None, round(1e9 / self._goal.clock_period / fps)
        while fast_enough := bisect_right(self._intervals, cycles):
            if not self._meets(self._goal.is_buildable, interval := self._intervals[fast_enough - 1]):
                break
            found, cycles = self._with_fifos(self._layout(interval)), int(interval / _WORTHWHILE_GAIN)
        return found

    @cached_property
    def _is_hopeless(self) -> bool:
        """Where the fastest and the slowest design are far too large, no other is searched."""
        ends = (self._intervals[0], self._intervals[-1])
        return bool(self._goal.device.capacity) and all(
            self._layout(interval).utilization > _HOPELESS for interval in ends
        )

    @cached_property
    def best(self) -> Schedule:
        """The fastest design, up to the target, that meets the first of the demands that any design meets."""
        goal = self._goal
        by_default: list[Demand] = [] if goal.asks_for_speed else [goal.is_modest_and_fed, goal.is_modest]
        for demand in () if self._is_hopeless else (*by_default, goal.is_buildable, _fits):
            if interval := _first(self._intervals, partial(self._meets, demand)):
                return self._with_fifos(self._layout(interval))
        # Nothing fits. A target is then kept; without one, the design is the fastest that is nearly the smallest.
        if goal.fps:
            return self._with_fifos(self._layout(self._intervals[0]))
        least = math.inf
        for layout in sorted(self._layouts.values(), key=lambda each: each.utilization):
            least = min(least, self._with_fifos(layout).utilization) if layout.utilization < least else least
        small = (each for _, each in sorted(self._layouts.items()) if each.utilization <= _NEARLY_THE_SMALLEST * least)
        return next(each for each in map(self._with_fifos, small) if each.utilization <= _NEARLY_THE_SMALLEST * least)

    @property
    def _wanted(self) -> Layout:
        if self._goal.fps:
            return self._judged(self._intervals[0])
        return self._layout(self._intervals[-1]) if self._is_hopeless else self.best

    @property
    def lacks(self) -> list[str]:
        """The resources that run out at the target, or without one in every design."""
        return self._goal.device.lacks(self._wanted.resources) if self._goal.device.capacity else []

    @property
    def utilization(self) -> float:
        return self._wanted.utilization

    @property
    def designs(self) -> list[Layout]:
        """Those that were tried."""
        return [self._sized.get(layout, layout) for layout in self._layouts.values()]

    def proposal(self, tried: Sequence[_Foldings], design: Schedule | None = None) -> Proposal:
        best = design or self.best
        if self._goal.is_met_by(best):
            return Proposal(best, findings.rate_limit(self._goal, best, self._search.fewest_cycles))
        used = [design.resources for each in tried for design in (*each.designs, best)]
        limit = findings.rate_limit(self._goal, best, self._search.fewest_cycles, self.designs)
        return Proposal(best, limit, Resources(*map(min, zip(*used))))
