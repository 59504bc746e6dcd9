"""Configurations to start from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from hls4ml_q.config.classes import MATRIX_OPS, configured_class
from hls4ml_q.config.project import create_config
from hls4ml_q.config.schema import PROJECT_KEYS, parse_backend, parse_hls_config
from hls4ml_q.config.values import choice, is_auto
from hls4ml_q.errors import ConfigError, suggest
from hls4ml_q.frameworks.export import KERAS, PYTORCH, Export, export_configured, require
from hls4ml_q.frontend.reader import InputShape, read_model
from hls4ml_q.ir.graph import identifier
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.quantization.calibration import calibrate
from hls4ml_q.system.memory import needing_memory
from hls4ml_q.unsupported import explain_missing

__all__ = ["config_from_keras_model", "config_from_onnx_model", "config_from_pytorch_model", "create_config"]
__getattr__ = explain_missing(__name__)

_GRANULARITY = choice("model", "type", "name")
_WITHOUT_ENTRY = ("Identity", "Dropout")
_WITHOUT_REUSE = ("InputLayer", "Constant", "Reshape", "Transpose")
# What hls4ml's entries hold besides, by class: keys, and roles of precisions. Scripts look for them.
_EXTRAS: dict[str, tuple[list[str], list[str]]] = {
    "Activation": (["TableSize"], ["table"]),
    **dict.fromkeys(["LeakyReLU", "ThresholdedReLU", "ELU", "PReLU"], (["TableSize"], ["table", "param"])),
    "Softmax": (["TableSize", "Implementation", "Skip"], ["table", "exp_table", "inv_table", "inv_inp", "accum"]),
    "Resize": (["Algorithm"], []),
    **dict.fromkeys(["MaxPooling", "AveragePooling"], (["ConvImplementation"], ["accum"])),
    **dict.fromkeys(["GlobalMaxPooling", "GlobalAveragePooling"], ([], ["accum"])),
    **dict.fromkeys(MATRIX_OPS, (["PE", "SIMD"], ["weight", "bias", "accum"])),
}


@needing_memory("reading the model")
def config_from_onnx_model(
    model: Any,
    granularity: str = "name",
    backend: str | None = None,
    default_precision: str | None = None,
    default_reuse_factor: int | None = None,
    max_precision: str | None = None,
    *,
    input_shape: InputShape = None,
    outputs: str | Sequence[str] | None = None,
    fixed_inputs: Mapping[str, Any] | None = None,
    calibration_data: Any = None,
    **unknown: Any,
) -> dict[str, Any]:
    """An `hls_config` to edit, with `auto` wherever no value is given.

    `granularity` is "model", "type" (adds an entry for each class of layer) or "name" (adds one for each layer).
    With `calibration_data`, unquantized tensors get precisions that cover their ranges on those samples.
    `outputs` and `fixed_inputs` cut the model, and become the settings `Outputs` and `FixedInputs`.
    """
    for keyword in unknown:
        known = ["granularity", "backend", "default_precision", "default_reuse_factor", "max_precision"]
        hint = suggest(keyword, [*known, "input_shape", "outputs", "fixed_inputs", "calibration_data"])
        raise ConfigError(f"config_from_onnx_model: unknown keyword {keyword!r}. {hint}")
    granularity = _GRANULARITY(granularity, "granularity")
    if not is_auto(backend):
        parse_backend(backend, "backend")
    if input_shape is not None:
        input_shape = PROJECT_KEYS["InputShape"](input_shape, "input_shape")
    reuse = "auto" if default_reuse_factor is None else default_reuse_factor
    precisions = {"default": "auto" if default_precision is None else default_precision}
    config: dict[str, Any] = {
        "Model": {
            "Precision": precisions if max_precision is None else {**precisions, "maximum": max_precision},
            "ReuseFactor": reuse,
            **dict.fromkeys(["Strategy", "TargetFPS"], "auto"),
            "BramFactor": 1_000_000_000,
            "TraceOutput": False,
        }
    }
    parse_hls_config(config, "HLSConfig")
    cut = parse_hls_config({"Model": {"Outputs": outputs, "FixedInputs": fixed_inputs}}, "HLSConfig").get("Model", {})
    config["Model"] |= cut

    source, _ = read_model(model, input_shape, cut.get("Outputs"), cut.get("FixedInputs"))
    classes = _classes_by_layer(source)
    if granularity == "name":
        config["LayerName"] = {name: _entry(kind, reuse) for name, kind in classes.items()}
    elif granularity == "type":
        config["LayerType"] = {kind: _entry(kind, reuse) for kind in classes.values()}
    if calibration_data is not None:
        calibrate(source, config, calibration_data)
    return config


def config_from_keras_model(
    model: Any,
    granularity: str = "model",
    backend: str | None = None,
    default_precision: str | None = None,
    default_reuse_factor: int | None = None,
    max_precision: str | None = None,
    *,
    input_shape: Any = None,
    input_dtypes: Any = None,
    **keywords: Any,
) -> dict[str, Any]:
    """As `config_from_onnx_model`, whose `keywords` it takes, for `convert_from_keras_model`.

    Entries have the names of the model's layers. `input_shape` and `input_dtypes` are those of `export_to_onnx`.
    """
    require(KERAS, model)
    exported, _ = export_configured(model, None, input_shape, input_dtypes)
    defaults = default_precision, default_reuse_factor, max_precision
    config = _for_export(exported, config_from_onnx_model(exported.proto, granularity, backend, *defaults, **keywords))
    return config if input_shape is None and input_dtypes is None else config | _input_keys(exported)


def config_from_pytorch_model(
    model: Any,
    input_shape: Any,
    granularity: str = "model",
    backend: str | None = None,
    default_precision: str | None = None,
    default_reuse_factor: int | None = None,
    channels_last_conversion: str = "full",
    transpose_outputs: bool = False,
    max_precision: str | None = None,
    *,
    input_dtypes: Any = None,
    **keywords: Any,
) -> dict[str, Any]:
    """As `config_from_onnx_model`, whose `keywords` it takes, for `convert_from_pytorch_model`.

    Entries have the names of the model's modules. `input_shape` and `input_dtypes` are those of `export_to_onnx`.
    With `channels_last_conversion="internal"`, `predict` takes its inputs with the channels last. Outputs always have
    PyTorch's layout, so hls4ml's `transpose_outputs` has no effect.
    """
    require(PYTORCH, model)
    layout = {"ChannelsLastConversion": channels_last_conversion}
    exported, _ = export_configured(model, {"Model": layout}, input_shape, input_dtypes)
    defaults = default_precision, default_reuse_factor, max_precision
    config = _for_export(exported, config_from_onnx_model(exported.proto, granularity, backend, *defaults, **keywords))
    config["Model"] |= layout
    return config | _input_keys(exported)


def _for_export(exported: Export, config: dict[str, Any]) -> dict[str, Any]:
    """With the framework's spelling of each name, and no empty entries for the exporter's casts and constants."""
    if "LayerName" not in config:
        return config
    source = read_model(exported.proto)[0]
    spelled = {node.name: node.onnx_name for node in source.nodes if node.onnx_name in exported.layers}
    spelled |= {port.name: port.tensor for port in source.inputs}
    entries = {
        spelled.get(name, name): entry
        for name, entry in config["LayerName"].items()
        if name in spelled or set(entry["Precision"].values()) != {"auto"}
    }
    return config | {"LayerName": entries}


def _input_keys(exported: Export) -> dict[str, Any]:
    shapes = [spec.shape for spec in exported.inputs]
    return {"InputShape": shapes if shapes[1:] else shapes[0], "InputDtypes": [spec.dtype for spec in exported.inputs]}


def _classes_by_layer(source: SourceGraph) -> dict[str, str]:
    classes = {port.name: "InputLayer" for port in source.inputs}
    classes |= {node.name: configured_class(node, source) for node in source.nodes if node.op not in _WITHOUT_ENTRY}
    read = (tensor for node in source.nodes for tensor in node.inputs if tensor in source.constants)
    return classes | {name: "Constant" for tensor in read if (name := identifier(tensor)) and name not in classes}


def _entry(kind: str, reuse: int | str) -> dict[str, Any]:
    keys, roles = _EXTRAS.get(kind.removesuffix("1D").removesuffix("2D"), ([], []))
    return {
        "Trace": False,
        "Precision": dict.fromkeys(["result", *roles], "auto"),
        **({} if kind in _WITHOUT_REUSE else {"ReuseFactor": reuse}),
        **{key: False if key == "Skip" else "auto" for key in keys},
    }
