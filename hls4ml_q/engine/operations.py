"""What the engine computes, whatever the size of its array: operations on channels-last tensors."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import or_

import numpy as np

from hls4ml_q.engine.vector_units import VectorUnit
from hls4ml_q.ir.layer_graph import LayerGraph
from hls4ml_q.ir.layers import Layer
from hls4ml_q.ir.layers.matvec import BIPOLAR
from hls4ml_q.ir.types import IntType

BYTE_BITS = 8


class Refusal(Exception):
    """The engine cannot run a layer, which must then be a dataflow stage before or behind it."""

    def __init__(self, reason: str, layer: Layer | None = None) -> None:
        super().__init__(reason)
        self.reason, self.layer = reason, layer


@dataclass(eq=False)
class Tensor:
    """Activations in the engine's memory. Signed values are stored with their sign bit inverted."""

    name: str
    height: int
    width: int
    parts: tuple[int, ...]  # the channels of each tensor that it concatenates
    type: IntType
    grain: int = 0  # if set, all words hold equally many channels, a divisor of this: streams and heads need that
    tokens: int = 0  # if set, it holds sequences of so many pixels, each of which starts a row

    @property
    def channels(self) -> int:
        return sum(self.parts)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def size(self) -> int:
        return self.pixels_before(self.height) * self.channels

    @property
    def sequence_rows(self) -> int:
        return -(-self.tokens // self.width) if self.tokens else self.height

    def pixels_before(self, row: int) -> int:
        sequences, rest = divmod(row, self.sequence_rows)
        return sequences * (self.tokens or self.height * self.width) + rest * self.width

    def place_of(self, pixel: int) -> tuple[int, int]:
        """Its row and its column."""
        sequences, rest = divmod(pixel, self.tokens or self.height * self.width)
        return sequences * self.sequence_rows + rest // self.width, rest % self.width

    def stretches(self, rows: range) -> Iterator[range]:
        """These rows, cut wherever a row that is not full comes before another."""
        length = self.sequence_rows if self.tokens % self.width else self.height
        for start in range(rows.start - rows.start % length, rows.stop, length):
            yield range(max(start, rows.start), min(start + length, rows.stop))


@dataclass(frozen=True)
class Sweep:
    """Along one axis: tap `k` of output `first + i * period` reads `start + i * stride + k * dilation`."""

    count: int
    start: int = 0
    stride: int = 1
    kernel: int = 1
    dilation: int = 1
    first: int = 0
    period: int = 1

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def steps_within(self, outputs: range) -> range:
        """The values of `i` that give these outputs."""
        low, high = (-(-(end - self.first) // self.period) for end in (outputs.start, outputs.stop))
        return range(max(low, 0), min(high, self.count))


@dataclass(frozen=True, eq=False)
class Matrix:
    """Weights that are activations. A pixel has those of one output or, if `transposed`, those of one input."""

    tensor: Tensor
    first_pixel: int
    first_channel: int
    pixels: int  # further outputs or inputs have weights of 0
    transposed: bool
    reach: np.ndarray | None = None  # for each of the pass's pixels, how many of these a mask leaves to it


@dataclass(frozen=True, eq=False)
class Pass:
    """A convolution of one tensor that gives one part of a result, or one phase of that part.

    Pools, copies and depthwise layers are passes too: each output channel then has a single input channel.
    """

    source: Tensor
    rows: Sweep
    columns: Sweep
    weights: np.ndarray  # [output, row tap, column tap, input]; with one tap, all taps have that weight
    channels: np.ndarray  # [output, input]: the channel of the source
    part: int = 0
    fill: int = 0
    maximum: bool = False  # of the products, instead of their sum
    skipped: np.ndarray | int = 0  # what taps would add that only ever meet the fill value
    weight_type: IntType = BIPOLAR
    matrix: Matrix | None = None  # `weights` then only has their shape

    @property
    def taps(self) -> int:
        return self.rows.kernel * self.columns.kernel

    @property
    def stored_taps(self) -> int:
        return self.weights.shape[1] * self.weights.shape[2]

    @cached_property
    def channel_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest source channel of each output."""
        rows = self.channels[:1] if not self.channels.strides[0] else self.channels
        low, high = (np.broadcast_to(pick(rows, axis=1), len(self.channels)) for pick in (np.min, np.max))
        return low, high

    @cached_property
    def weight_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each output's negative and positive weights, over the taps that add up."""
        repeats = 1 if self.maximum else self.taps // self.stored_taps
        rows = self.weights.reshape(len(self.weights), -1)
        negative, positive = (limit(rows, 0).sum(axis=1, dtype=np.int64) for limit in (np.minimum, np.maximum))
        return negative * repeats, positive * repeats

    @property
    def products(self) -> int:
        return self.rows.count * self.columns.count * self.taps * self.channels.size


@dataclass(frozen=True)
class Steps:
    """A function that all channels share: `values[i]` from `starts[i]` on."""

    starts: tuple[int, ...]
    values: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Scaling:
    """One stage of the requantizer, with an entry of each array for each channel.

    It gives `(multiplier * x + partner_gain * partner + bias) >> shift`, with the ties and the limits of a `Rescale`,
    and then looks that up in `steps`.
    """

    multiplier: np.ndarray
    partner_gain: np.ndarray
    bias: np.ndarray
    tie: np.ndarray
    range: IntType  # of its result before `steps`
    shift: int = 0
    tie_parity: int = 0
    limits: tuple[np.ndarray, np.ndarray] | None = None
    steps: Steps | None = None

    @classmethod
    def identity(cls, channels: int, codes: IntType) -> Scaling:
        zeros = np.zeros(channels, object)
        return cls(zeros + 1, zeros, zeros, zeros, codes)

    @property
    def is_linear(self) -> bool:
        return not (self.shift or self.limits or self.steps or self.tie.any())

    @property
    def can_be_split(self) -> bool:
        """Whether other shifts give the higher bits of its result."""
        return not (self.limits or self.steps or self.tie.any())

    @property
    def result(self) -> IntType:
        return IntType(min(self.steps.values), max(self.steps.values)) if self.steps else self.range


@dataclass(frozen=True, eq=False)
class Operation:
    """A layer with all that rides on it. Its second scaling may add `partner`, or multiply by it."""

    name: str
    kind: str
    result: Tensor
    passes: tuple[Pass, ...]
    scalings: tuple[Scaling, ...]
    partner: Tensor | None = None
    multiplies: bool = False
    layers: tuple[Layer, ...] = ()
    products: int = 0  # that the model asks for. Pools and copies have none

    @property
    def sources(self) -> list[Tensor]:
        return list(dict.fromkeys(each.source for each in self.passes))

    @property
    def matrices(self) -> list[Tensor]:
        return list(dict.fromkeys(each.matrix.tensor for each in self.passes if each.matrix))

    @cached_property
    def operands(self) -> list[Tensor]:
        return self.sources + self.matrices + ([self.partner] if self.partner else [])


@dataclass(frozen=True, eq=False)
class Transfer:
    """A tensor that enters or leaves through one of the engine's streams."""

    tensor: Tensor
    port: int
    enters: bool
    unit: int | None = None  # the number of the vector unit at the stream's other end, if any
    rows: int = 1  # that the unit cuts it into
    repeats: bool = False  # it is a single row, which is sent once for each

    @property
    def name(self) -> str:
        return self.tensor.name

    @property
    def kind(self) -> str:
        return "receive" if self.enters else "send"


Task = Operation | Transfer


@dataclass(frozen=True, eq=False)
class Network:
    """The part of a layer graph that the engine runs, in the order of the program."""

    graph: LayerGraph  # with the engine's own forms of some layers
    tasks: tuple[Task, ...]
    inputs: tuple[Layer, ...]
    outputs: tuple[Layer, ...]
    inside: frozenset[Layer]
    units: tuple[VectorUnit, ...] = ()
    refused: dict[str, str] = field(default_factory=dict)  # by layer: why it is a dataflow stage

    @cached_property
    def operations(self) -> list[Operation]:
        return [task for task in self.tasks if isinstance(task, Operation)]

    @cached_property
    def transfers(self) -> list[Transfer]:
        return [task for task in self.tasks if isinstance(task, Transfer)]

    def streams(self, entering: bool) -> list[tuple[IntType, Transfer]]:
        """By port: the type of its values, and its first transfer. The vector units' ports come last."""
        types = [layer.type for layer in (self.inputs if entering else self.outputs)]
        types += [codes for unit in self.units for codes in (unit.output_types if entering else unit.input_types)]
        firsts = {each.port: each for each in reversed(self.transfers) if each.enters == entering}
        return [(codes, firsts[port]) for port, codes in enumerate(types)]

    @cached_property
    def tensors(self) -> list[Tensor]:
        return [each.tensor for each in self.transfers if each.enters] + [each.result for each in self.operations]

    @cached_property
    def passes(self) -> list[Pass]:
        return [each for operation in self.operations for each in operation.passes]

    @cached_property
    def forms(self) -> dict[Pass, int]:
        """Passes have the same number if they put the same channels in the same places, as a repeated block's do."""
        numbers: dict[Hashable, int] = {}
        forms = {}
        for operation in self.operations:
            result = operation.result.parts, operation.result.grain, self.pieces(operation.result)
            for each in operation.passes:
                source = each.source.parts, each.source.grain, *(bound.tobytes() for bound in each.channel_bounds)
                form = result, source, each.part, each.weights.shape, bool(each.matrix)
                forms[each] = numbers.setdefault(form, len(numbers))
        return forms

    @cached_property
    def has_matrices(self) -> bool:
        return any(each.matrix for each in self.passes)

    @cached_property
    def weights(self) -> IntType:
        return reduce(or_, (each.weight_type for each in self.passes), BIPOLAR)

    @cached_property
    def _widest(self) -> int:
        """A wider result that only leaves is stored in several pieces."""
        read = {tensor for each in self.operations for tensor in each.operands}
        split = {each.result for each in self.operations if each.scalings[-1].can_be_split and not each.partner} - read
        return max([2, *(tensor.type.width for tensor in self.tensors if tensor not in split)])

    @cached_property
    def multiplies_bytes(self) -> bool:
        """Whether the few tensors of more than a byte take two cycles, rather than widening all multipliers."""
        wide = [each for each in self.passes if each.source.type.width > BYTE_BITS]
        takes_two_bytes = BYTE_BITS < self._widest <= 2 * BYTE_BITS
        if not takes_two_bytes or self.weights.width > BYTE_BITS + 1 or any(each.maximum for each in wide):
            return False
        return 2 * sum(each.products for each in wide) < sum(each.products for each in self.passes)

    @cached_property
    def data_bits(self) -> int:
        """Of a stored value."""
        return 2 * BYTE_BITS if self.multiplies_bytes else self._widest

    @cached_property
    def operand_bits(self) -> int:
        """That a multiplier takes of a stored value."""
        return BYTE_BITS if self.multiplies_bytes else self._widest

    @cached_property
    def operands(self) -> IntType:
        """What the multipliers take. An offset cannot be made up for where the weights are not constants."""
        unsigned = IntType.of_width(self.operand_bits, False)
        has_signs = any(each.matrix and each.source.type.signed for each in self.passes)
        return unsigned | IntType.of_width(self.operand_bits, has_signs)

    def turns(self, each: Pass) -> int:
        """The cycles that the array takes for a word of its source."""
        return 2 if each.source.type.width > self.operand_bits else 1

    def pieces(self, tensor: Tensor) -> int:
        return -(-tensor.type.width // self.data_bits)

    def offset(self, tensor: Tensor) -> int:
        """A value is this more than what is stored."""
        return -(1 << self.data_bits - 1) if tensor.type.signed and self.pieces(tensor) == 1 else 0

    def operand_offset(self, each: Pass) -> int:
        """And this more than what is multiplied."""
        if each.matrix or not each.source.type.signed:
            return 0
        return -(1 << self.turns(each) * self.operand_bits - 1)

    @cached_property
    def products(self) -> int:
        return sum(each.products for each in self.operations)
