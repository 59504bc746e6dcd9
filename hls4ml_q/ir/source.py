"""The ONNX graph as plain data: what the importer and the reference both read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hls4ml_q.ir.graph import SHORT_NAME_LENGTH, brief

CHANNELS_LAST_DOMAIN = "qonnx.custom_op.channels_last"
CONTINUOUS_DOMAIN = "hls4ml_q.continuous"  # of nodes that go on from where the frame before ended
QONNX_DOMAINS = ("qonnx.custom_op.general", "onnx.brevitas", "finn.custom_op.general")
# In these, an op has the meaning that its name has in ONNX or QONNX.
KNOWN_DOMAINS = ("", CHANNELS_LAST_DOMAIN, CONTINUOUS_DOMAIN, *QONNX_DOMAINS, "com.microsoft")
# The ports of 64-bit tensors. Data passes through float64, which holds whole numbers up to 2^53.
WIDEST_INTEGERS = {"int64": "INT54", "uint64": "UINT53"}


@dataclass(frozen=True, eq=False)
class SourceNode:
    """One ONNX node. Attributes are ints, floats, strings, lists of those, arrays, a `Body` or a `LoopStep`."""

    name: str  # a unique identifier, made from `onnx_name`
    op: str
    inputs: tuple[str, ...]  # "" stands for an absent optional input
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    domain: str = ""
    onnx_name: str = ""

    @property
    def step(self) -> LoopStep | None:
        """Of a loop whose body is reused."""
        return step if isinstance(step := self.attributes.get("step"), LoopStep) else None


@dataclass(frozen=True, eq=False)
class Body:
    """A node's subgraph. The tensors that it reads from the graph around are its last inputs, and the node's too."""

    inputs: tuple[str, ...]
    nodes: tuple[SourceNode, ...]
    constants: dict[str, np.ndarray]
    outputs: tuple[str, ...]
    captured: int = 0  # how many of its inputs are such tensors


@dataclass(frozen=True, eq=False)
class LoopStep:
    """What a loop does `count` times.

    The node's inputs are the initial states, then the sequences, with their steps on axis 0, then what all steps share.
    Its outputs are the last states, then the body's other results, with their steps on axis 0.
    """

    body: Body
    states: int
    sequences: int
    count: int

    def is_shared(self, position: int) -> bool:
        return position >= self.states + self.sequences

    def graph(
        self,
        shapes: Sequence[tuple[int, ...]],
        constants: Sequence[np.ndarray | None],
        opset: int,
        dtypes: Sequence[str] | None = None,
    ) -> SourceGraph:
        """The body, from the shape of each of the node's inputs and the value of each that is constant."""
        ports, given = [], dict(self.body.constants)
        for position, (name, shape, value) in enumerate(zip(self.body.inputs, shapes, constants)):
            if self.is_shared(position) and value is not None:
                given[name] = value
            else:
                is_sequence = position >= self.states and not self.is_shared(position)
                dtype = dtypes[position] if dtypes else "float32"
                ports.append(SourceInput(name, name, shape[1:] if is_sequence else shape, dtype=dtype))
        return SourceGraph(self.body.nodes, given, tuple(ports), self.body.outputs, opset)


def with_bodies(nodes: Iterable[SourceNode]) -> Iterator[SourceNode]:
    """The nodes, and all those within them."""
    for node in nodes:
        yield node
        for value in node.attributes.values():
            if isinstance(body := value.body if isinstance(value, LoopStep) else value, Body):
                yield from with_bodies(body.nodes)


@dataclass(frozen=True)
class Place:
    """Where a tensor has its samples: `axis` is `blocks` blocks, and each block has an equal part of every sample."""

    axis: int
    blocks: int = 1

    def split(self, x: np.ndarray, count: int) -> np.ndarray:
        """The `count` samples of `x`, along a new first axis."""
        before, after = x.shape[: self.axis], x.shape[self.axis + 1 :]
        samples = np.moveaxis(x.reshape(*before, self.blocks, count, -1, *after), self.axis + 1, 0)
        return samples.reshape(count, *before, -1, *after)


@dataclass(frozen=True, eq=False)
class Batch:
    """How the file as saved differs from the graph of one sample."""

    size: int
    places: Mapping[str, Place]  # by tensor
    originals: Mapping[str, str]  # for each constant that was made for one sample, the input that the file has
    largest: int  # the elements of one sample's largest tensor

    def as_saved(self, node: SourceNode) -> SourceNode:
        return replace(node, inputs=tuple(self.originals.get(tensor, tensor) for tensor in node.inputs))

    def with_tensors(self, like: str, *tensors: str) -> Batch:
        """With further tensors, whose samples lie as those of `like` do."""
        return replace(self, places={**self.places, **dict.fromkeys(tensors, self.places.get(like, Place(0)))})


@dataclass(frozen=True)
class SourceInput:
    name: str  # a unique identifier, made from `tensor`
    tensor: str
    shape: tuple[int, ...]  # of one sample, with the batch axis (if any) set to 1
    datatype: str | None = None  # a declared type, such as "UINT8" or "BIPOLAR"
    dtype: str = "float32"  # of the ONNX tensor, by NumPy's name


@dataclass(frozen=True, eq=False)
class SourceGraph:
    """The function of one sample. Nodes are in execution order."""

    nodes: tuple[SourceNode, ...]
    constants: dict[str, np.ndarray]
    inputs: tuple[SourceInput, ...]
    outputs: tuple[str, ...]
    opset: int
    batch: Batch | None = None  # None if the file computes one sample
    whole_outputs: bool = False  # the inputs differ in axis 0, so no output's axis 0 is a batch
    single_steps: tuple[str, ...] = ()  # the loops that took one step, so that their states are no longer in the graph
    cut_away: frozenset[str] = frozenset()  # the names of the file's nodes and inputs that the settings left out
    longest_name: int = SHORT_NAME_LENGTH

    @cached_property
    def varying(self) -> set[str]:
        """The tensors whose values depend on the inputs' values."""
        tensors = {port.tensor for port in self.inputs}
        for node in self.nodes:
            if node.op not in ("Shape", "Size") and tensors.intersection(node.inputs):
                tensors.update(filter(None, node.outputs))
        return tensors

    def __str__(self) -> str:
        def line(node: SourceNode) -> str:
            operands = [brief(self.constants.get(tensor, tensor or None)) for tensor in node.inputs]
            arguments = ", ".join([*operands, *(f"{key}={brief(x)}" for key, x in node.attributes.items())])
            return f"{', '.join(node.outputs)} = {node.op}({arguments})  # {node.name}"

        inputs = (f"{port.tensor} : {port.datatype or 'real'}{list(port.shape)}" for port in self.inputs)
        return "\n".join([*inputs, *map(line, self.nodes), f"return {', '.join(self.outputs)}"])

    def varies(self, node: SourceNode) -> bool:
        return not self.varying.isdisjoint(node.outputs)
