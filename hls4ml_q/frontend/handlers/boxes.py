"""NonMaxSuppression, with a result of a fixed size."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from hls4ml_q.frontend.handlers.cells import like
from hls4ml_q.frontend.handlers.computed_indices import Access, scattered
from hls4ml_q.frontend.handlers.reductions import prefix_sums
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.ir.box_ops import NO_BOX, SelectBoxes
from hls4ml_q.ir.compose import Composer
from hls4ml_q.ir.conditions import NONNEGATIVE, above
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import HALF, Affine, Polyline, Round


@converts("NonMaxSuppression", attributes="center_point_box")
def non_max_suppression(context: NodeContext) -> Op:
    """With constant limits. The result has a row for each box that may be selected, and unused rows hold -1."""
    build, (boxes, scores) = context.build, _boxes_and_scores(context)
    batch, classes, count = scores.shape
    most, overlap, least_score = (context.optional(position) for position in (2, 3, 4))
    if most is None or most.item() < 1:
        raise Unsupported("it selects no box. Set its max_output_boxes_per_class")
    if overlap is not None and not 0 <= overlap.item() <= 1:
        raise Unsupported(f"its iou_threshold is {overlap.item():g}. It must be from 0 to 1")

    for_each_class = {0: np.arange(batch).repeat(classes)}
    corners = [build.helper("repeat").gather(corner, for_each_class) for corner in _corners(context, boxes)]
    scores = build.reshape(scores, (batch * classes, count))
    takes_all = least_score is None or least_score.item() == -np.inf
    test = (Affine(0, 1),) if takes_all else above(Fraction(context.constant(4).item()))
    inputs = [*corners, scores, build.helper("eligible").elementwise(scores, *test)]
    limit = Fraction(0 if overlap is None else overlap.item())
    picks = build.make(SelectBoxes, inputs, (batch * classes, min(most.item(), count)), overlap=limit)
    return _as_rows(build, picks, classes, count)


def _boxes_and_scores(context: NodeContext) -> tuple[Op, Op]:
    shapes, build = (context.shape(0), context.shape(1)), context.build.helper("constant")
    if len(shapes[1]) != 3 or shapes[0] != (shapes[1][0], shapes[1][2], 4):
        raise Unsupported(f"its boxes {shapes[0]} do not fit its scores {shapes[1]}. Check the input's shape")
    varying = context.tensor(0 if isinstance(context.operand(0), Op) else 1)
    first = build.gather(build.reshape(varying, [varying.size]), {0: np.zeros(1, int)})
    boxes, scores = (
        x if isinstance(x, Op) else like(build, build.broadcast(first, shapes[position]), context.constant(position))
        for position, x in enumerate(context.operands[:2])
    )
    return boxes, scores


def _corners(context: NodeContext, boxes: Op) -> tuple[Op, Op]:
    """The lower and the upper one."""
    lower, upper = context.build.helper("lower"), context.build.helper("upper")
    a, b = (context.build.helper("half").gather(boxes, {2: np.arange(first, first + 2)}) for first in (0, 2))
    if not context.option("center_point_box", 0, 1):
        return lower.binary("min", a, b), upper.binary("max", a, b)
    reach = context.build.helper("reach").elementwise(b, Polyline.clip(0, None), Affine(HALF))
    return lower.binary("sub", a, reach), upper.binary("add", a, reach)


def _as_rows(build: Composer, picks: Op, classes: int, count: int) -> Op:
    """Rows of the batch index, the class and the box. Those of selected boxes come first."""
    sets, rounds = picks.shape
    columns = build.broadcast(build.reshape(picks, (sets, rounds, 1)), (sets, rounds, 3))
    # The first two columns are clipped to -1 or 0, and then stretched so that 0 becomes their number.
    clips = Palette.of(np.array([0, 0, count])).map(lambda top: Polyline.clip(NO_BOX, top))
    numbers = np.stack([*np.divmod(np.arange(sets), classes), np.zeros(sets, int)], axis=1)[:, None]
    lines = Palette.of(numbers).map(lambda number: Affine(number + 1, number))
    rows = build.reshape(build.helper("rows").elementwise(columns, clips, lines, Round("floor")), (picks.size, 3))
    if sets == 1:
        return rows
    # An unused row goes to the place of the next used one, which then overwrites it.
    packing = build.helper("packed")
    used = packing.elementwise(build.reshape(picks, [picks.size]), NONNEGATIVE)
    places = prefix_sums(build.helper("place"), used, exclusive=True, reverse=False)
    access = Access(build.reshape(places, (1, picks.size, 1)), 3, rows.shape)
    return scattered(packing, np.full(rows.shape, NO_BOX), rows, access, "set")
