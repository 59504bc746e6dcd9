"""The calls that turn a model or a configuration into a ModelGraph."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hls4ml_q.api.linked import LinkedModel
from hls4ml_q.api.model import ModelGraph
from hls4ml_q.api.unused_settings import warn_of_unused_settings
from hls4ml_q.config.project import create_config
from hls4ml_q.config.yaml_io import parse_yaml_config
from hls4ml_q.frontend.registry import CONVERTERS
from hls4ml_q.pipeline import make_design
from hls4ml_q.project.archive import read_saved_model
from hls4ml_q.project.linking import link

log = logging.getLogger(__name__)


def convert_from_config(config: Mapping[str, Any] | str | os.PathLike[str]) -> ModelGraph:
    """Convert the model that a top-level configuration names. `config` is a dict, or the path of a YAML file."""
    return converted(parse_yaml_config(config) if isinstance(config, str | os.PathLike) else config, is_final=True)


def converted(config: Mapping[str, Any], is_final: bool) -> ModelGraph:
    design = make_design(config, is_final=is_final)
    warn_of_unused_settings(design)
    return ModelGraph(design)


def convert_from_onnx_model(
    model: Any,
    output_dir: str | Path = "my-hls-test",
    project_name: str = "myproject",
    input_data_tb: Any = None,
    output_data_tb: Any = None,
    backend: str | None = None,
    hls_config: Mapping[str, Any] | None = None,
    bit_exact: bool | None = None,
    **keywords: Any,
) -> ModelGraph:
    """Convert a model. Nothing is written yet.

    Args:
        model: a path, bytes, an `onnx.ModelProto` or a qonnx `ModelWrapper`, which is left unchanged.
        output_dir: the project folder.
        project_name: the name of the top-level function or module.
        input_data_tb: the test bench's inputs, as arrays or files. By default they are random.
        output_data_tb: the outputs that the test bench expects. By default they are computed.
        backend: "Vitis" or "Verilog". "Vivado" means Vitis. By default, Vitis for AMD's parts and else Verilog.
        hls_config: precisions and folding, as under `HLSConfig` in a YAML file.
        bit_exact: a quantized graph is always exact, so False only gets a warning.
        **keywords: those of `create_config`.
    """
    if bit_exact is not None and not bit_exact:
        log.warning("bit_exact=False has no effect: a quantized graph is always exact.")
    config = create_config(output_dir, project_name, backend, **keywords)
    config.update(OnnxModel=model, InputData=input_data_tb, OutputPredictions=output_data_tb, HLSConfig=hls_config)
    return convert_from_config(config)


def load_saved_model(file_path: str | os.PathLike[str], output_dir: str | os.PathLike[str] | None = None) -> ModelGraph:
    """Load a model that `save` wrote. Its project goes to `output_dir`, or else to `NAME.project` beside the file."""
    path = Path(file_path)
    return ModelGraph(read_saved_model(path, Path(f"{path.absolute()}.project" if output_dir is None else output_dir)))


def link_existing_project(project_dir: str | os.PathLike[str]) -> ModelGraph:
    """Open a project folder. The model runs and builds the files as they are, and only `write()` replaces them."""
    return LinkedModel(link(Path(project_dir)))


def get_supported_onnx_layers() -> list[str]:
    """The ONNX ops that can be converted."""
    return sorted(CONVERTERS)
