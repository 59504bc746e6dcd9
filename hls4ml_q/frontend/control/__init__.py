"""Replaces control flow and sequences by plain nodes. Only a loop whose body is a recurrent cell stays a loop."""

from __future__ import annotations

from collections.abc import Callable

from hls4ml_q.frontend.control import branches, cells, loops, sequences  # noqa: F401 (`cells` registers a converter)
from hls4ml_q.frontend.control.scope import Scope
from hls4ml_q.ir.source import SourceNode

_EXPANSIONS: dict[str, Callable[[Scope, SourceNode], None]] = {
    "If": branches.expand_if,
    "Loop": loops.expand_loop,
    "Scan": loops.expand_loop,
    **dict.fromkeys(sequences.OPERATIONS, sequences.expand_sequence_op),
}


def is_control_flow(node: SourceNode) -> bool:
    return node.op in _EXPANSIONS and not node.domain and node.step is None


def expand(scope: Scope, node: SourceNode) -> None:
    """Adds the nodes that stand for this one to the scope."""
    _EXPANSIONS[node.op](scope, node)
