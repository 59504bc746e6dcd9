"""An input that only decision trees read enters as each feature's rank among its thresholds, which loses nothing."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import ops
from hls4ml_q.ir.graph import topological
from hls4ml_q.ir.ops import Entry, Op, OpGraph
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.source import WIDEST_INTEGERS
from hls4ml_q.ir.steps import IDENTITY, Affine, Quantizer
from hls4ml_q.ir.trees import TreeSums
from hls4ml_q.ir.types import IntType

_LARGEST = Fraction(np.finfo(float).max)


@dataclass(frozen=True)
class _Copy:
    """An element of a tensor that is a line through an element of an input."""

    port: ops.Input
    place: int
    line: Affine = IDENTITY


@dataclass(frozen=True)
class _Use:
    """A feature of a forest that is such a line."""

    forest: TreeSums
    feature: int
    line: Affine

    @property
    def nodes(self) -> np.ndarray:
        return np.flatnonzero((self.forest.features == self.feature) & (self.forest.levels >= 0))


class _Scale:
    """The ranks of one element: how many of `cuts` it reaches, plus one if 0 must stand for a missing value."""

    def __init__(self, uses: tuple[_Use, ...]) -> None:
        self._cuts_of = {use: _cuts(use.forest.thresholds[use.nodes], use.line) for use in uses}
        every = np.concatenate([[], *self._cuts_of.values()])
        reached = np.concatenate([[], *(use.forest.missing_high[use.nodes] == (use.line.gain > 0) for use in uses)]) > 0
        self.cuts = np.unique(every[np.isfinite(every)])
        # Mostly some number goes the way of a missing value at every node.
        least, most = self._least_ranks(every[reached]).max(initial=0), self._least_ranks(every[~reached]) - 1
        self.has_mark = bool(least > most.min(initial=len(self.cuts)))
        self.missing = 0 if self.has_mark else int(least)

    def _least_ranks(self, cuts: np.ndarray) -> np.ndarray:
        return np.where(cuts == -np.inf, 0, np.searchsorted(self.cuts, cuts) + 1)

    def thresholds(self, use: _Use) -> np.ndarray:
        """For its nodes, once the line goes through ranks."""
        between = self._least_ranks(self._cuts_of[use]) + self.has_mark - 0.5
        return between * float(use.line.gain) + float(use.line.bias)


def _cuts(thresholds: np.ndarray, line: Affine) -> np.ndarray:
    """For each threshold, the least float at which the line has crossed it."""
    if line == IDENTITY:
        return thresholds
    inverse, rises = line.inverse(), line.gain > 0

    def cut(threshold: float) -> float:
        if math.isinf(threshold):
            return threshold if rises else -threshold
        exact = min(max(inverse.exact(Fraction(threshold)), -_LARGEST), _LARGEST)
        near = float(exact)
        return near if near > exact or (rises and near == exact) else math.nextafter(near, math.inf)

    distinct, places = np.unique(thresholds, return_inverse=True)
    return np.array(list(map(cut, distinct.tolist())))[places]


def rank_features(graph: OpGraph, settings: Settings) -> OpGraph:
    if not any(isinstance(op, TreeSums) for op in graph.ops):
        return graph
    ports = [port for port in graph.inputs if _is_free(port, settings)]
    while True:  # a port that needs its values can take others with it
        copies, needed = _trace(graph, ports)
        uses = _uses(graph, copies)
        if not (needed := needed | _uneven(graph, copies, uses)):
            break
        ports = [port for port in ports if port not in needed]
    scale_of = {own: _Scale(own) for own in {(), *uses.values()}}
    changes: dict[Op, Op] = {}
    for port in {port for port, _ in uses}:
        scales = [scale_of[uses.get((port, place), ())] for place in range(port.size)]
        changes[port] = replace(port, entry=_entry(port, scales))
    ranked = {use: scale for own, scale in scale_of.items() for use in own}
    changes |= {forest: _on_ranks(forest, ranked) for forest in {use.forest for use in ranked}}
    originals = iter(graph.ops)

    def rule(op: Op, _: Counter[Op]) -> Op | None:
        return replace(changes[original], inputs=op.inputs) if (original := next(originals)) in changes else None

    current = {name: placed for name, placed in graph.tensors.items() if placed.op not in copies}
    return replace(graph, tensors=current).rewrite(rule)


def _is_free(port: ops.Input, settings: Settings) -> bool:
    """Whether its type is the compiler's to choose."""
    if "InputType" in settings.model or port.datatype not in (None, *WIDEST_INTEGERS.values()):
        return False
    return not settings.forced(port.node, "result")


def _trace(graph: OpGraph, ports: list[ops.Input]) -> tuple[dict[Op, np.ndarray], set[ops.Input]]:
    """For each tensor that holds copies, a `_Copy` or None by element. Also the ports whose values some op needs."""
    copies: dict[Op, np.ndarray] = {
        port: np.array([_Copy(port, place) for place in range(port.size)]).reshape(port.shape) for port in ports
    }
    needed = set()
    for op in graph.ops:
        if isinstance(op, TreeSums) or not any(source in copies for source in op.inputs):
            continue
        operands = [copies.get(source, np.full(source.shape, None)) for source in op.inputs]
        mixes = not all(source in copies or _keeps_its_codes(source) for source in op.inputs)
        if mixes or (result := _copied(op, operands)) is None:
            needed |= {copy.port for operand in operands for copy in operand.flat if copy}
        else:
            copies[op] = result
    return copies, needed


def _keeps_its_codes(last: Op) -> bool:
    """Anything else may need a cast, which would round the ranks beside it too."""
    return all(
        all(isinstance(stage.entries[0], Affine | Quantizer) for stage in op.stages)
        if isinstance(op, ops.Elementwise)
        else isinstance(op, ops.Input | ops.Reshape | ops.Transpose | ops.Gather | ops.Concat)
        for op in topological([last])
    )


def _copied(op: Op, operands: list[np.ndarray]) -> np.ndarray | None:
    if isinstance(op, ops.Reshape | ops.Transpose | ops.Concat) or (isinstance(op, ops.Gather) and not op.fills):
        return op.evaluate(*operands)
    if not isinstance(op, ops.Elementwise):
        return None
    if not all(isinstance(line, Affine) and line.gain for stage in op.stages for line in stage.entries):
        return None
    result = operands[0].ravel().tolist()
    for stage in op.stages:
        lines = [stage.entries[index] for index in np.broadcast_to(stage.index, op.shape).flat]
        result = [copy and replace(copy, line=copy.line.then(line)) for copy, line in zip(result, lines)]
    return np.array(result).reshape(op.shape)


_Uses = dict[tuple[ops.Input, int], tuple[_Use, ...]]  # by an input's element


def _columns(graph: OpGraph, copies: dict[Op, np.ndarray]) -> list[tuple[TreeSums, int, list[_Copy | None]]]:
    forests = (op for op in graph.ops if isinstance(op, TreeSums) and op.inputs[0] in copies)
    return [(op, *each) for op in forests for each in enumerate(copies[op.inputs[0]].T.tolist())]


def _uses(graph: OpGraph, copies: dict[Op, np.ndarray]) -> _Uses:
    uses: dict[tuple[ops.Input, int], dict[_Use, None]] = defaultdict(dict)
    for forest, feature, column in _columns(graph, copies):
        for copy in filter(None, column):
            uses[copy.port, copy.place][_Use(forest, feature, copy.line)] = None
    return {element: tuple(own) for element, own in uses.items()}


def _uneven(graph: OpGraph, copies: dict[Op, np.ndarray], uses: _Uses) -> set[ops.Input]:
    """All rows meet the same trees, so every feature needs ranks, and the same in each row."""
    ports, columns = set(), _columns(graph, copies)
    mixed = {forest for forest, _, column in columns if len(column) > 1 and None in column}
    for forest, _, column in columns:
        if forest in mixed or len({copy and (copy.line, uses[copy.port, copy.place]) for copy in column}) > 1:
            ports |= {copy.port for copy in column if copy}
    return ports


def _entry(port: ops.Input, scales: list[_Scale]) -> Entry:
    distinct = list(dict.fromkeys(scales))
    starts = dict(zip(distinct, np.cumsum([0, *(len(scale.cuts) for scale in distinct)]).tolist()))
    stage = {
        "op": "rank",
        "thresholds": np.concatenate([scale.cuts for scale in distinct]),
        "start": np.array([starts[scale] for scale in scales]),
        "least": np.array([int(scale.has_mark) for scale in scales]),
        "high": np.array([len(scale.cuts) + scale.has_mark for scale in scales]),
        "missing": np.array([scale.missing for scale in scales]),
    }
    codes = IntType(0, max(1, *(len(scale.cuts) + scale.has_mark for scale in scales)))
    return Entry((stage,), codes, Palette.uniform(IDENTITY), quantizes=True)


def _on_ranks(forest: TreeSums, scales: dict[_Use, _Scale]) -> TreeSums:
    thresholds, marks = forest.thresholds.copy(), forest.marks.copy()
    for use, scale in scales.items():
        if use.forest is forest:
            thresholds[use.nodes] = scale.thresholds(use)
            marks[use.feature] = float(use.line.bias) if scale.has_mark else np.nan
    return replace(forest, thresholds=thresholds, marks=marks)
