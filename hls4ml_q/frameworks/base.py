"""What the export needs of a framework."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import onnx

from hls4ml_q.config.values import count
from hls4ml_q.errors import ConfigError
from hls4ml_q.ir.source import SourceGraph

Sample = Sequence[np.ndarray]  # for each input, a batch of one
Exporter = Callable[[Sample], onnx.ModelProto]


@dataclass(frozen=True)
class InputSpec:
    name: str
    shape: tuple[int, ...]  # without the batch axis
    dtype: str


class Framework(Protocol):
    """Holds one model."""

    inputs: list[InputSpec]

    def exporters(self) -> Mapping[str, Exporter]:
        """By name, in the order in which they are tried."""

    def run(self, sample: Sample) -> list[np.ndarray]:
        """The model's own outputs, in inference mode."""

    def owners(self, proto: onnx.ModelProto, source: SourceGraph, sample: Sample) -> dict[str, str]:
        """For tensors of the export, the name of the layer that computes them."""


def parse_shapes(input_shape: Any) -> list[tuple[int, ...]]:
    """One shape, or a list of them, as hls4ml takes it."""
    if not isinstance(input_shape, list | tuple):
        raise ConfigError(
            f"input_shape: {input_shape!r} is not a shape. Give one sample's, without the batch axis, as in "
            "(3, 32, 32). For several inputs, give a list of shapes."
        )
    several = any(isinstance(each, list | tuple) for each in input_shape)
    if several:
        return [shape for each in input_shape for shape in parse_shapes(each)]
    has_batch_axis = bool(input_shape) and input_shape[0] is None
    return [tuple(count(size, "input_shape") for size in input_shape[has_batch_axis:])]


def parse_dtypes(input_dtypes: Any, inputs: int) -> list[str]:
    """NumPy's, PyTorch's or their names: one for all inputs, or one for each."""
    given = input_dtypes if isinstance(input_dtypes, list | tuple) else [input_dtypes or "float32"] * inputs
    if len(given) != inputs:
        raise ConfigError(f"input_dtypes has {len(given)} entries for {inputs} inputs. Give one for each.")
    try:
        dtypes = [np.dtype(each if isinstance(each, type) else str(each).removeprefix("torch.")) for each in given]
    except TypeError:
        dtypes = []
    if not dtypes or any(dtype.kind not in "biuf" for dtype in dtypes):
        raise ConfigError(
            f"input_dtypes: {input_dtypes!r} is unknown. Give types such as 'float32', 'int64' or 'bool'."
        )
    return [dtype.name for dtype in dtypes]
