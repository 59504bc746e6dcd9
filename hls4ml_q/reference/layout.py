"""Ops that move values without changing them, and the shape arithmetic of exports."""

from __future__ import annotations

import math

import numpy as np

from hls4ml_q.reference.call import Array, Call, UnhandledFormError, op


@op("Identity", "DebugMarker")
def identity(call: Call, x: Array) -> Array:
    return x


@op("Dropout")
def dropout(call: Call, x: Array, ratio: Array | None = None, training: Array | None = None) -> list[Array]:
    if training is not None and training.any() and (ratio is None or ratio.any()):
        raise ValueError("in training mode its result is random; export the model in evaluation mode")
    return [x, np.ones(x.shape, bool)]


@op("Constant")
def constant(call: Call) -> Array:
    ((kind, value),) = call.node.attributes.items()
    if kind in ("value_int", "value_ints"):
        return np.asarray(value, np.int64)
    if kind in ("value_float", "value_floats"):
        return np.asarray(value, np.float32)
    if kind != "value":
        raise UnhandledFormError
    return value


@op("ConstantOfShape")
def constant_of_shape(call: Call, shape: Array) -> Array:
    return np.full(call.required("shape", shape), np.reshape(call.get("value", 0.0), ()))


@op("Shape")
def shape_of(call: Call, x: Array) -> Array:
    return np.array(x.shape[call.get("start") : call.get("end")], np.int64)


@op("Size")
def size_of(call: Call, x: Array) -> Array:
    return np.array(x.size, np.int64)


@op("Range")
def range_of(call: Call, start: Array, limit: Array, delta: Array) -> Array:
    count = math.ceil(np.float32((limit.item() - start.item()) / delta.item()))
    return (start.item() + delta.item() * np.arange(count)).astype(start.dtype)


@op("Reshape")
def reshape(call: Call, x: Array, shape: Array | None = None) -> Array:
    sizes = call.required("shape", shape)
    if not call.get("allowzero", 0):
        sizes = [size or x.shape[axis] for axis, size in enumerate(sizes)]
    return x.reshape(sizes)


@op("Flatten")
def flatten(call: Call, x: Array) -> Array:
    axis = call.get("axis", 1)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@op("Squeeze")
def squeeze(call: Call, x: Array, axes: Array | None = None) -> Array:
    chosen = call.integers("axes", axes)
    return np.squeeze(x, tuple(chosen) if chosen else None)


@op("Unsqueeze")
def unsqueeze(call: Call, x: Array, axes: Array | None = None) -> Array:
    return np.expand_dims(x, call.required("axes", axes))


@op("Transpose")
def transpose(call: Call, x: Array) -> Array:
    return x.transpose(call.integers("perm"))


@op("Concat")
def concat(call: Call, *inputs: Array) -> Array:
    return np.concatenate(inputs, call.get("axis", 1))


@op("Split")
def split(call: Call, x: Array, lengths: Array | None = None) -> list[Array]:
    axis, count = call.get("axis", 0), len(call.node.outputs)
    sizes = call.integers("split", lengths)
    if sizes and sum(sizes) != x.shape[axis]:
        raise ValueError(f"the parts {sizes} do not add up to {x.shape[axis]}")
    return np.split(x, np.cumsum(sizes or [math.ceil(x.shape[axis] / count)] * count)[:-1], axis)


@op("Slice")
def slice_of(
    call: Call,
    x: Array,
    starts: Array | None = None,
    ends: Array | None = None,
    axes: Array | None = None,
    steps: Array | None = None,
) -> Array:
    firsts, lasts = call.required("starts", starts), call.required("ends", ends)
    strides = call.integers("steps", steps) or [1] * len(firsts)
    index = [slice(None)] * x.ndim
    for axis, first, last, stride in zip(call.integers("axes", axes) or range(x.ndim), firsts, lasts, strides):
        # Going backward from before the beginning, ONNX takes the first element and Python takes none.
        index[axis] = slice(max(first, -x.shape[axis]), last, stride)
    return x[tuple(index)]


@op("Gather")
def gather(call: Call, x: Array, indices: Array) -> Array:
    return np.take(x, indices.astype(np.int64), call.get("axis", 0))


@op("Expand")
def expand(call: Call, x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(call.required("shape", shape)))).copy()


@op("Tile")
def tile(call: Call, x: Array, repeats: Array) -> Array:
    return np.tile(x, call.required("repeats", repeats))


@op("Pad")
def pad(
    call: Call, x: Array, pads: Array | None = None, value: Array | None = None, axes: Array | None = None
) -> Array:
    amounts = call.required("pads", pads)
    widths = np.zeros((x.ndim, 2), np.int64)
    widths[call.integers("axes", axes) or slice(None)] = np.reshape(amounts, (2, -1)).T
    added, cropped = np.maximum(widths, 0), np.maximum(-widths, 0)

    def crop(y: Array) -> Array:
        return y[tuple(slice(before, max(size - after, 0)) for (before, after), size in zip(cropped, y.shape))]

    if (mode := call.get("mode", "constant")) != "constant":
        return np.pad(crop(x), added, mode)
    fill = call.get("value", 0) if value is None or not value.size else value.item()
    if (np.sum(widths, axis=1) + x.shape < 0).any():
        raise ValueError("it crops more than there is")
    if (np.sum(cropped, axis=1) >= x.shape).any():  # only padding is left
        return np.full(np.sum(widths, axis=1) + x.shape, fill, x.dtype)
    return np.pad(crop(x), added, constant_values=fill)


@op("DepthToSpace")
def depth_to_space(call: Call, x: Array) -> Array:
    (n, _, height, width), block = x.shape, call.get("blocksize")
    if call.get("mode", "DCR") == "DCR":
        x = x.reshape(n, block, block, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(n, -1, block, block, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(n, -1, height * block, width * block)


@op("SpaceToDepth")
def space_to_depth(call: Call, x: Array) -> Array:
    (n, channels, height, width), block = x.shape, call.get("blocksize")
    x = x.reshape(n, channels, height // block, block, width // block, block)
    order = (0, 3, 5, 1, 2, 4) if call.get("mode", "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)
    return x.transpose(order).reshape(n, -1, height // block, width // block)
