"""YAML files, as people save them."""

from __future__ import annotations

import filecmp
import os
import re
from pathlib import Path
from typing import Any

import yaml

from hls4ml_q.config.values import fold
from hls4ml_q.errors import ConfigError

MAX_YAML_BYTES = 16 << 20
MAX_YAML_DEPTH = 32
MAX_YAML_VALUES = 2_000_000  # with every alias written out
_TEXT = "tag:yaml.org,2002:str"
_PATH_KEYS = ("onnxmodel", "weightsmodel", "inputdata", "outputpredictions", "devicefile")
# YAML 1.1 makes 8 of 010, 90 of 1:30, False of `no` and a date of 2025-01-01. They stay text, for the key's parser.
_SURPRISES = re.compile(r"[-+]?0[\d_]+|[-+]?\d.*:.*|\d{4}-\d.*|yes|no|on|off|=", re.IGNORECASE)
_SLIPS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    "\xa0": "Replace the non-breaking spaces with ordinary ones.",
    r"^```": "Remove the Markdown fence.",
    r"^ *\w+:\S": "Put a space after each key's colon.",
    r'"\w:\\': "Write a Windows path without double quotes.",
}
_BaseLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_BaseLoader):
    def resolve(self, kind: type, value: Any, implicit: Any) -> str:
        surprising = kind is yaml.ScalarNode and _SURPRISES.fullmatch(value)
        return _TEXT if surprising else super().resolve(kind, value, implicit)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        lines: dict[str, int] = {}
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in lines:
                    problem = f"the key {key.value!r} is already on line {lines[key.value]}; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                lines[key.value] = key.start_mark.line + 1
                key.tag = _TEXT  # layers are called `1` and `null`, too
                if fold(key.value) == "version" and value.tag.endswith(":float"):  # 1.10 is not 1.1
                    value.tag = _TEXT
        return super().construct_mapping(node, deep)


def _refuse_keras(loader: _Loader, node: yaml.Node) -> None:
    raise yaml.MarkedYAMLError(
        problem="it names a Keras model; export that with export_to_onnx", problem_mark=node.start_mark
    )


# hls4ml writes both of these tags.
_Loader.add_constructor("tag:yaml.org,2002:python/tuple", lambda loader, node: loader.construct_sequence(node))
_Loader.add_constructor("!keras_model", _refuse_keras)


def read_yaml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_YAML_BYTES + 1)
    except OSError as problem:
        raise ConfigError(f"cannot read {path}: {problem.strerror}.") from None
    if len(data) > MAX_YAML_BYTES:
        raise ConfigError(f"{path} is larger than the limit of {MAX_YAML_BYTES >> 20} MiB for a YAML file.")
    try:
        _check_size(data, path)
        content = yaml.load(data, _Loader)
    except yaml.MarkedYAMLError as problem:
        raise ConfigError(f"{path}{_explain(problem, data)}") from None
    except (ValueError, KeyError, AttributeError) as problem:  # from a constructor, such as for `!!int x`
        raise ConfigError(f"{path}: not valid YAML: a value does not fit its type ({problem}).") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path} is not YAML text in UTF-8 or UTF-16. Save it as UTF-8.") from None
    if not isinstance(content, dict):
        raise ConfigError(f"{path} {'is empty' if content is None else 'holds no keys'}. Expected 'Key: value' lines.")
    return content


def _explain(problem: yaml.MarkedYAMLError, data: bytes) -> str:
    """The parser often notices a line late, so its own words are not enough."""
    number = problem.problem_mark.line + 1 if problem.problem_mark else 1
    nearby = b"\n".join(data.splitlines()[max(number - 2, 0) : number]).decode(errors="replace")
    advice = next((f" {advice}" for sign, advice in _SLIPS.items() if re.search(sign, nearby, re.MULTILINE)), "")
    return f", line {number}: not valid YAML: {problem.problem}.{advice}"


def _check_size(data: bytes, path: str | os.PathLike[str]) -> None:
    """Counts without building anything, as a few lines of aliases can stand for billions of values."""
    sizes: dict[str, tuple[int, int]] = {}  # by anchor: values, and levels
    begun: list[tuple[str | None, int, int]] = []  # the open collections: anchor, and both counts before it
    values = deepest = 0
    for event in yaml.parse(data, _BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            begun.append((event.anchor, values, deepest))
            sizes[event.anchor or ""] = (1, MAX_YAML_DEPTH)  # until it ends, an alias of it would nest for ever
            values, deepest = values + 1, len(begun)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, earlier_values, earlier_deepest = begun.pop()
            sizes[anchor or ""] = (values - earlier_values, deepest - len(begun))
            deepest = max(deepest, earlier_deepest)
        elif isinstance(event, yaml.NodeEvent):
            count, levels = sizes.get(event.anchor or "", (1, 0)) if isinstance(event, yaml.AliasEvent) else (1, 0)
            values, deepest = values + count, max(deepest, len(begun) + levels)
        if deepest > MAX_YAML_DEPTH:
            raise ConfigError(f"{path} is nested past the limit of {MAX_YAML_DEPTH} levels. A configuration has five.")
        if values > MAX_YAML_VALUES:
            raise ConfigError(f"{path} is past the limit of {MAX_YAML_VALUES:,} values, counting what aliases repeat.")


def to_yaml(content: Any) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(content, Dumper=dumper, sort_keys=False, allow_unicode=True)


def parse_yaml_config(config_file: str | os.PathLike[str]) -> dict[str, Any]:
    """The configuration in a YAML file.

    A relative path in it is looked for in the working directory and beside the file. A project's own YAML (which has
    a FormatVersion) looks beside itself first, so that the folder can be moved.
    """
    config, folder = read_yaml(config_file), Path(config_file).parent
    saved = "FormatVersion" in config

    def located(key: str, value: Any) -> Any:
        if not isinstance(value, str):
            return [located(key, item) for item in value] if isinstance(value, list) else value
        here = os.path.expanduser(value)
        if not os.path.exists(beside := folder / here):
            return here
        if saved or not os.path.exists(here):
            return str(beside)
        if not (beside.samefile(here) or _same_content(beside, here)):
            raise ConfigError(
                f"{config_file}: {key} is {value!r}, which names two different files, {beside.absolute()} and "
                f"{Path(here).absolute()}. Write the full path of the one that is meant."
            )
        return here

    for key, value in config.items():
        if fold(key) in _PATH_KEYS:
            config[key] = located(key, value)
        elif fold(key) == "outputdir" and isinstance(value, str):
            config[key] = str(folder) if saved and value == "." else os.path.expanduser(value)
    return config


def _same_content(first: Path, second: str) -> bool:
    try:
        return filecmp.cmp(first, second, shallow=False)
    except OSError:
        return False
