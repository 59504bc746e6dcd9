"""Measures how large a float model's tensors get on sample data."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from hls4ml_q.errors import DataError
from hls4ml_q.host.stages import LEAST_LOGARITHM_ARGUMENT
from hls4ml_q.ir.mask_ops import GIANT
from hls4ml_q.ir.source import CHANNELS_LAST_DOMAIN, SourceGraph
from hls4ml_q.reference import Reference
from hls4ml_q.reference.masks import Masks

_LARGEST = 2.0**120


class Peaks:
    def __init__(self, source: SourceGraph, batches: Sequence[np.ndarray], step: int, marked: set[str]) -> None:
        """`step` samples run at a time. The hardware carries the infinities of the `marked` tensors as flags."""
        self._source, self._batches, self._step, self._marked = source, batches, step, marked
        self._reference, self._masks = Reference(source), Masks(source)
        self.by_channel: dict[str, np.ndarray] = {}  # the largest magnitudes of a node or an input, without masks
        self.of_masks: dict[str, float] = {}  # and that of the masks which are part of its values
        self._lowest: dict[str, float] = {}
        channels_last = any(node.domain == CHANNELS_LAST_DOMAIN for node in source.nodes)
        self._has_images = not channels_last and any(node.op in ("Conv", "ConvTranspose") for node in source.nodes)

    def measure(self, names: Iterable[str]) -> None:
        source = self._source
        results = {node.name: node.outputs for node in source.nodes} | {p.name: (p.tensor,) for p in source.inputs}
        owners = {tensor: name for name in names for tensor in results[name] if tensor}
        for first in range(0, len(self._batches[0]), self._step):
            parts = zip(self._batches, source.inputs)
            stacks = [x[first : first + self._step].reshape(-1, *port.shape) for x, port in parts]
            found = self._reference.stream(stacks, owners)
            tensors = {tensor: values.astype(np.float64, copy=False) for tensor, values in found if tensor in owners}
            masked = self._masks.find(stacks, tensors) if self._masks else {}
            held = self._without_missing_logarithms(stacks, self._marked.intersection(tensors))
            for tensor, values in tensors.items():
                name, sizes = owners[tensor], np.abs(values)
                if tensor in held:
                    deepest = held[tensor].max(where=~(sizes < GIANT) & (held[tensor] < GIANT), initial=0)
                    self.of_masks[name] = max(self.of_masks.get(name, 0), deepest)
                if tensor in self._marked:
                    sizes[~(sizes < GIANT)] = 0
                if tensor in masked:
                    deepest = sizes.max(where=masked[tensor] & (sizes < GIANT), initial=0)
                    self.of_masks[name], sizes[masked[tensor]] = max(self.of_masks.get(name, 0), deepest), 0
                if len(wrong := np.argwhere(~(sizes <= _LARGEST))):
                    raise DataError(
                        f"layer {name!r} reaches {sizes[tuple(wrong[0])]:.3g} on calibration sample "
                        f"{first + wrong[0, 0]}. Check the data."
                    )
                self._add(name, sizes, has_channels=len(results[name]) == 1)
                self._lowest[name] = values.min(where=sizes > 0, initial=self._lowest.get(name, 0))

    def is_rectified(self, name: str) -> bool:
        """As by Relu or Gelu. Its channels may then have been inactive in nearly all samples."""
        is_input = any(port.name == name for port in self._source.inputs)
        return not is_input and bool(-self._lowest[name] < self.by_channel[name].max() / 8)

    def _without_missing_logarithms(self, stacks: Sequence[np.ndarray], keep: Collection[str]) -> dict[str, np.ndarray]:
        """The magnitudes in the hardware, which goes on from a low number where a logarithm has no value."""
        marked = (node for node in self._source.nodes if self._marked.intersection(node.outputs))
        logarithms = {node.outputs[0] for node in marked if node.op == "Log"}
        if not logarithms or not keep:
            return {}
        floor, found = math.log(LEAST_LOGARITHM_ARGUMENT), self._reference.stream(stacks, logarithms)
        given = {tensor: np.fmax(x, floor) for tensor, x in found if tensor in logarithms}
        return {tensor: np.abs(x) for tensor, x in self._reference.stream(stacks, keep, given=given) if tensor in keep}

    def _add(self, name: str, sizes: np.ndarray, has_channels: bool) -> None:
        axis = 2 if self._has_images and sizes.ndim > 3 else sizes.ndim - 1
        others = tuple(other for other in range(sizes.ndim) if other != axis or not has_channels)
        peaks = sizes.max(others if axis else None).reshape(-1, *[1] * (sizes.ndim - 1 - axis))
        self.by_channel[name] = np.maximum(self.by_channel.get(name, 0), peaks)
