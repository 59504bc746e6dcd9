"""Divides the ops of a loop's body between a cell and the layers before it.

What depends on no state is computed before the cell, for all steps at once. In the cell, every tensor has one value
for each unit, and every matrix is square. So wider tensors, such as an LSTM's four gates side by side, are cut into
parts, and slices and joins only decide which rows of the weights a part takes.
"""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from hls4ml_q.frontend.handlers.cells import Cell
from hls4ml_q.frontend.registry import Constant, Unsupported
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import Power
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.recurrent_ops import CellInput
from hls4ml_q.ir.steps import Affine

_MAX_MATRIX_SIZE = 2**24
_MAX_DEPTH = 150  # ops on a path through a body, each of which takes a few Python frames
_ONE_MINUS = Affine(-1, 1)
_MOVES = ops.Reshape | ops.Transpose | ops.Gather


class CellParts:
    """`places` are indices into a flattened tensor of the body, one for each unit of the cell."""

    def __init__(self, cell: Cell, sequences: dict[Op, Op]) -> None:
        self.cell, self._steps, self._units = cell, cell.x.shape[1], cell.units
        self._over_time = dict(sequences)
        self._previous: dict[Op, Op] = {}  # for each state of the body, the cell's
        self._recurrent: dict[Op, bool] = {}
        self._parts: dict[tuple[Op, bytes], Op] = {}
        self._updates: set[Op] = set()
        self._feeds = 0

    def filled(self, places: np.ndarray) -> np.ndarray:
        """Units that are left over repeat the last place."""
        return np.pad(places, (0, self._units - len(places)), "edge")

    def add_state(self, state: Op, initial: Op | np.ndarray) -> None:
        self._previous[state] = self.cell.state(f"state{len(self._previous)}", initial)

    def update(self, state: Op, value: Op) -> tuple[Op, Op]:
        """The cell's state, and an op of its own for that state's next value."""
        (result,) = self.whole(value)
        if isinstance(result, CellInput) or result in self._updates:
            result = self.cell.helper("next").elementwise(result, Affine())
        self._updates.add(result)
        return self._previous[state], result

    def run(self, results: list[Op]) -> list[tuple[Op, Op]]:
        if not self._feeds:  # a cell takes a step whenever its feeds arrive
            self._feed(self.cell.helper("clock").gather(self.cell.x, {2: np.zeros(self._units, int)}))
        return self.cell.run(*results)

    def is_recurrent(self, op: Op) -> bool:
        if op not in self._recurrent:
            depths: dict[Op, int] = {}
            for each in topological([op]):
                self._recurrent[each] = each in self._previous or any(self._recurrent[x] for x in each.inputs)
                depths[each] = 1 + max((depths[x] for x in each.inputs), default=0)
            if depths[op] > _MAX_DEPTH:
                raise Unsupported("its body is too deep for one cell")
        return self._recurrent[op]

    def whole(self, op: Op) -> list[Op]:
        """The parts of the cell that hold all of a tensor, in order."""
        return [self._inside(op, places) for places in self._chunks(op.size)]

    def over_time(self, op: Op) -> Op:
        """A tensor that depends on no state, with its steps along a new first axis."""
        if op not in self._over_time:
            for each in topological([op]):
                if each not in self._over_time:
                    inputs = tuple(self._over_time[source] for source in each.inputs)
                    origin = vars(self._composer(each))
                    fields = _with_a_first_axis(each)
                    self._over_time[each] = replace(
                        each, **origin, **fields, inputs=inputs, shape=(self._steps, *each.shape)
                    )
        return self._over_time[op]

    def _chunks(self, size: int) -> list[np.ndarray]:
        return [self.filled(np.arange(start, min(start + self._units, size))) for start in range(0, size, self._units)]

    def _composer(self, op: Op) -> Composer:
        """The body's layers are the loop's, and have the kind of their op as a suffix."""
        kind = op.kind if isinstance(op, ops.Binary) else type(op).__name__.strip("_").lower()
        return Composer(self.cell.build.node, op.role or kind, op.approximation)

    def _feed(self, sequence: Op) -> Op:
        self._feeds += 1
        return self.cell.feed(sequence)

    def _inside(self, op: Op, places: np.ndarray) -> Op:
        """These places of a tensor, as `(1, units)` in the cell."""
        while isinstance(op, _MOVES) and (sources := _sources(op)[places]).min() != FILL:
            op, places = op.inputs[0], sources
        key = op, places.astype(np.int64).tobytes()
        if key not in self._parts:
            # A mask and its opposite share one feed.
            within = self.is_recurrent(op) or _is_one_minus(op)
            self._parts[key] = self._made_inside(op, places) if within else self._feed(self._before(op, places))
        return self._parts[key]

    def _before(self, op: Op, places: np.ndarray) -> Op:
        """These places of a tensor that depends on no state, as `(1, steps, units)`."""
        build = self._composer(op)
        if isinstance(op, _MOVES) and (sources := _sources(op)[places]).min() != FILL:
            return self._before(op.inputs[0], sources)
        if type(op) is ops.Elementwise and _has_affine_stages(op):
            return _elementwise(build, op, places, self._before(op.inputs[0], places))
        if isinstance(op, ops.Dense) and op.weights.shape[:2] == (1, op.size) and len(set(places)) == self._units:
            return self._product_before(build, op.inputs[0], Constant(op.weights[0, places], op.weight_bits))
        return build.helper("part").gather(build.reshape(self.over_time(op), (1, self._steps, op.size)), {2: places})

    def _made_inside(self, op: Op, places: np.ndarray) -> Op:
        build = self._composer(op)
        if op in self._previous:
            if np.array_equal(places, self.filled(np.arange(op.size))):
                return self._previous[op]
            return self._product(build.helper("choice"), op, Constant(self._matrix(places, np.arange(op.size)), 2))
        match op:
            case ops.Elementwise():
                return _elementwise(build, op, places, self._inside(op.inputs[0], places))
            case ops.Binary():
                return _binary(build, op.kind, *(self._inside(source, places) for source in op.inputs))
            case ops.Gather():
                return self._padded(build, op.inputs[0], _sources(op)[places], op.fill)
            case ops.Concat():
                sides = [(x, own[places]) for x, own in zip(op.inputs, _sources_of_sides(op))]
                parts = [self._padded(build, x, own, Fraction(0)) for x, own in sides if own.max() != FILL]
                return reduce(lambda a, b: build.binary("add", a, b), parts)
            case ops.Dense(depthwise=False):
                return self._product(build, op.inputs[0], Constant(self._rows(op, places), op.weight_bits))
            case ops.Reduce(kind="sum"):
                targets = np.broadcast_to(np.arange(op.size).reshape(op.shape), op.inputs[0].shape).ravel()
                return self._product(build, op.inputs[0], Constant(self._matrix(places, targets), 2))
        raise Unsupported(f"node {op.node!r} of its body cannot be part of a cell")

    def _padded(self, build: Composer, op: Op, places: np.ndarray, fill: Fraction) -> Op:
        if not (padding := places == FILL).any():
            return self._inside(op, places)
        part = self._inside(op, np.where(padding, max(places.max(), 0), places))
        return build.elementwise(part, Palette.of(padding).map(lambda pads: Affine(1 - pads, pads * fill)))

    def _matrix(self, places: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Ones where an input's target is a unit's place."""
        if self._units * len(targets) > _MAX_MATRIX_SIZE:
            raise Unsupported("its state is too large for one cell")
        return (places[:, None] == targets).astype(np.float64)

    def _rows(self, op: ops.Dense, places: np.ndarray) -> np.ndarray:
        """The matrix from a product's whole input to these places of its result."""
        groups, outputs, taps = op.weights.shape
        vectors, rows = np.divmod(places, outputs)
        ones = self._matrix(vectors, np.arange(op.inputs[0].size) // taps)
        return ones * np.tile(op.weights[vectors % groups, rows], op.inputs[0].size // taps)

    def _product(self, build: Composer, x: Op, weights: Constant) -> Op:
        """A matrix with a row for each unit, times the flattened `x`."""
        terms = self._terms(build, x, weights)
        if not terms:
            return build.elementwise(self._inside(x, self._chunks(x.size)[0]), Affine(0))
        return reduce(lambda a, b: build.helper("sum").binary("add", a, b), terms)

    def _terms(self, build: Composer, x: Op, weights: Constant) -> list[Op]:
        if not weights.value.any():
            return []
        if not self.is_recurrent(x):
            return [self._feed(self._product_before(build, x, weights))]
        if isinstance(x, ops.Reshape):
            return self._terms(build, x.inputs[0], weights)
        if isinstance(x, ops.Concat):
            sides = [Constant(weights.value[:, own != FILL], weights.bits) for own in _sources_of_sides(x)]
            return [term for side in zip(x.inputs, sides) for term in self._terms(build, *side)]
        terms = []
        for places in self._chunks(x.size):
            if (block := weights.value[:, places[0] : places[-1] + 1]).any():
                square = np.pad(block, [(0, 0), (0, self._units - block.shape[1])])[None]
                inputs = [self._inside(x, places)]
                terms.append(build.make(ops.Dense, inputs, (1, self._units), weights=square, weight_bits=weights.bits))
        return terms

    def _product_before(self, build: Composer, x: Op, weights: Constant) -> Op:
        steps = build.reshape(self.over_time(x), (1, self._steps, x.size))
        fields = {"weights": weights.value[None], "weight_bits": weights.bits}
        return build.helper("input").make(ops.Dense, [steps], (1, self._steps, self._units), **fields)


def _sources(op: ops.Reshape | ops.Transpose | ops.Gather) -> np.ndarray:
    """For each place of the result, the place of the input that it takes, or FILL."""
    places = np.arange(op.inputs[0].size).reshape(op.inputs[0].shape)
    return (op.move(places, FILL) if isinstance(op, ops.Gather) else op.evaluate(places)).ravel()


def _sources_of_sides(op: ops.Concat) -> list[np.ndarray]:
    """As `_sources`, for each of the two inputs."""
    a, b = (np.arange(x.size).reshape(x.shape) for x in op.inputs)
    return [op.evaluate(a, np.full_like(b, FILL)).ravel(), op.evaluate(np.full_like(a, FILL), b).ravel()]


def _has_affine_stages(op: ops.Elementwise) -> bool:
    """They cost nothing, so each part may have its own."""
    return all(isinstance(stage.entries[0], Affine) for stage in op.stages)


def _is_one_minus(op: Op) -> bool:
    return isinstance(op, ops.Elementwise) and [stage.entries for stage in op.stages] == [(_ONE_MINUS,)]


def _elementwise(build: Composer, op: ops.Elementwise, places: np.ndarray, x: Op) -> Op:
    return build.elementwise(x, *(stage.moved(lambda index: index.ravel()[places], op.shape) for stage in op.stages))


def _binary(build: Composer, kind: str, a: Op, b: Op) -> Op:
    """`g * x + (1 - g) * y` becomes `y + g * (x - y)`. That saves a product, and shows that it lies between the two."""
    if kind == "add" and all(isinstance(term, ops.Binary) and term.kind == "mul" for term in (a, b)):
        factors = [order for term in (a, b) for order in (term.inputs, term.inputs[::-1])]
        pairs = [(p, q) for p in factors[:2] for q in factors[2:]]
        for (gate, x), (opposite, y) in [*pairs, *(pair[::-1] for pair in pairs)]:
            if _is_one_minus(opposite) and opposite.inputs[0] is gate:
                share = build.helper("share").binary("mul", gate, build.helper("change").binary("sub", x, y))
                return build.helper("mix").binary("add", y, share)
    return build.binary(kind, a, b)


def _with_a_first_axis(op: Op) -> dict[str, Any]:
    """The fields of an op that change when its tensors get another axis in front."""
    match op:
        case ops.Elementwise() | ops.BatchNorm() | ops.Reshape() | ops.Binary() | ops.Dense() | Power():
            return {}
        case ops.Transpose():
            return {"order": (0, *(axis + 1 for axis in op.order))}
        case ops.Gather():
            return {"places": {axis + 1: places for axis, places in op.places.items()}}
        case ops.Reduce() | ops.Softmax():
            return {"axes": tuple(axis + 1 for axis in op.axes)}
        case ops.Concat() | ops.TopK():
            return {"axis": op.axis + 1}
    raise Unsupported(f"node {op.node!r} of its body cannot be computed for all steps at once")
