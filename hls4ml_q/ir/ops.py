"""The op graph: a dozen real-valued operations on one sample, to which the converters reduce every ONNX node."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import ClassVar

import numpy as np

from hls4ml_q.host.stages import Stage, apply_stages
from hls4ml_q.ir.geometry import FILL, Geometry
from hls4ml_q.ir.graph import listing, rewrite, topological
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.steps import Affine, Step, describe_all
from hls4ml_q.ir.types import IntType
from hls4ml_q.ir.view import View

ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
REDUCTIONS: dict[str, Callable[..., np.ndarray]] = {"sum": np.sum, "max": np.max, "min": np.min}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Op(ABC):
    reserves_name: ClassVar[bool] = (
        False  # its rule gives its layer the node's name, so no cast before it may take that
    )

    node: str  # the source node that it comes from
    role: str = ""  # set on a node's helper ops; it becomes the suffix of their layers' names
    inputs: tuple[Op, ...] = ()
    shape: Shape
    approximation: str | None = None  # why it departs from the source graph, if it does

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @abstractmethod
    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        """Its meaning, in float64."""


@dataclass(frozen=True, eq=False)
class Entry:
    """How an input's real values become codes. Everything is in the model's layout."""

    encoding: tuple[Stage, ...]
    type: IntType
    meaning: Palette[Affine]
    quantizes: bool = False  # the encoding ends in a quantizer that the network meets first
    guessed: bool = False  # nothing tells the input's range
    forced: bool = False  # that quantizer is a user's type, and not the model's own
    usual: IntType | None = None  # the codes that are valid as indices, to which random samples keep
    integers: bool = False  # the model or InputType declares an integer type


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Input(Op):
    tensor: str
    datatype: str | None = None
    entry: Entry | None = None
    absorbed: tuple[str, ...] = ()  # the source nodes whose work the entry does
    order: tuple[int, ...]  # its axes are these axes of the model's tensor

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        stages = (*self.entry.encoding, describe_all(self.entry.meaning)) if self.entry else ()
        return apply_stages(stages, inputs[0]).transpose(self.order)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Output(Op):
    tensor: str
    order: tuple[int, ...]
    whole: bool = False  # its port keeps a first axis of size 1
    mask_level: float | None = None  # what its masked values stand for

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0].transpose(np.argsort(self.order))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Elementwise(Op):
    stages: tuple[Palette[Step], ...]

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return apply_stages(map(describe_all, self.stages), inputs[0])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BatchNorm(Op):
    gamma: np.ndarray
    beta: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    epsilon: float

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return (inputs[0] - self.mean) / np.sqrt(self.variance + self.epsilon) * self.gamma + self.beta


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reshape(Op):
    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0].reshape(self.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Transpose(Op):
    order: tuple[int, ...]

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0].transpose(self.order)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Gather(Op):
    """Picks places along some axes: a slice, a pad, a nearest resize, a broadcast."""

    places: dict[int, np.ndarray]
    fill: Fraction = Fraction(0)

    @property
    def fills(self) -> bool:
        return any((places == FILL).any() for places in self.places.values())

    def move(self, x: np.ndarray, fill: float) -> np.ndarray:
        for axis, places in self.places.items():
            x = x.take(places, axis)
            x[(slice(None),) * axis + (places == FILL,)] = fill
        return x

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return self.move(inputs[0], float(self.fill))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Window(Op):
    geometry: Geometry
    groups: int = 1
    fill: Fraction = Fraction(0)
    feeds_sum: bool = False  # its taps get summed, so work that they need is cheaper done before they multiply

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        geometry = self.geometry.grouped(self.groups)
        return geometry.gather(inputs[0].reshape(geometry.input_shape), float(self.fill)).reshape(self.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dense(Op):
    """Constant matrices on the last axis, which holds each group's inputs in turn, or if `depthwise` each tap's."""

    weights: np.ndarray  # [group, output, input]
    weight_bits: int | None = None  # of the quantizer that made the weights, if one did
    depthwise: bool = False

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        groups, _, taps = self.weights.shape
        x = inputs[0].reshape(-1, taps, groups).swapaxes(1, 2) if self.depthwise else inputs[0]
        return np.einsum("vgk,gok->vgo", x.reshape(-1, groups, taps), self.weights).reshape(self.shape)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reduce(Op):
    """One of REDUCTIONS over `axes`, which stay with size 1."""

    kind: str
    axes: tuple[int, ...]

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return REDUCTIONS[self.kind](inputs[0], axis=self.axes, keepdims=True)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Binary(Op):
    """One of ARITHMETIC on two tensors of one shape."""

    kind: str

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return ARITHMETIC[self.kind](*inputs)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Concat(Op):
    """Of two tensors."""

    axis: int

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        return np.concatenate(inputs, self.axis)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Softmax(Op):
    axes: tuple[int, ...]
    logarithm: bool = False

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        below_max = inputs[0] - inputs[0].max(self.axes, keepdims=True)
        powers = np.exp(below_max)
        total = powers.sum(self.axes, keepdims=True)
        return below_max - np.log(total) if self.logarithm else powers / total


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TopK(Op):
    """The best `shape[axis]` values along `axis`, or their indices. The lowest index wins a tie."""

    axis: int
    largest: bool = True
    indices: bool = True

    def evaluate(self, *inputs: np.ndarray) -> np.ndarray:
        ranking = np.argsort(-inputs[0] if self.largest else inputs[0], self.axis, kind="stable")
        best = ranking.take(range(self.shape[self.axis]), self.axis)
        return best.astype(float) if self.indices else np.take_along_axis(inputs[0], best, self.axis)


@dataclass(frozen=True, eq=False)
class Placed:
    """Where a tensor's elements are: the op's result, through a view if it has one."""

    op: Op
    view: View | None = None
    marked: bool = False  # the op has only its ordinary values, and not its masks or infinities


@dataclass(frozen=True, eq=False)
class OpGraph:
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    tensors: dict[str, Placed] = field(default_factory=dict)  # the source graph's tensors that still exist
    checks: tuple[Op, ...] = ()  # tests at run time that no output depends on

    @cached_property
    def ops(self) -> list[Op]:
        return topological([*self.inputs, *self.outputs, *self.checks])

    def __str__(self) -> str:
        return listing(
            self.ops, lambda op: ".".join(filter(None, [op.node, op.role])) or "output", lambda op: list(op.shape)
        )

    def rewrite(self, rule: Callable[[Op, Counter[Op]], Op | None]) -> OpGraph:
        """Replace each op for which `rule` returns another with the same result."""
        return self.replaced(rewrite(self.ops, rule))

    def replaced(self, new: dict[Op, Op]) -> OpGraph:
        inputs = tuple(op for old in self.inputs if isinstance(op := new[old], Input))
        outputs = tuple(op for old in self.outputs if isinstance(op := new[old], Output))
        tensors = {name: replace(at, op=new[at.op]) for name, at in self.tensors.items() if at.op in new}
        return OpGraph(inputs, outputs, tensors, tuple(new[old] for old in self.checks))

    def evaluate(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        values: dict[Op, np.ndarray] = {op: op.evaluate(x) for op, x in zip(self.inputs, inputs, strict=True)}
        for op in self.ops[len(self.inputs) :]:
            values[op] = op.evaluate(*(values[source] for source in op.inputs))
        return [values[op] for op in self.outputs]
