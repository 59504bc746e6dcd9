"""From ONNX, Keras and PyTorch models and configurations to models."""

from hls4ml_q.api.conversion import (
    convert_from_config,
    convert_from_onnx_model,
    get_supported_onnx_layers,
    link_existing_project,
    load_saved_model,
)
from hls4ml_q.config.project import create_config
from hls4ml_q.config.yaml_io import parse_yaml_config
from hls4ml_q.converters.frameworks import convert_from_keras_model, convert_from_pytorch_model, export_to_onnx
from hls4ml_q.unsupported import explain_missing

__getattr__ = explain_missing(__name__)
__all__ = [
    "convert_from_config",
    "convert_from_keras_model",
    "convert_from_onnx_model",
    "convert_from_pytorch_model",
    "create_config",
    "export_to_onnx",
    "get_supported_onnx_layers",
    "link_existing_project",
    "load_saved_model",
    "parse_yaml_config",
]
