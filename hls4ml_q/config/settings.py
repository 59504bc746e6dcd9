"""Looks up a layer's settings: by name, then by type, then for the model."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hls4ml_q.config.classes import MATRIX_OPS, check_layer_types, classes_of
from hls4ml_q.errors import ConfigError, suggest
from hls4ml_q.ir.graph import identifier
from hls4ml_q.ir.source import SourceGraph, SourceNode
from hls4ml_q.ir.types import Precision

# How hls4ml renames a node when it converts it.
_HLS4ML_PREFIX = r"Dense|(?:Depthwise|Pointwise)?Conv[12]D|bn|inputlayer|constant"
_HLS4ML_NAME = re.compile(rf"(?:{_HLS4ML_PREFIX})_?(.+)|(.+)_(?:scale|rescale|act)")
_QUANTIZERS = ("Quant", "IntQuant", "BipolarQuant")


@dataclass(frozen=True)
class Given:
    """One setting, as the user wrote it."""

    level: str  # Model, LayerType or LayerName
    owner: str  # the type or name that it stands under
    key: str  # such as `PE` or `Precision.weight`
    value: Any = field(compare=False)

    @property
    def place(self) -> str:
        return ".".join(filter(None, ["HLSConfig", self.level, self.owner, self.key]))


@dataclass
class Usage:
    """What the steps up to lowering did with the settings. They write it, and it changes no setting."""

    applied: set[Given] = field(default_factory=set)
    precisions: dict[str, dict[str, str]] = field(default_factory=dict)  # that the compiler chose, by name and role


_Level = dict[str, list[Given]]  # by key; there are several if a layer is named in several ways


def _flattened(level: str, owner: str, entry: Mapping[str, Any]) -> list[Given]:
    roles = {f"Precision.{role}": value for role, value in entry.get("Precision", {}).items()}
    return [Given(level, owner, key, value) for key, value in {**entry, **roles}.items() if key != "Precision"]


@dataclass(frozen=True, eq=False)
class LayerSettings:
    """All that the user set for one layer. Calling it gives a key's value, or None."""

    given: Mapping[str, Sequence[Given]]  # by key. The first holds, and overrides the others

    def __call__(self, key: str) -> Any:
        return self.given[key][0].value if key in self.given else None


class Settings:
    def __init__(
        self,
        hls_config: Mapping[str, Any],
        source: SourceGraph,
        known_ops: Iterable[str] = (),
        usage: Usage | None = None,
        pinned: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        """`hls_config` has been through `schema.parse_hls_config`. `pinned` is an earlier `Usage.precisions`."""
        self.usage, self._pinned = usage or Usage(), pinned or {}
        self.model: dict[str, Any] = hls_config.get("Model", {})
        self.longest_name = source.longest_name
        self._ops = {node.name: node.op for node in source.nodes} | {port.name: "Input" for port in source.inputs}
        types = check_layer_types(hls_config.get("LayerType", {}), {*self._ops.values(), *known_ops})
        self._model = {given.key: [given] for given in _flattened("Model", "", self.model)}
        self._types = {
            kind: {given.key: [given] for given in _flattened("LayerType", kind, entry)}
            for kind, entry in types.items()
        }
        self._aliases = _Aliases(source)
        self._entries = {
            name: _flattened("LayerName", name, entry)
            for name, entry in hls_config.get("LayerName", {}).items()
            if name not in source.cut_away
        }
        self._names, self._unmatched = self._resolved(set())

    @property
    def given(self) -> list[Given]:
        """Every setting, from the model's to those by name."""
        general = (same for level in (self._model, *self._types.values()) for same in level.values())
        return [given for some in (*general, *self._entries.values()) for given in some]

    def with_layer_names(self, layers: Iterable[str]) -> Settings:
        """A copy that reads these names as the layers' own, even one that looks like a node's alias, as `fc0_act`."""
        renamed = copy.copy(self)
        renamed._names, renamed._unmatched = self._resolved(set(layers))
        return renamed

    def _resolved(self, own: set[str]) -> tuple[dict[str, _Level], list[str]]:
        """The entries of LayerName by the node or layer that they mean, and the names that mean no node."""
        names: dict[str, _Level] = {}
        unmatched = []
        for written in sorted(self._entries, key=lambda name: name in self._ops or name in own):  # the last wins
            name, role = (written, None) if written in own else self._aliases.resolve(written)
            if name is None:
                unmatched.append(written)
            level, entry = names.setdefault(name or written, {}), self._entries[written]
            if written not in own and self._aliases.is_part_of_quantizer(written):
                # There hls4ml means the type of the quantizer's codes, which is not that of its real values.
                entry = [given for given in entry if not given.key.startswith("Precision.")]
            if role:  # the entry is a constant's, and its precision goes to the node that reads it
                entry = [given for key in ("default", "result") for given in entry if given.key == f"Precision.{key}"]
            for given in entry:
                level.setdefault(f"Precision.{role}" if role else given.key, []).insert(0, given)
        return names, unmatched

    def check_names(self, layers: Iterable[str]) -> None:
        """Names that are no source node's must be those of layers that the compiler added."""
        known = {*layers, *self._ops}
        for name in self._unmatched:
            if name not in known:
                raise ConfigError(f"HLSConfig.LayerName: no layer is called {name!r}. {suggest(name, sorted(known))}")

    def _levels(self, names: Sequence[str]) -> Iterator[_Level]:
        yield from (self._names[name] for name in names if name in self._names)
        classes = [kind for name in names if name in self._ops for kind in classes_of(self._ops[name])]
        yield from (self._types[kind] for kind in classes if kind in self._types)

    def _candidates(self, key: str, *names: str) -> list[Given]:
        """All that sets this key for the layer that stands for `names`. The first of them holds."""
        return [given for level in (*self._levels(names), self._model) for given in level.get(key, ())]

    def of_layer(self, *names: str) -> LayerSettings:
        """For the layer that stands for `names`."""
        keys = {key for level in (*self._levels(names), self._model) for key in level}
        return LayerSettings({key: self._candidates(key, *names) for key in keys})

    def get(self, key: str, *names: str) -> Any:
        """The setting of the layer that stands for `names`, or None. It is noted as applied."""
        return self._applied(self._candidates(key, *names))

    def _applied(self, candidates: list[Given]) -> Any:
        """The first one's value. Those that it overrides count as applied if they say the same."""
        self.usage.applied.update(given for given in candidates if given.value == candidates[0].value)
        return candidates[0].value if candidates else None

    def _precision(self, levels: Iterable[_Level], roles: list[str]) -> Precision | None:
        text = self._applied(
            [given for level in levels for role in roles for given in level.get(f"Precision.{role}", ())]
        )
        return Precision.parse(text) if text else None

    def forced(self, name: str, role: str, *, by_default: bool = True) -> Precision | None:
        """A precision set on this node or its type. With `by_default`, one that is set for all its roles counts.

        Ask only where it would be applied: one that nothing asks for is reported as having no effect.
        """
        return self._precision(self._levels([name]), [role, "default"] if by_default else [role])

    def default(self, role: str) -> Precision | None:
        """The model's precision for unquantized tensors in this role."""
        return self._precision([self._model], [role, "default"])

    def choose(self, name: str, role: str, precision: Precision) -> Precision:
        """Every type that the compiler picks goes through here, so that stored work gets the one that it had."""
        self.get("Precision.maximum")  # has now had its say
        chosen = self.usage.precisions.setdefault(name, {})
        if earlier := sum(key.partition(".")[0] == role for key in chosen):  # a node can have several casts
            role = f"{role}.{earlier}"
        if pinned := self._pinned.get(name, {}).get(role):
            precision = Precision.parse(pinned)
        chosen[role] = str(precision)
        return precision

    def automatic(self, width: int, integer: int) -> Precision:
        """A rounding and saturating type of the compiler's choice, within `max_precision`."""
        if text := self.model.get("Precision", {}).get("maximum"):
            limit = Precision.parse(text)
            width, integer = min(width, limit.width), min(integer, limit.integer)
        return Precision(width, integer, True, "RND_CONV", "SAT")


class _Aliases:
    """The other names by which users know nodes, inputs and constants."""

    def __init__(self, source: SourceGraph) -> None:
        self._quantizers = {n for node in source.nodes if node.op in _QUANTIZERS for n in (node.name, node.onnx_name)}
        self._exact: dict[str, tuple[str, str | None]] = {}
        readers: dict[str, tuple[str, str | None]] = {}
        own: dict[str, tuple[str, str | None]] = {port.name: (port.name, None) for port in source.inputs}
        for node in reversed(source.nodes):
            folded = not source.varies(node)
            home = readers.get(node.outputs[0], (node.name, None)) if folded else (node.name, None)
            self._exact[node.onnx_name] = own[node.name] = home
            for position, tensor in enumerate(node.inputs):
                role = (home[1] if position == 0 else None) if folded else _role_of_constant(node, position)
                readers[tensor] = (home[0], role or "unused")
        self._exact |= {tensor: readers.get(tensor, (tensor, "unused")) for tensor in source.constants}
        self._exact |= {port.tensor: (port.name, None) for port in source.inputs} | own
        self._loose = {identifier(name).lower(): home for name, home in self._exact.items() if identifier(name)}

    def is_part_of_quantizer(self, name: str) -> bool:
        """hls4ml splits a quantizer into layers such as `Quant_4_scale` and `Quant_4_act`."""
        renamed = _HLS4ML_NAME.fullmatch(name)
        return bool(renamed and name not in self._exact and renamed[2] in self._quantizers)

    def resolve(self, name: str) -> tuple[str | None, str | None]:
        """The node that `name` stands for and, if it is a constant's name, the constant's role there."""
        renamed = _HLS4ML_NAME.fullmatch(name)
        for candidate in (name, *([renamed[1] or renamed[2]] if renamed else [])):
            if home := self._exact.get(candidate) or self._loose.get(identifier(candidate).lower()):
                return home
        return None, None


def _role_of_constant(node: SourceNode, position: int) -> str | None:
    if node.op in MATRIX_OPS:
        return "bias" if position == 2 else "weight"
    return {"Add": "bias", "Sub": "bias", "Mul": "scale"}.get(node.op)
