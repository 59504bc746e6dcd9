"""One requantizer for all of a model's operations: its widths, its shifts, and each channel's constants."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

import numpy as np

from hls4ml_q.engine.operations import Network, Operation, Pass, Scaling, Steps
from hls4ml_q.engine.records import Format
from hls4ml_q.ir.layers.matvec import BIPOLAR
from hls4ml_q.ir.types import ZERO, IntType

_RELOAD_ROOM = 6  # bits by which reloaded constants may outgrow those that the design was made with


def container(values: IntType) -> IntType:
    return IntType.of_width(values.width, values.signed)


@dataclass(frozen=True, eq=False)
class Stage:
    """The hardware for the operations' first scalings, or for their second."""

    operand: IntType
    shifts: tuple[int, ...]
    settings: Format  # that the channels of a slice share
    constants: Format  # of each channel
    result_bits: int
    step_levels: int = 0  # of its binary search
    step_bits: int = 0  # of the signed value that it searches for

    @property
    def scaled_bits(self) -> int:
        return max(self.result_bits, self.step_bits)

    def holds(self, steps: Steps, searched: IntType) -> bool:
        return len(steps.starts) <= 1 << self.step_levels and (searched | BIPOLAR).width <= self.step_bits


@dataclass(frozen=True, eq=False)
class Use:
    """A stage's records for one piece of a pass's results."""

    settings: dict[str, int]
    constants: dict[str, np.ndarray]  # each with an entry for each of the pass's channels


class Requantizer:
    def __init__(self, network: Network, built: Requantizer | None = None) -> None:
        """With `built`, it takes that one's hardware, and raises an OverflowError if its constants do not fit."""
        self.network = network
        self._reloads = any(layer.declared for layer in network.inside)
        self._count = max(len(operation.scalings) for operation in network.operations)
        self._scalings = {
            each: [self._scalings_of(operation, each, piece) for piece in range(network.pieces(operation.result))]
            for operation in network.operations
            for each in operation.passes
        }

        if built:
            self.stages = built.stages
            self._check_fits()

    def for_network(self, other: Network) -> Requantizer:
        """For the same passes over tensors of other shapes."""
        moved = copy(self)
        moved.network, moved.stages = other, self.stages
        moved._scalings = dict(zip(other.passes, self._scalings.values(), strict=True))
        return moved

    def _scalings_of(self, operation: Operation, each: Pass, piece: int) -> list[Scaling]:
        """For the pass's channels, from sums of stored values. Unused stages pass the value on."""
        start = sum(operation.result.parts[: each.part])
        own = slice(start, start + len(each.weights))
        scalings = []
        for whole in operation.scalings:
            arrays = {name: getattr(whole, name)[own] for name in ("multiplier", "partner_gain", "bias", "tie")}
            limits = whole.limits and (whole.limits[0][own], whole.limits[1][own])
            scalings.append(replace(whole, limits=limits, **arrays))
        if not each.matrix:
            lost = np.add(*each.weight_sums).astype(object) * self.network.operand_offset(each) + each.skipped
            scalings[0] = replace(scalings[0], bias=scalings[0].bias + scalings[0].multiplier * lost)
        scalings[-1] = replace(scalings[-1], shift=scalings[-1].shift + piece * self.network.data_bits)
        return scalings + [Scaling.identity(len(each.weights), ZERO)] * (self._count - len(scalings))

    @cached_property
    def sums(self) -> IntType:
        """Holds every sum of products, and any one product."""
        network = self.network
        ends = network.weights * network.operands
        for each in network.passes:
            operand = IntType.of_width(network.turns(each) * network.operand_bits, False)
            if each.matrix:
                ends |= each.weight_type * each.source.type * each.channels.shape[1]
            elif self._reloads:
                ends |= network.weights * operand * each.taps * each.channels.shape[1]
            else:
                ends |= IntType(int(each.weight_sums[0].min()), int(each.weight_sums[1].max())) * operand
        return container(ends)

    @cached_property
    def stages(self) -> list[Stage]:
        operands = [self.sums]
        if self._count > 1:
            passed = (each.scalings[0].result for each in self.network.operations if len(each.scalings) > 1)
            operands.append(container(reduce(or_, passed, IntType.of_width(self.network.data_bits, True))))
        result_bits = [*(operand.width for operand in operands[1:]), self.network.data_bits]
        return [self._stage(number, *sizes) for number, sizes in enumerate(zip(operands, result_bits))]

    def _stage(self, number: int, operand: IntType, result_bits: int) -> Stage:
        scalings = [scalings[number] for pieces in self._scalings.values() for scalings in pieces]
        room = _RELOAD_ROOM * self._reloads
        shifts = _fewest_shifts(scalings)
        shifts += (shifts[-1] + room,) if room else ()
        uses = list(self._uses(number, shifts))
        settings = Format.holding(use.settings for use in uses)
        ranges: dict[str, IntType] = {}
        for name, values in (item for use in uses for item in use.constants.items()):
            ranges[name] = IntType.of(values) | ranges.get(name, IntType.of(values))
        if room:
            ranges = _with_room(ranges, operand, max(shifts), [each.range for each in scalings if each.limits])
            flags = {"tie_parity": IntType(0, 1), "clamps": IntType(0, int("floor" in ranges))}
            settings = Format({**settings.ranges, **flags, "shift": IntType.of_width(len(shifts), False)})
        stepped = [each for each in scalings if each.steps]
        levels = max(((len(each.steps.starts) - 1).bit_length() or 1 for each in stepped if each.steps), default=0)
        step_bits = max(((each.range | BIPOLAR).width + room for each in stepped), default=0)
        return Stage(operand, shifts, settings, Format(ranges), result_bits, levels + bool(levels and room), step_bits)

    def _uses(self, number: int, shifts: Sequence[int]) -> Iterator[Use]:
        for operation in self.network.operations:
            for each in operation.passes:
                for piece in range(len(self._scalings[each])):
                    yield self.use(operation, each, piece, number, shifts)

    def use(self, operation: Operation, each: Pass, piece: int, number: int, shifts: Sequence[int]) -> Use:
        """The constants are scaled up to the nearest shift that the stage has."""
        scaling = self._scalings[each][piece][number]
        choice = next((place for place, shift in enumerate(shifts) if shift >= scaling.shift), None)
        if choice is None:
            raise OverflowError(f"layer {operation.name!r} needs a shift of {scaling.shift} bits")
        arrays = {name: getattr(scaling, name) for name in ("multiplier", "partner_gain", "bias", "tie")}
        constants = {name: values << shifts[choice] - scaling.shift for name, values in arrays.items()}
        settings = {"shift": 1 << choice, "clamps": bool(scaling.limits), "has_steps": bool(scaling.steps)}
        if scaling.limits:
            constants |= dict(zip(("floor", "ceiling"), scaling.limits))
        if scaling.tie.any():
            settings["tie_parity"] = scaling.tie_parity
        if number:
            settings["multiplies"] = operation.multiplies
            if operation.partner:
                settings["partner_signed"] = operation.partner.type.signed
        return Use(settings, constants)

    def _check_fits(self) -> None:
        for number, stage in enumerate(self.stages):
            for operation in self.network.operations:
                scaling = operation.scalings[number] if number < len(operation.scalings) else None
                if scaling and scaling.steps and not stage.holds(scaling.steps, scaling.range):
                    raise OverflowError(f"the activation of layer {operation.name!r} has more steps, or finer ones")
            for use in self._uses(number, stage.shifts):
                wanted = [(stage.constants, name, IntType.of(values)) for name, values in use.constants.items()]
                wanted += [(stage.settings, name, IntType(value, value)) for name, value in use.settings.items()]
                for format, name, values in wanted:
                    if (held := format.ranges.get(name, ZERO)) | values != held:
                        raise OverflowError(f"the requantizer's {name} needs more bits than were built")


def _multiplier_bits(scaling: Scaling) -> int:
    return (IntType.of(scaling.multiplier) | IntType.of(scaling.partner_gain)).magnitude.bit_length()


def _fewest_shifts(scalings: Sequence[Scaling]) -> tuple[int, ...]:
    """A scaling can take a longer shift than its own, as far as the widest multiplier leaves it room."""
    needs = {(each.shift, _multiplier_bits(each)) for each in scalings}
    widest, chosen = max(bits for _, bits in needs), list[int]()
    for shift, bits in sorted(needs, reverse=True):
        if not chosen or chosen[-1] - shift > widest - bits:
            chosen.append(shift)
    return tuple(sorted(set(chosen)))


def _with_room(ranges: dict[str, IntType], operand: IntType, shift: int, limits: list[IntType]) -> dict[str, IntType]:
    def grown(values: IntType) -> IntType:
        return IntType.of_width((values | BIPOLAR).width + _RELOAD_ROOM, True)

    roomy = {"multiplier": grown(ranges["multiplier"]), "tie": IntType(0, (1 << shift) - 1)}
    roomy["partner_gain"] = grown(ranges["partner_gain"]) if ranges["partner_gain"] != ZERO else ZERO
    roomy["bias"] = container(grown(ranges["bias"]) | roomy["multiplier"] * operand)
    return roomy | ({name: grown(reduce(or_, limits)) for name in ("floor", "ceiling")} if limits else {})
