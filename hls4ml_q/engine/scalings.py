"""A requantizing layer as a multiply-add by channel and, if need be, steps that all channels share."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hls4ml_q.engine.operations import Refusal, Scaling, Steps
from hls4ml_q.ir.layers import Requantize, Rescale
from hls4ml_q.ir.shared_steps import Stairs, side_by_side, stairs_of, through_lines
from hls4ml_q.ir.types import IntType

MOST_STEPS = 1024


def scaling_of(layer: Requantize, channels: int) -> Scaling:
    """For a tensor that the engine holds with so many channels."""
    own = _own_scaling(layer)
    if channels % (period := len(own.multiplier)):
        raise Refusal("its scale or offset depends on the position")

    def tiled(values: np.ndarray) -> np.ndarray:
        return np.tile(values, channels // period)

    return replace(
        own,
        multiplier=tiled(own.multiplier),
        partner_gain=tiled(own.partner_gain),
        bias=tiled(own.bias),
        tie=tiled(own.tie),
        limits=own.limits and (tiled(own.limits[0]), tiled(own.limits[1])),
    )


@lru_cache(maxsize=1024)
def _own_scaling(layer: Requantize) -> Scaling:
    channels, codes = max(table.shape[2] for table in layer.tables.values()), layer.inputs[0].type
    if isinstance(layer, Rescale) and layer.segments == 1 and not layer.wraps:
        return _from_rescale(layer, channels)
    if (stairs := stairs_of(layer, MOST_STEPS)) is None:
        raise Refusal(f"its function has more than {MOST_STEPS:,} steps")
    if channels == 1:
        return replace(Scaling.identity(1, codes), steps=_steps(stairs[0]))
    shared = (layer.lines and through_lines(stairs, layer.lines, codes)) or side_by_side(stairs, codes)
    if len(shared.stairs.starts) > MOST_STEPS:
        raise Refusal(f"its channels have different functions, with more than {MOST_STEPS:,} steps in all")
    reach = IntType(min(shared.floor), max(shared.ceiling))
    return replace(
        Scaling.identity(channels, reach),
        multiplier=shared.multiplier,
        bias=shared.bias,
        shift=shared.shift,
        limits=(shared.floor, shared.ceiling),
        steps=_steps(shared.stairs),
    )


def _steps(stairs: Stairs) -> Steps:
    return Steps(tuple(stairs.starts.tolist()), tuple(stairs.values.tolist()))


def _from_rescale(layer: Rescale, channels: int) -> Scaling:
    multiplier, bias, tie, floor, ceiling = (
        np.broadcast_to(table[0, 0], channels).astype(object)
        for table in (layer.multiplier, layer.bias, layer.tie, layer.floor, layer.ceiling)
    )
    codes = layer.inputs[0].type
    ends = np.stack([(multiplier * code + bias) >> layer.shift for code in (codes.low, codes.high)])
    clips = (
        bool({"floor", "ceiling"} & layer.declared.keys())
        or (ends < floor).any()
        or (ends > ceiling).any()
        or tie.any()
    )
    limits = (floor, ceiling) if clips else None
    return Scaling(multiplier, bias * 0, bias, tie, layer.type, layer.shift, layer.tie_parity, limits)


def followed_by(first: Scaling, second: Scaling) -> Scaling | None:
    """Both as one stage, if they fit in one."""
    if first.is_linear:
        return replace(
            second,
            multiplier=first.multiplier * second.multiplier,
            partner_gain=first.partner_gain * second.multiplier,
            bias=first.bias * second.multiplier + second.bias,
        )
    only_steps = replace(second, steps=None).is_linear and (second.multiplier == 1).all() and not second.bias.any()
    return replace(first, steps=second.steps) if only_steps and not first.steps else None
