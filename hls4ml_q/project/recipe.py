"""The files from which a design can be made again: its configuration, and all that this names."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hls4ml_q.backends.base import Design
from hls4ml_q.config.project import CONFIG_FILE
from hls4ml_q.config.schema import CONFIG_FORMAT_VERSION
from hls4ml_q.config.yaml_io import to_yaml
from hls4ml_q.errors import ProjectError
from hls4ml_q.project.bench import users_data
from hls4ml_q.samples.data_files import rows_text
from hls4ml_q.technology.devices import STORED_DEVICE_FILE

DATA_FILES = {"InputData": "tb_data/tb_input_features.dat", "OutputPredictions": "tb_data/tb_output_predictions.dat"}
WEIGHTS_MODEL = "weights.onnx"
_HEADING = """\
# 'hls4ml-q convert -c hls4ml_config.yml' writes this project again. Paths are relative to this file.
# Chosen holds what the compiler chose. It applies only as long as the model and the other settings stay as they are.
"""


def recipe_files(design: Design) -> dict[str, str | bytes]:
    config = {"FormatVersion": CONFIG_FORMAT_VERSION, **design.config.config}  # the version first
    config.update(FormatVersion=CONFIG_FORMAT_VERSION, OnnxModel="model.onnx", OutputDir=".")
    if "IOType" in design.chosen:
        del config["IOType"]
    config.update(HLSConfig=_without_empty_entries(config.pop("HLSConfig")), Chosen=dict(design.chosen))
    files: dict[str, str | bytes] = {"model.onnx": design.onnx}
    if design.weights_onnx:
        config["WeightsModel"], files[WEIGHTS_MODEL] = WEIGHTS_MODEL, design.weights_onnx
    for key, batches in users_data(design).items():
        config[key] = DATA_FILES[key]
        files[DATA_FILES[key]] = rows_text(batches)
    if path := config.get("DeviceFile"):
        config["DeviceFile"] = STORED_DEVICE_FILE
        try:
            files[STORED_DEVICE_FILE] = Path(path).read_bytes()
        except OSError as problem:
            raise ProjectError(f"cannot read the DeviceFile {path}: {problem.strerror}.") from None
    return {CONFIG_FILE: _HEADING + to_yaml(config), **files}


def _without_empty_entries(hls_config: dict[str, Any]) -> dict[str, Any]:
    layers = {name: entry for name, entry in hls_config.get("LayerName", {}).items() if any(entry.values())}
    return {"Model": {}, **hls_config, "LayerName": layers}
