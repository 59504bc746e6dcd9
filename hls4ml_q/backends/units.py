"""A unit is all that one backend knows of a layer: the ways to build it, their cost, and what its template reads."""

from __future__ import annotations

import pkgutil
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from itertools import product, starmap
from typing import Any, ClassVar, Generic, TypeVar, cast

from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.host.port import Interface
from hls4ml_q.ir.layers import Folding, Layer
from hls4ml_q.ir.layers.recurrent import PacedFolding
from hls4ml_q.schedule.limits import Limits
from hls4ml_q.schedule.offers import Implementation
from hls4ml_q.schedule.padding import Padding
from hls4ml_q.schedule.stages import Stage
from hls4ml_q.technology.delays import TimedPath
from hls4ml_q.technology.devices import Device
from hls4ml_q.technology.family import Family
from hls4ml_q.technology.resources import Resources

AnyLayer = TypeVar("AnyLayer", bound=Layer, covariant=True)
UNCOUNTED = "its cycles and FIFOs are counted, but not its arithmetic"


@dataclass(frozen=True)
class Target:
    """What a design is built for."""

    family: Family
    clock_period: float
    has_ultra_rams: bool = False

    @classmethod
    def of(cls, device: Device, clock_period: float) -> Target:
        return cls(device.family, clock_period, device.has_ultra_rams)

    def fabric(self, usable: float = 1) -> Fabric:
        """`usable` is the share of the clock period that logic may take."""
        return Fabric(self.family, round(1000 * self.clock_period * usable))

    @cached_property
    def stream_fabric(self) -> Fabric:
        """For the lanes of RTL stages between streams."""
        return Fabric(self.family, self.family.delays.usable(self.clock_period), streamed=True)


class Unit(ABC, Generic[AnyLayer]):
    """A layer at one implementation. It is the planner's `Offer`.

    A subclass that sets `kinds` describes the layers of those kinds, and needs only to lie in its backend's `units`.
    """

    kinds: ClassVar[tuple[str, ...]] = ()
    registry: ClassVar[dict[str, list[type[Any]]]]  # one for each backend

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if Unit in cls.__bases__:
            cls.registry = defaultdict(list)
        for kind in vars(cls).get("kinds", ()):
            cls.registry[kind].append(cls)

    def __init__(self, layer: AnyLayer, implementation: Implementation, target: Target) -> None:
        self.implementation, self.target, self.wired = implementation, target, implementation.wired
        self.family = target.family
        self.lanes = implementation.lanes(layer)
        built = (layer, implementation.folding) if self.wired else layer.with_wide_pixels(implementation.folding)
        self.layer, self.folding = cast(tuple[AnyLayer, Folding], built)

    @classmethod
    def builds(cls, implementation: Implementation) -> bool:
        """Tells apart several units of one kind."""
        return True

    @property
    def applies(self) -> bool:
        """Tells apart units of one kind by the layer's folding."""
        return True

    @property
    def multiplier_choices(self) -> Sequence[str | None]:
        """What `Implementation.multiplier` may be at this folding. If there is none, the folding is not offered."""
        return (None,)

    @property
    def memory_choices(self) -> Sequence[str | None]:
        """What `Implementation.memory` may be at this folding. The first stands in for any other that is wanted."""
        return (None,)

    @property
    def weight_place(self) -> dict[str, Any]:
        """The fields of `Constants` that say where its weights lie."""
        return {"storage": self.implementation.memory, "loaded": self.implementation.loads(self.layer)}

    @property
    def buffers(self) -> Sequence[tuple[int, int]]:
        """The width and depth of each memory for codes that could be an UltraRAM."""
        return ()

    def pace(self, pause: int) -> None:
        """Tell the planner how long the layer waits for its own results."""
        self.folding = PacedFolding(self.folding.pe, self.folding.simd, pause=pause)
        self.implementation = replace(self.implementation, folding=self.folding)

    def is_ultra(self, bits: int, depth: int) -> bool:
        """Of one of `buffers`."""
        return self.implementation.ultra_buffers and self.family.suits_large_ram(bits, depth)

    @property
    @abstractmethod
    def resources(self) -> Resources: ...

    @property
    @abstractmethod
    def latency(self) -> int: ...

    @property
    def longest_path(self) -> TimedPath | None:
        """None if the backend leaves timing to another compiler."""
        return None

    @property
    def obstacle(self) -> str | None:
        return None

    @property
    def inner(self) -> Sequence[Stage]:
        """Layers that it holds, which get a config or a module of their own."""
        return ()

    @property
    def note(self) -> str | None:
        return None


AnyUnit = TypeVar("AnyUnit", bound=Unit[Layer])


def offers_of(
    classes: Sequence[type[AnyUnit]],
    layer: Layer,
    plain: Implementation,
    target: Target,
    memories: Collection[str | None] = (None,),
) -> Iterator[AnyUnit]:
    """Each way in which these units build a layer at the folding of `plain`."""
    for unit_class in classes:
        if not (unit := unit_class(layer, plain, target)).applies:
            continue
        places = [memory for memory in unit.memory_choices if memory in memories] or unit.memory_choices[:1]
        large = target.has_ultra_rams and any(starmap(target.family.suits_large_ram, unit.buffers))
        ultras = (False, True) if large else (False,)
        for multiplier, memory, ultra in product(unit.multiplier_choices, places, ultras):
            implementation = replace(plain, multiplier=multiplier, memory=memory, ultra_buffers=ultra)
            yield unit if implementation == plain else unit_class(layer, implementation, target)


@cache
def _import_modules_of(package: str) -> None:
    for module in pkgutil.iter_modules(import_module(package).__path__):
        import_module(f"{package}.{module.name}")


class UnitCatalog(ABC, Generic[AnyUnit]):
    """The planner's `Catalog`, from the units in one package."""

    limits: Limits
    places_registers: bool
    package: ClassVar[str]
    users_unit: type[AnyUnit]  # stands for a layer that a user added without a unit

    def __init__(self, target: Target) -> None:
        _import_modules_of(self.package)
        self.target = target

    def at_clock(self, period: float) -> UnitCatalog[AnyUnit]:
        return type(self)(replace(self.target, clock_period=period))

    @abstractmethod
    def fifo(self, bits: int, depth: int) -> Resources: ...

    @property
    def fabric(self) -> Fabric:
        return self.target.fabric()

    def wrapper(self, interface: Interface, interval: int) -> tuple[int, Resources] | None:
        return None

    def builds(self, kind: str) -> bool:
        return bool(self.users_unit.registry.get(kind))

    def _classes(self, layer: Layer) -> list[type[AnyUnit]]:
        classes = self.users_unit.registry.get(layer.kind)
        if not classes and type(layer).__module__.startswith("hls4ml_q."):
            raise NotImplementedError(f"{self.package} has no unit for the built-in layers of kind {layer.kind!r}")
        return classes or [self.users_unit]

    def offers(
        self,
        layer: Layer,
        folding: Folding,
        wired: bool = False,
        memories: Collection[str | None] = (None,),
        padding: Padding | None = None,
    ) -> Iterator[AnyUnit]:
        plain = Implementation(folding, wired=wired, padding=padding)
        return offers_of(self._classes(layer), padding.layer if padding else layer, plain, self.target, memories)

    def unit(self, layer: Layer, implementation: Implementation) -> AnyUnit:
        units = (
            each(layer, implementation, self.target) for each in self._classes(layer) if each.builds(implementation)
        )
        return next(unit for unit in units if unit.applies)
