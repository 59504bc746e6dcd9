"""A compiler from quantized ONNX networks to FPGA IP."""

from hls4ml_q import converters, extend, model, profiling, report, utils
from hls4ml_q._version import __version__
from hls4ml_q.api.model import ModelGraph
from hls4ml_q.converters import (
    convert_from_config,
    convert_from_keras_model,
    convert_from_onnx_model,
    convert_from_pytorch_model,
)
from hls4ml_q.errors import (
    ConfigError,
    DataError,
    DeadlockError,
    Error,
    ModelError,
    ProjectError,
    RangeError,
    ToolError,
)
from hls4ml_q.exploration import explore
from hls4ml_q.quantization.quantize import quantize
from hls4ml_q.utils import config_from_keras_model, config_from_onnx_model, config_from_pytorch_model

__all__ = [
    "ConfigError",
    "DataError",
    "DeadlockError",
    "Error",
    "ModelError",
    "ModelGraph",
    "ProjectError",
    "RangeError",
    "ToolError",
    "__version__",
    "config_from_keras_model",
    "config_from_onnx_model",
    "config_from_pytorch_model",
    "convert_from_config",
    "convert_from_keras_model",
    "convert_from_onnx_model",
    "convert_from_pytorch_model",
    "converters",
    "explore",
    "extend",
    "model",
    "profiling",
    "quantize",
    "report",
    "utils",
]
