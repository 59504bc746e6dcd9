"""The errors that a user can cause. Each says what was found, where, and what would work."""

from __future__ import annotations

import copy
import difflib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from hls4ml_q._version import __version__

_E = TypeVar("_E", bound="Error")


class Call(str):
    """In a remedy, the name of a function of the library."""


Spelling = Callable[[str, Any], str]  # of a keyword and its value, or of a Call


def in_python(keyword: str, value: Any) -> str:
    return f"{value}()" if isinstance(value, Call) else f"{keyword}={value!r}"


class Remedy:
    """What would work, apart from how it is spelled, since a script and the command line spell it differently.

    `Remedy("Add {}.", synth=True)` reads `Add synth=True.` in Python, and `Add --synthesis.` in the command.
    `text` is a format string whose fields take the keywords in turn, so users' text does not belong in it.
    """

    def __init__(self, text: str, /, **keywords: Any) -> None:
        self.text, self.keywords = text, keywords

    def spelled(self, spelling: Spelling) -> str:
        return self.text.format(*(spelling(keyword, value) for keyword, value in self.keywords.items()))

    def __str__(self) -> str:
        return self.spelled(in_python)


RESTORE = Remedy("Call {} to restore the project.", call=Call("write"))


class Error(Exception):
    """Base of every error that a user can cause. `str()` gives what was found, and then the `remedy`, if any."""

    def __init__(self, found: str = "", remedy: Remedy | None = None) -> None:
        super().__init__(found)
        self.remedy = remedy

    def spelled(self, spelling: Spelling) -> str:
        return f"{self.args[0]} {self.remedy.spelled(spelling)}" if self.remedy else str(self.args[0])

    def __str__(self) -> str:
        return self.spelled(in_python)

    def at(self: _E, place: object) -> _E:
        """The same error, with this file or setting named as its location."""
        placed = copy.copy(self)
        placed.args = (f"{place}: {self.args[0]}",)
        return placed


class ModelError(Error):
    """The model file is damaged, or holds something that cannot be built."""


class ConfigError(Error):
    """A setting is unknown, malformed or illegal."""


class DataError(Error):
    """Input data has the wrong shape, type or content."""


class RangeError(DataError):
    """A value overflows a type whose range the compiler had to guess, as the model has no quantizer there."""


class ProjectError(Error):
    """A project folder, archive or report cannot be read or written."""


class ToolError(Error):
    """An external program or optional package is missing, or failed."""


class DeadlockError(Error):
    """The design's processes are deadlocked, usually because a FIFO is too shallow."""


def refuse_later_format(what: object, version: int, newest: int, error: type[Error] = ProjectError) -> None:
    if version > newest:
        raise error(f"{what} has format {version}, and hls4ml_q {__version__} reads up to {newest}. Upgrade hls4ml_q.")


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that names the nearest valid choice, or lists some."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0.5):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    names = list(by_lower_case.values())
    return f"Valid choices: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
