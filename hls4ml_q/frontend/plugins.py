"""Installed packages that add ops."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import metadata

from hls4ml_q.errors import ToolError
from hls4ml_q.frontend.registry import converter_of
from hls4ml_q.ir.source import SourceNode

ENTRY_POINT_GROUP = "hls4ml_q.ops"


def load_plugins(nodes: Iterable[SourceNode]) -> None:
    """Import the modules that declare these nodes' ops, so that they register them. No other module is imported."""
    op_types = {node.op for node in nodes if converter_of(node) is None}
    for entry in metadata.entry_points(group=ENTRY_POINT_GROUP) if op_types else ():
        if entry.name in op_types:
            try:
                entry.load()
            except ImportError as problem:
                raise ToolError(
                    f"cannot import {entry.value}, which adds {entry.name}: {problem}. Reinstall it."
                ) from None
