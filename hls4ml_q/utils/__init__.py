"""Configurations and pictures of models."""

from hls4ml_q.unsupported import explain_missing
from hls4ml_q.utils.config import (
    config_from_keras_model,
    config_from_onnx_model,
    config_from_pytorch_model,
    create_config,
)
from hls4ml_q.utils.plot import plot_model

__getattr__ = explain_missing(__name__)
__all__ = [
    "config_from_keras_model",
    "config_from_onnx_model",
    "config_from_pytorch_model",
    "create_config",
    "plot_model",
]
