"""Jinja, set up so that a missing name is an error."""

from __future__ import annotations

from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

USER_TEMPLATES: dict[str, str] = {}  # by the name that a built-in template would have
USER_HEADERS: dict[str, str] = {}  # by file name; they join nnet_utils in every project


def package_folder(name: str) -> Path:
    """`templates` or `nnet_utils`, in an ordinary or an editable install."""
    return Path(str(resources.files(f"hls4ml_q.{name}")))


@cache
def _environment() -> jinja2.Environment:
    loaders = [jinja2.DictLoader(USER_TEMPLATES), jinja2.FileSystemLoader(package_folder("templates"))]
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str | list[str], /, **context: Any) -> str:
    """Of several templates, the first that exists."""
    names = [template] if isinstance(template, str) else template
    return _environment().select_template(names).render(context)


def library_files(package: str, subfolder: str, pattern: str, destination: str) -> dict[str, str]:
    """The files that a project gets as they are."""
    root = package_folder(package) / subfolder
    return {
        (destination / path.relative_to(root)).as_posix(): path.read_text("utf-8")
        for path in sorted(root.rglob(pattern))
    }
