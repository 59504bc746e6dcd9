"""Walks the op graph with each tensor's marks. One that reaches an op which cannot take it is an error at run time."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from hls4ml_q.ir import ops
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import POSITIVE
from hls4ml_q.ir.graph import with_inputs
from hls4ml_q.ir.mask_ops import MASK_MARGIN, Checked, NonFinite
from hls4ml_q.ir.ops import Op, OpGraph
from hls4ml_q.ir.steps import Affine
from hls4ml_q.passes.marks import pointwise, rankings
from hls4ml_q.passes.marks.split import Mark, Split, any_of, as_op, few

Source = Callable[[Op], Split | None]  # for an op that makes marks of ordinary values

_MOVES = ops.Reshape | ops.Transpose | ops.Gather | ops.Window
_RESOLVING = ops.Elementwise | ops.Binary | ops.Softmax | ops.TopK | ops.Reduce | NonFinite
_MASK_REMAINS = (
    "it gets a masked value ({:.3g}), which only a softmax, a maximum or a Where can take. "
    "Check that no row is wholly masked, and that a mask holds only 0 and 1."
)


def carry_marks(graph: OpGraph, source: Source, outputs_take_them: bool) -> OpGraph:
    walk = _Walk(graph, source, outputs_take_them)
    for op in graph.ops:
        walk.visit(op)
    new = graph.replaced({op: split.whole or split.value for op, split in walk.splits.items()})
    splits = {name: walk.splits[at.op] for name, at in graph.tensors.items() if at.op in walk.splits}
    tensors = {
        name: replace(new.tensors[name], marked=True) if split.marks and not split.whole else new.tensors[name]
        for name, split in splits.items()
    }
    return replace(new, tensors=tensors, checks=(*new.checks, *walk.checks))


class _Walk:
    def __init__(self, graph: OpGraph, source: Source, outputs_take_them: bool) -> None:
        self._source, self._outputs_take_them = source, outputs_take_them
        self._may_resolve = _with_a_way_out(graph, outputs_take_them)
        self._checked: set[Mark] = set()
        self.splits: dict[Op, Split] = {}
        self.checks: list[Op] = []

    def visit(self, op: Op) -> None:
        inputs = [self.splits[source] for source in op.inputs]
        plain = with_inputs(op, [x.whole or x.value for x in inputs])
        if not any(x.marks for x in inputs):
            y = self._made_by(plain)
        elif _needs_flags(op, inputs) or _carries_constant_marks(op):
            y = self._rule(op, inputs)
        else:
            y = Split(plain)
        # Constant masks alone stay in the ops, where lowering needs no flag for them.
        if not y.varies and not _needs_flags(op, inputs):
            y = replace(y, whole=plain) if y.marks else Split(plain)
        elif op not in self._may_resolve:
            y = self._keeping(op, y, lambda _: False)
        self.splits[op] = y

    def _made_by(self, op: Op) -> Split:
        return self._source(op) or Split(op)

    def _keeping(self, op: Op, x: Split, takes: Callable[[Mark], bool]) -> Split:
        """The other marks must never be set."""
        for mark in x.marks:
            if not takes(mark) and mark not in self._checked:
                self._checked.add(mark)
                build = Composer(mark.node or op.node or x.value.node, "check")
                flag, fault = as_op(build, mark.flag, x.value), mark.fault or _MASK_REMAINS.format(mark.level)
                self.checks.append(build.make(Checked, [flag], flag.shape, test=(POSITIVE,), fault=fault))
        return replace(x, marks=tuple(filter(takes, x.marks)))

    def _rule(self, op: Op, inputs: list[Split]) -> Split:
        match op:
            case NonFinite():
                return pointwise.tested(op, *inputs)
            case ops.Elementwise():
                return self._elementwise(op, *inputs)
            case ops.Concat():
                return pointwise.joined(op, *inputs)
            case ops.Binary(kind="add" | "sub"):
                return pointwise.summed(op, *inputs)
            case ops.Binary(kind="mul"):
                return pointwise.multiplied(op, *inputs)
            case ops.Binary(kind="max" | "min"):
                return pointwise.compared(op, *inputs)
        if isinstance(op, _MOVES):
            return pointwise.moved(op, *inputs)
        if y := self._ranking(op, inputs[0]):
            return y
        return self._made_by(with_inputs(op, [self._keeping(op, x, lambda _: False).value for x in inputs]))

    def _elementwise(self, op: ops.Elementwise, x: Split) -> Split:
        x = self._keeping(op, x, lambda mark: pointwise.takes(op, mark))
        y = self._made_by(with_inputs(op, [x.value]))
        stays_zero = x.is_zero and is_line(op) and not any(line.bias for line in op.stages[0].entries)  # type: ignore[attr-defined]
        return pointwise.mapped(op, x, replace(y, is_zero=y.is_zero or stays_zero))

    def _ranking(self, op: Op, x: Split) -> Split | None:
        match op:
            case ops.Softmax():
                x = self._keeping(op, x, lambda mark: mark.level < 0)
                return rankings.softmax(op, x) if x.marks else None
            case ops.Reduce(kind="max" | "min" as kind):
                x = self._keeping(op, x, lambda mark: mark.loses(kind == "max"))
                return rankings.reduced(op, x) if x.marks else None
            case ops.TopK(largest=largest):
                x = self._keeping(op, x, lambda mark: mark.loses(largest))
                return rankings.ranked(op, x) if x.marks else None
            case ops.Output() if self._outputs_take_them:
                return self._output(op, x)
        return None

    def _output(self, op: ops.Output, x: Split) -> Split | None:
        """A port has one code for masked values."""
        low = any(mark.level < 0 for mark in x.marks)
        if not (x := self._keeping(op, x, lambda mark: mark.loses(low))).marks:
            return None
        build = pointwise.flags_of(x.value)
        hidden = rankings.hidden(op, x, any_of(build, few(build, x.marks)), MASK_MARGIN)
        return Split(replace(op, inputs=(hidden,), mask_level=min((mark.level for mark in x.marks), key=abs)))


def is_line(op: Op) -> bool:
    return type(op) is ops.Elementwise and len(op.stages) == 1 and isinstance(op.stages[0].entries[0], Affine)


def _carries_constant_marks(op: Op) -> bool:
    return isinstance(op, _MOVES | ops.Concat) or is_line(op) or (isinstance(op, ops.Binary) and op.kind == "add")


def _needs_flags(op: Op, inputs: list[Split]) -> bool:
    """Whether the marks of its inputs cannot stay constants in the ops."""
    if not any(x.marks for x in inputs):
        return False
    if any(x.marks and not x.whole for x in inputs) or isinstance(op, NonFinite) or pointwise.is_choice(op):
        return True
    if isinstance(op, ops.Output):
        return any(math.isinf(mark.level) for mark in inputs[0].marks)
    return isinstance(op, ops.Softmax) and (op.logarithm or rankings.has_row_without_a_score(op, inputs[0]))


def _with_a_way_out(graph: OpGraph, outputs_take_them: bool) -> set[Op]:
    """The ops whose marks every reader may resolve. Any other's are checked at once, which takes the least logic."""
    doomed: set[Op] = set()
    for op in reversed(graph.ops):
        if isinstance(op, ops.Output):
            resolves = outputs_take_them
        elif isinstance(op, ops.Binary) and op.kind in ("add", "sub", "mul") and not pointwise.is_choice(op):
            resolves = op not in doomed or (outputs_take_them and op.kind == "mul")
        elif isinstance(op, _MOVES | ops.Concat) or (is_line(op) and all(s.gain for s in op.stages[0].entries)):  # type: ignore[attr-defined]
            resolves = op not in doomed
        else:
            resolves = isinstance(op, _RESOLVING)
        doomed.update(() if resolves else op.inputs)
    return set(graph.ops) - doomed
