"""The top-level configuration of a project."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hls4ml_q.config.schema import CONFIG_FORMAT_VERSION, PROJECT_KEYS
from hls4ml_q.config.values import fold, section
from hls4ml_q.errors import ConfigError, suggest
from hls4ml_q.unsupported import explains_missing

CONFIG_FILE = "hls4ml_config.yml"  # in a project folder or a saved model

DEFAULT_CLOCK_PERIOD = 5
DEFAULTS = {
    "OutputDir": "my-hls-test",
    "ProjectName": "myproject",
    "Version": "1.0.0",
    "ClockUncertainty": "27%",
}
_QUANTIZER_PART = re.compile(r"\w*Quant_\d+_(scale|rescale|act)")

KEYWORDS = {
    "part": "Part",
    "board": "Board",
    "device_file": "DeviceFile",
    "clock_period": "ClockPeriod",
    "clock_uncertainty": "ClockUncertainty",
    "io_type": "IOType",
    "axi_stream": "AxiStream",
    "axi_width": "AxiWidth",
    "input_shape": "InputShape",
    "version": "Version",
}
WRITER_KEYWORDS = {
    "namespace": "Namespace",
    "write_weights_txt": "WriteWeightsTxt",
    "write_tar": "WriteTar",
    "write_emulation_constants": "WriteEmulationConstants",
    "tb_output_stream": "TBOutputStream",
}


def create_config(
    output_dir: str | Path = "my-hls-test",
    project_name: str = "myproject",
    backend: str | None = None,
    version: str = "1.0.0",
    **keywords: Any,
) -> dict[str, Any]:
    """A top-level configuration with an empty `HLSConfig`, as `convert_from_config` takes it.

    Each keyword sets the configuration key of the same name in CamelCase: `part`, `board`, `device_file`,
    `clock_period`, `clock_uncertainty`, `io_type`, `axi_stream`, `axi_width`, `input_shape` and `write_tar`. hls4ml's
    `namespace`, `write_weights_txt`, `write_emulation_constants` and `tb_output_stream` have no effect.
    """
    config: dict[str, Any] = {**DEFAULTS, "Part": "auto", "IOType": "auto", "WriterConfig": {}, "HLSConfig": {}}
    config["ClockPeriod"] = "auto" if keywords.get("board") else DEFAULT_CLOCK_PERIOD  # a board has its own
    backend = backend or ("auto" if keywords.get("board") or keywords.get("part") else "Vitis")
    config.update(OutputDir=output_dir and str(output_dir), ProjectName=project_name, Backend=backend, Version=version)
    for keyword, value in keywords.items():
        if keyword in WRITER_KEYWORDS:
            config["WriterConfig"][WRITER_KEYWORDS[keyword]] = value
        elif keyword not in KEYWORDS:
            known = [*KEYWORDS, *WRITER_KEYWORDS, "output_dir", "project_name", "backend", "hls_config"]
            raise ConfigError(f"unknown keyword {keyword!r}. {suggest(keyword, known)}")
        elif value is not None:
            config[KEYWORDS[keyword]] = value
    return config


def _take_foldings_as_hints(config: dict[str, Any]) -> None:
    """Version 1 wrote the compiler's foldings among the user's settings, where nothing tells them apart."""
    entries, hints = config["HLSConfig"].get("LayerName", {}), {}
    for name, entry in list(entries.items()):
        if hint := {knob: entry.pop(knob) for knob in ("PE", "SIMD") if knob in entry}:
            hints[name] = hint
            if not entry:
                del entries[name]
    config.update(FormatVersion=CONFIG_FORMAT_VERSION, Chosen={"Layers": hints})


def _drop_hls4mls_notes(hls_config: dict[str, Any]) -> None:
    """Its passes note the type of a quantizer's codes under names of their own, and in the entry that those copy."""
    names = hls_config.get("LayerName", {})
    notes = [entry.pop("Precision", {}) for name, entry in names.items() if _QUANTIZER_PART.fullmatch(name)]
    shared = hls_config.get("LayerType", {}).get("Quant", {})
    if shared.get("Precision") in notes:
        del shared["Precision"]


@explains_missing
class ProjectConfig:
    """A checked top-level configuration. `config` is the dict, with every key in its proper spelling."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        for key in config if isinstance(config, Mapping) else ():
            if fold(key) in ("kerasmodel", "kerasjson", "kerash5", "pytorchmodel"):
                raise ConfigError(
                    f"{key}: a configuration names only ONNX models. Write one with export_to_onnx and "
                    "set OnnxModel, or call convert_from_keras_model or convert_from_pytorch_model."
                )
            if fold(key) == "acceleratorconfig":
                raise ConfigError(f"{key} is not needed. Set Backend to Vitis and a top-level Board, such as pynq-z2.")
        self.config: dict[str, Any] = {**DEFAULTS, "HLSConfig": {}, **section(PROJECT_KEYS)(config, "")}
        if "Stamp" in config or "OutputShapes" in config:  # hls4ml saved it
            _drop_hls4mls_notes(self.config["HLSConfig"])
        if (version := self.config.get("FormatVersion", CONFIG_FORMAT_VERSION)) == 1:
            _take_foldings_as_hints(self.config)
        if version < 3:  # its choices, and its project's files, know the layers by names that were not shortened
            self.config["Chosen"] = self.config.get("Chosen", {}) | {"LongNames": True}

    def get_config_value(self, key: str, default: Any = None) -> Any:
        return self.config.get(key, default)

    def get_output_dir(self) -> str:
        return str(self.config["OutputDir"])

    def get_project_name(self) -> str:
        return str(self.config["ProjectName"])
