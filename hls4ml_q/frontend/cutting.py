"""Builds only a part of a model: `Outputs` chooses its results, and `FixedInputs` turns inputs into constants."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from hls4ml_q.errors import ConfigError, suggest
from hls4ml_q.frontend.batch import OPEN
from hls4ml_q.ir.source import SourceNode


def chosen_outputs(
    wanted: Sequence[str], nodes: Sequence[SourceNode], inputs: Collection[str], own: Sequence[str]
) -> list[str]:
    """Each of `wanted` is a tensor, or else a node, which stands for its results. `own` are the model's outputs."""
    known = {name: node.outputs for node in nodes for name in (node.onnx_name, node.name) if name}
    known |= {tensor: (tensor,) for tensor in (*inputs, *(t for node in nodes for t in node.outputs)) if tensor}
    for name in wanted:
        if name not in known:
            raise ConfigError(
                f"Outputs: the model computes no tensor and has no layer called {name!r}. {suggest(name, list(known))} "
                f"Its own outputs are {', '.join(map(repr, own))}."
            )
    return list(dict.fromkeys(tensor for name in wanted for tensor in known[name] if tensor))


def by_tensor(values: Mapping[str, Any], inputs: Mapping[str, str], setting: str) -> dict[str, Any]:
    """`values` are by the names of inputs in the file or as layers. `inputs` has each one's layer name."""
    known = {name: tensor for tensor, name in inputs.items()} | {tensor: tensor for tensor in inputs}
    for name in values:
        if name not in known:
            raise ConfigError(f"{setting}: the model has no input {name!r}. {suggest(name, list(inputs))}")
    return {known[name]: value for name, value in values.items()}


def fixed_value(tensor: str, value: Any, dtype: str, shape: Sequence[int] | None) -> np.ndarray:
    """`value`, broadcast to the input's `shape`. Where that is OPEN or unknown, the value's own size counts."""
    given, where = np.asarray(value), f"FixedInputs.{tensor}"
    try:
        with np.errstate(all="ignore"):
            typed = given.astype(dtype)
    except TypeError:
        raise ConfigError(f"{where}: an input of type {dtype} cannot be fixed. Export the model without it.") from None
    if not (np.isfinite(typed) if "float" in dtype else typed == given).all():
        raise ConfigError(f"{where}: the input is of type {dtype}, which cannot hold {str(value)[:40]}.")
    if shape is None:
        return typed
    sizes = [OPEN] * (len(shape) - given.ndim) + list(given.shape)
    full = [size or own or (1 if axis == 0 else OPEN) for axis, (size, own) in enumerate(zip(shape, sizes))]
    written = f"({', '.join(str(size or '?') for size in shape)})"
    if not all(full):
        raise ConfigError(f"{where}: the input has the shape {written}. Give its sizes in InputShape, or all values.")
    try:
        return np.broadcast_to(typed.reshape(full) if typed.size == 1 == np.prod(full) else typed, full).copy()
    except ValueError:
        raise ConfigError(
            f"{where}: a value of shape {given.shape} does not fit the input's, {written}. Give one number, or all."
        ) from None
