"""Ops that only rearrange, select or join elements."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.computed_indices import gathered_along_axis
from hls4ml_q.frontend.handlers.embedding import embedding
from hls4ml_q.frontend.loading import MAX_TENSOR_SIZE
from hls4ml_q.frontend.registry import INFINITY, NodeContext, Unsupported, converts
from hls4ml_q.frontend.traits import Trait
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import Affine


def check_length(length: float) -> None:
    if length > MAX_TENSOR_SIZE:
        raise Unsupported(f"its result is past the limit of {MAX_TENSOR_SIZE:,} elements. Use a smaller model")


def _stand_in(x: Op) -> np.ndarray:
    """An array of x's shape that takes no memory, for NumPy to work out shapes on."""
    return np.broadcast_to(np.int8(0), x.shape)


@converts(
    "Identity",
    "DebugMarker",
    attributes="export_debug_name",
    axes=axis_rules.elementwise,
    traits=Trait.POINTWISE | Trait.MOVE,
)
def identity(context: NodeContext) -> Op:
    return context.tensor()


@converts(
    "Dropout",
    attributes="ratio seed is_test consumed_inputs",
    axes=axis_rules.elementwise,
    traits=Trait.POINTWISE | Trait.MOVE,
)
def dropout(context: NodeContext) -> list[Op]:
    """In inference mode, where it does nothing."""
    if (training := context.optional(2)) is not None and training.any():
        raise Unsupported("it is in training mode. Call model.eval() before exporting")
    return [context.tensor(), context.build.helper("mask").elementwise(context.tensor(), Affine(0, 1))]


@converts("Reshape", attributes="allowzero shape", traits=Trait.RESHAPE | Trait.MOVE)
def reshape(context: NodeContext) -> Op:
    """To a constant shape. It moves no data."""
    x, copies = context.tensor(), not context.attribute("allowzero")
    wanted = context.optional(1, "shape")
    sizes = [] if wanted is None else wanted.astype(int).tolist()
    shape = [x.shape[axis] if size == 0 and copies else size for axis, size in enumerate(sizes)]
    return context.build.reshape(x, _stand_in(x).reshape(shape).shape)


@converts("Flatten", attributes="axis", traits=Trait.RESHAPE | Trait.MOVE)
def flatten(context: NodeContext) -> Op:
    x, axis = context.tensor(), context.attribute("axis", 1)
    return context.build.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@converts("Squeeze", "Unsqueeze", attributes="axes", traits=Trait.RESHAPE | Trait.MOVE)
def squeeze(context: NodeContext) -> Op:
    x, given = context.tensor(), context.optional(1, "axes")
    axes = None if given is None else tuple(given.ravel().tolist())
    result = _stand_in(x).squeeze(axes) if context.node.op == "Squeeze" else np.expand_dims(_stand_in(x), axes or ())
    return context.build.reshape(x, result.shape)


@converts("Transpose", attributes="perm", axes=axis_rules.transpose, traits=Trait.MOVE)
def transpose(context: NodeContext) -> Op:
    """Free where the next layer can read the data in its present order."""
    x = context.tensor()
    order = context.attribute("perm") or range(len(x.shape))[::-1]
    _stand_in(x).transpose(order)
    return context.build.transpose(x, [context.axis(axis) for axis in order])


@converts("DepthToSpace", attributes="blocksize mode", axes=axis_rules.first_axis, traits=Trait.SELECTION)
def depth_to_space(context: NodeContext) -> Op:
    """In both modes."""
    x, block, build = context.tensor(), context.required("blocksize"), context.build
    batch, depth, height, width = x.shape
    channels = depth // block**2
    if context.option("mode", "DCR", "CRD") == "DCR":
        split, order = (batch, block, block, channels, height, width), (0, 3, 4, 1, 5, 2)
    else:
        split, order = (batch, channels, block, block, height, width), (0, 1, 4, 2, 5, 3)
    moved = build.transpose(build.reshape(x, _stand_in(x).reshape(split).shape), order)
    return build.reshape(moved, (batch, channels, height * block, width * block))


@converts("SpaceToDepth", attributes="blocksize mode", axes=axis_rules.first_axis, traits=Trait.SELECTION)
def space_to_depth(context: NodeContext) -> Op:
    x, block, build = context.tensor(), context.required("blocksize"), context.build
    batch, channels, height, width = x.shape
    split = _stand_in(x).reshape(batch, channels, height // block, block, width // block, block).shape
    order = (0, 3, 5, 1, 2, 4) if context.option("mode", "DCR", "CRD") == "DCR" else (0, 1, 3, 5, 2, 4)
    moved = build.transpose(build.reshape(x, split), order)
    return build.reshape(moved, (batch, channels * block**2, height // block, width // block))


@converts("Pad", attributes="mode pads paddings value", axes=axis_rules.pad, traits=Trait.SELECTION)
def pad(context: NodeContext) -> Op:
    """With a constant (also an infinite one), or by reflecting, repeating or wrapping the edge. Negative pads crop."""
    x, mode = context.tensor(), context.option("mode", "constant", "reflect", "edge", "wrap")
    pads = context.constant(1, "paddings" if context.attribute("paddings") else "pads").reshape(2, -1).T.tolist()
    axes, value = context.optional(3), context.optional(2, "value")
    widths = dict(zip(range(len(x.shape)) if axes is None else map(context.axis, axes), pads, strict=True))
    lengths = [size + sum(widths.get(axis, ())) for axis, size in enumerate(x.shape)]
    if min(lengths) < 1:
        raise Unsupported(f"it crops its input {x.shape} to nothing. Check the input's shape")
    check_length(math.prod(lengths))
    places = {axis: _padded(x.shape[axis], before, after, mode) for axis, (before, after) in widths.items()}
    return context.build.gather(x, places, Fraction(0 if value is None else context.mask(2, "value").item()))


def _padded(size: int, before: int, after: int, mode: Any) -> np.ndarray:
    if mode == "constant":  # a crop can reach into the other side's padding
        places = np.arange(-before, size + after)
        return np.where((places >= 0) & (places < size), places, FILL)
    if not len(kept := np.arange(max(-before, 0), size - max(-after, 0))):
        raise Unsupported(f"it crops all {size} elements of an axis, so that none is left to {mode}. Crop fewer")
    return np.pad(kept, (max(before, 0), max(after, 0)), mode)


@converts("Slice", attributes="starts ends axes", axes=axis_rules.slice_, traits=Trait.SELECTION)
def slice_(context: NodeContext) -> Op:
    """With constant bounds and any step."""
    x, starts, ends = context.tensor(), context.constant(1, "starts").tolist(), context.constant(2, "ends").tolist()
    axes, steps = context.optional(3, "axes"), context.optional(4)
    axes = np.arange(len(starts)) if axes is None else axes
    steps = np.ones(len(starts), int) if steps is None else steps
    ranges = zip(axes.tolist(), starts, ends, steps.tolist(), strict=True)
    places = {context.axis(a): np.arange(x.shape[a])[max(b, -x.shape[a]) : e : step] for a, b, e, step in ranges}
    return context.build.gather(x, places)


@converts("Split", attributes="axis split num_outputs", axes=axis_rules.split, traits=Trait.SELECTION)
def split(context: NodeContext) -> list[Op]:
    """Along any axis, into constant sizes."""
    x, axis, count = context.tensor(), context.axis(context.attribute("axis", 0)), len(context.node.outputs)
    sizes, length = context.optional(1, "split"), x.shape[axis]
    ends = np.cumsum([-(-length // count)] * count).clip(max=length) if sizes is None else np.cumsum(sizes)
    if ends[-1] != length:
        raise Unsupported(f"its parts add up to {ends[-1]}, not to {length}. Export the model again")
    return [context.build.gather(x, {axis: np.arange(start, end)}) for start, end in pairwise([0, *ends])]


@converts("Gather", attributes="axis", axes=axis_rules.gather, traits=Trait.SELECTION, weights=(0,))
def gather(context: NodeContext) -> Op:
    """With constant or computed indices. With a constant table, it is an embedding."""
    if isinstance(context.operand(1), Op):
        return gathered_along_axis(context) if isinstance(context.operand(0), Op) else embedding(context)
    x, indices, axis = context.tensor(), context.constant(1), context.axis(context.attribute("axis", 0))
    y = context.build.gather(x, {axis: np.arange(x.shape[axis])[indices.ravel()]})
    return context.build.reshape(y, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


@converts("Expand", axes=axis_rules.expand, traits=Trait.SELECTION)
def expand(context: NodeContext) -> Op:
    """To a constant shape."""
    x = context.tensor()
    shape = np.broadcast_shapes(x.shape, tuple(context.constant(1).tolist()))
    check_length(math.prod(shape))
    return context.build.broadcast(x, shape)


@converts("Tile", axes=axis_rules.tile, traits=Trait.SELECTION)
def tile(context: NodeContext) -> Op:
    """With constant repeats."""
    x, repeats = context.tensor(), context.constant(1).tolist()
    check_length(x.size * math.prod(repeats))
    axes = enumerate(zip(x.shape, repeats, strict=True))
    return context.build.gather(x, {axis: np.tile(np.arange(size), count) for axis, (size, count) in axes})


@converts("Concat", attributes="axis", axes=axis_rules.concat, traits=Trait.JOIN)
def concat(context: NodeContext) -> Op:
    """On any axis, of any number of tensors and constants."""
    tensors = [operand for operand in context.operands if isinstance(operand, Op)]
    axis = context.axis(context.attribute("axis", 1), len(tensors[0].shape))
    parts = [operand if isinstance(operand, Op) else context.optional(i) for i, operand in enumerate(context.operands)]
    shapes = [part.shape for part in parts if part is not None]
    if len({shape[:axis] + shape[axis + 1 :] for shape in shapes}) > 1:
        raise Unsupported(f"its inputs {shapes} differ on other axes than {axis}. Check the input's shape")
    y = context.build.concat(tensors, axis)
    if len(shapes) == len(tensors):
        return y
    # Constants are padding that then gets their values added.
    varies = np.concatenate([np.full(p.shape[axis], isinstance(p, Op)) for p in parts if p is not None])
    values = np.concatenate([np.zeros(p.shape) if isinstance(p, Op) else p for p in parts if p is not None], axis)
    values = np.clip(values.astype(float), -INFINITY, INFINITY)
    padded = context.build.helper("pad").gather(y, {axis: np.where(varies, np.cumsum(varies) - 1, FILL)})
    return context.build.elementwise(padded, Palette.of(values).map(lambda value: Affine(1, value)))
