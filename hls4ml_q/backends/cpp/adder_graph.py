"""An adder graph as C++: the member that a layer's config struct gets beside its weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hls4ml_q.circuit.netlist import Fabric
from hls4ml_q.circuit.products import sparse_rows
from hls4ml_q.circuit.shift_add import Digit, solve
from hls4ml_q.ir.layers import MatVec
from hls4ml_q.ir.types import ZERO, IntType
from hls4ml_q.system.templating import render

_MANY_ADDERS = 200


class _Node(NamedTuple):
    name: str
    weights: dict[int, int]  # by input
    width: int  # with a sign


def adder_graph_members(layer: MatVec) -> str:
    """The text of `sums(x, y)`, for a struct that has `in_t`, `out_t`, `n_in` and `n_out`."""
    writer = _Writer([layer.inputs[0].type] * layer.n_in)
    graph = solve(sparse_rows(layer.weights[0]), tuple(codes.width for codes in writer.inputs), Fabric.nesting)
    for pair in graph.pairs:
        writer.add(*pair)
    outputs = [writer.total(digits) for digits in graph.outputs]
    native = len(writer.sums) > _MANY_ADDERS and layer.type.width < 64
    return render("cpp/adder_graph.h.j2", sums=writer.sums, outputs=outputs, reads_x=any(graph.outputs), native=native)


class _Writer:
    """Each sum is as wide as its own range, which follows from its weight on each input."""

    def __init__(self, inputs: list[IntType]) -> None:
        self.inputs = inputs
        self.sums: list[tuple[str, int, str]] = []
        self._nodes = [_Node(f"x[{i}]", {i: 1}, self._width({i: 1})) for i in range(len(inputs))]

    def _width(self, weights: dict[int, int]) -> int:
        return (sum((self.inputs[i] * weight for i, weight in weights.items()), ZERO) | IntType(-1, 0)).width

    def _text(self, digits: Sequence[Digit], width: int) -> str:
        """Operands can be wider than their sum. One width holds them all, as native integers must not overflow."""
        width = max(width, *(self._nodes[digit.node].width + digit.shift + 1 for digit in digits))
        text = ""
        for node, shift, sign in digits:
            value = f"sum_t<{width}>({self._nodes[node].name})"
            operator = (" - " if text else "-") if sign < 0 else " + " * bool(text)
            text += operator + (f"({value} << {shift})" if shift else value)
        return text

    def add(self, *digits: Digit) -> int:
        weights: Counter[int] = Counter()
        for node, shift, sign in digits:
            weights.update({i: sign * weight << shift for i, weight in self._nodes[node].weights.items()})
        self._nodes.append(made := _Node(f"s{len(self._nodes)}", weights, self._width(weights)))
        self.sums.append((made.name, made.width, self._text(digits, made.width)))
        return len(self._nodes) - 1

    def total(self, digits: Sequence[Digit]) -> str:
        """A balanced tree, in which terms of like place meet first."""
        terms = sorted(digits, key=lambda digit: digit.shift)
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2])
            joined = [
                Digit(self.add(Digit(a.node, 0, 1), Digit(b.node, b.shift - a.shift, a.sign * b.sign)), a.shift, a.sign)
                for a, b in pairs
            ]
            terms = joined + terms[2 * len(joined) :]
        return self._text(terms, 1) if terms else "0"
