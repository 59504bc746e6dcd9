"""Gathers and scatters by element and by slice, and ReverseSequence."""

from __future__ import annotations

import numpy as np

from hls4ml_q.reference.call import Array, Call, UnhandledFormError, op

_REDUCTIONS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def _places(call: Call, indices: Array) -> tuple[Array, ...]:
    """The NumPy index that the node's indices stand for."""
    indices = indices.astype(np.int64)
    if call.node.op.endswith("ND"):
        batches = np.indices(indices.shape[:-1], sparse=True)[: call.get("batch_dims", 0)]
        return (*batches, *np.moveaxis(indices, -1, 0))
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[call.get("axis", 0)] = indices
    return tuple(coordinates)


@op("GatherElements", "GatherND")
def _gather(call: Call, data: Array, indices: Array) -> Array:
    return data[_places(call, indices)]


@op("ScatterElements", "ScatterND", "Scatter")
def _scatter(call: Call, data: Array, indices: Array, updates: Array) -> Array:
    reduction, result = call.get("reduction", "none"), data.flatten()
    targets = np.arange(data.size).reshape(data.shape)[_places(call, indices)].ravel()
    if reduction == "none":
        last = len(targets) - 1 - np.unique(targets[::-1], return_index=True)[1]
        result[targets[last]] = updates.ravel()[last]
    elif reduction in _REDUCTIONS:
        _REDUCTIONS[reduction].at(result, targets, updates.ravel())
    else:
        raise UnhandledFormError
    return result.reshape(data.shape)


@op("ReverseSequence")
def _reverse_sequence(call: Call, x: Array, lengths: Array) -> Array:
    result = x.copy()
    sequences = np.moveaxis(result, call.get("batch_axis", 1), 0)
    for sequence, length in zip(sequences, lengths.astype(np.int64), strict=True):
        if not 0 <= length <= len(sequence):
            raise ValueError(f"the length {length} does not lie from 0 to {len(sequence)}")
        sequence[:length] = sequence[:length][::-1].copy()
    return result
