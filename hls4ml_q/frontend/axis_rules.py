"""Rules that say along which axes an op's elements are independent. A converter names its rule as `axes=`.

A rule labels the axes of a node's inputs and outputs. A label that an output shares with inputs promises that place i
of the output depends only on place i of those inputs, and in the same way for every i. An axis with the label None, or
with none, promises nothing, and neither does an op without a rule. A rule sees the shapes of the file as saved.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from hls4ml_q.frontend.registry import NodeContext
from hls4ml_q.frontend.traits import Labels, Subscripts


def _rank(context: NodeContext, position: int = 0) -> int:
    return len(context.shape(position))


def _from_the_end(rank: int) -> list[int]:
    return list(range(-rank, 0))


def _all_but(context: NodeContext, axes: Collection[int], position: int = 0) -> list[int | None]:
    rank = _rank(context, position)
    excluded = {context.axis(axis, rank) for axis in axes}
    return [None if axis in excluded else axis - rank for axis in range(rank)]


def _first_input_but(context: NodeContext, axes: Collection[int]) -> Subscripts:
    return Subscripts([labels := _all_but(context, axes)], [labels])


def first_axis(context: NodeContext) -> Subscripts:
    return Subscripts(["n"], ["n"])


def elementwise(context: NodeContext) -> Subscripts:
    inputs = [_from_the_end(_rank(context, position)) for position in range(len(context.operands))]
    output = max(inputs, key=len)
    if context.attribute("broadcast") and (axis := context.attribute("axis")) is not None:
        inputs[1] = output[axis:][: len(inputs[1])]
    elif context.node.op == "PRelu" and context.opset < 7 and len(inputs[1]) == 1:
        inputs[1] = output[1:2]
    return Subscripts(inputs, [output])


def linear_quantizer(context: NodeContext) -> Subscripts:
    axis, labels = context.attribute("axis", 1), _from_the_end(_rank(context))
    if context.attribute("block_size"):
        return Subscripts([_all_but(context, [axis])] * 3, [labels])
    parameters = [labels[axis:][: _rank(context, position)] for position in (1, 2)]
    return Subscripts([labels, *parameters], [labels])


def batch_normalization(context: NodeContext) -> Subscripts:
    return _first_input_but(context, [-1 if context.channels_last else 1])


def multi_threshold(context: NodeContext) -> Subscripts:
    layout = context.attribute("data_layout") or ("NWC" if _rank(context) == 3 else "NC")
    return _first_input_but(context, [-1 if layout.endswith("C") and layout != "NC" else 1])


def layer_normalization(context: NodeContext) -> Subscripts:
    kept = _from_the_end(_rank(context))[: context.axis(context.attribute("axis", -1))]
    return Subscripts(elementwise(context).inputs, [kept])


def softmax(context: NodeContext) -> Subscripts:
    axis = context.axis(context.attribute("axis", -1 if context.opset >= 13 else 1))
    return _first_input_but(context, [axis] if context.opset >= 13 else range(axis, _rank(context)))


def along_the_last_axis(context: NodeContext) -> Subscripts:
    return _first_input_but(context, [context.attribute("axis", -1)])


def transformed_axis(context: NodeContext) -> int:
    """Of a DFT."""
    given = context.optional(2, "axis")
    return context.axis((-2 if context.opset >= 20 else 1) if given is None else given.item())


def fourier_transform(context: NodeContext) -> Subscripts:
    return _first_input_but(context, [transformed_axis(context), -1])


def matrices(context: NodeContext) -> Subscripts:
    return _first_input_but(context, [-2, -1])


def split(context: NodeContext) -> Subscripts:
    return _first_input_but(context, [context.attribute("axis", 0)])


def running_sum(context: NodeContext) -> Subscripts:
    return _first_input_but(context, context.constant(1).ravel())


def _reducing(context: NodeContext, axes: Collection[int]) -> Subscripts:
    labels = _all_but(context, axes)
    kept = labels if context.attribute("keepdims", 1) else [label for label in labels if label is not None]
    return Subscripts([labels], [kept])


def reduction(context: NodeContext) -> Subscripts:
    if (axes := context.optional(1, "axes")) is not None:
        return _reducing(context, axes.ravel())
    return _reducing(context, [] if context.attribute("noop_with_empty_axes") else range(_rank(context)))


def best(context: NodeContext) -> Subscripts:
    return _reducing(context, [context.attribute("axis", 0)])


def matmul(context: NodeContext) -> Subscripts:
    ranks = _rank(context), _rank(context, 1)
    stacks = [_from_the_end(max(rank - 2, 0)) for rank in ranks]
    rows, columns = "m" * (ranks[0] > 1), "n" * (ranks[1] > 1)
    inputs = [[*stacks[0], *rows, None], [*stacks[1], None, *columns]]
    return Subscripts(inputs, [[*max(stacks, key=len), *rows, *columns]])


def gemm(context: NodeContext) -> Subscripts:
    a, b = "km" if context.attribute("transA") else "mk", "nk" if context.attribute("transB") else "kn"
    return Subscripts([a, b, "mn"[2 - _rank(context, 2) :]], ["mn"])


def einsum(context: NodeContext) -> Subscripts:
    terms, arrow, result = context.required("equation").replace(" ", "").partition("->")
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in terms if letter.isalpha() and terms.count(letter) == 1))

    def spelled_out(term: str, unnamed: int) -> Labels:
        before, dots, after = term.partition("...")
        return [*before, *_from_the_end(unnamed if dots else 0), *after]

    counts = {i: _rank(context, i) - len(term.replace("...", "")) for i, term in enumerate(terms.split(","))}
    inputs = [spelled_out(term, counts[i]) for i, term in enumerate(terms.split(","))]
    return Subscripts(inputs, [spelled_out(result, max(counts.values()))])


def attention(context: NodeContext) -> Subscripts:
    return Subscripts(["n", "n", "n", "n" * (_rank(context, 3) == 4), "n", "n", "n"], ["n"])


def recurrence(context: NodeContext) -> Subscripts:
    if context.attribute("layout"):
        return Subscripts(["n", "", "", "", "n", "n", "n"], ["n"])
    return Subscripts([second := [None, "n"], "", "", "", "n", second, second], [[None, None, "n"], second])


def transpose(context: NodeContext) -> Subscripts:
    labels = _from_the_end(_rank(context))
    return Subscripts([labels], [[labels[axis] for axis in context.attribute("perm") or labels[::-1]]])


def concat(context: NodeContext) -> Subscripts:
    filled = [position for position in range(len(context.operands)) if 0 not in context.shape(position)]
    labels = _all_but(context, [context.attribute("axis", 1)], filled[0])
    inputs = [labels if position in filled else [] for position in range(len(context.operands))]
    return Subscripts(inputs, [labels], broadcasts=False)


def gather(context: NodeContext) -> Subscripts:
    axis = context.axis(context.attribute("axis", 0), _rank(context))
    data, indices = _all_but(context, [axis]), range(_rank(context, 1))
    return Subscripts([data, indices], [[*data[:axis], *indices, *data[axis + 1 :]]])


def by_element(context: NodeContext) -> Subscripts:
    labels = _all_but(context, [context.attribute("axis", 0)])
    return Subscripts([labels] * 3, [labels], broadcasts=False)


def by_slice(context: NodeContext) -> Subscripts:
    shared = range(context.attribute("batch_dims", 0))
    return Subscripts([shared, shared], [shared], broadcasts=False)


def slice_(context: NodeContext) -> Subscripts:
    starts, ends, shape = context.constant(1, "starts"), context.constant(2, "ends"), context.shape(0)
    axes, steps = context.optional(3, "axes"), context.optional(4)
    cuts = zip(range(len(starts)) if axes is None else axes, starts, ends, [1] * len(ends) if steps is None else steps)
    return _first_input_but(context, [a for a, start, end, step in cuts if start or end < shape[a] or step != 1])


def pad(context: NodeContext) -> Subscripts:
    padded = context.constant(1, "paddings" if context.attribute("paddings") else "pads").reshape(2, -1).any(axis=0)
    axes = context.optional(3)
    return _first_input_but(context, np.flatnonzero(padded) if axes is None else axes[padded])


def tile(context: NodeContext) -> Subscripts:
    return _first_input_but(context, np.flatnonzero(context.constant(1) != 1))


def expand(context: NodeContext) -> Subscripts:
    own, wanted = _from_the_end(_rank(context)), _from_the_end(context.constant(1).size)
    return Subscripts([own], [max(own, wanted, key=len)], sizes=(1, wanted))


def resize(context: NodeContext) -> Subscripts:
    shape, old_form = context.shape(0), context.opset < 11 or context.node.op == "Upsample"
    axes = [context.axis(axis) - len(shape) for axis in context.attribute("axes") or range(len(shape))]
    scales = context.optional(1 if old_form else 2, "scales")
    changed = context.constant(3) != np.take(shape, axes) if scales is None else scales != 1
    mode = context.attribute("coordinate_transformation_mode")
    rounds_down = context.attribute("mode", "nearest") == "nearest" and "ceil" not in context.attribute(
        "nearest_mode", ""
    )
    changed |= mode == "tf_half_pixel_for_nn" and not rounds_down
    changed |= context.attribute("keep_aspect_ratio_policy", "stretch") != "stretch"
    if mode == "tf_crop_and_resize" and (region := context.optional(1)) is not None:
        changed |= (region.reshape(2, -1).T != (0, 1)).any(axis=1)
    labels = _all_but(context, np.compress(changed, axes))
    return Subscripts([labels], [labels], sizes=(3, axes) if scales is None else None)
