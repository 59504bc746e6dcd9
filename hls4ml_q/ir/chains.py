"""Evaluates a tensor of chains in float64. Chains that differ only in their affine steps are evaluated together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hls4ml_q.host.stages import Stage, apply_stages
from hls4ml_q.ir.palette import Palette, Shape
from hls4ml_q.ir.steps import Affine, Chain, Round, Smooth, Step


@dataclass(frozen=True, eq=False)
class _Group:
    places: np.ndarray | slice  # in the flattened tensor
    steps: Chain  # of one of its chains
    stages: list[Stage]  # an affine one has parameters for each place


def apply_chains(chains: Palette[Chain], shape: Shape, codes: np.ndarray) -> np.ndarray:
    """The real values `(N, size)` of codes `(N, size)`. `chains` broadcasts against `shape`."""
    values = np.array(codes, dtype=np.float64)
    for group in _groups(chains, shape):
        values[:, group.places] = apply_stages(group.stages, values[:, group.places])
    return values


def chain_bounds(chains: Palette[Chain], shape: Shape, ends: np.ndarray) -> np.ndarray:
    """Each element's lowest and highest real value `(2, size)`, from its lowest and highest code."""
    bounds = np.array(ends, dtype=np.float64)
    for group in _groups(chains, shape):
        own = bounds[:, group.places]
        for step, stage in zip(group.steps, group.stages):
            own = _bounds_after(step, stage, own)
        bounds[:, group.places] = own
    return bounds


def _bounds_after(step: Step, stage: Stage, ends: np.ndarray) -> np.ndarray:
    if isinstance(step, Smooth) and step.is_periodic:
        return np.broadcast_to([[-1.0], [1.0]], ends.shape)
    if isinstance(step, Round) and step.overflow != "clip" and step.low is not None and step.high is not None:
        return np.broadcast_to([[float(step.low)], [float(step.high)]], ends.shape)
    turns = [np.clip(point, *ends) for point in step.turning_points(0)]
    values = apply_stages([stage], np.stack([*ends, *turns]))
    return np.stack([values.min(axis=0), values.max(axis=0)])


def _groups(chains: Palette[Chain], shape: Shape) -> Iterator[_Group]:
    members: dict[tuple[Step | None, ...], list[int]] = defaultdict(list)
    for number, chain in enumerate(chains.entries):
        members[tuple(None if isinstance(step, Affine) else step for step in chain)].append(number)
    group_of, rank_in_group = np.zeros((2, len(chains.entries)), np.int32)
    for group, numbers in enumerate(members.values()):
        group_of[numbers], rank_in_group[numbers] = group, range(len(numbers))

    index = np.zeros(1, np.int32) if chains.is_uniform else np.broadcast_to(chains.index, shape).ravel()
    for numbers, places in zip(members.values(), _places_by_group(group_of[index], len(members))):
        own = [chains.entries[number] for number in numbers]
        stages = [_stage(steps, rank_in_group[index[places]]) for steps in zip(*own)]
        yield _Group(places, own[0], stages)


def _places_by_group(groups: np.ndarray, count: int) -> Sequence[np.ndarray | slice]:
    if count == 1:
        return [slice(None)]
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups, minlength=count))[:-1])


def _stage(steps: tuple[Step, ...], chosen: np.ndarray) -> Stage:
    if not isinstance(steps[0], Affine) or len(steps) == 1:
        return steps[0].describe()
    lines = [step.describe() for step in steps]
    parameters = {key: np.array([line[key] for line in lines])[chosen] for key in ("gain", "bias", "divisor")}
    return {"op": "affine", **parameters}
