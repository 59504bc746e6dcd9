"""Resize, with its coordinates worked out in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from hls4ml_q.frontend import axis_rules
from hls4ml_q.frontend.handlers.movement import check_length
from hls4ml_q.frontend.registry import NodeContext, Unsupported, converts
from hls4ml_q.ir.geometry import FILL
from hls4ml_q.ir.ops import Op
from hls4ml_q.ir.palette import Palette
from hls4ml_q.ir.steps import HALF, Affine, Round

MAX_RESIZED_LENGTH = 2**20
_NEAREST = {"round_prefer_floor": "half_floor", "round_prefer_ceil": "half_ceil", "floor": "floor", "ceil": "ceil"}
_COORDINATES = (
    "half_pixel",
    "asymmetric",
    "align_corners",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
)
_ATTRIBUTES = (
    "mode coordinate_transformation_mode nearest_mode axes keep_aspect_ratio_policy antialias exclude_outside "
    "extrapolation_value cubic_coeff_a scales"
)


def _simplest(scale: np.float32) -> Fraction:
    """The ratio that a float32 scale stands for: 0.33333334 is a third."""
    simple = Fraction(float(scale)).limit_denominator(4096)
    return simple if np.float32(float(simple)) == scale else Fraction(float(scale))


def _targets(context: NodeContext, axes: list[int], old_form: bool) -> list[tuple[Fraction, int]]:
    """The scale and the output's length along each of `axes`."""
    lengths = [context.tensor().shape[axis] for axis in axes]
    scales, sizes = context.optional(1 if old_form else 2, "scales"), context.optional(3)
    if scales is not None:
        pairs = zip(lengths, scales.astype(np.float32), strict=True)
        return [(_simplest(scale), math.floor(np.float32(length) * scale)) for length, scale in pairs]
    if sizes is None:
        raise Unsupported("it has neither scales nor sizes. Export the model again")
    ratios = [Fraction(size, length) for size, length in zip(sizes.tolist(), lengths, strict=True)]
    policy = context.option("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if policy != "stretch":
        ratios = [min(ratios) if policy == "not_larger" else max(ratios)] * len(ratios)
    return [(ratio, math.floor(ratio * length + HALF)) for ratio, length in zip(ratios, lengths)]


def _source_line(mode: str, length: int, outputs: int, scale: Fraction, roi: tuple[Fraction, Fraction]) -> Affine:
    """From an output's place to its coordinate in the input."""
    if mode in ("align_corners", "tf_crop_and_resize"):
        start, end = (edge * (length - 1) for edge in roi)
        if outputs > 1:
            return Affine((end - start) / (outputs - 1), start)
        return Affine(0, 0 if mode == "align_corners" else (start + end) / 2)
    if mode == "pytorch_half_pixel" and outputs == 1:
        return Affine(0, 0)
    offsets = {
        "asymmetric": Fraction(0),
        "tf_half_pixel_for_nn": HALF / scale,
        "half_pixel_symmetric": (length - outputs / scale + 1 / scale - 1) / 2,
    }
    return Affine(1 / scale, offsets.get(mode, HALF / scale - HALF))


@converts("Resize", "Upsample", attributes=_ATTRIBUTES, axes=axis_rules.resize)
def resize(context: NodeContext) -> Op:
    """Nearest, linear and cubic, also with antialiasing, in every coordinate mode. An absent ROI is the whole input."""
    x, old_form = context.tensor(), context.opset < 11 or context.node.op == "Upsample"
    context.option("mode", "nearest", "linear", "bilinear", "cubic")
    mode = "asymmetric" if old_form else context.option("coordinate_transformation_mode", *_COORDINATES)
    axes = [context.axis(axis) for axis in context.attribute("axes") or range(len(x.shape))]
    roi = context.optional(1) if mode == "tf_crop_and_resize" else None
    regions = [(0, 1)] * len(axes) if roi is None else roi.reshape(2, -1).T.tolist()
    fill = Fraction(context.attribute("extrapolation_value", 0))

    places: dict[int, np.ndarray] = {}
    targets = _targets(context, axes, old_form)
    _check_lengths(x.shape, {axis: outputs for axis, (_, outputs) in zip(axes, targets)})
    for axis, (scale, outputs), (start, end) in zip(axes, targets, regions, strict=True):
        length = x.shape[axis]
        line = _source_line(mode, length, outputs, scale, (Fraction(start), Fraction(end)))
        coordinates = [Fraction(line.exact(place)) for place in range(outputs)]
        x, places[axis] = _sampled(context, x, axis, coordinates, scale, old_form)
        if roi is not None:
            places[axis] = np.where([0 <= c <= length - 1 for c in coordinates], places[axis], FILL)
    return context.build.gather(x, places, fill)


def _check_lengths(shape: Sequence[int], resized: dict[int, int]) -> None:
    result = tuple(resized.get(axis, length) for axis, length in enumerate(shape))
    check_length(math.prod(result))
    if min(result) <= 0 or max(resized.values()) > MAX_RESIZED_LENGTH:
        raise Unsupported(f"its result has the shape {result}. Axes of 1 to {MAX_RESIZED_LENGTH:,} can be built")


def _sampled(
    context: NodeContext, x: Op, axis: int, coordinates: list[Fraction], scale: Fraction, old_form: bool
) -> tuple[Op, np.ndarray]:
    """A tensor, and the places along its `axis` that hold the values of `x` at these coordinates."""
    inside = [min(max(c, Fraction(0)), Fraction(x.shape[axis] - 1)) for c in coordinates]
    if context.attribute("mode", "nearest") == "nearest":
        rounding = _NEAREST[context.option("nearest_mode", *_NEAREST)]
        if old_form:
            rounding = "floor" if scale >= 1 else "ceil"
        return x, np.array(list(map(Round(rounding).exact, inside)), int)
    stretch = min(scale, Fraction(1)) if context.attribute("antialias") else Fraction(1)
    on_pixels = all(c.denominator == 1 for c in (coordinates if _is_cubic(context) else inside))
    if stretch == 1 and on_pixels:
        return x, np.array(inside, int)
    return _interpolate(context, x, axis, coordinates, stretch), np.arange(len(coordinates))


def _is_cubic(context: NodeContext) -> bool:
    return bool(context.attribute("mode") == "cubic")


def _weight(context: NodeContext, distance: Fraction) -> Fraction:
    if not _is_cubic(context):
        return max(1 - distance, Fraction(0))
    a = Fraction(context.attribute("cubic_coeff_a", -0.75))
    if distance <= 1:
        return (distance - 1) * ((a + 2) * distance**2 - distance - 1)
    return a * (distance - 1) * (distance - 2) ** 2 * (distance < 2)


def _interpolate(context: NodeContext, x: Op, axis: int, coordinates: list[Fraction], stretch: Fraction) -> Op:
    """Each output's neighbours side by side, weighted, then summed. A `stretch` below 1 widens the filter.

    Past a border the neighbours are the border's pixel, so the weights repeat there as they do everywhere.
    """
    build, length = context.build.helper(f"axis{axis}"), x.shape[axis]
    reach = math.ceil((1 + _is_cubic(context)) / stretch)
    check_length(x.size // length * len(coordinates) * 2 * reach)
    places = np.add.outer([math.floor(coordinate) for coordinate in coordinates], range(1 - reach, reach + 1))
    excludes, weights = context.attribute("exclude_outside") and reach > 1, []
    for coordinate, own in zip(coordinates, places.tolist()):
        shares = [_weight(context, abs(p - coordinate) * stretch) * (0 <= p < length or not excludes) for p in own]
        weights += [Affine(share / (sum(shares) or 1)) for share in shares]
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    neighbours = build.gather(x, {axis: places.clip(0, length - 1).ravel()})
    neighbours = build.reshape(neighbours, (*before, *places.shape, *after))
    index = np.arange(places.size).reshape(places.shape + (1,) * len(after))
    sums = build.reduce("sum", build.elementwise(neighbours, Palette.build(weights, index)), [axis + 1])
    return build.reshape(sums, (*before, len(places), *after))
