"""From Keras and PyTorch models, by way of an export to ONNX."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx

from hls4ml_q.api.conversion import convert_from_onnx_model
from hls4ml_q.api.model import ModelGraph
from hls4ml_q.errors import ProjectError
from hls4ml_q.frameworks.export import KERAS, PYTORCH, export, export_configured, require
from hls4ml_q.system.files import replacing


def convert_from_keras_model(
    model: Any,
    output_dir: str | Path = "my-hls-test",
    project_name: str = "myproject",
    input_data_tb: Any = None,
    output_data_tb: Any = None,
    backend: str | None = "Vitis",
    hls_config: Mapping[str, Any] | None = None,
    bit_exact: bool | None = None,
    allow_da_fallback: bool = True,
    allow_v2_fallback: bool = True,
    *,
    input_shape: Any = None,
    input_dtypes: Any = None,
    **keywords: Any,
) -> ModelGraph:
    """As `convert_from_onnx_model`, for a Keras model, which may have HGQ2's layers.

    `input_shape` and `input_dtypes` are those of `export_to_onnx`. hls4ml's `allow_da_fallback` and
    `allow_v2_fallback` have no effect.
    """
    require(KERAS, model)
    exported, config = export_configured(model, hls_config, input_shape, input_dtypes)
    test_bench = input_data_tb, output_data_tb
    return convert_from_onnx_model(
        exported.proto, output_dir, project_name, *test_bench, backend, config, bit_exact, **keywords
    )


def convert_from_pytorch_model(
    model: Any,
    output_dir: str | Path = "my-hls-test",
    project_name: str = "myproject",
    input_data_tb: Any = None,
    output_data_tb: Any = None,
    backend: str | None = "Vitis",
    hls_config: Mapping[str, Any] | None = None,
    *,
    input_shape: Any = None,
    input_dtypes: Any = None,
    **keywords: Any,
) -> ModelGraph:
    """As `convert_from_onnx_model`, for a PyTorch module, which may have Brevitas's layers.

    `input_shape` and `input_dtypes` are those of `export_to_onnx`. An `hls_config` from `config_from_pytorch_model`
    holds them already.
    """
    require(PYTORCH, model)
    exported, config = export_configured(model, hls_config, input_shape, input_dtypes)
    test_bench = input_data_tb, output_data_tb
    return convert_from_onnx_model(exported.proto, output_dir, project_name, *test_bench, backend, config, **keywords)


def export_to_onnx(
    model: Any, path: str | os.PathLike[str] | None = None, *, input_shape: Any = None, input_dtypes: Any = None
) -> onnx.ModelProto:
    """Export a Keras or PyTorch model with its framework's exporter, and compare the two on random samples.

    Args:
        model: the model, which keeps its weights and its mode.
        path: a file in which to save the result.
        input_shape: one sample's shape, without the batch axis, or a list of them for several inputs. A Keras model
            needs it only if its inputs have no fixed shapes.
        input_dtypes: the type of all inputs or a list of one for each, such as "int64" for tokens. By default they
            are a Keras model's own, or float32.
    """
    proto = export(model, input_shape, input_dtypes).proto
    if path is not None:
        with replacing(Path(path), ProjectError) as file:
            file.write(proto.SerializeToString())
    return proto
