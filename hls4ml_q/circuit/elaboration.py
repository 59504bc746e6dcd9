"""From layers to a circuit, element by element."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatchmethod

import numpy as np

from hls4ml_q.circuit import arithmetic, forests, indexing, multipliers, products, ranking
from hls4ml_q.circuit.bits import Word, first_phase
from hls4ml_q.circuit.lane import Lane, LaneBuilder
from hls4ml_q.circuit.netlist import Circuit, Fabric
from hls4ml_q.circuit.operations import Instance, Receive
from hls4ml_q.circuit.requantizers import MAX_ADDRESS_BITS, Interpolated, Line, Steps, Tabulated, interpolated
from hls4ml_q.circuit.values import Value, low_bits, settled
from hls4ml_q.ir.graph import count_readers
from hls4ml_q.ir.layers import (
    Binary,
    Concat,
    Flag,
    Forest,
    Indexed,
    Input,
    Layer,
    Lookup,
    MatMul,
    MatVec,
    Output,
    Reduce,
    Requantize,
    Rescale,
    Thresholds,
    TopK,
    Window,
)
from hls4ml_q.ir.types import IntType

Tensor = list[Value]
Function = Line | Steps | Tabulated | Interpolated

_MOST_COMPARED_AT_ONCE = 5
_MOST_RANKED = 16  # classes, of which every pair takes a comparator


@dataclass(frozen=True)
class Sharing:
    """How a layer is built. One copy of it serves `turns` vectors, and a multiplier `reuse` weights for each."""

    turns: int = 1
    reuse: int = 1
    dsp: bool = False  # products with constants are not made of adders
    lut: bool = False  # no product takes a DSP

    @property
    def cycles(self) -> int:
        return self.turns * self.reuse


def vectors_of(layer: Layer) -> int:
    """How many times it does the same to other codes, so that one copy of it could take them in turns."""
    if isinstance(layer, MatVec):
        return layer.vectors // len(layer.weights)
    if isinstance(layer, Reduce):
        return layer.size // layer.channels
    if isinstance(layer, Requantize) and all(len(table) == 1 for table in layer.tables.values()):
        return layer.size // layer.shape[-1]
    return 1


def elaborate(
    layers: Sequence[Layer], sharing: Mapping[Layer, Sharing], fabric: Fabric, registers_of: Callable[[Layer], int]
) -> tuple[Circuit, dict[str, list[Word]]]:
    """The circuit, and each output port's codes. `registers_of` is asked about layers that become an `Instance`."""
    builder, readers = _Builder(Circuit(fabric), registers_of), count_readers(layers)
    tensors: dict[Layer, Tensor] = {}
    outputs = {}
    for layer in layers:
        builder.circuit.owner, builder.circuit.takes_dsps = layer.name, not sharing.get(layer, Sharing()).lut
        operands = [tensors[source] for source in layer.inputs]
        if isinstance(layer, Output | Flag):
            builder.circuit.owner = layer.inputs[0].name
            width = layer.port.width if isinstance(layer, Output) else layer.type.width
            outputs[layer.name] = [low_bits(builder.circuit, value, width) for value in operands[0]]
            continue
        tensor = [value.within(layer.type) for value in builder.build(layer, sharing.get(layer, Sharing()), *operands)]
        tensors[layer] = builder.settled(tensor) if readers[layer] > 1 else tensor
    return builder.circuit, outputs


def port_values(circuit: Circuit, name: str, codes: Sequence[IntType]) -> Tensor:
    return [
        Value.of(circuit.add(Receive(name, place), [], each.width), each)
        if each.low < each.high
        else Value.constant(each.low)
        for place, each in enumerate(codes)
    ]


def matrix_lane(layer: MatVec, fabric: Fabric) -> Lane:
    """One vector times the layer's one matrix, from the port `x` to the port `y`."""
    circuit = LaneBuilder(fabric)
    x = circuit.port("x", layer.operand, layer.n_in)
    circuit.owner = "sum"
    sums = products.by_adders(circuit, products.sparse_rows(layer.weights[0]), x)
    return circuit.finish("adders", y=[low_bits(circuit, value, layer.type.width) for value in sums])


def _rows(tensor: Tensor, length: int) -> list[Tensor]:
    return [tensor[start : start + length] for start in range(0, len(tensor), length)]


def _functions_of(layer: Requantize) -> list[Function] | None:
    """One for each element. None if one of them needs a search, or a memory."""
    classes = (layer.row_class[:, None] + layer.column_class).ravel().tolist()
    made: dict[tuple[int, int], Function | None] = {}
    for kind in set(classes):
        for channel in range(layer.channels):
            entries = {
                name: table[kind % len(table), :, channel % table.shape[2]].tolist()
                for name, table in layer.tables.items()
            }
            made[kind, channel] = _function(layer, entries)
    functions = [made[kind, channel] for kind in classes for channel in range(layer.channels)]
    return [each for each in functions if each] if all(made.values()) else None


def _function(layer: Requantize, entries: Mapping[str, list[int]]) -> Function | None:
    if isinstance(layer, Thresholds):
        return Steps(tuple(entries["thresholds"]), bool(entries["falling"][0]), layer.range.low)
    if isinstance(layer, Lookup):
        return (
            Tabulated(layer.first, tuple(entries["values"]))
            if len(entries["values"]) <= 1 << MAX_ADDRESS_BITS
            else None
        )
    assert isinstance(layer, Rescale)
    limits, wrap = IntType(entries["floor"][0], entries["ceiling"][0]), layer.range if layer.wraps else None
    columns = (entries[name] * (layer.segments // len(entries[name])) for name in ("multiplier", "bias", "tie"))
    lines = tuple(Line(m, b, tie, layer.tie_parity, layer.shift, limits, wrap) for m, b, tie in zip(*columns))
    return lines[0] if len(set(lines)) == 1 else interpolated(tuple(entries["starts"]), lines, layer.inputs[0].type)


class _Builder:
    def __init__(self, circuit: Circuit, registers_of: Callable[[Layer], int]) -> None:
        self.circuit, self._registers_of = circuit, registers_of

    def settled(self, tensor: Tensor) -> Tensor:
        return [settled(self.circuit, value) for value in tensor]

    def _in_turns(self, vectors: list[Tensor], turns: int, work: Callable[[Tensor], Tensor]) -> Tensor:
        """Copy `i` of `n` takes the vectors `i`, `i + n` and so on."""
        copies = len(vectors) // turns
        results = [
            work([arithmetic.in_turns(self.circuit, values) for values in zip(*vectors[copy::copies])])
            for copy in range(copies)
        ]
        return [value.later(turn) for turn in range(turns) for result in results for value in result]

    @singledispatchmethod
    def build(self, layer: Layer, sharing: Sharing, *tensors: Tensor) -> Tensor:
        return self._instance(layer, *tensors)

    def _instance(self, layer: Layer, *tensors: Tensor) -> Tensor:
        operands = [
            tuple(bit for value in tensor for bit in low_bits(self.circuit, value, source.type.width))
            for tensor, source in zip(tensors, layer.inputs)
        ]
        width = layer.type.width
        result = self.circuit.add(Instance(layer, self._registers_of(layer)), operands, layer.size * width)
        return [Value.of(result[start : start + width], layer.type) for start in range(0, len(result), width)]

    @build.register
    def _input(self, layer: Input, sharing: Sharing) -> Tensor:
        return port_values(self.circuit, layer.name, [IntType(*ends) for ends in layer.ends.T.tolist()])

    @build.register
    def _window(self, layer: Window, sharing: Sharing, x: Tensor) -> Tensor:
        places = np.arange(len(x)).reshape(1, *layer.geometry.input_shape)
        values = [*self.settled(x), Value.constant(layer.fill)]
        return [values[place] for place in layer.geometry.gather(places, -1).ravel().tolist()]

    @build.register
    def _concat(self, layer: Concat, sharing: Sharing, a: Tensor, b: Tensor) -> Tensor:
        return [
            value for runs in zip(_rows(a, layer.runs[0]), _rows(b, layer.runs[1])) for run in runs for value in run
        ]

    @build.register
    def _binary(self, layer: Binary, sharing: Sharing, a: Tensor, b: Tensor) -> Tensor:
        circuit, (first, second) = self.circuit, layer.gains
        if layer.operation == "mul":
            return [multipliers.product(circuit, x, y) * (first * second) for x, y in zip(a, b)]
        pairs = [[products.times(circuit, *each, dsp=False) for each in zip(xy, layer.gains)] for xy in zip(a, b)]
        return [products.combined(circuit, layer.operation, *pair) for pair in pairs]

    @build.register
    def _matmul(self, layer: MatMul, sharing: Sharing, x: Tensor, stored: Tensor) -> Tensor:
        circuit, results = self.circuit, []
        circuit.takes_dsps &= products.suits_dsp(circuit.fabric.family.dsp, *(source.type for source in layer.inputs))
        matrices = _rows(self.settled(stored), layer.n_in * layer.n_out)
        for number, vector in enumerate(_rows(self.settled(x), layer.n_in)):
            matrix = matrices[number // layer.vectors]
            columns = [matrix[output :: layer.n_out] for output in range(layer.n_out)]
            for row in columns if layer.by_columns else _rows(matrix, layer.n_in):
                results.append(Value.sum(multipliers.product(circuit, a, b) for a, b in zip(vector, row)))
        return results

    @build.register
    def _matvec(self, layer: MatVec, sharing: Sharing, x: Tensor) -> Tensor:
        matrices = list(map(products.sparse_rows, layer.weights))
        rows = tuple(
            tuple((column + group * layer.n_in, weight) for column, weight in row)
            for group, matrix in enumerate(matrices)
            for row in matrix
        )
        return self._weighted(rows, _rows(self.settled(x), layer.n_in * len(matrices)), sharing)

    def _weighted(self, rows: products.SparseRows, vectors: list[Tensor], sharing: Sharing) -> Tensor:
        circuit, copies = self.circuit, len(vectors) // sharing.turns
        if sharing.reuse > 1:
            made = [
                [products.by_shared_multipliers(circuit, row, vectors[copy::copies], sharing.reuse) for row in rows]
                for copy in range(copies)
            ]
            return [row[turn] for turn in range(sharing.turns) for copy in made for row in copy]
        multiply = products.by_multipliers if sharing.dsp else products.by_adders
        sums = self._in_turns(vectors, sharing.turns, lambda x: multiply(circuit, rows, self.settled(x)))
        return [arithmetic.sum_over_turns(circuit, value) for value in sums]

    @build.register
    def _reduce(self, layer: Reduce, sharing: Sharing, x: Tensor) -> Tensor:
        length, channels = layer.taps * layer.channels, range(layer.channels)
        if layer.weights is not None:
            weights = products.sparse_rows(layer.weights.T)
            rows = tuple(tuple((tap * len(channels) + c, weight) for tap, weight in weights[c]) for c in channels)
            return self._weighted(rows, _rows(self.settled(x), length), sharing)
        # The largest of a few codes is all that a softmax waits for, and little beside the layers before it.
        at_once = _MOST_COMPARED_AT_ONCE if layer.size == 1 else 2

        def reduced(taps: Tensor) -> Value:
            if layer.operation == "sum":
                return arithmetic.sum_over_turns(self.circuit, Value.sum(self.settled(taps)))
            return arithmetic.extreme(self.circuit, layer.operation, taps, at_once)

        return self._in_turns(
            _rows(x, length), sharing.turns, lambda x: [reduced(x[c :: len(channels)]) for c in channels]
        )

    @build.register(Indexed)
    def _indexed(self, layer: Indexed, sharing: Sharing, *tensors: Tensor) -> Tensor:
        return indexing.accessed(self.circuit, layer, *map(self.settled, tensors))

    @build.register
    def _forest(self, layer: Forest, sharing: Sharing, x: Tensor) -> Tensor:
        return [value for row in _rows(self.settled(x), layer.n_in) for value in forests.sums(self.circuit, layer, row)]

    @build.register
    def _top_k(self, layer: TopK, sharing: Sharing, x: Tensor) -> Tensor:
        if layer.k > 1 and layer.classes > _MOST_RANKED:
            return self._instance(layer, x)
        vectors = _rows(self.settled(x), layer.classes)
        return [value for vector in vectors for value in ranking.best(self.circuit, vector, layer)]

    @build.register
    def _requantize(self, layer: Requantize, sharing: Sharing, x: Tensor) -> Tensor:
        if (functions := _functions_of(layer)) is None:
            return self._instance(layer, x)

        def work(values: Tensor) -> Tensor:
            # A sum that several functions read is built once, without their constants.
            sums = [value.later(-first_phase(term.word for term in value.terms)).terms for value in values]
            readers = Counter(terms for terms, _, _ in set(zip(sums, functions, (value.offset for value in values))))
            values = [settled(self.circuit, v) if readers[terms] > 1 else v for v, terms in zip(values, sums)]
            return [function.build(self.circuit, value, sharing.dsp) for function, value in zip(functions, values)]

        return self._in_turns(_rows(x, layer.shape[-1]), sharing.turns, work) if sharing.turns > 1 else work(x)
