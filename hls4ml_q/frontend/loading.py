"""Gets a whole, self-contained ModelProto from whatever the user has."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import inliner

from hls4ml_q.errors import ModelError
from hls4ml_q.frontend.framework_files import framework_file
from hls4ml_q.ir.source import QONNX_DOMAINS
from hls4ml_q.system.files import mistaken_format

MAX_NODES = 100_000
MAX_TENSOR_SIZE = 2**28  # elements, of a constant or of one sample's activation
MAX_FILE_BYTES = 2**31 - 1  # protobuf's own limit
_COUNTLESS = 10**15

_OTHER_FORMATS = {
    b"\x1f\x8b": "is compressed with gzip. Unpack it first",
    b"<": "is an HTML or XML page. Download the raw file instead",
}


def load_proto(model: Any) -> onnx.ModelProto:
    """From a path, bytes, a ModelProto or a qonnx ModelWrapper. The caller's object is never changed."""
    folder = None
    if isinstance(model, str | os.PathLike):
        proto, folder = _parse(_read(Path(model)), Path(model)), Path(model).resolve().parent
    elif isinstance(model, bytes | bytearray | memoryview):
        proto = _parse(bytes(model), None)
    else:
        proto = getattr(model, "model", model)
        if not isinstance(proto, onnx.ModelProto):
            raise ModelError(
                f"expected an ONNX model (a path, bytes, a ModelProto or a ModelWrapper), found {type(model).__name__}."
                " For a Keras or PyTorch model, use convert_from_keras_model or convert_from_pytorch_model,"
                " or make it ONNX with hls4ml_q.converters.export_to_onnx."
            )
    attributes = (a.t for node in proto.graph.node for a in node.attribute if a.type == onnx.AttributeProto.TENSOR)
    for tensor in (*proto.graph.initializer, *attributes):
        if (size := math.prod(tensor.dims)) > MAX_TENSOR_SIZE:
            raise ModelError(f"the constant {tensor.name!r} has {size:,} elements; the limit is {MAX_TENSOR_SIZE:,}.")
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            _embed(tensor, folder)
    return _with_plain_casts(_inlined(proto))


def _with_plain_casts(proto: onnx.ModelProto) -> onnx.ModelProto:
    """CastLike reads only the type of its second input. As a Cast, that of a constant stays a constant."""
    if not any(op == "CastLike" for _, op, _ in _calls(proto.graph.node)):
        return proto
    try:
        typed = onnx.shape_inference.infer_shapes(proto)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return proto  # the node is then refused
    _replace_casts(typed.graph, {})
    return typed


def _replace_casts(graph: onnx.GraphProto, outer: dict[str, int]) -> None:
    types = outer | {tensor.name: tensor.data_type for tensor in graph.initializer}
    types |= {
        value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)
    }
    for node in graph.node:
        if node.op_type == "CastLike" and len(node.input) == 2:
            node.op_type, like = "Cast", node.input.pop()
            # Types are unknown only behind QONNX's ops, whose results are floats.
            node.attribute.append(onnx.helper.make_attribute("to", types.get(like) or onnx.TensorProto.FLOAT))
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                _replace_casts(attribute.g, types)


def _inlined(proto: onnx.ModelProto) -> onnx.ModelProto:
    """Exporters can keep modules as functions. Quantizers stay whole, whatever body they come with."""
    functions = [(f.domain, f.name) for f in proto.functions if f.domain not in QONNX_DOMAINS]
    _check_node_count(proto)
    try:
        return inliner.inline_selected_functions(proto, functions) if functions else proto
    except (RuntimeError, ValueError, onnx.checker.ValidationError) as problem:
        raise ModelError(f"the model's functions cannot be inlined ({problem}). Export it without them.") from None


def _check_node_count(proto: onnx.ModelProto) -> None:
    """Counts without inlining: ten functions that each call the next ten times are ten billion nodes."""
    bodies = {(f.domain, f.name, f.overload): f for f in proto.functions if f.domain not in QONNX_DOMAINS}
    calls = {key: list(_calls(function.node)) for key, function in bodies.items()}
    sizes: dict[tuple[str, str, str], int] = {}
    try:
        for key in TopologicalSorter(calls).static_order():
            sizes[key] = min(sum(sizes[called] for called in calls[key]) or 1, _COUNTLESS) if key in calls else 1
    except CycleError as cycle:
        raise ModelError(f"the model's function {cycle.args[1][0][1]!r} calls itself. Export it again.") from None
    if (count := sum(sizes.get(key, 1) for key in _calls(proto.graph.node))) > MAX_NODES:
        found = f"{count:,}" if count < _COUNTLESS else f"over {_COUNTLESS:,}"
        raise ModelError(
            f"the model has {found} nodes{' with its functions inlined' if bodies else ''}; the limit is {MAX_NODES:,}."
        )


def _calls(nodes: Iterable[onnx.NodeProto]) -> Iterator[tuple[str, str, str]]:
    for node in nodes:
        yield node.domain, node.op_type, node.overload
        for attribute in node.attribute:
            for graph in (attribute.g, *attribute.graphs):
                yield from _calls(graph.node)


def tensor_to_array(tensor: onnx.TensorProto) -> np.ndarray:
    try:
        array = onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError) as problem:
        raise ModelError(f"the constant {tensor.name!r} is damaged ({problem}). Export the model again.") from None
    return array


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ModelError(f"{path} is larger than 2 GiB, the limit of an ONNX file.")
        return path.read_bytes()
    except OSError as problem:
        raise ModelError(f"cannot read the model {path}: {problem.strerror}.") from None


def _parse(data: bytes, path: Path | None) -> onnx.ModelProto:
    name = path or "the model's data"
    if not data:
        raise ModelError(f"{name} is empty. Export or download the model again.")
    if explanation := mistaken_format(data, _OTHER_FORMATS) or framework_file(data, path):
        raise ModelError(f"{name} {explanation}" + ("" if "\n" in explanation else "."))
    proto = onnx.ModelProto()
    try:
        proto.ParseFromString(data)
    except DecodeError as problem:
        if "memory" in str(problem).lower() or "alloc" in str(problem).lower():
            raise MemoryError from None
        proto.Clear()
    if not proto.HasField("graph"):
        if data[0] == 0x08:  # every ONNX file starts with its IR version
            raise ModelError(f"{name} is truncated or damaged ({len(data):,} bytes). Export or download it again.")
        raise ModelError(f"{name} is not an ONNX file. Export the model to QONNX, such as with export_qonnx.")
    return proto


def _embed(tensor: onnx.TensorProto, folder: Path | None) -> None:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    location = fields.get("location", "")
    what = f"the constant {tensor.name!r} is stored in the external data file {location!r}"
    if folder is None:
        raise ModelError(f"{what}. Pass the model's path, so that the file can be found.")
    try:
        path = (folder / location).resolve()
        if not path.is_relative_to(folder):
            raise ModelError(f"{what}, which is outside the model's folder. Save the data beside the model.")
        if not path.is_file():
            raise ModelError(f"{what}, which is missing. Copy it to {folder}.")
        offset, size = int(fields.get("offset", 0)), path.stat().st_size
        length = int(fields.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise ModelError(f"{what}, which is truncated: it has {size:,} bytes. Copy it again.")
        with path.open("rb") as file:
            file.seek(offset)
            tensor.raw_data = file.read(length)
    except (OSError, ValueError) as problem:
        raise ModelError(f"{what}, which cannot be read: {problem}.") from None
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]
