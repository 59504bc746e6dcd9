"""Parsers for single settings. Each takes the value and its place in the config, and raises ConfigError."""

from __future__ import annotations

import logging
import math
import numbers
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hls4ml_q.errors import ConfigError, refuse_later_format, suggest

log = logging.getLogger(__name__)

Parser = Callable[[Any, str], Any]
_NUMBER = r"[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"


def is_auto(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in ("auto", "none"))


def number(value: Any, where: str) -> float:
    """Also from text such as '1e6', which YAML 1.1 leaves a string, or '1/255'."""
    try:
        if isinstance(value, str) and (match := re.fullmatch(rf"\s*({_NUMBER})\s*(?:/\s*({_NUMBER})\s*)?", value)):
            value = Fraction(float(match[1])) / Fraction(float(match[2] or 1))
        if isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
            return float(value)
    except (ArithmeticError, ValueError):
        pass
    raise ConfigError(f"{where}: {value!r} is not a number. Write, for example, 5, 2.5, 1e6 or 1/255.")


def positive(value: Any, where: str) -> float:
    if (result := number(value, where)) <= 0:
        raise ConfigError(f"{where}: {value!r} must be greater than 0.")
    return int(result) if result.is_integer() else result


def count(value: Any, where: str) -> int:
    if not isinstance(result := positive(value, where), int):
        raise ConfigError(f"{where}: {value!r} must be a whole number, 1 or more.")
    return result


def axis(value: Any, where: str) -> int:
    if not (result := number(value, where)).is_integer():
        raise ConfigError(f"{where}: {value!r} must be a whole number, such as 2 or -1.")
    return int(result)


def axis_by_name(value: Any, where: str) -> int | dict[str, int]:
    """One axis for all tensors, or one for each that is named."""
    if isinstance(value, Mapping):
        return {str(name): axis(own, f"{where}.{name}") for name, own in value.items()}
    return axis(value, where)


def format_version(newest: int) -> Parser:
    def parse(value: Any, where: str) -> int:
        refuse_later_format(f"{where}: the file", version := count(value, where), newest, ConfigError)
        return version

    return parse


def numbers_list(value: Any, where: str) -> list[float]:
    """One number, or one for each channel."""
    values = value.tolist() if hasattr(value, "tolist") else value
    return [number(item, where) for item in (values if isinstance(values, list | tuple) and values else [values])]


def names(value: Any, where: str) -> list[str]:
    """One name, or a list of them."""
    if isinstance(value, list | tuple) and not value:
        raise ConfigError(f"{where} is empty. Give one name or more, or leave it out.")
    return [text(item, where) for item in (value if isinstance(value, list | tuple) else [value])]


def arrays_by_name(value: Any, where: str) -> dict[str, Any]:
    """For each name a number, or nested lists of them."""
    arrays = {str(name): _nested_numbers(own, f"{where}.{name}") for name, own in mapping(value, where).items()}
    for name, own in arrays.items():
        try:
            np.asarray(own)
        except ValueError:
            raise ConfigError(f"{where}.{name}: its rows differ in length. Give one number, or all values.") from None
    return arrays


def _nested_numbers(value: Any, where: str) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple) and value:
        return [_nested_numbers(item, where) for item in value]
    if str(value).lower() in ("true", "false"):
        return flag(value, where)
    return value if isinstance(value, int) and abs(value) < 2**63 else number(value, where)


def flag(value: Any, where: str) -> bool:
    words = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
    if (word := str(value).strip().lower()) not in words:
        raise ConfigError(f"{where}: {value!r} must be true or false.")
    return words[word]


def text(value: Any, where: str) -> str:
    if not isinstance(value, str | os.PathLike | int | float) or not str(value).strip():
        raise ConfigError(f"{where}: expected text, found {value!r}.")
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def matching(pattern: str, advice: str) -> Parser:
    def parse(value: Any, where: str) -> str:
        if not re.fullmatch(pattern, result := text(value, where).strip(), re.ASCII):
            raise ConfigError(f"{where}: {value!r} is not valid. {advice}")
        return result

    return parse


def fold(word: object) -> str:
    """A word without its case and separators, so that CamelCase equals snake_case."""
    return re.sub(r"[-_\s]", "", str(word)).lower()


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...]
    aliases: Mapping[str, str]

    def __call__(self, value: Any, where: str) -> str:
        known = {fold(word): name for word, name in (*zip(self.names, self.names), *self.aliases.items())}
        if fold(value) not in known:
            raise ConfigError(f"{where}: {value!r} is not one of {', '.join(self.names)}. {suggest(value, self.names)}")
        return known[fold(value)]


def choice(*names: str, **aliases: str) -> Parser:
    return Choice(names, aliases)


@dataclass(frozen=True)
class Ignored:
    """A key of hls4ml's that has no effect here. A value other than hls4ml's default is worth a warning."""

    reason: str
    default: object = None

    def __call__(self, value: Any, where: str) -> None:
        level = logging.INFO if fold(value) == fold(self.default) else logging.WARNING
        log.log(level, "%s is ignored: %s.", where, self.reason)


def mapping(value: Any, where: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise ConfigError(f"{where}: expected keys and values, found {str(value)[:60]!r}.")
    return value


def section(keys: Mapping[str, Parser]) -> Parser:
    """A mapping with these keys, in any letter case. The result leaves out what is `auto` or ignored."""
    known = {fold(key): key for key in keys}

    def parse(value: Any, where: str) -> dict[str, Any]:
        result, seen = {}, set()
        for written, item in mapping(value, where or "the configuration").items():
            if (key := known.get(fold(written))) is None:
                raise ConfigError(f"{where or 'configuration'}: unknown key {written!r}. {suggest(written, keys)}")
            place = f"{where}.{key}" if where else key
            if key in seen:
                raise ConfigError(f"{place} is given twice, in two spellings. Keep one.")
            seen.add(key)
            parsed = None if is_auto(item) else keys[key](item, place)
            if parsed is not None and not (isinstance(parsed, dict) and not parsed):  # it may be an array
                result[key] = parsed
        return result

    return parse
