"""Resize and Upsample, one axis at a time. Coordinates are fractions, so that ties between neighbours are exact."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from hls4ml_q.reference.call import Array, Call, UnhandledFormError, along, op

HALF = Fraction(1, 2)
NEAREST_MODES: dict[str, Callable[[Fraction], int]] = {
    "round_prefer_floor": lambda position: math.ceil(position - HALF),
    "round_prefer_ceil": lambda position: math.floor(position + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}


@op("Resize", "Upsample")
def resize(call: Call, x: Array, *operands: Array | None) -> Array:
    if call.get("mode", "nearest") not in ("nearest", "linear", "bilinear", "cubic"):
        raise UnhandledFormError
    legacy = call.node.op == "Upsample" or (call.opset < 11 and len(operands) == 1)
    roi, scales, sizes = _named(operands, legacy)
    axes = call.integers("axes") or list(range(x.ndim))
    transform = "asymmetric" if legacy else call.get("coordinate_transformation_mode", "half_pixel")
    regions = [(0, 1)] * len(axes) if roi is None else np.reshape(roi, (2, -1)).T.tolist()

    y, outside = x, np.zeros((), bool)
    targets = _targets(call, [x.shape[axis] for axis in axes], scales, sizes)
    for index, (axis, (scale, length)) in enumerate(zip(axes, targets)):
        size = x.shape[axis]
        if transform == "tf_crop_and_resize":
            positions = _cropped_positions(size, length, *map(_ratio, regions[index]))
            outside = outside | along(np.array([not 0 <= p <= size - 1 for p in positions]), axis, x.ndim)
            y = _sampled(call, y, axis, positions, scale, legacy)
        elif scale != 1:
            y = _sampled(call, y, axis, _positions(transform, size, length, scale), scale, legacy)
    return np.where(outside, call.real("extrapolation_value", 0), y).astype(x.dtype)


def _named(operands: Sequence[Array | None], legacy: bool) -> list[Array | None]:
    """The ROI, the scales and the sizes. An empty one is absent, and the legacy form has no ROI."""
    given = [operand if operand is not None and operand.size else None for operand in operands]
    if legacy:
        given.insert(0, None)
    return [*given, None, None, None][:3]


def _sampled(call: Call, x: Array, axis: int, positions: list[Fraction], scale: Fraction, legacy: bool) -> Array:
    """`x` at these positions along one axis."""
    mode, size = call.get("mode", "nearest"), x.shape[axis]
    if mode == "cubic" or (mode != "nearest" and call.get("antialias", 0)):
        return np.moveaxis(np.moveaxis(x, axis, -1) @ _filter(call, positions, size, scale).T, -1, axis)
    positions = [min(max(position, Fraction(0)), Fraction(size - 1)) for position in positions]
    if mode == "nearest":
        legacy_rule = "ceil" if scale < 1 else "floor"
        pick = NEAREST_MODES[legacy_rule if legacy else call.get("nearest_mode", "round_prefer_floor")]
        return np.take(x, list(map(pick, positions)), axis)
    left, right = (np.take(x, [side(p) for p in positions], axis) for side in (math.floor, math.ceil))
    share = along(np.array([float(position % 1) for position in positions], call.dtype), axis, x.ndim)
    return left * (1 - share) + right * share


def _filter(call: Call, positions: list[Fraction], size: int, scale: Fraction) -> Array:
    """Each input's weight in each output, for the filters that are wider than two pixels."""
    width = float(1 / scale) if call.get("antialias", 0) and scale < 1 else 1
    margin = math.ceil(2 * width + np.abs(np.array(positions, float) - size / 2).max()) + 2
    t = np.abs(np.arange(-margin, size + margin) - np.array(positions, float)[:, None]) / width
    a, weights = call.real("cubic_coeff_a", -0.75), np.maximum(1 - t, 0)
    if call.get("mode") == "cubic":
        weights = np.select([t <= 1, t < 2], [np.polyval([a + 2, -a - 3, 0, 1], t), a * np.polyval([1, -5, 8, -4], t)])
    inner = weights[:, margin:-margin].copy()
    if not call.get("exclude_outside", 0):
        inner[:, 0] += weights[:, :margin].sum(1)
        inner[:, -1] += weights[:, -margin:].sum(1)
    return (inner / inner.sum(1, keepdims=True)).astype(call.dtype)


def _ratio(value: float) -> Fraction:
    """The simple ratio that a float32 stands for: a scale of 0.33333334 takes every third pixel in any runtime."""
    simple = Fraction(float(value)).limit_denominator(4096)
    return simple if np.float32(float(simple)) == np.float32(value) else Fraction(float(value))


def _targets(call: Call, shape: list[int], scales: Array | None, sizes: Array | None) -> list[tuple[Fraction, int]]:
    """Each resized axis's scale and new length."""
    if sizes is None:
        factors = call.get("scales", scales)
        if factors is None and call.get("height_scale") is not None:  # Upsample before opset 7
            factors = [1, 1, call.get("height_scale"), call.get("width_scale")]
        if factors is None:
            raise ValueError("it has neither scales nor sizes")
        return [(_ratio(f), int(np.float32(f) * np.float32(size))) for f, size in zip(factors, shape, strict=True)]
    ratios = [Fraction(int(length), size) for length, size in zip(sizes, shape, strict=True)]
    policy = call.get("keep_aspect_ratio_policy", "stretch")
    if policy != "stretch":
        ratios = [min(ratios) if policy == "not_larger" else max(ratios)] * len(ratios)
    return [(ratio, math.floor(ratio * size + HALF)) for ratio, size in zip(ratios, shape)]


def _positions(transform: str, size: int, length: int, scale: Fraction) -> list[Fraction]:
    """Where in the input each output lies."""
    step, centred = 1 / scale, HALF / scale - HALF
    if transform == "align_corners":
        step = Fraction(size - 1, max(length - 1, 1))
    firsts = {
        "align_corners": Fraction(0),
        "asymmetric": Fraction(0),
        "half_pixel": centred,
        "half_pixel_symmetric": centred + (size - length / scale) / 2,
        "pytorch_half_pixel": centred if length > 1 else Fraction(0),
        "tf_half_pixel_for_nn": centred + HALF,
    }
    if transform not in firsts:
        raise ValueError(f"the coordinate mode {transform!r} is unknown")
    return [firsts[transform] + index * step for index in range(length)]


def _cropped_positions(size: int, length: int, start: Fraction, end: Fraction) -> list[Fraction]:
    shares = [Fraction(index, length - 1) for index in range(length)] if length > 1 else [HALF]
    return [(start + share * (end - start)) * (size - 1) for share in shares]
