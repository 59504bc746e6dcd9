"""PyTorch's and Brevitas's exporters."""

from __future__ import annotations

import ast
import inspect
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import onnx
import torch

from hls4ml_q.errors import ConfigError
from hls4ml_q.frameworks.base import Exporter, InputSpec, Sample, parse_dtypes, parse_shapes
from hls4ml_q.ir.source import SourceGraph


class _WithPlainOutputs(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        return tuple(_tensors(self.model(*inputs)))


def _tensors(result: Any) -> Iterator[Any]:
    if _is_of_brevitas(result):  # a QuantTensor, which also holds its scale and width
        yield result.value
    elif isinstance(result, torch.Tensor):
        yield result
    elif isinstance(result, Mapping | list | tuple):
        for part in result.values() if isinstance(result, Mapping) else result:
            yield from _tensors(part)


def _is_of_brevitas(thing: Any) -> bool:
    return type(thing).__module__.partition(".")[0] == "brevitas"


class PyTorchModel:
    def __init__(self, model: Any, input_shape: Any, input_dtypes: Any) -> None:
        if input_shape is None:
            raise ConfigError(
                "a PyTorch model does not know its input's shape. Give it without the batch axis, as in "
                "input_shape=(3, 32, 32), or pass the hls_config that config_from_pytorch_model returns."
            )
        model, shapes = getattr(model, "_orig_mod", model), parse_shapes(input_shape)  # inside torch.compile
        dtypes, self._is_compiled = parse_dtypes(input_dtypes, len(shapes)), isinstance(model, torch.jit.ScriptModule)
        self._model = model if self._is_compiled else _WithPlainOutputs(model)  # a trace cannot call a compiled module
        self.inputs = list(map(InputSpec, _input_names(model, len(shapes)), shapes, dtypes))

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """Without the fused fast path of transformer layers, which no exporter knows."""
        modes = {module: module.training for module in self._model.modules()}
        had_fast_path = torch.backends.mha.get_fastpath_enabled()
        try:
            torch.backends.mha.set_fastpath_enabled(False)
            with torch.no_grad():
                self._model.eval()
                yield
        finally:
            torch.backends.mha.set_fastpath_enabled(had_fast_path)
            for module, training in modes.items():
                module.training = training

    def _arguments(self, sample: Sample) -> tuple[Any, ...]:
        like = next((each for each in self._model.parameters() if each.is_floating_point()), torch.zeros(()))
        return tuple(
            torch.tensor(x, device=like.device, dtype=like.dtype if x.dtype.kind == "f" else None) for x in sample
        )

    def run(self, sample: Sample) -> list[np.ndarray]:
        with self._evaluating():
            return [y.detach().cpu().double().numpy() for y in _tensors(self._model(*self._arguments(sample)))]

    def exporters(self) -> Mapping[str, Exporter]:
        """TorchScript's is much the quicker, and keeps recurrent layers whole."""
        return {"TorchScript": partial(self._export, False), "torch.export": partial(self._export, True)}

    def _export(self, dynamo: bool, sample: Sample) -> onnx.ModelProto:
        options: dict[str, Any] = {"input_names": [spec.name for spec in self.inputs], "verbose": False}
        if dynamo or "dynamo" in inspect.signature(torch.onnx.export).parameters:
            options["dynamo"] = dynamo
        with self._evaluating():
            if any(map(_is_of_brevitas, self._model.modules())):
                from brevitas.export import export_qonnx

                return export_qonnx(self._model, self._arguments(sample), **options)
            if dynamo:
                return torch.onnx.export(self._model, self._arguments(sample), **options).model_proto
            torch.onnx.export(self._model, self._arguments(sample), file := io.BytesIO(), **options)
            return onnx.load_from_string(file.getvalue())

    def owners(self, proto: onnx.ModelProto, source: SourceGraph, sample: Sample) -> dict[str, str]:
        """Modules are named as in torch.fx, and so in hls4ml. A Brevitas layer owns its quantizers."""
        owners = {}
        for node in proto.graph.node:
            path = list(
                takewhile(lambda part: not part.endswith("_quant"), _module_path(node)[0 if self._is_compiled else 1 :])
            )
            name = "_".join(path)
            owners[node.output[0]] = f"_{name}" if name[:1].isdigit() else name
        return owners


def _module_path(node: onnx.NodeProto) -> list[str]:
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":  # as ['', 'body', 'body.1', 'linear_1']
            return [part for scope in ast.literal_eval(entry.value)[-2:-1] for part in scope.split(".")]
    path: list[str] = []
    scopes = node.name.split("/")[1:-1]  # as /body/body.1/Gemm: a numbered module repeats its parent's name
    for outer, scope in zip(["", *scopes], scopes):
        path += scope.removeprefix(f"{outer}.").split(".")
    return path


def _input_names(model: Any, count: int) -> list[str]:
    """Those of the parameters of `forward`."""
    try:
        parameters = list(inspect.signature(model.forward).parameters.values())
    except (TypeError, ValueError):  # it is compiled
        parameters = []
    names = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD][:count]
    return names if len(names) == count else [f"input_{number}" for number in range(count)]
