"""Keras's exporter, on any of its backends, and tf2onnx for Keras 2."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from hls4ml_q.errors import ConfigError
from hls4ml_q.frameworks.base import Exporter, InputSpec, Sample, parse_dtypes, parse_shapes
from hls4ml_q.frameworks.naming import WITH_WEIGHTS
from hls4ml_q.frontend.loading import load_proto
from hls4ml_q.ir.source import SourceGraph, SourceNode
from hls4ml_q.reference import Reference

_PACKAGES = ("keras", "tf_keras")
_EQUAL_FRACTION = 0.9  # of a layer's values: behind a quantizer, a few may be a step off


def package_of(model: Any) -> Any:
    """The Keras that `model` is a layer or a model of, or None."""
    packages = (sys.modules[name] for name in _PACKAGES if name in sys.modules)
    return next((keras for keras in packages if isinstance(model, keras.layers.Layer)), None)


class KerasModel:
    def __init__(self, model: Any, input_shape: Any, input_dtypes: Any) -> None:
        self._model, self._keras = model, package_of(model)
        self._is_keras_2 = not hasattr(self._keras, "ops")
        declared = getattr(model, "inputs", None) or []
        shapes = [tuple(x.shape[1:]) for x in declared] if input_shape is None else parse_shapes(input_shape)
        if not shapes or any(None in shape for shape in shapes):
            found = f"has inputs of shapes {shapes}" if shapes else "has no Input layer"
            raise ConfigError(
                f"the Keras model {found}, but hardware needs fixed sizes. Give them without the batch axis, as in "
                "input_shape=(32, 32, 3)."
            )
        if declared and len(declared) != len(shapes):
            raise ConfigError(f"input_shape has {len(shapes)} shapes for {len(declared)} inputs. Give one for each.")
        own_dtypes = [getattr(x.dtype, "name", x.dtype) for x in declared] or None
        names = [x.name.partition(":")[0] for x in declared] or [f"input_{number}" for number in range(len(shapes))]
        self.inputs = list(map(InputSpec, names, shapes, parse_dtypes(input_dtypes or own_dtypes, len(shapes))))

    def _packed(self, flat: list[Any]) -> Any:
        """As the model takes its inputs: alone, in a list or in a dict."""
        structure = getattr(self._model, "input", None)
        if isinstance(structure, Mapping):
            return dict(zip(sorted(structure), flat))
        return flat if len(flat) > 1 else flat[0]

    def _call(self, model: Any, sample: Sample) -> list[np.ndarray]:
        if self._is_keras_2:
            import tensorflow as tf

            return [np.asarray(y, float) for y in tf.nest.flatten(model(self._packed(list(sample)), training=False))]
        ops = self._keras.ops
        results = model(self._packed(list(map(ops.convert_to_tensor, sample))), training=False)
        return [ops.convert_to_numpy(y).astype(float) for y in self._keras.tree.flatten(results)]

    def run(self, sample: Sample) -> list[np.ndarray]:
        return self._call(self._model, sample)

    def exporters(self) -> Mapping[str, Exporter]:
        """On PyTorch, Keras takes the quick TorchScript exporter only for a dynamic batch."""
        if self._is_keras_2:
            return {"tf2onnx": self._export_keras_2}
        return {"a dynamic batch": partial(self._export, None), "a batch of one": partial(self._export, 1)}

    def _export(self, batch: int | None, sample: Sample) -> onnx.ModelProto:
        keras, model = self._keras, self._model
        specs = [keras.InputSpec(dtype=x.dtype, shape=(batch, *x.shape), name=x.name) for x in self.inputs]
        if not isinstance(model, keras.Model):
            ports = self._packed([keras.Input(x.shape, dtype=x.dtype, name=x.name) for x in self.inputs])
            model = keras.Model(ports, model(ports))
        with tempfile.TemporaryDirectory(prefix="hls4ml_q-") as folder:  # it writes only to a path
            path = Path(folder, "model.onnx")
            model.export(str(path), format="onnx", verbose=False, input_signature=[self._packed(specs)])
            return load_proto(path)

    def _export_keras_2(self, sample: Sample) -> onnx.ModelProto:
        import tensorflow as tf
        import tf2onnx

        specs = [tf.TensorSpec((None, *x.shape), x.dtype, x.name) for x in self.inputs]
        function = tf.function(lambda *flat: tf.nest.flatten(self._model(self._packed(list(flat)), training=False)))
        return tf2onnx.convert.from_function(function, specs)[0]

    def owners(self, proto: onnx.ModelProto, source: SourceGraph, sample: Sample) -> dict[str, str]:
        """Most backends' exports drop the layers' names, so each layer's result is found by its values."""
        nodes = [node for node in source.nodes if source.varies(node)]
        tensors = Reference(source, np.float32).run(sample, [node.outputs[0] for node in nodes if node.outputs[0]])
        owners: dict[str, str] = {}
        fused = None  # a layer with weights whose result the exporter folded into the next one's
        for layer, y in self._layer_results(sample):
            free = [node for node in nodes if node.outputs[0] and node.outputs[0] not in owners]
            last = next((node for node in free if _is_equal(tensors[node.outputs[0]], y)), None)
            if last is None:
                fused = layer.name if hasattr(layer, "kernel") else fused
                continue
            owner = layer.name
            for node in _leading_to(last, free):
                if fused and node.op in WITH_WEIGHTS and not hasattr(layer, "kernel"):
                    owner = fused
                owners[node.outputs[0]] = owner
            fused = None
        return owners

    def _layer_results(self, sample: Sample) -> list[tuple[Any, np.ndarray]]:
        """A subclassed model has no graph of layers, and a layer that is used twice no single result."""
        try:
            layers = [each for each in self._model.layers if not isinstance(each, self._keras.layers.InputLayer)]
            results = [self._result_of(layer) for layer in layers]
            inputs = self._packed(list(self._model.inputs))
            return list(zip(layers, self._call(self._keras.Model(inputs, results), sample)))
        except (AttributeError, TypeError, ValueError, KeyError):
            return []

    def _result_of(self, layer: Any) -> Any:
        """A nested model's own `output` lies in its inner graph."""
        is_nested = isinstance(layer, self._keras.Model)
        result = layer._inbound_nodes[-1].output_tensors if is_nested else layer.output
        return result[0] if isinstance(result, list | tuple) else result


def _is_equal(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """TensorFlow's exports hold images with their channels first."""
    if ours.size != theirs.size or not (telling := theirs != np.median(theirs)).any():
        return ours.size == theirs.size == 1 and bool(np.isclose(ours.item(), theirs.item(), rtol=1e-4) and ours.item())
    layouts = [ours, np.moveaxis(ours, 1, -1)] if ours.ndim > 2 else [ours]
    near = (np.abs(x - theirs) <= 1e-4 * np.abs(theirs).max() for x in layouts if x.shape == theirs.shape)
    return any(min(each.mean(), each[telling].mean()) >= _EQUAL_FRACTION for each in near)


def _leading_to(last: SourceNode, nodes: list[SourceNode]) -> list[SourceNode]:
    """From the last to the first."""
    wanted, found = set(last.outputs), []
    for node in reversed(nodes):
        if not wanted.isdisjoint(filter(None, node.outputs)):
            found.append(node)
            wanted.update(node.inputs)
    return found
