"""The hand-written modules that generated ones instantiate."""

from __future__ import annotations

import re

from hls4ml_q.system.templating import library_files

_INSTANCE = re.compile(r"^\s*(nnet_\w+)\s", re.MULTILINE)


def library_for(modules: dict[str, str]) -> dict[str, str]:
    """Only what is used, so that the project has a single top."""
    library, used = library_files("templates", "verilog/rtl", "*.sv", "."), {}
    unread = list(modules.values())
    while unread:
        for name in (f"{module}.sv" for module in _INSTANCE.findall(unread.pop())):
            if name in library and name not in used:
                used[name] = library[name]
                unread.append(library[name])
    return dict(sorted(used.items()))
