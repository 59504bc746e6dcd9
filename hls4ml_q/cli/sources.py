"""From a command's arguments to a configuration or a model."""

from __future__ import annotations

import contextlib
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hls4ml_q import converters
from hls4ml_q.api.model import ModelGraph
from hls4ml_q.config.project import CONFIG_FILE, ProjectConfig
from hls4ml_q.errors import ConfigError
from hls4ml_q.system.progress import working

YAML_SUFFIXES = (".yml", ".yaml")
_KINDS = {**dict.fromkeys(YAML_SUFFIXES, "config"), **dict.fromkeys([".fml", ".zip"], "archive")}


@dataclass(frozen=True)
class Setting:
    """An option that stands for a key of the configuration."""

    flags: tuple[str, ...]
    key: str  # with dots between the levels
    metavar: str
    help: str
    gather: Callable[[list[str]], Any] | None = None  # of an option that may be repeated: its value, from all


def _shapes(texts: list[str]) -> Any:
    return _by_name(texts, "--input-shape NAME=SHAPE") if any("=" in text for text in texts) or texts[1:] else texts[0]


def _outputs(texts: list[str]) -> list[str]:
    return [name for text in texts for name in text.split(",")]


def _fixed_inputs(texts: list[str]) -> dict[str, Any]:
    def value(text: str) -> Any:
        if not text.lower().endswith(".npy"):
            return text.split(",") if "," in text else text
        try:
            return np.load(text)
        except (OSError, ValueError, EOFError) as problem:
            raise ConfigError(f"--fixed-input: cannot read an array from {text}: {problem}.") from None

    return {name: value(text) for name, text in _by_name(texts, "--fixed-input NAME=VALUE").items()}


def _by_name(texts: list[str], usage: str) -> dict[str, str]:
    values = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        if not name or name in values:
            raise ConfigError(f"{text!r} names {'an input again' if name else 'no input'}. Give {usage} once for each.")
        values[name] = value
    return values


FOLDER_SETTINGS = (
    Setting(("-p", "--project"), "ProjectName", "NAME", "name of the top-level function (default: myproject)"),
    Setting(("-d", "--dir"), "OutputDir", "DIR", "project folder (default: my-hls-test)"),
)
BOARD = Setting(("-bo", "--board"), "Board", "BOARD", "such as pynq-z2; sets the part, and adds AXI4-Stream ports")
CLOCK = Setting(("--clock",), "ClockPeriod", "NS", "clock period in ns (default: the board's, or 5)")
TARGET = Setting(("--target-fps",), "HLSConfig.Model.TargetFPS", "FPS", "frames per second to fold the design for")
DESIGN_SETTINGS = (
    Setting(("-ba", "--backend"), "Backend", "NAME", "Vitis (default for AMD's parts) or Verilog"),
    Setting(("-f", "--fpga"), "Part", "PART", "FPGA part (default: xcvu13p-flga2577-2-e)"),
    BOARD,
    CLOCK,
    TARGET,
    Setting(("--target-latency",), "HLSConfig.Model.TargetLatency", "NS", "latency from an input to its result"),
    Setting(("--io-type",), "IOType", "TYPE", "io_parallel or io_stream (default: by the model's size)"),
    Setting(("-r", "--reuse-factor"), "HLSConfig.Model.ReuseFactor", "N", "uses per multiplier; overrides the target"),
    Setting(("-x", "--precision"), "HLSConfig.Model.Precision.default", "TYPE", "type of unquantized tensors"),
    Setting(("--input-shape",), "InputShape", "[NAME=]SHAPE", "for each dynamic input, such as 1,3,32,32", _shapes),
    Setting(("--outputs",), "HLSConfig.Model.Outputs", "NAMES", "the outputs, tensors or layers to build", _outputs),
    Setting(("--fixed-input",), "HLSConfig.Model.FixedInputs", "NAME=VALUE", "makes an input constant", _fixed_inputs),
    Setting(("--input-type",), "HLSConfig.Model.InputType", "TYPE", "type of the inputs, such as uint8"),
    Setting(("--top-k",), "HLSConfig.Model.TopK", "K", "output the indices of the top K classes, not the scores"),
)


def _given_settings(args: Namespace) -> dict[Setting, Any]:
    settings = (*FOLDER_SETTINGS, *DESIGN_SETTINGS)
    return {setting: value for setting in settings if (value := vars(args).get(setting.key)) is not None}


def with_settings(config: dict[str, Any], args: Namespace) -> dict[str, Any]:
    """The checked configuration, in which the command's options beat the keys of `config`."""
    config = ProjectConfig(config).config
    given = {s.key: s.gather(value) if s.gather else value for s, value in _given_settings(args).items()}
    if given.keys() & {"Part", "Board"}:
        config = {key: value for key, value in config.items() if key not in ("Part", "Board")}
    for key, value in given.items():
        *levels, last = key.split(".")
        section = config
        for level in levels:
            section = section.setdefault(level, {})
        is_by_name = isinstance(value, dict) and isinstance(section.get(last), dict)
        section[last] = section[last] | value if is_by_name else value
    return ProjectConfig(config).config


def _paths(args: Namespace) -> dict[str, Path]:
    """What the arguments name, by kind. Only a model and a configuration go together."""
    paths = [(kind, Path(path)) for kind in ("model", "config", "project") if (path := vars(args).get(kind))]
    if args.source:
        source = Path(args.source)
        if not source.exists():
            raise ConfigError(f"{source} does not exist. Give an ONNX file, a YAML file or a project folder.")
        paths.append(("project" if source.is_dir() else _KINDS.get(source.suffix.lower(), "model"), source))
    if not paths:
        raise ConfigError(f"{args.command} needs an ONNX file, a YAML file or a project folder. See --help.")
    if len(paths) > 1 and sorted(kind for kind, _ in paths) != ["config", "model"]:
        raise ConfigError(f"{' and '.join(str(path) for _, path in paths)} are given together. Give only one.")
    return dict(paths)


def read_config(args: Namespace) -> dict[str, Any]:
    paths = _paths(args)
    if "archive" in paths:
        raise ConfigError(f"{args.command} takes no saved model. Unpack it first: hls4ml-q convert {paths['archive']}")
    yaml_file = paths["project"] / CONFIG_FILE if "project" in paths else paths.get("config")
    config = with_settings(converters.parse_yaml_config(yaml_file) if yaml_file else {}, args)
    return {**config, "OnnxModel": str(paths["model"])} if "model" in paths else config


def project_folder(args: Namespace) -> Path:
    if not (args.source or args.project):
        raise ConfigError(f"{args.command} needs a project folder, as 'hls4ml-q convert' writes it. See --help.")
    ((kind, path),) = _paths(args).items()
    if kind != "project":
        raise ConfigError(f"{path} is not a project folder. Write one first: hls4ml-q convert {path}")
    return path


def convert(args: Namespace, folder: str | None = None) -> ModelGraph:
    """`folder` takes the place of the configured one."""
    with working("Converting"):
        if archive := _paths(args).get("archive"):
            _refuse_settings(args, archive)
            return converters.load_saved_model(archive, folder or vars(args).get("OutputDir"))
        config = read_config(args)
        return converters.convert_from_config({**config, "OutputDir": folder} if folder else config)


def link(folder: Path) -> ModelGraph:
    with working("Reading the project"):
        return converters.link_existing_project(folder)


@contextlib.contextmanager
def opened_model(args: Namespace) -> Iterator[ModelGraph]:
    """A project folder is used as it stands. Anything else gets a temporary one, so that nothing is left behind."""
    if folder := _paths(args).get("project"):
        _refuse_settings(args, folder)
        yield link(folder)
    else:
        with tempfile.TemporaryDirectory(prefix="hls4ml_q-") as scratch:
            yield convert(args, scratch)


def _refuse_settings(args: Namespace, path: Path) -> None:
    if flags := [setting.flags[-1] for setting in _given_settings(args) if setting.key != "OutputDir"]:
        raise ConfigError(f"{path} is used as it was saved, so {flags[0]} cannot apply. Give the ONNX or YAML file.")
