"""From an ONNX file to a SourceGraph. Protobuf stops here."""

from __future__ import annotations

import logging
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from hls4ml_q.errors import ConfigError, ModelError
from hls4ml_q.frontend import runtime_ops  # noqa: F401 (they register)
from hls4ml_q.frontend.batch import OPEN, for_one_sample
from hls4ml_q.frontend.composites import spelled_out
from hls4ml_q.frontend.control import is_control_flow
from hls4ml_q.frontend.cutting import by_tensor, chosen_outputs, fixed_value
from hls4ml_q.frontend.dtypes import dtype_name
from hls4ml_q.frontend.ensembles import with_threshold_types
from hls4ml_q.frontend.loading import MAX_TENSOR_SIZE, load_proto, tensor_to_array
from hls4ml_q.frontend.order import execution_order
from hls4ml_q.frontend.unused_rows import with_unused_rows_cleared
from hls4ml_q.ir.graph import MAX_NAME_LENGTH, SHORT_NAME_LENGTH, Names, identifier, short_identifier
from hls4ml_q.ir.source import QONNX_DOMAINS, WIDEST_INTEGERS, Body, SourceGraph, SourceInput, SourceNode

log = logging.getLogger(__name__)

InputShape = Sequence[int] | Mapping[str, Sequence[int]] | None
_INTEGER_INPUTS = {f"{sign}int{bits}": f"{sign.upper()}INT{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32)}
_INTEGER_INPUTS |= {"bool": "BINARY", **WIDEST_INTEGERS}
_LATEST_OPSET = 21  # assumed where a file imports none


def read_configured(keys: Mapping[str, Any], model: Any = None) -> tuple[SourceGraph, bytes]:
    """As `read_model`, for a checked top-level configuration. `model` takes the place of its own."""
    settings = keys["HLSConfig"].get("Model", {})
    return read_model(
        keys["OnnxModel"] if model is None else model,
        keys.get("InputShape"),
        settings.get("Outputs"),
        settings.get("FixedInputs"),
        MAX_NAME_LENGTH if keys.get("Chosen", {}).get("LongNames") else SHORT_NAME_LENGTH,
    )


def read_model(
    model: Any,
    input_shape: InputShape = None,
    wanted_outputs: Sequence[str] | None = None,
    fixed_inputs: Mapping[str, Any] | None = None,
    longest_name: int = SHORT_NAME_LENGTH,
) -> tuple[SourceGraph, bytes]:
    """The graph as the function of one sample, and the whole model as one self-contained file."""
    proto = load_proto(model)
    graph = proto.graph
    _check_names(graph)
    constants = {tensor.name: tensor_to_array(tensor) for tensor in graph.initializer}
    ports = _input_ports(graph, constants)

    names = Names(longest=longest_name)
    input_names = {tensor: _layer_name(tensor, "input", names) for tensor in ports}
    fixed = by_tensor(fixed_inputs or {}, input_names, "FixedInputs")
    shapes = _given_shapes(input_shape, input_names, fixed)
    for tensor, value in fixed.items():
        constants[tensor] = _as_constant(ports.pop(tensor), shapes.get(tensor), value)
    nodes = _read_nodes(graph, constants, names)
    given = {*constants, *ports}
    if wanted_outputs:
        outputs = chosen_outputs(wanted_outputs, nodes, ports, [value.name for value in graph.output])
    else:
        outputs = _live_outputs(graph, given.union(*(node.outputs for node in nodes)))
    needed, cut_away = execution_order(nodes, given, outputs), set[str]()
    if wanted_outputs or fixed:
        ports = _still_read(ports, needed, outputs)
        cut_away = {node.name for node in {*nodes} - {*needed}} | {input_names[t] for t in input_names.keys() - ports}

    datatypes = _declared_types(graph)
    inputs = tuple(_source_input(input_names[t], port, shapes.get(t), datatypes.get(t)) for t, port in ports.items())
    saved = SourceGraph(needed, constants, inputs, tuple(outputs), _standard_opset(proto))
    source = _without_unused_nodes(_without_constant_outputs(for_one_sample(saved)), saved)
    source = with_unused_rows_cleared(source)
    for port in source.inputs:
        _check_size(port.tensor, port.shape)
    return replace(source, cut_away=frozenset(cut_away), longest_name=longest_name), proto.SerializeToString()


def _input_ports(graph: onnx.GraphProto, constants: Collection[str]) -> dict[str, onnx.ValueInfoProto]:
    """Old exports list their initializers as inputs too."""
    ports = {value.name: value for value in graph.input if value.name not in constants}
    if not ports or not graph.output:
        raise ModelError(f"the model has no {'outputs' if ports else 'inputs'}. Export it again.")
    return ports


def _still_read(
    ports: Mapping[str, onnx.ValueInfoProto], nodes: Sequence[SourceNode], outputs: Sequence[str]
) -> dict[str, onnx.ValueInfoProto]:
    """The inputs that remain after a cut."""
    read = set(outputs).union(*(node.inputs for node in nodes))
    if read.isdisjoint(ports):
        raise ConfigError("with these Outputs and FixedInputs, no output depends on an input. Leave one input free.")
    return {tensor: port for tensor, port in ports.items() if tensor in read}


def _source_input(
    name: str, port: onnx.ValueInfoProto, shape: Sequence[int] | None, datatype: str | None
) -> SourceInput:
    dtype = dtype_name(port.type.tensor_type.elem_type)
    return SourceInput(name, port.name, _saved_shape(port, shape), datatype or _INTEGER_INPUTS.get(dtype), dtype)


def _standard_opset(proto: onnx.ModelProto) -> int:
    return next((entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")), _LATEST_OPSET)


def _check_size(tensor: str, shape: Sequence[int]) -> None:
    if (size := math.prod(shape)) > MAX_TENSOR_SIZE:
        raise ModelError(f"input {tensor!r} has {size:,} elements; the limit is {MAX_TENSOR_SIZE:,}.")


def _declared_types(graph: onnx.GraphProto) -> dict[str, str]:
    return {
        annotation.tensor_name: entry.value
        for annotation in graph.quantization_annotation
        for entry in annotation.quant_parameter_tensor_names
        if entry.key == "finn_datatype" and not entry.value.startswith("FLOAT")
    }


def _as_constant(port: onnx.ValueInfoProto, given: Sequence[int] | None, value: Any) -> np.ndarray:
    declared = port.type.tensor_type
    shape: Sequence[int] | None = None
    if given is not None:
        shape = _saved_shape(port, given)
    elif declared.HasField("shape"):
        shape = [max(dim.dim_value, OPEN) for dim in declared.shape.dim]
    if shape and (size := math.prod(max(length, 1) for length in shape)) > MAX_TENSOR_SIZE:
        raise ModelError(f"input {port.name!r} has {size:,} elements; the limit is {MAX_TENSOR_SIZE:,}.")
    return fixed_value(port.name, value, dtype_name(declared.elem_type), shape)


def _read_nodes(graph: onnx.GraphProto, constants: dict[str, np.ndarray], names: Names) -> list[SourceNode]:
    """The values of Constant nodes go into `constants`."""
    nodes = []
    for number, node in enumerate(graph.node):
        attributes = {attribute.name: _attribute(attribute) for attribute in node.attribute}
        if not node.output:
            raise ModelError(f"node {node.name or number!r} ({node.op_type}) has no output. Export the model again.")
        if node.op_type == "Constant" and len(attributes) == 1 and "sparse_value" not in attributes:
            ((kind, value),) = attributes.items()
            constants[node.output[0]] = np.asarray(value, np.float32 if "float" in kind else None)
            continue
        kind = identifier(node.op_type) or "node"
        name = _layer_name(node.name, kind, names) if identifier(node.name) else names.unique(f"{kind}_{number}")
        bodies, captured = _read_bodies(node, names)
        inputs, domain = (*node.input, *captured), "" if node.domain == "ai.onnx" else node.domain
        nodes.append(SourceNode(name, node.op_type, inputs, (*node.output,), attributes | bodies, domain, node.name))
    return spelled_out(with_threshold_types(nodes, graph), constants, names)


def _read_bodies(node: onnx.NodeProto, names: Names) -> tuple[dict[str, Body], list[str]]:
    """The node's subgraphs by attribute, and the tensors that any of them reads from the graph around."""
    bodies, outer = {}, set[str]()
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            bodies[attribute.name], read = _read_body(attribute.g, names)
            outer |= read
    captured = sorted(outer)
    closed = {
        name: replace(body, inputs=(*body.inputs, *captured), captured=len(captured)) for name, body in bodies.items()
    }
    return closed, captured


def _read_body(graph: onnx.GraphProto, names: Names) -> tuple[Body, set[str]]:
    _check_names(graph)
    constants = {tensor.name: tensor_to_array(tensor) for tensor in graph.initializer}
    inputs = [value.name for value in graph.input if value.name not in constants]
    nodes, outputs = _read_nodes(graph, constants, names), [value.name for value in graph.output]
    read = {*outputs, *(tensor for node in nodes for tensor in node.inputs)}
    outer = read - {"", *inputs, *constants, *(tensor for node in nodes for tensor in node.outputs)}
    ordered = execution_order(nodes, {*inputs, *constants, *outer}, outputs)
    return Body((*inputs,), ordered, constants, (*outputs,)), outer


def _without_unused_nodes(source: SourceGraph, saved: SourceGraph) -> SourceGraph:
    """Replacing control flow leaves some, and what only a branch not taken reads need not be convertible."""
    if not any(map(is_control_flow, saved.nodes)):
        return source
    needed = [*source.outputs, *filter(None, source.batch.originals.values() if source.batch else ())]
    given = {*source.constants, *(port.tensor for port in source.inputs)}
    return replace(source, nodes=execution_order(source.nodes, given, needed))


def _live_outputs(graph: onnx.GraphProto, tensors: set[str]) -> list[str]:
    """qonnx's clean-up deletes the constants that Brevitas lists after the first output, but leaves their names."""
    first, *others = (value.name for value in graph.output)
    if not any(node.domain in QONNX_DOMAINS for node in graph.node):
        return [first, *others]  # one that nothing produces is an error
    if orphans := [name for name in others if name not in tensors]:
        log.warning("Nothing produces the outputs %s, so they are dropped.", ", ".join(map(repr, orphans)))
    return [first, *(name for name in others if name in tensors)]


def _check_names(graph: onnx.GraphProto) -> None:
    names = [value.name for value in (*graph.input, *graph.output, *graph.initializer)]
    for node in graph.node:
        names += [node.name, node.op_type, node.domain, *node.input, *node.output, *(a.name for a in node.attribute)]
    for name in names:
        if not isinstance(name, str):  # protobuf hands over what is not UTF-8 as bytes
            raise ModelError(f"the model is damaged: the name {name!r} is not text. Export or download it again.")


def _layer_name(text: str, kind: str, names: Names) -> str:
    name = short_identifier(text, names.longest)
    return names.unique(name if name[:1].isalpha() else f"{kind}_{name}".rstrip("_"))


def _attribute(attribute: onnx.AttributeProto) -> Any:
    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, onnx.TensorProto):
            return tensor_to_array(value)
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        return value if isinstance(value, int | float) else None  # such as a subgraph

    try:
        return plain(onnx.helper.get_attribute_value(attribute))
    except ValueError:  # such as a reference to an attribute of a function, outside any function
        raise ModelError(f"the attribute {attribute.name!r} has no value. Export the model again.") from None


def _given_shapes(
    input_shape: InputShape, inputs: Mapping[str, str], fixed: Collection[str]
) -> dict[str, Sequence[int]]:
    if input_shape is None:
        return {}
    if isinstance(input_shape, Mapping):
        return by_tensor(input_shape, inputs, "input_shape")
    if len(free := [tensor for tensor in inputs if tensor not in fixed]) > 1:
        raise ConfigError(
            f"input_shape: the model has the inputs {free}. Give a dict of shapes by input name "
            "(on the command line, --input-shape NAME=SHAPE for each)."
        )
    return dict.fromkeys(free, input_shape)


def _saved_shape(port: onnx.ValueInfoProto, given: Sequence[int] | None) -> tuple[int, ...]:
    """Only its first axis may still be OPEN."""
    if not port.type.HasField("tensor_type"):
        raise ModelError(
            f"input {port.name!r} is not a tensor. Export the model with an input for each of its tensors."
        )
    shape = [max(dim.dim_value, OPEN) for dim in port.type.tensor_type.shape.dim]
    if given is not None:
        shape = _with_given_sizes(port, shape, given)
    has_rank = bool(shape) or port.type.tensor_type.HasField("shape")
    if OPEN in shape[1:] or not has_rank:
        raise ModelError(
            f"input {port.name!r} has the shape {_as_written(port) if shape else '(unknown)'}, but hardware needs "
            f"fixed sizes. Give them, for example input_shape={_example_shape(shape)} (InputShape in YAML, "
            "--input-shape on the command line)."
        )
    _check_size(port.name, shape[1:])
    return tuple(shape)


def _with_given_sizes(port: onnx.ValueInfoProto, shape: list[int], given: Sequence[int]) -> list[int]:
    """`given` may leave out the batch axis."""
    full = [OPEN, *given] if len(given) == len(shape) - 1 else list(given)
    if not shape:
        return full
    contradicts = any(saved not in (OPEN, size) for saved, size in zip(shape[1:], full[1:]))
    if len(full) != len(shape) or contradicts:
        raise ConfigError(f"input_shape {tuple(given)} does not fit input {port.name!r}, of shape {_as_written(port)}.")
    return [shape[0] or full[0], *full[1:]]


def _as_written(port: onnx.ValueInfoProto) -> str:
    sizes = (max(dim.dim_value, OPEN) or dim.dim_param or "?" for dim in port.type.tensor_type.shape.dim)
    return f"({', '.join(map(str, sizes))})"


def _example_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """With the sizes of a small image for those that are open."""
    batch, *others = shape or (OPEN, 3, OPEN, OPEN)
    return (batch or 1, *(size or 32 for size in others))


def _without_constant_outputs(source: SourceGraph) -> SourceGraph:
    varying = source.varying
    if dropped := [name for name in source.outputs if name not in varying]:
        log.info("Dropped the constant outputs %s.", ", ".join(map(repr, dropped)))
    if len(dropped) == len(source.outputs):
        raise ModelError("no output of the model depends on its inputs, so there is nothing to build.")
    return replace(source, outputs=tuple(name for name in source.outputs if name in varying))
