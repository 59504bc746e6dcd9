"""Tries a framework's exporters until one gives a graph that computes what the model does."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from hls4ml_q.api.verification.discrete import discrete_result
from hls4ml_q.config.values import choice
from hls4ml_q.errors import ModelError
from hls4ml_q.frameworks.base import Framework, InputSpec, Sample
from hls4ml_q.frameworks.keras import KerasModel, package_of
from hls4ml_q.frameworks.naming import name_nodes, name_outputs
from hls4ml_q.frontend.loading import load_proto
from hls4ml_q.frontend.reader import read_model
from hls4ml_q.ir.source import SourceGraph
from hls4ml_q.reference import Reference
from hls4ml_q.system.progress import working

log = logging.getLogger(__name__)

KERAS, PYTORCH = "Keras", "PyTorch"
_SAMPLES = 6
_FLOAT_ERROR = 0.01  # of an output's standard deviation, in any sample
# In most samples. The order of float32 sums moves some values across a quantizer's step, and later layers spread that.
_QUANTIZED_ERROR = 0.25
_LAYOUTS = choice("full", "internal", "off")
_NOISY_LOGGERS = ("torch.onnx", "torch._dynamo", "torch.export", "tf2onnx", "onnxscript", "onnx_ir", "brevitas")


@dataclass(frozen=True)
class Export:
    proto: onnx.ModelProto
    inputs: list[InputSpec]
    layers: set[str]  # the names of the inputs and nodes that are worth an entry in a configuration


def framework_of(model: Any) -> str | None:
    """Keras is asked first, as on one backend its models are PyTorch modules too."""
    if package_of(model):
        return KERAS
    return PYTORCH if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module) else None


def require(framework: str, model: Any) -> None:
    if (found := framework_of(model)) == framework:
        return
    if isinstance(model, str | os.PathLike):
        load_proto(model)  # its error says how to load such a file
    kind = found.lower() if found else "onnx"
    raise ModelError(
        f"expected a {framework} model, found {f'a {found} model' if found else type(model).__name__}. "
        f"Pass the model itself, or use config_from_{kind}_model and convert_from_{kind}_model."
    )


def export_configured(
    model: Any, hls_config: Mapping[str, Any] | None, input_shape: Any, input_dtypes: Any
) -> tuple[Export, dict[str, Any]]:
    """Also gives `hls_config` without the keys that were for the export. The arguments beat those."""
    config = dict(hls_config or {})
    config.pop("PytorchModel", None)  # hls4ml's own configurations hold it
    shape, dtypes = config.pop("InputShape", None), config.pop("InputDtypes", None)
    layout = "full"
    if isinstance(settings := config.get("Model"), Mapping):
        layout = _LAYOUTS(settings.get("ChannelsLastConversion", layout), "channels_last_conversion")
        config["Model"] = {k: x for k, x in settings.items() if k not in ("ChannelsLastConversion", "TransposeOutputs")}
    exported = export(model, shape if input_shape is None else input_shape, input_dtypes or dtypes)
    if layout == "internal":
        _take_channels_last(exported.proto.graph, exported.inputs)
    return exported, config


def export(model: Any, input_shape: Any = None, input_dtypes: Any = None) -> Export:
    framework: Framework
    if (name := framework_of(model)) == KERAS:
        framework = KerasModel(model, input_shape, input_dtypes)
    else:
        require(PYTORCH, model)
        from hls4ml_q.frameworks.pytorch import PyTorchModel

        framework = PyTorchModel(model, input_shape, input_dtypes)
    samples = _draw(framework.inputs)
    with working(f"Exporting the {name} model", only_if_long=True), _quietly():
        try:
            wanted = [framework.run(sample) for sample in samples]
        except Exception as problem:  # the model's own code may raise anything
            inputs = " and ".join(f"{spec.dtype} {(1, *spec.shape)}" for spec in framework.inputs)
            raise ModelError(
                f"the {name} model fails on a batch of one, of {inputs}: {_brief(problem)}. "
                "Check input_shape, which has no batch axis, and input_dtypes."
            ) from problem
        proto, source = _first_faithful(framework, samples, wanted)
        layers = (
            name_nodes(proto.graph, framework.owners(proto, source, samples[0]), source.varying) if source else set()
        )
    name_outputs(proto.graph)
    return Export(proto, framework.inputs, layers | {spec.name for spec in framework.inputs})


def _draw(inputs: Sequence[InputSpec]) -> list[Sample]:
    """Zeros and ones are valid as flags and as indices."""
    random = np.random.default_rng(0)

    def drawn(spec: InputSpec) -> np.ndarray:
        x = random.normal(size=(1, *spec.shape))
        return (x if "float" in spec.dtype else x > 0).astype(spec.dtype)

    return [[drawn(spec) for spec in inputs] for _ in range(_SAMPLES)]


def _first_faithful(
    framework: Framework, samples: Sequence[Sample], wanted: Sequence[list[np.ndarray]]
) -> tuple[onnx.ModelProto, SourceGraph | None]:
    """Without a source graph, the export could not be run. Converting it says why, unless that part is cut away."""
    failures, unchecked, cause = [], [], None
    for name, exporter in framework.exporters().items():
        try:
            with _without_stdout():
                proto = exporter(samples[0])
        except Exception as problem:  # exporters have no common error
            failures.append(f"With {name}: {_brief(problem)}.")
            cause = cause or problem
            continue
        try:
            source = read_model(proto)[0]
            difference = _difference(source, framework.inputs, samples, wanted)
        except ModelError as problem:
            unchecked.append((proto, problem))
            continue
        if difference is None:
            return proto, source
        failures.append(f"With {name}: {difference}. The model may branch on its data, or draw random numbers.")
    if unchecked:
        log.warning("The export could not be compared with the model: %s", unchecked[0][1])
        return unchecked[0][0], None
    lines = "".join(f"\n  {failure}" for failure in failures)
    raise ModelError(f"the model cannot be exported to ONNX.{lines}") from cause


def _difference(
    source: SourceGraph, inputs: Sequence[InputSpec], samples: Sequence[Sample], wanted: Sequence[list[np.ndarray]]
) -> str | None:
    if len(source.inputs) != len(inputs):
        used = {port.tensor for port in source.inputs}
        return f"the export ignores the input {next((x.name for x in inputs if x.name not in used), '')!r}"
    if len(source.outputs) != len(wanted[0]):
        return f"{len(source.outputs)} of the model's {len(wanted[0])} outputs depend on its inputs"
    stacks = [np.reshape(x, (len(samples), *port.shape)) for x, port in zip(zip(*samples), source.inputs)]
    with np.errstate(all="ignore"):
        results = dict(Reference(source, np.float32).stream(stacks))
    is_quantized = any(discrete_result(node) for node in source.nodes if source.varies(node) and node.op != "Cast")
    for number, (tensor, own) in enumerate(zip(source.outputs, zip(*wanted))):
        if {y.size for y in own} != {results[tensor][0].size}:
            return f"output {number} has the shape {results[tensor].shape[1:]}, and not always the model's"
        errors = _errors(results[tensor].reshape(len(own), -1), np.reshape(own, (len(own), -1)))
        if np.median(errors) > _QUANTIZED_ERROR if is_quantized else errors.max() > _FLOAT_ERROR:
            return f"output {number} differs from the model's by {errors.max():.0%} of its standard deviation"
    return None


def _errors(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """By sample. Random inputs may lie outside the model's domain, where it gives no number."""
    real = np.isfinite(theirs) & (theirs > -1e4)
    if not real.any():
        return np.zeros(1)
    differences = np.nan_to_num(np.subtract(ours, theirs, out=np.zeros(theirs.shape), where=real), nan=1e9).clip(
        -1e9, 1e9
    )
    deviation = max(theirs[real].std(), 1e-3 * np.abs(theirs[real]).max()) or 1
    return np.sqrt(np.square(differences).mean(1)) / deviation


def _take_channels_last(graph: onnx.GraphProto, inputs: Sequence[InputSpec]) -> None:
    """As in hls4ml, the user has transposed each input of more than one axis."""
    for port, spec in zip(graph.input, inputs):
        if (rank := len(spec.shape) + 1) > 2:
            for node in graph.node:
                node.input[:] = [f"{name}_channels_first" if name == port.name else name for name in node.input]
            order = [0, rank - 1, *range(1, rank - 1)]
            graph.node.insert(
                0, onnx.helper.make_node("Transpose", [port.name], [f"{port.name}_channels_first"], perm=order)
            )
            for dim, size in zip(port.type.tensor_type.shape.dim[1:], (*spec.shape[1:], spec.shape[0])):
                dim.dim_value = size


def _brief(problem: Exception) -> str:
    """PyTorch's errors run over pages, and the innermost says most."""
    while isinstance(problem.__cause__, Exception) and not isinstance(problem, ImportError):
        problem = problem.__cause__
    return f"{type(problem).__name__}: {' '.join(str(problem).split())[:300].rstrip('.')}"


@contextmanager
def _quietly() -> Iterator[None]:
    """Exporters warn of what might go wrong, and the comparison tells whether it did."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _NOISY_LOGGERS)}
    try:
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


@contextmanager
def _without_stdout() -> Iterator[None]:
    """When TorchScript's exporter fails, its C++ prints the whole graph, past `sys.stdout`."""
    sys.stdout.flush()
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        saved = os.dup(1)
        try:
            os.dup2(nowhere.fileno(), 1)
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)
