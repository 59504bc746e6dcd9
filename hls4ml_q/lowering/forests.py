"""The rule for decision forests: exact thresholds on the features' codes, and leaves as integers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hls4ml_q.config.settings import Settings
from hls4ml_q.ir import layers
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine
from hls4ml_q.ir.trees import TreeSums
from hls4ml_q.ir.types import IntType
from hls4ml_q.lowering.builder import Builder
from hls4ml_q.lowering.chains import gcd
from hls4ml_q.lowering.rules import lower_op, origin_of
from hls4ml_q.lowering.values import Value
from hls4ml_q.passes.accuracy import extra_bits
from hls4ml_q.passes.precisions import cast_constants

_LEAF_BITS, _MOST_LEAF_BITS = 16, 32  # for the tree whose leaves differ the most
_SUM_BITS = 12  # that the sum's rounding error lies below its usual spread, where outliers would leave fewer
_SHARED_OCTAVES = 4  # by which an output may be smaller than the largest, and still have its step
_VOTE_SHARE = 0.05  # of the leaves, which in a forest that votes all hold the largest value


@lower_op.register
def _forest(op: TreeSums, builder: Builder, x: Value) -> Value:
    x = builder.sized(x)
    if x.meaning.varies(-2):
        (x,) = builder.on_grid([x], [0])
    lines = [x.lines.entries[index] for index in np.broadcast_to(x.lines.index, x.shape)[0]]
    thresholds = np.zeros(len(op.features), (x.type + IntType(0, 1)).dtype)
    falls = np.zeros(len(op.features), bool)
    for feature, line in enumerate(lines):
        nodes = op.features == feature
        thresholds[nodes], falls[nodes] = _least_codes(op.thresholds[nodes], line, x.type), line.gain < 0
    # A feature that can be missing has the code 0 for that, which is below all its thresholds.
    missing_high = (op.missing_high != falls) & ~np.isnan(op.marks)[op.features]

    leaves = _leaves(op, builder.settings)
    distinct, numbers = np.unique(leaves.codes, axis=0, return_inverse=True)

    def linked(links: np.ndarray) -> np.ndarray:
        return np.where(links < 0, ~numbers.ravel()[np.maximum(~links, 0)], links)

    layer = builder.add(
        layers.Forest,
        origin_of(op, leaves.approximation),
        [x],
        shape=op.shape,
        roots=linked(op.roots),
        features=op.features,
        thresholds=thresholds,
        children=linked(np.where(falls[:, None], op.children[:, ::-1], op.children)),
        missing_high=missing_high.astype(np.uint8),
        leaves=distinct,
    )
    meaning = Palette.build(leaves.lines, np.arange(len(leaves.lines)))
    return Value(layer, op.shape, unquantized=bool(leaves.approximation)).meaning_lines(meaning)


def _least_codes(thresholds: np.ndarray, line: Affine, codes: IntType) -> np.ndarray:
    """For each threshold, the least code at which the line has crossed it. Beyond the codes, if it never does."""
    gain, bias = Fraction(line.gain), Fraction(line.bias)

    def least(threshold: float) -> int:
        if math.isinf(threshold) or not gain:
            return codes.low if (bias >= threshold) != (gain < 0) else codes.high + 1
        # (threshold - bias) / gain. Fractions would take ten times as long, and there can be a million.
        top, bottom = threshold.as_integer_ratio()
        top = (top * bias.denominator - bias.numerator * bottom) * gain.denominator
        bottom *= bias.denominator * gain.numerator
        code = -(-top // bottom) if gain.numerator > 0 else top // bottom + 1
        return min(max(code, codes.low), codes.high + 1)

    distinct, places = np.unique(thresholds, return_inverse=True)
    return np.array(list(map(least, distinct.tolist())), object)[places]


@dataclass(frozen=True, eq=False)
class _Leaves:
    codes: np.ndarray  # each tree's least is 0
    lines: list[Affine]  # what each output's sum means
    approximation: str | None


def _leaves(op: TreeSums, settings: Settings) -> _Leaves:
    groups, trees = op.roots.shape
    values, least, steps, reason = op.leaves, op.leaf_ends[0], None, None
    if given := settings.forced(op.node, "weight"):
        cast = cast_constants(np.concatenate([values, *least]), given, f"The leaves of layer {op.node!r}")
        values, lowest = np.split(cast * float(given.step), [len(values)])
        reason = None if np.array_equal(values, op.leaves) else f"leaves as {given}"
        least, steps = lowest.reshape(least.shape), np.full(op.base.shape, float(given.step))
    above = np.maximum(values - least.reshape(groups * trees, -1)[op.leaf_trees], 0)
    if steps is None:
        steps, reason = _automatic_steps(op, above, settings)
    codes = np.rint(above / steps[op.leaf_trees // trees]).astype(np.int64)

    lines = []
    for step, base, lows in zip(steps.flat, op.base.flat, least.swapaxes(1, 2).reshape(-1, trees).tolist()):
        gain, bias = Fraction(step), sum(map(Fraction, lows), Fraction(base))
        lines.append(Affine(gain, round(bias / gain) * gain if reason else bias))
    return _Leaves(codes, lines, reason)


def _automatic_steps(op: TreeSums, above: np.ndarray, settings: Settings) -> tuple[np.ndarray, str | None]:
    """A step for each output, as `[group, value]`, and the reason to call them approximate if they are."""
    spans = (op.leaf_ends[1] - op.leaf_ends[0]).max(axis=1)
    widest = float(spans.max())
    if (unit := _common_unit(above, widest)) is not None:
        return np.full(spans.shape, unit), None
    if default := settings.default("weight"):  # only its step: truncation would add up over the trees
        step = max(float(default.step), math.ldexp(1, math.frexp(widest)[1] - _MOST_LEAF_BITS))
        return np.full(spans.shape, step), f"leaves rounded to the step of {default}"
    wanted = _wanted_bits(op, above, widest) + extra_bits(settings)
    chosen = settings.choose(op.node, "weight", settings.automatic(wanted, 1))
    reason = f"leaves rounded to {chosen.width} bits"
    if np.mean(above == widest) >= _VOTE_SHARE:  # whole votes stay exact, and so do their ties
        return np.full(spans.shape, widest / 2 ** (chosen.width - 1)), reason
    own = (spans > 0) & (spans < widest / 2**_SHARED_OCTAVES)
    return np.ldexp(1.0, np.frexp(np.where(own, spans, widest))[1] - chosen.width), reason


def _common_unit(above: np.ndarray, widest: float) -> float | None:
    """Of leaves that are all small multiples of one number, as votes are."""
    unit = Fraction(0)
    for value in np.unique(above).tolist():
        if value and (unit := gcd([unit, Fraction(value)])) * 2**_LEAF_BITS <= widest:
            return None
    return float(unit) or 1.0


def _wanted_bits(op: TreeSums, above: np.ndarray, widest: float) -> int:
    """Rounding errors and the trees' usual spreads both add up in squares, so the number of trees cancels."""
    order = np.argsort(op.leaf_trees, kind="stable")
    by_tree = np.split(above[order], np.flatnonzero(np.diff(op.leaf_trees[order])) + 1)
    spreads = [np.median(np.abs(own - np.median(own, axis=0)), axis=0).max() for own in by_tree]
    if not (usual := math.sqrt(np.mean(np.square(spreads)))):
        return _LEAF_BITS
    return min(max(math.ceil(math.log2(widest / usual)) + _SUM_BITS - 2, _LEAF_BITS), _MOST_LEAF_BITS)
