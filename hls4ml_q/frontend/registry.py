"""The table of ONNX ops that can be converted, and what a converter gets to work with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hls4ml_q.frontend.dtypes import FLOAT, integer_range
from hls4ml_q.frontend.traits import Subscripts, Trait
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.source import CHANNELS_LAST_DOMAIN, CONTINUOUS_DOMAIN, KNOWN_DOMAINS, SourceNode
from hls4ml_q.ir.types import IntType

INFINITY = 2.0**128  # stands for it: the first number past float32


class Unsupported(Exception):
    """Raised by a converter: what about the node cannot be built, and what to do about it."""


@dataclass(frozen=True, eq=False)
class Constant:
    value: np.ndarray
    bits: int | None = None  # of the quantizer that it came through, if any

    @property
    def exact_bits(self) -> int | None:
        """Those of its quantizer, or of its integer type."""
        return self.bits or (8 * self.value.itemsize if self.value.dtype.kind in "iu" else None)


class NodeContext:
    """One node with at least one varying input."""

    def __init__(
        self,
        node: SourceNode,
        operands: Sequence[Op | Constant | None],
        opset: int,
        dtypes: Mapping[str, str] | None = None,
    ) -> None:
        self.node, self.operands, self.opset, self._dtypes = node, operands, opset, dtypes or {}
        self.build = Composer(node.name)

    @property
    def channels_last(self) -> bool:
        return self.node.domain == CHANNELS_LAST_DOMAIN

    @property
    def continuous(self) -> bool:
        return self.node.domain == CONTINUOUS_DOMAIN

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.attributes.get(name, default)

    def required(self, name: str) -> Any:
        if name not in self.node.attributes:
            raise Unsupported(f"it lacks the attribute {name!r}. Export the model again")
        return self.node.attributes[name]

    def option(self, name: str, *choices: Any) -> Any:
        """An attribute that must be one of `choices`; the first is its default."""
        if (value := self.attribute(name, choices[0])) not in choices:
            raise Unsupported(f"{name}={value!r} cannot be built. Use {' or '.join(map(repr, choices))}")
        return value

    def operand(self, position: int) -> Op | Constant | None:
        return self.operands[position] if position < len(self.operands) else None

    def shape(self, position: int) -> tuple[int, ...]:
        """Of an input that varies or is constant. An absent one has no axes."""
        operand = self.operand(position)
        return () if operand is None else operand.shape if isinstance(operand, Op) else operand.value.shape

    def dtype(self, position: int) -> str:
        return self._dtypes.get(self.node.inputs[position], FLOAT)

    def integers(self, position: int) -> IntType | None:
        """What an input's element type holds, if that is an integer type."""
        return integer_range(self.dtype(position))

    def tensor(self, position: int = 0) -> Op:
        if not isinstance(operand := self.operand(position), Op):
            raise Unsupported(f"input {position} is constant or absent while another varies. Rewrite the operation")
        return operand

    def optional(self, position: int, attribute: str | None = None) -> np.ndarray | None:
        """A constant input, which older opsets give as `attribute`. An empty one counts as absent."""
        operand = self.operand(position)
        if isinstance(operand, Op):
            raise Unsupported(f"input {position} ({self.node.inputs[position]!r}) varies. It must be a constant")
        value = self.attribute(attribute or "") if operand is None else operand.value
        return None if value is None or np.size(value) == 0 else np.asarray(value)

    def constant(self, position: int, attribute: str | None = None) -> np.ndarray:
        """As `optional`, but it must be there, and be finite."""
        if (value := self.optional(position, attribute)) is None:
            raise Unsupported(f"it lacks input {position}. Export the model again")
        if not np.isfinite(value).all():
            name = self.node.inputs[position] if position < len(self.node.inputs) else attribute
            raise Unsupported(f"the constant {name!r} holds NaN or infinity. Check the training, and export again")
        return value

    def mask(self, position: int, attribute: str | None = None) -> np.ndarray:
        """As `constant`, but it may be infinite."""
        if (value := self.optional(position, attribute)) is not None and np.isinf(value).any():
            value = np.clip(value.astype(float), -INFINITY, INFINITY)
            return self.constant(position, attribute) if np.isnan(value).any() else value
        return self.constant(position, attribute)

    def axis(self, axis: Any, rank: int | None = None) -> int:
        rank = len(self.tensor().shape) if rank is None else rank
        if not -rank <= axis < rank:
            raise Unsupported(f"axis {axis} does not exist in a tensor of {rank} axes. Export the model again")
        return int(axis) % rank

    def spread(self, value: np.ndarray, axis: int) -> np.ndarray:
        """One value or one for each place along `axis`, shaped to broadcast against the first input."""
        shape = self.tensor().shape
        if value.size not in (1, shape[axis]):
            raise Unsupported(f"it has {value.size} parameters for {shape[axis]} channels. Export the model again")
        return value.reshape([-1 if i == axis % len(shape) else 1 for i in range(len(shape))])


Convert = Callable[[NodeContext], Op | Sequence[Op]]
AxisRule = Callable[[NodeContext], Subscripts]


@dataclass(frozen=True)
class Converter:
    convert: Convert
    attributes: tuple[str, ...]  # all that it implements; any other is refused
    notes: str
    any_domain: bool = False  # a user's op, which may come in a domain of their own
    axes: AxisRule | None = None
    traits: Trait = Trait.NONE
    weights: tuple[int, ...] = ()


CONVERTERS: dict[str, Converter] = {}


def converter_of(node: SourceNode) -> Converter | None:
    converter = CONVERTERS.get(node.op)
    return converter if converter and (node.domain in KNOWN_DOMAINS or converter.any_domain) else None


def has_trait(node: SourceNode, traits: Trait) -> bool:
    """Whether the node's op has any of these."""
    converter = converter_of(node)
    return converter is not None and bool(converter.traits & traits)


def weight_positions(node: SourceNode) -> tuple[int, ...]:
    """Of the inputs that are weights when they are constant. A loop has those of its body."""
    if step := node.step:
        read = {x for inner in step.body.nodes for i, x in enumerate(inner.inputs) if i in weight_positions(inner)}
        return tuple(place for place, x in enumerate(step.body.inputs) if x in read and step.is_shared(place))
    converter = converter_of(node)
    return converter.weights if converter else ()


def converts(
    *op_types: str,
    attributes: str = "",
    axes: AxisRule | None = None,
    traits: Trait = Trait.NONE,
    weights: Sequence[int] = (),
) -> Callable[[Convert], Convert]:
    """Register a converter. The first line of its docstring goes into the manual's table of ops.

    `axes` is a rule of `axis_rules.py`. Without one, no axis of the op can be a batch, or time under `Continuous`.
    `weights` are the positions of the inputs that `quantize` takes for weights when they are constant.
    Stack the decorator for ops that share a converter but differ in these.
    """

    def register(convert: Convert) -> Convert:
        notes = (convert.__doc__ or "").strip().partition("\n")[0]
        converter = Converter(convert, tuple(attributes.split()), notes, axes=axes, traits=traits, weights=(*weights,))
        CONVERTERS.update(dict.fromkeys(op_types, converter))
        return convert

    return register
