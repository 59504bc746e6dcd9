"""The backends, by name."""

from __future__ import annotations

from importlib import import_module

from hls4ml_q.backends.base import Backend

_CLASSES = {"Vitis": ("vitis", "VitisBackend"), "Verilog": ("open_flow", "OpenFlowBackend")}


def get_backend(name: str) -> Backend:
    """`name` is a checked configuration's `Backend`."""
    package, class_name = _CLASSES[name]
    backend: type[Backend] = getattr(import_module(f"hls4ml_q.backends.{package}.backend"), class_name)
    return backend()
