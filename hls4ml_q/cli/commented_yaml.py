"""The YAML file that `hls4ml-q config` writes: every key worth editing, and what it means."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from hls4ml_q.config.schema import LAYER_KEYS
from hls4ml_q.config.values import Ignored
from hls4ml_q.config.yaml_io import to_yaml
from hls4ml_q.frontend.reader import read_configured
from hls4ml_q.utils.config import config_from_onnx_model

_HEADING = "# Settings for 'hls4ml-q convert'. 'auto' leaves a choice to the next level, and finally to the compiler.\n"
_PROJECT_COMMENTS = {
    "OnnxModel": "relative to the working directory, or else to this file",
    "InputShape": "for a model with dynamic axes, such as [1, 3, 32, 32]",
    "OutputDir": "the project folder",
    "ProjectName": "names the top-level function or module",
    "Backend": "Vitis or Verilog; auto is Vitis for AMD's parts",
    "Board": "such as pynq-z2; sets Part, and adds an AXI4-Stream top level and a driver",
    "Part": "such as xc7z020clg400-1",
    "ClockPeriod": "ns",
    "IOType": "io_parallel or io_stream; auto chooses by the model's size",
    "InputData": "samples for the test bench: .npy, .npz, .dat or .csv",
    "OutputPredictions": "the outputs that the test bench expects for them",
}
_MODEL_COMMENTS = {
    "TargetFPS": "frames per second; the layers are folded to just reach it",
    "ReuseFactor": "times each multiplier is used; overrides TargetFPS",
    "Strategy": "Latency, Resource or distributed_arithmetic",
    "Precision": "of unquantized tensors only, such as fixed<16,6>",
    "InputType": "such as uint8",
    "Preprocessing": "such as {Scale: 1/255, Mean: 0.5, Std: 0.25}",
    "TopK": "output the indices of the top k classes, not the scores",
    "Outputs": "the outputs, inner tensors or layers to build, such as [logits]",
    "FixedInputs": "constant values for some inputs, such as {rate: 16000}",
}
_COMMENTS = {
    **_PROJECT_COMMENTS,
    **{f"HLSConfig.Model.{key}": comment for key, comment in _MODEL_COMMENTS.items()},
    "HLSConfig.LayerType": "overrides Model. PE and SIMD (parallel outputs and inputs) override ReuseFactor",
    "HLSConfig.LayerName": "overrides Model. PE and SIMD (parallel outputs and inputs) override ReuseFactor",
}
_COMMENT_COLUMN = 30
_USEFUL_ROLES = ("result", "weight", "bias", "accum")


def starting_config(given: Mapping[str, Any], granularity: str, calibration_data: Any) -> dict[str, Any]:
    """The checked configuration `given`, with `auto` for what it leaves open."""
    model, shape, settings = given["OnnxModel"], given.get("InputShape"), given["HLSConfig"].get("Model", {})
    precision = settings.get("Precision", {}).get("default")
    generated = config_from_onnx_model(
        model,
        granularity,
        default_precision=precision,
        input_shape=shape,
        outputs=settings.get("Outputs"),
        fixed_inputs=settings.get("FixedInputs"),
        calibration_data=calibration_data,
    )
    hls_config = {"Model": {key: settings.get(key, "auto") for key in _MODEL_COMMENTS}}
    hls_config["Model"]["Precision"] = generated["Model"]["Precision"]
    if "LayerType" in generated:
        hls_config["LayerType"] = {k: _trimmed(entry) for k, entry in generated["LayerType"].items() if k != "Constant"}
    if "LayerName" in generated:
        source, _ = read_configured(given)
        built = {port.name for port in source.inputs} | {node.name for node in source.nodes if source.varies(node)}
        hls_config["LayerName"] = {
            name: _trimmed(entry)
            for name, entry in generated["LayerName"].items()
            if name in built or set(entry["Precision"].values()) != {"auto"}
        }
    return {**{key: given.get(key, "auto") for key in _PROJECT_COMMENTS}, "HLSConfig": hls_config}


def _trimmed(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Without what only hls4ml's scripts look for, and what no command uses."""
    roles = {role: value for role, value in entry["Precision"].items() if role in _USEFUL_ROLES or value != "auto"}
    keys = [key for key in entry if key != "Trace" and not isinstance(LAYER_KEYS[key], Ignored)]
    return {key: roles if key == "Precision" else entry[key] for key in keys}


def commented_yaml(config: Mapping[str, Any]) -> str:
    return _HEADING + "".join(_blocks(config, ()))


def _blocks(section: Mapping[str, Any], levels: tuple[str, ...]) -> Iterator[str]:
    for key, value in section.items():
        path, indent = ".".join([*levels, key]), "  " * len(levels)
        if path not in _COMMENTS:
            yield f"{indent}{key}:\n"
            yield from _blocks(value, (*levels, key))
            continue
        block = textwrap.indent(to_yaml({key: value}), indent)
        first, rest = block.split("\n", 1)
        if isinstance(value, str) and rest:  # a long path runs over several lines, which a comment would break
            yield f"{indent}# {_COMMENTS[path]}\n{block}"
        else:
            yield f"{first:{_COMMENT_COLUMN}}  # {_COMMENTS[path]}\n{rest}"
