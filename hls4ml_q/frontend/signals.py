"""Makes the model of a frame a streaming model: finds its time axis, and gives its nodes their state."""

from __future__ import annotations

import logging
from collections.abc import Mapping

from hls4ml_q.errors import ConfigError, ModelError
from hls4ml_q.frontend.causality import Causality, NotCausalError, NotTimeError
from hls4ml_q.frontend.importer import import_graph
from hls4ml_q.ir.graph import Names
from hls4ml_q.ir.source import SourceGraph

log = logging.getLogger(__name__)

_SET_THE_AXIS = "set TimeAxis under HLSConfig.Model"


class AmbiguousTimeError(ConfigError):
    """The model does not tell which axis is time."""

    first_with_state = 0  # the lowest axis along which it is causal and keeps a state


def as_streaming(source: SourceGraph, names: Names, time_axis: int | Mapping[str, int] | None) -> SourceGraph:
    import_graph(source)  # its errors come first
    if source.single_steps:
        raise ModelError(
            f"Continuous is set, but node {source.single_steps[0]!r} is a loop of one step, which keeps no state. "
            "Export frames of 2 or more steps."
        )
    proof = _only_time_axis(source) if time_axis is None else _along(source, time_axis)
    if proof is None or not proof.state:
        log.warning("HLSConfig.Model.Continuous has no effect: no layer looks back in time.")
        return source
    return proof.edited(names)


def _along(source: SourceGraph, time_axis: int | Mapping[str, int]) -> Causality:
    given = time_axis if isinstance(time_axis, Mapping) else {port.name: time_axis for port in source.inputs}
    ports = {name: port for port in source.inputs for name in (port.tensor, port.name)}
    axes = {}
    for name, axis in given.items():
        if name not in ports:
            known = ", ".join(repr(port.tensor) for port in source.inputs)
            raise ConfigError(f"HLSConfig.Model.TimeAxis: {name!r} is no input. The model's inputs are {known}.")
        port = ports[name]
        if not -len(port.shape) <= axis < len(port.shape):
            raise ConfigError(
                f"HLSConfig.Model.TimeAxis: input {port.tensor!r} of shape {port.shape} has no axis {axis}. Give one "
                "of its axes, or map the name of each input that is a signal to its axis."
            )
        axes[port.tensor] = axis % len(port.shape)
    try:
        return Causality(source, axes).prove()
    except NotCausalError as problem:
        raise ModelError(f"Continuous is set, but {problem}.") from None


def _only_time_axis(source: SourceGraph) -> Causality | None:
    """The proof for the one axis that can be meant, or None if the model keeps no state along any."""
    proofs, problems = _try_every_axis(source)
    with_state = [axis for axis, proof in proofs.items() if proof.state]
    if not with_state:
        if not problems:
            return None
        axis = max(problems, key=lambda axis: (problems[axis].is_specific, source.nodes.index(problems[axis].node)))
        raise ModelError(f"Continuous is set, but {problems[axis]}. If time is not axis {axis}, {_SET_THE_AXIS}.")

    proof = proofs[with_state[0]]
    rivals = [axis for axis, other in proofs.items() if other.state != proof.state]
    if not proof.is_one_sided:  # a stride can make a window causal by chance, as along a spectrum
        rivals += problems
    if rivals:
        choices = " or ".join(map(str, sorted([with_state[0], *rivals])))
        port = source.inputs[0]
        error = AmbiguousTimeError(
            f"Continuous is set, but time could be axis {choices} of input {port.tensor!r}, whose shape is "
            f"{port.shape}. To say which, {_SET_THE_AXIS}."
        )
        error.first_with_state = with_state[0]
        raise error
    return proof


def _try_every_axis(source: SourceGraph) -> tuple[dict[int, Causality], dict[int, NotCausalError]]:
    """By axis, the proof or the obstacle. The batch, and the channels or features that weights span, are left out."""
    proofs, problems = {}, {}
    for axis, size in enumerate(source.inputs[0].shape):
        try:
            proof = Causality(source, {port.tensor: axis for port in source.inputs if axis < len(port.shape)}).prove()
        except NotTimeError:
            continue
        except NotCausalError as problem:
            problems[axis] = problem
            continue
        is_batch = axis == 0 and size == 1 and not proof.state
        if not is_batch:
            proofs[axis] = proof
    return proofs, problems
