"""Sums of products over named axes, which is what Einsum, a batched MatMul and attention are made of."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.registry import Constant, NodeContext, Unsupported, converts
from hls4ml_q.ir import ops
from hls4ml_q.ir.attention_ops import MatMul
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Shape

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


@dataclass(frozen=True)
class Term:
    """A tensor with a name for each axis."""

    tensor: Op | Constant
    axes: Sequence[str]

    @property
    def shape(self) -> Shape:
        return self.tensor.shape if isinstance(self.tensor, Op) else self.tensor.value.shape


def contract(build: Composer, terms: Sequence[Term], result: Sequence[str]) -> Op:
    """The product of `terms`, summed over the axes that `result` lacks. Axes of size 1 broadcast."""
    sizes: dict[str, int] = {}
    for term in terms:
        for axis, size in zip(term.axes, term.shape, strict=True):
            (sizes[axis],) = np.broadcast_shapes(sizes.get(axis, 1), size)
    first, *others = sorted(terms, key=lambda term: isinstance(term.tensor, Constant))
    for number, other in enumerate(others, 1):
        kept = {*result, *(axis for later in others[number:] for axis in later.axes)}
        own = build if number == len(others) else build.helper("part")
        first = _product(own, _reduced(build.helper("sum"), first, kept | _long_axes(other)), other, kept, sizes)
    first = _reduced(build.helper("sum") if others else build, first, set(result))
    return build.reshape(_grouped(build, first, result), [sizes[axis] for axis in result])


def _long_axes(term: Term) -> set[str]:
    return {axis for axis, size in zip(term.axes, term.shape) if size > 1}


def _reduced(build: Composer, term: Term, kept: set[str]) -> Term:
    """With each of its `kept` axes once, unless its size is 1. A repeated axis is a diagonal."""
    long = [(axis, size) for axis, size in zip(term.axes, term.shape) if size > 1]
    names, shape = list(dict(long)), [size for _, size in long]
    numbers, axes = [names.index(axis) for axis, _ in long], [axis for axis in names if axis in kept]
    if isinstance(x := term.tensor, Constant):
        values = np.einsum(x.value.reshape(shape).astype(float), numbers, [names.index(axis) for axis in axes])
        return Term(Constant(values, x.bits), axes)
    if len(names) < len(long):
        places = np.einsum(np.arange(x.size).reshape(shape), numbers, range(len(names)))
        x = build.helper("diagonal").gather(build.reshape(x, [x.size]), {0: places.ravel()})
    x = build.reshape(x, list(dict(long).values()))
    x = build.reduce("sum", x, [place for place, axis in enumerate(names) if axis not in kept])
    return Term(build.reshape(x, [dict(long)[axis] for axis in axes]), axes)


def _arrangement(term: Term, groups: Sequence[Sequence[str]]) -> tuple[list[int], list[int]]:
    """The order of axes and then the shape that make one axis of each group."""
    places = [[term.axes.index(axis) for axis in group if axis in term.axes] for group in groups]
    return [place for own in places for place in own], [math.prod(term.shape[p] for p in own) for own in places]


def _grouped(build: Composer, term: Term, *groups: Sequence[str]) -> Op:
    assert isinstance(term.tensor, Op)
    order, shape = _arrangement(term, groups)
    return build.reshape(build.transpose(term.tensor, order), shape)


def _product(build: Composer, a: Term, b: Term, kept: set[str], sizes: dict[str, int]) -> Term:
    b = _reduced(build.helper("sum"), b, kept | set(a.axes))
    batch = [axis for axis in a.axes if axis in b.axes and axis in kept]
    summed = [axis for axis in a.axes if axis not in kept]
    rows, columns = ([axis for axis in own.axes if axis not in other.axes] for own, other in ((a, b), (b, a)))
    if isinstance(b.tensor, Constant):  # a matrix for each place in the batch, which successive vectors meet in turn
        order, shape = _arrangement(b, [batch, columns, summed])
        x, axes = _grouped(build, a, rows, batch + summed), rows + batch + columns
        fields = {"weights": b.tensor.value.transpose(order).reshape(shape), "weight_bits": b.tensor.bits}
        y = build.make(ops.Dense, [x], (x.shape[0], shape[0] * shape[1]), **fields)
    elif summed:
        x, matrices = _grouped(build, a, batch, rows, summed), _grouped(build, b, batch, columns, summed)
        y, axes = build.make(MatMul, [x, matrices], (*x.shape[:2], matrices.shape[1])), batch + rows + columns
    else:
        x, axes = _grouped(build, a, batch, rows, []), batch + rows + columns
        y = build.binary("mul", x, _grouped(build, b, batch, [], columns))
    return Term(build.reshape(y, [sizes[axis] for axis in axes]), axes)


def operand(context: NodeContext, position: int) -> Op | Constant:
    """An input that must be there and, if it is constant, be finite."""
    if not isinstance(found := context.operand(position), Op):
        context.constant(position)
    assert found is not None
    return found


def _stacked(count: int) -> list[str]:
    """Names for leading axes, which line up from the last."""
    return [str(place) for place in reversed(range(count))]


def matrix_product(context: NodeContext, transposed: tuple[bool, bool]) -> Op:
    """As NumPy's matmul, of the node's first two inputs."""
    terms = []
    for position, matrix in enumerate((["row", "sum"], ["sum", "column"])):
        rank = len(Term(tensor := operand(context, position), ()).shape)
        own = matrix[::-1] if transposed[position] else matrix
        terms.append(Term(tensor, _stacked(rank - 2) + own if rank > 1 else ["sum"]))
    lengths = [term.shape[term.axes.index("sum")] for term in terms]
    if lengths[0] != lengths[1]:
        raise Unsupported(f"it multiplies rows of {lengths[0]} with columns of {lengths[1]}. Check the input's shape")
    matrix = [axis for axis, term in zip(("row", "column"), terms) if axis in term.axes]
    return contract(context.build, terms, _stacked(max(len(term.axes) for term in terms) - 2) + matrix)


@converts("Einsum", attributes="equation", axes=axis_rules.einsum, weights=range(9))
def einsum(context: NodeContext) -> Op:
    """Any equation, of any number of tensors and constants."""
    equation = context.required("equation")
    left, arrow, right = "".join(equation.split()).partition("->")
    parts = [match for text in (*left.split(","), right) if (match := _TERM.fullmatch(text))]
    if not len(parts) - 2 == left.count(",") == len(context.operands) - 1:
        raise Unsupported(f"the equation {equation!r} does not fit {len(context.operands)} inputs. Export it again")
    terms, stack = [], 0
    for position, (before, dots, after) in enumerate(part.groups() for part in parts[:-1]):
        tensor = operand(context, position)
        unnamed = len(Term(tensor, ()).shape) - len(before + after) if dots else 0
        terms.append(Term(tensor, [*before, *_stacked(unnamed), *after]))
        stack = max(stack, unnamed)
    once = sorted(axis for axis in left if axis.isalpha() and left.count(axis) == 1)
    before, dots, after = parts[-1].groups() if arrow else ("", "...", once)
    result = [*before, *_stacked(stack if dots else 0), *after]
    if len(set(result)) < len(result) or not set(result) <= {axis for term in terms for axis in term.axes}:
        raise Unsupported(f"the result of {equation!r} repeats an axis, or has one of its own. Export it again")
    return contract(context.build, terms, result)
